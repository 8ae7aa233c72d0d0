"""What radio recorders say of a call: trunk-recorder's JSON beside its audio, and the others' file names."""

import json
import math
import re
import warnings
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

from spkclust.errors import InputError
from spkclust.formats.text import open_text

_TRUNK_RECORDER_NAME = re.compile(r"(\d{1,9})-(\d{10})(\.\d+|\d{3})?_(\d+)[\d.]*(-call_\d+)?(\.raw)?")
# A patch group starts with P and lists its talkgroups. An id from another system has that system's numbers in front.
_SDRTRUNK_ID = r"(?:\d+[_.]){0,2}(\d{1,9})(?!\d)"
_SDRTRUNK_NAME = re.compile(
    rf"(\d{{8}}_\d{{6}})_?([^_]*).*?_TO_(?:P[_:]?(\d{{1,9}})|{_SDRTRUNK_ID})(?:.*?_FROM_{_SDRTRUNK_ID})?.*"
)
_AIRBAND_NAME = re.compile(r"(.+?)_(\d{8}_\d\d)(\d{4})?(?:_\d{8,10})?\.mp3")
_MOST_SIDECAR_BYTES = 1 << 24
_LATEST_TIME = 1e11  # in seconds, the year 5138; in milliseconds, 1973


@dataclass(frozen=True)
class KeyUp:
    """The start of a transmission."""

    start: float | None
    """In seconds into the file; None where the recorder does not say."""
    unit: int | None
    time: float | None = None
    """In seconds since 1970. The file leaves out the silence between transmissions, so `start` does not show it."""


@dataclass(frozen=True)
class Call:
    time: float | None
    """Of its start, in seconds since 1970."""
    system: str | None = None
    talkgroup: int | None = None
    key_ups: tuple[KeyUp, ...] = (KeyUp(0, None),)
    """In order. The first is at 0."""
    is_encrypted: bool = False
    end_time: float | None = None

    def start_time(self, length: float) -> float | None:
        """For audio of so many seconds."""
        return self.time or self.key_ups[0].time or (self.end_time and self.end_time - length)


def _number(value: Any, most: float) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and 0 <= number < most else None


def _identifier(value: Any) -> int | None:
    """0 or less stands for unknown."""
    return int(_number(value, 1 << 53) or 0) or None


def _time(fields: dict[str, Any], name: str, faults: set[str]) -> float | None:
    if milliseconds := _number(fields.get(f"{name}_ms"), 1000 * _LATEST_TIME):
        return milliseconds / 1000
    time = _number(fields.get(name), 1000 * _LATEST_TIME)
    if time is None and fields.get(name) is not None:
        faults.add(f"its {name} {fields[name]!r:.40} is not in seconds since 1970, and is passed over")
    if time and time >= _LATEST_TIME:
        faults.add(f"its {name} is in milliseconds, and is read so")
        return time / 1000
    return time or None


def _objects(values: Any) -> list[dict[str, Any]]:
    return [x for x in values if isinstance(x, dict)] if isinstance(values, list) else []


def _key_ups(fields: dict[str, Any], faults: set[str]) -> tuple[KeyUp, ...]:
    sources = _objects(fields.get("srcList"))
    starts = [_number(x.get("pos"), 1e6) or 0.0 for x in sources]
    lengths = [_number(x.get("len"), 1e6) or 0.0 for x in _objects(fields.get("freqList"))]
    if not any(starts) and len(lengths) == len(starts) and all(lengths):
        starts = [0, *accumulate(lengths)][:-1]
    found = [
        KeyUp(x, _identifier(y.get("src")), _time(y, "time", faults)) for x, y in zip(starts, sources, strict=True)
    ]
    if not any(starts):  # some versions write every pos as 0, and then only a change of unit can be found again
        known = sorted((x for x in found if x.unit), key=lambda x: x.time or 0)
        found = [KeyUp(None, unit, next(run).time) for unit, run in groupby(known, lambda x: x.unit)]
    else:
        at_once = groupby(sorted(found, key=lambda x: (x.start, not x.unit)), lambda x: x.start)
        found = [next(run) for _, run in at_once]
    first, *later = found or [KeyUp(0, None)]
    return KeyUp(0, first.unit, first.time), *later


def call_stem(audio: Path) -> str:
    """What the files of one call share: its WAV, its M4A, its `.raw.wav` and its sidecar."""
    return audio.stem.removesuffix(".raw")


def sidecar_of(audio: Path) -> Path:
    return audio.with_name(f"{call_stem(audio)}.json")


def is_sidecar(fields: Any) -> bool:
    return isinstance(fields, dict) and bool(fields.keys() & {"srcList", "talkgroup", "start_time"})


def read_sidecar(path: Path, *, quietly: bool = False) -> Call | None:
    """None for JSON that is about something else, such as a transcript."""
    if path.stat().st_size > _MOST_SIDECAR_BYTES:
        return None
    with open_text(path) as file:
        text = file.read()
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not whole JSON ({error})") from None
    if not is_sidecar(fields):
        return None
    faults: set[str] = set()
    system = fields.get("short_name")
    call = Call(
        _time(fields, "start_time", faults),
        system if isinstance(system, str) and system.isprintable() else None,
        _identifier(fields.get("talkgroup")),
        _key_ups(fields, faults),
        fields.get("encrypted") in (1, "1", "true"),
        _time(fields, "stop_time", faults),
    )
    if faults and not quietly:
        warnings.warn(f"{path}: {'; '.join(sorted(faults)[:3])}", stacklevel=1)
    return call


def expects_sidecar(audio: Path) -> bool:
    return bool(_TRUNK_RECORDER_NAME.fullmatch(audio.stem))


def frequency_of(audio: Path) -> str | None:
    """As trunk-recorder's names have it."""
    match = _TRUNK_RECORDER_NAME.fullmatch(audio.stem)
    return match[4] if match else None


def may_be_one_transmission(audio: Path) -> bool:
    """trunk-recorder can keep each beside its call, with no call number and no sidecar."""
    match = _TRUNK_RECORDER_NAME.fullmatch(audio.stem)
    return bool(match and not match[5] and not sidecar_of(audio).exists())


def _airband_call(audio: Path, system: str, digits: str) -> Call | None:
    """Its time is in UTC unless the user chose local time. When the file was last written shows which."""
    try:
        local = datetime.strptime(digits, "%Y%m%d_%H%M%S")
    except ValueError:
        return None
    written = audio.stat().st_mtime if audio.exists() else 0
    times = local.replace(tzinfo=timezone.utc).timestamp(), local.timestamp()
    fitting = [x for x in times if -60 < written - x < 3660]
    return Call(max(fitting, default=times[0]), system)


def call_in_name(audio: Path) -> Call | None:
    if match := _TRUNK_RECORDER_NAME.fullmatch(audio.stem):
        return Call(float(f"{match[2]}.{(match[3] or '0').lstrip('.')}"), None, _identifier(match[1]))
    if match := _SDRTRUNK_NAME.fullmatch(audio.stem):
        try:
            written = datetime.strptime(match[1], "%Y%m%d_%H%M%S").timestamp()
        except ValueError:
            return None
        key_up = KeyUp(0, _identifier(match[5]))
        return Call(None, match[2] or None, _identifier(match[3] or match[4]), (key_up,), end_time=written)
    if match := _AIRBAND_NAME.fullmatch(audio.name):
        return _airband_call(audio, match[1], match[2] + (match[3] or "0000"))
    return None


def call_of(audio: Path, *, quietly: bool = False) -> Call | None:
    """What its recorder says of it, if it is a radio call."""
    named = call_in_name(audio)
    try:
        if sidecar_of(audio).is_file() and (call := read_sidecar(sidecar_of(audio), quietly=quietly)):
            return replace(call, time=call.time or named.time) if named else call
    except (InputError, OSError) as error:
        if (
            expects_sidecar(audio) and not quietly
        ):  # beside any other audio it is taken for a transcript, and reported as one
            warnings.warn(f"{error}; going on without that sidecar", stacklevel=1)
    return named
