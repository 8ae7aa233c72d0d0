"""Kaldi data folders: wav.scp, segments, utt2spk and spk2utt."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from spkclust.errors import InputError
from spkclust.kaldi.streams import is_plain_file, split_offset, write_files
from spkclust.kaldi.tables import read_labels
from spkclust.kaldi.text import read_keyed_lines

_CHANNEL_LETTERS = {"a": 0, "b": 1}


@dataclass(frozen=True)
class Segment:
    """A stretch of a recording, in seconds. An `end` of -1 is the recording's end."""

    key: str
    recording: str
    start: float = 0.0
    end: float = -1.0
    channel: int | None = None


def read_wav_scp(name: str | Path) -> dict[str, str]:
    """Recording to file or command. A relative path is sought beside the list, then in the working directory."""
    folder = Path(name).parent
    recordings = {}
    for _, key, location in read_keyed_lines(name):
        if location[0] == location[-1] == '"' and is_plain_file(location[1:-1]):
            location = location[1:-1]
        if not location.endswith("|") and location != "-":
            beside = os.path.exists(folder / split_offset(location)[0])
            location = str((folder / location if beside else Path(location)).absolute())
        recordings[key] = location
    return recordings


def read_segments(name: str | Path) -> list[Segment]:
    segments = []
    for number, key, rest in read_keyed_lines(name):
        try:
            recording, start, end, *more = rest.split()
            (channel,) = [int(_CHANNEL_LETTERS.get(word.lower(), word)) for word in more] or [-1]
            segment = Segment(key, recording, float(start), float(end), channel if channel >= 0 else None)
        except ValueError:
            raise InputError(
                f"{name}, line {number}: expected <key> <recording> <start> <end> [<channel>], "
                f"with times such as 1.25; found '{key} {rest[:80]}'"
            ) from None
        if not (0 <= segment.start < math.inf and (segment.start <= segment.end < math.inf or segment.end == -1)):
            raise InputError(f"{name}, line {number}: {key} cannot run from {start} to {end}")
        segments.append(segment)
    return segments


def _read_spk2utt(path: Path) -> dict[str, str]:
    speakers: dict[str, str] = {}
    lines: dict[str, int] = {}
    for number, speaker, keys in read_keyed_lines(path):
        for key in keys.split():
            if key in speakers:
                raise InputError(f"{path}: the key {key} is on line {lines[key]} and again on line {number}")
            speakers[key], lines[key] = speaker, number
    return speakers


@dataclass
class DataFolder:
    recordings: dict[str, str]
    segments: list[Segment]
    speakers: dict[str, str]
    """Segment to speaker; empty for unlabelled data."""

    @classmethod
    def read(cls, folder: str | Path) -> "DataFolder":
        folder = Path(folder)
        recordings = read_wav_scp(folder / "wav.scp")
        if (folder / "segments").exists():
            segments = read_segments(folder / "segments")
        else:
            segments = [Segment(key, key) for key in recordings]
        for segment in segments:
            if segment.recording not in recordings:
                raise InputError(f"{folder}/segments, key {segment.key}: no recording {segment.recording} in wav.scp")
        speakers = {}
        if (folder / "utt2spk").exists():
            speakers = read_labels(str((folder / "utt2spk").absolute()))
        elif (folder / "spk2utt").exists():
            speakers = _read_spk2utt(folder / "spk2utt")
        return cls(recordings, segments, speakers)

    def add(self, other: "DataFolder", name: str = "the other folder") -> None:
        """Take in another folder. A speaker of both is one person; a recording of both must be the same audio."""
        clashes = {key for key, place in other.recordings.items() if self.recordings.get(key, place) != place}
        clashes |= {segment.key for segment in self.segments} & {segment.key for segment in other.segments}
        if clashes:
            raise InputError(f"{name}: the key {min(clashes)} is also in an earlier folder")
        self.recordings.update(other.recordings)
        self.segments += other.segments
        self.speakers.update(other.speakers)

    def write(self, folder: str | Path) -> None:
        """Write the lists sorted, as Kaldi wants them."""
        folder = Path(folder)
        lists = {
            "wav.scp": [f"{key} {location}" for key, location in self.recordings.items()],
            "segments": [
                f"{cut.key} {cut.recording} {cut.start!r} {cut.end!r}"
                + ("" if cut.channel is None else f" {cut.channel}")
                for cut in self.segments
            ],
        }
        if self.speakers:
            members: dict[str, list[str]] = {}
            for key in sorted(self.speakers):
                members.setdefault(self.speakers[key], []).append(key)
            lists["utt2spk"] = [f"{key} {speaker}" for key, speaker in self.speakers.items()]
            lists["spk2utt"] = [" ".join([speaker, *keys]) for speaker, keys in members.items()]
        write_files({folder / name: "".join(f"{x}\n" for x in sorted(lines)).encode() for name, lines in lists.items()})
        for stale in {"utt2spk", "spk2utt"} - set(lists):
            (folder / stale).unlink(missing_ok=True)
