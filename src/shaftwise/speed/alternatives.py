"""The search for a speed that explains a spectrum better than the stated one."""

from shaftwise.speed.harmonic_series import (
    CLEAR_LINE,
    MATCH_STANDARD_ERRORS,
    STRONG_LINE,
    HarmonicSeries,
    SpectralLines,
    find_series,
    fit_series,
)
from shaftwise.speed.parameters import SpeedParameters
from shaftwise.speed.refinement import Refinement
from shaftwise.speed.search import WHIRL_ORDERS, is_whirl_order

POLE_RATIOS = (2 / 3, 3 / 4, 4 / 3, 3 / 2, 2)
"""The ratios between the speeds of motors with 2, 4, 6 and 8 poles, within the searched range."""


def find_alternative_rpm(
    refinement: Refinement, parameters: SpeedParameters, *, is_reciprocating: bool
) -> float | None:
    """Return the speed of a harmonic series that contradicts the stated speed, if there is one.

    Args:
        refinement: The comparison of the stated speed with the spectrum.
        parameters: The thresholds.
        is_reciprocating: Half the stated speed, the cycle of a four-stroke, and twice that speed, a
            firing order, then contradict nothing.
    """
    lines, stated_hz = refinement.lines, refinement.stated_rpm / 60
    if lines is None:
        return None
    if refinement.status == "contradicted" and refinement.alternative_rpm:
        is_cycle = is_reciprocating and refinement.alternative_rpm < 0.55 * refinement.stated_rpm
        return None if is_cycle else refinement.alternative_rpm
    stated = refinement.series
    if stated and _has_own_harmonics(stated):
        return None
    if stated and not is_reciprocating and (fundamental := _find_third_order_source(lines, stated)):
        return 60 * fundamental.hz
    min_ratio, max_ratio = parameters.alternative_ratios
    if is_reciprocating:
        max_ratio = 2 * (1 - parameters.max_stated_error)
    ranges = [
        (min_ratio, 1 - parameters.max_stated_error),
        (1 + parameters.max_stated_error, max_ratio),
    ]
    if stated and stated.strength[1] >= 2 * CLEAR_LINE:
        # A clear line at the stated speed is contradicted only as a faster shaft's whirl.
        ranges = [(stated.hz / stated_hz / WHIRL_ORDERS[1], max_ratio)]
    alternatives = []
    for low, high in ranges:
        is_in_range = (lines.hz > low * stated_hz) & (lines.hz < high * stated_hz)
        if (lines.strength[is_in_range] >= 2 * CLEAR_LINE).any():
            alternatives += [
                series
                for series in find_series(lines, low * stated_hz, high * stated_hz)
                if _is_contradiction(series, stated, stated_hz, parameters)
            ]
    best = max(alternatives, key=lambda series: series.score, default=None)
    return best and 60 * best.hz


def _find_third_order_source(lines: SpectralLines, stated: HarmonicSeries) -> HarmonicSeries | None:
    """Return the series of which a lone line at the stated speed is a minor third harmonic."""
    if not (abs(3 * lines.hz / stated.hz - 1) < 0.01).any():
        return None
    series = fit_series(lines, stated.hz / 3)
    is_dominant = (
        series.power[1] > 4 * series.power[3] > 0 and series.non_mains_score > series.score / 2
    )
    return series if is_dominant and min(series.strength[1:3]) >= STRONG_LINE else None


def _has_own_harmonics(series: HarmonicSeries) -> bool:
    """Return whether a series has a clear 1x and a low harmonic, which no other speed explains."""
    return series.strength[1] >= 2 * CLEAR_LINE and max(series.strength[2:4]) >= CLEAR_LINE


def _is_whirl_of(
    stated: HarmonicSeries, series: HarmonicSeries, stated_hz: float, parameters: SpeedParameters
) -> bool:
    """Return whether a lone line near the stated speed is the whirl of a shaft at twice that."""
    if series.strength[1] < STRONG_LINE or not is_whirl_order(stated.hz / series.hz):
        return False
    correction = abs(stated.hz / stated_hz - 1)
    # Within a motor's slip, a line on the mains frequency is more probably interference.
    if series.non_mains_score < series.score / 2 and correction < parameters.unconfirmed_tolerance:
        return False
    return (
        max(stated.strength[2:4]) < CLEAR_LINE and abs(series.hz / 2 / stated_hz - 1) < correction
    )


def _is_contradiction(
    series: HarmonicSeries,
    stated: HarmonicSeries | None,
    stated_hz: float,
    parameters: SpeedParameters,
) -> bool:
    if stated and _is_whirl_of(stated, series, stated_hz, parameters):
        return True
    if series.strength[1] < 2 * CLEAR_LINE or series.non_mains_score < series.score / 2:
        return False
    is_pole_ratio = series.strength[1] >= STRONG_LINE and any(
        abs(series.hz / stated_hz / ratio - 1) < parameters.unconfirmed_tolerance
        for ratio in POLE_RATIOS
    )
    min_score = (
        parameters.min_pole_ratio_score if is_pole_ratio else parameters.min_alternative_score
    )
    has_harmonics = series.non_mains_score >= min_score and max(series.strength[2:4]) >= CLEAR_LINE
    if stated is None:
        return has_harmonics
    if abs(series.hz - 2 * stated.hz) < MATCH_STANDARD_ERRORS * (series.error_hz + stated.error_hz):
        # The series is the stated one's even orders, so only the odd orders tell them apart.
        return has_harmonics and max(stated.strength[1:6:2]) < CLEAR_LINE
    return (
        has_harmonics and stated.strength[1] < 2 * CLEAR_LINE and series.score > 1.5 * stated.score
    )
