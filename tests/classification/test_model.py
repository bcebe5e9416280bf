import numpy as np
import pytest

import shaftwise as sw

BEARING = "bpfo=3.585,bpfi=5.415,bsf=2.357"


def concatenate(*recordings):
    return recordings[0].replace(samples=np.hstack([part.samples for part in recordings]))


def get_diagnostic(verdict, code):
    return next(diagnostic for diagnostic in verdict.diagnostics if diagnostic.code == code)


@pytest.fixture
def healthy(pump):
    """Ten healthy seconds."""
    return pump(duration_s=10.0, seed=3)


def test_diagnose_status(pump_model, pump):
    assert pump_model.diagnose(pump(seed=1)).status == "healthy"
    assert pump_model.diagnose(pump("outer_race", seed=1)).status == "attention"


@pytest.mark.parametrize("unit", ["m/s^2", "g", "mm/s"])
@pytest.mark.parametrize("label", ["normal", "unbalance"])
def test_diagnose_trained_class_over_danger_limit(pump, unit, label):
    def simulate(fault, seed):
        recording = pump(fault, seed=seed)
        angular_frequency = 2 * np.pi * recording.rpm / 60
        phase = angular_frequency * np.arange(recording.sample_count) / recording.fs
        # 25 mm/s RMS at 1x.
        gain = 1000 if unit == "mm/s" else angular_frequency
        samples = recording.samples + 0.025 * np.sqrt(2) * gain * np.sin(phase)
        return recording.replace(samples=samples / (9.81 if unit == "g" else 1), units=unit)

    model = sw.train(
        [simulate("normal", 0), simulate("outer_race", 0), pump("ball").replace(units=unit)],
        [label, "outer_race", "ball"],
        healthy="normal" if label == "normal" else "ball",
    )
    verdict = model.diagnose(simulate("normal", 1))
    assert (verdict.label, verdict.status) == (label, "danger")


def test_diagnose_fault_in_one_window_not_healthy(pump_model, pump):
    recording = concatenate(pump(duration_s=13.0, seed=3), pump("outer_race", duration_s=1.0))
    assert pump_model.diagnose(recording).status != "healthy"


def test_diagnose_late_fault(pump_model, pump, healthy):
    verdict = pump_model.diagnose(concatenate(*[healthy] * 3, pump("outer_race", duration_s=10.0)))
    assert (verdict.label, verdict.confident, verdict.status) == ("outer_race", True, "attention")
    assert [segment.label for segment in verdict.timeline] == ["normal"] * 3 + ["outer_race"]
    assert get_diagnostic(verdict, "fault_onset").values["start_s"] == 30


def test_diagnose_two_faults_in_sequence(pump_model, pump):
    faults = [pump(fault, duration_s=10.0) for fault in ("outer_race", "inner_race")]
    verdict = pump_model.diagnose(concatenate(*faults))
    assert (verdict.status, verdict.rejection.code) == ("attention", "segments_disagree")


def test_diagnose_fault_in_few_windows(pump_model, pump):
    parts = pump(duration_s=7.0, seed=3), pump("outer_race", duration_s=2.0, seed=3)
    verdict = pump_model.diagnose(concatenate(*parts))
    assert verdict.status != "healthy"
    assert verdict.votes == ("normal",) * 7 + ("outer_race",) * 2


def test_diagnose_worst_segment_decides(pump_model, healthy):
    peak_g = 0.040 * np.sqrt(2) * 2 * np.pi * 25 / 9.80665
    line = peak_g * np.sin(2 * np.pi * 25 * np.arange(healthy.sample_count) / healthy.fs)
    unbalanced = healthy.replace(samples=healthy.samples + line)
    verdict = pump_model.diagnose(concatenate(unbalanced, healthy, healthy))
    assert (verdict.status, verdict.confident) == ("danger", False)
    assert verdict.findings[0].value == pytest.approx(40, rel=0.05)
    assert verdict.level_rms == pytest.approx(unbalanced.samples.std(), rel=1e-3)


def test_diagnose_uncertain_segment_not_cleared_by_next(pump_model, healthy, scale):
    recording = concatenate(scale(healthy, 23), healthy, healthy).replace(units=None)
    verdict = pump_model.diagnose(recording)
    assert (verdict.status, verdict.rejection.code) == ("uncertain", "level_above_healthy")


def test_diagnose_fault_followed_by_zeros(pump_model, pump, healthy, scale):
    fault = pump("outer_race", duration_s=10.0)
    verdict = pump_model.diagnose(concatenate(fault, scale(healthy, 0)))
    assert (verdict.label, verdict.status) == ("outer_race", "attention")
    assert get_diagnostic(verdict, "segments_excluded").values["intervals_s"] == [(10, 20)]


@pytest.mark.parametrize("time_s", [0.1, 15, 19.8])
def test_diagnose_single_nan(pump_model, healthy, time_s):
    samples = np.tile(healthy.samples, 3)
    samples[0, round(time_s * healthy.fs)] = np.nan
    verdict = pump_model.diagnose(healthy.replace(samples=samples))
    assert verdict.status == "healthy"
    ((start_s, stop_s),) = get_diagnostic(verdict, "segments_excluded").values["intervals_s"]
    assert start_s <= time_s < stop_s < start_s + 0.25


def test_diagnose_mostly_missing(pump_model, healthy, scale):
    verdict = pump_model.diagnose(concatenate(healthy, *[scale(healthy, 0)] * 2))
    assert (verdict.status, verdict.rejection.code) == ("bad_data", "mostly_invalid")


def test_diagnose_stopped_machine(pump_model, healthy):
    stopped = healthy.replace(samples=np.random.default_rng(0).normal(0, 1e-3, 256_000))
    verdict = pump_model.diagnose(stopped)
    assert (verdict.status, verdict.confident) == ("stopped", False)
    assert pump_model.diagnose(concatenate(healthy, stopped)).status == "healthy"


def test_diagnose_mains_hum(pump_model, healthy):
    hum = 0.05 * np.sin(2 * np.pi * 50 * np.arange(51_200) / healthy.fs)
    samples = hum + np.random.default_rng(0).normal(0, 1e-4, len(hum))
    assert pump_model.diagnose(healthy.replace(samples=samples)).status == "bad_data"


def test_diagnose_clipping(pump_model, pump):
    recording = pump(seed=1)
    limit = np.quantile(abs(recording.samples), 0.9)
    verdict = pump_model.diagnose(recording.replace(samples=recording.samples.clip(-limit, limit)))
    assert (verdict.status, verdict.confident) == ("bad_data", False)


@pytest.mark.parametrize(
    ("gain", "code"), [(5, "level_above_healthy"), (0.01, "level_below_healthy")]
)
def test_predict_level_outside_healthy_range(pump_model, pump, scale, gain, code):
    verdict = pump_model.predict(scale(pump(seed=1), gain))
    assert (verdict.label, verdict.rejection.code) == ("normal", code)
    assert str(verdict) == "uncertain (best guess: normal)"


def test_predict_healthy_level_depends_on_speed(training_data, pump, scale):
    recordings = [*training_data[0], scale(pump(rpm=3000), 4)]
    model = sw.train(recordings, [*training_data[1], "normal"])
    assert len(model.limits.healthy_levels) == 2
    assert model.predict(scale(pump(seed=1), 4)).rejection.code == "level_above_healthy"


def test_diagnose_level_in_recording_unit(pump_model, pump):
    in_g = pump("inner_race", rpm=1900)
    in_si = in_g.replace(samples=in_g.samples * 9.80665, units="m/s^2")
    verdict = pump_model.diagnose(in_si)
    assert (verdict.unit, verdict.level_rms) == ("m/s^2", pytest.approx(in_si.samples.std()))
    assert verdict.scores == pytest.approx(pump_model.diagnose(in_g).scores, rel=1e-2)


@pytest.mark.parametrize(
    ("option", "factor", "expected"),
    [("alert", 0.9, "attention"), ("danger", 0.9, "danger"), ("alert", 1.1, "healthy")],
)
def test_diagnose_velocity_limit(pump_model, pump, option, factor, expected):
    recording = pump(seed=1)
    velocity = sw.analyze(recording).levels[0].velocity_rms_mm_s
    verdict = pump_model.diagnose(recording, **{option: f"{factor * velocity} mm/s"})
    assert (verdict.label, verdict.status) == ("normal", expected)
    assert verdict.confident == (expected == "healthy")


def test_diagnose_limit_of_other_quantity_incomplete(pump_model, pump):
    assert pump_model.diagnose(pump(seed=1), alert="2 bar").status == "incomplete"


def test_diagnose_uses_limits_of_training(training_data, pump):
    model = sw.train(*training_data, danger="0.001 g")
    assert model.diagnose(pump(seed=1)).status == "danger"
    assert model.diagnose(pump(seed=1), danger="10 g").status == "healthy"


def test_diagnose_finding_overrides_healthy_class(pump):
    model = sw.train([pump("outer_race"), pump("ball")], ["normal", "ball"])
    recording = pump("outer_race", seed=1)
    assert model.diagnose(recording).status == "healthy"
    verdict = model.diagnose(recording, bearing=BEARING)
    assert (verdict.status, verdict.rejection.code) == ("attention", "finding_contradicts_healthy")
    assert verdict.findings == sw.analyze(recording, bearing=BEARING).findings


def test_diagnose_without_healthy_class_done(training_data, pump):
    model = sw.train(training_data[0], ["a", "b", "c"])
    verdict = model.diagnose(pump(seed=1))
    assert (verdict.label, verdict.healthy, verdict.status) == ("b", None, "done")


@pytest.mark.parametrize(
    ("transform", "code"),
    [
        (lambda recording: recording.replace(units="mm/s"), "quantity_differs_from_model"),
        (lambda recording: recording.replace(channels=["gearbox"]), "channel_names_differ"),
        (lambda recording: recording.replace(fs=12_800), "rate_below_model"),
        (lambda recording: recording.samples, "not_a_recording"),
    ],
)
def test_diagnose_rejects_mismatch(pump_model, pump, transform, code):
    with pytest.raises(sw.ShaftwiseError) as error:
        pump_model.diagnose(transform(pump()))
    assert error.value.code == code


@pytest.mark.parametrize(
    ("samples", "cause"),
    [(np.arange(256.0), "too short"), (np.ones(9999), "flat"), (np.full(9999, np.nan), "NaN")],
)
def test_diagnose_rejects_unusable_samples(pump_model, pump, samples, cause):
    with pytest.raises(sw.ShaftwiseError, match=cause):
        pump_model.diagnose(pump().replace(samples=samples))


def test_diagnose_rejects_unknown_keyword(pump_model, pump):
    with pytest.raises(sw.ShaftwiseError, match="bearings"):
        pump_model.diagnose(pump(), bearings="6205")


def test_diagnose_ignores_invalid_baseline(pump_model, pump):
    stopped = pump().replace(samples=np.random.default_rng(0).normal(0, 1e-3, 51_200))
    verdict = pump_model.diagnose(pump(seed=1), baseline=stopped)
    assert (verdict.label, verdict.status) == ("normal", "incomplete")


def test_diagnose_keeps_limit_common_to_training_machines(training_data, pump):
    options = [{"bearing": name} for name in ("6205", "6205", "6206")]
    model = sw.train(*training_data, machine_options=options, danger="0.001 g")
    assert model.diagnose(pump(seed=1)).status == "danger"
