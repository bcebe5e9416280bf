import itertools

import numpy as np
import pytest

from shaftwise.classification.template.assignment import UNASSIGNED, AssignmentProblem
from shaftwise.classification.template.noise import NoiseModel
from shaftwise.classification.template.parameters import PseudoLabelParameters

BLOCK_COUNT, CLASS_COUNT = 12, 4
PARAMETERS = PseudoLabelParameters()


def create_problem(true_labels, *, seed=0, known_labels=None):
    rng, count = np.random.default_rng(seed), len(true_labels)
    templates, changes = rng.normal(size=(2, CLASS_COUNT, BLOCK_COUNT, 16))
    shift = 3 * rng.normal(size=(BLOCK_COUNT, 16))
    clusters = (templates + 0.7 * changes)[true_labels] + shift
    clusters += 0.2 * rng.normal(size=clusters.shape)
    zeros = np.zeros(BLOCK_COUNT)
    return AssignmentProblem(
        clusters,
        np.array(known_labels or [UNASSIGNED] * count),
        templates,
        NoiseModel(zeros + 1e-6, zeros, zeros, zeros + 1 / BLOCK_COUNT),
        np.zeros((count, count)),
        PARAMETERS.cluster_variance,
        PARAMETERS,
    )


def test_compute_costs_equals_gaussian_likelihood():
    problem = create_problem([0, 0, 1, 3, 3])
    assignments = np.random.default_rng(1).integers(CLASS_COUNT, size=(8, 5))
    center = problem.templates.mean(axis=0)
    for labels, cost in zip(assignments, problem.compute_costs(assignments), strict=True):
        means = center + PARAMETERS.retention * (problem.templates - center)[labels]
        residuals = problem.clusters - means
        covariance = PARAMETERS.shift_variance + (labels[:, None] == labels)
        covariance += PARAMETERS.cluster_variance * np.eye(5)
        squares = np.einsum("ipk,ij,jpk->p", residuals, np.linalg.inv(covariance), residuals)
        expected = 5 * np.log(squares / 16 / 5).mean() + np.linalg.slogdet(covariance)[1]
        assert cost == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("expected", [[0, 1, 2, 3], [2, 2, 2, 2, 1], [3, 0], [1, 1, 3, 3, 0]])
@pytest.mark.parametrize("seed", range(3))
def test_solve_any_class_mix_under_large_shift(expected, seed):
    problem = create_problem(expected, seed=seed)
    labels, margins = problem.solve()
    exhaustive = np.array(list(itertools.product(range(CLASS_COUNT), repeat=len(expected))))
    optimum = exhaustive[problem.compute_costs(exhaustive).argmin()]
    assert labels.tolist() == expected == optimum.tolist()
    assert (margins > 0).all()


def test_solve_keeps_known_label():
    labels, _ = create_problem([0, 1, 2], known_labels=[UNASSIGNED, UNASSIGNED, 3]).solve()
    assert labels[2] == 3


@pytest.mark.parametrize(("true_labels", "expected"), [([0, 1, 2], False), ([1, 1, 1], True)])
def test_is_within_class_variation(true_labels, expected):
    assert create_problem(true_labels).is_within_class_variation(np.arange(3)) is expected
