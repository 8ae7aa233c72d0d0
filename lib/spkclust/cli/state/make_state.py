from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log


@command("make-state", "spkclust recipe cluster --report false voices result && spkclust make-state result result.db")
@arguments("exp-dir", "new-state")
def main(exp_dir: str, new_state: str) -> None:
    """Copy the state of a recipe's result, to go on with it apart from that folder."""
    from pathlib import Path

    from spkclust.ingest.transfer import new_state as new_file
    from spkclust.state.records import Export

    with _state.exporting(exp_dir) as store:
        count = store.count_segments()
        if not Path(new_state).exists() or not store.path.samefile(new_state):
            with new_file(new_state) as partial:
                store.copy_to(partial)
            if not store.is_read_only:
                with store.transaction():
                    store.add_export(Export("copy", Path(new_state).resolve()))
    log(f"stored {count} segments; to hear them: spkclust review {new_state}")
