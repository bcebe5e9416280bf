"""A fast test of whether a recording needs the general level limits, which take much longer."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import scipy.fft

from shaftwise.arrays import FloatArray
from shaftwise.machine.description import Machine
from shaftwise.machine.zones import PARAMETERS, select_zone_table
from shaftwise.recording import Recording
from shaftwise.units import get_conversion_factor, get_quantity

MIN_DECIMATED_FS = 2500.0
"""Means of consecutive samples at this rate retain 0.76 of an amplitude at 1000 Hz."""
SCREEN_FRACTION = 0.7
"""Of the danger limit. The margin covers that loss, and leakage at the edges of the band."""


def may_reach_danger_level(recording: Recording, levels_rms: Sequence[float]) -> bool:
    """Return whether any channel's velocity may be at the general danger limit.

    Args:
        recording: Finite samples.
        levels_rms: Each channel's RMS about its mean, in its own unit.
    """
    limit_mm_s = SCREEN_FRACTION * _get_danger_limit_mm_s()
    # The limit also applies to a line below the standard's band, so the widest band is used.
    low_hz = min(PARAMETERS.slow_band_hz[0], (recording.rpm or math.inf) / 60)
    for samples, unit, level in zip(recording.samples, recording.units, levels_rms, strict=True):
        quantity = get_quantity(unit)
        if unit and quantity == "velocity":
            if level * get_conversion_factor(unit, "mm/s") >= limit_mm_s:
                return True
        elif unit and quantity == "acceleration":
            limit = limit_mm_s / 1000 * get_conversion_factor("m/s^2", unit)
            # Integration divides every line in the band by at least 2 pi `low_hz`.
            if level >= 2 * math.pi * low_hz * limit and (
                _estimate_integral_rms(samples, recording.fs, low_hz) >= limit
            ):
                return True
    return False


@cache
def _get_danger_limit_mm_s() -> float:
    table = select_zone_table(Machine(), "casing_velocity", None)
    assert table is not None
    return table.danger


def _estimate_integral_rms(samples: FloatArray, fs: float, low_hz: float) -> float:
    """Return the RMS of a signal's integral, from about `low_hz` to at least 1000 Hz."""
    factor = max(int(fs // MIN_DECIMATED_FS), 1)
    count = len(samples) // factor
    sums = samples[: count * factor].reshape(count, factor) @ np.ones(factor, samples.dtype)
    sums -= sums.sum() / count
    length = scipy.fft.next_fast_len(count, real=True)
    bins = scipy.fft.rfft(sums, length, overwrite_x=True)
    bins *= _get_integration_gains(length, fs / factor, low_hz // 0.5 * 0.5)
    return math.sqrt(2 * np.vdot(bins, bins).real / (length * count)) / factor


@lru_cache(maxsize=16)
def _get_integration_gains(length: int, fs: float, low_hz: float) -> FloatArray:
    frequencies = scipy.fft.rfftfreq(length, 1 / fs)
    gains = np.zeros(len(frequencies), np.float32)
    first_bin = max(int(low_hz * length / fs), 1)
    gains[first_bin:] = 1 / (2 * np.pi * frequencies[first_bin:])
    return gains
