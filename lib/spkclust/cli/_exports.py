"""From the outputs that a user names to a state's exports."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from spkclust.cli._outputs import write_labels
from spkclust.export.forms import FOLDERS, FORMS
from spkclust.export.selection import Selection
from spkclust.export.writing import write_exports
from spkclust.formats.streams import is_file_output, write_bytes
from spkclust.formats.vector_files import is_vector_file
from spkclust.kaldi.specifiers import is_specifier, parse_specifier
from spkclust.kaldi.tables import labels_wspecifier, open_table
from spkclust.state.records import Export, Search
from spkclust.state.store import Store


def _export(form: str, target: str, options: dict[str, Any]) -> Export | None:
    """None where it goes to a stream or a command, of which nothing can be remembered."""
    if form in ("labels", "vectors") and (is_specifier(target) or not is_vector_file(target)):
        table = parse_specifier(labels_wspecifier(target) if form == "labels" else target, writing=True)
        if not table.archive or not all(map(is_file_output, filter(None, (table.archive, table.script)))):
            return None
        options = options | {"is_archive": True, "is_text": table.text}
        return Export(
            form, Path(table.archive).resolve(), options, Path(table.script).resolve() if table.script else None
        )
    is_folder = form in FOLDERS or form == "links"
    return Export(form, Path(target).resolve(), options) if is_folder or is_file_output(target) else None


def _stream(selection: Selection, export: Export, target: str) -> None:
    keys = [x.key for x in selection.segments]
    if export.form == "labels":
        write_labels(target, keys, [x.speaker for x in selection.segments])
    elif export.form == "vectors":
        with open_table(target) as table:
            for key, vector in zip(keys, selection.vectors, strict=True):
                table.write(key, vector)
    else:
        write_bytes(target, b"".join(content for _, content in FORMS[export.form](selection, export)))


def export_to(
    store: Store,
    targets: Mapping[str, str],
    options: dict[str, Any],
    *,
    source: Path | None = None,
    overwrite: bool = False,
) -> None:
    """The targets are by form, and as the user typed them."""
    exports = {form: _export(form, target, options) for form, target in targets.items()}
    kept = {(x.form, x.path): x for x in store.exports() if x.keeper}
    files = [replace(x, source=source or x.source) for x in exports.values() if x]
    # One that follows every correction goes on doing so, if it is asked for as it is.
    is_whole = Search(**options.get("search", {})) == Search()
    write_exports(store, [kept.get((x.form, x.path), x) if is_whole else x for x in files], overwrite=overwrite)
    for form in (form for form, export in exports.items() if not export):
        selection = Selection(store, Search(**options.get("search", {})))
        _stream(selection, Export(form, Path(targets[form]), options, source), targets[form])
