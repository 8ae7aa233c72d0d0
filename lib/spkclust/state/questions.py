"""Asking a state about a voice, without changing it."""

from dataclasses import dataclass

import numpy as np

from spkclust.cluster.online import PosteriorRule
from spkclust.cluster.rules import Clues
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.model.model import Model
from spkclust.state.records import StoredSegment
from spkclust.state.settings import agreed_setup
from spkclust.state.store import Store

_SHORTLIST = 5  # times as many segments as are wanted are judged


@dataclass(frozen=True)
class Candidate:
    """A stored speaker, and the chance that a voice is that one."""

    speaker: int
    name: str | None
    chance: float


@dataclass(frozen=True)
class Match:
    """A stored segment, and the chance that a voice is its speaker."""

    segment: StoredSegment
    chance: float
    cosine: float


class Questions:
    """A state as it stands now. The default rule answers, whichever rule gave the labels."""

    def __init__(self, store: Store, model: Model) -> None:
        with store.transaction(write=False):
            self._store = store
            self._stored = store.snapshot()
            self._names = store.names()
            if not len(self._stored.ids):
                raise InputError(f"{store.path} holds no segment yet")
            setup = agreed_setup(store, None, model, None, {})
            stored = self._stored
            if stored.vectors.shape[1] != model.embedder.dim:
                raise InputError(
                    f"{store.path} holds vectors of dimension {stored.vectors.shape[1]}, not those of {model.name}"
                )
            self._rule = PosteriorRule(setup.backend, setup.calibration)
            self._speaker_of_voice = stored.speaker_of_voice
            self._rule.load(
                stored.vectors,
                stored.voices,
                None,
                stored.context(adaptation=store.adaptation()),
            )

    def identify(self, embedding: Embedding) -> list[Candidate]:
        """The likeliest speakers, the best first."""
        posteriors: dict[int, float] = {}
        for voice, chance in self._rule.decide(
            embedding.vector, Clues(embedding.seconds), is_query=True
        ).posteriors.items():
            speaker = self._speaker_of_voice[voice]
            posteriors[speaker] = chance + posteriors.get(speaker, 0)
        return [
            Candidate(x, self._names.get(x), posteriors[x]) for x in sorted(posteriors, key=lambda x: -posteriors[x])
        ]

    def most_alike(self, embedding: Embedding, count: int) -> list[Match]:
        """The stored segments that are likeliest to be its speaker, the best first."""
        stored = self._stored
        cosines = self._rule.cosines(embedding.vector, embedding.seconds)
        rows = np.argsort(-cosines, kind="stable")[: _SHORTLIST * count]
        posteriors = self._rule.posteriors_of(
            embedding.vector, embedding.seconds, rows, stored.vectors[rows], stored.seconds[rows]
        )
        return [
            Match(segment, float(posteriors[place]), float(cosines[rows[place]]))
            for place in np.argsort(-posteriors, kind="stable")[:count]
            for segment in self._store.segments_by_id([int(stored.ids[rows[place]])])
        ]
