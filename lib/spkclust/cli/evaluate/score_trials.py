from spkclust.cli import _options
from spkclust.cli._command import arguments, command, log, option, warn
from spkclust.errors import InputError, some


@command(
    "score-trials",
    "score-trials --backend=backend --model2utt=demo/enrolment scp:ivector.scp scp:ivector.scp demo/trials scores",
)
@_options.vectors_model
@_options.backend
@option("--score", None, "By default plda with a backend, else cosine.", ("plda", "cosine"))
@option("--model2utt", None, "Each model's enrolment keys, like spk2utt; else each vector is a model.", metavar="FILE")
@option(
    "--num-utts",
    None,
    "For vectors that are already means: of how many, as Kaldi's num_utts.ark.",
    metavar="RSPECIFIER",
)
@option(
    "--whiten-with", None, "First centre and whiten with these vectors, as NIST's baseline does.", metavar="RSPECIFIER"
)
@option("--normalize-length", True, "Normalise the length once more inside PLDA, as Kaldi does.")
@option("--simple-length-normalization", False, "With --normalize-length, scale to sqrt(dim).")
@option("--scores-only", False, "Write one number a line, as in a challenge submission.")
@arguments("enrolment-rspecifier", "test-rspecifier", "trials", "scores-out")
def main(
    model: str | None,
    backend: str | None,
    score: str | None,
    model2utt: str | None,
    num_utts: str | None,
    whiten_with: str | None,
    normalize_length: bool,
    simple_length_normalization: bool,
    scores_only: bool,
    enrolment_rspecifier: str,
    test_rspecifier: str,
    trials: str,
    scores_out: str,
) -> None:
    """Score verification trials: lines of <model> <test> in, lines of <model> <test> <score> out.

    A trial whose vector is missing is left out with a warning; with --scores-only it is an error.
    """
    from dataclasses import replace

    import numpy as np

    from spkclust.backend.training import fit_whitening
    from spkclust.cli._inputs import numbers_for, read_vectors_for
    from spkclust.errors import located
    from spkclust.evaluate.verification import TrialScorer
    from spkclust.formats.text import read_keyed_lines
    from spkclust.kaldi.tables import load_vectors
    from spkclust.kaldi.trials import read_trials, write_trials

    if (score == "plda" and not (backend or model)) or (whiten_with and backend):
        raise InputError("--score=plda needs --backend, and --whiten-with is for scoring without one")
    enrolled_keys, enrolled, scoring = read_vectors_for(enrolment_rspecifier, backend, model)
    test_keys, tests = load_vectors(test_rspecifier, dim=enrolled.shape[1])
    if whiten_with:
        mean, transform = fit_whitening(load_vectors(whiten_with, dim=enrolled.shape[1])[1])
        enrolled, tests = (enrolled - mean) @ transform.T, (tests - mean) @ transform.T
    rows = {key: row for row, key in enumerate(enrolled_keys)}
    members = (
        {name: keys.split() for _, name, keys in read_keyed_lines(model2utt)}
        if model2utt
        else {key: [key] for key in rows}
    )
    if absent := {key for keys in members.values() for key in keys} - rows.keys():
        warn(f"{len(absent)} keys of {model2utt} have no vector: {some(absent)}")
    groups = {name: found for name, keys in members.items() if (found := [rows[key] for key in keys if key in rows])}
    pairs = read_trials(trials)
    places = []
    for names, known in ((pairs.model_keys, groups), (pairs.test_keys, test_keys)):
        numbers = {name: number for number, name in enumerate(known)}
        places.append(np.array([numbers.get(name, -1) for name in names], np.int32))
    usable = (places[0] >= 0)[pairs.models] & (places[1] >= 0)[pairs.tests]
    if not usable.all():
        missing = (set(pairs.model_keys) - groups.keys()) | (set(pairs.test_keys) - set(test_keys))
        message = f"{trials}: {np.count_nonzero(~usable)} trials lack a vector, for {some(missing)}"
        if scores_only or not usable.any():
            raise InputError(message)
        warn(message)
        pairs = replace(pairs, models=pairs.models[usable], tests=pairs.tests[usable])
    counts = numbers_for(list(groups), num_utts)
    with located(enrolment_rspecifier):
        scorer = TrialScorer(
            enrolled[np.concatenate(list(groups.values()))],
            np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()]),
            tests,
            scoring,
            counts=None if counts is None else np.maximum(counts, 1),
            cosine=score == "cosine",
            normalize_length=normalize_length,
            simple_length_normalization=simple_length_normalization,
        )
    scores = scorer.score(places[0][pairs.models], places[1][pairs.tests])
    write_trials(scores_out, replace(pairs, values=scores), "%.0s%.0s%.7g\n" if scores_only else "%s %s %.7g\n")
    log(f"scored {len(scores)} trials")
