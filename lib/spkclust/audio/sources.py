"""Segments of audio from a wave table, decoded as streams and processed on several threads."""

import os
import warnings
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, TypeVar, cast

from spkclust.arrays import Vector
from spkclust.audio._readers import Reader
from spkclust.audio.decoding import open_audio, read_riff
from spkclust.audio.samples import joined
from spkclust.errors import InputError, located
from spkclust.kaldi.data import DataFolder, Segment, read_segments, read_wav_scp
from spkclust.kaldi.specifiers import is_specifier, parse_specifier
from spkclust.kaldi.tables import Part, in_part, read_entries
from spkclust.parallel import batched, map_in_workers

_Result = TypeVar("_Result")
_OnBlocks = Callable[[str, Iterator[Vector], int], _Result]
_Outcome = tuple[Segment, float, _Result | InputError]
_Task = Callable[["_Work"], list[_Outcome]]
_MAX_OVERSHOOT_SECONDS = 0.5  # as in Kaldi's extract-segments
_WHOLE_FILES_A_TASK = 4
_TASK_SECONDS = 60
_SHARED_ABOVE_SECONDS = 600  # a recording with more than this in segments is shared among the threads


@dataclass(frozen=True)
class _Recording:
    place: str
    location: str | bytes
    segments: list[Segment]


def _recordings(rspecifier: str, segments_file: str | None, part: Part, but: Container[str]) -> Iterator[_Recording]:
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

    entries: Iterator[tuple[str, str, Any]]
    source: Any
    if specifier.script:
        locations = read_wav_scp(specifier.script)
        check_none_left(cuts.keys() - locations.keys())
        cuts = {key: segments for key, segments in cuts.items() if key in locations}
        entries = ((key, f" ({locations[key]})", locations[key]) for key in list(cuts if segments_file else locations))
    else:
        entries = ((key, "", bytes(data)) for key, data in read_entries(rspecifier, read_riff))
    for position, (key, shown, source) in enumerate(entries):
        segments = cuts.pop(key, []) if segments_file else [Segment(key, key)]
        segments = [segment for segment in segments if segment.key not in but]
        if segments and in_part(position, part):
            yield _Recording(f"{specifier.script or specifier.archive}, key {key}{shown}", source, segments)
    check_none_left(set(cuts))


def _outcome(segment: Segment, seconds: float, result: _Result) -> _Outcome[_Result]:
    if segment.end > segment.start + seconds + _MAX_OVERSHOOT_SECONDS:
        end = f"at {segment.start + seconds:.2f} s" if seconds else "before it starts"
        warnings.warn(f"{segment.key} ends at {segment.end:g} s, but its recording {end}", stacklevel=1)
    return segment, seconds, result


def _apply(function: _OnBlocks[_Result], segment: Segment, blocks: Iterable[Vector], rate: int) -> _Outcome[_Result]:
    count = 0

    def counted() -> Iterator[Vector]:
        nonlocal count
        for block in blocks:
            count += len(block)
            yield block

    result = function(segment.key, counted(), rate)
    return _outcome(segment, count / rate, result)


def _apply_to_cuts(function: _OnBlocks, cuts: list[tuple[Segment, Vector]], rate: int) -> list[_Outcome]:
    return [_apply(function, segment, [samples], rate) for segment, samples in cuts]


def _cut_batches(reader: Reader, segments: Iterable[Segment], channel: int) -> Iterator[list[tuple[Segment, Vector]]]:
    cuts = ((x, joined(reader.segment_blocks(x, channel))) for x in segments)
    return batched(cuts, _TASK_SECONDS * reader.rate, lambda cut: len(cut[1]))


class _Unreadable(Exception):
    """Carries a decoding error past a function that catches input errors of its own."""


def _guarded(decoded: Iterator[_Result]) -> Iterator[_Result]:
    try:
        yield from decoded
    except InputError as error:
        raise _Unreadable(error) from None


@dataclass(frozen=True)
class _Work:
    """Turns recordings into tasks, each of which gives the outcomes of a few segments. Tasks can be pickled."""

    function: _OnBlocks
    channel: int
    permissive: bool

    def _failed(self, segments: Iterable[Segment], error: InputError) -> list[_Outcome]:
        if not self.permissive:
            raise error
        return [(segment, 0.0, error) for segment in segments]

    def _outcomes(self, reader: Reader, segments: list[Segment]) -> Iterator[_Outcome]:
        """In order of time. Short segments are decoded several at once: taking turns spoils the processor's caches."""
        in_order = sorted(segments, key=lambda segment: segment.start)
        for are_short, run in groupby(in_order, lambda x: 0 <= x.end < x.start + _TASK_SECONDS):
            if are_short:
                for cuts in _guarded(_cut_batches(reader, run, self.channel)):
                    yield from _apply_to_cuts(self.function, cuts, reader.rate)
            else:
                for x in run:
                    yield _apply(self.function, x, _guarded(reader.segment_blocks(x, self.channel)), reader.rate)

    def _alone(self, recording: _Recording) -> list[_Outcome]:
        opened = False
        with located(recording.place):
            try:
                with open_audio(recording.location) as reader:
                    opened = True
                    outcomes = {outcome[0].key: outcome for outcome in self._outcomes(reader, recording.segments)}
            except _Unreadable as failure:
                return self._failed(recording.segments, failure.args[0])
            except InputError as error:
                if opened:
                    raise
                return self._failed(recording.segments, error)
        return [outcomes[segment.key] for segment in recording.segments]

    def _already_cut(self, place: str, cuts: list[tuple[Segment, Vector]], rate: int) -> list[_Outcome]:
        with located(place):
            return _apply_to_cuts(self.function, cuts, rate)

    def _shared(self, recording: _Recording) -> Iterator[_Task]:
        """Each task reads its own part where that is quick. Else the recording is decoded once, here, in order."""
        left = {x.key: x for x in sorted(recording.segments, key=lambda segment: segment.start)}
        for segment in recording.segments:
            if not 0 <= segment.end < segment.start + _SHARED_ABOVE_SECONDS / 2:
                yield partial(_Work._alone, recording=replace(recording, segments=[left.pop(segment.key)]))
        with located(recording.place):
            try:
                with open_audio(recording.location) as reader:
                    if reader.is_quick_to_reopen:
                        for part in batched(left.values(), _TASK_SECONDS, lambda x: 1 + int(x.end - x.start)):
                            yield partial(_Work._alone, recording=replace(recording, segments=part))
                        return
                    for batch in _cut_batches(reader, list(left.values()), self.channel):
                        yield partial(_Work._already_cut, place=recording.place, cuts=batch, rate=reader.rate)
                        for segment, _ in batch:
                            del left[segment.key]
            except InputError as error:
                if not self.permissive:
                    raise
                yield partial(_Work._failed, segments=list(left.values()), error=error)

    def _several(self, recordings: list[_Recording]) -> list[_Outcome]:
        return [outcome for recording in recordings for outcome in self._alone(recording)]

    def _tasks(self, recordings: Iterable[_Recording]) -> Iterator[_Task]:
        def seconds(recording: _Recording) -> float:
            return sum(
                x.end - x.start if x.end >= 0 else _TASK_SECONDS / _WHOLE_FILES_A_TASK for x in recording.segments
            )

        for batch in batched(recordings, _TASK_SECONDS, lambda recording: 1 + int(seconds(recording))):
            shared = len(batch[-1].segments) > 1 and seconds(batch[-1]) > _SHARED_ABOVE_SECONDS
            yield partial(_Work._several, recordings=batch[:-1] if shared else batch)
            if shared:
                yield from self._shared(batch[-1])

    def _do(self, task: _Task) -> list[_Outcome]:
        return task(self)

    def run(self, recordings: Iterable[_Recording], processes: bool = False) -> Iterator[_Outcome]:
        for outcomes in map_in_workers(self._do, self._tasks(recordings), processes):
            yield from outcomes


def map_streams(
    function: _OnBlocks[_Result],
    rspecifier: str,
    segments_file: str | None = None,
    *,
    channel: int = -1,
    part: Part = (1, 1),
    processes: bool = False,
    but: Container[str] = (),
) -> Iterator[_Outcome[_Result]]:
    """Stream (segment, its seconds, function(key, blocks of samples, rate)), a recording's segments together.

    No recording is held whole. With the reading option `p`, an unreadable one gives its error as the result of each
    of its segments. Those with a key in `but` are left out. For `processes`, see `map_in_workers`.
    """
    rspecifier = rspecifier if is_specifier(rspecifier) else f"scp:{rspecifier}"
    work = _Work(function, channel, parse_specifier(rspecifier).permissive)
    return work.run(_recordings(rspecifier, segments_file, part, but), processes)


def map_data(
    function: _OnBlocks[_Result], data: DataFolder, *, channel: int = -1, permissive: bool = False
) -> Iterator[_Outcome[_Result]]:
    """`map_streams` over a data folder that is in memory."""
    cuts: dict[str, list[Segment]] = {}
    for segment in data.segments:
        cuts.setdefault(segment.recording, []).append(segment)
    recordings = (_Recording(data.recordings[key], data.recordings[key], segments) for key, segments in cuts.items())
    return _Work(function, channel, permissive).run(recordings)


def _on_whole(function: Callable[[str, Vector, int], _Result]) -> _OnBlocks[_Result]:
    return lambda key, blocks, rate: function(key, joined(blocks), rate)


def map_segments(
    function: Callable[[str, Vector, int], _Result],
    rspecifier: str,
    segments_file: str | None = None,
    *,
    channel: int = -1,
    part: Part = (1, 1),
) -> Iterator[_Outcome[_Result]]:
    """As `map_streams`, for a function of (key, all the segment's samples, rate)."""
    return map_streams(_on_whole(function), rspecifier, segments_file, channel=channel, part=part)


def map_folder(function: Callable[[str, Vector, int], _Result], folder: str) -> Iterator[tuple[Segment, _Result]]:
    """`map_segments` over a data folder."""
    results = map_data(_on_whole(function), DataFolder.read(os.path.abspath(folder)))
    return ((segment, cast(_Result, result)) for segment, _, result in results)
