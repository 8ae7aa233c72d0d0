"""What a person can tell the state: names, known voices, merges, moves, and what to forget.

A correction confirms each speaker it touches: re-clustering leaves the segments that such a speaker
has at that moment where they are. A speaker is given by number or by name.
"""

from collections.abc import Sequence

from spkclust.errors import InputError
from spkclust.state.incremental import Arrival, IncrementalClusterer
from spkclust.state.store import Store


def _lookup(store: Store, speaker: int | str) -> int | None:
    text = str(speaker)
    if text.isdecimal():
        return store._one("SELECT id FROM speakers WHERE id = ?", min(int(text), 1 << 62))
    return store._one("SELECT id FROM speakers WHERE name = ?", text)


def _existing(store: Store, speaker: int | str) -> int:
    if (number := _lookup(store, speaker)) is None:
        raise InputError(f"{store.path} has no speaker {speaker}; see list-speakers")
    return number


def _confirm(store: Store, *speakers: int) -> None:
    store._db.executemany("UPDATE segments SET confirmed = 1, confidence = 1 WHERE speaker = ?", zip(speakers))


def _segment_ids(store: Store, keys: Sequence[str]) -> list[int]:
    ids = [store._one("SELECT id FROM segments WHERE key = ?", key) for key in keys]
    if None in ids:
        raise InputError(f"{store.path} has no segment {keys[ids.index(None)]}")
    return ids


def _set_name(store: Store, number: int, name: str) -> None:
    if name.isdecimal() or name == "new" or not name.isprintable():
        raise InputError(f"{name!r} cannot be a name: it is a number, the word 'new', or holds a control character")
    if (holder := _lookup(store, name)) not in (None, number):
        raise InputError(f"speaker {holder} is already called {name}; if they are one person, use merge-speakers")
    store._db.execute("UPDATE speakers SET name = ? WHERE id = ?", (name or None, number))
    store._record("name", number, number)


def name_speaker(clusterer: IncrementalClusterer, speaker: int | str, name: str) -> int:
    """An empty name removes the old one. Returns the speaker's number."""
    with clusterer._editing():
        number = _existing(clusterer.store, speaker)
        _set_name(clusterer.store, number, name)
        _confirm(clusterer.store, number)
    return number


def enrol_speaker(clusterer: IncrementalClusterer, speaker: int | str, arrivals: Sequence[Arrival]) -> int:
    """Store segments known to be one voice, under a new name or an existing speaker. Returns its number."""
    store = clusterer.store
    if not arrivals:
        raise InputError("there is no segment to enrol")
    with clusterer._editing():
        clusterer._catch_up()
        number = _existing(store, speaker) if str(speaker).isdecimal() else _lookup(store, speaker)
        if number is None:
            number = store._new_speaker()
            _set_name(store, number, str(speaker))
        for arrival in arrivals:
            known = clusterer._recall(arrival) or clusterer._admit(arrival, number)
            if known.speaker is None:
                raise InputError(f"{store.path}: the segment {arrival.key} was forgotten, and cannot come back")
        store._relabel(
            ((x, number, number) for x in _segment_ids(store, [arrival.key for arrival in arrivals])), "enrol"
        )
        store._record("enrol", None, number)
        _confirm(store, number)
    return number


def merge_speakers(clusterer: IncrementalClusterer, kept: int | str, absorbed: int | str) -> int:
    """The second speaker's number is retired; its name passes on if the first has none. Returns the kept number."""
    store = clusterer.store
    with clusterer._editing():
        target, source = _existing(store, kept), _existing(store, absorbed)
        if target == source:
            raise InputError(f"{kept} and {absorbed} are the same speaker")
        name = store._one("SELECT name FROM speakers WHERE id = ?", source)
        _confirm(store, target, source)
        store._relabel(store._all("SELECT id, ?, voice FROM segments WHERE speaker = ?", target, source), "merge")
        store._db.execute("UPDATE speakers SET name = coalesce(name, ?) WHERE id = ?", (name, target))
    return target


def move_segments(clusterer: IncrementalClusterer, keys: Sequence[str], speaker: int | str) -> int:
    """Move segments to a speaker, or with `new` to a new one. Returns its number."""
    store = clusterer.store
    with clusterer._editing():
        target = store._new_speaker() if speaker == "new" else _existing(store, speaker)
        ids = _segment_ids(store, keys)
        _confirm(store, target, *{store._one("SELECT speaker FROM segments WHERE id = ?", x) for x in ids})
        store._relabel(((x, target, target) for x in ids), "move")
    return target


def forget(clusterer: IncrementalClusterer, *, keys: Sequence[str] = (), speakers: Sequence[int | str] = ()) -> int:
    """Remove segments, or whole speakers, from the file itself. Returns the number of segments removed.

    Modes and confidences are computed again without them; the other segments keep their labels.
    """
    store = clusterer.store
    with clusterer._editing():
        doomed = {key for key in keys if not store._is_forgotten(key)}
        _segment_ids(store, sorted(doomed))
        for speaker in speakers:
            doomed.update(
                row[0] for row in store._all("SELECT key FROM segments WHERE speaker = ?", _existing(store, speaker))
            )
        for key in doomed:
            store._erase(key)
        store._db.execute("DELETE FROM changes WHERE key IS NOT NULL AND key NOT IN (SELECT key FROM segments)")
        store._relabel((), "forget")
        rest = store._snapshot()
        if doomed and len(rest.ids):
            found = clusterer._rule.rescore(rest.vectors, rest.voices)
            store._rescore(rest.ids, found.confidences, found.modes)
    store._scrub()
    return len(doomed)
