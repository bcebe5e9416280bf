import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

from shaftwise.classification.amda.layers import apply_layers, create_layer, fit_standardizer
from shaftwise.classification.amda.networks import import_torch_training, train_rbm
from shaftwise.classification.amda.parameters import Schedule


def draw_layer(kind, shape, rng):
    return create_layer(kind, rng.normal(size=shape), rng.normal(size=shape[-1]))


@given(st.integers(1, 4), st.integers(1, 3), st.integers(1, 3), st.integers(6, 15))
def test_apply_layers_convolution_matches_scipy(kernel_steps, input_count, filter_count, length):
    rng = np.random.default_rng(length)
    layer = draw_layer("conv", (kernel_steps, input_count, filter_count), rng)
    signal = rng.normal(size=(length, input_count))
    kernels = layer.weights.transpose(2, 0, 1)
    maps = np.hstack([correlate(signal, kernel, "valid") for kernel in kernels])
    maps = np.maximum(maps + layer.bias, 0)[: len(maps) // 2 * 2]
    expected = ((maps[::2] + maps[1::2]) / 2).ravel()
    assert apply_layers([layer], signal.reshape(1, -1))[0] == pytest.approx(expected, abs=1e-5)


def test_apply_layers_matches_torch_module(torch):
    rng = np.random.default_rng(0)
    shapes = [("conv", (2, 5, 4)), ("conv", (3, 4, 2)), ("relu", (8, 6)), ("sigmoid", (6, 5))]
    layers = [draw_layer(kind, shape, rng) for kind, shape in [*shapes, ("linear", (5, 3))]]
    rows = rng.normal(0, 0.1, (7, 115)).astype(np.float32)
    expected = import_torch_training().build_module(layers)(torch.as_tensor(rows))
    assert apply_layers(layers, rows) == pytest.approx(expected.detach().numpy(), abs=1e-4)


def test_train_rbm_learns_leading_pattern():
    rng = np.random.default_rng(0)
    pattern, signs = rng.choice([-1, 1], 200), rng.choice([-1, 1], (300, 1))
    rows = signs * pattern + rng.normal(size=(300, 200))
    rows = apply_layers([fit_standardizer(rows)], rows).astype(np.float32)
    initial = create_layer("sigmoid", rng.normal(0, 200**-0.5, (200, 16)), np.zeros(16))
    trained = train_rbm(initial, rows, Schedule(60, learning_rate=0.003), rng, is_gaussian=True)
    leading_direction = np.linalg.svd(trained.weights)[0][:, 0]
    assert abs(np.corrcoef(leading_direction, pattern)[0, 1]) > 0.8
