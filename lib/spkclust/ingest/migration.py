"""Result folders of releases up to 0.3, which kept their speakers in lists, and corrections in state.db or audit.db."""

import os
import shutil
from pathlib import Path

from spkclust.export.results import OPTIONAL, result_export, usual_exports
from spkclust.export.writing import digest_of
from spkclust.formats.keys import escape_key
from spkclust.formats.ownership import note_written, written_files
from spkclust.formats.streams import commands_allowed, is_command, write_bytes
from spkclust.ingest.proposal import stage_segments, turn_keys
from spkclust.ingest.results import RunOptions, take_result
from spkclust.ingest.sources import DIGESTS, Sources
from spkclust.state.forgotten import Forgotten, Stretch, mark
from spkclust.state.migration.marks import WHOLE_AUDIO
from spkclust.state.recordings import NO_VECTOR
from spkclust.state.records import MATCHED, Arrival, Export, Search
from spkclust.state.result import Result
from spkclust.state.store import Store

_LISTS = ("labels", "confidence", "copies", "clusters.csv", "names")
_AUDIT = "audit.db"


def is_of_earlier_release(result: Result) -> bool:
    return (result.folder / "labels").is_file() and not result.clustering.exists()


def _find_audio(store: Store, result: Result) -> Sources:
    """With its digests. Audio that has moved along with the folder is found by the state, or else by the lists."""
    sources = Sources(result)
    script = result.folder / ("pieces/vector.scp" if result.has_turns else "ivector.scp")
    location = script.read_text("utf-8").partition("\n")[0].partition(" ")[2] if script.exists() else ""
    former = Path(location).parents[result.has_turns] if location.startswith("/") else result.folder
    store.follow_move(former / store.path.name)
    for key, source in sources.items():
        moved = Path(os.path.normpath(result.folder / os.path.relpath(source.path, former)))
        if not is_command(source.path) and not os.path.exists(source.path) and moved.exists():
            sources[key] = source._replace(path=str(moved))
    readable = (key for key, x in sources.items() if not is_command(x.path) or commands_allowed(by_default=False))
    write_bytes(result.folder / DIGESTS, "".join(sources.digest(readable)).encode())
    return sources


def _recover_stretches(store: Store, result: Result, sources: Sources) -> None:
    """The state knew forgotten speech only by hashes of keys, and the stages' lists still say where those lay."""
    segments = stage_segments(result, sources)
    found = Forgotten()
    for key, x in zip(turn_keys(segments) if result.has_turns else [x.key for x in segments], segments, strict=True):
        source = sources[x.recording]
        if source.audio and not store.segment(key) and store.forgotten().holds(Arrival(key, NO_VECTOR)):
            found.add_stretch(source.audio, Stretch(source.side, x.start, (source.length or 0) if x.end < 0 else x.end))
    store.mark_forgotten(found)
    store.unmark(mark(WHOLE_AUDIO, x.audio) for x in sources.values() if x.audio and found.stretches_of(x.audio))
    store.set_note("forgetting", [])


def _take_over_state(store: Store, result: Result, sources: Sources) -> None:
    source = store.note("source") or {}
    recordings = set(source.get("recordings", ()))
    store.set_result(x.id for x in store.segments() if x.recording not in recordings)
    for speaker in filter(None, map(store.speaker_called, source.get("names", ()))):
        store.set_anchors([x.id for x in store.segments(Search(speaker)) if x.anchor], MATCHED)
    store.set_note("source", None)
    if store.forgotten():
        _recover_stretches(store, result, sources)


def _take_over_audit(store: Store, path: Path) -> None:
    """Its speakers were the labels."""
    with Store(path, read_only=True) as audit:
        theirs = audit.segments()
        constraints = audit.constraints()
    ours = {x.id: own for x in theirs if (own := store.segment(x.key))}
    labels = {ours[x.id]: escape_key(x.name or f"new-{x.speaker}") for x in theirs if x.id in ours}
    store.set_given_labels({x.id: label for x, label in labels.items() if not x.given})
    for segment, label in labels.items():
        if segment.given not in (None, label):
            store.set_audited([segment.id], label)
    store.confirm_segments([ours[x.id].id for x in theirs if x.confirmed and x.id in ours])
    for first, second, same in constraints:
        if first in ours and second in ours:
            store.add_constraints([(ours[first].id, ours[second].id)], same=same)


def _adopt(store: Store, export: Export) -> None:
    """Nothing showed an edit to a single file, but a folder had a list of what was still as it was written."""
    paths = (
        [export.path / x for x in written_files(export.path)] if export.path.is_dir() else [export.path, export.source]
    )
    store.add_exported_files(store.add_export(export), [(x, digest) for x in paths if x and (digest := digest_of(x))])


def migrate_result(store: Store) -> None:
    """Its views are then stale. It is done once the folder has `clustering`, so a kill only makes it start again."""
    result = Result(store.path.parent)
    lists = result.folder / ".clustering"
    lists.mkdir(exist_ok=True)
    for name in (x for x in _LISTS if (result.folder / x).exists()):
        shutil.copy(result.folder / name, lists)
    exports = usual_exports(result, lists)
    exports += [result_export(result, form, name) for form, name in OPTIONAL.items() if (result.folder / name).exists()]
    with store.transaction():
        sources = _find_audio(store, result)
        _take_over_state(store, result, sources)
        scale = setup.calibration.scale if (setup := store.setup()) else None
        take_result(store, sources, RunOptions(scale=scale, link=False), lists)
        if (result.folder / _AUDIT).exists():
            _take_over_audit(store, result.folder / _AUDIT)
            exports.append(result_export(result, "audited", "audited-labels", "user"))
        for export in exports:
            _adopt(store, export)
    for export in (x for x in exports if x.path.is_dir()):
        note_written(export.path, ())
    shutil.rmtree(result.folder / "voices", ignore_errors=True)
    for name in (_AUDIT, f"{_AUDIT}-wal", f"{_AUDIT}-shm"):
        (result.folder / name).unlink(missing_ok=True)
    lists.rename(result.clustering)
    for name in ("copies", "names"):
        (result.folder / name).unlink(missing_ok=True)
