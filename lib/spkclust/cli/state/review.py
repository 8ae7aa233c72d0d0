import click

from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log, option


@command("review", "spkclust review folder.db & sleep 1; kill $!")
@option("--port", 0, "0 for any that is free.", click.IntRange(0, 65535))
@_state.wait
@arguments("state")
def main(port: int, wait: float, state: str) -> None:
    """Serve a page on this computer for hearing and correcting a state's speakers, until stopped.

    Open the address that it prints, and keep it to yourself: it holds the secret. A watcher can run beside it.
    Given a recipe's result folder, it makes state.db in that folder first.
    """
    import sys
    from pathlib import Path

    from spkclust.state.transfer import state_from_result
    from spkclust.web.review.server import open_server

    if Path(state).is_dir():
        result = state
        state = str(Path(state, "state.db"))
        if not Path(state).exists():
            log(f"stored {state_from_result(result, state)} segments in {state}")
    server, address = open_server(Path(state), port=port, wait=wait)
    print(address, flush=True)
    log("open that address in a browser; Ctrl-C stops")
    sys.setswitchinterval(0.0005)  # or each row of a query waits its turn behind the analysis
    server.serve_forever()
