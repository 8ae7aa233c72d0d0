"""Where labels are likeliest to be wrong, by the same-speaker model: for an audit, and for the review queue."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from spkclust.arrays import Labels, Matrix, Vector, compact_labels
from spkclust.cluster.ahc import Ahc, distinct_pairs
from spkclust.cluster.confidence import belonging
from spkclust.cluster.constraints import Constraints
from spkclust.cluster.counts import bisect, members_of
from spkclust.cluster.prepared import PreparedSet
from spkclust.parallel import map_blocks
from spkclust.scoring.same_speaker import Scorer
from spkclust.scoring.statistics import ClusterStatistics

LEAST_PROBABILITY = 0.01
_LABEL_LOG_ODDS = 2.0  # assumed: that a label is right, beyond what the model gives a near pair that has none
_PASSES = 3
_NEIGHBOURS = 3
_BLOCK_ROWS = 1 << 13


@dataclass(frozen=True)
class Finding:
    """A `clip` under the wrong label, two labels that are the `same` person, or a label that is `mixed` of two."""

    kind: str
    probability: float
    label: int
    other: int = -1
    """The label that is the same, or that the clip is likelier to have; -1 for none."""
    rows: tuple[int, ...] = ()
    """The clip, or the smaller part of a mixed label."""
    gain: float = 2.0
    """About what mending it adds to the sum of all the segments' purities."""


def clip_log_odds(ahc: Ahc, scorer: Scorer, labels: Labels) -> tuple[Vector, Labels]:
    """(that each segment's label is wrong, the label that it is likelier to have or -1)"""
    background = ahc.background(labels)
    members = background.members()
    rows = np.flatnonzero(np.bincount(labels)[labels] > 1)
    wrong = np.full(len(labels), -np.inf)
    rivals = np.full(len(labels), -1)
    if not len(rows):
        return wrong, rivals
    placed = background.place(ClusterStatistics.of_each(ahc.embeddings[rows]), labels[rows])
    nearest = placed.neighbours[:, 0]
    parts = map_blocks(lambda x: scorer.log_odds(background, placed[x], members[nearest[x]]), len(rows), _BLOCK_ROWS)
    elsewhere = np.where(nearest >= 0, np.concatenate(parts), -np.inf)
    wrong[rows] = np.logaddexp(0, elsewhere) - belonging(scorer, background, members, placed) - _LABEL_LOG_ODDS
    rivals[rows] = np.where(elsewhere > -1, nearest, -1)
    return wrong, rivals


def _without(ahc: Ahc, is_kept: Labels) -> Ahc:
    return replace(ahc, embeddings=ahc.embeddings[is_kept], constraints=Constraints.none(is_kept.sum()))


def _wrong_clips(ahc: Ahc, scorer: Scorer, labels: Labels) -> tuple[list[Finding], Labels]:
    """(the findings, which segments are not likely wrong)

    One wrong clip casts doubt on the rest of a small label, so each label's worst is set aside before those are judged.
    """
    is_kept = np.ones(len(labels), bool)
    wrong = np.zeros(len(labels))
    rivals = np.zeros(len(labels), int)
    for passes_left in reversed(range(_PASSES)):
        rows = np.flatnonzero(is_kept)
        wrong[rows], rivals[rows] = clip_log_odds(_without(ahc, is_kept), scorer, labels[rows])
        worst = np.array([rows[own[wrong[rows[own]].argmax()]] for own in members_of(labels[rows])])
        if not passes_left or wrong[worst].max() <= 0:
            break
        is_kept[worst[wrong[worst] > 0]] = False
    probabilities = scipy.special.expit(wrong)
    listed = np.flatnonzero(probabilities >= LEAST_PROBABILITY).tolist()
    return [Finding("clip", float(probabilities[x]), int(labels[x]), int(rivals[x]), (x,)) for x in listed], is_kept


def _whole_labels(ahc: Ahc, scorer: Scorer, labels: Labels, rows: Labels) -> list[Finding]:
    background = ahc.background(labels)
    members = background.members()
    sizes = np.bincount(labels)
    findings = []
    if len(pairs := distinct_pairs(members.neighbours[:, :_NEIGHBOURS])):
        same = scipy.special.expit(scorer.log_odds(background, members[pairs[:, 0]], members[pairs[:, 1]]))
        gains = 2 / (1 / sizes[pairs]).sum(axis=1)
        for probability, (first, second), gain in zip(same.tolist(), pairs.tolist(), gains.tolist(), strict=True):
            findings.append(Finding("same", probability, first, second, (), gain))
    cuts = {label: bisect(ahc.embeddings, own).smaller for label, own in enumerate(members_of(labels)) if len(own) > 3}
    if cuts := {label: smaller for label, smaller in cuts.items() if len(smaller) > 1}:
        parts = np.concatenate(list(cuts.values()))
        halves = ClusterStatistics.of(ahc.embeddings[parts], compact_labels(labels[parts]))
        two = scipy.special.expit(
            -belonging(scorer, background, members, background.place(halves, np.array(list(cuts))))
        )
        for (label, smaller), probability in zip(cuts.items(), two.tolist(), strict=True):
            gain = 2 * len(smaller) * (1 - len(smaller) / sizes[label])
            findings.append(Finding("mixed", probability, label, -1, tuple(rows[smaller].tolist()), gain))
    return [finding for finding in findings if finding.probability >= LEAST_PROBABILITY]


def audit_labels(vectors: Matrix, labels: Labels, scorer: Scorer, **known: Any) -> list[Finding]:
    """The likeliest first.

    Args:
        labels: (segments,) from 0, with none left out.
        known: `seconds` and the like, as for `cluster_speakers`.
    """
    prepared = PreparedSet.of(vectors, scorer, constraints=Constraints(labels), **known)
    clips, is_kept = _wrong_clips(prepared.ahc, scorer, prepared.given)
    whole = _whole_labels(_without(prepared.ahc, is_kept), scorer, prepared.given[is_kept], np.flatnonzero(is_kept))
    # Where two labels are one person, each of their clips is as near to the other, and that is no fault of its own.
    twins = {frozenset((x.label, x.other)) for x in whole if x.kind == "same" and x.probability > 0.5}
    clips = [x for x in clips if frozenset((x.label, x.other)) not in twins]
    rows_of_item = members_of(prepared.items)
    findings = [replace(x, rows=(row,)) for x in clips for row in rows_of_item[x.rows[0]].tolist()]
    findings += [replace(x, rows=tuple(row for item in x.rows for row in rows_of_item[item].tolist())) for x in whole]
    return sorted(findings, key=lambda finding: -finding.probability)
