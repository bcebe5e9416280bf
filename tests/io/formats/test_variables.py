"""MAT, HDF5, JSON and npz files, which share one search of a tree of variables."""

import json
import re
import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

OBJECT_REFERENCE = np.uint32([[0xDD000000, 2, 1, 1, 1, 1]])


def write_mat_7_3(path, variables):
    def store(group, members):
        for name, value in members.items():
            if isinstance(value, dict):
                item, matlab_class = group.create_group(name), "struct"
                store(item, value)
            elif isinstance(value, str):
                data = np.uint16([[ord(character)] for character in value])
                item, matlab_class = group.create_dataset(name, data=data), "char"
            elif value is OBJECT_REFERENCE:
                item, matlab_class = group.create_dataset(name, data=value), "timetable"
                item.attrs["MATLAB_object_decode"] = 3
            else:
                data = np.atleast_2d(value).T * 1.0
                item, matlab_class = group.create_dataset(name, data=data), "double"
            item.attrs["MATLAB_class"] = np.bytes_(matlab_class)

    with h5py.File(path, "w", userblock_size=512) as file:
        store(file, variables)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_mat_5(path, variables):
    scipy.io.savemat(path, variables, appendmat=False, do_compression=True)


def write_mat_4(path, variables):
    scipy.io.savemat(path, variables, appendmat=False, format="4")


def write_hdf5(path, variables):
    def store(group, members):
        for name, value in members.items():
            if isinstance(value, dict):
                store(group.create_group(name), value)
            elif np.ndim(value):
                group[name] = value
            else:
                group.attrs[name] = value

    with h5py.File(path, "w") as file:
        store(file, variables)


def write_json(path, variables):
    path.write_text(json.dumps(variables, default=np.ndarray.tolist))


def write_npz(path, variables):
    with path.open("wb") as stream:
        np.savez(stream, **variables)


NESTED_WRITERS = [write_mat_5, write_mat_7_3, write_hdf5, write_json]
WRITERS = [*NESTED_WRITERS, write_mat_4, write_npz]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.dat"


@pytest.mark.parametrize("write", NESTED_WRITERS)
def test_read_nested_structs(write, path, signal, read):
    sensors = {"de": {"data": signal[0], "unit": "g"}, "fe": {"data": signal[1], "unit": "mm/s"}}
    write(path, {"run": {"head": {"Fs": 2000, "rate": 25}, **sensors}, "RPM": 1480})
    recording = read(path)
    assert (recording.channels, recording.units) == (("run.de.data", "run.fe.data"), ("g", "mm/s"))
    assert (recording.fs, recording.rpm) == (2000, 1480)
    assert_array_equal(recording.samples, signal)
    assert_array_equal(read(path, channels="FE").samples, signal[1:])


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_read_matrix_and_time_vector(write, is_transposed, path, signal, read):
    matrix = signal.T if is_transposed else signal
    write(path, {"t": np.arange(600) / 2000, "x": matrix, "gains": [1, 2]})
    recording = read(path)
    assert (recording.channels, recording.fs) == (("x[0]", "x[1]"), 2000)
    assert_array_equal(recording.samples, signal)


@pytest.mark.parametrize("write", WRITERS)
def test_read_scalars_named_after_an_array(write, path, signal, read, read_error):
    variables = {"x": signal[0], "x_fs": 2000, "y": signal[1, :100], "y_unit": "g", "fs_y": 500}
    write(path, variables)
    assert read_error(path).code == "channels_differ"
    x, y = read(path, channels="x"), read(path, channels="y")
    assert (x.fs, x.units, y.fs, y.units) == (2000, (None,), 500, ("g",))


@pytest.mark.parametrize("write", WRITERS)
def test_read_spectrum_and_truncated(write, path, signal, truncate, read_error):
    write(path, {"f": np.arange(600) / 2, "P1": abs(signal[0])})
    assert read_error(path).code == "spectrum_not_waveform"
    assert read_error(truncate(path, 100)).code in ("file_truncated", "file_damaged")


@pytest.mark.parametrize("write", [*NESTED_WRITERS, write_npz])
def test_read_ignores_unrelated_3d_array(write, path, signal, read, read_error):
    write(path, {"image": np.ones((80, 4, 3)), "x": signal[0], "fs": 2000})
    assert_array_equal(read(path).samples, signal[:1])
    assert read_error(path, channels="image").code == "unsupported_array"


@pytest.mark.parametrize("fs", [100, 2000, 51_200])
def test_read_datenum_times(fs, path, signal, read):
    write_mat_5(path, {"a": signal[0], "a_time": 738_000.25 + np.arange(600) / fs / 86400})
    assert read(path).fs == pytest.approx(fs, rel=2e-3)


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_read_struct_with_corrupt_shape(depth, is_compressed, path, signal, read_error):
    scipy.io.savemat(path, {"run": {"point": {"de": {"x": signal[0]}}}}, appendmat=False)
    content = bytearray(path.read_bytes())
    scalar_shapes = re.finditer(re.escape(struct.pack("<4I", 5, 8, 1, 1)), bytes(content))
    struct.pack_into("<I", content, list(scalar_shapes)[depth].start() + 8, 10**7)
    if is_compressed:
        body = zlib.compress(content[128:])
        content[128:] = struct.pack("<II", 15, len(body)) + body
    path.write_bytes(content)
    assert "(10000000, 1)" in read_error(path).values["cause"]


def test_read_picoscope_interval(path, signal, read):
    write_mat_4(path, {"Tstart": -0.1, "Tinterval": 1e-4, "Length": 600, "A": signal[0]})
    assert read(path).fs == 10_000


def test_read_struct_array_names(path, signal, read):
    members = np.array([("a", signal[0]), ("b", signal[1])], [("Name", "O"), ("Data", "O")])
    write_mat_5(path, {"Y": members})
    assert read(path, fs=1).channels == ("a", "b")


def test_read_testlab_values_are_si(path, signal, read):
    quantity = {"label": "mm/s", "unit_transformation": {"offset": 0.0, "factor": 1000.0}}
    fields = {
        "x_values": {"increment": 0.25, "quantity": {"label": "s"}},
        "y_values": {"values": signal.T, "quantity": quantity},
        "function_record": {"name": np.array(["DE", "NDE"], object)},
    }
    write_mat_5(path, {"Signal": fields})
    recording = read(path, unit="mm/s")
    assert (recording.channels, recording.fs) == (("DE", "NDE"), 4)
    assert_allclose(recording.samples, 1000 * signal)


@pytest.mark.parametrize("variables", [{"T": OBJECT_REFERENCE}, {"s": {"T": OBJECT_REFERENCE}}])
def test_read_matlab_object(variables, path, signal, read, read_error):
    variables = variables | {"#subsystem#": {"MCOS": np.arange(5000) % 251}}
    write_mat_7_3(path, variables)
    assert read_error(path, fs=1).code == "matlab_object"
    write_mat_7_3(path, variables | {"x": signal[0]})
    assert read(path, fs=1).channels == ("x",)


def test_read_hdf5_dataset_attributes(path, signal, read):
    with h5py.File(path, "w", userblock_size=1024) as file:
        file["run/counts"] = np.int16(signal.T * 10_000)
        file["run/counts"].attrs.update(
            {
                "sampling_rate": [2000],
                "units": np.bytes_("g"),
                "scale_factor": 1e-4,
                "channels": ["a", "b"],
            }
        )
    recording = read(path)
    assert (recording.channels, recording.units, recording.fs) == (("a", "b"), ("g", "g"), 2000)
    assert_allclose(recording.samples, signal, atol=1.1e-4)


def test_read_hdf5_compound_dataset(path, signal, read):
    with h5py.File(path, "w") as file:
        file["table"] = np.rec.fromarrays([np.arange(600) / 2000, *signal], names="time,a,b")
    assert (read(path).channels, read(path).fs) == (("table.a", "table.b"), 2000)


def test_read_hdf5_ignores_other_files(path, tmp_path, signal, read):
    write_hdf5(tmp_path / "other.h5", {"y": signal[1]})
    signal[1].tofile(tmp_path / "other.bin")
    with h5py.File(path, "w") as file:
        file["x"], file["link"] = signal[0], h5py.ExternalLink(tmp_path / "other.h5", "y")
        file.create_dataset("raw", (600,), "f8", external=str(tmp_path / "other.bin"))
    assert read(path, fs=1).channels == ("x",)


@pytest.mark.parametrize("form", ["list", "lines", "numbered", "rows", "iso"])
def test_read_json_records(form, signal, write_file, read):
    records = [{"t": i / 2000, "a": a, "b": b} for i, (a, b) in enumerate(signal.T.tolist())]
    text = {
        "list": json.dumps(records, indent=1),
        "lines": "\n".join(map(json.dumps, records)) + "\n",
        "numbered": json.dumps({"data": dict(enumerate(records))}, sort_keys=True),
        "rows": json.dumps([list(record.values()) for record in records]),
        "iso": json.dumps([r | {"t": f"2024-03-01T10:00:{r['t']:07.4f}Z"} for r in records]),
    }[form]
    recording = read(write_file(text, "a.json"))
    assert recording.fs == pytest.approx(2000)
    assert_array_equal(recording.samples, signal)


def test_read_json_null_and_missing_record(signal, write_file, read, read_error):
    values = signal[0].tolist()
    path = write_file(json.dumps({"fs": 2000, "x": [*values[:9], None, "n/a", *values[11:]]}))
    assert np.flatnonzero(np.isnan(read(path).samples)).tolist() == [9, 10]
    numbered = {index: {"x": value} for index, value in enumerate(values) if index != 9}
    assert read_error(write_file(json.dumps({"fs": 2000, "data": numbered}))).code == "counter_gap"


@pytest.mark.parametrize("write", NESTED_WRITERS)
def test_read_unit_of_a_setting_is_not_inherited(write, path, signal, read):
    quantities = {"fs": (3.2, "kHz"), "speed": (24.5, "Hz"), "range": (16, "g")}
    settings = {key: {"value": value, "unit": unit} for key, (value, unit) in quantities.items()}
    write(path, settings | {"units": {"y": "mm/s"}, "x": signal[0], "y": signal[1]})
    recording = read(path)
    assert (recording.fs, recording.rpm, recording.units) == (3200, 1470, (None, "mm/s"))


def test_read_lists_of_names_and_units(path, signal, read):
    labels = {"columns": ["time", "a", "b"], "units": ["ms", "g", "mm/s"]}
    table = np.c_[np.arange(600) / 2, signal.T]
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=table).attrs.update(labels)
    write_json(path.with_suffix(".json"), labels | {"data": table})
    for recording in (read(path), read(path.with_suffix(".json"))):
        assert (recording.channels, recording.units) == (("a", "b"), ("g", "mm/s"))
        assert recording.fs == 2000


def test_read_testlab_speed(path, signal, read):
    quantity = {"label": "rpm", "unit_transformation": {"factor": 30 / np.pi}}
    speed = {"values": np.full(600, 50 * np.pi), "quantity": quantity}
    fields = {"x_values": {"increment": 5e-4}, "y_values": speed}
    write_mat_5(path, {"x": signal[0], "fs": 2000, "Signal": fields})
    assert read(path).channels == ("x",)
    assert read(path, tacho="Signal").rpm == pytest.approx(1500, rel=1e-3)
