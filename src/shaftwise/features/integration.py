"""Conversion of spectral amplitudes between acceleration, velocity and displacement."""

import math

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray
from shaftwise.units import MOTION_QUANTITIES, UNITS, get_quantity


def count_integrations(unit: str | None, target_unit: str | None) -> int | None:
    """Return how many integrations lead from one unit to another.

    Returns:
        A negative count for differentiation, and None unless both units measure motion.
    """
    source, target = get_quantity(unit), get_quantity(target_unit)
    if source not in MOTION_QUANTITIES or target not in MOTION_QUANTITIES:
        return None
    return MOTION_QUANTITIES.index(source) - MOTION_QUANTITIES.index(target)


def get_conversion_gain(
    unit: str | None, target_unit: str, frequencies_hz: ArrayLike
) -> FloatArray | None:
    """Return the factors that convert sine amplitudes from `unit` to `target_unit`.

    Returns:
        One factor per frequency, which is 0 at 0 Hz when integrating. None if `unit` is not a unit
        of motion, or if the conversion would differentiate.

    >>> get_conversion_gain("g", "mm/s", [50.0]).round(2)
    array([31.22])
    """
    integration_count = count_integrations(unit, target_unit)
    if unit is None or integration_count is None or integration_count < 0:
        return None
    angular_frequencies = 2 * math.pi * np.asarray(frequencies_hz, dtype=float)
    divisors = np.where(angular_frequencies > 0, angular_frequencies, math.inf) ** integration_count
    return UNITS[unit].si_factor / UNITS[target_unit].si_factor / divisors
