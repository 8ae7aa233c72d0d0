"""Diarization. Each corpus, and each meeting, is left out of all that was fitted for it."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import soundfile
from sklearn.metrics import roc_auc_score

from benchmarks.held_out import held_out
from benchmarks.measure import ROOT, run, show, start
from calibration.speech import campplus, campplus_for_sherpa
from calibration.talks import TESTING_SETS, embedded_talks, talk_folder
from calibration.turns import COLLAR, best_settings, true_labels
from spkclust import score_diarization
from spkclust.diarize.recordings import label_subsegments
from spkclust.diarize.turns import rebuild_turns
from spkclust.evaluate.purity import well_placed
from spkclust.formats.rttm import read_rttm
from spkclust.model import hub
from spkclust.model.naming import SURE

RECIPE = f"{ROOT}/recipes/diarize/run.sh --report=false"
SYSTEMS = {
    "CAM++": ("campplus", "pyannote"),
    "starter, no download": ("starter", "none"),
}
SETS = (*TESTING_SETS, "meetings")
HEADER = ("system", *TESTING_SETS, "all talks", "meetings")
SHERPA_THRESHOLDS = (0.5, 0.8)
SHERPA_METADATA = {
    "sample_rate": 16000,
    "window_size": 160000,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
}


@cache
def labelled(speech, name, kind="campplus", segmentation="pyannote"):
    """[(talk, {subsegment's key: label})]"""
    model = held_out(speech, kind, name).use()
    talks = embedded_talks(speech, name, "testing", kind, segmentation)
    return [(talk, label_subsegments(talk.subsegments, talk.vectors, model)[0]) for talk in talks]


def turns_of(speech, talk, labels):
    left_out = talk.reference[0].recording if talk.corpus == "AMI" else talk.corpus
    return rebuild_turns(talk.subsegments, labels, rules=best_settings(speech, left_out))


def score(reference, turns):
    """(whether the count is right, DER, seconds of speech)"""
    errors = score_diarization(reference, turns, collar=COLLAR)
    return len({x.speaker for x in turns}) == len({x.speaker for x in reference}), errors.der, errors.seconds


def cells(scores):
    """From those of each of the SETS. Talks have their mean DER, and meetings that of all their speech together."""
    *talks, meetings = map(np.array, scores)
    shown = [f"{x[:, 1].mean():.1%} ({x[:, 0].mean():.0%})" for x in (*talks, np.concatenate(talks))]
    return *shown, f"{np.average(meetings[:, 1], weights=meetings[:, 2]):.1%}"


def _scores(speech, relabel=lambda talk, labels: labels, system=()):
    return [
        [score(x.reference, turns_of(speech, x, relabel(x, labels))) for x, labels in labelled(speech, name, *system)]
        for name in SETS
    ]


def talks(speech):
    rows = [(title, *cells(_scores(speech, system=system))) for title, system in SYSTEMS.items()]
    rows.append(
        ("the true speaker for each of CAM++'s subsegments", *cells(_scores(speech, lambda talk, _: true_labels(talk))))
    )
    show("DER (and how often the count is right)", HEADER, rows)


def confidence(speech):
    """Of subsegments, in the talks and the meetings together."""
    rows = []
    for title, (kind, segmentation) in SYSTEMS.items():
        found = []
        for name in SETS:
            model = held_out(speech, kind, name).use()
            for talk in (x for x in embedded_talks(speech, name, "testing", kind, segmentation) if x.vectors):
                labels, chances = label_subsegments(talk.subsegments, talk.vectors, model)
                right = well_placed(*(np.array(list(x.values())) for x in (true_labels(talk), labels)))
                found += zip(right, chances.values(), strict=True)
        right, chances = np.array(found).T
        shares = (right.mean(), chances.mean(), np.mean(chances >= SURE), right[chances >= SURE].mean())
        rows.append((title, *(f"{x:.1%}" for x in shares), f"{roc_auc_score(right, chances):.2f}"))
    show("Confidence", ("system", "well placed", "mean", "at 0.9 or more", "of those, well placed", "AUC"), rows)


def hard_cases(speech):
    """With the packaged models, which were fitted on the corpora that these are made from."""
    if not Path("hard").exists():
        run(f"{sys.executable} {speech}/../tools/make-hard-talks.py hard")
    rows = []
    for reference in sorted(Path("hard").glob("*/ref.rttm")):
        run(f"rm -rf hard-exp; {RECIPE} --model {campplus(speech)} {reference.parent}/audio hard-exp")
        both = read_rttm(reference), read_rttm("hard-exp/rttm")
        rows.append((reference.parent.name, *(len({x.speaker for x in own}) for own in both), f"{score(*both)[1]:.1%}"))
    show("Hard conversations, with CAM++", ("case", "speakers", "found", "DER"), rows)


def _beside_sherpa(speech, folder, thresholds, models):
    """(system, seconds, DER)"""
    segmentation = onnx.load(hub.locate("pyannote", hub.SEGMENTATION_NETWORKS))
    onnx.helper.set_model_props(segmentation, {name: str(value) for name, value in SHERPA_METADATA.items()})
    onnx.save(segmentation, "segmentation.onnx")
    audio = folder / "audio"
    peer = f"{sys.executable} {ROOT}/tools/benchmarks/sherpa.py diarize {campplus_for_sherpa(speech)} segmentation.onnx"
    lines = {f"sherpa-onnx at {x}": f"{peer} {x} {audio} >found.rttm" for x in thresholds}
    for title, model in models.items():
        lines[title] = f"rm -rf timed; {RECIPE} --model {model} {audio} timed; cp timed/rttm found.rttm"
    reference = read_rttm(folder / "ref.rttm")
    return [
        (x, f"{run(line).seconds:.1f}", f"{score(reference, read_rttm('found.rttm'))[1]:.1%}")
        for x, line in lines.items()
    ]


def sherpa(speech):
    systems = {"CAM++": campplus(speech), "starter, no download": "starter"}
    rows = _beside_sherpa(speech, speech / "meetings", SHERPA_THRESHOLDS, systems)
    show("The meetings, from audio to RTTM", ("system", "seconds", "DER"), rows)


def speed(speech):
    """No DER is shown, since the recipe's packaged model was fitted on this corpus."""
    folder = talk_folder(speech, "wild-english", "testing")
    rows = _beside_sherpa(speech, folder, SHERPA_THRESHOLDS[:1], {"CAM++": campplus(speech)})
    show("The English talks, from audio to RTTM", ("system", "seconds"), [row[:2] for row in rows])


def one_file(speech):
    """The whole recipe with its report, from the shell."""
    run(f"rm -rf single; mkdir -p single/audio; cp {speech}/meetings/ref.rttm single")
    run(f"cp {min((speech / 'meetings' / 'audio').iterdir())} single/audio")
    models = {"CAM++": f"{campplus(speech)} --report=true"}
    runs = [_beside_sherpa(speech, Path("single"), SHERPA_THRESHOLDS[:1], models) for _ in range(5)]
    rows = [(own[0][0], np.median([float(x[1]) for x in own])) for own in zip(*runs, strict=True)]
    show("One file of 30 s; the median of 5", ("system", "seconds"), rows)


def _mean_der(reference, name):
    """The daily job calls a recording by its file's whole name."""
    turns = [replace(x, recording=Path(x.recording).stem) for x in read_rttm(name)]
    keys = {x.recording for x in reference}
    scores = [score(*([x for x in own if x.recording == key] for own in (reference, turns)))[1] for key in keys]
    return f"{np.mean(scores):.1%}"


def daily(speech):
    """The two ways from audio to speakers, with the packaged model: they are to agree."""
    rows = []
    for name in ("meetings", "eval"):
        folder, model = talk_folder(speech, name, "testing"), f"--model {campplus(speech)}"
        run(f"""rm -rf both both.db*; {RECIPE} {model} {folder}/audio both
            {ROOT}/recipes/daily/run.sh {model} --settle 0 {folder}/audio both.db >/dev/null
            export-state --overwrite --rttm=first.rttm both.db; recluster-state both.db
            export-state --overwrite --rttm=second.rttm both.db""")
        reference = read_rttm(folder / "ref.rttm")
        rows.append((name, *(_mean_der(reference, x) for x in ("both/rttm", "first.rttm", "second.rttm"))))
    show("Mean DER of the files", ("set", "diarize", "daily", "and re-clustered"), rows)


def long_recording(speech):
    """Four voices for an hour. Their talk comes round again and again, each time with other noise."""
    folder = talk_folder(speech, "librispeech", "fitting")
    reference = read_rttm(folder / "ref.rttm")
    casts = {x.recording: {y.speaker for y in reference if y.recording == x.recording} for x in reference}
    path = max((folder / f"audio/{key}.flac" for key in casts if len(casts[key]) == 4), key=lambda x: x.stat().st_size)
    talk = np.resize(soundfile.read(path, dtype="int16")[0], 16000 * 3600)
    soundfile.write("long.flac", talk // 2 + np.random.default_rng(0).integers(-30, 30, len(talk), np.int16), 16000)
    rows = []
    for title, model in {"CAM++": campplus(speech), "starter": "starter"}.items():
        cost = run(f"rm -rf long-exp; {RECIPE} --model {model} long.flac long-exp")
        rows.append((title, *cost.cells(), len({x.speaker for x in read_rttm("long-exp/rttm")})))
    show("An hour of four voices", ("model", "seconds", "MB", "speakers found"), rows)


SECTIONS = {
    section.__name__: section
    for section in (talks, confidence, hard_cases, sherpa, speed, one_file, daily, long_recording)
}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
