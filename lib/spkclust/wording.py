"""Small pieces of text for people."""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any


def counted(count: int, noun: str) -> str:
    """`1 clip`, `2 clips`"""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned, so that it also reads well in a terminal."""
    cells = [list(header), *(["" if cell is None else str(cell).replace("|", r"\|") for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in cells)


def spread(values: Sequence[float], digits: int = 3) -> str:
    """Mean and standard deviation."""
    mean = sum(values) / len(values)
    deviation = (sum((value - mean) ** 2 for value in values) / len(values)) ** 0.5
    return f"{mean:.{digits}f}" + (f" ± {deviation:.{digits}f}" if len(values) > 1 else "")


def local_time(seconds: float) -> str:
    """ISO 8601, in this computer's time zone."""
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def folded(text: str) -> str:
    """For searching: the same whatever the case, and whether or not accents are composed."""
    return unicodedata.normalize("NFC", text.casefold())
