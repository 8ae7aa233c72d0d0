"""Writing what several commands write."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from spkclust.arrays import Labels
from spkclust.errors import InputError
from spkclust.formats.rttm import Turn, rttm_bytes, turns_from_windows
from spkclust.formats.streams import write_bytes
from spkclust.kaldi.data import Segment
from spkclust.kaldi.tables import TableWriter, labels_wspecifier, open_table


def write_labels(
    target: str, keys: Sequence[str], labels: Iterable[int], confidence_file: str | None = None, confidences: Any = None
) -> None:
    with ExitStack() as stack:
        table = stack.enter_context(open_table(labels_wspecifier(target)))
        for key, label in zip(keys, labels, strict=True):
            table.write_integer(key, int(label))
        table.flush()
        if confidence_file:
            table = stack.enter_context(open_table(labels_wspecifier(confidence_file)))
            for key, confidence in zip(keys, confidences, strict=True):
                table.write_number(key, confidence)


def optional_tables(stack: ExitStack, *names: str | None) -> list[TableWriter | None]:
    """A text table for each name that is given."""
    return [stack.enter_context(open_table(labels_wspecifier(name))) if name else None for name in names]


def write_window_turns(name: str, segments: list[Segment], labels: Labels) -> None:
    if open_ended := [segment.key for segment in segments if segment.end < 0]:
        raise InputError(f"an RTTM needs true ends, and {open_ended[0]} has -1; prepare-data fills them in")
    windows = (
        Turn(x.recording, x.start, x.end, str(label), str(1 + (x.channel or 0)))
        for x, label in zip(segments, labels, strict=True)
    )
    write_bytes(name, rttm_bytes(turns_from_windows(windows)))
