"""The frequencies of the electrical supply."""

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray

MAINS_FREQUENCIES_HZ = (50.0, 60.0)
MAINS_TOLERANCE = 0.001
"""The relative deviation of a public grid's frequency in normal operation."""


def compute_mains_offset(frequencies_hz: ArrayLike, line_hz: float | None = None) -> FloatArray:
    """Compute the distance in Hz from each frequency to the nearest multiple of the mains.

    Args:
        frequencies_hz: Frequencies of any shape.
        line_hz: The supply frequency. The default considers both 50 and 60 Hz.

    >>> compute_mains_offset([101.0, 119.5]).tolist()
    [1.0, 0.5]
    """
    frequencies = np.asarray(frequencies_hz, dtype=float)[..., np.newaxis]
    mains_hz = np.array([line_hz] if line_hz else MAINS_FREQUENCIES_HZ)
    return abs(frequencies - np.rint(frequencies / mains_hz) * mains_hz).min(axis=-1)
