"""Finds the settings for rebuilding turns. The meetings count as much as all the fitting talks together.

Each subsegment has its true speaker, so the settings depend on no embedder.
"""

import argparse
import os
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from calibration.conversations import LabelledTalk
from calibration.talks import FITTING_SETS, embedded_talks
from spkclust import score_diarization
from spkclust.diarize.settings import TurnSettings
from spkclust.diarize.turns import rebuild_turns

GRID = [TurnSettings(*x) for x in product((0.9, 1.4, 2), (0.4, 0.9, 1.4), (0.08, 0.15, 0.22), (0.2, 0.35), (1.2, 1.5))]
GRID = [x for x in GRID if x.interrupted_seconds < x.bridged_seconds]  # or a reply would lie inside another's turn
COLLAR = 0.25


def true_labels(talk):
    keys = [x.segment.key for x in talk.subsegments if x.segment.key in talk.vectors]
    return dict(zip(keys, map(str, LabelledTalk.of(talk).shares.argmax(axis=1)), strict=True))


def _errors(talk):
    """For each of the settings, (seconds of error, seconds of speech)."""
    labels = true_labels(talk)
    found = (rebuild_turns(talk.subsegments, labels, rules=rules) for rules in GRID)
    scores = (score_diarization(talk.reference, turns, collar=COLLAR) for turns in found)
    return [(x.der * x.seconds, x.seconds) for x in scores]


@cache
def _table(speech):
    talks = [
        x
        for name in (*FITTING_SETS, "meetings")
        for x in embedded_talks(speech, name, "fitting", "resemblyzer", "pyannote")[:: 1 if name == "meetings" else 2]
    ]
    talks = [x for x in talks if max(turn.end - turn.start for turn in x.reference) > 4 * COLLAR]
    if not Path("turn-errors.npy").exists():
        np.save("turn-errors.npy", Parallel(n_jobs=-1)(map(delayed(_errors), talks)))
    return talks, np.load("turn-errors.npy")


def best_settings(speech, left_out=None):
    """Without the corpus, or the one meeting, that is called `left_out`."""
    talks, errors = _table(speech)
    is_kept = np.array([left_out not in (x.corpus, x.reference[0].recording) for x in talks])
    is_meeting = np.array([x.corpus == "AMI" for x in talks])
    rates = (np.divide(*errors[is_kept & rows].sum(axis=0).T) for rows in (is_meeting, ~is_meeting))
    return GRID[np.argmin(sum(rates))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=lambda name: Path(name).absolute(), help="the labelled speech")
    parser.add_argument("work", type=Path, help="where vectors are kept")
    arguments = parser.parse_args()
    os.chdir(arguments.work)
    Path("turn-errors.npy").unlink(missing_ok=True)
    print(f"for lib/spkclust/diarize/settings.py: {best_settings(arguments.speech)}")
