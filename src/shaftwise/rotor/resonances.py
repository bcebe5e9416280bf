"""Peaks of a tracked order in a run-up: resonances, and fixed tones that resemble them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.dsp.peaks import MIN_PEAK_CONTRAST, find_local_maxima
from shaftwise.results import Row
from shaftwise.rotor.conventions import compute_lag_deg

HALF_POWER = math.sqrt(0.5)
MIN_RELATIVE_HEIGHT = 0.1
# The smallest half-power width, as a fraction of the peak's speed and of a frame.
MIN_RELATIVE_WIDTH, MIN_WIDTH_FRAMES = 0.01, 0.6
# One mode lags by 90 degrees between its half-power points, and two close modes by 180.
PHASE_SHIFT_RANGE_DEG = (40.0, 270.0)
# Near a fixed tone, the tracked frequency varies by less than this fraction of the speed's change.
MAX_TONE_TRACKING_RATIO = 0.4


class Resonance(NamedTuple):
    """A resonance that one order passes through. For 1x this is a critical speed.

    Attributes:
        channel: The channel's name.
        rpm: The shaft speed at the peak. The natural frequency is `order` times this.
        peak: The peak amplitude, in the channel's unit.
        amplification: The amplification factor: `rpm` divided by the half-power width.
        lag_deg: The phase lag at the peak, or None without a keyphasor.
        order: The order that excites it.
    """

    channel: str
    rpm: float
    peak: float
    amplification: float
    lag_deg: float | None
    order: int = 1

    def to_dict(self) -> Row:
        """Return the attributes as built-in types."""
        return self._asdict()


class FixedTone(NamedTuple):
    """A tone of constant frequency that leaks into an order within `half_width_rpm` of `rpm`."""

    channel: str
    rpm: float
    peak: float
    half_width_rpm: float


def find_response_peaks(
    channel: str,
    phasors: ComplexArray,
    rpm: FloatArray,
    *,
    order: int,
    frame_revs: int,
    has_phase: bool,
) -> Iterator[Resonance | FixedTone]:
    """Yield the peaks of one order's response, largest first.

    Args:
        channel: The channel's name.
        phasors: The order's peak phasors, from frames that are one revolution apart.
        rpm: The speed in each frame.
        order: The tracked order.
        frame_revs: The length of a frame.
        has_phase: Whether the shaft angle comes from a tacho, so that phase shifts are valid.
    """
    if len(phasors) <= frame_revs:
        return
    amplitudes, frame_cycles = abs(phasors), order * frame_revs
    noise = np.median(abs(np.diff(phasors[:: frame_revs // 2])))
    maxima = find_local_maxima(amplitudes, threshold=MIN_RELATIVE_HEIGHT * float(amplitudes.max()))
    phase_turns = np.unwrap(np.angle(phasors)) / (2 * np.pi * order)
    apparent_rpm = rpm * (1 + np.gradient(phase_turns))
    # The half-power search is written out because scipy.signal.peak_widths measures from a peak's
    # prominence, and cannot exclude the flanks of larger peaks and tones.
    is_assigned = np.zeros(len(amplitudes), dtype=bool)
    for index in maxima[np.argsort(-amplitudes[maxima])]:
        if is_assigned[index]:
            continue
        in_passband = abs(rpm / rpm[index] - 1) < 1 / frame_cycles
        if _is_fixed_frequency(apparent_rpm[in_passband], rpm[in_passband], frame_cycles):
            tone_rpm = float(np.median(apparent_rpm[in_passband]))
            half_width_rpm = 2 * tone_rpm / frame_cycles
            yield FixedTone(channel, tone_rpm, float(amplitudes[index]), half_width_rpm)
            is_assigned |= abs(rpm - tone_rpm) < half_width_rpm
            continue
        below = np.flatnonzero(amplitudes < HALF_POWER * amplitudes[index])
        start = below[below < index].max(initial=-1)
        stop = below[below > index].min(initial=len(amplitudes))
        is_complete = start >= 0 and stop < len(amplitudes) and not is_assigned[start:stop].any()
        is_assigned[max(start, 0) : stop] = True
        is_wide = stop - start >= MIN_WIDTH_FRAMES * frame_revs
        if is_complete and is_wide and amplitudes[index] > MIN_PEAK_CONTRAST * noise:
            span = slice(start, stop + 1)
            if resonance := _measure_resonance(channel, phasors[span], rpm[span], has_phase):
                yield resonance._replace(order=order)


def _is_fixed_frequency(apparent_rpm: FloatArray, rpm: FloatArray, frame_cycles: int) -> bool:
    """Test whether a line keeps its frequency while the speed crosses a frame's pass band."""
    crosses_passband = np.ptp(rpm) > rpm.mean() / frame_cycles
    return bool(crosses_passband and apparent_rpm.std() < MAX_TONE_TRACKING_RATIO * rpm.std())


def _measure_resonance(
    channel: str, phasors: ComplexArray, rpm: FloatArray, has_phase: bool
) -> Resonance | None:
    """Measure a peak whose first and last points are just below half power."""
    amplitudes = abs(phasors)
    peak = float(amplitudes.max())
    start_rpm, stop_rpm = (
        float(np.interp(HALF_POWER * peak, amplitudes[pair], rpm[pair]))
        for pair in ([0, 1], [-1, -2])
    )
    # The centroid of the top 3% is less sensitive to noise than the maximum.
    weights = np.maximum(amplitudes - 0.97 * peak, 0)
    peak_rpm, width_rpm = float(weights @ rpm / weights.sum()), abs(stop_rpm - start_rpm)
    shift_deg = np.angle(phasors[:-1] * phasors[1:].conj(), deg=True).sum()
    shift_deg *= np.sign(stop_rpm - start_rpm)
    is_modal = not has_phase or PHASE_SHIFT_RANGE_DEG[0] < shift_deg < PHASE_SHIFT_RANGE_DEG[1]
    if width_rpm <= MIN_RELATIVE_WIDTH * peak_rpm or not is_modal:
        return None
    lag_deg = float(compute_lag_deg(phasors[abs(rpm - peak_rpm).argmin()])) if has_phase else None
    return Resonance(channel, peak_rpm, peak, peak_rpm / width_rpm, lag_deg)
