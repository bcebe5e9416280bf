"""Adaptation of the group weights to the training data, by cross-validation.

With several operating points, a group gains weight if it names the classes of one point from the
others. With several machines, the same holds for a machine. The prior weights count as much as a
few such tests, so a small training set changes them little.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.classification.template.feature_table import FeatureTable
from shaftwise.classification.template.parameters import TemplateParameters
from shaftwise.classification.template.physics import (
    MachineEvidence,
    PhysicsClassifier,
    encode_evidence,
)
from shaftwise.classification.template.scoring import Scorer

# These bound the time of the cross-validation.
MAX_EXEMPLAR_COUNT, MAX_PHYSICS_FOLD_COUNT, MAX_STEP_COUNT = 64, 5, 12


class Exemplars(NamedTuple):
    """The mean features of each class on each machine at each operating point."""

    features: FloatArray
    labels: IntArray
    point_indices: IntArray
    machines: IntArray

    @classmethod
    def from_table(
        cls,
        table: FeatureTable,
        class_means: FloatArray,
        labels: IntArray,
        point_indices: IntArray,
        machines: IntArray,
    ) -> Exemplars:
        """Average the labelled recordings. A negative label marks an unlabelled one."""
        keys = np.c_[labels, point_indices, machines]
        unique_keys = np.unique(keys[labels >= 0], axis=0)
        if len(np.unique(unique_keys[:, 1:], axis=0)) == 1:
            unique_keys = unique_keys[:1]  # There is nothing to hold out.
        elif len(unique_keys) > MAX_EXEMPLAR_COUNT:
            selection = np.linspace(0, len(unique_keys) - 1, MAX_EXEMPLAR_COUNT).astype(int)
            unique_keys = unique_keys[selection]
        means = [
            table[(keys == key).all(axis=1)].impute(class_means[key[0]]).mean for key in unique_keys
        ]
        return cls(np.array(means), *unique_keys.T)


def adapt_to_conditions(
    scorer: Scorer, exemplars: Exemplars, parameters: TemplateParameters
) -> Scorer:
    """Return the scorer with more weight on the groups that hold across operating points."""
    return _fit_group_weights(scorer, exemplars, exemplars.point_indices, parameters)[0]


def fit_new_machine_scorer(
    scorer: Scorer, exemplars: Exemplars, parameters: TemplateParameters
) -> Scorer:
    """Return the scorer for a machine that training lacks, whose resonances are its own."""
    layout = scorer.layout
    is_frequency = np.array([group.axis == "nyquist" for group in layout.groups])
    factors = np.where(is_frequency, parameters.new_machine_frequency_factor, 1)
    weights = scorer.cost_weights * factors[layout.group_indices]
    cost_scale = parameters.new_machine_cost_scale
    prior = replace(
        scorer,
        cost_weights=(weights / weights.sum()).astype(np.float32),
        parameters=replace(scorer.parameters, cost_scale=cost_scale),
    )
    fitted, gain = _fit_group_weights(prior, exemplars, exemplars.machines, parameters)
    return replace(fitted, parameters=replace(fitted.parameters, cost_scale=cost_scale / gain))


def fit_physics(
    evidence: Sequence[MachineEvidence | None],
    labels: IntArray,
    point_indices: IntArray,
    machines: IntArray,
    parameters: TemplateParameters,
) -> PhysicsClassifier | None:
    """Fit the classifier on the rules' evidence, and scale it by its held-out performance.

    Returns:
        None unless each class has a recording with evidence.
    """
    rows = [index for index, row in enumerate(evidence) if row is not None and labels[index] >= 0]
    class_count = labels.max() + 1
    if len(set(labels[rows])) < class_count:
        return None
    features, labels = encode_evidence([evidence[row] or {} for row in rows]), labels[rows]
    fit = partial(PhysicsClassifier.fit, regularization=parameters.physics_regularization)
    folds = machines[rows] if np.ptp(machines[rows]) else point_indices[rows]
    folds = np.unique(folds, return_inverse=True)[1] % MAX_PHYSICS_FOLD_COUNT
    logits = np.full((len(rows), class_count), np.nan)
    for fold in np.unique(folds) if folds.any() else ():
        classes, fold_labels = np.unique(labels[folds != fold], return_inverse=True)
        held_out = features[folds == fold] @ fit(features[folds != fold], fold_labels).coefficients
        logits[np.flatnonzero(folds == fold)[:, np.newaxis], classes] = held_out
    (gain,) = fit_multipliers(logits[..., np.newaxis], labels, prior_sigma=parameters.prior_sigma)
    classifier = fit(features, labels)
    return replace(classifier, coefficients=gain * classifier.coefficients)


def _fit_group_weights(
    scorer: Scorer, exemplars: Exemplars, folds: IntArray, parameters: TemplateParameters
) -> tuple[Scorer, float]:
    """Return the scorer with fitted weights, and their sum before they were normalised."""
    if np.ptp(folds) == 0:
        return scorer, 1.0
    logits = _compute_held_out_logits(scorer, exemplars, folds)
    multipliers = fit_multipliers(logits, exemplars.labels, prior_sigma=parameters.prior_sigma)
    weights = scorer.cost_weights * multipliers[scorer.layout.group_indices]
    gain = float(weights.sum())
    return replace(scorer, cost_weights=(weights / gain).astype(np.float32)), gain


def _compute_held_out_logits(scorer: Scorer, exemplars: Exemplars, folds: IntArray) -> FloatArray:
    """Return each group's part of each class's logit, from its nearest exemplar in another fold.

    Returns:
        An array of shape (exemplars, classes, groups), with NaN for a class that no other fold has.
    """
    features, labels = exemplars.features, exemplars.labels
    starts = [blocks.start for blocks in scorer.layout.slices.values()]
    costs = scorer.compute_block_costs(features, features) * scorer.cost_weights
    costs = np.add.reduceat(costs, starts, axis=2)
    totals = np.where(folds[:, np.newaxis] == folds, np.inf, costs.sum(axis=2))
    is_member = labels == np.arange(len(scorer.class_spacings))[:, np.newaxis]
    by_class = np.where(is_member, totals[:, np.newaxis], np.inf)
    nearest = costs[np.arange(len(labels))[:, np.newaxis], by_class.argmin(axis=2)]
    nearest[np.isinf(by_class.min(axis=2))] = np.nan
    return nearest / -scorer.parameters.cost_scale


def fit_multipliers(logits: FloatArray, labels: IntArray, *, prior_sigma: float) -> FloatArray:
    """Fit a positive multiplier for each part of the logits, with a log-normal prior about 1.

    Args:
        logits: Held-out logits of shape (tests, classes, parts); NaN for an unavailable class.
        labels: The true class of each test.
        prior_sigma: The standard deviation of the log multipliers.
    """
    is_available = ~np.isnan(logits).any(axis=2)
    is_test = is_available[np.arange(len(labels)), labels] & (is_available.sum(axis=1) > 1)
    log_multipliers = np.zeros(logits.shape[2])
    if not (is_test.any() and prior_sigma):
        return np.exp(log_multipliers)
    logits, labels = np.nan_to_num(logits[is_test]), labels[is_test]
    advantages = logits - logits[np.arange(len(labels)), labels, np.newaxis]
    offsets = np.where(is_available[is_test], 0, -np.inf)
    # All parts may be too large or too small together, so they also share a factor.
    covariance = prior_sigma**2 * (np.eye(len(log_multipliers)) + 1)
    precision = np.linalg.inv(covariance)
    for _ in range(MAX_STEP_COUNT):
        parts = advantages * np.exp(log_multipliers)
        totals = parts.sum(axis=2) + offsets
        probabilities = np.exp(totals - totals.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        means = np.einsum("tk,tkp->tp", probabilities, parts)
        deviations = (parts - means[:, np.newaxis]) * np.sqrt(probabilities)[..., np.newaxis]
        deviations = deviations.reshape(-1, len(log_multipliers))
        # A Gauss-Newton step on the negative log posterior, limited to a factor of e.
        gradient = means.sum(axis=0) + precision @ log_multipliers
        curvature = deviations.T @ deviations + np.diag(means.sum(axis=0).clip(0)) + precision
        step = np.linalg.solve(curvature, gradient)
        log_multipliers -= step / max(abs(step).max(), 1)
        if abs(step).max() < 0.02:
            break
    return np.exp(log_multipliers)
