import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaftwise.io.inference.timebase import measure_time_axis

RATES = st.sampled_from(
    [80, 500, 800, 1000, 3200, 4800, 5050, 6400, 12_000, 25_600, 48_828, 51_200]
)
SEEDS = st.integers(0, 999)


def round_times(times, number_format):
    if number_format == "float32":
        return np.float32(times)
    return np.array([format(time, number_format) for time in times], float)


@given(
    RATES,
    st.sampled_from([".3f", ".4f", ".5f", ".6f", ".5g", ".6g", "float32"]),
    st.sampled_from([0, 9.9]),
)
def test_measure_time_axis_rounded_times(fs, number_format, start_s):
    axis = measure_time_axis(round_times(start_s + np.arange(5000) / fs, number_format))
    assert axis.sampling_error is None
    assert 1 / axis.step == pytest.approx(fs, rel=3e-3)


@given(RATES, st.sampled_from([0.002, 0.02, 0.1, 0.3, 0.5]), st.sampled_from([0, 0.05]), SEEDS)
def test_measure_time_axis_random_loss(fs, loss_fraction, jitter, seed):
    rng = np.random.default_rng(seed)
    is_kept = rng.random(3000) > loss_fraction
    is_kept[1500] = False
    times = (np.arange(3000) + rng.uniform(-jitter, jitter, 3000))[is_kept] / fs
    assert measure_time_axis(times.round(7)).sampling_error.code == "time_gap"


@given(st.sampled_from([100, 200, 300, 400, 600, 800, 1000]), SEEDS)
def test_measure_time_axis_loss_in_whole_milliseconds(fs, seed):
    indices = np.flatnonzero(np.random.default_rng(seed).random(3000) > 0.2)
    assert measure_time_axis(np.round(1000 * indices / fs)).sampling_error.code == "time_gap"


@pytest.mark.parametrize("period", [3, 5, 10, 50])
@pytest.mark.parametrize("step", [1 / 3200, 2.0, 4.0])
def test_measure_time_axis_periodic_loss(period, step):
    indices = np.arange(3000)
    assert measure_time_axis(indices[indices % period > 0] * step).sampling_error.code == "time_gap"


@given(RATES, st.integers(1, 6), SEEDS)
def test_measure_time_axis_late_timestamps(fs, delay_steps, seed):
    schedule = np.arange(2000.0)
    for index in np.random.default_rng(seed).choice(np.arange(100, 1900, 100), 4, replace=False):
        schedule[index : index + 2 * delay_steps] += np.linspace(delay_steps, 0.5, 2 * delay_steps)
    assert 1 / measure_time_axis(schedule / fs).step == pytest.approx(fs)


@given(st.sampled_from([0.1, 0.3, 0.45]), SEEDS)
def test_measure_time_axis_jitter(jitter, seed):
    times = (np.arange(3000) + np.random.default_rng(seed).uniform(-jitter, jitter, 3000)) / 400
    assert 1 / measure_time_axis(times).step == pytest.approx(400, rel=1e-3)


def test_measure_time_axis_rate_change():
    times = np.cumsum(np.repeat([1 / 1000, 1 / 1200], 2000))
    assert measure_time_axis(times).sampling_error.code == "time_nonlinear"


@pytest.mark.parametrize("index", [65_535, 65_536, 65_537, 131_090])
def test_measure_time_axis_gap_at_chunk_boundary(index):
    times = np.delete(np.arange(131_100), index) / 25_600
    assert measure_time_axis(times).sampling_error.values["sample"] == index
