"""What the cluster recipe extracts from the labelled sets, for the papers' benchmarks."""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.measure import ROOT, run
from spkclust import cluster_speakers, load_model
from spkclust.cli._inputs import numbers_for
from spkclust.evaluate.purity import score_purity
from spkclust.kaldi.tables import load_vectors, read_labels

RECIPE = f"{ROOT}/recipes/cluster/run.sh --report=false"


def data_for(speech, name):
    """A set or, for `mixed`, `eval` on mixed devices."""
    if name != "mixed":
        return speech / name
    if not Path("mixed/utt2spk").exists():
        run(f"{sys.executable} {speech}/../tools/mix-devices.py {speech}/eval mixed")
    return Path("mixed").absolute()


@dataclass(frozen=True)
class Clips:
    """The clips of a set that have a vector, and the speakers of those that were skipped."""

    exp: Path
    model: object
    vectors: np.ndarray
    seconds: np.ndarray
    speakers: np.ndarray
    skipped: tuple

    def cluster(self):
        return cluster_speakers(self.vectors, self.model.backend, seconds=self.seconds)

    def purity(self, labels):
        """Each skipped clip counts as a cluster of its own."""
        alone = -1 - np.arange(len(self.skipped))
        return score_purity([*self.speakers, *self.skipped], np.append(labels, alone))

    def summary(self, labels):
        return f"{self.purity(labels).k:.3f} ({len(set(labels))})"


@cache
def extracted(speech, name, model="starter"):
    exp = Path(f"exp-{name}-{'-'.join(Path(model).parts[-2:])}")
    run(f"{RECIPE} --speakers-from-folders true --model {model} {data_for(speech, name)} {exp}")
    keys, vectors = load_vectors(f"scp:{exp}/ivector.scp")
    speakers = read_labels(f"{exp}/data/reference")
    return Clips(
        exp,
        load_model(model),
        vectors,
        numbers_for(keys, f"{exp}/utt2speech"),
        np.array([speakers[key] for key in keys]),
        tuple(speakers[key] for key in sorted(speakers.keys() - set(keys))),
    )
