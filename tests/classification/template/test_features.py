import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import shaftwise as sw
from shaftwise.classification.template import feature_groups as groups
from shaftwise.classification.template.features import extract_window_features

FS = 8192


def generate_noise(seed=0, duration_s=16, channel_count=1):
    return np.random.default_rng(seed).normal(size=(channel_count, duration_s * FS))


def extract_group(recording, group):
    layout = groups.get_layout(len(recording.samples))
    values = extract_window_features(recording, layout).values
    return values[:, layout.slices[group]].mean(axis=0).ravel()


def compute_log_response(coefficients, band_count):
    angles = np.linspace(0, groups.PASSBAND * np.pi, 100 * band_count, endpoint=False)
    log_power = 2 * np.log(abs(signal.freqz(*coefficients, angles)[1]))
    return log_power.reshape(band_count, -1).mean(axis=1)


def test_shape_equals_filter_response():
    coefficients = signal.butter(1, 0.2)
    recording = sw.Recording(signal.lfilter(*coefficients, generate_noise()), fs=FS)
    expected = compute_log_response(coefficients, 16)
    actual = extract_group(recording, groups.SHAPE)
    assert actual == pytest.approx(expected - expected.mean(), abs=0.1)


def test_detail_equals_band_less_its_neighbors():
    coefficients = [1], [1, -1.2, 0.95]
    recording = sw.Recording(signal.lfilter(*coefficients, generate_noise()), fs=FS)
    response = compute_log_response(coefficients, 32)
    expected = [response[i] - response[max(i - 6, 0) : i + 7].mean() for i in range(32)]
    assert extract_group(recording, groups.LINEAR_DETAILS[-1]) == pytest.approx(expected, abs=0.12)


def test_ratio_independent_of_excitation():
    for excitation in (generate_noise(), generate_noise(1).cumsum(axis=1)):
        recording = sw.Recording(np.vstack([excitation, 0.5 * excitation]), fs=FS)
        first, second = extract_group(recording, groups.RATIO).reshape(2, -1)
        assert first - second == pytest.approx(np.log(4), abs=1e-3)


@pytest.mark.parametrize("rpm", [900, 2500])
def test_envelope_keeps_modulation_order(rpm):
    times_s = np.arange(16 * FS) / FS
    samples = generate_noise() * (1 + 0.8 * np.sin(2 * np.pi * 3.6 * rpm / 60 * times_s))
    envelope = extract_group(sw.Recording(samples, fs=FS, rpm=rpm), groups.ENVELOPE)
    band = envelope.reshape(2, -1).sum(axis=0).argmax()
    assert groups.ENVELOPE.edges[band] < 3.6 < groups.ENVELOPE.edges[band + 1]


def test_unbalance_invariant_to_speed():
    def extract_unbalance(rpm):
        line = (rpm / 600) ** 2 * np.sin(2 * np.pi * rpm / 60 * np.arange(16 * FS) / FS)
        recording = sw.Recording(line + 0.01 * generate_noise(), fs=FS, rpm=rpm)
        return extract_group(recording, groups.UNBALANCE)

    assert extract_unbalance(1200) == pytest.approx(extract_unbalance(2940), abs=0.05)


def test_harmonics_stay_sharp_with_tacho():
    times_s = np.arange(4 * FS) / FS

    def extract_13x(turns, **speed):
        lines = sum(np.sin(2 * np.pi * order * turns) for order in (1, 7, 13))
        recording = sw.Recording(lines + 0.1 * generate_noise(duration_s=4), fs=FS, **speed)
        return extract_group(recording, groups.HARMONICS)[8 * 13 - 2]

    drifting = 22 * times_s + 0.75 * times_s**2
    steady = extract_13x(25 * times_s, rpm=1500)
    tacho = np.sin(2 * np.pi * drifting)
    assert extract_13x(drifting, tacho=tacho) == pytest.approx(steady, rel=0.1)
    assert extract_13x(drifting, rpm=1500) < steady / 2


@pytest.mark.filterwarnings("ignore::shaftwise.ShaftwiseWarning")
@given(
    sample_count=st.integers(512, 9000),
    channel_count=st.integers(1, 3),
    fs=st.sampled_from([50, 2000, 51200, 1e6]),
    rpm=st.sampled_from([None, 3, 80, 1500, 90_000]),
    gain=st.sampled_from([1e-9, 1.0, 2e9]),
    is_tone=st.booleans(),
)
def test_scores_finite_for_any_signal(sample_count, channel_count, fs, rpm, gain, is_tone):
    def create_recording(seed):
        samples = generate_noise(seed, 2, channel_count)[:, :sample_count]
        if is_tone:
            tone = np.sin(np.arange(sample_count) * np.pi / (4 + seed))
            samples = np.tile(tone, (channel_count, 1))
        return sw.Recording(gain * samples, fs=fs, rpm=rpm)

    with np.errstate(divide="raise", invalid="raise", over="raise"):
        model = sw.train([create_recording(0), create_recording(1)], ["a", "b"])
        verdict = model.diagnose(create_recording(2))
    assert sum(verdict.scores.values()) == pytest.approx(1)
