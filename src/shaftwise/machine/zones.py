"""The severity zones of ISO 20816-3 and ISO 10816-7, and general limits where neither applies.

The boundaries come from third parties' transcriptions, not from the standards' own text.
"""

import bisect
import math
from dataclasses import dataclass
from typing import Literal

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.machine.description import Machine
from shaftwise.units import PEAK_TO_PEAK, RMS, AmplitudeConvention

type Measure = Literal["casing_velocity", "casing_displacement", "shaft_displacement"]
type Boundaries = tuple[float, float, float]
"""The A/B, B/C and C/D boundaries."""

ZONE_MEANINGS = {
    "A": "typical of a newly commissioned machine",
    "B": "fit for long-term running",
    "C": "unfit for long-term running",
    "D": "severe enough to cause damage",
}
CASING_VELOCITY_MM_S: dict[tuple[int, str], Boundaries] = {
    (1, "rigid"): (2.3, 4.5, 7.1),
    (1, "flexible"): (3.5, 7.1, 11.0),
    (2, "rigid"): (1.4, 2.8, 4.5),
    (2, "flexible"): (2.3, 4.5, 7.1),
}
"""RMS, by group and support."""
CASING_DISPLACEMENT_UM: dict[tuple[int, str], Boundaries] = {
    (1, "rigid"): (29.0, 57.0, 90.0),
    (1, "flexible"): (45.0, 90.0, 140.0),
    (2, "rigid"): (22.0, 45.0, 71.0),
    (2, "flexible"): (37.0, 71.0, 113.0),
}
"""RMS, by group and support."""
PUMP_VELOCITY_MM_S: dict[tuple[int, bool], Boundaries] = {
    (1, False): (2.5, 4.0, 6.6),
    (1, True): (3.5, 5.0, 7.6),
    (2, False): (3.2, 5.1, 8.5),
    (2, True): (4.2, 6.1, 9.5),
}
"""RMS, by category and by whether the power exceeds `large_pump_kw`."""

ZONE_NEEDS_GROUP = Message(
    "zone_needs_group",
    "Severity zone: it needs `group` and `support`. The highest limits of any group were applied.",
)
ZONE_OUTSIDE_SPEED_RANGE = Message(
    "zone_outside_speed_range",
    "Severity zone: its limits apply from {min_rpm:g} to {max_rpm:g} rpm, not at {rpm:.4g} rpm. "
    "A general limit was applied.",
)
ZONE_OUTSIDE_POWER_RANGE = Message(
    "zone_outside_power_range",
    "Severity zone: its limits apply above {min_kw:g} kW, not at {power_kw:g} kW. A general limit "
    "was applied.",
)
ZONE_NEEDS_SPEED = Message(
    "zone_needs_speed",
    "Severity zone: shaft displacement limits depend on the speed. Those for {rpm:g} rpm were "
    "applied.",
)
ZONE_NOT_DEFINED = Message(
    "zone_not_defined",
    "Severity zone: none is available for this measurement on a machine of the kind "
    "{machine_kind}. A general limit was applied; set `alert` and `danger` for this machine.",
)
PUMP_CLASS_ASSUMED = Message(
    "pump_class_assumed",
    "Severity zone: the limits of {name} were applied. Set `pump_category` and `power_kw` to "
    "select others.",
)


@dataclass(frozen=True)
class ZoneParameters:
    """The scope of the tables, and the limits that stand in outside it."""

    rpm_range: tuple[float, float] = (120.0, 30_000.0)
    """Standard: the speed range of ISO 20816-3."""
    slow_rpm: float = 600.0
    """Standard: below this speed the band starts lower, and casing displacement is checked too."""
    band_hz: tuple[float, float] = (10.0, 1000.0)
    """Standard: the band of casing measurements."""
    slow_band_hz: tuple[float, float] = (2.0, 1000.0)
    """Standard: the band below `slow_rpm`."""
    min_power_kw: float = 15.0
    """Standard: ISO 20816-3 covers machines above this power."""
    min_pump_kw: float = 1.0
    """Standard: ISO 10816-7 covers pumps above this power."""
    large_pump_kw: float = 200.0
    """Standard: pumps above this power have higher limits."""
    shaft_coefficients: Boundaries = (4800.0, 9000.0, 13_200.0)
    """Standard: shaft-relative boundaries in µm peak-to-peak, times the square root of the rpm."""
    min_shaft_rpm: float = 1000.0
    """Derived: the shaft limits grow without bound as the speed falls, so they are held here."""
    reciprocating_factor: float = 2.0
    """Fitted: the allowance over the general velocity limits for inherent inertia forces."""


PARAMETERS = ZoneParameters()


@dataclass(frozen=True)
class ZoneTable:
    """The limits for one measure on one machine.

    Attributes:
        name: The standard and its row, or "general limit".
        measure: What is compared with the boundaries.
        boundaries: The A/B, B/C and C/D boundaries, in `unit` and `convention`.
        gives_zone: False for a general limit, which gives an alert and a danger level only.
        diagnostic: Why there is no zone, or what was assumed to give one.
    """

    name: str
    measure: Measure
    boundaries: Boundaries
    gives_zone: bool = True
    diagnostic: Diagnostic | None = None

    @property
    def unit(self) -> str:
        """The unit of `boundaries`."""
        return "mm/s" if self.measure == "casing_velocity" else "um"

    @property
    def convention(self) -> AmplitudeConvention:
        """The amplitude convention of `boundaries`."""
        return PEAK_TO_PEAK if self.measure == "shaft_displacement" else RMS

    @property
    def alert(self) -> float:
        """The B/C boundary."""
        return self.boundaries[1]

    @property
    def danger(self) -> float:
        """The C/D boundary."""
        return self.boundaries[2]

    def get_zone(self, level: float) -> str | None:
        """Return the zone of a level, or None for a general limit. A boundary starts a zone."""
        return "ABCD"[bisect.bisect_right(self.boundaries, level)] if self.gives_zone else None


def get_casing_band_hz(rpm: float | None) -> tuple[float, float]:
    """Return the band in which casing velocity and displacement are measured."""
    return PARAMETERS.slow_band_hz if rpm and rpm < PARAMETERS.slow_rpm else PARAMETERS.band_hz


def select_zone_table(machine: Machine, measure: Measure, rpm: float | None) -> ZoneTable | None:
    """Select the limits for one measure.

    Args:
        machine: Its kind, group, support, pump category and power select the row.
        measure: What is to be checked.
        rpm: The shaft speed, if it is known.

    Returns:
        The standard's row, or a general limit if no row applies. None if the measure is not
        checked: casing displacement unless the speed is below 600 rpm, and any displacement on a
        reciprocating machine.

    >>> table = select_zone_table(Machine(group=2, support="rigid"), "casing_velocity", 1480)
    >>> table.name, table.alert, table.get_zone(3.0)
    ('ISO 20816-3 group 2, rigid', 2.8, 'C')
    """
    if machine.is_reciprocating and measure != "casing_velocity":
        return None
    if measure == "shaft_displacement":
        return _select_shaft_table(rpm)
    if measure == "casing_displacement" and not (rpm and rpm < PARAMETERS.slow_rpm):
        return None
    rows = CASING_VELOCITY_MM_S if measure == "casing_velocity" else CASING_DISPLACEMENT_UM
    highest = max(rows.values())
    if machine.is_reciprocating:
        reason = ZONE_NOT_DEFINED(machine_kind=machine.machine_kind)
        return _create_general_table(
            measure, _scale_boundaries(highest, PARAMETERS.reciprocating_factor), reason
        )
    if machine.machine_kind == "pump":
        if measure == "casing_displacement":
            return _create_general_table(measure, highest, None)
        table, min_kw = _select_pump_table(machine), PARAMETERS.min_pump_kw
    elif machine.group and machine.support:
        name = f"ISO 20816-3 group {machine.group}, {machine.support}"
        table = ZoneTable(name, measure, rows[machine.group, machine.support])
        min_kw = PARAMETERS.min_power_kw
    else:
        return _create_general_table(measure, highest, ZONE_NEEDS_GROUP())
    # Outside the standard's scope, the machine's own row is still the nearest limit.
    min_rpm, max_rpm = PARAMETERS.rpm_range
    if rpm and not min_rpm <= rpm <= max_rpm:
        reason = ZONE_OUTSIDE_SPEED_RANGE(min_rpm=min_rpm, max_rpm=max_rpm, rpm=rpm)
        return _create_general_table(measure, table.boundaries, reason)
    if machine.power_kw and machine.power_kw < min_kw:
        reason = ZONE_OUTSIDE_POWER_RANGE(min_kw=min_kw, power_kw=machine.power_kw)
        return _create_general_table(measure, table.boundaries, reason)
    return table


def _select_pump_table(machine: Machine) -> ZoneTable:
    category = machine.pump_category or 2
    is_large = (
        machine.power_kw > PARAMETERS.large_pump_kw if machine.power_kw else machine.group == 1
    )
    size = f"{'over' if is_large else 'up to'} {PARAMETERS.large_pump_kw:g} kW"
    name = f"ISO 10816-7 category {'I' * category}, {size}"
    is_stated = machine.pump_category and (machine.power_kw or machine.group == 1)
    return ZoneTable(
        name,
        "casing_velocity",
        PUMP_VELOCITY_MM_S[category, is_large],
        diagnostic=None if is_stated else PUMP_CLASS_ASSUMED(name=name),
    )


def _select_shaft_table(rpm: float | None) -> ZoneTable:
    min_rpm, max_rpm = PARAMETERS.min_shaft_rpm, PARAMETERS.rpm_range[1]
    boundaries = _scale_boundaries(
        PARAMETERS.shaft_coefficients, 1 / math.sqrt(max(rpm or 0, min_rpm))
    )
    if rpm is None:
        return _create_general_table(
            "shaft_displacement", boundaries, ZONE_NEEDS_SPEED(rpm=min_rpm)
        )
    if not min_rpm <= rpm <= max_rpm:
        reason = ZONE_OUTSIDE_SPEED_RANGE(min_rpm=min_rpm, max_rpm=max_rpm, rpm=rpm)
        return _create_general_table("shaft_displacement", boundaries, reason)
    return ZoneTable("ISO 20816-3, shaft-relative", "shaft_displacement", boundaries)


def _create_general_table(
    measure: Measure, boundaries: Boundaries, reason: Diagnostic | None
) -> ZoneTable:
    return ZoneTable("general limit", measure, boundaries, gives_zone=False, diagnostic=reason)


def _scale_boundaries(boundaries: Boundaries, factor: float) -> Boundaries:
    first, second, third = boundaries
    return first * factor, second * factor, third * factor
