"""The papers' figures, and the DET plot."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from spkclust.arrays import Vector
from spkclust.errors import InputError
from spkclust.evaluate.verification import ErrorRates

Curves = Mapping[str, Mapping[int, Sequence[float]]]
"""For each line, its values over the seeds at each x."""


def render(figure: Figure, name: str | Path) -> bytes:
    """The picture in the format that the name's ending asks for."""
    kind = Path(name).suffix.lstrip(".").lower() or "png"
    picture = io.BytesIO()
    if kind not in ("png", "pdf", "svg"):
        raise InputError(f"{name}: a picture's name must end in .png, .pdf or .svg")
    figure.savefig(picture, format=kind, dpi=110)
    return picture.getvalue()


def _panels(count: int) -> tuple[Figure, Iterable[Any]]:
    columns = min(count, 2)
    rows = -(-count // 2)
    figure = Figure((5.5 * columns, 4 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).flat


def curves_figure(panels: Mapping[str, Curves], x_label: str) -> Figure:
    """One panel for each title, with a band of one standard deviation."""
    figure, axes = _panels(len(panels))
    for (title, curves), axis in zip(panels.items(), axes, strict=False):
        for name, values in curves.items():
            means, spreads = (np.array([summary(seeds) for seeds in values.values()]) for summary in (np.mean, np.std))
            (line,) = axis.plot(list(values), means, marker="o", markersize=4, label=name)
            axis.fill_between(list(values), means - spreads, means + spreads, color=line.get_color(), alpha=0.12, lw=0)
        axis.set(title=title, xlabel=x_label)
        axis.grid(alpha=0.3)
        axis.legend(fontsize="small")
    return figure


def segments_figure(lengths: Vector, per_speaker: Vector) -> Figure:
    figure, (left, right) = _panels(2)
    left.hist(lengths, bins=40)
    left.set(xlabel="segment length (s)", ylabel="segments", title=f"mean {lengths.mean():.2f} s")
    right.hist(per_speaker, bins=min(20, int(np.ptp(per_speaker)) + 1))
    right.set(
        xlabel="segments a speaker", ylabel="speakers", title=f"{per_speaker.mean():.1f} ± {per_speaker.std():.1f}"
    )
    return figure


def det_figure(curves: Mapping[str, ErrorRates]) -> Figure:
    figure, (axis,) = _panels(1)
    ticks = np.array([0.01, 0.1, 1, 2, 5, 10, 20, 40, 60])
    for name, rates in curves.items():
        x, y = (ndtri(np.clip(values, 1e-6, 1 - 1e-6)) for values in (rates.false_alarms, rates.misses))
        axis.plot(x, y, label=f" {name}: EER {rates.eer:.2%}".replace("$", r"\$"))
    places = ndtri(ticks / 100)
    labels = [f"{tick:g}" for tick in ticks]
    axis.set(
        xticks=places, xticklabels=labels, yticks=places, yticklabels=labels, xlim=places[[0, -1]], ylim=places[[0, -1]]
    )
    axis.set(xlabel="false alarms (%)", ylabel="misses (%)")
    axis.grid(alpha=0.3)
    axis.legend()
    return figure
