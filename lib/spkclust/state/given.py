"""The labels that a state's clips came with."""

from pathlib import Path

from spkclust.formats.keys import escape_key
from spkclust.kaldi.tables import read_labels
from spkclust.state.result import Result
from spkclust.state.store import Store


def given_labels(store: Store, source: str | None = None) -> dict[str, str]:
    """By key: those of a file, or of a column of the result's manifest; by default the stored ones, else folders."""
    manifest = Result(store.path.parent).manifest() if store.is_of_result else None
    if source and manifest and not Path(source).exists():
        column = manifest.speaker_column(source)
        return {row.key: escape_key(label) for row in manifest.rows() if (label := row.label(column))}
    if source:
        return read_labels(source)
    segments = store.segments()
    in_folders = {x.key: x.key.partition("/")[0] for x in segments if "/" in x.key}
    stored = {x.key: x.given for x in segments if x.given}
    return stored or (in_folders if not manifest and len(set(in_folders.values())) > 1 else {})
