import click

from spkclust.cli import _options, _state
from spkclust.cli._command import arguments, command, log, option, print_row


@command("audit-labels", "spkclust recipe cluster --report false demo labelled && spkclust audit-labels labelled")
@option("--json", False, "Print one object a line.")
@option("--min-probability", 0.5, "Leave out findings that are less likely.", _options.FRACTION)
@arguments("exp-dir")
@click.argument("labels", required=False, metavar="[<labels>]")
def main(json: bool, min_probability: float, exp_dir: str, labels: str | None) -> None:
    """List what is likeliest to be wrong in the labels that a result's clips came with.

    Those are its manifest's speakers, its utt2spk or its folders, or else <labels>: a file of them, or a column of the
    manifest. Prints the probability, the kind, the label, and then: for a clip under the wrong label, its key and any
    likelier label; for two labels that are the same person, the other; for a label that is mixed of two people, the
    keys of its smaller part; for a clip with a second voice, its key.
    """
    from collections import Counter
    from json import dumps

    from spkclust.review.audit import Audit, labels_to_audit
    from spkclust.wording import counted

    with _state.reading(exp_dir) as store:
        audit = Audit(store, given := labels_to_audit(store, labels, or_voices=True))
        every = audit.findings()
    findings = [x for x in every if x["probability"] >= min_probability]
    if not json:
        print_row("probability", "kind", "label", "clips, or the other label")
    for x in findings:
        if json:
            print(dumps(x))
        else:
            print_row(
                f"{x['probability']:.3f}",
                x["kind"],
                x["label"] or "-",
                *filter(None, [x.get("key"), x.get("other")]),
                *x.get("keys", []),
            )
    kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(x["kind"] for x in findings).items())
    chosen = f" --labels={labels}" if labels else ""
    log(
        f"{counted(len(findings), 'finding')}{f' ({kinds})' if kinds else ''} among {counted(len(given), 'clip')} of "
        f"{counted(len(audit.labels), 'label')}, and {len(every) - len(findings)} less likely ones; "
        f"to hear them: spkclust review --audit{chosen} {exp_dir}"
    )
