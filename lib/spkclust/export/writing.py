"""Writing exports whole or not at all, and never over what a person has edited."""

import hashlib
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from spkclust.errors import InputError, some
from spkclust.export.forms import FOLDERS, FORMS
from spkclust.export.links import update_links
from spkclust.export.selection import Selection
from spkclust.formats.ownership import written_files
from spkclust.formats.streams import Replacement
from spkclust.jobs.locks import taking_turns
from spkclust.state.records import Export, Search
from spkclust.state.store import Store

Digests = dict[Path, set[bytes]]


def digest_of(path: Path) -> bytes | None:
    return hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None


def _places(path: Path) -> Iterator[Path]:
    """turns.csv, turns.new.csv, turns.new2.csv and so on."""
    return chain([path], (path.with_name(f"{path.stem}.new{x if x > 1 else ''}{path.suffix}") for x in count(1)))


def _remove(path: Path, top: Path) -> None:
    """With the folders that this leaves empty, up to `top` or to one beside it."""
    path.unlink()
    with suppress(OSError):
        for folder in path.parents:
            if folder.is_relative_to(top.parent) and folder != top.parent:
                folder.rmdir()


@dataclass
class _Writing:
    """One export on its way to the disk."""

    export: Export
    known: Digests
    """What the state has ever written to each file."""
    overwrite: bool
    files: Digests = field(default_factory=dict)
    """What it will have written once this is done."""
    foreign: set[str] = field(default_factory=set)

    def _may_replace(self, path: Path, present: bytes | None) -> bool:
        if not os.path.lexists(path) or present in self.known.get(path, ()) or self.overwrite or path.is_dir():
            return True
        if path in self.known or self.export.keeper:
            return False
        # The user has named a single file, but not each file of a folder.
        if self.export.form in FOLDERS and (name := str(path.relative_to(self.export.path))) not in self._in_ledger:
            self.foreign.add(name)
        return True

    @cached_property
    def _in_ledger(self) -> set[str]:
        """What a stage, which has no state, has written to its folder."""
        return written_files(self.export.path)

    def stage(self, path: Path, content: bytes, replacement: Replacement) -> None:
        digest = hashlib.sha256(content).digest()
        for place in _places(path):
            present = digest_of(place)
            if present == digest or (
                self._may_replace(place, present) and (place == path or place in self.known or not present)
            ):
                break
            if place in self.known:
                self.files[place] = self.known[place]
            if digest in self.known.get(place, ()):  # the edit was made to just this
                return
        self.files[place] = {digest}
        if present != digest:
            replacement.write(place, content, 0o600 if self.export.form == "report" else None)
            if place != path:
                warnings.warn(f"{path} was edited by hand and is left as it is; the new one is {place}", stacklevel=1)


def _pairs(files: Digests) -> Iterator[tuple[Path, bytes]]:
    return ((path, digest) for path, digests in files.items() for digest in digests)


def _stage_all(store: Store, writings: Sequence[_Writing], replacement: Replacement, *, only_own: bool) -> None:
    selections: dict[Search, Selection] = {}
    # Audio takes long, and would keep a result's writers waiting. A change meanwhile leaves it marked as stale.
    for is_slow in (False, True):
        with nullcontext() if is_slow else store.transaction(write=False):
            for writing in (x for x in writings if (x.export.form in ("report", "audio")) == is_slow):
                export = writing.export
                search = Search(**export.options.get("search", {}))
                selection = selections[search] = selections.get(search) or Selection(store, search)
                if export.form == "links":
                    update_links(export.path, selection.segments)
                for path, content in FORMS[export.form](selection, export) if export.form in FORMS else ():
                    is_new_audio = export.form in ("report", "audio") and path.suffix in (".mp3", ".wav")
                    if not only_own or export.keeper or is_new_audio or digest_of(path) in writing.known.get(path, ()):
                        writing.stage(path, content, replacement)
                if writing.foreign:
                    raise InputError(
                        f"{export.path} holds {some(writing.foreign)}, which would be lost: give another folder for "
                        "the output, or --overwrite"
                    )


def _clear_stale(export: Export, former: Digests, present: Digests) -> Digests:
    """Removes its former files, unless they were edited. Returns those that were."""
    edited = {}
    for path in former.keys() - present.keys():
        if (digest := digest_of(path)) in former[path]:
            _remove(path, export.path)
        elif digest:
            edited[path] = former[path]
    return edited


def _files_by_export(store: Store) -> dict[int, Digests]:
    files: dict[int, Digests] = {}
    for number, path, digest in store.exported_files():
        files.setdefault(number, {}).setdefault(path, set()).add(digest)
    return files


def _remove_partials(store: Store, former: dict[int, Digests]) -> None:
    """Those that a killed writer left."""
    names: dict[Path, set[str]] = {}
    for path in (*(x.path for x in store.exports()), *(path for files in former.values() for path in files)):
        names.setdefault(path.parent, set()).add(path.name[:50])
    for folder, own in names.items():
        for partial in folder.glob(".*.partial"):
            if partial.name[1:].rsplit(".", 3)[0] in own:
                partial.unlink(missing_ok=True)


def write_exports(store: Store, exports: Sequence[Export], *, overwrite: bool = False, only_own: bool = False) -> None:
    """All of them or, if one fails, none. The state remembers them, unless it cannot be written to.

    Args:
        overwrite: replace even files that were edited, or that someone else put in an export's folder.
        only_own: of an export that nobody keeps current, write only the files that are still as it left them.
    """
    with taking_turns(store.path.absolute().parent), Replacement() as replacement:
        former = _files_by_export(store)
        _remove_partials(store, former)
        known: Digests = {}
        for path, digest in (pair for files in former.values() for pair in _pairs(files)):
            known.setdefault(path, set()).add(digest)
        revision = store.revision()
        writings = [_Writing(export, known, overwrite) for export in exports]
        _stage_all(store, writings, replacement, only_own=only_own)
        if store.is_read_only:
            replacement.commit()
            return
        # Old and new content both count as ours until the files have changed places, so a kill looks like no edit.
        with store.transaction():
            for writing in writings:
                writing.export = store.add_export(writing.export)
                store.add_exported_files(writing.export, _pairs(writing.files))
        replacement.commit()
        written = {path: digests for writing in writings for path, digests in writing.files.items()}
        for writing in writings:
            writing.files |= _clear_stale(writing.export, former.pop(writing.export.id, {}), written)
        with store.transaction():
            for writing in writings:
                store.settle_export(writing.export, _pairs(writing.files), revision)
            for other in (x for x in store.exports() if not written.keys().isdisjoint(former.get(x.id, ()))):
                store.settle_export(other, (x for x in _pairs(former[other.id]) if x[0] not in written), other.revision)


def remove_exports(store: Store, exports: Sequence[Export]) -> None:
    """With their files, but for those that were edited."""
    with taking_turns(store.path.absolute().parent):
        files = _files_by_export(store) if exports else {}
        for export in exports:
            _clear_stale(export, files.get(export.id, {}), {})
            with store.transaction():
                store.drop_export(export)


def stale_exports(store: Store) -> list[Export]:
    """Those that are to follow every correction, and do not show the last."""
    revision = store.revision()
    return [x for x in store.exports() if x.keeper and x.revision != revision]


def edited_files(store: Store) -> list[Path]:
    files = _files_by_export(store).values()
    return sorted({path for own in files for path, digests in own.items() if digest_of(path) not in (None, *digests)})


def write_exports_anew(store: Store) -> None:
    """After forgetting: every file that the state wrote is written again or, where that cannot be, removed."""
    files = _files_by_export(store)
    for export in store.exports():
        has_files = any(map(os.path.exists, files.get(export.id, ()))) or (
            export.form not in FORMS and export.path.exists()
        )
        search = Search(**export.options.get("search", {}))
        if export.keeper or (has_files and export.form != "copy" and store.count_segments(search)):
            try:
                write_exports(store, [export], only_own=True)
                continue
            except InputError:
                if export.keeper:
                    raise
        if export.form == "links" and has_files:
            update_links(export.path, [])
        if export.form != "copy" or not has_files:
            remove_exports(store, [export])
