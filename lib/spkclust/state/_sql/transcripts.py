"""Transcripts, with the turn that each word was said in."""

import json
import re
from collections.abc import Mapping, Sequence

from spkclust.formats.transcripts.cues import Transcript
from spkclust.state._sql.edits import EditTables
from spkclust.wording import folded


def _turns(transcript: Transcript) -> str:
    return json.dumps([word.turn for word in transcript.words])


def _with_turns(content: str, turns: str) -> Transcript:
    return Transcript.of_values(json.loads(content), json.loads(turns))


class TranscriptTables(EditTables):
    def transcribed(self) -> dict[str, str]:
        """The recordings that have a transcript, each with the signature of the files that it came from."""
        return dict(self._all("SELECT recording, signature FROM transcripts"))

    def transcript_signature(self, recording: str) -> str | None:
        return self._one("SELECT signature FROM transcripts WHERE recording = ?", recording)

    def transcripts(self, recording: str) -> dict[str, Transcript]:
        """By ending, the best first."""
        rows = self._all("SELECT ending, content, turns FROM transcripts WHERE recording = ? ORDER BY rowid", recording)
        return {ending: _with_turns(content, turns) for ending, content, turns in rows}

    def turns_of_words(self, recording: str) -> set[int]:
        rows = self._all("SELECT turns FROM transcripts WHERE recording = ?", recording)
        return {turn for (turns,) in rows for turn in json.loads(turns)} - {None}

    def turns_saying(self, text: str) -> list[int]:
        """Those whose words hold this folded text."""
        plain = max(re.findall("[a-z0-9]*", text), key=len)  # rules most transcripts out unread
        found = []
        for (recording,) in self._all("SELECT DISTINCT recording FROM transcripts WHERE content LIKE ?", f"%{plain}%"):
            said: dict[int | None, list[str]] = {}
            for word in next(iter(self.transcripts(recording).values())).words:
                said.setdefault(word.turn, []).append(word.text)
            found += [x for x, words in said.items() if x and text in " ".join(folded("".join(words)).split())]
        return found

    def set_transcripts(self, recording: str, signature: str, transcripts: Mapping[str, Transcript]) -> None:
        for table in ("transcripts", "undo_words"):
            self._all(f"DELETE FROM {table} WHERE recording = ?", recording)
        rows = ((recording, x, signature, json.dumps(y.as_values()), _turns(y)) for x, y in transcripts.items())
        self._db.executemany("INSERT INTO transcripts VALUES (?, ?, ?, ?, ?)", rows)
        self._count("revision")

    def set_turns_of_words(self, recording: str, ending: str, turns: Sequence[int | None]) -> None:
        place = "WHERE recording = ? AND ending = ?"
        if self._action:
            noting = f"INSERT OR IGNORE INTO undo_words SELECT ?, recording, ending, turns FROM transcripts {place}"
            self._all(noting, self._action, recording, ending)
        self._all(f"UPDATE transcripts SET turns = ? {place}", json.dumps(turns), recording, ending)

    def rename_transcripts(self, names: Mapping[str, str]) -> None:
        """Names may change hands."""
        for table in ("transcripts", "undo_words"):
            query = f"UPDATE OR REPLACE {table} SET recording = ? WHERE recording = ?"
            self._db.executemany(query, ((f" {new}", old) for old, new in names.items()))
            self._db.executemany(query, ((new, f" {new}") for new in names.values()))
