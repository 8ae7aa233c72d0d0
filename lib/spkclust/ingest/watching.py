"""Running an inbox: learning which of its files have changed, from the system's events or by looking."""

import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spkclust.audio.folders import is_passed_over, walk_files
from spkclust.errors import InputError
from spkclust.export.links import update_links
from spkclust.ingest.inbox import Inbox
from spkclust.ingest.intake import Labelled
from spkclust.ingest.retention import Retention
from spkclust.ingest.upkeep import bring_up_to_date
from spkclust.state.records import Export

_QUIET_MILLISECONDS = 20


def _behind_events(top: Path, skip: Path | None, changed: set[Path]) -> Iterator[Path]:
    for path in changed:
        is_hidden = any(part.startswith(".") for part in path.relative_to(top).parts)
        if not (is_hidden or is_passed_over(path) or (skip and skip != top and path.is_relative_to(skip))):
            yield from walk_files(path, skip) if path.is_dir() else [path]


def _identity(folder: Path) -> tuple[int, int] | None:
    """Differs once another folder has taken the name. None while there is none."""
    try:
        status = folder.stat()
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino


def _listings(top: Path, skip: Path | None, every: float) -> Iterator[list[Path]]:
    while True:
        yield list(walk_files(top, skip))
        time.sleep(every)


def _from_events(top: Path, skip: Path | None, every: float) -> Iterator[list[Path]]:
    """Ends when the watch is lost."""
    import watchfiles

    events = watchfiles.watch(
        top,
        watch_filter=None,
        step=_QUIET_MILLISECONDS,
        debounce=200,
        rust_timeout=int(1000 * min(every, 1)) + 1,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    try:
        next(events)  # the watch is now set, so no file falls between it and the listing
        yield list(walk_files(top, skip))
        for changes in events:
            real = top.resolve()  # some systems report the path behind a link
            paths = (Path(name) for _, name in changes)
            inside = {
                x if x.is_relative_to(top) else top / x.relative_to(real)
                for x in paths
                if x.is_relative_to(top) or x.is_relative_to(real)
            }
            if top in inside:  # it was removed or replaced, and a new folder may have the old one's inode
                return
            yield list(_behind_events(top, skip, inside))
    except FileNotFoundError:
        raise
    except (OSError, RuntimeError) as error:
        if "Unable to decode path" not in str(error):  # watchfiles gives up at a name that is not UTF-8
            raise InputError(f"{top} cannot be watched ({error}); use --polling") from None
        yield list(walk_files(top, skip))


def changed_files(
    folder: str | Path, *, every: float, polling: bool = False, skip: Path | None = None
) -> Iterator[list[Path]]:
    """All the files, and then for ever those that may have changed. A list comes at least `every` so many seconds.

    It follows the folder's name: if that goes to another folder, the files are that one's.

    Args:
        polling: list the whole folder each time. A network disk sends no events for what other computers write.
    """
    top = Path(folder).absolute()
    skip = skip and skip.absolute()
    while True:
        watched = _identity(top)
        with suppress(FileNotFoundError):
            for paths in (_listings if polling else _from_events)(top, skip, every):
                yield paths
                if _identity(top) != watched:
                    break
        if not _identity(top):
            warnings.warn(f"{folder} is gone; waiting for it to come back", stacklevel=1)
        while not _identity(top):
            time.sleep(every)
            yield []


def _until_settled(inbox: Inbox, every: float, skip: Path | None) -> Iterator[list[Path]]:
    yield list(walk_files(inbox.folder, skip))
    while inbox.is_waiting:
        time.sleep(every)
        yield []


def run_inbox(
    inbox: Inbox,
    transcripts: Path | None,
    *,
    watch: bool = False,
    polling: bool = False,
    every: float = 0.25,
    links: Path | None = None,
    keep_days: float | None = None,
) -> Iterator[list[Labelled]]:
    """Label what is in the folder and, with `watch`, what comes. Links and transcripts follow, corrections too.

    It yields each file's labels, and an empty list after each look at the folder.
    """
    store = inbox.store
    exports = [Export("links", links.resolve())] if links else []
    exports += [Export("transcripts", transcripts.resolve(), keeper="daily")] if transcripts else []
    with store.transaction():
        known = {(x.form, x.path, x.keeper) for x in store.exports()}
        for export in (x for x in exports if (x.form, x.path, x.keeper) not in known):
            store.add_export(export)
    written = None
    retention = Retention(store, keep_days)
    for paths in (
        changed_files(inbox.folder, every=every, polling=polling, skip=links)
        if watch
        else _until_settled(inbox, every, links)
    ):
        inbox.notice(paths)
        yield from inbox.label_ready()
        yield []
        if retention.sweep(at_once=not watch and not inbox.is_waiting):
            inbox.drop_gone_files()
        if written != store.writes():
            bring_up_to_date(store)
            written = store.writes()
            if links:
                update_links(links, store.segments())
