import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from shaftwise.evaluation.scores import Prediction, compute_balanced_accuracy, compute_interval


def make_predictions(is_correct, labels=None, *, setting="none", machines=None, seed=0):
    """Return a prediction for each entry of `is_correct`, shaped (recordings, segments)."""
    labels, machines = labels or "x" * len(is_correct), machines or [None] * len(is_correct)
    return [
        Prediction(
            *(setting, "method", seed, "source", "target", str(index), start_s, start_s + 1),
            label=labels[index],
            predicted=labels[index] if correct else "other",
            confident=True,
            scored=True,
            machine=machines[index],
        )
        for index, row in enumerate(is_correct)
        for start_s, correct in enumerate(row)
    ]


@pytest.mark.parametrize("correct_count", [0, 1, 7, 11, 12])
def test_compute_interval_matches_exact_binomial(correct_count):
    predictions = make_predictions([[index < correct_count] * 3 for index in range(12)])
    expected = binomtest(correct_count, 12).proportion_ci()
    assert compute_interval(predictions) == pytest.approx(100 * np.array(expected))


@given(st.lists(st.booleans(), min_size=40, max_size=40), st.integers(0, 39))
def test_compute_interval_bounds_rise_with_accuracy(flags, index):
    worse, better = np.array(flags), np.array(flags)
    worse[index], better[index] = False, True
    intervals = [
        compute_interval(make_predictions(is_correct.reshape(10, 4), "aaaaaabbbc"))
        for is_correct in (worse, better)
    ]
    changes = np.subtract(intervals[1], intervals[0])
    assert changes.min() >= 0
    assert changes.max() > 0
    accuracy = compute_balanced_accuracy(make_predictions(worse.reshape(10, 4), "aaaaaabbbc"))
    assert intervals[0][0] <= accuracy <= intervals[0][1]


@pytest.mark.parametrize("labels", ["aabb", "aaaaaaaabbbbbbbb", "aaaaaaaaaaaaabbc"])
@pytest.mark.parametrize("accuracy", [0.5, 0.8, 0.97])
@pytest.mark.parametrize("concentration", [0.01, 0.5, 100])
def test_compute_interval_coverage(labels, accuracy, concentration):
    # A low concentration makes the decisions on a recording agree; a high one, independent.
    rng, trial_count = np.random.default_rng(0), 200
    shape = trial_count, len(labels), 1
    probabilities = rng.beta(accuracy * concentration, (1 - accuracy) * concentration, shape)
    trials = rng.random((trial_count, len(labels), 4)) < probabilities
    low, high = np.array([compute_interval(make_predictions(trial, labels)) for trial in trials]).T
    assert np.mean((low <= 100 * accuracy) & (100 * accuracy <= high)) >= 0.95


def test_compute_interval_seeds_add_no_evidence():
    is_correct = [[True]] * 6 + [[False]] * 2
    repeated = [row for seed in range(5) for row in make_predictions(is_correct, seed=seed)]
    assert compute_interval(repeated) == pytest.approx(compute_interval(repeated[:8]))


def test_compute_interval_counts_specimens_in_machines_setting():
    predictions = make_predictions([[True]] * 12, setting="machines", machines="aaaabbbbcccc")
    assert compute_interval(predictions)[0] == pytest.approx(
        100 * binomtest(3, 3).proportion_ci()[0]
    )


def test_compute_interval_single_recording():
    assert compute_interval(make_predictions([[True, False]])) == (None, None)
