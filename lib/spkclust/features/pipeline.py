"""The whole front end for one segment."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from spkclust.arrays import Array, Matrix, Vector, stacked_rows
from spkclust.audio.samples import joined, on_pcm_scale, resample_blocks
from spkclust.errors import InputError
from spkclust.features import contours, mfcc, music, speech
from spkclust.features._filters import Filters, Spectra
from spkclust.features.options import FeatureOptions, MfccOptions
from spkclust.features.postprocess import add_deltas, apply_cmvn, energy_vad

LISTENING = MfccOptions(frame_length=56, frame_shift=15)
"""Frames long enough to show a voice's harmonics, for `find_speech`."""
_HEARD_HZ = 4000  # the measures of speech and music look no higher
_LEVEL_BAND_HZ = (300, 3400)
_LEVEL = 1e8  # about that of ordinary speech on the 16-bit scale
_FLOOR = 1e-6  # white noise this far below the speech


class NoSpeechError(InputError):
    """The segment is sound as a file, but has nothing to learn a voice from."""


@cache
def _listening_filters(options: MfccOptions) -> Filters:
    return Filters(contours.band_filters(options), round(_HEARD_HZ * options.fft_size / options.sample_frequency) + 1)


@cache
def _cleaning_filters_and_floor(options: FeatureOptions) -> tuple[Filters, Vector]:
    """A listener's filters, one for the band that every device passes, and the mel filters, with their floor."""
    frequencies = np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency)
    delay = np.exp(-2j * np.pi * frequencies / options.sample_frequency)
    emphasis = np.abs(1 - options.preemphasis_coefficient * delay) ** 2 + 1e-4
    inside = (frequencies > _LEVEL_BAND_HZ[0]) & (frequencies < _LEVEL_BAND_HZ[1])
    floor = _LEVEL * _FLOOR * emphasis @ mfcc.mel_filters(options) / len(frequencies)
    listening = _listening_filters(options)
    weights = np.column_stack([listening.weights, inside / emphasis, mfcc.mel_filters(options)])
    return Filters(weights, listening.kept_bins * options.detect_speech), floor.astype(np.float32)


class _Listener:
    """Gathers, from a segment's power spectra, what tells its speech from the rest."""

    def __init__(self, options: MfccOptions) -> None:
        self._options = options
        self._measures: list[Matrix] = []
        self._steadiness: list[Vector] = []
        self._bands: list[Matrix] = []

    @property
    def measures(self) -> Matrix:
        return np.concatenate(self._measures)

    def hear(self, spectra: Spectra) -> None:
        self._measures.append(speech.measure_frames(spectra.power, self._options))
        self._steadiness.append(music.steadiness(spectra.power, self._options))
        if len(self._bands) < 2:
            self._bands.append(spectra.outputs[:, : contours.BANDS])

    def speech_and_contour(self, margin: float = speech.MARGIN_SECONDS) -> tuple[Array, Matrix]:
        if not self._measures:
            raise NoSpeechError("shorter than one frame")
        measures = self.measures
        kept, steady = speech.select_frames(measures, self._options, margin), np.concatenate(self._steadiness)
        # A long beep beside speech is already left out, and must not count against it.
        judged = kept if kept.mean() > 0.2 else slice(None)
        if music.is_music(measures[judged, 0], steady[judged], self._options):
            raise NoSpeechError("no speech, but music or a steady tone")
        if not kept.any():
            raise NoSpeechError("no speech")
        return kept, contours.contour_of(np.concatenate(self._bands))


def _listened(samples: Vector, options: MfccOptions) -> _Listener:
    listener = _Listener(options)
    for spectra in mfcc.filtered_spectra([samples], options, _listening_filters(options)):
        listener.hear(spectra)
    return listener


def find_speech(samples: Vector, options: MfccOptions) -> tuple[Array, Matrix]:
    """(which frames are speech, the segment's contour), from samples at the options' rate. Raises NoSpeechError."""
    return _listened(samples, options).speech_and_contour()


def find_foreground(samples: Vector, options: MfccOptions, margin: float) -> Array:
    """Which frames of a stretch of a long recording are clear speech. Raises NoSpeechError."""
    listener = _listened(samples, options)
    return listener.speech_and_contour(margin)[0] & speech.foreground(listener.measures, options, margin)


def _cleaned_mfcc(blocks: Iterable[Vector], options: FeatureOptions) -> tuple[Matrix, Matrix | None]:
    """(cepstra of the speech frames alone at one loudness, contour), from one pass over the spectra."""
    (filters, floor), listener, contour = _cleaning_filters_and_floor(options), _Listener(options), None
    measures: list[Matrix] = []

    def mel_outputs() -> Iterator[Matrix]:
        for spectra in mfcc.filtered_spectra(blocks, options, filters):
            if options.detect_speech:
                listener.hear(spectra)
            measures.append(np.column_stack([spectra.energies, spectra.outputs[:, contours.BANDS]]))
            yield spectra.outputs[:, contours.BANDS + 1 :]

    filtered, table = stacked_rows(mel_outputs(), options.num_mel_bins), stacked_rows(measures, 2)
    if options.detect_speech and len(table):
        kept, contour = listener.speech_and_contour()
        filtered, table = filtered[kept], table[kept]
    energies, levels = table.T
    if options.normalize_level and len(table):
        gain = np.float32(_LEVEL / (levels.mean() + 1e-3))
        energies *= gain
        filtered *= gain
        filtered += floor  # makes an empty band look the same at every gain and sample format
    cepstra = mfcc.cepstra_of(filtered, energies, options)
    return cepstra - cepstra.mean(axis=0) if options.subtract_mean and len(cepstra) else cepstra, contour


def compute_features(samples: Vector, rate: int, options: FeatureOptions | None = None) -> Matrix:
    """Features of one segment, which depend on nothing outside it.

    Args:
        samples: on the 16-bit scale or floats in [-1, 1], at any rate.
    Returns:
        (frames, options.dim) float32.
    Raises:
        NoSpeechError: if too few frames are left.
    """
    return features_and_contour([on_pcm_scale(samples)], rate, options or FeatureOptions())[0]


def features_and_contour(
    blocks: Iterable[Vector], rate: float, options: FeatureOptions
) -> tuple[Matrix, Matrix | None]:
    """`compute_features` for a segment that comes in blocks; speech detection also gives its contour."""
    wanted, count, contour = options.sample_frequency, 0, None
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
        features, contour = _cleaned_mfcc(resampled, options)
    else:
        features = mfcc.mfcc_of_blocks(resampled, options)
    if count < options.min_duration * rate:
        raise NoSpeechError("shorter than --min-duration")
    if not len(features):
        raise NoSpeechError("shorter than one frame" if count else "no samples")
    return _postprocessed(features, options), contour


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
