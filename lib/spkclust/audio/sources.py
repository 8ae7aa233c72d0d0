"""Segments of audio from a wave table, decoded and processed on several threads."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, cast

from spkclust.arrays import Vector
from spkclust.audio.decoding import decode_audio, read_audio, read_riff
from spkclust.audio.samples import Audio
from spkclust.errors import InputError, located
from spkclust.kaldi.data import Segment, read_segments, read_wav_scp
from spkclust.kaldi.specifiers import is_specifier, parse_specifier
from spkclust.kaldi.tables import Part, in_part, read_entries
from spkclust.parallel import batched, parallel_map

_Result = TypeVar("_Result")
_MAX_OVERSHOOT_SECONDS = 0.5
_RECORDINGS_A_TASK = 4


@dataclass(frozen=True)
class _Recording:
    place: str
    load: Callable[[], Audio]
    segments: list[Segment]


def _recordings(rspecifier: str, segments_file: str | None, part: Part) -> Iterator[_Recording]:
    cuts: dict[str, list[Segment]] = {}
    for segment in read_segments(segments_file) if segments_file else []:
        cuts.setdefault(segment.recording, []).append(segment)
    specifier = parse_specifier(rspecifier)

    def check_none_left(recordings: set[str]) -> None:
        for recording in sorted(recordings):
            message = f"{segments_file}, key {cuts[recording][0].key}: no recording {recording} in {rspecifier}"
            if not specifier.permissive:
                raise InputError(message)
            warnings.warn(message, stacklevel=1)

    entries: Iterator[tuple[str, str, Callable[[], Audio]]]
    if specifier.script:
        locations = read_wav_scp(specifier.script)
        check_none_left(cuts.keys() - locations.keys())
        cuts = {key: segments for key, segments in cuts.items() if key in locations}
        keys = cuts if segments_file else locations
        entries = ((key, f" ({locations[key]})", partial(read_audio, locations[key])) for key in list(keys))
    else:
        entries = ((key, "", partial(decode_audio, data)) for key, data in read_entries(rspecifier, read_riff))
    for position, (key, location, load) in enumerate(entries):
        segments = cuts.pop(key, []) if segments_file else [Segment(key, key)]
        if segments and in_part(position, part):
            yield _Recording(f"{specifier.script or specifier.archive}, key {key}{location}", load, segments)
    check_none_left(set(cuts))


def map_segments(
    function: Callable[[str, Vector, int], _Result],
    rspecifier: str,
    segments_file: str | None = None,
    *,
    channel: int = -1,
    part: Part = (1, 1),
) -> Iterator[tuple[Segment, float, _Result | InputError]]:
    """Stream (segment, its seconds, function(key, samples, rate)), a recording's segments together.

    Each recording is decoded once. With the reading option `p`, an unreadable one gives its error as
    the result of each of its segments.
    """
    rspecifier = rspecifier if is_specifier(rspecifier) else f"scp:{rspecifier}"
    permissive = parse_specifier(rspecifier).permissive

    def process(recording: _Recording) -> Iterator[tuple[Segment, float, _Result | InputError]]:
        with located(recording.place):
            try:
                audio = recording.load()
            except InputError as error:
                if not permissive:
                    raise
                yield from ((segment, 0.0, error) for segment in recording.segments)
                return
            for segment in recording.segments:
                if segment.end > audio.duration + _MAX_OVERSHOOT_SECONDS:
                    message = f"{segment.key} ends at {segment.end:g} s, but its recording at {audio.duration:.2f} s"
                    warnings.warn(message, stacklevel=1)
                samples = audio.cut(segment, channel)
                yield segment, len(samples) / audio.rate, function(segment.key, samples, audio.rate)

    tasks = batched(_recordings(rspecifier, segments_file, part), 1 if segments_file else _RECORDINGS_A_TASK)
    for results in parallel_map(lambda task: [result for recording in task for result in process(recording)], tasks):
        yield from results


def map_folder(function: Callable[[str, Vector, int], _Result], folder: str) -> Iterator[tuple[Segment, _Result]]:
    """`map_segments` over a data folder."""
    segments_file = os.path.abspath(f"{folder}/segments")
    results = map_segments(
        function, f"scp:{os.path.abspath(folder)}/wav.scp", segments_file if os.path.exists(segments_file) else None
    )
    return ((segment, cast(_Result, result)) for segment, _, result in results)
