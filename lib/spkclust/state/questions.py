"""Asking a state about a voice, without changing it."""

from dataclasses import dataclass

import numpy as np

from spkclust.cluster.rules import Context, PosteriorRule
from spkclust.errors import InputError
from spkclust.features.embedding import Embedding
from spkclust.model.model import Model
from spkclust.state.records import StoredSegment
from spkclust.state.settings import agreed_setup
from spkclust.state.store import Store


@dataclass(frozen=True)
class Candidate:
    """A stored speaker, and the chance that a voice is that one."""

    speaker: int
    name: str | None
    chance: float


class Questions:
    """A state as it stands now. The default rule answers, whichever rule gave the labels."""

    def __init__(self, store: Store, model: Model) -> None:
        with store.transaction(write=False):
            self._store, self._stored, self._names = store, store.snapshot(), store.names()
            if not len(self._stored.ids):
                raise InputError(f"{store.path} holds no segment yet")
            setup, stored = agreed_setup(store, None, model, None, {}), self._stored
            if stored.vectors.shape[1] != model.embedder.dim:
                raise InputError(
                    f"{store.path} holds vectors of dimension {stored.vectors.shape[1]}, not those of {model.name}"
                )
            self._rule, self._speaker_of_voice = (
                PosteriorRule(setup.backend, setup.calibration),
                stored.speaker_of_voice,
            )
            self._rule.load(
                stored.vectors,
                stored.voices,
                None,
                Context(stored.seconds, None, stored.confirmed, stored.is_copy, store.space()),
            )

    def identify(self, embedding: Embedding) -> list[Candidate]:
        """The likeliest speakers, the best first. If no chance is over a half, the voice is not known."""
        chances: dict[int, float] = {}
        for voice, chance in self._rule.decide(embedding.vector, embedding.seconds).chances.items():
            speaker = self._speaker_of_voice[voice]
            chances[speaker] = max(chance, chances.get(speaker, 0))
        total = max(1.0, sum(chances.values()))
        return [
            Candidate(x, self._names.get(x), chances[x] / total) for x in sorted(chances, key=lambda x: -chances[x])
        ]

    def most_alike(self, embedding: Embedding, count: int) -> list[tuple[StoredSegment, float]]:
        """The stored segments nearest to it, each with its cosine."""
        cosines = self._rule.cosines(embedding.vector, embedding.seconds)
        rows = np.argsort(-cosines, kind="stable")[:count]
        by_id = dict(zip(self._stored.ids[rows].tolist(), cosines[rows].tolist(), strict=True))
        return [(segment, by_id[segment.id]) for segment in self._store.segments_by_id(list(by_id))]
