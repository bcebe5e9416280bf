import numpy as np
import pytest

import shaftwise as sw
from shaftwise.errors import ShaftwiseWarning, SignalError, UsageError

FS = 4000
TIMES_S = np.arange(30 * FS) / FS
NOISE = np.random.default_rng(0).normal(size=len(TIMES_S))
RUN_UP_HZ, RUN_UP_TURNS = 8 + 1.6 * TIMES_S, 8 * TIMES_S + 0.8 * TIMES_S**2 + 0.4
DRIFT_TURNS = 24.63 * TIMES_S + 0.5 * np.sin(TIMES_S) + 0.4


def create_recording(samples, turns, *, tacho=True, **options):
    pulses = np.clip(0.5 + 20 * np.sin(2 * np.pi * turns), 0, 1)
    return sw.Recording(samples, FS, tacho=pulses if tacho else None, **options)


def create_order(turns, order, lag_deg=0):
    return np.cos(2 * np.pi * order * turns - np.radians(lag_deg))


def compute_jeffcott_response(hz, turns, *, critical_hz=30, damping=0.05):
    ratio = hz / critical_hz
    response = ratio**2 / (1 - ratio**2 + 2j * damping * ratio)
    return (response * np.exp(2j * np.pi * turns)).real


@pytest.mark.parametrize("tacho", [True, False])
@pytest.mark.parametrize("turns", [RUN_UP_TURNS, DRIFT_TURNS], ids=["run-up", "drift"])
def test_orders_variable_speed(turns, tacho):
    samples = (
        3 * create_order(turns, 1)
        + create_order(turns, 2)
        + 0.5 * create_order(turns, 5.43)
        + 0.1 * NOISE
    )
    amplitudes = {
        row["order"]: row["amplitude"]
        for row in sw.orders(create_recording(samples, turns, tacho=tacho)).rows()
    }
    assert list(amplitudes) == pytest.approx([1, 2, 5.43], abs=0.003)
    assert list(amplitudes.values()) == pytest.approx([3, 1, 0.5], rel=0.02)


@pytest.mark.parametrize(
    ("unit", "measure", "amplitude"),
    [("um", "peak-to-peak", 6), ("mm/s", "RMS", 2.121), ("g", "peak", 3)],
)
def test_rows_amplitude_conventions(unit, measure, amplitude):
    (row,) = sw.orders(
        create_recording(3 * create_order(DRIFT_TURNS, 2, 70), DRIFT_TURNS, units=unit)
    ).rows()
    assert (row["measure"], row["amplitude"]) == (measure, pytest.approx(amplitude, rel=0.002))
    assert (row["frequency_hz"], row["lag_deg"]) == pytest.approx((49.23, 70), abs=0.3)


def test_map_orders_and_fixed_tone():
    result = sw.orders(
        create_recording(
            create_order(RUN_UP_TURNS, 1) + 2 * create_order(150 * TIMES_S, 1), RUN_UP_TURNS
        )
    )
    times_s, rpm, spectra = result.map
    np.testing.assert_allclose(rpm, 60 * (8 + 1.6 * times_s), rtol=0.01)
    (frames,) = spectra.amplitudes
    np.testing.assert_allclose(frames[:, round(1 / spectra.step)], 1, atol=0.01)
    is_fast = rpm > 1500
    peak_orders = spectra.frequencies[frames[is_fast].argmax(axis=1)]
    np.testing.assert_allclose(peak_orders, 150 * 60 / rpm[is_fast], atol=spectra.step)


def test_average_keeps_synchronous_components():
    synchronous = create_order(DRIFT_TURNS, 1, 40) + 0.5 * create_order(DRIFT_TURNS, 17)
    result = sw.orders(
        create_recording(
            7 + synchronous + create_order(DRIFT_TURNS, 0.5) + create_order(DRIFT_TURNS, 3.58),
            DRIFT_TURNS,
        )
    )
    average_1, average_2 = result.average(), result.average(2)
    expected = create_order(average_1.angles_deg / 360, 1, 40) + 0.5 * create_order(
        average_1.angles_deg / 360, 17
    )
    assert abs(average_1.mean[0] - expected).max() < 0.02
    assert average_1.synchronous_fraction[0] == pytest.approx(1.25 / 3.25, abs=0.005)
    assert average_2.synchronous_fraction[0] == pytest.approx(2.25 / 3.25, abs=0.005)
    assert len(average_2.rows()) == 2 * len(expected)


@pytest.mark.parametrize(("tdc_deg", "expected"), [(None, 490), (101, 389), (-300, 70)])
def test_crank_four_stroke_knock_angle(tdc_deg, expected):
    # The line_1x mark is at turn 1.
    after_deg = (DRIFT_TURNS - 1) % 2 * 360 - 490
    knock = np.exp(-((after_deg / 12) ** 2)) * NOISE
    result = sw.orders(create_recording(knock + 5 * create_order(DRIFT_TURNS, 1), DRIFT_TURNS))
    crank = result.crank(2, tdc_deg=tdc_deg)
    power = np.maximum(crank.rms[0] ** 2 - 0.01, 0)
    assert crank.angles_deg @ power / power.sum() == pytest.approx(expected, abs=0.7)
    assert crank.rms.max() == pytest.approx(0.92, abs=0.06)
    assert crank.rms_by_cycle.shape == (1, 200, len(crank.angles_deg))
    assert abs(result.average(2).std[0]).argmax() == pytest.approx(490 / 360 * 128, abs=2)


@pytest.mark.parametrize("direction", [1, -1], ids=["run-up", "coast-down"])
def test_run_up_matches_closed_form(direction):
    hz = RUN_UP_HZ[::direction]
    turns = np.cumsum(hz) / FS + 0.4
    run_up = sw.orders(
        create_recording(compute_jeffcott_response(hz, turns) + 0.05 * NOISE, turns)
    ).run_up()
    ratio = run_up.rpm / 1800
    expected = ratio**2 / (1 - ratio**2 + 0.1j * ratio)
    assert abs(run_up.vectors[0, :, 0] - expected).max() < 0.02 * abs(expected).max()
    (critical,) = run_up.criticals
    assert critical.rpm == pytest.approx(1800 / np.sqrt(1 - 2 * 0.05**2), rel=0.003)
    assert (critical.peak, critical.amplification) == pytest.approx((10, 9.8), rel=0.03)
    assert critical.lag_deg == pytest.approx(93, abs=4)


def test_run_up_fixed_tone_is_not_critical():
    samples = compute_jeffcott_response(RUN_UP_HZ, RUN_UP_TURNS, critical_hz=20) + 8 * create_order(
        45 * TIMES_S, 1
    )
    run_up = sw.orders(create_recording(samples, RUN_UP_TURNS)).run_up()
    assert [round(peak.rpm, -2) for peak in run_up.criticals] == [1200]
    assert [round(peak.rpm, -2) for peak in run_up.tones] == [2700]
    assert np.isnan(run_up.mask_fixed_tones(0)[abs(run_up.rpm - 2700) < 200]).all()


def test_run_up_steady_speed_has_no_peaks():
    assert (
        sw.orders(create_recording(0.2 * create_order(DRIFT_TURNS, 1) + NOISE, DRIFT_TURNS))
        .run_up()
        .peaks
        == ()
    )


def test_run_up_fractional_and_aliased_orders():
    run_up = sw.orders(
        create_recording(
            create_order(RUN_UP_TURNS, 1) + 2 * create_order(RUN_UP_TURNS, 0.43), RUN_UP_TURNS
        )
    ).run_up([0.43, 45])
    np.testing.assert_allclose(abs(run_up.vectors[0, :, 0]), 2, rtol=0.02)
    assert max(row["rpm"] for row in run_up.rows() if row["order"] == 45) < 60 * 2000 / 45


def test_run_up_subtracts_slow_roll():
    slow_roll_turns = 3 * TIMES_S + 0.4
    samples = compute_jeffcott_response(RUN_UP_HZ, RUN_UP_TURNS) + 2 * create_order(
        RUN_UP_TURNS, 1, 200
    )
    result = sw.orders(
        create_recording(samples, RUN_UP_TURNS),
        slow_roll=create_recording(2 * create_order(slow_roll_turns, 1, 200), slow_roll_turns),
    )
    assert abs(result.run_up().vectors[0, 0, 0]) < 0.15


def test_run_up_without_tacho_has_no_lag():
    samples = (
        compute_jeffcott_response(RUN_UP_HZ, RUN_UP_TURNS)
        + 0.3 * create_order(RUN_UP_TURNS, 2)
        + 0.02 * NOISE
    )
    run_up = sw.orders(create_recording(samples, RUN_UP_TURNS, tacho=False)).run_up()
    (critical,) = run_up.criticals
    assert (critical.rpm, critical.peak) == pytest.approx((1804, 10), rel=0.02)
    assert {critical.lag_deg} | {row["lag_deg"] for row in run_up.rows()} == {None}


@pytest.mark.parametrize(
    ("call", "error_type", "code"),
    [
        (lambda recording: sw.orders(recording, max_order=100), SignalError, "order_too_high"),
        (lambda recording: sw.orders(recording, max_order=-1), UsageError, "orders_invalid"),
        (lambda recording: sw.orders(recording).average(3), SignalError, "too_few_cycles"),
        (lambda recording: sw.orders(recording).crank(1.5), UsageError, "cycle_revs_invalid"),
        (
            lambda recording: sw.orders(recording).crank(band_hz=(3000, 4000)),
            UsageError,
            "filter_band_invalid",
        ),
        (
            lambda recording: sw.orders(
                recording.replace(tacho=None, rpm=1500), trust_rpm=True
            ).crank(tdc_deg=10),
            UsageError,
            "tdc_needs_keyphasor",
        ),
        (
            lambda recording: sw.orders(recording.crop(0, 0.16)).run_up(),
            SignalError,
            "too_short_to_track",
        ),
    ],
)
def test_orders_invalid_requests(call, error_type, code):
    with pytest.raises(error_type) as caught:
        call(create_recording(create_order(DRIFT_TURNS, 1), DRIFT_TURNS).crop(0, 0.19))
    assert caught.value.code == code


@pytest.mark.parametrize("index", [0, 1])
def test_orders_measured_probe(measured, index):
    recording = sw.read(measured / "rotor" / f"probe_keyphasor_{index}.wav", tacho=1)
    for variant in (recording, recording.replace(tacho=None, rpm=None)):
        result = sw.orders(variant)
        assert (result.speed.rpm, result.speed.confident) == (pytest.approx(945.7, abs=0.5), True)
        line_1x = next(row for row in result.rows() if row["order"] == 1)
        assert line_1x["amplitude"] == pytest.approx(0.040, abs=0.002)


def test_run_up_measured_sweep(measured):
    recording = sw.read(measured / "rotor" / "plate_sweep.wav", tacho=1)
    result = sw.orders(recording)
    assert max(result.rows(), key=lambda row: row["amplitude"])["order"] == 4
    assert [round(tone.rpm / 60) for tone in result.run_up().tones] == [46]
    with pytest.warns(ShaftwiseWarning):
        estimate = sw.shaft_speed(recording.replace(tacho=None, rpm=None))
    assert not estimate.confident
    seconds = np.arange(2.0, 38)
    estimated, expected = (
        np.diff(speed.motion.interpolate_turns(seconds)) for speed in (estimate, result.speed)
    )
    assert np.median(abs(estimated / expected - 1)) < 0.003
    np.testing.assert_allclose(estimated, expected, rtol=0.03)


def test_run_up_toothed_wheel_has_no_lag():
    recording = create_recording(
        compute_jeffcott_response(RUN_UP_HZ, RUN_UP_TURNS), 4 * RUN_UP_TURNS, pulses_per_rev=4
    )
    run_up = sw.orders(recording).run_up()
    (critical,) = run_up.criticals
    assert (critical.rpm, critical.lag_deg) == (pytest.approx(1805, rel=0.01), None)
    assert {row["lag_deg"] for row in run_up.rows()} == {None}


@pytest.mark.parametrize(("unit", "expected"), [("um", 6), ("mm/s", 2.5**0.5), ("g", 3)])
def test_run_up_overall_level_conventions(unit, expected):
    samples = 7 + 2 * create_order(RUN_UP_TURNS, 1) + create_order(RUN_UP_TURNS, 3)
    run_up = sw.orders(create_recording(samples, RUN_UP_TURNS, units=unit)).run_up()
    np.testing.assert_allclose(run_up.overall[0], expected, rtol=0.01)


def test_run_up_2x_resonance_at_half_critical_speed():
    response_2x = compute_jeffcott_response(2 * RUN_UP_HZ, 2 * RUN_UP_TURNS, critical_hz=40)
    samples = (
        compute_jeffcott_response(RUN_UP_HZ, RUN_UP_TURNS, critical_hz=40)
        + 0.3 * response_2x
        + 0.02 * NOISE
    )
    run_up = sw.orders(create_recording(samples, RUN_UP_TURNS)).run_up()
    (critical,), (resonance,) = run_up.criticals, run_up.resonances_2x
    assert (critical.rpm, resonance.rpm) == pytest.approx((2406, 1203), rel=0.005)
    assert (resonance.peak, resonance.amplification) == pytest.approx((3, 9.8), rel=0.1)


def test_run_up_distortion_at_critical_speed_is_not_2x_resonance():
    response = compute_jeffcott_response(RUN_UP_HZ, RUN_UP_TURNS)
    run_up = sw.orders(create_recording(response + 0.05 * response**2, RUN_UP_TURNS)).run_up()
    assert (len(run_up.criticals), run_up.resonances_2x) == (1, [])


def create_instability(onset_hz, natural_hz, amplitude=20):
    """Return a whirl at 0.46x from `onset_hz` of the shaft, which locks to `natural_hz`."""
    cycles = np.cumsum(np.minimum(0.46 * RUN_UP_HZ, natural_hz)) / FS
    return amplitude * np.clip(RUN_UP_HZ - onset_hz, 0, 1) * np.cos(2 * np.pi * cycles)


@pytest.mark.parametrize(
    ("onset_hz", "natural_hz", "kind", "lock_rpm"),
    [(28, 18, "oil_whip", 60 * 18 / 0.46), (42, 18, "oil_whip", None), (28, 99, "oil_whirl", None)],
)
def test_run_up_instability_onset(onset_hz, natural_hz, kind, lock_rpm):
    samples = compute_jeffcott_response(RUN_UP_HZ, RUN_UP_TURNS, critical_hz=18) + 0.1 * NOISE
    samples += create_instability(onset_hz, natural_hz)
    (instability,) = sw.orders(create_recording(samples, RUN_UP_TURNS)).run_up().instabilities
    assert instability.kind == kind
    assert instability.onset_rpm == pytest.approx(60 * onset_hz, rel=0.025)
    assert instability.lock_rpm == (lock_rpm and pytest.approx(lock_rpm, rel=0.02))
    assert instability.peak == pytest.approx(20, rel=0.02)


@pytest.mark.parametrize(
    "other", [5 * create_order(17 * TIMES_S, 1), 3 * NOISE], ids=["tone", "noise"]
)
def test_run_up_fixed_tone_and_noise_are_not_instabilities(other):
    run_up = sw.orders(
        create_recording(compute_jeffcott_response(RUN_UP_HZ, RUN_UP_TURNS) + other, RUN_UP_TURNS)
    ).run_up()
    assert run_up.instabilities == ()


def test_cascade_matches_closed_form():
    samples = 3 * create_order(RUN_UP_TURNS, 1) + 2 * create_order(150.3 * TIMES_S, 1)
    cascade = sw.orders(create_recording(samples, RUN_UP_TURNS, units="um")).cascade
    rows = cascade.rows()
    np.testing.assert_allclose([row["rpm"] for row in rows], 60 * (8 + 1.6 * cascade.times_s), 2e-3)
    np.testing.assert_allclose([row["order"] for row in rows], 1, atol=0.025)
    np.testing.assert_allclose([row["amplitude"] for row in rows], 6, rtol=0.02)
    tone = cascade.amplitudes[0][:, cascade.frequencies_hz > 100]
    np.testing.assert_allclose(tone.max(axis=1), 2, rtol=0.01)


def test_orders_and_orbit_reject_path_as_recording():
    recording = create_recording(create_order(DRIFT_TURNS, 1), DRIFT_TURNS)
    with pytest.raises(UsageError, match="slow_roll must be a Recording"):
        sw.orders(recording, slow_roll="slow.wav")
    with pytest.raises(UsageError, match="recording must be a Recording"):
        sw.orbit("probes.wav", x=0, y=1, probe_angles=(0, 90), rotation="ccw")
