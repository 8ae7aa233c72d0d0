"""Splitting a result's clips into parts that share no speaker, and finding the speakers that a split does share."""

from collections import Counter
from collections.abc import Iterator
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
from spkclust.formats import manifests
from spkclust.formats.ownership import writing_into
from spkclust.formats.streams import open_output, write_bytes
from spkclust.kaldi.data import LISTS, DataFolder
from spkclust.results.audit import given_labels
from spkclust.results.folder import Result

PARTS = ("test", "dev", "train")


def _same_value(values: list[Any]) -> Labels:
    """Pairs that link the rows of each value other than None."""
    firsts: dict[Any, int] = {}
    return np.array([(firsts.setdefault(x, row), row) for row, x in enumerate(values) if x is not None], int).reshape(
        -1, 2
    )


def _near_pairs(result: Result, clips: list[Clip]) -> Iterator[tuple[str, str, float]]:
    names, labels = np.unique([clip.label for clip in clips], return_inverse=True)
    found = near_clusters(result.vectors_of(clips), labels, result.model.scorer, seconds=result.seconds_of(clips))
    return ((*names[pair].tolist(), probability) for pair, probability in zip(*found, strict=True))


def split_clips(result: Result, clips: list[Clip], test: float, dev: float, seed: int) -> dict[str, str]:
    """The part of each clip. Clusters, their near neighbours, copies and given labels each stay in one."""
    labels = compact_labels(np.array([clip.label for clip in clips]))
    shared: tuple[list[Any], ...] = (
        kin_groups(result.vectors_of(clips), labels, result.model.scorer, seconds=result.seconds_of(clips)).tolist(),
        [x.copy_of or x.segment.key for x in clips],
        [x.speaker for x in clips],
    )
    pairs = np.concatenate(list(map(_same_value, shared)))
    order = content_order(result.vectors_of(clips))  # so that the seed alone decides, and no key or row's place does
    groups = linked_groups(len(clips), np.argsort(order)[pairs])[np.argsort(order)]
    seconds = np.array([clip.segment.end - clip.segment.start for clip in clips])
    parts = assign_parts(compact_labels(groups), seconds, np.array([test, dev]), seed)[groups]
    return {clip.segment.key: PARTS[part] for clip, part in zip(clips, parts, strict=True)}


def write_split(result: Result, parts: dict[str, str], folder: Path, *, overwrite: bool = False) -> None:
    """The list `parts`, and for each part a Kaldi data folder and, if the result has one, its rows of the manifest."""
    ending = Path(result.manifest[0]).suffix if result.manifest else None
    names = [
        "parts",
        *(f"{part}/{name}" for part in PARTS for name in LISTS),
        *(f"{x}{ending}" for x in PARTS if ending),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    speakers = result.data.speakers or {clip.segment.key: clip.label for clip in result.clips}
    with writing_into(folder, names, overwrite=overwrite):
        write_bytes(folder / "parts", "".join(f"{key} {parts[key]}\n" for key in sorted(parts)).encode())
        for part in PARTS:
            segments = [clip.segment for clip in result.clips if parts.get(clip.segment.key) == part]
            replace(result.data, segments=segments, speakers=speakers).write(folder / part)
            if result.manifest:
                with open_output(folder / f"{part}{ending}") as output:
                    output.writelines(result.manifest[1].lines((), partial(_cells_if_in, parts, part)))


def _cells_if_in(parts: dict[str, str], part: str, row: manifests.Row) -> tuple[()] | None:
    return () if parts.get(row.key) == part else None


def read_split(result: Result, source: str) -> dict[str, set[str]]:
    """Each key's parts: from a folder with a manifest or a folder for each, a list by key, or a column."""
    if not Path(source).is_dir():
        return {key: {part} for key, part in given_labels(result, source).items()}
    by_file: dict[str, set[str]] = {}
    for clip in result.clips:
        by_file.setdefault(clip.file, set()).add(clip.segment.key)
    known = {clip.segment.key for clip in result.clips}
    parts: dict[str, set[str]] = {}
    for path in sorted(Path(source).iterdir()):
        if (path / "wav.scp").exists():
            keys = {segment.key for segment in DataFolder.read(path).segments}
        elif path.is_dir():
            keys = {key for file, own in by_file.items() if Path(file).is_relative_to(path.absolute()) for key in own}
        elif path.suffix.lower() in manifests.ENDINGS and path.stem in (*PARTS, "valid", "validation", "val", "eval"):
            if not path.stat().st_size:
                continue
            manifest = manifests.Manifest(path, result.audio_column)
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


def leaks_of(result: Result, clips: list[Clip], parts: dict[str, set[str]]) -> list[dict[str, Any]]:
    """The speakers, and pairs that may be one, that are in several parts; the likeliest and largest first."""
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
    for first, second, probability in _near_pairs(result, clips):
        if probability >= NEAR and counts[first] and counts[second] and not counts[first] & counts[second]:
            found.append(leak([first, second], float(probability)))
    return sorted(found, key=lambda x: (-x["probability"], -sum(x["clips"].values())))
