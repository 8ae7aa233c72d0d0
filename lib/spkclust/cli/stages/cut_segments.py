import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option
from spkclust.errors import InputError


@command("cut-segments", "cut-segments --figure=figure1.png demo short-data")
@option("--min-length", 0.7, "Shortest segment in seconds.", click.FloatRange(0.05))
@option(
    "--mean-length", 2.5, "Mean length in seconds; above the shortest, lengths are exponential.", click.FloatRange(0.05)
)
@option(
    "--segments-per-speaker",
    0.0,
    "If not 0, keep a normal number of segments a speaker with this mean; the paper has 34.",
    click.FloatRange(0),
)
@option("--segments-spread", 6.0, "Standard deviation of that number.", click.FloatRange(0))
@option("--speech-only", False, "Cut only where there is speech, as one side of a call needs.")
@option("--figure", None, "Draw the paper's Figure 1: lengths, and segments a speaker.", metavar="FILE")
@_options.seed
@_options.overwrite
@arguments("data-dir", "data-dir-out")
def main(
    min_length: float,
    mean_length: float,
    segments_per_speaker: float,
    segments_spread: float,
    speech_only: bool,
    figure: str | None,
    seed: int,
    overwrite: bool,
    data_dir: str,
    data_dir_out: str,
) -> None:
    """Cut a data folder's recordings into short segments, as in Section 4.1 of the mean-shift paper.

    If the folder has segments, each of those is cut. A folder of audio files works too. No audio is written.
    """
    from collections import Counter
    from collections.abc import Iterator
    from pathlib import Path

    import numpy as np

    from spkclust.arrays import Vector
    from spkclust.audio.folders import read_data
    from spkclust.audio.preparing import for_kaldi
    from spkclust.audio.sources import map_data
    from spkclust.features.cutting import cut_times, speech_spans_of_blocks
    from spkclust.formats.keys import generator_for
    from spkclust.formats.ownership import writing_into
    from spkclust.formats.streams import write_bytes
    from spkclust.kaldi.data import LISTS, DataFolder, Segment

    if mean_length < min_length:
        raise click.UsageError("--mean-length is below --min-length.")
    if Path(data_dir).resolve() == Path(data_dir_out).resolve():
        raise InputError(f"{data_dir} would be overwritten: give another folder for the output")
    data, _ = read_data(data_dir, skip=Path(data_dir_out))

    def cut(key: str, blocks: Iterator[Vector], rate: int) -> list[tuple[float, float]]:
        spans = speech_spans_of_blocks(blocks, rate) if speech_only else [(0.0, sum(map(len, blocks)) / rate)]
        return list(cut_times(spans, generator_for(key, seed), least=min_length, mean=mean_length))

    by_speaker: dict[str, list[Segment]] = {}
    for whole, _, times in map_data(cut, data):
        assert not isinstance(times, InputError)
        by_speaker.setdefault(data.speakers.get(whole.key, whole.key), []).extend(
            Segment(
                f"{whole.key}-{n:04d}",
                whole.recording,
                round(whole.start + a, 3),
                round(whole.start + b, 3),
                whole.channel,
            )
            for n, (a, b) in enumerate(times)
        )
    segments = []
    speakers = {}
    for speaker, cuts in by_speaker.items():
        if segments_per_speaker:
            rng = generator_for(speaker, seed)
            cuts = sorted(cuts, key=lambda segment: segment.key)
            wanted = max(1, round(rng.normal(segments_per_speaker, segments_spread)))
            cuts = [cuts[place] for place in rng.permutation(len(cuts))[:wanted]]
        segments += cuts
        speakers.update({segment.key: speaker for segment in cuts})
    if not segments:
        raise InputError(f"{data_dir}: nothing lasts {min_length} s")
    short = for_kaldi(DataFolder(data.recordings, segments, speakers if data.speakers else {}, data.sides))
    with writing_into(data_dir_out, LISTS, overwrite=overwrite):
        short.write(data_dir_out)
    lengths = np.array([segment.end - segment.start for segment in segments])
    if figure:
        from spkclust.evaluate.plots import render, segments_figure

        write_bytes(
            figure, render(segments_figure(lengths, np.array(list(Counter(speakers.values()).values()))), figure)
        )
    log(f"cut {len(segments)} segments of {lengths.mean():.2f} s on average")
