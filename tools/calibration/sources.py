"""The vectors that the same-speaker model is fitted on."""

from functools import cache

from calibration.conditions import MAIN_CONDITIONS
from calibration.embedders import REAL
from calibration.episodes import Source
from calibration.speech import SETS, TEST_SETS, known_speech, model_called, pack_of

_CONDITIONS = (*MAIN_CONDITIONS, "radio", "room", "devices")


def _conditions(embedder, name):
    return _CONDITIONS[: 1 if embedder == "starter-1" else None if name in TEST_SETS else 2]


@cache
def source_of(speech, embedder, name):
    corpus = SETS[name].corpus
    own = known_speech(speech, name, _conditions(embedder, name), embedder)
    return Source(embedder, corpus, own, pack_of(speech, embedder, corpus), model_called(speech, embedder).backend)


def source_names():
    """(embedder, set). The starters were trained on the sets in the other folders."""
    return [(x, name) for x in REAL for name in SETS if x == "resemblyzer" or SETS[name].folder in TEST_SETS]
