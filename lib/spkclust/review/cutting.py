"""Cutting a stretch out of a recording's turns, as a turn of its own."""

import re
from dataclasses import dataclass, fields, replace

from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.state.forgotten import MOST_SHARE, share_within
from spkclust.state.recordings import embed_again, playable_location, side_name, turn_key
from spkclust.state.records import Arrival, StoredSegment
from spkclust.state.searching import segments_called
from spkclust.state.settings import model_for
from spkclust.state.store import Store
from spkclust.state.words import cut_words

_LEAST_SECONDS = 0.02  # keys and pages round times, so less is left over by accident


@dataclass(frozen=True)
class NamedStretch:
    recording: str
    channel: str | None
    start: float
    end: float


def _overlap(segment: StoredSegment, start: float, end: float) -> float:
    return min(segment.end or 0, end) - max(segment.start or 0, start)


def stretch_named(store: Store, name: str) -> NamedStretch | None:
    """For `recording@start-end`, or `recording#channel@start-end`, unless a segment is called just so."""
    match = re.fullmatch(r"(.+)@(\d+\.?\d*|\.\d+)-(\d+\.?\d*|\.\d+)", name, re.DOTALL)
    if not match or segments_called(store, name):
        return None
    start, end = float(match[2]), float(match[3])
    file, _, channel = match[1].rpartition("#")
    found = segments_called(store, match[1]) or [x for x in segments_called(store, file) if x.channel == channel]
    if not (found := [x for x in found if x.recording and x.end is not None]):
        raise InputError(f"{store.path} has no recording {match[1]} whose times are known")
    nearest = max(found, key=lambda x: _overlap(x, start, end))
    length = store.length_of(nearest.audio) or max(x.end or 0 for x in found)
    if min(end, length) - start < _LEAST_SECONDS:
        raise InputError(f"{name}: the stretch must end after it starts, and within the recording's {length:.2f} s")
    if share_within(store.forgotten().stretches_of(nearest.audio, nearest.side), start, end) > MOST_SHARE:
        raise InputError(f"{name}: that speech was forgotten, and cannot come back")
    return NamedStretch(nearest.recording or "", nearest.channel, start, min(end, length))


def _part(segment: StoredSegment, start: float, end: float, taken: set[str]) -> StoredSegment:
    key = turn_key(side_name(segment), start, end, taken)
    heard = segment.heard + start - (segment.start or 0)
    return segment._replace(key=key, start=start, end=end, seconds=end - start, heard=heard, is_turn=True)


def _store_parts(store: Store, parts: list[StoredSegment]) -> list[StoredSegment]:
    """Each has the id of the segment that it is from, whose vector it keeps if it gives none of its own."""
    can_embed = any(playable_location(store, x) for x in parts)
    found = embed_again(store, model_for(store, quietly=True), parts) if can_embed else [None] * len(parts)
    names = [item.name for item in fields(Arrival) if item.name != "vector"]
    arrivals = []
    for part, embedding in zip(parts, found, strict=True):
        arrival = Arrival(vector=store.vector(part.id), **{name: getattr(part, name) for name in names})
        arrivals.append(replace(arrival, vector=embedding.vector) if isinstance(embedding, Embedding) else arrival)
    voices = dict(store.voices_after(0))
    ids = store.insert(
        arrivals, [x.speaker for x in parts], [voices[x.id] for x in parts], [x.confidence for x in parts]
    )
    store.note_added(ids)
    store.set_in_result([number for number, part in zip(ids, parts, strict=True) if part.in_result])
    store.copy_modes({number: part.id for number, part in zip(ids, parts, strict=True)})
    store.announce_labels(ids)
    return store.segments_by_id(ids)


def cut_out(store: Store, stretch: NamedStretch) -> int:
    """Part of an action. Returns the id of the stretch's turn, which is still with whoever talked most in it."""
    start, end = stretch.start, stretch.end
    turns = store.segments_of_recording(stretch.recording)
    side = [x for x in turns if x.channel == stretch.channel and x.end is not None]
    cut = [x for x in side if _overlap(x, start, end) >= _LEAST_SECONDS / 2]
    nearest = max(side, key=lambda x: _overlap(x, start, end))
    if cut == [nearest] and max(abs((nearest.start or 0) - start), abs((nearest.end or 0) - end)) < _LEAST_SECONDS:
        return nearest.id
    taken = {x.key for x in turns}
    spans = [(x, span) for x in cut for span in ((x.start or 0, start), (end, x.end or 0))]
    left = [_part(x, first, last, taken) for x, (first, last) in spans if last - first >= _LEAST_SECONDS]
    own, *stored = _store_parts(store, [_part(nearest, start, end, taken), *left])
    remainders: dict[int, list[StoredSegment]] = {x.id: [] for x in cut}
    for part, remainder in zip(left, stored, strict=True):
        store.inherit(remainder.id, part.id)
        remainders[part.id].append(remainder)
    store.shelve(list(remainders))
    cut_words(store, own, {x.id for x in side}, remainders)
    return own.id
