"""Clustering of recordings into cells, and inference of the classes of unlabelled recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray
from shaftwise.classification.template.feature_table import FeatureTable
from shaftwise.classification.template.margins import is_clear, measure_margin
from shaftwise.classification.template.noise import (
    NOISE_DISTANCE,
    NoiseModel,
    compute_squared_differences,
)
from shaftwise.classification.template.parameters import KERNEL, PseudoLabelParameters
from shaftwise.classification.template.scoring import Scorer
from shaftwise.classification.template.templates import OperatingPoint, TemplateModel

MAX_VARIANT_COUNT = 6
MIN_CLUSTER_LIMIT = 16
MIN_CLASS_SPACING, DEFAULT_CLASS_SPACING = 0.15, 1.5
"""The default applies to a class that shares no operating point with another."""
UNKNOWN_CLASS_ALLOWANCE = 2
"""Unlabelled recordings may hold this many faults that have no class."""

type Cells = Mapping[tuple[int, int], FeatureTable]
"""The labelled recordings, by class index and operating point index."""


@dataclass(frozen=True, eq=False)
class CellBuilder:
    """The scale of the distances within and between classes, by which recordings are clustered.

    Attributes:
        noise: The variances and weights of the blocks.
        within_class_distance: The expected distance between recordings of one class.
        class_spacings: Each class's distance to the nearest other, beyond that.
        variance_ratio: The variance between recordings of one class over that between classes.
        parameters: The thresholds.
    """

    noise: NoiseModel
    within_class_distance: float
    class_spacings: FloatArray
    variance_ratio: float
    parameters: PseudoLabelParameters

    @classmethod
    def from_cells(
        cls,
        cells: Cells,
        class_means: FloatArray,
        parameters: PseudoLabelParameters,
        noise: NoiseModel,
    ) -> CellBuilder:
        """Measure the scale on the labelled recordings."""
        within = max(NOISE_DISTANCE, float(noise.compute_distances(noise.within_class_variance)))
        labels, points = np.array(list(cells)).T
        means = np.array([cell.mean for cell in cells.values()])
        noise_ratios = 1 / np.array([cell.window_counts.sum() for cell in cells.values()])
        nearest: list[list[float]] = [[] for _ in class_means]
        for label, point, mean, ratio in zip(labels, points, means, noise_ratios, strict=True):
            if (is_other := (points == point) & (labels != label)).any():
                distances = noise.compare_means(
                    means[is_other], mean, noise_ratios[is_other] + ratio
                )
                nearest[label].append(distances.min() - within)
        spacings = np.array([np.mean(spacing or DEFAULT_CLASS_SPACING) for spacing in nearest])
        variance_ratio = 0.0
        if len(class_means) > 1 and noise.recording_variance.any():
            floor = 1e-3 * noise.window_variance
            between = class_means.var(axis=0, ddof=1).mean(axis=-1)
            log_ratios = np.log((noise.recording_variance + floor) / (between + floor))
            variance_ratio = float(np.exp(log_ratios @ noise.weights))
        return cls(noise, within, spacings.clip(MIN_CLASS_SPACING), variance_ratio, parameters)

    @property
    def is_too_variable(self) -> bool:
        """Whether recordings of one class vary too much for classes to be inferred."""
        return self.variance_ratio > self.parameters.max_variance_ratio

    def cluster(self, table: FeatureTable, max_count: int) -> list[FeatureTable]:
        """Split recordings into clusters of similar ones."""
        spacing = float(self.class_spacings.min()) + self.within_class_distance - NOISE_DISTANCE
        radius = NOISE_DISTANCE + self.parameters.cluster_radius * spacing
        indices = self.noise.cluster(
            table.means, table.window_counts, radius=radius, max_count=max_count
        )
        if not indices.any():
            return [table]
        return [table[indices == index] for index in range(indices.max() + 1)]

    def estimate_recording_variance(self, unlabeled: Sequence[FeatureTable]) -> FloatArray:
        """Estimate the variance between repeats from each operating point's unlabelled recordings.

        Where these form more clusters than there can be classes, the closest are of one class.
        """
        class_limit, variances = len(self.class_spacings) + UNKNOWN_CLASS_ALLOWANCE, []
        for table in (table for table in unlabeled if len(table) > class_limit):
            clusters = self.cluster(table, max(MIN_CLUSTER_LIMIT, 2 * class_limit))
            means = np.array([cluster.mean for cluster in clusters])
            squared = np.array([compute_squared_differences(mean, means) for mean in means])
            squared *= table.is_valid.all(axis=0)
            distances = self.noise.compute_distances(squared)
            np.fill_diagonal(distances, np.inf)
            closest = distances.min(axis=1).argsort()[: max(len(means) - class_limit, 0)]
            variances += [*squared[closest, distances.argmin(axis=1)[closest]] / 2]
        return np.mean(variances, axis=0) if variances else self.noise.recording_variance

    def build_cell(
        self,
        table: FeatureTable,
        point: OperatingPoint,
        label: int,
        variants: Sequence[tuple[FeatureTable, bool]] = (),
    ) -> TemplateModel:
        """Return a model of one cell. `variants` are its clusters, and whether each is reliable."""
        variants = variants or [(rows, True) for rows in self.cluster(table, MAX_VARIANT_COUNT)]
        is_reliable = np.array([is_variant_reliable for _, is_variant_reliable in variants])
        variant_count = len(variants) if len(variants) > 1 or self.variance_ratio else 0
        # The windows of a non-stationary class lie further from their mean than the average.
        variance = table.noise_variance
        variance = np.where(variance > 0, variance, self.noise.window_variance)
        excess_distance = self.noise.compute_distances(variance) - NOISE_DISTANCE
        class_variance = KERNEL.class_variance + KERNEL.change_variance
        return TemplateModel(
            feature_means=table.mean[np.newaxis],
            labels=np.array([label]),
            point_indices=np.array([point.point_index]),
            log_rpms=np.array([point.log_rpm]),
            condition_distances=np.array([point.condition_distance]),
            variances=np.array([class_variance * self.variance_ratio / len(table)]),
            window_counts=np.array([table.window_counts.sum()], np.float32),
            within_class_distances=np.float32([self.within_class_distance + excess_distance]),
            is_reliable=np.array([is_reliable.all()]),
            variant_means=np.array([rows.mean for rows, _ in variants])[:variant_count],
            variant_cell_indices=np.zeros(variant_count, np.int64),
            is_variant_reliable=is_reliable[:variant_count],
        )

    def infer_cells(
        self, model: TemplateModel, scorer: Scorer, table: FeatureTable, point: OperatingPoint
    ) -> list[TemplateModel]:
        """Return cells for the classes that the unlabelled recordings at one point seem to hold."""
        # scipy.optimize takes long to import, and only unlabelled recordings need it.
        from shaftwise.classification.template.assignment import UNASSIGNED, AssignmentProblem

        is_here = model.point_indices == point.point_index
        templates = model.predict_templates(point)
        if is_here.sum() == len(templates):
            return []
        is_valid = table.is_valid.all(axis=0)
        weights = scorer.layout.restrict_weights(self.noise.weights, is_valid)
        builder = replace(self, noise=self.noise._replace(weights=weights))
        clusters = builder.cluster(table, max(MIN_CLUSTER_LIMIT, 2 * len(templates)))
        means = np.array([*(rows.mean for rows in clusters), *model.feature_means[is_here]])
        counts = [*(rows.window_counts.sum() for rows in clusters), *model.window_counts[is_here]]
        known_labels = np.r_[np.full(len(clusters), UNASSIGNED), model.labels[is_here]]
        problem = AssignmentProblem(
            means,
            known_labels,
            templates,
            builder.noise,
            builder._compute_dissimilarities(means, 1 / np.array(counts)),
            self.parameters.cluster_variance + 10 * self.variance_ratio,
            self.parameters,
        )
        labels, margins = problem.solve()
        min_margin = self.parameters.min_margin / len(set(labels))
        if problem.is_within_class_variation(labels):
            min_margin = self.parameters.min_remounting_margin
        is_used = margins >= min_margin + self.variance_ratio
        cells = []
        for label in sorted(set(labels[is_used]) - set(known_labels)):
            # A cluster must not confirm itself, so the shift is estimated from the other classes.
            is_other = is_used & (labels != label)
            residuals = means[is_other] - templates[labels[is_other]]
            shifted = templates + residuals.sum(axis=0) / (len(residuals) + 1)
            variants = []
            for index in np.flatnonzero(is_used & (labels == label)):
                is_reliable = _is_clearly(label, means[index], shifted, is_valid, scorer)
                variants.append((clusters[index].impute(templates[label]), is_reliable))
            members = FeatureTable.concatenate([rows for rows, _ in variants])
            cells.append(self.build_cell(members, point, label, variants))
        return cells

    def _compute_dissimilarities(self, means: FloatArray, noise_ratios: FloatArray) -> FloatArray:
        """Return the distance of each two clusters in class spacings, limited to 0 to 1."""
        distances = np.array(
            [
                self.noise.compare_means(mean, means, ratio + noise_ratios)
                for mean, ratio in zip(means, noise_ratios, strict=True)
            ]
        )
        np.fill_diagonal(distances, -np.inf)
        spacing = np.median(self.class_spacings)
        return np.clip((distances - self.within_class_distance) / spacing, 0, 1)


def _is_clearly(
    label: int, features: FloatArray, templates: FloatArray, is_valid: BoolArray, scorer: Scorer
) -> bool:
    """Return whether features would get a confident verdict for this class at a new speed."""
    comparison = scorer.compare_mean(features, is_valid, templates)
    return is_clear(measure_margin(scorer, comparison, label, 0.0), scorer)
