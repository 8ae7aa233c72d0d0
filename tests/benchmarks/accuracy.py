"""K and confidence on real speech, with the starter and with CAM++, and beside other clustering methods."""

import time
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import HDBSCAN, AgglomerativeClustering
from sklearn.metrics import roc_auc_score
from spectralcluster import RefinementOptions, SpectralClusterer, configs

from benchmarks.measure import show, start
from benchmarks.speech_sets import EVERYDAY, SPOILERS, campplus, extracted, models
from spkclust import cluster_speakers
from spkclust.arrays import unit_rows
from spkclust.evaluate.purity import well_placed
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.records import Arrival
from spkclust.state.store import Store

FIVE = (*EVERYDAY, "eval")
ORDERS = 10  # one order differs from the next by 0.03 on the sets with few speakers
DRAWS = 10


def with_means(values):
    """Of the five sets: each, the mean of the everyday four, and that of all."""
    return [f"{x:.3f}" for x in (*values, np.mean(values[:4]), np.mean(values))]


def on_arrival(clips, seed):
    """(labels, confidences) as first given by an empty state, to clips that come in a random order."""
    order = np.random.default_rng(seed).permutation(len(clips.vectors))
    arrivals = [Arrival(str(row), clips.vectors[row], seconds=clips.seconds[row]) for row in order]
    with Store(None) as store:
        answers = [x for batch in IncrementalClusterer(store, model=clips.model).add(arrivals) for x in batch]
    return np.array([(x.speaker, x.confidence) for x in answers])[np.argsort(order)].T


def everyday(speech):
    rows = []
    for title, model in models(speech).items():
        sets = [extracted(speech, name, model) for name in FIVE]
        labels = [clips.cluster().labels for clips in sets]
        online = [np.mean([x.purity(on_arrival(x, seed)[0]).k for seed in range(ORDERS)]) for x in sets]
        rows += [
            (title, "K", *with_means([clips.purity(x).k for clips, x in zip(sets, labels, strict=True)])),
            (title, "clusters", *(x.max() + 1 for x in labels), "", ""),
            (title, "skipped", *(len(x.skipped) for x in sets), "", ""),
            (title, "K on arrival", *with_means(online)),
            (title, "K, vectors alone", *with_means([x.purity(cluster_speakers(x.vectors).labels).k for x in sets])),
        ]
    show("No count and no tuning", ("model", "", *FIVE, "everyday mean", "mean"), rows)


def conditions(speech):
    rows = [
        (name, *(x.summary(x.cluster().labels) for x in (extracted(speech, name, m) for m in models(speech).values())))
        for name in ("eval", "mixed", *SPOILERS)
    ]
    show("`eval`, spoilt: K (clusters)", ("condition", *models(speech)), rows)


def _tripling_change(clips):
    tripled = clips[np.tile(np.arange(len(clips.vectors)), 3)]
    return abs(tripled.purity(tripled.cluster().labels).k - replace(clips, skipped=()).purity(clips.cluster().labels).k)


def _odd_sets(speech, model):
    rng, sets = np.random.default_rng(0), [extracted(speech, name, model) for name in FIVE]
    english, members = sets[0], sets[0].members()
    strangers = (english[[rng.choice(members[x]) for x in rng.permutation(len(members))[:50]]] for _ in range(DRAWS))
    counts = [clips.cluster().labels.max() + 1 for clips in strangers]
    yield "clusters for one clip each of 50 speakers", f"{np.mean(counts):.1f} ({min(counts)} to {max(counts)})"
    yield "largest change in K when every clip is there three times", f"{max(map(_tripling_change, sets)):.3f}"
    for name, clips in zip(FIVE, sets, strict=True):
        whole = [clips[rows].cluster().labels.max() == 0 for rows in clips.members() if len(rows) > 1]
        yield f"one speaker alone gives one cluster: {name}", f"{np.mean(whole):.0%}"
    for count in (2, 5):
        draws = [
            clips[np.concatenate([clips.members()[x] for x in rng.permutation(len(clips.members()))[:count]])]
            for clips in sets
            for _ in range(DRAWS)
        ]
        yield (
            f"mean K of {count} speakers of one set",
            f"{np.mean([x.purity(x.cluster().labels).k for x in draws]):.3f}",
        )


def odd_sets(speech):
    starter, network = (dict(_odd_sets(speech, model)) for model in models(speech).values())
    show("Strangers, copies and few speakers", ("", *models(speech)), [(x, starter[x], network[x]) for x in starter])


def confidence(speech):
    figure, rows = Figure((5, 4.5), layout="constrained"), []
    axis = figure.subplots()
    axis.plot([0, 1], [0, 1], color="grey", lw=1)
    for title, model in models(speech).items():
        sets = [extracted(speech, name, model) for name in EVERYDAY]
        results = {
            title: [(x.labels, x.confidences) for x in (clips.cluster() for clips in sets)],
            f"{title}, on arrival": [on_arrival(clips, 0) for clips in sets],
        }
        for name, found in results.items():
            right = np.concatenate([well_placed(x.speakers, own[0]) for x, own in zip(sets, found, strict=True)])
            chances = np.concatenate([own[1] for own in found])
            shares = (right.mean(), np.mean(chances >= 0.9), right[chances >= 0.9].mean())
            rows.append((name, f"{roc_auc_score(right, chances):.3f}", *(f"{x:.1%}" for x in shares)))
            bins = np.digitize(chances, [0.3, 0.5, 0.7, 0.8, 0.9, 0.97])
            filled = [bins == x for x in np.flatnonzero(np.bincount(bins) >= 20)]
            axis.plot([chances[x].mean() for x in filled], [right[x].mean() for x in filled], "o-", label=name)
    axis.set(xlabel="confidence", ylabel="share that is well placed")
    axis.legend()
    figure.savefig("reliability.png", dpi=100)
    show(
        "Confidence, everyday sets pooled",
        ("model", "AUC", "well placed", "at 0.9 or more", "of those, well placed"),
        rows,
    )


def scale(speech):
    scales = (0.25, 0.35, 0.45, 0.6, 0.7, 0.8, 0.9, 1.0)
    rows = [
        (title, name, *(extracted(speech, name, model).cluster(x).labels.max() + 1 for x in scales))
        for title, model in models(speech).items()
        for name in ("wild-persian", "eval")
    ]
    show("Clusters at each --scale", ("model", "set", *map(str, scales)), rows)


def _hdbscan(points, size=5):
    """What it calls noise counts as clusters of one."""
    labels = HDBSCAN(min_cluster_size=size, copy=True).fit_predict(points)
    return np.where(labels < 0, -1 - np.arange(len(labels)), labels) + len(labels)


def _average_linkage(points, distance=0.5):
    return AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=distance).fit_predict(
        points
    )


def _spectral(points, share=0.95):
    steps = [x for x in configs.ICASSP2018_REFINEMENT_SEQUENCE if x.name != "GaussianBlur"]  # clips have no order
    options = RefinementOptions(p_percentile=share, refinement_sequence=steps)
    return SpectralClusterer(min_clusters=2, max_clusters=120, refinement_options=options).predict(points)


PEERS = {
    "HDBSCAN": (_hdbscan, (2, 3, 5, 8, 12, 20)),
    "average linkage": (_average_linkage, np.arange(0.35, 0.86, 0.025)),
    "SpectralCluster": (_spectral, (0.9, 0.95, 0.98)),
}


def peers(speech):
    sets = [extracted(speech, name, campplus(speech)) for name in FIVE]

    def timed(title, method):
        begun, labels = time.perf_counter(), list(map(method, sets))
        seconds = time.perf_counter() - begun
        return title, *with_means([x.purity(own).k for x, own in zip(sets, labels, strict=True)]), f"{seconds:.1f}"

    rows = [timed("spkclust", lambda clips: clips.cluster(contours=None).labels)]
    for name, (method, settings) in PEERS.items():
        rows.append(timed(f"{name}, defaults", lambda clips, method=method: method(unit_rows(clips.vectors))))
        sweep = np.array([[x.purity(method(unit_rows(x.vectors), value)).k for x in sets] for value in settings])
        best = sweep.mean(axis=1).argmax()
        rows.append((f"{name}, the best one setting ({settings[best]:.3g})", *with_means(sweep[best]), ""))
        rows.append((f"{name}, the best for each set", *with_means(sweep.max(axis=0)), ""))
    show("K on the same CAM++ vectors", ("method", *FIVE, "everyday mean", "mean", "seconds"), rows)


SECTIONS = {section.__name__: section for section in (everyday, conditions, odd_sets, confidence, scale, peers)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
