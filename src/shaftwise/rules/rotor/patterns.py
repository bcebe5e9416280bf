"""What the rotor rules share: which vibration is evaluated, and how a pattern becomes a finding."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.level_checks import (
    MAX_ALERT_SEVERITY,
    compute_level_checks,
    get_alert_amplitude,
    get_danger_amplitude,
)
from shaftwise.features.shaft import (
    ShaftVibration,
    compute_shaft_vibration,
    compute_shaft_vibrations,
)
from shaftwise.features.shaft_waveform import FRAME_REVS, compute_shaft_waveform
from shaftwise.rotor.snapshots import OrbitSnapshot
from shaftwise.rules.finding import Finding, Mark
from shaftwise.rules.rotor.thresholds import THRESHOLDS
from shaftwise.rules.rule import Outcome, Rule, Skip, require_revolutions
from shaftwise.units import format_unit, get_amplitude_convention

MIN_REVOLUTIONS = FRAME_REVS + 1
# The severity of a finding on a channel to which no limit applies.
DEFAULT_SEVERITY = 0.5
# Each step down the ranking of faults that share their evidence scales the severity by this.
RANK_FACTOR = 0.9

COMPONENTS_AND_ACTIONS = {
    "unbalance": ("rotor", "Check for deposits, erosion, lost parts and a bow, then balance."),
    "misalignment": ("coupling", "Check soft foot and pipe strain, and align the shafts when hot."),
    "rub": ("rotor", "Check seal and bearing clearances, thermal growth and the centreline."),
    "looseness": ("bearing support", "Check the hold-down bolts, the grout and the bearing's fit."),
    "oil_whirl": ("journal bearing", "Check the bearing's load and clearance, and the oil supply."),
    "oil_whip": (
        "journal bearing",
        "Reduce the speed until it stops. Check the bearing's load and clearance, and the seals.",
    ),
    "subsynchronous": (
        "rotor",
        "Record a run-up or change the load, to see whether the line follows the speed or the "
        "process. Compare it with belts, other shafts and nearby machines.",
    ),
    "fluid_excitation": ("flow path", "Check the operating point for stall, surge or low flow."),
}

ROTOR_UNIT_REQUIRED = Message(
    "rotor_unit_required",
    "The rotor rules skipped channel {channel}: it looks like acceleration, so they need `unit`, "
    "`sensitivity` or `baseline`.",
)
ROTOR_SPEED_UNCONFIRMED = Message(
    "rotor_speed_unconfirmed",
    "The rotor rules skipped channel {channel}: it has no line at the stated speed. Check `rpm`, "
    "or set `tacho`.",
)
SHAFT_SPEED_UNCONFIRMED = Message("shaft_without_1x", ROTOR_SPEED_UNCONFIRMED.template, "uncertain")
ROTOR_SPEED_AMBIGUOUS = Message(
    "rotor_speed_ambiguous",
    "The rotor rules skipped channel {channel}: 1/{divisor}x is larger than 1x, so the speed "
    "may be {rpm:.0f} rpm. Check `rpm`, or set `tacho`.",
    "uncertain",
)
PRECESSION_UNKNOWN = Message(
    "precession_unknown", "The direction of precession needs `probe_angles` and `rotation`."
)
SINGLE_PROBE_NEAR_LIMIT = Message(
    "single_probe_near_limit",
    "Channel {channel} is at {fraction:.0%} of the alert limit. One probe measures one direction, "
    "so the orbit may exceed the limit. Add the second probe.",
    "uncertain",
)
PATTERN_IN_BASELINE = Message(
    "pattern_in_baseline", "The pattern of {fault} on channel {channel} is also in the baseline."
)
PATTERN_GREW = Message(
    "pattern_grew", "The baseline has this pattern too, at less than half the level."
)
ALTERNATIVE_FAULTS = Message(
    "alternative_faults", "This recording cannot distinguish it from {faults}."
)
ASSUMES_ROTATING = Message("assumes_rotating", "This assumes a machine that does not reciprocate.")
SENSOR_ASSUMPTIONS = {
    "as_recorded": Message(
        "assumes_displacement", "The unit is unknown, so this assumes displacement or velocity."
    ),
    "unscaled": Message(
        "assumes_acceleration", "The unit is unknown, so this assumes acceleration."
    ),
}


class Pattern(NamedTuple):
    """The signature of a fault in one `ShaftVibration`.

    Attributes:
        fault: The fault's identifier.
        value: The measure that decided it.
        threshold: The value from which it is reported.
        details: The evidence.
        orders: The lines to mark.
        rank: 0 for the likeliest of the faults that share this evidence, then 1, and so on.
        alternatives: The other faults that share it.
        unit: The unit of `value`, or None for a ratio.
    """

    fault: str
    value: float
    threshold: float
    details: tuple[Diagnostic, ...]
    orders: tuple[float, ...]
    rank: int = 0
    alternatives: tuple[str, ...] = ()
    unit: str | None = None


type Detector = Callable[[FeatureSet, ShaftVibration], Iterable[Pattern]]


def create_rule(
    faults: tuple[str, ...],
    detect: Detector,
    *,
    superseded_by: tuple[str, ...] = (),
) -> Rule:
    """Create the rule that checks `faults`, and reports the patterns that `detect` finds."""

    def evaluate(features: FeatureSet) -> Iterator[Outcome]:
        vibrations, outcomes = select_significant_vibrations(features)
        yield from outcomes
        for vibration in vibrations:
            for pattern in detect(features, vibration):
                yield _compare_with_baseline(features, vibration, pattern, detect)

    return Rule(
        faults,
        evaluate,
        requires=(require_revolutions(MIN_REVOLUTIONS),),
        applies_to=lambda machine: not machine.is_reciprocating,
        superseded_by=superseded_by,
    )


def rank_faults(
    faults: Iterable[str],
    value: float,
    threshold: float,
    details: Iterable[Diagnostic],
    orders: Iterable[float],
) -> tuple[Pattern, ...]:
    """Return a pattern for each of several faults that share their evidence, likeliest first."""
    ranking, details, orders = tuple(faults), tuple(details), tuple(sorted(set(orders)))
    return tuple(
        Pattern(
            fault, value, threshold, details, orders, rank, ranking[:rank] + ranking[rank + 1 :]
        )
        for rank, fault in enumerate(ranking)
    )


@cached_feature
def select_significant_vibrations(
    features: FeatureSet,
) -> tuple[tuple[ShaftVibration, ...], tuple[Outcome, ...]]:
    """Select the vibrations that are large enough for their pattern to matter.

    Every healthy machine has every pattern at a low level, and passes the rules here.

    Returns:
        Those vibrations, and the reasons why others cannot be evaluated.
    """
    vibrations = compute_shaft_vibrations(features)
    max_unitless_rms = max((item.rms for item in vibrations if item.unit is None), default=0.0)
    selected: list[ShaftVibration] = []
    outcomes: list[Outcome] = []
    for vibration in vibrations:
        min_rms = _get_min_rms(features, vibration)
        if vibration.unit is None:
            min_rms = max(min_rms, THRESHOLDS.min_relative_rms * max_unitless_rms)
        if min_rms == math.inf:
            outcomes += [Skip(ROTOR_UNIT_REQUIRED(channel=name)) for name in vibration.channels]
        elif vibration.rms < min_rms or vibration.rotor_rms < min_rms:
            continue
        elif reason := _check_speed(features, vibration):
            outcomes += [Skip(replace(reason, channel=name)) for name in vibration.channels]
        elif not vibration.is_casing or _compute_coherent_rms(features, vibration) >= min_rms:
            selected.append(vibration)
            if len(vibration.channels) == 2 and features.machine.probes is None:
                outcomes.append(PRECESSION_UNKNOWN())
            outcomes += _check_single_probe(features, vibration)
    return tuple(selected), tuple(outcomes)


def get_baseline_vibration(
    features: FeatureSet, vibration: ShaftVibration
) -> ShaftVibration | None:
    """Return the baseline's vibration at the same channels, read in the same way."""
    baseline = features.baseline
    if baseline is None or baseline.revolution_count < MIN_REVOLUTIONS:
        return None
    if not set(vibration.channels) <= set(baseline.recording.channels):
        return None
    return compute_shaft_vibration(baseline, vibration.channels, vibration.sensor)


def get_alert_limit(features: FeatureSet, vibration: ShaftVibration) -> float | None:
    """Return the peak amplitude of 1x, in the vibration's unit, that reaches an alert limit."""
    amplitude = get_alert_amplitude(features, vibration.channels[0], vibration.shaft_hz)
    return amplitude and amplitude * _get_gain_1x(vibration)


def format_amplitude(vibration: ShaftVibration, peak: float) -> str:
    """Format a peak amplitude by the convention of the vibration's unit."""
    convention = get_amplitude_convention(vibration.unit)
    words = (f"{convention.peak_factor * peak:.3g}", format_unit(vibration.unit), convention.name)
    return " ".join(filter(None, words))


def _get_gain_1x(vibration: ShaftVibration) -> float:
    return float(vibration.compute_gains(np.ones(1))[0, 0])


def _get_min_rms(features: FeatureSet, vibration: ShaftVibration) -> float:
    """Return the RMS from which a vibration is evaluated, or infinity if it has no scale."""
    limits = [
        {
            "casing": THRESHOLDS.min_casing_rms_mm_s,
            "probe": THRESHOLDS.min_shaft_rms_um,
            "as_recorded": 0.0,
            "unscaled": math.inf,
        }[vibration.sensor]
    ]
    if alert := get_alert_limit(features, vibration):
        limits.append(THRESHOLDS.min_alert_fraction * alert / math.sqrt(2))
    if baseline := get_baseline_vibration(features, vibration):
        growth = THRESHOLDS.min_level_growth if vibration.unit else THRESHOLDS.min_pattern_growth
        limits.append(growth * baseline.rotor_rms)
    return min(limits)


def _compute_coherent_rms(features: FeatureSet, vibration: ShaftVibration) -> float:
    """Return the RMS of everything up to 1x, and of the harmonics that are not vane pass."""
    waveform = compute_shaft_waveform(features, vibration)
    harmonics = waveform.amplitudes[2:][~waveform.is_passing[2:]]
    up_to_1x = vibration.spectrum.compute_rms(vibration.min_order, 1 + vibration.lobe_width)
    return math.sqrt(up_to_1x**2 + harmonics @ harmonics / 2)


def _check_single_probe(features: FeatureSet, vibration: ShaftVibration) -> Iterator[Diagnostic]:
    """Yield a caution if the only probe passes, but the orbit's major axis might not."""
    if vibration.sensor != "probe" or len(features.recording.channels) > 1:
        return
    checks = compute_level_checks(features)
    # A user's limit is meant for the channel as it is, and a standard's for the larger probe.
    if len(checks) == 1 and checks[0].source != "user":
        fraction = checks[0].value / checks[0].threshold
        if THRESHOLDS.max_single_probe_fraction <= fraction < 1:
            yield SINGLE_PROBE_NEAR_LIMIT(channel=vibration.channels[0], fraction=fraction)


def _check_speed(features: FeatureSet, vibration: ShaftVibration) -> Diagnostic | None:
    """Return the reason why the orders of a vibration may be miscounted, if there is one."""
    speed = features.speed
    if not (speed.is_measured or vibration.order_1x):
        # A casing often has no visible 1x. A shaft that vibrates always has one.
        message = (
            SHAFT_SPEED_UNCONFIRMED if vibration.sensor == "probe" else ROTOR_SPEED_UNCONFIRMED
        )
        return message()
    if speed.status == "tacho":
        return None
    for divisor in (2, 3) if vibration.is_casing else (2,):
        if vibration.get_locked_amplitude(1 / divisor) >= math.sqrt(2) * vibration.rms_1x:
            skewness = compute_shaft_waveform(features, vibration).distortion.skewness
            # Impacts at the shaft are a fault at either speed.
            if vibration.is_casing or abs(skewness) < THRESHOLDS.min_impact_skewness:
                rpm = 60 * vibration.shaft_hz / divisor
                return ROTOR_SPEED_AMBIGUOUS(divisor=divisor, rpm=rpm)
    return None


def _compare_with_baseline(
    features: FeatureSet, vibration: ShaftVibration, pattern: Pattern, detect: Detector
) -> Finding | Diagnostic:
    """Withhold a pattern that the healthy machine has too, unless it has grown."""
    baseline = get_baseline_vibration(features, vibration)
    is_never_normal = pattern.fault in ("unbalance", "oil_whirl", "oil_whip")
    if baseline is None or features.baseline is None or is_never_normal:
        return _create_finding(features, vibration, pattern)
    baseline_strength = max(
        (
            item.value / item.threshold
            for item in detect(features.baseline, baseline)
            if item.fault == pattern.fault
        ),
        default=0.0,
    )
    if pattern.value / pattern.threshold >= THRESHOLDS.min_pattern_growth * baseline_strength:
        return _create_finding(features, vibration, pattern)
    if vibration.rms >= THRESHOLDS.min_level_growth * baseline.rms:
        pattern = pattern._replace(details=(*pattern.details, PATTERN_GREW()))
        return _create_finding(features, vibration, pattern)
    return PATTERN_IN_BASELINE(channel=vibration.channels[0], fault=pattern.fault.replace("_", " "))


def _create_finding(features: FeatureSet, vibration: ShaftVibration, pattern: Pattern) -> Finding:
    details = list(pattern.details)
    if pattern.alternatives:
        names = " or ".join(fault.replace("_", " ") for fault in pattern.alternatives)
        details.append(ALTERNATIVE_FAULTS(faults=names))
    if features.machine.machine_kind is None and len(vibration.channels) == 1:
        details.append(ASSUMES_ROTATING())
    if assumption := SENSOR_ASSUMPTIONS.get(vibration.sensor):
        details.append(assumption())
    severity = DEFAULT_SEVERITY
    if danger := get_danger_amplitude(features, vibration.channels[0], vibration.shaft_hz):
        rms = vibration.rms_1x if pattern.fault == "unbalance" else vibration.rotor_rms
        severity = math.sqrt(2) * rms / (danger * _get_gain_1x(vibration))
    component, action = COMPONENTS_AND_ACTIONS[pattern.fault]
    return Finding(
        fault=pattern.fault,
        component=component,
        channels=vibration.channels,
        value=float(pattern.value),
        threshold=float(pattern.threshold),
        unit=pattern.unit,
        # The level check raises this to the level's own severity, which alone decides on danger.
        severity=MAX_ALERT_SEVERITY * math.tanh(severity) * RANK_FACTOR**pattern.rank,
        details=tuple(details),
        action=action,
        marks=tuple(
            Mark(order, order * vibration.shaft_hz, f"{order:.3g}x") for order in pattern.orders
        ),
        figure_data=None if pattern.rank else _create_orbit_snapshot(features, vibration),
    )


@cached_feature
def _create_orbit_snapshot(features: FeatureSet, vibration: ShaftVibration) -> OrbitSnapshot | None:
    """Return the orbit of a pair of probes around its largest revolution."""
    waveform = compute_shaft_waveform(features, vibration)
    if waveform.probes is None:
        return None
    index = int(waveform.revolutions.var(axis=2).sum(axis=0).argmax())
    pair = features.recording.pick(vibration.channels)
    return OrbitSnapshot(pair, waveform.probes, waveform.motion, index)
