"""Power spectra of frames. The kernel takes LANES frames at once, one in each lane, through the steps of Kaldi's."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from spkclust._kernels import (
    LANES,
    Float,
    Floats,
    Int,
    Ints,
    Run,
    Value,
    Variable,
    Vectors,
    as_long_as,
    in_lanes,
    kernel,
    scratch_vectors,
    span,
    transposed,
    when,
)
from spkclust.arrays import Array, Vector
from spkclust.features._filters import Filters, Spectra
from spkclust.features.options import MfccOptions


@dataclass(frozen=True)
class _Complex:
    real: Value
    imag: Value

    @classmethod
    def read(cls, pairs: Floats | Vectors, index: Value) -> "_Complex":
        return cls(pairs[2 * index], pairs[2 * index + 1])

    def write(self, pairs: Vectors, index: Value) -> None:
        pairs[2 * index], pairs[2 * index + 1] = self.real, self.imag

    def __mul__(self, other: "_Complex") -> "_Complex":
        return _Complex(
            self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real
        )

    def butterfly(self, other: "_Complex") -> tuple["_Complex", "_Complex"]:
        """(self + other, self - other)"""
        return (
            _Complex(self.real + other.real, self.imag + other.imag),
            _Complex(self.real - other.real, self.imag - other.imag),
        )

    def turned_butterfly(self, other: "_Complex") -> tuple["_Complex", "_Complex"]:
        """(self - i other, self + i other)"""
        return (
            _Complex(self.real + other.imag, self.imag - other.real),
            _Complex(self.real - other.imag, self.imag + other.real),
        )


def _transform(points: Vectors, count: Value, roots: Floats) -> None:
    """An FFT of `count` complex points in place, by decimation in frequency. It leaves them in bit-reversed order."""
    length, stride = Variable(count), Variable(2)
    for _ in as_long_as(lambda: length >= 4):
        quarter = length >> 2
        for offset in span(0, quarter):
            once, twice, thrice = (_Complex.read(roots, n * offset * stride) for n in (1, 2, 3))
            for first in span(offset, count, length):
                places = [first + n * quarter for n in range(4)]
                a, b, c, d = (_Complex.read(points, place) for place in places)
                (even_sum, even_difference), (odd_sum, odd_difference) = a.butterfly(c), b.butterfly(d)
                a, b = even_sum.butterfly(odd_sum)
                c, d = even_difference.turned_butterfly(odd_difference)
                for point, place in zip((a, b * twice, c * once, d * thrice), places, strict=True):
                    point.write(points, place)
        length.set(quarter)
        stride.set(4 * stride)
    with when(length > 1):
        for first in span(0, count, 2):
            a, b = _Complex.read(points, first).butterfly(_Complex.read(points, first + 1))
            a.write(points, first)
            b.write(points, first + 1)


def _real_power(points: Vectors, count: Value, roots: Floats, reversed_bits: Ints, power: Vectors) -> None:
    """From the transform Z of (even samples + i odd samples) to the power of the samples' own.

    With S and D the sum and difference of Z[k] and conj Z[count - k], bins k and count - k are (S -+ i D root^k) / 2.
    """
    for k in span(0, (count >> 1) + 1):
        ours, mirror = (_Complex.read(points, reversed_bits[x & (count - 1)]) for x in (k, count - k))
        total, difference = ours.butterfly(mirror)
        turned = _Complex(difference.real, total.imag) * _Complex.read(roots, k)
        for place, x in zip(
            (k, count - k), _Complex(total.real, difference.imag).turned_butterfly(turned), strict=True
        ):
            power[place] = 0.25 * (x.real * x.real + x.imag * x.imag)


def _shape(frame: Vectors, size: Value, window: Floats, emphasis: Value, remove_offset: Value, raw: Value) -> Value:
    """Takes off the offset, emphasises and windows in place, and gives the energy."""
    # Summing from the first sample keeps a large offset from drowning the rest.
    first, total, energy = frame[0], Variable(in_lanes(0)), Variable(in_lanes(0))
    for n in span(1, size):
        total.add(frame[n] - first)
    offset = (remove_offset > 0).choose(first + total / size, 0)
    before = Variable(first - offset)
    for n in span(0, size):
        sample = frame[n] - offset
        frame[n] = shaped = (sample - emphasis * before) * window[n]
        before.set(sample)
        measured = (raw > 0).choose(sample, shaped)
        energy.add(measured * measured)
    return energy


def _write_rows(columns: Vectors, width: Value, rows: list[Value], table: Floats) -> None:
    """Each lane to its row of a table that is empty or at least LANES wide."""
    for start in span(0, width, LANES):
        start = start.at_most(width - LANES)
        for row, values in zip(rows, transposed([columns[start + n] for n in range(LANES)]), strict=True):
            table[Run(row * width + start)] = values


@kernel
def _fill_spectra(
    samples: Floats,
    count: Int,
    shift: Int,
    size: Int,
    width: Int,
    window: Floats,
    emphasis: Float,
    remove_offset: Int,
    raw_energy: Int,
    roots: Floats,
    reversed_bits: Ints,
    filters: Int,
    starts: Ints,
    bins: Ints,
    factors: Floats,
    scratch: Vectors,
    kept_bins: Int,
    power: Floats,
    outputs: Floats,
    energies: Floats,
) -> None:
    frame, spectrum, sums = scratch, scratch.after(width), scratch.after(width + (width >> 1) + 1)
    for first in span(0, count, LANES):
        # At the ends, the last frame is repeated and the last square overlaps the one before.
        rows = [(first + lane).at_most(count - 1) for lane in range(LANES)]
        for start in span(0, size, LANES):
            start = start.at_most(size - LANES)
            for n, column in enumerate(transposed([samples[Run(row * shift + start)] for row in rows])):
                frame[start + n] = column
        energies[Run(first)] = _shape(frame, size, window, emphasis, remove_offset, raw_energy)
        for padding in span(size, width):
            frame[padding] = 0
        _transform(frame, width >> 1, roots)
        _real_power(frame, width >> 1, roots, reversed_bits, spectrum)
        _write_rows(spectrum, kept_bins, rows, power)
        for column in span(0, filters):
            total = Variable(in_lanes(0))
            for entry in span(starts[column], starts[column + 1]):
                total.add(factors[entry] * spectrum[bins[entry]])
            sums[column] = total
        _write_rows(sums, filters.at_least(LANES), rows, outputs)


@cache
def _roots_and_reversed_bits(width: int) -> tuple[Vector, Array]:
    order = np.zeros(1, np.int64)
    while len(order) < width // 2:
        order = np.concatenate([2 * order, 2 * order + 1])
    return np.exp(-2j * np.pi * np.arange(width) / width).astype(np.complex64).view(np.float32), order


def spectra_of_any_size(samples: Vector, window: Vector, options: MfccOptions, filters: Filters) -> Spectra:
    """`frame_spectra` in numpy, for the sizes that the kernel's FFT cannot take."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, len(window))[:: options.window_shift].astype(np.float64)
    if options.remove_dc_offset:
        frames -= frames.mean(axis=1, keepdims=True)
    shaped = window * (frames - options.preemphasis_coefficient * np.column_stack([frames[:, 0], frames[:, :-1]]))
    power, measured = np.abs(np.fft.rfft(shaped, options.fft_size)) ** 2, frames if options.raw_energy else shaped
    parts = power[:, : filters.kept_bins], power @ filters.weights, np.vecdot(measured, measured)
    return Spectra(*(part.astype(np.float32) for part in parts))


def frame_spectra(samples: Vector, window: Vector, options: MfccOptions, filters: Filters) -> Spectra:
    """Of all the whole frames in float32 samples. Frame t starts at t * shift."""
    size, shift, width = len(window), options.window_shift, options.fft_size
    if width.bit_count() > 1 or size <= LANES or 0 < filters.kept_bins < LANES:
        return spectra_of_any_size(samples, window, options, filters)
    if len(filters.weights) != width // 2 + 1:
        raise ValueError(f"filters over {len(filters.weights)} bins do not fit an FFT of {width} points")
    count, columns = 1 + (len(samples) - size) // shift, max(len(filters), LANES)
    power, outputs = np.empty((count, filters.kept_bins), np.float32), np.empty((count, columns), np.float32)
    energies, scratch = np.empty(count + LANES, np.float32), scratch_vectors(width + width // 2 + 1 + columns)
    _fill_spectra(
        *(np.ascontiguousarray(samples), count, shift, size, width, window),
        *(options.preemphasis_coefficient, options.remove_dc_offset, options.raw_energy),
        *(*_roots_and_reversed_bits(width), len(filters), filters.starts, filters.bins, filters.factors),
        *(scratch, filters.kept_bins, power, outputs, energies),
    )
    return Spectra(power, outputs[:, : len(filters)], energies[:count])
