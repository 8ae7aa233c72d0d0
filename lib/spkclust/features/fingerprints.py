"""Audio fingerprints: how a spectrum moves. Two receivers of one call agree in that, and two utterances do not."""

import math
from functools import cache

import numpy as np

from spkclust.arrays import Matrix
from spkclust.features.options import MfccOptions

_BAND_EDGES_HZ = np.geomspace(300, 3000, 14)  # what every telephone and radio passes
_MOST_FRAMES = 600
_STEP_FRAMES = 2
_MOST_OFFSET = 0.25  # of the longer segment; receivers open and close at slightly different times
_LEAST_FRAMES = 12
# Different utterances of one speaker, even of one word, stay under this, and two noisy receivers of one pass it.
_SAME_SPEECH = 0.42
_SAME_SPEECH_IN_ONE_FRAME = 2.2


@cache
def band_filters(options: MfccOptions) -> Matrix:
    """(FFT bins, bands) weights that give the energies for `fingerprint_of`."""
    bands = np.digitize(np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency), _BAND_EDGES_HZ)
    return (bands[:, None] == np.arange(1, len(_BAND_EDGES_HZ))).astype(np.float32)


def fingerprint_of(energies: Matrix) -> Matrix:
    """The changes in time of the slopes between bands, which no gain or equaliser alters."""
    energies = energies[:_MOST_FRAMES]
    logs = np.log(energies + (0.02 / len(energies) * np.einsum("tb->b", energies) + 1e-3), dtype=np.float32)
    slopes = logs[:, 1:] - logs[:, :-1]
    return np.maximum(np.minimum(slopes[_STEP_FRAMES:] - slopes[:-_STEP_FRAMES], 1), -1)


def may_be_copies(frames: np.ndarray, other_frames: np.ndarray) -> np.ndarray:
    """Whether fingerprints of these lengths can hold the same speech."""
    shorter = np.minimum(frames, other_frames)
    longer = np.maximum(frames, other_frames)
    return (shorter >= _LEAST_FRAMES) & (shorter >= (1 - _MOST_OFFSET) * longer)


def hold_same_speech(fingerprint: Matrix, other: Matrix) -> bool:
    """Whether two fingerprints match over nearly all of both, at some offset."""
    longer = max(len(fingerprint), len(other))
    overlap = math.ceil((1 - _MOST_OFFSET) * longer)
    spare = len(other) - overlap, len(fingerprint) - overlap
    if min(spare) < 0:
        return False
    padded = np.zeros((len(other) + sum(spare), fingerprint.shape[1]), np.float32)
    padded[spare[0] : spare[0] + len(fingerprint)] = fingerprint
    shifted = np.ndarray((1 + sum(spare), other.size), np.float32, padded, strides=padded.strides)
    products = np.vecdot(shifted, other.ravel())
    correlation = products.max() / (math.sqrt(np.vdot(fingerprint, fingerprint) * np.vdot(other, other)) + 1e-6)
    return bool(correlation > _SAME_SPEECH + _SAME_SPEECH_IN_ONE_FRAME / longer**0.5)
