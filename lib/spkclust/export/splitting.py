"""Splitting a result's clips into parts that share no speaker, and finding the speakers that a split does share."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Labels, compact_labels, content_order
from spkclust.cluster.constraints import linked_groups
from spkclust.cluster.kinship import NEAR, assign_parts, kin_groups, near_clusters
from spkclust.errors import InputError
from spkclust.export.clips import Clip
from spkclust.export.selection import Selection
from spkclust.formats import manifests
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.state.given import given_labels

PARTS = ("test", "dev", "train")


def _same_value(values: list[Any]) -> Labels:
    """Pairs that link the rows of each value other than None."""
    firsts: dict[Any, int] = {}
    return np.array([(firsts.setdefault(x, row), row) for row, x in enumerate(values) if x is not None], int).reshape(
        -1, 2
    )


def _near_pairs(selection: Selection) -> Iterator[tuple[str, str, float]]:
    names, labels = np.unique([clip.label for clip in selection.clips], return_inverse=True)
    found = near_clusters(selection.vectors, labels, selection.scorer, seconds=selection.seconds)
    return ((*names[pair].tolist(), probability) for pair, probability in zip(*found, strict=True))


def split_clips(selection: Selection, test: float, dev: float, seed: int) -> dict[str, list[int]]:
    """The ids of each part's clips. Clusters, their near neighbours, copies and given labels each stay in one."""
    clips = selection.clips
    labels = compact_labels(np.array([clip.label for clip in clips]))
    shared: tuple[list[Any], ...] = (
        kin_groups(selection.vectors, labels, selection.scorer, seconds=selection.seconds).tolist(),
        [x.copy_of or x.segment.key for x in clips],
        [x.speaker for x in clips],
    )
    pairs = np.concatenate(list(map(_same_value, shared)))
    order = content_order(selection.vectors)  # so that the seed alone decides, and no key or row's place does
    groups = linked_groups(len(clips), np.argsort(order)[pairs])[np.argsort(order)]
    seconds = np.array([clip.segment.end - clip.segment.start for clip in clips])
    parts = assign_parts(compact_labels(groups), seconds, np.array([test, dev]), seed)[groups]
    ids = np.array([x.id for x in selection.segments])
    return {name: ids[parts == part].tolist() for part, name in enumerate(PARTS)}


def _data_of(clips: list[Clip]) -> DataFolder:
    """Each side of a file is a recording of its own, as Kaldi has it."""
    data = DataFolder({}, [], {})
    has_labels = any(x.speaker for x in clips)
    for x in clips:
        recording = f"{x.recording}-{x.channel}" if x.side else x.recording
        data.recordings[recording] = x.location
        data.sides |= {recording: x.side} if x.side else {}
        data.segments.append(Segment(x.segment.key, recording, x.segment.start, x.segment.end))
        data.speakers |= {x.segment.key: speaker} if (speaker := x.speaker if has_labels else x.label) else {}
    return data


def split_files(selection: Selection, ids: Mapping[str, list[int]]) -> Iterator[tuple[str, bytes]]:
    """The list `parts`, and for each part a Kaldi data folder and, if the result has one, its rows of the manifest."""
    part_of_id = {number: part for part in PARTS for number in ids[part]}
    parts = {x.key: part_of_id[x.id] for x in selection.segments if x.id in part_of_id}
    yield "parts", "".join(f"{key} {parts[key]}\n" for key in sorted(parts)).encode()
    data = _data_of(selection.clips)
    result = selection.result
    for part in PARTS:
        own = replace(data, segments=[x for x in data.segments if parts.get(x.key) == part])
        yield from ((f"{part}/{name}", content) for name, content in own.lists().items())
        if result and (manifest := result.manifest()):
            rows = manifest.lines((), partial(_cells_if_in, parts, part))
            yield part + Path(result.manifest_name or "").suffix, b"".join(rows)


def _cells_if_in(parts: dict[str, str], part: str, row: manifests.Row) -> tuple[()] | None:
    return () if parts.get(row.key) == part else None


def read_split(selection: Selection, source: str) -> dict[str, set[str]]:
    """Each key's parts: from a folder with a manifest or a folder for each, a list by key, or a column."""
    if not Path(source).is_dir():
        return {key: {part} for key, part in given_labels(selection.store, source).items()}
    by_file: dict[str, set[str]] = {}
    for clip in selection.clips:
        by_file.setdefault(clip.file, set()).add(clip.segment.key)
    known = {clip.segment.key for clip in selection.clips}
    parts: dict[str, set[str]] = {}
    for path in sorted(Path(source).iterdir()):
        if (path / "wav.scp").exists():
            keys = {segment.key for segment in DataFolder.read(path).segments}
        elif path.is_dir():
            keys = {key for file, own in by_file.items() if Path(file).is_relative_to(path.absolute()) for key in own}
        elif path.suffix.lower() in manifests.ENDINGS and path.stem in (*PARTS, "valid", "validation", "val", "eval"):
            if not path.stat().st_size:
                continue
            manifest = manifests.Manifest(path, selection.result.audio_column if selection.result else None)
            rows = (
                {x.key} if x.key in known else by_file.get(manifest.locate(x.audio) or "", set())
                for x in manifest.rows()
            )
            keys = set().union(*rows)
        else:
            continue
        for key in keys:
            parts.setdefault(key, set()).add(path.stem)
    return parts


def leaks_of(selection: Selection, parts: dict[str, set[str]]) -> list[dict[str, Any]]:
    """The speakers, and pairs that may be one, that are in several parts; the likeliest and largest first."""
    clips = selection.clips
    counts: dict[str, Counter[str]] = {clip.label: Counter() for clip in clips}
    examples: dict[str, dict[str, Clip]] = {clip.label: {} for clip in clips}
    for clip in sorted(clips, key=lambda x: x.confidence or 0):
        for part in parts.get(clip.segment.key, ()):
            counts[clip.label][part] += 1
            examples[clip.label][part] = clip
    if len({part for own in counts.values() for part in own}) < 2:
        raise InputError("the split puts this result's clips in fewer than two parts; are its keys the result's?")

    def leak(labels: list[str], probability: float) -> dict[str, Any]:
        shown = {part: clip.segment.key for label in labels for part, clip in examples[label].items()}
        total = dict(sum((counts[label] for label in labels), Counter()))
        return {
            "speakers": list(map(int, labels)),
            "probability": round(probability, 4),
            "clips": total,
            "examples": shown,
        }

    def surety(label: str) -> float:
        return sorted(1.0 if clip.confidence is None else clip.confidence for clip in examples[label].values())[-2]

    found = [leak([label], surety(label)) for label in counts if len(counts[label]) > 1]
    for first, second, probability in _near_pairs(selection):
        if probability >= NEAR and counts[first] and counts[second] and not counts[first] & counts[second]:
            found.append(leak([first, second], float(probability)))
    return sorted(found, key=lambda x: (-x["probability"], -sum(x["clips"].values())))
