"""The embedders that the same-speaker model is fitted on: three real ones, and stronger ones that are made from them.

CAM++ is never among them.
"""

from dataclasses import dataclass, replace

import numpy as np

from spkclust.arrays import compact_labels, sum_by_label, unit_rows
from spkclust.scoring.measuring import KnownSpeech

REAL = ("resemblyzer", "starter", "starter-1")


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


@dataclass(frozen=True)
class Stronger:
    """A real embedder's centred direction, joined to a vector that is drawn for each speaker.

    The real part keeps words, moods, sessions and channels. It also bends the speaker's vector, so that those matter
    in both parts, as they do in any network.
    """

    share: float
    """Of the energy, in the part that is added."""
    half_seconds: float
    spectrum: np.ndarray
    """The deviation of the speakers along each axis of that part."""
    kinship: float
    """The share of a speaker's vector that follows their real mean, so that people who sound alike still do."""
    likeness: np.ndarray
    bending: np.ndarray
    damage: float
    """How much of it a channel can take."""
    echo: float
    """The share of its noise that follows the real vector: a network errs alike on clips that sound alike."""
    hearing: np.ndarray
    mixing: np.ndarray

    @classmethod
    def drawn(cls, dim, rng):
        added = 96
        spectrum = unit_rows(np.exp(-np.arange(added) / _log_uniform(rng, 30, 300)))
        likeness = rng.standard_normal((dim, added))
        bending = rng.uniform(0.2, 1.3) * rng.standard_normal((dim, added))
        mixing = np.linalg.qr(rng.standard_normal((dim + added, rng.choice([96, 128, 160, 192]))))[0]
        share, half_seconds = rng.uniform(0.15, 0.75), _log_uniform(rng, 0.4, 2)
        kinship, damage = rng.uniform(0.4, 1), rng.uniform(0.2, 0.7)
        echo, hearing = rng.uniform(0.3, 1) * (rng.random() < 0.6), rng.standard_normal((2, dim, added))
        return cls(share, half_seconds, spectrum, kinship, likeness, bending, damage, echo, hearing, mixing)

    def of(self, speech: KnownSpeech, rng, mismatch=0.0, shares=None):
        """For speech whose vectors are centred directions. With `mismatch`, it does better or worse than usual.

        Args:
            shares: (segments, speakers), where a segment may hold several.
        """
        speakers, conditions = speech.speakers, compact_labels(speech.conditions)
        count = speakers.max() + 1 if shares is None else shares.shape[1]
        real = unit_rows(sum_by_label(speech.vectors, speakers, count)) @ self.likeness
        voices = self.spectrum * (
            self.kinship**0.5 * real + (1 - self.kinship) ** 0.5 * rng.standard_normal(real.shape)
        )
        voices = unit_rows(
            (voices[speakers] if shares is None else shares @ voices) * (1 + speech.vectors @ self.bending)
        )
        kept = np.where(speech.conditions == "clean", 1, 1 - self.damage * rng.random(conditions.max() + 1)[conditions])
        clear = kept * speech.seconds / (speech.seconds + self.half_seconds * np.exp(rng.normal(0, 0.3, len(kept))))
        heard = (speech.vectors @ self.hearing).prod(axis=0)
        noise = self.echo**0.5 * heard + (1 - self.echo) ** 0.5 * rng.standard_normal(voices.shape)
        noise = unit_rows(self.spectrum**0.5 * noise)
        added = np.sqrt(clear)[:, None] * voices + np.sqrt(1 - clear)[:, None] * noise
        odds = self.share / (1 - self.share) * np.exp(mismatch * (rng.normal() + 0.5 * rng.standard_normal(count)))
        joined = np.hstack([speech.vectors, np.sqrt(odds)[speakers, None] * added])
        return replace(speech, vectors=unit_rows(joined @ self.mixing).astype(np.float32))
