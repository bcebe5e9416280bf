"""Estimation of a constant shaft speed from vibration alone."""

import math
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.speed.harmonic_series import (
    CLEAR_LINE,
    MAX_ORDER,
    NO_MAINS,
    STRONG_LINE,
    HarmonicSeries,
    find_lines,
    find_series,
)
from shaftwise.speed.parameters import DEFAULT_PARAMETERS
from shaftwise.speed.refinement import (
    MIN_BINS_PER_ORDER,
    MIN_NON_MAINS_SCORE,
    MIN_SCORE,
    compute_power_spectrum,
)

PRIOR_HZ, PRIOR_OCTAVES, MAX_PRIOR_PENALTY = 28.0, 1.5, 2.0
"""Most machines run within two octaves of a four-pole motor. The prior only breaks near ties."""
WHIRL_ORDERS = (0.36, 0.49)
"""The range of oil whirl and of a bearing's cage frequency."""
DRIVER_PENALTY = 0.6
"""The fraction of a slower series' score that is subtracted from a series that it could drive."""
NEGLIGIBLE_POWER_RATIO = 0.02
TEMPERATURE = 1.5
"""The difference in score that makes one series e times as probable as another."""


class SpeedEstimate(NamedTuple):
    """The most probable speed, its probability from 0 to 1, and the second most probable."""

    rpm: float
    confidence: float
    alternative_rpm: float | None


def estimate_rpm(
    samples: FloatArray,
    *,
    fs: float,
    rpm_range: tuple[float, float] = DEFAULT_PARAMETERS.rpm_range,
    is_sweep: bool = False,
) -> SpeedEstimate | None:
    """Estimate the speed whose harmonics best explain the spectrum.

    Args:
        samples: At least five revolutions at constant speed, of shape (..., sample_count).
        fs: Sampling rate in Hz.
        rpm_range: The range to search.
        is_sweep: `samples` is a sweep that was resampled to constant speed.

    Returns:
        The estimate, or None if the range holds no harmonic series.

    >>> estimate = estimate_rpm(abs(np.sin(np.pi * 24.6 * np.arange(4000) / 2000)), fs=2000)
    >>> round(estimate.rpm), estimate.confidence > 0.9
    (1476, True)
    """
    low_hz = max(rpm_range[0] / 60, MIN_BINS_PER_ORDER * fs / samples.shape[-1])
    max_hz = min(rpm_range[1] / 60, fs / 2)
    line_hz = NO_MAINS if is_sweep else None
    candidates = _find_series_by_octave(samples, fs, low_hz, max_hz, line_hz)
    if not candidates:
        return None
    scores = np.array([_score_candidate(series, candidates) for series in candidates])
    best_index, *ranking = np.argsort(-scores)
    best = candidates[best_index]
    indices = [index for index in ranking if abs(candidates[index].hz / best.hz - 1) > 0.02]
    alternatives = [candidates[index] for index in indices]
    # MIN_SCORE stands for the hypothesis that no series is the shaft's.
    odds = np.exp((np.append(scores[indices], MIN_SCORE) - scores[best_index]) / TEMPERATURE).sum()
    confidence = 1 / (1 + float(odds))
    # A signal that is too short to resolve the usual speeds cannot exclude them.
    is_too_short = low_hz > max(PRIOR_HZ, rpm_range[0] / 60)
    if is_too_short or _is_ambiguous(best, alternatives, is_sweep):
        confidence = min(confidence, 0.5)
    return SpeedEstimate(60 * best.hz, confidence, 60 * alternatives[0].hz if indices else None)


def _find_series_by_octave(
    samples: FloatArray, fs: float, low_hz: float, max_hz: float, line_hz: float | None
) -> list[HarmonicSeries]:
    candidates = []
    while low_hz < max_hz:
        high_hz = min(2 * low_hz, max_hz)
        spectrum = compute_power_spectrum(samples, fs=fs, shaft_hz=high_hz)
        lines = find_lines(*spectrum, max_hz=MAX_ORDER * high_hz, line_hz=line_hz)
        candidates += find_series(lines, low_hz, high_hz)
        low_hz = high_hz
    return candidates


def _score_candidate(series: HarmonicSeries, candidates: list[HarmonicSeries]) -> float:
    """Return the score of a series less its penalties for a slower driver and an unusual speed.

    Harmonics, vane pass and race frequencies lie above 1x. Only whirl and a cage lie below it.
    """
    driver_scores = [
        other.score
        for other in candidates
        if _could_drive(other, series) and not is_whirl_order(other.hz / series.hz)
    ]
    prior_penalty = min((math.log2(series.hz / PRIOR_HZ) / PRIOR_OCTAVES) ** 2, MAX_PRIOR_PENALTY)
    return series.score - DRIVER_PENALTY * max(driver_scores, default=0) - prior_penalty


def is_whirl_order(order: float) -> bool:
    """Return whether `order` lies in the range of oil whirl and of a cage frequency."""
    return WHIRL_ORDERS[0] < order < WHIRL_ORDERS[1]


def _could_drive(slower: HarmonicSeries, faster: HarmonicSeries) -> bool:
    if _is_negligible_half_order(slower, faster):
        return False
    has_harmonics = slower.select_orders(CLEAR_LINE)[:2] in ([1, 2], [1, 3])
    return 1.5 < faster.hz / slower.hz < 8.5 and has_harmonics and slower.score >= faster.score / 2


def _is_negligible_half_order(half: HarmonicSeries, series: HarmonicSeries) -> bool:
    """Return whether `half` adds only very small odd orders to a series with its own harmonics."""
    if abs(2 * half.hz / series.hz - 1) > 0.01 or min(series.strength[1:3]) < STRONG_LINE:
        return False
    is_weak = max(half.strength[1:6:2]) < 2 * CLEAR_LINE
    return is_weak and max(half.power[1:6:2]) < NEGLIGIBLE_POWER_RATIO * series.power[1]


def _is_ambiguous(best: HarmonicSeries, alternatives: list[HarmonicSeries], is_sweep: bool) -> bool:
    """Return whether `best` may be mains interference, or a multiple or fraction of the speed."""
    if best.non_mains_score < max(MIN_NON_MAINS_SCORE, best.score / 3):
        return True
    if best.strength[1] < STRONG_LINE:
        return True
    if is_sweep and sum(best.strength[3:8:2]) >= STRONG_LINE:
        # Subharmonics exist only in a narrow speed range, so these odd orders are the shaft's.
        alternatives = [series for series in alternatives if abs(series.hz / best.hz - 2) > 0.02]
    return any(_could_be_shaft(series, best) for series in alternatives)


def _could_be_shaft(series: HarmonicSeries, best: HarmonicSeries) -> bool:
    ratio, orders = series.hz / best.hz, series.select_orders(CLEAR_LINE)
    if ratio > 1 / 0.51:
        # A harmonic of the best series competes with it only if it is larger than its 1x.
        is_minor_harmonic = abs(ratio - round(ratio)) < 0.02 and series.power[1] < best.power[1]
        is_comparable = series.strength[1] >= STRONG_LINE and series.score > 0.75 * best.score
        return is_comparable and not is_minor_harmonic
    if _is_negligible_half_order(series, best):
        return False
    has_own_lines = orders[:2] == [1, 2] if is_whirl_order(ratio) else 1 in orders or 3 in orders
    return ratio < 1 / 1.5 and has_own_lines and series.score > best.score / 2
