"""Unbalance: a dominant, steady 1x. Every rotor has some, so it is evaluated against a limit."""

from collections.abc import Iterator

from shaftwise.diagnostics import Message
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.level_checks import compute_level_checks
from shaftwise.features.shaft import ShaftVibration
from shaftwise.features.shaft_waveform import compute_shaft_waveform
from shaftwise.rules.rotor.patterns import (
    Pattern,
    format_amplitude,
    get_alert_limit,
    get_baseline_vibration,
)
from shaftwise.rules.rotor.thresholds import THRESHOLDS
from shaftwise.units import get_amplitude_convention

DOMINANT_1X = Message(
    "dominant_1x",
    "A steady 1x of {amplitude} is {fraction:.0%} of the low-frequency vibration. The limit from "
    "{source} is {limit}. A bent shaft, a soft support or a resonance looks the same.",
)
FORWARD_PRECESSION = Message("forward_precession", "It precesses forward.")
ASSUMES_FORWARD = Message(
    "assumes_forward",
    "This assumes forward precession, which needs two probes. Backward 1x can be an annular rub.",
)


def detect_unbalance(features: FeatureSet, vibration: ShaftVibration) -> Iterator[Pattern]:
    """Yield a dominant, steady 1x above a limit, unless it precesses backward.

    Backward 1x is unbalance between split critical speeds, or a full annular rub. It is left to
    the level check.
    """
    fraction = min(vibration.rms_1x / vibration.rms, 1)
    if fraction < THRESHOLDS.min_1x_fraction or not (limits := get_1x_limits(features, vibration)):
        return
    source, limit = min(limits.items(), key=lambda item: item[1])
    waveform = compute_shaft_waveform(features, vibration)
    if (amplitude := waveform.amplitudes[1]) < limit:
        return
    component = waveform.measure_component(1)
    has_direction = (component.roundness or 0) > THRESHOLDS.max_line_roundness
    is_steady = component.variation <= THRESHOLDS.max_1x_variation or features.speed.is_transient
    if not is_steady or (has_direction and component.is_forward is False):
        return
    details = [
        DOMINANT_1X(
            amplitude=format_amplitude(vibration, amplitude),
            fraction=fraction,
            source=source,
            limit=format_amplitude(vibration, limit),
        )
    ]
    if has_direction and component.is_forward:
        details.append(FORWARD_PRECESSION())
    elif component.is_forward is None and not vibration.is_casing:
        details.append(ASSUMES_FORWARD())
    factor = get_amplitude_convention(vibration.unit).peak_factor
    yield Pattern(
        "unbalance", factor * amplitude, factor * limit, tuple(details), (1,), unit=vibration.unit
    )


def get_1x_limits(features: FeatureSet, vibration: ShaftVibration) -> dict[str, float]:
    """Return the peak amplitudes from which 1x is excessive, by the name of their source."""
    limits = {}
    if alert := get_alert_limit(features, vibration):
        is_exceeded = any(
            check.is_exceeded and check.channel in vibration.channels
            for check in compute_level_checks(features)
        )
        # A 1x that dominates an excessive level is its cause, even if it is just under the limit.
        limits["the alert level"] = alert * (THRESHOLDS.min_1x_fraction if is_exceeded else 1)
    if features.baseline and (baseline := get_baseline_vibration(features, vibration)):
        # The force of an unbalance grows with the square of the speed, and velocity with the cube.
        speed_factor = max(vibration.shaft_hz / baseline.shaft_hz, 1) ** 3
        amplitude = compute_shaft_waveform(features.baseline, baseline).amplitudes[1]
        limits["the baseline"] = THRESHOLDS.min_pattern_growth * speed_factor * amplitude
    return limits
