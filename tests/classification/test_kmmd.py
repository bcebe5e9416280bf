import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

import shaftwise as sw


def compute_double_sum(x, y, bandwidth, unbiased):
    def compute_mean_kernel(first, second):
        terms = [
            math.exp(-(math.dist(a, b) ** 2) / (2 * bandwidth**2))
            for i, a in enumerate(first)
            for j, b in enumerate(second)
            if not (unbiased and first is second and i == j)
        ]
        return sum(terms) / len(terms)

    return compute_mean_kernel(x, x) + compute_mean_kernel(y, y) - 2 * compute_mean_kernel(x, y)


@given(st.integers(2, 20), st.integers(2, 20), st.integers(1, 5), st.floats(0.2, 5), st.booleans())
def test_kmmd_equals_double_sum(m, n, feature_count, bandwidth, unbiased):
    rng = np.random.default_rng(m * n)
    x, y = rng.normal(size=(m, feature_count)), rng.normal(0.5, 2, (n, feature_count))
    expected = compute_double_sum(x, y, bandwidth, unbiased)
    result = sw.kmmd(x, y, bandwidth=bandwidth, unbiased=unbiased)
    assert result.squared == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-5)])
def test_kmmd_several_blocks_with_large_offset(dtype, tolerance):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(1000 + shift, 1, (n, 6)).astype(dtype) for n, shift in ((700, 0), (901, 1)))
    xx, yy, xy = (np.exp(-(cdist(*pair) ** 2) / 8).mean() for pair in ((x, x), (y, y), (x, y)))
    assert sw.kmmd(x, y, bandwidth=2).squared == pytest.approx(xx + yy - 2 * xy, abs=tolerance)


def test_kmmd_gaussians_match_closed_form_in_bounded_memory():
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, 1, 6000), rng.normal(1, 1, 6000)
    tracemalloc.start()
    result = sw.kmmd(x, y, bandwidth=1, unbiased=True)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.squared == pytest.approx(2 / math.sqrt(3) * (1 - math.exp(-1 / 6)), abs=0.015)
    assert peak_bytes < 20e6  # The whole kernel matrix is 1.2 GB.


def test_kmmd_default_bandwidth_is_median_distance():
    x, y = np.random.default_rng(0).normal(size=(2, 40, 3))
    result = sw.kmmd(x, y)
    assert result.bandwidth == pytest.approx(np.median(pdist(np.r_[x, y])))
    assert float(sw.kmmd(1e-6 * y, 1e-6 * x)) == pytest.approx(result.value)


def test_kmmd_p_value_is_uniform_under_null_hypothesis():
    rng = np.random.default_rng(0)

    def compute_p_value(shift, seed):
        x, y = rng.normal(size=(20, 2)), rng.normal(shift, 1, (30, 2))
        return sw.kmmd(x, y, permutations=99, seed=seed).p_value

    p_values = np.array([compute_p_value(0, seed) for seed in range(300)])
    assert np.mean(p_values <= 0.05) == pytest.approx(0.05, abs=0.035)
    assert p_values.mean() == pytest.approx(0.5, abs=0.05)
    assert compute_p_value(2, 0) == 0.01


def test_kmmd_identical_samples():
    for x in (np.ones((5, 2)), np.arange(6.0)):
        result = sw.kmmd(x, x, permutations=20)
        assert (result.value, result.p_value) == (pytest.approx(0, abs=1e-7), 1)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "1 or more rows"),
        ([1.0], {"unbiased": True}, "2 or more rows"),
        ([1.0, np.nan], {}, "finite numbers"),
        ([[1.0, 2.0]], {}, "2 features and y has 1"),
        ([1.0], {"bandwidth": 0}, "`bandwidth`"),
    ],
)
def test_kmmd_invalid_input(x, options, message):
    with pytest.raises(sw.ShaftwiseError, match=message):
        sw.kmmd(x, [1.0, 2.0], **options)
