from typing import Any

from spkclust.cli import _front_end, _options
from spkclust.cli._command import arguments, command, log, option, progress, warn
from spkclust.errors import InputError


@command(
    "compute-mfcc", "compute-mfcc --segments=demo/segments --num-ceps=20 --deltas=1 scp:demo/wav.scp ark:feats.ark"
)
@_options.segments
@_front_end.options
@option("--compress", False, "Write Kaldi's compressed matrices.")
@option("--write-utt2dur", None, "Write each segment's length in seconds.", metavar="FILE")
@option("--write-skipped", None, "Write the key and the reason of each skipped segment.", metavar="FILE")
@_options.part
@arguments("wav-rspecifier", "feats-wspecifier")
def main(
    segments: str | None,
    compress: bool,
    write_utt2dur: str | None,
    write_skipped: str | None,
    part: tuple[int, int],
    wav_rspecifier: str,
    feats_wspecifier: str,
    **_: Any,
) -> None:
    """Compute MFCC features, with optional speech detection, CMVN, deltas and VAD.

    With no options this gives what compute-mfcc-feats --dither=0 gives. A segment with no usable speech
    is skipped with a warning. Unreadable audio is an error, unless the rspecifier has the option p.
    """
    from collections.abc import Iterator
    from contextlib import ExitStack

    from spkclust.arrays import Matrix, Vector
    from spkclust.audio.sources import map_streams
    from spkclust.cli._outputs import optional_tables
    from spkclust.features.pipeline import features_and_fingerprint
    from spkclust.features.vad import NoSpeechError
    from spkclust.kaldi.tables import open_table

    options = _front_end.chosen()

    def compute(key: str, blocks: Iterator[Vector], rate: int) -> Matrix | InputError:
        try:
            return features_and_fingerprint(blocks, rate, options)[0]
        except NoSpeechError as reason:
            return reason

    done = skipped = 0
    with ExitStack() as stack:
        durations, reasons = optional_tables(stack, write_utt2dur, write_skipped)
        table = stack.enter_context(open_table(feats_wspecifier))
        results = map_streams(compute, wav_rspecifier, segments, channel=options.channel, part=part, processes=True)
        for segment, seconds, result in progress(results):
            if durations:
                durations.write_number(segment.key, round(seconds, 4))
            if isinstance(result, InputError):
                warn(f"{segment.key}: {result}; skipped")
                skipped += 1
                if reasons:
                    reasons.write_bytes(segment.key, f"{result}\n".encode())
            else:
                table.write(segment.key, result, compress="CM" if compress else None)
                done += 1
        if not done and part[1] == 1 and not write_skipped:
            raise InputError(f"{wav_rspecifier}: no segment has usable speech")
    log(f"computed {done} segments, skipped {skipped}")
