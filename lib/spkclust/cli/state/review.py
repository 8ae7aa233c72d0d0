import click

from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log, option


@command("review", "spkclust review folder.db & sleep 1; kill $!")
@option(
    "--port",
    0,
    "0 for any that is free. With a port, the address stays the same from run to run.",
    click.IntRange(0, 65535),
)
@option(
    "--audit", False, "In a result folder, open on the labels that its clips came with, as audit-labels finds them."
)
@option("--labels", None, "The same for these labels: a file of them, or a column of the manifest.", metavar="LABELS")
@option("--renew-secret", False, "With --port, give the page a new address, so that the old one stops working.")
@_state.wait
@arguments("state")
def main(port: int, audit: bool, labels: str | None, renew_secret: bool, wait: float, state: str) -> None:
    """Serve a page on this computer for hearing and correcting a state's speakers, until stopped.

    Open the address that it prints, and keep it to yourself: it holds the secret. A watcher can run beside it.
    Given a recipe's result folder, each correction reaches the folder's files. The answers of an audit reach the list
    audited-labels there too.
    """
    import sys
    import threading

    from spkclust.export.results import result_export
    from spkclust.review.audit import labels_to_audit
    from spkclust.state.result import Result
    from spkclust.web.server import open_server

    with _state.editing(state, wait) as clusterer:
        store = clusterer.store
        path = store.path
        if audit or labels:
            with store.transaction():
                given = labels_to_audit(store, labels)
                store.set_given_labels({x.id: given.get(x.id) for x in store.segments()})
                if store.is_of_result:
                    store.add_export(result_export(Result(path.parent), "audited", "audited-labels", "user"))
    server, address = open_server(path, port=port, renew=renew_secret, wait=wait, is_audit=bool(audit or labels))
    stopping = _state.stop_on_request()
    print(address, flush=True)
    log("open that address in a browser; Ctrl-C stops")
    sys.setswitchinterval(0.0005)  # or each row of a query waits its turn behind the analysis
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        stopping.wait()
    finally:
        with _state.reading(state):  # which brings up to date what the last correction has not yet reached
            pass
