"""Measuring a model on its first use, once for all processes, and keeping what was found in the user's cache."""

import fcntl
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from spkclust.backend.model import Backend
from spkclust.embed.embedding import Embedder
from spkclust.embed.network.embedder import NetworkEmbedder
from spkclust.embed.pack import read_pack
from spkclust.errors import InputError
from spkclust.formats.archives import archive_bytes, read_archive
from spkclust.formats.streams import write_files
from spkclust.model.checking import check_network, embed_pack
from spkclust.model.profiling import measure_profile
from spkclust.resources import PACK, SAME_SPEAKER_MODEL, cache_folder
from spkclust.scoring.measuring import KnownSpeech
from spkclust.scoring.same_speaker import packaged_model


@cache
def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _once(kind: str, fingerprints: list[str], make: Callable[[], bytes]) -> bytes:
    """An archive from the cache, or else made while other processes wait. Without a cache, it is made each time."""
    key = hashlib.sha256(" ".join([_digest(PACK / "clips.csv"), *fingerprints]).encode()).hexdigest()
    path = cache_folder() / f"{kind}-{key[:32]}.npz"
    with ExitStack() as stack:
        for is_locked in (False, True):
            with suppress(OSError, InputError):
                if is_locked:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    fcntl.flock(stack.enter_context(path.with_suffix(".lock").open("a")), fcntl.LOCK_EX)
                read_archive(content := path.read_bytes(), str(path))
                return content
        content = make()
        with suppress(OSError, InputError):
            write_files({path: content})
        return content


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], object]]:
    from tqdm import tqdm

    title = "measuring the model on the packaged speech, once"
    if not sys.stderr.isatty():
        yield lambda: None
        return
    with tqdm(total=total, desc=title, unit=" clips", leave=False) as bar:
        yield bar.update


def pack_vectors(embedder: Embedder, *, is_checked: bool = True) -> KnownSpeech:
    """Raises InputError for a network that is of no use as it is run."""

    def make() -> bytes:
        with _progress(len(read_pack().segments)) as on_clip:
            speech = embed_pack(embedder, on_clip=on_clip)
        refusal = ""
        try:
            if isinstance(embedder, NetworkEmbedder):
                check_network(embedder, speech)
        except InputError as error:
            refusal = str(error).removeprefix(str(embedder.network.path))  # type: ignore[attr-defined]
        return archive_bytes({**vars(speech), "refusal": refusal})

    chosen = sorted(embedder.overrides) if isinstance(embedder, NetworkEmbedder) else []
    arrays = read_archive(_once("pack", [embedder.fingerprint, *chosen], make), "the cache")
    if (refusal := str(arrays.pop("refusal"))) and is_checked and isinstance(embedder, NetworkEmbedder):
        raise InputError(f"{embedder.network.path}{refusal}")
    return KnownSpeech(**arrays)


def profile_of(embedder: Embedder, backend: Backend | None) -> bytes | None:
    """Its file. None for a model that finds no speech in the pack, as one of another sound may not."""
    marks = {"embedder": embedder.fingerprint, "backend": backend.fingerprint if backend else ""}

    def make() -> bytes:
        speech = pack_vectors(embedder, is_checked=False)
        if len(speech.seconds) < len(read_pack().segments) / 2:
            return archive_bytes({})
        return replace(measure_profile(speech, backend, packaged_model()), **marks).to_bytes()  # type: ignore[arg-type]

    content = _once("profile", [*marks.values(), _digest(SAME_SPEAKER_MODEL)], make)
    return content if content != archive_bytes({}) else None
