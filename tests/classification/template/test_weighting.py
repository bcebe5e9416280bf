import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from shaftwise.classification.template.weighting import fit_multipliers


def simulate_logits(test_count):
    """Return logits whose first part indicates the class, and whose second is noise."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=test_count)
    logits = rng.normal(size=(test_count, 3, 2))
    logits[np.arange(test_count), labels, 0] += 2
    return logits, labels


def test_fit_multipliers_maximizes_posterior():
    logits, labels = simulate_logits(60)
    precision = np.linalg.inv(0.36 * (np.eye(2) + 1))

    def compute_loss(logs):
        likelihood = log_softmax(logits @ np.exp(logs), axis=1)[np.arange(60), labels].sum()
        return logs @ precision @ logs / 2 - likelihood

    expected = np.exp(minimize(compute_loss, np.zeros(2)).x)
    assert expected[0] > 1 > 2 * expected[1]
    assert fit_multipliers(logits, labels, prior_sigma=0.6) == pytest.approx(expected, rel=0.05)


def test_fit_multipliers_keeps_prior_without_usable_test():
    logits, labels = simulate_logits(5)
    logits[np.arange(5), labels] = np.nan
    assert fit_multipliers(logits, labels, prior_sigma=0.6).tolist() == [1, 1]
