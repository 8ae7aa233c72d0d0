"""One folder of symbolic links for each speaker."""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spkclust.audio.folders import SPEAKER_FOLDER
from spkclust.kaldi.keys import short_file_name
from spkclust.kaldi.streams import is_plain_file
from spkclust.state.records import StoredSegment


def _wanted_links(folder: Path, segments: Iterable[StoredSegment]) -> dict[Path, str]:
    wanted, home = {}, os.path.dirname(os.path.realpath(folder)) + os.sep
    for segment in segments:
        if segment.path and is_plain_file(segment.path):
            speaker = f"speaker-{segment.speaker}" + (f"-{short_file_name(segment.name)}" if segment.name else "")
            link, target = folder / speaker / short_file_name(segment.recording or segment.key), segment.path
            # Links and audio that share a folder can be moved together.
            wanted[link] = (
                os.path.relpath(target, os.path.realpath(folder) + "/speaker") if target.startswith(home) else target
            )
    return wanted


def update_links(folder: str | Path, segments: Iterable[StoredSegment]) -> None:
    """Make the links match the segments. Nothing but links in speaker folders is ever removed."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network disks have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        wanted = _wanted_links(folder, segments)
        for speaker_folder in folder.iterdir():
            if SPEAKER_FOLDER.fullmatch(speaker_folder.name) and speaker_folder.is_dir():
                for link in speaker_folder.iterdir():
                    if link.is_symlink() and wanted.get(link) != os.readlink(link):
                        link.unlink()
                with suppress(OSError):
                    speaker_folder.rmdir()
        for link, target in wanted.items():
            if not os.path.lexists(link):
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(target)
    finally:
        os.close(handle)
