"""CSV and TSV: reading them as spreadsheets save them, and writing text that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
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


def read_rows(name: str | Path) -> Iterator[tuple[int, list[str]]]:
    """(line number, cells) of each row that holds something, without the empty cells at its end."""
    with open_text(name) as text:
        number = 0
        try:
            start = list(islice(text, _HEAD_LINES))
            rows = csv.reader(chain(start, text), delimiter=_separator(start), skipinitialspace=True)
            for row in rows:
                number = rows.line_num
                cells = [cell.strip() for cell in row]
                if "\0" in "".join(cells):
                    raise InputError(f"{name}, line {number}: not UTF-8 text; save it as UTF-8")
                while cells and not cells[-1]:
                    cells.pop()
                if cells and not (len(cells) == 1 and cells[0].lower().startswith("sep=")):
                    yield number, cells
        except csv.Error as error:
            raise InputError(f"{name}, line {number + 1}: {error}") from None


def _plain_title(title: str) -> str:
    """`Values[600]` is `values`, and `Model ID` is `modelid`."""
    return re.sub(r"\[\d*\]|[\W_]", "", title.lower())


def read_columns(name: str | Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """(line number, the cells under these titles) for each row. Lines above the header are passed over."""
    wanted = [_plain_title(column) for column in columns]
    rows = read_rows(name)
    for _, cells in islice(rows, _HEAD_LINES):
        if set(wanted) <= set(header := [_plain_title(cell) for cell in cells]):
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
