import numpy as np
import pytest
from numpy.testing import assert_array_equal


def encode_function(
    values, *, name="a", function_type=1, axis=(17, "s"), ordinate=(12, "m/s²"), label="NONE",
    count=None, byte_order=None, encoding="latin-1",
):  # fmt: skip
    """Encode one data set 58, or 58b if `byte_order` is given, as the standard lays it out."""

    def format_axis(data_type, unit, label="NONE"):
        return f"{data_type:10}    0    0    0 {label:20} {unit:20}"

    if byte_order:
        body = np.array(values, f"{byte_order}f8").tobytes()
        title = (
            f"    58b{1 + (byte_order == '>'):6}{2:6}{11:12}{len(body):12}{0:6}{0:6}{0:12}{0:12}"
        )
    else:
        lines = ("".join(f"{v:13.5E}" for v in values[i : i + 6]) for i in range(0, len(values), 6))
        title, body = "    58", "".join(line + "\n" for line in lines).encode()
    header = [
        *("    -1", title, name, "Speed: 1480 rpm", "NONE", "NONE", "NONE"),
        f"{function_type:5}{0:10}{0:5}{0:10} {'NONE':10}{1:10}{3:4} {'NONE':10}{0:10}{0:4}",
        f"{4 if byte_order else 2:10}{count or len(values):10}{1:10}{0:13.5E}{5e-4:13.5E}{0:13.5E}",
        *(format_axis(*axis), format_axis(*ordinate, label), *[format_axis(0, "NONE")] * 2, ""),
    ]
    return "\n".join(header).encode(encoding) + body + b"    -1\n"


@pytest.mark.parametrize("byte_order", [None, "<", ">"])
def test_read_functions(byte_order, signal, write_file, read, truncate, read_error):
    spectrum = encode_function(signal[0, :60], name="fft", function_type=12, axis=(18, "Hz"))
    padded = encode_function(
        [*signal[1, :595], 0, 0, 0, 0, 0],
        name="b",
        ordinate=(12, "g"),
        count=595,
        byte_order=byte_order,
    )
    path = write_file(encode_function(signal[0, :595], byte_order=byte_order) + spectrum + padded)
    recording = read(path)
    assert (recording.channels, recording.units) == (("a", "b"), ("m/s^2", "g"))
    assert (recording.fs, recording.rpm) == (2000, 1480)
    assert_array_equal(recording.samples, signal[:, :595])
    assert read_error(truncate(path, 100)).code == "file_truncated"
    path = write_file(encode_function(signal[0], count=900, byte_order=byte_order))
    assert read(path, warns="sample_count_mismatch").sample_count == 600


@pytest.mark.parametrize("line_ending", [b"\r\n", b"  \n", b"\r"])
def test_read_line_endings(line_ending, signal, write_file, read):
    path = write_file(encode_function(signal[0]).replace(b"\n", line_ending))
    assert_array_equal(read(path).samples, signal[:1])


@pytest.mark.parametrize("is_padded_by_bytes", [False, True])
def test_read_multibyte_axis_label(is_padded_by_bytes, signal, write_file, read):
    content = encode_function(signal[0], label="Déplacé", ordinate=(8, "mm"), encoding="utf-8")
    content = content.replace("é  ".encode(), "é".encode()) if is_padded_by_bytes else content
    assert read(write_file(content)).units == ("mm",)


@pytest.mark.parametrize(
    ("factor", "data_type", "expected"),
    [(1, 12, "m/s^2"), (1000, 11, "mm/s"), (39.37007874, 8, "in"), (1, 0, None), (None, 12, None)],
)
def test_read_units_data_set(factor, data_type, expected, signal, write_file, read):
    factors = "".join(f"{value:25.17E}".replace("E", "D") for value in (factor or 1, 1, 1))
    units = f"    -1\n   164\n{9:10}{'user':20}{2:10}\n{factors}\n{273.15:25.17E}\n    -1\n"
    function = encode_function(signal[0], ordinate=(data_type, "NONE"))
    assert read(write_file(units.encode() + function if factor else function)).units == (expected,)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"function_type": 9}, "spectrum_not_waveform"),
        ({"function_type": 0, "axis": (0, "Hz")}, "spectrum_not_waveform"),
        ({"axis": (0, "rev")}, "axis_not_time"),
    ],
)
def test_read_other_axes(fields, code, signal, write_file, read_error):
    assert read_error(write_file(encode_function(signal[0], **fields))).code == code
