"""CSV and TSV: reading them as spreadsheets save them, and writing text that a spreadsheet will not run."""

import csv
import io
import re
from collections import deque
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
_FILE_ENDING = re.compile(r"\.[a-z][a-z0-9]{1,3}$|\.3gp$", re.IGNORECASE)
csv.field_size_limit(1 << 26)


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


def _strictly(lines: Iterable[str], separator: str) -> list[str] | None:
    """The cells of the first row, unless a quotation mark in it cannot be quoting."""
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:
        return None


def _loosely(line: str, separator: str) -> list[str]:
    """One line as a row. A mark that opens a cell quotes it only if another closes that cell."""
    mark = re.escape(separator)
    cells = re.finditer(rf'(?: *"((?:[^"]|"")*)" *|([^{mark}]*)){mark}', line.rstrip("\n") + separator)
    return [x[2] if x[1] is None else x[1].replace('""', '"') for x in cells]


def _rows(text: Iterator[str], separator: str, titles: Sequence[str]) -> Iterator[tuple[list[str], list[str]]]:
    """(its lines, its cells) of each row.

    Many sheets are written with no quoting, and their text holds bare quotation marks. So a quoted cell runs over
    several lines only if it is closed as it should be, and those lines are not rows by themselves.
    """
    ahead: deque[str] = deque()
    column = None
    width = 0
    wanted = set(map(plain_title, titles))

    def following(taken: list[str]) -> Iterator[str]:
        while line := ahead.popleft() if ahead else next(text, ""):
            taken.append(line)
            yield line

    def names_a_file(line: str) -> bool:
        cells = _loosely(line, separator)
        return column is not None and column < len(cells) and bool(_FILE_ENDING.search(cells[column].strip()))

    while line := ahead.popleft() if ahead else next(text, ""):
        lines = [line]
        cells = _strictly(chain([line], following(lines)), separator)
        # In a line of tabs, a mark that is closed in a later cell is two bare marks.
        spans_cells = separator == "\t" and any(separator in cell for cell in cells or ()) and len(cells or ()) < width
        if (
            cells is None
            or spans_cells
            or (len(lines) > 1 and names_a_file(line) and any(map(names_a_file, lines[1:])))
        ):
            ahead.extendleft(reversed(lines[1:]))
            lines = [line]
            cells = _loosely(line, separator)
            if len(cells) < width == line.count(separator) + 1:
                cells = line.split(separator)
        if column is None and wanted:
            width = len(cells)
            column = next((place for place, cell in enumerate(cells) if plain_title(cell) in wanted), None)
        yield lines, cells


def read_records(name: str | Path, *, titles: Sequence[str] = ()) -> Iterator[Record]:
    """Each row that holds something.

    Args:
        titles: some that the header may have. They show the separator better than the rows do.
    """
    with open_text(name) as text:
        number = 0
        try:
            start = list(islice(text, _HEAD_LINES))
            separator = (_titled_separator(start, titles) or ",") if titles else _separator(start)
        except csv.Error as error:
            raise InputError(f"{name}: {error}") from None
        for lines, cells in _rows(chain(start, text), separator, titles):
            number += len(lines)
            record = Record(number, [cell.strip() for cell in cells], "".join(lines).rstrip("\n"), separator)
            if "\0" in record.text:
                raise InputError(f"{name}, line {number}: not UTF-8 text; save it as UTF-8")
            if any(record.cells) and not re.fullmatch("sep=.?", record.text.strip(), re.IGNORECASE):
                yield record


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
