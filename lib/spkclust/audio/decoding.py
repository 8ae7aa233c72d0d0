"""Opening audio, by one rule: uncompressed audio that its header accounts for goes to libsndfile, else FFmpeg."""

import io
import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from spkclust.arrays import Vector
from spkclust.audio._readers import EmptyReader, FfmpegReader, PcmReader, Reader, open_container
from spkclust.audio.samples import Audio, joined
from spkclust.errors import InputError, located
from spkclust.formats.streams import is_plain_file, open_input, split_offset
from spkclust.kaldi.data import Segment, side_number, split_side_command
from spkclust.kaldi.objects import read_exactly
from spkclust.parallel import child_environment

_MAX_SAMPLES_IN_MEMORY = 1 << 32
_SPOOL_BYTES = 1 << 25
_PCM_CONTAINERS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"NIST", b"caff", b".snd", b"dns.")
_PCM_CODINGS = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_PLACEHOLDER_SIZE = 0x7FFF0000  # programs that write to a pipe give this size or more
_ROOM_FOR_TAGS = 1 << 18


def _audio_past_riff_header(file: IO[bytes], size: int, name: str) -> bool:
    """Whether something that is no chunk or tag follows the samples that a WAV header counts."""
    position = 12
    data_end = None
    while position + 8 <= size:
        file.seek(position)
        tag = file.read(4)
        length = int.from_bytes(file.read(4), "little")
        if data_end is not None and (position + 8 + length > size + 1 or not re.fullmatch(rb"(?!RIFF)[ -~]{4}", tag)):
            file.seek(data_end)
            return (
                not file.read(4).lstrip(b"\0").startswith((b"ID3", b"TAG", b"LIS"))
                and position == data_end + data_end % 2
            )
        if tag == b"data":
            data_end = position + 8 + length
            if size + 1 < data_end and length < _PLACEHOLDER_SIZE:
                warnings.warn(f"{name}: it is cut off, at {size / data_end:.0%} of what its header says", stacklevel=1)
        position += 8 + length + length % 2
    return False


def _shorten_coding(head: bytes) -> bytes | None:
    """How a shorten-compressed SPHERE file is coded; None for any other file."""
    match = re.match(rb"NIST_1A.*sample_coding -s\d+ (\S*shorten\S*)", head, re.DOTALL)
    return match[1] if match else None


def _shorten_reader(file: IO[bytes], name: str, path: Path | None, stack: ExitStack) -> Reader:
    if path and shutil.which("sph2pipe"):
        wav = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        command = ["sph2pipe", "-f", "wav", "-p", str(path)]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=wav, stderr=subprocess.DEVNULL, env=child_environment()
        )
        if not done.returncode:
            return _reader(wav, name, None, stack)
    with suppress(InputError):
        reader = FfmpegReader(file, name)
        if next(reader.blocks(), None) is not None:
            return reader
    raise InputError("shorten-compressed SPHERE: install sph2pipe (FFmpeg reads only the PCM kind)")


def _reader(file: IO[bytes], name: str, path: Path | None, stack: ExitStack) -> Reader:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(1024)
    if not size:
        if path:
            return EmptyReader()
        raise InputError("not readable audio (no data)")
    if _shorten_coding(head):
        return _shorten_reader(file, name, path, stack)
    if head[:4] == b"RIFF" and head[8:12] == b"WAVE" and _audio_past_riff_header(file, size, name):
        return FfmpegReader(file, name, ignore_length="1")
    if head[:4] in _PCM_CONTAINERS:
        file.seek(0)
        with suppress(soundfile.LibsndfileError):
            pcm = stack.enter_context(soundfile.SoundFile(os.fsencode(path) if path else file))
            if pcm.subtype.startswith(_PCM_CODINGS) and pcm.frames:
                width = {"FLOAT": 4, "DOUBLE": 8}.get(pcm.subtype) or int(re.sub(r"\D", "", pcm.subtype) or 8) // 8
                unread = size - pcm.frames * pcm.channels * width
                if head[:4] != b"RIFF" and unread > _ROOM_FOR_TAGS:
                    warnings.warn(f"{name}: its header leaves out {unread} bytes, which are not read", stacklevel=1)
                is_cut_off = head[:4] == b"RIFF" and int.from_bytes(head[4:8], "little") > size
                is_whole = unread <= _ROOM_FOR_TAGS and not is_cut_off  # or each opening would warn again
                return PcmReader(pcm, is_quick_to_reopen=bool(path) and is_whole)
    return FfmpegReader(file, name)


def read_riff(stream: io.BufferedReader) -> bytes:
    """One entry of a wave archive."""
    header = bytes(read_exactly(stream, 8))
    if header[:4] != b"RIFF":
        raise InputError("expected WAV data")
    size = int.from_bytes(header[4:], "little")
    return header + (read_exactly(stream, size) if 0 < size < _PLACEHOLDER_SIZE else stream.read())


@contextmanager
def open_audio(location: str | Path | bytes) -> Iterator[Reader]:
    """Open a file, an `archive:offset`, a `command |` or a file's bytes for reading in blocks.

    A Path is always a plain file. What cannot seek, such as a command's output, waits in a temporary file.
    """
    side, path = "", None
    if isinstance(location, str) and (named := split_side_command(location)):
        location = Path(named[0])
        side = named[1]
    with ExitStack() as stack:
        file: IO[bytes]
        if isinstance(location, bytes):
            file = io.BytesIO(location)
            location = "an entry"
        elif isinstance(location, str) and split_offset(location)[1] is not None:
            with open_input(location) as stream:
                file = io.BytesIO(read_riff(stream))
        elif (isinstance(location, Path) or is_plain_file(location)) and os.path.isfile(location):
            path = Path(location).absolute()
            file = stack.enter_context(open_input(path))
        else:
            file = stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOL_BYTES))
            with open_input(location, share_input=False) as stream:
                shutil.copyfileobj(stream, file)
        if side.startswith("track"):
            reader: Reader = FfmpegReader(file, str(location), side_number(side))
        else:
            reader = _reader(file, str(location), path, stack)
            reader.only_channel = side_number(side) if side else None
        stack.callback(reader.close)
        yield reader


def _whole(location: str | Path | bytes) -> Audio:
    with open_audio(location) as reader:
        if reader.stated_seconds * reader.rate * reader.channels > _MAX_SAMPLES_IN_MEMORY:
            raise InputError(f"more than {_MAX_SAMPLES_IN_MEMORY} samples do not fit in memory; use open_audio")
        blocks = list(reader.blocks()) or [np.zeros((0, reader.channels), np.int16)]
    samples = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    return Audio(samples if reader.only_channel is None else samples[:, [reader.only_channel]], reader.rate)


def decode_audio(data: bytes) -> Audio:
    """Decode a whole audio file that is in memory."""
    return _whole(bytes(data))


def read_audio(location: str | Path) -> Audio:
    """Read a file, an `archive:offset` or a `command |` whole. A Path is always a plain file."""
    return _whole(location)


def read_excerpts(location: str | Path, segments: Iterable[Segment]) -> Iterator[tuple[Vector, int]]:
    """(samples, rate) of each segment, to listen to: quick in a long file, and right to a few milliseconds."""
    with open_audio(location) as reader:
        for segment in segments:
            reader.skip_near(segment.start)
            yield joined(reader.segment_blocks(segment)), reader.rate


def measure_seconds(location: str | Path) -> float:
    """The exact length. Compressed audio has to be decoded for it."""
    with open_audio(location) as reader:
        return reader.count_samples() / reader.rate


def has_sound_track(path: Path) -> bool:
    """Whether some audio decodes from the file, whatever its name."""
    import av

    with suppress(InputError, OSError, av.FFmpegError), open(path, "rb") as file, open_container(file) as container:
        return next(container.decode(audio=0), None) is not None
    return False


def check_readable(paths: Iterable[Path]) -> None:
    """Before any work: every file opens, and one of each shorten coding decodes with what is installed."""
    examples = {}
    for path in paths:
        with open_input(path) as stream:
            examples[_shorten_coding(stream.read(1024))] = path
    for coding, path in examples.items():
        if coding:
            with located(str(path)):
                read_audio(path)
