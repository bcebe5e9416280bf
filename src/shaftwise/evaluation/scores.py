"""The scorer: the only place where a method's decisions are compared with the test labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, median, stdev
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from shaftwise.arrays import FloatArray

CONFIDENCE_LEVEL = 0.95


# The field names of these three types are keys of the JSON and CSV outputs.
class Prediction(NamedTuple):
    """One decision on one test segment."""

    setting: str
    method: str
    seed: int
    source: str
    target: str
    file: str
    start_s: float
    stop_s: float
    label: str
    predicted: str
    confident: bool
    scored: bool
    """False where training had no example of the label, so that no method could be right."""
    machine: str | None = None


class Score(NamedTuple):
    """One method on one split."""

    setting: str
    method: str
    source: str
    target: str
    accuracy: float | None = None
    """Balanced accuracy in percent, as the mean over seeds. If it is None, `note` says why."""
    fit_s: float | None = None
    claim: str = ""
    note: str = ""
    failed: bool = False


class Summary(NamedTuple):
    """One method in one setting. Fractions are in percent, and differences in points."""

    setting: str
    method: str
    mean: float | None = None
    """The mean over splits. Held-out machines are pooled, since one may have a single class."""
    low: float | None = None
    high: float | None = None
    """With `low`, the 95% interval for `mean`. See `compute_interval`."""
    worst: float | None = None
    seed_spread: float | None = None
    """The standard deviation of `mean` over seeds."""
    over_svm: float | None = None
    faults_called_healthy: float | None = None
    confident: float | None = None
    confident_accuracy: float | None = None
    fit_s: float | None = None
    """The median, because the first fit includes imports."""
    claim: str = ""


def compute_balanced_accuracy(predictions: Sequence[Prediction]) -> float | None:
    """Return the mean over splits and seeds of the mean recall of the classes, in percent."""
    scored = [prediction for prediction in predictions if prediction.scored]
    if not scored:
        return None
    is_correct = [prediction.predicted == prediction.label for prediction in scored]
    return round(100 * float(_compute_weights(scored) @ is_correct), 10)


def compute_interval(predictions: Sequence[Prediction]) -> tuple[float | None, float | None]:
    """Return the Clopper-Pearson interval for the balanced accuracy, in percent.

    Decisions on one recording are correlated, so the independent units are the recordings, and in
    "machines" the classes of each machine. A unit's accuracy lies in [0, 1], so its variance is at
    most that of one Bernoulli trial. The sample size is Kish's, from the units' weights. It does
    not depend on the decisions, so a higher accuracy always has higher bounds.

    Returns:
        The lower and upper bound, or None for both with fewer than two units.
    """
    scored = [prediction for prediction in predictions if prediction.scored]
    unit_weights: dict[object, float] = defaultdict(float)
    for prediction, weight in zip(scored, _compute_weights(scored), strict=True):
        is_by_machine = prediction.setting == "machines"
        unit = prediction.machine if is_by_machine else prediction.file
        unit_weights[unit, prediction.label] += weight
    accuracy = compute_balanced_accuracy(scored)
    if accuracy is None or len(unit_weights) < 2:
        return None, None
    size = 1 / sum(weight**2 for weight in unit_weights.values())
    successes, failures = size * accuracy / 100, size * (100 - accuracy) / 100
    tail = (1 - CONFIDENCE_LEVEL) / 2
    low = betaincinv(successes, failures + 1, tail) if successes > 0 else 0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures > 0 else 1
    return round(100 * float(low), 10), round(100 * float(high), 10)


def summarize_scores(
    scores: Sequence[Score], predictions: Sequence[Prediction], healthy: str | None
) -> Summary:
    """Summarise one method's scores and predictions in one setting."""
    claim = " or ".join(sorted({score.claim for score in scores}))
    summary = Summary(scores[0].setting, scores[0].method, claim=claim)
    by_seed = defaultdict(list)
    for prediction in predictions:
        if prediction.scored:
            by_seed[prediction.seed].append(prediction)
    # A mean without the splits that a method failed on would not be comparable with the others.
    if not by_seed or any(score.failed for score in scores):
        return summary
    means = [compute_balanced_accuracy(run) or 0.0 for run in by_seed.values()]
    low, high = compute_interval(predictions)
    faults = [row for row in predictions if healthy and row.label != healthy]
    confident = [row for row in predictions if row.confident]
    return summary._replace(
        mean=fmean(means),
        low=low,
        high=high,
        worst=min(score.accuracy for score in scores if score.accuracy is not None),
        seed_spread=stdev(means) if len(means) > 1 else None,
        faults_called_healthy=_compute_percentage([row.predicted == healthy for row in faults]),
        confident=_compute_percentage([row.confident for row in predictions]),
        confident_accuracy=_compute_percentage([row.predicted == row.label for row in confident]),
        fit_s=median(score.fit_s for score in scores if score.fit_s is not None),
    )


def _compute_percentage(flags: Sequence[bool]) -> float | None:
    return 100 * fmean(flags) if flags else None


def _compute_weights(predictions: Sequence[Prediction]) -> FloatArray:
    """Return weights that sum to 1: equal for each split and seed, and for its classes."""
    keys = [
        ((row.seed, None if row.setting == "machines" else (row.source, row.target)), row.label)
        for row in predictions
    ]
    decision_counts = Counter(keys)
    class_counts = Counter(run for run, _ in decision_counts)
    sizes = [decision_counts[key] * class_counts[key[0]] * len(class_counts) for key in keys]
    return 1 / np.array(sizes, float)
