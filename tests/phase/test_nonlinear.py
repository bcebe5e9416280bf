import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shaftwise as sw
from shaftwise.phase import nonlinear
from shaftwise.phase.cao import compute_cao_statistics
from shaftwise.simulate import lorenz

TURNS = np.arange(6000) / 61.7
ANGLE = 2 * np.pi * TURNS
NOISE = np.random.default_rng(0).standard_normal(len(TURNS))


def iterate_map(step, length=4000):
    x = [0.1, 0.12]
    for _ in range(length + 100):
        x.append(step(x[-1], x[-2]))
    return np.array(x[-length:])


HENON = iterate_map(lambda x, previous: 1 - 1.4 * x * x + 0.3 * previous)


def test_compute_cao_statistics_matches_definition():
    x = HENON[:500]
    vectors = np.lib.stride_tricks.sliding_window_view(x, 12)
    rows, growths = np.arange(len(vectors)), []
    for d in range(1, 12):
        distances = np.abs(vectors[:, None, :d] - vectors[None, :, :d]).max(axis=2)
        distances[abs(rows - rows[:, None]) <= 1] = np.inf
        extended = np.abs(vectors - vectors[distances.argmin(axis=1)])[:, : d + 1].max(axis=1)
        growths.append(np.mean(extended / distances.min(axis=1)))
    np.testing.assert_allclose(
        compute_cao_statistics(x, delay=1).e1, np.divide(growths[1:], growths[:-1]), rtol=0.01
    )


@pytest.mark.parametrize(
    ("signal", "fs", "dimension", "exponent"),
    [
        pytest.param(
            lambda: iterate_map(lambda x, _: 4 * x * (1 - x)), 1, 1, math.log(2), id="logistic"
        ),
        pytest.param(lambda: HENON, 1, 1.21, 0.419, id="Henon"),
        pytest.param(
            lambda: lorenz.integrate_trajectory(duration_s=200)[0], 100, 2.05, 0.906, id="Lorenz"
        ),
        pytest.param(lambda: np.sin(ANGLE / math.e), 1, 1, 0, id="sine"),
    ],
)
def test_nonlinear_measures_match_published_values(signal, fs, dimension, exponent):
    result = nonlinear.nonlinear_measures(signal(), fs=fs)
    assert result.correlation_dimension == pytest.approx(dimension, abs=0.06)
    assert result.lyapunov_per_s == pytest.approx(exponent, rel=0.08)


def test_lyapunov_exponent_short_record_is_not_inflated():
    segments = lorenz.integrate_trajectory(duration_s=180)[0].reshape(6, -1)
    result = [nonlinear.lyapunov_exponent(segment, fs=100) for segment in segments]
    assert max(value or 0 for value in result) < 1.4


def test_nonlinear_measures_undefined_for_noise():
    for samples in (NOISE, lorenz.recording().samples[0]):
        assert nonlinear.nonlinear_measures(samples, fs=1)[:2] == (None, None)


def test_approximate_entropy_of_fair_coin():
    assert nonlinear.approximate_entropy(NOISE > 0) == pytest.approx(math.log(2), abs=0.005)


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 3), st.floats(0.05, 1))
def test_approximate_entropy_matches_definition(seed, dimension, delay, tolerance):
    x = np.random.default_rng(seed).standard_normal(150).cumsum()

    def compute_phi(length):
        vectors = np.lib.stride_tricks.sliding_window_view(x, (length - 1) * delay + 1)[:, ::delay]
        distances = np.abs(vectors[:, None] - vectors).max(axis=2)
        return np.log((distances <= tolerance * x.std()).mean(axis=1)).mean()

    result = nonlinear.approximate_entropy(x, dimension=dimension, delay=delay, tolerance=tolerance)
    assert result == pytest.approx(compute_phi(dimension) - compute_phi(dimension + 1))


@pytest.mark.parametrize("samples", [np.ones(500), [1.0, 2.0], np.full(500, np.nan), np.eye(30)])
def test_nonlinear_measures_reject_invalid_samples(samples):
    with pytest.raises(sw.ShaftwiseError):
        nonlinear.nonlinear_measures(samples, fs=1)
