"""What a person can tell the state: names, known voices, merges, splits, moves, and what to forget.

A correction confirms each speaker it touches: re-clustering leaves the segments that such a speaker
has at that moment where they are. A speaker is given by number or by name, and a segment by key or by path.
Every correction but forgetting can be undone.
"""

import os
import unicodedata
import warnings
from collections.abc import Sequence

from spkclust.cluster.speakers import cluster_speakers
from spkclust.errors import InputError
from spkclust.formats.keys import unescape_cell
from spkclust.state._reclustering import rescore
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Arrival, StoredSegment
from spkclust.state.store import Store
from spkclust.wording import counted


def existing_speaker(store: Store, speaker: int | str) -> int:
    """The number of a speaker that must be there."""
    if (number := store.find_speaker(speaker)) is None:
        raise InputError(f"{store.path} has no speaker {speaker}; see list-speakers")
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


def _set_name(store: Store, number: int, name: str) -> None:
    if (
        name.isdecimal()
        or name == "new"
        or any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name)
    ):
        raise InputError(f"{name!r} cannot be a name: it is a number, the word 'new', or holds a control character")
    if (holder := store.find_speaker(name)) not in (None, number):
        raise InputError(
            f"speaker {holder} is already called {name}; if they are one person, merge them (merge-speakers)"
        )
    store.set_name(number, name or None)
    store.record("name", number, number)


def name_speaker(clusterer: IncrementalClusterer, speaker: int | str, name: str) -> int:
    """An empty name removes the old one. Returns the speaker's number."""
    store = clusterer.store
    with store.transaction(), store.action(f"naming speaker {(number := existing_speaker(store, speaker))}"):
        _set_name(store, number, name)
        store.confirm_speakers(number)
    return number


def enrol_speaker(clusterer: IncrementalClusterer, speaker: int | str, arrivals: Sequence[Arrival]) -> int:
    """Store segments known to be one voice, under a new name or an existing speaker. Returns its number."""
    store = clusterer.store
    if not arrivals:
        raise InputError("there is no segment to enrol")
    with store.action(f"enrolling {counted(len(arrivals), 'segment')}"):
        number = existing_speaker(store, speaker) if str(speaker).isdecimal() else store.find_speaker(speaker)
        if number is None:
            number = store.new_speaker()
            _set_name(store, number, str(speaker))
        last = store.last_segment_id()
        if gone := [answer.key for answer in clusterer.add_voices([arrivals], number) if answer.speaker is None]:
            raise InputError(f"{store.path}: the segment {gone[0]} was forgotten, and cannot come back")
        for added, _ in store.voices_after(last):
            store.note_added(added)
        store.relabel(((x.id, number, number) for x in _segments(store, [x.key for x in arrivals])), "enrol")
        store.record("enrol", None, number)
        store.confirm_speakers(number)
    return number


def merge_speakers(clusterer: IncrementalClusterer, kept: int | str, absorbed: int | str, *more: int | str) -> int:
    """The other speakers' numbers are retired; a name passes on if the first has none. Returns the kept number."""
    store = clusterer.store
    with store.transaction():
        target = existing_speaker(store, kept)
        sources = list(dict.fromkeys(existing_speaker(store, x) for x in (absorbed, *more)))
        if target in sources:
            raise InputError(f"{kept} and {absorbed if len(sources) == 1 else target} are the same speaker")
        with store.action(f"merging {', '.join(map(str, sources))} into speaker {target}"):
            name = next(filter(None, map(store.names().get, [target, *sources])), None)
            store.confirm_speakers(target, *sources)
            for source in sources:
                store.absorb(source, target)
            store.set_name(target, name)
    return target


def keep_apart(clusterer: IncrementalClusterer, speaker: int | str, other: int | str) -> None:
    """Say that two speakers are different people, so that no clustering joins them."""
    store = clusterer.store
    with store.transaction():
        first, second = existing_speaker(store, speaker), existing_speaker(store, other)
        if first == second:
            raise InputError(f"{speaker} and {other} are the same speaker")
        with store.action(f"keeping speakers {first} and {second} apart"):
            store.confirm_speakers(first, second)
            store.add_answer(first, second)
            store.record("apart", first, second)


def confirm_speaker(clusterer: IncrementalClusterer, speaker: int | str) -> None:
    """Say that a speaker's segments are all one person, so that no clustering parts them."""
    store = clusterer.store
    with store.transaction(), store.action(f"confirming speaker {(number := existing_speaker(store, speaker))}"):
        store.confirm_speakers(number)
        store.add_answer(number, number)
        store.record("confirm", number, number)


def confirm_segments(clusterer: IncrementalClusterer, keys: Sequence[str]) -> None:
    """Say that these segments are where they belong."""
    with clusterer.store.action(f"confirming {counted(len(keys), 'segment')}"):
        clusterer.store.confirm_segments([segment.id for segment in _segments(clusterer.store, keys)])


def move_segments(clusterer: IncrementalClusterer, keys: Sequence[str], speaker: int | str) -> int:
    """Move segments to a speaker, or with `new` to a new one. Returns its number."""
    store = clusterer.store
    with store.transaction():
        target = store.new_speaker() if speaker == "new" else existing_speaker(store, speaker)
        segments = _segments(store, keys)
        with store.action(f"moving {counted(len(segments), 'segment')} to speaker {target}"):
            store.confirm_speakers(target, *{segment.speaker for segment in segments})
            store.relabel(((segment.id, target, target) for segment in segments), "move")
    return target


def smaller_half(store: Store, speaker: int) -> list[int]:
    """The ids of the segments that `split_speaker` would take away; none if they are all the same speech."""
    stored = store.snapshot(speaker=speaker)
    setup = store.setup()
    if len(stored.ids) < 2 or not setup:
        return []
    found = cluster_speakers(
        stored.vectors, setup.backend, calibration=setup.calibration, seconds=stored.seconds, num_clusters=2
    )
    return stored.ids[found.labels == 1].tolist()


def split_speaker(clusterer: IncrementalClusterer, speaker: int | str) -> int:
    """Cut a speaker in two by voice. The larger half keeps the number and the name. Returns the other's number."""
    store = clusterer.store
    with store.transaction(), store.action(f"splitting speaker {(number := existing_speaker(store, speaker))}"):
        if not (leaving := smaller_half(store, number)):
            raise InputError(f"speaker {speaker} has only one clip, so there is nothing to split")
        new = store.new_speaker()
        store.confirm_speakers(number)
        store.relabel(((segment, new, new) for segment in leaving), "split")
        store.add_answer(number, new)
    return new


def undo(clusterer: IncrementalClusterer) -> str:
    """Take back the last correction that still stands. Returns what it was."""
    store = clusterer.store
    with store.transaction():
        if (description := store.last_action()) is None:
            raise InputError(f"{store.path} has no correction to undo; forgetting cannot be undone")
        store.undo()
    return description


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
        doomed.update(x.id for speaker in speakers for x in store.segments(speaker=existing_speaker(store, speaker)))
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
