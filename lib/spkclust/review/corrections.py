"""What a person can tell the state: names, known voices, merges, splits and moves.

An answer is kept as constraints between the segments that were `heard`, and only those are confirmed. Where none of a
speaker's was, its most typical segment stands for it. A speaker is given by number or by name, and a segment by key
or by path. Each is one transaction with its effects, its events and its undoing.
"""

from collections.abc import Sequence

import numpy as np

from spkclust.cluster.constraints import linked_groups
from spkclust.cluster.speakers import cluster_speakers
from spkclust.errors import InputError
from spkclust.review.cutting import cut_out, stretch_named
from spkclust.state.constraints import confirm_together, representative, stored_pairs
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Arrival, Search, is_name
from spkclust.state.searching import existing_segments
from spkclust.state.store import Store
from spkclust.state.words import rehome_words
from spkclust.wording import counted


def _ids(store: Store, speaker: int) -> list[int]:
    return [segment.id for segment in store.segments(Search(speaker))]


def _confirm_heard(store: Store, ids: Sequence[int], heard: Sequence[str]) -> int | None:
    """Confirms those of these segments that were heard, as one speaker. Returns the first."""
    own = set(ids)
    found = [segment.id for segment in existing_segments(store, heard) if segment.id in own]
    confirm_together(store, found)
    return found[0] if found else None


def _witness(store: Store, speaker: int, heard: Sequence[str]) -> int:
    """The segment that an answer about this speaker is kept with."""
    return _confirm_heard(store, _ids(store, speaker), heard) or representative(store, speaker) or 0


def _place(store: Store, ids: Sequence[int], speaker: int, cause: str, partner: int | None = None) -> None:
    """A person says that these segments are this speaker, having compared them with its `partner` if any."""
    partner = partner or representative(store, speaker, but=ids)
    voices = dict(store.voices_after(0))
    staying = set(_ids(store, speaker))
    voice = voices[partner] if partner else speaker
    store.relabel(((x, speaker, voices[x] if x in staying else voice) for x in ids), cause)
    confirm_together(store, ids)
    store.add_constraints([(partner, ids[0])] if partner else [], same=True)
    store.set_anchors(ids, speaker in store.names())


def _set_name(store: Store, number: int, name: str) -> None:
    if not is_name(name):
        raise InputError(f"{name!r} cannot be a name: it is the word 'new', or holds a control character")
    if (holder := store.speaker_called(name)) not in (None, number):
        raise InputError(f"speaker {holder} is already called {name}; if they are one person, merge them")
    store.set_name(number, name or None)
    store.record("name", number, number)


def name_speaker(clusterer: IncrementalClusterer, speaker: int | str, name: str, heard: Sequence[str] = ()) -> int:
    """Its present segments become the name's anchors. An empty name removes the old one. Returns its number."""
    store = clusterer.store
    name = name.strip()
    with store.transaction(), store.action(f"naming speaker {(number := store.existing_speaker(speaker))}"):
        _set_name(store, number, name)
        _confirm_heard(store, _ids(store, number), heard)
        store.set_anchors(_ids(store, number), bool(name))
    return number


def enrol_speaker(
    clusterer: IncrementalClusterer, speaker: int | str, arrivals: Sequence[Arrival], *, as_name: bool = False
) -> int:
    """Store segments known to be one voice, under a new name or an existing speaker. Returns its number."""
    store = clusterer.store
    if not arrivals:
        raise InputError("there is no segment to enrol")
    with store.action(f"enrolling {counted(len(arrivals), 'segment')}"):
        number = store.speaker_called(str(speaker)) if as_name else store.find_speaker(speaker)
        if number is None and isinstance(speaker, int):
            number = store.existing_speaker(speaker)
        elif number is None:
            number = store.new_speaker()
            _set_name(store, number, str(speaker).strip())
        last = store.last_segment_id()
        if gone := [answer.key for answer in clusterer.add_voices([arrivals], number) if answer.speaker is None]:
            raise InputError(f"{store.path}: the segment {gone[0]} was forgotten, and cannot come back")
        store.note_added(added for added, _ in store.voices_after(last))
        _place(store, [x.id for x in existing_segments(store, [x.key for x in arrivals])], number, "enrol")
        store.record("enrol", None, number)
    return number


def merge_speakers(
    clusterer: IncrementalClusterer, kept: int | str, absorbed: int | str, *more: int | str, heard: Sequence[str] = ()
) -> int:
    """The other speakers' numbers are retired; a name passes on if the first has none. Returns the kept number."""
    store = clusterer.store
    with store.transaction():
        target = store.existing_speaker(kept)
        sources = list(dict.fromkeys(store.existing_speaker(x) for x in (absorbed, *more)))
        if target in sources:
            raise InputError(f"{kept} and {absorbed if len(sources) == 1 else target} are the same speaker")
        with store.action(f"merging {', '.join(map(str, sources))} into speaker {target}"):
            names = store.names()
            name = next(filter(None, map(names.get, [target, *sources])), None)
            first, *others = (_witness(store, x, heard) for x in (target, *sources))
            anchors = [
                y.id for x in (target, *sources) for y in store.segments(Search(x)) if y.anchor or x not in names
            ]
            for source in sources:
                store.absorb(source, target)
            store.add_constraints(((first, other) for other in others), same=True)
            store.set_name(target, name)
            store.set_anchors(anchors, bool(name))
    return target


def keep_apart(
    clusterer: IncrementalClusterer, speaker: int | str, other: int | str, heard: Sequence[str] = ()
) -> None:
    """Say that two speakers are different people, so that no clustering joins them."""
    store = clusterer.store
    with store.transaction():
        first, second = store.existing_speaker(speaker), store.existing_speaker(other)
        if first == second:
            raise InputError(f"{speaker} and {other} are the same speaker")
        with store.action(f"keeping speakers {first} and {second} apart"):
            store.add_constraints([(_witness(store, first, heard), _witness(store, second, heard))], same=False)
            store.record("apart", first, second)


def confirm_segments(clusterer: IncrementalClusterer, keys: Sequence[str], *, are_one: bool = False) -> None:
    """Say that these segments are where they belong or, with `are_one`, only that they are one speaker."""
    store = clusterer.store
    with store.action(f"confirming {counted(len(keys), 'segment')}"):
        segments = existing_segments(store, keys)
        for speaker in {segment.speaker for segment in segments}:
            ids = [segment.id for segment in segments if segment.speaker == speaker]
            if are_one:
                confirm_together(store, ids)
            else:
                _place(store, ids, speaker, "confirm")
            store.record("confirm", speaker, speaker)


def move_segments(
    clusterer: IncrementalClusterer, keys: Sequence[str], speaker: int | str, heard: Sequence[str] = ()
) -> int:
    """Move segments, or stretches as recording@start-end, to a speaker or a `new` one. Returns its number."""
    store = clusterer.store
    with store.transaction():
        target = store.new_speaker() if speaker == "new" else store.existing_speaker(speaker)
        stretches = {key: stretch for key in keys if (stretch := stretch_named(store, key))}
        segments = existing_segments(store, [key for key in keys if key not in stretches])
        with store.action(f"moving {counted(len(segments) + len(stretches), 'segment')} to speaker {target}"):
            partner = _confirm_heard(store, _ids(store, target), heard)
            cut = [cut_out(store, stretch) for stretch in stretches.values()]
            segments = store.segments_by_id([*(x.id for x in segments), *cut])
            ids = [segment.id for segment in segments]
            _place(store, ids, target, "move", partner if partner and store.segments_by_id([partner]) else None)
            still_there = [key for key in heard if store.segment(key)]
            left = (_witness(store, x, still_there) for x in {segment.speaker for segment in segments} - {target})
            store.add_constraints(((ids[0], other) for other in left if other), same=False)
    return target


def smaller_half(store: Store, speaker: int) -> list[int]:
    """The ids of the segments that `split_speaker` would take away; none if they are all the same speech.

    Segments that were judged to be one speaker stay together, unless that leaves nothing to split.
    """
    stored = store.snapshot(speaker=speaker)
    setup = store.setup()
    if len(stored.ids) < 2 or not setup:
        return []
    halves = cluster_speakers(
        stored.vectors, setup.backend, calibration=setup.calibration, seconds=stored.seconds, num_clusters=2
    ).labels
    must_link = stored_pairs(store, stored)[0]
    groups = linked_groups(len(halves), must_link[stored.confirmed[must_link].all(axis=1)])
    leaves = (np.bincount(groups, halves) > np.bincount(groups) / 2)[groups]
    return stored.ids[leaves if leaves.any() else halves == 1].tolist()


def split_speaker(
    clusterer: IncrementalClusterer, speaker: int | str, leaving: Sequence[int] = (), heard: Sequence[str] = ()
) -> int:
    """Cut a speaker in two, by default by voice. The rest keeps the number and the name. Returns the other's number.

    Args:
        leaving: the ids of the segments to take away.
    """
    store = clusterer.store
    with store.transaction(), store.action(f"splitting speaker {(number := store.existing_speaker(speaker))}"):
        own = set(_ids(store, number))
        if not set(leaving := leaving or smaller_half(store, number)) < own or not leaving:
            raise InputError(f"speaker {speaker} has only one clip, or not these, so there is nothing to split")
        new = store.new_speaker()
        store.relabel(((segment, new, new) for segment in leaving), "split")
        store.add_constraints([(_witness(store, number, heard), _witness(store, new, heard))], same=False)
    return new


def undo(clusterer: IncrementalClusterer) -> str:
    """Take back the last correction that still stands. Returns what it was."""
    store = clusterer.store
    with store.transaction():
        if not (action := store.next_to_undo()):
            raise InputError(f"{store.path} has no correction to undo; forgetting cannot be undone")
        store.undo(action)
        rehome_words(store)
    return action.description


def redo(clusterer: IncrementalClusterer) -> str:
    """Make again the correction that was last undone. Returns what it was."""
    store = clusterer.store
    with store.transaction():
        if not (action := store.next_to_redo()):
            raise InputError(f"{store.path} has no correction to redo")
        store.redo(action)
        rehome_words(store)
    return action.description
