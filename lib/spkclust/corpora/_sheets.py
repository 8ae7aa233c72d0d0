"""NIST's tables, read by the names in their header, however a spreadsheet has saved them."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from spkclust.errors import InputError
from spkclust.kaldi.text import open_text

_HEADER_LINES = 20


def _plain(name: str) -> str:
    """`Values[600]` is `values`, and `Model ID` is `modelid`."""
    return re.sub(r"\[\d*\]|[\W_]", "", name.lower())


def find_files(root: Path, pattern: str) -> list[Path]:
    """Files anywhere below `root` whose path ends as the regular expression says, in either letter case."""
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    paths = (Path(place, name) for place, _, names in os.walk(root.absolute(), followlinks=True) for name in names)
    ending = re.compile(rf"/(?:{pattern})$", re.IGNORECASE)
    return sorted(path for path in paths if ending.search(path.as_posix()) and not path.name.startswith("."))


def find_file(root: Path, name: str) -> Path | None:
    return next(iter(find_files(root, re.escape(name))), None)


def require_file(root: Path, name: str) -> Path:
    if path := find_file(root, name):
        return path
    raise InputError(f"{root}: there is no {name} in or below it")


def read_sheet(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """(line number, the named cells) for each row. Lines above the header and empty rows are passed over."""
    wanted = [_plain(column) for column in columns]
    with open_text(path) as text:
        above = 0
        for line in islice(text, _HEADER_LINES):
            above += 1
            headers = {mark: [_plain(cell) for cell in line.split(mark)] for mark in ",\t;|"}
            if marks := [mark for mark, header in headers.items() if set(wanted) <= set(header)]:
                break
        else:
            raise InputError(f"{path}: found no header with the columns {', '.join(columns)}")
        header = headers[marks[0]]
        places = [header.index(name) for name in wanted]
        rows, number = csv.reader(text, delimiter=marks[0], skipinitialspace=True), 0
        try:
            for row in rows:
                if not "".join(row).strip():
                    continue
                number = above + rows.line_num
                if len(row) <= max(places) or "".join(row[len(header) :]).strip():
                    raise InputError(f"{path}, line {number}: {len(row)} cells under a header of {len(header)}")
                cells = [row[place].strip() for place in places]
                if not all(cells):
                    raise InputError(f"{path}, line {number}: {columns[cells.index('')]} is empty")
                yield number, cells
        except csv.Error as error:
            raise InputError(f"{path}, line {above + rows.line_num}: {error}") from None
    if not number:
        raise InputError(f"{path}: there are no rows under the header")


def check_word(path: Path, number: int, text: str) -> str:
    if len(text.split()) > 1:
        raise InputError(f"{path}, line {number}: '{text[:80]}' holds white space, which Kaldi's keys cannot")
    return text


def read_keyed_sheet(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """As `read_sheet`; the first column must not repeat."""
    seen: dict[str, int] = {}
    for number, cells in read_sheet(path, columns):
        if seen.setdefault(check_word(path, number, cells[0]), number) != number:
            raise InputError(f"{path}: the key {cells[0]} is on line {seen[cells[0]]} and again on line {number}")
        yield number, cells
