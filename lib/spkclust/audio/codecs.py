"""Round trips through real speech and music codecs."""

import ctypes
import ctypes.util
import io
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
import soundfile

from spkclust.arrays import Vector
from spkclust.audio.samples import resample, resample_blocks
from spkclust.errors import InputError

_TELEPHONE_RATE = 8000
_WIDEBAND_RATE = 16000
_Codec = Callable[[Vector, np.random.Generator], Vector]


def _through_wav(subtype: str, samples: Vector, rng: np.random.Generator) -> Vector:
    file = io.BytesIO()
    soundfile.write(file, samples, _TELEPHONE_RATE, subtype, format="WAV")
    file.seek(0)
    return soundfile.read(file, len(samples), dtype="float32")[0]


def _encoded(encoder: str, bit_rate: int, effort: int, blocks: Iterable[Vector]) -> tuple[list[bytes], bytes | None]:
    """(packets, the stream's header) of wideband samples."""
    import av

    coder: Any = av.AudioCodecContext.create(encoder, "w")
    planar = encoder == "libmp3lame"  # it takes these floats as they are, which saves setting up a converter
    coder.sample_rate = _WIDEBAND_RATE
    coder.layout = "mono"
    coder.format = "fltp" if planar else "s16"
    coder.bit_rate = bit_rate
    coder.options = {"compression_level": str(effort)}
    packets: list[bytes] = []
    count = 0
    for samples in filter(len, blocks):
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp" if planar else "flt", layout="mono")
        frame.sample_rate = _WIDEBAND_RATE
        frame.pts = count
        count += len(samples)
        packets += map(bytes, coder.encode(frame))
    return [*packets, *map(bytes, coder.encode(None))], coder.extradata


def encode_mp3(blocks: Iterable[Vector], rate: int) -> bytes:
    """Float32 samples in [-1, 1] as a small file to listen to. Its constant bit rate lets a browser seek exactly."""
    wideband = chain(resample_blocks(blocks, rate, _WIDEBAND_RATE), [np.zeros(1, np.float32)])
    return b"".join(_encoded("libmp3lame", 32000, 9, wideband)[0])


def _through_ffmpeg(
    encoder: str, float_decoder: str, bit_rates: tuple[int, ...], samples: Vector, rng: np.random.Generator
) -> Vector:
    import av

    packets, header = _encoded(encoder, int(rng.choice(bit_rates)), 5, [samples])
    decoder: Any = av.AudioCodecContext.create(float_decoder, "r")
    decoder.extradata = header
    frames = [frame for packet in packets for frame in decoder.decode(av.Packet(packet))]
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return resample(decoded, frames[0].sample_rate, _WIDEBAND_RATE)


@cache
def _library(name: str, package: str, *constructors: str) -> ctypes.CDLL:
    if not (path := ctypes.util.find_library(name)):
        raise InputError(f"this codec needs the library lib{name}; on Debian or Ubuntu, install {package}")
    library = ctypes.CDLL(path)
    for constructor in constructors:
        getattr(library, constructor).restype = ctypes.c_void_p
    return library


def _frame_by_frame(samples: Vector, size: int, round_trip: Callable[[ctypes.c_void_p], None]) -> Vector:
    """`round_trip` overwrites each frame of 16-bit samples with what the decoder makes of it."""
    pcm = np.pad(samples * 32767, (0, -len(samples) % size)).astype(np.int16)
    for offset in range(0, pcm.nbytes, 2 * size):
        round_trip(ctypes.c_void_p(pcm.ctypes.data + offset))
    return pcm.astype(np.float32) / 32767


def _through_amr(samples: Vector, rng: np.random.Generator) -> Vector:
    amr = _library("opencore-amrnb", "libopencore-amrnb0", "Encoder_Interface_init", "Decoder_Interface_init")
    coder = ctypes.c_void_p(amr.Encoder_Interface_init(0))
    decoder = ctypes.c_void_p(amr.Decoder_Interface_init())
    mode = int(rng.integers(8))  # 4.75 to 12.2 kbit/s
    bits = ctypes.create_string_buffer(64)

    def round_trip(frame: ctypes.c_void_p) -> None:
        amr.Encoder_Interface_Encode(coder, mode, frame, bits, 0)
        amr.Decoder_Interface_Decode(decoder, bits, frame, 0)

    decoded = _frame_by_frame(samples, 160, round_trip)
    amr.Encoder_Interface_exit(coder)
    amr.Decoder_Interface_exit(decoder)
    return decoded


def _through_codec2(samples: Vector, rng: np.random.Generator) -> Vector:
    codec2 = _library("codec2", "codec2", "codec2_create")
    state = ctypes.c_void_p(codec2.codec2_create(int(rng.choice([0, 0, 1, 2]))))  # 3200, 2400 or 1600 bit/s
    bits = ctypes.create_string_buffer(64)

    def round_trip(frame: ctypes.c_void_p) -> None:
        codec2.codec2_encode(state, bits, frame)
        codec2.codec2_decode(state, frame, bits)

    decoded = _frame_by_frame(samples, codec2.codec2_samples_per_frame(state), round_trip)
    codec2.codec2_destroy(state)
    return decoded


_CODECS: dict[str, tuple[int, _Codec]] = {
    "ulaw": (_TELEPHONE_RATE, partial(_through_wav, "ULAW")),
    "alaw": (_TELEPHONE_RATE, partial(_through_wav, "ALAW")),
    "gsm": (_TELEPHONE_RATE, partial(_through_wav, "GSM610")),
    "amr": (_TELEPHONE_RATE, _through_amr),
    "codec2": (_TELEPHONE_RATE, _through_codec2),
    "mp3": (_WIDEBAND_RATE, partial(_through_ffmpeg, "libmp3lame", "mp3float", (16000, 24000, 32000, 48000))),
    "opus": (_WIDEBAND_RATE, partial(_through_ffmpeg, "libopus", "opus", (8000, 12000, 16000, 24000))),
}


def through_codec(samples: Vector, rate: int, codec: str, rng: np.random.Generator) -> Vector:
    """Encode and decode float32 samples in [-1, 1], at a bit rate drawn from those that the codec is used at."""
    codec_rate, round_trip = _CODECS[codec]
    decoded = round_trip(np.clip(resample(samples, rate, codec_rate), -1, 1), rng)
    return resample(decoded, codec_rate, rate)[: len(samples)]
