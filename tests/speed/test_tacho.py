import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from shaftwise.errors import SignalError
from shaftwise.speed.tacho import decode_tacho

FS = 10_000
TIME = np.arange(4 * FS) / FS
STEADY = 24.63 * TIME + 0.4
RUN_UP = 4 * TIME + 7 * TIME**2 + 0.4


def make_pulses(turns, pulses_per_rev=1, duty=0.05):
    return 5.0 * (turns * pulses_per_rev % 1 < duty)


def compute_angle_error_deg(motion, turns):
    """Return the largest error of the shaft angle relative to the first pulse."""
    expected = np.interp(motion.times_s, TIME, turns)
    return 360 * abs(expected - expected[0] - motion.turns).max()


@given(
    hz=st.floats(3, 90),
    pulses_per_rev=st.sampled_from([1, 2, 3, 8, 16]),
    gain=st.sampled_from([1, -1, 1e-3, -300]),
    offset=st.floats(-20, 20),
    duty=st.floats(0.2, 0.5),
)
def test_decode_tacho_any_polarity_level_and_pulse_count(hz, pulses_per_rev, gain, offset, duty):
    tacho = offset + gain * make_pulses(hz * TIME + 0.4, pulses_per_rev, duty)
    motion = decode_tacho(tacho, fs=FS, pulses_per_rev=pulses_per_rev)
    assert motion.rpm == pytest.approx(60 * hz, rel=1e-4)
    assert (motion.has_phase_reference, motion.missed_pulse_count, motion.spurious_pulse_count) == (
        pulses_per_rev == 1,
        0,
        0,
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_decode_tacho_times_leading_edge(sign):
    motion = decode_tacho(sign * make_pulses(STEADY, duty=0.2), fs=FS)
    expected = np.interp(motion.revolution_boundaries_s, TIME, STEADY)
    assert abs(expected - np.rint(expected)).max() < 0.6 * 24.63 / FS


@pytest.mark.parametrize("turns", [STEADY, RUN_UP], ids=["steady", "run-up"])
@pytest.mark.parametrize("seed", range(8))
def test_decode_tacho_repairs_missed_and_spurious_pulses(turns, seed):
    rng = np.random.default_rng(seed)
    tacho = make_pulses(turns)
    tacho[np.isin(turns.astype(int), rng.choice(np.arange(8, 90), 10, replace=False))] = 0
    for spurious in rng.choice(np.arange(8, 90), 8, replace=False) + rng.uniform(0.1, 0.75, 8):
        tacho[(turns > spurious) & (turns < spurious + 0.02)] = 5
    motion = decode_tacho(tacho, fs=FS)
    assert compute_angle_error_deg(motion, turns) < 3
    assert motion.missed_pulse_count >= 8
    assert motion.spurious_pulse_count >= 6


def make_ringing_pulses(turns):
    return signal.lfilter([0.1], [1, -1.84, 0.94], make_pulses(turns, duty=0.02))


NOISE = np.random.default_rng(0).normal(size=len(TIME))
SHAPES = {
    "noisy": lambda turns: make_pulses(turns) + 0.8 * NOISE,
    "ringing": make_ringing_pulses,
    "ringing downwards": lambda turns: -make_ringing_pulses(turns),
    "every pulse doubled": lambda turns: (
        make_pulses(turns, duty=0.03) + make_pulses(turns - 0.1, duty=0.03)
    ),
    "a spike": lambda turns: make_pulses(turns) - 100 * (TIME == 1.5) + 80 * (TIME == 3),
    "hum and drift": lambda turns: make_pulses(turns) + 0.6 * np.sin(314 * TIME) + 0.4 * TIME,
    "coupled through a capacitor": lambda turns: signal.lfilter(
        [1, -1], [1, -0.99], make_pulses(turns)
    ),
    "a noisy sine": lambda turns: np.sin(2 * np.pi * turns) + 0.02 * NOISE,
    "a growing sine": lambda turns: np.sin(2 * np.pi * turns) * (0.3 + TIME),
    "growing pulses": lambda turns: make_pulses(turns) * (0.3 + TIME),
}


@pytest.mark.parametrize("turns", [STEADY, RUN_UP], ids=["steady", "run-up"])
@pytest.mark.parametrize("shape", SHAPES)
def test_decode_tacho_distorted_pulses(shape, turns):
    motion = decode_tacho(SHAPES[shape](turns), fs=FS)
    assert compute_angle_error_deg(motion, turns) < 10
    assert motion.revolution_count >= turns[-1] - 6


def test_decode_tacho_uneven_marks():
    tacho = make_pulses(STEADY) + make_pulses(STEADY - 0.28)
    assert compute_angle_error_deg(decode_tacho(tacho, fs=FS, pulses_per_rev=2), STEADY) < 1


@pytest.mark.parametrize("tooth_count", [36, 34])
def test_decode_tacho_missing_teeth(tooth_count):
    tacho = make_pulses(STEADY, 36, 0.4) * (STEADY % 1 < 34 / 36)
    assert decode_tacho(tacho, fs=FS, pulses_per_rev=tooth_count).rpm == pytest.approx(
        1477.8, rel=1e-4
    )


def test_decode_tacho_start_from_rest():
    turns = 20 * np.maximum(TIME - 2.5, 0) ** 2 + 0.4
    motion = decode_tacho(make_pulses(turns) + 0.01 * NOISE, fs=FS)
    assert compute_angle_error_deg(motion, turns) < 2
    assert motion.revolution_count >= 40


@pytest.mark.parametrize(
    "tacho",
    [
        np.zeros(1000),
        np.full(1000, np.nan),
        np.array([0.0, 5.0]),
        make_pulses(0.5 * TIME + 0.4),
        NOISE,
        np.cumsum(NOISE),
        np.convolve(NOISE, np.ones(30)),
        1.0 * (NOISE > 3),
    ],
    ids=["flat", "nan", "short", "two pulses", "noise", "drift", "slow noise", "random pulses"],
)
def test_decode_tacho_rejects_irregular_signal(tacho):
    with pytest.raises(SignalError) as error_info:
        decode_tacho(tacho, fs=FS, name="a.wav")
    assert error_info.value.code == "no_tacho_pulses"


@pytest.mark.parametrize("distribution", ["normal", "uniform", "laplace"])
@pytest.mark.parametrize("sample_count", [500, 4000])
def test_decode_tacho_rejects_white_noise(distribution, sample_count):
    for seed in range(20):
        noise = getattr(np.random.default_rng(seed), distribution)(size=sample_count)
        with pytest.raises(SignalError):
            decode_tacho(noise, fs=FS)


def test_decode_tacho_pulses_narrower_than_a_sample():
    turns = np.arange(4000) / 10.37
    motion = decode_tacho(make_pulses(turns, duty=0.075), fs=2000)
    assert motion.rpm == pytest.approx(60 * 2000 / 10.37, rel=1e-3)
    assert motion.missed_pulse_count > 0.2 * motion.revolution_count


def test_decode_tacho_measured_keyphasor_and_sweep(measured):
    samples, fs = soundfile.read(measured / "rotor" / "probe_keyphasor_0.wav")
    assert decode_tacho(samples[:, 1], fs=fs).rpm == pytest.approx(945.7, abs=0.2)
    samples, fs = soundfile.read(measured / "rotor" / "plate_sweep.wav")
    hz = decode_tacho(samples[:, 1], fs=fs).rpm_by_revolution / 60
    assert [hz[0], hz[-1]] == pytest.approx([5, 60], abs=0.6)
