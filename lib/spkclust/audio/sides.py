"""Files whose channels or tracks hold different speech, as a call does that has a party on each."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from spkclust.arrays import Matrix, Vector
from spkclust.audio.decoding import open_audio
from spkclust.audio.samples import chunks_of, one_channel
from spkclust.errors import InputError
from spkclust.formats.streams import is_plain_file
from spkclust.kaldi.data import DataFolder, Segment, side_command, side_number
from spkclust.parallel import parallel_map
from spkclust.settings import check_choice

_FRAME_SECONDS = 0.05
_RANGE_DB = 60
_LEAST_SWING_DB = 15  # speech rises further than this above its pauses, and hum and hiss do not
_FRAMES_OF_A_WORD = 10
# The levels of people who take turns move against each other, and those of one sound in two channels move together.
_MOST_CORRELATION = 0.2


def _powers(samples: Matrix, size: int) -> Matrix:
    """(channels, frames) of this size."""
    frames = samples.T.astype(np.float32, order="C").reshape(samples.shape[1], -1, size)
    frames -= (frames @ np.full(size, 1 / size, np.float32))[..., None]
    return np.vecdot(frames, frames) / size


def _levels(location: str, frame_seconds: float = _FRAME_SECONDS) -> list[Vector]:
    """In dB, for each frame of the one side that the location names, or else of each channel."""
    with open_audio(location) as reader:
        size = round(frame_seconds * reader.rate)
        blocks = reader.blocks() if is_plain_file(location) else (one_channel(x)[:, None] for x in reader.blocks())
        chunks = (x[: len(x) // size * size] for x in chunks_of(blocks, 200 * size))
        powers = [_powers(x, size) for x in chunks if len(x)]
    levels = 10 * np.log10(np.hstack(powers) + 1) if powers else []
    return [np.maximum(x, x.max() - _RANGE_DB) for x in levels]


def _is_another_sound(levels: Vector, other: Vector) -> bool:
    count = min(len(levels), len(other))
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(np.corrcoef(levels[:count], other[:count])[0, 1] < _MOST_CORRELATION)


def _all_sides(path: str | Path) -> list[str]:
    with open_audio(Path(path)) as reader:
        kind, count = ("track", reader.tracks) if reader.tracks > 1 else ("channel", reader.channels)
    return [f"{kind}={number}" for number in range(count)]


def side_levels(path: str | Path, frame_seconds: float = _FRAME_SECONDS) -> dict[str, Vector]:
    """In dB, for each frame of each of a file's sides."""
    sides = _all_sides(path)
    locations = [side_command(str(path), side) for side in sides] if "track" in sides[0] else [str(path)]
    return dict(zip(sides, (x for location in locations for x in _levels(location, frame_seconds)), strict=False))


def is_loud(levels: Vector) -> Vector:
    return levels > np.percentile(levels, 2) + _LEAST_SWING_DB


def sides_of(path: str | Path, mode: str = "auto") -> list[str]:
    """The sides to diarize apart, such as channel=0 and channel=1. None for a file that is to be read as it is."""
    sides = _all_sides(path)
    count = len(sides)
    if count == 1 or mode != "auto":
        return sides if count > 1 and mode == "split" else []
    kept: dict[str, Vector] = {}
    for side, levels in side_levels(path).items():
        if is_loud(levels).sum() >= _FRAMES_OF_A_WORD and all(_is_another_sound(levels, x) for x in kept.values()):
            kept[side] = levels
    return list(kept) if len(kept) > 1 or "track" in sides[0] else []


def split_sides(data: DataFolder, mode: str = "auto") -> DataFolder:
    """With a recording for each side of the files that have several, and `sides` that lead back to those files."""

    check_choice("channels", mode, ("auto", "mix", "split"))

    def find(location: str) -> list[str]:
        with suppress(InputError):  # the stage that reads it gives the reason
            return sides_of(location, mode) if is_plain_file(location) else []
        return []

    found = dict(zip(data.recordings, parallel_map(find, data.recordings.values()), strict=True))
    if not any(found.values()):
        return data
    result = DataFolder({}, [], {})
    for key, location in data.recordings.items():
        file, channel = data.sides.get(key, (key, "1"))
        for side in found[key] or [""]:
            name = f"{key}#{1 + side_number(side)}" if side else key
            if name in result.recordings or (side and name in data.recordings):
                raise InputError(f"{name} is both a recording and a channel of another; rename one")
            result.recordings[name] = side_command(location, side) if side else location
            result.sides[name] = file, str(1 + side_number(side)) if side else channel
            result.segments.append(Segment(name, name))
    return result
