import click

from spkclust.cli._command import arguments, command, option


@command("decode-audio", "decode-audio --channel=0 demo/audio/so0024.opus >so0024.wav")
@option("--channel", -1, "Channel to use, from 0; -1 averages all.", click.IntRange(min=-1))
@option("--track", None, "Sound track to use, from 0, where a video has several.", click.IntRange(0, 999))
@option(
    "--sample-frequency", None, "Rate of the output in Hz; by default that of the input.", click.IntRange(1000, 768_000)
)
@arguments("audio")
def main(channel: int, track: int | None, sample_frequency: int | None, audio: str) -> None:
    """Write one channel of any audio or video file to standard output as 16-bit WAV, for Kaldi's wav.scp."""
    from spkclust.audio.decoding import open_audio
    from spkclust.audio.samples import resample_blocks, stream_wav
    from spkclust.errors import located
    from spkclust.formats.streams import open_output
    from spkclust.kaldi.data import Segment, side_command

    location = audio if track is None else side_command(audio, f"track={track}")
    with located(audio), open_audio(location) as reader, open_output("-") as output:
        rate = sample_frequency or reader.rate
        output.writelines(
            stream_wav(resample_blocks(reader.segment_blocks(Segment("", ""), channel), reader.rate, rate), rate)
        )
