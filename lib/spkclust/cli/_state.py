"""What the commands that work on a state share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from spkclust.cli._command import NATURAL, option
from spkclust.errors import InputError

if TYPE_CHECKING:
    from spkclust.state.incremental import IncrementalClusterer

wait = option("--wait", 60.0, "Seconds to wait for another writer before giving up.", click.FloatRange(0, 1e6))
recluster_every = option(
    "--recluster-every",
    None,
    "Re-cluster everything after this many new segments; 0 for never. By default never with the paper's rule, "
    "and else after every 200 segments or a tenth of the state, whichever is more.",
    NATURAL,
)


@contextmanager
def editing(state: str, seconds: float) -> Iterator["IncrementalClusterer"]:
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.store import Store

    with Store(state, wait=seconds) as store:
        if store._setting("rule") is None:
            raise InputError(f"{state} holds nothing yet")
        yield IncrementalClusterer(store)
