"""The page saved as a report, with its data and audio in it or, for long recordings, in a folder beside it."""

import base64
import json
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from spkclust.arrays import Matrix, Vector, sum_by_label, unit_rows
from spkclust.audio.codecs import encode_mp3
from spkclust.audio.decoding import read_excerpts
from spkclust.audio.samples import FULL_SCALE
from spkclust.cluster.agreement import average_purities
from spkclust.errors import InputError
from spkclust.export import page
from spkclust.export.clips import Clip
from spkclust.export.listening import RATE, Listening
from spkclust.export.selection import Selection
from spkclust.export.voice_map import unit_square, voice_map
from spkclust.formats.keys import unescape_key
from spkclust.formats.streams import is_plain_file
from spkclust.parallel import map_in_workers, parallel_map, waiting_batches
from spkclust.scoring.neighbours import exact_search
from spkclust.state.forgotten import Stretch
from spkclust.state.recordings import playable_location, silenced
from spkclust.state.records import StoredSegment

_SECONDS_A_CLIP = 8  # on average; with the number of clips, this bounds the size of the page
_MOST_CLIP_SECONDS = 300
_MOST_SECONDS_WITHIN = 1200  # of whole recordings; with more, the page would be slow to open
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; media-src data: file: 'self'"
_COLUMNS = (
    "id title speaker recording file start end confidence heard offset x y rank talkgroup unit confirmed copy isTurn "
    "secondVoice"
)


def _data_url(mp3: bytes) -> str:
    """MP3, because every browser plays it."""
    return f"data:audio/mpeg;base64,{base64.b64encode(mp3).decode()}"


def encode_clip(samples: Vector, rate: int) -> str:
    samples = samples.astype(np.float32)
    return _data_url(encode_mp3([0.8 * samples / np.abs(samples).max(initial=1)], rate))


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
        clips: in order of time.
        points: (clips, dim) of unit length.
        stored: the same clips, where they are a state's.
    """

    def __init__(self, clips: Sequence[Clip], points: Matrix, stored: Sequence[StoredSegment] = ()) -> None:
        self._stored = stored
        self.recordings: dict[str, dict[str, Any]] = {}
        """By key, those that are shown whole, as the page takes them."""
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

    def wanted_audio(self, limit: int) -> list[int]:
        """The clips to embed: a typical one of every speaker, a doubtful one of each, and so on until all are in."""
        budget = max(limit * _SECONDS_A_CLIP, 3 * _MOST_CLIP_SECONDS)
        turns = []
        for members in self._members:
            places = np.arange(len(members))
            turns.append(np.minimum(2 * places, 2 * places[::-1] + 1))
        wanted = np.concatenate(self._members)[np.argsort(np.concatenate(turns), kind="stable")]
        wanted = wanted[[self._clips[row].recording not in self.recordings for row in wanted]][:limit]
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
        others = (self._clips[self._members[x][0]].label for x in self._nearest[cluster] if x != cluster)
        return {
            "speaker": clips[0].label,
            "name": clips[0].name,
            "called": clips[0].called,
            "truth": next(
                (f"{_shown(name)} ({count / known.total():.0%})" for name, count in known.most_common(1)), None
            ),
            "nearest": next(others, None),
        }

    def _rows(self) -> Iterator[list[Any]]:
        places = unit_square(voice_map(self._points, self._clusters))
        ranks = np.argsort(np.concatenate(self._members)).tolist()
        for row, x in enumerate(self._clips):
            own = self._stored[row] if self._stored else None
            whole = self.recordings.get(x.recording)
            yield [
                *(row, _shown(x.segment.key), x.label, whole and whole["key"], _file_name(x.file)),
                *(
                    x.segment.start,
                    x.segment.end,
                    x.confidence,
                    x.heard,
                    page.utc_offset(x.heard),
                    *places[row],
                    ranks[row],
                ),
                *((own.talkgroup, own.unit, own.confirmed, bool(own.copy_of)) if own else (None, None, 0, 0)),
                *(bool(whole), x.second_voice),
            ]

    def render(self, audio: Mapping[int, str], skipped: Mapping[str, str]) -> str:
        """The page, with `audio` from `encode_clip` by clip number, and the reason for each skipped key."""
        known = [clip for clip in self._clips if clip.speaker]
        data = {
            "overview": {
                "purity": _purity(known) if known else None,
                "recordings": len(self.recordings),
                "recording": next((x["key"] for x in self.recordings.values()), None),
                "hasTimes": bool(self._stored),
                "hasCalls": any(x.talkgroup or x.is_saved for x in self._stored),
                "zone": page.zone_name(),
            },
            "recordings": list(self.recordings.values()),
            "columns": _COLUMNS.split(),
            "clips": list(self._rows()),
            "speakers": [self._speaker(cluster) for cluster in range(len(self._members))],
            "audio": dict(audio),
            "mostSeconds": _MOST_CLIP_SECONDS,
            "skipped": [[_shown(key), _without_folders(reason)] for key, reason in skipped.items()],
        }
        # With no "<" in it, no name can close the script element.
        text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
        return page.html(
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n<style>{page.asset("page.css")}</style>',
            f'<script id="data" type="application/json">{text}</script>\n<script>{page.script("saved")}</script>',
        )


def _sounds_within(report: Path) -> dict[str, str]:
    """The MP3s in an earlier report, in base64, by the name that their samples give them."""
    text = report.read_text("utf-8", "replace") if report.is_file() else ""
    return dict(re.findall(r'"sound":"(\w+)","audio":"data:audio/mpeg;base64,([A-Za-z0-9+/]+=*)"', text))


def _mp3_of(listening: Listening, kept: Path, within: Mapping[str, str]) -> bytes | None:
    """Encoding takes most of a report's time, so what an earlier one has in it or beside it is used again."""
    try:
        if listening.name in within:
            return base64.b64decode(within[listening.name])
        if kept.is_file():
            return kept.read_bytes()
        decoded_ahead = waiting_batches(listening.blocks(), 16)
        return encode_mp3((x / FULL_SCALE for batch in decoded_ahead for x in batch), RATE)
    except InputError as error:
        warnings.warn(f"{listening.sides[0].location}: {error}; it will not play", stacklevel=1)
        return None


def _add_recordings(
    report: Report, selection: Selection, segments: list[StoredSegment], path: Path | None
) -> Iterator[tuple[Path, bytes]]:
    """Yields the files of their audio. Without the report's path, they get none."""
    store = selection.store
    rows = {x.id: row for row, x in enumerate(segments)}
    whole = {x.recording for x in segments if x.is_turn} | store.transcribed().keys()
    turns: dict[str, list[StoredSegment]] = {}
    for x in (x for x in segments if x.recording in whole):
        turns.setdefault(x.recording or "", []).append(x)
    for number, (key, own) in enumerate(turns.items(), 1):
        runs = page.runs_of_words(store, own, is_filtered=selection.is_filtered)
        report.recordings[key] = {
            "key": str(number),
            "title": _shown(key),
            "length": store.length_of(own[0].audio) or max(x.end or 0 for x in own),
            "speakers": len({x.speaker for x in own}),
            "turns": len(own),
            "runs": [run | {"turn": rows.get(run["turn"])} for run in runs],
            "sound": None,
            "audio": None,
        }
    if not path:
        return
    folder = path.with_name(f"{path.stem}-audio")
    sounds = {key: sound for key, own in turns.items() if (sound := Listening.of(store, own))}
    is_within = sum(x.seconds for x in sounds.values()) <= _MOST_SECONDS_WITHIN
    paths = {key: folder / f"{x.name}.mp3" for key, x in sounds.items()}
    within = _sounds_within(path) if sounds else {}
    encoded = parallel_map(lambda key: _mp3_of(sounds[key], paths[key], within), sounds)
    for key, mp3 in zip(sounds, encoded, strict=True):
        if mp3 and is_within:
            report.recordings[key] |= {"sound": sounds[key].name, "audio": _data_url(mp3)}
        elif mp3:
            report.recordings[key]["audio"] = quote(os.fsencode(f"{folder.name}/{paths[key].name}"))
            yield paths[key], mp3


def report_files(selection: Selection, path: Path, max_clips: int) -> Iterator[tuple[Path, bytes]]:
    """For a state, or a part of it, as it stands. The page comes last."""
    store = selection.store
    rows = sorted(range(len(selection.segments)), key=selection.place_in_time)
    segments = [selection.segments[row] for row in rows]
    points = selection.scorer.embeddings(selection.vectors[rows], origin=store.adaptation().origin).points
    report = Report([selection.clips[row] for row in rows], points, segments)
    yield from _add_recordings(report, selection, segments, path if max_clips else None)
    for row in report.wanted_audio(max_clips):  # a file that was replaced must not play under the old clip
        x = segments[row]
        report.relocate(row, playable_location(store, x) or "", store.forgotten().stretches_of(x.audio, x.side))
    yield path, report.render(report.encode_audio(max_clips), selection.skipped()).encode()
