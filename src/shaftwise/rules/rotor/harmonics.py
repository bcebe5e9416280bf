"""The harmonic patterns of an abrupt change in stiffness, and their separation from runout."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shaftwise.features.shaft_waveform import ShaftWaveform
from shaftwise.rules.rotor.subsynchronous import has_impacts
from shaftwise.rules.rotor.thresholds import THRESHOLDS


class Evidence(NamedTuple):
    """A measure, and the value from which it indicates a fault."""

    value: float
    threshold: float


def measure_casing_series(waveform: ShaftWaveform) -> Iterator[Evidence]:
    """Yield the measures of a long series of harmonics on a casing."""
    ratios = waveform.ratios * ~waveform.is_passing
    orders = [order for order in range(3, 11) if ratios[order] >= THRESHOLDS.min_series_ratio]
    # Multiples of one order are vane pass, and odd orders alone are an overloaded sensor.
    if math.gcd(*orders) == 1 and any(order % 2 == 0 for order in orders):
        for count, min_ratio in THRESHOLDS.casing_series_ratios:
            yield Evidence(waveform.get_series_ratio(count), min_ratio)


def measure_shaft_harmonics(waveform: ShaftWaveform, *, is_excessive: bool) -> Iterator[Evidence]:
    """Yield the measures of ringing, truncation, impacts and a corner that runout cannot explain.

    Args:
        waveform: The shaft's displacement.
        is_excessive: Whether its 1x exceeds a limit.
    """
    if (waveform.runout_fraction or 0) >= THRESHOLDS.min_runout_fraction:
        return
    second, third, fourth, fifth = waveform.ratios[2:6]
    # Without the largest, one strong harmonic cannot pass for a series.
    series_ratio = float(np.linalg.norm(np.sort((waveform.ratios * ~waveform.is_passing)[3:])[:-1]))
    if exceeds_runout(waveform, series_ratio):
        yield Evidence(series_ratio, THRESHOLDS.min_long_series_ratio)
    is_large = waveform.vibration.sensor == "probe" and exceeds_runout(waveform, second + third)
    if second + third < THRESHOLDS.min_impact_ratio and not is_large:
        return
    if is_truncated(waveform):
        yield Evidence(waveform.truncation, THRESHOLDS.min_truncation)
    min_second, min_third = THRESHOLDS.min_distorted_2x_3x
    if third >= min_third and exceeds_runout(waveform, second / 2):
        yield Evidence(second, min_second)
    if min(second, third) < THRESHOLDS.min_adjacent_ratio * max(second, third):
        return
    higher_ratio, min_decay = _get_higher_ratio(waveform), THRESHOLDS.min_decay_ratio
    has_higher_orders = exceeds_runout(waveform, higher_ratio, THRESHOLDS.max_high_runout_um)
    if has_impacts(waveform) and (has_higher_orders or (is_large and third >= min_decay * second)):
        yield Evidence(abs(waveform.distortion.skewness), THRESHOLDS.min_impact_skewness)
    is_falling = 1.5 * second >= third and math.hypot(fourth, fifth) >= min_decay * third
    if has_higher_orders and is_falling and (is_flat(waveform) or is_excessive):
        yield Evidence(higher_ratio, THRESHOLDS.min_corner_ratio)
    # A scratch has equal harmonics at every order, where those of contact start large.
    if is_large and second + third >= series_ratio and exceeds_runout(waveform, higher_ratio):
        yield Evidence(series_ratio, THRESHOLDS.min_corner_ratio)


def is_truncated(waveform: ShaftWaveform) -> bool:
    """Test for a sine with one peak cut off. A small 2x alone has much the same shape."""
    # Runout does not take the exact shape of a flat top, so only its depth must exceed runout.
    if (depth := waveform.plateau_depth) >= THRESHOLDS.min_truncation:
        return exceeds_runout(waveform, depth)
    higher_ratio = _get_higher_ratio(waveform)
    return bool(
        higher_ratio >= THRESHOLDS.min_decay_ratio * waveform.ratios[2]
        and exceeds_runout(waveform, higher_ratio, THRESHOLDS.max_high_runout_um)
        and waveform.truncation >= THRESHOLDS.min_truncation
    )


def is_flat(waveform: ShaftWaveform) -> bool:
    """Test whether two probes show the motion other than 1x to be along one direction."""
    roundness = waveform.distortion.roundness
    return roundness is not None and roundness <= THRESHOLDS.max_flat_roundness


def exceeds_runout(
    waveform: ShaftWaveform, ratio: float, runout_um: float = THRESHOLDS.max_runout_um
) -> bool:
    """Test whether a fraction of 1x exceeds a probe track's runout. True for an unknown unit."""
    return waveform.vibration.sensor != "probe" or ratio * waveform.amplitudes[1] >= runout_um


def _get_higher_ratio(waveform: ShaftWaveform) -> float:
    """Return the root sum of squares of 3x to 12x, divided by 1x."""
    return float(np.linalg.norm(waveform.ratios[3:]))
