"""The library's words for what was done, in those that the page shows."""

import re

from spkclust.export.clips import called
from spkclust.state.store import Store


def as_shown(store: Store, text: str) -> str:
    """A stored description holds no name, since names can be forgotten. It calls a clip a segment."""
    names = store.names()

    def speakers(match: re.Match[str]) -> str:
        return re.sub(r"\d+", lambda number: called(number[0], names.get(int(number[0]))), match[1])

    text = re.sub(r"\bsegment(s?)\b", r"clip\1", text)
    return re.sub(r"(?:\bspeakers? |(?<=merging ))(\d{1,18}(?:(?:, | and )\d{1,18})*)", speakers, text)
