"""Any labelled speech laid out as a small LDC tree of SRE 2008, so that the recipe can be tried without it."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import soundfile

from spkclust.arrays import Vector
from spkclust.corpora.simulation import SIMULATED_MARK
from spkclust.corpora.sre08 import CONDITIONS, MODEL_KEY, TRIAL_KEY
from spkclust.errors import InputError
from spkclust.formats.streams import write_files
from spkclust.kaldi.data import DataFolder, Segment

RATE = 8000
_KEYS = "LDC2011S08/data/keys/NIST_SRE08_KEYS.v0.1"


def _write_calls(folder: Path, prefix: str, sides: list[Vector], *, upper_case: bool = False) -> list[tuple[Path, str]]:
    """Two sides to each mu-law SPHERE file. Returns each side's file and channel."""
    places = []
    for first in range(0, len(sides), 2):
        pair = sides[first : first + 2]
        call = np.zeros((max(map(len, pair)), 2), np.float32)
        name = f"{prefix}{first // 2:04d}.sph"
        path = folder.absolute() / (name.upper() if upper_case else name)
        for channel, samples in enumerate(pair):
            call[: len(samples), channel] = np.clip(samples / 32768, -0.99, 0.99)
            places.append((path, "ab"[channel]))
        file = io.BytesIO()
        soundfile.write(file, call, RATE, "ULAW", format="NIST")
        write_files({path: file.getvalue()})
    return places


def _by_length(voices: Mapping[str, Vector]) -> list[str]:
    """Speakers of like length share a call, so that little of it is padding."""
    return sorted(voices, key=lambda speaker: (len(voices[speaker]), speaker))


def write_training_folder(folder: Path, voices: Mapping[str, Vector], *, sessions: int = 3) -> None:
    """A Kaldi data folder of whole telephone sides, several for each speaker."""
    cuts = [
        (f"{speaker}-{number}", speaker, np.array_split(voices[speaker], sessions)[number])
        for number in range(sessions)
        for speaker in _by_length(voices)
    ]
    places = _write_calls(folder / "audio", f"{folder.name}_", [samples for *_, samples in cuts])
    segments = [
        Segment(key, path.stem, 0.0, len(samples) / RATE, "ab".index(channel))
        for (key, _, samples), (path, channel) in zip(cuts, places, strict=True)
    ]
    recordings = {path.stem: f"audio/{path.name}" for path, _ in places}
    DataFolder(recordings, segments, {key: speaker for key, speaker, _ in cuts}).write(folder)


def write_evaluation_trees(root: Path, voices: Mapping[str, Vector]) -> None:
    """A quarter of each voice is its short2 model, and three more quarters are short3 tests.

    Sexes and conditions are made up: every fifth speaker is listed as a woman, and every trial is in
    condition 6, two in three in 7, and one in three in 8.
    """
    speakers = _by_length(voices)
    if len(speakers) < 3:
        raise InputError("the evaluation data needs at least three speakers")
    quarters = {speaker: np.array_split(voices[speaker], 4) for speaker in speakers}
    sexes = {speaker: "mf"[place % 5 == 4] for place, speaker in enumerate(speakers)}
    # One tree is in capitals, as on discs written without long file names.
    enrolled = _write_calls(
        root / "LDC2011S05/DATA/TRAIN/DATA/SHORT2", "e", [quarters[x][0] for x in speakers], upper_case=True
    )
    tested = [(speaker, quarter) for quarter in (1, 2, 3) for speaker in speakers]
    calls = _write_calls(
        root / "LDC2011S08/data/test/data/short3", "t", [quarters[x][quarter] for x, quarter in tested]
    )
    models = ["model_id,sex,segment_id:channel,speaker_id,speech_type,channel_type,language,speaker_native_language"]
    trials = ["model_id,test_id,channel,trial_status," + ",".join(f"is_{number}" for number in CONDITIONS)]
    lists: dict[str, list[str]] = {}
    for model, (speaker, (path, channel)) in enumerate(zip(speakers, enrolled, strict=True), 10001):
        sex = sexes[speaker]
        name = path.stem.lower()
        models.append(f"{model},{sex},{name}:{channel},{speaker},phonecall,phn,ENG,ENG")
        listing = f"LDC2011S05/DATA/TRAIN/{'MALE' if sex == 'm' else 'FEMALE'}/SHORT2.TRN"
        lists.setdefault(listing, []).append(f"{model} {name}.sph:{channel.upper()}")
        for place, ((caller, _), (call, side)) in enumerate(zip(tested, calls, strict=True)):
            if sexes[caller] == sex:
                flags = ["NY"[number >= 6 and (model + place) % 3 >= number - 6] for number in CONDITIONS]
                trials.append(
                    f"{model},{call.stem},{side},{'target' if caller == speaker else 'nontarget'},{','.join(flags)}"
                )
                index = lists.setdefault("LDC2011S08/data/trials/short2-short3.ndx", [])
                index.append(f"{model} {sex} {call.name}:{side.upper()}")
    lists[f"{_KEYS}/model-keys/{MODEL_KEY}"] = models
    lists[f"{_KEYS}/trial-keys/{TRIAL_KEY}"] = trials
    lists[f"LDC2011S08/{SIMULATED_MARK}"] = ["This tree was made by spkclust from other speech. It is not NIST's."]
    write_files({root / name: "\n".join([*lines, ""]).encode() for name, lines in lists.items()})
