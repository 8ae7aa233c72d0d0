from typing import Any

from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, given_options, log, option, settings_options, warn
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.errors import InputError, some


@command("cluster-incremental", "cluster-incremental --model=starter --utt2dur=utt2speech state.db ark:vectors.ark -")
@_options.vectors_model
@_options.backend
@option(
    "--rule",
    None,
    "For a new state. posterior, the default, scores as the default clustering does. paper is Algorithm 4 as "
    "published, and is chosen by giving any of its settings, such as --k.",
    ("posterior", "paper"),
)
@_options.speech_seconds
@option("--segments", None, "Each vector's recording and times.", metavar="FILE")
@_options.scale
@_state.recluster_every
@option("--offline", False, "Start a new state from one off-line clustering of the whole input.")
@option("--initial-labels", None, "Start a new state from these labels of the input.", metavar="FILE")
@option("--write-confidence", None, "Write each segment's confidence, from 0 to 1.", metavar="FILE")
@_state.wait
@settings_options(MeanShiftOptions)
@arguments("state", "ivector-rspecifier", "labels-wspecifier")
def main(
    model: str | None,
    backend: str | None,
    rule: str | None,
    utt2dur: str | None,
    segments: str | None,
    scale: float | None,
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
    The state keeps its model, rule and settings, so later runs need not repeat them.
    """
    from contextlib import ExitStack
    from itertools import chain

    import numpy as np

    from spkclust.cli._inputs import read_scoring
    from spkclust.kaldi import tables
    from spkclust.kaldi.data import read_segments
    from spkclust.parallel import waiting_batches
    from spkclust.state.incremental import IncrementalClusterer
    from spkclust.state.records import Arrival

    scoring, loaded = read_scoring(backend, model)
    options = {name: value for name, value in given_options().items() if name in values}
    seconds = tables.read_numbers(utt2dur) if utt2dur else {}
    places = {x.key: x for x in read_segments(segments)} if segments else {}
    count = 0

    def arrival(key: str, vector: np.ndarray) -> Arrival:
        if not (cut := places.get(key)) or cut.end < 0:
            return Arrival(key, vector, seconds=seconds.get(key))
        return Arrival(key, vector, None, seconds.get(key, cut.end - cut.start), cut.recording, cut.start, cut.end)

    with ExitStack() as stack:
        store = stack.enter_context(_state.filling(state, wait))
        clusterer = IncrementalClusterer(
            store,
            scoring,
            rule=rule,
            options=options,
            recluster_every=recluster_every,
            model=loaded,
            scale=scale,
            on_relabel=_state.announce_relabelling,
        )
        whole = offline or bool(initial_labels)
        vectors = tables.read_vectors(
            ivector_rspecifier, dim=loaded.embedder.dim if loaded else None, repeats=not whole
        )
        arrivals = (arrival(key, vector) for key, vector in vectors)
        if whole and (everything := list(arrivals)):
            start = None
            if initial_labels:
                known = tables.read_labels(initial_labels)
                if missing := [x.key for x in everything if x.key not in known]:
                    raise InputError(f"{initial_labels} lacks {len(missing)} keys: {some(missing)}")
                start = np.array([known[x.key] for x in everything])
            runs = iter([clusterer.add_offline(everything, start)])
        else:
            runs = (run for batch in waiting_batches(arrivals) for run in clusterer.add(batch))
        # Opened late, so that a run that fails at once leaves an earlier file of labels alone.
        first = next(runs, [])

        def live_table(name: str) -> tables.TableWriter:
            return stack.enter_context(tables.open_table(tables.labels_wspecifier(name), atomic=False))

        labels = live_table(labels_wspecifier)
        confidences = live_table(write_confidence) if write_confidence else None
        for run in chain([first], runs):
            for answer in run:
                if answer.speaker is None:
                    warn(f"{answer.key} was forgotten; skipped")
                    continue
                count += 1
                labels.write_integer(answer.key, answer.speaker)
                if confidences:
                    confidences.write_number(answer.key, answer.confidence)
            for table in filter(None, (confidences, labels)):
                table.flush()
        clusterer.finish()
        log(f"labelled {count} segments; the state has {len(store.speakers())} speakers")
