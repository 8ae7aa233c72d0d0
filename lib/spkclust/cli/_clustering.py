"""The files that go into the default clustering, and those that come out."""

from typing import TYPE_CHECKING, Any

import numpy as np

from spkclust.arrays import Matrix
from spkclust.backend.model import Backend, Calibration
from spkclust.cli._inputs import numbers_for
from spkclust.cluster.repeats import SegmentTimes, less_overlaps
from spkclust.cluster.speakers import Clustering, cluster_speakers
from spkclust.errors import located
from spkclust.export.clusters import clusters_sheet
from spkclust.formats.streams import write_bytes
from spkclust.kaldi.data import Segment
from spkclust.kaldi.tables import read_matrices, read_numbers
from spkclust.model.second_voice import weights_for

if TYPE_CHECKING:
    from spkclust.model.model import Model


def _side(segment: Segment) -> str:
    return segment.recording if segment.channel is None else f"{segment.recording} {segment.channel}"


def cluster(
    source: str,
    keys: list[str],
    vectors: Matrix,
    backend: Backend | None,
    model: "Model | None",
    segments: list[Segment] | None,
    options: dict[str, Any],
) -> Clustering:
    calibration = model.calibration if model else backend.calibration if backend else Calibration()
    fingerprints = dict(read_matrices(options["contours"])) if options["contours"] else None
    seconds = numbers_for(keys, options["utt2dur"])
    chances = read_numbers(options["second_voice"]) if options["second_voice"] else {}
    times = None
    if segments:
        starts, ends = np.array([(x.start, x.end if x.end >= 0 else np.nan) for x in segments]).T
        times = SegmentTimes(np.array(list(map(_side, segments))), starts, ends)
    with located(source):
        return cluster_speakers(
            vectors,
            backend,
            calibration=calibration.with_scale(options["scale"]),
            seconds=seconds,
            times=times,
            weights=less_overlaps(weights_for(np.array([chances.get(key, 0) for key in keys])), times),
            fingerprints=[fingerprints.get(key) for key in keys] if fingerprints else None,
            **{name: options[name] for name in ("adapt", "search", "num_clusters", "min_clusters", "max_clusters")},
        )


def write_details(keys: list[str], found: Clustering, copies_file: str | None, clusters_file: str | None) -> None:
    if copies_file:
        pairs = ((key, keys[first]) for key, first in zip(keys, found.copies.tolist(), strict=True))
        write_bytes(copies_file, "".join(f"{key} {first}\n" for key, first in pairs if key != first).encode())
    if clusters_file:
        write_bytes(clusters_file, clusters_sheet(found, range(1, found.labels.max() + 2), clusters_file))
