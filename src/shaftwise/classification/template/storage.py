"""The keys under which a model file stores the default method."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.method import Arrays
from shaftwise.classification.template.feature_groups import get_layout
from shaftwise.classification.template.mask import SpectralMask
from shaftwise.classification.template.noise import NoiseModel
from shaftwise.classification.template.parameters import DecisionParameters, MarginStatistics
from shaftwise.classification.template.physics import PhysicsClassifier
from shaftwise.classification.template.scoring import Scorer
from shaftwise.classification.template.templates import TemplateModel

# Each table maps a stored key, which never changes, to an attribute.
_TEMPLATE_KEYS = {
    "looks": "feature_means",
    "labels": "labels",
    "places": "point_indices",
    "log_rpms": "log_rpms",
    "aparts": "condition_distances",
    "variances": "variances",
    "windows": "window_counts",
    "chance_gaps": "within_class_distances",
    "trusted": "is_reliable",
    "variant_looks": "variant_means",
    "variant_cells": "variant_cell_indices",
    "variant_trusted": "is_variant_reliable",
}
_NOISE_KEYS = {
    "noise": "window_variance",
    "repeat": "recording_variance",
    "slack": "variance_floor",
    "weights": "weights",
}
_MASK_KEYS = {"mask_powers": "limits", "mask_log_rpms": "log_rpms"}
# These keys are new in version 2. The values are those with which version 1 decided.
_DECISION_KEYS = {
    "decision.cost_scale": ("cost_scale", 0.06),
    "decision.seen_penalty": ("seen_penalty", 1.0),
    "decision.inferred_seen_penalty": ("inferred_seen_penalty", 1.0),
    "decision.max_penalized_novelty": ("max_penalized_novelty", 0.4),
    "decision.shifted_distance_fraction": ("shifted_distance_fraction", 0.0),
    "decision.min_dissent_cost": ("min_dissent_cost", 0.2),
    "decision.max_known_distance_ratio": ("max_known_distance_ratio", 1.0),
    "decision.min_physics_score": ("min_physics_score", 1.0),
}
_RULE_COLUMNS = (
    *("constant", "margin", "agreement", "direction_cosine", "fine_retention", "coarse_retention"),
    *("order_margin", "has_two_classes", "seen_novelty", "is_partly_seen"),
)
_VERSION_1_RULES = (
    MarginStatistics(constant=-0.2, margin=1, seen_novelty=-0.35, is_partly_seen=-0.2),
    MarginStatistics(constant=-0.36, agreement=1),
    MarginStatistics(constant=-0.22, direction_cosine=1),
)
NO_HEALTHY_CLASS = -1


class ClassifierState(NamedTuple):
    """The stored attributes of a `TemplateClassifier`, in its order."""

    templates: TemplateModel
    scorer: Scorer
    mask: SpectralMask
    healthy_index: int | None
    has_half_order: bool
    physics: PhysicsClassifier | None
    new_machine_scorer: Scorer | None


def pack_arrays(state: ClassifierState) -> Arrays:
    """Return the arrays of a classifier by stored key."""
    scorer = state.scorer
    tables = (
        (state.templates, _TEMPLATE_KEYS),
        (scorer.noise, _NOISE_KEYS),
        (state.mask, _MASK_KEYS),
    )
    values = {key: getattr(owner, name) for owner, keys in tables for key, name in keys.items()}
    values |= {key: getattr(scorer.parameters, name) for key, (name, _) in _DECISION_KEYS.items()}
    values |= {
        "decision.confidence_rules": _pack_rules(scorer.parameters.confidence_rules),
        "cost_weights": scorer.cost_weights,
        "telling": scorer.pair_factors,
        "reaches": scorer.class_spacings,
        "channel_count": scorer.layout.channel_count,
        "half_orders": state.has_half_order,
        "healthy": NO_HEALTHY_CLASS if state.healthy_index is None else state.healthy_index,
        "physics.coefficients": state.physics and state.physics.coefficients,
        "physics.max_evidence": state.physics and state.physics.max_evidence,
        "nuisance_directions": state.scorer.nuisance_directions,
    }
    if state.new_machine_scorer:
        values["new_machine.cost_weights"] = state.new_machine_scorer.cost_weights
        values["new_machine.cost_scale"] = state.new_machine_scorer.parameters.cost_scale
    return {key: np.asarray(value) for key, value in values.items() if value is not None}


def unpack_arrays(arrays: Arrays, *, version: int) -> ClassifierState:
    """Rebuild a classifier's attributes from the arrays of any method version."""
    if version == 1:
        arrays = _migrate_version_1(arrays)
    noise = NoiseModel(**{name: arrays[key] for key, name in _NOISE_KEYS.items()})
    layout = get_layout(int(arrays["channel_count"]))
    if len(noise.weights) < layout.block_count:
        layout = get_layout(layout.channel_count, has_details=False)
    rules = tuple(
        MarginStatistics(**dict(zip(_RULE_COLUMNS, row, strict=False)))
        for row in arrays["decision.confidence_rules"].tolist()
    )
    parameters = DecisionParameters(
        confidence_rules=rules,
        **{name: float(arrays[key]) for key, (name, _) in _DECISION_KEYS.items()},
    )
    pair_factors, spacings = arrays.get("telling"), arrays["reaches"]
    scorer = Scorer(layout, noise, arrays["cost_weights"], pair_factors, spacings, parameters)
    scorer = replace(scorer, nuisance_directions=arrays.get("nuisance_directions"))
    physics = new_machine_scorer = None
    if "physics.coefficients" in arrays:
        physics = PhysicsClassifier(arrays["physics.coefficients"], arrays["physics.max_evidence"])
    if "new_machine.cost_weights" in arrays:
        new_machine_scorer = replace(
            scorer,
            cost_weights=arrays["new_machine.cost_weights"],
            parameters=replace(parameters, cost_scale=float(arrays["new_machine.cost_scale"])),
        )
    healthy_index = int(arrays["healthy"])
    return ClassifierState(
        TemplateModel(**{name: arrays[key] for key, name in _TEMPLATE_KEYS.items()}),
        scorer,
        SpectralMask(**{name: arrays[key] for key, name in _MASK_KEYS.items()}),
        None if healthy_index == NO_HEALTHY_CLASS else healthy_index,
        bool(arrays["half_orders"]),
        physics,
        new_machine_scorer,
    )


def _pack_rules(rules: tuple[MarginStatistics, ...]) -> FloatArray:
    return np.array([[getattr(rule, name) for name in _RULE_COLUMNS] for rule in rules], float)


def _migrate_version_1(arrays: Arrays) -> Arrays:
    """Express a version-1 model, which has no detail groups and one set of weights."""
    migrated = dict(arrays) | {key: np.array(value) for key, (_, value) in _DECISION_KEYS.items()}
    migrated["decision.confidence_rules"] = _pack_rules(_VERSION_1_RULES)
    migrated["cost_weights"] = arrays["weights"]
    # Each of several channels adds 17 blocks to those of a single channel.
    extra_blocks = len(arrays["weights"]) - get_layout(1, has_details=False).block_count
    migrated["channel_count"] = np.array(max(extra_blocks // 17, 1))
    if len(arrays["telling"]) == 1:
        del migrated["telling"]
    return migrated
