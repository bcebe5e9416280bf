"""The cost of each class for a recording's features."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.classification.template.feature_groups import BLOCK_SIZE, FeatureLayout
from shaftwise.classification.template.noise import NoiseModel
from shaftwise.classification.template.parameters import DecisionParameters
from shaftwise.classification.template.templates import Candidates, TemplateModel

SPEED_STEP = 0.01
"""Templates are computed and cached at this spacing of the log speed."""
CORRELATION_OFFSET = 1.05
"""A normalised block costs log(CORRELATION_OFFSET - correlation), which bounds its influence."""
MIN_NORM = 1e-6
MAX_CACHED_TEMPLATE_COUNT = 16


@dataclass(frozen=True, eq=False)
class TemplateBank:
    """Templates, shaped (templates, blocks, 16), with what each comparison with them needs."""

    features: FloatArray
    mutual_costs: dict[int, FloatArray] = field(default_factory=dict)
    """The block costs of a template against all of them, filled on demand."""

    @cached_property
    def transposed(self) -> FloatArray:
        """The templates over 16, shaped (blocks, 16, templates)."""
        return np.ascontiguousarray(self.features.transpose(1, 2, 0)) / BLOCK_SIZE

    @cached_property
    def mean_squares(self) -> FloatArray:
        """Shaped (templates, blocks)."""
        return np.vecdot(self.features, self.features) / BLOCK_SIZE


class Comparison(NamedTuple):
    """A recording against the best candidate of each class.

    Attributes:
        mean: The mean of its windows' features, shaped (blocks, 16).
        candidates: One for each class.
        weights: Each block's weight in a cost.
        distance_weights: Each block's weight in a distance.
        squared_differences: The mean over the windows, shaped (classes, blocks).
        block_costs: The mean over the windows, shaped (classes, blocks).
        distances: Beyond the distance expected within the class, shaped (windows, classes).
        costs: Shaped (windows, classes).
        bank: Every candidate that was compared.
        bank_indices: The index in `bank` of each class's best candidate.
    """

    mean: FloatArray
    candidates: Candidates
    weights: FloatArray
    distance_weights: FloatArray
    squared_differences: FloatArray
    block_costs: FloatArray
    distances: FloatArray
    costs: FloatArray
    bank: TemplateBank
    bank_indices: IntArray

    @property
    def best_index(self) -> int:
        """The class with the lowest total cost."""
        return int(self.costs.sum(axis=0).argmin())


@dataclass(frozen=True, eq=False)
class Scorer:
    """The metric by which features are compared with templates.

    Attributes:
        layout: The positions of the feature groups.
        noise: The variances of the blocks, and their weights in a distance.
        cost_weights: Each block's weight in a cost. They sum to 1.
        pair_factors: How well each block separates each two classes, from 0 to 1 and shaped
            (classes, classes, blocks); or None to weight all pairs alike.
        class_spacings: Each class's distance to the nearest other, beyond that within a class.
        parameters: The penalty and the thresholds.
        nuisance_directions: A unit vector for each detail block, which correlations ignore.
    """

    layout: FeatureLayout
    noise: NoiseModel
    cost_weights: FloatArray
    pair_factors: FloatArray | None
    class_spacings: FloatArray
    parameters: DecisionParameters
    nuisance_directions: FloatArray | None = None

    def compare(
        self,
        windows: FloatArray,
        is_valid: BoolArray,
        rpm: float | None,
        templates: TemplateModel,
        *,
        seen_label: int | None = None,
    ) -> Comparison:
        """Compare features with the templates at a speed.

        Args:
            windows: Shaped (windows, blocks, 16).
            is_valid: Whether each block was measured.
            rpm: Without it, the templates of every trained operating point are candidates.
            templates: The model of the classes.
            seen_label: The only class that was measured on this machine, if it is a sister machine.
        """
        speed_step = round(math.log(rpm) / SPEED_STEP) if rpm else None
        candidates, bank = _prepare_candidates(templates, speed_step)
        weights, distance_weights = _restrict_weights(self, is_valid.tobytes())
        squared, block_costs = self._compare_blocks(windows, bank)
        cells = candidates.cell_indices
        noise_ratios = 1 + 1 / templates.window_counts[cells, np.newaxis]
        block_distances = self.noise.compute_block_distances(squared / noise_ratios)
        distances = block_distances @ distance_weights - templates.within_class_distances[cells]
        penalties, mixed_weights = self._get_penalties(candidates, seen_label), weights
        if 0 < (seen_count := np.count_nonzero(penalties)) < len(penalties):
            # The measured shift removes what distances suffer from, and adds noise to the details.
            fraction = self.parameters.shifted_distance_fraction
            mixed_weights = weights + fraction * (distance_weights - weights)
        costs = block_costs @ mixed_weights
        if seen_count:
            costs += penalties * self._clip_novelties(
                distances / self.class_spacings[candidates.labels]
            )
        best = candidates.labels
        if len(cells) > (class_count := len(self.class_spacings)):
            first_indices = candidates.labels.searchsorted(np.arange(class_count))
            best = np.lexsort((costs.sum(axis=0), candidates.labels))[first_indices]
            candidates = Candidates._make(column[best] for column in candidates)
            penalties = penalties[best]
            squared, block_costs, block_distances, distances, costs = (
                array[:, best]
                for array in (squared, block_costs, block_distances, distances, costs)
            )
        if self.pair_factors is not None:
            excess = block_distances - self._within_class_block_distances
            offsets = distances - excess @ distance_weights
            pair_distances = self._average_by_pair(excess, distance_weights) + offsets[..., None]
            novelties = self._clip_novelties(pair_distances / self.class_spacings[:, None])
            pair_costs = self._average_by_pair(block_costs, mixed_weights)
            costs = _reduce_pair_costs(pair_costs + penalties[:, None] * novelties)
        mean, squared, block_costs = map(_average_windows, (windows, squared, block_costs))
        return Comparison(
            mean,
            candidates,
            weights,
            distance_weights,
            squared,
            block_costs,
            distances,
            costs,
            bank,
            best,
        )

    def compare_mean(
        self, mean: FloatArray, is_valid: BoolArray, templates: FloatArray
    ) -> Comparison:
        """Compare mean features with one extrapolated template for each class."""
        labels, is_seen = np.arange(len(templates)), np.zeros(len(templates), bool)
        weights = _restrict_weights(self, is_valid.tobytes())
        bank = TemplateBank(templates)
        squared, costs = self._compare_blocks(mean[np.newaxis], bank)
        return Comparison(
            mean,
            Candidates(templates, labels, labels, is_seen, ~is_seen),
            *weights,
            squared[0],
            costs[0],
            self.noise.compute_distances(squared),
            costs @ weights[0],
            bank,
            labels,
        )

    def compute_block_costs(self, features: FloatArray, templates: FloatArray) -> FloatArray:
        """Return the costs of rows of features, shaped (rows, templates, blocks)."""
        return self._compare_blocks(features, TemplateBank(templates))[1]

    def get_template_costs(self, comparison: Comparison, label: int) -> FloatArray:
        """Return the block costs that one class's own template would have against each class."""
        bank, index = comparison.bank, int(comparison.bank_indices[label])
        if (costs := bank.mutual_costs.get(index)) is None:
            costs = self._compare_blocks(bank.features[index : index + 1], bank)[1][0]
            if len(bank.mutual_costs) < MAX_CACHED_TEMPLATE_COUNT:
                bank.mutual_costs[index] = costs
        return costs[comparison.bank_indices]

    def compute_novelty(self, comparison: Comparison, label: int) -> float:
        """Return the distance from a class over that class's distance to the nearest other."""
        distances = comparison.distances[:, label]
        return float(distances.sum() / len(distances) / self.class_spacings[label])

    def get_pair_weights(self, weights: FloatArray, first: int, second: int) -> FloatArray:
        """Return the block weights by which two classes are compared."""
        if self.pair_factors is None:
            return weights
        products = weights * self.pair_factors[first, second]
        return products / products.sum()

    def _compare_blocks(
        self, features: FloatArray, bank: TemplateBank
    ) -> tuple[FloatArray, FloatArray]:
        """Return the squared differences and the costs, both shaped (rows, templates, blocks)."""
        products = (features.swapaxes(0, 1) @ bank.transposed).transpose(1, 2, 0).copy()
        template_norms = bank.mean_squares
        norms = (np.vecdot(features, features) / BLOCK_SIZE)[:, np.newaxis]
        squared = np.maximum(norms + template_norms - 2 * products, 0)
        costs = squared + self.cost_floor
        normalized = np.s_[..., self.layout.first_normalized :]
        products, norms, template_norms = (x[normalized] for x in (products, norms, template_norms))
        if self.nuisance_directions is not None:
            observed, expected = (
                self._project(features)[:, np.newaxis],
                self._project(bank.features),
            )
            products = products - observed * expected
            norms = np.maximum(norms - observed**2, 0)
            template_norms = np.maximum(template_norms - expected**2, 0)
        scales = np.sqrt(norms * template_norms + MIN_NORM**2)
        correlations = np.minimum(products / scales, 1)
        np.subtract(CORRELATION_OFFSET, correlations, out=costs[normalized])
        return squared, np.log(costs, out=costs)

    def _project(self, features: FloatArray) -> FloatArray:
        """Return each detail block's RMS component along its nuisance direction."""
        assert self.nuisance_directions is not None
        details = features[:, self.layout.first_normalized :]
        return np.vecdot(details, self.nuisance_directions) / math.sqrt(BLOCK_SIZE)

    def _get_penalties(self, candidates: Candidates, seen_label: int | None) -> FloatArray:
        """Return each candidate's seen-condition penalty, as cost per unit of novelty.

        A template that was measured at this operating point has less error than an extrapolated
        one, which biases the decision to its class.
        """
        is_seen = candidates.is_seen if seen_label is None else candidates.labels == seen_label
        penalties = self.parameters.seen_penalty, self.parameters.inferred_seen_penalty
        return is_seen * np.where(candidates.is_reliable, *penalties)

    def _clip_novelties(self, novelties: FloatArray) -> FloatArray:
        return np.minimum(np.maximum(novelties, 0), self.parameters.max_penalized_novelty)

    def _average_by_pair(self, values: FloatArray, weights: FloatArray) -> FloatArray:
        """Average (windows, classes, blocks) to (windows, classes, opposing classes)."""
        assert self.pair_factors is not None
        totals = ((values * weights).swapaxes(0, 1) @ self.pair_factors.mT).swapaxes(0, 1)
        return totals / (self.pair_factors @ weights)

    @cached_property
    def cost_floor(self) -> FloatArray:
        """`NoiseModel.cost_floor`, computed once."""
        return self.noise.cost_floor

    @cached_property
    def _within_class_block_distances(self) -> FloatArray:
        return self.noise.compute_block_distances(self.noise.within_class_variance)


def _reduce_pair_costs(pair_costs: FloatArray) -> FloatArray:
    """Return how far each class is behind its strongest opponent, shaped (windows, classes)."""
    differences = pair_costs - pair_costs.mT
    opponents = differences.sum(axis=0).argmax(axis=1)
    return differences[:, np.arange(len(opponents)), opponents]


def _average_windows(values: FloatArray) -> FloatArray:
    return values[0] if len(values) == 1 else values.sum(axis=0) / len(values)


@lru_cache(maxsize=32)
def _prepare_candidates(
    templates: TemplateModel, speed_step: int | None
) -> tuple[Candidates, TemplateBank]:
    log_rpm = None if speed_step is None else speed_step * SPEED_STEP
    candidates = templates.get_candidates(templates.select_points(log_rpm))
    return candidates, TemplateBank(candidates.features)


@lru_cache(maxsize=32)
def _restrict_weights(scorer: Scorer, valid_bytes: bytes) -> tuple[FloatArray, FloatArray]:
    """Return the cost weights and the distance weights of the valid blocks."""
    is_valid = np.frombuffer(valid_bytes, bool)
    return (
        scorer.layout.restrict_weights(scorer.cost_weights, is_valid),
        scorer.layout.restrict_weights(scorer.noise.weights, is_valid),
    )
