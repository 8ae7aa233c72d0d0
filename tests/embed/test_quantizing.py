import numpy as np
import pytest

from spkclust.embed.network.quantizing import quantized_layer


def random_layer(seed):
    """(normalisation, weights, bias), with channels of very unlike sizes, and some that are dead or always on."""
    rng = np.random.default_rng(seed)
    scale, shift, mean = rng.normal(size=(3, 64))
    scale[:8] = 0
    weights = rng.normal(size=(64, 16)) * 10 ** rng.uniform(-2, 0, (64, 1))
    weights[10] = 0
    weights[:, 0] = 0
    return [scale, shift, mean, 10 ** rng.uniform(-3, 2, 64)], weights, rng.normal(size=16)


@pytest.mark.parametrize("seed", range(5))
def test_a_quantized_layer_is_close_for_each_frame_and_right_on_average(seed):
    normalisation, weights, bias = random_layer(seed)
    scale, shift, mean, variance = normalisation
    scores = np.random.default_rng(seed).standard_normal((50_000, 64))
    wanted = np.maximum(scores * scale + shift, 0) @ weights + bias
    layer = quantized_layer(normalisation, 0, weights, bias)
    rows = mean + scores * np.sqrt(variance)
    found = np.maximum(rows * layer.factors + layer.offsets, 0) @ (layer.weights * layer.steps) + layer.bias
    errors = found - wanted
    assert errors.std() < 0.02 * wanted.std(axis=0).mean()
    assert (np.abs(errors.mean(axis=0)) <= 0.03 * errors.std(axis=0)).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_products_of_two_neighbouring_inputs_fit_in_16_bits(seed):
    normalisation, weights, bias = random_layer(seed)
    rounded = quantized_layer(normalisation, 0, weights, bias).weights.astype(int)
    assert 255 * np.abs(rounded[::2] + rounded[1::2]).max() < 2**15
