from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command("select-audio", "spkclust select-audio --settings=any steps")
@option("--settings", "", "A word that changes with the model and whatever else its vectors depend on.")
@_options.part
@arguments("exp-dir")
def main(settings: str, part: tuple[int, int], exp_dir: str) -> None:
    """List the audio of a recipe's data that it has not embedded under these settings, and that was not forgotten.

    Each job leaves its share of wav.scp, clips and digests in a folder called new.
    """
    from spkclust.ingest.stage_files import open_stage

    with open_stage(exp_dir) as stage:
        log(f"{stage.select(settings, part)} to embed")
