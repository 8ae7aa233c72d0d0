"""Diarization of whole recordings, from audio."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from spkclust.arrays import Vector
from spkclust.audio.decoding import open_audio
from spkclust.audio.sources import map_data
from spkclust.cluster.options import CountOptions
from spkclust.diarize.bleed import without_bleed
from spkclust.diarize.segmentation import SegmentationNetwork
from spkclust.diarize.speakers import EmbeddedSubsegments, find_speakers
from spkclust.diarize.subsegments import Subsegment, embedder_of_subsegments, find_subsegments
from spkclust.diarize.turns import mean_of, rebuild_turns, subsegments_of, with_confidences
from spkclust.embed.embedding import Embedding
from spkclust.embed.network.embedder import NetworkEmbedder
from spkclust.errors import InputError, some
from spkclust.features.vad import NoSpeechError
from spkclust.formats.rttm import Spans, Turn
from spkclust.kaldi.data import DataFolder, Segment
from spkclust.model import hub
from spkclust.model.model import Model
from spkclust.parallel import num_threads, parallel_map

_RECORDINGS_A_THREAD = 4


def load_segmentation(
    name: str | Path, model: Model | None = None, *, device: str = "cpu"
) -> SegmentationNetwork | None:
    """The network of a file or a name, or None for `none`.

    `auto` is the hub's, unless the model is an i-vector one or, with a warning, the hub refuses or cannot be reached.
    """
    if name == "none" or (name == "auto" and model and not isinstance(model.embedder, NetworkEmbedder)):
        return None
    if name != "auto":
        return SegmentationNetwork(hub.locate(name, hub.SEGMENTATION_NETWORKS, "none", "auto"), device=device)
    try:
        path = hub.fetch("pyannote", hub.SEGMENTATION_NETWORKS["pyannote"])
    except hub.HubUnavailableError as error:
        warnings.warn(f"going on with sliding windows, which find no overlap: {error} as --segmentation", stacklevel=1)
        return None
    return SegmentationNetwork(path, device=device)


def marks_for(marks: Spans, recordings: Sequence[str], name: str) -> Spans:
    """The user's speech marks, checked against the recordings. Labels that name none suit a single recording."""
    if "" in marks:
        if len(recordings) > 1:
            raise InputError(
                f"{name} names no recording, and there are {len(recordings)}; give an RTTM or a segments file"
            )
        return {recordings[0]: marks[""]}
    if not marks.keys() & set(recordings):
        raise InputError(f"{name} marks {some(marks) or 'nothing'}, but the recordings are {some(recordings)}")
    if unmarked := set(recordings) - marks.keys():
        warnings.warn(f"{name} marks no speech in {len(unmarked)} recordings: {some(unmarked)}", stacklevel=1)
    return marks


def segment_recordings(
    recordings: Mapping[str, str],
    network: SegmentationNetwork | None,
    *,
    marks: Spans | None = None,
    channel: int = -1,
    on_skipped: Callable[[str, InputError], None] | None = None,
    on_progress: Callable[[float], None] = lambda seconds: None,
) -> Iterator[Subsegment]:
    """The subsegments of each recording in turn.

    Args:
        on_skipped: told of each recording with no speech, and of each unreadable one, which without it is an error.
        on_progress: told the seconds of each block that is read.
    """

    def watched(blocks: Iterable[Vector], rate: int) -> Iterator[Vector]:
        for block in blocks:
            yield block
            on_progress(len(block) / rate)

    def cut(key: str) -> list[Subsegment] | InputError:
        try:
            with open_audio(recordings[key]) as reader:
                blocks = watched(reader.segment_blocks(Segment(key, key), channel), reader.rate)
                subsegments = list(
                    find_subsegments(key, blocks, reader.rate, network, None if marks is None else marks.get(key, []))
                )
            return subsegments if marks else without_bleed(recordings[key], subsegments)
        except InputError as error:
            return error

    # Threads share out many recordings, or else each one's windows.
    are_many = len(recordings) >= _RECORDINGS_A_THREAD * num_threads()
    for key, found in zip(recordings, parallel_map(cut, recordings) if are_many else map(cut, recordings), strict=True):
        if isinstance(found, InputError):
            if not on_skipped:
                raise InputError(f"key {key} ({recordings[key]}): {found}")
            on_skipped(key, found)
            continue
        if on_skipped and not found:
            on_skipped(key, NoSpeechError("no speech, but silence, noise or music"))
        yield from found


def embed_spans(
    model: Model, recordings: Mapping[str, str], segments: Sequence[Segment], subsegments: Sequence[Subsegment] = ()
) -> dict[str, Embedding]:
    """By key, for the segments that have usable speech. Some of them may be `subsegments`."""
    embed = embedder_of_subsegments(model, {subsegment.segment.key: subsegment.activity for subsegment in subsegments})
    results = map_data(embed, DataFolder(dict(recordings), list(segments), {}), channel=model.embedder.channel)
    return {segment.key: result for segment, _, result in results if isinstance(result, Embedding)}


def label_subsegments(
    subsegments: Sequence[Subsegment],
    vectors: Mapping[str, Vector],
    model: Model,
    *,
    link: bool = True,
    count: CountOptions | None = None,
    sides: Mapping[str, tuple[str, str]] | None = None,
    processes: bool = False,
) -> tuple[dict[str, str], dict[str, float]]:
    """(speakers from 1, confidences), by the key of each subsegment that has a vector.

    Args:
        sides: the file and channel of each recording that is one side of a file.
        processes: as for `find_speakers`.
    """
    usable = [x for x in subsegments if x.segment.key in vectors]
    if not usable:
        return {}, {}
    keys = [x.segment.key for x in usable]
    embedded = EmbeddedSubsegments.of(usable, np.stack([vectors[key] for key in keys]), sides)
    labels, confidences = find_speakers(embedded, model, link=link, count=count, processes=processes)
    return dict(zip(keys, map(str, labels + 1), strict=True)), dict(zip(keys, confidences.tolist(), strict=True))


def find_turns(
    data: DataFolder,
    model: Model,
    network: SegmentationNetwork | None,
    *,
    link: bool = True,
    count: CountOptions | None = None,
) -> list[tuple[Turn, Vector]]:
    """All the stages in one process. Each turn comes with its vector."""
    subsegments = list(segment_recordings(data.recordings, network, channel=model.embedder.channel))
    embeddings = embed_spans(model, data.recordings, [x.segment for x in subsegments], subsegments)
    vectors = {key: x.vector for key, x in embeddings.items()}
    labels, confidences = label_subsegments(subsegments, vectors, model, link=link, count=count, sides=data.sides)
    turns = with_confidences(rebuild_turns(subsegments, labels, sides=data.sides), subsegments, labels, confidences)
    return list(zip(turns, (mean_of(x, vectors) for x in subsegments_of(turns, subsegments, labels)), strict=True))
