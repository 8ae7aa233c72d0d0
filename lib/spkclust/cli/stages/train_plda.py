from spkclust.cli import _options
from spkclust.cli._command import POSITIVE, arguments, command, log, option, warn


@command("train-plda", "train-plda --dim=15 scp:ivector.scp demo/utt2spk backend")
@option("--dim", None, "Dimensions kept by PCA; by default all, but at most half the number of vectors.", POSITIVE)
@option("--num-iters", 10, "EM iterations.", POSITIVE)
@option("--calibrate", True, "Measure the profile on held-out speakers, if there are 20 or more.")
@option("--augmented", False, "The keys are those of augment-audio, and <utt2spk> has the originals.")
@option("--model", None, "The model of the vectors; the backend then refuses any other.", metavar="M")
@_options.speech_seconds
@_options.seed
@arguments("ivector-rspecifier", "utt2spk", "backend-dir")
def main(
    dim: int | None,
    num_iters: int,
    calibrate: bool,
    augmented: bool,
    model: str | None,
    utt2dur: str | None,
    seed: int,
    ivector_rspecifier: str,
    utt2spk: str,
    backend_dir: str,
) -> None:
    """Train a backend: PCA, whitening, length normalisation and PLDA.

    Writes mean.vec, transform.mat, plda, calibration.conf and profile.npz. Cluster labels can stand in for
    <utt2spk>. Where --model is a network and --dim is not given, PLDA is held near the network's own cosines instead,
    so that a few speakers are enough.
    """
    from collections.abc import Callable
    from dataclasses import replace

    import numpy as np

    from spkclust.arrays import Labels, Matrix, compact_labels
    from spkclust.backend.files import Origin, write_backend, write_origin
    from spkclust.backend.model import Backend, Calibration
    from spkclust.backend.training import train_backend, train_smoothed_backend
    from spkclust.cli._inputs import labelled_rows, numbers_for, vectors_for
    from spkclust.errors import located
    from spkclust.formats.keys import split_copy_key
    from spkclust.model import first_use
    from spkclust.scoring.same_speaker import Scorer

    origin = None
    is_network = False
    if model:
        from spkclust.embed.network.embedder import NetworkEmbedder
        from spkclust.model.folders import load_model

        origin = load_model(model, with_backend=False)
        is_network = isinstance(origin.embedder, NetworkEmbedder) and not dim
    keys, vectors = vectors_for(ivector_rspecifier, None, origin)
    originals, speeds = zip(*map(split_copy_key, keys), strict=True) if augmented else (keys, ())
    rows, people = labelled_rows(list(originals), utt2spk)
    speakers = compact_labels(np.char.add(np.char.add(people, " "), np.array(speeds)[rows]) if augmented else people)
    vectors = vectors[rows] if len(rows) < len(keys) else vectors

    def train(vectors: Matrix, speakers: Labels, report: Callable[[int, float], None] = lambda *_: None) -> Backend:
        if is_network:
            return train_smoothed_backend(vectors, speakers)
        return train_backend(vectors, speakers, dim=dim, num_iters=num_iters, report=report)

    with located(f"{ivector_rspecifier} with {utt2spk}"):
        backend = train(vectors, speakers, lambda step, x: log(f"iteration {step}: log-likelihood per vector {x:.4f}"))
    if dim and len(backend.plda.psi) < dim:
        warn(f"the vectors vary in only {len(backend.plda.psi)} directions, fewer than --dim={dim}")
    folds = []
    if calibrate:
        from spkclust.model import calibration

        folds = calibration.held_out_folds(
            vectors,
            speakers,
            train,
            people=people,
            sources=np.array(originals)[rows] if augmented else None,
            seconds=None if (seconds := numbers_for(keys, utt2dur)) is None else seconds[rows],
            seed=seed,
        )
        if not folds:
            log(f"on held-out speakers, training was not tested: that takes {calibration.LEAST_PEOPLE} speakers")
    profile = None
    if folds:
        pack = first_use.pack_vectors(origin.embedder, is_checked=False) if origin and is_network else None
        profile = calibration.adapted_profile(folds, backend, pack, seed).to_bytes()
        untrained = Calibration(profile=first_use.profile_of(origin.embedder, None) if origin and is_network else None)
        before, after = calibration.held_out_eers(folds, pack, Scorer.of(None, untrained))
        verdict = "helped" if after < before else "did not help"
        log(f"on held-out speakers, training {verdict}: the equal error rate went from {before:.1%} to {after:.1%}")
    elif origin:
        profile = first_use.profile_of(origin.embedder, backend)
    write_backend(backend_dir, replace(backend, calibration=Calibration(profile=profile)))
    write_origin(backend_dir, Origin(origin.name, origin.embedder.fingerprint) if origin else None)
    log(f"trained on {len(rows)} vectors of {speakers.max() + 1} speakers{', and measured on them' if folds else ''}")
