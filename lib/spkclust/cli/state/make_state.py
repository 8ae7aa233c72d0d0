from spkclust.cli._command import arguments, command, log


@command("make-state", "spkclust recipe cluster --report false voices result && spkclust make-state result result.db")
@arguments("exp-dir", "new-state")
def main(exp_dir: str, new_state: str) -> None:
    """Turn a result of the cluster or diarize recipe into a state, to review it, ask it or go on with it."""
    from pathlib import Path

    from spkclust.results.corrected import STATE, make_state, state_of
    from spkclust.results.folder import Result
    from spkclust.state.store import Store
    from spkclust.state.transfer import new_state as new_file

    result = Result(exp_dir)
    if result.existing(STATE):  # it has corrections
        with new_file(new_state) as partial, Store(state_of(Path(exp_dir)), read_only=True) as store:
            store.copy_to(partial)
            count = store.count_segments()
    else:
        count = make_state(result, new_state)

    log(f"stored {count} segments; to hear them: spkclust review {new_state}")
