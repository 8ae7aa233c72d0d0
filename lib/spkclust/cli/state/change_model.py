from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, log, option, warn


@command("change-model", "spkclust change-model --model=starter-1 folder.db moved.db")
@option("--model", None, f"The new model. {_options.MODEL_HELP}", metavar="M", required=True)
@_options.device
@arguments("state", "new-state")
def main(model: str, device: str, state: str, new_state: str) -> None:
    """Copy a state to another model, by embedding its audio again. The old state stays as it is.

    Numbers, names, confirmations, history and what was forgotten are kept. Each segment whose audio is gone is
    left out and named.
    """
    from spkclust.ingest.transfer import change_model
    from spkclust.model.folders import load_model

    with _state.reading(state) as store:
        result = change_model(store, new_state, load_model(model, device=device))
    for key, reason in result.lost.items():
        warn(f"{key}: {reason}; left out")
    if result.lost_speakers:
        warn(f"these speakers have no audio left, and are gone: {', '.join(result.lost_speakers)}")
    if result.had_forgotten:
        log("what was forgotten is still known by its key and its audio, but not by its vector")
    log(f"moved {result.kept} segments and left out {len(result.lost)}; recluster-state lets the new model mend labels")
