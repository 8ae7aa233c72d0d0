from typing import Any

import click

from spkclust.cli import _options
from spkclust.cli._command import POSITIVE, arguments, command, log, option, progress, settings_options, warn
from spkclust.errors import InputError
from spkclust.features.options import AugmentOptions


@command(
    "augment-audio",
    "augment-audio --copies=2 --segments=demo/segments scp:demo/wav.scp ark:- | compute-mfcc ark:- ark:augmented.ark",
)
@_options.segments
@option("--copies", 5, "Copies of each segment.", POSITIVE)
@option(
    "--speeds",
    "1,0.9,1.1,0.8,1.2",
    "Speeds that the copies take in turn.",
    _options.NumberList(click.FloatRange(0.5, 2)),
)
@option("--sample-frequency", 16000, "Rate of the output in Hz.", click.IntRange(8000, 192_000))
@option("--channel", -1, "Channel to use, from 0; -1 averages all.", click.IntRange(min=-1))
@option("--model", None, "Take the rate and the channel from this model folder's feature options.", metavar="DIR")
@settings_options(AugmentOptions)
@_options.seed
@_options.part
@arguments("wav-rspecifier", "wav-wspecifier")
def main(
    segments: str | None,
    copies: int,
    speeds: list[float],
    sample_frequency: int,
    channel: int,
    model: str | None,
    seed: int,
    part: tuple[int, int],
    wav_rspecifier: str,
    wav_wspecifier: str,
    **values: Any,
) -> None:
    """Write distorted copies of each segment as a Kaldi wave archive, best piped into compute-mfcc.

    Copy n of KEY at speed S is called KEY@n@S. `train-plda --augmented` reads these keys, and counts a
    voice at another speed as another speaker.
    """
    from spkclust.arrays import Vector
    from spkclust.audio.samples import encode_wav, resample
    from spkclust.audio.sources import map_segments
    from spkclust.features.augment import augment
    from spkclust.features.files import read_front_end
    from spkclust.formats.keys import copy_key, generator_for
    from spkclust.kaldi.tables import open_table

    options = AugmentOptions(**values)
    if model:
        front_end = read_front_end(model)
        sample_frequency = round(front_end.sample_frequency)
        channel = front_end.channel

    def distort(key: str, samples: Vector, rate: int) -> list[tuple[str, bytes]]:
        samples = resample(samples, rate, sample_frequency)
        made = []
        for number in range(copies):
            speed = speeds[number % len(speeds)]
            name = copy_key(key, number + 1, speed)
            copy = augment(samples, sample_frequency, generator_for(name, seed), speed=speed, options=options)
            made.append((name, encode_wav(copy, sample_frequency)))
        return made

    count = 0
    with open_table(wav_wspecifier) as table:
        for segment, _, result in progress(map_segments(distort, wav_rspecifier, segments, channel=channel, part=part)):
            if isinstance(result, InputError):
                warn(f"{segment.key}: {result}; skipped")
                continue
            for name, wav in result:
                table.write_bytes(name, wav)
            count += 1
    log(f"wrote {copies} copies of {count} segments")
