"""What a recipe's stages have found: the machine's opinion, which people's judgements may overrule."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkclust.arrays import Labels
from spkclust.audio.decoding import measure_seconds
from spkclust.errors import InputError, located, some
from spkclust.ingest.sources import Sources
from spkclust.ingest.stage_files import read_list, read_listed_vectors
from spkclust.kaldi.data import Segment, read_segments
from spkclust.kaldi.tables import load_vectors, read_labels, read_numbers
from spkclust.state.recordings import turn_key
from spkclust.state.records import Arrival
from spkclust.state.result import Result


@dataclass(frozen=True)
class Proposal:
    arrivals: list[Arrival]
    clusters: Labels
    """From 1. Those that were matched to one name are one."""
    confidences: list[float] | None
    copies: dict[str, str]
    names: dict[int, str]
    """Of --enrol, by cluster."""


def _numbers(path: Path) -> dict[str, float]:
    return read_numbers(str(path)) if path.is_file() else {}


def turn_keys(turns: list[Segment]) -> list[str]:
    taken: set[str] = set()
    return [turn_key(x.recording, x.start, x.end, taken) for x in turns]


def stage_segments(result: Result, sources: Sources) -> list[Segment]:
    """The turns or the clips, by recording and time."""
    segments = sources.data.segments
    if result.has_turns:
        segments = read_segments(path) if (path := result.folder / "turns" / "segments").exists() else []
    return sorted(segments, key=lambda x: (x.recording, x.start, x.key))


def _true_end(segment: Segment, length: float | None, sources: Sources) -> float:
    if length is not None and not 0 <= segment.end < segment.start + length + 0.001:
        return round(segment.start + length, 4)
    if segment.end >= 0:
        return segment.end
    with located(location := sources.data.recordings[segment.recording]):
        return round(sources[segment.recording].length or measure_seconds(location), 4)


def read_proposal(result: Result, sources: Sources, clustering: Path) -> Proposal:
    """`clustering` is the folder of that stage's lists."""
    lists = result.folder / "turns" if result.has_turns else clustering
    labels = read_labels(str(lists / "labels"))
    every = stage_segments(result, sources)
    keys = dict(zip((x.key for x in every), turn_keys(every), strict=True)) if result.has_turns else {}
    segments = [x for x in every if x.key in labels and x.recording in sources]
    if result.has_turns:
        listed, vectors = load_vectors(f"ark:{lists / 'vectors.ark'}") if labels else ([], np.zeros((0, 0)))
        rows = {key: row for row, key in enumerate(listed)}
    else:
        rows, vectors = read_listed_vectors(result.folder / "ivector.scp")
    if missing := {x.key for x in segments} - rows.keys():
        raise InputError(f"{result.folder} has no vector for {some(missing)}; run the recipe again")
    names = "utt2dur", "utt2speech", "second_voice"
    lengths, speech, second_voices = ({} if result.has_turns else _numbers(result.folder / x) for x in names)
    arrivals = []
    for x in segments:
        source = sources[x.recording]
        end = _true_end(x, lengths.get(x.key), sources)
        modified = source.modified
        arrivals.append(
            Arrival(
                keys.get(x.key, x.key),
                vectors[rows[x.key]],
                path=source.path,
                seconds=speech.get(x.key, end - x.start),
                recording=source.recording,
                start=x.start,
                end=end,
                heard=modified and modified + x.start,
                audio=source.audio,
                side=source.side,
                channel=source.channel,
                is_turn=result.has_turns,
                given=None if result.has_turns else sources.data.speakers.get(x.key),
                second_voice=second_voices.get(x.key),
            )
        )
    firsts: dict[str, int] = {}
    named = sorted((int(label), name) for label, name in read_list(clustering / "names").items())
    joined = {label: firsts.setdefault(name, label) for label, name in named}
    clusters = np.array([joined.get(label := int(labels[x.key]), label) for x in segments], int)
    known = _numbers(lists / "confidence")
    confidences = [known.get(x.key, 1.0) for x in segments] if known else None
    return Proposal(
        arrivals, clusters, confidences, read_list(clustering / "copies"), {y: x for x, y in firsts.items()}
    )
