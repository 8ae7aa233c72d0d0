"""The kernels of speech detection against plain numpy."""

import numpy as np
import pytest

from spkclust.features._listening import fine_products, floored_logs, lasting_maxima, tone_sums

pytestmark = pytest.mark.parametrize("shape", [(1, 9), (2, 16), (7, 100), (30, 257)])


def spectra(shape):
    return np.random.default_rng(0).integers(1, 50, shape).astype(np.float32)  # with ties among the peaks


@pytest.mark.parametrize("bins", [8, 35, 999])
def test_tone_sums(shape, bins):
    def without_peak(row, reach):
        return np.where(np.abs(np.arange(len(row)) - row.argmax()) > reach, row, 0)

    band = spectra(shape)[:, :bins]
    expected = [
        [row.sum(), np.abs(row - before).sum(), without_peak(row, 5).sum(), without_peak(without_peak(row, 2), 2).sum()]
        for row, before in zip(band, [band[0], *band], strict=False)
    ]
    assert tone_sums(spectra(shape), bins, 5, 2).tolist() == expected


def test_lasting_maxima(shape):
    padded = np.pad(spectra(shape) - 99, ((1, 1), (0, 0)), "edge")
    assert np.allclose(lasting_maxima(padded[1:-1]), (padded[:-2] + padded[1:-1] + padded[2:]).max(axis=1) / 3)


@pytest.mark.parametrize("bins", [8, 35, 999])
def test_floored_logs(shape, bins):
    band, (energies, logs) = spectra(shape)[:, :bins], floored_logs(spectra(shape), bins, 0.5, 0.01)
    assert energies.tolist() == (band.sum(axis=1) + 0.5).tolist()
    assert np.allclose(logs, np.log(band + 0.01 * energies[:, None]))


@pytest.mark.parametrize("reach", [1, 4, 7])
@pytest.mark.parametrize("band", [slice(2, 90), slice(10, 999)])
def test_fine_products(shape, band, reach):
    rows = spectra(shape)[::2, band]
    logs = np.log(rows + 1e-3 * rows.max(axis=1, keepdims=True, initial=0) + 1e-3)
    columns = range(reach + 1, logs.shape[1] - reach)
    fine = np.array([[row[n] - row[n - reach : n + reach + 1].mean() for n in columns] for row in logs])
    expected = np.vecdot(fine, [fine, fine[np.maximum(np.arange(len(fine)) - 2, 0)]])
    np.testing.assert_allclose(fine_products(spectra(shape), band, reach, 2), expected, rtol=1e-4, atol=1e-4)
