"""The lines of an envelope bank, and which of them a family or interference has claimed."""

import math
from bisect import bisect
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.dsp.peaks import find_local_maxima
from shaftwise.features.envelope_bank import EnvelopeBank

# The probability that noise exceeds the contrast of a line, in one bin of one band.
LINE_PROBABILITY = 1e-3
# A line without harmonics must exceed that contrast by this ratio.
STRONG_LINE_RATIO = 2.0
# A line that exceeds both of its neighbours in a series by this ratio has a source of its own.
MAX_SERIES_CONTRAST = 1.6
ERROR_SIGMAS, MAX_MISSING_HARMONICS = 2.5, 4
# A line is electrical unless it exceeds by this ratio what white noise would give its band.
MAX_WHITE_EXCESS = 2.0
# Two depths or levels count as equal down to this ratio.
WHITE_TOLERANCE = 0.7


class OrderRange(NamedTuple):
    """An interval of fundamentals, in orders."""

    low: float
    high: float


class EnvelopeLines:
    """The lines of one bank. A contrast is an amplitude over the noise floor.

    Attributes:
        line_contrast: The contrast from which a peak is a line.
        contrasts: The largest at each point in any band, without electrical interference.
        is_claimed: Whether a family has claimed each point.
        has_interference: Whether lines were attributed to electrical interference.
    """

    def __init__(self, bank: EnvelopeBank) -> None:
        from scipy import special

        self.bank = bank
        count = bank.average_count
        self.line_contrast = math.sqrt(special.gammainccinv(count, LINE_PROBABILITY) / count)
        contrasts = bank.amplitudes / bank.floor
        self._is_white = self._find_white_lines(contrasts)
        self.has_interference = bool(self._is_white.any())
        if self.has_interference:
            contrasts[self._is_white] = 0
        self.contrasts = contrasts.max(axis=0)
        self.is_claimed = np.zeros(self.contrasts.size, dtype=bool)

    def get_unavailable(self, indices: IntArray) -> BoolArray:
        """Return whether points are claimed, electrical or out of range, in each band."""
        return self.is_claimed[indices] | self._is_white[:, indices] | (indices == 0)

    @cached_property
    def peaks(self) -> tuple[FloatArray, FloatArray]:
        """The orders and contrasts of the significant lines, in any band."""
        indices = find_local_maxima(self.contrasts, threshold=self.line_contrast)
        left, center, right = (self.contrasts[indices + offset] for offset in (-1, 0, 1))
        offsets = (right - left) / (2 * (2 * center - left - right))
        return (indices + offsets) * self.bank.order_step, center

    def has_lines(self, orders: FloatArray) -> BoolArray:
        """Return whether any band has a significant mechanical line at each order."""
        return self.contrasts[self.bank.get_indices(orders)] > self.line_contrast

    def find_strongest_line(self, limits: OrderRange) -> float | None:
        """Return the order of the most significant unclaimed line in a range, if it has any."""
        orders, contrasts = self.peaks
        is_free = ~self.is_claimed[self.bank.get_indices(orders)]
        contrasts = contrasts * (is_free & (orders > limits.low) & (orders < limits.high))
        return float(orders[contrasts.argmax()]) if contrasts.any() else None

    def get_free_depths(self, orders: FloatArray) -> FloatArray:
        """Return each band's depth at some orders, which is 0 where the line is taken."""
        indices = self.bank.get_indices(orders)
        return np.where(self.get_unavailable(indices), 0, self.bank.get_depths(indices))

    def measure_spread_depths(self, orders: FloatArray, half_width: float) -> FloatArray:
        """Return the depth of a line with all the unclaimed power near each order, in every band.

        Args:
            orders: The centres, of shape (line_count,).
            half_width: Of the interval that is summed, as a fraction of its centre.
        """
        bank = self.bank
        counts = np.rint(np.maximum(half_width * orders, bank.resolution) / bank.order_step)
        offsets = np.arange(-counts.max(), counts.max() + 1)
        indices = bank.get_indices(np.add.outer(orders, offsets * bank.order_step))
        is_free = ~self.get_unavailable(indices)
        excess = np.square(bank.amplitudes[:, indices]) - np.square(bank.floor[:, indices])
        power = (excess * (is_free & (np.abs(offsets) <= counts[:, None]))).sum(axis=-1)
        return np.sqrt(np.maximum(power, 0) * bank.order_step / bank.noise_bandwidth)

    def fit_spacing(self, order: float, *, error: float) -> tuple[float, float]:
        """Refine a series' spacing on one harmonic after another, by recursive least squares.

        Args:
            order: The first estimate.
            error: Its largest error, which is `ERROR_SIGMAS` standard deviations.

        Returns:
            The spacing and its largest error.
        """
        orders, contrasts = (values.tolist() for values in self.peaks)
        variance, largest_contrast, last_multiple = (error / ERROR_SIGMAS) ** 2, 0.0, 0
        for multiple in range(1, int(self.bank.max_order / order) + 1):
            if not orders or multiple > last_multiple + MAX_MISSING_HARMONICS:
                break
            index = bisect(orders, multiple * order - self.bank.resolution / 2, hi=len(orders) - 1)
            # The Cramér-Rao bound falls with the contrast, down to the bias of the interpolation.
            line_variance = (self.bank.resolution * (0.05 + 0.4 / contrasts[index])) ** 2
            residual = orders[index] - multiple * order
            total_variance = multiple**2 * variance + line_variance
            is_outlier = 0 < MAX_SERIES_CONTRAST * largest_contrast < contrasts[index]
            if residual**2 < ERROR_SIGMAS**2 * total_variance and not is_outlier:
                order += residual * multiple * variance / total_variance
                variance *= line_variance / total_variance
                largest_contrast, last_multiple = max(largest_contrast, contrasts[index]), multiple
        return order, ERROR_SIGMAS * math.sqrt(variance)

    def list_multiples(self, order: float) -> IntArray:
        """Return the multiples of an order, from 0, that cover the spectra."""
        return np.arange(int(self.bank.max_order / order) + 2)

    def claim_series(self, carriers: FloatArray, spacing: float, multiples: IntArray) -> None:
        """Claim the lines at a spacing about some carriers, except those that stand out of it."""
        orders = np.add.outer(carriers, spacing * multiples)
        levels = self.contrasts[self.bank.get_indices(orders)]
        neighbors = np.zeros_like(levels)
        neighbors[:, 1:] = levels[:, :-1]
        np.maximum(neighbors[:, :-1], levels[:, 1:], out=neighbors[:, :-1])
        is_member = (levels <= MAX_SERIES_CONTRAST * neighbors) | (np.abs(multiples) <= 2)
        self.claim_lines(orders[is_member & (levels > 0.8 * self.line_contrast)])

    def claim_lines(self, orders: FloatArray) -> None:
        """Claim the main lobe of each line, down to where the contrast rises to another line."""
        centers = self.bank.get_indices(orders)
        offsets = np.arange(round(1.5 * self.bank.resolution / self.bank.order_step) + 1)
        indices = centers[:, None, None] + np.array([-offsets, offsets])
        contrasts = self.contrasts.take(indices, mode="clip")
        is_lobe = np.logical_and.accumulate(contrasts <= 1.3 * contrasts[..., :1], axis=-1)
        self.is_claimed.put(indices[is_lobe], True, mode="clip")

    def _find_white_lines(self, contrasts: FloatArray) -> BoolArray:
        """Find the lines of impulses that do not excite the structure's resonances.

        Electrical interference enters after the sensor, so its spectrum is flat. Its lines are
        strongest in the white top octave, and weaker elsewhere in proportion to the vibration.
        """
        bank = self.bank
        if bank.white_fractions is None or not bank.has_resonance:
            return np.broadcast_to(False, contrasts.shape)
        top = bank.top_index
        predicted = np.outer(bank.white_fractions**0.5, bank.amplitudes[-2:].mean(axis=0))
        is_explained = bank.amplitudes < MAX_WHITE_EXCESS * predicted + bank.floor
        lower, upper = bank.amplitudes[-2:]
        is_level = (
            np.minimum(lower, upper) > WHITE_TOLERANCE * np.maximum(lower, upper) - bank.floor[top]
        )
        top_contrasts = contrasts[-2:].min(axis=0) * is_level
        if top_contrasts.max() < STRONG_LINE_RATIO * self.line_contrast:
            return np.broadcast_to(False, contrasts.shape)
        return is_explained & (top_contrasts > 0.6 * self.line_contrast)
