"""One offline HTML page about a clustering: what it holds is worked out here, and drawn by report.html."""

import base64
import io
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np

from spkclust.arrays import Labels, Matrix, Vector, sum_by_label, unit_rows
from spkclust.cluster.neighbours import exact_search
from spkclust.evaluate.purity import score_purity
from spkclust.kaldi.data import Segment

_MAP_LANDMARKS = 1200
_EXAMPLES = 2  # typical ones, and doubtful ones, for each speaker
_CLIP_RATE = 16000
_CLIP_SECONDS = 6


@dataclass(frozen=True)
class Clip:
    segment: Segment
    location: str
    label: str
    confidence: float | None = None
    speaker: str | None = None
    """The true one, where it is known."""


def voice_map(points: Matrix, clusters: Labels, *, seed: int = 0) -> Matrix:
    """(points, 2) by t-SNE on a sample; the other points go among their nearest neighbours in it."""
    rng = np.random.default_rng(seed)
    # The sample takes each cluster's first member, then each one's second, and so on.
    order = np.lexsort((rng.random(len(points)), clusters))
    turns = np.arange(len(points)) - np.searchsorted(clusters[order], clusters[order])
    landmarks = order[np.argsort(turns, kind="stable")[:_MAP_LANDMARKS]]
    if len(np.unique(points[landmarks], axis=0)) < 5 or points.shape[1] < 2:
        return np.column_stack([clusters, np.arange(len(points)) % 3]).astype(float)
    from sklearn.manifold import TSNE

    perplexity = min(20, (len(landmarks) - 1) / 3)
    placed = TSNE(perplexity=perplexity, max_iter=400, random_state=seed).fit_transform(points[landmarks])
    scores, nearest = exact_search(points, points[landmarks], 3)
    weights = np.exp(20 * (scores - scores[:, :1]))[:, :, None]
    places = (weights * placed[nearest]).sum(axis=1) / weights.sum(axis=1)
    places += rng.standard_normal(places.shape) * 0.004 * np.ptp(placed)
    places[landmarks] = placed
    return places


def encode_clip(samples: Vector, rate: int) -> str:
    """The start of a clip as a data URL. MP3, because every browser plays it."""
    import soundfile

    from spkclust.audio.samples import resample

    samples = resample(samples[: _CLIP_SECONDS * rate], rate, _CLIP_RATE)
    file = io.BytesIO()
    soundfile.write(file, 0.8 * samples / np.abs(samples).max(initial=1), _CLIP_RATE, format="MP3")
    return "data:audio/mpeg;base64," + base64.b64encode(file.getvalue()).decode()


class Report:
    """Args:
    clips: in the order of the timeline.
    points: (clips, dim) of unit length.
    """

    def __init__(self, clips: Sequence[Clip], points: Matrix) -> None:
        self._clips, self._points = clips, points
        sizes = Counter(clip.label for clip in clips)
        # Shorter labels first, so that among equal sizes 9 comes before 10.
        ranks = {x: rank for rank, x in enumerate(sorted(sizes, key=lambda x: (-sizes[x], len(x), x)))}
        self._clusters = clusters = np.array([ranks[clip.label] for clip in clips])
        centres = unit_rows(sum_by_label(points, clusters, clusters.max() + 1))
        likeness = np.einsum("nd,nd->n", points, centres[clusters])
        confidences = np.array([1 if clip.confidence is None else round(clip.confidence, 2) for clip in clips])
        order = np.lexsort((-likeness, -confidences, clusters))
        self._members = np.split(order, np.bincount(clusters).cumsum()[:-1])

    def _examples(self, cluster: int) -> tuple[list[int], list[int]]:
        members = self._members[cluster].tolist()
        return members[:_EXAMPLES], members[_EXAMPLES:][::-1][:_EXAMPLES]

    def wanted_audio(self, limit: int) -> list[int]:
        """The clips to embed: a typical one of every speaker before a doubtful one of any."""
        examples = [self._examples(cluster) for cluster in range(len(self._members))]
        turns = (kinds[kind][turn : turn + 1] for turn in range(_EXAMPLES) for kind in (0, 1) for kinds in examples)
        return [row for rows in turns for row in rows][:limit]

    def _speaker(self, cluster: int) -> dict[str, Any]:
        clips = [self._clips[row] for row in self._members[cluster]]
        known = Counter(clip.speaker for clip in clips if clip.speaker)
        typical, doubtful = self._examples(cluster)
        return {
            "label": clips[0].label,
            "size": len(clips),
            "seconds": round(sum(clip.segment.end - clip.segment.start for clip in clips), 1),
            "truth": [[name, count / known.total()] for name, count in known.most_common(1)],
            "typical": typical,
            "doubtful": doubtful,
        }

    def render(self, audio: Mapping[int, str], skipped: Mapping[str, str]) -> str:
        """The page, with `audio` from `encode_clip` by clip number, and the reason for each skipped key."""
        places = voice_map(self._points, self._clusters)
        places = (places - places.min(axis=0) + 1e-9) / (np.ptp(places, axis=0) + 2e-9)
        locations = {location: number for number, location in enumerate(dict.fromkeys(x.location for x in self._clips))}
        known = [clip for clip in self._clips if clip.speaker]
        data = {
            "files": list(locations),
            "clips": [
                [x.segment.key, cluster, locations[x.location], x.segment.start, x.segment.end, x.confidence, *place]
                for x, cluster, place in zip(
                    self._clips, self._clusters.tolist(), places.astype(float).round(4).tolist(), strict=True
                )
            ],
            "speakers": [self._speaker(cluster) for cluster in range(len(self._members))],
            "purity": vars(score_purity([x.speaker for x in known], [x.label for x in known])) if known else None,
            "audio": dict(audio),
            "skipped": list(skipped.items()),
        }
        # With no "<" in it, no name can close the script element.
        text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
        return files(__package__).joinpath("report.html").read_text("utf-8").replace("{{data}}", text)
