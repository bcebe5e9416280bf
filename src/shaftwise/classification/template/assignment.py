"""Assignment of classes to the unlabelled clusters at one operating point, for any class mix.

A cluster is modelled as its class's template, plus a shift that all clusters share, plus a change
that only its class has. Both are integrated out. No shift is ever fitted to an assignment, which
would let a wrong assignment confirm itself.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.classification.template.feature_groups import BLOCK_SIZE
from shaftwise.classification.template.noise import NoiseModel, compute_squared_differences
from shaftwise.classification.template.parameters import PseudoLabelParameters
from shaftwise.classification.template.spectra import TINY

UNASSIGNED = -1
MAX_CANDIDATE_CLASSES = 8
"""Each cluster is tried in this many of the nearest classes."""


@dataclass(frozen=True, eq=False)
class AssignmentProblem:
    """Clusters whose classes are to be inferred.

    Attributes:
        clusters: Mean features, shaped (clusters, blocks, 16).
        known_labels: The class of each cluster, or `UNASSIGNED`.
        templates: Shaped (classes, blocks, 16).
        noise: The variances and weights of the blocks.
        dissimilarities: For each pair of clusters, from 0 to 1 at the usual spacing of classes.
        cluster_variance: Of a cluster within its class, relative to a class's own change.
        parameters: The priors.
    """

    clusters: FloatArray
    known_labels: IntArray
    templates: FloatArray
    noise: NoiseModel
    dissimilarities: FloatArray
    cluster_variance: float
    parameters: PseudoLabelParameters

    def solve(self) -> tuple[IntArray, FloatArray]:
        """Return each cluster's best class, and how much the cost rises with any other."""
        steps = [step for start in self._get_starts() for step in self._search_assignments(start)]
        assignments, costs = (np.concatenate(column) for column in zip(*steps, strict=True))
        best = assignments[costs.argmin()]
        alternative_costs = np.where(assignments != best, costs[:, np.newaxis], np.inf)
        return best, alternative_costs.min(axis=0) - costs.min()

    def is_within_class_variation(self, labels: IntArray) -> bool:
        """Return whether the clusters differ less than these classes do, and in other ways."""
        both = np.array([self.clusters, self.templates[labels]])
        both -= both.mean(axis=1, keepdims=True)
        (observed, shared), (_, expected) = np.einsum("agpn,bgpn->abp", both, both, dtype=float)
        observed, expected, weights = observed + TINY, expected + TINY, self.noise.weights
        correlation = shared / np.sqrt(observed * expected) @ weights
        is_smaller = np.log(observed / expected) @ weights < 0
        return bool(is_smaller and correlation < self.parameters.min_correlation)

    def compute_costs(self, assignments: IntArray) -> FloatArray:
        """Return minus twice the log likelihood per feature, for each row of class indices."""
        count, variance = assignments.shape[1], self.cluster_variance
        shift_variance = self.parameters.shift_variance
        membership = np.eye(len(self.templates), dtype=np.float32)[assignments]
        is_same_class = membership @ membership.mT
        sizes = is_same_class.sum(axis=2)
        # The covariance shift_variance + is_same_class + variance * I, by Sherman-Morrison.
        row_sums = 1 / (variance + sizes)
        denominator = 1 + shift_variance * row_sums.sum(axis=1)
        identity = np.eye(count, dtype=np.float32)
        precision = (identity - is_same_class * row_sums[:, np.newaxis]) / variance
        scaled_sums = row_sums * (shift_variance / denominator)[:, np.newaxis]
        precision -= row_sums[:, np.newaxis] * scaled_sums[..., np.newaxis]
        class_terms = (np.log(row_sums * variance) / sizes).sum(axis=1)
        log_determinant = np.log(denominator) + count * np.log(variance) - class_terms
        cross_form = precision @ membership
        forms = precision, -2 * cross_form, membership.mT @ cross_form
        residuals = sum(
            form.reshape(len(form), -1) @ gram
            for form, gram in zip(forms, self._gram_matrices, strict=True)
        )
        floor = self.noise.cost_floor / (1 + shift_variance)
        misfit = np.log(np.maximum(residuals, 0) / count + floor) @ self.noise.weights
        merged = (self.dissimilarities * is_same_class).sum(axis=2) / np.maximum(sizes - 1, 1)
        return count * misfit + log_determinant + self.parameters.merge_cost * merged.sum(axis=1)

    @cached_property
    def _centered(self) -> tuple[FloatArray, FloatArray]:
        center = self.templates.mean(axis=0)
        return self.clusters - center, self.parameters.retention * (self.templates - center)

    @cached_property
    def _gram_matrices(self) -> list[FloatArray]:
        """Each block's inner products of clusters, of clusters with templates, and of templates."""
        clusters, templates = (features.swapaxes(0, 1) for features in self._centered)
        pairs = (clusters, clusters), (clusters, templates), (templates, templates)
        return [(a @ b.mT / BLOCK_SIZE).reshape(len(a), -1).T for a, b in pairs]

    @cached_property
    def _template_distances(self) -> list[FloatArray]:
        """The distances to the templates without a shift, and with that of an even class mix."""
        clusters, templates = self._centered
        return [
            self.noise.compute_distances(
                np.array([compute_squared_differences(cluster, templates) for cluster in shifted])
            )
            for shifted in (clusters, clusters - clusters.mean(axis=0))
        ]

    def _get_starts(self) -> IntArray:
        class_count = len(self.templates)
        repeats = -(-len(self.clusters) // class_count)
        starts = [distances.argmin(axis=1) for distances in self._template_distances]
        starts += [
            linear_sum_assignment(np.tile(distances, repeats))[1] % class_count
            for distances in self._template_distances
        ]
        return np.unique(self._fix_known_labels(np.array(starts)), axis=0)

    def _fix_known_labels(self, assignments: IntArray) -> IntArray:
        return np.where(self.known_labels == UNASSIGNED, assignments, self.known_labels)

    def _search_assignments(self, current: IntArray) -> list[tuple[IntArray, FloatArray]]:
        """Move one cluster or swap two classes until the cost stops falling; return all trials."""
        ranks = np.minimum(*(d.argsort(axis=1).argsort(axis=1) for d in self._template_distances))
        is_free = (self.known_labels == UNASSIGNED)[:, np.newaxis]
        cluster_indices, labels = np.nonzero((ranks < MAX_CANDIDATE_CLASSES) & is_free)
        is_moved = np.arange(len(current)) == cluster_indices[:, np.newaxis]
        steps = []
        while True:
            pairs = np.unique(np.sort(np.c_[current[cluster_indices], labels], axis=1), axis=0)
            first, second = pairs[:, :1], pairs[:, 1:]
            swaps = np.where(current == first, second, np.where(current == second, first, current))
            moves = np.where(is_moved, labels[:, np.newaxis], current)
            trials = self._fix_known_labels(np.vstack([current, moves, swaps]))
            costs = self.compute_costs(trials)
            steps.append((trials, costs))
            if costs.min() > costs[0] - 1e-3:
                return steps
            current = trials[costs.argmin()]
