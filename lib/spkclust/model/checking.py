"""How well an embedder tells the pack's speakers apart, and why a network does not."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from spkclust.arrays import Labels, Vector
from spkclust.embed.embedding import Embedder, Embedding
from spkclust.embed.network.embedder import FAMILIES, NetworkEmbedder
from spkclust.embed.pack import read_pack
from spkclust.errors import InputError
from spkclust.features.vad import NoSpeechError
from spkclust.scoring.measuring import CLEAN, KnownSpeech, measure_space, scored_pairs
from spkclust.settings import option_name

_LEAST_CLIPS = 100
_SENTENCE_SECONDS = 1.5
_USELESS_EER = 0.35
_DOUBTFUL_EER = 0.1  # the starter and Resemblyzer, which are far weaker than today's networks, are near this
_GAIN_OF_THE_RIGHT_FRONT_END = 2


def _embedding(embedder: Embedder, samples: Vector) -> Embedding | None:
    try:
        return embedder.embedding(samples, embedder.rate)
    except NoSpeechError:
        return None


def _known_speech(found: Mapping[int, Embedding | None], dim: int) -> KnownSpeech:
    """From the pack's rows, without those in which no speech was found."""
    pack = read_pack()
    heard = {row: x for row in sorted(found) if (x := found[row])}
    rows = np.array(list(heard), int)
    vectors = np.array([x.vector for x in heard.values()], np.float32).reshape(-1, dim)
    seconds = np.array([x.seconds for x in heard.values()], np.float32)
    return KnownSpeech(
        vectors, seconds, *(x[rows] for x in (pack.speakers, pack.corpora, pack.conditions, pack.originals))
    )


def embed_pack(embedder: Embedder, on_clip: Callable[[], object] = lambda: None) -> KnownSpeech:
    pack = read_pack()
    found = {}
    for row, embedding in pack.map(partial(_embedding, embedder), np.arange(len(pack.segments)), embedder.rate):
        on_clip()
        found[row] = embedding
    return _known_speech(found, embedder.dim)


def eer_of(scores: Vector, is_target: Labels) -> float:
    """A half where there is nothing to show it."""
    if is_target.all() or not is_target.any():
        return 0.5
    thresholds = np.unique(scores)
    misses = np.searchsorted(np.sort(scores[is_target]), thresholds) / is_target.sum()
    false_alarms = 1 - np.searchsorted(np.sort(scores[~is_target]), thresholds) / (~is_target).sum()
    return float(min(0.5, np.maximum(misses, false_alarms).min()))


def _sentence_eer(speech: KnownSpeech) -> float:
    speech = speech[(speech.conditions == CLEAN) & (speech.seconds >= _SENTENCE_SECONDS)]
    if len(speech.seconds) < _LEAST_CLIPS:
        return 0.5
    first, second, cosines = scored_pairs(measure_space(speech, None)[1])
    return eer_of(cosines, speech.speakers[first] == speech.speakers[second])


def _other_front_ends(embedder: NetworkEmbedder) -> list[dict[str, object]]:
    """The changes to try, of what the user has not set. With the mean subtracted, the samples' scale hardly shows."""
    own = embedder.front_end
    if embedder.takes_waveform:
        changes: list[dict[str, object]] = [{"normalize_samples": not own.normalize_samples}]
    else:
        changes = [*FAMILIES.values(), *({"subtract_mean": False, "normalize_samples": x} for x in (True, False))]
    changes = [{name: x for name, x in change.items() if getattr(own, name) != x} for change in changes]
    return [change for change in changes if change and embedder.overrides.keys().isdisjoint(change)]


def check_network(embedder: NetworkEmbedder, speech: KnownSpeech) -> None:
    """Refuses one that hardly tells the pack's speakers apart, or does so far better with another front end."""
    if (eer := _sentence_eer(speech)) < _DOUBTFUL_EER:
        return
    pack = read_pack()
    is_long = np.array([x.end - x.start >= _SENTENCE_SECONDS for x in pack.segments])
    rows = np.flatnonzero((pack.conditions == CLEAN) & is_long)
    changes = _other_front_ends(embedder)
    others = [embedder.with_front_end(replace(embedder.front_end, **change)) for change in changes]  # type: ignore[arg-type]
    each = dict(pack.map(lambda x: [_embedding(other, x) for other in others], rows, embedder.rate)) if others else {}
    tried = [
        (_sentence_eer(_known_speech({row: x[place] for row, x in each.items()}, embedder.dim)), change)
        for place, change in enumerate(changes)
    ]
    best, change = min(tried, key=lambda x: x[0], default=(1.0, {}))
    found = f"{embedder.network.path} has an equal error rate of {eer:.0%} on clean sentences"
    if best * _GAIN_OF_THE_RIGHT_FRONT_END < eer or best < _USELESS_EER <= eer:
        options = " and ".join(f"{option_name(name)}={str(x).lower()}" for name, x in change.items())
        raise InputError(
            f"{found}, and of {best:.0%} with another front end: put it in a folder with a file fbank.conf that sets "
            f"{options}"
        )
    if eer >= _USELESS_EER:
        raise InputError(
            f"{found}, so it hardly tells speakers apart. It may need another front end or sample rate, which a file "
            "fbank.conf in its folder can set, or be no trained speaker network"
        )
