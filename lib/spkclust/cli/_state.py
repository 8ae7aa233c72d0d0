"""What the commands that work on a state share."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

import click

from spkclust.cli import _options
from spkclust.cli._command import NATURAL, log, option, stacked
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
keep_days = option(
    "--keep-days",
    None,
    "Remove the segments, events and saved clips that are older. Named speakers stay. By default all is kept.",
    click.FloatRange(0, 1e5, min_open=True),
)
model = option(
    "--model", None, f"{_options.MODEL_HELP} By default the state's own, else {_options.DEFAULT_HELP}", metavar="M"
)
search = stacked(
    option("--speaker", None, "Only this speaker's segments, by number or name.", metavar="SPEAKER"),
    option("--talkgroup", None, "Only calls on this talkgroup.", metavar="N"),
    option("--unit", None, "Only transmissions from this radio.", metavar="N"),
    option(
        "--from", None, "Only what was recorded from then on, as in 2024-01-31 or 2024-01-31T14:05.", metavar="TIME"
    ),
    option("--until", None, "Only what was recorded before then; a date alone takes in that day.", metavar="TIME"),
    option("--text", None, "Only segments with this in their key or path.", metavar="TEXT"),
)


def stop_on_request() -> threading.Event:
    """A service is stopped by SIGTERM, which then only sets this. A second one stops it at once."""
    stopping = threading.Event()

    def note(*_: object) -> None:
        stopping.set()
        signal.signal(signal.SIGTERM, at_once)

    at_once = signal.signal(signal.SIGTERM, note)
    return stopping


def announce_relabelling(count: int) -> None:
    log(f"re-clustering relabelled {counted(count, 'stored segment')}; list-changes shows which")


def reading(state: str) -> AbstractContextManager["Store"]:
    """A state, or that of a result folder, for a command that changes nothing."""
    from spkclust.ingest.upkeep import open_state

    return open_state(state, read_only=True)


@contextmanager
def editing(state: str, seconds: float) -> Iterator["IncrementalClusterer"]:
    """For corrections, which then reach the files that follow the state."""
    from spkclust.ingest.upkeep import open_state
    from spkclust.state.incremental import IncrementalClusterer

    with open_state(state, wait=seconds) as store:
        if store.setup() is None:
            raise InputError(f"{state} holds nothing yet")
        yield IncrementalClusterer(store)


@contextmanager
def filling(state: str, seconds: float, *, create: bool = True) -> Iterator["Store"]:
    """A state that may be new. If the run fails before it stores anything, it leaves no settings behind."""
    from spkclust.ingest.upkeep import open_state

    sys.setswitchinterval(0.0005)  # or each step of a label waits its turn behind work in the background
    with open_state(state, create=create, wait=seconds) as store:
        was_blank = store.setup() is None
        try:
            yield store
        except Exception:
            with suppress(InputError), store.transaction() if was_blank else nullcontext():
                if was_blank and store.is_unused():
                    store.save_setup(None)
            raise


def exporting(state: str) -> AbstractContextManager["Store"]:
    """A state that is to remember what is written from it, if it can."""
    from spkclust.ingest.upkeep import open_state

    return open_state(state)
