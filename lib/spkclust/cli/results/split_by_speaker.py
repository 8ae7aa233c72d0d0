import click

from spkclust.cli import _options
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
    seed: int,
    check: str | None,
    json: bool,
    overwrite: bool,
    exp_dir: str,
    out_dir: str | None,
) -> None:
    """Split a result's clips into train, dev and test, so that no speaker is in two of them.

    Nor is a near neighbour of one, a duplicate, or a label that the clips came with. Writes a Kaldi data folder for
    each part, its rows of the manifest if there is one, and the list `parts`. Clips with no speech are in none.
    """
    from collections import Counter
    from json import dumps
    from pathlib import Path

    from spkclust.results.corrected import current_clips
    from spkclust.results.folder import Result
    from spkclust.results.splitting import PARTS, leaks_of, read_split, split_clips, write_split

    if bool(check) == bool(out_dir):
        raise click.UsageError("Give either <out-dir> or --check.")
    if test + dev >= 1:
        raise click.UsageError("--test and --dev leave nothing to train on.")
    result = Result(exp_dir)
    if not (clips := current_clips(result)):
        raise InputError(f"{exp_dir} holds no speech")
    if check:
        leaks = leaks_of(result, clips, read_split(result, check))
        for leak in leaks:
            if json:
                print(dumps(leak))
            else:
                places = (f"{part}: {count}, such as {leak['examples'][part]}" for part, count in leak["clips"].items())
                print_row(f"{leak['probability']:.3f}", f"speaker {' and '.join(map(str, leak['speakers']))}", *places)
        log(f"{len(leaks)} voices leak")
        return
    parts = split_clips(result, clips, test, dev, seed)
    write_split(result, parts, Path(str(out_dir)), overwrite=overwrite)
    seconds = {
        part: sum(x.segment.end - x.segment.start for x in clips if parts[x.segment.key] == part) for part in PARTS
    }
    shares = {part: seconds[part] / sum(seconds.values()) for part in PARTS}
    for part, wanted in (("test", test), ("dev", dev)):
        if abs(shares[part] - wanted) > wanted / 2:
            warn(f"{part} has {shares[part]:.0%} of the audio, not {wanted:.0%}: the speakers are too few or too alike")
    counts = Counter(parts.values())
    log(", ".join(f"{part}: {counts[part]} clips, {shares[part]:.0%}" for part in reversed(PARTS)))
