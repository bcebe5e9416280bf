"""Adaptation to a new sensor from unlabelled recordings, without inferring their classes."""

import math
from collections.abc import Mapping

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.template.confidence import check_spectrum
from shaftwise.classification.template.feature_table import FeatureTable
from shaftwise.classification.template.scoring import Scorer
from shaftwise.classification.template.spectra import TINY
from shaftwise.classification.template.templates import UNTRAINED, OperatingPoint, TemplateModel


def estimate_nuisance_directions(
    unlabeled: Mapping[OperatingPoint, FeatureTable], model: TemplateModel, scorer: Scorer
) -> FloatArray | None:
    """Return the direction of each detail block's mean through a new sensor.

    Another sensor adds one pattern to the log spectrum of every class. Subtracting the mean would
    need the class mix, but ignoring its direction costs only 1 of 16 dimensions with any mix.

    Returns:
        None unless, at some trained speed, most recordings have a spectrum unlike their class's.
    """
    means = [
        table.mean[scorer.layout.first_normalized :]
        for point, table in unlabeled.items()
        if model.select_points(point.log_rpm)[0].point_index != UNTRAINED
        and 2 * _count_anomalous(table, math.exp(point.log_rpm), model, scorer) > len(table)
    ]
    if not means:
        return None
    total = np.sum(means, axis=0)
    return total / (np.linalg.norm(total, axis=-1, keepdims=True) + TINY)


def _count_anomalous(table: FeatureTable, rpm: float, model: TemplateModel, scorer: Scorer) -> int:
    comparisons = (
        scorer.compare(mean[np.newaxis], is_valid, rpm, model)
        for mean, is_valid in zip(table.means, table.is_valid, strict=True)
    )
    return sum(
        check_spectrum(row, scorer.layout, row.best_index) is not None for row in comparisons
    )
