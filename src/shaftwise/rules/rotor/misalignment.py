"""Misalignment: a coupling bends the shaft twice in each revolution."""

import math

import numpy as np

from shaftwise.diagnostics import Message
from shaftwise.dsp.mains import MAINS_FREQUENCIES_HZ
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.shaft import LOBE_BINS, LOCK_TOLERANCE_BINS, ShaftVibration
from shaftwise.features.shaft_waveform import ShaftWaveform, compute_shaft_waveform
from shaftwise.rules.rotor.patterns import Pattern, format_amplitude, rank_faults
from shaftwise.rules.rotor.thresholds import THRESHOLDS

# Beside a large subsynchronous line, 1x and 2x can both be mere runout.
MIN_2X_RMS_FRACTION = 0.25
MIN_MARKED_4X_RATIO = 0.05

DOMINANT_2X = Message(
    "dominant_2x", "2x is {amplitude}, or {ratio:.0%} of 1x. A cracked shaft also raises 2x."
)
RAISED_4X = Message("raised_4x", "4x is {ratio:.0%} of 1x.")
UNRESOLVED_2X = Message(
    "unresolved_2x",
    "The frequency resolution cannot separate 2x from {source} at {hz:.4g} Hz. Record for longer.",
)


@cached_feature
def detect_misalignment(features: FeatureSet, vibration: ShaftVibration) -> tuple[Pattern, ...]:
    """Return a 2x comparable to 1x that does not start a series of harmonics."""
    if vibration.compute_line_rms(2) < MIN_2X_RMS_FRACTION * vibration.rotor_rms:
        return ()
    waveform = compute_shaft_waveform(features, vibration)
    ratios = waveform.ratios
    threshold = _get_min_2x_ratio(waveform)
    if ratios[2] < threshold or not _is_2x_isolated(waveform):
        return ()
    amplitude = format_amplitude(vibration, waveform.amplitudes[2])
    details, orders = [DOMINANT_2X(amplitude=amplitude, ratio=ratios[2])], [1, 2]
    if ratios[4] >= MIN_MARKED_4X_RATIO:
        details.append(RAISED_4X(ratio=ratios[4]))
        orders.append(4)
    for source, order in _list_sources_near_2x(features, vibration):
        if _is_2x_from_source(vibration, order):
            return ()
        if abs(order - 2) < vibration.spectrum.step / 2:
            details.append(UNRESOLVED_2X(source=source, hz=order * vibration.shaft_hz))
    faults = ["misalignment"]
    has_3x = waveform.amplitudes[3] >= max(
        THRESHOLDS.max_high_runout_um, THRESHOLDS.min_adjacent_ratio * waveform.amplitudes[2]
    )
    if vibration.sensor == "probe" and len(vibration.channels) == 1 and has_3x:
        # One probe cannot show that the harmonics are vertical, as a loose pedestal's are.
        faults.append("looseness")
    return rank_faults(faults, ratios[2], threshold, details, orders)


def _get_min_2x_ratio(waveform: ShaftWaveform) -> float:
    """Return the threshold, which at a probe also keeps 2x above the runout."""
    if waveform.vibration.sensor != "probe":
        return THRESHOLDS.min_2x_ratio
    runout_ratio = THRESHOLDS.max_runout_um / max(waveform.amplitudes[1], 1e-9)
    threshold = max(THRESHOLDS.min_2x_ratio, runout_ratio)
    if waveform.ratios[2] >= 2 * THRESHOLDS.min_2x_to_3x * waveform.ratios[3]:
        return min(threshold, max(THRESHOLDS.min_shaft_2x_ratio, 1.5 * runout_ratio))
    return threshold


def _is_2x_isolated(waveform: ShaftWaveform) -> bool:
    """Test whether 2x leads the harmonics and favours even orders, as contact does not."""
    second, third, fourth, fifth = waveform.ratios[2:6]
    if waveform.vibration.is_casing:
        if waveform.get_series_ratio(5) >= THRESHOLDS.max_casing_series_to_2x * second:
            return False
        min_2x_to_3x = THRESHOLDS.min_casing_2x_to_3x
    elif second < 1 and third > fourth and fifth > THRESHOLDS.min_5x_to_2x * second:
        return False
    else:
        min_2x_to_3x = THRESHOLDS.min_2x_to_3x
    is_even = second >= min_2x_to_3x * third or fourth > third
    is_largest = second >= waveform.ratios[3:].max()
    return bool((is_largest and is_even) or (second >= 1 and (is_largest or is_even)))


def _list_sources_near_2x(
    features: FeatureSet, vibration: ShaftVibration
) -> list[tuple[str, float]]:
    """Return the name and order of the supply's and the drive train's lines near 2x."""
    machine, shaft_hz = features.machine, vibration.shaft_hz
    supply_hz = [machine.line_hz] if machine.line_hz else MAINS_FREQUENCIES_HZ
    sources = [("the electrical supply", n * hz / shaft_hz) for hz in supply_hz for n in (1, 2)]
    sources += [
        (line.name, line.order)
        for line in machine.get_explained_lines(60 * shaft_hz, max_hz=3 * shaft_hz)
        if line.kind != "twice_line"
    ]
    return [item for item in sources if abs(item[1] - 2) < LOBE_BINS * vibration.spectrum.step]


def _is_2x_from_source(vibration: ShaftVibration, source_order: float) -> bool:
    """Test whether the line near 2x is nearer to another source than to twice the shaft's 1x."""
    orders, step = vibration.lines.frequencies, vibration.spectrum.step
    nearby = orders[np.abs(orders - 2) < LOBE_BINS * step]
    if not len(nearby):
        return False
    shaft_offset = math.fabs(nearby[0] - 2 * (vibration.order_1x or 1))
    return shaft_offset > max(abs(nearby[0] - source_order), LOCK_TOLERANCE_BINS * step / 2)
