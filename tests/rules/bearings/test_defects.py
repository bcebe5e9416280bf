import numpy as np
import pytest
from scipy import signal

import shaftwise as sw

# Impact order and load modulation of each defect of a 6205.
DEFECTS = {
    "outer_race": {"order": 3.585},
    "inner_race": {"order": 5.415, "load_order": 1.0},
    "ball": {"order": 4.713, "load_order": 0.398},
    "cage": {"order": 0.398},
}
BEARING_FAULTS = {*DEFECTS, "bearing"}
NEAR_INTEGER_BEARING = "bpfo=3.05,bpfi=4.95,bsf=1.99"


def list_faults(recording, **options):
    findings = sw.analyze(recording, **options).findings
    return [finding.fault for finding in findings if finding.fault in BEARING_FAULTS]


def list_codes(analysis):
    return {diagnostic.code for diagnostic in analysis.diagnostics}


@pytest.mark.parametrize("fault", DEFECTS)
@pytest.mark.parametrize("rpm_factor", [0.97, 1.0, 1.03])
def test_analyze_names_defect_without_shaft_line(housing, fault, rpm_factor):
    recording = housing().add_impacts(**DEFECTS[fault]).record(rpm_factor=rpm_factor)
    assert list_faults(recording, bearing="6205") == [fault]


@pytest.mark.parametrize("seed", range(12))
def test_analyze_names_race_of_random_bearing(housing, seed):
    rng = np.random.default_rng(seed)
    balls = int(rng.integers(7, 18))
    # This ratio keeps both rates at least 0.15 orders from an integer.
    gamma = 1 - 2 * (int(0.42 * balls + 0.4) + rng.uniform(0.15, 0.4)) / balls
    bearing = sw.Bearing.from_geometry(balls=balls, ball_diameter=gamma, pitch_diameter=1)
    fault, load_order = [("outer_race", 0.0), ("inner_race", 1.0)][seed % 2]
    rpm = rng.uniform(700, 3000)
    machine = housing(rpm=rpm, duration_s=3000 / rpm, seed=seed).add_shaft()
    machine.add_impacts(bearing.defect_orders[fault] * 0.997, load_order=load_order)
    assert list_faults(machine.record(), bearing=bearing) == [fault]


def test_analyze_marks_exactly_periodic_impacts(housing):
    recording = housing().add_shaft().add_impacts(3.585, jitter=0).record()
    (finding,) = sw.analyze(recording, bearing="6205").findings
    assert finding.marks[0].hz == pytest.approx(3.585 * 1482 / 60, rel=0.001)
    assert finding.band_hz[0] < 3300 < finding.band_hz[1]
    assert finding.value > finding.threshold


@pytest.mark.parametrize("fault", ["outer_race", "inner_race", "ball"])
@pytest.mark.parametrize("bearing", [None, "6309", "bpfo=7.09,bpfi=8.91"])
def test_analyze_infers_element_without_matching_geometry(housing, fault, bearing):
    recording = housing().add_shaft().add_impacts(**DEFECTS[fault]).record()
    (finding,) = sw.analyze(recording, bearing=bearing).findings
    details = {detail.code: detail.values for detail in finding.details}
    assert finding.fault == "bearing"
    assert details["bearing_impacts"]["order"] == pytest.approx(DEFECTS[fault]["order"], rel=0.003)
    assert details["bearing_likely_element"]["element"] == fault


@pytest.mark.parametrize("order", [8.52, 10.52, 11.68])
def test_analyze_measures_high_rate_without_geometry(housing, order):
    machine = housing(rpm=420, duration_s=7).add_shaft()
    recording = machine.add_impacts(order, load_order=1.0, peak_g=2).record()
    (finding,) = sw.analyze(recording).findings
    (impacts,) = [item.values for item in finding.details if item.code == "bearing_impacts"]
    assert impacts["order"] == pytest.approx(order, rel=0.003)


@pytest.mark.parametrize("fault", ["outer_race", "inner_race", "ball"])
def test_analyze_names_sparse_impacts_of_slow_machine(housing, fault):
    machine = housing(rpm=90, duration_s=14).add_impacts(**DEFECTS[fault], peak_g=0.5)
    assert list_faults(machine.record(), bearing="6205") == [fault]


@pytest.mark.parametrize("order", [0.42, 6.315])
def test_analyze_modulated_noise_with_one_knock_is_no_defect(housing, order):
    machine = housing().add_shaft()
    machine.samples *= 1 + 0.3 * np.cos(2 * np.pi * order * 24.7 * machine.times)
    recording = machine.add_knock(peak_g=1.5).record()
    assert list_faults(recording, bearing="bpfo=6.315,bpfi=8.685,bsf=3.085") == []


@pytest.mark.parametrize("second", ["inner_race", "ball"])
def test_analyze_names_two_defects(housing, second):
    machine = housing().add_shaft().add_impacts(3.585).add_impacts(**DEFECTS[second], peak_g=1.5)
    assert set(list_faults(machine.record(), bearing="6205")) == {"outer_race", second}


def test_analyze_names_damaged_one_of_several_bearings(housing):
    recording = housing().add_shaft().add_impacts(3.0925).record()
    (finding,) = sw.analyze(recording, bearing=["6205", "6204"]).findings
    assert (finding.fault, finding.component) == ("outer_race", "bearing 6204")


@pytest.mark.parametrize("bearing", ["6205", NEAR_INTEGER_BEARING, None])
@pytest.mark.parametrize("order", [1, 3, 5, 23 / 71, 0.25])
def test_analyze_knocks_are_uncertain_and_no_defect(housing, order, bearing):
    recording = housing().add_shaft().add_impacts(order, peak_g=2, jitter=0).record()
    analysis = sw.analyze(recording, bearing=bearing)
    assert not {finding.fault for finding in analysis.findings} & BEARING_FAULTS
    assert list_codes(analysis) & {"impacts_not_from_bearing", "bearing_rate_ambiguous"}
    assert analysis.status != "healthy"


@pytest.mark.parametrize("bearing", ["bpfo=3.07,bpfi=4.93,bsf=2.0364", None])
@pytest.mark.parametrize("hz", [100, 120])
def test_analyze_mains_impacts_are_no_defect(housing, hz, bearing):
    recording = housing().add_shaft().add_impacts(hz / 24.7, jitter=0).record()
    assert list_faults(recording, bearing=bearing) == []


@pytest.mark.parametrize("has_defect", [False, True])
def test_analyze_ignores_white_interference(housing, has_defect):
    machine = housing(fs=48_000).add_shaft()
    noise = machine.rng.standard_normal(machine.times.size)
    machine.samples += 0.5 * signal.sosfilt(signal.butter(4, 6000, fs=48_000, output="sos"), noise)
    is_burst = (machine.times * 71.3) % 1 < 0.1
    machine.samples += is_burst * machine.rng.normal(0, 0.3, machine.times.size)
    if has_defect:
        machine.add_impacts(3.585, peak_g=2)
    assert list_faults(machine.record(), bearing="6205") == (["outer_race"] if has_defect else [])


def test_analyze_inverter_tones_are_no_defect(housing):
    tones = {3000 / 24.7 + index * 2.04: 0.3 for index in (-4, -2, 0, 2, 4)}
    bearing = "4.08,5.92,2.62"
    assert list_faults(housing().add_shaft().add_lines(tones).record(), bearing=bearing) == []
    recording = housing().add_shaft().add_impacts(4.08, jitter=0).record()
    assert list_faults(recording, bearing=bearing) == ["outer_race"]


@pytest.mark.parametrize("order", [18.3, 37, 131.7])
def test_analyze_steady_tone_is_no_impact(housing, order):
    machine = housing().add_shaft()
    machine.samples *= 0.02
    analysis = sw.analyze(machine.add_lines({order: 0.5}).record(), bearing="6205")
    assert not any("impact" in code for code in list_codes(analysis))
    assert not {finding.fault for finding in analysis.findings} & BEARING_FAULTS


def test_analyze_smooth_modulation_is_no_defect(housing):
    machine = housing()
    machine.samples *= 1 + 0.4 * np.cos(2 * np.pi * 3.585 * 24.7 * machine.times)
    assert sw.analyze(machine.add_shaft().record(), bearing="6205").status == "healthy"


@pytest.mark.parametrize(
    ("fault", "rpm_factor"),
    [
        ("outer_race", 3.585 / 5.415),
        ("outer_race", 3.585 / 4.713),
        ("inner_race", 5.415 / 3.585),
        ("ball", 4.713 / 3.585),
    ],
)
def test_analyze_wrong_speed_gives_no_wrong_name(housing, fault, rpm_factor):
    recording = housing().add_impacts(**DEFECTS[fault]).record(rpm_factor=rpm_factor)
    analysis = sw.analyze(recording, bearing="6205")
    assert {finding.fault for finding in analysis.findings} <= {"bearing", fault}
    assert analysis.status != "healthy"


def test_analyze_finds_defect_during_untracked_ramp(housing):
    recording = housing(duration_s=4).add_impacts(3.585, ramp=0.15).record()
    assert list_faults(recording, bearing="6205") == ["outer_race"]


def test_analyze_finds_defect_in_end_of_long_record(housing):
    machine = housing(duration_s=10).add_shaft()
    machine.samples[-3 * machine.fs :] += housing(duration_s=3).add_impacts(3.585).samples
    assert list_faults(machine.record(), bearing="6205") == ["outer_race"]


def test_analyze_short_waveform(housing):
    machine = housing(rpm=1800, duration_s=0.12, fs=25_600).add_impacts(3.585)
    analysis = sw.analyze(machine.record(), bearing="6205")
    assert analysis.findings[0].fault == "outer_race"
    assert "bearing_record_short" in list_codes(analysis)


def test_analyze_unresolved_race_says_so(housing):
    recording = housing(rpm=618, duration_s=2).add_shaft().add_impacts(3.01).record()
    (finding,) = sw.analyze(recording, bearing=NEAR_INTEGER_BEARING).findings
    assert finding.fault == "outer_race"
    assert "bearing_rate_unresolved" in {detail.code for detail in finding.details}
    assert list_faults(recording, bearing=NEAR_INTEGER_BEARING, vanes=3) == []


@pytest.mark.parametrize(("bearing", "status"), [("6205", "incomplete"), (None, "healthy")])
def test_analyze_narrow_band(housing, bearing, status):
    analysis = sw.analyze(housing(fs=2560).add_shaft().record(), bearing=bearing)
    assert analysis.status == status
    assert list_codes(analysis) & {"bearing_band_too_narrow", "bearing_band_narrow"}


def test_analyze_worn_race_from_velocity_lines(synthesize_casing):
    recording = synthesize_casing({24.7: 1.0, 49.4: 0.3, 3.585 * 24.7: 2.0, 7.17 * 24.7: 1.0})
    (finding,) = sw.analyze(recording, bearing="6205").findings
    assert (finding.fault, finding.unit) == ("outer_race", "mm/s")
    assert finding.value == pytest.approx(5**0.5, rel=0.05)


@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_analyze_is_independent_of_scale(housing, scale):
    recording = housing().add_impacts(3.585).record(unit=None)
    scaled = recording.replace(samples=recording.samples * scale)
    expected, actual = (sw.analyze(one, bearing="6205").findings[0] for one in (recording, scaled))
    assert actual.strength == pytest.approx(expected.strength, rel=1e-3)


def test_analyze_baseline_lowers_threshold(housing):
    baseline = housing(seed=1).add_shaft().record()
    recording = housing().add_shaft().add_impacts(3.585, peak_g=0.05).record()
    assert list_faults(recording, bearing="6205") == []
    assert list_faults(recording, bearing="6205", baseline=baseline) == ["outer_race"]


def test_analyze_baseline_reveals_fixed_frequency(housing):
    baseline = housing(rpm=1400, seed=1).add_shaft().add_impacts(3.585 * 1482 / 1400).record()
    recording = housing().add_shaft().add_impacts(3.585).record()
    assert list_faults(recording, bearing="6205", baseline=baseline) == []


@pytest.mark.parametrize(("peak_g", "status"), [(0.5, "uncertain"), (1.3, "attention")])
def test_analyze_defect_in_baseline_is_never_healthy(housing, peak_g, status):
    baseline = housing(seed=1).add_shaft().add_impacts(3.585, peak_g=0.5).record()
    recording = housing().add_shaft().add_impacts(3.585, peak_g=peak_g).record()
    assert sw.analyze(recording, bearing="6205", baseline=baseline).status == status


@pytest.mark.parametrize(
    ("file", "rpm", "bearing", "expected"),
    [
        ("rigs/cwru/OR007at6_0hp.wav", 1796, "6205", "outer_race"),
        ("rigs/cwru/IR014_0hp.wav", 1796, "6205", "inner_race"),
        ("rigs/cwru/B021_0hp.wav", 1796, "6205", "ball"),
        ("rigs/cwru/B014_0hp.wav", 1796, "6205", "ball"),
        ("rigs/cwru/B014_1hp.wav", 1772, "6205", "ball"),
        ("rigs/adi/imbalance_veryheavy_600.wav", 600, NEAR_INTEGER_BEARING, None),
        ("rigs/cwru/Normal_0hp.wav", 1796, "6205", None),
        ("rigs/adi/inner_light_600.wav", 600, NEAR_INTEGER_BEARING, "inner_race"),
        ("rigs/adi/outer_heavy_600.wav", 600, NEAR_INTEGER_BEARING, "outer_race"),
        ("rigs/adi/normal_3000.wav", 3000, NEAR_INTEGER_BEARING, None),
        ("rigs/paderborn/normal_K001_N15_M07_F10.wav", 1500, "6203", None),
        ("rigs/paderborn/normal_K003_N09_M07_F10.wav", 900, None, None),
        ("rigs/paderborn/inner_KI04_N15_M07_F10.wav", 1500, "6203", "inner_race"),
        ("histories/ims-2/bearing1/0128.flac", 2000, "7.0921,8.9079,4.1975", None),
        ("histories/ims-2/bearing1/0704.flac", 2000, "7.0921,8.9079,4.1975", "outer_race"),
    ],
)
def test_analyze_measured_bearing(measured, file, rpm, bearing, expected):
    for rpm_factor in (0.97, 1.03):
        faults = list_faults(sw.read(measured / file, rpm=rpm * rpm_factor), bearing=bearing)
        assert next(iter(faults), None) == expected
