"""What the commands that work on a state share."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

import click

from spkclust.cli import _options
from spkclust.cli._command import NATURAL, log, option
from spkclust.errors import InputError
from spkclust.wording import counted

if TYPE_CHECKING:
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.store import Store

wait = option("--wait", 60.0, "Seconds to wait for another writer before giving up.", click.FloatRange(0, 1e6))
recluster_every = option(
    "--recluster-every",
    None,
    "Re-cluster everything after this many new segments; 0 for never. By default never with the paper's rule, "
    "and else whenever the state has grown by a tenth.",
    NATURAL,
)
model = option(
    "--model", None, f"{_options.MODEL_HELP} By default the state's own, else {_options.DEFAULT_HELP}", metavar="M"
)


def announce_relabelling(count: int) -> None:
    log(f"re-clustering relabelled {counted(count, 'stored segment')}; list-changes shows which")


@contextmanager
def editing(state: str, seconds: float) -> Iterator["IncrementalClusterer"]:
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.store import Store

    with Store(state, wait=seconds) as store:
        if store.setup() is None:
            raise InputError(f"{state} holds nothing yet")
        yield IncrementalClusterer(store)


@contextmanager
def filling(state: str, seconds: float, *, create: bool = True) -> Iterator["Store"]:
    """A state that may be new. If the run fails before it stores anything, it leaves no settings behind."""
    from spkclust.state.store import Store

    with Store(state, create=create, wait=seconds) as store:
        was_blank = store.setup() is None
        try:
            yield store
        except Exception:
            with suppress(InputError), store.transaction() if was_blank else nullcontext():
                if was_blank and store.is_unused():
                    store.save_setup(None)
            raise
