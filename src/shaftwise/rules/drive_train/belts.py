"""Belts, and unbalance of the shafts that belts and gears drive."""

import math
from collections.abc import Iterator

from shaftwise.diagnostics import Message
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.forcing_lines import get_line_sources
from shaftwise.rules.drive_train.line_levels import evaluate_source
from shaftwise.rules.drive_train.parameters import THRESHOLDS
from shaftwise.rules.rule import Outcome, Skip

BELT_HARMONICS = Message(
    "belt_harmonics",
    "A worn, loose or mismatched belt strikes the pulleys at its own rate and its harmonics.",
)
BELT_LENGTH_REQUIRED = Message(
    "belt_length_required", "The {component} was not checked: `belt` has no 'length'."
)
OTHER_SHAFT_UNBALANCE = Message(
    "other_shaft_unbalance",
    "The line is at that shaft's speed, not the measured shaft's. An eccentric pulley or a bent "
    "shaft looks the same.",
)


def evaluate_belts(features: FeatureSet) -> Iterator[Outcome]:
    """Report a belt whose first four harmonics are high."""
    for belt in features.machine.drive_train.belts:
        if belt.length is None:
            yield Skip(BELT_LENGTH_REQUIRED(component=belt.label))
    for source in get_line_sources(features):
        if source.kind == "belt":
            yield from evaluate_source(
                features,
                source,
                alert_fraction=THRESHOLDS.abnormal_line_fraction,
                label="belt",
                explanation=BELT_HARMONICS(),
                fault="belt",
                action="Inspect the belts for cracks and flat spots, and check their tension and "
                "the pulleys' wear and alignment. Replace belts as a matched set.",
            )


def evaluate_other_shafts(features: FeatureSet) -> Iterator[Outcome]:
    """Report a high 1x of a shaft that turns at another speed than the measured one."""
    for source in get_line_sources(features):
        if source.kind == "shaft" and not math.isclose(source.order, 1):
            yield from evaluate_source(
                features,
                source,
                alert_fraction=THRESHOLDS.normal_line_fraction,
                label=source.name,
                explanation=OTHER_SHAFT_UNBALANCE(),
                max_harmonic=1,
                fault="unbalance",
                action=f"Measure at the bearings of the {source.component}. Clean its rotor, "
                "check its runout, and then balance it.",
            )
