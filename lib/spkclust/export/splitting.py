"""Splitting a result's clips into parts that share no speaker, and finding the speakers that a split does share."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Labels, content_order
from spkclust.cluster.constraints import linked_groups
from spkclust.cluster.kinship import NEAR, Kinship
from spkclust.cluster.splits import Split, better_split, draw_split
from spkclust.errors import InputError
from spkclust.export.clips import Clip
from spkclust.export.selection import Selection
from spkclust.formats import manifests
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.state.given import given_labels

PARTS = ("test", "dev", "train")
_MOST_VALUES = 200


def _same_value(values: list[Any]) -> Labels:
    """Pairs that link the rows of each value other than None."""
    firsts: dict[Any, int] = {}
    return np.array([(firsts.setdefault(x, row), row) for row, x in enumerate(values) if x is not None], int).reshape(
        -1, 2
    )


def _kinship(selection: Selection, order: Labels) -> tuple[Labels, Kinship]:
    """(the speakers' numbers, their kinship), for the segments in this order."""
    numbers, labels = np.unique(np.array([x.speaker for x in selection.segments])[order], return_inverse=True)
    return numbers, Kinship.of(selection.vectors[order], labels, selection.scorer, seconds=selection.seconds[order])


def _near_pairs(selection: Selection) -> Iterator[tuple[str, str, float]]:
    numbers, kinship = _kinship(selection, np.arange(len(selection.segments)))
    return ((str(a), str(b), x) for (a, b), x in zip(numbers[kinship.pairs], kinship.same, strict=True))


def _column(selection: Selection, source: str) -> Labels:
    values = given_labels(selection.store, source)
    column = np.array([values.get(x.key, "") for x in selection.segments])
    if not 1 < len(set(column)) <= _MOST_VALUES:
        raise InputError(f"--balance={source} gives the clips {len(set(column))} values, not 2 to {_MOST_VALUES}")
    return column


def split_clips(
    selection: Selection, test: float, dev: float, *, balance: Sequence[str] = (), seed: int = 0
) -> tuple[dict[str, list[int]], dict[str, float]]:
    """(the ids of each part's clips, its expected leak)

    Clusters, their near neighbours, copies, and given labels as an audit has left them each stay in one part.
    """
    order = content_order(selection.vectors)  # so that the seed alone decides, and no key or row's place does
    segments = [selection.segments[row] for row in order]
    given = given_labels(selection.store)
    kinship = _kinship(selection, order)[1]
    bonds: tuple[list[Any], ...] = (
        [x.copy_of or x.id for x in segments],
        [x.audited or given.get(x.key) for x in segments],
    )
    points = selection.scorer.embeddings(selection.vectors[order], origin=selection.store.adaptation().origin).points
    seconds = np.array([(x.end or 0) - (x.start or 0) or 1 for x in segments])
    shares = np.array([test, dev])
    columns = [_column(selection, x)[order] for x in balance]

    def drawn(voices: Labels) -> Split:
        groups = linked_groups(len(segments), np.concatenate(list(map(_same_value, (voices.tolist(), *bonds)))))
        return draw_split(kinship, groups, points, seconds, shares, columns=columns, seed=seed)

    split = better_split(drawn(kinship.groups), drawn(kinship.labels))
    ids = np.array([x.id for x in segments])
    parts = {name: np.sort(ids[split.parts == part]).tolist() for part, name in enumerate(PARTS)}
    return parts, dict(zip(PARTS, split.leaks.tolist(), strict=True))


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
    """The list `parts`, and for each part a Kaldi data folder and, if the result has one, its rows of the manifest.

    Those name their audio by its whole path. The parts of a Hugging Face audio folder also get copies of it.
    """
    part_of_id = {number: part for part in PARTS for number in ids[part]}
    parts = {x.key: part_of_id[x.id] for x in selection.segments if x.id in part_of_id}
    yield "parts", "".join(f"{key} {parts[key]}\n" for key in sorted(parts)).encode()
    data = _data_of(selection.clips)
    result = selection.result
    manifest = result.manifest() if result else None
    for part in PARTS:
        if manifest and manifest.is_audio_folder and part not in parts.values():  # Hugging Face fails on an empty one
            continue
        own = replace(data, segments=[x for x in data.segments if parts.get(x.key) == part])
        yield from ((f"{part}/{name}", content) for name, content in own.lists().items())
        if result and manifest:
            files = {x.segment.key: x.file for x in selection.clips if parts.get(x.segment.key) == part}
            yield from _manifest_files(manifest, part, Path(result.manifest_name or "").suffix, files)


def _manifest_files(
    manifest: manifests.Manifest, part: str, ending: str, files: dict[str, str]
) -> Iterator[tuple[str, bytes]]:
    def rows(paths: Mapping[str, str]) -> bytes:
        return b"".join(manifest.lines((), lambda x: () if x.key in files else None, lambda x: paths[x.key]))

    yield part + ending, rows(files)
    if manifest.is_audio_folder:
        # Digests, since Hugging Face would take a folder called train or test in a file's own path for a part.
        names = {key: f"{hashlib.sha256(key.encode()).hexdigest()[:16]}{Path(x).suffix}" for key, x in files.items()}
        yield f"{part}/metadata{'.jsonl' if manifest.is_json else ending}", rows(names)
        yield from ((f"{part}/{names[key]}", Path(path).read_bytes()) for key, path in files.items())


def _keys_at(segments: list[Segment], row: manifests.Row) -> set[str]:
    return {
        x.key
        for x in segments
        if row.start <= (x.start + x.end) / 2 and (row.end < 0 or (x.start + x.end) / 2 < row.end)
    }


def read_split(selection: Selection, source: str) -> dict[str, set[str]]:
    """Each key's parts: from a folder with a manifest or a folder for each, a list by key, or a column."""
    if not Path(source).is_dir():
        return {key: {part} for key, part in given_labels(selection.store, source).items()}
    by_file: dict[str, list[Segment]] = {}
    for clip in selection.clips:
        by_file.setdefault(clip.file, []).append(clip.segment)
    known = {clip.segment.key for clip in selection.clips}
    parts: dict[str, set[str]] = {}
    for path in sorted(Path(source).iterdir()):
        if (path / "wav.scp").exists():
            keys = {segment.key for segment in DataFolder.read(path).segments}
        elif path.is_dir():
            keys = {x.key for file, own in by_file.items() if Path(file).is_relative_to(path.absolute()) for x in own}
        elif path.suffix.lower() in manifests.ENDINGS and path.stem in (*PARTS, "valid", "validation", "val", "eval"):
            if not path.stat().st_size:
                continue
            manifest = manifests.Manifest(path, selection.result.audio_column if selection.result else None)
            rows = (
                {x.key} if x.key in known else _keys_at(by_file.get(manifest.locate(x.audio) or "", []), x)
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
