"""A whole recording as a WAV file that is decoded only where the browser reads it."""

import io
import struct
from collections.abc import Generator
from typing import Any

from spkclust.export.listening import RATE, Listening

_MOST_SAMPLES = (1 << 31) - 64  # 37 hours: a WAV file's sizes have 32 bits


class RecordingWav(io.RawIOBase):
    def __init__(self, listening: Listening) -> None:
        self._listening = listening
        size = 2 * min(round(listening.seconds * RATE), _MOST_SAMPLES)
        form = struct.pack("<IHHIIHH", 16, 1, 1, RATE, 2 * RATE, 2, 16)
        self._header = b"RIFF%bWAVEfmt %bdata%b" % (struct.pack("<I", size + 36), form, struct.pack("<I", size))
        self.size = len(self._header) + size
        self.seek(0)

    def _bytes_from(self, position: int) -> Generator[bytes, None, None]:
        yield self._header[position:]
        first, skipped = divmod(max(0, position - len(self._header)), 2)
        for block in self._listening.blocks(first):
            yield block.astype("<i2").tobytes()[skipped:]
            skipped = 0
        while True:  # the stored length may be a little more than decodes
            yield bytes(RATE)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        self._position = position
        self._coming = self._bytes_from(position)
        self._held = b""
        return position

    def readinto(self, buffer: Any) -> int:
        while not self._held and self._position < self.size:
            self._held = next(self._coming)
        count = max(0, min(len(buffer), len(self._held), self.size - self._position))
        buffer[:count], self._held = self._held[:count], self._held[count:]
        self._position += count
        return count

    def close(self) -> None:
        self._coming.close()
        super().close()
