"""The turns of one recording for annotation programs: Audacity, Praat and ELAN."""

import mimetypes
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spkclust.formats.rttm import Turn, join_neighbours


def audacity_labels(turns: Sequence[Turn]) -> bytes:
    """For File, Import, Labels."""
    return "".join(f"{x.start:.3f}\t{x.end:.3f}\t{x.speaker}\n" for x in turns).encode()


def _tiers(turns: Sequence[Turn]) -> dict[str, list[tuple[int, int]]]:
    """Each speaker's (start, end) in milliseconds. Within a tier they may not overlap."""
    tiers: dict[str, list[tuple[int, int]]] = {}
    for turn in join_neighbours(replace(x, channel="1") for x in turns):
        if (start := round(1000 * turn.start)) < (end := round(1000 * turn.end)):
            tiers.setdefault(turn.speaker, []).append((start, end))
    return tiers


def textgrid(turns: Sequence[Turn]) -> bytes:
    """Praat's long text form, with an interval tier for each speaker."""
    tiers = _tiers(turns)
    total = max((spans[-1][1] for spans in tiers.values()), default=1)

    def extent(start: int, end: int, indent: int) -> list[str]:
        return [f"{' ' * indent}xmin = {start / 1000}", f"{' ' * indent}xmax = {end / 1000}"]

    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent(0, total, 0)]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (speaker, spans) in enumerate(tiers.items(), 1):
        name = speaker.replace('"', '""')
        edges = [0, *(edge for span in spans for edge in span), total]
        intervals = [(edges[x], edges[x + 1], name * (x % 2)) for x in range(len(edges) - 1) if edges[x] < edges[x + 1]]
        lines += [f"    item [{number}]:", '        class = "IntervalTier"', f'        name = "{name}"']
        lines += [*extent(0, total, 8), f"        intervals: size = {len(intervals)}"]
        for place, (start, end, text) in enumerate(intervals, 1):
            lines += [f"        intervals [{place}]:", *extent(start, end, 12), f'            text = "{text}"']
    return "".join(f"{line}\n" for line in lines).encode()


def elan(turns: Sequence[Turn], media: str) -> bytes:
    """With a tier for each speaker, and a link to the `media` file if there is one."""
    from pympi.Elan import Eaf

    document = Eaf(author="spkclust")
    document.remove_tier("default")
    if media:
        document.add_linked_file(Path(media).absolute().as_uri(), mimetype=mimetypes.guess_type(media)[0] or "audio/*")
    for speaker, spans in _tiers(turns).items():
        document.add_tier(speaker, part=speaker)
        for start, end in spans:
            document.add_annotation(speaker, start, end, speaker)
    with tempfile.TemporaryDirectory() as folder:  # it writes only to a path
        document.to_file(path := f"{folder}/turns.eaf")
        return Path(path).read_bytes()
