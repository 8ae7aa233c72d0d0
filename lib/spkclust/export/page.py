"""The one page, which `review` serves and a report saves: its parts, and what both give it of a recording."""

import re
import time
from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby
from typing import Any

from spkclust.state.records import StoredSegment
from spkclust.state.store import Store

_SCRIPTS = ("parts", "player", "plots", "recording", "clips", "questions")


def asset(name: str) -> str:
    return files("spkclust.export").joinpath("assets", name).read_text("utf-8")


def script(source: str) -> str:
    """All the page's code, for the `served` or the `saved` source of data."""
    return "\n".join(asset(f"{name}.js") for name in (*_SCRIPTS, source, "page"))


def html(head: str, scripts: str) -> str:
    parts = {"head": head, "scripts": scripts}
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], asset("page.html"))


def utc_offset(heard: float | None) -> int:
    """In seconds, of this computer's zone at that time."""
    return 0 if heard is None else time.localtime(heard).tm_gmtoff


def zone_name() -> str:
    now = time.localtime()
    return f"the time zone {now.tm_zone}, now UTC{time.strftime('%z', now)[:3]}:{time.strftime('%z', now)[3:]}"


def runs_of_words(store: Store, turns: Sequence[StoredSegment], *, is_filtered: bool = False) -> list[dict[str, Any]]:
    """The words of one recording's turns in the order of its transcript, and between them the turns that have none."""
    starts = {x.id: x.start or 0 for x in turns}
    transcript = next(iter(store.transcripts(turns[0].recording or "").values()), None)
    words = [
        word
        for word in (transcript.words if transcript else ())
        if word.text and (word.turn in starts or (word.turn is None and not is_filtered))
    ]
    spoken = {word.turn for word in words}
    wordless = sorted((x for x in starts if x not in spoken), key=starts.__getitem__, reverse=True)
    runs: list[Any] = []
    latest = 0.0
    for turn, group in groupby(words, lambda x: x.turn):
        own = [(word.text, word.start, word.end) for word in group]
        latest = next((start for _, start, _ in own if start is not None), starts.get(turn or 0, latest))
        while wordless and starts[wordless[-1]] < latest:
            runs.append({"turn": wordless[-1], "start": starts[wordless.pop()], "words": []})
        runs.append({"turn": turn, "start": latest, "words": own})
    return runs + [{"turn": x, "start": starts[x], "words": []} for x in reversed(wordless)]
