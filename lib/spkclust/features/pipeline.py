"""The whole front end for one segment."""

from functools import cache

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.audio.samples import resample
from spkclust.errors import InputError
from spkclust.features import mfcc, speech
from spkclust.features.options import FeatureOptions
from spkclust.features.postprocess import add_deltas, apply_cmvn, energy_vad

_LEVEL_BAND_HZ = (300, 3400)
_LEVEL = 1e8
_FLOOR = 1e-6  # white noise this far below the speech


class NoSpeechError(InputError):
    """The segment is sound as a file, but has nothing to learn a voice from."""


@cache
def _level_weights_and_floor(options: FeatureOptions) -> tuple[Vector, Vector]:
    """Weights that sum the power in the band that every device passes, and each filter's share of the floor."""
    frequencies = np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency)
    delay = np.exp(-2j * np.pi * frequencies / options.sample_frequency)
    emphasis = np.abs(1 - options.preemphasis_coefficient * delay) ** 2 + 1e-4
    inside = (frequencies > _LEVEL_BAND_HZ[0]) & (frequencies < _LEVEL_BAND_HZ[1])
    floor = _LEVEL * _FLOOR * emphasis @ mfcc.mel_filters(options) / len(frequencies)
    return (inside / emphasis).astype(np.float32), floor.astype(np.float32)


def _cleaned_mfcc(samples: Vector, options: FeatureOptions) -> Matrix:
    """Cepstra of the speech frames alone, at one loudness, from one pass over the spectra."""
    samples, count = mfcc.framed_samples(samples, options)
    filtered = np.empty((count, options.num_mel_bins), np.float32)
    energies, levels, measures = np.empty(count, np.float32), np.empty(count, np.float32), np.empty((count, 3))
    weights, floor = _level_weights_and_floor(options)
    for block, power, block_energies in mfcc.power_spectra(samples, count, options):
        filtered[block], energies[block], levels[block] = (
            power @ mfcc.mel_filters(options),
            block_energies,
            power @ weights,
        )
        if options.detect_speech:
            measures[block] = speech.measure_frames(power, options)
    if options.detect_speech and count:
        kept = speech.select_frames(measures, options)
        if not kept.any():
            raise NoSpeechError("no speech")
        filtered, energies, levels = filtered[kept], energies[kept], levels[kept]
    if options.normalize_level and count:
        gain = np.float32(_LEVEL / (levels.mean() + 1e-3))
        # The floor makes an empty band look the same at every gain and sample format.
        filtered, energies = filtered * gain + floor, energies * gain
    return mfcc.cepstra_of(filtered, energies, options)


def compute_features(samples: Vector, rate: int, options: FeatureOptions | None = None) -> Matrix:
    """Features of one segment, which depend on nothing outside it.

    Args:
        samples: one channel on the 16-bit scale, at any rate.
    Returns:
        (frames, options.dim) float32.
    Raises:
        NoSpeechError: if too few frames are left.
    """
    options = options or FeatureOptions()
    wanted = options.sample_frequency
    if rate != wanted and not (options.allow_downsample if rate > wanted else options.allow_upsample):
        raise InputError(
            f"the rate is {rate} Hz, not {wanted:g}, and --allow-{'down' if rate > wanted else 'up'}sample is off"
        )
    if len(samples) < options.min_duration * rate:
        raise NoSpeechError("shorter than --min-duration")
    samples = resample(samples.astype(np.float32, copy=False), rate, wanted)
    if options.front_end != "kaldi":
        features = mfcc.compute_psf_mfcc(samples, options)
    elif options.detect_speech or options.normalize_level:
        features = _cleaned_mfcc(samples, options)
    else:
        features = mfcc.compute_mfcc(samples, options)
    if not len(features):
        raise NoSpeechError("shorter than one frame" if len(samples) else "no samples")
    log_energy = features[:, -1 if options.htk_compat else 0]
    for step in options.order.split("-"):
        if step == "deltas":
            features = add_deltas(features, order=options.deltas, window=options.delta_window)
        elif options.cmvn != "none":
            features = apply_cmvn(
                features,
                variance=options.cmvn == "mean-var",
                window=options.cmvn_window,
                center=options.cmvn_center,
                min_window=options.min_cmvn_window,
            )
    if options.vad:
        features = features[
            energy_vad(
                log_energy,
                threshold=options.vad_energy_threshold,
                mean_scale=options.vad_energy_mean_scale,
                context=options.vad_frames_context,
                proportion=options.vad_proportion_threshold,
            )
        ]
    if len(features) < options.min_frames:
        raise NoSpeechError(f"too little speech ({len(features)} frames)" if len(features) else "no speech")
    return features
