"""Kaldi's trial and score files, millions of lines at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from spkclust.arrays import Array, Labels, Vector
from spkclust.errors import InputError
from spkclust.formats.streams import is_command, open_output
from spkclust.formats.text import open_text, read_lines
from spkclust.parallel import slices
from spkclust.settings import check_choice

_CHUNK_BYTES = 1 << 15  # so that the words of a chunk stay in the cache
_IS_TARGET = {"target": True, "tgt": True, "nontarget": False, "non-target": False, "imp": False}


@dataclass(frozen=True)
class Trials:
    """Trial i sets `model_keys[models[i]]` against `test_keys[tests[i]]`."""

    model_keys: list[str]
    test_keys: list[str]
    models: Labels
    tests: Labels
    values: Array
    """The third column: scores, or True for a target."""


def _columns(name: str, widths: tuple[int, ...]) -> Iterator[list[list[str]]]:
    with open_text(name) as text:
        while lines := text.readlines(_CHUNK_BYTES):
            words = "".join(lines).split()
            width = len(words) // len(lines)
            # Most files are regular, which shows without splitting each line.
            if width in widths and len(words) == width * len(lines) and all(map(str.startswith, lines, words[::width])):
                yield [words[column::width] for column in range(width)]
                continue
            rows = [row for row in map(str.split, lines) if row]
            if bad := [row for row in rows if len(row) not in widths]:
                raise InputError(
                    f"{name}{_line_of(name, bad[0])}: expected {widths[-1]} columns, found '{' '.join(bad[0])[:80]}'"
                )
            if rows:
                yield [list(column) for column in zip(*rows, strict=False)]


def _line_of(name: str, words: list[str], skip: int = 0) -> str:
    """For a message only, so it may read the file again."""
    if name == "-" or is_command(name):
        return ""
    numbers = [number for number, line in read_lines(name) if line.split()[: len(words)] == words]
    return "".join(f", line {number}" for number in numbers[: skip + 1])


def _third_column(name: str, words: list[str], kind: str) -> Array:
    try:
        if kind == "key":
            known = {word: _IS_TARGET[word.lower()] for word in set(words)}
            return np.fromiter(map(known.__getitem__, words), bool, len(words))
        scores = np.fromiter(map(float, words), np.float64, len(words))
    except KeyError as error:
        raise InputError(f"{name}: expected target or nontarget, found {error}") from None
    except ValueError as error:
        raise InputError(f"{name}: expected a score such as 1.25, found{str(error).rpartition(':')[2][:80]}") from None
    if np.isnan(scores).any():
        raise InputError(f"{name}: a score is NaN")
    return scores


def _is_voxceleb(columns: list[list[str]]) -> bool:
    return set(columns[0]) <= {"0", "1"} and all(x.lower() not in _IS_TARGET and "." in x for x in columns[2][:1])


def read_trials(name: str, kind: str = "pairs") -> Trials:
    """Lines of `<model> <test>`, then target or nontarget for kind `key`, or a score for kind `scores`.

    Trials may also be as VoxCeleb lists them: `1 a.wav b.wav` for a target, and else 0.
    """
    check_choice("kind", kind, ("pairs", "key", "scores"))
    numbers = [defaultdict[str, int](count().__next__) for _ in range(2)]
    parts: tuple[list[Array], list[Array], list[Array]] = ([], [], [np.zeros(0, bool)])
    for columns in _columns(name, (2, 3) if kind == "pairs" else (3,)):
        if kind != "scores" and len(columns) == 3 and _is_voxceleb(columns):
            columns = [*columns[1:], ["target" if x == "1" else "nontarget" for x in columns[0]]]
        for words, known, part in zip(columns, numbers, parts, strict=False):
            part.append(np.fromiter(map(known.__getitem__, words), np.int32, len(words)))
        if kind != "pairs":
            parts[2].append(_third_column(name, columns[2], kind))
    if not parts[0]:
        raise InputError(f"{name}: no trials")
    trials = Trials(list(numbers[0]), list(numbers[1]), *map(np.concatenate, parts))
    codes = np.sort(trials.models.astype(np.int64) * len(trials.test_keys) + trials.tests)
    if (repeats := codes[1:][codes[1:] == codes[:-1]]).size:
        model, test = divmod(int(repeats[0]), len(trials.test_keys))
        pair = [trials.model_keys[model], trials.test_keys[test]]
        raise InputError(f"{name}{_line_of(name, pair, 1)}: the trial {' '.join(pair)} is given twice")
    return trials


def scores_for(key: Trials, scores: Trials) -> Vector:
    """The score of each trial of the key, in the key's order; NaN where there is none."""

    def renumber(keys: list[str], other_keys: list[str]) -> Labels:
        positions = {name: position for position, name in enumerate(other_keys)}
        return np.array([positions.get(name, len(other_keys)) for name in keys], np.int64)

    stride = len(scores.test_keys) + 1
    wanted = renumber(key.model_keys, scores.model_keys)[key.models] * stride
    wanted += renumber(key.test_keys, scores.test_keys)[key.tests]
    present = scores.models.astype(np.int64) * stride + scores.tests
    order = np.argsort(present, kind="stable")
    rows = order[np.minimum(np.searchsorted(present[order], wanted), len(order) - 1)]
    return np.where(present[rows] == wanted, scores.values[rows], np.nan)


def write_trials(name: str, trials: Trials, line: str = "%s %s %.7g\n") -> None:
    """One `line` a trial, filled with its model, test and value."""
    model_keys, test_keys = np.array(trials.model_keys, object), np.array(trials.test_keys, object)
    with open_output(name) as stream:
        for block in slices(len(trials.models), 1 << 16):
            cells = np.column_stack(
                [model_keys[trials.models[block]], test_keys[trials.tests[block]], trials.values[block]]
            )
            stream.write((line * len(cells) % tuple(cells.ravel().tolist())).encode())
