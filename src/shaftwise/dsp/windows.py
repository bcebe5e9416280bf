"""The Hann window and the edge taper."""

import math
from functools import lru_cache

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only

HANN_BANDWIDTH_BINS = 1.5
"""The equivalent noise bandwidth of the Hann window."""


@lru_cache(maxsize=8)
def get_hann_window(length: int, dtype: type | np.dtype = np.float64) -> FloatArray:
    """Return the periodic Hann window, cached and read-only. Its mean is 0.5.

    Equals `scipy.signal.windows.hann(length, sym=False)`. Importing `scipy.signal` would add 0.4 s
    to every command.
    """
    angles = np.arange(length, dtype=dtype) * (2 * math.pi / length)
    return make_read_only(0.5 - 0.5 * np.cos(angles))


def taper_edges(samples: FloatArray, taper_length: int) -> None:
    """Multiply both ends of the last axis by a raised-cosine ramp, in place.

    Args:
        samples: Writable array of shape (..., sample_count).
        taper_length: Samples in each ramp, limited to half of `sample_count`.
    """
    if taper_length := min(taper_length, samples.shape[-1] // 2):
        ramp = np.sin(np.linspace(0, np.pi / 2, taper_length)) ** 2
        samples[..., :taper_length] *= ramp
        samples[..., -taper_length:] *= ramp[::-1]
