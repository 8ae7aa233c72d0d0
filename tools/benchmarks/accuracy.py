"""Accuracy on real speech. Each set is judged by a same-speaker model that was fitted without its corpus."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import HDBSCAN
from sklearn.metrics import roc_auc_score

from benchmarks.measure import show, start
from calibration.conditions import CONDITIONS, MAIN_CONDITIONS
from calibration.fit import held_out
from calibration.speech import TEST_SETS, embedded, model_called, unrounded
from spkclust import Model, cluster_speakers
from spkclust.arrays import compact_labels, unit_rows
from spkclust.cluster.agreement import k_value
from spkclust.cluster.counts import members_of
from spkclust.cluster.online import PosteriorRule
from spkclust.cluster.rules import Clues, Context
from spkclust.embed.embedding import Embedding
from spkclust.evaluate.purity import well_placed
from spkclust.model.naming import SURE
from spkclust.model.verification import verify_embeddings
from spkclust.state import Arrival, IncrementalClusterer, Store

MODELS = {"CAM++": "campplus", "starter": "starter"}
ORDERS = 3  # one order differs from the next by 0.03 on the sets with few speakers
DRAWS = 30
HEADER = (*TEST_SETS, "mean")


@dataclass(frozen=True)
class Clips:
    """The clips of a set that have a vector, and the speakers of those that were skipped."""

    model: Model
    vectors: np.ndarray
    seconds: np.ndarray
    speakers: np.ndarray
    skipped: np.ndarray

    def __getitem__(self, rows):
        return Clips(self.model, self.vectors[rows], self.seconds[rows], self.speakers[rows], self.skipped[:0])

    def members(self):
        return members_of(compact_labels(self.speakers))

    def embeddings(self, rows):
        return [Embedding(self.vectors[row], self.seconds[row]) for row in rows]

    def cluster(self, scale=None):
        calibration = self.model.calibration.with_scale(scale)
        return cluster_speakers(self.vectors, self.model.backend, calibration=calibration, seconds=self.seconds)

    def k(self, labels=None):
        """Of the default clustering, or of these labels. Each skipped clip counts as a cluster of its own."""
        labels = self.cluster().labels if labels is None else labels
        return k_value(np.append(self.speakers, self.skipped), np.append(labels, -1 - np.arange(len(self.skipped))))


@cache
def five_sets(speech, kind="campplus", condition="clean", *, is_exact=False):
    def clips(name):
        table = embedded(speech, name, condition, unrounded(kind) if is_exact else kind)
        model = model_called(speech, kind)
        calibration = held_out(speech, kind, name)
        heard = table["seconds"] > 0
        backend = model.backend and replace(model.backend, calibration=calibration)
        columns = (table[column][heard] for column in ("vectors", "seconds", "speakers"))
        return Clips(replace(model, backend=backend, calibration=calibration), *columns, table["speakers"][~heard])

    return list(map(clips, TEST_SETS))


def with_mean(values, form=".3f"):
    values = list(values)
    return [format(x, form) for x in (*values, np.mean(values))]


def with_counts(sets):
    labels = [clips.cluster().labels for clips in sets]
    cells = with_mean(map(Clips.k, sets, labels))
    return [f"{cell} ({own.max() + 1})" for cell, own in zip(cells, labels, strict=False)] + cells[-1:]


def on_arrival(clips, seed, units=None):
    """(labels, confidences) as first given by an empty state, to clips that come in a random order."""
    order = np.random.default_rng(seed).permutation(len(clips.vectors))
    units = [None] * len(order) if units is None else units.tolist()
    arrivals = [Arrival(str(row), clips.vectors[row], seconds=clips.seconds[row], unit=units[row]) for row in order]
    with Store(None) as store:
        answers = [x for batch in IncrementalClusterer(store, model=clips.model).add(arrivals) for x in batch]
    return np.array([(x.speaker, x.confidence) for x in answers])[np.argsort(order)].T


def everyday(speech):
    rows = []
    unknown = [held_out(speech, "generic", name) for name in TEST_SETS]
    for title, kind in MODELS.items():
        sets = five_sets(speech, kind)
        alone = (x.k(cluster_speakers(x.vectors, calibration=own).labels) for x, own in zip(sets, unknown, strict=True))
        rows += [(title, *with_counts(sets)), ("vectors alone", *with_mean(alone))]
    show("K with no count and no tuning", ("", *HEADER), rows)


def arrival(speech):
    rows = [
        (title, *with_mean(np.mean([x.k(on_arrival(x, n)[0]) for n in range(ORDERS)]) for x in five_sets(speech, kind)))
        for title, kind in MODELS.items()
    ]
    show("K on arrival", ("", *HEADER), rows)


def _linkage_sweep(clips):
    tree = linkage(clips.vectors, "average", "cosine")
    return [clips.k(fcluster(tree, distance, "distance")) for distance in np.arange(0.1, 0.9, 0.01)]


def conditions(speech):
    rows = []
    for condition in CONDITIONS:
        sets = five_sets(speech, "campplus", condition)
        best = with_mean(max(_linkage_sweep(x)) for x in sets)
        cells = (f"{ours} / {theirs}" for ours, theirs in zip(with_mean(map(Clips.k, sets)), best, strict=True))
        rows.append((condition, *cells, with_mean(map(Clips.k, five_sets(speech, "starter", condition)))[-1]))
    show("K with CAM++: ours / average linkage at its best threshold", ("condition", *HEADER, "starter's mean"), rows)


def _half_of_each(first, second):
    return np.where(np.random.default_rng(0).random((len(first), 1)) < 0.5, first, second)


def _k_of_draws(clips):
    """The least change can move the K of a set with few speakers, so it is also averaged over draws of its clips."""
    draws = (np.random.default_rng(seed).random(len(clips.vectors)) < 0.9 for seed in range(6))
    return np.mean([clips[rows].k() for rows in draws])


def rounding(speech):
    exact = [x for condition in CONDITIONS for x in five_sets(speech, "campplus", condition, is_exact=True)]
    rounded = [x for condition in CONDITIONS for x in five_sets(speech, "campplus", condition)]
    pairs = list(zip(exact, rounded, strict=True))
    mixed = [replace(x, vectors=_half_of_each(x.vectors, y.vectors)) for x, y in pairs]
    rows = []
    for title, sets in {"float32": exact, "8 bits": rounded, "half of each": mixed}.items():
        scores = [x.k() for x in sets]
        means = map(np.mean, (scores[: len(TEST_SETS)], scores, list(map(_k_of_draws, sets))))
        rows.append((title, *(f"{x:.4f}" for x in means)))
    show("Mean K with CAM++", ("vectors", "clean", "all conditions", "all conditions, draws of 90%"), rows)
    cosines = np.concatenate([(unit_rows(x.vectors) * unit_rows(y.vectors)).sum(axis=1) for x, y in pairs])
    cells = [f"{x:.4f}" for x in (cosines.mean(), np.quantile(cosines, 0.01), cosines.min())]
    show("Cosine of a clip's two vectors", ("mean", "1st percentile", "least"), [cells])


def _groups(clips, count, rng):
    members = [rows for rows in clips.members() if count > 1 or len(rows) > 1]
    return (clips[np.concatenate([members[x] for x in rng.permutation(len(members))[:count]])] for _ in range(DRAWS))


def small_groups(speech):
    rows = []
    for (title, kind), condition in ((x, y) for x in MODELS.items() for y in MAIN_CONDITIONS[:2]):
        rng = np.random.default_rng(0)
        sets = five_sets(speech, kind, condition)
        scores = [np.mean([x.k() for clips in sets for x in _groups(clips, count, rng)]) for count in (1, 2, 4)]
        members = sets[0].members()
        singles = (sets[0][[rng.choice(members[x]) for x in rng.permutation(len(members))[:50]]] for _ in range(DRAWS))
        counts = [x.cluster().labels.max() + 1 for x in singles]
        rows.append((title, condition, *with_mean(scores), f"{np.mean(counts):.1f} ({min(counts)} to {max(counts)})"))
    show("K of random groups", ("model", "condition", "1", "2", "4", "mean", "clusters of 50 different people"), rows)


def confidence(speech):
    figure = Figure((5, 4.5), layout="constrained")
    rows = []
    axis = figure.subplots()
    axis.plot([0, 1], [0, 1], color="grey", lw=1)
    for condition in CONDITIONS:
        cells = []
        for title, kind in MODELS.items():
            found = [(x, x.cluster()) for x in five_sets(speech, kind, condition)]
            right = np.concatenate([well_placed(x.speakers, own.labels) for x, own in found])
            chances = np.concatenate([own.confidences for _, own in found])
            sure = chances >= SURE
            cells += [f"{sure.mean():.1%}", f"{right[sure].mean():.1%}", f"{roc_auc_score(right, chances):.2f}"]
            if condition in MAIN_CONDITIONS:
                bins = np.digitize(chances, [0.3, 0.5, 0.7, 0.8, 0.9, 0.97])
                filled = [bins == x for x in np.flatnonzero(np.bincount(bins) >= 20)]
                points = ([values[x].mean() for x in filled] for values in (chances, right))
                axis.plot(*points, "o-", label=f"{title}, {condition}")
        rows.append((condition, *cells))
    axis.set(xlabel="confidence", ylabel="share that is well placed")
    axis.legend()
    figure.savefig("reliability.png", dpi=100)
    columns = (f"{title}: {x}" for title in MODELS for x in ("at 0.9 or more", "of those, well placed", "AUC"))
    show("Confidence, the five sets pooled", ("condition", *columns), rows)


def _trials(clips, enrolled, rng):
    """(rows of one speaker, up to 5 more of theirs, 20 of others), for random speakers with enough clips."""
    members = [rows for rows in clips.members() if len(rows) > enrolled]
    for number in rng.integers(len(members), size=DRAWS):
        own = rng.permutation(members[number])
        others = rng.permutation(np.flatnonzero(clips.speakers != clips.speakers[own[0]]))
        yield own[:enrolled], own[enrolled:][:5], others[:20]


def _is_named(clips, known, rows):
    rule = PosteriorRule(clips.model.backend, clips.model.calibration)
    rule.load(clips.vectors[known], np.ones(len(known), int), None, Context(clips.seconds[known]))
    return [rule.decide(clips.vectors[x], Clues(clips.seconds[x]), is_query=True).posteriors[1] >= SURE for x in rows]


def _is_accepted(clips, known, rows):
    return [verify_embeddings(clips.model, clips.embeddings(known), clips.embeddings([x]), 0.01).same for x in rows]


def _pass_rates(speech, title, passes, enrolled):
    rows = []
    for (name, kind), condition in ((x, y) for x in MODELS.items() for y in MAIN_CONDITIONS):
        rng = np.random.default_rng(0)
        rates = []
        for clips in five_sets(speech, kind, condition):
            found = [
                [np.mean(passes(clips, known, x)) for x in asked] for known, *asked in _trials(clips, enrolled, rng)
            ]
            rates.append(np.mean(found, axis=0))
        true, false = (with_mean(x, ".1%") for x in zip(*rates, strict=True))
        rows.append((name, condition, *map(" / ".join, zip(true, false, strict=True))))
    show(f"{title}: true clips / impostors", ("model", "condition", *HEADER), rows)


def naming(speech):
    _pass_rates(speech, "Named, with three clips of one speaker enrolled", _is_named, 3)


def verification(speech):
    _pass_rates(speech, "Accepted by verify-speaker, one clip against one", _is_accepted, 1)


def scale(speech):
    scales = (0.25, 0.35, 0.45, 0.6, 0.8, 1.0)
    rows = [
        (title, *(five_sets(speech, kind)[-1].cluster(x).labels.max() + 1 for x in scales))
        for title, kind in MODELS.items()
    ]
    show("Clusters in eval at each --scale", ("model", *map(str, scales)), rows)


def _hdbscan_sweep(clips):
    """What it calls noise counts as clusters of one."""
    found = (HDBSCAN(size, copy=True).fit_predict(unit_rows(clips.vectors)) for size in (2, 3, 5, 8, 12, 20))
    return [clips.k(np.where(x < 0, x.max() + 1 + np.arange(len(x)), x)) for x in found]


def peers(speech):
    rows = []
    for condition in MAIN_CONDITIONS:
        sets = five_sets(speech, "campplus", condition)
        sweeps = [np.array(list(map(sweep, sets))) for sweep in (_linkage_sweep, _hdbscan_sweep)]
        best = (value for x in sweeps for value in (x.mean(axis=0).max(), x.max(axis=1).mean()))
        rows.append((condition, *(f"{x:.3f}" for x in (np.mean([clips.k() for clips in sets]), *best))))
    columns = (f"{peer}, {x}" for peer in ("average linkage", "HDBSCAN") for x in ("one setting", "one for each set"))
    show("Mean K on the same CAM++ vectors", ("condition", "spkclust", *columns), rows)


SECTIONS = {
    section.__name__: section
    for section in (
        everyday,
        arrival,
        conditions,
        rounding,
        small_groups,
        confidence,
        naming,
        verification,
        scale,
        peers,
    )
}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
