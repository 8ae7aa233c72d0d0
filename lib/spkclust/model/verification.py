"""Whether two recordings, or two folders of them, are one person."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy

from spkclust.audio.folders import files_of
from spkclust.cluster.given import query_log_odds
from spkclust.embed.embedding import Embedding
from spkclust.errors import InputError
from spkclust.model.folders import load_model
from spkclust.model.model import Model
from spkclust.model.naming import embed_named
from spkclust.scoring.profile import FALSE_ACCEPT_RATES
from spkclust.scoring.same_speaker import QUERY_LOG_PRIOR


@dataclass(frozen=True)
class Verification:
    """The answer of `verify_speaker`."""

    same: bool
    probability: float
    """That they are one person, if that was as likely as not before they were heard."""
    threshold: float
    """The least probability that is taken for the same."""
    second_voice: float = 0.0
    """The greatest chance of any one file that it holds two people."""


def verify_embeddings(
    model: Model, first: Sequence[Embedding], second: Sequence[Embedding], false_accept: float
) -> Verification:
    both = [*first, *second]
    scorer = model.scorer
    labels = np.repeat([0, 1], [len(first), len(second)])
    vectors = np.stack([x.vector for x in both])
    seconds = np.array([x.seconds for x in both])
    # Each side is asked about in turn, so that their order does not matter.
    each_way = [query_log_odds(vectors, x, 1, scorer, seconds=seconds, adapt=False)[0, 0] for x in (labels, 1 - labels)]
    probability = float(scipy.special.expit(np.mean(each_way) - QUERY_LOG_PRIOR))
    threshold = float(scipy.special.expit(scorer.profile.threshold_for(false_accept) - scorer.strictness))
    return Verification(probability >= threshold, probability, threshold, max(x.second_voice or 0 for x in both))


def verify_speaker(
    first: str | Path, second: str | Path, model: Model | str | Path | None = None, *, false_accept: float = 0.01
) -> Verification:
    """Whether two audio files, or folders of them, hold one person. Each must hold only one.

    Args:
        model: a model, or what `load_model` takes.
        false_accept: the share of pairs of different people that may be taken for the same.
    """
    least, most = FALSE_ACCEPT_RATES[[0, -1]]
    if not least <= false_accept <= most:
        raise InputError(f"--false-accept={false_accept:g} must lie between {least:g} and {most:g}")
    files = {str(path): files_of(Path(path)) for path in (first, second)}
    model = model if isinstance(model, Model) else load_model(model)
    embedded = embed_named(model, files)
    return verify_embeddings(model, [*embedded[str(first)].values()], [*embedded[str(second)].values()], false_accept)
