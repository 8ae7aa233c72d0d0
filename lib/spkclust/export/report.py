"""One offline HTML page about a clustering: what it holds is worked out here, and drawn by assets/report.js."""

import base64
import json
import os
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np

from spkclust.arrays import Matrix, Vector, sum_by_label, unit_rows
from spkclust.audio.codecs import encode_mp3
from spkclust.audio.decoding import read_excerpts
from spkclust.cluster.agreement import average_purities
from spkclust.errors import InputError
from spkclust.export.clips import Clip
from spkclust.export.selection import Selection
from spkclust.export.voice_map import unit_square, voice_map
from spkclust.formats.keys import unescape_key
from spkclust.formats.streams import is_plain_file
from spkclust.parallel import map_in_workers
from spkclust.scoring.neighbours import exact_search
from spkclust.scoring.space import directions_of
from spkclust.state.forgotten import Stretch
from spkclust.state.recordings import playable_location, silenced

_SIDE_EXAMPLES = 6
_EXAMPLES = 2  # typical ones, and doubtful ones, for each speaker
_SECONDS_A_CLIP = 8  # on average; with the number of clips, this bounds the size of the page
_MOST_CLIP_SECONDS = 300


def asset(name: str, package: str = "spkclust.export") -> str:
    """A part of the pages: the review page uses parts.js and parts.css too."""
    return files(package).joinpath("assets", name).read_text("utf-8")


def encode_clip(samples: Vector, rate: int) -> str:
    """A clip as a data URL. MP3, because every browser plays it."""
    samples = samples.astype(np.float32)
    return (
        "data:audio/mpeg;base64,"
        + base64.b64encode(encode_mp3(0.8 * samples / np.abs(samples).max(initial=1), rate)).decode()
    )


def _shown(key: str) -> str:
    """The page is sent to others, so it names no folder of this computer, not even where a key is a whole path."""
    return os.path.basename(unescape_key(key)) if os.path.isabs(key) else unescape_key(key)


def _file_name(location: str) -> str:
    return os.path.basename(location) if is_plain_file(location) else ""


def _without_folders(message: str) -> str:
    return re.sub(r"""(?<![^\s'"(=])/[^:'"]*/""", "", message)


def _purity(clips: Sequence[Clip]) -> dict[str, float]:
    acp, asp = average_purities(np.array([x.speaker for x in clips]), np.array([x.label for x in clips]))
    return {"acp": acp, "asp": asp, "k": (acp * asp) ** 0.5, "num_speakers": len({x.speaker for x in clips})}


class Report:
    """The page for one clustering.

    Args:
        clips: in the order of the timeline.
        points: (clips, dim) of unit length.
    """

    def __init__(self, clips: Sequence[Clip], points: Matrix) -> None:
        self._clips = clips
        self._points = points
        self._locations = [clip.location for clip in clips]
        self._silences: dict[int, Sequence[Stretch]] = {}
        self._seconds = np.array([max(0, clip.segment.end - clip.segment.start) for clip in clips])
        labels, numbers = np.unique([clip.label for clip in clips], return_inverse=True)
        # The most talk first. Among equals, shorter labels first, so that 9 comes before 10.
        order = np.lexsort((np.char.str_len(labels), -np.bincount(numbers), -np.bincount(numbers, self._seconds)))
        self._clusters = clusters = np.argsort(order)[numbers]
        centres = unit_rows(sum_by_label(points, clusters, clusters.max() + 1))
        self._nearest = exact_search(centres, centres, 2)[1]
        cosines = np.einsum("nd,nd->n", points, centres[clusters])
        confidences = np.array([1 if clip.confidence is None else round(clip.confidence, 2) for clip in clips])
        order = np.lexsort((-cosines, -confidences, clusters))
        self._members = np.split(order, np.bincount(clusters).cumsum()[:-1])

    def _examples(self, cluster: int) -> tuple[list[int], list[int]]:
        members = self._members[cluster].tolist()
        return members[:_EXAMPLES], members[_EXAMPLES:][::-1][:_EXAMPLES]

    def wanted_audio(self, limit: int) -> list[int]:
        """The clips to embed: a typical one of every speaker, a doubtful one of each, and so on until all are in."""
        budget = max(limit * _SECONDS_A_CLIP, 3 * _MOST_CLIP_SECONDS)
        turns = []
        for members in self._members:
            places = np.arange(len(members))
            turns.append(np.minimum(2 * places, 2 * places[::-1] + 1))
        wanted = np.concatenate(self._members)[np.argsort(np.concatenate(turns), kind="stable")][:limit]
        return wanted[np.minimum(self._seconds[wanted], _MOST_CLIP_SECONDS).cumsum() <= budget].tolist()

    def relocate(self, number: int, location: str, silences: Sequence[Stretch]) -> None:
        self._locations[number] = location
        self._silences[number] = silences

    def encode_audio(self, limit: int, *, processes: bool = False) -> dict[int, str]:
        """The wanted clips as `render` takes them. Audio that cannot be read is a warning.

        For `processes`, see `map_in_workers`.
        """
        wanted: dict[str, list[int]] = {}
        for number in sorted(self.wanted_audio(limit), key=lambda number: self._clips[number].segment.start):
            wanted.setdefault(self._locations[number], []).append(number)

        def encode(location: str) -> dict[int, str]:
            cuts = (self._clips[number].segment for number in wanted[location])
            starts = [replace(x, end=min(x.end if x.end >= 0 else np.inf, x.start + _MOST_CLIP_SECONDS)) for x in cuts]
            try:
                return {
                    n: encode_clip(silenced(samples, rate, cut.start, self._silences.get(n, ())), rate)
                    for n, cut, (samples, rate) in zip(
                        wanted[location], starts, read_excerpts(location, starts), strict=True
                    )
                }
            except InputError as error:
                warnings.warn(f"{location}: {error}; its clips will not play", stacklevel=1)
                return {}

        encoded = map_in_workers(encode, filter(None, wanted), processes)
        return {number: url for urls in encoded for number, url in urls.items()}

    def _speaker(self, cluster: int) -> dict[str, Any]:
        clips = [self._clips[row] for row in self._members[cluster]]
        known = Counter(clip.speaker for clip in clips if clip.speaker)
        typical, doubtful = self._examples(cluster)
        return {
            "label": clips[0].label,
            "name": clips[0].name,
            "size": len(clips),
            "seconds": round(sum(max(0, clip.segment.end - clip.segment.start) for clip in clips), 1),
            "truth": [[_shown(name), count / known.total()] for name, count in known.most_common(1)],
            "nearest": next((int(x) for x in self._nearest[cluster] if x != cluster), None),
            "examples": self._members[cluster][:_SIDE_EXAMPLES].tolist(),
            "typical": typical,
            "doubtful": doubtful,
        }

    def render(self, audio: Mapping[int, str], skipped: Mapping[str, str]) -> str:
        """The page, with `audio` from `encode_clip` by clip number, and the reason for each skipped key."""
        sources = {x: number for number, x in enumerate(dict.fromkeys((x.recording, x.file) for x in self._clips))}
        known = [clip for clip in self._clips if clip.speaker]
        places = unit_square(voice_map(self._points, self._clusters))
        data = {
            "recordings": [[_shown(key), _file_name(location) or _shown(key)] for key, location in sources],
            "clips": [
                [
                    _shown(x.segment.key),
                    cluster,
                    sources[x.recording, x.file],
                    x.segment.start,
                    x.segment.end,
                    x.confidence,
                    x.heard,
                    *place,
                    x.words,
                ]
                for x, cluster, place in zip(self._clips, self._clusters.tolist(), places, strict=True)
            ],
            "speakers": [self._speaker(cluster) for cluster in range(len(self._members))],
            "purity": _purity(known) if known else None,
            "audio": dict(audio),
            "mostSeconds": _MOST_CLIP_SECONDS,
            "skipped": [[_shown(key), _without_folders(reason)] for key, reason in skipped.items()],
        }
        # With no "<" in it, no name can close the script element.
        text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
        return re.sub(
            r"\{\{([\w.]+)\}\}", lambda match: text if match[1] == "data" else asset(match[1]), asset("report.html")
        )


def state_report(selection: Selection, max_clips: int) -> str:
    """The page for a state, or a part of it, as it stands."""
    store = selection.store
    rows = sorted(range(len(selection.segments)), key=selection.place_in_time)
    segments = [selection.segments[row] for row in rows]
    said = selection.words()
    clips = [selection.clips[row]._replace(words=said.get(x.id, "")) for row, x in zip(rows, segments, strict=True)]
    report = Report(clips, directions_of(selection.vectors[rows], selection.scorer.backend, store.adaptation().origin))
    for row in report.wanted_audio(max_clips):  # a file that was replaced must not play under the old clip
        x = segments[row]
        report.relocate(row, playable_location(store, x) or "", store.forgotten().stretches_of(x.audio, x.side))
    return report.render(report.encode_audio(max_clips), selection.skipped())
