import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i2"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("is_transposed", [False, True])
def test_read_memory_layouts(dtype, order, is_transposed, signal, tmp_path, read):
    counts = np.round(signal * 1000)
    np.save(tmp_path / "a.npy", np.array(counts.T if is_transposed else counts, dtype, order=order))
    assert_array_equal(read(tmp_path / "a.npy", fs=100).samples, counts)
    span = read(tmp_path / "a.npy", fs=100, channels=1, start_s=1, stop_s=2)
    assert_array_equal(span.samples, counts[1:, 100:200])


@pytest.mark.parametrize(("step", "fs"), [(0.0005, None), (1, 2000), (500, 2000)])
def test_read_time_or_counter_column(step, fs, signal, tmp_path, read):
    np.save(tmp_path / "a.npy", np.ascontiguousarray(np.c_[step * np.arange(600), signal.T]))
    recording = read(tmp_path / "a.npy", fs=fs)
    assert recording.fs == 2000
    assert_array_equal(recording.samples, signal)


def test_read_named_fields(signal, tmp_path, read):
    times = np.datetime64("2024-03-01") + np.arange(600) * np.timedelta64(500, "us")
    np.save(tmp_path / "a.npy", np.rec.fromarrays([times, *signal], names="time,a,b"))
    recording = read(tmp_path / "a.npy")
    assert (recording.channels, recording.fs) == (("a", "b"), 2000)
    assert_array_equal(recording.samples, signal)


@pytest.mark.parametrize(
    ("array", "code"),
    [
        (np.array([{}, 1], object), "pickled_objects"),
        (np.ones(100, complex), "spectrum_not_waveform"),
        (np.ones((3, 4, 50)), "unsupported_array"),
        (np.ones(0), "no_samples"),
        (np.ones((1100, 1100), "i1"), "too_many_channels"),
    ],
)
def test_read_unsupported_array(array, code, tmp_path, read_error):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", x=array)
    assert [read_error(tmp_path / name, fs=1).code for name in ("a.npy", "a.npz")] == [code, code]


def test_read_truncated(signal, tmp_path, truncate, read_error):
    np.save(tmp_path / "a.npy", signal)
    assert read_error(truncate(tmp_path / "a.npy", 8), fs=1).code == "file_truncated"
