"""Auditing the labels that came with a result's clips."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spkclust.cluster.audit import audit_labels
from spkclust.errors import InputError
from spkclust.export.clips import Clip
from spkclust.formats.keys import escape_key, unescape_key
from spkclust.formats.streams import write_bytes
from spkclust.kaldi.tables import read_labels
from spkclust.results.corrected import arrivals_of
from spkclust.results.folder import Result
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.store import Store
from spkclust.state.transfer import new_state

AUDIT_STATE = "audit.db"
AUDITED_LABELS = "audited-labels"


def given_labels(result: Result, source: str | None = None) -> dict[str, str]:
    """By key: those of a file, or of a column of the result's manifest; by default those that its data had."""
    if source and result.manifest and not Path(source).exists():
        manifest = result.manifest[1]
        column = manifest.speaker_column(source) or ""
        return {row.key: escape_key(label) for row in manifest.rows() if (label := row.label(column))}
    if source:
        return read_labels(source)
    in_folders = {x.segment.key: x.segment.key.partition("/")[0] for x in result.clips if "/" in x.segment.key}
    return result.data.speakers or (in_folders if not result.manifest and len(set(in_folders.values())) > 1 else {})


def _labelled(result: Result, source: str | None) -> tuple[list[Clip], list[str]]:
    """(the clips that have a label, those labels)"""
    if result.has_turns:
        raise InputError(f"{result.folder} is a result of the diarize recipe, and only clips have labels to audit")
    labels = given_labels(result, source)
    clips = [clip for clip in result.clips if clip.segment.key in labels]
    if not clips:
        raise InputError(
            f"no clip of {result.folder} has a label{f' in {source}' if source else ''}: give a file of labels by key, "
            "or a column of its manifest"
        )
    return clips, [unescape_key(labels[clip.segment.key]) for clip in clips]


def findings_of(result: Result, source: str | None = None) -> Iterator[dict[str, Any]]:
    """The likeliest first, as `audit-labels --json` prints them."""
    clips, given = _labelled(result, source)
    names, labels = np.unique(given, return_inverse=True)
    for found in audit_labels(result.vectors_of(clips), labels, result.model.scorer, seconds=result.seconds_of(clips)):
        other = str(names[found.other]) if found.other >= 0 else None
        own = [clips[row] for row in found.rows]
        fields = {"kind": found.kind, "probability": round(found.probability, 4), "label": str(names[found.label])}
        if found.kind == "clip":
            yield fields | {"key": own[0].segment.key, "path": own[0].file, "other": other}
        else:
            yield fields | ({"keys": [x.segment.key for x in own]} if found.kind == "mixed" else {"other": other})


def audit_state(result: Result, source: str | None = None) -> Path:
    """A state whose speakers are the given labels, none of them confirmed. One that is there goes on."""
    clips, given = _labelled(result, source)
    signature = [[clip.segment.key for clip in clips], given]
    if (path := result.folder / AUDIT_STATE).exists():
        with Store(path, read_only=True) as store:
            if store.source().get("audit") == _digest(signature):
                return path
            if store.revision() != store.source().get("revision"):
                raise InputError(f"{path} holds answers about other clips or labels; move it away to start again")
        path.unlink()
    with new_state(path) as partial, Store(partial, create=True) as store, store.transaction():
        wanted = {clip.segment.key for clip in clips}
        arrivals = [arrival for arrival in arrivals_of(result, store) if arrival.key in wanted]
        names, labels = np.unique(given, return_inverse=True)
        IncrementalClusterer(store, model=result.model).add_offline(arrivals, labels + 1)
        for number, name in enumerate(names.tolist(), 1):
            store.set_name(number, name)
        store.set_anchors([segment.id for segment in store.segments()])
        store.set_source({"audit": _digest(signature), "revision": store.revision()})
    return path


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def write_audited(result: Result) -> None:
    """The labels as they stand in the audit's state, as a utt2spk."""
    with Store(result.folder / AUDIT_STATE, read_only=True) as store:
        lines = sorted(f"{x.key} {escape_key(x.name or f'new-{x.speaker}')}\n" for x in store.segments())
    write_bytes(result.folder / AUDITED_LABELS, "".join(lines).encode())
