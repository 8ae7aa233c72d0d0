"""The two papers' experiments, on i-vectors of `eval`."""

from pathlib import Path

import numpy as np

from benchmarks.measure import ROOT, purity, run, show, start
from benchmarks.speech_sets import RECIPE, extracted
from spkclust.backend.files import read_backend
from spkclust.cluster.lctd.clustering import cluster_lctd
from spkclust.cluster.meanshift.offline import cluster_meanshift
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.evaluate.verification import ErrorRates
from spkclust.kaldi.tables import read_labels

MODEL = "starter-1"  # trained on `train` alone, as a model for one kind of speech is in the papers


def _mean_shift_at_its_best(clips):
    settings = (MeanShiftOptions(k=k, threshold=x) for k in (5, 8, 11, 15, 20) for x in (0.3, 0.45, 0.6, 0.75))
    return max(clips.summary(cluster_meanshift(clips.vectors, clips.model.backend, x)) for x in settings)


def mean_shift(speech):
    plain = f"--conf {ROOT}/conf/paper.conf --copies 0 --num-gauss 256 --ivector-dim 100 --ubm-iters 0"
    run(f"{RECIPE} --train {speech}/train {plain} {ROOT}/demo paper")
    rows = []
    for title, model in (("the paper's front end, 256 x 100, from `train`", "paper/model"), (MODEL, MODEL)):
        sets = [extracted(speech, name, model) for name in ("eval", "mixed")]
        rows.append((title, "mean shift at its best", *map(_mean_shift_at_its_best, sets)))
        rows.append((title, "the default", *(x.summary(x.cluster().labels) for x in sets)))
    show("K (clusters)", ("model", "method", "eval", "mixed devices"), rows)


def incremental(speech):
    vectors = f"scp:{extracted(speech, 'eval', MODEL).exp}/ivector.scp {speech}/eval/utt2spk"
    run(f"evaluate-incremental --speakers=3,15,30,60 --model={MODEL} {vectors} incremental >/dev/null")
    print(Path("incremental/table.md").read_text())


def lctd(speech):
    clips = extracted(speech, "eval", MODEL)
    vectors = f"scp:{clips.exp}/ivector.scp {speech}/eval/utt2spk"
    run(f"compare-clustering --model={MODEL} --figure=eigenvectors.png {vectors} >lctd.md")
    print(Path("lctd.md").read_text())
    rows = [
        (name, *(clips.summary(cluster_lctd(clips.vectors, backend, num_clusters=count)) for count in (60, None)))
        for name, backend in (("with the backend", clips.model.backend), ("with none", None))
    ]
    show("LCTD-1 + SVD: K (clusters)", ("vectors", "count given", "count estimated"), rows)


def table3(speech):
    """PLDA from clusters of the training set; every pair of eval's segments is a trial."""
    run(f"{RECIPE} --model {MODEL} {speech}/train exp-train")
    source = "scp:exp-train/ivector.scp"
    true_labels = f"{speech}/train/utt2spk"
    count = len(set(read_labels(true_labels).values()))
    vectors, speakers = extracted(speech, "eval", MODEL).vectors, extracted(speech, "eval", MODEL).speakers
    pairs = np.triu_indices(len(speakers), 1)
    rows = []
    systems = {
        "cosine": None,
        "k-means": "--kmeans-only",
        "LCTD-1 + SVD": "--distance=lctd1",
        "LCTD-2 + SVD": "--distance=lctd2",
        "true labels": None,
    }
    for name, options in systems.items():
        if options:
            run(f"cluster-lctd --whiten {options} --num-clusters={count} {source} labels")
        run(f"train-plda --calibrate=false {source} {'labels' if options else true_labels} table3")
        backend = read_backend("table3")
        points = backend.project(vectors)
        normalised = backend.plda.apply(points, normalize_length=True)
        scores = points @ points.T if name == "cosine" else backend.plda.scores(normalised, normalised)
        rates = ErrorRates.from_scores(scores[pairs], speakers[pairs[0]] == speakers[pairs[1]])
        accuracy = f"{purity(true_labels, 'labels')['accuracy']:.3f}" if options else ""
        rows.append((name, accuracy, f"{rates.eer:.2%}", f"{rates.min_dcf(p_target=0.5, c_fa=100):.3f}"))
    show("Table 3 on real speech", ("PLDA from", "accuracy of the clusters", "EER", "min DCF"), rows)


SECTIONS = {section.__name__: section for section in (mean_shift, incremental, lctd, table3)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
