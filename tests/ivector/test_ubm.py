import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

from helpers import keyed
from spkclust.errors import InputError
from spkclust.ivector.files import read_ubm, write_ubm
from spkclust.ivector.statistics import collect_statistics, empty_moments, pruned_posteriors
from spkclust.ivector.ubm import DiagonalUbm, FullUbm
from spkclust.ivector.ubm_training import accumulate_ubm, sample_frames, train_ubm

RNG = np.random.default_rng(0)
FRAMES = (RNG.normal(size=(6000, 4)) + RNG.normal(0, 3, (6, 4))[RNG.integers(6, size=6000)] + 50).astype(np.float32)
MIXING = RNG.normal(size=(12, 4, 4))
FULL = FullUbm(
    RNG.dirichlet(np.ones(12)), 50 + RNG.normal(size=(12, 4)), (MIXING @ MIXING.swapaxes(1, 2) + np.eye(4)) / 30
)


def plain_log_densities(ubm, frames):
    parts = zip(ubm.weights, ubm.means, ubm.full.precisions, strict=True)
    return np.column_stack([np.log(w) + multivariate_normal(m, np.linalg.inv(p)).logpdf(frames) for w, m, p in parts])


@pytest.mark.parametrize("gaussians, dim", [(1, 1), (16, 3), (37, 20)])
@pytest.mark.parametrize("count", [0, 1, 5, 13])
def test_log_densities_are_scipys_at_any_size(gaussians, dim, count):
    rng = np.random.default_rng(count)
    means = rng.normal(300, 1, (gaussians, dim))
    variances = rng.uniform(0.5, 2, (gaussians, dim))
    ubm = DiagonalUbm(rng.dirichlet(np.ones(gaussians)), means, variances)
    frames = rng.normal(300, 1, (count, dim))
    expected = np.log(ubm.weights) + norm(means, np.sqrt(variances)).logpdf(frames[:, None]).sum(axis=2)
    assert ubm.log_densities(frames) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("ubm", [FULL, FULL.diagonal], ids=["full", "diagonal"])
@pytest.mark.parametrize("count, least", [(3, 0.0), (5, 0.1), (20, 0.025), (20, 0.9)])
def test_posteriors_equal_a_plain_loop(ubm, count, least):
    frames = FRAMES[:200]
    expected = np.zeros((len(frames), 12))
    for row, rough, exact in zip(
        expected, plain_log_densities(ubm.diagonal, frames), plain_log_densities(ubm, frames), strict=True
    ):
        chosen = np.argsort(-rough)[:count]
        if isinstance(ubm, DiagonalUbm) and least:  # Kaldi's diagonal path drops these before it normalises
            chosen = chosen[exact[chosen] >= exact.max() + np.log(least)]
        row[chosen] = np.exp(exact[chosen] - logsumexp(exact[chosen]))
        row[row < min(least, row.max())] = 0
        row /= row.sum()
    assert np.allclose(pruned_posteriors(ubm, frames, num_gselect=count, min_post=least).toarray(), expected, atol=1e-4)


def test_frames_of_another_dimension_are_refused():
    with pytest.raises(ValueError):
        pruned_posteriors(FULL.diagonal, FRAMES[:, :3])


def test_statistics_are_weighted_sums():
    segments = keyed(np.split(FRAMES[:300], [1, 120]))
    moments = empty_moments(FULL)
    statistics = dict(collect_statistics(FULL, segments.items(), moments=moments))
    weights = pruned_posteriors(FULL, FRAMES[:300]).toarray()
    extended = np.column_stack([np.ones(300), FRAMES[:300]])
    assert np.allclose(statistics["u0001"], weights[1:120].T @ extended[1:120], rtol=1e-4)
    assert np.allclose(moments, np.einsum("tg,td,te->gde", weights, extended, extended), rtol=1e-4)


@pytest.mark.parametrize("count, least", [(1, 0.0), (3, 0.025), (20, 0.0), (20, 0.9)])
def test_statistics_in_one_pass_are_weighted_sums(count, least):
    segments = keyed(np.split(FRAMES[:300], [1, 41, 120]))
    pruning = {"num_gselect": count, "min_post": least}
    for key, sums in collect_statistics(FULL.diagonal, segments.items(), **pruning):
        weights = pruned_posteriors(FULL.diagonal, segments[key], **pruning).toarray()
        assert np.allclose(sums, weights.T @ np.column_stack([np.ones(len(weights)), segments[key]]), rtol=1e-4)
    with pytest.raises(ValueError):
        next(collect_statistics(FULL.diagonal, [("narrow", FRAMES[:9, :3])]))


def test_full_batch_em_never_lowers_its_objective():
    values = []
    ubm = train_ubm(FRAMES, num_gauss=8, num_iters=25, batch_frames=len(FRAMES), report=lambda _, x: values.append(x))
    assert np.diff(values).min() > -1e-6
    assert values[-1] > values[0] + 1
    assert accumulate_ubm(ubm, [FRAMES]).objective == pytest.approx(
        logsumexp(plain_log_densities(ubm, FRAMES), axis=1).mean()
    )


def test_the_sample_is_uniform_and_ignores_order():
    segments = list(keyed(np.split(np.arange(20000, dtype=np.float32)[:, None], 50)).items())
    sample = sample_frames(segments, 1000)
    assert np.array_equal(sample, sample_frames(segments[::-1], 1000))
    assert len(np.unique(sample)) == 1000
    assert abs(sample.mean() - 10000) < 600
    assert len(sample_frames(segments, 30000)) == 20000


def test_degenerate_frames():
    with pytest.raises(InputError, match="5 frames cannot train 8"):
        train_ubm(FRAMES[:5], num_gauss=8)
    assert np.allclose(train_ubm(np.ones((50, 3), np.float32), num_gauss=4).means, 1)


@pytest.mark.parametrize("ubm", [FULL, FULL.diagonal.full], ids=["full", "diagonal"])
def test_a_stored_full_model_gives_its_means_and_variances(ubm):
    write_ubm("final.ubm", ubm)
    read = read_ubm("final.ubm").diagonal
    np.testing.assert_allclose(read.means, ubm.means, rtol=1e-4)
    np.testing.assert_allclose(read.variances, np.linalg.inv(ubm.precisions).diagonal(0, 1, 2), rtol=1e-4)


@pytest.mark.parametrize("precision", [[[1, 0], [0, -1]], [[1, 0], [0, 0]], [[1, 2], [2, 1]]])
def test_a_stored_precision_that_is_not_positive_definite_is_refused(precision):
    ubm = FullUbm(np.ones(1), np.ones((1, 2)), np.array([precision], float))
    vars(ubm)["log_norms"] = np.zeros(1)
    write_ubm("final.ubm", ubm)
    with pytest.raises(InputError, match="not positive definite"):
        read_ubm("final.ubm")
