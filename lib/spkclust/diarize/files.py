"""Subsegments as Kaldi's files: a segments file, and a table of their activity."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from spkclust.arrays import Vector
from spkclust.diarize.subsegments import Subsegment
from spkclust.errors import InputError
from spkclust.formats.rttm import Turn
from spkclust.formats.streams import open_output, write_bytes
from spkclust.kaldi.data import LISTS, DataFolder, Segment, read_segments
from spkclust.kaldi.tables import open_table, read_matrices

TURNS_FILES = (*LISTS, "labels", "confidence", "vectors.ark")


def write_subsegments(segments_file: str, activity_wspecifier: str, subsegments: Iterable[Subsegment]) -> int:
    """Returns their number."""
    count = 0
    with open_output(segments_file) as segments, open_table(activity_wspecifier) as table:
        for subsegment in subsegments:
            cut = subsegment.segment
            count = count + 1
            segments.write(f"{cut.key} {cut.recording} {cut.start} {cut.end}\n".encode())
            table.write(cut.key, subsegment.activity)
    return count


def read_subsegments(segments_file: str | Path, activity_rspecifier: str) -> list[Subsegment]:
    """The subsegments that `write_subsegments` wrote, in the order of the segments."""
    activity = dict(read_matrices(activity_rspecifier))
    segments = read_segments(segments_file)
    if missing := [x.key for x in segments if x.key not in activity or not activity[x.key][:, 1:2].any()]:
        raise InputError(f"{activity_rspecifier} has no activity for {missing[0]}; segment-speech writes both files")
    return [Subsegment(segment, activity[segment.key]) for segment in segments]


def write_turns_folder(folder: str | Path, data: DataFolder, turns: Sequence[Turn], vectors: Iterable[Vector]) -> None:
    """A data folder with a segment for each turn, and their `labels`, `confidence` and `vectors.ark`."""
    segments = [
        Segment(f"{x.recording}-{round(100 * x.start):08d}-{x.speaker}", x.recording, x.start, x.end) for x in turns
    ]
    DataFolder(data.recordings, segments, {}, data.sides).write(folder)
    with (
        open_table(f"ark:{Path(folder, 'vectors.ark')}") as table,
        open_table(f"ark,t:{Path(folder, 'labels')}") as labels,
    ):
        for segment, turn, vector in zip(segments, turns, vectors, strict=True):
            table.write(segment.key, vector)
            labels.write_bytes(segment.key, f"{turn.speaker}\n".encode())
    pairs = zip(segments, turns, strict=True)
    known = (f"{segment.key} {turn.confidence}\n" for segment, turn in pairs if turn.confidence is not None)
    write_bytes(Path(folder, "confidence"), "".join(known).encode())
