"""The front end's options, as the commands that take them see them."""

from spkclust.cli._command import given_options, option, settings_options, stacked
from spkclust.features.options import FeatureOptions

options = stacked(
    option(
        "--model",
        None,
        "Start from this model folder's feature options; a Kaldi extractor folder works.",
        metavar="DIR",
    ),
    settings_options(FeatureOptions),
)


def chosen() -> FeatureOptions:
    from spkclust.features.files import read_front_end

    given = given_options()
    return FeatureOptions.from_values({**(vars(read_front_end(given["model"])) if "model" in given else {}), **given})
