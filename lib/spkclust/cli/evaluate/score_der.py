import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, option, warn
from spkclust.errors import InputError, some


@command("score-der", "score-der --collar=0.25 found.rttm found.rttm")
@option("--collar", 0.0, "Seconds left out on each side of every start and end in the reference.", click.FloatRange(0))
@option("--overlap", True, "Score where several speakers talk.")
@option("--linked", False, "Match speakers once for all recordings, and not within each.")
@option("--uem", None, "Score only these stretches of these recordings.", metavar="FILE")
@option("--per-file", False, "Also give the figures of each recording.")
@option(
    "--missing-as-silence", False, "Score a recording that <rttm> lacks as all missed; else it is named and left out."
)
@_options.json_output
@arguments("reference-rttm", "rttm")
def main(
    collar: float,
    overlap: bool,
    linked: bool,
    uem: str | None,
    per_file: bool,
    missing_as_silence: bool,
    json: bool,
    reference_rttm: str,
    rttm: str,
) -> None:
    """Give the diarization error rate with its three parts, and the Jaccard error rate.

    The collar is on each side, as in NIST's scorer; that of pyannote.metrics is the total, so twice this.
    Recordings are matched by name, and by channel too where the reference has several for one name.
    """
    from contextlib import suppress
    from json import dumps

    from spkclust.evaluate.diarization import matched_by_channel, score_diarization
    from spkclust.formats.rttm import read_rttm, read_uem_stretches
    from spkclust.wording import markdown_table

    reference, found, spans = matched_by_channel(
        read_rttm(reference_rttm), read_rttm(rttm), read_uem_stretches(uem) if uem else None
    )
    expected, present = {x.recording for x in reference}, {x.recording for x in found}
    if spans is not None:
        if not expected & spans.keys():
            raise InputError(f"{uem} has {some(spans) or 'no recording'}, but {reference_rttm} has {some(expected)}")
        if outside := expected - spans.keys():
            warn(f"{len(outside)} recordings are not in {uem}, and are left out: {some(outside)}")
        expected, present = (expected | present) & spans.keys(), present & spans.keys()
    if present and not present & expected:
        raise InputError(
            f"no recording name in common: {reference_rttm} has {some(expected)}, and {rttm} has {some(present)}"
        )
    missing = expected - present
    unknown = present - expected
    scored = expected if missing_as_silence or not present else expected - missing
    if missing:
        fate = "count as all missed" if scored == expected else "are left out (see --missing-as-silence)"
        warn(f"{len(missing)} recordings of {reference_rttm} are not in {rttm}, and {fate}: {some(missing)}")
    if unknown:
        warn(f"{len(unknown)} recordings of {rttm} are not in {reference_rttm}, and are left out: {some(unknown)}")

    def figures(names: set[str]) -> dict[str, float]:
        own = ([x for x in turns if x.recording in names] for turns in (reference, found))
        return vars(
            score_diarization(
                *own, collar=collar, overlap=overlap, linked=linked, uem=spans and {x: spans[x] for x in names}
            )
        )

    total = figures(scored)
    files = {}
    for name in sorted(scored) if per_file else ():
        with suppress(InputError):  # it has no speech to score
            files[name] = figures({name})
    if json:
        lists = {"missing_recordings": sorted(missing), "unknown_recordings": sorted(unknown)}
        print(dumps({**total, **lists, **({"files": files} if per_file else {})}))
        return
    rows = (
        [name, *(f"{x:.2%}" for x in list(row.values())[:5]), f"{row['seconds']:.1f}"]
        for name, row in [*files.items(), ("all", total)]
    )
    print(markdown_table(("recording", "DER", "missed", "false alarm", "confusion", "JER", "speech, s"), rows), end="")
