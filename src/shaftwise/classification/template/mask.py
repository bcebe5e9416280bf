"""The spectral mask: the largest power that each band may have while the machine is healthy.

The features follow the noise floor, and no block can outweigh the others. One new line, which is
all that unbalance or a worn gear may add, therefore barely changes them. The mask detects it.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import ComplexArray, FloatArray, IntArray
from shaftwise.classification.conditions import SAME_SPEED_RATIO
from shaftwise.classification.template.feature_groups import LOW_ORDERS, PASSBAND
from shaftwise.classification.template.parameters import MASK_PARAMETERS
from shaftwise.classification.template.spectra import TINY

BANDS_PER_OCTAVE = 4
EDGES = PASSBAND * 2 ** (np.arange(-52, 1) / BANDS_PER_OCTAVE)
"""As fractions of the Nyquist frequency."""


class MaskComparison(NamedTuple):
    """A recording's band powers and their limits, both shaped (channels, bands).

    Attributes:
        channel_index: The channel of the band with the largest ratio of power to limit.
        band_index: The index of that band.
        excess_db: That ratio. It is negative if every band is within its limit.
    """

    powers: FloatArray
    limits: FloatArray
    channel_index: int
    band_index: int
    excess_db: float


class SpectralMask(NamedTuple):
    """The power limits at each healthy operating point.

    Attributes:
        limits: Shaped (operating points, channels, bands), in the model's units squared.
        log_rpms: The log speed of each operating point, or NaN if it is unknown.
    """

    limits: FloatArray
    log_rpms: FloatArray

    @classmethod
    def from_recordings(
        cls, band_powers: FloatArray, point_indices: IntArray, log_rpms: FloatArray
    ) -> SpectralMask:
        """Build the mask from the widened band powers of any number of healthy recordings."""
        members = [np.flatnonzero(point_indices == index) for index in np.unique(point_indices)]
        # Many recordings show the variation themselves, which replaces half of the margin.
        margins_db = [MASK_PARAMETERS.margin_db * (1 + len(rows) ** -0.5) / 2 for rows in members]
        limits = [
            band_powers[rows].max(axis=0) * 10 ** (margin_db / 10)
            for rows, margin_db in zip(members, margins_db, strict=True)
        ]
        return cls(np.array(limits), np.array([np.median(log_rpms[rows]) for rows in members]))

    def compare(self, bins: ComplexArray, *, fs: float, rpm: float | None) -> MaskComparison:
        """Compare a spectrum with the nearest operating points, and those of unknown speed."""
        offsets = math.log(rpm or math.nan) - self.log_rpms
        max_offset = np.fmin.reduce(abs(offsets)) + math.log(SAME_SPEED_RATIO)
        limits = np.maximum.reduce(
            [
                _extrapolate_limits(self.limits[index], offset)
                for index, offset in enumerate(offsets.tolist())
                if not abs(offset) > max_offset
            ]
        )
        powers = compute_band_powers(bins)
        # Below the lowest order that a fault excites, there is only the sensor's drift.
        is_compared = EDGES[1:] > LOW_ORDERS.edges[0] * (rpm or 0) / 30 / fs
        ratios = powers / limits * is_compared + TINY
        channel_index, band_index = divmod(int(ratios.argmax()), ratios.shape[1])
        excess_db = 10 * math.log10(ratios[channel_index, band_index])
        return MaskComparison(powers, limits, channel_index, band_index, excess_db)


def compute_band_powers(bins: ComplexArray, *, widened: bool = False) -> FloatArray:
    """Return the mean square in each band, shaped (channels, bands).

    Args:
        bins: An orthonormal FFT, shaped (windows, channels, bins).
        widened: Include the adjacent bands and an allowance for leakage, so that a healthy line may
            drift without exceeding a limit.
    """
    window_count, _, bin_count = bins.shape
    power = np.square(np.abs(bins)).sum(axis=0)
    sums = np.add.accumulate(power, axis=-1, dtype=float)
    starts, stops = _get_band_bins(bin_count, widened=widened)
    powers = sums[:, stops] - sums[:, starts]
    if widened:
        powers += MASK_PARAMETERS.leakage_fraction * sums[:, -1:] + TINY
    return powers / (window_count * bin_count)


@lru_cache(maxsize=16)
def _get_band_bins(bin_count: int, *, widened: bool) -> tuple[IntArray, IntArray]:
    edges = (EDGES * bin_count).astype(np.intp)
    if not widened:
        return edges[:-1], edges[1:]
    starts = np.r_[0, edges[:-2]] - MASK_PARAMETERS.guard_bins
    stops = np.r_[edges[2:], edges[-1]] + MASK_PARAMETERS.guard_bins
    return starts.clip(0), stops.clip(max=bin_count - 1)


def _extrapolate_limits(limits: FloatArray, log_speed_ratio: float) -> FloatArray:
    """Return the limits at another speed, where lines have moved and resonances have not."""
    if math.isnan(log_speed_ratio):
        return limits
    if shift := round(log_speed_ratio / math.log(2) * BANDS_PER_OCTAVE):
        shifts = np.arange(min(shift, 0), max(shift, 0) + 1)[:, np.newaxis]
        limits = limits.take(np.arange(limits.shape[1]) - shifts, axis=1, mode="clip").max(axis=1)
    fraction = min(abs(log_speed_ratio) / math.log(SAME_SPEED_RATIO), 1)
    margin = 10 ** (fraction * MASK_PARAMETERS.new_speed_margin_db / 10)
    return limits * (margin * math.exp(MASK_PARAMETERS.speed_exponent * max(log_speed_ratio, 0)))
