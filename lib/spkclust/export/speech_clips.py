"""Where to cut turns into clips in which only one person speaks: at pauses, and never inside a word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spkclust.arrays import Array, Vector
from spkclust.diarize.subsegments import runs_of
from spkclust.formats.transcripts.captions import on_one_line
from spkclust.formats.transcripts.cues import Word

FRAME_SECONDS = 0.02
_EDGE_SECONDS = 0.2  # around another's turn, whose true ends are known no better
_PAUSE_DB = 18  # below the turn's louder frames
_SMOOTHING_FRAMES = 5  # a stop consonant is silent for less
_CUE_SLACK_SECONDS = 0.5
Span = tuple[float, float]


@dataclass(frozen=True)
class ClipLimits:
    least_seconds: float = 1.0
    most_seconds: float = 15.0
    least_confidence: float = 0.5


def _marked(spans: Sequence[Span], times: Vector, margin: float = 0) -> Array:
    starts, ends = np.sort(np.array(spans, float).reshape(-1, 2), axis=0).T
    return np.searchsorted(starts - margin, times) > np.searchsorted(ends + margin, times, "right")


def _parts(first: int, last: int, costs: Vector, least: int, most: int) -> Iterator[tuple[int, int]]:
    """Cut at the cheapest place until each is short enough. What has no place to cut is left out."""
    if last - first <= most:
        yield from [(first, last)] if last - first >= least else []
        return
    for margin in (min(least, (last - first) // 2), 1):
        if np.isfinite(inner := costs[first + margin : last - margin + 1]).any():
            cut = first + margin + int(inner.argmin())
            yield from _parts(first, cut, costs, least, most)
            yield from _parts(cut, last, costs, least, most)
            return


def clean_spans(
    samples: Vector, rate: int, start: float, others: Sequence[Span], words: Sequence[Word], limits: ClipLimits
) -> Iterator[Span]:
    """Within one turn, whose samples these are, and away from the `others`."""
    size = round(FRAME_SECONDS * rate)
    step = size / rate
    powers = np.pad(samples, (size // 2, size))[: (len(samples) // size + 1) * size].reshape(-1, size).var(axis=1)
    smoothed = np.convolve(np.pad(powers, _SMOOTHING_FRAMES // 2, "edge"), np.ones(_SMOOTHING_FRAMES), "valid")
    levels = 10 * np.log10(smoothed + 1e-3)
    times = start + step * np.arange(len(levels))
    timed = [(x.start, x.end) for x in words if x.fields is not None and x.start is not None and x.end is not None]
    inner = [(first + step / 2, last - step / 2) for first, last in timed if last - first > step]
    may_cut = levels < np.percentile(levels, 85) - _PAUSE_DB
    may_cut[[0, -1]] = True
    may_cut |= _marked([(end, end) for _, end in timed], times, step / 2 + 1e-6)
    costs = np.where(may_cut & ~_marked(inner, times), levels, np.inf)
    least, most = int(np.ceil(limits.least_seconds / step)), int(limits.most_seconds / step)
    for first, stop in runs_of(~_marked(others, times, _EDGE_SECONDS)).tolist():
        if len(places := first + np.flatnonzero(np.isfinite(costs[first:stop]))):
            for part in _parts(places[0], places[-1], costs, max(least, 1), most):
                if (levels[slice(*part)] > np.percentile(levels, 85) - _PAUSE_DB).any():
                    yield float(times[part[0]]), float(times[part[1]])


def text_within(words: Sequence[Word], start: float, end: float) -> str:
    """Nothing if a cue with no word times runs past these times, since nobody can say which of its words are in."""
    said = []
    is_inside = False
    for word in words:
        if word.start is not None:
            last = word.end or word.start
            is_inside = start <= (word.start + last) / 2 <= end
            shared = min(last, end) - max(word.start, start)
            if (
                word.fields is None
                and shared > _CUE_SLACK_SECONDS
                and last - word.start - shared > 2 * _CUE_SLACK_SECONDS
            ):
                return ""
        said += [word.text] * is_inside
    return on_one_line("".join(said))
