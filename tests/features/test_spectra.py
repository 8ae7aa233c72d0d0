"""The kernel's spectra against numpy's. tests/interop holds both to Kaldi's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spkclust.features._filters import Filters
from spkclust.features._spectra import frame_spectra, spectra_of_any_size
from spkclust.features.options import MfccOptions


@settings(max_examples=150)
@given(
    size=st.one_of(st.integers(8, 2100), st.sampled_from([16, 17, 32, 33, 64, 400, 512, 1024])),
    shift=st.integers(4, 600),
    count=st.integers(1, 40),
    offset=st.sampled_from([0, 20_000]),
    emphasis=st.sampled_from([0, 0.97, 1]),
    remove_offset=st.booleans(),
    raw_energy=st.booleans(),
    filters=st.sampled_from([0, 1, 16, 23]),
    kept_bins=st.sampled_from([0, 5, 16, 37, 9999]),
)
def test_the_kernel_equals_numpy(size, shift, count, offset, emphasis, remove_offset, raw_energy, filters, kept_bins):
    options = MfccOptions(
        sample_frequency=4000,
        frame_length=(size + 0.5) / 4,
        frame_shift=(shift + 0.5) / 4,
        preemphasis_coefficient=emphasis,
        remove_dc_offset=remove_offset,
        raw_energy=raw_energy,
    )
    rng = np.random.default_rng(size)
    samples, window = rng.normal(offset, 300, count * shift + size - 1).astype(np.float32), rng.random(size, np.float32)
    weights = rng.random((options.fft_size // 2 + 1, filters))
    arguments = samples, window, options, Filters(weights * (weights < np.linspace(1, 0, filters)), kept_bins)
    expected = spectra_of_any_size(*arguments)
    assert (expected.power.shape[1], expected.outputs.shape[1]) == (min(kept_bins, len(weights)), filters)
    for ours, plain in zip(frame_spectra(*arguments), expected, strict=True):
        assert ours.shape == plain.shape and len(ours) == count
        assert np.allclose(np.sqrt(ours), np.sqrt(plain), rtol=1e-4, atol=2e-5 * np.sqrt(plain.max(initial=0)))


@pytest.mark.parametrize("level", [0, 1 / 3, -32767.7])
def test_a_constant_has_no_power_at_all(level):
    samples, window = np.full(1000, level, np.float32), np.ones(400, np.float32)
    assert not any(x.any() for x in frame_spectra(samples, window, MfccOptions(), Filters(np.ones((257, 3)), 257)))


def test_filters_for_another_fft_are_refused():
    with pytest.raises(ValueError, match="513 bins do not fit"):
        frame_spectra(np.ones(1000, np.float32), np.ones(400, np.float32), MfccOptions(), Filters(np.ones((513, 3))))
