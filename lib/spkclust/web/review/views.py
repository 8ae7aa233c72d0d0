"""What the page shows, as JSON-ready values. Every list comes a page at a time."""

from typing import Any

from spkclust.errors import InputError
from spkclust.formats.keys import unescape_key
from spkclust.state.corrections import existing_speaker, smaller_half
from spkclust.state.records import StoredSegment, StoredSpeaker, readable_location
from spkclust.state.store import Store
from spkclust.web.review.analysis import Analyst, version_of

PAGE = 50
_TIMELINE_PAGE = 500
_QUEUE_ITEMS = 20
_EXAMPLES = 6
_DOUBTFUL_BELOW = 0.7
View = dict[str, Any]


def _clip(x: StoredSegment) -> View:
    shown = {name: getattr(x, name) for name in ("id", "key", "speaker", "name", "recording", "confidence", "heard")}
    times = {"start": x.start or 0, "end": -1 if x.end is None else x.end}
    return {
        **shown,
        **times,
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
    return next(x for x in store.speakers(only=existing_speaker(store, number)))


def overview(store: Store) -> View:
    """The totals, and what can be undone."""
    clips = store.count_segments()
    speakers = store.count_speakers()
    return {
        "state": store.path.name,
        "clips": clips,
        "speakers": speakers,
        "undo": store.last_action(),
        "version": version_of(store),
    }


def speakers(store: Store, text: str, order: str, page: int) -> View:
    """Those whose name holds the text, or whose number it is."""
    orders = {
        "name": lambda x: (not x.name, (x.name or "").casefold(), -x.seconds, -x.segments),
        "talk": lambda x: (-x.seconds, -x.segments),
        "last": lambda x: -x.last_heard,
    }
    if order not in orders:
        raise InputError(f"there is no order '{order}'")
    found = [x for x in store.speakers() if text.casefold() in (x.name or "").casefold() or text == str(x.speaker)]
    paging = _page(page, len(found))
    shown = sorted(found, key=orders[order])[(paging["page"] - 1) * PAGE :][:PAGE]
    return {
        **paging,
        "speakers": [
            {**vars(x), "example": _clip(store.segments(speaker=x.speaker, order="sure", limit=1)[0])} for x in shown
        ],
    }


def clips(store: Store, speaker: int | None, text: str, order: str, page: int) -> View:
    """Those of a speaker, or those with the text in their key or path."""
    about = {} if speaker is None else {"speaker": vars(_speaker(store, speaker))}
    paging = _page(page, store.count_segments(speaker=speaker, text=text))
    shown = store.segments(speaker=speaker, text=text, order=order, limit=PAGE, offset=(paging["page"] - 1) * PAGE)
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


def queue(store: Store, analyst: Analyst) -> View:
    """What most needs a person, without what has been answered."""
    answered = store.answers()
    known = {x.speaker: vars(x) for x in store.speakers()}
    doubtful = list(map(_clip, store.doubtful_segments(_DOUBTFUL_BELOW, _QUEUE_ITEMS)))
    analysis, is_current = analyst.latest(store)  # last, since it may start work that slows the rest
    pairs = [(a, b, chance) for a, b, chance in analysis.pairs if (a, b) not in answered and a in known and b in known]
    mixed = [(x, score) for x, score in analysis.mixed if (x, x) not in answered and x in known]
    return {
        "current": is_current,
        "pairs": [{"first": known[a], "second": known[b], "chance": chance} for a, b, chance in pairs[:_QUEUE_ITEMS]],
        "mixed": [{"speaker": known[x], "oneVoice": score} for x, score in mixed[:_QUEUE_ITEMS]],
        "clips": doubtful,
    }


def sides(store: Store, first: int, second: int) -> View:
    """Two speakers to hear side by side or, given one twice, the halves that splitting it would make."""
    if first != second:
        groups = [store.segments(speaker=number, order="sure", limit=_EXAMPLES) for number in (first, second)]
        sizes = [_speaker(store, number).segments for number in (first, second)]
    else:
        leaving = set(smaller_half(store, existing_speaker(store, first)))
        own = store.segments(speaker=first, order="sure")
        groups = [[x for x in own if (x.id in leaving) == leaves] for leaves in (False, True)]
        sizes = list(map(len, groups))
    shown = zip((first, second), groups, sizes, strict=True)
    return {
        "sides": [
            {"speaker": vars(_speaker(store, x)), "size": size, "clips": list(map(_clip, group[:_EXAMPLES]))}
            for x, group, size in shown
        ]
    }
