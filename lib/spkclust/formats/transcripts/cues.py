"""A transcript of any form as cues of words, whose texts joined end to end are the whole text with its spacing."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Any

from spkclust.errors import InputError

REMOVED = "[removed]"
# Single words start a new cue after such a pause, or when one has lasted so long.
_CUE_PAUSE_SECONDS = 0.7
_CUE_SECONDS = 7
_MOST_SECONDS = 100 * 3600
_OVERSHOOT_SECONDS = 30  # Whisper may go on to the end of its last window
_LEAST_REACH = 30  # letters of a text that are searched for its next word
# Thai, Lao, Tibetan, Myanmar, Khmer, and Chinese and Japanese with their punctuation.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff]"
)
_WORDLESS_FIELDS = ("id", "start", "end", "timestamp", "timestamps", "offsets", "language", "task", "duration")


@dataclass(frozen=True)
class Word:
    """A part of a cue's text, with the space before it. A cue with no word times is one such part."""

    text: str
    start: float | None = None
    end: float | None = None
    fields: dict[str, Any] | None = None
    """What its JSON had, which is empty in other forms. None if the transcript did not list it as a word."""
    turn: int | None = None
    """The one in which it was said."""


@dataclass(frozen=True)
class Cue:
    words: tuple[Word, ...]
    start: float | None
    end: float | None
    fields: dict[str, Any] = field(default_factory=dict)
    """What its JSON had, with its list of words left empty."""
    channel: str | None = None
    speaker: str | None = None

    @classmethod
    def whole(cls, text: str, start: float | None, end: float | None, **more: Any) -> "Cue":
        return cls((Word(text, start, end),), start, end, **more)

    @property
    def text(self) -> str:
        return "".join(word.text for word in self.words)


@dataclass(frozen=True)
class Transcript:
    cues: list[Cue]
    document: dict[str, Any] | None = field(default_factory=dict)
    """What its JSON had, with its lists of cues and words left empty. None if it was only a list."""
    list_name: str = "segments"
    is_by_word: bool = False
    """Whether each cue is a single word."""
    recording: str | None = None
    """The one that a CTM names."""

    @property
    def words(self) -> Iterator[Word]:
        return (word for cue in self.cues for word in cue.words)

    def with_turns(self, turn_of: Callable[[Word], int | None]) -> "Transcript":
        cues = [replace(x, words=tuple(replace(y, turn=turn_of(y)) for y in x.words)) for x in self.cues]
        return replace(self, cues=cues)

    def as_values(self) -> dict[str, Any]:
        """For JSON, and without the words' turns."""
        cues = [vars(cue) | {"words": [(x.text, x.start, x.end, x.fields) for x in cue.words]} for cue in self.cues]
        return vars(self) | {"cues": cues}

    @classmethod
    def of_values(cls, values: dict[str, Any], turns: Iterable[int | None]) -> "Transcript":
        turns = iter(turns)
        cues = [Cue(**x | {"words": tuple(Word(*y, turn=next(turns)) for y in x["words"])}) for x in values["cues"]]  # type: ignore[misc]
        return replace(cls(**values), cues=cues)


def checked_time(seconds: float) -> float:
    if not 0 <= seconds <= _MOST_SECONDS:
        raise InputError(f"expected a time from 0 to 100 hours, in seconds, but found {seconds!r:.30}")
    return seconds


def check_fits(transcript: Transcript, seconds: float) -> None:
    """Refuse one that cannot be of a recording of this length."""
    timed: list[Cue | Word] = [*transcript.cues, *transcript.words]
    if (
        last := max((time for x in timed for time in (x.start, x.end) if time), default=0)
    ) > seconds + _OVERSHOOT_SECONDS:
        raise InputError(
            f"it runs to {last:g} s, but the recording ends at {seconds:.1f} s; is it of another recording, or are its "
            "times not in seconds?"
        )


def is_unspaced(before: str, after: str) -> bool:
    """Whether the two texts meet in a script that puts no space between words."""
    return bool(_UNSPACED.match(before[-1:]) and _UNSPACED.match(after))


def continues_word(before: str, after: str) -> bool:
    """Whether the second text is the rest of a word, as some of Whisper's words are."""
    return bool(before and after) and not any(x.isspace() or _UNSPACED.match(x) for x in (before[-1], after[0]))


def continues_cue(start: float, end: float, next_start: float) -> bool:
    """Whether a single word belongs with those before it, which run from `start` to `end`."""
    return next_start - end < _CUE_PAUSE_SECONDS and next_start - start < _CUE_SECONDS


def _places(text: str, words: Sequence[str]) -> Iterator[tuple[int, int] | None]:
    """Where each word is in the text, whatever its case and punctuation."""
    lowered = "".join(letter.lower()[0] for letter in text)
    position = 0
    reach = _LEAST_REACH
    for word in words:
        whole = "".join(letter.lower()[0] for letter in word.strip())
        for wanted in filter(None, (whole, whole.strip(".,;:!?\"'"))):
            found = lowered.find(wanted, position, position + reach + len(wanted))
            skipped = lowered[position:found]
            # Where letters are passed over, a short word would be found inside any longer one.
            if found >= 0 and not (skipped.strip() and skipped[-1].isalnum() and continues_word(skipped, wanted)):
                position = found + len(wanted)
                reach = _LEAST_REACH
                yield found, position
                break
        else:
            reach += len(word) + 1
            yield None


def share_out(text: str, words: Sequence[str]) -> list[str]:
    """The text in a part for each word. One that it does not hold gets an empty part."""
    edges: list[int | None] = []
    last_end = None
    for place in _places(text, words):
        if place and last_end is not None:
            space = re.search(r"\s+\S*$", text[last_end : place[0]])
            edges.append(last_end + space.start() if space else place[0])
        else:
            edges.append(place and 0)
        last_end = place[1] if place else last_end
    filled = [len(text)]
    for edge in reversed(edges):
        filled.append(filled[-1] if edge is None else edge)
    filled[-1] = 0
    return [text[start:stop] for start, stop in pairwise(reversed(filled))]


def _wordless(fields: dict[str, Any]) -> dict[str, Any]:
    """Any other field might hold the words again, as Whisper's tokens do."""
    kept = {name: value for name, value in fields.items() if name in _WORDLESS_FIELDS}
    return kept | {name: type(fields[name])() for name in ("text", "word", "words", "word_segments") if name in fields}


def without_words(transcript: Transcript, is_gone: Callable[[Word], bool], *, leave_mark: bool) -> Transcript:
    """With nothing left of these words but, if wanted, a mark for each run of them, which is in no turn."""
    if not any(map(is_gone, transcript.words)):
        return transcript
    cues: list[Cue] = []
    follows_gone = False
    for cue in transcript.cues:
        words: list[Word] = []
        for gone, group in groupby(cue.words, is_gone):
            run = list(group)
            if not gone:
                words += run
            elif leave_mark and not follows_gone:
                words.append(Word(f" {REMOVED}", run[0].start, run[-1].end, None if run[0].fields is None else {}))
            follows_gone = gone
        if tuple(words) == cue.words:
            cues.append(cue)
        elif words:
            cues.append(part_of(replace(cue, fields=_wordless(cue.fields)), words))
    document = transcript.document and _wordless(transcript.document)
    if document and "text" in document:
        document["text"] = "".join(cue.text for cue in cues).strip()
    return replace(transcript, cues=cues, document=document)


def part_of(cue: Cue, words: Sequence[Word]) -> Cue:
    """A cue of some of its words."""
    starts = [x.start for x in words if x.start is not None]
    ends = [x.end for x in words if x.end is not None]
    is_first = words[0] is cue.words[0]
    start = starts[0] if starts and not is_first else cue.start
    end = ends[-1] if ends and words[-1] is not cue.words[-1] else cue.end
    text = "".join(word.text for word in words)
    fields = dict(cue.fields)
    for name in fields.keys() & {"text", "word"}:
        fields[name] = text if str(fields[name])[:1].isspace() else text.lstrip()
    if "tokens" in fields and not is_first:  # those of the whole stay with its first part
        fields["tokens"] = []
    return Cue(tuple(words), start, end, fields, cue.channel)
