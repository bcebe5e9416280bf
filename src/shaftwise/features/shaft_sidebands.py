"""Recognition of a defect that turns with the shaft, whose lines resemble those of a knock."""

import math

import numpy as np

from shaftwise.features.envelope_lines import EnvelopeLines
from shaftwise.features.impact_family import SIDEBAND_HARMONIC_COUNT, find_divisor, measure_family

# A defect's sidebands can mislead the speed's estimate by this fraction.
MIN_SIDEBAND_SEARCH = 0.015
# A carrier and a spacing of its own must fit the lines better than one series by this ratio.
MIN_LATTICE_GAIN = 1.08
# Weaker neighbours of a carrier may be its aliases.
MIN_LINE_RATIO = 0.3
# The lines of a knock keep their positions to this many bins.
MIN_BLENDED_OFFSET = 0.2
BLENDED_MULTIPLES, BLENDED_PERIODS = np.arange(1, 21), range(3, 10)


def fit_sideband_spacing(lines: EnvelopeLines, carrier: float, tolerance: float) -> float | None:
    """Return the shaft's order from the sidebands of a non-synchronous carrier, if it has any.

    Near an integer order, a carrier's sidebands lie within a bin of the shaft's harmonics. They
    differ from a knock's harmonics in that no single spacing fits them all.
    """
    resolution = lines.bank.resolution
    spacings = np.arange(1 - tolerance, 1 + tolerance, resolution / 16)
    spacings = np.append(spacings, carrier / round(carrier))
    carriers = carrier * np.arange(SIDEBAND_HARMONIC_COUNT + 1)
    orders = carriers[:, None, None] + np.outer([-1, 1, -2, 2, -3, 3, -4, 4], spacings)
    totals = lines.contrasts[lines.bank.get_indices(orders)].sum(axis=(0, 1))
    best = int(totals.argmax())
    has_sidebands = lines.has_lines(orders[1:, :4, best]).mean() > 0.6
    carrier_contrast = lines.contrasts[lines.bank.get_indices(carriers[1:])].mean()
    sideband_contrast = lines.contrasts[lines.bank.get_indices(orders[1:, :2, best])].mean()
    has_sidebands &= sideband_contrast > MIN_LINE_RATIO * carrier_contrast
    is_distinct = totals[best] > MIN_LATTICE_GAIN * totals[-1]
    if not (has_sidebands and is_distinct):
        return None
    # Any harmonic of a gear that turns at 1/n of the shaft's speed has such neighbours too.
    divisor = find_divisor(measure_family(lines, carrier))
    if divisor and divisor > 1.5 * carrier:
        gear_order = carrier / divisor
        if abs(math.remainder(spacings[best], gear_order)) < resolution / 2:
            return None
    return float(spacings[best])


def find_blended_carrier(lines: EnvelopeLines, tolerance: float) -> float | None:
    """Return the rate of a moving defect whose lines are not resolved from shaft harmonics.

    A knock's harmonics are evenly spaced. A defect's blended lines lie a little beside those
    positions, in a pattern that repeats with each of its harmonics.
    """
    orders, contrasts = lines.peaks
    resolution = lines.bank.resolution
    if orders.size < BLENDED_MULTIPLES.size * 0.8:
        return None
    half_width = tolerance + MIN_SIDEBAND_SEARCH
    spacings = np.arange(1 - half_width, 1 + half_width, resolution / 32)
    series = lines.contrasts[lines.bank.get_indices(np.outer(spacings, BLENDED_MULTIPLES))]
    spacing = float(spacings[series.sum(axis=1).argmax()])
    offsets = (orders - spacing * BLENDED_MULTIPLES[:, None]) / resolution
    weights = contrasts * (np.abs(offsets) < 1.3)
    has_line = weights.any(axis=1)
    if has_line.mean() < 0.8:
        return None
    offsets = offsets[np.arange(len(offsets)), weights.argmax(axis=1)] * has_line
    # Each offset is taken from the mean of its neighbours, which removes any drift.
    zigzag = offsets[1:-1] - (offsets[:-2] + offsets[2:]) / 2
    covariances = [np.median(zigzag[period:] * zigzag[:-period]) for period in BLENDED_PERIODS]
    mismatches = [np.mean(np.abs(zigzag[period:] - zigzag[:-period])) for period in BLENDED_PERIODS]
    # One misplaced line can favour a longer period, so the shortest that fits is taken.
    best = int(np.argmax(np.array(mismatches) <= 1.5 * min(mismatches)))
    is_periodic = covariances[best] > max(MIN_BLENDED_OFFSET, 1.5 * float(mismatches[best])) ** 2
    # Beside a stationary source's harmonics, the lines between them are weak.
    period, levels = BLENDED_PERIODS[best], weights.max(axis=1)
    is_filled = np.quantile(levels, 0.25) > MIN_LINE_RATIO * levels[period - 1 :: period].mean()
    return period * spacing if is_periodic and is_filled and period > 3 else None
