import click

from spkclust.cli import _options
from spkclust.cli._command import arguments, command, option, warn
from spkclust.errors import InputError

_COST = click.FloatRange(0, min_open=True)


@command("score-verification", "score-verification --det=det.png demo/trials scores")
@option("--p-target", 0.01, "Prior of a target trial.", click.FloatRange(0, 1, min_open=True, max_open=True))
@option("--c-miss", 1.0, "Cost of a miss; SRE 2008 has 10.", _COST)
@option("--c-fa", 1.0, "Cost of a false alarm; the i-vector challenge is --p-target=0.5 --c-fa=100.", _COST)
@option("--det", None, "Draw the DET curves.", metavar="FILE")
@option(
    "--also",
    None,
    "Another key to score against, such as a condition; may be repeated.",
    metavar="TRIALS",
    multiple=True,
)
@_options.json_output
@arguments("trials", "scores...")
def main(
    p_target: float,
    c_miss: float,
    c_fa: float,
    det: str | None,
    also: tuple[str, ...],
    json: bool,
    trials: str,
    scores: tuple[str, ...],
) -> None:
    """Give the equal error rate and the normalised minimum detection cost of score files.

    <trials> has lines of <model> <test> target|nontarget. Scores are matched to it by their keys.
    With --json, each pair of files gives one object on a line.
    """
    from json import dumps
    from pathlib import Path

    import numpy as np

    from spkclust.errors import located
    from spkclust.evaluate.verification import ErrorRates
    from spkclust.formats.streams import write_bytes
    from spkclust.kaldi.trials import read_trials, scores_for
    from spkclust.wording import markdown_table

    keys = {name: read_trials(name, "key") for name in (trials, *also)}
    curves = {}
    rows = []
    for scores_name in scores:
        scored = read_trials(scores_name, "scores")
        for key_name, key in keys.items():
            values = scores_for(key, scored)
            found = ~np.isnan(values)
            if not found.any():
                raise InputError(f"{scores_name} scores no trial of {key_name}")
            if not found.all():
                warn(f"{np.count_nonzero(~found)} trials of {key_name} are missing from {scores_name}")
            with located(key_name):
                rates = ErrorRates.from_scores(values[found], key.values[found])
            names = {"scores": Path(scores_name).name, "trials": Path(key_name).name}
            curves[", ".join(names.values())] = rates
            figures = {"eer": rates.eer, "min_dcf": rates.min_dcf(p_target=p_target, c_miss=c_miss, c_fa=c_fa)}
            rows.append({**names, **figures, "num_trials": int(found.sum()), "num_missing": int((~found).sum())})
    if det:
        from spkclust.evaluate.plots import det_figure, render

        write_bytes(det, render(det_figure(curves), det))
    cells = ((x["scores"], x["trials"], f"{x['eer']:.2%}", f"{x['min_dcf']:.4f}", x["num_trials"]) for x in rows)
    print(
        "\n".join(map(dumps, rows))
        if json
        else markdown_table(("scores", "key", "EER", "min DCF", "trials"), cells).rstrip()
    )
