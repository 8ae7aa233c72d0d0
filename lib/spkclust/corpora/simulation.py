"""Vectors from a PLDA model, in the form of the challenge's files. They prove nothing about speech."""

from pathlib import Path

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector
from spkclust.corpora.challenge import KEY_FILE
from spkclust.errors import InputError
from spkclust.formats.streams import open_output, write_files

SIMULATED_MARK = "SIMULATED"
_ENROLMENT_VECTORS = 5


def uneven_speakers(num_vectors: int, num_speakers: int, rng: np.random.Generator) -> Labels:
    """Shuffled labels: every speaker once, and the rest by log-normal weights."""
    weights = rng.lognormal(0, 0.8, num_speakers)
    extra = rng.choice(num_speakers, num_vectors - num_speakers, p=weights / weights.sum())
    return rng.permutation(np.concatenate([np.arange(num_speakers), extra]))


class VoiceSimulator:
    """Speaker variances that fall off by dimension, and noise that grows as a segment gets shorter."""

    def __init__(self, dim: int, rng: np.random.Generator, *, strength: float = 1.0) -> None:
        self._rng = rng
        self._spread = np.sqrt(strength * np.geomspace(3, 0.3, dim)).astype(np.float32)
        self._mixing = (np.linalg.qr(rng.standard_normal((dim, dim)))[0] * np.geomspace(1, 0.5, dim)[:, None]).astype(
            np.float32
        )
        self._mean = 0.3 * rng.standard_normal(dim, np.float32)

    def voices(self, count: int) -> Matrix:
        return self._rng.standard_normal((count, len(self._spread)), np.float32) * self._spread

    def segments(self, voices: Matrix) -> tuple[Matrix, Vector]:
        """(vectors, seconds), one for each row."""
        seconds = self._rng.lognormal(np.log(30), 0.75, len(voices))
        noise = self._rng.standard_normal(voices.shape, np.float32)
        noise *= np.sqrt(0.6 + 10 / seconds).astype(np.float32)[:, None]
        return (voices + noise) @ self._mixing + self._mean, seconds


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number:06d}" for number in range(count)]


def _write_vectors(path: Path, keys: list[str], vectors: Matrix, seconds: Vector) -> None:
    row = "%s,%.2f," + " ".join(["%.5f"] * vectors.shape[1]) + "\n"
    with open_output(path) as stream:
        stream.write(f"ivectorid,duration_secs,values[{vectors.shape[1]}]\n".encode())
        for key, duration, vector in zip(keys, seconds, vectors, strict=True):
            stream.write((row % (key, duration, *vector.tolist())).encode())


def simulate_challenge(folder: str | Path, *, size: float = 1.0, dim: int = 600, seed: int = 0) -> None:
    """Write every file of the challenge, with its counts multiplied by `size`."""
    folder = Path(folder)
    rng = np.random.default_rng(seed)
    num_dev, num_speakers, num_models, num_tests = (round(count * size) for count in (36_572, 4_958, 1_306, 9_634))
    # The same difficulty in any dimension; with it, cosine scoring errs on a few per cent of the trials.
    simulator = VoiceSimulator(dim, rng, strength=min(1.0, 4 / dim**0.5))
    speakers = uneven_speakers(num_dev, num_speakers, rng)
    targets = simulator.voices(2 * num_models)
    callers = rng.integers(len(targets), size=num_tests)  # half of them are nobody's model
    sets = {
        "dev": simulator.voices(num_speakers)[speakers],
        "model": targets[:num_models].repeat(_ENROLMENT_VECTORS, axis=0),
        "test": targets[callers],
    }
    keys = {name: _names(name[0], len(voices)) for name, voices in sets.items()}
    models = _names("spk", num_models)
    groups = np.reshape(keys["model"], (-1, _ENROLMENT_VECTORS))
    texts = {
        SIMULATED_MARK: ["These files were simulated by spkclust. They are not NIST's."],
        "target_speaker_models.csv": [
            "target_speaker_modelid,model_ivectorids[5]",
            *(f"{model},{' '.join(group)}" for model, group in zip(models, groups, strict=True)),
        ],
        "development_data_labels.csv": [
            "ivectorid,speaker_id",
            *(f"{key},s{speaker}" for key, speaker in zip(keys["dev"], speakers, strict=True)),
        ],
    }
    write_files({folder / name: "\n".join([*lines, ""]).encode() for name, lines in texts.items()})
    for name, voices in sets.items():
        _write_vectors(folder / f"{name}_ivectors.csv", keys[name], *simulator.segments(voices))
    endings = np.array(
        [
            [[f"\t{key}\t{status}\t{subset}\n" for key in keys["test"]] for subset in ("eval", "prog")]
            for status in ("nontarget", "target")
        ],
        object,
    )
    with open_output(folder / KEY_FILE) as stream:
        stream.write(b"model\tsegment\tstatus\tsubset\n")
        for number, model in enumerate(models):
            lines = endings[1 * (callers == number), 1 * (rng.random(num_tests) < 0.4), np.arange(num_tests)]
            stream.write(model.join(["", *lines]).encode())


def check_free_for_simulation(folder: str | Path) -> None:
    """Simulated files have the names of NIST's, so they go only where there is nothing else."""
    is_simulated = any(Path(folder, place, SIMULATED_MARK).exists() for place in ("", "LDC2011S08"))
    if not is_simulated and any(Path(folder).glob("*")):
        raise InputError(f"{folder} holds other files, which may be lost: give a new or empty folder")
