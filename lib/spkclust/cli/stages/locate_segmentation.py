from spkclust.cli._command import arguments, command, option


@command("locate-segmentation", "spkclust locate-segmentation --model=starter auto")
@option("--model", None, "The model that will embed the subsegments, for auto.", metavar="M")
@arguments("segmentation")
def main(model: str | None, segmentation: str) -> None:
    """Print the file that a --segmentation value stands for, fetching and checking it; or none."""
    from spkclust.diarize.recordings import load_segmentation
    from spkclust.model.folders import load_model

    network = load_segmentation(segmentation, load_model(model, with_backend=False) if model else None)
    print(network.path.absolute() if network else "none")
