"""Radio ids, review, audits and splits. Each set is judged by a same-speaker model that was fitted without its corpus."""

import numpy as np

from benchmarks.accuracy import ORDERS, clips_of, on_arrival
from benchmarks.measure import show, start
from spkclust.arrays import compact_labels
from spkclust.cluster.audit import audit_labels
from spkclust.cluster.kinship import Kinship
from spkclust.cluster.splits import better_split, draw_split
from spkclust.review.queue import Queue
from spkclust.state import Arrival, IncrementalClusterer, Store

ANSWERS = 40


def _wrong_for_some(speakers, share, rng):
    """That share of them becomes another of the speakers."""
    rows = rng.permutation(len(speakers))[: round(share * len(speakers))]
    changed = speakers.copy()
    changed[rows] = (speakers[rows] + rng.integers(1, speakers.max() + 1, len(rows))) % (speakers.max() + 1)
    return changed


def unit_ids(speech):
    clips = clips_of(speech, "eval", condition="codec2")
    speakers = compact_labels(clips.speakers)
    rng = np.random.default_rng(0)
    kinds = {
        "none": lambda: None,
        "right for 90%": lambda: 1 + _wrong_for_some(speakers, 0.1, rng),
        "random": lambda: 1 + rng.permutation(speakers),
    }
    rows = [
        (title, f"{np.mean([clips.k(on_arrival(clips, seed, units())[0]) for seed in range(ORDERS)]):.3f}")
        for title, units in kinds.items()
    ]
    show("K on arrival, `eval` through codec2", ("unit ids", "K"), rows)


def _reviewed(clips):
    """The labels after each answer. The oracle hears what the page offers first: each side's most typical clip."""
    arrivals = [Arrival(str(row), x, seconds=clips.seconds[row]) for row, x in enumerate(clips.vectors)]
    with Store(None) as store:
        clusterer = IncrementalClusterer(store, model=clips.model)
        clusterer.add_offline(arrivals)
        queue = Queue(store)
        for _ in range(ANSWERS):
            yield [x.speaker for x in store.segments()]
            for question in queue.unanswered(queue.all_questions(store.snapshot()), 1):
                first, second = (clips.speakers[int(side[0].key)] for side in queue.sides_of(question))
                queue.answer(question, first == second)
        yield [x.speaker for x in store.segments()]


def review(speech):
    rows = []
    for name in ("emotions", "wild-persian"):
        clips = clips_of(speech, name, "starter")
        first, *_, last = (clips.k(np.array(x)) for x in _reviewed(clips))
        rows.append((name, f"{first:.3f}", f"{last:.3f}", f"{(last - first) / (1 - first):.0%}"))
    show(f"{ANSWERS} answers, with the starter", ("set", "K before", "after", "of the gap removed"), rows)


def audit(speech):
    rows = []
    for name in ("wild-english", "eval"):
        clips = clips_of(speech, name)
        speakers = compact_labels(clips.speakers)
        shares = []
        for seed in range(10):
            given = _wrong_for_some(speakers, 0.03, np.random.default_rng(seed))
            flipped = set(np.flatnonzero(given != speakers).tolist())
            found = audit_labels(clips.vectors, compact_labels(given), clips.model.scorer, seconds=clips.seconds)
            top = {x.rows[0] for x in found[: len(flipped)] if x.kind == "clip"}
            shares.append(len(top & flipped) / len(flipped))
        rows.append((name, len(flipped), f"{np.mean(shares):.1%}"))
    show("The audit, with 3% of the labels flipped", ("set", "flipped", "in that many findings"), rows)


def split(speech):
    rows = []
    for name in ("wild-english", "wild-persian", "eval"):
        clips = clips_of(speech, name)
        scorer = clips.model.scorer
        kinship = Kinship.of(clips.vectors, clips.cluster().labels, scorer, seconds=clips.seconds)
        groups, points = kinship.groups, scorer.embeddings(clips.vectors).points
        found = []
        for seed in range(40):
            given = points, clips.seconds, np.array([0.1, 0.1])
            parts = better_split(*(draw_split(kinship, x, *given, seed=seed) for x in (groups, kinship.labels))).parts
            leaks = np.isin(clips.speakers[parts == 0], clips.speakers[parts == 2])
            found.append((clips.seconds[parts == 0].sum() / clips.seconds.sum(), leaks.mean()))
        rows.append((name, groups.max() + 1, *(f"{x:.1%}" for x in np.mean(found, axis=0))))
    show("Splits with the labels hidden", ("set", "groups", "in test", "of those, with their speaker in train"), rows)


SECTIONS = {section.__name__: section for section in (unit_ids, review, audit, split)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
