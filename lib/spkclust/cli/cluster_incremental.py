from collections.abc import Iterator
from typing import Any

from spkclust.cli import _options, _state
from spkclust.cli._command import Item, arguments, command, given_options, log, option, settings_options, some, warn
from spkclust.cluster.options import MeanShiftOptions
from spkclust.errors import InputError

_MAX_BATCH = 256


def _waiting_batches(items: Iterator[Item]) -> Iterator[list[Item]]:
    """Whatever has arrived by now, as soon as there is anything. A thread reads ahead."""
    import queue
    import threading

    arrived: queue.Queue[Item | Exception] = queue.Queue(4 * _MAX_BATCH)

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
            arrived.put(StopIteration())
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    batch: list[Item] = []
    while not isinstance(item := arrived.get(), Exception):
        batch.append(item)
        if arrived.empty() or len(batch) == _MAX_BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
    if not isinstance(item, StopIteration):
        raise item


@command("cluster-incremental", "cluster-incremental --backend=backend state.db scp:ivector.scp -")
@_options.backend
@option(
    "--rule",
    None,
    "For a new state. posterior is the default with a backend; paper is Algorithm 4, and is chosen by giving any "
    "of its settings, such as --k.",
    ("posterior", "paper"),
)
@_state.recluster_every
@option("--offline", False, "Start a new state from one off-line clustering of the whole input.")
@option("--initial-labels", None, "Start a new state from these labels of the input.", metavar="FILE")
@option("--write-confidence", None, "Write each segment's confidence, from 0 to 1.", metavar="FILE")
@_state.wait
@settings_options(MeanShiftOptions)
@arguments("state", "ivector-rspecifier", "labels-wspecifier")
def main(
    backend: str | None,
    rule: str | None,
    recluster_every: int | None,
    offline: bool,
    initial_labels: str | None,
    write_confidence: str | None,
    wait: float,
    state: str,
    ivector_rspecifier: str,
    labels_wspecifier: str,
    **values: Any,
) -> None:
    """Label vectors as they arrive, keeping everything in one state file.

    Each label is written and flushed once it is stored. A key seen before gets its current label again.
    The state keeps its backend, rule and settings, so later runs need not repeat them.
    """
    from contextlib import ExitStack
    from itertools import chain

    import numpy as np

    from spkclust.backend.files import read_backend
    from spkclust.kaldi import tables
    from spkclust.state.incremental import Arrival, IncrementalClusterer
    from spkclust.state.store import Store

    model = read_backend(backend) if backend else None
    options = {name: value for name, value in given_options().items() if name in values}
    count = 0
    with ExitStack() as stack:
        store = stack.enter_context(Store(state, create=True, wait=wait))
        clusterer = IncrementalClusterer(store, model, rule=rule, options=options, recluster_every=recluster_every)
        whole = offline or bool(initial_labels)
        vectors = tables.read_vectors(ivector_rspecifier, repeats=not whole)
        arrivals = (Arrival(key, vector) for key, vector in vectors)
        if whole and (everything := list(arrivals)):
            start = None
            if initial_labels:
                known = tables.read_labels(initial_labels)
                if missing := [arrival.key for arrival in everything if arrival.key not in known]:
                    raise InputError(f"{initial_labels} lacks {len(missing)} keys: {some(missing)}")
                start = np.array([known[arrival.key] for arrival in everything])
            runs = iter([clusterer.add_offline(everything, start)])
        else:
            runs = (run for batch in _waiting_batches(arrivals) for run in clusterer.add(batch))
        # Opened late, so that a run that fails at once leaves an earlier file of labels alone.
        first = next(runs, [])

        def live_table(name: str) -> tables.TableWriter:
            return stack.enter_context(tables.open_table(tables.labels_wspecifier(name), atomic=False))

        labels, confidences = live_table(labels_wspecifier), live_table(write_confidence) if write_confidence else None
        for run in chain([first], runs):
            for answer in run:
                if answer.speaker is None:
                    warn(f"{answer.key} was forgotten; skipped")
                    continue
                count += 1
                labels.write_integer(answer.key, answer.speaker)
                if confidences:
                    confidences.write_bytes(answer.key, b"%.6f\n" % answer.confidence)
            for table in filter(None, (confidences, labels)):
                table.flush()
        log(f"labelled {count} segments; the state has {len(store.speakers())} speakers")
