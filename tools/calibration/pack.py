"""Builds the pack of speech on which an embedder's profile is measured. Each corpus has its own file."""

import argparse
import csv
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.conditions import CONDITIONS, RATE, Seeds
from calibration.speech import SETS, decoded
from spkclust.resources import PACK

_SECONDS = (0.7, 6.0)
_SPEAKERS_A_CONDITION = 16
_CLIPS_IN_A_CONDITION = 3  # of each of them
_PAUSE = np.zeros(RATE // 25, np.float32)  # keeps the codec from smearing one clip into the next
_BIT_RATE = "19k"


@dataclass(frozen=True)
class _Share:
    speakers: int
    clips: int


_SHARES = {
    "wild-train": _Share(80, 4),
    "librispeech": _Share(60, 5),
    "speech-commands": _Share(44, 5),
    "arabic-commands": _Share(6, 50),
}


def _cut(samples, rng):
    """The loudest stretch of a random length."""
    length = int(RATE * np.exp(rng.uniform(*np.log(_SECONDS))))
    if len(samples) <= length:
        return samples
    loudness = np.abs(samples, dtype=float).cumsum()
    start = (loudness[length:] - loudness[:-length]).argmax()
    return samples[start : start + length]


def _clean_clips(speech, name, rng):
    """{speaker: their clips}. The pack's speakers are numbers, and not the corpora's ids."""
    clips, speakers = decoded(speech, name)
    members = {}
    for key, samples in clips.items():
        members.setdefault(speakers[key], []).append(samples)
    share = _SHARES[name]
    chosen = [own[: share.clips] for own in members.values() if len(own) >= share.clips][: share.speakers]
    return {f"{name}-{number}": [_cut(x, rng) for x in own] for number, own in enumerate(chosen)}


def _rows(speech):
    """(set, speaker, the number of their clip, condition, samples)"""
    rng = np.random.default_rng(0)
    clean = {(name, x): own for name in _SHARES for x, own in _clean_clips(speech, name, rng).items()}
    rows = [(*who, number, "clean", x) for who, own in clean.items() for number, x in enumerate(own)]
    people = list(clean)
    turns = iter(rng.permutation(len(people)))
    for condition in list(CONDITIONS)[1:]:
        for who in (people[next(turns)] for _ in range(_SPEAKERS_A_CONDITION)):
            for number, samples in enumerate(clean[who][:_CLIPS_IN_A_CONDITION]):
                # Each clip has a room or a radio of its own, so that the pack shows the kind and not one of them.
                seeds = Seeds.of(*(f"pack {who} {number} {part}" for part in range(3)))
                rows.append((*who, number, condition, CONDITIONS[condition](samples, seeds).astype(np.float32)))
    return rows


def build(speech):
    PACK.mkdir(exist_ok=True)
    rows = _rows(speech)
    table = [("file", "corpus", "start", "end", "speaker", "clip", "condition")]
    for name in _SHARES:
        parts = []
        end = 0
        for _, speaker, number, condition, samples in (row for row in rows if row[0] == name):
            table.append((f"{name}.opus", SETS[name].corpus, end, end + len(samples), speaker, number, condition))
            parts += [samples * np.float32(0.5 / np.abs(samples).max()), _PAUSE]
            end += len(samples) + len(_PAUSE)
        command = f"ffmpeg -v error -y -f f32le -ar {RATE} -i - -c:a libopus -b:a {_BIT_RATE} -fflags +bitexact"
        subprocess.run([*command.split(), PACK / f"{name}.opus"], input=np.concatenate(parts).tobytes(), check=True)
    with (PACK / "clips.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="the labelled speech")
    build(parser.parse_args().speech)
