"""Writing a result's exports, with whatever has been corrected in its state."""

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.arrays import compact_labels
from spkclust.cluster.given import assess_labels
from spkclust.export.clips import Clip, clips_sheet
from spkclust.export.clusters import clusters_sheet
from spkclust.export.transcripts import transcript_files, with_words
from spkclust.export.turns import (
    ANNOTATIONS,
    talk_times_sheet,
    turns_rttm,
    turns_sheet,
    windows_rttm,
    write_annotations,
    write_folder,
)
from spkclust.formats.manifests import Row
from spkclust.formats.ownership import remove_written
from spkclust.formats.streams import open_output, write_files
from spkclust.kaldi.data import read_segments
from spkclust.kaldi.tables import open_table, read_labels
from spkclust.results.corrected import STATE, corrected_clips, follow_result
from spkclust.results.folder import Result
from spkclust.scoring.space import directions_of
from spkclust.state.store import Store
from spkclust.web.report import Report

_MANIFEST_COLUMNS = ("speaker", "speaker_confidence", "duplicate_of", "skip_reason")
_OWN_SHEETS = ("segments.csv", "clusters.csv", "purity.json")
_REPORT_CLIPS = 400


def _list_of(pairs: dict[str, Any]) -> bytes:
    return "".join(f"{key} {pairs[key]}\n" for key in sorted(pairs)).encode()


def _subsegment_labels(result: Result, clips: list[Clip]) -> dict[str, str]:
    """Each follows the nearest turn of its former speaker, and goes if that was forgotten."""
    now = {clip.segment.key: clip.label for clip in clips}
    turns: dict[tuple[str, str], list[Clip]] = {}
    for clip in result.clips:
        turns.setdefault((clip.segment.recording, clip.label), []).append(clip)
    times = {key: np.array([(x.segment.start, x.segment.end) for x in own]).T for key, own in turns.items()}
    labels = read_labels(str(result.folder / "labels"))
    found = {}
    for cut in read_segments(result.folder / "pieces" / "segments"):
        if (key := (cut.recording, labels.get(cut.key, ""))) in turns:
            starts, ends = times[key]
            nearest = turns[key][np.argmax(np.minimum(ends, cut.end) - np.maximum(starts, cut.start))]
            found[cut.key] = now.get(nearest.segment.key, "")
    return {key: label for key, label in found.items() if label}


def _write_speaker_vectors(result: Result, clips: list[Clip]) -> None:
    labels = np.array([clip.label for clip in clips])
    with open_table(f"ark,scp:{result.folder / 'speakers.ark'},{result.folder / 'speakers.scp'}") as table:
        for label in sorted(set(labels.tolist()), key=int):
            own = [clips[row] for row in np.flatnonzero(labels == label)]
            table.write(label, np.average(result.vectors_of(own), 0, result.seconds_of(own)).astype(np.float32))


def _write_labels(result: Result, clips: list[Clip]) -> None:
    """The lists that the clustering wrote, and what follows from them."""
    contents = {result.lists / "labels": _list_of({x.segment.key: x.label for x in clips})}
    if result.has_turns:
        contents[result.folder / "labels"] = _list_of(_subsegment_labels(result, clips))
        _write_speaker_vectors(result, clips)
    elif result.existing("clusters.csv") and clips:
        numbers = np.array([int(clip.label) for clip in clips])
        model = result.model
        known = {"calibration": model.calibration, "seconds": result.seconds_of(clips)}
        found = assess_labels(result.vectors_of(clips), compact_labels(numbers), model.backend, **known)  # type: ignore[arg-type]
        contents[result.folder / "clusters.csv"] = clusters_sheet(found, np.unique(numbers).tolist())
    renumbered = {old.label for old in result.clips} - {clip.label for clip in clips}
    names = {x.label: x.name for x in result.clips if x.name and x.label not in renumbered}
    contents |= {result.folder / "names": _list_of(names)} if result.existing("names") else {}
    write_files(contents)
    for stale in ("purity.json", "purity.txt"):
        (result.folder / stale).unlink(missing_ok=True)


def _write_manifest(result: Result, clips: list[Clip]) -> None:
    if not result.manifest:
        return
    name, manifest = result.manifest
    if name in _OWN_SHEETS or "." not in name:
        name = f"manifest-{name}"
    by_key = {clip.segment.key: clip for clip in clips}
    reasons = result.reasons("data/ignored") | result.reasons()
    groups = {key: clip.copy_of or key for key, clip in by_key.items()}
    firsts: dict[str, str] = {}

    def cells(row: Row) -> tuple[Any, ...]:
        if not (clip := by_key.get(row.key)):
            return None, None, None, reasons.get(row.key, "forgotten") if row.audio else "it names no audio"
        original = firsts.get(groups[row.key])
        firsts.setdefault(groups[row.key], row.clip)
        speaker = (clip.name or clip.label) if has_names else int(clip.label)  # one type, as data set loaders need
        return speaker, clip.confidence and round(clip.confidence, 4), original, None

    has_names = any(clip.name for clip in clips)
    with open_output(result.folder / name) as output:
        output.writelines(manifest.lines(_MANIFEST_COLUMNS, cells))


def _replace_folder(folder: Path, is_wanted: bool) -> Path | None:
    if folder.is_dir():
        remove_written(folder)
        if not is_wanted and not any(folder.iterdir()):
            folder.rmdir()
    return folder if is_wanted else None


def _write_turns(result: Result, clips: list[Clip], forms: Collection[str]) -> None:
    folder = result.folder
    contents = {"rttm": turns_rttm(clips), "turns.csv": turns_sheet(clips), "speakers.csv": talk_times_sheet(clips)}
    write_files({folder / name: content for name, content in contents.items()})
    write_annotations({x: _replace_folder(folder / x, x in forms) for x in ANNOTATIONS}, clips, overwrite=True)
    transcripts = transcript_files(clips)
    if _replace_folder(folder / "transcripts", bool(transcripts)):
        write_folder(folder / "transcripts", transcripts, overwrite=True)


def _write_exports(result: Result, clips: list[Clip], forms: Collection[str]) -> None:
    if result.has_turns:
        _write_turns(result, clips, forms)
    else:
        write_files(
            {result.folder / "segments.csv": clips_sheet(clips), result.folder / "segments.rttm": windows_rttm(clips)}
        )
        _write_manifest(result, clips)


def write_report(result: Result, clips: list[Clip]) -> None:
    path = result.folder / "report.html"
    if not clips:
        path.unlink(missing_ok=True)
        return
    shown = with_words(clips) if result.has_turns else clips
    report = Report(shown, directions_of(result.vectors_of(clips), result.model.backend))
    page = report.render(report.encode_audio(_REPORT_CLIPS), result.reasons())
    with open_output(path, mode=0o600) as output:
        output.write(page.encode())


def write_result(result: Result, forms: Collection[str] | None = None, *, with_report: bool = True) -> list[Clip]:
    """All the exports. Returns the clips as they were written.

    Args:
        forms: those wanted of the ANNOTATIONS and `report`; by default those that the folder has.
        with_report: false leaves the report, which takes longest, to the caller.
    """
    if forms is None:
        forms = [name for name in ANNOTATIONS if (result.folder / name).is_dir()]
        forms += ["report"] if result.existing("report.html") else []
    clips = result.clips
    if result.existing(STATE) and clips:
        # The transaction keeps other corrections, and their writing, waiting for their turn.
        with Store(result.folder / STATE) as store, store.transaction():
            follow_result(store, result)
            clips = corrected_clips(result, store)
            if [(x.segment.key, x.label) for x in clips] != [(x.segment.key, x.label) for x in result.clips]:
                _write_labels(result, clips)
                store.set_source(store.source() | {"signature": result.signature})
            _write_exports(result, clips, forms)
    else:
        _write_exports(result, clips, forms)
    if with_report:
        write_report(result, clips if "report" in forms else [])
    return clips


class ResultWriter:
    """Each call writes a folder's exports. The report follows in the background, so that nobody waits for it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pool = ThreadPoolExecutor(1)
        self._waiting: Future[None] | None = None

    def __call__(self) -> None:
        result = Result(self._folder)
        clips = write_result(result, with_report=False)
        if self._waiting:
            self._waiting.cancel()
        if result.existing("report.html"):
            self._waiting = self._pool.submit(write_report, result, clips)
