"""A layer of batch normalisation, ReLU and a matrix product, with 8-bit weights. It needs no speech to calibrate on."""

from dataclasses import dataclass

import numpy as np
import scipy

from spkclust.arrays import Array

_TINY = 1e-12


@dataclass(frozen=True)
class QuantizedLayer:
    """It maps rows to `relu(rows * factors + offsets) @ (weights * steps) + bias`."""

    factors: Array
    offsets: Array
    weights: Array
    """Of (inputs, outputs), in 8 bits."""
    steps: Array
    bias: Array


def _rounded(weights: Array) -> tuple[Array, Array]:
    """(8-bit weights, each column's step).

    Without VNNI, x86 adds the products of each two neighbouring inputs in 16 bits. Their sum must fit as one does.
    """
    pair_sums = weights.reshape(-1, 2, weights.shape[1]).sum(axis=1)
    steps = np.abs(np.concatenate([weights, pair_sums])).max(axis=0) / 127 + _TINY
    return np.round(weights / steps).astype(np.int8), steps


def _mean_after_relu(means: Array, deviations: Array) -> Array:
    """Of Gaussians."""
    scores = means / (deviations + _TINY)
    return means * scipy.special.ndtr(scores) + deviations * np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)


def quantized_layer(normalisation: list[Array], epsilon: float, weights: Array, bias: Array) -> QuantizedLayer:
    """For a batch normalisation's (scale, shift, mean, variance), and weights of (inputs, outputs)."""
    scale, shift, mean, variance = normalisation
    factors = scale / np.sqrt(variance + epsilon)
    offsets = shift - mean * factors
    # All channels share one step, so each channel's size is split evenly between its values and its weights.
    sizes = np.hypot(scale, np.maximum(shift, 0))
    balance = np.sqrt((np.linalg.norm(weights, axis=1) + _TINY) / (sizes + _TINY))
    balanced = weights / balance[:, None]
    rounded, steps = _rounded(balanced)
    # A constant error would survive the pooling over time, so the bias takes back the rounding's mean effect.
    mean_error = (balance * _mean_after_relu(shift, np.abs(scale))) @ (balanced - rounded * steps)
    return QuantizedLayer(balance * factors, balance * offsets, rounded, steps, bias + mean_error)
