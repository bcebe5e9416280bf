import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shaftwise as sw
from shaftwise.errors import ShaftwiseWarning, SignalError, UsageError
from shaftwise.rotor.summaries import summarize_orbit
from shaftwise.simulate import rotor

GEOMETRY = {"probe_angles": (0, 90), "rotation": "ccw"}
ELLIPSE_1X, ELLIPSE_2X, WHIRL = (1, 40, 25, 30, 50), (2, 20, -12, 110, 200), (0.437, 30, 18, 70, 0)


def assert_ellipse_equal(ellipse, expected, *, rel=0.005):
    order, major, minor, tilt_deg, _ = expected
    assert ellipse.order == pytest.approx(order, abs=0.002)
    assert (ellipse.major, ellipse.minor) == pytest.approx((major, abs(minor)), rel=rel)
    assert abs((ellipse.tilt_deg - tilt_deg + 90) % 180 - 90) < 1


@given(
    hz=st.floats(17, 48),
    first_angle=st.floats(0, 360),
    separation=st.floats(60, 120),
    sign=st.sampled_from([1, -1]),
    tacho=st.booleans(),
    rpm_factor=st.floats(0.93, 1.07),
    seed=st.integers(0, 99),
)
def test_holospectrum_random_probe_angles_at_30_db(
    record_ellipses, hz, first_angle, separation, sign, tacho, rpm_factor, seed
):
    angles = (first_angle, first_angle + sign * separation)
    recording = record_ellipses(
        [ELLIPSE_1X, ELLIPSE_2X, WHIRL],
        hz=hz,
        seconds=6,
        angles=angles,
        snr_db=30,
        tacho=tacho,
        rpm=60 * hz * rpm_factor,
        seed=seed,
    )
    ellipses = sw.orbit(recording, x=0, y=1, probe_angles=angles, rotation="ccw").holospectrum()
    assert [ellipse.precession for ellipse in ellipses] == ["forward", "forward", "backward"]
    for ellipse, expected in zip(ellipses, [WHIRL, ELLIPSE_1X, ELLIPSE_2X], strict=True):
        assert_ellipse_equal(ellipse, expected)


@pytest.mark.parametrize("tacho", [True, False])
@pytest.mark.parametrize(("revolutions", "fs"), [(8.3, 2560), (20.5, 300), (700, 500)])
def test_holospectrum_short_coarse_and_long_recordings(record_ellipses, tacho, revolutions, fs):
    recording = record_ellipses(
        [ELLIPSE_1X, ELLIPSE_2X, WHIRL], fs=fs, seconds=revolutions / 24.63, tacho=tacho
    )
    ellipses = sw.orbit(recording, **GEOMETRY).holospectrum([1, 2, 0.44])
    for ellipse, expected in zip(ellipses[:2], [ELLIPSE_1X, ELLIPSE_2X], strict=True):
        assert_ellipse_equal(ellipse, expected)
    assert ellipses[2].major == pytest.approx(30, rel=0.005)


@pytest.mark.parametrize("tacho", [True, False])
def test_holospectrum_wandering_speed(record_ellipses, tacho):
    def get_turns(times_s):
        return 24.63 * times_s + 0.1 * np.sin(2 * times_s) + 0.2 * np.sin(0.7 * times_s)

    recording = record_ellipses(
        [ELLIPSE_1X, ELLIPSE_2X, WHIRL], seconds=20, turns=get_turns, tacho=tacho, snr_db=30
    )
    ellipses = sw.orbit(recording, **GEOMETRY).holospectrum()
    for ellipse, expected in zip(ellipses, [WHIRL, ELLIPSE_1X, ELLIPSE_2X], strict=True):
        assert_ellipse_equal(ellipse, expected)


def test_holospectrum_line_near_1x(record_ellipses):
    neighbor = (0.93, 8, 5, 0, 0)
    recording = record_ellipses([ELLIPSE_1X, neighbor], seconds=5, tacho=False, snr_db=40)
    for ellipse, expected in zip(
        sw.orbit(recording, **GEOMETRY).holospectrum(), [neighbor, ELLIPSE_1X], strict=True
    ):
        assert_ellipse_equal(ellipse, expected)


def test_precession_relative_to_rotation(record_ellipses):
    orbit = sw.orbit(
        record_ellipses([ELLIPSE_1X, ELLIPSE_2X]), probe_angles="90R,0", rotation="Clockwise"
    )
    assert [ellipse.precession for ellipse in orbit.holospectrum([1, 2])] == ["backward", "forward"]
    forward, backward = (spectrum.find_peaks() for spectrum in orbit.full_spectrum)
    assert (forward.frequencies[0], forward.amplitudes[0]) == pytest.approx((2, 16), rel=0.002)
    assert (backward.frequencies[0], backward.amplitudes[0]) == pytest.approx((1, 32.5), rel=0.002)


def test_precession_none_for_line_and_absent_order(record_ellipses):
    orbit = sw.orbit(record_ellipses([(1, 40, 0, 30, 0)], snr_db=30), **GEOMETRY)
    assert [ellipse.precession for ellipse in orbit.holospectrum([1, 3, 0.4])] == ["none"] * 3


def test_standard_error_matches_scatter(record_ellipses):
    ellipses = [
        sw.orbit(record_ellipses([ELLIPSE_1X], snr_db=10, seed=seed), **GEOMETRY).holospectrum([1])[
            0
        ]
        for seed in range(60)
    ]
    scatter = np.std([(ellipse.major, ellipse.minor) for ellipse in ellipses], axis=0).mean()
    assert np.mean([ellipse.standard_error for ellipse in ellipses]) == pytest.approx(
        scatter, rel=0.25
    )


def test_rows_phase_from_keyphasor(record_ellipses):
    recording = record_ellipses([(1, 40, 40, 0, -70)], angles=(45, 135))
    orbit = sw.orbit(recording, probe_angles="45R,45L", rotation="ccw")
    start = 40 * np.exp(-1j * np.radians(70))
    assert orbit.holospectrum()[0].initial_point == pytest.approx((start.real, start.imag), abs=0.3)
    (row,) = orbit.rows()
    assert (row["x_lag_deg"], row["y_lag_deg"]) == pytest.approx((115, 205), abs=0.5)
    assert (row["x_pp"], row["major_pp"], row["unit"]) == (*[pytest.approx(80, 1e-3)] * 2, "um")


def test_rows_no_lag_without_keyphasor(record_ellipses):
    assert (
        sw.orbit(record_ellipses([ELLIPSE_1X], tacho=False), **GEOMETRY).rows()[0]["x_lag_deg"]
        is None
    )


@pytest.mark.parametrize("tacho", [True, False])
def test_filtered_and_purified_reduce_noise(record_ellipses, tacho):
    options = {"tacho": tacho, "fs": 10_000, "offset": 900 - 400j}
    clean = record_ellipses([ELLIPSE_1X, ELLIPSE_2X, WHIRL], **options).samples - [[900], [-400]]
    orbit = sw.orbit(
        record_ellipses([ELLIPSE_1X, ELLIPSE_2X, WHIRL], snr_db=10, **options), **GEOMETRY
    )
    raw, filtered, purified = (
        (path.xy - clean).std() / clean.std()
        for path in (orbit.raw, orbit.filtered(), orbit.purified())
    )
    assert raw == pytest.approx(10**-0.5, rel=0.05)
    assert filtered < 0.1
    assert purified < 0.03
    assert orbit.purified([1]).max_radius == pytest.approx(40, rel=0.01)


def test_holospectrum_high_order(record_ellipses):
    vanes = (37, 3, 2, 10, 0)
    recording = record_ellipses([ELLIPSE_1X, vanes], fs=20_000)
    assert_ellipse_equal(sw.orbit(recording, **GEOMETRY).holospectrum([37])[0], vanes)


def test_orbit_subtracts_slow_roll(record_ellipses):
    runout = [(1, 9, 9, 0, 100), (2, 4, 4, 0, 10), (11, 2, 2, 0, 70)]
    slow_roll = record_ellipses(runout, hz=3.1, seconds=5, offset=-900j)
    in_mm = slow_roll.replace(samples=slow_roll.samples / 1000, units="mm")
    recording = record_ellipses([ELLIPSE_1X, *runout], fs=10_000, offset=30 - 840j)
    orbit = sw.orbit(recording, slow_roll=in_mm, clearance=200, **GEOMETRY)
    (ellipse,) = orbit.holospectrum()
    assert_ellipse_equal(ellipse, ELLIPSE_1X)
    assert orbit.raw.max_radius == pytest.approx(40, rel=0.01)
    assert orbit.centerline.position == pytest.approx((30, 60), abs=0.1)
    assert orbit.centerline.eccentricity == pytest.approx(0.5, abs=0.002)
    assert orbit.centerline.attitude_deg == pytest.approx(36.87, abs=0.2)


def test_orbit_run_up_uses_steady_interval(record_ellipses):
    def get_turns(times_s):
        return 5 * times_s + np.where(times_s < 4, 2.5 * times_s**2, 20 * times_s - 40) + 0.5

    def get_offset(times_s):
        return -1000j + (10 + 20j) * np.minimum(times_s, 4)

    recording = record_ellipses([ELLIPSE_1X], seconds=6, turns=get_turns, offset=get_offset)
    with pytest.warns(ShaftwiseWarning) as caught:
        orbit = sw.orbit(recording, **GEOMETRY)
    (diagnostic,) = [warning.message.diagnostic for warning in caught]
    assert diagnostic.code == "orbit_of_steady_interval"
    assert 3 < diagnostic.values["start_s"] < 4 < 5.9 < diagnostic.values["stop_s"]
    assert 1400 < diagnostic.values["rpm"] < 1500
    assert_ellipse_equal(orbit.holospectrum([1])[0], ELLIPSE_1X)
    assert (orbit.centerline.reference, orbit.centerline.has_gap) == ("slowest", True)
    assert orbit.centerline.position == pytest.approx((38.2, 76.4), abs=1.5)


@pytest.mark.filterwarnings("ignore::shaftwise.ShaftwiseWarning")
def test_orbit_run_up_keeps_amplitude_of_whip(record_ellipses):
    recording = record_ellipses(
        [ELLIPSE_1X],
        seconds=30,
        turns=lambda times_s: 40 * times_s + 1.2 * times_s**2 + 0.5,
        offset=lambda times_s: 100 * (times_s > 12) * np.exp(2j * np.pi * 30 * times_s),
    )
    orbit = sw.orbit(recording, **GEOMETRY)
    assert orbit.holospectrum()[0].major == pytest.approx(100, rel=0.01)
    assert orbit.instability.kind == "oil_whip"
    assert orbit.instability.onset_rpm == pytest.approx(60 * (40 + 2.4 * 12), rel=0.01)


def test_centerline_ac_coupled_has_no_gap(record_ellipses):
    assert not sw.orbit(record_ellipses([ELLIPSE_1X]), **GEOMETRY).centerline.has_gap


def test_orbit_converts_probe_units(record_ellipses):
    recording = record_ellipses([ELLIPSE_1X])
    mixed = recording.replace(samples=recording.samples / [[1], [25.4]], units=["um", "mil"])
    assert_ellipse_equal(sw.orbit(mixed, **GEOMETRY).holospectrum()[0], ELLIPSE_1X)


def test_orbit_planes_share_phase_reference(record_ellipses):
    near, far = (
        record_ellipses([ELLIPSE_1X]),
        record_ellipses([(1, 20, 10, 30, 230)], angles=(45, 135)),
    )
    recording = near.replace(
        samples=np.vstack([near.samples, far.samples]),
        channels=list("abcd"),
        units="um",
        starts_s=None,
    )
    planes = sw.orbit_planes(
        recording, [("a", "b"), ("c", "d")], probe_angles=[(0, 90), "45R,45L"], rotation="ccw"
    )
    first, second = planes.holospectrum(1)
    assert_ellipse_equal(second, (1, 20, 10, 30, 0))
    phase_difference_deg = np.angle(-second.anticlockwise / first.anticlockwise, deg=True)
    assert phase_difference_deg == pytest.approx(0, abs=0.1)
    assert [row["plane"] for row in planes.rows()] == ["a,b", "c,d"]


def test_holospectrum_simulated_faults():
    ellipses = sw.orbit(rotor.recording("oil_whirl", seed=3), **GEOMETRY).holospectrum()
    whirl = max(
        (ellipse for ellipse in ellipses if ellipse.order < 1), key=lambda ellipse: ellipse.major
    )
    assert (0.38 < whirl.order < 0.48, whirl.precession) == (True, "forward")
    ellipses = sw.orbit(rotor.recording("misalignment", seed=3), **GEOMETRY).holospectrum()
    assert {1, 2, 4} <= {ellipse.order for ellipse in ellipses}


def test_orbit_warns_of_estimated_speed(record_ellipses):
    with pytest.warns(ShaftwiseWarning) as caught:
        orbit = sw.orbit(
            record_ellipses([ELLIPSE_1X, ELLIPSE_2X], tacho=False, rpm=None, snr_db=30), **GEOMETRY
        )
    assert "orbit_speed_estimated" in [warning.message.code for warning in caught]
    assert orbit.rpm == pytest.approx(1477.8, abs=0.05)
    assert_ellipse_equal(orbit.holospectrum([2])[0], ELLIPSE_2X)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"probe_angles": None}, "probe_angles_missing"),
        ({"probe_angles": (30, 30)}, "probes_collinear"),
        ({"probe_angles": "90R,90L"}, "probes_collinear"),
        ({"probe_angles": (0, 360)}, "probes_collinear"),
        ({"probe_angles": (0, np.nan)}, "probe_angles_invalid"),
        ({"probe_angles": "0,90,180"}, "probe_angles_invalid"),
        ({"probe_angles": "45R,135"}, "probe_angles_mixed"),
        ({"rotation": None}, "rotation_missing"),
        ({"rotation": "left"}, "rotation_invalid"),
        ({"y": 0}, "duplicate_probe"),
        ({"clearance": -1}, None),
        ({"clearance": 200}, "clearance_needs_reference"),
    ],
)
def test_orbit_invalid_options(record_ellipses, options, code):
    with pytest.raises(UsageError) as caught:
        sw.orbit(record_ellipses([ELLIPSE_1X]), **GEOMETRY | options)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("transform", "code"),
    [
        (lambda recording: recording.replace(starts_s=(0, 0.002)), "probes_not_simultaneous"),
        (lambda recording: recording.replace(units=("um", "g")), "probe_quantities_differ"),
        (lambda recording: recording.pick(0), "orbit_needs_two_probes"),
        (
            lambda recording: recording.replace(tacho=None, rpm=1478).crop(0, 0.05),
            "too_few_revolutions",
        ),
        (lambda recording: recording.replace(tacho=None, rpm=90_000), "too_few_samples_per_rev"),
    ],
)
def test_orbit_unusable_recording(record_ellipses, transform, code):
    with pytest.raises(SignalError) as caught:
        sw.orbit(transform(record_ellipses([ELLIPSE_1X])), **GEOMETRY)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("orders", "code"),
    [
        ([], "orders_invalid"),
        ([0], "orders_invalid"),
        (["a"], "orders_invalid"),
        ([80], "order_too_high"),
        ([1.004], "orders_unresolved"),
    ],
)
def test_holospectrum_invalid_orders(record_ellipses, orders, code):
    with pytest.raises(sw.ShaftwiseError) as caught:
        sw.orbit(record_ellipses([ELLIPSE_1X]), **GEOMETRY).holospectrum(orders)
    assert caught.value.code == code


def test_orbit_slow_roll_validation(record_ellipses):
    with pytest.raises(UsageError) as error:
        sw.orbit(
            record_ellipses([ELLIPSE_1X]),
            slow_roll=record_ellipses([ELLIPSE_1X], tacho=False),
            **GEOMETRY,
        )
    assert error.value.code == "slow_roll_needs_keyphasor"
    with pytest.warns(ShaftwiseWarning) as caught:
        sw.orbit(record_ellipses([ELLIPSE_1X]), slow_roll=record_ellipses([ELLIPSE_2X]), **GEOMETRY)
    assert [warning.message.code for warning in caught] == ["slow_roll_too_fast"]


@pytest.mark.parametrize(("rotation", "right"), [("ccw", 30), ("cw", -30)])
def test_centerline_attitude_follows_rotation(rotation, right, record_ellipses):
    slow_roll = record_ellipses([(1, 1, 1, 0, 0)], hz=3.1, seconds=5)
    recording = record_ellipses([ELLIPSE_1X], offset=right + 60j)
    options = {"probe_angles": (0, 90), "rotation": rotation, "slow_roll": slow_roll}
    centerline = sw.orbit(recording, clearance=200, **options).centerline
    assert centerline.attitude_deg == pytest.approx(36.87, abs=0.2)
    with pytest.raises(UsageError) as caught:
        sw.orbit(recording, clearance=0.2, **options)
    assert caught.value.code == "clearance_too_small"


@pytest.mark.parametrize("seed", range(5))
def test_summarize_orbit_noise(seed, record_ellipses):
    recording = record_ellipses([ELLIPSE_1X])
    noise = recording.replace(
        samples=np.random.default_rng(seed).normal(size=recording.samples.shape)
    )
    assert summarize_orbit(sw.orbit(noise, **GEOMETRY)).startswith("No component")
    assert "largest component is 1x" in summarize_orbit(sw.orbit(recording, **GEOMETRY))


def test_rows_lag_wraps_below_360(record_ellipses):
    recording = record_ellipses([(1, 40, 25, 0, 0.02)], tacho=False)
    with_tacho = recording.replace(
        tacho=np.sin(2 * np.pi * 24.63 * np.arange(recording.sample_count) / recording.fs)
    )
    assert sw.orbit(with_tacho, **GEOMETRY).rows()[0]["x_lag_deg"] == pytest.approx(0, abs=0.11)


@pytest.mark.parametrize(("gain", "message"), [([[1], [0]], "flat in channel 1"), (np.nan, "NaN")])
def test_orbit_invalid_samples(record_ellipses, gain, message):
    recording = record_ellipses([ELLIPSE_1X])
    with pytest.raises(SignalError, match=message):
        sw.orbit(recording.replace(samples=recording.samples * gain), **GEOMETRY)
