import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

import shaftwise as sw
from shaftwise.classification.amda import msda


def draw_correlated_rows(row_count, feature_count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0.3, 0.4, (row_count, feature_count)) @ rng.normal(
        0, feature_count**-0.5, (feature_count, feature_count)
    )


def compute_reference(rows, corruption, layers):
    """Evaluate the paper's equations 5 to 7, with the ridge of Chen's reference code."""
    hidden = rows.T
    for _ in range(layers):
        x = np.vstack([hidden, np.ones(len(rows))])
        q = np.r_[np.full(len(hidden), 1 - corruption), 1]
        scatter = x @ x.T
        expected_q = scatter * np.outer(q, q)
        np.fill_diagonal(expected_q, q * np.diag(scatter) + np.r_[np.full(len(hidden), 1e-5), 0])
        hidden = np.tanh(np.linalg.solve(expected_q, (scatter[:-1] * q).T).T @ x)
    return hidden.T


@parametrize_with_checks([sw.MSDA(), sw.MSDA(corruption=0.2, layers=3)])
def test_msda_estimator_checks(estimator, check):
    check(estimator)


def test_msda_is_limit_of_explicit_corruption():
    rows, rng = draw_correlated_rows(40, 5), np.random.default_rng(1)
    mapping = sw.MSDA(corruption=0.4).fit(rows).mappings_[0]

    def compute_error(pass_count):
        clean = np.tile(rows, (pass_count, 1))
        corrupted = np.c_[clean * (rng.random(clean.shape) > 0.4), np.ones(len(clean))]
        return np.abs(np.linalg.lstsq(corrupted, clean)[0].T - mapping).max()

    errors = [compute_error(pass_count) for pass_count in (2, 200, 20_000)]
    assert errors[0] > 3 * errors[1] > 9 * errors[2]
    assert errors[2] < 0.005


@given(st.integers(2, 40), st.integers(1, 30), st.floats(0.01, 0.95), st.integers(1, 4))
def test_msda_matches_paper_equations(row_count, feature_count, corruption, layers):
    rows = draw_correlated_rows(row_count, feature_count)
    hidden = sw.MSDA(corruption, layers).fit_transform(rows)
    assert hidden == pytest.approx(compute_reference(rows, corruption, layers), abs=1e-7)


def test_msda_large_input_is_accurate_and_not_copied():
    rows = draw_correlated_rows(80_000, 120)
    assert rows.shape[0] * rows.shape[1] ** 2 > msda.MAX_FLOAT64_MULTIPLICATIONS
    tracemalloc.start()
    fitted = sw.MSDA(0.3, layers=2).fit(rows)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < rows.nbytes / 4
    assert np.abs(fitted.transform(rows) - compute_reference(rows, 0.3, 2)).max() < 1e-4


def test_msda_overflow():
    with pytest.raises(sw.ShaftwiseError, match="too large"):
        sw.MSDA().fit(np.eye(3) * 1e200)


def test_msda_zero_corruption_is_tanh():
    rows = draw_correlated_rows(100, 4)
    assert sw.MSDA(corruption=0).fit_transform(rows) == pytest.approx(np.tanh(rows), abs=1e-3)


def test_msda_constant_and_duplicate_features():
    rows = draw_correlated_rows(50, 3)
    rows = np.c_[rows, rows[:, 0], np.zeros(50), np.ones(50)]
    assert sw.MSDA().fit_transform(rows) == pytest.approx(compute_reference(rows, 0.5, 1), abs=1e-6)


@pytest.mark.parametrize("parameters", [{"corruption": 1}, {"corruption": -0.1}, {"layers": 0}])
def test_msda_invalid_parameter_is_named(parameters):
    with pytest.raises(sw.ShaftwiseError, match=f"`{next(iter(parameters))}`"):
        sw.MSDA(**parameters).fit(np.eye(3))
