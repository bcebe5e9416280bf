"""Training of the default method: first on the labelled recordings, and then on the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.classification.conditions import name_conditions_by_speed
from shaftwise.classification.method import TrainingSet
from shaftwise.classification.template.classifier import TemplateClassifier
from shaftwise.classification.template.feature_groups import FeatureLayout, get_layout
from shaftwise.classification.template.feature_table import FeatureTable
from shaftwise.classification.template.features import RecordingSummary
from shaftwise.classification.template.mask import SpectralMask
from shaftwise.classification.template.noise import NoiseModel, compute_squared_differences
from shaftwise.classification.template.nuisance import estimate_nuisance_directions
from shaftwise.classification.template.parameters import KERNEL, TemplateParameters
from shaftwise.classification.template.pseudo_labels import CellBuilder, Cells
from shaftwise.classification.template.scoring import Scorer
from shaftwise.classification.template.spectra import TINY
from shaftwise.classification.template.templates import OperatingPoint, TemplateModel
from shaftwise.classification.template.weighting import (
    Exemplars,
    adapt_to_conditions,
    fit_new_machine_scorer,
    fit_physics,
)
from shaftwise.diagnostics import Message
from shaftwise.errors import warn

UNLABELED = -1
MAX_CONDITION_COUNT = 64
"""With more named conditions, such as one per file, speed alone defines the operating points."""
MAX_PAIRWISE_CLASS_COUNT = 32
"""With more classes all pairs are weighted alike, so that the model's size stays linear."""
MIN_SEPARATION_RATIO, MIN_PAIR_FACTOR = 2.0, 0.02
"""A block separates two classes by the part of their squared difference that exceeds this multiple
of the difference between repeats. It keeps some weight, for classes that no block separates."""
MIN_DETAIL_PAIR_FACTOR = 0.2
"""The repeats may be distinct specimens, which their details still identify at a new speed."""

UNLABELED_WITHOUT_FAULT_CLASS = Message(
    "unlabeled_without_fault_class",
    "{count} unlabelled recording(s) were not used: with only a healthy class, a fault among them "
    "would be learned as healthy. Label them.",
)
UNLABELED_TOO_VARIABLE = Message(
    "unlabeled_too_variable",
    "{count} unlabelled recording(s) were not used: recordings of one class vary too much for "
    "classes to be inferred safely. Label some at the new speeds.",
)
UNLABELED_WITHOUT_SPEED = Message(
    "unlabeled_without_speed",
    "{count} unlabelled recording(s) were not used: they state no speed, and may be from several. "
    "Give each an rpm or a condition.",
)


def fit_templates(training_set: TrainingSet, parameters: TemplateParameters) -> TemplateClassifier:
    """Fit the class templates, the metric, the healthy mask and the physics classifier."""
    data = _IndexedData.from_training_set(training_set)
    layout, class_count = data.layout, len(training_set.classes)
    noise = NoiseModel(
        _estimate_window_variance(data.table.noise_variances[data.labels != UNLABELED]),
        _estimate_recording_variance(data.split_repeats()),
        layout.variance_floor,
        _distribute_weights(layout, parameters.distance_weights, 1.0 * data.is_valid),
    )
    create_builder = partial(
        CellBuilder.from_cells, data.cells, data.class_means, parameters.pseudo_labels
    )
    builder = create_builder(noise)
    is_usable = data.labels == UNLABELED
    is_usable &= training_set.conditions != training_set.unknown_condition
    unlabeled = {
        data.points[index]: data.table[is_usable & (data.point_indices == index)]
        for index in np.unique(data.point_indices[is_usable])
    }
    if unlabeled and class_count > 1 and not noise.recording_variance.any():
        variance = builder.estimate_recording_variance(list(unlabeled.values()))
        noise = noise._replace(recording_variance=variance)
        builder = create_builder(noise)

    block_fractions = data.is_valid * _weigh_detail_blocks(data.class_means, layout, parameters)
    scorer = Scorer(
        layout,
        noise,
        _distribute_weights(layout, parameters.group_weights, block_fractions),
        _compute_pair_factors(data.cells, noise.recording_variance, class_count, layout),
        builder.class_spacings,
        parameters.decision,
    )
    physics = new_machine_scorer = None
    if class_count > 1:
        indices = data.labels, data.point_indices, data.machines
        physics = fit_physics(training_set.machine_evidence, *indices, parameters)
        exemplars = Exemplars.from_table(data.table, data.class_means, *indices)
        if physics or np.ptp(exemplars.machines):
            new_machine_scorer = fit_new_machine_scorer(scorer, exemplars, parameters)
        scorer = adapt_to_conditions(scorer, exemplars, parameters)

    model = TemplateModel.concatenate(
        [builder.build_cell(rows, data.points[i], label) for (label, i), rows in data.cells.items()]
    )
    directions, is_too_variable = None, False
    if unlabeled and class_count > 1:
        # The machine of an unlabelled recording is not inferred, so machines count as variation.
        variance = _estimate_recording_variance(list(data.cells.values()))
        pooled = create_builder(noise._replace(recording_variance=variance))
        is_too_variable = builder.is_too_variable or pooled.is_too_variable
    if is_too_variable:
        directions = estimate_nuisance_directions(unlabeled, model, scorer)
    if directions is not None:
        # The pair factors describe repeats through the sensor of the labelled recordings.
        adapt = partial(replace, nuisance_directions=directions, pair_factors=None)
        scorer, new_machine_scorer = adapt(scorer), new_machine_scorer and adapt(new_machine_scorer)
    elif _check_unlabeled(
        data.labels == UNLABELED, is_usable, class_count, is_too_variable=is_too_variable
    ):
        labeled_log_rpms = model.log_rpms
        for point in sorted(unlabeled, key=lambda p: abs(labeled_log_rpms - p.log_rpm).min()):
            inferred = builder.infer_cells(model, scorer, unlabeled[point], point)
            model = TemplateModel.concatenate([model, *inferred])
    labeled = compress(data.summaries, data.labels != UNLABELED)
    return TemplateClassifier(
        model,
        scorer,
        data.build_mask(training_set.healthy_index),
        training_set.healthy_index,
        any(summary.has_half_order for summary in labeled),
        physics,
        new_machine_scorer,
    )


@dataclass(frozen=True, eq=False)
class _IndexedData:
    """The training recordings, with the index of each one's class, operating point and machine."""

    summaries: Sequence[RecordingSummary]
    labels: IntArray
    machines: IntArray
    log_rpms: FloatArray
    point_indices: IntArray
    points: list[OperatingPoint]

    @classmethod
    def from_training_set(cls, training_set: TrainingSet) -> _IndexedData:
        labels = np.array([UNLABELED if label is None else label for label in training_set.labels])
        log_rpms = np.log([summary.rpm or np.nan for summary in training_set.features])
        machines = np.zeros_like(labels) if training_set.machines is None else training_set.machines
        points = _find_operating_points(training_set, labels, log_rpms)
        return cls(training_set.features, labels, machines, log_rpms, *points)

    @property
    def layout(self) -> FeatureLayout:
        return get_layout(len(self.summaries[0].band_powers))

    @cached_property
    def table(self) -> FeatureTable:
        return FeatureTable.from_summaries(self.summaries)

    @cached_property
    def class_means(self) -> FloatArray:
        return np.array([rows.mean for rows in self._class_tables])

    @cached_property
    def is_valid(self) -> BoolArray:
        """Whether every class has a recording in which a block is valid."""
        return np.all([rows.is_valid.any(axis=0) for rows in self._class_tables], axis=0)

    @cached_property
    def cells(self) -> Cells:
        cells = {}
        for label, rows in enumerate(self._class_tables):
            points = self.point_indices[self.labels == label]
            for point in np.unique(points).tolist():
                cells[label, point] = rows[points == point].impute(self.class_means[label])
        return cells

    def split_repeats(self) -> list[FeatureTable]:
        """Return the recordings of each cell and machine, which differ only by chance."""
        if not self.machines.any():
            return list(self.cells.values())
        repeats = []
        for (label, point), rows in self.cells.items():
            machines = self.machines[(self.labels == label) & (self.point_indices == point)]
            repeats += [rows[machines == machine] for machine in np.unique(machines)]
        return repeats

    def build_mask(self, healthy_index: int | None) -> SpectralMask:
        is_healthy = self.labels == healthy_index
        powers = np.array([row.band_powers for row in compress(self.summaries, is_healthy)])
        return SpectralMask.from_recordings(
            powers, self.point_indices[is_healthy], self.log_rpms[is_healthy]
        )

    @cached_property
    def _class_tables(self) -> list[FeatureTable]:
        return [self.table[self.labels == label] for label in range(self.labels.max() + 1)]


def _distribute_weights(
    layout: FeatureLayout, group_weights: Mapping[str, float], block_fractions: FloatArray
) -> FloatArray:
    weights = np.array([group_weights.get(group.name, 0.0) for group in layout.groups])
    return layout.distribute_weights(weights, block_fractions)


def _weigh_detail_blocks(
    class_means: FloatArray, layout: FeatureLayout, parameters: TemplateParameters
) -> FloatArray:
    """Return each block's fraction of its group: larger where the classes' details differ more."""
    fractions = (class_means.var(axis=0).mean(axis=-1) + 1e-12) ** parameters.spread_exponent
    fractions[: layout.first_normalized] = 1
    return fractions


def _compute_pair_factors(
    cells: Cells, recording_variance: FloatArray, class_count: int, layout: FeatureLayout
) -> FloatArray | None:
    """Return how well each block separates each two classes, if repeats show that.

    Where a fault shows in a few blocks, the variation of the mounting in the rest would hide it.
    """
    if not recording_variance.any() or not 1 < class_count <= MAX_PAIRWISE_CLASS_COUNT:
        return None
    squared, expected = np.zeros((2, class_count, class_count, len(recording_variance)), np.float32)
    for point in {point for _, point in cells}:
        labels = [label for label, cell_point in cells if cell_point == point]
        means = np.array([cells[label, point].mean for label in labels])
        inverse_counts = 1 / np.array([len(cells[label, point]) for label in labels])
        for label, mean, inverse_count in zip(labels, means, inverse_counts, strict=True):
            squared[label, labels] += compute_squared_differences(means, mean)
            expected[label, labels] += np.outer(inverse_counts + inverse_count, recording_variance)
    ratios = expected / np.maximum(squared, expected + TINY)
    factors = (1 - MIN_SEPARATION_RATIO * ratios).clip(MIN_PAIR_FACTOR)
    details = factors[..., layout.first_normalized :]
    np.maximum(details, MIN_DETAIL_PAIR_FACTOR, out=details)
    return factors


def _check_unlabeled(
    is_unlabeled: BoolArray, is_usable: BoolArray, class_count: int, *, is_too_variable: bool
) -> bool:
    """Warn of the unlabelled recordings that are not used, and return whether any may be."""
    if not (count := np.count_nonzero(is_unlabeled)):
        return False
    if class_count == 1:
        warn(UNLABELED_WITHOUT_FAULT_CLASS(count=count))
        return False
    if is_too_variable:
        warn(UNLABELED_TOO_VARIABLE(count=count))
        return False
    if unused_count := count - np.count_nonzero(is_usable):
        warn(UNLABELED_WITHOUT_SPEED(count=unused_count))
    return True


def _find_operating_points(
    training_set: TrainingSet, labels: IntArray, log_rpms: FloatArray
) -> tuple[IntArray, list[OperatingPoint]]:
    """Split the conditions by speed, and return each recording's index into the points."""
    conditions = training_set.conditions
    if conditions.max() >= MAX_CONDITION_COUNT:
        conditions = np.zeros_like(conditions)
    sisters = _find_sister_machines(training_set, labels)
    keys = np.empty(len(labels), dtype=object)
    for condition in np.unique(conditions):
        rows = np.flatnonzero(conditions == condition).tolist()
        speeds = name_conditions_by_speed([training_set.features[row].nominal_rpm for row in rows])
        keys[rows] = [
            f"{condition} {speed} {sisters[row]}" for row, speed in zip(rows, speeds, strict=True)
        ]
    indices = np.unique(keys, return_inverse=True)[1]
    median_log_rpm = float(np.nanmedian(log_rpms)) if np.isfinite(log_rpms).any() else 0.0
    points = []
    for index in range(indices.max() + 1):
        is_member = indices == index
        if not np.isfinite(log_rpm := float(np.median(log_rpms[is_member]))):
            points.append(OperatingPoint(index, median_log_rpm, KERNEL.unknown_speed_distance))
        elif sisters[is_member][0] >= 0:
            points.append(OperatingPoint(index, log_rpm, KERNEL.sister_machine_distance))
        else:
            points.append(OperatingPoint(index, log_rpm))
    return indices, points


def _find_sister_machines(training_set: TrainingSet, labels: IntArray) -> IntArray:
    """Return each recording's machine if that has only healthy labels, and otherwise -1.

    The difference of such a machine from one with both healthy and faulty recordings shifts every
    class to it.
    """
    machines = training_set.machines
    if machines is None:
        return np.full(len(labels), -1)
    is_healthy = labels == training_set.healthy_index
    healthy, faulty = set(machines[is_healthy]), set(machines[~is_healthy & (labels != UNLABELED)])
    sisters = list(healthy - faulty) if healthy & faulty else []
    if len(sisters) >= MAX_CONDITION_COUNT:
        sisters = []
    return np.where(np.isin(machines, sisters), machines, -1)


def _estimate_window_variance(variances: FloatArray) -> FloatArray:
    """Average the recordings' variances, with the median block's where none was measured."""
    is_known = np.isfinite(variances)
    means = np.where(is_known, variances, 0).sum(axis=0) / is_known.sum(axis=0).clip(1)
    median = np.median(means[means > 0]) if means.any() else 1.0
    return np.where(means > 0, np.maximum(means, 1e-6), median).astype(np.float32)


def _estimate_recording_variance(repeats: Sequence[FeatureTable]) -> FloatArray:
    """Pool the variance between the recordings of each table."""
    squares = [compute_squared_differences(c.means, c.mean).sum(axis=0) for c in repeats]
    return np.sum(squares, axis=0) / max(sum(len(table) - 1 for table in repeats), 1)
