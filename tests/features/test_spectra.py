"""The kernel's spectra against numpy's. tests/interop holds both to Kaldi's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
)
def test_the_kernel_equals_numpy(size, shift, count, offset, emphasis, remove_offset, raw_energy):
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
    for ours, plain in zip(*(f(samples, window, options) for f in (frame_spectra, spectra_of_any_size)), strict=True):
        assert ours.shape == plain.shape and len(ours) == count
        assert np.allclose(np.sqrt(ours), np.sqrt(plain), rtol=1e-4, atol=2e-5 * np.sqrt(plain.max()))


@pytest.mark.parametrize("level", [0, 1 / 3, -32767.7])
def test_a_constant_has_no_power_at_all(level):
    power, energies = frame_spectra(np.full(1000, level, np.float32), np.ones(400, np.float32), MfccOptions())
    assert not power.any() and not energies.any()
