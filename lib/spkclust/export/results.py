"""The views that a recipe's result folder has of its state."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from spkclust.export.turns import ANNOTATIONS
from spkclust.export.writing import remove_exports, write_exports
from spkclust.state.records import Export
from spkclust.state.result import Result
from spkclust.state.store import Store

OPTIONAL = {"report": "report.html", **{form: form for form in ANNOTATIONS}}
_OF_TURNS = {"rttm": "rttm", "turns": "turns.csv", "talk-times": "speakers.csv", "speaker-vectors": "speakers.ark"}
_OF_CLIPS = {"clips": "segments.csv", "windows-rttm": "segments.rttm"}
_OF_DEFAULT_METHOD = {"confidences": "confidence", "clusters": "clusters.csv"}
_PURITY = ("purity.json", "purity.txt")


def result_export(result: Result, form: str, name: str, keeper: str = "recipe") -> Export:
    """Audio that was added to the state later is in none of them but the transcripts."""
    options = {} if form == "transcripts" else {"search": {"in_result": True}}
    script = result.folder / "speakers.scp" if form == "speaker-vectors" else None
    return Export(form, result.folder / name, options, script, keeper)


def usual_exports(result: Result, clustering: Path) -> list[Export]:
    names = {"label-list": "labels", "transcripts": "transcripts", **(_OF_TURNS if result.has_turns else _OF_CLIPS)}
    names |= _OF_DEFAULT_METHOD if (clustering / "confidence").exists() else {}
    if name := result.manifest_name:
        is_taken = name in (*_OF_CLIPS.values(), *_OF_DEFAULT_METHOD.values(), *_PURITY) or "." not in name
        names["manifest"] = f"manifest-{name}" if is_taken else name
    return [result_export(result, form, name) for form, name in names.items()]


def write_result(store: Store, wanted: Mapping[str, bool], keeper: str) -> None:
    """All the views of the store's result.

    Args:
        wanted: for some of the OPTIONAL ones, whether the folder is to have them.
        keeper: `recipe` or `user`. A recipe takes away only what a recipe asked for, and the report.
    """
    result = Result(store.path.parent)
    kept = {x.path: x for x in store.exports() if x.keeper}
    exports = {x.path: x for x in usual_exports(result, result.clustering)}
    exports |= {path: x for path, x in kept.items() if x.keeper != "recipe" or x.form in OPTIONAL}
    for form, is_wanted in wanted.items():
        export = result_export(result, form, OPTIONAL[form], keeper)
        is_users = export.path in kept and kept[export.path].keeper == "user"
        if is_wanted:
            exports[export.path] = replace(export, keeper="user") if is_users else export
        elif keeper == "user" or not is_users or form == "report":
            exports.pop(export.path, None)
    write_kept(store, list(exports.values()))
    remove_exports(store, [x for path, x in kept.items() if path not in exports])


def write_kept(store: Store, exports: list[Export]) -> None:
    """A result's purity is that of the labels that its recipe left, and goes with them."""
    labels = store.path.with_name("labels")
    before = labels.read_bytes() if store.is_of_result and labels.is_file() else None
    write_exports(store, exports)
    if before is not None and labels.is_file() and labels.read_bytes() != before:
        for name in _PURITY:
            store.path.with_name(name).unlink(missing_ok=True)
