import pytest

from shaftwise.machine.description import build_machine
from shaftwise.machine.zones import get_casing_band_hz, select_zone_table
from shaftwise.units import PEAK_TO_PEAK, RMS


def select_table(measure="casing_velocity", rpm=1500, **options):
    return select_zone_table(build_machine(options), measure, rpm)


def assert_zone_boundaries(table, boundaries):
    for boundary, below, above in zip(boundaries, "ABC", "BCD", strict=True):
        assert table.get_zone(0.999 * boundary) == below
        assert table.get_zone(1.001 * boundary) == above
    assert (table.alert, table.danger) == pytest.approx(boundaries[1:])


@pytest.mark.parametrize(
    ("group", "support", "velocities", "displacements"),
    [
        (1, "rigid", (2.3, 4.5, 7.1), (29, 57, 90)),
        (1, "flexible", (3.5, 7.1, 11), (45, 90, 140)),
        (2, "rigid", (1.4, 2.8, 4.5), (22, 45, 71)),
        (2, "flexible", (2.3, 4.5, 7.1), (37, 71, 113)),
    ],
)
def test_select_zone_table_casing_rows(group, support, velocities, displacements):
    velocity = select_table(group=group, support=support)
    displacement = select_table("casing_displacement", 300, group=group, support=support)
    assert_zone_boundaries(velocity, velocities)
    assert_zone_boundaries(displacement, displacements)
    assert (velocity.unit, velocity.convention, velocity.diagnostic) == ("mm/s", RMS, None)
    assert (displacement.unit, displacement.convention) == ("um", RMS)


@pytest.mark.parametrize(
    ("category", "power_kw", "boundaries"),
    [
        ("I", 200, (2.5, 4.0, 6.6)),
        ("I", 201, (3.5, 5.0, 7.6)),
        ("II", 5, (3.2, 5.1, 8.5)),
        (2, 900, (4.2, 6.1, 9.5)),
    ],
)
def test_select_zone_table_pump_rows(category, power_kw, boundaries):
    table = select_table(machine_kind="pump", pump_category=category, power_kw=power_kw)
    assert_zone_boundaries(table, boundaries)
    assert table.diagnostic is None


def test_select_zone_table_pump_without_class():
    table = select_table(machine_kind="pump")
    assert_zone_boundaries(table, (3.2, 5.1, 8.5))
    assert table.diagnostic.code == "pump_class_assumed"


@pytest.mark.parametrize(("rpm", "boundaries"), [(3600, (80, 150, 220)), (10_000, (48, 90, 132))])
def test_select_zone_table_shaft_rows(rpm, boundaries):
    table = select_table("shaft_displacement", rpm)
    assert_zone_boundaries(table, boundaries)
    assert (table.unit, table.convention) == ("um", PEAK_TO_PEAK)


@pytest.mark.parametrize(
    ("arguments", "code", "alert"),
    [
        ({}, "zone_needs_group", 7.1),
        ({"rpm": 119, "group": 2, "support": "rigid"}, "zone_outside_speed_range", 2.8),
        ({"rpm": 30_001, "group": 2, "support": "rigid"}, "zone_outside_speed_range", 2.8),
        ({"power_kw": 4, "support": "rigid"}, "zone_outside_power_range", 2.8),
        ({"power_kw": 0.5, "machine_kind": "pump"}, "zone_outside_power_range", 5.1),
        (
            {"machine_kind": "reciprocating", "group": 1, "support": "rigid"},
            "zone_not_defined",
            14.2,
        ),
        ({"measure": "casing_displacement", "rpm": 300}, "zone_needs_group", 90),
        ({"measure": "shaft_displacement", "rpm": 100}, "zone_outside_speed_range", 284.6),
        ({"measure": "shaft_displacement", "rpm": None}, "zone_needs_speed", 284.6),
    ],
)
def test_select_zone_table_general_limit(arguments, code, alert):
    table = select_table(**arguments)
    assert table.get_zone(1.0) is None
    assert (table.diagnostic.code, table.diagnostic.impact) == (code, None)
    assert table.alert == pytest.approx(alert, abs=0.01)


def test_select_zone_table_group_from_power():
    assert select_table(power_kw=301, support="rigid").alert == 4.5
    assert select_table(power_kw=300, support="rigid").alert == 2.8


@pytest.mark.parametrize("rpm", [600, None])
def test_select_zone_table_casing_displacement_not_judged(rpm):
    assert select_table("casing_displacement", rpm, group=2, support="rigid") is None


def test_get_casing_band_hz_slow_machine():
    assert [get_casing_band_hz(rpm) for rpm in (599, 600, None)] == [
        (2, 1000),
        (10, 1000),
        (10, 1000),
    ]
