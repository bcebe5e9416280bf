"""Files as instruments wrote them, against the values that come with them."""

import csv

import numpy as np
import pytest

import shaftwise as sw
from shaftwise.units import normalize_unit


@pytest.mark.parametrize("directory", ["lvm", "mat", "tdms", "text", "uff", "wav", "xlsx"])
def test_read_instrument_files(directory, measured, read, read_error):
    with (measured / "formats" / "expected.csv").open(encoding="utf-8") as stream:
        rows = [row for row in csv.DictReader(stream) if row["file"].startswith(directory)]
    assert len(rows) == len(sw.read_manifest(measured / "formats" / directory))
    for row in rows:
        path = measured / "formats" / row["file"]
        if row["note"].startswith("NOT A WAVEFORM"):
            assert read_error(path).code == "spectrum_not_waveform"
            continue
        warning = "sample_count_mismatch" if path.name == "multi_time_column.lvm" else None
        recording = read(path, fs=None if row["fs_hz"] else 25_600, warns=warning)
        assert recording.samples.shape == (int(row["channels"]), int(row["samples"])), path
        assert recording.fs == pytest.approx(float(row["fs_hz"] or 25_600), rel=1e-8), path
        assert recording.units[0] == normalize_unit(row["first_channel_unit"]), path
        assert recording.channels[0] == (row["first_channel_name"] or "0"), path
        rms = np.sqrt(np.mean(np.square(recording.samples[0], dtype=float)))
        assert rms == pytest.approx(float(row["first_channel_rms"]), rel=1e-6), path


@pytest.mark.parametrize(
    ("name", "rpm"),
    [
        ("mat/cwru_105.mat", 1797),
        ("tdms/cooling_tower_pump.tdms", 3600),
        ("mat/cwru_3005_0.mat", None),
    ],
)
def test_read_stated_speed(name, rpm, measured):
    assert sw.read(measured / "formats" / name, fs=5000).rpm == rpm
