import numpy as np
import pytest
from numpy.testing import assert_allclose

from shaftwise.errors import UsageError
from shaftwise.io.calibration import parse_sensitivity


@pytest.fixture
def write_table(tmp_path, signal):
    def write(*titles):
        rows = np.c_[np.arange(600) / 2000, signal.T]
        np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header=",".join(["t", *titles]))
        return tmp_path / "a.csv"

    return write


@pytest.mark.parametrize(
    ("text", "volts", "unit"),
    [
        ("100mV/g", 0.1, "g"),
        ("10,2 mV/(m/s²)", 0.0102, "m/s^2"),
        ("-7.87 V per mm", -7.87, "mm"),
        ("7,874 V/mm", 7.874, "mm"),
        ("1,020 mV/g", 1.02, "g"),
        ("1 020 mV/g", 1.02, "g"),
        ("1.020 mV/g", 0.00102, "g"),
        ("98,700 mV/g", 0.0987, "g"),
        ("1,020 mV/(m/s2)", 0.00102, "m/s^2"),
        ("8,000 mV/mm", 8, "mm"),
    ],
)
def test_parse_sensitivity_valid(text, volts, unit):
    assert parse_sensitivity(text) == (pytest.approx(volts), unit)


@pytest.mark.parametrize(
    ("text", "code"),
    [(text, "sensitivity_invalid") for text in ("100", "0 mV/g", "100 pC/g", "1e999 V/g", "")]
    + [(text, "sensitivity_ambiguous") for text in ("9,870 mV/g", "7,874 mV/um")],
)
def test_parse_sensitivity_invalid(text, code):
    with pytest.raises(UsageError) as error_info:
        parse_sensitivity(text)
    assert error_info.value.code == code


@pytest.mark.parametrize(
    ("titles", "options", "units", "factors"),
    [
        (("a", "b"), {"unit": "M/S²"}, ("m/s^2", "m/s^2"), (1, 1)),
        (("a", "b"), {"unit": "m/s2,mm/s"}, ("m/s^2", "mm/s"), (1, 1)),
        (("a", "b (g)"), {"unit": "unknown"}, (None, "g"), (1, 1)),
        (("a (g)", "b (mg)"), {"unit": "m/s2"}, ("m/s^2", "m/s^2"), (9.80665, 0.00980665)),
        (("a (ips)", "b (mils)"), {"unit": "mm/s"}, ("mm/s", "mil"), (25.4, 1)),
        (("a (V)", "b (mV)"), {"sensitivity": "100 mV/g"}, ("g", "g"), (10, 0.01)),
        (("a (V)", "b (g)"), {"sensitivity": "100 mV/g"}, ("g", "g"), (10, 1)),
        (("a", "b"), {"sensitivity": "10,0 mV/g; 8 V/mm"}, ("g", "mm"), (100, 0.125)),
        (("a", "b"), {"sensitivity": "200 mV/mil", "unit": "µm"}, ("um", "um"), (127, 127)),
        (("a", "b"), {"sensitivity": "100 mV/g", "unit": "mV"}, ("g", "g"), (0.01, 0.01)),
    ],
)
def test_calibrate_channels_converts(titles, options, units, factors, write_table, signal, read):
    recording = read(write_table(*titles), **options)
    assert recording.units == units
    assert_allclose(recording.samples, signal * np.c_[list(factors)])


@pytest.mark.parametrize(
    ("unit", "options", "code"),
    [
        ("g", {"sensitivity": "100 mV/g"}, "already_scaled"),
        ("V", {"unit": "g"}, "unit_needs_sensitivity"),
        ("g", {"unit": "mm/s"}, "unit_incompatible"),
        ("V", {"sensitivity": "100 mV/g", "unit": "mm/s"}, "sensitivity_contradicts_unit"),
        ("g", {"unit": "g,g,g"}, "option_count_mismatch"),
    ],
)
def test_calibrate_channels_contradiction(unit, options, code, write_table, read_error):
    assert read_error(write_table(f"a ({unit})", f"b ({unit})"), **options).code == code
