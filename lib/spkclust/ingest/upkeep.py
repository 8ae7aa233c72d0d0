"""Opening a state or a result folder, and bringing the files around it up to date."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spkclust.errors import InputError
from spkclust.export.results import write_kept
from spkclust.export.writing import stale_exports, write_exports_anew
from spkclust.ingest.migration import is_of_earlier_release, migrate_result
from spkclust.ingest.scrubbing import remove_logs, scrub_stages
from spkclust.jobs.locks import is_held, taking_turns
from spkclust.state.result import Result, is_state_of_result
from spkclust.state.store import Store


def state_path(name: str | Path) -> Path:
    """That of a state, or of the one in a result folder."""
    return Path(name) / Result(name).state.name if os.path.isdir(name) else Path(name)


def _finish_forgetting(store: Store, is_recipe: bool) -> None:
    """The state notes what is left to do until all is done, so that the next command finishes what a kill broke off."""
    for path in map(Path, store.note("forgetting")):
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()
    with store.transaction():
        store.set_note("forgetting", [])
    if store.is_of_result:
        if not is_recipe and is_held(store.path.with_name(".lock")):
            warnings.warn("a recipe is running here, and will finish the forgetting as it ends", stacklevel=1)
            return
        scrub_stages(store)
        if not is_recipe:
            remove_logs(Result(store.path.parent))
    if stale := stale_exports(store):
        write_kept(store, stale)
    write_exports_anew(store)
    try:
        store.scrub()
    except InputError as error:
        warnings.warn(f"forgotten, but old bytes may remain ({error}); the next command tries again", stacklevel=1)
        return
    with store.transaction():
        store.set_note("forgetting", None)


def is_behind(store: Store) -> bool:
    return store.note("forgetting") is not None or bool(stale_exports(store))


def bring_up_to_date(store: Store, *, is_recipe: bool = False) -> None:
    """With `is_recipe`, the caller is the folder's own recipe, which holds its lock."""
    try:
        if store.note("forgetting") is not None:
            _finish_forgetting(store, is_recipe)
        if stale := stale_exports(store):
            write_kept(store, stale)
    except (InputError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
        raise InputError(f"{store.path} has all changes, but the files written from it are behind ({cause})") from None


def _catch_up(path: Path, wait: float) -> None:
    if is_state_of_result(path) and is_of_earlier_release(Result(path.parent)):
        with taking_turns(path.parent / "data"), Store(path, create=True, wait=wait) as store:
            if is_of_earlier_release(Result(path.parent)):  # another process may have been first
                migrate_result(store)
    if not path.is_file() or not path.stat().st_size or not os.access(path, os.W_OK):
        return
    with Store(path, read_only=True, wait=wait) as store:
        if not is_behind(store):
            return
    try:
        with Store(path, wait=wait) as store:
            bring_up_to_date(store)
    except InputError as error:
        warnings.warn(str(error), stacklevel=1)


@contextmanager
def open_state(
    name: str | Path, *, wait: float = 60.0, read_only: bool = False, create: bool = False
) -> Iterator[Store]:
    """A state or a result folder's. Its files are up to date before the block, and again after it."""
    path = state_path(name)
    _catch_up(path, wait)
    with Store(path, wait=wait, read_only=read_only, create=create) as store:
        yield store
        if not store.is_read_only:
            bring_up_to_date(store)
