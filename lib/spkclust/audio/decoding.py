"""Audio files and wave tables, as samples on Kaldi's 16-bit scale."""

import io
import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile

from spkclust.audio.samples import FULL_SCALE, Audio
from spkclust.errors import InputError, located
from spkclust.kaldi.objects import read_exactly
from spkclust.kaldi.streams import is_plain_file, open_input

_MAX_SAMPLES = 1 << 32
_RATES = range(1000, 768_001)
_BLOCK_SAMPLES = 1 << 23


def _decode(source: Path | io.BytesIO) -> Audio:
    with soundfile.SoundFile(source) as file:
        if file.samplerate not in _RATES:
            raise InputError(f"the sample rate {file.samplerate} Hz is outside {_RATES[0]} to {_RATES[-1]} Hz")
        dtype = "int16" if file.subtype in ("PCM_16", "ULAW", "ALAW") else "float32"
        # In blocks, because a header may claim far more than the file holds.
        blocks = [np.zeros((0, file.channels), dtype)]
        while len(block := file.read(min(file.frames, _BLOCK_SAMPLES // file.channels), dtype, always_2d=True)):
            blocks.append(block)
            if len(blocks) * _BLOCK_SAMPLES > _MAX_SAMPLES:
                raise InputError(f"more than the limit of {_MAX_SAMPLES} samples; split the recording")
        samples = blocks[1] if len(blocks) == 2 else np.concatenate(blocks)
        if dtype == "float32":
            if not np.abs(samples).max(initial=0) < 1e6:
                raise InputError("the samples hold NaN, infinity or values far past full scale")
            samples *= FULL_SCALE
        return Audio(samples, file.samplerate)


def decode_audio(data: bytes) -> Audio:
    """Decode a whole audio file that is in memory."""
    if data[:4] == b"RIFF" and (start := data.find(b"data", 12, 1 << 16)) > 0:
        # A program that writes to a pipe cannot go back to fill in the lengths.
        claimed, present = int.from_bytes(data[start + 4 : start + 8], "little"), len(data) - start - 8
        if not 0 < claimed <= present and 0 <= present < 1 << 31:
            size, data_size = struct.pack("<I", len(data) - 8), struct.pack("<I", present)
            data = b"".join([b"RIFF", size, data[8 : start + 4], data_size, data[start + 8 :]])
    try:
        return _decode(io.BytesIO(data))
    except soundfile.LibsndfileError as error:
        raise InputError(f"not readable audio ({error.error_string if data else 'no data'})") from None


def _shorten_coding(path: Path) -> bytes | None:
    """How a shorten-compressed SPHERE file is coded; None for any other file."""
    with open_input(path) as stream:
        match = re.match(rb"NIST_1A.*sample_coding -s\d+ (\S*shorten\S*)", stream.read(1024), re.DOTALL)
    return match[1] if match else None


def _convert(path: Path, reason: str) -> Audio:
    """Formats that libsndfile lacks go through another program, never through a shell."""
    shorten = _shorten_coding(path)
    if shorten and shutil.which("sph2pipe"):
        command = ["sph2pipe", "-f", "wav", "-p", str(path.absolute())]
    elif shutil.which("ffmpeg"):
        # Audio containers only: a playlist under an audio name could point at other files.
        formats = "mov,amr,aac,asf,matroska,nistsphere,wav,ogg,mp3,flac,aiff,au,caf"
        command = ["ffmpeg", "-nostdin", "-v", "error", "-format_whitelist", formats, "-i", f"file:{path}"]
        command += ["-vn", "-map_metadata", "-1", "-c:a", "pcm_f32le", "-f", "wav", "-"]
    else:
        command = []
    if command and not (result := subprocess.run(command, capture_output=True)).returncode:
        return decode_audio(result.stdout)
    if shorten:
        raise InputError("shorten-compressed SPHERE: install sph2pipe (ffmpeg reads only the PCM kind)")
    raise InputError(f"not readable audio ({reason})" + ("" if command else "; for M4A or AMR, install ffmpeg"))


def read_riff(stream: io.BufferedReader) -> bytes:
    """One entry of a wave archive."""
    header = bytes(read_exactly(stream, 8))
    if header[:4] != b"RIFF":
        raise InputError("expected WAV data")
    size = int.from_bytes(header[4:], "little")
    unknown_length = not 0 < size < 0x7FFFF000
    return header + (stream.read() if unknown_length else read_exactly(stream, size))


def read_audio(location: str | Path) -> Audio:
    """Read a file, an `archive:offset` or a `command |`. A Path is always a plain file."""
    if isinstance(location, str) and not is_plain_file(location):
        with open_input(location) as stream:
            data = stream.read() if location.endswith("|") or location == "-" else read_riff(stream)
        return decode_audio(data)
    path = Path(location)
    with open_input(path) as stream:
        if not stream.seekable():
            return decode_audio(stream.read())
        if not os.fstat(stream.fileno()).st_size:
            return Audio(np.zeros((0, 1), np.int16), 16000)
    try:
        audio = _decode(path.absolute())
    except soundfile.LibsndfileError as error:
        return _convert(path, error.error_string.rstrip("."))
    return audio if len(audio.samples) else decode_audio(path.read_bytes())


def check_readable(paths: Iterable[Path]) -> None:
    """Before any work: every file opens, and one of each shorten coding decodes with what is installed."""
    examples = {_shorten_coding(path): path for path in paths}
    for coding, path in examples.items():
        if coding:
            with located(str(path)):
                read_audio(path)
