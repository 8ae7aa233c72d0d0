"""Manifests of data sets: JSON lines and sheets, with a row for each clip. Columns are added to the rows' own text."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from spkclust.errors import InputError
from spkclust.formats.keyed_sheets import is_no_label
from spkclust.formats.keys import escape_key
from spkclust.formats.sheets import Record, as_text, plain_title, read_records
from spkclust.formats.text import read_lines

ENDINGS = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
_AUDIO_COLUMNS = ("audio_filepath", "file_name", "path")  # of NeMo, Hugging Face and Common Voice
_SPEAKER_COLUMNS = ("speaker", "speaker_id", "client_id")
_PLACEHOLDERS = ("infer", "unk", "<unk>", "undefined", "unlabeled", "unlabelled", "-1")  # of NeMo and Hugging Face
_NAMED_FILE_COLUMN = re.compile(r"\b\w+_file_name\b")  # Hugging Face's other form
_HEAD_ROWS = 30


@dataclass(frozen=True)
class Row:
    """One clip."""

    line: int
    values: dict[str, Any]
    """By `plain_title`."""
    text: str
    audio: str
    start: float = 0.0
    end: float = -1.0

    @property
    def clip(self) -> str:
        """Its audio as the manifest names it, with its times if it is a part that has an offset."""
        has_offset = self.values.get("offset") not in (None, "") and (self.start or self.end >= 0)
        return f"{self.audio}@{self.start:.10g}-{self.end:.10g}" if has_offset else self.audio

    @property
    def key(self) -> str:
        return escape_key(self.clip)

    def label(self, column: str | None) -> str | None:
        """What it has under this plain title, unless that stands for no label."""
        text = str(self.values.get(column or "")).strip()
        return None if is_no_label(text) or text.lower() in _PLACEHOLDERS else text


class Manifest:
    """It is read anew, as a stream, for each use."""

    def __init__(self, path: str | Path, audio_column: str | None = None) -> None:
        self.path = Path(path)
        self._wanted: tuple[str, ...] = (audio_column,) if audio_column else _AUDIO_COLUMNS
        first = next(read_lines(self.path), (0, ""))[1]
        if first.lstrip().startswith("[") and "json" in self.path.suffix.lower():
            raise InputError(f"{path} is one JSON list; a manifest has one JSON object on each line")
        self.is_json = first.lstrip().startswith("{")
        self._header: list[Record] = []
        head = [line for _, line in islice(read_lines(self.path), _HEAD_ROWS)]
        if not audio_column:
            self._wanted += tuple(
                x for line in head[: None if self.is_json else 1] for x in _NAMED_FILE_COLUMN.findall(line)[:1]
            )
        self.titles = self._json_titles() if self.is_json else self._sheet_titles()
        self._is_ljspeech = not self.titles and not audio_column and bool(head) and all("|" in x for x in head)
        """It has no header and no quoting, and names its audio by the stem of a file in wavs/."""
        if self._is_ljspeech:
            self._header, self._wanted, self.titles = [], ("id",), ["id", "text"]
        self._audio = next((x for x in map(plain_title, self._wanted) if x in map(plain_title, self.titles)), "")
        if not self._audio:
            raise InputError(f"{path} has no column {' or '.join(self._wanted)}; name the audio's with --audio-column")

    def _objects(self) -> Iterator[tuple[int, dict[str, Any], str]]:
        for number, line in read_lines(self.path):
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError):
                fields = None
            if not isinstance(fields, dict):
                raise InputError(f"{self.path}, line {number}: expected one JSON object, found '{line[:60]}'")
            yield number, fields, line.strip()

    def _records(self) -> Iterator[Record]:
        return read_records(self.path, titles=self._wanted)

    def _json_titles(self) -> list[str]:
        return list(dict.fromkeys(name for _, fields, _ in self._objects() for name in fields))

    def _sheet_titles(self) -> list[str]:
        for record in islice(self._records(), _HEAD_ROWS):
            self._header.append(record)
            if set(map(plain_title, self._wanted)) & set(map(plain_title, record.cells)):
                return record.cells
        return []

    def _sheet_rows(self) -> Iterator[tuple[int, dict[str, Any], str]]:
        if self._is_ljspeech:
            for number, line in read_lines(self.path):
                name, _, text = line.strip().partition("|")
                yield number, {"id": name.strip(), "text": text}, line.strip()
            return
        for record in islice(self._records(), len(self._header), None):
            if any(record.cells[len(self.titles) :]):
                raise InputError(
                    f"{self.path}, line {record.line}: {len(record.cells)} cells under a header of {len(self.titles)}"
                )
            missing = len(self.titles) - len(record.cells)
            text = record.text.rsplit(record.separator, max(0, -missing))[0] + record.separator * missing
            yield record.line, dict(zip(self.titles, record.cells, strict=False)), text

    def _seconds(self, line: int, values: dict[str, Any], name: str) -> float | None:
        if values.get(name) in (None, ""):
            return None
        try:
            seconds = float(str(values[name]).replace(",", "."))
        except ValueError:
            seconds = math.nan
        if not 0 <= seconds < 1e9:
            raise InputError(f"{self.path}, line {line}: expected the {name} in seconds, found {values[name]!r:.40}")
        return seconds

    def rows(self) -> Iterator[Row]:
        plain = {title: plain_title(title) for title in self.titles}
        for line, fields, text in self._objects() if self.is_json else self._sheet_rows():
            values = {plain[title]: value for title, value in reversed(fields.items())}
            audio = values.get(self._audio)
            audio = audio.get("path") if isinstance(audio, dict) else audio
            start = self._seconds(line, values, "offset")
            # Elsewhere a duration may be in other units, and is that of the whole file anyway.
            is_cut = start is not None or self._audio == "audiofilepath"
            length = self._seconds(line, values, "duration") if is_cut else None
            end = round((start or 0) + length, 6) if length else -1.0
            yield Row(line, values, text, audio if isinstance(audio, str) else "", start or 0.0, end)

    def locate(self, audio: str) -> str | None:
        """Beside the manifest, under clips/ or wavs/ there, or from the working folder."""
        folder = self.path.absolute().parent
        names = dict.fromkeys([audio, audio.replace("\\", "/")])
        names |= {f"{audio}.wav": None} if self._is_ljspeech else {}
        homes = folder, folder / ("wavs" if self._is_ljspeech else "clips"), os.getcwd()
        places = (os.path.join(home, name) for name in names for home in homes)
        return next(filter(os.path.isfile, places), None)

    def speaker_column(self, given: str | None = None) -> str | None:
        """The plain title of the column of known speakers, if there is one."""
        present = set(map(plain_title, self.titles))
        if given and plain_title(given) not in present:
            raise InputError(f"{self.path} has no column {given}")
        usual = (*_SPEAKER_COLUMNS, *(["label"] if self._audio == "audiofilepath" else []))
        return next((x for x in map(plain_title, [given] if given else usual) if x in present), None)

    def unused_title(self, title: str) -> str:
        while plain_title(title) in map(plain_title, self.titles):
            title = f"spkclust_{title}"
        return title

    def _extended(self, text: str, titles: Sequence[str], cells: Sequence[Any]) -> str:
        if not titles:
            return text
        if self.is_json:
            added = json.dumps(dict(zip(titles, cells, strict=True)), ensure_ascii=False)
            return f"{text[:-1]}{', ' if text[1:-1].strip() else ''}{added[1:]}"
        shown = ["" if cell is None else str(as_text(cell)) for cell in cells]
        if self._is_ljspeech:
            return "|".join([text, *(cell.replace("|", " ") for cell in shown)])
        separator = self._header[-1].separator
        if separator == "\t" and not any(cell.startswith('"') for cell in shown):  # its readers may know no quoting
            return separator.join([text, *(" ".join(cell.split()) for cell in shown)])
        line = io.StringIO()
        csv.writer(line, delimiter=separator).writerow(["", *shown])
        return text + line.getvalue().removesuffix("\r\n")

    @property
    def is_audio_folder(self) -> bool:
        """Whether it is that of a Hugging Face audio folder, whose audio must lie below it."""
        return self._audio.endswith("filename")

    def _with_audio(self, row: Row, audio: str) -> str:
        if self._is_ljspeech:
            return audio.removesuffix(".wav") + row.text[row.text.find("|") :]
        title = next(x for x in self.titles if plain_title(x) == self._audio)
        if self.is_json:
            fields = json.loads(row.text)
            fields[title] = fields[title] | {"path": audio} if isinstance(fields.get(title), dict) else audio
            return json.dumps(fields, ensure_ascii=False)
        separator = self._header[-1].separator
        is_plain = len(cells := row.text.split(separator)) == len(self.titles) and separator not in audio
        cells = cells if is_plain else [row.values.get(plain_title(x), "") for x in self.titles]
        cells[self.titles.index(title)] = audio
        line = io.StringIO()
        csv.writer(line, delimiter=separator).writerow(cells)
        return separator.join(cells) if is_plain else line.getvalue().removesuffix("\r\n")

    def lines(
        self,
        titles: Sequence[str],
        cells_of: Callable[[Row], Sequence[Any] | None],
        audio_of: Callable[[Row], str] | None = None,
    ) -> Iterator[bytes]:
        """The manifest again with more columns, or other paths, and without the rows for which there are no cells."""
        titles = list(map(self.unused_title, titles))
        header = [record.text for record in self._header]
        header[-1:] = [self._extended(text, titles, titles) for text in header[-1:]]
        rows = (
            self._extended(self._with_audio(x, audio_of(x)) if audio_of else x.text, titles, cells)
            for x in self.rows()
            if (cells := cells_of(x)) is not None
        )
        return (f"{text}\n".encode(errors="backslashreplace") for text in chain(header, rows))
