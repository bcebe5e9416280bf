"""The rotor rules on displacement probes, with closed-form orbits."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft

import shaftwise as sw
from shaftwise.simulate import rotor

FS, SHAFT_HZ = 4096, 41.0
ANGLE = 2 * np.pi * SHAFT_HZ * np.arange(2 * FS) / FS
PAIR = {"probe_angles": (45, 135), "rotation": "ccw", "bearing_type": "fluid_film"}


def sum_circles(radii, angle=ANGLE):
    """Return circles by order. A negative order precesses clockwise."""
    return sum(
        radius * np.exp(1j * (order * angle + 1.7 * order**2)) for order, radius in radii.items()
    )


def record_channels(*signals, unit="um", scale=30, angle=None):
    """Record with noise, and with a keyphasor at `angle` or else a stated speed 3% too high."""
    noise = 0.02 * np.random.default_rng(0).standard_normal(np.shape(signals))
    speed = {"rpm": 60 * SHAFT_HZ * 1.03} if angle is None else {"tacho": np.sin(angle - 1)}
    return sw.Recording(scale * (np.real(signals) + noise), FS, units=unit, **speed)


def record_orbit(positions, angles_deg=(45, 135), *, angle=ANGLE, **options):
    signals = (positions * np.exp(-1j * np.radians(angle_deg)) for angle_deg in angles_deg)
    return record_channels(*signals, angle=angle, **options)


def get_faults(recording, **options):
    return [finding.fault for finding in sw.analyze(recording, **options).findings]


def create_bounces(direction, order=1):
    """Return the parabolic arcs of a mass that a wall pushes towards `direction` once a cycle."""
    phase = order * ANGLE / (2 * np.pi) % 1
    return 4 * direction * phase * (1 - phase)


def create_band_noise(seed, max_order=0.6):
    orders = fft.rfftfreq(len(ANGLE), SHAFT_HZ / FS)
    noise = np.random.default_rng(seed).standard_normal(len(ANGLE))
    band = fft.irfft(fft.rfft(noise) * (orders < max_order))
    return band / band.std()


pytestmark = pytest.mark.filterwarnings("ignore::shaftwise.ShaftwiseWarning")

HALF_ORDER_SERIES = {k / 2: 0.1 if k % 2 else 2 / k for k in range(1, 21)} | {2: 0.4}


@pytest.mark.parametrize(
    ("signal", "expected"),
    [
        pytest.param(sum_circles({1: 1, 2: 0.2, 3: 0.1, 4: 0.04, 5: 0.02}), [], id="runout"),
        pytest.param(sum_circles({1: 0.5, 2: 0.05, 5: 0.75, 10: 0.25}), [], id="vanes"),
        pytest.param(sum_circles({1: 1, 2: 0.9, 4: 0.2}), ["misalignment"], id="2x"),
        pytest.param(np.minimum(np.cos(ANGLE), 0.6), ["rub", "looseness"], id="truncated"),
        pytest.param(2 * create_bounces(1), ["rub", "looseness"], id="impacts"),
        pytest.param(sum_circles(HALF_ORDER_SERIES), ["looseness", "rub"], id="half-orders"),
        pytest.param(
            sum_circles({1: 1, 1 / 2: 0.4, 2: 0.2}), ["rub", "looseness", "oil_whirl"], id="1/2x"
        ),
        pytest.param(sum_circles({1: 1, 1 / 3: 0.4}), ["rub", "looseness", "oil_whip"], id="1/3x"),
        pytest.param(sum_circles({1: 1, 0.46: 0.8}), ["oil_whirl"], id="whirl"),
        pytest.param(sum_circles({1: 0.1, 0.28: 1}), ["oil_whip", "subsynchronous"], id="whip"),
        pytest.param(np.cos(ANGLE) + 0.5 * create_band_noise(1), ["fluid_excitation"], id="band"),
    ],
)
def test_analyze_one_probe_signatures(signal, expected):
    assert get_faults(record_channels(signal)) == expected


@pytest.mark.parametrize(
    ("positions", "expected"),
    [
        pytest.param(sum_circles({1: 1, 0.47: 0.8}), ["oil_whirl"], id="whirl"),
        pytest.param(sum_circles({1: 0.1, 0.5: 1}), ["oil_whirl"], id="half-frequency whirl"),
        pytest.param(sum_circles({1: 1, 0.42: 0.8}), ["oil_whirl", "oil_whip"], id="whirl or whip"),
        pytest.param(sum_circles({1 / 3: 2}), ["oil_whip"], id="whip at 1/3x without 1x"),
        pytest.param(sum_circles({1: 1, 0.71: 0.5}), ["subsynchronous"], id="0.71x"),
        pytest.param(sum_circles({1: 1, -0.44: 0.8}), ["rub"], id="backward whirl"),
        pytest.param(sum_circles({1: 4}), ["unbalance"], id="forward 1x"),
        pytest.param(sum_circles({1: 1.5, -1: 3}), ["high_vibration"], id="backward 1x"),
        pytest.param(sum_circles({1: 0.02, 2: 1}), ["misalignment"], id="2x without 1x"),
        pytest.param(
            sum_circles({1: 1}) + create_bounces(2 * np.exp(1.9j), 0.5),
            ["rub", "looseness"],
            id="oblique impacts",
        ),
        pytest.param(
            sum_circles({1: 1}) + 1j * sum_circles(HALF_ORDER_SERIES | {1: 0}).real,
            ["looseness"],
            id="vertical half-orders",
        ),
    ],
)
def test_analyze_probe_pair_signatures(positions, expected):
    assert get_faults(record_orbit(positions), **PAIR) == expected


@pytest.mark.parametrize("scale", [15, 30])
@pytest.mark.parametrize("level", [0.55, 0.7])
def test_analyze_flat_top_with_normal_2x_is_rub(scale, level):
    signal = np.minimum(np.cos(ANGLE + 0.3) + 0.06 * np.cos(2 * ANGLE + 1), level)
    assert get_faults(record_channels(signal, scale=scale))[0] == "rub"


def test_analyze_probe_does_not_check_rolling_bearings():
    analysis = sw.analyze(record_channels(np.cos(ANGLE), scale=10))
    assert analysis.status == "healthy"
    assert not {"outer_race", "bearing", "lubrication"} & set(analysis.checked)


@given(
    first_deg=st.integers(0, 359),
    separation_deg=st.sampled_from([-90, 70, 90]),
    order=st.floats(0.15, 0.49),
    rotation=st.sampled_from(["ccw", "cw"]),
)
def test_analyze_precession_at_any_probe_angles(first_deg, separation_deg, order, rotation):
    angles_deg = first_deg, first_deg + separation_deg
    recording = record_orbit(sum_circles({1: 0.5, order: 1, -order: 0.2}), angles_deg)
    faults = get_faults(recording, **PAIR | {"probe_angles": angles_deg, "rotation": rotation})
    assert faults
    assert set(faults) <= ({"oil_whirl", "oil_whip"} if rotation == "ccw" else {"rub", "looseness"})


@pytest.mark.parametrize("index", [0, 1])
def test_analyze_fluid_excitation_in_either_probe(index):
    signals = [np.cos(ANGLE) + 0.1 * np.cos(2 * ANGLE), np.sin(ANGLE)]
    signals[index] = signals[index] + 0.6 * create_band_noise(index)
    assert get_faults(record_channels(*signals), **PAIR) == ["fluid_excitation"]


def test_analyze_drift_is_not_fluid_excitation():
    drift = np.random.default_rng(3).standard_normal(len(ANGLE)).cumsum()
    assert get_faults(record_channels(np.cos(ANGLE) + drift / drift.std(), scale=10)) == []


@pytest.mark.parametrize(
    ("signal", "options", "expected"),
    [
        (sum_circles({1: 1, 0.46: 0.8}), {"bearing_type": "rolling"}, ["subsynchronous"]),
        (sum_circles({1: 1, 2: 0.9, 4: 0.2}), {"vanes": 2}, []),
        (sum_circles({1: 1, 23 / 50: 0.8}), {"teeth": "23,50"}, []),
        (sum_circles({1: 1, 1 / 2: 0.5}), {"teeth": "20,40"}, []),
        (sum_circles({1: 1, 2: 0.9}), {"machine_kind": "reciprocating", "alert": "500 um"}, []),
    ],
)
def test_analyze_machine_explains_pattern(signal, options, expected):
    recording = record_channels(signal)
    assert get_faults(recording) not in ([], expected)
    assert get_faults(recording, **options) == expected


def test_analyze_scratch_is_not_rub():
    def read_probe(angle_deg):
        angle = ANGLE - np.radians(angle_deg)
        return np.cos(angle) - 0.8 * np.exp((np.cos(angle - 2) - 1) / 0.04)

    recording = record_channels(read_probe(45), read_probe(135), angle=ANGLE)
    assert sw.analyze(recording, **PAIR).status == "healthy"


def test_analyze_slow_roll_removes_runout():
    def record(radius, angle):
        signals = (
            radius * np.cos(angle - probe) + 0.5 * np.cos(2 * (angle - probe))
            for probe in np.radians([45, 135])
        )
        return record_channels(*signals, angle=angle)

    recording, slow_roll = record(0.6, ANGLE), record(0, ANGLE / 8)
    assert get_faults(recording, **PAIR) == ["misalignment"]
    assert sw.analyze(recording, slow_roll=slow_roll, **PAIR).status == "healthy"


def test_analyze_run_up_reports_onset_across_segments():
    times_s = np.arange(30 * FS) / FS
    shaft_hz = 30 + 3 * times_s
    angle = 2 * np.pi * np.cumsum(shaft_hz) / FS
    whirl_angle = 2 * np.pi * np.cumsum(np.minimum(0.46 * shaft_hz, 35)) / FS
    radius = np.clip(shaft_hz - 66, 0, 1) * shaft_hz / 40
    positions = 0.5 * np.exp(1j * angle) + radius * np.exp(1j * whirl_angle)
    finding = sw.analyze(record_orbit(positions, angle=angle), **PAIR).findings[0]
    (onset,) = [detail for detail in finding.details if detail.code == "instability_onset"]
    assert finding.fault == "oil_whip"
    assert onset.values["rpm"] == pytest.approx(60 * 66, rel=0.02)


def test_analyze_unbalance_needs_a_limit():
    recording = record_channels(np.cos(ANGLE), unit=None)
    assert sw.analyze(recording).status == "incomplete"
    assert get_faults(recording, alert=15) == ["unbalance"]
    baseline = record_channels(np.cos(ANGLE), unit=None, scale=10)
    assert get_faults(recording, baseline=baseline) == ["unbalance"]
    assert get_faults(recording, baseline=recording) == []


def test_analyze_withholds_baseline_pattern_until_it_grows():
    signal = sum_circles({1: 1, 2: 0.9, 4: 0.2})
    recording = record_channels(signal)
    assert get_faults(recording, baseline=record_channels(signal, scale=25)) == []
    assert get_faults(recording, baseline=record_channels(signal, scale=10)) == ["misalignment"]


@pytest.mark.parametrize(
    ("signal", "code"),
    [
        (sum_circles({1: 0.3, 0.5: 0.6}), "rotor_speed_ambiguous"),
        (sum_circles({1: 2}), "single_probe_near_limit"),
    ],
)
def test_analyze_one_probe_is_uncertain(signal, code):
    analysis = sw.analyze(record_channels(signal))
    assert analysis.status == "uncertain"
    assert code in [diagnostic.code for diagnostic in analysis.diagnostics]


def test_analyze_simulated_rotors_with_speed_error():
    misses = []
    for recording, truth in rotor.dataset(seed=5, count=4):
        stated = recording.replace(tacho=None, rpm=0.97 * truth["rpm"])
        faults = get_faults(stated, alert=truth["alert"], probe_angles=(0, 90), rotation="ccw")
        if next(iter(faults), "normal") != truth["label"]:
            misses.append(truth["label"])
    assert len(misses) <= 1
    assert "normal" not in misses


def test_analyze_measured_rotor(measured):
    with (measured / "rotor/wuhan/manifest.csv").open() as manifest:
        for row in csv.DictReader(manifest):
            faults = get_faults(sw.read(measured / "rotor/wuhan" / row["file"], rpm=1236))
            assert faults[:1] == ([row["label"]] if row["label"] in ("rub", "misalignment") else [])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60)
@given(
    samples_per_rev=st.floats(2.6, 80),
    revolution_count=st.floats(4, 120),
    orders=st.lists(st.sampled_from([0.12, 0.25, 0.43, 0.5, -0.5, 0.9, 1, -1, 2, 3]), min_size=1),
    unit=st.sampled_from(["um", "mil", "mm/s", "g", None]),
    has_tacho=st.booleans(),
)
def test_analyze_any_sampling_gives_finite_findings(
    samples_per_rev, revolution_count, orders, unit, has_tacho
):
    sample_count = max(round(revolution_count * samples_per_rev), 300)
    angle = 2 * np.pi * np.arange(sample_count) / samples_per_rev
    positions = sum_circles(dict.fromkeys(orders, 10), angle)
    signals = np.array([positions.real, positions.imag]) + np.random.default_rng(0).normal(
        size=(2, len(angle))
    )
    tacho = np.sin(angle - 1) if has_tacho else None
    recording = sw.Recording(30 * signals, 23 * samples_per_rev, rpm=1380, units=unit, tacho=tacho)
    analysis = sw.analyze(recording, **PAIR)
    assert analysis.status != "healthy"
    for finding in analysis.findings:
        assert np.isfinite([finding.value, finding.severity]).all()
        assert finding.value >= finding.threshold
        assert finding.evidence
