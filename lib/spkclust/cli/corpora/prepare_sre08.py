from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log


@command("prepare-sre08", "prepare-sre08 mini/LDC2011S05 mini/LDC2011S08 sre08-data")
@_options.overwrite
@arguments("LDC2011S05-dir", "LDC2011S08-dir", "dir-out")
def main(overwrite: bool, ldc2011s05_dir: str, ldc2011s08_dir: str, dir_out: str) -> None:
    """Make data folders and trial lists for SRE 2008's short2-short3 task from the LDC trees.

    Stops before writing anything if a recording is missing, or needs a program that is not installed.
    """
    from spkclust.corpora.sre08 import prepare_sre08

    sizes = prepare_sre08(ldc2011s05_dir, ldc2011s08_dir, dir_out, overwrite=overwrite)
    log(", ".join(f"{name}: {size}" for name, size in sizes.items()))
