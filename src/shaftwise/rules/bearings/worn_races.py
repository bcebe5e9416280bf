"""A worn race gives no sharp impacts, and shows in the velocity spectrum itself."""

from collections.abc import Collection, Iterator

import numpy as np

from shaftwise.dsp.mains import compute_mains_offset
from shaftwise.features.bearing_evidence import select_envelope_channels
from shaftwise.features.bearing_levels import LINE_HARMONICS, measure_velocity_lines
from shaftwise.features.bearing_parameters import DEFAULT_PARAMETERS, DEFAULT_SEVERITY_PARAMETERS
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.impact_sources import ExpectedRate, list_expected_rates
from shaftwise.features.integration import get_conversion_gain
from shaftwise.machine.bearing import DEFECT_LABELS
from shaftwise.rules.bearings import messages
from shaftwise.rules.bearings.findings import choose_action, format_component
from shaftwise.rules.bearings.severity import assess_damage
from shaftwise.rules.finding import Finding, Mark


def find_worn_races(features: FeatureSet, *, known_faults: Collection[str]) -> Iterator[Finding]:
    """Yield a finding for each race, other than `known_faults`, that has large velocity lines."""
    if not features.speed.is_measured:
        return
    for rate in list_expected_rates(features.machine.bearings):
        if rate.defect in ("outer_race", "inner_race") and rate.defect not in known_faults:
            for channel in select_envelope_channels(features):
                yield from _evaluate_rate(features, channel, rate)


def _evaluate_rate(features: FeatureSet, channel: str, rate: ExpectedRate) -> Iterator[Finding]:
    assert features.shaft_hz
    shaft_hz, threshold = features.shaft_hz, DEFAULT_SEVERITY_PARAMETERS.velocity_line_mm_s
    spectrum = features.get_steady_spectrum(channel)
    gain = get_conversion_gain(features.units[channel], "mm/s", rate.order * shaft_hz)
    limits = rate.order * (1 + DEFAULT_PARAMETERS.race_slip * np.array([-1, 1]))
    start, stop = np.rint(limits * shaft_hz / spectrum.step).astype(int)
    if gain is None or gain * spectrum.amplitudes[start : stop + 1].max(initial=0) < threshold:
        return
    peaks = spectrum.find_peaks()
    orders = peaks.frequencies / shaft_hz
    for order in orders[(orders > limits[0]) & (orders < limits[1])].tolist():
        lines = measure_velocity_lines(features, channel, order)
        if lines is None or lines[0] < threshold or not lines[1] or _is_explained(features, order):
            continue
        rms_mm_s, label = float(np.linalg.norm(lines)), DEFECT_LABELS[rate.defect]
        damage = assess_damage(features, channel, order=order, strength=rms_mm_s / threshold)
        match = messages.RATE_MATCH(
            part=messages.PART_NAMES[rate.defect], label=label, order=rate.order
        )
        yield Finding(
            fault=rate.defect,
            component=format_component(rate.bearing),
            channels=(channel,),
            value=rms_mm_s,
            threshold=threshold,
            unit="mm/s",
            severity=damage.severity,
            details=(messages.VELOCITY_LINES(rms_mm_s=rms_mm_s, order=order), match),
            action=choose_action(damage),
            marks=tuple(
                Mark(k * order, k * order * shaft_hz, label if k == 1 else f"{k} × {label}")
                for k in LINE_HARMONICS[lines > 0].tolist()
            ),
        )


def _is_explained(features: FeatureSet, order: float) -> bool:
    """Whether the shaft, the mains or a stated part accounts for a line."""
    assert features.shaft_hz
    hz, machine = order * features.shaft_hz, features.machine
    error_hz = max(features.steady_spectrum.step, features.speed.tolerance * hz)
    shaft_offset_hz = abs(2 * order - round(2 * order)) / 2 * features.shaft_hz
    if min(shaft_offset_hz, float(compute_mains_offset(hz, machine.line_hz))) < error_hz:
        return True
    return any(
        abs(line.hz - hz) < error_hz + line.tolerance * hz
        for line in machine.get_explained_lines(60 * features.shaft_hz, max_hz=1.1 * hz)
    )
