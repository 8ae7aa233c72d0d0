from typing import Any

from spkclust.cli import _options, _state
from spkclust.cli._command import POSITIVE, arguments, command, option, progress, settings_options, warn
from spkclust.cluster.meanshift.options import MeanShiftOptions

_RULES = {"paper": "Algorithm 4", "posterior": "default rule"}


@command(
    "evaluate-incremental",
    "evaluate-incremental --backend=backend --speakers=3,5 --num-seeds=1 scp:ivector.scp demo/utt2spk experiments",
)
@_options.vectors_model
@_options.backend
@option("--speakers", "3,7,15,22,30,40,50,60", "Numbers of speakers to try.", _options.NumberList(POSITIVE))
@option("--num-seeds", 10, "Random draws of each experiment.", POSITIVE)
@_state.recluster_every
@settings_options(MeanShiftOptions)
@_options.seed
@arguments("ivector-rspecifier", "utt2spk", "dir-out")
def main(
    model: str | None,
    backend: str | None,
    speakers: list[int],
    num_seeds: int,
    recluster_every: int | None,
    seed: int,
    ivector_rspecifier: str,
    utt2spk: str,
    dir_out: str,
    **values: Any,
) -> None:
    """Run the mean-shift paper's experiments (4.3 to 4.5) on labelled vectors.

    Prints K in the four views, for Algorithm 4 and, with a backend, the default rule, at the paper's four
    operating points and from an empty state (0/0). Labels count as first given. Writes that table, every
    run as CSV, and Figures 2 and 3. --recluster-every applies to the default rule.
    """
    from itertools import product
    from pathlib import Path

    import numpy as np

    from spkclust.cli._inputs import labelled_rows, read_vectors_for
    from spkclust.evaluate.plots import Curves, curves_figure, render
    from spkclust.evaluate.protocol import OPERATING_POINTS, VIEWS, draw_session, run_session
    from spkclust.formats.sheets import sheet_bytes
    from spkclust.formats.streams import write_files
    from spkclust.wording import markdown_table, spread

    options = MeanShiftOptions(**values)
    keys, vectors, scoring = read_vectors_for(ivector_rspecifier, backend, model)
    rows, truth = labelled_rows(keys, utt2spk)
    vectors = vectors[rows]
    available = len(set(truth))
    if max(speakers) > available:
        warn(f"the data has only {available} speakers")
    counts = sorted({min(count, available) for count in speakers})
    points = (*OPERATING_POINTS, (0, 0))
    rules = list(_RULES) if scoring or model else ["paper"]
    runs: dict[tuple[str, tuple[int, int], int], list[Any]] = {}
    for point, count, draw in progress(product(points, counts, range(seed, seed + num_seeds)), "sessions"):
        session = draw_session(truth, count, point, np.random.default_rng([draw, count]))
        for rule in rules:
            period = 0 if rule == "paper" else recluster_every
            views = run_session(vectors, truth, session, scoring, rule=rule, options=options, recluster_every=period)
            runs.setdefault((rule, point, count), []).append(views)

    def curves(rule: str, point: tuple[int, int], measure: str) -> Curves:
        return {
            view: {n: [getattr(run[view], measure) for run in runs[rule, point, n]] for n in counts} for view in VIEWS
        }

    table = markdown_table(
        ("rule", "off-line speakers/segments (%)", "speakers", *VIEWS),
        (
            (
                _RULES[rule],
                "{}/{}".format(*point),
                count,
                *(spread([x[view].k for x in draws]) if view in draws[0] else "" for view in VIEWS),
            )
            for (rule, point, count), draws in sorted(runs.items(), key=lambda item: item[0][0])
        ),
    )
    measures = {"ASP": "asp", "ACP": "acp", "K": "k", "clusters": "num_clusters"}
    every_run = (
        (rule, *point, count, seed + draw, view, *(getattr(purity, name) for name in measures.values()))
        for (rule, point, count), draws in runs.items()
        for draw, views in enumerate(draws)
        for view, purity in views.items()
    )
    header = (
        "rule",
        "offline_speakers_percent",
        "offline_segments_percent",
        "speakers",
        "seed",
        "view",
        *measures.values(),
    )
    files = {"table.md": table.encode(), "runs.csv": sheet_bytes(header, every_run)}
    for rule in rules:
        figures = {
            "figure2": {f"{title} at 80%/80%": curves(rule, (80, 80), name) for title, name in measures.items()},
            "figure3": {"K at {}%/{}%".format(*point): curves(rule, point, "k") for point in OPERATING_POINTS},
        }
        for stem, panels in figures.items():
            name = f"{stem}{'' if rule == 'paper' else '-default'}.png"
            files[name] = render(curves_figure(panels, "speakers"), name)
    write_files({Path(dir_out, name): content for name, content in files.items()})
    print(table, end="")
