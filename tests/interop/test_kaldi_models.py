from pathlib import Path

import numpy as np
import pytest

from helpers import DEMO, ROOT, STARTER, sh
from spkclust.arrays import unit_rows
from spkclust.ivector.files import read_ubm
from spkclust.kaldi.tables import load_vectors, read_labels
from spkclust.kaldi.trials import read_trials

pytestmark = pytest.mark.usefixtures("kaldi")


def assert_same_ivectors(ubm, extractor, feats):
    sh(f"""
        extract-ivectors {ubm} {extractor} {feats} ark:ours.ark
        gmm-global-get-post --n=20 --min-post=0.025 {ubm} {feats} ark:- | ivector-extract {extractor} {feats} ark:- ark:theirs.ark
    """)
    (keys, ours), (their_keys, theirs) = load_vectors("ark:ours.ark"), load_vectors("ark:theirs.ark")
    assert keys == their_keys
    assert (unit_rows(ours) * unit_rows(theirs)).sum(axis=1).min() > 0.9999
    assert np.allclose(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1), rtol=0.01)


def test_ivectors_from_our_models(small):
    assert_same_ivectors(small / "final.dubm", small / "final.ie", f"scp:{small}/feats.scp")


def test_ivectors_from_the_starter_model():
    sh(
        f"head -n 12 {DEMO}/segments >segments; compute-mfcc --model={STARTER} --segments=segments scp:{DEMO}/wav.scp ark:f.ark"
    )
    assert_same_ivectors(STARTER / "final.dubm", STARTER / "final.ie", "ark:f.ark")


@pytest.mark.parametrize("binary", ["true", "false"])
def test_ivectors_from_kaldis_models(small, binary):
    feats = f"scp:{small}/feats.scp"
    sh(f"""
        gmm-global-init-from-feats --binary={binary} --num-gauss=32 --num-iters=2 --num-frames=20000 {feats} k.dubm
        gmm-global-to-fgmm --binary={binary} k.dubm k.ubm
        ivector-extractor-init --ivector-dim=15 --use-weights=false k.ubm 0.ie
        gmm-global-get-post --n=20 k.dubm {feats} ark:- | ivector-extractor-acc-stats 0.ie {feats} ark:- acc
        ivector-extractor-est --binary={binary} 0.ie acc k.ie
    """)
    assert_same_ivectors("k.dubm", "k.ie", feats)
    assert np.allclose(read_ubm("k.ubm").diagonal.variances, read_ubm("k.dubm").variances, rtol=1e-4)


def test_kaldi_trains_on_from_our_full_ubm_and_extractor(small):
    sh(f"""
        convert-model --to=full-ubm {small}/final.dubm final.ubm
        convert-model --to=double-extractor {small}/final.ie 0.ie
        ivector-extractor-init --ivector-dim=5 --use-weights=false final.ubm unused.ie
        gmm-global-get-post --n=20 {small}/final.dubm scp:{small}/feats.scp ark:- |
            ivector-extractor-acc-stats 0.ie scp:{small}/feats.scp ark:- acc
        ivector-extractor-est 0.ie acc 1.ie
    """)
    assert_same_ivectors(small / "final.dubm", "1.ie", f"scp:{small}/feats.scp")


def test_a_kaldi_extractor_folder_runs_the_recipe_as_it_is(short_demo):
    Path("extractor").mkdir()
    Path("extractor/delta_opts").write_text("--delta-window=3 --delta-order=2\n")
    sh(f"""
        compute-mfcc --config={ROOT}/conf/sre.conf --segments={short_demo}/segments scp:{short_demo}/wav.scp ark:f.ark
        train-ubm --num-gauss=8 ark:f.ark - | gmm-global-to-fgmm - extractor/final.ubm
        train-tv --ivector-dim=20 --num-iters=3 extractor/final.ubm ark:f.ark extractor/final.ie
        extract-ivectors extractor/final.ubm extractor/final.ie ark:f.ark ark:expected.ark
        {ROOT}/recipes/cluster/run.sh --model extractor --report false {short_demo} exp
    """)
    gaps = np.abs(load_vectors("scp:exp/ivector.scp")[1] - load_vectors("ark:expected.ark")[1]).max(axis=1)
    assert np.quantile(gaps, 0.98) < 1e-4
    assert gaps.max() < 0.02  # rounding decides whether a posterior right at --min-post is kept
    assert list(read_labels("exp/labels")) == load_vectors("ark:expected.ark")[0]


@pytest.mark.parametrize("owner", ["ours", "kaldi"])
@pytest.mark.parametrize("options", ["", "--normalize-length=false", "--simple-length-normalization=true"])
def test_plda_scores_match(small, owner, options):
    vectors = f"scp:{small}/ivector.scp"
    backend = small if owner == "ours" else "."
    project = f"ivector-subtract-global-mean {backend}/mean.vec {vectors} ark:- | transform-vec {backend}/transform.mat ark:- ark:-"
    if owner == "kaldi":  # an affine transform, and text files
        sh(f"""
            ivector-mean {vectors} mean.vec
            ivector-compute-lda --dim=8 "ark:ivector-subtract-global-mean {vectors} ark:- |" ark:{DEMO}/utt2spk transform.mat
            {project} | ivector-normalize-length ark:- ark:- | ivector-compute-plda --binary=false ark:{DEMO}/spk2utt ark:- plda
        """)
    sh(f"""
        {project} | ivector-normalize-length ark:- ark:test.ark
        ivector-mean ark:{DEMO}/enrolment ark:test.ark ark:- ark:counts | ivector-normalize-length ark:- ark:models.ark
        cut -d ' ' -f 1,2 {DEMO}/trials |
            ivector-plda-scoring {options} --num-utts=ark:counts {backend}/plda ark:models.ark ark:test.ark - theirs
        score-trials {options} --backend={backend} --model2utt={DEMO}/enrolment {vectors} {vectors} {DEMO}/trials ours
    """)
    assert np.abs(read_trials("ours", "scores").values - read_trials("theirs", "scores").values).max() < 1e-3


def test_kaldis_labels_are_scored(small):
    done = sh(f"""
        awk '{{ printf "%s %s", NR == 1 ? "all" : "", $1 }} END {{ print "" }}' {small}/ivector.scp >reco2utt
        ivector-plda-scoring-dense {small}/plda ark:reco2utt scp:{small}/ivector.scp ark:- |
            agglomerative-cluster ark:- ark:reco2utt ark:labels
        score-purity --json {DEMO}/utt2spk ark:labels
    """)
    assert '"num_segments": 235' in done.stdout
