"""What people have said of a state's segments, as constraints on its clustering."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from spkclust.arrays import Labels, Vector, compact_labels, unit_rows
from spkclust.cluster.constraints import Constraints, linked_groups
from spkclust.state.records import Snapshot
from spkclust.state.store import Store

# What a segment counts for when clusters take over their speakers' numbers, beyond the 1 of any other.
_NAME_HOLDER = 1e13
_CONSTRAINED = 1e7


def confirm_together(store: Store, ids: Sequence[int]) -> None:
    """A person has heard these, and says that they are one speaker."""
    store.confirm_segments(ids)
    store.add_constraints(((ids[0], other) for other in ids[1:]), same=True)


def most_typical(stored: Snapshot, rows: Labels, *preferences: Labels) -> int:
    """The row nearest to the mean of these, among those that meet as many as they can of the preferences in turn."""
    points = unit_rows(stored.vectors[rows])
    keys = [points @ points.mean(axis=0), *(preferred[rows] for preferred in reversed(preferences))]
    return int(rows[np.lexsort(keys)[-1]])


def stored_pairs(store: Store, stored: Snapshot) -> tuple[Labels, Labels]:
    """(must-link, cannot-link) pairs of rows. One of a segment that the snapshot lacks is left out."""
    table = np.array(store.constraints(), int).reshape(-1, 3)
    table = table[np.isin(table[:, :2], stored.ids).all(axis=1)]
    pairs = stored.rows_of(table[:, :2])
    return pairs[table[:, 2] > 0], pairs[table[:, 2] == 0]


def representative(store: Store, speaker: int, *, but: Sequence[int] = ()) -> int | None:
    """The id of the segment that stands for a speaker where no other was heard: best one that has been judged."""
    stored = store.snapshot(speaker=speaker)
    rows = np.flatnonzero(~np.isin(stored.ids, but))
    is_constrained = np.isin(stored.ids, [segment for row in store.constraints() for segment in row[:2]])
    return int(stored.ids[most_typical(stored, rows, is_constrained, stored.anchors)]) if len(rows) else None


def _chains(rows: Labels, *columns: Labels) -> Labels:
    """Pairs that link those of these rows that agree in all the columns."""
    values = np.column_stack([column[rows] for column in columns])
    _, firsts, groups = np.unique(values, axis=0, return_index=True, return_inverse=True)
    return np.column_stack([rows[firsts[groups.ravel()]], rows])


def _tracks_apart(stored: Snapshot, turns: Labels) -> Labels:
    """Pairs of rows, one of each two tracks of a recording."""
    firsts: dict[int, dict[int, int]] = {}
    for row in turns.tolist():
        firsts.setdefault(stored.recordings[row], {}).setdefault(stored.speakers[row], row)
    return np.array([pair for own in firsts.values() for pair in combinations(own.values(), 2)], int).reshape(-1, 2)


def constraints_of(store: Store, stored: Snapshot, *, keep_tracks: bool = True) -> tuple[Constraints, Vector]:
    """(the constraints, each segment's priority for `keep_numbers`)

    Named speakers are different people, and each keeps its anchors. So are the tracks of a recording, and each keeps
    its turns. Other segments are free unless they were judged.
    """
    must_link, cannot_link = stored_pairs(store, stored)
    is_fixed = stored.confirmed | np.isin(np.arange(len(stored.ids)), [*must_link.ravel(), *cannot_link.ravel()])
    named = (np.flatnonzero(stored.speakers == speaker) for speaker in store.names())
    holders = [most_typical(stored, rows, stored.anchors, is_fixed) for rows in named if len(rows)]
    priority = np.where(is_fixed, _CONSTRAINED, 0.0)
    priority[holders] = _NAME_HOLDER
    anchors = np.flatnonzero(stored.anchors)
    turns = np.flatnonzero((stored.recordings >= 0) & keep_tracks)
    links = [must_link]
    for rows, columns in ((anchors, [stored.speakers]), (turns, [stored.speakers, stored.recordings])):
        links += [_chains(rows, *columns), _chains(rows, *columns, stored.voices)]
    must_link = np.concatenate(links)
    cannot_link = np.concatenate([cannot_link, _tracks_apart(stored, turns)])
    is_fixed[[*holders, *anchors, *turns]] = True
    in_one_voice = np.equal(*stored.voices[must_link.T])
    groups = np.full(len(stored.ids), -1)
    groups[is_fixed] = compact_labels(linked_groups(len(groups), must_link[in_one_voice])[is_fixed])
    return Constraints(groups, groups[must_link[~in_one_voice]], groups[cannot_link], groups[holders]), priority
