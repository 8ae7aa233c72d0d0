"""The kernels of speech detection against plain numpy."""

import numpy as np
import pytest

from spkclust.features._listening import fine_structure, lasting_maxima, tone_sums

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


@pytest.mark.parametrize("reach", [1, 4, 7])
def test_fine_structure(shape, reach):
    logs = spectra(shape)
    columns = range(reach + 1, shape[1] - reach)
    expected = [[row[n] - row[n - reach : n + reach + 1].mean() for n in columns] for row in logs]
    assert (fine := fine_structure(logs, reach)).shape == np.shape(expected) and np.allclose(fine, expected, atol=1e-5)
