from spkclust.cli import _options
from spkclust.cli._command import POSITIVE, arguments, command, option, progress


@command(
    "compare-clustering",
    "compare-clustering --backend=backend --num-seeds=1 --sweep=4,16 --figure=sweep.png scp:ivector.scp demo/utt2spk",
)
@_options.vectors_model
@_options.backend
@option("--whiten", False, "Centre and whiten with the vectors' own statistics first.")
@option("--num-seeds", 5, "Runs of each method.", POSITIVE)
@option(
    "--sweep",
    None,
    "Numbers of eigenvectors to try; by default none, or around the default for --figure.",
    _options.NumberList(POSITIVE),
)
@option("--figure", None, "Draw the paper's Figure 1: accuracy against the number of eigenvectors.", metavar="FILE")
@_options.speech_seconds
@_options.seed
@arguments("ivector-rspecifier", "utt2spk")
def main(
    model: str | None,
    backend: str | None,
    whiten: bool,
    num_seeds: int,
    sweep: list[int] | None,
    figure: str | None,
    utt2dur: str | None,
    seed: int,
    ivector_rspecifier: str,
    utt2spk: str,
) -> None:
    """Print the LCTD paper's table for labelled vectors: every method, given the true number of speakers.

    The default method and the first paper's mean shift follow, and are given no count.
    Methods without the SVD, and the two spectral baselines, are left out above 12,000 vectors.
    """
    from spkclust.arrays import content_order
    from spkclust.cli._inputs import labelled_rows, numbers_for, read_scoring, vectors_for
    from spkclust.cluster.lctd.clustering import prepare_points
    from spkclust.evaluate.comparison import compare_methods, methods_with_no_count
    from spkclust.formats.streams import write_bytes
    from spkclust.wording import markdown_table, spread

    scoring, loaded = read_scoring(backend, model)
    keys, vectors = vectors_for(ivector_rspecifier, scoring, loaded)
    rows, speakers = labelled_rows(keys, utt2spk)
    order = content_order(vectors[rows])
    count = len(set(speakers))
    points = prepare_points(vectors[rows[order]], scoring, whiten=whiten)
    sweep = sweep or ([max(2, round(count * share)) for share in (0.25, 0.5, 0.75, 1, 1.5, 2)] if figure else [])
    results = list(
        progress(compare_methods(points, speakers[order], seeds=range(seed, seed + num_seeds), sweep=sweep), "methods")
    )
    seconds = numbers_for([keys[row] for row in rows], utt2dur)
    results += methods_with_no_count(vectors[rows], speakers, scoring, loaded and loaded.calibration, seconds)  # type: ignore[arg-type]
    table = []
    for result in results:
        cells = [
            spread([getattr(run, name) for run in result.runs]) if result.runs else "not run"
            for name in ("accuracy", "purity", "k")
        ]
        best = max(result.sweep.items(), key=lambda item: item[1], default=None)
        table.append([result.method, *cells, *([f"{best[1]:.3f} at {best[0]}" if best else ""] if sweep else [])])
    header = [
        "method",
        "one-to-one accuracy",
        "majority purity",
        "K",
        *(["best of sweep, tuned on the labels"] if sweep else []),
    ]
    if figure:
        from spkclust.evaluate.plots import curves_figure, render

        curves = {x.method: {width: [value] for width, value in x.sweep.items()} for x in results if x.sweep}
        write_bytes(figure, render(curves_figure({"one-to-one accuracy": curves}, "eigenvectors"), figure))
    print(f"{len(rows)} vectors, {count} speakers, {num_seeds} seeds\n\n{markdown_table(header, table)}", end="")
