"""The lines of a power spectrum, and the harmonic series that they fit.

The constants and results of this module define the order features of format-1 models.
"""

import math
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.dsp.mains import MAINS_TOLERANCE, compute_mains_offset
from shaftwise.dsp.peaks import estimate_noise_floor, find_local_maxima, interpolate_hann_lobe

MAX_ORDER = 12
ORDERS = np.arange(1, MAX_ORDER + 1)
ORDER_WEIGHTS = np.array([0, 1.25, *(1 / ORDERS[1:]), 0])
"""Indexed by order. A bearing tone coincides with a high order more often than with a low one."""
SIDEBAND_WEIGHT, MAX_SIDEBAND_SCORE = 0.3, 2.0
"""The weight of each pair of other lines that are one shaft frequency apart, and their limit."""
WEAK_LINE, CLEAR_LINE, STRONG_LINE = 1.0, 1.5, 4.0
"""Strengths that noise reaches in one bin of 100, in one of 2,000 and never."""
MAX_STRENGTH = 6.0
"""A line that certainly exists is no better evidence for being larger."""
FLOOR_BLOCK_BINS = 24
MIN_POWER_CONTRAST = 2.5
"""The power over the floor at which a line's strength is 0."""
MAX_LINE_COUNT = 64
MAINS_WEIGHT = 0.25
"""The weight of a line that may be mains interference."""
NO_MAINS = 1e9
"""A `line_hz` above every line, for a signal in which angular resampling has smeared the mains."""
SPEED_JITTER = 0.001
"""The relative disagreement between the lines of one shaft whose speed fluctuates."""
MATCH_STANDARD_ERRORS = 3.0
MAX_CANDIDATES, MIN_CANDIDATE_SEPARATION = 3, 0.01
LOBE_OFFSETS = np.array([[-1], [0], [1]])


class SpectralLines(NamedTuple):
    """The lines of a spectrum, in arrays of equal length.

    Attributes:
        hz: The frequencies.
        error_hz: Their standard errors.
        strength: The logarithm of the power's contrast over its detection threshold.
        power: The power, summed over channels.
        weight: 1, or `MAINS_WEIGHT` on a multiple of the mains frequency.
    """

    hz: FloatArray
    error_hz: FloatArray
    strength: FloatArray
    power: FloatArray
    weight: FloatArray


class HarmonicSeries(NamedTuple):
    """The lines that fit one shaft frequency.

    Attributes:
        hz: The fitted fundamental frequency.
        error_hz: Its standard error.
        score: The weighted sum of the strengths of the harmonics and sidebands.
        non_mains_score: The same without the lines that may be mains interference.
        strength: The strength of each order, indexed from 0.
        power: The power of each order, indexed from 0.
    """

    hz: float
    error_hz: float
    score: float
    non_mains_score: float
    strength: list[float]
    power: list[float]

    def select_orders(self, min_strength: float) -> list[int]:
        """Return the orders whose strength is at least `min_strength`."""
        return [order for order in range(1, MAX_ORDER + 1) if self.strength[order] >= min_strength]


def find_lines(
    power: FloatArray, bin_hz: float, *, max_hz: float, line_hz: float | None = None
) -> SpectralLines:
    """Find the lines of a Hann power spectrum.

    Args:
        power: Spectrum of shape (bin_count,) or (channel_count, bin_count), at any scale.
        bin_hz: The bin width.
        max_hz: The highest frequency to search.
        line_hz: The mains frequency, if known.
    """
    bin_count = min(int(max_hz / bin_hz) + FLOOR_BLOCK_BINS, power.shape[-1])
    block_count = max(bin_count // FLOOR_BLOCK_BINS, 1)
    rows = power.reshape(-1, power.shape[-1])[:, : block_count * FLOOR_BLOCK_BINS]
    # Each channel is divided by its own floor, so the channels' units do not matter.
    floors = _estimate_floors(rows)
    contrast = (rows / floors).sum(axis=0) / len(rows)
    # Averaging reduces the noise's variance, which the lower quartile measures.
    quartile = float(np.partition(contrast, len(contrast) // 4)[len(contrast) // 4])
    threshold = min(max(1 / (quartile + 1e-9), MIN_POWER_CONTRAST / 1.5), MIN_POWER_CONTRAST)
    bins = find_local_maxima(contrast, threshold=threshold)
    if len(bins) > MAX_LINE_COUNT:
        priority = np.log(contrast[bins] / threshold) / np.sqrt(bins + len(contrast) / MAX_ORDER)
        bins = bins[np.argpartition(priority, -MAX_LINE_COUNT)[-MAX_LINE_COUNT:]]
    # A line's three bins share one floor, because a sloping floor would shift its frequency.
    lobes = (rows[:, bins + LOBE_OFFSETS] / floors[:, np.newaxis, bins]).sum(axis=0) / len(rows)
    offsets, heights = interpolate_hann_lobe(*np.sqrt(lobes))
    hz = (bins + offsets) * bin_hz
    # As in the Cramer-Rao bound, the error is inversely proportional to the amplitude contrast.
    error_hz = bin_hz * (0.02 + 0.6 / heights)
    is_mains = compute_mains_offset(hz, line_hz) < 1.5 * error_hz + MAINS_TOLERANCE * hz
    return SpectralLines(
        hz,
        error_hz + SPEED_JITTER * hz,
        np.minimum(np.log(heights**2 / threshold), MAX_STRENGTH),
        rows[:, bins].sum(axis=0),
        np.where(is_mains, MAINS_WEIGHT, 1.0),
    )


def find_series(
    lines: SpectralLines, low_hz: float, high_hz: float, *, edge_penalty: float = 0.0
) -> list[HarmonicSeries]:
    """Find the series between two fundamentals that could be a shaft's, the best first.

    A series at either end of the range loses `edge_penalty` against one in its middle.
    """
    candidates_hz = lines.hz[:, np.newaxis] / ORDERS
    candidates_hz = candidates_hz[(candidates_hz >= low_hz) & (candidates_hz <= high_hz)]
    orders, fit = _match_orders(lines, candidates_hz[:, np.newaxis])
    evidence = fit * ORDER_WEIGHTS[orders] * lines.strength
    has_low_order = (evidence * (orders <= 2)).any(axis=1)
    penalties = edge_penalty * ((2 * candidates_hz - low_hz - high_hz) / (high_hz - low_hz)) ** 2
    # Mains lines weigh more here, so that a shaft that coincides with them is still a candidate.
    scores = (evidence @ np.sqrt(lines.weight) - penalties + edge_penalty) * has_low_order
    ranked: list[tuple[float, HarmonicSeries]] = []
    min_score = scores.max(initial=0) / 2
    while len(ranked) < MAX_CANDIDATES and scores.max(initial=0) > min_score:
        best = scores.argmax()
        series = fit_series(lines, float(candidates_hz[best]))
        ranked.append((series.score - penalties[best], series))
        scores[abs(candidates_hz / candidates_hz[best] - 1) < MIN_CANDIDATE_SEPARATION] = 0
    return [series for _, series in sorted(ranked, reverse=True) if _defines_fundamental(series)]


def fit_series(lines: SpectralLines, hz: float) -> HarmonicSeries:
    """Fit a series to the lines that match the harmonics of `hz`."""
    orders, fit = _match_orders(lines, hz)
    strength = fit * lines.strength
    evidence = strength * ORDER_WEIGHTS[orders]
    is_non_mains = lines.weight == 1
    is_carrier = is_non_mains & (fit == 0) & (lines.strength > WEAK_LINE)
    sideband_score = _score_sidebands(lines, hz, is_carrier)
    # Sidebands prove that a shaft exists even if it is synchronous with the mains.
    weight = np.maximum(lines.weight, sideband_score / MAX_SIDEBAND_SCORE)
    return HarmonicSeries(
        *(_fit_fundamental(lines, orders, fit * weight * (evidence > 0)) or (hz, math.inf)),
        float(evidence @ weight) + sideband_score,
        float(evidence @ is_non_mains) + sideband_score,
        np.bincount(orders, strength, len(ORDER_WEIGHTS)).tolist(),
        np.bincount(orders, lines.power * (fit > 0), len(ORDER_WEIGHTS)).tolist(),
    )


def _estimate_floors(rows: FloatArray) -> FloatArray:
    # A Hann spectrum's leakage and rounding error lie 120 dB below its largest line.
    min_floor = 1e-12 * rows.max(axis=1, keepdims=True).astype(float) + 1e-300
    scale = 1e12 * min_floor
    floors = estimate_noise_floor(rows / scale, block_bins=FLOOR_BLOCK_BINS, center_offset=0.5)
    return floors * scale + min_floor


def _fit_fundamental(
    lines: SpectralLines, orders: IntArray, weight: FloatArray
) -> tuple[float, float] | None:
    """Return the least-squares fundamental and its error, constrained by the fit to 1x and 2x.

    High orders are more precise, but many bearings have tones within 2% of 3x and 5x.
    """
    coefficients = weight * orders / lines.error_hz**2
    low_coefficients = coefficients * (orders <= 2)
    if not (precision := float(low_coefficients @ orders)):
        return None
    low_hz, error_hz = float(low_coefficients @ lines.hz) / precision, precision**-0.5
    shift_hz = float(coefficients @ lines.hz / (coefficients @ orders)) - low_hz
    max_shift_hz = min(error_hz, MATCH_STANDARD_ERRORS * SPEED_JITTER * low_hz)
    return low_hz + math.copysign(min(abs(shift_hz), max_shift_hz), shift_hz), error_hz


def _score_sidebands(lines: SpectralLines, hz: float, is_selected: BoolArray) -> float:
    """Score the pairs of selected lines that are `hz` apart, as modulation by a shaft makes."""
    if np.count_nonzero(is_selected) < 2:
        return 0.0
    frequencies, strength = lines.hz[is_selected], lines.strength[is_selected]
    errors = lines.error_hz[is_selected] - SPEED_JITTER * (frequencies - hz)
    is_pair = abs(frequencies[:, np.newaxis] - frequencies - hz) < errors[:, np.newaxis] + errors
    pair_strength = np.minimum(strength[:, np.newaxis], strength)
    return min(SIDEBAND_WEIGHT * float(pair_strength[is_pair].sum()), MAX_SIDEBAND_SCORE)


def _defines_fundamental(series: HarmonicSeries) -> bool:
    """Return whether a series implies its fundamental, which chance bearing tones do not."""
    strength = series.strength
    if strength[1] >= WEAK_LINE:
        return True
    # Balanced engines and well-balanced motors have little 1x.
    has_odd_order = strength[2] >= 2 * CLEAR_LINE and max(strength[3], strength[5]) >= CLEAR_LINE
    is_2x_dominant = strength[2] >= STRONG_LINE and series.power[2] == max(series.power)
    return has_odd_order or (is_2x_dominant and len(series.select_orders(CLEAR_LINE)) > 1)


def _match_orders(lines: SpectralLines, hz: FloatArray | float) -> tuple[IntArray, FloatArray]:
    """Return each line's nearest order of `hz`, and the goodness of its fit from 0 to 1."""
    orders = np.rint(lines.hz / hz)
    residuals = (lines.hz - orders * hz) / (MATCH_STANDARD_ERRORS * lines.error_hz)
    fit = np.maximum(1 - residuals * residuals, 0)
    return np.minimum(orders, MAX_ORDER + 1).astype(np.intp), fit
