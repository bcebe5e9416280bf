import pickle
import random
import re

import numpy as np
import pytest

from shaftwise.errors import ReadError, ShaftwiseError, UsageError
from shaftwise.machine.description import build_machine
from shaftwise.machine.plant import load_plant, resolve_point, resolve_recording
from shaftwise.recording import Recording

PLANT = """
[defaults]
unit = "g"
line_hz = 50
interval_days = 30

[types.conveyor]
rpm = 1480
group = 2
support = "rigid"
couplings = [["motor", "input"]]
gears = [{ shafts = ["input", "output"], teeth = [20, 80] }]
belts = [{ shafts = ["output", "drum"], driver = 100, driven = 200, length = 1500 }]
shafts.motor = { poles = 4, bearing = "6205" }
shafts.input = { bearing = "6206" }
shafts.output = { bearing = ["6208"] }
shafts.drum = {}
points."motor DE" = { shaft = "motor", alert = "4.5 mm/s" }
points."gearbox out" = { shaft = "output" }

[machines.C-1]
type = "conveyor"

[machines.C-2]
type = "conveyor"
support = "flexible"
points."motor DE" = { baseline = "data/c2.wav", tacho = 1, interval_days = 7 }

[machines."Pumpe Süd"]
machine_kind = "pump"
vanes = 5
teeth = [23, 71]
"""


def write_plant(directory, text=PLANT, encoding="utf-8"):
    path = directory / "plant.toml"
    path.write_text(text, encoding=encoding)
    return path


def test_get_point_train_relative_to_point(tmp_path):
    point = load_plant(write_plant(tmp_path)).get_point("c-1", "Gearbox Out")
    assert point.nominal_rpm == pytest.approx(370)
    sources = point.machine.get_forcing_frequencies(370)
    frequencies = {source.name: source.hz for source in sources}
    assert frequencies["motor shaft 1x"] == pytest.approx(1480 / 60)
    assert frequencies["drum shaft 1x"] == pytest.approx(185 / 60)
    assert frequencies["gear mesh 20/80"] == pytest.approx(20 * 1480 / 60)
    assert frequencies["belt"] == pytest.approx(np.pi * 100 / 1500 * 370 / 60)
    assert frequencies["pole pass"] == pytest.approx(4 * 20 / 60)
    bearings = {bearing.name: bearing.shaft_ratio for bearing in point.machine.bearings}
    assert bearings == {"6208": 1, "6206": 4}


def test_get_point_inherits_and_overrides(tmp_path):
    plant = pickle.loads(pickle.dumps(load_plant(write_plant(tmp_path))))
    point = plant.get_point("C-2", "motor DE")
    assert point.read_options == {"unit": "g", "tacho": 1}
    assert (point.baseline, point.interval_days) == (tmp_path / "data/c2.wav", 7)
    assert (point.machine.support, point.machine.alert_limits[0].value) == ("flexible", 4.5)
    assert plant.get_point("C-1", "motor DE").baseline is None
    row = {"plant": plant, "alert": "3 mm/s", "unit": "m/s^2", "support": None}
    point = resolve_point(row, machine="C-2", point="motor DE")
    assert (point.read_options["unit"], point.machine.alert_limits[0].value) == ("m/s^2", 3)
    assert point.machine.support == "flexible"


def test_get_point_equals_simple_options(tmp_path):
    options = {"machine_kind": "pump", "vanes": 5, "teeth": "23,71", "line_hz": 50}
    point = load_plant(write_plant(tmp_path)).get_point("Pumpe Süd", "any point")
    assert point.machine == build_machine(options)


@pytest.mark.parametrize(
    ("names", "overrides", "code"),
    [
        (("C-3", "motor DE"), {}, "unknown_plant_name"),
        (("C-1", "motor NDE"), {}, "unknown_plant_name"),
        (("C-1", None), {}, "plant_name_required"),
        ((None, None), {}, "plant_name_required"),
        (("C-1", "motor DE"), {"teeth": 23}, "drive_train_conflict"),
    ],
)
def test_get_point_invalid(tmp_path, names, overrides, code):
    with pytest.raises(UsageError) as caught:
        load_plant(write_plant(tmp_path)).get_point(*names, **overrides)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("old", "new", "owner", "key", "value"),
    [
        ("vanes = 5", "vains = 5", "machine 'Pumpe Süd'", "vains", "5"),
        ("vanes = 5", "vanes = 5.5", "machine 'Pumpe Süd'", "vanes", "5.5"),
        ('"flexible"', '"soft"', "machine 'C-2'", "support", '"soft"'),
        ("tacho = 1", "tacho = 1.5", "machine 'C-2'", 'points."motor DE".tacho', "1.5"),
        ('C-1]\ntype = "conveyor"', 'C-1]\ntype = "fan"', "machine 'C-1'", "type", '"fan"'),
        ("rpm = 1480", "rpm = -1480", "type 'conveyor'", "rpm", "-1480"),
        ("[20, 80]", "[20, 0]", "type 'conveyor'", "gears[0].teeth[1]", "0"),
        ("poles = 4", "poles = 3", "type 'conveyor'", "shafts.motor.poles", "3"),
        ('"6206"', '"bpfo=88"', "machine 'C-1'", "shafts.input.bearing", '"bpfo=88"'),
        ('"4.5 mm/s"', '"4.5 mms"', "machine 'C-1'", 'points."motor DE".alert', '"4.5 mms"'),
        (
            'shaft = "output"',
            'shaft = "out"',
            "machine 'C-1'",
            'points."gearbox out".shaft',
            '"out"',
        ),
        ('"motor", "input"', '"motor", "in"', "machine 'C-1'", "couplings[0]", '"in"'),
        ("line_hz = 50", "line_hz = true", "top level", "defaults.line_hz", "true"),
    ],
)
def test_load_plant_error_names_machine_key_and_value(tmp_path, old, new, owner, key, value):
    with pytest.raises(UsageError) as caught:
        load_plant(write_plant(tmp_path, PLANT.replace(old, new)))
    values = caught.value.diagnostic.values
    assert (values["owner"], values["key"], values["value"]) == (owner, key, value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('couplings = [["motor", "input"]]', ""),
        ('[["motor", "input"]]', '[["motor", "input"], ["motor", "output"]]'),
        ('{ shaft = "output" }', "{}"),
        ("group = 2", ""),
        ("driver = 100, ", ""),
        ("[machines.C-2]", '[machines."c-1 "]'),
        (PLANT, ""),
    ],
)
def test_load_plant_invalid_table(tmp_path, old, new):
    with pytest.raises(UsageError) as caught:
        load_plant(write_plant(tmp_path, PLANT.replace(old, new)))
    assert caught.value.code == "invalid_plant_table"


def test_load_plant_byte_order_mark_and_crlf(tmp_path):
    path = write_plant(tmp_path, PLANT.replace("\n", "\r\n"), "utf-8-sig")
    assert list(load_plant(path).machines) == ["C-1", "C-2", "Pumpe Süd"]


@pytest.mark.parametrize(
    "content", [None, PLANT.encode("utf-16"), b"[machines", b"a=" + b"[" * 9999]
)
def test_load_plant_not_readable(tmp_path, content):
    if content is not None:
        (tmp_path / "plant.toml").write_bytes(content)
    with pytest.raises(ReadError) as caught:
        load_plant(tmp_path / "plant.toml")
    assert caught.value.code == "plant_not_readable"


def test_load_plant_rereads_changed_file(tmp_path):
    assert load_plant(write_plant(tmp_path)) is load_plant(tmp_path / "plant.toml")
    assert list(load_plant(write_plant(tmp_path, "[machines.new]")).machines) == ["new"]


def test_load_plant_mutated_values_raise_only_shaftwise_errors(tmp_path):
    rng = random.Random(0)
    spans = [match.span() for match in re.finditer(r'"[^"]*"|\b\d+\b|\[[^][]*\]|\{[^{}]*\}', PLANT)]
    values = [
        "0",
        "-1",
        "1e308",
        "nan",
        "true",
        '""',
        "[]",
        "[[1], 2]",
        "{}",
        "{a=1}",
        "2025-01-01",
    ]
    error_count = 0
    for index in range(300):
        start, stop = rng.choice(spans)
        path = tmp_path / f"{index}.toml"
        path.write_text(PLANT[:start] + rng.choice(values) + PLANT[stop:], encoding="utf-8")
        try:
            load_plant(path)
        except ShaftwiseError:
            error_count += 1
    assert error_count > 250


def test_resolve_recording_supplies_missing_metadata(tmp_path):
    options = {"plant": write_plant(tmp_path)}
    samples = np.arange(200.0).reshape(2, 100)
    recording, _ = resolve_recording(
        Recording(samples, 100), options, machine="C-1", point="motor DE"
    )
    assert (recording.rpm, recording.units) == (1480, ("g", "g"))
    stated = Recording(samples, 100, rpm=900, units="mm/s")
    assert resolve_recording(stated, options, machine="C-1", point="motor DE")[0] is stated
    recording, _ = resolve_recording(
        Recording(samples, 100), options, machine="C-2", point="motor DE"
    )
    assert (recording.channels, recording.rpm) == (("0",), None)
    assert np.array_equal(recording.tacho, samples[1])
