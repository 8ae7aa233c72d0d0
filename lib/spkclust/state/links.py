"""One folder of symbolic links for each speaker."""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spkclust.audio.folders import SPEAKER_FOLDER
from spkclust.formats.keys import short_file_name, unescape_key
from spkclust.formats.ownership import has_ledger, note_written, remove_written
from spkclust.formats.streams import is_plain_file
from spkclust.state.records import StoredSegment


def _wanted_links(folder: Path, segments: Iterable[StoredSegment]) -> dict[str, str]:
    """Each link's path below the folder, and its target."""
    wanted = {}
    home = os.path.dirname(os.path.realpath(folder)) + os.sep
    for segment in segments:
        if (target := segment.path) and is_plain_file(target):
            speaker = f"speaker-{segment.speaker}" + (f"-{short_file_name(x)}" if (x := segment.marked_name) else "")
            link = f"{speaker}/{short_file_name(unescape_key(segment.recording or segment.key))}"
            # Links and audio that share a folder can be moved together.
            wanted[link] = (
                os.path.relpath(target, os.path.realpath(folder) + "/speaker") if target.startswith(home) else target
            )
    return wanted


def _links_without_ledger(folder: Path, targets: set[str]) -> set[str]:
    """Release 0.2 kept no list of its links. They are those in speakers' folders that point at the state's audio."""
    links = (x for x in folder.glob("*/*") if SPEAKER_FOLDER.fullmatch(x.parent.name) and x.is_symlink())
    return {f"{x.parent.name}/{x.name}" for x in links if os.readlink(x) in targets}


def update_links(folder: str | Path, segments: Iterable[StoredSegment]) -> None:
    """Make the links match the segments. Nothing is removed but links that were made here."""
    folder = Path(folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network disks have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        wanted = _wanted_links(folder, segments)
        if not has_ledger(folder):
            note_written(folder, _links_without_ledger(folder, set(wanted.values())))
        remove_written(folder, but=(name for name in wanted if _points_at(folder / name, wanted[name])))
        for name, target in wanted.items():
            if not os.path.lexists(link := folder / name):
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(target)
        note_written(folder, (name for name in wanted if _points_at(folder / name, wanted[name])))
    finally:
        os.close(handle)


def _points_at(link: Path, target: str) -> bool:
    return link.is_symlink() and os.readlink(link) == target
