"""Pseudo-labels for the unlabelled recordings of a new condition. This is not in the paper.

mSDA keeps every direction that the features share, including that of the speed. If a condition
has the labelled class proportions, its mean is the labelled mean plus the effect of the condition,
so centring removes that effect and leaves the arrangement of the classes. With other proportions
the assignment would be wrong, so it is tested before it is used.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.classification.amda.spectra import compute_band_levels
from shaftwise.classification.amda.training_windows import TrainingWindows

type WindowScorer = Callable[[FloatArray], FloatArray]
"""Maps windows to class scores, shaped (window_count, class_count)."""


@dataclass(frozen=True)
class PseudoLabelParameters:
    """The thresholds of the assignment and its test."""

    min_concordance: float = 0.3
    """Fitted: concordance is 1 where the recordings lie exactly as their classes do, and near 0
    where all are of one class."""
    min_concordance_times_classes: float = 1.1
    """Fitted: with few classes any scatter can be aligned with them, so the minimum rises."""
    max_unconstrained_gain: float = 0.15
    """Fitted: the proportions are rejected if dropping them cuts the misfit by this fraction."""
    unconstrained_iterations: int = 5
    """Fitted: iterations of the nearest-class assignment in that test."""
    band_bins: int = 5
    """Fitted: the width of the bands in which spectra are compared."""
    augmentation_strength: float = 0.2
    """Fitted: once the new condition is labelled, full augmentation only masks its classes."""


PARAMETERS = PseudoLabelParameters()


def add_pseudo_labels(windows: TrainingWindows, score_windows: WindowScorer) -> TrainingWindows:
    """Move each unlabelled condition whose assignment passes the test to the labelled rows.

    Returns:
        `windows` itself if no condition passes.
    """
    rows, labels, conditions = [windows.rows], [windows.labels], [windows.conditions]
    unlabeled = []
    for recordings in windows.unlabeled:
        assigned = _assign_classes(recordings, windows, score_windows)
        if assigned is None:
            unlabeled.append(recordings)
        else:
            rows += recordings
            labels.append(assigned.repeat(list(map(len, recordings))))
            conditions.append(np.full_like(labels[-1], conditions[-1].max() + 1))
    if len(rows) == 1:
        return windows
    augmentation = windows.augmentation
    return replace(
        windows,
        rows=np.concatenate(rows),
        labels=np.concatenate(labels),
        conditions=np.concatenate(conditions),
        unlabeled=unlabeled,
        augmentation=augmentation
        and augmentation._replace(strength=PARAMETERS.augmentation_strength),
    )


def _assign_classes(
    recordings: Sequence[FloatArray], windows: TrainingWindows, score_windows: WindowScorer
) -> IntArray | None:
    """Return the class of each recording of one condition, or None if the test fails."""
    count, class_count, priors = len(recordings), windows.class_count, windows.recording_labels
    expected_labels = np.sort(priors)[(2 * np.arange(count) + 1) * len(priors) // (2 * count)]
    if len(np.unique(expected_labels)) < class_count:
        return None
    class_rows = [windows.rows[windows.labels == label] for label in range(class_count)]
    class_means = np.array([rows.mean(axis=0) for rows in class_rows])
    target_mean = np.mean([rows.mean(axis=0) for rows in recordings], axis=0)
    shift = class_means[expected_labels].mean(axis=0) - target_mean
    groups = [*class_rows, *(rows + shift for rows in recordings)]
    scores = np.array([score_windows(rows).mean(axis=0) for rows in groups])
    bands = np.array(
        [
            compute_band_levels(
                rows, channel_count=windows.channel_count, band_bins=PARAMETERS.band_bins
            )
            for rows in groups
        ]
    )
    # The scores hold what separates the classes, and the bands what the classifier ignored.
    spaces = [
        (space[:class_count], space[class_count:] - space[class_count:].mean(axis=0))
        for space in (bands, scores - scores.mean(axis=1, keepdims=True))
    ]
    similarity = sum(_compute_cosines(*space, expected_labels) for space in spaces)
    assigned = expected_labels[linear_sum_assignment(similarity, maximize=True)[1]]

    concordances = [_compute_concordance(centers[assigned], points) for centers, points in spaces]
    min_concordance = max(
        PARAMETERS.min_concordance, PARAMETERS.min_concordance_times_classes / class_count
    )
    gain = _compute_unconstrained_concordance(*spaces[0], assigned) - concordances[0]
    max_gain = PARAMETERS.max_unconstrained_gain * (1 - concordances[0])
    return assigned if np.mean(concordances) >= min_concordance and gain <= max_gain else None


def _compute_cosines(centers: FloatArray, points: FloatArray, labels: IntArray) -> FloatArray:
    """Return the cosine between each centred point and the centred class centre of each label."""
    centers = centers - centers[labels].mean(axis=0)
    norms = np.outer(np.linalg.norm(points, axis=1), np.linalg.norm(centers, axis=1))
    return (points @ centers.T / norms.clip(np.finfo(np.float32).tiny))[:, labels]


def _compute_unconstrained_concordance(
    centers: FloatArray, points: FloatArray, labels: IntArray
) -> float:
    """Return the concordance after each point is assigned to its nearest class."""
    for _ in range(PARAMETERS.unconstrained_iterations):
        shifted = points + centers[labels].mean(axis=0)
        labels = (shifted @ centers.T - (centers**2).sum(axis=1) / 2).argmax(axis=1)
    return _compute_concordance(centers[labels], points)


def _compute_concordance(centers: FloatArray, points: FloatArray) -> float:
    """Return Lin's concordance between centred points and the centres of their classes."""
    centers = centers - centers.mean(axis=0)
    return float(2 * (points * centers).sum() / ((points**2).sum() + (centers**2).sum() or 1))
