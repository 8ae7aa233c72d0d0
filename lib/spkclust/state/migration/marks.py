"""Formats 1 to 3 kept hashes of what was forgotten, which cannot be turned into stretches."""

from collections.abc import Callable
from pathlib import PurePosixPath

from spkclust.state.records import Arrival

WHOLE_AUDIO = "audio"
"""The kind of mark that they set on a recording, whatever part of it was forgotten."""


def is_marked_by_earlier_format(is_marked: Callable[[str, str | bytes], bool], arrival: Arrival, is_opus: bool) -> bool:
    """A key counts unless its audio was known. Release 0.2 decoded Opus to other samples, so there it always does."""
    is_comparable = arrival.audio and is_marked("known Opus" if is_opus else "known audio", arrival.key)
    keys = [] if is_comparable else [arrival.key]
    if arrival.talkgroup is not None and (name := PurePosixPath(arrival.recording or "")).name:
        keys += [str(name.with_suffix(ending)) for ending in (".wav", ".m4a")]
    return any(is_marked("key", key) for key in keys) or bool(arrival.audio and is_marked(WHOLE_AUDIO, arrival.audio))
