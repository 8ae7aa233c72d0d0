"""The 2014 NIST i-vector challenge's files, turned into Kaldi's."""

import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from spkclust.corpora._files import check_word, find_file, read_keyed_sheet, require_file
from spkclust.errors import InputError
from spkclust.formats.streams import open_output, write_files
from spkclust.formats.text import read_lines
from spkclust.kaldi.tables import open_table

KEY_FILE = "ivec14_sre_trial_key_release.tsv"
_SUBSETS = ("prog", "eval")
_OPTIONAL_FILES = ("dev.utt2spk", *(f"key.{name}" for name in _SUBSETS))
PREPARED_FILES = ("dev.ark", "model.ark", "test.ark", "model2utt", "trials", *_OPTIONAL_FILES)


def _convert_vectors(source: Path, target: Path) -> list[str]:
    keys = []
    dim = None
    with open_table(f"ark:{target}") as table:
        for number, (key, values) in read_keyed_sheet(source, ("ivectorid", "values")):
            try:
                vector = np.array(values.split(), np.float32)
            except ValueError as error:
                raise InputError(f"{source}, line {number}: {error}; write numbers as 1.25") from None
            if len(vector) != (dim := dim or len(vector)) or not np.isfinite(vector).all():
                raise InputError(f"{source}, line {number}: expected {dim} finite values, found {len(vector)}")
            table.write(key, vector)
            keys.append(key)
    return keys


def _convert_key(source: Path, folder: Path) -> None:
    """Neither its header's names nor its word for a non-target are documented, so the columns go by position."""
    started = False
    other_word = None
    with ExitStack() as stack:
        keys = {name: stack.enter_context(open_output(folder / f"key.{name}")) for name in _SUBSETS}
        for number, line in read_lines(source):
            cells = line.split()
            if len(cells) != 4 or cells[3] not in keys:
                cells = re.findall(r'[^\s,;|"]+', line)
            subset = cells[3].lower() if len(cells) >= 4 else ""
            if subset in keys:
                started = True
                status = cells[2].lower()
                if status != "target":
                    if status != (other_word := other_word or status):
                        raise InputError(f"{source}, line {number}: '{status}' is neither target nor '{other_word}'")
                    status = "nontarget"
                keys[subset].write(f"{cells[0]} {cells[1]} {status}\n".encode())
            elif cells and started:
                raise InputError(f"{source}, line {number}: expected model, segment, target or not, and prog or eval")
        if not started:
            raise InputError(f"{source}: no line has prog or eval in its fourth column")


def prepare_challenge(source: str | Path, folder: str | Path) -> tuple[int, int]:
    """Write {dev,model,test}.ark, model2utt and trials; and dev.utt2spk and key.{prog,eval} where NIST's are there.

    The trials are in the order of a submission. Returns the numbers of development vectors and of trials.
    """
    source, folder = Path(source), Path(folder)
    files = {name: require_file(source, f"{name}_ivectors.csv") for name in ("dev", "model", "test")}
    models_file = require_file(source, "target_speaker_models.csv")
    folder.mkdir(parents=True, exist_ok=True)
    keys = {name: _convert_vectors(path, folder / f"{name}.ark") for name, path in files.items()}
    models = dict(cells for _, cells in read_keyed_sheet(models_file, ("target_speaker_modelid", "model_ivectorids")))
    if unknown := set(" ".join(models.values()).split()) - set(keys["model"]):
        raise InputError(f"{models_file}: {min(unknown)} is not in {files['model'].name}")
    write_files(
        {folder / "model2utt": "".join(f"{x} {' '.join(models[x].split())}\n" for x in sorted(models)).encode()}
    )
    tests = [f" {key}\n" for key in sorted(keys["test"])]
    with open_output(folder / "trials") as stream:
        for model in sorted(models):
            stream.write(model.join(["", *tests]).encode())
    for optional in _OPTIONAL_FILES:
        (folder / optional).unlink(missing_ok=True)
    if labels := find_file(source, "development_data_labels.csv"):
        sheet = read_keyed_sheet(labels, ("ivectorid", "speaker_id"))
        rows = ((key, check_word(labels, number, speaker)) for number, (key, speaker) in sheet)
        write_files({folder / "dev.utt2spk": "".join(f"{key} {speaker}\n" for key, speaker in sorted(rows)).encode()})
    if key_file := find_file(source, KEY_FILE):
        _convert_key(key_file, folder)
    return len(keys["dev"]), len(models) * len(tests)
