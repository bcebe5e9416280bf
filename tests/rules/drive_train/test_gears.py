import itertools

import numpy as np
import pytest

import shaftwise as sw
from shaftwise.simulate.gearbox import gearbox

GEAR_FAULTS = {"gear_tooth", "gear_wear", "gear_eccentricity"}
FS = 16_384
PLANT = """
[machines.reducer]
machine_kind = "gearbox"
gears = [
    { shafts = ["input", "middle"], teeth = [21, 50] },
    { shafts = ["middle", "output"], teeth = [19, 61] },
]
shafts = { input = {}, middle = {}, output = {} }
points = { in = { shaft = "input" }, out = { shaft = "output" } }
"""


def synthesize_gearbox(turns, *, mesh_orders, impact_order=None, impact_deg=0, **metadata):
    """Return mesh tones on noise, with an impact in each cycle of `impact_order`."""
    samples = 0.05 * np.random.default_rng(0).standard_normal(len(turns))
    for order in (1, 2):
        samples += 0.02 / order * np.cos(2 * np.pi * order * turns)
    for order, harmonic in itertools.product(mesh_orders, (1, 2)):
        samples += 0.2 / harmonic**2 * np.cos(2 * np.pi * harmonic * order * turns)
    if impact_order:
        impacts = np.diff(np.floor(impact_order * turns - impact_deg / 360), prepend=-1)
        times = np.arange(100) / FS
        ring = 3 * np.exp(-times / 0.0007) * np.sin(2 * np.pi * 3300 * times)
        samples += np.convolve(impacts, ring)[: len(turns)]
    return sw.Recording(samples, FS, units="g", **metadata)


def get_steady_turns(duration_s=4):
    return 24.7 * np.arange(duration_s * FS) / FS


@pytest.mark.parametrize("teeth", [(23, 71), (20, 40), (20, 60), (32, 80), (71, 23), (60, 20)])
@pytest.mark.parametrize("damaged", [0, 1])
def test_evaluate_gear_teeth_names_only_damaged_gear(teeth, damaged):
    recording = synthesize_gearbox(
        get_steady_turns(), mesh_orders=teeth[:1], impact_order=teeth[0] / teeth[damaged], rpm=1480
    )
    (finding,) = sw.analyze(recording, teeth=teeth).findings
    assert finding.fault == "gear_tooth"
    assert finding.component.startswith(f"{teeth[damaged]}-tooth")


def test_evaluate_gear_teeth_angle_during_run_up():
    times = np.arange(3 * FS) / FS
    turns = 20 * times + times**2 - 0.5
    recording = synthesize_gearbox(
        turns, mesh_orders=[23], impact_order=1, impact_deg=130, tacho=5.0 * (turns % 1 < 0.1)
    )
    finding = sw.analyze(recording, teeth="23,71").findings[0]
    assert finding.details[1].values["angle_deg"] == pytest.approx(130, abs=360 / 23)
    # The sampled ring peaks at 2.62 g, and the residual omits 3 orders in every 23.
    assert finding.severity == pytest.approx(2.62 * (1 - 3 / 23) / 20, rel=0.05)
    average = finding.figure_data
    # The average of the mesh tones, away from the impact, is their sum at that angle.
    angles = np.radians(average.angles_deg[average.angles_deg > 200])
    expected = 0.2 * np.cos(23 * angles) + 0.05 * np.cos(46 * angles)
    assert np.corrcoef(average.average[average.angles_deg > 200], expected)[0, 1] > 0.95
    assert len(average.rows()) == len(average.average)
    assert len(average.plot().data) == 4


def test_evaluate_gear_teeth_ignores_single_disturbance():
    recording = synthesize_gearbox(
        get_steady_turns(1), mesh_orders=[23], impact_order=0.03, impact_deg=180, rpm=1482
    )
    analysis = sw.analyze(recording, teeth="23,71")
    assert "gear_tooth" in analysis.checked
    assert not GEAR_FAULTS & {finding.fault for finding in analysis.findings}


def test_evaluate_gear_teeth_second_stage_from_plant(tmp_path):
    (tmp_path / "plant.toml").write_text(PLANT)
    recording = synthesize_gearbox(
        get_steady_turns(), mesh_orders=[21, 19 * 21 / 50], impact_order=21 / 50 * 19 / 61, rpm=1482
    )
    analysis = sw.analyze(recording, plant=tmp_path / "plant.toml", machine="reducer", point="in")
    assert [finding.component for finding in analysis.findings] == [
        "61-tooth gear on the output shaft"
    ]


@pytest.mark.parametrize(
    ("options", "duration_s", "code"),
    [
        ({"machine_kind": "gearbox"}, 2, "teeth_required"),
        ({"teeth": "23,400"}, 2, "forcing_frequency_too_low"),
        ({"teeth": "300,100"}, 2, "forcing_frequency_too_high"),
    ],
)
def test_analyze_gearbox_incomplete(options, duration_s, code):
    recording = synthesize_gearbox(get_steady_turns(duration_s), mesh_orders=[23], rpm=1482)
    analysis = sw.analyze(recording, **options)
    assert analysis.status == "incomplete"
    assert code in {diagnostic.code for diagnostic in analysis.diagnostics}


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("normal", []),
        ("wear", ["gear_wear"]),
        ("eccentricity", ["gear_eccentricity"]),
        ("chipped_tooth", ["gear_tooth"]),
    ],
)
@pytest.mark.parametrize("rpm", [1000, 2100])
def test_analyze_simulated_gearbox(fault, expected, rpm):
    analysis = sw.analyze(gearbox(fault, rpm=rpm, seed=rpm, machine_seed=rpm), teeth=23)
    assert [finding.fault for finding in analysis.findings][:1] == expected


@pytest.mark.parametrize(("fault", "status"), [("normal", "healthy"), ("wear", "uncertain")])
@pytest.mark.parametrize("rpm", [1000, 2100])
def test_evaluate_undeclared_mesh_simulated_gearbox(fault, status, rpm):
    analysis = sw.analyze(gearbox(fault, rpm=rpm, seed=rpm, machine_seed=rpm))
    orders = [
        item.values["order"] for item in analysis.diagnostics if item.code == "undeclared_mesh"
    ]
    assert (analysis.status, orders) == (status, [23] if fault == "wear" else [])


def test_evaluate_gear_meshes_pattern_of_baseline_is_withheld():
    recording, baseline = (gearbox("wear", seed=seed) for seed in (1, 2))
    assert not sw.analyze(recording, baseline=baseline, teeth=23).findings


def test_analyze_measured_sound_gearbox_at_other_load(measured):
    entries = sw.read_manifest(measured / "rigs" / "gearbox" / "manifest.csv")
    lightest, *_, heaviest = (entry.read() for entry in entries if entry.label == "normal")
    for recording, baseline in ((lightest, heaviest), (heaviest, lightest), (lightest, None)):
        analysis = sw.analyze(recording, baseline=baseline, teeth="32,80")
        assert set(analysis.checked) >= GEAR_FAULTS
        assert not GEAR_FAULTS & {finding.fault for finding in analysis.findings}


def test_evaluate_undeclared_mesh_with_swapped_teeth(synthesize_casing):
    lines = {24.7: 1.0, 49.4: 0.25, 23 * 24.7: 1.2, 46 * 24.7: 0.6, 69 * 24.7: 0.4}
    analysis = sw.analyze(synthesize_casing(lines, fs=25_600, noise_g=0.03), teeth="89,23")
    assert analysis.status == "uncertain"
    assert "teeth=23" in analysis.reason
