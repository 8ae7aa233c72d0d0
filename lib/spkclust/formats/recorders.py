"""What radio recorders say of a call: trunk-recorder's JSON beside its audio, and SDRTrunk's file names."""

import json
import math
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from spkclust.errors import InputError
from spkclust.formats.text import open_text

_TRUNK_RECORDER_NAME = re.compile(r"(\d{1,9})-(\d{10})(\.\d+|\d{3})?_\d+[\d.]*(-call_\d+)?")
_SDRTRUNK_NAME = re.compile(r"(\d{8}_\d{6})_?([^_]*).*?_TO_(\d{1,9})(?:.*?_FROM_(\d{1,9}))?.*")
_MOST_SIDECAR_BYTES = 1 << 24


@dataclass(frozen=True)
class KeyUp:
    """The start of a transmission, in seconds into the file."""

    start: float
    unit: int | None


@dataclass(frozen=True)
class Call:
    time: float | None
    """Of its start, in seconds since 1970."""
    system: str | None = None
    talkgroup: int | None = None
    key_ups: tuple[KeyUp, ...] = (KeyUp(0, None),)
    """In order. The first is at 0."""
    is_encrypted: bool = False


def _number(value: Any, most: float) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and 0 <= number < most else None


def _identifier(value: Any) -> int | None:
    """0 or less stands for unknown."""
    return int(_number(value, 1 << 53) or 0) or None


def _key_ups(sources: Any) -> tuple[KeyUp, ...]:
    entries = [x for x in sources if isinstance(x, dict)] if isinstance(sources, list) else []
    units: dict[float, int | None] = {}
    for entry in entries:
        start = _number(entry.get("pos"), 1e6) or 0.0
        units[start] = units.get(start) or _identifier(entry.get("src"))
    first, *later = [KeyUp(start, units[start]) for start in sorted(units)] or [KeyUp(0, None)]
    return KeyUp(0, first.unit), *later


def sidecar_of(audio: Path) -> Path:
    return audio.with_suffix(".json")


def read_sidecar(path: Path) -> Call | None:
    """None for JSON that is about something else, such as a transcript."""
    if path.stat().st_size > _MOST_SIDECAR_BYTES:
        return None
    with open_text(path) as file:
        text = file.read()
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not whole JSON ({error})") from None
    if not isinstance(fields, dict) or not fields.keys() & {"srcList", "talkgroup", "start_time"}:
        return None
    milliseconds = _number(fields.get("start_time_ms"), 1e14)
    system = fields.get("short_name")
    return Call(
        milliseconds / 1000 if milliseconds else _number(fields.get("start_time"), 1e11) or None,
        system if isinstance(system, str) and system.isprintable() else None,
        _identifier(fields.get("talkgroup")),
        _key_ups(fields.get("srcList")),
        fields.get("encrypted") in (1, "1", "true"),
    )


def expects_sidecar(audio: Path) -> bool:
    return bool(_TRUNK_RECORDER_NAME.fullmatch(audio.stem))


def call_in_name(audio: Path) -> Call | None:
    if match := _TRUNK_RECORDER_NAME.fullmatch(audio.stem):
        return Call(float(f"{match[2]}.{(match[3] or '0').lstrip('.')}"), None, _identifier(match[1]))
    if match := _SDRTRUNK_NAME.fullmatch(audio.stem):
        try:
            time = datetime.strptime(match[1], "%Y%m%d_%H%M%S").timestamp()
        except ValueError:
            return None
        return Call(time, match[2] or None, _identifier(match[3]), (KeyUp(0, _identifier(match[4])),))
    return None
