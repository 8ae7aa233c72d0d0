"""NIST SRE 2008's short2-short3 task, from the LDC trees to Kaldi data folders."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from spkclust.audio.decoding import check_readable
from spkclust.audio.preparing import for_kaldi
from spkclust.corpora._files import check_word, find_files, read_keyed_sheet, require_file
from spkclust.errors import InputError, located
from spkclust.formats.ownership import writing_into
from spkclust.formats.sheets import read_columns
from spkclust.formats.streams import write_files
from spkclust.kaldi.data import LISTS, DataFolder, Segment

MODEL_KEY = "NIST_SRE08_short2.model.key"
TRIAL_KEY = "NIST_SRE08_short2-short3.trial.key"
CONDITIONS = range(1, 9)
_PAPER_CONDITION = 7

_Side = tuple[str, str]
"""A recording and its channel, a or b."""


@dataclass(frozen=True)
class _Model:
    side: _Side
    speaker: str
    male: bool


def _side(place: str, recording: str, channel: str) -> _Side:
    if channel.lower() not in ("a", "b"):
        raise InputError(f"{place}: expected the channel a or b, found '{channel}'")
    return re.sub(r"^.*/|\.sph$", "", recording.lower()), channel.lower()


def _key(side: _Side, speaker: str | None = None) -> str:
    """Kaldi needs each key to start with its speaker."""
    name = "-".join(side)
    return name if speaker in (None, name) else f"{speaker}-{name}"


def _read_models(path: Path) -> dict[str, _Model]:
    models = {}
    columns = ("model_id", "sex", "segment_id:channel", "speaker_id")
    for number, (model, sex, segment, speaker) in read_keyed_sheet(path, columns):
        side = _side(f"{path}, line {number}", *segment.rpartition(":")[::2])
        models[model] = _Model(side, check_word(path, number, speaker), sex.lower().startswith("m"))
    return models


def _data_folder(sides: dict[_Side, str], audio: dict[str, Path]) -> DataFolder:
    recordings = {recording: str(audio[recording]) for recording, _ in sides}
    segments = [Segment(_key(side, speaker), side[0], channel="ab".index(side[1])) for side, speaker in sides.items()]
    speakers = {_key(side, speaker): speaker for side, speaker in sides.items()}
    return for_kaldi(DataFolder(recordings, segments, speakers))


def prepare_sre08(
    training_root: str | Path, test_root: str | Path, folder: str | Path, *, overwrite: bool = False
) -> Counter[str]:
    """Write the data folders enrol, test and test7_male, model2utt, trials, and trials.1 to trials.8.

    Returns how much each of them holds.
    """
    roots = [Path(training_root), Path(test_root)]
    folder = Path(folder)
    models = _read_models(require_file(roots[1], MODEL_KEY))
    trial_key = require_file(roots[1], TRIAL_KEY)
    pairs: dict[str, list[tuple[str, _Side, str]]] = {
        name: [] for name in ("trials", *(f"trials.{number}" for number in CONDITIONS))
    }
    tests: dict[_Side, str] = {}
    of_paper: set[_Side] = set()
    lines: dict[tuple[str, _Side], int] = {}
    columns = ("model_id", "test_id", "channel", "trial_status", *(f"is_{number}" for number in CONDITIONS))
    for number, (model, recording, channel, status, *flags) in read_columns(trial_key, columns):
        place = f"{trial_key}, line {number}"
        status = status.lower()
        side = _side(place, recording, channel)
        if model not in models:
            raise InputError(f"{place}: the model {model} is not in {MODEL_KEY}")
        if status not in ("target", "nontarget") or not {flag.upper() for flag in flags} <= {"Y", "N"}:
            raise InputError(f"{place}: expected target or nontarget, and then Y or N for each condition")
        if lines.setdefault((model, side), number) != number:
            raise InputError(f"{place}: the same trial is on line {lines[model, side]}")
        conditions = [condition for condition, flag in zip(CONDITIONS, flags, strict=True) if flag.upper() == "Y"]
        for name in ("trials", *(f"trials.{condition}" for condition in conditions)):
            pairs[name].append((model, side, status))
        if status == "target":
            tests[side] = models[model].speaker
        tests.setdefault(side, _key(side))  # with no target trial, its speaker is unknown
        if _PAPER_CONDITION in conditions and models[model].male:
            of_paper.add(side)
    sets = {
        "enrol": {model.side: model.speaker for model in models.values()},
        "test": tests,
        "test7_male": {side: tests[side] for side in sorted(of_paper) if tests[side] != _key(side)},
    }
    audio = {path.stem.lower(): path for root in roots for path in find_files(root, r"[^/]+\.sph")}
    needed = sorted({recording for sides in sets.values() for recording, _ in sides})
    if missing := [recording for recording in needed if recording not in audio]:
        raise InputError(f"{len(missing)} recordings of the keys are in neither tree, such as {missing[0]}.sph")
    with located("the corpus"):
        check_readable(audio[recording] for recording in needed)
    trials = {
        name: [f"{model} {_key(side, tests[side])} {status}\n" for model, side, status in rows]
        for name, rows in pairs.items()
    }
    trials["model2utt"] = [f"{name} {_key(model.side, sets['enrol'][model.side])}\n" for name, model in models.items()]
    with writing_into(folder, [*trials, *(f"{name}/{x}" for name in sets for x in LISTS)], overwrite=overwrite):
        for name, sides in sets.items():
            _data_folder(sides, audio).write(folder / name)
        write_files({folder / name: "".join(sorted(rows)).encode() for name, rows in trials.items()})
    return Counter({name: len(rows) for name, rows in (*sets.items(), *trials.items())})
