"""The harmonic families of an envelope bank, found one at a time with the strongest first.

Each family claims its harmonics and sidebands. Later families are measured on the remaining lines,
so that a sideband or a shared line is not reported as a second source.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.features.bearing_parameters import DEFAULT_PARAMETERS
from shaftwise.features.envelope_bank import EnvelopeBank
from shaftwise.features.envelope_lines import STRONG_LINE_RATIO, EnvelopeLines, OrderRange
from shaftwise.features.impact_family import (
    HARMONICS,
    JITTER,
    MIN_ORDER,
    MIN_ORDER_BINS,
    ImpactFamily,
    find_divisor,
    measure_cage_sidebands,
    measure_family,
)
from shaftwise.features.shaft_sidebands import (
    MIN_LINE_RATIO,
    MIN_SIDEBAND_SEARCH,
    find_blended_carrier,
    fit_sideband_spacing,
)

# Candidate rates per point of the spectrum, so that the highest harmonic visits every point.
COMB_STEPS = 8
# A comb with a lower score has under two lines, and is not worth measuring.
MIN_COMB_SCORE = 0.7
# A carrier's harmonics and those of its sidebands score alike, so the geometry breaks the tie.
EXPECTED_RATE_WEIGHT = 1.2
MIN_CARRIER_ORDER = 2.2
MAX_FAMILY_COUNT = 7
# The search ends at the first later family that is too weak for any threshold.
MIN_SECONDARY_DEPTH = 0.03
SHAFT_SIDEBAND_INDICES, CAGE_SIDEBAND_INDICES = np.arange(-20, 21), np.arange(-6, 7)


class FamilySearch:
    """The search of one bank. Creating it finds and claims the shaft's own lines.

    Attributes:
        shaft_order: The shaft's speed over the bank's reference frequency.
        shaft_order_error: The largest error of `shaft_order`.
        has_shaft_lines: Whether the envelope itself shows that speed.
        has_moving_defect: Whether the strongest family has sidebands at the shaft's speed.
        blended_order: The rate of a moving defect whose sidebands blend with shaft harmonics.
    """

    def __init__(self, bank: EnvelopeBank, *, max_order: float, speed_tolerance: float) -> None:
        self.bank, self.lines = bank, EnvelopeLines(bank)
        self.shaft_order, self.shaft_order_error = 1.0, speed_tolerance
        self.has_shaft_lines = self.has_moving_defect = False
        self.blended_order: float | None = None
        # The logarithm makes several moderate harmonics outscore one strong line.
        self._scores = np.log(
            np.maximum(self.lines.contrasts / (0.7 * self.lines.line_contrast), 1)
        )
        self._search = OrderRange(max(MIN_ORDER, MIN_ORDER_BINS * bank.resolution), max_order)
        start, stop = (math.ceil(order / bank.order_step * COMB_STEPS) for order in self._search)
        self._orders = np.arange(start, stop) * (bank.order_step / COMB_STEPS)
        self._comb_indices = _get_comb_indices(1 << stop.bit_length())[:, start:stop]
        self._comb_weights = _compute_comb_weights(bank, self._orders)
        self._shaft_family: ImpactFamily | None = None
        self._refine_shaft_order(speed_tolerance)

    def measure_family(self, order: float) -> ImpactFamily:
        """Measure the unclaimed lines of one rate, with sidebands at the refined shaft speed."""
        return measure_family(self.lines, order, shaft_order=self.shaft_order)

    def iterate_families(
        self, expected: Sequence[OrderRange], false_alarm_rate: float
    ) -> Iterator[ImpactFamily]:
        """Yield the shaft's family, and those that are significant at any or an `expected` rate."""
        if self._shaft_family:
            yield self._shaft_family
        ranges = [self._search, *expected]
        spans = [slice(*np.searchsorted(self._orders, limits)) for limits in ranges]
        is_new_rate = np.ones(self._orders.size, dtype=bool)
        for count in range(MAX_FAMILY_COUNT):
            scores = self._score_combs() * is_new_rate
            # What remains of the first family's lines lies at high orders, and must not gain.
            if count == 0:
                scores *= self._comb_weights
            # The lines of a moving defect can imitate a series near the shaft's speed.
            is_carrier = self.has_moving_defect and count == 0
            if is_carrier:
                scores[self._orders < MIN_CARRIER_ORDER] = 0
                if self.blended_order:
                    scores[np.abs(self._orders / self.blended_order - 1) > JITTER] = 0
            candidates = []
            for span, limits in zip(spans, ranges, strict=True):
                if span.stop > span.start:
                    index = span.start + int(scores[span].argmax())
                    is_preferred = limits is not self._search and limits.low > 1
                    weight = EXPECTED_RATE_WEIGHT if is_preferred else 1
                    candidates.append((weight * scores[index], index, limits))
            for score, index, limits in sorted(candidates, reverse=True):
                if score < MIN_COMB_SCORE:
                    return
                family = self.measure_family(float(self._orders[index]))
                if family.get_significant_bands(limits, false_alarm_rate).any():
                    break
            else:
                return
            if count and family.depths.max() < MIN_SECONDARY_DEPTH:
                return
            is_new_rate &= np.abs(self._orders / family.order - 1) > JITTER
            yield self._claim_family(family, divisor=None if is_carrier else find_divisor(family))

    def _score_combs(self) -> FloatArray:
        """Return the summed scores of each rate's harmonics, less most of its largest."""
        scores = np.append(self._scores * ~self.lines.is_claimed, np.float32(0))
        scores = scores.take(self._comb_indices, mode="clip")
        totals = scores.sum(axis=0) - 0.8 * scores.max(axis=0)
        return np.where(scores[0] > 0, totals, 0.5 * totals)

    def _refine_shaft_order(self, tolerance: float) -> None:
        """Find the shaft's lines within `tolerance` of order 1, and claim them."""
        orders, contrasts = self.lines.peaks
        resolution = self.bank.resolution
        if MIN_ORDER_BINS * resolution > 0.5 or not orders.size:
            return
        is_near = np.abs(orders - 1) < tolerance + resolution / 6
        half_width = max(tolerance, MIN_SIDEBAND_SEARCH)
        scores = np.where(self._orders > MIN_CARRIER_ORDER, self._score_combs(), 0)
        scores *= self._comb_weights
        best_order = float(self._orders[scores.argmax()])
        if spacing := scores.max() and fit_sideband_spacing(self.lines, best_order, half_width):
            self.has_moving_defect = True
            order, error = spacing, resolution / 8
        elif carrier := find_blended_carrier(self.lines, half_width):
            self.blended_order, self.has_moving_defect, self.has_shaft_lines = carrier, True, True
            return
        elif is_near.any():
            index = np.flatnonzero(is_near)[contrasts[is_near].argmax()]
            order, error = self.lines.fit_spacing(float(orders[index]), error=resolution)
            is_strong = contrasts[index] > STRONG_LINE_RATIO * self.lines.line_contrast
            if not (is_strong or self.lines.has_lines(order * HARMONICS[1:3]).all()):
                return
            # An alias of far stronger impacts can fall anywhere, so it must not move the speed.
            if contrasts[index] < MIN_LINE_RATIO / 2 * contrasts.max():
                error = tolerance
        else:
            return
        self._shaft_family = self.measure_family(order)
        if not spacing and (divisor := find_divisor(self._shaft_family)):
            # These are harmonics of a slower part, such as a gear with a damaged tooth.
            self._shaft_family = self._claim_family(self._shaft_family, divisor=divisor)
            return
        if error < tolerance or spacing:
            self.shaft_order, self.shaft_order_error, self.has_shaft_lines = order, error, True
        multiples = self.lines.list_multiples(order)
        self.lines.claim_series(np.zeros(1), order, multiples[:4] if spacing else multiples)

    def _claim_family(self, family: ImpactFamily, *, divisor: int | None) -> ImpactFamily:
        """Claim the lines of a family, or of the slower one that it is part of, and return it."""
        if divisor:
            claimed_orders = family.order * HARMONICS
            family = self.measure_family(family.order / divisor)
            self.lines.claim_lines(claimed_orders)
        order = family.order
        if order < 2 * self.shaft_order:
            spacing, _ = self.lines.fit_spacing(order, error=self.bank.resolution / 4)
            self.lines.claim_series(np.zeros(1), spacing, self.lines.list_multiples(order))
            self.lines.claim_lines(order * HARMONICS[:3])
            return family
        cage_order, cage_sideband_ratio = measure_cage_sidebands(
            family, shaft_order=self.shaft_order
        )
        carriers = order * self.lines.list_multiples(order)
        self.lines.claim_lines(carriers)
        self.lines.claim_series(carriers[1:], self.shaft_order, SHAFT_SIDEBAND_INDICES)
        if cage_sideband_ratio:
            self.lines.claim_series(carriers, cage_order, CAGE_SIDEBAND_INDICES)
        return replace(family, cage_order=cage_order, cage_sideband_ratio=cage_sideband_ratio)


def _compute_comb_weights(bank: EnvelopeBank, orders: FloatArray) -> FloatArray | float:
    """Return weights that offset the fewer harmonics that a high rate has within the spectra.

    Its subharmonics would otherwise win on the same lines. Without impacts, a few harmonics of a
    high rate are more likely the beats of a gear's tones, and get no weight.
    """
    if bank.recurring_kurtosis.max() < DEFAULT_PARAMETERS.min_impact_kurtosis:
        return 1.0
    harmonic_counts = np.minimum(np.floor(bank.max_order / orders), HARMONICS.size)
    return np.sqrt(HARMONICS.size / harmonic_counts, dtype=np.float32)


@lru_cache(maxsize=4)
def _get_comb_indices(rate_count: int) -> IntArray:
    """Return the nearest point to each harmonic (row) of each candidate rate (column)."""
    return (np.outer(HARMONICS, np.arange(rate_count)) + COMB_STEPS // 2) // COMB_STEPS
