from typing import Any

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option


@command("ingest-result", "spkclust recipe cluster --report false voices steps && spkclust ingest-result steps")
@_options.counts
@_options.scale
@option("--link", True, "Whether the counts are of all recordings together.")
@option("--chosen", False, "Whether a user chose the model.")
@option("--unchanged", False, "The stages' results are in the state already, so only bring the files up to date.")
@_options.result_forms
@arguments("exp-dir")
def main(scale: float | None, link: bool, chosen: bool, unchanged: bool, exp_dir: str, **values: Any) -> None:
    """Take what a recipe's stages have found into its state, around what people have judged, and write the views."""
    from spkclust.cluster.options import CountOptions
    from spkclust.export.results import OPTIONAL, write_result
    from spkclust.ingest.results import RunOptions, take_result
    from spkclust.ingest.scrubbing import scrub_stages
    from spkclust.ingest.sources import Sources
    from spkclust.ingest.upkeep import bring_up_to_date
    from spkclust.state.records import Search
    from spkclust.state.result import Result
    from spkclust.state.store import Store

    result = Result(exp_dir)
    forms = {name: values.pop(name) for name in OPTIONAL}
    count = CountOptions(**{name: value or 0 for name, value in values.items()})
    with Store(result.state, create=True) as store:
        if not unchanged:
            take_result(store, Sources(result), RunOptions(count, scale, link, chosen))
        scrub_stages(store)  # the recipe has listed all the user's files again
        if not unchanged:
            write_result(store, forms, "recipe")
        bring_up_to_date(store, is_recipe=True)
        log(f"the result has {store.count_segments(Search(in_result=True))} segments")
