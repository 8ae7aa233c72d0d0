"""Voice activity detection for one segment, which also refuses music and takes the audio's fingerprint."""

import numpy as np

from spkclust.arrays import Array, Matrix, Vector
from spkclust.errors import InputError
from spkclust.features import fingerprints, mfcc, music, speech
from spkclust.features.options import MfccOptions

VAD_FRAMES = MfccOptions(frame_length=56, frame_shift=15)
"""Frames long enough to show a voice's harmonics."""


class NoSpeechError(InputError):
    """The segment is sound as a file, but has nothing to learn a voice from."""


class SpeechDetector:
    """Gathers VAD features from a segment's power spectra."""

    def __init__(self, options: MfccOptions) -> None:
        self._options = options
        self._measures: list[Matrix] = []
        self._steadiness: list[Vector] = []
        self._bands: list[Matrix] = []

    @classmethod
    def of(cls, samples: Vector, options: MfccOptions) -> "SpeechDetector":
        """From all of a segment's samples, at the options' rate."""
        detector = cls(options)
        for power, _ in mfcc.power_spectra([samples], options):
            detector.add(power)
        return detector

    def add(self, power: Matrix) -> None:
        self._measures.append(speech.measure_frames(power, self._options))
        self._steadiness.append(music.steadiness(power, self._options))
        if len(self._bands) < 2:  # a fingerprint takes no more
            self._bands.append(power @ fingerprints.band_filters(self._options))

    def speech(self, margin: float = speech.MARGIN_SECONDS) -> Array:
        """Which frames are speech. Raises NoSpeechError."""
        if not self._measures:
            raise NoSpeechError("shorter than one frame")
        measures = np.concatenate(self._measures)
        kept = speech.select_frames(measures, self._options, margin)
        # A long beep beside speech is already left out, and must not count against it.
        judged = kept if kept.mean() > 0.2 else slice(None)
        if music.is_music(measures[judged, 0], np.concatenate(self._steadiness)[judged], self._options):
            raise NoSpeechError("no speech, but music or a steady tone")
        if not kept.any():
            raise NoSpeechError("no speech")
        return kept

    def foreground(self, margin: float) -> Array:
        """Which frames of a stretch of a long recording are clear speech. Raises NoSpeechError."""
        return self.speech(margin) & speech.foreground(np.concatenate(self._measures), self._options, margin)

    def fingerprint(self) -> Matrix:
        return fingerprints.fingerprint_of(np.concatenate(self._bands))
