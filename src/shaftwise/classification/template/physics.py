"""A classifier on the rules' evidence at the forcing frequencies.

A spectrum identifies a specimen by its resonances. This evidence depends on neither the resonances,
the unit nor the size of a bearing, so it carries over to another machine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.machine.bearing import DEFECT_TYPES

FAULTS = (
    *("outer_race", "inner_race", "ball", "cage", "lubrication"),
    *("unbalance", "misalignment", "looseness", "rub", "oil_whirl", "oil_whip", "subsynchronous"),
    *("gear_tooth", "gear_wear", "belt", "stator", "rotor_bar", "vane_pass", "cavitation"),
    *("knock", "valve_leak"),
)
"""The order of the features in stored models. Append to it, and change nothing."""

MIN_COEFFICIENT_LEAD = 1.0
"""A fault indicates a class whose coefficient exceeds that of every other class by this much."""

type MachineEvidence = Mapping[str, float]
"""Each fault's measured value over its threshold; a missing fault has no evidence."""


@dataclass(frozen=True, eq=False)
class PhysicsClassifier:
    """Multinomial logistic regression on the logarithm of 1 plus each fault's evidence.

    Attributes:
        coefficients: Shaped (1 + faults, classes), with the intercepts first.
        max_evidence: The highest in training, shaped (faults, classes).
    """

    coefficients: FloatArray
    max_evidence: FloatArray

    @classmethod
    def fit(
        cls, features: FloatArray, labels: IntArray, *, regularization: float
    ) -> PhysicsClassifier:
        """Fit with equal weight for each class, and an L2 penalty on all but the intercepts.

        Args:
            features: The result of `encode_evidence`.
            labels: Class indices, each of which occurs.
            regularization: The weight of the penalty, against a weight of 1 for each class.
        """
        # scikit-learn would add a second to the start of `train`.
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        class_count = labels.max() + 1
        targets = np.eye(class_count)[labels]
        weights = 1 / np.bincount(labels)[labels, np.newaxis]
        penalties = regularization * (np.arange(features.shape[1]) > 0)[:, np.newaxis]

        def compute_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
            coefficients = parameters.reshape(-1, class_count)
            log_probabilities = log_softmax(features @ coefficients, axis=1)
            loss = (penalties * coefficients**2).sum() / 2
            loss -= (weights * targets * log_probabilities).sum()
            gradient = features.T @ (weights * (np.exp(log_probabilities) - targets))
            return loss, (gradient + penalties * coefficients).ravel()

        start = np.zeros(features.shape[1] * class_count)
        result = minimize(compute_loss, start, jac=True, method="L-BFGS-B")
        maxima = [features[labels == label, 1:].max(axis=0) for label in range(class_count)]
        return cls(result.x.reshape(-1, class_count), np.expm1(maxima).T)

    def compute_logits(self, evidence: MachineEvidence) -> FloatArray:
        """Return one logit per class."""
        return encode_evidence([evidence])[0, : len(self.coefficients)] @ self.coefficients

    def find_indicated_class(self, evidence: MachineEvidence) -> int | None:
        """Return the class that the strongest evidence indicates, if that reaches its threshold."""
        values = [evidence.get(fault, 0.0) for fault in FAULTS[: len(self.coefficients) - 1]]
        coefficients = self.coefficients[1 + int(np.argmax(values))]
        second, first = np.sort(coefficients)[-2:]
        is_clear = max(values) >= 1 and first > second + MIN_COEFFICIENT_LEAD
        return int(coefficients.argmax()) if is_clear else None

    def find_unexplained_defect(self, evidence: MachineEvidence, label: int) -> str | None:
        """Return the strongest bearing defect, if it is over its threshold and new to a class."""
        defect = max(DEFECT_TYPES, key=lambda name: evidence.get(name, 0.0))
        value, trained = evidence.get(defect, 0.0), self.max_evidence[FAULTS.index(defect), label]
        return defect if value >= 1 > trained else None


def encode_evidence(evidence: Sequence[MachineEvidence]) -> FloatArray:
    """Return the features of some recordings, shaped (recordings, 1 + faults)."""
    values = [[row.get(fault, 0.0) for fault in FAULTS] for row in evidence]
    return np.c_[np.ones(len(values)), np.log1p(values)]
