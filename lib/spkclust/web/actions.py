"""The corrections that the page offers. Each applies to what the page showed, once, and says what it did."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from spkclust.errors import InputError
from spkclust.export.clips import called
from spkclust.review import corrections
from spkclust.review.forgetting import forget
from spkclust.review.queue import Question, Queue
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Action, Search
from spkclust.web.wording import as_shown
from spkclust.wording import counted

_CHANGED = "That has changed since the page showed it, so nothing was done. Look again."


@dataclass(frozen=True)
class Request:
    speakers: list[int] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    heard: list[str] = field(default_factory=list)
    """The keys of the clips that were played."""
    ids: list[int] = field(default_factory=list)
    text: str = ""
    kind: str = "same"
    action: int = 0
    """The one to undo or redo."""
    seen: dict[str, int] = field(default_factory=dict)
    """The last event and the last segment that the page knew of."""
    queue_of: type[Queue] = Queue

    @classmethod
    def of(cls, values: Any, queue_of: type[Queue]) -> "Request":
        if not isinstance(values, dict):
            raise InputError("expected a JSON object")
        request = cls(**{x.name: values[x.name] for x in fields(cls) if x.name in values})
        request = replace(request, queue_of=queue_of)
        seen = list(request.seen.values()) if isinstance(request.seen, dict) else None
        numbers = (request.speakers, request.ids, [request.action], seen)
        texts = (request.keys, request.heard, [request.text, request.kind])
        for lists, kind in ((numbers, int), (texts, str)):
            if not all(isinstance(own, list) and all(isinstance(x, kind) for x in own) for own in lists):
                raise InputError("speakers must be numbers, and keys and text must be text")
        if any(abs(number) >> 62 for own in numbers for number in own or ()):
            raise InputError("a number is too large")
        return request


def _called(clusterer: IncrementalClusterer, speaker: int) -> str:
    return called(str(speaker), clusterer.store.names().get(speaker))


def _name(clusterer: IncrementalClusterer, request: Request) -> str:
    speaker = request.speakers[0]
    name = request.text.strip()
    before = _called(clusterer, speaker)
    corrections.name_speaker(clusterer, speaker, name, request.heard)
    return f"{before} is now called {_called(clusterer, speaker)}."


def _merge(clusterer: IncrementalClusterer, request: Request) -> str:
    names = clusterer.store.names()
    kept, *others = sorted(request.speakers, key=lambda number: (number not in names, number))
    absorbed = ", ".join(_called(clusterer, number) for number in others)
    corrections.merge_speakers(clusterer, kept, *others, heard=request.heard)
    return f"Merged {absorbed} into {_called(clusterer, kept)}."


def _answer(clusterer: IncrementalClusterer, request: Request, is_same: bool | None) -> str:
    if request.kind not in ("same", "mixed", "clip"):
        raise InputError(f"there is no question of the kind '{request.kind}'")
    question = Question(request.kind, request.speakers[0], request.speakers[1], tuple(request.ids))
    queue = request.queue_of(clusterer.store)
    if is_same is None:
        queue.put_aside(question)
        return "Left as it is; that will not be asked again."
    if not all(map(queue.exists, request.speakers[:2])):
        raise InputError(_CHANGED)
    first, second = map(queue.called, request.speakers[:2])
    queue.answer(question, is_same, request.heard)
    people = "one person" if is_same else "two people"
    said = {"same": f"{first} and {second} are {people}", "mixed": f"{first} is {people}"}
    return f"Noted: {said.get(question.kind, f'that clip is {second}' if is_same else f'that clip is not {second}')}."


def _confirm(clusterer: IncrementalClusterer, request: Request) -> str:
    corrections.confirm_segments(clusterer, request.keys)
    return f"Confirmed {counted(len(request.keys), 'clip')}."


def _move(clusterer: IncrementalClusterer, request: Request) -> str:
    wanted = request.text.strip() or "new"
    if wanted != "new" and clusterer.store.find_speaker(wanted) is None:
        raise InputError(f"Nobody is called {wanted}. Choose a name from the list, or leave the field empty.")
    own = clusterer.store.segment(request.keys[0])
    target = corrections.move_segments(clusterer, request.keys, wanted)
    what = counted(len(request.keys), "turn" if own.is_turn else "clip") if own else "the selection"
    return f"Moved {what} to {_called(clusterer, target)}."


def _forget(clusterer: IncrementalClusterer, request: Request) -> str:
    store = clusterer.store
    own = [x for number in request.speakers for x in store.segments(Search(store.existing_speaker(number)))]
    shown = [x.key for x in own if x.id <= request.seen.get("segment", x.id)]
    count = forget(clusterer, keys=[*request.keys, *shown]).count
    later = sum(bool(store.segment(x.key)) for x in own)
    kept = f" {counted(later, 'clip')} that came after the page showed the speaker stayed." if later else ""
    return f"Forgot {counted(count, 'clip')}. Your own audio files are still there.{kept}"


def _check_is_next(action: Action | None, request: Request) -> None:
    if request.action and (not action or action.id != request.action):
        raise InputError(_CHANGED)


def _undo(clusterer: IncrementalClusterer, request: Request) -> str:
    _check_is_next(clusterer.store.next_to_undo(), request)
    done = corrections.undo(clusterer)
    return f"Undid {as_shown(clusterer.store, done)}."


def _redo(clusterer: IncrementalClusterer, request: Request) -> str:
    _check_is_next(clusterer.store.next_to_redo(), request)
    done = corrections.redo(clusterer)
    return f"Redid {as_shown(clusterer.store, done)}."


# Each with the least numbers of speakers and of clips that it needs.
_ACTIONS: dict[str, tuple[Callable[[IncrementalClusterer, Request], str], int, int]] = {
    "name": (_name, 1, 0),
    "merge": (_merge, 2, 0),
    "same": (lambda clusterer, request: _answer(clusterer, request, True), 2, 0),
    "different": (lambda clusterer, request: _answer(clusterer, request, False), 2, 0),
    "unsure": (lambda clusterer, request: _answer(clusterer, request, None), 2, 0),
    "confirm": (_confirm, 0, 1),
    "move": (_move, 0, 1),
    "forget": (_forget, 0, 0),
    "undo": (_undo, 0, 0),
    "redo": (_redo, 0, 0),
}


def act(clusterer: IncrementalClusterer, name: str, values: object, queue_of: type[Queue] = Queue) -> str:
    """Carry out the action of this name on the JSON of a `Request`. Returns what was done."""
    if name not in _ACTIONS:
        raise InputError(f"there is no action '{name}'")
    action, least_speakers, least_clips = _ACTIONS[name]
    request = Request.of(values, queue_of)
    store = clusterer.store
    if len(request.speakers) < least_speakers or len(request.keys) < least_clips:
        raise InputError(
            f"Choose {counted(least_speakers or 1, 'speaker' if least_speakers else 'clip')} or more first."
        )
    with store.transaction():
        if "event" in request.seen and store.has_changed_since(request.seen["event"], request.speakers, request.keys):
            raise InputError(_CHANGED)
        request = replace(request, heard=[key for key in request.heard if store.segment(key)])
        try:
            return action(clusterer, request)
        except InputError as error:
            raise InputError(as_shown(store, str(error).replace(str(store.path), "The state"))) from None
