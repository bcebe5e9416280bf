import re
import zipfile
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from shaftwise.io import limits


@pytest.fixture
def write_workbook(tmp_path):
    def write(extra_cells=None, **sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(list(row))
        for reference, value in (extra_cells or {}).items():
            sheet[reference] = value
        workbook.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return write


def test_read_preamble_and_settings_sheet(signal, write_workbook, read):
    header = [["Pump 7"], ["Speed", 1480, "rpm"], [], ["Time", "a", "b", "c"], ["ms", "g", "g"]]
    rows = [[i / 2, a, b] for i, (a, b) in enumerate(signal.T)]
    recording = read(write_workbook(notes=[["gain", 2], ["range", 5]], data=header + rows))
    assert (recording.channels, recording.units) == (("a", "b"), ("g", "g"))
    assert (recording.fs, recording.rpm) == (2000, 1480)
    assert_array_equal(recording.samples, signal)


@pytest.mark.parametrize("decimal", ".,")
def test_read_dates_and_numbers_as_text(decimal, signal, write_workbook, read):
    rows = [
        [datetime(2024, 3, 1) + timedelta(seconds=i / 100), a, str(b).replace(".", decimal)]
        for i, (a, b) in enumerate(signal.T)
    ]
    recording = read(write_workbook(data=[["time", "a", "b"], *rows]))
    assert recording.fs == pytest.approx(100, rel=1e-3)
    assert_array_equal(recording.samples, signal)


def test_read_waveforms_on_two_sheets(signal, write_workbook, read, truncate, read_error):
    before, after = ([["x"], *channel[:, None]] for channel in signal)
    path = write_workbook(before=before, after=after)
    assert read_error(path, fs=1).values["names"] == ["before/x", "after/x"]
    assert_array_equal(read(path, fs=1, channels="after").samples, signal[1:])
    assert read_error(truncate(path, 50)).code == "not_a_workbook"


@pytest.mark.parametrize("missing", [None, "#N/A"])
def test_read_missing_rows(missing, signal, write_workbook, read):
    rows = [[missing if 100 <= i < 130 else a] for i, a in enumerate(signal[0])]
    samples = read(write_workbook(data=[["a"], *rows]), fs=1, warns="missing_rows").samples
    assert np.isnan(samples[0, 100:130]).all()
    assert_array_equal(samples[0, 130:], signal[0, 130:])


@pytest.mark.parametrize("reference", ["XFD1048576", "AV1000000", "B90000", "ZZ3"])
def test_read_stray_cell(reference, signal, write_workbook, read):
    path = write_workbook({reference: 1.5}, data=[["a", "b"], *signal.T])
    assert_array_equal(read(path, fs=1, warns="stray_cells").samples, signal)


def test_read_sheet_beyond_limit(write_workbook, read_error, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 10_000)
    path = write_workbook({f"C{500 * i}": i for i in range(1, 99)}, data=[[1]])
    assert read_error(path, fs=1).code == "sheet_too_large"


def test_read_other_archive(tmp_path, read_error):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "1\n2\n")
    assert read_error(tmp_path / "a.zip").code == "not_a_workbook"


@pytest.mark.parametrize("declared_range", [b"", b'<dimension ref="A1:B601"/>'])
@pytest.mark.parametrize("reference", ["B90000", "ZZ3"])
def test_read_stray_cell_outside_declared_range(
    reference, declared_range, signal, write_workbook, read
):
    path = write_workbook({reference: "note"}, data=[["a", "b"], *signal.T])
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, re.sub(rb"<dimension [^>]*>", declared_range, content))
    assert_array_equal(read(path, fs=1, warns="stray_cells").samples, signal)
