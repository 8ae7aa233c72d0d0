"""A rule that has learnt a state's segments."""

from collections import Counter
from dataclasses import replace

import numpy as np

from spkclust.cluster.rules import Clues, Decision, Rule
from spkclust.model.second_voice import weights_for
from spkclust.state.records import Arrival, Snapshot, StoredSegment
from spkclust.state.store import Store

_WITNESSES = 25


def clues_of(x: Arrival | StoredSegment) -> Clues:
    radio = None if x.unit is None else (x.system, x.unit)
    return Clues(x.seconds, radio, float(weights_for(np.array(x.second_voice, float))))


class Memory:
    """It stands at the revision at which it was read, with the segments that it has learnt since."""

    def __init__(self, store: Store, rule: Rule, earlier: Snapshot | None) -> None:
        with store.transaction(write=False):
            self.snapshot = stored = store.snapshot(earlier)
            self.revision = store.revision()
            adaptation = store.adaptation()
        self.rule = rule
        rule.load(stored.vectors, stored.voices, stored.modes, stored.context(adaptation=adaptation))
        self.speaker_of_voice = stored.speaker_of_voice
        self.ids: list[int] = stored.ids.tolist()
        self.dim = stored.vectors.shape[1]
        self._later_voices: list[int] = []

    @property
    def last_id(self) -> int:
        return self.ids[-1] if self.ids else 0

    def learn(self, segment_id: int, arrival: Arrival, voice: int, decision: Decision) -> None:
        self.rule.learn(arrival.vector, voice, decision.mode, clues_of(arrival), decision.copy_of is not None)
        self._note(segment_id, voice, len(arrival.vector))

    def _note(self, segment_id: int, voice: int, dim: int) -> None:
        self.ids.append(segment_id)
        self._later_voices.append(voice)
        self.dim = dim

    def learn_newer(self, store: Store) -> None:
        """The segments that others have stored. They have no modes here, so this is not for the paper's rule."""
        voices = dict(store.voices_after(self.last_id))
        for x in sorted(store.segments_by_id(list(voices)), key=lambda x: x.id):
            vector = store.vector(x.id)
            self.rule.learn(vector, voices[x.id], None, clues_of(x), x.copy_of is not None)
            self.speaker_of_voice[voices[x.id]] = x.speaker
            self._note(x.id, voices[x.id], len(vector))

    def _present_voice(self, store: Store, voice: int) -> int | None:
        """That which most of this one's latest segments have now."""
        rows = np.flatnonzero(np.append(self.snapshot.voices, self._later_voices) == voice)[-_WITNESSES:]
        for (present, speaker), _ in Counter(store.voices_of([self.ids[row] for row in rows])).most_common(1):
            self.speaker_of_voice[present] = speaker
            return present
        return None

    def renumbered(self, store: Store, decision: Decision) -> Decision:
        """For a state that has changed since it was read."""
        present = {voice: self._present_voice(store, voice) for voice in decision.posteriors}
        posteriors = {x: chance for voice, chance in reversed(decision.posteriors.items()) if (x := present[voice])}
        ranked = sorted(posteriors, key=lambda x: -posteriors[x])
        # A voice that is gone still matches here, and shares its chance with the one that has taken its place.
        heir = next((x for x in ranked if posteriors[x] > decision.confidence / 2), None)
        is_copy = decision.copy_of is not None and store.voices_of([self.ids[decision.copy_of]])
        return replace(
            decision,
            speaker=decision.speaker and (present[decision.speaker] or heir),
            posteriors={x: posteriors[x] for x in ranked},
            copy_of=decision.copy_of if is_copy else None,
        )
