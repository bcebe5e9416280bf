"""Statistics of how clearly the best class leads, and the confidence rules on them."""

import math
from functools import cache
from operator import mul

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.template.feature_groups import BLOCK_SIZE, FeatureLayout
from shaftwise.classification.template.parameters import GUARDS, MarginStatistics
from shaftwise.classification.template.scoring import Comparison, Scorer

MIN_FINE_BAND_COUNT, MAX_COARSE_BAND_COUNT = 1024, 128
MIN_RETENTION, MAX_RETENTION = -1.0, 1.5


def measure_margin(
    scorer: Scorer, comparison: Comparison, label: int, speed_offset: float
) -> MarginStatistics:
    """Measure the lead of one class, given the log ratio to the nearest trained speed.

    All blocks count, since a new fault may show in those that separate no known classes. Costly
    statistics that the scorer's rules do not use are left at 0.
    """
    templates, is_seen = comparison.candidates.features, comparison.candidates.is_seen
    rules, weights = scorer.parameters.confidence_rules, comparison.distance_weights
    is_other = np.arange(len(templates)) != label
    leads = comparison.block_costs[is_other] - comparison.block_costs[label]
    margins = leads @ weights
    deviations = np.sqrt(np.square(leads - margins[:, np.newaxis]) @ weights) + 1e-9
    cosine = seen_novelty = order_margin = 0.0
    retentions = [0.0, 0.0]
    if any(rule.direction_cosine for rule in rules):
        cosine = _compute_direction_cosine(scorer, comparison, label)
    if any(rule.fine_retention for rule in rules):
        sections = _get_sections(scorer.layout) * comparison.weights
        costs = scorer.get_template_costs(comparison, label)
        observed = leads @ sections.T
        ratios = observed / ((costs[is_other] - costs[label]) @ sections.T + 1e-9)
        _, *retentions, _ = ratios[ratios[:, 0].argmin()].tolist()
        retentions = [min(max(ratio, MIN_RETENTION), MAX_RETENTION) for ratio in retentions]
        order_margin = float(observed[:, -1].min())
    if is_seen[label]:
        # At a trained speed, a recording of a known class is close to its template.
        closeness = math.exp(-speed_offset / GUARDS.exact_speed_tolerance)
        seen_novelty = max(scorer.compute_novelty(comparison, label), 0) * closeness
    return MarginStatistics(
        1.0,
        min(margins.tolist()),
        min((margins / deviations).tolist()),
        cosine,
        fine_retention=retentions[0],
        coarse_retention=retentions[1],
        order_margin=order_margin,
        has_two_classes=float(len(templates) == 2),
        seen_novelty=seen_novelty,
        is_partly_seen=float(is_seen[label] and not is_seen.all()),
    )


def is_clear(statistics: MarginStatistics, scorer: Scorer) -> bool:
    """Return whether the statistics satisfy every confidence rule."""
    return all(
        sum(map(mul, rule, statistics, strict=True)) > 0
        for rule in scorer.parameters.confidence_rules
    )


def _compute_direction_cosine(scorer: Scorer, comparison: Comparison, label: int) -> float:
    templates = comparison.candidates.features
    if len(templates) == 2:
        return 1.0
    center = templates.mean(axis=0)
    observed, expected = comparison.mean - center, templates[label] - center
    floor = BLOCK_SIZE * scorer.cost_floor
    norms = (np.vecdot(observed, observed) + floor) * (np.vecdot(expected, expected) + floor)
    return float((np.vecdot(observed, expected) / np.sqrt(norms)) @ comparison.distance_weights)


@cache
def _get_sections(layout: FeatureLayout) -> FloatArray:
    """Return masks of all blocks, the fine details, the coarse details and the other groups."""
    is_detail, band_counts = np.array([(g.is_normalized, g.band_count) for g in layout.groups]).T
    masks = [
        band_counts > 0,
        is_detail & (band_counts >= MIN_FINE_BAND_COUNT),
        is_detail & (band_counts <= MAX_COARSE_BAND_COUNT),
        is_detail == 0,
    ]
    return np.array(masks, np.float32)[:, layout.group_indices]
