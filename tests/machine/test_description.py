import json
import math
import pickle

import pytest

from shaftwise.errors import UsageError
from shaftwise.machine.description import Machine, build_machine, validate_machine_options

FULL_OPTIONS = {
    "machine_kind": "Fan",
    "bearing": ["6205", "NU 9999"],
    "teeth": "23,71",
    "belt": "driver=150,driven=242,length=1096",
    "vanes": "9.0",
    "poles": 4,
    "line_hz": "50",
    "rotor_bars": 44,
    "group": "2",
    "support": "rigid",
    "alert": "4.5 mm/s; 2 g",
    "danger": "0.5 in/s",
    "probe_angles": "45R,45L",
    "rotation": "cw",
    "tdc": 0,
    "cycle_revs": 2,
    "cylinder": "bore_mm=250,stroke_mm=200,connecting_rod_mm=500",
}


def test_get_forcing_frequencies_closed_form():
    sources = build_machine(FULL_OPTIONS).get_forcing_frequencies(1482)
    assert {source.name: source.hz for source in sources} == pytest.approx(
        {
            "measured shaft 1x": 24.7,
            "mating shaft 1x": 24.7 * 23 / 71,
            "driven shaft 1x": 24.7 * 150 / 242,
            "vane pass": 9 * 24.7 * 150 / 242,
            "gear mesh 23/71": 568.1,
            "hunting tooth": 24.7 / 71,
            "belt": 24.7 * math.pi * 150 / 1096,
            "pole pass": 4 * (25 - 24.7),
            "rotor bar pass": 44 * 24.7,
            "line frequency": 50,
            "2 × line frequency": 100,
            "BPFO": 24.7 * 3.5848,
            "BPFI": 24.7 * 5.4152,
            "BSF": 24.7 * 2.3567,
            "FTF": 24.7 * 0.3983,
        }
    )
    assert all(source.order == pytest.approx(source.hz / 24.7) for source in sources)


@pytest.mark.parametrize(("rpm", "expected_hz"), [(1482, 50), (1764, 60), (1100, None)])
def test_get_forcing_frequencies_line_from_poles(rpm, expected_hz):
    sources = build_machine({"poles": 4}).get_forcing_frequencies(rpm)
    assert {source.kind: source.hz for source in sources}.get("line") == pytest.approx(expected_hz)


def test_get_explained_lines_excludes_own_shaft_and_bearings():
    machine = build_machine({"teeth": (20, 50), "bearing": "6205"})
    orders = {round(line.order, 6) for line in machine.get_explained_lines(60, max_hz=21.5)}
    assert orders == {
        0.4,
        0.8,
        1.2,
        1.6,
        2,
        2.4,
        17,
        18,
        18.8,
        19,
        19.2,
        19.6,
        20,
        20.4,
        20.8,
        21,
        21.2,
    }


def test_machine_round_trips():
    machine = build_machine(FULL_OPTIONS)
    assert Machine.from_dict(json.loads(json.dumps(machine.to_dict()))) == machine
    assert hash(pickle.loads(pickle.dumps(machine))) == hash(machine)
    assert Machine.from_dict(Machine().to_dict()) == build_machine({"rpm": 100, "teeth": None})


def test_machine_passing_orders_on_measured_shaft():
    assert build_machine({"vanes": 5, "teeth": 37}).passing_orders == (5, 37)
    assert build_machine(FULL_OPTIONS).passing_orders == (23,)


def test_machine_diagnostics_unknown_designation():
    (diagnostic,) = build_machine(FULL_OPTIONS).diagnostics
    assert (diagnostic.code, diagnostic.impact) == ("unknown_bearing_designation", None)


@pytest.mark.parametrize("teeth", ["23,71", "23 / 71", "23:71", [23, 71], "23.0;71"])
def test_build_machine_teeth_spellings(teeth):
    assert build_machine({"teeth": teeth}).drive_train.meshes[0].teeth == (23, 71)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("machine_kind", "blower"),
        ("teeth", "23,71,19"),
        ("teeth", "23.71"),
        ("teeth", {"a": 1}),
        ("teeth", [[23], [71, 2]]),
        ("vanes", 1),
        ("vanes", True),
        ("poles", 3),
        ("line_hz", "inf"),
        ("group", 3),
        ("belt", "150,242,1096"),
        ("belt", "driver=150"),
        ("belt", "driver=150,driven=242,length=1.096"),
        ("belt", "driver=150,driver=160,driven=242"),
        ("belt", "driver=150,driven=242,lenght=1096"),
        ("cycle_revs", 4),
        ("tdc", "top"),
        ("cylinder", "bore=250,stroke=200"),
        ("cylinder", "bore_mm=250,stroke_mm=200,connecting_rod_mm=90"),
        ("cylinder", "bore_mm=250,bore_in=10,stroke_mm=200,connecting_rod_mm=500"),
    ],
)
def test_validate_machine_options_invalid_value(option, value):
    with pytest.raises(UsageError) as caught:
        validate_machine_options({option: value})
    assert caught.value.code == "invalid_machine_option"
    assert caught.value.diagnostic.values["option"] == option


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"group": 2}, "option_needs_other"),
        ({"rotation": "cw"}, "option_needs_other"),
        ({"bearing": "6205", "bearing_type": "fluid-film"}, "bearing_type_conflict"),
        ({"alert": "7 mm/s", "danger": "0.2 in/s"}, "danger_below_alert"),
    ],
)
def test_build_machine_invalid_combination(options, code):
    assert validate_machine_options(options).keys() == options.keys()
    with pytest.raises(UsageError) as caught:
        build_machine(options)
    assert caught.value.code == code
