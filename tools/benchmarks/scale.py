"""Time and memory at size. The clustered vectors are simulated; training uses real speech."""

from pathlib import Path

import numpy as np

from benchmarks.measure import decode_to_wav, purity, run, show, start
from spkclust.corpora.simulation import VoiceSimulator, uneven_speakers
from spkclust.kaldi.tables import open_table


def simulate(name, count, num_speakers, dim, *, strength=1.0, backend=False):
    """Writes NAME.ark and NAME.utt2spk; with `backend`, trains NAME/ on other speakers of the same model."""
    rng = np.random.default_rng(0)
    simulator = VoiceSimulator(dim, rng, strength=strength)
    for stem, size, people in [(name, count, num_speakers), *([(f"{name}.train", 20_000, 1000)] if backend else [])]:
        speakers = uneven_speakers(size, people, rng)
        with open_table(f"ark:{stem}.ark") as table:
            for row, vector in enumerate(simulator.segments(simulator.voices(people)[speakers])[0]):
                table.write(f"u{row}", vector)
        Path(f"{stem}.utt2spk").write_text("".join(f"u{row} {speaker}\n" for row, speaker in enumerate(speakers)))
    if backend:
        run(f"train-plda ark:{name}.train.ark {name}.train.utt2spk {name}")


def clustering_row(title, name, command):
    cost = run(f"{command} ark:{name}.ark labels")
    figures = purity(f"{name}.utt2spk", "labels")
    return title, *cost.cells(), f"{figures['k']:.4f}", f"{figures['accuracy']:.4f}", figures["num_clusters"]


CLUSTERING = ("simulated vectors", "seconds", "MB", "K", "accuracy", "clusters")


def hundred_thousand(_):
    simulate("100k", 100_000, 3000, 100, backend=True)
    show(
        "100,000 x 100 from 3,000 speakers",
        CLUSTERING,
        [clustering_row("", "100k", "cluster-speakers --backend=100k")],
    )


def lctd(_):
    simulate("30k", 30_000, 40, 64)
    show("30,000 x 64", CLUSTERING, [clustering_row("LCTD-1 + SVD", "30k", "cluster-lctd --num-clusters=40")])
    simulate("36k", 36_572, 4958, 600, strength=4 / 600**0.5)
    variants = {
        "LCTD-1, default": "",
        "cosine k-means": "--kmeans-only",
    }
    command = "cluster-lctd --whiten --num-clusters=4958"
    show("36,572 x 600", CLUSTERING, [clustering_row(title, "36k", f"{command} {x}") for title, x in variants.items()])


def _features(speech, name, copies):
    decode_to_wav(speech / "eval", "eval")
    run(f"""for copy in $(seq {copies}); do sed "s/^/$copy-/; s/ / $copy-/" eval/segments; done >{name}.segments
        for copy in $(seq {copies}); do sed "s/^/$copy-/" eval/wav.scp; done >{name}.wav.scp""")
    return run(f"compute-mfcc --num-ceps=20 --deltas=2 --segments={name}.segments scp:{name}.wav.scp ark:{name}.feats")


def memory(speech):
    columns = []
    for name, copies in (("x1", 1), ("x10", 10)):
        stages = (
            f"train-ubm --num-frames=300000 ark:{name}.feats ubm",
            f"train-tv --num-iters=2 ubm ark:{name}.feats tv",
            f"extract-ivectors ubm tv ark:{name}.feats ark:iv",
        )
        columns.append([_features(speech, name, copies), *map(run, stages)])
    names = ("compute-mfcc", "train-ubm", "train-tv, 2 iterations", "extract-ivectors")
    rows = [(name, *small.cells(), *large.cells()) for name, small, large in zip(names, *columns, strict=True)]
    show("1.1 hours of audio and ten times that, at 256 x 100", ("stage", "1x, s", "1x, MB", "10x, s", "10x, MB"), rows)


def paper_size(speech):
    _features(speech, "x1", 1)
    stages = {
        "train-ubm, 3 passes of 200,000 frames": "train-ubm --num-gauss=2048 --num-iters=3 --num-frames=200000 ark:x1.feats ubm",
        "acc-ubm-stats": "acc-ubm-stats ubm ark:x1.feats ubm.acc",
        "collect-tv-stats": "collect-tv-stats ubm ark:x1.feats ark:stats.ark moments",
        "init-tv": "init-tv --ivector-dim=400 ubm moments 0.ie",
        "acc-tv-stats": "acc-tv-stats 0.ie ark:stats.ark tv.acc",
        "sum-stats, 2 jobs": "sum-stats sum.acc tv.acc tv.acc",
        "update-tv": "update-tv 0.ie moments tv.acc 1.ie",
        "extract-ivectors": "extract-ivectors ubm 1.ie ark:x1.feats ark:iv",
        "train-tv, 1 iteration": "train-tv --ivector-dim=400 --num-iters=1 ubm ark:x1.feats 1.ie",
    }
    rows = [(name, *run(line).cells()) for name, line in stages.items()]
    run("rm stats.ark tv.acc sum.acc")
    show("2048 x 400 on 1,588 segments", ("stage", "seconds", "MB"), rows)


def trials(_):
    run(
        "simulate-challenge nist; prepare-challenge nist nist; train-plda --calibrate=false ark:nist/dev.ark nist/dev.utt2spk nist"
    )
    stages = {
        "score-trials": "score-trials --backend=nist --model2utt=nist/model2utt ark:nist/model.ark ark:nist/test.ark nist/trials scores",
        "score-verification": "score-verification --also=nist/key.eval nist/key.prog scores >/dev/null",
    }
    show(
        "12,582,004 simulated trials",
        ("command", "seconds", "MB"),
        [(x, *run(line).cells()) for x, line in stages.items()],
    )


SECTIONS = {x.__name__: x for x in (hundred_thousand, lctd, memory, paper_size, trials)}

if __name__ == "__main__":
    arguments = start(__doc__, SECTIONS)
    for section in arguments.only:
        SECTIONS[section](arguments.speech)
