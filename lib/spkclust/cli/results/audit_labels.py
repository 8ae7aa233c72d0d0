import click

from spkclust.cli import _state
from spkclust.cli._command import arguments, command, log, option, print_row


@command("audit-labels", "spkclust recipe cluster --report false demo labelled && spkclust audit-labels labelled")
@option("--json", False, "Print one object a line.")
@arguments("exp-dir")
@click.argument("labels", required=False, metavar="[<labels>]")
def main(json: bool, exp_dir: str, labels: str | None) -> None:
    """List what is likeliest to be wrong in the labels that a result's clips came with.

    Those are its manifest's speakers, its utt2spk or its folders, or else <labels>: a file of them, or a column of the
    manifest. Prints the probability, the kind, the label, and then: for a clip under the wrong label, its key and any
    likelier label; for two labels that are the same person, the other; for a label that is mixed of two people, the
    keys of its smaller part.
    """
    from json import dumps

    from spkclust.review.audit import Audit, labels_to_audit

    with _state.reading(exp_dir) as store:
        findings = list(Audit(store, labels_to_audit(store, labels)).findings())
    for x in findings:
        if json:
            print(dumps(x))
        else:
            print_row(
                f"{x['probability']:.3f}",
                x["kind"],
                x["label"],
                *filter(None, [x.get("key"), x.get("other")]),
                *x.get("keys", []),
            )
    likely = sum(x["probability"] > 0.5 for x in findings)
    given = f" --labels={labels}" if labels else ""
    log(f"{likely} faults are likelier than not; to hear them: spkclust review --audit{given} {exp_dir}")
