"""The expected features of each class at any speed.

An operating point is one condition at one speed, and a cell holds the mean features of one class at
one operating point. The cells are samples of a Gaussian process: a shift with speed that all
classes share, plus each class's own features, plus its own change with speed. A healthy recording
at a new speed therefore shifts every class to that speed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.classification.conditions import SAME_SPEED_RATIO
from shaftwise.classification.template.parameters import KERNEL

UNTRAINED = -1
"""The index of an operating point that training did not have."""


class OperatingPoint(NamedTuple):
    """A condition at one speed.

    Attributes:
        point_index: Its index in training, or `UNTRAINED`.
        log_rpm: The logarithm of its speed, or the median over training if that is unknown.
        condition_distance: Its part of the kernel distance to any other operating point.
    """

    point_index: int
    log_rpm: float
    condition_distance: float = KERNEL.condition_distance

    @property
    def has_speed(self) -> bool:
        """Whether `log_rpm` was measured."""
        return self.condition_distance != KERNEL.unknown_speed_distance


class Candidates(NamedTuple):
    """The templates that a recording is compared with, sorted by class.

    Attributes:
        features: Shaped (candidates, blocks, 16).
        labels: The class index of each.
        cell_indices: The nearest cell of its class.
        is_seen: Whether that cell lies at the candidate's own operating point.
        is_reliable: False if it rests on unlabelled recordings whose class is not certain.
    """

    features: FloatArray
    labels: IntArray
    cell_indices: IntArray
    is_seen: BoolArray
    is_reliable: BoolArray


@dataclass(frozen=True, eq=False)
class TemplateModel:
    """The cells, and the variants of those whose recordings form several clusters.

    Attributes:
        feature_means: Shaped (cells, blocks, 16).
        labels: The class index of each cell.
        point_indices: See `OperatingPoint`, as for `log_rpms` and `condition_distances`.
        variances: The variance of each cell's mean, in the units of the kernel.
        window_counts: The number of windows in each cell.
        within_class_distances: The expected distance of another recording from each cell.
        is_reliable: Whether each cell's label was given, or inferred with confidence.
        variant_means: Shaped (variants, blocks, 16).
        variant_cell_indices: The cell of each variant.
        is_variant_reliable: As `is_reliable`, for each variant.
    """

    feature_means: FloatArray
    labels: IntArray
    point_indices: IntArray
    log_rpms: FloatArray
    condition_distances: FloatArray
    variances: FloatArray
    window_counts: FloatArray
    within_class_distances: FloatArray
    is_reliable: BoolArray
    variant_means: FloatArray
    variant_cell_indices: IntArray
    is_variant_reliable: BoolArray

    @classmethod
    def concatenate(cls, models: Sequence[TemplateModel]) -> TemplateModel:
        """Return a model with the cells of all the models."""
        offsets = np.cumsum([0, *(len(model.labels) for model in models[:-1])])
        columns = [
            model._columns | {"variant_cell_indices": model.variant_cell_indices + offset}
            for model, offset in zip(models, offsets, strict=True)
        ]
        return cls(**{name: np.concatenate([c[name] for c in columns]) for name in columns[0]})

    @cached_property
    def reliable_subset(self) -> TemplateModel:
        """The model of the reliable cells alone."""
        is_kept = self.is_reliable[self.variant_cell_indices]
        columns = {
            name: column[is_kept if "variant" in name else self.is_reliable]
            for name, column in self._columns.items()
        }
        new_indices = self.is_reliable.cumsum() - 1
        columns["variant_cell_indices"] = new_indices[columns["variant_cell_indices"]]
        return TemplateModel(**columns)

    @cached_property
    def operating_points(self) -> list[OperatingPoint]:
        """The trained operating points, in the order of their indices."""
        first_cells = np.unique(self.point_indices, return_index=True)[1]
        return [self._get_point(cell) for cell in first_cells.tolist()]

    def shift(self, offset: FloatArray) -> TemplateModel:
        """Return the model with `offset`, shaped (blocks, 16), added to every cell and variant."""
        return replace(
            self,
            feature_means=self.feature_means + offset,
            variant_means=self.variant_means + offset,
        )

    def select_points(self, log_rpm: float | None) -> tuple[OperatingPoint, ...]:
        """Return the trained operating points at about a speed, or else a new one at that speed."""
        if log_rpm is None:
            return tuple(self.operating_points)
        points = tuple(
            point
            for point in self.operating_points
            if not point.has_speed or abs(point.log_rpm - log_rpm) < math.log(SAME_SPEED_RATIO)
        )
        return points or (OperatingPoint(UNTRAINED, log_rpm),)

    def get_speed_offset(self, rpm: float | None) -> float:
        """Return the log ratio to the nearest trained speed, or 0 if any speed is unknown."""
        if rpm is None or not all(point.has_speed for point in self.operating_points):
            return 0.0
        return min(abs(point.log_rpm - math.log(rpm)) for point in self.operating_points)

    def predict_templates(self, point: OperatingPoint) -> FloatArray:
        """Return the posterior mean of each class's features, shaped (classes, blocks, 16)."""
        classes = np.arange(self.labels.max() + 1)[:, np.newaxis]
        weights = self._compute_covariance(self._get_distances(point), classes) @ self._precision
        weights += (1 - weights.sum(axis=1, keepdims=True)) / len(self.labels)
        return np.tensordot(weights.astype(np.float32), self.feature_means, 1)

    def get_candidates(self, points: Sequence[OperatingPoint]) -> Candidates:
        """Return each class's template at these points, and the variants of its nearest cell."""
        rows = []
        for point in points:
            distances = self._get_distances(point)
            for label, template in enumerate(self.predict_templates(point)):
                cell = np.where(self.labels == label, distances, np.inf).argmin()
                origin = label, cell, self.point_indices[cell] == point.point_index
                rows.append((template, *origin, self.is_reliable[cell]))
                rows += [
                    (template + self._variant_offsets[i], *origin, self.is_variant_reliable[i])
                    for i in np.flatnonzero(self.variant_cell_indices == cell)
                ]
        rows.sort(key=lambda row: row[1])
        return Candidates(*map(np.array, zip(*rows, strict=True)))

    @property
    def _columns(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _get_point(self, cell: int) -> OperatingPoint:
        return OperatingPoint(
            int(self.point_indices[cell]),
            float(self.log_rpms[cell]),
            float(self.condition_distances[cell]),
        )

    def _get_distances(self, point: OperatingPoint) -> FloatArray:
        """Return the kernel distance of each cell from an operating point."""
        between_conditions = self.condition_distances + point.condition_distance
        is_same = self.point_indices == point.point_index
        return abs(self.log_rpms - point.log_rpm) + np.where(is_same, 0, between_conditions)

    def _compute_covariance(self, distances: FloatArray, labels: IntArray) -> FloatArray:
        shared = KERNEL.shift_variance * np.exp(-distances / KERNEL.shift_length)
        change = KERNEL.change_variance * np.exp(-distances / KERNEL.change_length)
        within_class = np.where(labels == self.labels, KERNEL.class_variance + change, 0)
        return KERNEL.offset_variance + shared + within_class

    @cached_property
    def _precision(self) -> FloatArray:
        points = map(self._get_point, range(len(self.labels)))
        distances = np.array([self._get_distances(point) for point in points])
        covariance = self._compute_covariance(distances, self.labels[:, np.newaxis])
        return np.linalg.inv(covariance + np.diag(KERNEL.noise_variance + self.variances))

    @cached_property
    def _variant_offsets(self) -> FloatArray:
        """Each variant's difference from the template of its own cell."""
        points = [self._get_point(cell) for cell in self.variant_cell_indices]
        templates = {point: self.predict_templates(point) for point in set(points)}
        labels = self.labels[self.variant_cell_indices]
        return self.variant_means - [templates[p][k] for p, k in zip(points, labels, strict=True)]
