"""Second voices, key-ups with no pause, and each speaker's exported audio."""

from dataclasses import replace

import numpy as np
import soundfile

from benchmarks.diarize import turns_of
from benchmarks.held_out import held_out
from benchmarks.measure import ROOT, run, show, start
from calibration.changes import by_speaker, exchange
from calibration.conditions import RATE
from calibration.speech import campplus
from calibration.talks import TESTING_SETS, embedded_talks, talk_folder
from spkclust.audio.samples import FULL_SCALE
from spkclust.diarize.changes import find_key_ups
from spkclust.diarize.recordings import label_subsegments
from spkclust.diarize.turns import with_confidences
from spkclust.export.speech_clips import ClipLimits, clean_spans
from spkclust.model.second_voice import TWO_VOICES
from spkclust.parallel import parallel_map

MODELS = {"CAM++": "campplus", "starter": "starter"}
SETS = ("eval", "emotions")
"""Those with clips of a second or more, of corpora that the model of speaker changes has not heard."""
DRAWS = 200
_NEAR_SECONDS = 0.3
_FRAME_SECONDS = 0.01


def _exchanges(pools, turns, condition, *, is_tight, count=DRAWS):
    def drawn(seed):
        rng = np.random.default_rng([turns, seed])
        return exchange(pools, rng, rng.permutation(len(pools))[:turns], condition, is_tight=is_tight)

    return list(parallel_map(drawn, range(count)))


def _share_marked(model, exchanges):
    found = parallel_map(lambda x: model.checking_voices().try_embedding([x.samples], RATE), exchanges)
    return f"{np.mean([getattr(x, 'second_voice', 0) >= TWO_VOICES for x in found]):.1%}"


def second_voice(speech):
    rows = []
    for name in SETS:
        pools = by_speaker(speech, name)
        kinds = [_exchanges(pools, turns, "clean", is_tight=x) for turns, x in ((2, False), (2, True), (1, False))]
        for title, kind in MODELS.items():
            rows.append((title, name, *(_share_marked(held_out(speech, kind, name).use(), x) for x in kinds)))
    show("Clips at 0.5 or more", ("model", "set", "two whole clips", "two, cut and levelled", "ordinary clips"), rows)


def second_voice_cost(speech):
    recipe = f"rm -rf timed; {ROOT}/recipes/cluster/run.sh --model {campplus(speech)} {speech}/eval timed"
    off, on = (run(f"{recipe} --second-voice {x}").seconds for x in ("false", "true"))
    show(
        "The cluster recipe on `eval`",
        ("without, s", "with, s", "more"),
        [(f"{off:.1f}", f"{on:.1f}", f"{on / off - 1:.0%}")],
    )


def _near(times, others):
    return [min(np.abs(np.subtract([np.inf, *others], x))) <= _NEAR_SECONDS for x in times]


def key_ups(speech):
    pools = by_speaker(speech, "eval")
    rows = []
    for condition in ("codec2", "clean"):
        several = _exchanges(pools, 4, condition, is_tight=True, count=DRAWS // 3)
        singles = _exchanges(pools, 1, condition, is_tight=True)
        for title, kind in MODELS.items():
            model = held_out(speech, kind, "eval").use()
            found, cuts = (
                list(parallel_map(lambda x, model=model: find_key_ups(model, x.samples, RATE), own))
                for own in (several, singles)
            )
            pairs = [(x.changes, own) for x, own in zip(several, found, strict=True)]
            shares = (
                [y for true, own in pairs for y in _near(true, own)],
                [y for true, own in pairs for y in _near(own, true)],
                list(map(bool, cuts)),
            )
            rows.append((title, condition, *(f"{np.mean(x):.1%}" for x in shares)))
    show("Exchanges of `eval`", ("model", "condition", "changes found", "cuts that are right", "single ones cut"), rows)


def _speaking(turns, frames):
    """(speakers, frames)"""
    names = sorted({x.speaker for x in turns})
    marks = np.zeros((len(names), frames), bool)
    for x in turns:
        marks[names.index(x.speaker), round(x.start / _FRAME_SECONDS) : round(x.end / _FRAME_SECONDS)] = True
    return marks


def _exported(speech, name, talk):
    """In frames: (the folders' speech that is their main speaker alone, all their speech, kept, all without overlap)"""
    path = talk_folder(speech, name, "testing") / "audio" / f"{talk.reference[0].recording}.flac"
    samples = FULL_SCALE * soundfile.read(path, dtype="float32")[0]
    labels, confidences = label_subsegments(talk.subsegments, talk.vectors, held_out(speech, "campplus", name).use())
    turns = with_confidences(turns_of(speech, talk, labels), talk.subsegments, labels, confidences)
    clips = []
    for turn in (x for x in turns if x.confidence >= ClipLimits().least_confidence):
        others = [(x.start, x.end) for x in turns if x.speaker != turn.speaker]
        own = samples[round(turn.start * RATE) : round(turn.end * RATE)]
        spans = clean_spans(own, RATE, turn.start, others, [], ClipLimits())
        clips += [replace(turn, start=start, end=end) for start, end in spans]
    frames = round(len(samples) / RATE / _FRAME_SECONDS) + 1
    truth, folders = _speaking(talk.reference, frames), _speaking(clips, frames)
    alone = truth & (truth.sum(axis=0) == 1)
    main = (folders.astype(int) @ alone.T).max(axis=1, initial=0).sum()
    return main, (folders & truth.any(axis=0)).sum(), (alone & folders.any(axis=0)).sum(), alone.sum()


def exported_audio(speech):
    talks = {x: embedded_talks(speech, x, "testing", "campplus", "pyannote") for x in TESTING_SETS}
    sums = [np.sum([_exported(speech, name, x) for x in own], axis=0) for name, own in talks.items()]
    sums = np.array([*sums, sum(sums)])
    shares = {"a folder's speech that is its main speaker": sums[:, 0] / sums[:, 1], "kept": sums[:, 2] / sums[:, 3]}
    rows = [(title, *(f"{x:.1%}" for x in own)) for title, own in shares.items()]
    show("Each speaker's audio, with CAM++", ("", *TESTING_SETS, "all talks"), rows)


SECTIONS = {x.__name__: x for x in (second_voice, key_ups, exported_audio, second_voice_cost)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
