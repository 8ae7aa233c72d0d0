"""What an earlier format did not know of files, and can learn only when it meets them again."""

import os
from collections.abc import Callable
from pathlib import Path

from spkclust.audio.folders import SPEAKER_FOLDER
from spkclust.formats.ownership import has_ledger, note_written
from spkclust.state.recordings import HeardFile
from spkclust.state.records import StoredSegment
from spkclust.state.store import Store


def meet_again(
    store: Store,
    key: str,
    file: HeardFile,
    former_path: Callable[[str], str | None],
    holds: Callable[[StoredSegment], bool],
) -> None:
    """Give the segments that are this file's the digest that it has now.

    Args:
        former_path: that of the seen file with this key and a given stamp.
        holds: whether the file gives a segment's vector again.
    """
    # Format 2 decoded some files to other samples, and its stamps are ours without the time of change.
    former = former_path(file.stamp.rpartition(" ")[0])
    audio = store.audio_at(former) if former else None
    if audio and audio != file.audio and any(map(holds, store.segments_of_audio(audio)[:1])):
        with store.transaction():
            store.replace_audio(audio, file.audio)
    # Format 1 knew a file by its key alone, so one that has changed since is judged by its vector.
    older = store.segment(key)
    if older and not older.audio and (file.modified <= older.added or holds(older)):
        with store.transaction():
            store.complete_segment(older.id, str(file.path), file.audio, file.length, file.modified)


def adopt_links(folder: Path, targets: set[str]) -> None:
    """Release 0.2 kept no list of its links. They are those in speakers' folders that point at the state's audio."""
    if not has_ledger(folder):
        links = (x for x in folder.glob("*/*") if SPEAKER_FOLDER.fullmatch(x.parent.name) and x.is_symlink())
        note_written(folder, (f"{x.parent.name}/{x.name}" for x in links if os.readlink(x) in targets))
