"""The harmonics and sidebands of one repetition rate in an envelope bank."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray
from shaftwise.features.envelope_bank import EnvelopeBank
from shaftwise.features.envelope_lines import WHITE_TOLERANCE, EnvelopeLines, OrderRange

HARMONICS = np.arange(1, 9)
SIDEBAND_HARMONIC_COUNT = 4
MIN_FREE_HARMONIC_COUNT = 3
# Slip spreads a harmonic by this fraction of its order, and leaves only the first ones distinct.
JITTER, SPREAD_HARMONIC_COUNT = 0.01, 3
# The slowest family is a gear's, and its harmonics must be this many bins apart.
MIN_ORDER, MIN_ORDER_BINS = 0.2, 2.5
# Short impacts give level or falling harmonics, so none counts for much more than the first.
MAX_HARMONIC_RISE = 2.5
# A family is part of a slower one if the lines between its harmonics reach this fraction of them.
MIN_FILL_RATIO = 0.6
DIVISORS = np.arange(2, 41)
# FTF is (1 - d cos(angle) / D) / 2 of the shaft speed, and d / D is 0.05 to 0.3.
CAGE_ORDER_RANGE = (0.35, 0.475)


@dataclass(frozen=True, eq=False)
class ImpactFamily:
    """The harmonics of one repetition rate in a channel's envelope spectra.

    A depth is a line's peak amplitude over the envelope's mean. Arrays have the band as their
    first axis.

    Attributes:
        order: The repetition rate over the bank's reference frequency.
        harmonic_depths: Of each of `HARMONICS`. NaN where another family has claimed the line.
        sideband_depths: RSS of the two shaft sidebands of the first harmonics.
        spread_depths: Of the first harmonics, with the power that jitter spreads around them.
        log_probabilities: Natural logarithm of the probability that noise alone gives harmonics as
            strong at this one rate, not counting the strongest.
        cage_order: The spacing of the strongest sidebands in the range of a cage's speed.
        cage_sideband_ratio: Their depth over that of the harmonics.
    """

    bank: EnvelopeBank
    order: float
    harmonic_depths: FloatArray
    sideband_depths: FloatArray
    spread_depths: FloatArray
    log_probabilities: FloatArray
    cage_order: float = 0.0
    cage_sideband_ratio: float = 0.0

    @cached_property
    def depths(self) -> FloatArray:
        """Each band's mean harmonic depth. Smooth modulation, which has one harmonic, gives 0."""
        return _compute_trimmed_mean(self.harmonic_depths)

    @cached_property
    def modulated_depths(self) -> FloatArray:
        """The same for the first harmonics together with their shaft sidebands."""
        carriers = self.harmonic_depths[:, :SIDEBAND_HARMONIC_COUNT]
        # A load is never negative, so a sideband of its modulation cannot exceed the carrier.
        limits = math.sqrt(2) * np.nansum(carriers, axis=1, keepdims=True)
        totals = np.maximum(self.sideband_depths.sum(axis=1, keepdims=True), 1e-9)
        sidebands = self.sideband_depths * np.minimum(limits / totals, 1)
        return _compute_trimmed_mean(np.hypot(carriers, sidebands))

    @cached_property
    def jittered_depths(self) -> FloatArray:
        """Each band's second largest `spread_depths`, limited by the first."""
        second = np.sort(self.spread_depths)[:, -2]
        return np.minimum(second, MAX_HARMONIC_RISE * self.spread_depths[:, 0])

    @cached_property
    def band_index(self) -> int:
        """The band in which the family is most significant."""
        return int(self.log_probabilities.argmin())

    @cached_property
    def shaft_sideband_ratio(self) -> float:
        """The depth of one shaft sideband over that of its harmonic."""
        carriers = self.harmonic_depths[self.band_index, :SIDEBAND_HARMONIC_COUNT]
        sidebands = self.sideband_depths[self.band_index, ~np.isnan(carriers)]
        return float(sidebands.sum() / math.sqrt(2) / max(float(np.nansum(carriers)), 1e-9))

    @property
    def is_white(self) -> bool:
        """Whether the impulses are deepest in the top band, and its floor is the lowest.

        Impulses with a flat spectrum are, and those that excite a resonance are not.
        """
        top = self.bank.top_index
        is_deepest = self.depths[top] > WHITE_TOLERANCE * self.depths.max()
        return bool(is_deepest and WHITE_TOLERANCE * self.bank.levels[top] < 1)

    @property
    def is_interference(self) -> bool:
        """Whether the impulses also fill a white top octave evenly, as no structure lets them."""
        if self.bank.white_fractions is None or not self.is_white:
            return False
        return bool(self.depths[-2:].min() > WHITE_TOLERANCE * self.depths.max())

    def get_significant_bands(self, search: OrderRange, false_alarm_rate: float) -> BoolArray:
        """Return the bands where noise is unlikely to give such a family within `search`."""
        # The highest harmonic moves by one bin between independent rates (Bonferroni's bound).
        rate_count = 1 + (search.high - search.low) * HARMONICS[-1] / self.bank.resolution
        trial_count = rate_count * len(self.bank.bands_hz)
        return self.log_probabilities < math.log(false_alarm_rate / trial_count)


def measure_family(lines: EnvelopeLines, order: float, *, shaft_order: float = 1.0) -> ImpactFamily:
    """Measure the unclaimed harmonics and shaft sidebands of one rate, in every band."""
    from scipy import special

    bank = lines.bank
    indices = bank.get_indices(order * HARMONICS)
    is_free = ~lines.get_unavailable(indices)
    amplitudes = bank.amplitudes[:, indices]
    first = np.take_along_axis(amplitudes, is_free.argmax(axis=1, keepdims=True), axis=1)
    depths = np.minimum(bank.get_depths(indices), MAX_HARMONIC_RISE * first)
    powers = np.square(np.minimum(amplitudes, MAX_HARMONIC_RISE * first) / bank.floor[:, indices])
    powers = np.where(is_free, powers, 0)
    free_counts = is_free.sum(axis=1)
    probabilities = special.gammaincc(
        bank.average_count * np.maximum(free_counts - 1, 1),
        bank.average_count * (powers.sum(axis=1) - powers.max(axis=1)),
    )
    # Below the smallest float, the total power still ranks the bands.
    log_probabilities = np.log(np.maximum(probabilities, 1e-30)) - 1e-6 * powers.sum(axis=1)
    log_probabilities[free_counts < MIN_FREE_HARMONIC_COUNT] = 0
    carriers = order * HARMONICS[:SIDEBAND_HARMONIC_COUNT]
    sidebands = lines.get_free_depths(np.add.outer(carriers, [-shaft_order, shaft_order]))
    return ImpactFamily(
        bank,
        order,
        np.where(is_free, depths, np.nan),
        np.hypot(sidebands[..., 0], sidebands[..., 1]),
        lines.measure_spread_depths(order * HARMONICS[:SPREAD_HARMONIC_COUNT], JITTER),
        log_probabilities,
    )


def find_divisor(family: ImpactFamily) -> int | None:
    """Return the largest n such that a family is every nth line of a slower series."""
    bank, order = family.bank, family.order
    spacings = order / DIVISORS
    divisors = DIVISORS[spacings > max(MIN_ORDER / 2, MIN_ORDER_BINS * bank.resolution)]
    # The lines next to the first three harmonics, and those in the middle between them.
    offsets = np.stack([np.ones_like(divisors), -np.ones_like(divisors), divisors // 2], axis=1)
    orders = order * (HARMONICS[:3, None, None] + offsets / divisors[:, None])
    depths = bank.get_depths(bank.get_indices(orders), family.band_index)
    carriers = bank.get_depths(bank.get_indices(order * HARMONICS[:3]), family.band_index)
    fill = np.sort(depths.transpose(1, 0, 2).reshape(len(divisors), 9))[:, 2]
    is_filled = fill > MIN_FILL_RATIO * np.median(carriers)
    return int(divisors[is_filled].max()) if is_filled.any() else None


def measure_cage_sidebands(family: ImpactFamily, *, shaft_order: float) -> tuple[float, float]:
    """Return the spacing and the relative depth of the sidebands in a cage's range."""
    bank = family.bank
    if MIN_ORDER_BINS * bank.resolution > CAGE_ORDER_RANGE[0]:
        return 0.0, 0.0
    spacings = np.arange(*CAGE_ORDER_RANGE, bank.resolution / 4) * shaft_order
    carriers = family.order * HARMONICS[:3]
    orders = carriers[:, None, None] + np.outer([-2, -1, 1, 2], spacings)
    depths = bank.get_depths(bank.get_indices(orders), family.band_index)
    best = int(depths.sum(axis=(0, 1)).argmax())
    carrier_depth = bank.get_depths(bank.get_indices(carriers), family.band_index).mean()
    ratio = np.median(depths[:, 1:3, best]) / max(float(carrier_depth), 1e-9)
    return float(spacings[best]), float(ratio)


def _compute_trimmed_mean(depths: FloatArray) -> FloatArray:
    """Return the mean of each row without its NaN values and its largest value."""
    counts = (~np.isnan(depths)).sum(axis=1)
    values = np.fmax(depths, 0)
    return (values.sum(axis=1) - values.max(axis=1)) / np.maximum(counts - 1, depths.shape[1] // 2)
