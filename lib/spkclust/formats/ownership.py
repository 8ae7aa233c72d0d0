"""Output folders: a command replaces or removes only the files that spkclust put there, as it left them."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spkclust.errors import InputError, some
from spkclust.formats.streams import write_bytes

_LEDGER = ".spkclust-files"


def _stamp(path: Path) -> list[int]:
    status = path.lstat()
    return [status.st_size, status.st_mtime_ns]


def has_ledger(folder: str | Path) -> bool:
    return Path(folder, _LEDGER).exists()


def written_files(folder: str | Path) -> set[str]:
    """The paths below the folder that we wrote, and that nobody has changed since."""
    try:
        stamps = dict(json.loads(Path(folder, _LEDGER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return set()
    home = Path(folder).resolve()
    paths = {name: Path(folder, name) for name in stamps if os.path.lexists(Path(folder, name))}
    # A ledger may come from someone else, and must not point out of its folder.
    return {name for name, x in paths.items() if x.parent.resolve().is_relative_to(home) and _stamp(x) == stamps[name]}


def note_written(folder: str | Path, names: Iterable[str]) -> None:
    """Those of these paths below the folder that exist are now all that is ours."""
    stamps = {name: _stamp(Path(folder, name)) for name in sorted(names) if os.path.lexists(Path(folder, name))}
    if stamps:
        write_bytes(Path(folder, _LEDGER), json.dumps(stamps).encode())
    else:
        Path(folder, _LEDGER).unlink(missing_ok=True)


def remove_written(folder: str | Path, *, but: Iterable[str] = ()) -> None:
    """Remove our files, and the sub-folders that this leaves empty."""
    ours = written_files(folder)
    kept = set(but)
    for name in ours - kept:
        Path(folder, name).unlink()
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                Path(folder, parent).rmdir()
    note_written(folder, ours & kept)


@contextmanager
def writing_into(folder: str | Path, names: Iterable[str], *, overwrite: bool = False) -> Iterator[None]:
    """For a block that writes or removes these paths below the folder. It is refused if one is someone else's."""
    wanted = set(names)
    ours = written_files(folder)
    foreign = {name for name in wanted - ours if os.path.lexists(Path(folder, name))}
    if foreign and not overwrite:
        raise InputError(
            f"{folder} holds {some(foreign)}, which would be lost: give another folder for the output, or --overwrite"
        )
    try:
        yield
    finally:
        note_written(folder, ours | wanted)
