"""Cutting recordings into subsegments that each hold one speaker."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from spkclust.arrays import Array, Labels, Matrix, Vector
from spkclust.audio.samples import chunks_of, joined, resample_blocks
from spkclust.diarize import settings
from spkclust.diarize.segmentation import FIRST_FRAME_CENTRE, FRAME_SAMPLES, RATE, WINDOW_SAMPLES, SegmentationNetwork
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.features.vad import VAD_FRAMES, NoSpeechError, SpeechDetector
from spkclust.kaldi.data import Segment
from spkclust.model.model import Model
from spkclust.parallel import parallel_map

FRAME_SECONDS = FRAME_SAMPLES / RATE
_FRAME_ZERO = (FIRST_FRAME_CENTRE - FRAME_SAMPLES / 2) / RATE
_VAD_SAMPLES = 1200 * FRAME_SAMPLES
_LEAST_SUBSEGMENT_FRAMES = 6
_LEAST_PAUSE_FRAMES = 5
Marks = list[tuple[float, float]]


@dataclass(frozen=True)
class Subsegment:
    """A stretch in which one speaker talks, though not all the time and not always alone."""

    segment: Segment
    activity: Matrix
    """(frames, 4): its vote for the speaker talking in each frame, 1 for a frame to embed, and its local speakers.

    The votes of all subsegments on a frame add up to the number of speakers that are expected in it.
    """

    @property
    def seconds(self) -> float:
        """Of the frames to embed."""
        return float(self.activity[:, 1].sum()) * FRAME_SECONDS

    @property
    def local_speakers(self) -> list[int]:
        """One for each of the two windows that may have heard it, as `SegmentTimes` numbers them."""
        return [*self.activity[0, 2:].astype(int).tolist(), -1, -1][:2]

    @property
    def embedded_frames(self) -> set[int]:
        return set((self.first_frame + np.flatnonzero(self.activity[:, 1])).tolist())

    @property
    def first_frame(self) -> int:
        return round((self.segment.start - _FRAME_ZERO) / FRAME_SECONDS)


def frame_time(frame: int) -> float:
    """When a frame starts."""
    return round(_FRAME_ZERO + int(frame) * FRAME_SECONDS, 4)


def runs_of(mask: Array, bridged: int = 0) -> Labels:
    """(runs, 2): the first frame of each run of True and the one after its last.

    Gaps of up to `bridged` do not part runs.
    """
    runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    parted = runs[1:, 0] - runs[:-1, 1] > bridged
    return np.column_stack([runs[np.append(True, parted), 0], runs[np.append(parted, True), 1]]) if len(runs) else runs


def chosen_samples(samples: Vector, activity: Matrix) -> Vector:
    """The samples of a subsegment that its activity marks for embedding."""
    if activity[:, 1].all():
        return samples
    return samples[activity[np.arange(len(samples)) * len(activity) // max(1, len(samples)), 1] > 0.5]


def _subsegment(recording: str, first: int, local_speaker: int, votes: Vector, embedded: Array) -> Subsegment:
    name = "w" if local_speaker < 0 else "abcdef"[local_speaker % 6]  # at most two windows share a frame
    segment = Segment(f"{recording}-{first:08d}-{name}", recording, frame_time(first), frame_time(first + len(votes)))
    local_speakers = np.full((len(votes), 2), (local_speaker, -1))
    return Subsegment(segment, np.column_stack([votes, embedded, local_speakers]).astype(np.float32))


def _as_one(twins: tuple[Subsegment, Subsegment]) -> Subsegment:
    """With the votes of both. Its key and the frames to embed are those of the one that has more say."""
    other, kept = sorted(twins, key=lambda x: x.activity[:, 0].sum())
    first = min(x.first_frame for x in twins)
    stop = max(x.first_frame + len(x.activity) for x in twins)
    activity = np.zeros((stop - first, 4), np.float32)
    activity[kept.first_frame - first :][: len(kept.activity), :2] = kept.activity[:, :2]
    activity[other.first_frame - first :][: len(other.activity), 0] += other.activity[:, 0]
    activity[:, 2:] = [x.local_speakers[0] for x in twins]
    return Subsegment(replace(kept.segment, start=frame_time(first), end=frame_time(stop)), activity)


def join_twins(windows: Iterable[list[Subsegment]]) -> Iterator[Subsegment]:
    """Windows overlap, so two often find the same stretch. It is then embedded once, and is no evidence for itself."""
    waiting: list[tuple[Subsegment, set[int]]] = []
    for window in windows:
        earlier, waiting = waiting, []
        for subsegment in window:
            frames = subsegment.embedded_frames
            shares = [len(frames & x) / len(frames | x) for _, x in earlier]
            if max(shares, default=0) > settings.TWIN_SHARE:
                yield _as_one((earlier.pop(shares.index(max(shares)))[0], subsegment))
            else:
                waiting.append((subsegment, frames))
        yield from (x for x, _ in earlier)
    yield from (x for x, _ in waiting)


def _marked(marks: Marks, first: int, count: int) -> Array:
    starts, ends = np.sort(np.array(marks, float).reshape(-1, 2), axis=0).T
    centres = _FRAME_ZERO + (first + 0.5 + np.arange(count)) * FRAME_SECONDS
    return np.searchsorted(starts, centres) > np.searchsorted(ends, centres)


def _windows(blocks: Iterable[Vector]) -> Iterator[Vector]:
    left = np.zeros(0, np.float32)
    step = settings.STEP_FRAMES * FRAME_SAMPLES
    is_first = True
    for block in blocks:
        left = np.concatenate([left, block])
        while len(left) >= WINDOW_SAMPLES:
            yield left[:WINDOW_SAMPLES]
            left = left[step:]
            is_first = False
    if len(left) > (0 if is_first else WINDOW_SAMPLES - step):
        yield left


def _shares(frames: int, is_first: bool, is_last: bool) -> Vector:
    """A window's share of each of its frames. It fades out as the next fades in, so the shares add up to 1."""
    overlap = frames - settings.STEP_FRAMES
    shares = np.ones(frames)
    rising = (np.arange(overlap) + 0.5) / overlap
    shares[:overlap] = 1 if is_first else rising
    shares[-overlap:] = 1 if is_last else rising[::-1]
    return shares


def _levels(samples: Vector, frames: int) -> Vector:
    """The power around each frame, over about a tenth of a second."""
    padded = np.pad(samples, (0, WINDOW_SAMPLES))[FIRST_FRAME_CENTRE - FRAME_SAMPLES // 2 :][: frames * FRAME_SAMPLES]
    return np.convolve(padded.reshape(frames, -1).var(axis=1), np.hanning(11), "same")


def _cut_at_pauses(start: int, stop: int, levels: Vector) -> list[tuple[int, int]]:
    """A run in parts, cut in each silence. The network takes a short reply for part of the turn around it."""
    is_silent = levels[start:stop] < np.percentile(levels[start:stop], 75) * 10 ** (-settings.SILENCE_DB / 10)
    pauses = [
        (a, b) for a, b in runs_of(is_silent).tolist() if a > 0 and b < stop - start and b - a >= _LEAST_PAUSE_FRAMES
    ]
    return list(pairwise([start, *(start + (a + b) // 2 for a, b in pauses), stop]))


def _cut_short(start: int, stop: int, levels: Vector) -> list[tuple[int, int]]:
    """A run in parts, cut where it is quietest. The network misses changes between voices that sound alike."""
    if stop - start <= settings.MOST_SUBSEGMENT_SECONDS / FRAME_SECONDS:
        return [(start, stop)]
    margin = round(settings.CUT_MARGIN_SECONDS / FRAME_SECONDS)
    cut = start + margin + int(levels[start + margin : stop - margin].argmin())
    return _cut_short(start, cut, levels) + _cut_short(cut, stop, levels)


def _local_subsegments(
    recording: str, first: int, local_speaker: int, posteriors: Vector, shares: Vector, alone: Array, levels: Vector
) -> Iterator[Subsegment]:
    """One speaker of one window. Each long run is a subsegment, and the short ones go with the nearest."""
    active = posteriors > 0.5
    runs = runs_of(active, round(settings.PAUSE_SECONDS / FRAME_SECONDS))
    if active.sum() < _LEAST_SUBSEGMENT_FRAMES:
        return
    phrases = (part for start, stop in runs.tolist() for part in _cut_at_pauses(start, stop, levels))
    runs = np.array([part for start, stop in phrases for part in _cut_short(start, stop, levels)])
    lengths = np.array([np.count_nonzero((active & alone)[start:stop]) for start, stop in runs])
    cores = runs[lengths >= min(lengths.max(), settings.OWN_SUBSEGMENT_SECONDS / FRAME_SECONDS)]
    owners = np.searchsorted((cores[1:, 0] + cores[:-1, 1]) / 2, runs.mean(axis=1))
    for owner in np.unique(owners):
        span = slice(runs[owners == owner].min(), runs[owners == owner].max())
        embedded = (active & alone)[span]
        embedded = embedded if embedded.sum() * FRAME_SECONDS >= settings.LEAST_ALONE_SECONDS else active[span]
        yield _subsegment(recording, first + span.start, local_speaker, (posteriors * shares)[span], embedded)


def _network_subsegments(
    recording: str, blocks: Iterable[Vector], network: SegmentationNetwork, marks: Marks | None
) -> Iterator[Subsegment]:
    def cut(task: tuple[int, tuple[Vector | None, Vector | None]]) -> list[Subsegment]:
        number, (samples, following) = task
        assert samples is not None
        posteriors = network.activity(samples)
        first = number * settings.STEP_FRAMES
        shares = _shares(len(posteriors), not number, following is None)
        posteriors[max(0, len(samples) // FRAME_SAMPLES - 1) :] = 0
        if marks is not None:
            likeliest = posteriors == posteriors.max(axis=1, keepdims=True)
            inside = _marked(marks, first, len(posteriors)) & posteriors.any(axis=1)
            posteriors = np.maximum(posteriors, likeliest) * inside[:, None]
        alone = (posteriors > 0.5).sum(axis=1) == 1
        speakers = enumerate(posteriors.T)
        levels = _levels(samples, len(posteriors))
        return [
            x
            for n, own in speakers
            for x in _local_subsegments(recording, first, 3 * number + n, own, shares, alone, levels)
        ]

    return join_twins(parallel_map(cut, enumerate(pairwise(chain(_windows(blocks), [None])))))


def _detected_speech(samples: Vector) -> Array:
    frames = np.arange(len(samples) // FRAME_SAMPLES)
    try:
        speech = SpeechDetector.of(samples, VAD_FRAMES).foreground(settings.SPEECH_MARGIN_SECONDS)
    except NoSpeechError:
        return np.zeros(len(frames), bool)
    centres = (FIRST_FRAME_CENTRE + frames * FRAME_SAMPLES - VAD_FRAMES.window_size // 2) // VAD_FRAMES.window_shift
    return speech[np.clip(centres, 0, len(speech) - 1)]


def _window_subsegments(recording: str, blocks: Iterable[Vector], marks: Marks | None) -> Iterator[Subsegment]:
    if marks is None:
        speech = np.concatenate(list(parallel_map(_detected_speech, chunks_of(blocks, _VAD_SAMPLES))))
    else:
        speech = _marked(marks, 0, sum(map(len, blocks)) // FRAME_SAMPLES)
    size = round(settings.WINDOW_SECONDS / FRAME_SECONDS)
    step = round(settings.WINDOW_STEP_SECONDS / FRAME_SECONDS)
    for first, stop in runs_of(speech[:-1]).tolist():
        width = min(size, stop - first)
        if width < _LEAST_SUBSEGMENT_FRAMES:
            continue
        starts = np.linspace(0, stop - first - width, 1 + -(-(stop - first - width) // step)).round().astype(int)
        peak = np.bartlett(width + 2)[1:-1]
        totals = np.zeros(stop - first)
        for start in starts:
            totals[start : start + width] += peak
        yield from (
            _subsegment(recording, first + x, -1, peak / totals[x : x + width], np.ones(width)) for x in starts.tolist()
        )


def find_subsegments(
    recording: str,
    blocks: Iterable[Vector],
    rate: int,
    network: SegmentationNetwork | None = None,
    marks: Marks | None = None,
) -> Iterator[Subsegment]:
    """The subsegments of one recording that comes in blocks of samples.

    Args:
        network: finds speakers and overlap. Without it, sliding windows cover the speech.
        marks: (start, end) of all the speech, if the user knows it.
    """
    blocks = resample_blocks(blocks, rate, RATE)
    return (
        _network_subsegments(recording, blocks, network, marks)
        if network
        else _window_subsegments(recording, blocks, marks)
    )


def embedder_of_subsegments(
    model: Model, activity: Mapping[str, Matrix]
) -> Callable[[str, Iterator[Vector], int], Embedding | InputError]:
    """A function for `map_streams`. Of a segment that has an activity, only the marked frames count."""

    def embed(key: str, blocks: Iterator[Vector], rate: int) -> Embedding | InputError:
        return model.try_embedding([chosen_samples(joined(blocks), activity[key])] if key in activity else blocks, rate)

    return embed
