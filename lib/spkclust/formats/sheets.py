"""CSV and TSV: reading them as spreadsheets save them, and writing text that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from spkclust.errors import InputError
from spkclust.formats.text import open_text

_FORMULA_MARKS = ("=", "+", "-", "@")
_SEPARATORS = "\t;,|"
_HEAD_LINES = 30


def is_sheet(name: str) -> bool:
    """Whether a path ends as a CSV or TSV file does."""
    return name.lower().endswith((".csv", ".tsv"))


def as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe makes it show the text."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_MARKS) else cell


def plain_key(cell: str) -> str:
    """A cell without the apostrophe of `as_text`."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_MARKS) else cell


def sheet_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]], name: str = "") -> bytes:
    """CSV, or TSV if the name ends so."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if name.lower().endswith(".tsv") else ",")
    writer.writerows(chain([header], ([as_text(cell) for cell in row] for row in rows)))
    # Excel needs the byte-order mark to read anything but ASCII; other readers are happier without.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _separator(lines: list[str]) -> str:
    """The first that the last rows all hold. Commas come late, since numbers may have them too."""
    filled = [line for line in lines if line.strip()][-3:]
    found = (x for x in _SEPARATORS if all(len(row) > 1 for row in csv.reader(filled, delimiter=x)))
    return next(found, "," if any("," in line for line in filled) else " ")


@dataclass(frozen=True)
class Record:
    """One row of a sheet."""

    line: int
    cells: list[str]
    text: str
    """As it stands in the file, without its line ending."""
    separator: str


def plain_title(title: str) -> str:
    """`Values[600]` is `values`, and `Model ID` is `modelid`."""
    return re.sub(r"\[\d*\]|[\W_]", "", title.lower())


def _titled_separator(lines: list[str], titles: Sequence[str]) -> str | None:
    """The one under which some line has several cells, and one of these titles among them."""
    wanted = set(map(plain_title, titles))
    splits = ((mark, line.split(mark)) for line in lines for mark in _SEPARATORS)
    return next((mark for mark, cells in splits if len(cells) > 1 and wanted & set(map(plain_title, cells))), None)


def read_records(name: str | Path, *, titles: Sequence[str] = (), has_quotes: bool = True) -> Iterator[Record]:
    """Each row that holds something.

    Args:
        titles: some that the header may have. They show the separator better than the rows do.
        has_quotes: false where a quotation mark is only text.
    """
    with open_text(name) as text:
        number = 0
        consumed: list[str] = []

        def lines() -> Iterator[str]:
            for line in chain(start, text):
                consumed.append(line)
                yield line

        try:
            start = list(islice(text, _HEAD_LINES))
            separator = (_titled_separator(start, titles) or ",") if titles else _separator(start)
            quoting: Any = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
            rows = csv.reader(lines(), delimiter=separator, skipinitialspace=True, quoting=quoting)
            for row in rows:
                number = rows.line_num
                record = Record(number, [cell.strip() for cell in row], "".join(consumed).rstrip("\n"), separator)
                consumed.clear()
                if "\0" in record.text:
                    raise InputError(f"{name}, line {number}: not UTF-8 text; save it as UTF-8")
                if any(record.cells) and not re.fullmatch("sep=.?", record.text.strip(), re.IGNORECASE):
                    yield record
        except csv.Error as error:
            raise InputError(f"{name}, line {number + 1}: {error}") from None


def read_rows(name: str | Path, titles: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]]:
    """(line number, cells) of each row that holds something, without the empty cells at its end."""
    for record in read_records(name, titles=titles):
        last = max(place for place, cell in enumerate(record.cells) if cell)
        yield record.line, record.cells[: last + 1]


def read_columns(name: str | Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """(line number, the cells under these titles) for each row. Lines above the header are passed over."""
    wanted = [plain_title(column) for column in columns]
    rows = read_rows(name, columns)
    for _, cells in islice(rows, _HEAD_LINES):
        if set(wanted) <= set(header := [plain_title(cell) for cell in cells]):
            break
    else:
        raise InputError(f"{name}: found no header with the columns {', '.join(columns)}")
    places = [header.index(title) for title in wanted]
    number = 0
    for number, row in rows:
        if not max(places) < len(row) <= len(header):
            raise InputError(f"{name}, line {number}: {len(row)} cells under a header of {len(header)}")
        cells = [row[place] for place in places]
        if not all(cells):
            raise InputError(f"{name}, line {number}: {columns[cells.index('')]} is empty")
        yield number, cells
    if not number:
        raise InputError(f"{name}: there are no rows under the header")
