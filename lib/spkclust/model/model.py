"""A model as commands see it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from spkclust.arrays import Vector
from spkclust.audio.decoding import open_audio
from spkclust.backend.model import Backend, Calibration
from spkclust.embed.embedding import Embedder, Embedding, embed_blocks
from spkclust.embed.ivector import IvectorEmbedder
from spkclust.features.vad import NoSpeechError
from spkclust.kaldi.data import Segment
from spkclust.model.second_voice import second_voice_chance
from spkclust.scoring.same_speaker import Scorer


@dataclass(frozen=True)
class Model:
    """All that it takes to go from audio to speakers. `load_model` makes one."""

    name: str
    """Its short name or the path that it came from. `load_model` takes it back."""
    embedder: Embedder
    backend: Backend | None
    calibration: Calibration
    is_stand_in: bool = False
    """Whether nobody chose it: it is the starter, in place of a default that could not be had."""
    checks_voices: bool = False
    """Whether its embeddings tell the chance of a second voice."""

    @property
    def fingerprint(self) -> str:
        """Changes with the embedder, the backend or the calibration."""
        parts = (
            self.embedder.fingerprint,
            self.backend.fingerprint if self.backend else "",
            repr((self.calibration.scale, self.calibration.profile)),
        )
        return hashlib.sha256("|".join(parts).encode()).hexdigest()

    def calibrated(self, calibration: Calibration) -> "Model":
        backend = self.backend and replace(self.backend, calibration=calibration)
        return replace(self, backend=backend, calibration=calibration)

    @property
    def scorer(self) -> Scorer:
        return Scorer.of(self.backend, self.calibration)

    def checking_voices(self) -> "Model":
        return replace(self, checks_voices=True)

    def prepare_for_processes(self) -> bool:
        """Whether copies of this process can embed, as in `map_in_workers`. A network's runtime cannot be copied."""
        if not isinstance(self.embedder, IvectorEmbedder):
            return False
        self.embedder.extractor.prepare()
        return True

    def embed_blocks(self, blocks: Iterable[Vector], rate: int) -> Embedding:
        """The embedding of one segment of any length. Raises NoSpeechError."""
        check = partial(second_voice_chance, self.embedder, self.scorer) if self.checks_voices else None
        return embed_blocks(self.embedder, blocks, rate, check)

    def try_embedding(self, blocks: Iterable[Vector], rate: int) -> Embedding | NoSpeechError:
        """The same, or the reason that there is none."""
        try:
            return self.embed_blocks(blocks, rate)
        except NoSpeechError as reason:
            return reason

    def embed_file(self, path: str | Path | bytes) -> Embedding:
        """The embedding of a whole file, or of its bytes. Raises InputError, or NoSpeechError which is one."""
        with open_audio(path if isinstance(path, bytes) else Path(path)) as reader:
            return self.embed_blocks(reader.segment_blocks(Segment("", ""), self.embedder.channel), reader.rate)
