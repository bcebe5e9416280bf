"""The rule for reciprocating machines: knocks, valve leaks and other changes in crank angle."""

from collections.abc import Iterator, Sequence

import numpy as np

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.crank_pattern import (
    HIGH_BAND,
    PARAMETERS,
    CrankCycles,
    CrankPattern,
    align_baseline,
    compute_crank_pattern,
    find_crank_cycles,
    get_bands_hz,
    get_crank_cycles,
    select_impact_channels,
)
from shaftwise.features.cylinder_pressure import IndicatorDiagram, compute_indicator_diagram
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.level_checks import MAX_ALERT_SEVERITY
from shaftwise.features.parameters import CHANGE_THRESHOLDS
from shaftwise.rules.finding import Finding
from shaftwise.rules.reciprocating import messages
from shaftwise.rules.reciprocating.events import (
    CrankDiagram,
    CrankEvent,
    find_knocks,
    find_leaks,
    measure_pattern_change,
    scale_to_speed,
)
from shaftwise.rules.reciprocating.parameters import THRESHOLDS
from shaftwise.rules.rule import Outcome, Skip
from shaftwise.units import format_unit


def evaluate_crank_angle(features: FeatureSet) -> Iterator[Outcome]:
    """Evaluate each channel's levels in crank angle, and yield the diagrams."""
    if indicator := compute_indicator_diagram(features):
        yield from _describe_indicator(features, indicator)
    channels = select_impact_channels(features)
    if not channels:
        yield Skip(messages.IMPACT_CHANNEL_REQUIRED())
    elif features.recording.fs < PARAMETERS.min_fs:
        yield Skip(messages.CRANK_BAND_TOO_NARROW(fs=PARAMETERS.min_fs))
    elif (cycles := get_crank_cycles(features)) is None:
        yield Skip(messages.CYCLE_NOT_FOUND())
    else:
        if cycles.origin == "arbitrary" and features.recording.tacho is None:
            yield messages.CYCLE_FROM_ENVELOPE(rpm=cycles.rpm, count=len(cycles.times_s))
        for channel in channels:
            yield from _evaluate_channel(features, channel, cycles, indicator)


def _describe_indicator(features: FeatureSet, indicator: IndicatorDiagram) -> Iterator[Outcome]:
    yield indicator
    if indicator.rod_load_n is None:
        yield messages.INDICATOR_NEEDS_GEOMETRY()
        return
    ends = {trace.end for trace in indicator.traces}
    has_mass = features.machine.cylinder and features.machine.cylinder.mass_kg
    if len(ends) == 1:
        yield messages.CYLINDER_END_UNMEASURED(end=next(iter(ends)))
    if not has_mass:
        yield messages.INERTIA_LOAD_OMITTED()
    elif len(ends) == 2 and not indicator.reversals_deg:
        yield messages.NO_ROD_REVERSAL()


def _evaluate_channel(
    features: FeatureSet, channel: str, cycles: CrankCycles, indicator: IndicatorDiagram | None
) -> Iterator[Outcome]:
    baseline_features, baseline_cycles = features.baseline, None
    if baseline_features and channel in baseline_features.recording.channels:
        baseline_cycles = _find_baseline_cycles(baseline_features, cycles.rpm)
        if baseline_cycles is None:
            yield messages.BASELINE_CYCLE_UNUSABLE(rpm=cycles.rpm)
    fs, baseline = features.recording.fs, None
    if baseline_features and baseline_cycles:
        fs = min(fs, baseline_features.recording.fs)
    pattern = compute_crank_pattern(features, channel, cycles, get_bands_hz(fs))
    if baseline_features and baseline_cycles:
        baseline = compute_crank_pattern(
            baseline_features, channel, baseline_cycles, pattern.bands_hz
        )
        baseline = align_baseline(pattern, scale_to_speed(baseline, pattern.rpm))
    # A cycle that was found in the envelope has events by construction.
    has_events = (pattern.typical >= THRESHOLDS.min_event_prominence * pattern.floor).any()
    if features.recording.tacho is not None and not has_events:
        yield messages.NO_CYCLE_EVENTS(channel=channel)
    knocks = find_knocks(pattern, baseline)
    events = (*knocks, *find_leaks(pattern, baseline, knocks))
    diagram = CrankDiagram(pattern, baseline, events, indicator)
    findings = [
        create_finding(diagram, confirmed)
        for kind, create_finding in (
            ("knock", _create_knock_finding),
            ("valve_leak", _create_leak_finding),
        )
        if (confirmed := [event for event in events if event.kind == kind and event.is_confirmed])
    ]
    if baseline is not None and not findings:
        findings += _evaluate_pattern_change(diagram, baseline)
    yield from findings
    if not findings:
        yield diagram
        yield from (_describe_suspect_event(pattern, event) for event in events)


def _find_baseline_cycles(baseline: FeatureSet, rpm: float) -> CrankCycles | None:
    """Return the baseline's cycles, if its bands and its speed allow a comparison."""
    if baseline.recording.fs < PARAMETERS.min_fs:
        return None
    cycles = get_crank_cycles(baseline)
    if not _is_near(cycles, rpm):
        # Without a stated speed, a double-acting cylinder can pass for one at twice the speed.
        cycles = find_crank_cycles(baseline, rpm)
    return cycles if _is_near(cycles, rpm) else None


def _is_near(cycles: CrankCycles | None, rpm: float) -> bool:
    return (
        cycles is not None and max(cycles.rpm / rpm, rpm / cycles.rpm) <= THRESHOLDS.max_speed_ratio
    )


def _create_knock_finding(diagram: CrankDiagram, knocks: Sequence[CrankEvent]) -> Finding:
    pattern, strongest = diagram.pattern, max(knocks, key=lambda knock: knock.value)
    level = max(knock.level for knock in knocks)
    message = messages.KNOCK_OVER_BASELINE if diagram.baseline else messages.KNOCK_OVER_VALVES
    details = [
        message(
            angles_deg=[knock.start_deg for knock in knocks],
            origin=messages.ORIGINS[pattern.origin],
            level=level,
            unit=_format_rms_unit(pattern),
            high_hz=pattern.bands_hz[0][1],
            ratio=strongest.value,
        )
    ]
    reversals_deg = diagram.indicator.reversals_deg if diagram.indicator else ()
    earliest, latest = THRESHOLDS.reversal_range_deg
    cycle_deg = pattern.events.shape[1]
    matched = [
        reversal
        for reversal in reversals_deg
        if any(
            (knock.start_deg - reversal - earliest) % cycle_deg <= latest - earliest
            for knock in knocks
        )
    ]
    if matched:
        details.append(messages.KNOCK_AT_REVERSAL(reversals_deg=matched))
    elif reversals_deg:
        details.append(messages.KNOCK_OFF_REVERSAL(reversals_deg=reversals_deg))
    valve_level = (diagram.baseline or pattern).events[HIGH_BAND].max()
    return Finding(
        fault="knock",
        component="crosshead pin or connecting-rod bearings" if matched else "running gear",
        channels=(pattern.channel,),
        value=strongest.value,
        threshold=strongest.threshold,
        severity=float(level / valve_level / THRESHOLDS.danger_knock_valve_ratio),
        details=tuple(details),
        action="Measure the clearances of the crosshead pin and the connecting-rod bearings, and "
        "check the piston nut and the rod's connection. Drain the suction for liquid.",
        domain="cycle",
        band_hz=pattern.bands_hz[0],
        figure_data=diagram,
    )


def _create_leak_finding(diagram: CrankDiagram, leaks: Sequence[CrankEvent]) -> Finding:
    pattern, leak = diagram.pattern, max(leaks, key=lambda event: event.value)
    details = [
        messages.LEAK_NOISE(
            start_deg=leak.start_deg,
            stop_deg=leak.stop_deg,
            origin=messages.ORIGINS[pattern.origin],
            level=leak.level,
            unit=_format_rms_unit(pattern),
            low_hz=pattern.bands_hz[1][0],
            ratio=leak.value,
            reference="the baseline's level" if diagram.baseline else "the cycle's own floor",
        )
    ]
    width_deg = (leak.stop_deg - leak.start_deg) % 360
    if pattern.origin == "tdc" and pattern.events.shape[1] == 360 and width_deg <= 300:
        # The head end's pressure is low from about 40° to 220°, and high for the rest.
        is_head_low = 40 <= (leak.start_deg + width_deg / 2) % 360 < 220
        head, crank = ("discharge", "suction") if is_head_low else ("suction", "discharge")
        details.append(messages.LEAK_CANDIDATES(head_valve=head, crank_valve=crank))
    if diagram.baseline is None:
        details.append(messages.LEAK_WITHOUT_BASELINE())
    return Finding(
        fault="valve_leak",
        component="cylinder valves",
        channels=(pattern.channel,),
        value=leak.value,
        threshold=leak.threshold,
        severity=float(leak.level / (diagram.baseline or pattern).events[HIGH_BAND].max()),
        details=tuple(details),
        action="Compare the temperatures of the valve covers: a leaking valve runs hot. Check the "
        "capacity and the pressure-volume diagram. Leaking piston rings sound alike.",
        domain="cycle",
        band_hz=pattern.bands_hz[1],
        figure_data=diagram,
    )


def _evaluate_pattern_change(diagram: CrankDiagram, baseline: CrankPattern) -> Iterator[Finding]:
    pattern = diagram.pattern
    if abs(pattern.rpm / baseline.rpm - 1) > CHANGE_THRESHOLDS.max_speed_difference:
        return
    changes = measure_pattern_change(pattern, baseline, max_gain=THRESHOLDS.gain_tolerance)
    shape_changes = measure_pattern_change(pattern, baseline, max_gain=np.inf)
    value, threshold = float(np.sqrt(np.mean(changes**2))), THRESHOLDS.pattern_change
    if value < threshold or np.sqrt(np.mean(shape_changes**2)) < THRESHOLDS.min_shape_change:
        return
    band, angle = np.unravel_index(np.abs(changes).argmax(), changes.shape)
    detail = messages.CYCLE_CHANGED(
        percent=100 * np.expm1(value),
        band=("low", "high")[band],
        ratio=float(pattern.typical[band, angle] / baseline.typical[band, angle]),
        angle_deg=float(angle),
        origin=messages.ORIGINS[pattern.origin],
    )
    yield Finding(
        fault="cycle_change",
        component="cylinder and running gear",
        channels=(pattern.channel,),
        value=value,
        threshold=threshold,
        severity=MAX_ALERT_SEVERITY * value / (value + 3 * threshold),
        details=(detail,),
        action="Check whether the load, the pressures or the sensor's position have changed. If "
        "not, check the valves, the rings and the drive.",
        domain="cycle",
        figure_data=diagram,
    )


def _describe_suspect_event(pattern: CrankPattern, event: CrankEvent) -> Diagnostic:
    message: Message = messages.SUSPECT_IMPACT if event.kind == "knock" else messages.SUSPECT_NOISE
    return message(
        channel=pattern.channel, angle_deg=event.start_deg, origin=messages.ORIGINS[pattern.origin]
    )


def _format_rms_unit(pattern: CrankPattern) -> str:
    return f"{format_unit(pattern.unit)} RMS".lstrip()
