"""Kaldi data folders: wav.scp, segments, utt2spk and spk2utt."""

import math
import os
import re
import shlex
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from pathlib import Path

from spkclust.errors import InputError
from spkclust.formats.streams import commands_allowed, is_command, is_plain_file, split_offset, write_files
from spkclust.formats.text import read_keyed_lines, read_lines
from spkclust.kaldi.tables import SPEAKER_NAMES_FILE, read_labels

LISTS = ("wav.scp", "segments", "utt2spk", "spk2utt", "unlabelled", "reco2file_and_channel", SPEAKER_NAMES_FILE)
"""What `DataFolder.write` writes or removes."""
_CHANNEL_LETTERS = {"a": 0, "b": 1}


@dataclass(frozen=True)
class Segment:
    """A stretch of a recording, in seconds. An `end` of -1 is the recording's end."""

    key: str
    recording: str
    start: float = 0.0
    end: float = -1.0
    channel: int | None = None


def side_command(path: str, side: str) -> str:
    """An entry of wav.scp for a side of a file, such as channel=0 or track=1, which Kaldi can run."""
    return f"decode-audio --{side} {shlex.quote(path)} |"


def split_side_command(location: str) -> tuple[str, str] | None:
    """(path, side) if `side_command` made this. We then read the file ourselves, with no shell."""
    match = re.fullmatch(r"decode-audio --((?:channel|track)=\d{1,3}) (.+) \|", location)
    path = match and match[2].removeprefix("'").removesuffix("'").replace("'\"'\"'", "'")
    return (path, match[1]) if match and path and shlex.quote(path) == match[2] else None


def side_number(side: str) -> int:
    """From 0."""
    return int(side.partition("=")[2])


def file_of(location: str) -> str:
    """The file whose side this is, or else the location itself."""
    return (split_side_command(location) or (location,))[0]


def read_sides(name: str | Path) -> dict[str, tuple[str, str]]:
    """Kaldi's reco2file_and_channel: each recording's file name and channel, as an RTTM gives them."""
    sides = {}
    for number, key, rest in read_keyed_lines(name):
        if len(words := rest.split()) != 2:
            raise InputError(f"{name}, line {number}: expected <recording> <file> <channel>, found '{key} {rest[:80]}'")
        sides[key] = words[0], words[1]
    return sides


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


def check_found_commands(path: Path) -> None:
    """A list that lies in a folder may have come with a download, so its commands run only if the user says so."""
    if commands_allowed(by_default=False):
        return
    for number, key, location in read_keyed_lines(path):
        if is_command(re.sub(r"\[[\d:,]+\]$", "", location)) and not split_side_command(location):
            raise InputError(
                f"{path}, line {number}: refusing to run the command in '{key} {location[:300]}'; "
                "if you trust this file, give --allow-commands true"
            )


def read_segments(name: str | Path) -> list[Segment]:
    """A segments file, also with an end of -1 or a fifth column for the channel."""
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
            speakers[key] = speaker
            lines[key] = number
    return speakers


def _in_kaldi_order(speakers: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """(each key's speaker for Kaldi, the true speaker of each of those that differs)

    Kaldi wants keys and their speakers to sort alike. Where they do not, each run of one speaker's keys gets a number
    in front of the name, and the keys stay as the user knows them.
    """
    keys = sorted(speakers)
    if all(speakers[key] <= speakers[following] for key, following in pairwise(keys)):
        return speakers, {}
    runs = [list(run) for _, run in groupby(keys, speakers.__getitem__)]
    width = len(str(len(runs)))
    numbered = {key: f"{number:0{width}d}-{speakers[key]}" for number, run in enumerate(runs, 1) for key in run}
    return numbered, {numbered[key]: speakers[key] for key in keys}


@dataclass
class DataFolder:
    """The lists of a Kaldi data folder."""

    recordings: dict[str, str]
    segments: list[Segment]
    speakers: dict[str, str]
    """Segment to speaker; empty for unlabelled data."""
    sides: dict[str, tuple[str, str]] = field(default_factory=dict)
    """From reco2file_and_channel, where there is one."""

    @classmethod
    def read(cls, folder: str | Path, *, runs_nothing: bool = False) -> "DataFolder":
        """Unless the caller `runs_nothing` of it, a wav.scp with commands has to be allowed."""
        folder = Path(folder)
        if folder.is_dir() and not (folder / "wav.scp").exists():
            raise InputError(f"{folder} has no wav.scp; prepare-data makes a data folder from a folder of audio")
        if not runs_nothing:
            check_found_commands(folder / "wav.scp")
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
        if (folder / "unlabelled").exists():
            unlabelled = {key.strip() for _, key in read_lines(folder / "unlabelled")}
            speakers = {key: speaker for key, speaker in speakers.items() if key != speaker or key not in unlabelled}
        has_sides = (folder / "reco2file_and_channel").exists()
        return cls(recordings, segments, speakers, read_sides(folder / "reco2file_and_channel") if has_sides else {})

    def add(self, other: "DataFolder", name: str = "the other folder") -> None:
        """Take in another folder. A speaker of both is one person; a recording of both must be the same audio."""
        clashes = {key for key, place in other.recordings.items() if self.recordings.get(key, place) != place}
        clashes |= {segment.key for segment in self.segments} & {segment.key for segment in other.segments}
        if clashes:
            raise InputError(f"{name}: the key {min(clashes)} is also in an earlier folder")
        self.recordings.update(other.recordings)
        self.segments += other.segments
        self.speakers.update(other.speakers)
        self.sides.update(other.sides)

    @property
    def is_whole_recordings(self) -> bool:
        """Whether Kaldi needs no segments file for it."""
        return all(segment == Segment(segment.recording, segment.recording) for segment in self.segments)

    def write(self, folder: str | Path, *, always_segments: bool = True) -> None:
        """Write its `lists`, and remove those that it has no use for."""
        lists = self.lists(always_segments=always_segments)
        write_files({Path(folder, name): content for name, content in lists.items()})
        for stale in set(LISTS) - lists.keys():
            Path(folder, stale).unlink(missing_ok=True)

    def lists(self, *, always_segments: bool = True) -> dict[str, bytes]:
        """By name, and sorted as Kaldi wants them.

        Kaldi needs a speaker for every segment, so one that has none is its own, and is listed in `unlabelled`.
        Kaldi takes neither an end of -1 nor a channel in `segments`: `audio.preparing.for_kaldi` removes both.
        """
        used = {segment.recording for segment in self.segments}
        speakers, true_names = _in_kaldi_order({x.key: self.speakers.get(x.key, x.key) for x in self.segments})
        members: dict[str, list[str]] = {}
        for key in sorted(speakers):
            members.setdefault(speakers[key], []).append(key)
        lists = {
            "wav.scp": [f"{key} {self.recordings[key]}" for key in used],
            "utt2spk": [f"{key} {speaker}" for key, speaker in speakers.items()],
            "spk2utt": [" ".join([speaker, *keys]) for speaker, keys in members.items()],
        }
        optional = {
            "segments": [
                f"{cut.key} {cut.recording} {cut.start!r} {cut.end!r}"
                + ("" if cut.channel is None else f" {cut.channel}")
                for cut in (self.segments if always_segments or not self.is_whole_recordings else [])
            ],
            SPEAKER_NAMES_FILE: [f"{speaker} {name}" for speaker, name in true_names.items()],
            "unlabelled": list(speakers.keys() - self.speakers.keys()),
            "reco2file_and_channel": [" ".join([key, *self.sides.get(key, (key, "A"))]) for key in used if self.sides],
        }
        lists.update({name: lines for name, lines in optional.items() if lines})
        return {name: "".join(f"{x}\n" for x in sorted(lines)).encode() for name, lines in lists.items()}
