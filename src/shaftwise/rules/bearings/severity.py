"""The severity of a bearing defect: its damage measures over their danger levels."""

import math
from typing import NamedTuple

import numpy as np

from shaftwise.diagnostics import Diagnostic
from shaftwise.features.bearing_evidence import get_display_scale
from shaftwise.features.bearing_levels import (
    compute_band_envelope,
    measure_envelope_lines,
    measure_floor_rms,
    measure_velocity_lines,
)
from shaftwise.features.bearing_parameters import DEFAULT_SEVERITY_PARAMETERS as PARAMETERS
from shaftwise.features.changes import has_baseline_speed
from shaftwise.features.envelope_bank import MIN_EDGE_ORDERS
from shaftwise.features.feature_set import FeatureSet
from shaftwise.rules.bearings import messages

# Without a unit or a baseline, the evidence alone ranks a defect. It stays below this severity,
# and reaches half of it at this strength.
MAX_UNSCALED_SEVERITY, HALF_SEVERITY_STRENGTH = 0.8, 4.0


class Damage(NamedTuple):
    """A severity, of which 1 is the danger level, and the measurements behind it."""

    severity: float
    details: tuple[Diagnostic, ...]


def assess_damage(features: FeatureSet, channel: str, *, order: float, strength: float) -> Damage:
    """Grade a defect that impacts at `order` of `features.shaft_hz`."""
    assert features.shaft_hz
    severities, details = [], []
    low_hz = MIN_EDGE_ORDERS * features.shaft_hz
    if get_display_scale(features, channel)[1] == "g":
        levels = {
            "peak_g": compute_band_envelope(features, channel).impact_peak,
            "envelope_g": measure_envelope_lines(features, channel, order),
            "floor_g": measure_floor_rms(features, channel, low_hz),
        }
        limits = (PARAMETERS.danger_peak_g, PARAMETERS.danger_envelope_g, PARAMETERS.danger_floor_g)
        factor = get_speed_factor(features)
        severities.append(math.hypot(*np.divide(list(levels.values()), limits)) / factor)
        details.append(messages.DAMAGE_LEVELS(channel=channel, **levels))
    if (growth := measure_floor_growth(features, channel, low_hz)) is not None:
        severities.append(growth / PARAMETERS.danger_growth)
        details.append(messages.FLOOR_GROWTH(growth=growth))
    if not severities:
        severities.append(MAX_UNSCALED_SEVERITY * strength / (strength + HALF_SEVERITY_STRENGTH))
        details.append(messages.SEVERITY_UNSCALED())
    if (lines := measure_velocity_lines(features, channel, order)) is not None:
        rms_mm_s = float(np.linalg.norm(lines))
        severities.append(rms_mm_s / PARAMETERS.danger_velocity_mm_s)
        if rms_mm_s >= PARAMETERS.velocity_line_mm_s:
            details.append(messages.VELOCITY_LINES(rms_mm_s=rms_mm_s, order=order))
    return Damage(float(max(severities)), tuple(details))


def get_speed_factor(features: FeatureSet) -> float:
    """Return the factor, at most 1, by which the limits in g are lowered at this speed."""
    assert features.shaft_hz
    speed_ratio = min(60 * features.shaft_hz / PARAMETERS.reference_rpm, 1)
    return float(speed_ratio**PARAMETERS.speed_exponent)


def measure_floor_growth(features: FeatureSet, channel: str, low_hz: float) -> float | None:
    """Return the floor above `low_hz` over the baseline's, if the two can be compared."""
    baseline = features.baseline
    if baseline is None or channel not in baseline.recording.channels:
        return None
    if not has_baseline_speed(features, baseline):
        return None
    high_hz = min(features.recording.fs, baseline.recording.fs) / 2
    baseline_rms = measure_floor_rms(baseline, channel, low_hz, high_hz)
    return (
        measure_floor_rms(features, channel, low_hz, high_hz) / baseline_rms
        if baseline_rms
        else None
    )
