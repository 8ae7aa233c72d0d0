"""What a person can tell the state: names, known voices, merges, splits, moves, and what to forget.

An answer is kept as constraints between the segments that were `heard`, and only those are confirmed. Where none of a
speaker's was, its most typical segment stands for it. A speaker is given by number or by name, and a segment by key
or by path. Every correction but forgetting can be undone.
"""

import os
import unicodedata
import warnings
from collections.abc import Sequence

import numpy as np

from spkclust.cluster.constraints import linked_groups
from spkclust.cluster.speakers import cluster_speakers
from spkclust.errors import InputError
from spkclust.formats.keys import unescape_cell
from spkclust.state._reclustering import rescore
from spkclust.state.constraints import confirm_together, representative, stored_pairs
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Arrival, Search, StoredSegment
from spkclust.state.store import Store
from spkclust.wording import counted


def existing_speaker(store: Store, speaker: int | str) -> int:
    """The number of a speaker that must be there."""
    if (number := store.find_speaker(speaker)) is None:
        raise InputError(f"{store.path} has no speaker {speaker}")
    return number


def _segments(store: Store, keys: Sequence[str]) -> list[StoredSegment]:
    found: list[StoredSegment] = []
    for key in keys:
        paths = (form(text) for text in (key, unescape_cell(key)) for form in (str, os.path.abspath, os.path.realpath))
        if not (
            segments := [x] if (x := store.segment(key)) else next(filter(None, map(store.segments_at, paths)), None)
        ):
            raise InputError(f"{store.path} has no segment {key}")
        found += segments
    return list({segment.id: segment for segment in found}.values())


def _ids(store: Store, speaker: int) -> list[int]:
    return [segment.id for segment in store.segments(Search(speaker))]


def _confirm_heard(store: Store, ids: Sequence[int], heard: Sequence[str]) -> int | None:
    """Confirms those of these segments that were heard, as one speaker. Returns the first."""
    own = set(ids)
    found = [segment.id for segment in _segments(store, heard) if segment.id in own]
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
    if name == "new" or any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise InputError(f"{name!r} cannot be a name: it is the word 'new', or holds a control character")
    if (holder := store.speaker_called(name)) not in (None, number):
        raise InputError(f"speaker {holder} is already called {name}; if they are one person, merge them")
    store.set_name(number, name or None)
    store.record("name", number, number)


def name_speaker(clusterer: IncrementalClusterer, speaker: int | str, name: str, heard: Sequence[str] = ()) -> int:
    """Its present segments become the name's anchors. An empty name removes the old one. Returns its number."""
    store = clusterer.store
    with store.transaction(), store.action(f"naming speaker {(number := existing_speaker(store, speaker))}"):
        _set_name(store, number, name)
        _confirm_heard(store, _ids(store, number), heard)
        store.set_anchors(_ids(store, number), bool(name))
    return number


def enrol_speaker(
    clusterer: IncrementalClusterer, speaker: int | str, arrivals: Sequence[Arrival], *, is_name: bool = False
) -> int:
    """Store segments known to be one voice, under a new name or an existing speaker. Returns its number."""
    store = clusterer.store
    if not arrivals:
        raise InputError("there is no segment to enrol")
    with store.action(f"enrolling {counted(len(arrivals), 'segment')}"):
        number = store.speaker_called(str(speaker)) if is_name else store.find_speaker(speaker)
        if number is None and isinstance(speaker, int):
            number = existing_speaker(store, speaker)
        elif number is None:
            number = store.new_speaker()
            _set_name(store, number, str(speaker))
        last = store.last_segment_id()
        if gone := [answer.key for answer in clusterer.add_voices([arrivals], number) if answer.speaker is None]:
            raise InputError(f"{store.path}: the segment {gone[0]} was forgotten, and cannot come back")
        for added, _ in store.voices_after(last):
            store.note_added(added)
        _place(store, [x.id for x in _segments(store, [x.key for x in arrivals])], number, "enrol")
        store.record("enrol", None, number)
    return number


def merge_speakers(
    clusterer: IncrementalClusterer, kept: int | str, absorbed: int | str, *more: int | str, heard: Sequence[str] = ()
) -> int:
    """The other speakers' numbers are retired; a name passes on if the first has none. Returns the kept number."""
    store = clusterer.store
    with store.transaction():
        target = existing_speaker(store, kept)
        sources = list(dict.fromkeys(existing_speaker(store, x) for x in (absorbed, *more)))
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
        first, second = existing_speaker(store, speaker), existing_speaker(store, other)
        if first == second:
            raise InputError(f"{speaker} and {other} are the same speaker")
        with store.action(f"keeping speakers {first} and {second} apart"):
            store.add_constraints([(_witness(store, first, heard), _witness(store, second, heard))], same=False)
            store.record("apart", first, second)


def confirm_segments(clusterer: IncrementalClusterer, keys: Sequence[str], *, are_one: bool = False) -> None:
    """Say that these segments are where they belong or, with `are_one`, only that they are one speaker."""
    store = clusterer.store
    with store.action(f"confirming {counted(len(keys), 'segment')}"):
        segments = _segments(store, keys)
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
    """Move segments to a speaker, or with `new` to a new one. Returns its number."""
    store = clusterer.store
    with store.transaction():
        target = store.new_speaker() if speaker == "new" else existing_speaker(store, speaker)
        segments = _segments(store, keys)
        ids = [segment.id for segment in segments]
        with store.action(f"moving {counted(len(segments), 'segment')} to speaker {target}"):
            _place(store, ids, target, "move", _confirm_heard(store, _ids(store, target), heard))
            left = (_witness(store, x, heard) for x in {segment.speaker for segment in segments} - {target})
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
    with store.transaction(), store.action(f"splitting speaker {(number := existing_speaker(store, speaker))}"):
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
    return action.description


def redo(clusterer: IncrementalClusterer) -> str:
    """Make again the correction that was last undone. Returns what it was."""
    store = clusterer.store
    with store.transaction():
        if not (action := store.next_to_redo()):
            raise InputError(f"{store.path} has no correction to redo")
        store.redo(action)
    return action.description


def forget(clusterer: IncrementalClusterer, *, keys: Sequence[str] = (), speakers: Sequence[int | str] = ()) -> int:
    """Remove segments and their copies, or whole speakers, from the file itself.

    Returns the number of segments removed.

    Modes and confidences are computed again without them; the other segments keep their labels.
    """
    store = clusterer.store
    with store.transaction():
        doomed = {
            x.id for x in _segments(store, [key for key in keys if store.segment(key) or not store.is_forgotten(key)])
        }
        doomed.update(x.id for speaker in speakers for x in store.segments(Search(existing_speaker(store, speaker))))
        copies = store.copies()
        while more := {x for pair in copies if not doomed.isdisjoint(pair) for x in pair} - doomed:
            doomed |= more
        for segment in doomed:
            store.mark_forgotten(segment)
        if doomed:
            store.drop_notes_about(sorted(doomed))
            store.remove_segments(sorted(doomed))
            store.relabel((), "forget")
            store.drop_dead_notes()
            store.erase_events_about(sorted(doomed))
            rescore(store, clusterer.rule)
    try:
        store.scrub()
    except InputError as error:
        if not doomed:
            raise
        warnings.warn(
            f"forgotten, but old bytes may remain ({error}); run forget-voice with nothing named to finish",
            stacklevel=1,
        )
    return len(doomed)
