import numpy as np
import pytest
from scipy.linalg import subspace_angles

from helpers import keyed
from spkclust.errors import InputError
from spkclust.ivector._linalg import inverse_factors
from spkclust.ivector.extractor import extract_ivectors
from spkclust.ivector.spool import spooled
from spkclust.ivector.statistics import collect_statistics, empty_moments
from spkclust.ivector.tv_training import accumulate_tv, initialize_extractor, tv_objective, update_extractor
from spkclust.ivector.ubm import DiagonalUbm

RNG = np.random.default_rng(0)
UBM = DiagonalUbm(np.full(8, 1 / 8), RNG.normal(0, 12, (8, 5)), np.ones((8, 5)))
PLANTED = RNG.normal(0, 0.5, (8, 5, 3))
FACTORS = RNG.normal(size=(600, 3))
SEGMENTS = keyed(
    ((UBM.means + PLANTED @ factor)[RNG.integers(8, size=80)] + RNG.normal(size=(80, 5))).astype(np.float32)
    for factor in FACTORS
)


@pytest.fixture(scope="module")
def trained():
    moments = empty_moments(UBM)
    statistics = [sums for _, sums in collect_statistics(UBM, SEGMENTS.items(), moments=moments)]
    extractor = initialize_extractor(UBM, moments, ivector_dim=4)
    objectives = []
    for _ in range(12):
        total = accumulate_tv(extractor, statistics)
        objectives.append(tv_objective(extractor, total, moments))
        extractor = update_extractor(extractor, total, moments)
    return extractor, objectives, np.stack(statistics)


@pytest.mark.parametrize("size", [1, 8, 9, 37, 100])
def test_inverse_factors_invert(size):
    roots = RNG.normal(size=(3, size, size))
    matrices = roots @ roots.swapaxes(1, 2) + np.eye(size)
    factors = inverse_factors(matrices.astype(np.float32))
    assert np.allclose(factors.swapaxes(1, 2) @ factors, np.linalg.inv(matrices), atol=1e-4)


def test_em_never_lowers_its_objective(trained):
    assert np.diff(trained[1]).min() > -1e-4
    assert trained[1][-1] > trained[1][0] + 0.3


def test_the_planted_subspace_and_noise_are_recovered(trained):
    extractor = trained[0]
    assert subspace_angles(extractor.projections.reshape(40, -1), PLANTED.reshape(40, -1)).max() < 0.1
    assert np.abs(extractor.precisions - np.eye(5)).max() < 0.15


def test_ivectors_solve_the_textbook_equations(trained):
    extractor, _, statistics = trained
    projections = extractor.projections.astype(float)
    sums = statistics[0].astype(float)
    weighted = extractor.precisions @ projections
    precision = np.eye(4) + np.einsum("g,gds,gdt->st", sums[:, 0], projections, weighted)
    prior = extractor.prior_offset * np.eye(4)[0]
    expected = np.linalg.solve(precision, np.einsum("gd,gds->s", sums[:, 1:], weighted) + prior) - prior
    assert np.allclose(extractor.extract(statistics)[0], expected, atol=1e-3)


def test_threads_change_nothing(trained, monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("SPKCLUST_NUM_THREADS", threads)
        results.append([vector for _, vector in extract_ivectors(UBM, trained[0], SEGMENTS.items())])
    assert np.array_equal(*results)


def test_another_ubm_is_noticed(trained):
    trained[0].check_fits(UBM)
    with pytest.raises(InputError, match="not trained with this UBM"):
        trained[0].check_fits(DiagonalUbm(UBM.weights, np.roll(UBM.means, 3, axis=0), UBM.variances))


def test_a_segment_that_meets_few_gaussians_gives_alone_what_it_gives_in_a_batch(trained):
    statistics = trained[2][:4].copy()
    for met, sums in enumerate(statistics):
        sums[: 8 - met] = 0
    alone = np.concatenate([trained[0].extract(sums[None]) for sums in statistics])
    assert np.allclose(alone, trained[0].extract(statistics), atol=1e-3)
    assert alone[1:].all()


def test_spooled_statistics_train_as_streamed_ones_do(trained, monkeypatch):
    monkeypatch.setenv("SPKCLUST_NUM_THREADS", "1")  # so that there is more than one batch
    extractor, _, statistics = trained
    expected = accumulate_tv(extractor, statistics)
    with spooled(statistics) as spool:
        for _ in range(2):
            total = accumulate_tv(extractor, spool)
            assert all(np.allclose(x, vars(expected)[name]) for name, x in vars(total).items())
