"""The recipes of the two papers, on stand-ins for their corpora."""

import re
from pathlib import Path

import numpy as np
import soundfile

from helpers import DEMO, ROOT, assert_kaldi_accepts, refused, sh
from spkclust.corpora.sre08 import TRIAL_KEY
from spkclust.kaldi.data import DataFolder
from spkclust.kaldi.tables import load_vectors
from spkclust.kaldi.trials import read_trials


def error_rates(path):
    rows = re.findall(r"\| (\S+) +\| (\S+) +\| ([\d.]+)%", Path(path).read_text())
    return {(scores, key): float(rate) for scores, key, rate in rows}


def test_the_challenge_recipe():
    sh(f"{ROOT}/recipes/ivector_challenge/run.sh --simulate --size 0.05 --dim 30 --methods 'kmeans lctd1' exp")
    rates = error_rates("exp/table3.md")
    assert Path("exp/table3.md").read_text().startswith("SIMULATED")
    assert len(rates) == 6
    assert max(rates.values()) < 10
    assert np.array_equal(np.loadtxt("exp/submission.txt"), read_trials("exp/scores/lctd1", "scores").values)
    # NIST's baseline, written out.
    dev, models, tests = (
        load_vectors(f"ark:exp/data/{name}.ark")[1].astype(float) for name in ("dev", "model", "test")
    )
    whitener = np.linalg.cholesky(np.linalg.inv(np.cov(dev.T)))

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    models, tests = (unit((rows - dev.mean(axis=0)) @ whitener) for rows in (models, tests))
    expected = unit(models.reshape(-1, 5, 30).mean(axis=1)) @ tests.T
    assert np.allclose(read_trials("exp/scores/baseline", "scores").values, expected.ravel(), atol=1e-4)


def test_the_sre08_recipe_on_a_miniature_tree():
    sh(f"simulate-sre08 {DEMO} {DEMO} mini")
    info = soundfile.info(next(Path("mini").rglob("*.SPH")))
    assert (info.format, info.subtype, info.samplerate, info.channels) == ("NIST", "ULAW", 8000, 2)
    line = f"""{ROOT}/recipes/sre08/run.sh --conf {ROOT}/recipes/sre08/conf/small.conf --train mini/train1 --train mini/train2 \
        --num-gauss 16 --ivector-dim 15 --plda-dim 10 --tv-iters 2 --speakers 3,4 --num-seeds 1 --nj 1 mini/LDC2011S05 mini/LDC2011S08 exp"""
    sh(line)
    for name in ("sre08/enrol", "sre08/test", "train", "test7_male_short"):
        assert_kaldi_accepts(f"exp/data/{name}")
    rates = error_rates("exp/results/verification.md")
    assert {key for _, key in rates} == {"trials", "trials.6", "trials.7", "trials.8"}
    assert rates["scores", "trials"] < 15
    assert len(set(DataFolder.read("exp/data/test7_male").speakers.values())) == 8
    for name in ("figure1.png", "incremental/figure2.png", "incremental/figure3.png", "lctd_1_train1.png"):
        assert Path("exp/results", name).stat().st_size > 5000
    assert "30 vectors, 10 speakers" in Path("exp/results/lctd_union.md").read_text()
    next(Path("mini").rglob("t0001.sph")).unlink()
    refused(line, "t0001.sph")
    next(Path("mini").rglob(TRIAL_KEY)).unlink()
    refused(line, TRIAL_KEY)
