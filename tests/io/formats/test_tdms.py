import logging
import struct

import numpy as np
import pytest
from nptdms import ChannelObject, GroupObject, RootObject, TdmsFile, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal

import shaftwise as sw
from shaftwise.io.formats.tdms import write_tdms

START_TIME = np.datetime64("2024-03-01T10:00:00", "us")


@pytest.fixture
def write_segments(tmp_path):
    def write(*segments):
        with TdmsWriter(tmp_path / "a.tdms") as writer:
            for segment in segments:
                writer.write_segment(segment)
        return tmp_path / "a.tdms"

    return write


def create_channel(name, values, group="run", **properties):
    return ChannelObject(
        group, name, values, {"wf_increment": 5e-4, "unit_string": "g"} | properties
    )


def create_scale(scale_type, **terms):
    terms = {
        f"NI_Scale[0]_{key}": value for key, value in {"Scale_Type": scale_type, **terms}.items()
    }
    return {"NI_Scaling_Status": "unscaled", "NI_Number_Of_Scales": 1} | terms


def create_linear_scale(slope):
    return create_scale("Linear", Linear_Slope=slope, Linear_Y_Intercept=2.0)


def test_read_segments_and_properties(signal, write_segments, read):
    segments = [
        [
            ChannelObject("log", "events", ["start", "stop"]),
            create_channel("a", a),
            create_channel("b", b),
        ]
        for a, b in np.split(signal, 3, axis=1)
    ]
    first = [RootObject({"Shaft speed": "1480"}), create_channel("empty", np.empty(0), "static")]
    path = write_segments(first, *segments)
    recording = read(path)
    assert (recording.channels, recording.units) == (("a", "b"), ("g", "g"))
    assert (recording.fs, recording.rpm) == (2000, 1480)
    assert_array_equal(recording.samples, signal)
    span = read(path, channels="b", start_s=0.05, stop_s=0.25)
    assert_array_equal(span.samples, signal[1:, 100:500])


@pytest.mark.parametrize(
    "times", [np.arange(600) / 2000, START_TIME + np.arange(600) * np.timedelta64(500, "us")]
)
def test_read_time_channel(times, signal, write_segments, read):
    channels = [ChannelObject("run", "Time", times), ChannelObject("run", "a", signal[0])]
    recording = read(write_segments(channels))
    assert (recording.channels, recording.fs) == (("a",), pytest.approx(2000, rel=1e-5))


@pytest.mark.parametrize("invalid_scale", [create_scale("Mystery"), create_scale("Linear")])
def test_read_scales(invalid_scale, signal, write_segments, read, read_error):
    counts = np.int16(signal * 1000)
    path = write_segments(
        [
            create_channel("a", counts[0], **create_linear_scale(0.01)),
            create_channel("b", counts[1], **invalid_scale),
        ]
    )
    assert (read_error(path).code, read_error(path).channel) == ("unsupported_scale", "b")
    assert_allclose(read(path, channels="a").samples[0], counts[0] * 0.01 + 2)


@pytest.mark.parametrize(
    ("properties", "fs", "unit", "rpm"),
    [
        ({"Sample Rate": 1950.0}, 2000, "g", None),
        ({"Sample Rate": 1950.0, "wf_increment": 1.0}, 1950, "g", None),
        ({"wf_increment": 0.25}, 4, "g", None),
        ({"wf_increment": 0.5, "wf_xname": "Time", "wf_xunit_string": "ms"}, 2000, "g", None),
        ({"NI_CM_Speed": "80"}, 2000, "g", 80),
        ({"NI_CM_Speed": 80.0}, 2000, "g", 80),
        ({"speed": "80"}, 2000, "g", None),
    ],
)
def test_read_channel_properties(properties, fs, unit, rpm, signal, write_segments, read):
    recording = read(write_segments([create_channel("a", signal[0], **properties)]))
    assert (recording.fs, recording.units, recording.rpm) == (fs, (unit,), rpm)


def test_read_unit_string_wins_over_custom_unit(signal, write_segments, read):
    channel = ChannelObject("run", "a", signal[0], {"Units": "g", "unit_string": "mV"})
    assert read(write_segments([channel]), fs=1).units == ("mV",)


@pytest.mark.parametrize(
    ("first", "second", "subject"),
    [
        ({}, {"wf_increment": 1e-3}, "sampling rate"),
        ({}, {"unit_string": "V"}, "unit"),
        (create_linear_scale(0.01), create_linear_scale(0.02), "scale"),
        ({}, {"wf_increment": float(np.float32(5e-4)), "unit_string": "G"}, None),
    ],
)
def test_read_property_change(first, second, subject, signal, write_segments, read, read_error):
    path = write_segments(
        *(
            [create_channel("b", signal[1]), create_channel("a", signal[0], **p)]
            for p in (first, second)
        )
    )
    assert read(path, channels="b" if subject else None).sample_count == 1200
    assert subject is None or read_error(path).values["subject"] == subject


def test_read_start_times(signal, write_segments, read, read_error):
    later = START_TIME + np.timedelta64(250, "ms")
    path = write_segments(
        [
            create_channel("a", signal[0], wf_start_time=START_TIME),
            create_channel("b", signal[1], wf_start_time=later),
        ]
    )
    starts_s = read(path, warns="channels_not_simultaneous").starts_s
    assert starts_s == pytest.approx((0, 0.25), abs=1e-5)
    assert read(path, channels="b").starts_s == (0,)
    assert read_error(path, tacho="b").code == "tacho_not_concurrent"


def test_read_latin_1_unit_restores_logging(signal, write_segments, read, caplog):
    path = write_segments([create_channel("a", signal[0], unit_string="m/s2")])
    path.write_bytes(path.read_bytes().replace(b"m/s2", "m/s²".encode("latin-1")))
    assert read(path).units == ("m/s^2",)
    assert not caplog.records
    TdmsFile.read(path)
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def test_read_groups_with_different_rates(signal, write_segments, read, read_error):
    path = write_segments(
        [
            create_channel("x", signal[0], "fast"),
            create_channel("x", signal[1], "slow", wf_increment=0.01),
        ]
    )
    assert read_error(path).code == "channels_differ"
    assert read(path, channels="slow/x").fs == 100


def test_read_other_axes(signal, write_segments, read, read_error):
    spectrum = create_channel("fft", abs(signal[1, :200]), wf_xunit_string="Hz", wf_increment=2.5)
    assert read_error(write_segments([spectrum])).code == "spectrum_not_waveform"
    assert read(write_segments([create_channel("a", signal[0]), spectrum])).channels == ("a",)
    for axis in ({"wf_xunit_string": "deg"}, {"wf_xname": "Revolutions"}):
        path = write_segments([create_channel("a", signal[0], **axis)])
        assert read_error(path).code == "axis_not_time"


@pytest.mark.parametrize("tacho_fs", [1000, 2000, 50_000])
@pytest.mark.parametrize("offset_s", [0.0, 0.013])
def test_read_tacho_on_other_time_base(tacho_fs, offset_s, signal, write_segments, read):
    """Pulses at 0.02 s + k * 0.04 s. At the highest rate, each is shorter than a sample of 'a'."""
    times_s = offset_s + np.arange(round(0.3 * tacho_fs)) / tacho_fs
    pulses = (times_s - 0.02 + 1e-9) % 0.04 < 3 / tacho_fs
    tacho = ChannelObject(
        "run", "key", pulses, {"wf_increment": 1 / tacho_fs, "wf_start_offset": offset_s}
    )
    path = write_segments([create_channel("a", signal[0]), tacho])
    assert read(path).channels == ("a",)
    recording = read(path, tacho="key")
    assert recording.rpm == pytest.approx(1500, rel=1e-3)
    expected_s = 0.02 - 0.5 / tacho_fs + 0.04 * np.arange(7)
    assert_allclose(sw.shaft_speed(recording).motion.revolution_boundaries_s, expected_s, atol=1e-4)


@pytest.mark.parametrize("byte_count", [3, 800, 4810])
def test_read_truncated(byte_count, signal, write_segments, truncate, read_error):
    path = write_segments([create_channel("a", signal[0])], [create_channel("a", signal[1])])
    assert read_error(truncate(path, byte_count)).code == "file_truncated"


def test_read_unclosed_file(signal, write_segments, read):
    path = write_segments([create_channel("a", signal[0])])
    content = path.read_bytes()
    path.write_bytes(content[:12] + b"\xff" * 8 + content[20:])
    assert_array_equal(read(path, warns="file_not_closed").samples, signal[:1])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("is_interleaved", [False, True])
def test_read_matches_nptdms(order, is_interleaved, signal, write_file, read):
    """Two chunks of an int16 and a float64 channel, and then a segment without metadata."""
    a, b = np.array(signal[0] * 1000, f"{order}i2"), np.array(signal[1], f"{order}f8")
    metadata = struct.pack(f"{order}I", 2)
    for name, data_type in ((b"/'g'/'a'", 2), (b"/'g'/'b'", 10)):
        metadata += struct.pack(f"{order}I8sIIIQI", 8, name, 20, data_type, 1, 200, 0)
    step, content = 1 if is_interleaved else 200, b""
    for header, start, stop in ((metadata, 0, 400), (b"", 400, 600)):
        data = b"".join(x[i : i + step].tobytes() for i in range(start, stop, step) for x in (a, b))
        flags = (0b1110 if header else 0b1000) | is_interleaved << 5 | (order == ">") << 6
        sizes = struct.pack(f"{order}IQQ", 4713, len(header + data), len(header))
        content += b"TDSm" + struct.pack("<I", flags) + sizes + header + data
    path = write_file(content)
    expected = np.array([channel[:] for channel in TdmsFile.read(path)["g"].channels()])
    assert_array_equal(expected, [a, b])
    assert_array_equal(read(path, fs=100).samples, expected)
    assert_array_equal(read(path, fs=100, start_s=1.5, stop_s=4.5).samples, expected[:, 150:450])


def test_write_tdms_round_trip(signal, tmp_path, read):
    tacho = 5.0 * (np.arange(600) % 50 < 5)
    original = sw.Recording(
        signal, 2000, rpm=2400, channels=["x", "y"], units=["g", None], tacho=tacho
    )
    write_tdms(original, tmp_path / "a.tdms")
    recording = read(tmp_path / "a.tdms", tacho="tacho")
    assert (recording.channels, recording.units, recording.fs) == (("x", "y"), ("g", None), 2000)
    assert_array_equal(recording.samples, np.float32(signal))
    assert_array_equal(recording.tacho, tacho)
    assert read(tmp_path / "a.tdms").rpm == 2400


def test_read_group_scale_that_changes(signal, write_segments, read_error):
    segments = (
        [GroupObject("run", create_linear_scale(slope)), create_channel("a", signal[0])]
        for slope in (2.0, 3.0)
    )
    assert read_error(write_segments(*segments)).values["subject"] == "scale"


@pytest.mark.parametrize(
    ("values", "properties"),
    [
        (np.full(4, 1500.0), {"wf_increment": 0.1, "unit_string": "rpm"}),
        (np.random.default_rng(0).normal(1500, 1, 600), {"wf_increment": 5e-4}),
        (np.arange(600) % 80 < 5, {}),
    ],
    ids=["few speeds", "speed without a unit", "Booleans without a rate"],
)
def test_read_other_tacho_channels(values, properties, signal, write_segments, read):
    tacho = ChannelObject("run", "tacho", values, properties)
    recording = read(write_segments([create_channel("a", signal[0]), tacho]), tacho="tacho")
    assert recording.rpm == pytest.approx(1500, rel=1e-3)


def test_read_narrow_pulses_below_a_high_level(write_segments, read):
    indices = np.arange(20_000)
    pulses = ChannelObject("run", "key", np.where(abs(indices % 4000 - 3000) < 9, 0.5, 4980.5))
    path = write_segments([create_channel("a", np.sin(indices), wf_increment=2e-5), pulses])
    assert read(path, tacho="key").rpm == pytest.approx(750, rel=1e-3)
