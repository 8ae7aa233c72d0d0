"""The measures of single frames that `speech` and `music` judge by."""

import numpy as np

from spkclust._kernels import Float, Floats, Int, Term, Value, Variable, kernel, largest, span, summed, sweep
from spkclust.arrays import Matrix, Vector


@kernel
def _fill_tone_sums(
    power: Floats,
    count: Int,
    width: Int,
    bins: Int,
    numbers: Floats,
    sweep_reach: Float,
    tone_reach: Float,
    sums: Floats,
) -> None:
    def peak(of: Term) -> Value:
        top = largest(bins, of)
        return bins - largest(bins, lambda run: (of(run) >= top).choose(bins - numbers[run], 0))

    def without(of: Term, centre: Value, reach: Value) -> Term:
        return lambda run: (abs(numbers[run] - centre) > reach).choose(of(run), 0)

    def measure(band: Floats, before: Floats, results: Floats) -> None:
        first_peak = peak(band.__getitem__)
        beside_a_tone = without(band.__getitem__, first_peak, tone_reach)
        results[0] = summed(bins, band.__getitem__)
        results[1] = summed(bins, lambda run: abs(band[run] - before[run]))
        results[2] = summed(bins, without(band.__getitem__, first_peak, sweep_reach))
        results[3] = summed(bins, without(beside_a_tone, peak(beside_a_tone), tone_reach))

    for t in span(0, count):
        measure(power.after(t * width), power.after((t - 1).at_least(0) * width), sums.after(4 * t))


def tone_sums(power: Matrix, bins: int, sweep_reach: int, tone_reach: int) -> Matrix:
    """Four sums over each frame's lowest `bins`, as (frames, 4).

    They are of the power; of its change since the frame before; of what lies more than `sweep_reach` bins from its
    peak; and of what lies more than `tone_reach` from both of its two highest peaks.
    """
    bins, sums = min(bins, power.shape[1]), np.empty((len(power), 4), np.float32)
    _fill_tone_sums(power, *power.shape, bins, np.arange(bins, dtype=np.float32), sweep_reach, tone_reach, sums)
    return sums


@kernel
def _fill_lasting_maxima(rows: Floats, count: Int, width: Int, maxima: Floats) -> None:
    def best(*near: Floats) -> Value:
        return largest(width, lambda run: near[0][run] + near[1][run] + near[2][run])

    for t in span(0, count):
        maxima[t] = best(*(rows.after((t + step).at_least(0).at_most(count - 1) * width) for step in (-1, 0, 1))) / 3


def lasting_maxima(rows: Matrix) -> Vector:
    """The largest value of each row's mean with its two neighbours; the first and last rows repeat past the ends."""
    maxima = np.empty(len(rows), np.float32)
    _fill_lasting_maxima(rows, *rows.shape, maxima)
    return maxima


@kernel
def _fill_floored_logs(
    power: Floats, count: Int, width: Int, bins: Int, tiny: Float, share: Float, energies: Floats, logs: Floats
) -> None:
    for t in span(0, count):
        row = power.after(t * width)
        energies[t] = energy = summed(bins, row.__getitem__) + tiny
        for run in sweep(bins):
            logs.after(t * bins)[run] = (row[run] + share * energy).log()


def floored_logs(power: Matrix, bins: int, tiny: float, share: float) -> tuple[Vector, Matrix]:
    """(`tiny` plus the sum of each frame's lowest `bins`, their logs once each has a `share` of that added)"""
    bins = min(bins, power.shape[1])
    energies, logs = np.empty(len(power), np.float32), np.empty((len(power), bins), np.float32)
    _fill_floored_logs(power, *power.shape, bins, tiny, share, energies, logs)
    return energies, logs


def _write_fine_structure(band: Floats, bins: Value, reach: Value, logs: Floats, fine: Floats) -> None:
    size, floor = 2 * reach + 1, 1e-3 * largest(bins, band.__getitem__) + 1e-3
    for run in sweep(bins):
        logs[run] = (band[run] + floor).log()
    for run in sweep(bins - size):
        envelope = Variable(logs.after(1)[run])
        for step in span(1, size):
            envelope.add(logs.after(1 + step)[run])
        fine[run] = logs.after(1 + reach)[run] - envelope / size


@kernel
def _fill_fine_products(
    power: Floats, count: Int, width: Int, first: Int, bins: Int, reach: Int, lag: Int, room: Floats, products: Floats
) -> None:
    def product(left: Floats, right: Floats) -> Value:
        return summed(bins - 2 * reach - 1, lambda run: left[run] * right[run])

    for t in span(0, count):
        fine = room.after((1 + t) * bins)
        _write_fine_structure(power.after(2 * t * width + first), bins, reach, room, fine)
        products[t] = product(fine, fine)
        products[count + t] = product(fine, room.after((1 + (t - lag).at_least(0)) * bins))


def fine_products(power: Matrix, band: slice, reach: int, lag: int) -> Matrix:
    """For every other frame, as two rows: its fine structure times itself, and times that `lag` such frames before.

    The fine structure is the band's floored logs [reach + 1 : -reach], each less the mean of those within `reach`.
    """
    count, bins = (len(power) + 1) // 2, range(power.shape[1])[band]
    products = np.zeros((2, count), np.float32)
    if len(bins) > 2 * reach + 1:
        room = np.empty((1 + count, len(bins)), np.float32)
        _fill_fine_products(power, count, power.shape[1], bins.start, len(bins), reach, lag, room, products)
    return products
