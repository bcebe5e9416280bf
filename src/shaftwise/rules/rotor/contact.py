"""Rub and looseness: a stiffness that changes abruptly within each revolution.

Both cause harmonics and subharmonics. A stator pushes the shaft inward, briefly and at an angle
that friction sets. A loose pedestal lifts along one vertical line, and its mass smooths the impact.
"""

import math
from collections.abc import Iterator

import numpy as np

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.shaft import MAX_ORDER, ShaftVibration
from shaftwise.features.shaft_waveform import ShaftWaveform, compute_shaft_waveform
from shaftwise.rules.rotor.harmonics import (
    Evidence,
    exceeds_runout,
    is_flat,
    is_truncated,
    measure_casing_series,
    measure_shaft_harmonics,
)
from shaftwise.rules.rotor.misalignment import detect_misalignment
from shaftwise.rules.rotor.patterns import Pattern, rank_faults
from shaftwise.rules.rotor.subsynchronous import (
    Subsynchronous,
    classify_subsynchronous,
    has_impacts,
    is_vertical,
)
from shaftwise.rules.rotor.thresholds import THRESHOLDS
from shaftwise.rules.rotor.unbalance import get_1x_limits

HALF_ORDERS, MIN_HALF_ORDER_COUNT = (0.5, 1.5, 2.5, 3.5, 4.5), 3
MAX_LISTED_HARMONICS, MIN_LISTED_RATIO = 5, 0.01

HARMONIC_RATIOS = Message("harmonic_ratios", "Relative to 1x, the harmonics are {harmonics}.")
HALF_ORDER_SERIES = Message("half_order_series", "Half-orders lie at {orders:g} times the speed.")
TRUNCATED_PEAK = Message(
    "truncated_peak",
    "The waveform is a sine with {fraction:.0%} of its peak cut off on one side. A probe beyond "
    "its linear range does that too.",
)
INWARD_IMPACTS = Message(
    "inward_impacts",
    "The shaft is pushed back from one side: its acceleration has a skewness of {skewness:.1f}.",
)
OUTWARD_IMPACTS = Message(
    "outward_impacts",
    "The acceleration has one-sided peaks that point outward, with a skewness of {skewness:.1f}.",
)
DISTORTION_DIRECTION = Message(
    "distortion_direction",
    "The motion other than 1x is along one line, {tilt_deg:.0f}° from the vertical.",
)
DISTORTION_FLAT = Message("distortion_flat", "The motion other than 1x is along one line.")


def detect_contact(features: FeatureSet, vibration: ShaftVibration) -> tuple[Pattern, ...]:
    """Return rub, looseness or both, from impacts, a series of harmonics or a subharmonic."""
    line = classify_subsynchronous(features, vibration)
    if line and line.origin in ("film", "film_or_contact") and line.ratio >= 1:
        # The film's own nonlinearity distorts a large whirl.
        return ()
    line = line if line and line.origin == "contact" else None
    half_orders = _find_half_orders(vibration)
    if not (line or half_orders) and (
        _is_nearly_sinusoidal(vibration) or detect_misalignment(features, vibration)
    ):
        return ()
    waveform = compute_shaft_waveform(features, vibration)
    evidence = [Evidence(line.ratio, line.threshold)] if line else []
    if half_orders:
        evidence.append(Evidence(len(half_orders), MIN_HALF_ORDER_COUNT))
    if vibration.is_casing:
        evidence += measure_casing_series(waveform)
    else:
        evidence += measure_shaft_harmonics(
            waveform, is_excessive=_is_1x_excessive(features, waveform)
        )
    best = max(evidence, key=lambda item: item.value / item.threshold, default=None)
    if best is None or best.value < best.threshold:
        return _detect_yielding_support(features, waveform)
    harmonics = _list_largest_harmonics(waveform)
    details = [
        *(line.details if line else ()),
        *_describe_waveform(waveform, harmonics, half_orders),
    ]
    orders = [1, *harmonics, *half_orders, *([line.order] if line else [])]
    faults = _rank_causes(waveform, line, half_orders)
    is_smooth = not (line or half_orders or has_impacts(waveform) or vibration.is_casing)
    if (
        is_smooth
        and waveform.ratios[2] >= THRESHOLDS.min_shaft_2x_ratio
        and not is_truncated(waveform)
    ):
        faults = (*faults, "misalignment")
    return rank_faults(faults, *best, details, orders)


def _is_nearly_sinusoidal(vibration: ShaftVibration) -> bool:
    """Test whether the harmonics are too small for any pattern, which avoids the resampling."""
    rms = float(vibration.spectrum.compute_rms(1.5, MAX_ORDER))
    return rms < MIN_LISTED_RATIO * vibration.rms_1x


def _find_half_orders(vibration: ShaftVibration) -> list[float]:
    min_amplitude = THRESHOLDS.min_half_order_ratio * math.sqrt(2) * vibration.rms_1x
    orders = [o for o in HALF_ORDERS if vibration.get_locked_amplitude(o) >= min_amplitude]
    return orders if len(orders) >= MIN_HALF_ORDER_COUNT else []


def _detect_yielding_support(features: FeatureSet, waveform: ShaftWaveform) -> tuple[Pattern, ...]:
    """Return looseness for an excessive 1x with a small 2x that is, or may be, vertical only."""
    vibration, ratio = waveform.vibration, float(waveform.ratios[2])
    if vibration.is_casing or not _is_1x_excessive(features, waveform):
        return ()
    is_pair = len(vibration.channels) == 2
    threshold = THRESHOLDS.min_yielding_2x_ratios[is_pair]
    if ratio < threshold or not exceeds_runout(waveform, ratio, THRESHOLDS.max_runout_um / 2):
        return ()
    if is_pair and not is_vertical(waveform):
        return ()
    details, rank = tuple(_describe_waveform(waveform, [2], [])), 0 if is_pair else 1
    return (Pattern("looseness", ratio, threshold, details, (1, 2), rank, ("unbalance",)),)


def _rank_causes(
    waveform: ShaftWaveform, line: Subsynchronous | None, half_orders: list[float]
) -> tuple[str, ...]:
    """Return the faults that the direction and the sharpness of the distortion leave possible."""
    if waveform.vibration.is_casing:
        return ("rub", "looseness") if line and not half_orders else ("looseness",)
    skewness, roundness, tilt_deg = waveform.distortion
    is_inward = skewness >= THRESHOLDS.min_impact_skewness
    has_long_series = waveform.get_series_ratio(3) >= THRESHOLDS.min_ringing_ratio
    # The sign of the skewness means nothing if an impact rings, or a peak is cut off.
    is_rub_shaped = not half_orders and (has_long_series or is_truncated(waveform))
    is_outward = skewness <= -THRESHOLDS.min_impact_skewness and not is_rub_shaped
    has_large_subharmonic = line is not None and (
        line.ratio >= THRESHOLDS.min_rub_subharmonic_ratio or not half_orders
    )
    is_rub_likelier = is_inward or has_large_subharmonic or is_rub_shaped
    both = ("rub", "looseness") if is_rub_likelier and not is_outward else ("looseness", "rub")
    if roundness is None:
        return both
    is_line = roundness <= THRESHOLDS.max_line_roundness
    if is_vertical(waveform):
        is_exact = is_line and (tilt_deg or 0) <= THRESHOLDS.max_vertical_tilt_deg / 2
        if is_inward and not is_exact:
            return "rub", "looseness"
        is_wide = roundness > 2 * THRESHOLDS.max_line_roundness
        return (
            ("looseness", "rub")
            if is_inward or has_large_subharmonic or is_wide
            else ("looseness",)
        )
    if is_outward:
        return both
    if not is_flat(waveform) or (is_inward and not is_line):
        return ("rub",) if skewness > -THRESHOLDS.min_impact_skewness else ("rub", "looseness")
    return ("rub", "looseness") if tilt_deg is not None and not half_orders else both


def _is_1x_excessive(features: FeatureSet, waveform: ShaftWaveform) -> bool:
    limits = get_1x_limits(features, waveform.vibration)
    return bool(waveform.amplitudes[1] >= min(limits.values(), default=math.inf))


def _list_largest_harmonics(waveform: ShaftWaveform) -> list[int]:
    largest = 2 + np.argsort(-waveform.ratios[2:])[:MAX_LISTED_HARMONICS]
    return sorted(order for order in largest.tolist() if waveform.ratios[order] >= MIN_LISTED_RATIO)


def _describe_waveform(
    waveform: ShaftWaveform, harmonics: list[int], half_orders: list[float]
) -> Iterator[Diagnostic]:
    skewness, _, tilt_deg = waveform.distortion
    if not waveform.vibration.is_casing and is_truncated(waveform):
        yield TRUNCATED_PEAK(fraction=waveform.truncation)
    elif has_impacts(waveform):
        yield (INWARD_IMPACTS if skewness > 0 else OUTWARD_IMPACTS)(skewness=abs(skewness))
    if harmonics:
        yield HARMONIC_RATIOS(harmonics=[f"{o}x {waveform.ratios[o]:.0%}" for o in harmonics])
    if half_orders:
        yield HALF_ORDER_SERIES(orders=half_orders)
    if is_flat(waveform):
        yield DISTORTION_FLAT() if tilt_deg is None else DISTORTION_DIRECTION(tilt_deg=tilt_deg)
