"""SRT and WebVTT as people and programs write them, which is looser than either's rules; and dialogue."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from spkclust.errors import InputError
from spkclust.formats.sheets import sheet_bytes
from spkclust.formats.transcripts.cues import REMOVED, Cue, Transcript, Word, checked_time, continues_cue

_TIME = r"-?(?:\d+:)?\d+:\d+[.,]\d+|-?\d+:\d+:\d+(?::\d+)?"
_TIMING = re.compile(rf"\s*({_TIME})\s*-+ ?>\s*({_TIME})(?:\s+\S+:\S+)*\s*")
_BROKEN_TIMING = re.compile(r"\s*-?\d[\d:.,e+]*\s*-->")
_WORD_TIME = re.compile(rf"<({_TIME})>")
_TAG = re.compile(
    r"</?(?:[biuc]|ruby|rt|v|lang|font|span)(?:\.[^\s<>]+)?>|<(?:v|lang)(?:\.[^\s<>]+)?[ \t][^<>\n]*>"
    r"|<(?:font|span) [^<>\n]*=[^<>\n]*>|\{\\an\d\}",
    re.IGNORECASE,
)
_HIGHLIGHT = re.compile(r"<u>|<font color[^<>]*>")
_OTHER_BLOCK = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)(\s|$)")
_ECHO_SECONDS = 0.05  # automatic captions show each finished line once more, for an instant


@dataclass(frozen=True)
class _Block:
    start: float
    end: float
    lines: list[str]
    """With their tags."""


def _seconds(text: str) -> float:
    whole, _, fraction = text.lstrip("-").replace(",", ".").partition(".")
    numbers = whole.split(":")
    if len(numbers) == 4:
        fraction = numbers.pop()
    seconds = sum(float(x) * 60**place for place, x in enumerate(reversed(numbers))) + float(f"0.{fraction}0")
    return checked_time(round(-seconds if text[0] == "-" else seconds, 6))


def _text_lines(lines: list[str], is_last: bool, is_webvtt: bool) -> list[str]:
    """Of those that follow a timing: not the next cue's number or name, nor WebVTT's comments."""
    if not is_last and len(lines) > 1:
        is_number = lines[-1].strip().isdecimal()
        if is_number or (is_webvtt and lines[-1].strip() and not lines[-2].strip()):
            lines = lines[:-1]
    paragraphs = [list(run) for is_text, run in groupby(lines, bool) if is_text]
    return [line for x in paragraphs if not (is_webvtt and x[0] != lines[0] and _OTHER_BLOCK.match(x[0])) for line in x]


def _blocks(text: str, form: str) -> list[_Block]:
    lines = text.split("\n")
    is_webvtt = text.lstrip().startswith("WEBVTT")
    timings = {place: match for place, line in enumerate(lines) if (match := _TIMING.fullmatch(line))}
    for place, (before, line) in enumerate(pairwise(["", *lines])):
        if place not in timings and _BROKEN_TIMING.match(line) and (not before.strip() or before.strip().isdecimal()):
            raise InputError(f"line {place + 1}: expected times such as 00:01.500 --> 00:03.000, found {line[:60]!r}")
    head = "\n".join(lines[: min(timings, default=len(lines))]).split()
    if not is_webvtt and (len(head) > 1 or (head and not timings)):
        raise InputError(f"not {form}: it starts with {' '.join(head)[:40]!r}, and not with a cue's times")
    blocks = []
    for place, following in pairwise([*timings, len(lines)]):
        own = _text_lines(lines[place + 1 : following], following == len(lines), is_webvtt or form == "WebVTT")
        blocks.append(_Block(_seconds(timings[place][1]), _seconds(timings[place][2]), own))
    return blocks


def _plain(text: str) -> str:
    return _TAG.sub("", _WORD_TIME.sub("", text))


def _shown(block: _Block) -> list[str]:
    return [text for line in block.lines if (text := " ".join(_plain(line).split()))]


def _repeated_lines(before: _Block, block: _Block) -> int:
    """How many of its first lines only stay on the screen from the cue before."""
    old = _shown(before)
    new = _shown(block)
    has_new_line = block.end - block.start > _ECHO_SECONDS and bool(block.lines) and bool(block.lines[-1].strip())
    may_repeat = has_new_line or block.start - before.end < _ECHO_SECONDS  # a line stays through a pause
    most = min(len(old), len(new) - has_new_line) if may_repeat else 0
    return next((count for count in range(most, 0, -1) if old[-count:] == new[:count]), 0)


def _unrolled(blocks: list[_Block]) -> list[_Block]:
    """Rolling captions show each line in several cues. In any others, a line that comes again was said again."""
    counts = [0, *map(_repeated_lines, blocks, blocks[1:])]
    tall = [count > 0 for block, count in zip(blocks[1:], counts[1:], strict=True) if len(_shown(block)) > 1]
    has_echo = any(x and block.end - block.start <= _ECHO_SECONDS for block, x in zip(blocks, counts, strict=False))
    if not has_echo and (sum(tall) < 2 or 2 * sum(tall) <= len(tall)):
        return blocks
    fresh = (
        [line for line in x.lines if _plain(line).strip()][count:] for x, count in zip(blocks, counts, strict=True)
    )
    return [replace(block, lines=lines) for block, lines in zip(blocks, fresh, strict=True) if lines]


def _highlight(block: _Block) -> int | None:
    """Where its one marked word starts in its plain text."""
    text = "\n".join(block.lines)
    marks = list(_HIGHLIGHT.finditer(text))
    return len(_plain(text[: marks[0].start()])) if len(marks) == 1 else None


def _with_highlights_as_times(blocks: list[_Block]) -> Iterator[_Block]:
    """Whisper's --highlight_words shows a line once for each of its words."""
    runs: list[list[_Block]] = []
    for block in blocks:
        run = runs[-1] if runs else []
        marks = [x for x in map(_highlight, [*run[-2:], block]) if x is not None]
        is_same_line = run and _shown(run[-1]) == _shown(block) and abs(block.start - run[-1].end) < _ECHO_SECONDS
        if is_same_line and marks and marks == sorted(set(marks)):
            run.append(block)
        else:
            runs.append([block])
    for run in runs:
        if len(run) == 1:
            yield run[0]
            continue
        text = _plain("\n".join(run[0].lines))
        for block in reversed(run):
            if place := _highlight(block):
                text = f"{text[:place]}<{clock(block.start)}>{text[place:]}"
        yield _Block(run[0].start, run[-1].end, [text])


def _cue(block: _Block, unescape: Callable[[str], str]) -> Cue:
    first, *rest = _WORD_TIME.split("\n".join(x for x in block.lines if x.strip()))
    texts = [unescape(_TAG.sub("", x)) for x in (first, *rest[1::2])]
    if not rest:
        return Cue.whole(" " + texts[0].strip(), block.start, block.end)
    times = [block.start, *map(_seconds, rest[::2]), block.end]
    words: list[Word] = []
    space = " "
    for text, span in zip(texts, pairwise(times), strict=True):
        if text.strip():
            words.append(Word(space + text.rstrip() if words else " " + text.strip(), *span, {}))
            space = text[len(text.rstrip()) :]
        else:
            space += text
    return Cue(tuple(words) or (Word(""),), block.start, block.end)


def read_srt(text: str) -> Transcript:
    return Transcript([_cue(x, str) for x in _with_highlights_as_times(_unrolled(_blocks(text, "SRT")))])


def _unescape(text: str) -> str:
    """Only whole references: in a bare "this&notthat", HTML would find one."""
    return re.sub(r"&#?\w+;", lambda match: html.unescape(match[0]), text)


def read_webvtt(text: str) -> Transcript:
    return Transcript([_cue(x, _unescape) for x in _with_highlights_as_times(_unrolled(_blocks(text, "WebVTT")))])


def clock(seconds: float, mark: str = ".") -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds // 1000:02d}{mark}{milliseconds % 1000:03d}"


def _captions(transcript: Transcript) -> Iterator[tuple[float, float, str | None, str]]:
    """(start, end, speaker, text) of the cues that have text. Single words in a row are joined."""
    joined: list[tuple[float, float, str | None, str]] = []
    for cue in transcript.cues:
        start = (joined[-1][1] if joined else 0) if cue.start is None else cue.start
        end = max(start + 0.001, cue.end or 0)
        last = joined[-1] if joined and transcript.is_by_word and joined[-1][2] == cue.speaker else None
        is_rest_of_word = cue.text[:1].isascii() and not cue.text[:1].isspace()
        if last and (is_rest_of_word or continues_cue(last[0], last[1], start)):
            joined[-1] = last[0], max(end, last[1]), cue.speaker, last[3] + cue.text
        elif cue.text.strip():
            joined.append((start, end, cue.speaker, cue.text))
    return ((*rest, re.sub(r"\s*[\r\n]\s*", "\n", text.strip())) for *rest, text in joined)  # type: ignore[misc]


def srt_text(transcript: Transcript) -> str:
    return "".join(
        f"{number}\n{clock(start, ',')} --> {clock(end, ',')}\n{f'{speaker}: ' if speaker else ''}{text}\n\n"
        for number, (start, end, speaker, text) in enumerate(_captions(transcript), 1)
    )


def webvtt_text(transcript: Transcript) -> str:
    cues = ["WEBVTT\n"]
    for start, end, speaker, text in _captions(transcript):
        # An arrow would end the cue, and readers drop a space at the end of a voice's name.
        voice = f"<v {html.escape(speaker, quote=False)}>".replace("-->", "-- >") if speaker else ""
        cues.append(f"{clock(start)} --> {clock(end)}\n{voice}{html.escape(text, quote=False)}\n")
    return "\n".join(cues)


def on_one_line(text: str) -> str:
    return re.sub(r"\s*[\r\n]\s*", " ", text.strip())


def _turns(transcript: Transcript) -> Iterator[tuple[float, float, str | None, str]]:
    """(start, end, speaker, words)"""
    end = 0.0
    for speaker, group in groupby((cue for cue in transcript.cues if cue.text), lambda cue: cue.speaker):
        run = list(group)
        starts = (start for cue in run for start in (*(word.start for word in cue.words), cue.start))
        start = next((x for x in starts if x is not None), end)
        end = max(start, *(x.end or 0 for x in run))
        if text := on_one_line("".join(cue.text for cue in run)):
            yield start, end, speaker, text


def dialogue(transcript: Transcript) -> str:
    paragraphs = []
    for start, _, speaker, text in _turns(transcript):
        label = "" if text == REMOVED and not speaker else f"{speaker or 'Unknown'}: "
        paragraphs.append(f"[{clock(start, '.').partition('.')[0]}] {label}{text}\n")
    return "\n".join(paragraphs)


def turns_sheet(transcript: Transcript) -> str:
    rows = (
        (round(start, 3), round(end, 3), speaker, text.encode(errors="backslashreplace").decode())
        for start, end, speaker, text in _turns(transcript)
    )
    return sheet_bytes(("start", "end", "speaker", "text"), rows).decode()
