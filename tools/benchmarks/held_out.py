"""Models as the benchmarks use them: nothing in one has seen the embedder, or the corpus, that it is tested on."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from calibration.fit import fit_models, held_out_file
from calibration.speech import SETS, model_called, pack_of
from spkclust import Model
from spkclust.backend import Calibration
from spkclust.model.profiling import measure_profile
from spkclust.resources import SAME_SPEAKER_MODEL, STARTERS
from spkclust.scoring import same_speaker
from spkclust.scoring.same_speaker import SameSpeakerModel
from spkclust.state._sql import setup


@dataclass(frozen=True)
class HeldOut:
    _model: Model
    _same_speaker: SameSpeakerModel

    def use(self):
        """The model. Until the next call, its same-speaker model stands in for the packaged one."""
        same_speaker.packaged_model = lambda: self._same_speaker
        setup.packaged_profile = lambda _: None  # or a state would take the starter's own
        return self._model


def profiled(speech, kind, corpus, fitted, change=lambda pack: pack):
    model = model_called(speech, kind)
    profile = measure_profile(change(pack_of(speech, kind, corpus)), model.backend, fitted)
    return HeldOut(model.calibrated(Calibration(profile=profile.to_bytes())), fitted)


def fitted_without(speech, kind, corpus):
    """No same-speaker model has seen a meeting, so those get the packaged one."""
    path = held_out_file(corpus, tuple(STARTERS) if kind in STARTERS else ()) if corpus else SAME_SPEAKER_MODEL
    if not Path(path).exists():
        fit_models(speech)
    return SameSpeakerModel.from_bytes(path.read_bytes())


@cache
def held_out(speech, kind, name):
    corpus = SETS[name].corpus if name in SETS else None
    return profiled(speech, kind, corpus, fitted_without(speech, kind, corpus))
