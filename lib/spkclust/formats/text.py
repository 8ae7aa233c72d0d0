"""Text files as people save them: lists of keys, and option files."""

import io
import mimetypes
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from spkclust.errors import InputError
from spkclust.formats.streams import open_input

_MAX_LINE_LENGTH = 1 << 26
_OTHER_AUDIO = (".flac", ".ogg", ".m4a", ".sph", ".mkv", ".amr")  # which Python's own table of types lacks


def _why_not_text(name: str | Path) -> str:
    if (mimetypes.guess_type(f"x{Path(name).suffix}")[0] or "").startswith(("audio/", "video/")) or str(
        name
    ).lower().endswith(_OTHER_AUDIO):
        return "this is audio, where a list is expected: name it in a wav.scp, or give its folder to prepare-data"
    if str(name).endswith(".ark"):
        return f"this is a binary archive, where text is expected: write ark:{name}"
    return "not UTF-8 text; save it as UTF-8"


@contextmanager
def open_text(name: str | Path) -> Iterator[io.TextIOWrapper]:
    with open_input(name) as stream:
        try:
            yield io.TextIOWrapper(stream, encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{name}: {_why_not_text(name)}") from None


def read_lines(name: str | Path) -> Iterator[tuple[int, str]]:
    """(line number, line without its ending) for each line that is not blank."""
    with open_text(name) as text:
        for number, line in enumerate(iter(partial(text.readline, _MAX_LINE_LENGTH), ""), 1):
            if "\0" in line:
                raise InputError(f"{name}, line {number}: {_why_not_text(name)}")
            if len(line) == _MAX_LINE_LENGTH:
                raise InputError(f"{name}, line {number}: longer than the limit of 64 MB; are its line breaks missing?")
            if not line.isspace():
                yield number, line.rstrip("\n")


def distinct_keys(name: str | Path, rows: Iterable[tuple[int, str, str]]) -> Iterator[tuple[int, str, str]]:
    """The same (line number, key, value) rows. A repeated key is an error that names both lines."""
    seen: dict[str, int] = {}
    for number, key, value in rows:
        if seen.setdefault(key, number) != number:
            raise InputError(f"{name}: the key {key} is on line {seen[key]} and again on line {number}")
        yield number, key, value


def read_keyed_lines(name: str | Path) -> Iterator[tuple[int, str, str]]:
    """(line number, key, rest of the line). A repeated key is an error that names both lines."""

    def rows() -> Iterator[tuple[int, str, str]]:
        for number, line in read_lines(name):
            if len(words := line.split(None, 1)) < 2:
                raise InputError(f"{name}, line {number}: expected a key, a space and a value, found '{words[0][:80]}'")
            yield number, words[0], words[1].strip()

    return distinct_keys(name, rows())


def read_option_file(path: str | Path, _parents: tuple[Path, ...] = ()) -> list[tuple[str, str]]:
    """(place, `--name=value`) for each option. `--config` includes a file, relative to this one."""
    path = Path(path)
    if path.resolve() in _parents:
        raise InputError(f"{path} includes itself")
    options = []
    for number, line in read_lines(path):
        place = f"{path}, line {number}"
        line = line.partition("#")[0].strip()
        if not line:
            continue
        # delta_opts has several options on one line.
        for option in re.split(r"\s+(?=--[a-zA-Z])", line):
            match = re.fullmatch(r"(--[\w-]+)(?:(?:\s*=\s*|\s+)(['\"]?)(.*)\2)?", option)
            if not match:
                raise InputError(f"{place}: expected --name=value, found '{option[:80]}'")
            name = match[1].replace("_", "-").lower()
            if name == "--config":
                options += read_option_file(path.parent / (match[3] or ""), (*_parents, path.resolve()))
            else:
                options.append((place, name if match[3] is None else f"{name}={match[3]}"))
    return options
