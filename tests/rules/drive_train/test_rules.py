"""The drive-train rules on random machines, and on lines of known frequency and level."""

import numpy as np
import pytest

import shaftwise as sw

RIGID = {"group": 2, "support": "rigid"}
BELT = "driver=150,driven=242,length=1096"
SHAFT_LINES = {24.7: 1.0, 49.4: 0.25, 74.1: 0.1}
DRIVEN_HZ, BELT_HZ = 24.7 * 150 / 242, 24.7 * np.pi * 150 / 1096


def get_faults(analysis):
    return [finding.fault for finding in analysis.findings]


def get_codes(analysis):
    return {diagnostic.code for diagnostic in analysis.diagnostics}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("model", "fault"),
    [
        ("draw_motor", "stator"),
        ("draw_motor", "rotor_bar"),
        ("draw_belt_drive", "belt"),
        ("draw_belt_drive", "unbalance"),
        ("draw_pump", "vane_pass"),
        ("draw_pump", "cavitation"),
        ("draw_gearbox", "gear_tooth"),
        ("draw_gearbox", "gear_wear"),
    ],
)
def test_analyze_random_machine_names_fault_and_component(models, model, fault, seed):
    case = getattr(models, model)(fault, seed)
    finding = sw.analyze(case.recording, **case.options).findings[0]
    assert finding.fault == fault
    assert case.component in finding.component
    assert finding.value >= finding.threshold > 0
    assert finding.severity > 0
    assert finding.marks or finding.figure_data or finding.band_hz


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", ["draw_motor", "draw_belt_drive", "draw_pump", "draw_gearbox"])
def test_analyze_random_sound_machine_is_healthy(models, model, seed):
    draw = getattr(models, model)
    case, baseline = draw("normal", seed), draw("normal", seed, mounting=1).recording
    assert sw.analyze(case.recording, **case.options).status == "healthy"
    assert sw.analyze(case.recording, baseline=baseline, **case.options).status == "healthy"


def test_evaluate_belts_level_matches_lines(synthesize_casing):
    lines = SHAFT_LINES | {0.99 * BELT_HZ: 1.2, 1.98 * BELT_HZ: 1.6}
    (finding,) = sw.analyze(synthesize_casing(lines, duration_s=4), belt=BELT, **RIGID).findings
    assert (finding.fault, finding.unit) == ("belt", "mm/s")
    assert (finding.value, finding.threshold) == pytest.approx((2.0, 1.4), rel=0.01)
    assert finding.severity == pytest.approx(2.0 / 4.5, rel=0.01)
    assert [mark.hz for mark in finding.marks] == pytest.approx([10.514, 21.028], abs=0.01)


def test_evaluate_belts_lines_are_not_whirl_or_rub(synthesize_casing):
    lines = SHAFT_LINES | {BELT_HZ: 5.0, DRIVEN_HZ: 1.0}
    assert get_faults(sw.analyze(synthesize_casing(lines), belt=BELT, **RIGID)) == ["belt"]


def test_evaluate_belts_without_length(synthesize_casing):
    analysis = sw.analyze(synthesize_casing(SHAFT_LINES), belt="driver=150,driven=242")
    assert analysis.status == "healthy"
    assert "belt_length_required" in get_codes(analysis)
    assert "belt" not in analysis.checked


def test_evaluate_other_shafts_at_half_speed(synthesize_casing):
    recording = synthesize_casing(SHAFT_LINES | {12.35: 6.0}, duration_s=4)
    (finding,) = sw.analyze(recording, belt="driver=100,driven=200,length=900", **RIGID).findings
    assert (finding.fault, finding.component) == ("unbalance", "driven shaft")


@pytest.mark.parametrize(("hz", "expected"), [(100.0, "stator"), (99.0, "misalignment")])
def test_evaluate_stator_two_pole_motor(synthesize_casing, hz, expected):
    lines = {49.5: 1.0, 99.0: 0.25, 148.5: 0.1, 100.0: 0.2} | {hz: 5.0}
    recording = synthesize_casing(lines, rpm=2970, duration_s=4)
    assert get_faults(sw.analyze(recording, poles=2, line_hz=50, **RIGID)) == [expected]


def test_evaluate_stator_unresolved_from_2x(synthesize_casing):
    recording = synthesize_casing({49.8: 1.0, 149.4: 0.2, 100.0: 2.0}, rpm=2988, duration_s=1)
    analysis = sw.analyze(recording, poles=2, line_hz=50, **RIGID)
    assert "twice_line_unresolved" in get_codes(analysis)
    assert "stator" not in get_faults(analysis)


def test_evaluate_stator_inverter_frequency(synthesize_casing):
    recording = synthesize_casing({18.1: 1.0, 36.2: 0.3, 54.3: 0.1, 74.0: 4.0}, rpm=1086)
    assert get_faults(sw.analyze(recording, line_hz=37, **RIGID)) == ["stator"]


def test_evaluate_rotor_bars_needs_both_sidebands(synthesize_casing):
    lines = SHAFT_LINES | {23.5: 0.3}
    assert not sw.analyze(synthesize_casing(lines, duration_s=4), poles=4, **RIGID).findings
    analysis = sw.analyze(synthesize_casing(lines | {25.9: 0.3}, duration_s=4), poles=4, **RIGID)
    assert get_faults(analysis) == ["rotor_bar"]
    assert analysis.findings[0].value == pytest.approx(0.3, rel=0.02)


@pytest.mark.parametrize(("sideband", "expected"), [(0.0, []), (0.3, ["rotor_bar"])])
def test_evaluate_rotor_bars_sidebands_within_three_bins(synthesize_casing, sideband, expected):
    recording = synthesize_casing(SHAFT_LINES | {23.5: sideband, 25.9: sideband}, duration_s=2)
    assert get_faults(sw.analyze(recording, poles=4, **RIGID)) == expected


@pytest.mark.parametrize("seed", range(4))
def test_evaluate_rotor_bars_sidebands_of_any_phase(synthesize_casing, seed):
    offsets = {-5.0: 0.075, -2.5: 0.3, 0.0: 1.0, 2.5: 0.3, 5.0: 0.075}
    lines = {
        harmonic * 16.25 + offset_hz: 4 * fraction / harmonic
        for harmonic in (1, 2, 3)
        for offset_hz, fraction in offsets.items()
    }
    analysis = sw.analyze(synthesize_casing(lines, rpm=975, seed=seed), poles=6, **RIGID)
    assert get_faults(analysis)[0] == "rotor_bar"


def test_evaluate_stator_on_high_harmonic_of_slow_shaft(synthesize_casing):
    recording = synthesize_casing({10 / 3: 0.3, 20 / 3: 0.1, 120: 6.0}, rpm=200, duration_s=6)
    assert get_faults(sw.analyze(recording, line_hz=60, **RIGID)) == ["stator"]


def test_evaluate_cavitation_above_band(synthesize_casing):
    analysis = sw.analyze(synthesize_casing(SHAFT_LINES, fs=2560), machine_kind="pump")
    assert (analysis.status, "cavitation_needs_band" in get_codes(analysis)) == ("incomplete", True)


@pytest.mark.parametrize(
    ("rpm", "code"), [(1482, "pole_pass_unresolved"), (1100, "slip_implausible")]
)
def test_evaluate_rotor_bars_skipped(synthesize_casing, rpm, code):
    lines = {rpm / 60: 1.0, rpm / 30: 0.3}
    analysis = sw.analyze(synthesize_casing(lines, rpm=rpm, duration_s=1), poles=4, line_hz=50)
    assert (analysis.status, code in get_codes(analysis)) == ("healthy", True)
    assert "rotor_bar" not in analysis.checked


@pytest.mark.parametrize(("level", "expected"), [(1.0, []), (2.4, ["vane_pass"])])
def test_evaluate_vane_pass_growth_without_unit(synthesize_casing, level, expected):
    recording, baseline = (
        synthesize_casing(SHAFT_LINES | {7 * 24.7: mm_s}, seed=seed).replace(units=None)
        for seed, mm_s in enumerate((level, 0.8))
    )
    analysis = sw.analyze(recording, baseline=baseline, vanes=7)
    assert [fault for fault in get_faults(analysis) if fault == "vane_pass"] == expected


def test_evaluate_vane_pass_above_band(synthesize_casing):
    analysis = sw.analyze(synthesize_casing(SHAFT_LINES), vanes=200)
    assert analysis.status == "incomplete"
    assert "forcing_frequency_too_high" in get_codes(analysis)


def test_evaluate_cavitation_measures_noise_floor(synthesize_casing):
    recording = synthesize_casing(SHAFT_LINES | {1235: 1.0}, fs=20_000)
    noise = np.random.default_rng(1).standard_normal(recording.sample_count)
    analysis = sw.analyze(recording.replace(samples=recording.samples + noise), machine_kind="pump")
    (finding,) = (item for item in analysis.findings if item.fault == "cavitation")
    assert finding.value == pytest.approx(np.sqrt((8400 - 500) / 10_000), rel=0.04)


def test_evaluate_cavitation_not_on_measured_bearing_faults(measured):
    for entry in sw.read_manifest(measured / "rigs" / "hit" / "manifest.csv")[::3]:
        analysis = sw.analyze(entry.read(unit="g", stop_s=2), machine_kind="pump")
        assert "cavitation" in analysis.checked
        assert "cavitation" not in get_faults(analysis)
