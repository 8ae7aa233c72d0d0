"""What the page shows, as JSON-ready values. Every list comes a page at a time."""

import re
from dataclasses import replace
from typing import Any

from spkclust.errors import InputError
from spkclust.formats.keys import unescape_key
from spkclust.review.corrections import smaller_half
from spkclust.review.queue import Question, Queue
from spkclust.state.records import Search, StoredSegment, StoredSpeaker, readable_location
from spkclust.state.store import Store
from spkclust.web.analysis import Analyst, version_of
from spkclust.wording import folded

PAGE = 50
_TIMELINE_PAGE = 500
_QUEUE_ITEMS = 20
_EXAMPLES = 6
View = dict[str, Any]


def _clip(x: StoredSegment) -> View:
    shown = {
        name: getattr(x, name)
        for name in ("id", "key", "speaker", "recording", "confidence", "heard", "talkgroup", "unit")
    }
    times = {"start": x.start or 0, "end": -1 if x.end is None else x.end}
    return {
        **shown,
        **times,
        "name": x.name,
        "title": unescape_key(x.key),
        "file": x.path,
        "playable": bool(readable_location(x)),
        "confirmed": bool(x.confirmed),
        "copy": bool(x.copy_of),
    }


def _page(asked: int, total: int, size: int = PAGE) -> View:
    pages = max(1, -(-total // size))
    return {"page": min(max(asked, 1), pages), "pages": pages, "total": total}


def _speaker(store: Store, number: int) -> StoredSpeaker:
    return next(x for x in store.speakers(Search(store.existing_speaker(number))))


def overview(store: Store) -> View:
    """The totals, and what can be undone and redone. An action sends `seen` back, to say what the page showed."""
    return {
        "state": store.path.name,
        "clips": store.count_segments(),
        "speakers": store.count_speakers(),
        "undo": (action := store.next_to_undo()) and vars(action),
        "redo": (action := store.next_to_redo()) and vars(action),
        "version": version_of(store),
        "seen": {"event": store.last_event(), "segment": store.last_segment_id()},
    }


def names(store: Store) -> View:
    """For the fields that take a speaker."""
    return {"names": [{"speaker": number, "name": name} for number, name in store.names().items()]}


def _is_called(speaker: StoredSpeaker, text: str) -> bool:
    number = re.fullmatch(r"(?:speaker\s*|#)?(\d+)", text)
    return text in folded(speaker.name or "") or bool(number and number[1] == str(speaker.speaker))


def speakers(store: Store, search: Search, order: str, page: int) -> View:
    """Those with segments that pass the search's filters, and whose name holds its text or whose number that is."""
    orders = {
        "name": lambda x: (not x.name, (x.name or "").casefold(), -x.seconds, -x.segments),
        "talk": lambda x: (-x.seconds, -x.segments),
        "last": lambda x: -x.last_heard,
    }
    if order not in orders:
        raise InputError(f"there is no order '{order}'")
    filters = replace(search, text="")
    found = [x for x in store.speakers(filters) if _is_called(x, folded(search.text))]
    paging = _page(page, len(found))
    shown = sorted(found, key=orders[order])[(paging["page"] - 1) * PAGE :][:PAGE]
    return {
        **paging,
        "speakers": [
            {**vars(x), "example": _clip(store.segments(replace(filters, speaker=x.speaker), order="sure", limit=1)[0])}
            for x in shown
        ],
    }


def clips(store: Store, search: Search, order: str, page: int) -> View:
    """Those that the search finds."""
    about = {} if search.speaker is None else {"speaker": vars(_speaker(store, search.speaker))}
    paging = _page(page, store.count_segments(search))
    shown = store.segments(search, order=order, limit=PAGE, offset=(paging["page"] - 1) * PAGE)
    return {**about, **paging, "clips": list(map(_clip, shown))}


def timeline(store: Store, page: int) -> View:
    """The clips in order of time; page 0 stands for the last."""
    paging = _page(page or 1 << 60, store.count_segments(), _TIMELINE_PAGE)
    return {
        **paging,
        "clips": list(
            map(_clip, store.segments(order="time", limit=_TIMELINE_PAGE, offset=(paging["page"] - 1) * _TIMELINE_PAGE))
        ),
    }


def voice_map(store: Store, analyst: Analyst) -> View:
    """A sample of the clips, with their places."""
    analysis, is_current = analyst.latest(store)
    placed = (
        {**_clip(x), **dict(zip("xy", analysis.places[x.id], strict=True))}
        for x in store.segments_by_id(list(analysis.places))
    )
    return {"clips": list(placed), "current": is_current}


def _group(questions: Queue, number: int) -> View:
    return {"speaker": number, "name": questions.name_of(number), "segments": len(questions.members(number))}


def queue(questions: Queue, analyst: Analyst) -> View:
    """What most needs a person, without what has been answered."""
    store = questions.store
    analysis, is_current = analyst.latest(store)
    shown = [
        {
            "kind": x.kind,
            "probability": x.probability,
            "first": _group(questions, x.speaker),
            "second": _group(questions, x.other),
            "clip": _clip(store.segments_by_id(x.ids)[0]) if x.kind == "clip" else None,
        }
        for x in questions.unanswered(analysis.questions, _QUEUE_ITEMS)
    ]
    return {"current": is_current, "questions": shown}


def sides(questions: Queue, analyst: Analyst, first: int, second: int, clip: int) -> View:
    """What to hear side by side: two speakers, a clip and a speaker or, given one speaker twice, its halves."""
    store = questions.store
    if clip or first != second:
        question = Question("clip" if clip else "same", first, second, (clip,) if clip else ())
    else:
        analysis, is_current = analyst.latest(store)
        queued = (x for x in analysis.questions if is_current and (x.kind, x.speaker) == ("mixed", first))
        question = next(queued, None) or Question("mixed", first, first, tuple(smaller_half(store, first)))
    shown = zip((first, second), questions.sides_of(question), strict=True)
    return {
        "question": {"kind": question.kind, "speakers": [first, second], "ids": question.ids},
        "sides": [
            {"speaker": _group(questions, x), "size": len(side), "clips": list(map(_clip, side[:_EXAMPLES]))}
            for x, side in shown
        ],
    }
