"""One folder of symbolic links for each speaker."""

import os
from collections.abc import Iterable
from pathlib import Path

from spkclust.formats.keys import short_file_name, unescape_key
from spkclust.formats.ownership import note_written, remove_written
from spkclust.formats.streams import is_plain_file
from spkclust.jobs.locks import taking_turns
from spkclust.state.migration.files import adopt_links
from spkclust.state.records import StoredSegment


def _wanted_links(folder: Path, segments: Iterable[StoredSegment]) -> dict[str, str]:
    """Each link's path below the folder, and its target."""
    wanted = {}
    home = os.path.dirname(os.path.realpath(folder)) + os.sep
    for segment in segments:
        if (target := segment.path) and is_plain_file(target):
            speaker = f"speaker-{segment.speaker}" + (f"-{short_file_name(x)}" if (x := segment.name) else "")
            link = f"{speaker}/{short_file_name(unescape_key(segment.recording or segment.key))}"
            # Links and audio that share a folder can be moved together.
            wanted[link] = (
                os.path.relpath(target, os.path.realpath(folder) + "/speaker") if target.startswith(home) else target
            )
    return wanted


def update_links(folder: str | Path, segments: Iterable[StoredSegment]) -> None:
    """Make the links match the segments. Nothing is removed but links that were made here."""
    folder = Path(folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with taking_turns(folder):
        wanted = _wanted_links(folder, segments)
        adopt_links(folder, set(wanted.values()))
        remove_written(folder, but=(name for name in wanted if _points_at(folder / name, wanted[name])))
        for name, target in wanted.items():
            if not os.path.lexists(link := folder / name):
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(target)
        note_written(folder, (name for name in wanted if _points_at(folder / name, wanted[name])))


def _points_at(link: Path, target: str) -> bool:
    return link.is_symlink() and os.readlink(link) == target
