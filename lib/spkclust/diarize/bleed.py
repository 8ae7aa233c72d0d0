"""Speech that reaches one side of a file from another, through a loudspeaker or the room. It counts where it began."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkclust.arrays import Array, Vector, unit_rows
from spkclust.audio.sides import is_loud, side_levels
from spkclust.diarize.subsegments import Subsegment
from spkclust.kaldi.data import split_side_command

_FRAME_SECONDS = 0.02
_MOST_DELAY_FRAMES = 25
_AT_ONCE_FRAMES = 1  # through the air; then the louder side is the nearer
_LEAST_CORRELATION = 0.55
_LEAST_SHARE = 0.5  # of the subsegments during which the other side talks: two who talk at once agree only by chance


def _copies(spans: Array, own: Vector, other: Vector) -> Array:
    """Which of these (first frame, stop) only repeat the other side's rise and fall."""
    edges = _MOST_DELAY_FRAMES, _MOST_DELAY_FRAMES + max(0, len(own) - len(other))
    padded, talks = np.pad(other, edges, constant_values=other.min()), np.pad(is_loud(other), edges)
    correlations = np.full(len(spans), np.nan)
    is_later = np.zeros(len(spans), bool)
    for row, (first, stop) in enumerate(spans.clip(0, len(own)).tolist()):
        if stop - first < 2:
            continue
        ours = own[first:stop]
        theirs = sliding_window_view(padded[first : stop + 2 * _MOST_DELAY_FRAMES], len(ours))
        by_shift = unit_rows(theirs - theirs.mean(axis=1, keepdims=True)) @ unit_rows(ours - ours.mean())
        shift = int(by_shift.argmax())
        if talks[first + shift : stop + shift].mean() > 0.5:
            correlations[row] = by_shift[shift]
            delay = _MOST_DELAY_FRAMES - shift
            is_later[row] = delay > 0 if abs(delay) > _AT_ONCE_FRAMES else ours.max() < theirs[shift].max()
    follows = correlations > _LEAST_CORRELATION
    return follows & is_later & (follows.sum() > max(1, _LEAST_SHARE * np.isfinite(correlations).sum()))


def without_bleed(location: str, subsegments: list[Subsegment]) -> list[Subsegment]:
    """Those of a recording, which may be one side of a file."""
    if not subsegments or not (named := split_side_command(location)):
        return subsegments
    levels = side_levels(named[0], _FRAME_SECONDS)
    own = levels.pop(named[1])
    spans = np.rint(np.array([(x.segment.start, x.segment.end) for x in subsegments]) / _FRAME_SECONDS).astype(int)
    is_copy = np.zeros(len(spans), bool)
    for other in levels.values():
        is_copy |= _copies(spans, own, other)
    return [x for x, repeats in zip(subsegments, is_copy, strict=True) if not repeats]
