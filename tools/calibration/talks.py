"""Conversations spliced from the labelled sets, cut into subsegments and embedded, all cached in the working folder."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import median_filter

from calibration import conditions
from calibration.conditions import RATE, Seeds
from calibration.speech import SETS, decoded, model_called
from spkclust.diarize.files import read_subsegments, write_subsegments
from spkclust.diarize.recordings import embed_spans, load_segmentation, segment_recordings
from spkclust.diarize.subsegments import runs_of
from spkclust.formats.keys import generator_for
from spkclust.formats.rttm import Turn, read_rttm, rttm_bytes

FITTING_SETS = tuple(name for name, x in SETS.items() if not name.endswith("-commands") and not x.is_brief)
TESTING_SETS = ("wild-english", "wild-persian", "emotions", "eval")
_TALKS_A_SET = {"fitting": 32, "testing": 26}
_FRAME = RATE // 50
_ON_EACH_TURN = ("landline", "mobile", "radio", "room")  # these differ between speakers
_ON_THE_WHOLE = ("narrowband", "narrowband", "noise", "clipping", "rumble", "codec2")


@dataclass(frozen=True)
class Talk:
    """One recording, with a vector for each of its subsegments that has speech."""

    corpus: str
    reference: list[Turn]
    subsegments: list
    vectors: dict


def _is_loud(samples, quantile):
    """For each frame, whether it is within 20 dB of that quantile of the frames."""
    power = np.square(samples[: len(samples) // _FRAME * _FRAME]).reshape(-1, _FRAME).mean(axis=1)
    return power > 0.01 * np.quantile(power, quantile)


def spoken(samples):
    """Without its outer silence, at one level."""
    loud = np.flatnonzero(_is_loud(samples, 0.9))
    samples = samples[_FRAME * loud[0] : _FRAME * (loud[-1] + 1)]
    return 0.05 * samples / samples.std()


def _phrases(samples):
    """(start, end) in samples. A click far from the words, or a pause of over a second, is no part of a turn."""
    runs = runs_of(median_filter(_is_loud(samples, 0.95), 5), RATE // _FRAME)
    return (_FRAME * runs).tolist() or [(0, len(samples))]


def _turns(pools, seconds, rng, *, with_replies):
    """(speaker, samples) in order, until the time or the clips run out. Everyone talks before anyone talks again."""
    names = list(pools)
    talkative = rng.uniform(0.2, 1, len(names))
    turns = []
    for step in range(1000):
        weights = talkative * [bool(pools[x]) and (len(names) == 1 or not turns or x != turns[-1][0]) for x in names]
        if not weights.any() or (step >= len(names) and sum(len(x) for _, x in turns) > seconds * RATE):
            break
        name = names[step] if step < len(names) else rng.choice(names, p=weights / weights.sum())
        for _ in range(min(rng.geometric(0.6), len(pools[name]))):
            samples = spoken(pools[name].pop())
            is_reply = with_replies and step >= len(names) and rng.random() < 0.15
            turns.append((name, samples[: int(rng.uniform(0.3, 1.2) * RATE)] if is_reply else samples))
    return turns


def _spliced(key, turns, condition, rng):
    """(samples, turns). One change of speaker in six overlaps."""
    samples = np.zeros(sum(len(x) + RATE for _, x in turns) + 2 * RATE, np.float32)
    levels = {name: 10 ** (rng.uniform(-4, 4) / 20) for name, _ in turns}
    reference = []
    end = RATE // 2
    for number, (name, speech) in enumerate(turns):
        if condition in _ON_EACH_TURN:
            speech = spoken(conditions.CONDITIONS[condition](speech, Seeds.of(f"{key} {number}", key + name, key)))
        cuts_in = reference and reference[-1].speaker != name and rng.random() < 1 / 6
        start = max(0, end + int(RATE * (-rng.uniform(0.1, 0.7) if cuts_in else rng.uniform(0.05, 0.8))))
        samples[start : start + len(speech)] += levels[name] * speech
        reference += [Turn(key, (start + a) / RATE, (start + b) / RATE, name) for a, b in _phrases(speech)]
        end = max(end, start + len(speech))
    samples = samples[: end + RATE // 2]
    samples += 10 ** rng.uniform(-4, -2.8) * rng.standard_normal(len(samples), np.float32)
    if condition in _ON_THE_WHOLE:
        samples = getattr(conditions, condition)(samples, Seeds.of(key, key, key))
    return samples, reference


def _plan(purpose, number, rng):
    """(speakers, seconds, condition)"""
    if purpose == "testing":
        return rng.integers(2, 4), np.exp(rng.uniform(np.log(10), np.log(180))), ("clean", "narrowband")[number % 2]
    condition = "clean" if rng.random() < 0.35 else rng.choice(_ON_EACH_TURN + _ON_THE_WHOLE)
    return rng.choice([1, 2, 2, 2, 3, 3, 4, 5, 7]), np.exp(rng.uniform(np.log(15), np.log(110))), condition


def talk_folder(speech, name, purpose):
    """A folder with audio/ and ref.rttm."""
    if name == "meetings":
        return Path(speech, name)
    folder = Path("talks", f"{name}-{purpose}")
    if (folder / "ref.rttm").exists():
        return folder
    clips, speakers = decoded(speech, name)
    by_speaker = {}
    for key, samples in clips.items():
        by_speaker.setdefault(speakers[key], []).append(samples)
    held = np.array([sum(map(len, x)) / RATE for x in by_speaker.values()])
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    reference = []
    for number in range(_TALKS_A_SET[purpose]):
        key = f"{name}-{purpose}-{number}"
        rng = generator_for(key)
        count, seconds, condition = _plan(purpose, number, rng)
        weights = np.minimum(held * count / seconds, 1) ** 3  # those who have enough to say
        cast = rng.choice(list(by_speaker), min(count, len(held)), replace=False, p=weights / weights.sum())
        pools = {x: [by_speaker[x][row] for row in rng.permutation(len(by_speaker[x]))] for x in cast.tolist()}
        samples, turns = _spliced(key, _turns(pools, seconds, rng, with_replies=purpose == "fitting"), condition, rng)
        soundfile.write(folder / "audio" / f"{key}.flac", samples.clip(-1, 1), RATE)
        reference += turns
    (folder / "ref.rttm").write_bytes(rttm_bytes(reference))
    return folder


@cache
def embedded_talks(speech, name, purpose, model_name, segmentation):
    """The talks of a set, or the meetings."""
    folder = talk_folder(speech, name, purpose)
    Path("talks").mkdir(exist_ok=True)
    recordings = {path.stem: str(path.absolute()) for path in sorted((folder / "audio").iterdir())}
    stem = f"talks/{name}-{'testing' if name == 'meetings' else purpose}.{segmentation}"
    if not Path(f"{stem}.segments").exists():
        write_subsegments(
            f"{stem}.segments", f"ark:{stem}.ark", segment_recordings(recordings, load_segmentation(segmentation))
        )
    subsegments = read_subsegments(f"{stem}.segments", f"ark:{stem}.ark")
    if not Path(f"{stem}.{model_name}.npz").exists():
        found = embed_spans(model_called(speech, model_name), recordings, [x.segment for x in subsegments], subsegments)
        np.savez(f"{stem}.{model_name}.npz", keys=list(found), vectors=[x.vector for x in found.values()])
    table = np.load(f"{stem}.{model_name}.npz")
    vectors = dict(zip(table["keys"].tolist(), table["vectors"], strict=True))
    reference = read_rttm(folder / "ref.rttm")
    return [
        Talk(
            SETS[name].corpus if name in SETS else "AMI",
            [x for x in reference if x.recording == key],
            [x for x in subsegments if x.segment.recording == key],
            vectors,
        )
        for key in recordings
    ]
