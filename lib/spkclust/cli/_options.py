"""Options that several commands take."""

import re
from typing import Any

import click

from spkclust.cli._command import NATURAL, POSITIVE, option, stacked
from spkclust.embed.network.options import DEVICES

FRACTION = click.FloatRange(0, 1)


def _parse_part(context: click.Context, param: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("expected JOB/N, such as 2/4.")
    return int(match[1]), int(match[2])


class NumberList(click.ParamType):
    name = "A,B,..."

    def __init__(self, kind: click.ParamType) -> None:
        self._kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return [self._kind.convert(x, param, ctx) for x in (value.split(",") if isinstance(value, str) else value)]


seed = option("--seed", 0, "Seed of the random choices.", NATURAL)
part = option("--part", "1/1", "Do only job JOB's share of N.", metavar="JOB/N", callback=_parse_part)
backend = option("--backend", None, "Folder with plda, mean.vec and transform.mat.", metavar="DIR")
json_output = option("--json", False, "Print JSON instead of a table.")
overwrite = option("--overwrite", False, "Replace files in the output folder that spkclust did not put there.")
insist = option("--insist", False, "Enrol a name's clips even if they clearly hold two people.")
segments = option("--segments", None, "Kaldi segments file; each segment is cut, then processed alone.", metavar="FILE")
posteriors = stacked(
    option("--num-gselect", 20, "Gaussians kept for each frame.", POSITIVE),
    option("--min-post", 0.025, "Posteriors below this are dropped.", click.FloatRange(0, 1, max_open=True)),
)
MODEL_HELP = "A model folder, an .onnx file, or a name: campplus or starter."
DEFAULT_HELP = "campplus, or the starter if that cannot be had."
model = option("--model", None, f"{MODEL_HELP} By default {DEFAULT_HELP}", metavar="M")
vectors_model = option("--model", None, f"The model of the vectors. {MODEL_HELP}", metavar="M")
device = option(
    "--device",
    "cpu",
    "Where a network runs. cpu-float32 keeps CAM++ exact, but slower. The rest need their build of onnxruntime.",
    tuple(DEVICES),
)
speech_seconds = option(
    "--utt2dur",
    None,
    "Each segment's seconds, or better its seconds of speech; short ones then count for less.",
    metavar="FILE",
)
counts = stacked(
    option("--num-clusters", None, "The number of speakers, if you know it.", POSITIVE),
    option("--min-clusters", None, "The least number of speakers.", POSITIVE),
    option("--max-clusters", None, "The greatest number of speakers.", POSITIVE),
)
scale = option(
    "--scale",
    None,
    "From loose (0.25) to strict (1): higher gives more speakers. The default, 0.45, is as fitted.",
    click.FloatRange(0.01, 10),
)
max_clips = option(
    "--max-clips",
    400,
    "Most clips to embed, at 8 s each on average; the rest do not play. Turns all play. 0 for no audio.",
    NATURAL,
)
annotations = stacked(
    option("--audacity", None, "A file of Audacity's labels for each recording.", metavar="DIR"),
    option("--webvtt", None, "A file of captions for each recording.", metavar="DIR"),
    option("--textgrid", None, "A Praat TextGrid for each recording.", metavar="DIR"),
    option("--elan", None, "An ELAN file for each recording.", metavar="DIR"),
)
window_turns = option(
    "--write-rttm",
    None,
    "With --segments: write the turns, with overlapping windows cut at their midpoints.",
    metavar="FILE",
)


def channels(default: str) -> Any:
    return option(
        "--channels",
        default,
        "Whether a file's channels, or its tracks, are diarized apart. auto splits those that hold different speech.",
        ("auto", "mix", "split"),
    )


_RESULT_FORMS = {
    "report": "report.html",
    "audacity": "Audacity's labels",
    "webvtt": "captions",
    "textgrid": "Praat TextGrids",
    "elan": "ELAN files",
}
result_forms = stacked(*(option(f"--{name}", False, f"Write {what}.") for name, what in _RESULT_FORMS.items()))
