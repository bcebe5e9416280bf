"""The level check: `high_vibration`, and which levels could not be checked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.changes import get_comparable_channels
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.integration import count_integrations
from shaftwise.features.level_checks import (
    LevelCheck,
    compute_level_checks,
    covers_standard_band,
    select_limit_channels,
)
from shaftwise.features.levels import compute_band_spectrum, compute_channel_levels, find_transient
from shaftwise.features.validation import SKI_SLOPE
from shaftwise.rules.finding import Finding, Mark
from shaftwise.units import CASING_QUANTITIES, MOTION_QUANTITIES, format_unit, get_quantity

LIMIT_REACHED = Message(
    "limit_reached",
    "Channel {channel} is at {value:.3g} {unit}, which has reached the {limit_name} level of "
    "{limit:.3g} ({source}).",
)
TRANSIENT_LEVEL = Message(
    "transient_level",
    "That is the highest level over {duration_s:.2g} s, and the rest of the recording is lower.",
)
LARGEST_LINE = Message("largest_line", "The largest line is at {hz:.4g} Hz.")
LARGEST_ORDER = Message("largest_order", "The largest line is at {hz:.4g} Hz ({order:.3g}x).")
UNIT_REQUIRED = Message(
    "unit_required",
    "The level of channel {channel} was not checked: it has no unit of acceleration, velocity or "
    "displacement. Set `unit`, `sensitivity`, `alert` or `baseline`.",
    "incomplete",
)
LIMIT_REQUIRED = Message(
    "limit_required",
    "The level of channel {channel} was not checked: no standard limit applies to it. Set "
    "`alert` or `baseline`.",
    "incomplete",
)
LIMIT_NOT_APPLICABLE = Message(
    "limit_not_applicable",
    "The limit of {limit} was not checked: no channel measures that quantity or can be "
    "integrated to it. Check `unit`, or give the limit in the sensor's quantity.",
    "incomplete",
)
BAND_INSUFFICIENT = Message(
    "band_insufficient",
    "The velocity of channel {channel} was not fully checked: the recording does not resolve 1x "
    "to {order_count}x. Record for longer, or at a higher sampling rate.",
    "incomplete",
)
BAND_NOT_STANDARD = Message(
    "band_not_standard",
    "No severity zone is given: the velocity was measured from {low_hz:.3g} to {high_hz:.4g} Hz, "
    "which is not the standard's band.",
)

# Rotor faults show at these multiples of the shaft speed, so the band must include them.
MIN_BAND_ORDER_COUNT = 5
# A fault with less than this fraction of the overall level's severity does not explain it.
MIN_EXPLAINED_FRACTION = 0.35


def apply_level_checks(features: FeatureSet, findings: Sequence[Finding]) -> list[Finding]:
    """Attribute each exceeded limit to a finding, or report it as `high_vibration`.

    Args:
        features: The features of one segment.
        findings: The rules' findings, the most severe first.

    Returns:
        The findings, where one that explains a level has at least that level's severity. The most
        severe unexplained level is appended as a finding.
    """
    results = list(findings)
    exceeded = [check for check in compute_level_checks(features) if check.is_exceeded]
    explained_indices: set[int] = set()
    unexplained: list[LevelCheck] = []
    for check in sorted(exceeded, key=lambda check: -check.severity):
        index = next((i for i, item in enumerate(findings) if _explains_level(item, check)), None)
        if index is None:
            unexplained.append(check)
        elif index not in explained_indices:
            explained_indices.add(index)
            results[index] = replace(
                findings[index],
                severity=max(findings[index].severity, check.severity),
                details=(*findings[index].details, *_describe_level(features, check)),
            )
    if unexplained:
        results.append(_create_high_vibration_finding(features, unexplained[0]))
    return results


def check_level_coverage(features: FeatureSet) -> Iterator[Diagnostic]:
    """Yield what kept a level from being checked, or from getting a zone."""
    checks = compute_level_checks(features)
    yield from (check.diagnostic for check in checks if check.diagnostic)
    for limit in (*features.machine.alert_limits, *features.machine.danger_limits):
        if not select_limit_channels(features, limit):
            yield LIMIT_NOT_APPLICABLE(limit=str(limit))
    checked_channels = {check.channel for check in checks} | set(get_comparable_channels(features))
    for channel in features.vibration_channels:
        quantity = get_quantity(features.units[channel])
        if quantity in CASING_QUANTITIES:
            yield from _check_band(features, channel)
        elif channel not in checked_channels:
            yield (LIMIT_REQUIRED if quantity in MOTION_QUANTITIES else UNIT_REQUIRED)(
                channel=channel
            )


def _check_band(features: FeatureSet, channel: str) -> Iterator[Diagnostic]:
    levels = compute_channel_levels(features, channel)
    has_ski_slope = channel in features.validation.get_channels(SKI_SLOPE.code)
    if has_ski_slope or covers_standard_band(features, levels):
        return
    shaft_hz = (features.rpm or 0) / 60
    low_hz, high_hz = levels.band_hz or (0, 0)
    if levels.band_hz and low_hz <= shaft_hz <= features.recording.fs / 2 / MIN_BAND_ORDER_COUNT:
        if any(check.source == "standard" for check in compute_level_checks(features)):
            yield BAND_NOT_STANDARD(low_hz=low_hz, high_hz=high_hz)
    else:
        yield BAND_INSUFFICIENT(channel=channel, order_count=MIN_BAND_ORDER_COUNT)


def _explains_level(finding: Finding, check: LevelCheck) -> bool:
    if check.channel not in finding.channels:
        return False
    if get_quantity(check.unit) not in ("velocity", "displacement"):
        return True
    is_comparable = finding.severity >= MIN_EXPLAINED_FRACTION * min(check.severity, 1)
    return finding.domain == "spectrum" and (is_comparable or check.source == "user")


def _describe_level(features: FeatureSet, check: LevelCheck) -> Iterator[Diagnostic]:
    is_danger = check.danger is not None and check.value >= check.danger
    yield LIMIT_REACHED(
        channel=check.channel,
        value=check.value,
        unit=f"{format_unit(check.unit)} {check.convention.name}".lstrip(),
        limit_name="danger" if is_danger else "alert",
        limit=check.danger if is_danger else check.threshold,
        source="as set" if check.source == "user" else check.name,
    )
    is_band_velocity = get_quantity(check.unit) == "velocity" and check.frequency_hz is None
    if is_band_velocity and (transient := find_transient(features, check.channel)):
        yield TRANSIENT_LEVEL(duration_s=transient.duration_s)


def _create_high_vibration_finding(features: FeatureSet, check: LevelCheck) -> Finding:
    details, marks = list(_describe_level(features, check)), []
    spectrum = None
    if check.unit and count_integrations(features.units[check.channel], check.unit):
        spectrum = compute_band_spectrum(features, check.channel, check.unit)
    spectrum = spectrum or features.get_spectrum(check.channel)
    largest_hz = check.frequency_hz or spectrum.step * float(spectrum.amplitudes.argmax())
    for hz in features.get_spectrum(check.channel).find_peaks().frequencies.tolist():
        if abs(hz - largest_hz) <= spectrum.step:
            order = hz / features.shaft_hz if features.shaft_hz else None
            details.append(LARGEST_ORDER(hz=hz, order=order) if order else LARGEST_LINE(hz=hz))
            marks.append(Mark(order, hz, f"{order:.3g}x" if order else f"{hz:.4g} Hz"))
            break
    return Finding(
        fault="high_vibration",
        component="machine",
        channels=(check.channel,),
        value=check.value,
        threshold=check.threshold,
        unit=check.unit,
        severity=check.severity,
        details=tuple(details),
        action="No rule identifies the cause. Identify the largest lines in the spectrum, and "
        "check the mounting, the process conditions and nearby machines.",
        marks=tuple(marks),
    )
