import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.parquet"


@pytest.mark.parametrize("time_base", ["timestamps", "index", "float_index", "seconds", "attrs"])
def test_read_time_bases(time_base, path, signal, read, truncate, read_error):
    frame = pd.DataFrame({"a (g)": signal[0], "b": signal[1], "state": "ok", "valid": True})
    timestamps = pd.date_range("2024-03-01", periods=600, freq="500us", tz="UTC", unit="ns")
    times = timestamps if time_base in ("timestamps", "index") else np.arange(600) / 2000
    if time_base == "attrs":
        frame.attrs["sample_rate"] = 2000
    elif time_base.endswith("index"):
        frame.index = times
    else:
        frame.insert(0, "t", times)
    frame.to_parquet(path, row_group_size=250)
    recording = read(path)
    assert (recording.channels, recording.units, recording.fs) == (("a", "b"), ("g", None), 2000)
    assert_array_equal(recording.samples, signal)
    assert_array_equal(read(path, start_s=0.1).samples, signal[:, 200:])
    assert read_error(truncate(path, 20)).code == "file_damaged"


@pytest.mark.parametrize("start_s", [None, 0])
def test_read_struct_time32_and_nulls(start_s, path, signal, read):
    is_null = np.arange(600) == 7
    axes = pa.StructArray.from_arrays([pa.array(signal[0], mask=is_null), signal[1]], ["x", "y"])
    times = pa.array(np.arange(0, 1200, 2, dtype="i4"), pa.time32("ms"))
    pyarrow.parquet.write_table(pa.table({"clock": times, "acc": axes}), path, row_group_size=250)
    recording = read(path, start_s=start_s)
    assert (recording.channels, recording.fs) == (("acc.x", "acc.y"), 500)
    assert_array_equal(recording.samples, [np.where(is_null, np.nan, signal[0]), signal[1]])


def test_read_long_format_and_lists(path, signal, read_error):
    times = np.arange(600) // 2 / 2000
    pd.DataFrame({"time": times, "axis": ["x", "y"] * 300, "value": signal[0]}).to_parquet(path)
    assert read_error(path).code == "long_format"
    pd.DataFrame({"wave": list(signal), "load": [1.5, 2.0]}).to_parquet(path)
    assert read_error(path, fs=2000).code == "list_in_cell"


def test_read_time_in_range_index(path, signal, read):
    index = pd.RangeIndex(0, 600 * 250, 250, name="time_us")
    pd.DataFrame({"a": signal[0]}, index).to_parquet(path)
    assert read(path).fs == 4000
