from spkclust.cli._command import arguments, command, log


@command("make-state", "spkclust recipe cluster --report false voices result && spkclust make-state result result.db")
@arguments("exp-dir", "new-state")
def main(exp_dir: str, new_state: str) -> None:
    """Turn a result of the cluster or diarize recipe into a state, to review it, ask it or go on with it."""
    from spkclust.state.transfer import state_from_result

    log(f"stored {state_from_result(exp_dir, new_state)} segments; to hear them: spkclust review {new_state}")
