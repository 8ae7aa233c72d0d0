"""Writing what several commands write."""

import csv
import io
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import Any

from spkclust.kaldi.tables import labels_wspecifier, open_table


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
                table.write_bytes(key, b"%.6f\n" % confidence)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe makes it show the text."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_as_text(cell) for cell in row] for row in rows)])
    # Excel needs the byte-order mark to read anything but ASCII; other readers are happier without.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned, so that it also reads well in a terminal."""
    cells = [list(header), *(["" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in cells)


def spread(values: Sequence[float], digits: int = 3) -> str:
    """Mean and standard deviation."""
    mean = sum(values) / len(values)
    deviation = (sum((value - mean) ** 2 for value in values) / len(values)) ** 0.5
    return f"{mean:.{digits}f}" + (f" ± {deviation:.{digits}f}" if len(values) > 1 else "")


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
