"""Attribution of each harmonic family to a bearing's element, the machine or the supply."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.mains import MAINS_FREQUENCIES_HZ, MAINS_TOLERANCE
from shaftwise.features.bearing_parameters import DEFAULT_PARAMETERS, BearingParameters
from shaftwise.features.envelope_bank import EnvelopeBank
from shaftwise.features.envelope_lines import MAX_SERIES_CONTRAST, OrderRange
from shaftwise.features.family_search import FamilySearch
from shaftwise.features.impact_family import (
    CAGE_ORDER_RANGE,
    HARMONICS,
    JITTER,
    MIN_ORDER_BINS,
    ImpactFamily,
)
from shaftwise.machine.bearing import DEFECT_TYPES, DefectType
from shaftwise.machine.bearing_spec import InstalledBearing
from shaftwise.machine.description import Machine
from shaftwise.machine.forcing import BEARING_KINDS

type SourceKind = DefectType | Literal["bearing", "synchronous", "supply", "machine", "slow"]
"""An element of a stated bearing; "bearing" for one that no geometry predicts; a shaft harmonic;
a multiple of the mains; another stated part; or a rate below any ball-pass frequency."""

MAX_UNASSIGNED_ORDER = 20.0
# Magnetic forces pulse at twice the mains frequency, and three-phase rectifiers at six times.
MAINS_MULTIPLES = (1, 2, 6)
# Sampling rates such as 51.2 kHz are often stated as 50 kHz, which moves the mains by this ratio.
# Only impulses with a white spectrum are attributed to it there.
BINARY_RATE_RATIO = 1.024
# The aliases of sharp, exactly periodic impacts reach this fraction of their depth.
MAX_ALIAS_RATIO = 0.35
# From this many revolutions, a rate that cannot be told from an integer order is the shaft's.
RESOLVING_REVOLUTIONS = 40
SHORT_REVOLUTIONS = 12
# BPFI exceeds half the number of rolling elements, and few bearings have under seven.
MIN_BPFI = 4.1
# A ball's spin axis wanders, which spreads its lines by this fraction of their order.
SCATTERED_SPREAD = 0.03
MAX_SCATTERED_SIDEBAND_RATIO = 0.6
# The usual error of a stated speed, which is far less than its largest one.
STATED_SPEED_ERROR = 0.004
# A constant speed wanders by this fraction, which widens the shaft's lines.
MIN_SPEED_ERROR = 0.0025


class SpeedReference(NamedTuple):
    """The frequency that a bank counts its orders in, and how well it is known."""

    shaft_hz: float
    tolerance: float
    is_measured: bool


class ExpectedRate(NamedTuple):
    """The order, of the measured shaft, at which a defect of a stated bearing would impact."""

    bearing: InstalledBearing
    defect: DefectType
    order: float


@dataclass(frozen=True, eq=False)
class ImpactSource:
    """A family and its most likely cause.

    Attributes:
        order: The rate over the shaft's speed, as the envelope refines it.
        hz: The rate.
        depth: The measure that decides whether a bearing's family is a defect.
        threshold: The depth from which it is one.
        expected: The stated rate that the family matches. With another `kind` than its defect,
            the match is ambiguous.
        likely_defect: The element that the order and sidebands suggest, for the kind "bearing".
        is_unresolved: The record is too short to tell the rate from an integer order.
        is_scattered: The impacts are too irregular to have harmonics.
    """

    kind: SourceKind
    family: ImpactFamily
    order: float
    hz: float
    depth: float
    threshold: float
    expected: ExpectedRate | None = None
    likely_defect: DefectType | None = None
    is_unresolved: bool = False
    is_scattered: bool = False

    @property
    def strength(self) -> float:
        """`depth` over `threshold`."""
        return self.depth / self.threshold

    @property
    def is_bearing(self) -> bool:
        """Whether the cause is a bearing."""
        return self.kind not in ("synchronous", "supply", "machine", "slow")


def list_expected_rates(bearings: Sequence[InstalledBearing]) -> list[ExpectedRate]:
    """Return the defect rates of every bearing that has a geometry."""
    return [
        ExpectedRate(bearing, defect, order)
        for bearing in bearings
        for defect, order in bearing.defect_orders.items()
    ]


def choose_max_order(bearings: Sequence[InstalledBearing]) -> float:
    """Return the highest order that the envelope spectra need."""
    highest_order = max((rate.order for rate in list_expected_rates(bearings)), default=0)
    return max(1.04 * HARMONICS[-1] * highest_order, 2.4 * MAX_UNASSIGNED_ORDER)


class SourceClassifier:
    """Finds and attributes the families of one bank."""

    def __init__(
        self,
        bank: EnvelopeBank,
        reference: SpeedReference,
        machine: Machine,
        parameters: BearingParameters = DEFAULT_PARAMETERS,
    ) -> None:
        self._bank, self._reference = bank, reference
        self._machine, self._parameters = machine, parameters
        self._expected_rates = list_expected_rates(machine.bearings)
        highest_order = max((rate.order for rate in self._expected_rates), default=0)
        max_order = max(MAX_UNASSIGNED_ORDER, (1 + 2 * parameters.max_ball_slip) * highest_order)
        self.search = FamilySearch(bank, max_order=max_order, speed_tolerance=reference.tolerance)
        self._is_speed_known = reference.is_measured or self.search.has_shaft_lines
        self._speed_error = max(self.search.shaft_order_error, MIN_SPEED_ERROR)

    def find_sources(self) -> tuple[ImpactSource, ...]:
        """Return the significant families with their causes, in the sequence of their claims."""
        ranges = [self._get_range(rate) for rate in self._expected_rates]
        families = self.search.iterate_families(ranges, self._parameters.false_alarm_rate)
        scattered = self._corroborate_ball_lines(list(self._find_scattered_impacts()))
        candidates = [self._classify_family(family) for family in families]
        sources = [
            source
            for index, source in enumerate(candidates)
            if not any(
                self._is_by_product(source, other)
                for other_index, other in enumerate(candidates)
                if other_index < index or not (other.is_bearing or self.search.has_moving_defect)
            )
        ]
        if not self._is_speed_known and any(
            source.kind == "slow" and source.order > 0.5 and source.strength >= 1
            for source in candidates
        ):
            # That family may be the shaft's, at a speed other than the stated one.
            sources = [
                replace(source, kind="bearing") if source.is_bearing else source
                for source in sources
            ]
        if any(_explains_single_lines(source) for source in sources):
            return tuple(sources)
        return (*sources, *scattered)

    def _is_by_product(self, source: ImpactSource, other: ImpactSource) -> bool:
        """Whether a family consists of leftover harmonics or aliases of stronger impacts."""
        if not source.is_bearing or other.strength < 1:
            return False
        depth, other_depth = (self._combine_bands(item.family.depths) for item in (source, other))
        multiple = round(source.order / other.order)
        error = max(self._bank.resolution * (1 + multiple / 8) / 4, JITTER / 2 * source.order)
        is_harmonic = abs(source.order - multiple * other.order) < error
        if is_harmonic and not (other.kind == "synchronous" and other.order < 1.5):
            return depth < other_depth * (1 if other.is_bearing else MAX_SERIES_CONTRAST)
        return source.kind == "bearing" and depth < MAX_ALIAS_RATIO * other_depth

    def _get_range(self, rate: ExpectedRate) -> OrderRange:
        order = rate.order * self.search.shaft_order
        half_width = order * (self._get_max_slip(rate) + self._speed_error)
        return OrderRange(order - half_width, order + half_width)

    def _get_max_slip(self, rate: ExpectedRate) -> float:
        parameters = self._parameters
        return parameters.max_ball_slip if rate.defect == "ball" else parameters.max_race_slip

    def _classify_family(self, family: ImpactFamily) -> ImpactSource:
        order = family.order / self.search.shaft_order
        hz = family.order * self._reference.shaft_hz
        expected = self._match_rate(family)
        likely_defect = self._infer_defect(family)
        kind = self._find_other_cause(family, order, hz, expected)
        if kind is None and expected is None and self._is_single_spin_rate(family):
            return self._classify_family(_select_even_harmonics(family))
        is_unresolved = kind == "synchronous" and self._is_unresolved(order, expected)
        if is_unresolved:
            kind = None
        if kind is None and expected and self._confirms_defect(family, expected):
            kind = expected.defect
        elif kind is None:
            is_slow = order < self._parameters.min_unassigned_order
            kind = "slow" if is_slow else "bearing"
        depth, threshold = self._measure_depth(family, kind, order, expected)
        if is_unresolved:
            threshold = 2 * self._parameters.unassigned_depth
        # In a short record, the noise of a line alone approaches the thresholds.
        threshold *= max(SHORT_REVOLUTIONS * self._bank.resolution, 1) ** 0.25
        source = ImpactSource(
            kind, family, order, hz, depth, threshold, expected, likely_defect, is_unresolved
        )
        if kind == "cage" and not self._is_knock(family):
            # A burst that lasts is a damaged element's passage through the load zone.
            return replace(source, kind="ball", is_scattered=True)
        return source

    def _is_knock(self, family: ImpactFamily) -> bool:
        low, high = np.fmax(family.harmonic_depths[family.band_index], 0).reshape(2, -1)
        return bool(high.mean() >= self._parameters.min_knock_ratio * low.mean())

    def _is_single_spin_rate(self, family: ImpactFamily) -> bool:
        """Whether a family is at BSF: a ball's defect hits the two races with unequal force."""
        depths = np.nan_to_num(family.harmonic_depths[family.band_index])
        return depths[1::2].sum() >= depths[::2].sum() and any(
            rate.defect == "ball" and limits.low <= 2 * family.order <= limits.high
            for rate in self._expected_rates
            for limits in [self._get_range(rate)]
        )

    def _is_unresolved(self, order: float, expected: ExpectedRate | None) -> bool:
        """Whether an integer order with no cause of its own is within 1.5 bins of BPFO."""
        if expected is None or expected.defect != "outer_race" or self._machine.is_reciprocating:
            return False
        if any(round(order) % count == 0 for count in self._machine.passing_orders):
            return False
        resolution = self._bank.resolution
        is_short = resolution * RESOLVING_REVOLUTIONS > 1
        return is_short and abs(expected.order - round(order)) < 1.5 * resolution

    def _match_rate(self, family: ImpactFamily) -> ExpectedRate | None:
        """Return the nearest rate within its slip, preferring one that the sidebands support."""
        likely_defect = self._infer_defect(family)

        def compute_cost(rate: ExpectedRate) -> float:
            deviation = abs(family.order / self.search.shaft_order / rate.order - 1)
            cost = deviation / (self._get_max_slip(rate) + self._speed_error)
            return cost - 0.5 * (rate.defect == likely_defect)

        matches = [
            rate
            for rate in self._expected_rates
            if (limits := self._get_range(rate)).low <= family.order <= limits.high
        ]
        return min(matches, key=compute_cost, default=None)

    def _infer_defect(self, family: ImpactFamily) -> DefectType:
        """A defect that moves through the load zone has sidebands at the speed of its part."""
        shaft_ratio, cage_ratio = family.shaft_sideband_ratio, family.cage_sideband_ratio
        if max(shaft_ratio, cage_ratio) < self._parameters.min_sideband_ratio:
            return "outer_race"
        return "inner_race" if shaft_ratio > cage_ratio else "ball"

    def _find_other_cause(
        self, family: ImpactFamily, order: float, hz: float, expected: ExpectedRate | None
    ) -> SourceKind | None:
        rate_error = self._bank.resolution / (0.5 * HARMONICS[-1]) / order
        speed_error = self._speed_error
        if not self._reference.is_measured:
            speed_error = min(speed_error, STATED_SPEED_ERROR * (1 + self.search.has_shaft_lines))
        if (blended := self.search.blended_order) and abs(family.order / blended - 1) <= JITTER:
            return "supply" if self._is_electrical(family, hz, rate_error, None) else None
        is_ball = expected is not None and expected.defect == "ball" == self._infer_defect(family)
        if is_ball and family.cage_sideband_ratio > 2 * self._parameters.min_sideband_ratio:
            return None
        # A four-stroke cycle lasts two revolutions.
        order_step = 0.5 if self._machine.is_reciprocating else 1.0
        if abs(round(order / order_step) * order_step / order - 1) < rate_error + speed_error:
            return "synchronous"
        if self._is_electrical(family, hz, rate_error, expected):
            return "supply"
        for source in self._machine.get_forcing_frequencies(60 * hz / order):
            if source.kind in (*BEARING_KINDS, "line", "twice_line", "pole_pass"):
                continue
            if abs(source.order / order - 1) < rate_error + self._speed_error + source.tolerance:
                return "machine"
            # A high harmonic of a slow part counts only if its neighbours in that series show too.
            multiple = round(order / source.order)
            error = rate_error + self._speed_error + source.tolerance
            if multiple > 1 and abs(multiple * source.order / order - 1) < error:
                neighbors = family.order / multiple * np.array([1, multiple - 1, multiple + 1])
                if (
                    not math.isclose(source.order, 1)
                    and self.search.lines.has_lines(neighbors).all()
                ):
                    return "machine"
        return None

    def _is_electrical(
        self, family: ImpactFamily, hz: float, rate_error: float, expected: ExpectedRate | None
    ) -> bool:
        defect = expected and expected.defect
        if defect in ("inner_race", "ball") and defect == self._infer_defect(family):
            return False
        supplies_hz = [self._machine.line_hz] if self._machine.line_hz else MAINS_FREQUENCIES_HZ
        multiples: tuple[float, ...] = MAINS_MULTIPLES
        if family.is_interference and (defect != "outer_race" or self._bank.has_resonance):
            return True
        if family.is_white:
            multiples += tuple(np.outer([1, 2], [BINARY_RATE_RATIO, 1 / BINARY_RATE_RATIO]).flat)
        mains_error = np.abs(np.outer(supplies_hz, multiples) / hz - 1).min()
        return bool(mains_error < rate_error + MAINS_TOLERANCE)

    def _confirms_defect(self, family: ImpactFamily, expected: ExpectedRate) -> bool:
        """Whether the family's structure supports a match, which may rest on a wrong speed."""
        minimum = self._parameters.min_sideband_ratio
        # A ball travels with the cage, so a line with only shaft sidebands is another's sideband.
        if expected.defect == "ball" and family.shaft_sideband_ratio > 3 * max(
            minimum, family.cage_sideband_ratio
        ):
            return False
        if self._is_speed_known:
            return True
        if expected.defect == "inner_race":
            return family.shaft_sideband_ratio >= minimum
        if expected.defect == "ball":
            half_orders = family.order * np.array([0.5, 1.5])
            return bool(
                family.cage_sideband_ratio >= minimum
                or self.search.lines.has_lines(half_orders).all()
            )
        if expected.defect == "cage":
            return True
        # At another speed, this could be a moving defect, with sidebands that indicate that speed.
        orders = expected.bearing.defect_orders
        spacings = [expected.bearing.shaft_ratio / orders["inner_race"]]
        if "ball" in orders:
            spacings.append(orders["cage"] / orders["ball"])
        carrier_depth = family.spread_depths[family.band_index, 0]
        sideband_orders = family.order * (1 + np.outer(spacings, [-1, 1]))
        depths = self.search.lines.measure_spread_depths(sideband_orders.ravel(), JITTER)[
            family.band_index
        ]
        return bool(depths.reshape(-1, 2).min(axis=1).max() < 2 * minimum * carrier_depth)

    def _measure_depth(
        self, family: ImpactFamily, kind: SourceKind, order: float, expected: ExpectedRate | None
    ) -> tuple[float, float]:
        """Return the depth and the threshold of the measure that shows a family best."""
        parameters, is_wide = self._parameters, self._bank.is_wide
        threshold = {"ball": parameters.ball_depth, "cage": parameters.cage_depth}.get(
            kind, parameters.unassigned_depth
        )
        depth = self._combine_bands(family.depths)
        if kind not in (*DEFECT_TYPES, "bearing") or kind == "cage":
            is_sparse = (
                self._bank.kurtosis[family.band_index] > 3 * parameters.sparse_impact_kurtosis
            )
            return depth, threshold / 2 if kind == "cage" and is_sparse else threshold
        measures = [
            (depth, threshold),
            (
                self._combine_bands(family.jittered_depths),
                parameters.jitter_depth_ratio * threshold,
            ),
        ]
        if expected and kind == "outer_race":
            if abs(order / expected.order - 1) < parameters.race_slip + self._speed_error:
                measures.append((depth, parameters.outer_race_depth))
        elif kind == "inner_race" or (
            kind == "bearing" and order > MIN_BPFI and self._infer_defect(family) == "inner_race"
        ):
            product = family.depths[is_wide].max() * family.modulated_depths[is_wide].max()
            measures.append((math.sqrt(product), parameters.inner_race_depth))
        return max(measures, key=lambda measure: measure[0] / measure[1])

    def _combine_bands(self, depths: FloatArray) -> float:
        """Return the geometric mean of the depth in the best band and in the widest bands.

        Impacts excite every resonance at once, but a healthy bearing's modulation and the beats of
        tones are confined to one.
        """
        return math.sqrt(depths.max() * depths[self._bank.is_wide].max())

    def _find_scattered_impacts(self) -> Iterator[ImpactSource]:
        """Find the single lines of a ball's defect, which hits the races intermittently."""
        parameters, search = self._parameters, self.search
        if MIN_ORDER_BINS * self._bank.resolution > CAGE_ORDER_RANGE[0]:
            return
        if self._bank.recurring_kurtosis.max() < parameters.scattered_kurtosis:
            return
        for expected, limits, threshold in self._list_scattered_ranges():
            if (line_order := search.lines.find_strongest_line(limits)) is None:
                continue
            # A healthy bearing modulates its noise at BPFO, which can lie within a ball's range.
            if self._is_race_rate(line_order / search.shaft_order):
                continue
            orders = line_order + search.shaft_order * np.array([0, -1, 1])
            depths, *sidebands = search.lines.measure_spread_depths(orders, SCATTERED_SPREAD).T
            # With neighbours at the shaft's speed, a broad line is an inner race's or its sideband.
            if line_order > 1 and np.max(sidebands) > MAX_SCATTERED_SIDEBAND_RATIO * depths.max():
                continue
            # Without a geometry, the line could be a gear's, which modulates rough meshing too.
            depths *= self._bank.kurtosis >= parameters.min_impact_kurtosis * (1 if expected else 2)
            if (depth := self._combine_bands(depths)) < threshold / 2:
                continue
            # The band of the largest line stands for the family, which has no harmonics.
            family = replace(search.measure_family(line_order), log_probabilities=-depths)
            order, hz = line_order / search.shaft_order, line_order * self._reference.shaft_hz
            if self._find_other_cause(family, order, hz, None) is None:
                kind: SourceKind = "ball" if expected else "bearing"
                yield ImpactSource(
                    kind, family, order, hz, depth, threshold, expected, "ball", is_scattered=True
                )

    def _corroborate_ball_lines(self, sources: list[ImpactSource]) -> list[ImpactSource]:
        """Halve the threshold at twice BSF where sparse impacts have the cage's line as well."""
        kurtosis, minimum = self._bank.recurring_kurtosis, self._parameters.sparse_impact_kurtosis
        lines = {
            source.expected.defect: source
            for source in sources
            if source.expected and kurtosis[source.family.band_index] >= minimum
        }
        if lines.keys() != {"cage", "ball"}:
            return sources
        cage_order = lines["cage"].order / (1 if lines["cage"].order < CAGE_ORDER_RANGE[1] else 2)
        # A harmonic of the cage's line is no second piece of evidence.
        if abs(math.remainder(lines["ball"].order, cage_order)) < 2 * self._bank.resolution:
            return sources
        return [
            replace(source, threshold=source.threshold / 2) if source is lines["ball"] else source
            for source in sources
        ]

    def _is_race_rate(self, order: float) -> bool:
        return any(
            abs(order / rate.order - 1) < self._parameters.race_slip
            for rate in self._expected_rates
            if rate.defect in ("outer_race", "inner_race")
        )

    def _list_scattered_ranges(self) -> Iterator[tuple[ExpectedRate | None, OrderRange, float]]:
        cage_depth = self._parameters.scattered_cage_depth
        cages = [
            (rate, self._get_range(rate)) for rate in self._expected_rates if rate.defect == "cage"
        ]
        for cage, (low, high) in [*cages, (None, OrderRange(*CAGE_ORDER_RANGE))]:
            yield cage, OrderRange(low, high), cage_depth
            yield cage, OrderRange(2 * low, 2 * high), cage_depth
        for rate in self._expected_rates:
            if rate.defect == "ball":
                yield rate, self._get_range(rate), self._parameters.scattered_ball_depth


def _explains_single_lines(source: ImpactSource) -> bool:
    """Whether a source is strong enough to cause other lines, by beating or aliasing."""
    if source.kind == "supply":
        return source.strength >= 0.5
    return source.strength >= (1 if source.is_bearing else 2)


def _select_even_harmonics(family: ImpactFamily) -> ImpactFamily:
    """Return the family at twice a family's rate, of which only four harmonics were measured."""
    depths = np.full_like(family.harmonic_depths, np.nan)
    depths[:, : HARMONICS.size // 2] = family.harmonic_depths[:, 1::2]
    return replace(family, order=2 * family.order, harmonic_depths=depths)
