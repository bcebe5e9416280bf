import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import shaftwise as sw
from shaftwise.simulate.bearing import ORDERS_6205, bearing

BEARING_6205 = sw.Bearing(**ORDERS_6205)
FS = 5120
TIMES = np.arange(2 * FS) / FS
NOISE = np.random.default_rng(0).standard_normal(len(TIMES))


def create_sine(hz, peak=1.0):
    return peak * np.sin(2 * np.pi * hz * TIMES)


def get_codes(analysis):
    return {diagnostic.code for diagnostic in analysis.diagnostics}


def test_analyze_sound_machine_with_unit_and_speed_is_healthy(synthesize_casing):
    analysis = sw.analyze(synthesize_casing({24.7: 1.0, 49.4: 0.3, 74.1: 0.1}))
    assert (analysis.status, analysis.summary, analysis.cautions) == ("healthy", "no finding", ())
    assert {"unbalance", "bearing"} <= set(analysis.checked)


def test_analyze_without_speed_is_incomplete(synthesize_casing):
    analysis = sw.analyze(synthesize_casing({24.7: 1.0}, rpm=None), bearing=BEARING_6205)
    assert analysis.status == "incomplete"
    assert "speed_estimated" in get_codes(analysis)


def test_analyze_contradicted_speed_withholds_order_findings():
    samples = create_sine(29.7) + create_sine(59.4, 0.1) + create_sine(89.1, 0.1) + 0.05 * NOISE
    with pytest.warns(sw.ShaftwiseWarning, match="1782"):
        analysis = sw.analyze(sw.Recording(samples, FS, rpm=2400), bearing=BEARING_6205)
    assert (analysis.status, analysis.checked, analysis.rpm) == ("uncertain", (), None)


def test_analyze_measured_pump_with_doubled_speed(measured):
    with pytest.warns(sw.ShaftwiseWarning, match="178"):
        analysis = sw.analyze(sw.read(measured / "formats/tdms/cooling_tower_pump.tdms"))
    assert analysis.findings == ()
    assert analysis.status != "healthy"


def test_analyze_run_up_with_tacho():
    turns = 20 * TIMES + 3 * TIMES**2
    samples = 30 * (np.cos(2 * np.pi * turns) + np.cos(4 * np.pi * turns + 1)) + NOISE
    recording = sw.Recording(samples, FS, units="um", tacho=5.0 * (turns % 1 < 0.1))
    assert sw.analyze(recording).summary == "misalignment"
    with pytest.warns(sw.ShaftwiseWarning, match="pulses_per_rev"):
        assert sw.analyze(recording.replace(rpm=780)).summary == "not judged"


def test_analyze_baseline_in_another_unit():
    reference = sw.Recording(create_sine(24.7) + 0.05 * NOISE, FS, rpm=1482, units="g")
    baseline = reference.replace(samples=reference.samples * 9.80665, units="m/s^2", rpm=None)
    assert sw.analyze(reference, baseline=baseline).changes == ()
    recording = reference.replace(samples=reference.samples + create_sine(7 * 24.7, 0.4))
    change = sw.analyze(recording, baseline=baseline).changes[0]
    assert change.kind == "line"
    assert (change.order, change.now) == pytest.approx((7, 0.4), rel=0.02)
    with pytest.raises(sw.SignalError, match="same sensor"):
        sw.analyze(recording, baseline=reference.replace(units="um"))


@pytest.mark.parametrize("step", [1, -1])
def test_analyze_baseline_at_another_sampling_rate(synthesize_casing, step):
    wide = synthesize_casing({24.7: 1.0}, fs=25_600, noise_g=0.05)
    narrow = wide.replace(samples=signal.resample_poly(wide.samples[0], 1, 5), fs=5120)
    recording, baseline = (wide, narrow)[::step]
    assert sw.analyze(recording, baseline=baseline).changes == ()


def test_analyze_rise_since_baseline_needs_attention(synthesize_casing):
    recording, baseline = (synthesize_casing({24.7: 1.0}, noise_g=level) for level in (0.03, 0.01))
    assert sw.analyze(recording, baseline=baseline).status == "attention"


def test_analyze_does_not_compare_levels_across_speeds():
    analysis = sw.analyze(bearing(rpm=2400, duration_s=1), baseline=bearing(duration_s=1))
    assert (analysis.changes, analysis.findings) == (None, ())
    assert "baseline_speed_differs" in get_codes(analysis)


def test_analysis_survives_pickling():
    analysis = sw.analyze(bearing("outer_race", duration_s=1), bearing=BEARING_6205)
    assert pickle.loads(pickle.dumps(analysis)).to_dict() == analysis.to_dict()


@given(st.integers(256, 6000), st.floats(10, 1e5), st.floats(5, 60_000), st.integers(1, 3))
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::shaftwise.ShaftwiseWarning")
@pytest.mark.parametrize("unit", ["um", "g"])
def test_analyze_names_no_fault_in_noise(unit, sample_count, fs, rpm, channel_count):
    noise = np.random.default_rng(sample_count).standard_normal((channel_count, sample_count))
    recording = sw.Recording(100 * noise, fs, rpm=rpm, units=unit)
    analysis = sw.analyze(recording, bearing=BEARING_6205, baseline=recording)
    assert {finding.fault for finding in analysis.findings} <= {"high_vibration"}
    assert analysis.status != "healthy"


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (NOISE[:100], {}, "too short"),
        (0 * NOISE, {}, "flat"),
        (NOISE, {"machine_kind": "boat"}, "`machine_kind=boat`"),
        (NOISE, {"vanes": 2.5}, "`vanes=2.5`"),
        (NOISE, {"group": 1}, "`support`"),
        (NOISE, {"probe_angles": (0, 90)}, "`rotation`"),
        (NOISE, {"bearing": BEARING_6205, "bearing_type": "fluid_film"}, "fluid-film"),
        (NOISE, {"baseline": "healthy.wav"}, "sw.read"),
        (NOISE, {"bearings": BEARING_6205}, "no keyword 'bearings'"),
    ],
)
def test_analyze_rejects_invalid_input(samples, options, message):
    with pytest.raises(sw.ShaftwiseError, match=message):
        sw.analyze(sw.Recording(samples, FS), **options)
