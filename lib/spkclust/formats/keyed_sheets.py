"""Sheets of vectors and of labels: which column is what, and which rows are no data."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from spkclust.arrays import Array
from spkclust.errors import InputError, some
from spkclust.formats.keys import escape_key
from spkclust.formats.sheets import plain_key, read_rows

KEY_NAMES = (
    *("key", "keys", "id", "ids", "name", "names", "utt", "utts", "utterance", "segment", "clip"),
    *("file", "filename", "path", "index", "row", "no", "#", "unnamed", ""),
)
"""The likeliest first."""
_LABEL_NAMES = ("speaker", "label", "cluster", "spk", "speakerid")
_NUMBER_NAMES = ("seconds", "duration", "confidence")
_OTHER_NAMES = (*_LABEL_NAMES, *_NUMBER_NAMES, "dur", "length", "start", "end", "offset", "time", "channel", "score")
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum|average|mean", re.IGNORECASE)
_NO_LABEL = ("n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "unknown", "?", "-")
_ERROR_CELL = re.compile(r"#(REF|VALUE|DIV/0|NAME|NUM|NULL|SPILL|CALC|ERROR)[!?]|Err:\d+|#{3,}")
_HEAD_ROWS = 30
_Row = tuple[int, list[str]]


def as_key(text: str) -> str:
    """Text that is one word stays as it is."""
    return escape_key(text) if len(text.split()) > 1 else text


def is_no_label(text: str) -> bool:
    return not text.strip() or text.lower() in _NO_LABEL


def _words(title: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())


def _key_rank(title: str) -> int | None:
    """The place in KEY_NAMES of a title such as id, clip_id or File name."""
    words = _words(title) or [title]
    if set(words) & set(_LABEL_NAMES) or words[-1] not in KEY_NAMES:
        return None
    return KEY_NAMES.index(words[-1])


def _key_column(header: Sequence[str], columns: Iterable[int]) -> int | None:
    ranks = {column: rank for column in columns if (rank := _key_rank(header[column])) is not None}
    return min(ranks, key=ranks.__getitem__, default=None)


def _numbers(cells: Sequence[str]) -> list[float] | None:
    """A decimal comma is no trouble: it can only be here if it is not the separator."""
    if any("_" in cell for cell in cells):  # Python would read the key 1_2 as twelve
        return None
    try:
        return [float(cell.replace("\u2212", "-").replace(",", ".")) for cell in cells]
    except ValueError:
        return None


def _is_header(cells: list[str]) -> bool:
    """Names, among which the dimensions may be numbered from 0, as by pandas, or from 1."""
    numbers = [cell for cell in cells if _numbers([cell])]
    counts_from_0, counts_from_1 = (numbers == [str(first + x) for x in range(len(numbers))] for first in (0, 1))
    return not numbers or (counts_from_0 and len(numbers) > 1) or (counts_from_1 and len(numbers) > 3)


def _without_totals(name: str, rows: Iterable[_Row]) -> Iterator[_Row]:
    """Only the last rows can be totals: a clip may well be called sum."""
    held: list[_Row] = []
    for row in rows:
        held.append(row)
        if not _TOTAL.fullmatch(next(filter(None, row[1]))):
            yield from held
            held = []
    for number, cells in held:
        warnings.warn(f"{name}, line {number}: left out the row '{next(filter(None, cells))}'", stacklevel=1)


def _columns_by_header(name: str, header: list[str], rows: list[list[str]]) -> tuple[int | None, list[int]]:
    """(the column of the keys, those of the vectors)"""
    numbered = {column: re.sub(r"\d+", "0", x) for column, x in enumerate(header) if re.search(r"\d", x)}
    series = [pattern for pattern, count in Counter(numbered.values()).most_common() if count > 1]
    if len(series) > 1:
        first, second = (next(header[column] for column in numbered if numbered[column] == x) for x in series[:2])
        raise InputError(f"{name}: the columns {first} and {second} each start a series; keep only the vector's")
    with_text = [column for column in range(len(header)) if _numbers([cells[column] for cells in rows[:1]]) is None]
    if series:
        dimensions = [column for column in numbered if numbered[column] == series[0]]
        dimensions.sort(key=lambda column: list(map(int, re.findall(r"\d+", header[column]))))
    else:
        named = (column for column, x in enumerate(header) if _key_rank(x) is None and column not in with_text)
        dimensions = [column for column in named if not set(_words(header[column])) & set(_OTHER_NAMES)]
    others = [column for column in range(len(header)) if column not in dimensions]
    key = _key_column(header, others)
    if key is None and others[:1] == [0] and 0 in with_text:
        key = 0
    if left_out := [header[column] or f"number {column + 1}" for column in others if column != key]:
        warnings.warn(f"{name}: these columns are not read: {some(left_out)}", stacklevel=1)
    if not series:
        _check_alike(name, rows, {column: header[column] for column in dimensions})
    return key, dimensions


def _columns_by_content(name: str, rows: list[list[str]], width: int) -> tuple[int | None, list[int]]:
    """Text in front is a key. So are different whole numbers in front of fractions."""
    first = [cells[0] for cells in rows]
    has_fractions = any(not cell.lstrip("-").isdecimal() for cells in rows for cell in cells[1:])
    are_numbered = has_fractions and all(map(str.isdecimal, first)) and len(set(first)) == len(first) > 1
    has_keys = _numbers(first) is None or are_numbered
    _check_alike(name, rows, {column: f"number {column + 1}" for column in range(has_keys, width)})
    return 0 if has_keys else None, list(range(has_keys, width))


def _check_alike(name: str, rows: list[list[str]], titles: dict[int, str]) -> None:
    """A count or a length among the dimensions would outweigh the voice. It shows as positive and far larger."""
    numbers = [_numbers([cells[column] for column in titles]) for cells in rows]
    if len(rows) < 8 or len(titles) < 8 or None in numbers:
        return
    values = np.array(numbers)
    is_whole = (values % 1 == 0).all(axis=0) & values.any(axis=0)
    sizes = np.abs(values).mean(axis=0)
    is_odd = (values >= 0).all(axis=0) & (sizes > 3 * np.percentile(sizes, 75)) & (np.mean(values < 0) > 0.25)
    is_odd[2:-2] = False
    is_odd |= is_whole & (is_whole.mean() < 0.5)
    if is_odd.any():
        raise InputError(
            f"{name}: the column {list(titles.values())[is_odd.argmax()]} does not look like a dimension of the "
            "vectors. Remove it, or add a header that calls the dimensions v1, v2 and so on"
        )


def read_vector_sheet(name: str) -> Iterator[tuple[str, Array]]:
    """Stream (key, vector). Rows with no key are numbered from 0."""
    rows = _without_totals(name, read_rows(name))
    head = list(islice(rows, _HEAD_ROWS))
    width = max((len(cells) for _, cells in head), default=0)
    while head and len(head[0][1]) < min(width, 2):  # a title
        head.pop(0)
    if not head:
        return
    header = head.pop(0)[1] if _is_header(head[0][1]) else None
    sample = [cells + [""] * (width - len(cells)) for _, cells in head]
    if header:
        header = [""] * (width - len(header)) + header  # R gives its rows' names no title
        key, dimensions = _columns_by_header(name, header, sample)
    else:
        key, dimensions = _columns_by_content(name, sample, width)
    for row, (number, cells) in enumerate(chain(head, rows)):
        if not max([key or 0, *dimensions]) < len(cells) <= width:
            raise InputError(f"{name}, line {number}: {len(cells)} cells, where other rows have {width}")
        if (values := _numbers([cells[column] for column in dimensions])) is None:
            wrong = next(cells[column] for column in dimensions if _numbers([cells[column]]) is None)
            raise InputError(
                f"{name}, line {number}: '{wrong[:40]}' is not a number; a key goes first, or under the header key"
            )
        if key is not None and not cells[key]:
            raise InputError(f"{name}, line {number}: the key is empty")
        yield str(row) if key is None else as_key(plain_key(cells[key])), np.array(values)


def _label_column(header: Sequence[str]) -> int | None:
    titles = ["".join(_words(title)) for title in header]
    return next((titles.index(x) for x in (*_LABEL_NAMES, *_NUMBER_NAMES) if x in titles), None)


def read_label_sheet(name: str) -> Iterator[tuple[int, str, str]]:
    """(line number, key, label) from the first two columns, or from those that a header calls key and speaker.

    A row that says it has no label is left out.
    """
    rows = _without_totals(name, read_rows(name))
    head = list(islice(rows, _HEAD_ROWS))
    key_column = 0
    label_column = 1
    width = 2
    for place, (_, cells) in enumerate(head):
        titles = [cell if not re.search(r"\d", cell) else "0" for cell in cells]  # speaker1 is a label
        if len(cells) > 1 and (labelled := _label_column(titles)) is not None:
            keyed = _key_column(titles, range(len(cells)))
            key_column = int(not labelled) if keyed is None else keyed
            label_column = labelled
            head = head[place + 1 :]
            width = len(cells)
            break
    unlabelled = []
    for number, cells in chain(head, rows):
        if not max(key_column, label_column) < len(cells) <= width or not (cells[key_column] and cells[label_column]):
            raise InputError(
                f"{name}, line {number}: expected a key and one label, or a header with the columns key and speaker"
            )
        key, label = plain_key(cells[key_column]), plain_key(cells[label_column])
        if broken := next(filter(_ERROR_CELL.fullmatch, (key, label)), None):
            raise InputError(f"{name}, line {number}: {broken} is a spreadsheet's error; mend that cell")
        if label == "NA":
            raise InputError(f"{name}, line {number}: NA may be initials or no label; write n/a, or another name")
        if is_no_label(label):
            unlabelled.append(key)
        else:
            yield number, as_key(key), as_key(label)
    if unlabelled:
        warnings.warn(f"{name}: {len(unlabelled)} rows have no label: {some(unlabelled)}", stacklevel=1)
