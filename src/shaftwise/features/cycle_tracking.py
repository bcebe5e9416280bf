"""The cycles of a reciprocating machine without a crank marker, from its envelope.

The envelope of valve events and impacts repeats once per cycle, although their waveform does not.
"""

from dataclasses import dataclass

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.peaks import find_local_maxima


@dataclass(frozen=True)
class CycleTrackingParameters:
    """The thresholds of the period search and of the tracker."""

    stated_tolerance: float = 0.08
    """Derived: a nameplate speed is off by at most the motor's and the belt's slip."""
    min_correlation: float = 0.08
    """Fitted: the smallest autocorrelation, over its median, that counts as a cycle."""
    min_correlation_sigmas: float = 6.0
    """Derived: the same, in standard deviations of the autocorrelation of noise."""
    min_stated_fraction: float = 0.6
    """Fitted: the expected period is kept if its peak has this fraction of the highest one."""
    min_fundamental_fraction: float = 0.85
    """Fitted: a lag is a period if its peak has this fraction of the highest one."""
    max_step_fraction: float = 0.03
    """Derived: a flywheel holds the change of speed from one cycle to the next below this."""


PARAMETERS = CycleTrackingParameters()


def estimate_period(
    envelopes: FloatArray, *, lag_range: tuple[float, float], expected_lag: float | None = None
) -> float | None:
    """Estimate the period of envelopes from the sum of their autocorrelations.

    Args:
        envelopes: Standardized envelopes of shape (band_count, frame_count).
        lag_range: The shortest and the longest period to consider, in frames.
        expected_lag: The period that a stated speed implies, which is preferred if it fits.

    Returns:
        The period in frames, or None if the envelopes do not repeat.
    """
    from scipy import fft

    frame_count = envelopes.shape[1]
    lag_count = int(min(lag_range[1], 0.55 * frame_count)) + 2
    if lag_count <= max(lag_range[0], expected_lag or 0) + 2:
        return None
    length = fft.next_fast_len(frame_count + lag_count, real=True)
    power = np.square(np.abs(fft.rfft(envelopes, length))).sum(axis=0)
    correlation = fft.irfft(power, length)[:lag_count] / (frame_count - np.arange(lag_count))
    correlation = (correlation - np.median(correlation)) / max(correlation[0], 1e-30)
    noise = PARAMETERS.min_correlation_sigmas / np.sqrt(envelopes.size / 2)
    lags = find_local_maxima(correlation, threshold=max(PARAMETERS.min_correlation, noise))
    # The main lobe, before the first zero crossing, holds ripples but no period.
    lags = lags[lags >= max(lag_range[0], int(np.argmax(correlation <= 0)))]
    if not lags.size:
        return None
    heights = correlation[lags]
    if expected_lag:
        is_near = np.abs(lags / expected_lag - 1) <= PARAMETERS.stated_tolerance
        if (heights * is_near).max() >= PARAMETERS.min_stated_fraction * heights.max():
            return float(lags[np.argmax(heights * is_near)])
    first = lags[np.argmax(heights >= PARAMETERS.min_fundamental_fraction * heights.max())]
    return float(lags[np.argmax(heights * (lags <= first * (1 + PARAMETERS.stated_tolerance)))])


def track_cycles(envelopes: FloatArray, period: float) -> FloatArray:
    """Find the start of each cycle, by matching it with the mean of the cycles before it.

    Args:
        envelopes: Standardized envelopes of shape (band_count, frame_count).
        period: The approximate period in frames.

    Returns:
        The boundaries of the complete cycles, in frames. The first is 0.
    """
    frame_count, length = envelopes.shape[1], round(period)
    margin = max(round(PARAMETERS.max_step_fraction * period), 1)
    padded = np.pad(envelopes, ((0, 0), (0, length + 2 * margin)))
    starts = [0]
    template = envelopes[:, :length].copy()
    while (predicted := starts[-1] + round(period)) + length / 2 <= frame_count:
        window = padded[:, predicted - margin : predicted + margin + length]
        scores = sum(
            np.correlate(row, pattern) for row, pattern in zip(window, template, strict=True)
        )
        start = predicted - margin + int(np.argmax(scores))
        # Both follow a drifting speed, and average over about four cycles.
        period += (start - starts[-1] - period) / 4
        template += (padded[:, start : start + length] - template) / min(len(starts) + 1, 4)
        starts.append(start)
    boundaries = np.array([*starts, starts[-1] + period])
    return boundaries[boundaries <= frame_count]


def find_circular_shift(levels: FloatArray, reference: FloatArray, *, step: int = 1) -> int:
    """Find the rotation that aligns a crank-angle pattern with a healthy one.

    A fault adds events and seldom removes one, so an event that is missing from `levels` costs
    more than one that is new.

    Args:
        levels: Logarithmic levels of shape (band_count, angle_count), relative to their floor.
        reference: The healthy pattern, likewise.
        step: Only multiples of this shift are tried.

    Returns:
        The shift for `numpy.roll(levels, shift, axis=-1)`.
    """
    angle_count = levels.shape[-1]
    shifts = np.arange(0, angle_count, step)
    excess = (
        levels[:, (np.arange(angle_count) - shifts[:, None]) % angle_count] - reference[:, None]
    )
    costs = np.where(excess < 0, np.square(excess), 0.1 * np.square(excess)).sum(axis=(0, 2))
    return int(shifts[np.argmin(costs)])
