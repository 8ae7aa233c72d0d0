"""K on real speech: the starter model in many conditions, what each ingredient adds, and the papers' tables."""

import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks.measure import ROOT, purity, run, show, start
from spkclust.audio.samples import encode_wav, resample
from spkclust.audio.sources import map_folder
from spkclust.backend.files import read_backend
from spkclust.backend.model import Calibration
from spkclust.cli._inputs import numbers_for
from spkclust.cluster.lctd import cluster_lctd
from spkclust.cluster.meanshift import cluster_meanshift
from spkclust.cluster.options import MeanShiftOptions
from spkclust.cluster.refine import cluster_speakers
from spkclust.evaluate.purity import error_detection_auc, score_purity
from spkclust.evaluate.verification import ErrorRates
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.kaldi.keys import generator_for
from spkclust.kaldi.tables import load_vectors, read_labels

RECIPE = f"{ROOT}/recipes/cluster/run.sh --report=false"
STARTER = ROOT / "models" / "starter"


def narrowband(key, samples):
    return resample(samples, 16000, 8000), 8000


def half_narrowband(key, samples):
    return narrowband(key, samples) if generator_for(key).random() < 0.5 else (samples, 16000)


def codec2(key, samples):
    pcm = np.clip(narrowband(key, samples)[0], -32768, 32767).astype("<i2").tobytes()
    done = subprocess.run("c2enc 3200 - - | c2dec 3200 - -", shell=True, input=pcm, capture_output=True, check=True)
    return np.frombuffer(done.stdout, "<i2"), 8000


def beeps_and_squelch(key, samples):
    """One of four key-up beeps, the speech, a burst of band-limited noise, and up to three seconds of quiet."""
    rng, level = generator_for(key), samples.std()
    beep = (
        2
        * level
        * np.sin(2 * np.pi * rng.choice([700, 1000, 1400, 2175]) / 16000 * np.arange(rng.integers(1600, 4800)))
    )
    band = signal.butter(4, [300, 3400], "band", fs=16000, output="sos")
    squelch = signal.sosfilt(band, rng.normal(0, 2 * level, rng.integers(2400, 8000)))
    return np.concatenate([beep, samples, squelch, rng.normal(0, level / 300, rng.integers(48000))]) / 2, 16000


CONDITIONS = {
    "8 kHz": narrowband,
    "half 8 kHz, half 16 kHz": half_narrowband,
    "codec2 at 3200 bit/s": codec2,
    "beeps and squelch": beeps_and_squelch,
}


def data_for(speech, condition):
    folder = Path(condition.replace(",", "").replace("/", "").replace(" ", "-")).absolute()
    if condition == "same device":
        return speech / "eval"
    if (folder / "utt2spk").exists():
        return folder
    if condition == "mixed devices":
        run(f"python3 {speech}/../tools/mix-devices.py {speech}/eval {folder}")
        return folder
    folder.mkdir(exist_ok=True)
    data = DataFolder({}, [], read_labels(f"{speech}/eval/utt2spk"))
    for cut, wav in map_folder(
        lambda key, samples, _: encode_wav(*CONDITIONS[condition](key, samples)), f"{speech}/eval"
    ):
        (folder / f"{cut.key}.wav").write_bytes(wav)
        data.recordings[cut.key] = f"{cut.key}.wav"
        data.segments.append(Segment(cut.key, cut.key))
    data.write(folder)
    return folder


@cache
def extracted(speech, condition, model=STARTER):
    """(result folder, keys, i-vectors, speakers) of the cluster recipe."""
    data = data_for(speech, condition)
    exp = Path(f"exp-{data.name}-{model.parent.name}")
    run(f"{RECIPE} --model {model} {data} {exp}")
    keys, vectors = load_vectors(f"scp:{exp}/ivector.scp")
    speakers = read_labels(f"{speech}/eval/utt2spk")
    return exp, keys, vectors, np.array([speakers[key] for key in keys])


def summary(speakers, labels):
    figures = score_purity(speakers, labels)
    return f"{figures.k:.3f} ({figures.num_clusters})"


def conditions(speech):
    backend, tuned_on, rows = read_backend(STARTER), (speech / "dev-speakers").read_text().split(), []
    for condition in ("same device", "mixed devices", *CONDITIONS):
        exp, keys, vectors, speakers = extracted(speech, condition)
        found, rest = cluster_speakers(vectors, backend), ~np.isin(speakers, tuned_on)
        apart = summary(speakers[rest], cluster_speakers(vectors[rest], backend).labels)
        auc = error_detection_auc(speakers, found.labels, found.confidences)
        rows.append(
            (
                condition,
                summary(speakers, found.labels),
                apart,
                len((exp / "skipped").read_text().splitlines()),
                f"{auc:.2f}",
            )
        )
    show(
        "The starter model: K (clusters)",
        ("condition", "all 60", "the 30 not tuned on", "skipped", "confidence AUC"),
        rows,
    )


def sizes(speech):
    backend, by_count, by_length = read_backend(STARTER), [], []
    counts, edges = (1, 2, 3, 7, 15, 30, 60), (0, 1, 1.5, 2.5, 4, 99)
    uneven = [50] * 4 + [12] * 4 + [5] * 6 + [2] * 8 + [1] * 8
    for condition in ("same device", "mixed devices"):
        exp, keys, vectors, speakers = extracted(speech, condition)
        rng, members = np.random.default_rng(0), [np.flatnonzero(speakers == name) for name in np.unique(speakers)]

        def cell(draws, vectors=vectors, speakers=speakers):
            runs = [score_purity(speakers[rows], cluster_speakers(vectors[rows], backend).labels) for rows in draws]
            right = (
                f", one cluster in {np.mean([x.num_clusters == 1 for x in runs]):.0%}"
                if runs[0].num_speakers == 1
                else ""
            )
            return f"{np.mean([x.k for x in runs]):.3f} ({np.mean([x.num_clusters for x in runs]):.1f}){right}"

        shapes = [*([None] * count for count in counts[1:]), uneven, [5] * 30]
        draws = (
            [
                np.concatenate(
                    [rng.permutation(members[who])[:cap] for who, cap in zip(rng.permutation(60), caps, strict=False)]
                )
                for _ in range(10)
            ]
            for caps in shapes
        )
        by_count.append([cell(members), *map(cell, draws)])
        labels, bins = (
            cluster_speakers(vectors, backend).labels,
            np.digitize(numbers_for(keys, f"{exp}/utt2dur"), edges),
        )
        by_length.append(
            [f"{score_purity(speakers[bins == n], labels[bins == n]).k:.3f}" for n in range(1, len(edges))]
        )
    names = [*counts, "30, with 1 to 50 segments", "30, with 5 segments each"]
    show(
        "Mean K (clusters) by number of speakers",
        ("speakers", "same device", "mixed devices"),
        zip(names, *by_count, strict=True),
    )
    names = [f"{low} to {high} s" for low, high in zip(edges, edges[1:], strict=False)]
    show(
        "K of the clips of each length, clustered with all",
        ("length", "same device", "mixed devices"),
        zip(names, *by_length, strict=True),
    )


def best_paper_method(vectors, speakers, backend):
    settings = (
        MeanShiftOptions(k=k, threshold=threshold) for k in (5, 8, 11, 15, 20) for threshold in (0.3, 0.45, 0.6, 0.75)
    )
    return max(summary(speakers, cluster_meanshift(vectors, backend, options)) for options in settings)


def ingredients(speech):
    plain = f"--conf {ROOT}/conf/paper.conf --copies 0 --num-gauss 256 --ivector-dim 100 --ubm-iters 0"
    models = {"paper": plain, "clean": "--copies 0", "trained": ""}
    for name, options in models.items():
        run(f"{RECIPE} --train {speech}/train {options} {ROOT}/demo {name}")
    # Only the steps that read the labels run again.
    run(f"""mkdir -p no-labels; cp trained/train/data/{{wav.scp,segments}} no-labels; rm -rf labelled; mkdir labelled; cp -r trained/model labelled
        {RECIPE} --train no-labels {ROOT}/demo trained""")
    run(f"mkdir -p deaf; cp -r {STARTER} deaf/; echo --detect-speech=false >>deaf/starter/features.conf")

    def default(vectors, speakers, backend, **how):
        return summary(speakers, cluster_speakers(vectors, backend, **how).labels)

    steps = [
        (
            "the paper's front end, 256 x 100; its mean shift at the best k and threshold",
            "paper/model",
            best_paper_method,
        ),
        ("our front end, 32 x 200; the same", "clean/model", best_paper_method),
        ("+ 5 augmented copies; the same", "labelled/model", best_paper_method),
        ("+ refinement, nothing tuned on eval", "labelled/model", lambda *data: default(*data, adapt=False)),
        ("+ adaptation: the recipe with --train", "labelled/model", default),
        ("+ 15 copies: the starter model", STARTER, default),
        (
            "the starter, uncalibrated (scale 1)",
            STARTER,
            lambda x, y, b: default(x, y, replace(b, calibration=Calibration(scale=1))),
        ),
        ("the starter, without speech detection", "deaf/starter", default),
        ("the starter, with the paper's mean shift at its best", STARTER, best_paper_method),
        ("the recipe with --train and no labels", "trained/model", default),
    ]
    names, rows = ("same device", "mixed devices"), []
    for title, model, method in steps:
        wanted = (*names, "beeps and squelch") if model in (STARTER, "deaf/starter") and method is default else names
        cells = [method(*extracted(speech, name, Path(model).absolute())[2:], read_backend(model)) for name in wanted]
        rows.append([title, *cells, ""][:4])
    show("What each ingredient adds: K (clusters) on all 60", ("system", *names, "beeps and squelch"), rows)


def incremental(speech):
    exp = extracted(speech, "same device")[0]
    run(
        f"evaluate-incremental --speakers=3,15,30,60 --backend={STARTER} scp:{exp}/ivector.scp {speech}/eval/utt2spk incremental >/dev/null"
    )
    print(Path("incremental/table.md").read_text())


def lctd(speech):
    exp, _, vectors, speakers = extracted(speech, "same device")
    run(
        f"compare-clustering --backend={STARTER} --figure=sweep.png scp:{exp}/ivector.scp {speech}/eval/utt2spk >lctd.md"
    )
    print(Path("lctd.md").read_text())
    rows = [
        (name, *(summary(speakers, cluster_lctd(vectors, backend, num_clusters=count)) for count in (60, None)))
        for name, backend in (("with the backend", read_backend(STARTER)), ("with none", None))
    ]
    show("LCTD-1 + SVD: K (clusters)", ("vectors", "count given", "count estimated"), rows)


def table3(speech):
    """PLDA from clusters of the training set; every pair of eval's segments is a trial."""
    run(f"{RECIPE} {speech}/train exp-train")
    source, true_labels = "scp:exp-train/ivector.scp", f"{speech}/train/utt2spk"
    count = len(set(read_labels(true_labels).values()))
    _, _, vectors, speakers = extracted(speech, "same device")
    pairs, rows = np.triu_indices(len(speakers), 1), []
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


SECTIONS = {section.__name__: section for section in (conditions, sizes, incremental, lctd, table3, ingredients)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
