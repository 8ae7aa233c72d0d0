"""Deltas, mean and variance normalisation, and energy VAD, each as Kaldi computes it."""

from functools import cache

import numpy as np

from spkclust.arrays import Array, Matrix, Vector


@cache
def _delta_filters(order: int, window: int) -> Matrix:
    """(order + 1, taps): row n gives the n-th delta straight from the frames."""
    slope = np.arange(-window, window + 1)
    filters = [np.ones(1)]
    for _ in range(order):
        filters.append(np.convolve(filters[-1], slope / (slope @ slope)))
    return np.stack([np.pad(taps, (order - n) * window) for n, taps in enumerate(filters)]).astype(np.float32)


def add_deltas(features: Matrix, *, order: int = 2, window: int = 2) -> Matrix:
    """(frames, dim) to (frames, dim * (order + 1)); the first and last frames repeat past the ends."""
    if not order:
        return features
    count, dim = features.shape
    reach = order * window
    filters = _delta_filters(order, window)
    padded = features.take(np.arange(-reach, count + reach), axis=0, mode="clip")
    shifted = np.ndarray((filters.shape[1], count * dim), padded.dtype, padded, strides=padded.strides)
    return (filters @ np.ascontiguousarray(shifted)).reshape(-1, count, dim).transpose(1, 0, 2).reshape(count, -1)


def _window_sums(values: Array, starts: Array, ends: Array) -> Array:
    totals = np.concatenate([np.zeros_like(values[:1], np.float64), values.cumsum(axis=0, dtype=np.float64)])
    return totals[ends] - totals[starts]


def apply_cmvn(
    features: Matrix, *, variance: bool = False, window: int = 0, center: bool = True, min_window: int = 100
) -> Matrix:
    """Subtract the mean, and with `variance` divide by the deviation, over all frames or a sliding window."""
    count = len(features)
    frames = np.arange(len(features))
    centred = features - features.mean(axis=0, dtype=np.float64)
    if not window or (center and count <= window):
        variances = np.mean(centred**2, axis=0) if variance else None
    else:
        if center:
            starts = np.clip(frames - window // 2, 0, count - window)
            ends = starts + window
        else:
            ends = np.maximum(frames + 1, min_window)
            starts = np.maximum(frames - window - np.maximum(ends - count, 0), 0)
            ends = np.minimum(ends, count)
        sizes = (ends - starts)[:, None]
        means = _window_sums(centred, starts, ends) / sizes
        variances = _window_sums(centred**2, starts, ends) / sizes - means**2 if variance else None
        centred -= means
    return (centred if variances is None else centred / np.sqrt(np.maximum(variances, 1e-10))).astype(np.float32)


def energy_vad(
    log_energy: Vector, *, threshold: float = 5.0, mean_scale: float = 0.5, context: int = 0, proportion: float = 0.6
) -> Array:
    """The voiced frames as a mask: those where enough of the neighbourhood is above the threshold."""
    frames = np.arange(len(log_energy))
    starts = np.maximum(frames - context, 0)
    ends = np.minimum(frames + context + 1, len(frames))
    votes = _window_sums(log_energy > threshold + mean_scale * log_energy.mean(), starts, ends)
    return votes >= (ends - starts).astype(np.float32) * np.float32(proportion)
