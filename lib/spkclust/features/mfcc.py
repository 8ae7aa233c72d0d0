"""Mel-frequency cepstra, equal to Kaldi's."""

import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, pairwise

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from spkclust.arrays import Matrix, Vector, stacked_rows
from spkclust.audio.samples import chunks_of, on_pcm_scale
from spkclust.errors import InputError
from spkclust.features.options import MfccOptions
from spkclust.parallel import slices

_EPSILON = float(np.finfo(np.float32).eps)
_BLOCK_FRAMES = 512
_CACHED_SAMPLES = 1 << 16  # this many stay in the processor's cache through all the steps of an FFT
_CHUNK_SAMPLES = 1 << 21


def _mel(frequency: Vector | float) -> Vector:
    return 1127 * np.log1p(np.asarray(frequency) / 700)


@cache
def _window(options: MfccOptions) -> Vector:
    phase = np.linspace(0, 2 * np.pi, options.window_size)
    hanning = 0.5 - 0.5 * np.cos(phase)
    constant = options.blackman_coeff
    return {
        "povey": hanning**0.85,
        "hanning": hanning,
        "hamming": 0.54 - 0.46 * np.cos(phase),
        "rectangular": np.ones_like(phase),
        "sine": np.sin(phase / 2),
        "blackman": constant - 0.5 * np.cos(phase) + (0.5 - constant) * np.cos(2 * phase),
    }[options.window_type].astype(np.float32)


@cache
def mel_filters(options: MfccOptions) -> Matrix:
    """(FFT bins, filters) triangles on the mel axis."""
    low = options.low_freq
    high = options.upper_edge
    warp = options.vtln_warp
    edges = np.linspace(_mel(low), _mel(high), options.num_mel_bins + 2)
    if warp != 1:
        upper_knee = options.vtln_high + (options.sample_frequency / 2 if options.vtln_high < 0 else 0)
        knees = np.array([options.vtln_low * max(1, warp), upper_knee * min(1, warp)])
        edges = _mel(np.interp(700 * np.expm1(edges / 1127), [low, *knees, high], [low, *knees / warp, high]))
    bins = _mel(np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency))[:, None]
    rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - bins) / (edges[2:] - edges[1:-1])
    filters = np.maximum(np.minimum(rising, falling), 0).astype(np.float32)
    if not filters.any(axis=0).all():
        raise InputError(f"--num-mel-bins={options.num_mel_bins} is too many for this frame length and band")
    return filters


@cache
def _cosine_transform(options: MfccOptions) -> Matrix:
    """(filters, cepstra), with the lifter folded in."""
    bins = options.num_mel_bins
    orders = np.arange(options.num_ceps)
    transform = np.sqrt(2 / bins) * np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, orders))
    transform[:, 0] = np.sqrt((2 if options.htk_compat else 1) / bins)
    if lifter := options.cepstral_lifter:
        transform *= 1 + lifter / 2 * np.sin(np.pi * orders / lifter)
    return transform.astype(np.float32)


def _dithered(samples: Vector, options: MfccOptions) -> Vector:
    samples = np.asarray(samples, np.float32)
    if not options.dither:
        return samples
    rng = np.random.default_rng(zlib.crc32(samples.tobytes()))
    return samples + np.float32(options.dither) * rng.standard_normal(len(samples), np.float32)


def _frame_spectra(frames: Matrix, options: MfccOptions) -> tuple[Matrix, Vector]:
    """(power spectra, energies) of frames that are not yet centred, emphasised or windowed."""
    count, size = frames.shape
    power = np.empty((count, options.fft_size // 2 + 1), np.float32)
    energies = np.empty(count, np.float32)
    emphasis = np.float32(options.preemphasis_coefficient)
    window = np.pad(_window(options), (0, options.fft_size - size))
    for rows in slices(count, _CACHED_SAMPLES // options.fft_size):
        padded = np.zeros((rows.stop - rows.start, options.fft_size), np.float32)
        shaped = padded[:, :size]
        offsets = frames[rows].mean(axis=1, keepdims=True) if options.remove_dc_offset else 0
        np.subtract(frames[rows], offsets, out=shaped)
        if options.raw_energy:
            energies[rows] = np.vecdot(shaped, shaped)
        # Emphasis runs over all the frames as one signal, and then each frame's first sample is put right.
        firsts = padded[:, 0] * (1 - emphasis)
        signal = padded.ravel()
        signal[1:] -= emphasis * signal[:-1]
        padded[:, 0] = firsts
        padded *= window
        if not options.raw_energy:
            energies[rows] = np.vecdot(shaped, shaped)
        squares = scipy.fft.rfft(padded).view(np.float32).ravel()
        np.square(squares, out=squares)
        np.add(squares[::2], squares[1::2], out=power[rows].ravel())
    return power, energies


def power_spectra(blocks: Iterable[Vector], options: MfccOptions) -> Iterator[tuple[Matrix, Vector]]:
    """(power spectra, energies) of a segment that comes in blocks of samples, a few hundred frames at a time."""
    size, shift = options.window_size, options.window_shift
    chunks = chunks_of(blocks, _CHUNK_SAMPLES)
    left = np.zeros(0, np.float32)
    total = 0
    done = 0
    for chunk, following in pairwise(chain(chunks, [None])):
        assert chunk is not None
        samples = _dithered(chunk, options)
        is_first = not total
        total = total + len(chunk)
        if not options.snip_edges and len(samples):
            samples = np.pad(samples, (size * is_first, size * (following is None)), "symmetric")
            samples = samples[(size + shift // 2 - size // 2) * is_first :]
        samples = np.concatenate([left, samples]) if len(left) else samples
        count = max(0, 1 + (len(samples) - size) // shift)
        if not options.snip_edges and following is None:
            count = (total + shift // 2) // shift - done
        for block in slices(count, _BLOCK_FRAMES):
            stretch = samples[block.start * shift : (block.stop - 1) * shift + size]
            yield _frame_spectra(sliding_window_view(stretch, size)[::shift], options)
        left = samples[count * shift :]
        done = done + count


def cepstra_of(filter_energies: Matrix, energies: Vector, options: MfccOptions) -> Matrix:
    """Cepstra from the outputs of the mel filters, and the frames' energies."""
    floored = np.maximum(filter_energies, _EPSILON)
    cepstra = np.log(floored, out=floored) @ _cosine_transform(options)
    if options.use_energy:
        cepstra[:, 0] = np.log(np.maximum(energies, max(_EPSILON, options.energy_floor)))
    return np.roll(cepstra, -1, axis=1) if options.htk_compat else cepstra


def compute_mfcc(samples: Vector, options: MfccOptions | None = None) -> Matrix:
    """Cepstra of one segment.

    Args:
        samples: on the 16-bit scale or floats in [-1, 1], at `options.sample_frequency`.
    Returns:
        (frames, num_ceps) float32; no rows if the segment is shorter than a frame.
    """
    return mfcc_of_blocks([on_pcm_scale(samples)], options or MfccOptions())


def mfcc_of_blocks(blocks: Iterable[Vector], options: MfccOptions) -> Matrix:
    """`compute_mfcc` for a segment that comes in blocks. Only the result is held."""
    filters = mel_filters(options)
    parts = (cepstra_of(power @ filters, energies, options) for power, energies in power_spectra(blocks, options))
    cepstra = stacked_rows(parts, options.num_ceps)
    if options.subtract_mean and len(cepstra):
        cepstra -= cepstra.mean(axis=0, dtype=np.float64)
    return cepstra


def compute_fbank(samples: Vector, options: MfccOptions) -> Matrix:
    """(frames, num_mel_bins) log filter banks of one segment, as Kaldi's compute-fbank-feats gives them."""
    energies = (power @ mel_filters(options) for power, _ in power_spectra([samples], options))
    return np.log(np.maximum(stacked_rows(energies, options.num_mel_bins), _EPSILON))


def compute_psf_mfcc(samples: Vector, options: MfccOptions | None = None) -> Matrix:
    """Cepstra from python_speech_features, for models that were trained on them."""
    import python_speech_features

    options = options or MfccOptions()
    if len(samples) < options.window_size:
        return np.zeros((0, options.num_ceps), np.float32)
    window = _window(options)
    cepstra = python_speech_features.mfcc(
        np.asarray(samples, np.float64),
        options.sample_frequency,
        winlen=options.window_size / options.sample_frequency,
        winstep=options.window_shift / options.sample_frequency,
        numcep=options.num_ceps,
        nfilt=options.num_mel_bins,
        nfft=max(512, options.fft_size),  # its own default of 512 would cut longer frames short
        lowfreq=options.low_freq,
        highfreq=options.upper_edge,
        preemph=options.preemphasis_coefficient,
        ceplifter=options.cepstral_lifter,
        appendEnergy=options.use_energy,
        winfunc=lambda _: window,
    ).astype(np.float32)
    return cepstra - cepstra.mean(axis=0) if options.subtract_mean else cepstra
