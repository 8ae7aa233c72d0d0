"""Storing files of known voices."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spkclust.formats.keys import escape_key
from spkclust.model.model import Model
from spkclust.model.naming import embed_voices
from spkclust.review.corrections import enrol_speaker
from spkclust.state.incremental import IncrementalClusterer
from spkclust.state.recordings import HeardFile, unused_key
from spkclust.state.records import Arrival
from spkclust.wording import counted


def enrol_files(
    clusterer: IncrementalClusterer,
    model: Model,
    files: Mapping[str, Sequence[Path]],
    *,
    are_names: bool = False,
    insist: bool = False,
) -> dict[str, tuple[int, int]]:
    """Store files of known voices, as one correction. Returns each name's (number, segments).

    A file that the state already holds is moved to that speaker, and not stored again.
    """
    store = clusterer.store
    named = embed_voices(model, files, insist=insist)
    enrolled = {}
    heard = {path: HeardFile.read(path.absolute()) for embeddings in named.values() for path in embeddings}
    with store.action(f"enrolling {counted(len(heard), 'file')}"):
        for name, embeddings in named.items():
            arrivals: dict[str, Arrival] = {}
            for path, embedding in embeddings.items():
                if len(stored := store.segments_of_audio(heard[path].audio)) == 1:
                    arrival = Arrival(stored[0].key, store.vector(stored[0].id))
                else:
                    key = escape_key(path.name)
                    arrival = heard[path].arrival(
                        unused_key(store, f"{key}~{heard[path].audio[:4].hex()}" if key in arrivals else key), embedding
                    )
                arrivals[arrival.key] = arrival
            enrolled[name] = enrol_speaker(clusterer, name, list(arrivals.values()), as_name=are_names), len(arrivals)
    return enrolled
