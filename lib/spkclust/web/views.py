"""What the page shows, as JSON-ready values. Every list comes a page at a time."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from spkclust.errors import InputError
from spkclust.export.clips import called
from spkclust.export.listening import Listening
from spkclust.export.page import runs_of_words, utc_offset, zone_name
from spkclust.formats.keys import unescape_key
from spkclust.review.corrections import smaller_half
from spkclust.review.queue import Question, Queue
from spkclust.state.records import Action, Search, StoredSegment, StoredSpeaker, readable_location
from spkclust.state.result import Result
from spkclust.state.store import Store
from spkclust.web.analysis import Analyst, version_of
from spkclust.web.wording import as_shown
from spkclust.wording import folded

PAGE = 50
_DAY_PAGE = 5000
_QUEUE_ITEMS = 20
_WORTH_ASKING = 0.05  # so that the queue ends
_EXAMPLES = 6
View = dict[str, Any]


def _clip(x: StoredSegment) -> View:
    shown = {
        name: getattr(x, name)
        for name in ("id", "key", "speaker", "recording", "confidence", "heard", "talkgroup", "unit", "channel")
    }
    times = {"start": x.start or 0, "end": -1 if x.end is None else x.end}
    return {
        **shown,
        **times,
        "name": x.name,
        "called": called(str(x.speaker), x.name),
        "offset": utc_offset(x.heard),
        "isTurn": bool(x.is_turn),
        "secondVoice": x.second_voice,
        "title": unescape_key(x.key),
        "file": x.path,
        "playable": bool(readable_location(x)),
        "confirmed": bool(x.confirmed),
        "copy": bool(x.copy_of),
    }


def _page(asked: int, total: int, size: int = PAGE) -> View:
    pages = max(1, -(-total // size))
    return {"page": min(max(asked, 1), pages), "pages": pages, "total": total}


def _items(items: list[Any], page: int, name: str) -> View:
    paging = _page(page, len(items))
    return {**paging, name: items[(paging["page"] - 1) * PAGE :][:PAGE]}


def _speaker(x: StoredSpeaker) -> View:
    times = {"first": x.first_heard, "last": x.last_heard}
    moments = {name: {"heard": heard, "offset": utc_offset(heard)} for name, heard in times.items()}
    return {**vars(x), **moments, "called": called(str(x.speaker), x.name)}


def _skipped(store: Store) -> dict[str, str]:
    own = {key: reason for key, (_, reason) in store.skipped().items()}
    return own | (Result(store.path.parent).reasons() if store.is_of_result else {})


def overview(store: Store) -> View:
    """The totals, and what can be undone and redone. An action sends `seen` back, to say what the page showed."""

    def shown(action: Action | None) -> View | None:
        return {"id": action.id, "description": as_shown(store, action.description)} if action else None

    whole = store.recordings()
    return {
        "clips": store.count_segments(),
        "speakers": store.count_speakers(),
        "skipped": len(_skipped(store)),
        "recordings": len(whole),
        "recording": whole[0][0] if whole and whole[0][-1] else None,
        "hasTimes": True,
        "hasCalls": store.has_calls(),
        "zone": zone_name(),
        "undo": shown(store.next_to_undo()),
        "redo": shown(store.next_to_redo()),
        "version": version_of(store),
        "seen": {"event": store.last_event(), "segment": store.last_segment_id()},
    }


def names(store: Store) -> View:
    """For the fields that take a speaker."""
    return {"names": [{"speaker": number, "name": name} for number, name in store.names().items()]}


def speakers(store: Store, search: Search, order: str, page: int) -> View:
    """Those with segments that the search finds."""
    orders = {
        "name": lambda x: (not x.name, (x.name or "").casefold(), -x.seconds, -x.segments),
        "talk": lambda x: (-x.seconds, -x.segments),
        "last": lambda x: -x.last_heard,
    }
    if order not in orders:
        raise InputError(f"there is no order '{order}'")
    found = _items(sorted(store.speakers(search), key=orders[order]), page, "speakers")
    examples = (store.segments(Search(x.speaker), order="sure", limit=1)[0] for x in found["speakers"])
    return found | {
        "speakers": [_speaker(x) | {"example": _clip(y)} for x, y in zip(found["speakers"], examples, strict=True)]
    }


def clips(store: Store, search: Search, order: str, page: int, size: int = PAGE) -> View:
    """Those that the search finds."""
    about = {} if search.speaker is None else {"speaker": _speaker(store.speakers(Search(search.speaker))[0])}
    paging = _page(page, store.count_segments(search), size)
    shown = store.segments(search, order=order, limit=size, offset=(paging["page"] - 1) * size)
    return {**about, **paging, "clips": list(map(_clip, shown))}


def skipped(store: Store, query: str, page: int) -> View:
    """The files that gave no segment, each with the reason."""
    found = sorted((unescape_key(key), reason) for key, reason in _skipped(store).items())
    return _items([x for x in found if folded(query) in folded(x[0])], page, "skipped")


def day(store: Store, search: Search, date: str | None, page: int) -> View:
    """The clips of one day in order of time; by default of the last."""
    if not (days := store.days()):
        return {"clips": []}
    date = date if date and date in dict(days) else days[-1][0]
    start, end = (datetime.fromisoformat(date) + timedelta(days=x) for x in (0, 1))
    found = clips(store, replace(search, earliest=start.timestamp(), latest=end.timestamp()), "time", page, _DAY_PAGE)
    return {**found, "date": date, "next": end.isoformat(timespec="minutes"), "days": days}


def recordings(store: Store, page: int) -> View:
    """Those that have more to show than one clip."""
    rows = [
        {"key": key, "title": unescape_key(key), "speakers": speakers, "turns": turns, "length": end}
        for key, speakers, turns, end, _ in store.recordings()
    ]
    return _items(rows, page, "recordings")


def recording(store: Store, key: str) -> View:
    """Its turns and their words."""
    if not (turns := store.segments_of_recording(key)):
        raise InputError("That recording is no longer there.")
    listening = Listening.of(store, turns)
    return {
        "key": key,
        "title": unescape_key(key),
        "length": store.length_of(turns[0].audio) or max(x.end or 1 for x in turns),
        "audio": listening and f"recording/{min(x.id for x in turns)}?{listening.name}",
        "turns": list(map(_clip, turns)),
        "runs": runs_of_words(store, turns),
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
    return {"speaker": number, "called": questions.called(number), "isLabel": type(questions) is not Queue}


def queue(questions: Queue, analyst: Analyst) -> View:
    """What most needs a person, without what has been answered."""
    store = questions.store
    analysis, is_current = analyst.latest(store)
    left = questions.unanswered([x for x in analysis.questions if x.probability >= _WORTH_ASKING])
    shown = [
        {
            "kind": x.kind,
            "probability": x.probability,
            "first": _group(questions, x.speaker),
            "second": _group(questions, x.other),
            "clip": _clip(store.segments_by_id(x.ids)[0]) if x.kind == "clip" else None,
        }
        for x in left[:_QUEUE_ITEMS]
    ]
    return {"current": is_current, "questions": shown, "left": len(left)}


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
