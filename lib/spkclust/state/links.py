"""One folder of symbolic links for each speaker."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spkclust.state.store import StoredSegment

_SPEAKER_FOLDER = re.compile(r"speaker-\d+(-.*)?")


def _file_name(text: str) -> str:
    name = text.replace("%", "%25").replace("/", "%2F")
    too_long = len(name.encode()) > 200
    return hashlib.sha256(name.encode()).hexdigest()[:12] + "-" + name[-45:] if too_long else name


def update_links(folder: str | Path, segments: Iterable[StoredSegment]) -> None:
    """Make the links match the segments. Nothing but links in speaker folders is ever removed."""
    folder = Path(folder)
    wanted = {}
    for segment in segments:
        if segment.path:
            speaker = f"speaker-{segment.speaker}" + (f"-{_file_name(segment.name)}" if segment.name else "")
            wanted[folder / speaker / _file_name(segment.key)] = segment.path
    folder.mkdir(parents=True, exist_ok=True)
    for speaker_folder in folder.iterdir():
        if _SPEAKER_FOLDER.fullmatch(speaker_folder.name) and speaker_folder.is_dir():
            for link in speaker_folder.iterdir():
                if link.is_symlink() and wanted.get(link) != os.readlink(link):
                    link.unlink()
            with suppress(OSError):
                speaker_folder.rmdir()
    for link, target in wanted.items():
        if not os.path.lexists(link):
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(target)
