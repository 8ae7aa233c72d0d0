"""The forms in which a Python program may hand over audio."""

import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Vector
from spkclust.audio.samples import on_pcm_scale
from spkclust.errors import InputError


def _samples(samples: Any, rate: Any) -> tuple[Vector, int]:
    samples = np.asarray(samples)
    is_rate = isinstance(rate, Real) and float(rate) >= 1000
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi" or not is_rate:
        raise InputError(f"expected samples and a rate in Hz, got an array of shape {samples.shape} and {rate!r}")
    if not np.isfinite(samples).all():
        raise InputError("the samples hold NaN or infinity")
    samples = samples.T if samples.ndim == 2 and len(samples) < samples.shape[1] else samples
    return on_pcm_scale(samples >> 16 if samples.dtype == np.int32 else samples), round(float(rate))


def is_one_clip(audio: Any) -> bool:
    """As against a list of them."""
    is_pair = isinstance(audio, tuple | list) and len(audio) == 2 and isinstance(audio[1], Real)
    is_samples = isinstance(audio, np.ndarray) and audio.dtype.kind in "fi"
    return is_pair or is_samples or isinstance(audio, str | os.PathLike | Mapping) or hasattr(audio, "get_all_samples")


def audio_of(clip: Any) -> Path | bytes | tuple[Vector, int]:
    """A file, its bytes, or (one channel on the 16-bit scale, its rate)."""
    if isinstance(clip, str | os.PathLike):
        return Path(clip)
    if isinstance(clip, tuple | list) and len(clip) == 2:
        return _samples(*clip)
    if isinstance(clip, Mapping) and "waveform" in clip:
        return _samples(clip["waveform"], clip.get("sample_rate"))
    if isinstance(clip, Mapping) and clip.get("array") is None and (clip.get("bytes") or clip.get("path")):
        return clip.get("bytes") or Path(clip["path"])
    try:  # the decoders of newer releases of datasets are no mappings, but answer as one does
        return _samples(clip["array"], clip["sampling_rate"])
    except (TypeError, LookupError):
        raise TypeError(f"expected a path, (samples, rate) or an audio dict, got {type(clip).__name__}") from None
