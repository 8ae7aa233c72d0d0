"""What `label-folder` and `listen` print: rows for people, or events for programs."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from spkclust.cli._command import NATURAL, option, print_row, stacked
from spkclust.errors import InputError

if TYPE_CHECKING:
    from spkclust.ingest.intake import Labelled
    from spkclust.state.store import Store

options = stacked(
    option("--json", False, "Print one event a line: label, relabel, name, skip or gap."),
    option("--since", None, "With --json, first print the events that followed the one of this number.", NATURAL),
)
_EVENTS_AT_ONCE = 1000
_MOST_KEYS = 20_000  # so that a long run does not grow


class Printer:
    def __init__(self, store: "Store", as_json: bool, since: int | None) -> None:
        if since is not None and not as_json:
            raise InputError("--since needs --json")
        if (since or 0) > store.last_event():
            raise InputError(f"--since={since}, but the last event of {store.path} is {store.last_event()}")
        self._store = store
        self._as_json = as_json
        self._first = self._last = store.last_event() if since is None else since
        self._keys: dict[int, str] = {}

    def _print_events(self) -> None:
        while events := self._store.events(after=self._last, limit=_EVENTS_AT_ONCE):
            for event in events:
                self._last = event["seq"]
                if event["event"] == "label":
                    self._keys[event["seq"]] = event["key"]
                if len(self._keys) > _MOST_KEYS:
                    self._first = max(self._first, next(iter(self._keys)))
                    del self._keys[next(iter(self._keys))]
                if label := event.get("label_seq"):  # it was forgotten, and only we still know its key
                    if label > self._first and label not in self._keys:
                        continue
                    event["key"] = self._keys.pop(label, None)
                print(json.dumps(event), flush=True)

    def show(self, labelled: Iterable["Labelled"] = ()) -> None:
        """These labels or, as JSON, all that has happened since the last call, in whichever process."""
        if self._as_json:
            self._print_events()
            return
        for item in labelled:
            arrival, answer = item.arrival, item.answer
            times = (f"{arrival.start:.2f}", f"{arrival.end:.2f}") if item.is_turn else ()
            suggestion = answer.suggestion and f"{answer.suggestion}?"
            print_row(arrival.path, answer.speaker, f"{answer.confidence:.3f}", answer.name, suggestion, *times)
