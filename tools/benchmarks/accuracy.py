"""Accuracy on real speech. Each set is judged by a model and a profile that were made without its corpus."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import HDBSCAN
from sklearn.metrics import roc_auc_score

from benchmarks.held_out import HeldOut, fitted_without, held_out, profiled
from benchmarks.measure import run, show, start
from benchmarks.speech_sets import RECIPE, extracted
from calibration.conditions import CONDITIONS, MAIN_CONDITIONS
from calibration.speech import SETS, TEST_SETS, embedded
from spkclust import cluster_speakers
from spkclust.arrays import compact_labels, unit_rows
from spkclust.cluster.agreement import k_value
from spkclust.cluster.counts import members_of
from spkclust.cluster.online import PosteriorRule
from spkclust.cluster.rules import Clues, Context
from spkclust.embed.embedding import Embedding
from spkclust.evaluate.purity import well_placed
from spkclust.model.naming import SURE
from spkclust.model.verification import verify_embeddings
from spkclust.scoring.space import directions_of
from spkclust.state import Arrival, IncrementalClusterer, Questions, Store

MODELS = {"CAM++": "campplus", "starter": "starter"}
ORDERS = 3  # one order differs from the next by 0.03 on the sets with few speakers
DRAWS = 30
FIVE_SETS = TEST_SETS[:5]
"""Those that are tested in every condition."""
HEADER = (*FIVE_SETS, "mean")


@dataclass(frozen=True)
class Clips:
    """The clips of a set that have a vector, and the speakers of those that were skipped."""

    judge: HeldOut
    vectors: np.ndarray
    seconds: np.ndarray
    speakers: np.ndarray
    skipped: np.ndarray

    @property
    def model(self):
        return self.judge.use()

    def __getitem__(self, rows):
        return Clips(self.judge, self.vectors[rows], self.seconds[rows], self.speakers[rows], self.skipped[:0])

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
def clips_of(speech, name, kind="campplus", condition="clean"):
    table = embedded(speech, name, condition, kind)
    heard = table["seconds"] > 0
    columns = (table[column][heard] for column in ("vectors", "seconds", "speakers"))
    return Clips(held_out(speech, kind.removesuffix("-float32"), name), *columns, table["speakers"][~heard])


def five_sets(speech, kind="campplus", condition="clean"):
    return [clips_of(speech, name, kind, condition) for name in FIVE_SETS]


def seven_sets(speech, kind="campplus", condition="clean"):
    return [clips_of(speech, name, kind, condition) for name in TEST_SETS]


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


def _with_no_model(clips):
    clips.judge.use()
    return clips.k(cluster_speakers(clips.vectors, seconds=clips.seconds).labels)


def everyday(speech):
    rows = []
    for title, kind in MODELS.items():
        sets = seven_sets(speech, kind)
        rows += [(title, *with_counts(sets)), ("with no model named", *with_mean(map(_with_no_model, sets)))]
        rows.append(("best threshold", *with_mean(max(_linkage_sweep(x)) for x in sets)))
    show("K with no count and no tuning", ("", *TEST_SETS, "mean"), rows)


def disguised(speech):
    """CAM++ with its output turned, scaled and shifted."""
    rng = np.random.default_rng(0)
    turn, shift = np.linalg.qr(rng.standard_normal((192, 192)))[0], 20 * rng.standard_normal(192)

    def changed(x):
        return replace(x, vectors=(7 * x.vectors @ turn + shift).astype(np.float32))

    def k_of(name):
        corpus = SETS[name].corpus
        judge = profiled(speech, "campplus", corpus, fitted_without(speech, "campplus", corpus), changed)
        return replace(changed(clips_of(speech, name)), judge=judge).k()

    show("K of CAM++ in disguise", (*TEST_SETS, "mean"), [with_mean(map(k_of, TEST_SETS))])


def arrival(speech):
    rows = [
        (
            title,
            *with_mean(np.mean([x.k(on_arrival(x, n)[0]) for n in range(ORDERS)]) for x in seven_sets(speech, kind)),
        )
        for title, kind in MODELS.items()
    ]
    show("K on arrival", ("", *TEST_SETS, "mean"), rows)


def _linkage_sweep(clips):
    tree = linkage(directions_of(clips.vectors, clips.model.backend), "average", "cosine")
    return [clips.k(fcluster(tree, distance, "distance")) for distance in np.arange(0.1, 1, 0.01)]


def conditions(speech):
    rows = []
    for condition in CONDITIONS:
        sets = five_sets(speech, "campplus", condition)
        best = with_mean(max(_linkage_sweep(x)) for x in sets)
        cells = (f"{ours} / {theirs}" for ours, theirs in zip(with_mean(map(Clips.k, sets)), best, strict=True))
        rows.append((condition, *cells))
    show("K with CAM++: ours / average linkage at its best threshold", ("condition", *HEADER), rows)


def rounding(speech):
    exact, rounded = (five_sets(speech, kind) for kind in ("campplus-float32", "campplus"))
    cosines = [np.vecdot(unit_rows(x.vectors), unit_rows(y.vectors)) for x, y in zip(exact, rounded, strict=True)]
    cells = [f"{x:.4f}" for x in (np.concatenate(cosines).mean(), np.quantile(np.concatenate(cosines), 0.01))]
    scores = [with_mean(map(Clips.k, sets))[-1] for sets in (exact, rounded)]
    show("CAM++ in 8 bits", ("mean K in float32", "in 8 bits", "mean cosine", "1st percentile"), [[*scores, *cells]])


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
    for condition in MAIN_CONDITIONS:
        cells = []
        for title, kind in MODELS.items():
            found = [(x, x.cluster()) for x in five_sets(speech, kind, condition)]
            right = np.concatenate([well_placed(x.speakers, own.labels) for x, own in found])
            chances = np.concatenate([own.confidences for _, own in found])
            sure = chances >= SURE
            cells += [f"{sure.mean():.1%}", f"{right[sure].mean():.1%}", f"{roc_auc_score(right, chances):.2f}"]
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


def _long_clips(clips, rows, count):
    """Each is the mean of several short ones, as a clip of about 10 s would be."""
    parts = np.array_split(rows, count)
    return [Embedding(unit_rows(clips.vectors[x]).mean(axis=0), clips.seconds[x].sum()) for x in parts]


def _is_identified(clips, people, channel):
    """For each of the people, with seven clips stored and one asked about."""
    length = np.linalg.norm(clips.vectors, axis=1).mean()
    heard = [[Embedding(length * unit_rows(unit_rows(x.vector) + channel), x.seconds) for x in own] for own in people]
    arrivals = [
        Arrival(f"{n}-{m}", x.vector, seconds=x.seconds) for n, own in enumerate(heard) for m, x in enumerate(own[1:])
    ]
    with Store(None) as store:
        IncrementalClusterer(store, model=clips.model).add_offline(arrivals, np.arange(len(people)).repeat(7) + 1)
        found = [Questions(store, clips.model).identify(own[0])[0] for own in heard]
    return [x.speaker == number and x.chance >= SURE for number, x in enumerate(found, 1)]


def shared_channel(speech):
    """Ten people of `eval`, with one direction added to all their vectors that the profile does not know."""
    rng = np.random.default_rng(0)
    clips = clips_of(speech, "eval", condition="narrowband")
    members = [rows for rows in clips.members() if len(rows) >= 24]
    cells = []
    for strength in (0, 0.5, 0.9):
        found = []
        for _ in range(10):
            people = [_long_clips(clips, members[x], 8) for x in rng.permutation(len(members))[:10]]
            found += _is_identified(clips, people, strength * unit_rows(rng.standard_normal(clips.vectors.shape[1])))
        cells.append(f"{np.mean(found):.0%}")
    show(
        "Known by identify-speaker, among ten people on one channel", ("8 kHz", "and 0.5 more", "and 0.9 more"), [cells]
    )


def on_one_channel(speech):
    """The five sets, each with one direction added to all its vectors."""
    rng = np.random.default_rng(0)

    def k_of(clips, strength):
        channel = strength * unit_rows(rng.standard_normal(clips.vectors.shape[1]))
        lengths = np.linalg.norm(clips.vectors, axis=1, keepdims=True)
        return replace(clips, vectors=(lengths * unit_rows(clips.vectors / lengths + channel)).astype(np.float32)).k()

    rows = [(strength, *with_mean(k_of(x, strength) for x in five_sets(speech))) for strength in (0.5, 0.9)]
    show("K with CAM++ on a channel that the profile does not know", ("strength", *HEADER), rows)


def thousand_each(speech):
    """Ten speakers of `eval`. A clip is one's mean, with noise of the set's covariance within speakers."""
    rows = []
    for title, kind in MODELS.items():
        rng = np.random.default_rng(0)
        clips = clips_of(speech, "eval", kind)
        members = clips.members()
        residuals = np.concatenate([clips.vectors[x] - clips.vectors[x].mean(axis=0) for x in members])
        axes = np.linalg.qr(residuals / len(residuals) ** 0.5, "r")
        cells = []
        for _ in range(3):
            means = np.array([clips.vectors[members[x]].mean(axis=0) for x in rng.permutation(len(members))[:10]])
            speakers = np.arange(10).repeat(1000)
            vectors = (means[speakers] + rng.standard_normal((len(speakers), len(axes))) @ axes).astype(np.float32)
            crowd = Clips(clips.judge, vectors, np.full(len(speakers), clips.seconds.mean()), speakers, speakers[:0])
            cells.append(with_counts([crowd])[0])
        rows.append((title, *cells))
    show("K of ten speakers with a thousand clips each", ("model", "first draw", "second", "third"), rows)


def trained(speech):
    """An i-vector model that `--train` makes of `train`."""
    run(f"{RECIPE} --train {speech}/train {speech}/eval trained")
    fitted = fitted_without(speech, "starter", SETS["eval"].corpus)
    cells = []
    for name in ("eval", "mixed"):
        clips = extracted(speech, name, "trained/model")
        HeldOut(clips.model, fitted).use()
        cells.append(clips.summary(clips.cluster().labels))
    show("K (clusters) with a trained model", ("eval", "mixed devices"), [cells])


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
        disguised,
        arrival,
        conditions,
        rounding,
        small_groups,
        confidence,
        naming,
        verification,
        shared_channel,
        on_one_channel,
        thousand_each,
        trained,
        scale,
        peers,
    )
}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
