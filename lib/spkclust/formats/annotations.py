"""The turns of one recording for annotation programs: Audacity, Praat and ELAN."""

import mimetypes
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from spkclust.formats.rttm import Turn, join_neighbours

_EAF_ATTRIBUTES = {
    "AUTHOR": "spkclust",
    "DATE": "1970-01-01T00:00:00+00:00",  # it is required, and the same turns must give the same bytes
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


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
    """EAF 3.0 with a tier for each speaker, and a link to the `media` file if there is one."""
    document = Element("ANNOTATION_DOCUMENT", _EAF_ATTRIBUTES)
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if media:
        kind = mimetypes.guess_type(media)[0] or "audio/*"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=Path(media).absolute().as_uri(), MIME_TYPE=kind)
    times = SubElement(document, "TIME_ORDER")
    for speaker, spans in _tiers(turns).items():
        tier = SubElement(document, "TIER", LINGUISTIC_TYPE_REF="default-lt", PARTICIPANT=speaker, TIER_ID=speaker)
        for span in spans:
            slots = {f"TIME_SLOT_REF{edge}": f"ts{len(times) + edge}" for edge in (1, 2)}
            for slot, time in zip(slots.values(), span, strict=True):
                SubElement(times, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))
            fields = {"ANNOTATION_ID": f"a{len(times) // 2}", **slots}
            annotation = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", fields)
            SubElement(annotation, "ANNOTATION_VALUE").text = speaker
    SubElement(document, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="default-lt", TIME_ALIGNABLE="true")
    indent(document)
    return tostring(document, "UTF-8", xml_declaration=True)
