"""The corrections that the page offers. Each says what it did."""

from collections.abc import Callable

from spkclust.errors import InputError
from spkclust.state import corrections
from spkclust.state.incremental import IncrementalClusterer
from spkclust.wording import counted


def _called(clusterer: IncrementalClusterer, speaker: int) -> str:
    return clusterer.store.names().get(speaker) or f"speaker {speaker}"


def _name(clusterer: IncrementalClusterer, speakers: list[int], keys: list[str], text: str) -> str:
    corrections.name_speaker(clusterer, speakers[0], text)
    return f"Speaker {speakers[0]} is now called {text}." if text else f"Speaker {speakers[0]} has no name now."


def _merge(clusterer: IncrementalClusterer, speakers: list[int], keys: list[str], text: str) -> str:
    names = clusterer.store.names()
    kept, *others = sorted(speakers, key=lambda number: (number not in names, number))
    absorbed = ", ".join(_called(clusterer, number) for number in others)
    corrections.merge_speakers(clusterer, kept, *others)
    return f"Merged {absorbed} into {_called(clusterer, kept)}."


def _apart(clusterer: IncrementalClusterer, speakers: list[int], keys: list[str], text: str) -> str:
    corrections.keep_apart(clusterer, *speakers[:2])
    return f"Kept {_called(clusterer, speakers[0])} and {_called(clusterer, speakers[1])} apart as different people."


def _split(clusterer: IncrementalClusterer, speakers: list[int], keys: list[str], text: str) -> str:
    new = corrections.split_speaker(clusterer, speakers[0])
    count = clusterer.store.count_segments(speaker=new)
    return f"Split {counted(count, 'clip')} off {_called(clusterer, speakers[0])}, as speaker {new}."


def _confirm(clusterer: IncrementalClusterer, speakers: list[int], keys: list[str], text: str) -> str:
    if keys:
        corrections.confirm_segments(clusterer, keys)
        return f"Confirmed {counted(len(keys), 'clip')}."
    corrections.confirm_speaker(clusterer, speakers[0])
    return f"Confirmed that {_called(clusterer, speakers[0])} is one person."


def _move(clusterer: IncrementalClusterer, speakers: list[int], keys: list[str], text: str) -> str:
    target = corrections.move_segments(clusterer, keys, text or "new")
    return f"Moved {counted(len(keys), 'clip')} to {_called(clusterer, target)}."


def _forget(clusterer: IncrementalClusterer, speakers: list[int], keys: list[str], text: str) -> str:
    count = corrections.forget(clusterer, keys=keys, speakers=speakers)
    return f"Forgot {counted(count, 'clip')}. The audio files are still there."


def _undo(clusterer: IncrementalClusterer, speakers: list[int], keys: list[str], text: str) -> str:
    return f"Undid {corrections.undo(clusterer)}."


# Each with the least number of speakers, or of speakers and clips, that it needs.
_ACTIONS: dict[str, tuple[Callable[..., str], int, int]] = {
    "name": (_name, 1, 1),
    "merge": (_merge, 2, 2),
    "apart": (_apart, 2, 2),
    "split": (_split, 1, 1),
    "confirm": (_confirm, 0, 1),
    "move": (_move, 0, 1),
    "forget": (_forget, 0, 1),
    "undo": (_undo, 0, 0),
}


def act(clusterer: IncrementalClusterer, name: str, request: object) -> str:
    """Carry out an action on the `speakers`, clip `keys` and `text` of a request. Returns what was done."""
    if name not in _ACTIONS or not isinstance(request, dict):
        raise InputError(f"there is no action '{name}' of this form")
    action, least_speakers, least = _ACTIONS[name]
    text = request.get("text", "")
    speakers, keys = request.get("speakers", []), request.get("keys", [])
    lists = ((speakers, int), (keys, str), ([text], str))
    if not all(isinstance(values, list) and all(isinstance(x, kind) for x in values) for values, kind in lists):
        raise InputError("speakers must be numbers, and keys and text must be text")
    if len(speakers) < least_speakers or len(speakers) + len(keys) < least or (name == "move" and not keys):
        raise InputError(f"choose {counted(least, 'speaker' if least_speakers else 'clip')} or more first")
    return action(clusterer, speakers, keys, text.strip())
