"""Finding NIST's files in a tree, and reading the tables among them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from spkclust.errors import InputError
from spkclust.formats.sheets import read_columns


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


def check_word(path: Path, number: int, text: str) -> str:
    if len(text.split()) > 1:
        raise InputError(f"{path}, line {number}: '{text[:80]}' holds white space, which Kaldi's keys cannot")
    return text


def read_keyed_sheet(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """As `read_columns`; the first column must not repeat."""
    seen: dict[str, int] = {}
    for number, cells in read_columns(path, columns):
        if seen.setdefault(check_word(path, number, cells[0]), number) != number:
            raise InputError(f"{path}: the key {cells[0]} is on line {seen[cells[0]]} and again on line {number}")
        yield number, cells
