"""Taking what was forgotten out of the files that a recipe's stages left."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from spkclust.audio.preparing import MANIFEST
from spkclust.formats.streams import write_bytes, write_files
from spkclust.ingest.sources import Sources
from spkclust.ingest.stage_files import NEW, Stage, data_without, list_bytes, read_list
from spkclust.kaldi.data import LISTS, DataFolder
from spkclust.kaldi.tables import open_table, read_vectors
from spkclust.state.result import Result
from spkclust.state.store import Store


def _drop_lines(path: Path, is_gone: Callable[[str], bool]) -> bool:
    """Returns whether there were any."""
    lines = path.read_text("utf-8", "surrogateescape").splitlines(keepends=True) if path.is_file() else []
    kept = [line for line in lines if not is_gone(line)]
    if len(kept) < len(lines):
        write_bytes(path, "".join(kept).encode(errors="surrogateescape"))
    return len(kept) < len(lines)


def _drop_keys(path: Path, keys: set[str]) -> bool:
    return _drop_lines(path, lambda line: line.partition(" ")[0] in keys)


def _write_less(left: DataFolder, folder: Path) -> None:
    """wav.scp goes last: after a kill the folder can be read, and a recording with no segment shows what is to do."""
    lists = left.lists(always_segments=(folder / "segments").exists())
    write_files({folder / x: lists.get(x, b"") for x in reversed(LISTS) if x in lists or (folder / x).exists()})


def _has_spare_recording(data: DataFolder) -> bool:
    return len({x.recording for x in data.segments}) < len(data.recordings)


def _scrub_turns(result: Result, recordings: set[str]) -> None:
    folder = result.folder / "turns"
    pieces = read_list(result.folder / "pieces" / "segments")
    for path in (result.clustering / "labels", result.folder / "pieces" / "confidence"):
        _drop_lines(path, lambda line: line.partition(" ")[0] not in pieces)
    if not (folder / "segments").exists():
        return
    data = DataFolder.read(folder, runs_nothing=True)
    gone = {x.key for x in data.segments if x.recording in recordings}
    if gone or _has_spare_recording(data):
        vectors = [x for x in read_vectors(f"ark:{folder / 'vectors.ark'}") if x[0] not in gone]
        for name in ("labels", "confidence"):
            _drop_keys(folder / name, gone)
        with open_table(f"ark:{folder / 'vectors.ark'}") as table:
            for key, vector in vectors:
                table.write(key, vector)
        _write_less(data_without(data, gone, are_recordings=False), folder)


def _scrub_clips(result: Result, keys: set[str]) -> None:
    if _drop_keys(result.clustering / "labels", keys):
        (result.clustering / "clusters.csv").unlink(missing_ok=True)
    _drop_keys(result.clustering / "confidence", keys)
    _drop_lines(result.clustering / "copies", lambda line: not keys.isdisjoint(line.split()))
    if manifest := result.manifest():
        write_bytes(
            result.folder / "data" / MANIFEST, b"".join(manifest.lines((), lambda x: None if x.key in keys else ()))
        )


def _scrub_data(result: Result, sources: Sources, keys: set[str]) -> None:
    """Last, since a run that was killed finds the rest again by these lists."""
    folder = result.folder / "data"
    left = data_without(sources.data, keys, are_recordings=result.has_turns)
    touched = {sources.data.recordings[x.recording] for x in set(sources.data.segments) - set(left.segments)}
    paths = {x.path for x in sources.values()} - {sources[x.recording].path for x in left.segments}
    if not touched.isdisjoint(read_list(result.folder / "train" / "data" / "wav.scp").values()):
        for name in ("train", "tv"):  # they hold features and statistics of each clip
            shutil.rmtree(result.folder / name, ignore_errors=True)
    words = keys | paths
    for log in (result.folder / "log").glob("*.log"):
        _drop_lines(log, lambda line: ": warning: " in line and any(word in line for word in words))
    stems = tuple(f"{os.path.splitext(path)[0]}." for path in paths)
    _drop_lines(folder / "transcripts.stamps", lambda line: line.startswith(stems))
    kept = {x.key for x in left.segments}
    write_bytes(
        folder / "reference", list_bytes({x: y for x, y in read_list(folder / "reference").items() if x in kept})
    )
    _drop_lines(folder / "audio.stamps", lambda line: line.rsplit(" ", 4)[0] in paths)
    _write_less(left, folder)


def scrub_stages(store: Store) -> None:
    """A recording with any forgotten speech leaves the stages whole. Its other turns live on in the state."""
    if not (forgotten := store.forgotten()):
        return
    result = Result(store.path.parent)
    sources = Sources(result)
    stage = Stage(result, sources, store)
    keys = {x.key for x in stage.units if sources.is_forgotten(store, x)}
    for leftover in (*result.folder.glob(".done/*.journal*"), *result.folder.rglob(".*.partial")):
        leftover.unlink(missing_ok=True)
    shutil.rmtree(stage.folder / NEW, ignore_errors=True)
    _drop_lines(result.clustering / "names", lambda line: forgotten.holds_name(line.partition(" ")[2].strip()))
    (result.clustering / "suggestions").unlink(missing_ok=True)
    stage.drop(keys)
    if result.has_turns:
        _scrub_turns(result, keys)
        keys = {x for x in keys if not store.segments_of_audio(sources[x].audio or b"")}
    elif keys:
        _scrub_clips(result, keys)
    if keys or _has_spare_recording(sources.data):
        _scrub_data(result, sources, keys)


def remove_logs(result: Result) -> None:
    """They name files, and the folders of known voices."""
    for log in (result.folder / "log").glob("*.log"):
        log.unlink()
