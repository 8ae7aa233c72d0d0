import click

from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log, option


@command("review", "spkclust review folder.db & sleep 1; kill $!")
@option("--port", 0, "0 for any that is free.", click.IntRange(0, 65535))
@option(
    "--audit", False, "In a result folder, open on the labels that its clips came with, as audit-labels finds them."
)
@option("--labels", None, "The same for these labels: a file of them, or a column of the manifest.", metavar="LABELS")
@_state.wait
@arguments("state")
def main(port: int, audit: bool, labels: str | None, wait: float, state: str) -> None:
    """Serve a page on this computer for hearing and correcting a state's speakers, until stopped.

    Open the address that it prints, and keep it to yourself: it holds the secret. A watcher can run beside it.
    Given a recipe's result folder, it keeps the corrections in state.db there, and each reaches the folder's files.
    Those of an audit are kept in audit.db, and reach the list audited-labels.
    """
    import sys
    from functools import partial

    from spkclust.results.audit import audit_state, write_audited
    from spkclust.results.corrected import result_of, state_of
    from spkclust.results.folder import Result
    from spkclust.results.writing import ResultWriter
    from spkclust.web.review.server import Hooks, open_server

    if audit or labels:
        path = audit_state(Result(state), labels)
        hooks = Hooks(after_change=partial(write_audited, Result(state)))
    elif result := result_of(path := state_of(state, wait)):
        hooks = Hooks(partial(state_of, path, wait), ResultWriter(result.folder))
    else:
        hooks = Hooks()
    server, address = open_server(path, hooks, port=port, wait=wait)
    print(address, flush=True)
    log("open that address in a browser; Ctrl-C stops")
    sys.setswitchinterval(0.0005)  # or each row of a query waits its turn behind the analysis
    server.serve_forever()
