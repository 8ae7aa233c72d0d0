from spkclust.cli._command import arguments, command, option


@command("collect-vectors", "spkclust collect-vectors --settings=any steps")
@option("--settings", "", "As for select-audio.")
@arguments("exp-dir")
def main(settings: str, exp_dir: str) -> None:
    """Join the vectors of a recipe's new audio with those that it keeps from earlier runs."""
    from spkclust.ingest.stage_files import open_stage

    with open_stage(exp_dir) as stage:
        stage.collect(settings)
