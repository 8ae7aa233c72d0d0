"""Every form in which a state is exported, as the files that it gives."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import Array, compact_labels, sum_by_label
from spkclust.cluster.given import assess_labels
from spkclust.export.audio_folder import audio_files
from spkclust.export.clips import clips_sheet, one_word_labels, state_sheet
from spkclust.export.clusters import clusters_sheet
from spkclust.export.report import report_files
from spkclust.export.selection import Selection
from spkclust.export.speech_clips import ClipLimits
from spkclust.export.splitting import split_files
from spkclust.export.transcripts import other_transcript, transcript_files
from spkclust.export.turns import ANNOTATIONS, annotation_files, talk_times_sheet, turns_rttm, turns_sheet, windows_rttm
from spkclust.formats.manifests import Row
from spkclust.formats.transcripts.files import transcript_bytes
from spkclust.formats.vector_files import is_vector_file, vector_file_bytes
from spkclust.kaldi.tables import read_labels, table_bytes
from spkclust.state.records import Export

Files = Iterable[tuple[Path, bytes]]
Form = Callable[[Selection, Export], Files]
REPORT_CLIPS = 400
_MANIFEST_COLUMNS = ("speaker", "speaker_confidence", "duplicate_of", "skip_reason", "second_voice")


def _file(content_of: Callable[[Selection, str], bytes]) -> Form:
    return lambda selection, export: [(export.path, content_of(selection, export.path.name))]


def _folder(files_of: Callable[[Selection, Export], Iterable[tuple[str, bytes]]]) -> Form:
    return lambda selection, export: ((export.path / name, content) for name, content in files_of(selection, export))


def _list(pairs: Iterable[tuple[str, Any]]) -> bytes:
    return "".join([f"{key} {value}\n" for key, value in sorted(pairs)]).encode()


def _table(export: Export, keys: list[str], values: Array) -> Files:
    if is_vector_file(export.path.name) and not export.options.get("is_archive"):
        return [(export.path, vector_file_bytes(export.path.name, keys, values))]
    archive, script = table_bytes(str(export.path), keys, values, text=export.options.get("is_text", False))
    return [(export.path, archive), *([(export.source, script)] if export.source else [])]


def _labels(selection: Selection, export: Export) -> Files:
    return _table(export, [x.key for x in selection.segments], np.array([x.speaker for x in selection.segments], int))


def _speaker_vectors(selection: Selection, export: Export) -> Files:
    numbers, labels = np.unique(np.array([x.speaker for x in selection.segments], int), return_inverse=True)
    sums = sum_by_label(selection.vectors, labels, len(numbers), selection.seconds) if len(labels) else np.zeros((0, 1))
    means = sums / np.bincount(labels, selection.seconds)[:, None]
    return _table(export, list(map(str, numbers)), means.astype(np.float32))


def _clusters(selection: Selection, export: Export) -> Files:
    """Until the labels differ from the clustering's own, its sheet spares the work."""
    folder = selection.result.clustering if selection.result else Path()
    labels = {x.key: str(x.speaker) for x in selection.segments}
    if (folder / "clusters.csv").exists() and read_labels(str(folder / "labels")) == labels:
        return [(export.path, (folder / "clusters.csv").read_bytes())]
    if not labels or not (setup := selection.store.setup()):
        return []
    numbers = np.array([x.speaker for x in selection.segments])
    known: dict[str, Any] = {"calibration": setup.calibration, "seconds": selection.seconds}
    found = assess_labels(selection.vectors, compact_labels(numbers), setup.backend, **known)
    return [(export.path, clusters_sheet(found, np.unique(numbers).tolist()))]


def _manifest(selection: Selection, export: Export) -> Files:
    if not (result := selection.result) or not (manifest := result.manifest()):
        return []
    by_key = {clip.segment.key: clip for clip in selection.clips}
    reasons = result.reasons("data/ignored") | result.reasons()
    labels = one_word_labels(selection.clips)
    has_names = any(clip.name for clip in selection.clips)
    firsts: dict[str, str] = {}

    def cells(row: Row) -> tuple[Any, ...]:
        if not (clip := by_key.get(row.key)):
            reason = reasons.get(row.key, "it was cut into parts, which segments.csv has")
            return None, None, None, reason if row.audio else "it names no audio", None
        original = firsts.get(clip.copy_of or row.key)
        firsts.setdefault(clip.copy_of or row.key, row.clip)
        speaker = labels[clip.label] if has_names else int(clip.label)  # one type, as data set loaders need
        return speaker, clip.confidence and round(clip.confidence, 4), original, None, clip.second_voice

    return [(export.path, b"".join(manifest.lines(_MANIFEST_COLUMNS, cells)))]


def _report(selection: Selection, export: Export) -> Iterator[tuple[Path, bytes]]:
    if selection.segments:
        yield from report_files(selection, export.path, export.options.get("max_clips", REPORT_CLIPS))


def _other_transcript(selection: Selection, export: Export) -> Files:
    transcript = other_transcript(selection, export.source or Path(), export.options["recording"])[1]
    return [(export.path, transcript_bytes(transcript, export.options["ending"]))]


def _annotations(selection: Selection, export: Export) -> Iterable[tuple[str, bytes]]:
    return annotation_files(export.form, selection.clips)


FOLDERS: dict[str, Form] = {
    **dict.fromkeys(ANNOTATIONS, _folder(_annotations)),
    "transcripts": _folder(lambda selection, _: transcript_files(selection)),
    "audio": _folder(
        lambda selection, export: audio_files(selection, export.path, ClipLimits(*export.options["limits"]))
    ),
    "split": _folder(lambda selection, export: split_files(selection, export.options["parts"])),
}
FORMS: dict[str, Form] = {
    **FOLDERS,
    "labels": _labels,
    "vectors": lambda selection, export: _table(export, [x.key for x in selection.segments], selection.vectors),
    "speaker-vectors": _speaker_vectors,
    "label-list": _file(lambda selection, _: _list((x.key, x.speaker) for x in selection.segments)),
    "confidences": _file(lambda selection, _: _list((x.key, round(x.confidence, 6)) for x in selection.segments)),
    "audited": _file(lambda selection, _: _list((x.key, y) for x in selection.segments if (y := x.audited or x.given))),
    "csv": _file(lambda selection, name: state_sheet(selection.segments, name)),
    "clips": _file(lambda selection, name: clips_sheet(selection.clips, name)),
    "turns": _file(lambda selection, name: turns_sheet(selection.clips, name)),
    "talk-times": _file(lambda selection, name: talk_times_sheet(selection.clips, name, selection.store.suggestions())),
    "rttm": _file(lambda selection, _: turns_rttm(selection.clips)),
    "windows-rttm": _file(lambda selection, _: windows_rttm(selection.clips)),
    "clusters": _clusters,
    "manifest": _manifest,
    "report": _report,
    "other-transcript": _other_transcript,
}
"""Besides these there are `links`, and a `copy` of the state, which is only remembered."""
