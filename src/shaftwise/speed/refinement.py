"""Refinement of a stated shaft speed from the harmonic series near it.

The constants and results of this module define the order features of format-1 models.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.speed.harmonic_series import (
    CLEAR_LINE,
    MATCH_STANDARD_ERRORS,
    MAX_ORDER,
    STRONG_LINE,
    HarmonicSeries,
    SpectralLines,
    find_lines,
    find_series,
    fit_series,
)

MAX_STATED_ERROR, SEARCH_HALF_WIDTH = 0.09, 0.105
"""A stated speed that is 8% low is 8.7% from the true one, which also fluctuates."""
EDGE_PENALTY = 0.5
MIN_SCORE = 3.0
"""Noise reaches this score in under one spectrum of a thousand."""
MIN_NON_MAINS_SCORE = 0.5
MAX_RELATIVE_ERROR = 0.007
"""A series with a larger standard error refines only a speed that is twice as far from it."""
CONCLUSIVE_SCORE = 10.0
"""No alternative is sought for a series with this score."""
MIN_BINS_PER_ORDER = 5
"""With fewer bins, the harmonics' main lobes leave no noise floor between them."""
BINS_PER_ORDER = 100
"""Narrower bins would split the lines of a fluctuating speed."""
MAX_FRAME_COUNT = 8
OTHER_SOURCE_HARMONICS, OTHER_SOURCE_TOLERANCE = np.arange(1, 7), 0.03
"""The harmonics of another shaft or a belt, and their relative uncertainty from slip."""


class AlternativeRange(NamedTuple):
    """A range of ratios to the stated speed, and the evidence that a series in it needs."""

    min_ratio: float
    max_ratio: float
    min_1x_strength: float
    min_order_count: int
    min_score: float


ALTERNATIVE_RANGES = (
    # Half the stated speed is a common error, so it needs the least evidence.
    AlternativeRange(0.45, 0.55, CLEAR_LINE, 2, MIN_SCORE),
    AlternativeRange(0.55, 1 - SEARCH_HALF_WIDTH, STRONG_LINE, 3, 8.0),
    AlternativeRange(1 + SEARCH_HALF_WIDTH, 1.4, STRONG_LINE, 3, 8.0),
)


class PowerSpectrum(NamedTuple):
    """A Hann power spectrum from 0 Hz at any scale, (bin_count,) or (channel_count, bin_count)."""

    power: FloatArray
    bin_hz: float


class Refinement(NamedTuple):
    """The result of comparing a stated speed with a spectrum.

    Attributes:
        rpm: The refined speed if confirmed or ambiguous, else the stated one.
        status: "ambiguous" if half the refined speed fits the lines too.
        alternative_rpm: Half of `rpm` if ambiguous; the speed that fits if contradicted; if
            unconfirmed, the speed of a series that may be mains interference.
        series: The series near the stated speed, convincing or not.
        lines: The lines of the spectrum, unless its resolution is too low.
    """

    rpm: float
    stated_rpm: float
    status: Literal["confirmed", "ambiguous", "unconfirmed", "contradicted"]
    alternative_rpm: float | None = None
    series: HarmonicSeries | None = None
    lines: SpectralLines | None = None

    @property
    def is_measured(self) -> bool:
        """Whether `rpm` comes from the spectrum."""
        return self.status in ("confirmed", "ambiguous")


def compute_power_spectrum(samples: FloatArray, *, fs: float, shaft_hz: float) -> PowerSpectrum:
    """Compute the power spectrum of the middle of a signal, with bins suited to `shaft_hz`."""
    resolution_hz = shaft_hz / BINS_PER_ORDER
    max_length = max(round((MAX_FRAME_COUNT + 1) / 2 * fs / resolution_hz), 2)
    margin = max(samples.shape[-1] - max_length, 0) // 2
    middle = samples[..., margin : samples.shape[-1] - margin]
    spectrum = compute_amplitude_spectrum(middle, fs=fs, resolution_hz=resolution_hz)
    return PowerSpectrum(np.square(spectrum.amplitudes, dtype=float), spectrum.step)


def refine_rpm_from_power(
    power: FloatArray,
    bin_hz: float,
    *,
    rpm: float,
    line_hz: float | None = None,
    other_orders: Sequence[float] = (),
) -> Refinement:
    """Compare a stated speed, up to 8% off, with a power spectrum.

    Args:
        power: See `PowerSpectrum`. It should span ten revolutions or more. 14 orders are read.
        bin_hz: The bin width.
        rpm: The stated speed.
        line_hz: The mains frequency, if known.
        other_orders: The orders of other shafts and belts, whose harmonics are ignored.

    >>> samples = np.sin(2 * np.pi * 24.6 * np.arange(4000) / 2000)
    >>> spectrum = compute_power_spectrum(samples, fs=2000, shaft_hz=25)
    >>> refinement = refine_rpm_from_power(*spectrum, rpm=1500)
    >>> refinement.status, round(refinement.rpm)
    ('confirmed', 1476)
    """
    stated_hz = rpm / 60
    if not MIN_BINS_PER_ORDER <= stated_hz / bin_hz < power.shape[-1]:
        return Refinement(rpm, rpm, "unconfirmed")
    low_hz, high_hz = stated_hz * (1 - SEARCH_HALF_WIDTH), stated_hz * (1 + SEARCH_HALF_WIDTH)
    lines = find_lines(power, bin_hz, max_hz=MAX_ORDER * high_hz, line_hz=line_hz)
    if other_orders:
        lines = _remove_other_sources(lines, stated_hz, other_orders)
    series = _select_series(find_series(lines, low_hz, high_hz, edge_penalty=EDGE_PENALTY))
    unconfirmed = Refinement(rpm, rpm, "unconfirmed", None, series, lines)
    if alternative := _find_alternative(lines, stated_hz, series):
        if series is None or not has_clear_low_orders(series):
            return unconfirmed._replace(status="contradicted", alternative_rpm=60 * alternative.hz)
        if abs(2 * alternative.hz - series.hz) > MATCH_STANDARD_ERRORS * series.error_hz:
            return unconfirmed
    if series is None:
        return unconfirmed
    if is_dominant_mains_series(series, lines):
        return unconfirmed._replace(alternative_rpm=60 * series.hz)
    if not _is_convincing(series, lines, stated_hz):
        return unconfirmed
    if series.non_mains_score < MIN_NON_MAINS_SCORE:
        return unconfirmed._replace(alternative_rpm=60 * series.hz)
    if alternative or _fits_half_speed(series, lines):
        return Refinement(60 * series.hz, rpm, "ambiguous", 30 * series.hz, series, lines)
    return Refinement(60 * series.hz, rpm, "confirmed", None, series, lines)


def is_dominant_mains_series(series: HarmonicSeries, lines: SpectralLines) -> bool:
    """Return whether a series lies on the mains frequency and has one of the largest lines."""
    is_mains = series.non_mains_score < MIN_NON_MAINS_SCORE and series.strength[1] >= STRONG_LINE
    return bool(is_mains and series.power[1] > 0.1 * lines.power.max())


def has_clear_low_orders(series: HarmonicSeries) -> bool:
    """Return whether the 1x and 2x of a series are too clear for its speed to be rejected."""
    return series.strength[1] >= 2 * CLEAR_LINE or min(series.strength[1:3]) >= CLEAR_LINE


def _remove_other_sources(
    lines: SpectralLines, stated_hz: float, other_orders: Sequence[float]
) -> SpectralLines:
    """Remove the harmonics of other sources, unless they are nearer to the stated shaft's."""
    orders = lines.hz / stated_hz
    expected_orders = np.outer(other_orders, OTHER_SOURCE_HARMONICS).ravel()
    other_errors = abs(orders[:, np.newaxis] / expected_orders - 1).min(axis=1)
    shaft_errors = abs(orders / np.maximum(np.rint(orders), 1) - 1)
    is_shaft = shaft_errors < np.maximum(other_errors, OTHER_SOURCE_TOLERANCE / 2)
    is_kept = is_shaft | (other_errors > OTHER_SOURCE_TOLERANCE)
    return SpectralLines(*(values[is_kept] for values in lines))


def _select_series(candidates: list[HarmonicSeries]) -> HarmonicSeries | None:
    """Return the best series, unless one with a similar score has a much larger 1x.

    Every third harmonic of a cage defect forms a long series near 1.2x.
    """
    if not candidates:
        return None
    best = candidates[0]
    for series in candidates[1:]:
        if series.score > 0.65 * best.score and series.power[1] > 4 * best.power[1] > 0:
            return series
    return best


def _is_convincing(series: HarmonicSeries, lines: SpectralLines, stated_hz: float) -> bool:
    """Return whether a series is more than a weak line that lies in the search range by chance."""
    max_error_hz = max(MAX_RELATIVE_ERROR * stated_hz, abs(series.hz - stated_hz) / 2)
    if series.score < MIN_SCORE or series.error_hz > max_error_hz:
        return False
    deviation = abs(series.hz / stated_hz - 1)
    if series.strength[1] < CLEAR_LINE and deviation > MAX_STATED_ERROR:
        return False
    if max(series.strength[1:3]) >= STRONG_LINE:
        return True
    if series.score < MIN_SCORE * (1 + (deviation / SEARCH_HALF_WIDTH) ** 4):
        return False
    is_nearby = abs(lines.hz / series.hz - 1) < 2 * SEARCH_HALF_WIDTH
    max_power_ratio = 10 if len(series.select_orders(CLEAR_LINE)) > 2 else 1
    return bool(lines.power[is_nearby].max(initial=0) <= max_power_ratio * series.power[1])


def _fits_half_speed(series: HarmonicSeries, lines: SpectralLines) -> bool:
    """Return whether 0.5x and its odd multiples are comparable with the whole orders."""
    if not (abs(lines.hz - series.hz / 2) < MATCH_STANDARD_ERRORS * lines.error_hz).any():
        return False
    half = fit_series(lines, series.hz / 2)
    half_strength, whole_strength = sum(half.strength[1:6:2]), sum(series.strength[1:4])
    is_comparable = half.power[1] > 0.4 * series.power[1] or half_strength > 0.7 * whole_strength
    return half.strength[1] >= CLEAR_LINE and is_comparable


def _find_alternative(
    lines: SpectralLines, stated_hz: float, stated_series: HarmonicSeries | None
) -> HarmonicSeries | None:
    """Find a series at another speed that is much better than `stated_series`."""
    stated_score = stated_series.score if stated_series else 0
    if stated_score >= CONCLUSIVE_SCORE:
        return None
    alternatives = []
    for min_ratio, max_ratio, min_1x_strength, min_order_count, min_score in ALTERNATIVE_RANGES:
        low_hz, high_hz = min_ratio * stated_hz, max_ratio * stated_hz
        if ((lines.hz > low_hz) & (lines.hz < high_hz) & (lines.strength >= min_1x_strength)).any():
            alternatives += [
                series
                for series in find_series(lines, low_hz, high_hz)
                if series.strength[1] >= min_1x_strength
                and len(series.select_orders(CLEAR_LINE)) >= min_order_count
                and series.non_mains_score >= max(min_score, 1.5 * stated_score)
            ]
    return max(alternatives, key=lambda series: series.score, default=None)
