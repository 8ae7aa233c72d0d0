"""Fits the packaged same-speaker model and the starters' profiles and, for benchmarks, one without each corpus."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from joblib import Parallel, delayed

from calibration.clips import fit_for_clips, trials_by_source, with_margins
from calibration.conversations import (
    confidence_trials_by_source,
    talk_trials_by_source,
    with_conversation,
    with_turn_confidence,
)
from calibration.sources import source_names
from calibration.speech import SETS, TEST_SETS, model_called, pack_of
from spkclust.backend.files import PROFILE_FILE
from spkclust.model.profiling import measure_profile
from spkclust.resources import SAME_SPEAKER_MODEL, STARTERS

TEST_CORPORA = sorted({SETS[name].corpus for name in TEST_SETS})
LEFT_OUT = [(corpus, embedders) for corpus in TEST_CORPORA for embedders in ((), tuple(STARTERS))]
"""CAM++ is in no fit. The starter is judged by models that have seen neither starter."""


def held_out_file(corpus, embedders):
    return Path("held-out", f"without {' and '.join([corpus, *embedders])}.npz")


def _kept(trials, corpus, embedders):
    """Their keys start with an embedder and a set."""
    return {x: own for x, own in trials.items() if x[0] not in embedders and SETS[x[1]].corpus != corpus}


def _with_margins_for(speech, model, embedder, corpus=None):
    return with_margins(speech, model, [x for x in source_names() if x[0] == embedder and SETS[x[1]].corpus != corpus])


def _finished(speech, model, talk_trials, corpus, embedders, seed):
    """A network that is not known gets Resemblyzer's margins, and a starter its own."""
    model = with_conversation(model, _kept(talk_trials, corpus, embedders), seed)
    return _with_margins_for(speech, model, "starter" if embedders else "resemblyzer", corpus)


def _write_starters_profiles(speech, model):
    for name, home in STARTERS.items():
        starter = model_called(speech, name)
        profile = measure_profile(pack_of(speech, name), starter.backend, _with_margins_for(speech, model, name))
        profile = replace(profile, embedder=starter.embedder.fingerprint, backend=starter.backend.fingerprint)
        (home / PROFILE_FILE).write_bytes(profile.to_bytes())


def fit_models(speech, seed=0):
    files = {(None, ()): SAME_SPEAKER_MODEL, **{x: held_out_file(*x) for x in LEFT_OUT}}
    trials = trials_by_source(speech, seed)
    models = Parallel(n_jobs=-1)(delayed(fit_for_clips)(speech, _kept(trials, *x), seed) for x in files)
    trials = talk_trials_by_source(speech, models[0], seed)
    each = delayed(_finished)
    models = Parallel(n_jobs=-1)(each(speech, model, trials, *x, seed) for model, x in zip(models, files, strict=True))
    trials = confidence_trials_by_source(speech, models[0], seed)
    for (left_out, path), model in zip(files.items(), models, strict=True):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(with_turn_confidence(model, _kept(trials, *left_out), seed).to_bytes())
    _write_starters_profiles(speech, models[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=lambda name: Path(name).absolute(), help="the labelled speech")
    parser.add_argument("work", type=Path, help="where vectors and the models for benchmarks are kept")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.work)
    fit_models(arguments.speech)
