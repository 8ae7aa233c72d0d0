"""Options that several commands take."""

import re
from typing import Any

import click

from spkclust.cli._command import NATURAL, POSITIVE, option, stacked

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
segments = option("--segments", None, "Kaldi segments file; each segment is cut, then processed alone.", metavar="FILE")
posteriors = stacked(
    option("--num-gselect", 20, "Gaussians kept for each frame.", POSITIVE),
    option("--min-post", 0.025, "Posteriors below this are dropped.", click.FloatRange(0, 1, max_open=True)),
)
