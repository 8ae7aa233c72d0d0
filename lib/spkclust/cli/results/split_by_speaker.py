import click

from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, log, option, print_row, warn
from spkclust.errors import InputError


@command(
    "split-by-speaker",
    """
    spkclust split-by-speaker --test=0.2 --dev=0.1 labelled split
    spkclust split-by-speaker --check=split labelled
    """,
)
@option("--test", 0.1, "Share of the audio for the test part.", _options.FRACTION)
@option("--dev", 0.1, "Share for the development part.", _options.FRACTION)
@option(
    "--balance",
    None,
    "Give each part the same shares of this column's values, or of a list's by key. May be given again.",
    metavar="COLUMN",
    multiple=True,
)
@_options.seed
@option(
    "--check",
    None,
    "Write nothing, but list the voices that leak in this split: a folder with a manifest or a folder for each part, "
    "a list of each key's part, or a column of the manifest.",
    metavar="SPLIT",
)
@option("--json", False, "With --check, print one object a line.")
@_options.overwrite
@arguments("exp-dir")
@click.argument("out_dir", required=False, metavar="[<out-dir>]")
def main(
    test: float,
    dev: float,
    balance: tuple[str, ...],
    seed: int,
    check: str | None,
    json: bool,
    overwrite: bool,
    exp_dir: str,
    out_dir: str | None,
) -> None:
    """Split a result's clips into train, dev and test, so that no speaker is in two of them.

    Nor is a near neighbour of one, a duplicate, or a label that the clips came with. The parts are alike in their
    voices and their speakers' sizes. Writes a Kaldi data folder for each part, its rows of the manifest if there is
    one, and the list `parts`. Clips with no speech are in none. Prints each part's speakers, hours and expected leak.
    """
    from json import dumps

    from spkclust.cli._exports import export_to
    from spkclust.export.selection import Selection
    from spkclust.export.splitting import PARTS, leaks_of, read_split, split_clips
    from spkclust.state.records import Search
    from spkclust.wording import markdown_table

    if bool(check) == bool(out_dir):
        raise click.UsageError("Give either <out-dir> or --check.")
    if test + dev >= 1:
        raise click.UsageError("--test and --dev leave nothing to train on.")
    with _state.reading(exp_dir) if check else _state.exporting(exp_dir) as store:
        selection = Selection(store, Search(in_result=store.is_of_result))
        if not selection.segments:
            raise InputError(f"{exp_dir} holds no speech")
        if check:
            leaks = leaks_of(selection, read_split(selection, check))
        else:
            columns = [name for names in balance for name in names.split(",")]
            parts, expected = split_clips(selection, test, dev, balance=columns, seed=seed)
            options = {"search": vars(selection.search), "parts": parts}
            export_to(store, {"split": str(out_dir)}, options, overwrite=overwrite)
    if check:
        for leak in leaks:
            if json:
                print(dumps(leak))
            else:
                places = (f"{part}: {count}, such as {leak['examples'][part]}" for part, count in leak["clips"].items())
                print_row(f"{leak['probability']:.3f}", f"speaker {' and '.join(map(str, leak['speakers']))}", *places)
        log(f"{len(leaks)} voices leak")
        return
    lengths = {x.id: (x.end or 0) - (x.start or 0) or 1 for x in selection.segments}
    seconds = {part: sum(lengths[number] for number in parts[part]) for part in PARTS}
    shares = {part: seconds[part] / sum(seconds.values()) for part in PARTS}
    for part, wanted in (("test", test), ("dev", dev)):
        if abs(shares[part] - wanted) > wanted / 2:
            warn(f"{part} has {shares[part]:.0%} of the audio, not {wanted:.0%}: the speakers are too few or too alike")
    speakers = {x.id: x.speaker for x in selection.segments}
    rows = (
        (
            x,
            len({speakers[y] for y in parts[x]}),
            len(parts[x]),
            f"{seconds[x] / 3600:.3f}",
            f"{shares[x]:.0%}",
            f"{expected[x]:.1%}",
        )
        for x in reversed(PARTS)
    )
    print(markdown_table(("part", "speakers", "clips", "hours", "share", "expected leak"), rows), end="")
