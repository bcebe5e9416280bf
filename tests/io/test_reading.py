"""The options of `read`, reading in blocks, and the limits."""

import gzip
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal

import shaftwise as sw
from shaftwise.errors import SignalError, UsageError, collect_warnings
from shaftwise.io import limits
from shaftwise.io.reading import read_blocks

PULSES = 5.0 * (np.arange(600) % 50 > 45)


@pytest.fixture
def write_table(tmp_path, signal):
    def write(*titles, columns=signal, preamble=""):
        rows = np.c_[np.arange(len(columns[0])) / 2000, np.transpose(columns)]
        header = preamble + ",".join(["t", *titles])
        np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header=header)
        return tmp_path / "a.csv"

    return write


def test_read_channels_by_name_index_or_word(write_table, signal, read):
    path = write_table("Motor DE (g)", "Motor NDE (g)")
    for channel in (1, "1", "motor nde", "NDE", "Motor NDE (g)"):
        assert_array_equal(read(path, channels=channel).samples, signal[1:])
    assert read(path, channels=["NDE", "DE"]).channels == ("Motor NDE", "Motor DE")
    for channel in ("Motor", 2, -1):
        with pytest.raises(SignalError, match="Motor DE, Motor NDE"):
            sw.read(path, channels=channel)


@pytest.mark.parametrize(
    "options",
    [
        *({"fs": 0}, {"fs": "fast"}, {"rpm": np.nan}, {"start_s": 2, "stop_s": 1}),
        *({"pulses_per_rev": 1.5}, {"sensitivity": "100"}, {"unit": "gg"}, {"channel": 0}),
        *({"format": "pdf"}, {"encoding": "zlib"}, {"delimiter": "ab"}, {"decimal": ";"}),
        *({"skip_rows": -1}, {"channels": [0, "a"]}),
    ],
    ids=str,
)
def test_read_invalid_option(options, write_table):
    with pytest.raises(UsageError, match=next(iter(options))):
        sw.read(write_table("a", "b"), **options)


def test_read_rate_override_and_empty_span(write_table, read, read_error):
    assert read(write_table("a", "b"), fs=1000, warns="rate_overridden").fs == 1000
    assert read_error(write_table("a", "b"), start_s=1).code == "span_empty"


@pytest.mark.parametrize("title", ["key", "speed", "rpm"])
def test_read_tacho_pulses(title, write_table, signal, read):
    path = write_table("a", title, columns=[signal[0], PULSES])
    recording = read(path, tacho=title, pulses_per_rev=2)
    assert (recording.channels, round(recording.rpm)) == (("a",), 1200)
    assert_array_equal(recording.tacho, PULSES)


def test_read_boolean_tacho(signal, write_file, read):
    rows = (
        f"{i / 2000},{a},{pulse > 0}\n" for i, (a, pulse) in enumerate(np.c_[signal[0], PULSES])
    )
    path = write_file("t,a,key\n" + "".join(rows))
    assert read(path).channels == ("a",)
    assert read(path, tacho="key").rpm == pytest.approx(2400)


def test_read_tacho_with_two_pulses_per_rev(write_table, signal, read):
    path = write_table("a", "key", columns=[signal[0], PULSES], preamble="Speed: 1190 rpm\n")
    assert read(path, tacho="key", warns="tacho_speed_multiple").rpm == pytest.approx(2400)
    assert read(path, tacho="key", pulses_per_rev=2).rpm == pytest.approx(1200)


@pytest.mark.parametrize(("title", "scale"), [("rpm", 1), ("Speed (Hz)", 1 / 60), ("n (rpm)", 1)])
def test_read_speed_channel_as_tacho(title, scale, write_table, read):
    times_s = np.arange(8000) / 2000
    turns = (900 * times_s + 150 * times_s**2) / 60
    path = write_table(
        title, "a", columns=[(900 + 300 * times_s) * scale, np.sin(2 * np.pi * turns)]
    )
    assert read(path).channels == ("a",)
    recording = read(path, tacho=title)
    motion = sw.shaft_speed(recording).motion
    assert not motion.has_phase_reference
    assert recording.rpm == pytest.approx(1500, rel=0.01)
    assert np.ptp(motion.interpolate_turns(times_s[200:-200]) - turns[200:-200]) < 0.01


def test_read_blocks_keeps_invalid_samples(write_table, signal):
    samples, pulses = np.tile(signal[0], 3), np.r_[PULSES, np.zeros(600), PULSES]
    samples[600:1200], samples[1500] = 0, np.nan
    path = write_table("a", "key", columns=[samples, pulses])
    with collect_warnings() as diagnostics:
        blocks = list(read_blocks(path, 0.3, tacho="key"))
    assert not diagnostics
    assert [block.rpm for block in blocks] == [pytest.approx(2400), None, pytest.approx(2400)]
    assert_allclose(np.hstack([block.samples[0] for block in blocks]), samples)


def test_read_tacho_without_pulses(write_table, signal, read):
    path = write_table("a", "key", columns=[signal[0], 0 * PULSES])
    assert read(path, tacho="key", warns="no_tacho_pulses").rpm is None


def test_read_not_a_file(tmp_path, read_error):
    assert read_error(tmp_path / "a.wav").code == "file_not_found"
    assert read_error(tmp_path).code == "file_is_directory"


def test_read_bug_is_not_reported_as_damage(write_table, monkeypatch):
    monkeypatch.setattr("shaftwise.io.inference.axes.measure_time_axis", lambda _: [][0])
    with pytest.raises(IndexError):
        sw.read(write_table("a", "b"))


@pytest.fixture(scope="module", params=["wav", "flac", "npy", "tdms"])
def long_file(request, tmp_path_factory):
    """100 s of four channels: 16 MB as float32, in one chunk where the format has chunks."""
    samples = np.float32(np.random.default_rng(0).integers(-9000, 9000, (4, 10**6)) / 2**15)
    path = tmp_path_factory.mktemp("long") / f"a.{request.param}"
    if request.param == "npy":
        np.save(path, np.ascontiguousarray(samples.T))
    elif request.param == "tdms":
        with TdmsWriter(path) as writer:
            writer.write_segment([ChannelObject("g", str(i), x) for i, x in enumerate(samples)])
    else:
        soundfile.write(path, samples.T, 10_000)
    sw.read(path, fs=10_000, stop_s=0.1)  # Imports the reader.
    return path, samples


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_read_span_or_channel_memory(long_file):
    path, samples = long_file
    span, channel = {"fs": 10_000, "start_s": 50, "stop_s": 51}, {"fs": 10_000, "channels": 2}
    assert_array_equal(sw.read(path, **span).samples, samples[:, 500_000:510_000])
    assert_array_equal(sw.read(path, **channel).samples, samples[2:3])
    assert measure_peak_bytes(lambda: sw.read(path, **span)) < samples.nbytes / 16
    assert measure_peak_bytes(lambda: sw.read(path, **channel)) < samples.nbytes * 0.6


def test_read_blocks_memory(long_file):
    path, samples = long_file
    blocks = list(read_blocks(path, 3, fs=10_000))
    assert [block.duration_s for block in blocks] == [3] * 32 + [4]
    assert_array_equal(np.hstack([block.samples for block in blocks]), samples)
    assert measure_peak_bytes(lambda: all(read_blocks(path, 3, fs=10_000))) < samples.nbytes / 6


def test_read_file_size_limit(tmp_path, read_error, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10**7)
    with (tmp_path / "a.csv").open("wb") as stream:
        stream.write(b"1,2\n" * 100)
        stream.truncate(10**7 + 1)
    assert read_error(tmp_path / "a.csv").code == "file_too_large"
    assert measure_peak_bytes(lambda: read_error(tmp_path / "a.csv")) < 10**6


@pytest.mark.parametrize("name", ["a.gz", "a.npz", "a.mat", "a.parquet"])
def test_read_expansion_limit(name, tmp_path, read_error, monkeypatch):
    monkeypatch.setattr(limits, "UNCHECKED_EXPANSION_BYTES", 10**6)
    path, zeros = tmp_path / name, np.zeros(2 * 10**6)
    {
        "a.gz": lambda: path.write_bytes(gzip.compress(b"0\n" * len(zeros))),
        "a.npz": lambda: np.savez_compressed(path, x=zeros),
        "a.mat": lambda: scipy.io.savemat(path, {"x": zeros}, do_compression=True),
        "a.parquet": lambda: pyarrow.parquet.write_table(pa.table({"x": zeros}), path),
    }[name]()
    assert read_error(path, fs=1).code == "file_expands_too_far"


def test_read_channel_and_sample_limits(tmp_path, write_table, read_error, monkeypatch):
    np.savetxt(tmp_path / "wide.csv", np.ones((40, 1100)), "%d")
    assert read_error(tmp_path / "wide.csv", fs=1).code == "too_many_channels"
    monkeypatch.setattr(limits, "MAX_SAMPLES", 1000)
    assert read_error(write_table("a", "b")).code == "too_many_samples"
