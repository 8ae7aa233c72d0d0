"""Bringing a state that has segments to a recipe's new result.

A segment that a person has judged stays as it is, with its stretch of audio and its speaker, and so do all the turns of
a recording in which something was forgotten. The machine's opinion replaces the rest.
"""

from collections import defaultdict

from spkclust.ingest.proposal import Proposal
from spkclust.ingest.reconciling import Member, Timed, overlap, span_of, speakers_of, unclaimed_parts
from spkclust.ingest.sources import Source, Sources
from spkclust.state.records import Arrival, StoredSegment
from spkclust.state.store import Store

File = tuple[str | None, bytes | None]
"""A recording's key and digest."""


def _file(segment: Timed) -> File:
    return segment.recording, segment.audio


def _length(segment: Timed) -> float:
    return (segment.end or 0) - (segment.start or 0)


def _present_files(segments: list[StoredSegment], sources: Sources) -> dict[File, Source]:
    """For each stored file that the recipe was given again, under whatever name."""
    free: dict[File, Source] = {(x.recording, x.audio): x for x in sources.values()}
    by_name = {x.recording: x for x in free.values()}
    stored = dict.fromkeys(map(_file, sorted(segments, key=lambda x: not x.in_result)))
    found = {file: free.pop(file) for file in stored if file in free}
    by_audio: dict[bytes | None, list[Source]] = defaultdict(list)
    for source in free.values():
        by_audio[source.audio].append(source)
    for recording, audio in (file for file in stored if file not in found):
        if audio and by_audio[audio]:
            found[recording, audio] = by_audio[audio].pop(0)
        elif (named := by_name.get(recording or "")) and not (audio and named.audio):
            found[recording, audio] = named
    return found


def _renamed(segment: StoredSegment, source: Source) -> StoredSegment:
    former = segment.recording or ""
    key = source.recording + segment.key.removeprefix(former) if segment.key.startswith(former) else segment.key
    return segment._replace(key=key, recording=source.recording, path=source.path, audio=source.audio)


class Rerun:
    def __init__(self, store: Store, proposal: Proposal, sources: Sources) -> None:
        self._store = store
        self._proposal = proposal
        self._stored = {x.id: x for x in (*store.segments(), *store.shelved_segments())}
        self._shelved = {x.id for x in store.shelved_segments()}
        files = _present_files(list(self._stored.values()), sources)
        self._present = {x.id: _renamed(x, files[_file(x)]) for x in self._stored.values() if _file(x) in files}
        self._former: dict[File, list[StoredSegment]] = defaultdict(list)
        for x in self._present.values():
            if x.id not in self._shelved:
                self._former[_file(x)].append(x)
        forgotten = store.forgotten()
        self.frozen = {x.id for x in self._stored.values() if x.is_turn and forgotten.stretches_of(x.audio)}
        self.judged = store.judged_ids() | self.frozen
        self.same = self._same_segments()
        """By an arrival's row, the stored segment that it is."""
        matched = {x.id for x in self.same.values()}
        self._unmatched = [x for x in self._stored.values() if x.id not in matched and x.id not in self._shelved]
        self.dropped = [
            x.id for x in self._unmatched if x.id not in self.judged and (x.in_result or x.id in self._present)
        ]

    def _same_segments(self) -> dict[int, StoredSegment]:
        def place(x: Timed) -> tuple[object, ...]:
            return _file(x), x.side, x.is_turn, *(round(time, 2) for time in span_of(x))

        free = {x.key: x for own in self._former.values() for x in own}
        same = {}
        for row, x in enumerate(self._proposal.arrivals):
            if (
                (old := free.get(x.key))
                and _file(old) == _file(x)
                and (old.end is None or 2 * overlap(old, x) >= _length(x))
            ):
                same[row] = free.pop(x.key)
        by_place = {place(x): x for x in free.values()}
        for row, x in enumerate(self._proposal.arrivals):
            if row not in same and place(x) in by_place:
                same[row] = by_place.pop(place(x))
        return same

    def _members(self) -> list[Member]:
        """Those of the arrivals first, and then the judged segments that lie under them."""
        members = []
        under: dict[int, tuple[float, int]] = {}
        matched = {x.id for x in self.same.values()}
        for row, (x, cluster) in enumerate(zip(self._proposal.arrivals, self._proposal.clusters.tolist(), strict=True)):
            old = self.same.get(row)
            near = [] if old else [(shared, y) for y in self._former.get(_file(x), ()) if (shared := overlap(x, y))]
            for shared, other in near:
                if other.id in self.judged and other.id not in matched:
                    under[other.id] = max(under.get(other.id, (0, 0)), (shared, cluster))
            former = old or max(near, key=lambda pair: pair[0], default=(0, None))[1]
            members.append(Member(cluster, former and former.speaker, _length(x), bool(old and old.id in self.judged)))
        return members + [
            Member(cluster, self._stored[x].speaker, shared, True) for x, (shared, cluster) in under.items()
        ]

    def _speakers(self) -> list[int]:
        clusters = self._proposal.clusters.tolist()
        found = speakers_of(self._members())[: len(clusters)]
        new = {
            x: self._store.new_speaker() for x in sorted({x for x, own in zip(clusters, found, strict=True) if not own})
        }
        return [speaker or new[cluster] for cluster, speaker in zip(clusters, found, strict=True)]

    def _new_parts(self, arrival: Arrival, speaker: int, taken: set[str]) -> list[Arrival]:
        former = self._former.get(_file(arrival), [])
        judged = [x for x in former if x.id in self.judged]
        if self._store.forgotten().holds(arrival) or any(
            x.id in self.frozen and (arrival.is_turn or overlap(x, arrival)) for x in former
        ):
            return []
        if arrival.is_turn:
            return unclaimed_parts(arrival, speaker, judged, former, taken)
        was_cut = 2 * sum(overlap(x, arrival) for x in judged if x.is_turn) > _length(arrival)
        return [] if was_cut else [arrival]

    def _rename(self, arrivals: list[Arrival]) -> None:
        """Stored segments take their present keys and paths. One that is no longer given makes way for new audio."""
        store = self._store
        wanted = dict(self._present)
        for row, old in self.same.items():
            arrival = self._proposal.arrivals[row]
            taken = "key", "start", "end", "seconds", "side", "channel", "second_voice"
            known = {name: getattr(arrival, name) for name in taken}
            wanted[old.id] = old._replace(**known, given=arrival.given or old.given)
        recordings = {x.recording for x in arrivals} | {x.recording for x in wanted.values()}
        keys = {x.key for x in arrivals} | {wanted[x.id].key for x in self.same.values()}
        dropped = set(self.dropped)
        for x in self._stored.values():
            if x.id not in self._present and x.recording in recordings and x.id not in dropped:
                name = f"{x.recording}~{(x.audio or b'')[:4].hex()}"
                wanted[x.id] = x._replace(key=f"{x.key}~{x.id}", recording=name, path=None)
        for x in (wanted.get(y.id, y) for y in self._unmatched):
            if x.key in keys:
                wanted[x.id] = x._replace(key=f"{x.key}~{x.id}")
        changed = [x for x in wanted.values() if x != self._stored[x.id] and x.id not in dropped]
        rekeyed = [x.id for x in changed if x.key != self._stored[x.id].key]
        names = {self._stored[x.id].recording or "": x.recording or "" for x in wanted.values()}
        store.rename_transcripts({old: new for old, new in names.items() if old != new})
        store.announce_gone(rekeyed)
        store.describe_segments(changed)
        store.announce_labels(rekeyed)

    def apply(self) -> list[int]:
        """Returns the ids of the segments that keep a vector of the earlier run."""
        store = self._store
        proposal = self._proposal
        speakers = self._speakers()
        confidences = proposal.confidences or [1.0] * len(speakers)
        taken = {x.key for x in proposal.arrivals} | {x.key for x in self._present.values()}
        fresh = (row for row in range(len(speakers)) if row not in self.same)
        new = [(row, part) for row in fresh for part in self._new_parts(proposal.arrivals[row], speakers[row], taken)]
        moves = [(x.id, speakers[row], speakers[row]) for row, x in self.same.items() if x.speaker != speakers[row]]
        if self.dropped or moves or any(part.is_turn for _, part in new):
            store.drop_undone_actions()
        store.remove_segments(self.dropped)
        self._rename([part for _, part in new])
        store.replace_vectors({x.id: proposal.arrivals[row].vector for row, x in self.same.items()})
        store.set_confidences([x.id for x in self.same.values()], [confidences[row] for row in self.same])
        own = [speakers[row] for row, _ in new]
        store.announce_labels(store.insert([part for _, part in new], own, own, [confidences[row] for row, _ in new]))
        store.relabel(moves, "recipe")
        dropped = set(self.dropped)
        kept = [x for x in self._unmatched if x.id not in dropped]
        store.set_result(x.id for x in kept if not (x.is_turn and x.id in self._present))
        return [*(x.id for x in kept), *self._shelved]
