"""The whole front end for one segment."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from spkclust.arrays import Matrix, Vector, stacked_rows
from spkclust.audio.samples import joined, on_pcm_scale, resample_blocks
from spkclust.errors import InputError
from spkclust.features import mfcc
from spkclust.features.options import FeatureOptions
from spkclust.features.postprocess import add_deltas, apply_cmvn, energy_vad
from spkclust.features.vad import NoSpeechError, SpeechDetector

_LEVEL_BAND_HZ = (300, 3400)
_LEVEL = 1e8  # about that of ordinary speech on the 16-bit scale
_FLOOR = 1e-6  # white noise this far below the speech


@cache
def _cleaning_filters_and_floor(options: FeatureOptions) -> tuple[Matrix, Vector]:
    """A filter for the band that every device passes, then the mel filters; and the floor of those."""
    frequencies = np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency)
    delay = np.exp(-2j * np.pi * frequencies / options.sample_frequency)
    emphasis = np.abs(1 - options.preemphasis_coefficient * delay) ** 2 + 1e-4
    inside = (frequencies > _LEVEL_BAND_HZ[0]) & (frequencies < _LEVEL_BAND_HZ[1])
    floor = _LEVEL * _FLOOR * emphasis @ mfcc.mel_filters(options) / len(frequencies)
    return np.column_stack([inside / emphasis, mfcc.mel_filters(options)]).astype(np.float32), floor.astype(np.float32)


def _cleaned_mfcc(blocks: Iterable[Vector], options: FeatureOptions) -> tuple[Matrix, Matrix | None]:
    """(cepstra of the speech frames alone at one loudness, fingerprint), from one pass over the spectra."""
    filters, floor = _cleaning_filters_and_floor(options)
    detector = SpeechDetector(options)
    fingerprint = None
    measures: list[Matrix] = []

    def mel_outputs() -> Iterator[Matrix]:
        for power, energies in mfcc.power_spectra(blocks, options):
            if options.detect_speech:
                detector.add(power)
            outputs = power @ filters
            measures.append(np.column_stack([energies, outputs[:, 0]]))
            yield outputs[:, 1:]

    filtered = stacked_rows(mel_outputs(), options.num_mel_bins)
    table = stacked_rows(measures, 2)
    if options.detect_speech and len(table):
        kept = detector.speech()
        fingerprint = detector.fingerprint()
        filtered = filtered[kept]
        table = table[kept]
    energies, levels = table.T
    if options.normalize_level and len(table):
        gain = np.float32(_LEVEL / (levels.mean() + 1e-3))
        energies *= gain
        filtered *= gain
        filtered += floor  # makes an empty band look the same at every gain and sample format
    cepstra = mfcc.cepstra_of(filtered, energies, options)
    return cepstra - cepstra.mean(axis=0) if options.subtract_mean and len(cepstra) else cepstra, fingerprint


def compute_features(samples: Vector, rate: int, options: FeatureOptions | None = None) -> Matrix:
    """Features of one segment, which depend on nothing outside it.

    Args:
        samples: on the 16-bit scale or floats in [-1, 1], at any rate.
    Returns:
        (frames, options.dim) float32.
    Raises:
        NoSpeechError: if too few frames are left.
    """
    return features_and_fingerprint([on_pcm_scale(samples)], rate, options or FeatureOptions())[0]


def features_and_fingerprint(
    blocks: Iterable[Vector], rate: float, options: FeatureOptions
) -> tuple[Matrix, Matrix | None]:
    """`compute_features` for a segment that comes in blocks; speech detection also gives its fingerprint."""
    wanted = options.sample_frequency
    count = 0
    fingerprint = None
    if rate != wanted and not (options.allow_downsample if rate > wanted else options.allow_upsample):
        raise InputError(
            f"the rate is {rate} Hz, not {wanted:g}, and --allow-{'down' if rate > wanted else 'up'}sample is off"
        )

    def counted() -> Iterator[Vector]:
        nonlocal count
        for block in blocks:
            count += len(block)
            yield block.astype(np.float32, copy=False)

    resampled = resample_blocks(counted(), rate, wanted)
    if options.front_end != "kaldi":
        features = mfcc.compute_psf_mfcc(joined(resampled), options)
    elif options.detect_speech or options.normalize_level:
        features, fingerprint = _cleaned_mfcc(resampled, options)
    else:
        features = mfcc.mfcc_of_blocks(resampled, options)
    if count < options.min_duration * rate:
        raise NoSpeechError("shorter than --min-duration")
    if not len(features):
        raise NoSpeechError("shorter than one frame" if count else "no samples")
    return _postprocessed(features, options), fingerprint


def _postprocessed(features: Matrix, options: FeatureOptions) -> Matrix:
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
