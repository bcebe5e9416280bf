"""Delimited text as instruments and people write it. Every file holds the same known signal."""

import gzip
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shaftwise as sw
from shaftwise.errors import collect_warnings

FS = 2000
START_TIME = datetime(2024, 3, 1, 23, 59, 59, 900_000)
UNNAMED = ("0", "1")


class Layout(NamedTuple):
    """The text above the rows, the template of a row, and the expected recording."""

    header: str
    row: str
    channels: tuple = ("a", "b")
    units: tuple = (None, None)
    fs: float | None = FS
    rpm: float | None = None
    footer: str = ""
    decimal: str = "."


def format_table(signal, layout, fs=FS):
    rows = []
    for i, (a, b) in enumerate(signal.T):
        fields = {"t": i / fs, "ms": 1e3 * i / fs, "us": round(1e6 * i / fs), "h": i / fs / 3600}
        fields |= {"clock": START_TIME + timedelta(seconds=i / fs), "epoch": 1.7e9 + i / fs}
        fields |= {"i": i, "n": i + 1, "wrap": i % 256, "nibble": i % 16}
        row = layout.row.format(a=a, b=b, first_fs="" if i else fs, **fields)
        rows.append(row.replace(".", layout.decimal) + "\n")
    return layout.header + "".join(rows) + layout.footer


def format_lines(signal, layout):
    return format_table(signal, layout).splitlines(keepends=True)


G, MS2, VOLTS = ("g", "g"), ("m/s^2", "m/s^2"), ("V", "V")
PLAIN = Layout("time,a,b\n", "{t},{a},{b}")
LAYOUTS = {
    "plain": PLAIN,
    # Separators and numbers
    "semicolons and decimal commas": Layout("time;a;b\n", "{t};{a};{b}", decimal=","),
    "tabs and decimal commas": Layout("time\ta\tb\n", "{t}\t{a}\t{b}", decimal=","),
    "spaces and decimal commas": Layout("time a b\n", "{t:.4f} {a} {b}", decimal=","),
    "bars": Layout("time|a|b\n", "{t}|{a}|{b}"),
    "aligned": Layout("    time        a        b\n", "{t:8.4f} {a:8.4f} {b:8.4f}"),
    "space after comma": Layout("time, a, b\n", "{t}, {a}, {b}"),
    "tab after comma": Layout("time,\ta,\tb\n", "{t},\t{a},\t{b}"),
    "padded tabs": Layout("time\ta\tb\n", " {t:8.4f}\t {a:8.4f}\t {b:8.4f} "),
    "tabs and spaces": Layout("time\ta b\n", "{t}\t{a} {b}"),
    "doubled tabs": Layout("time\t\ta\t\tb\n", "{t}\t\t{a}\t\t{b}"),
    "trailing separators": Layout("time;a;b;\n", "{t};{a};{b};"),
    "trailing separator on rows only": Layout("time,a,b\n", "{t},{a},{b},"),
    "empty first column": Layout(",time,a,b\n", ",{t},{a},{b}"),
    "quoted": Layout('"time","a","b"\n', '"{t}","{a}","{b}"'),
    "quoted decimal commas": Layout("time,a,b\n", '"{t}","{a}","{b}"', decimal=","),
    "signs and exponents": Layout("time,a,b\n", "{t:+.6E},{a:+.6E},{b:+.6E}"),
    "separator declared": Layout("sep=;\ntime;a;b\n", "{t};{a};{b}"),
    "empty rows": Layout("time,a,b\n\n,,\n", "{t},{a},{b}\n", footer=",,\n,,\n\n"),
    "no header": Layout("", "{t},{a},{b}", UNNAMED),
    "no header and no time": Layout("", "{a}\t{b}", UNNAMED, fs=None),
    "numbered columns": Layout("0,1\n", "{a},{b}", UNNAMED, fs=None),
    "pandas index": Layout(",a,b\n", "{i},{a},{b}", fs=None),
    "R row names": Layout('"a" "b"\n', '"{n}" {a} {b}', fs=None),
    "savetxt": Layout("# time a b\n", "{t:.18e} {a:.18e} {b:.18e}"),
    # Units
    "units in brackets": Layout("Time (ms),a (g),b [m/s²]\n", "{ms},{a},{b}", units=("g", "m/s^2")),
    "units after a slash": Layout("t/s;a / mm/s;b/µm\n", "{t};{a};{b}", units=("mm/s", "um")),
    "units in words": Layout("Zeit in ms;a in g;b in g\n", "{ms};{a};{b}", units=G),
    "units as suffixes": Layout("time_us,a_g,b_g\n", "{us},{a},{b}", ("a_g", "b_g"), G),
    "units row": Layout("time,a,b\nms,g,mV\n", "{ms},{a},{b}", units=("g", "mV")),
    "units row in brackets": Layout("Time,a,b\n(us),(V),(V)\n\n", "{us},{a},{b}", units=VOLTS),
    "units row with a gap": Layout("No,a,b\n,m/s2,m/s2\n", "{n},{a},{b}", units=MS2, fs=None),
    "units row alone": Layout("s,g,g\n", "{t},{a},{b}", UNNAMED, G),
    "unknown units row": Layout("time,a,b\ns,kgf,µε\n", "{t},{a},{b}", units=("kgf", "µε")),
    "units with a measure": Layout(
        "time,a (mils pp),b (g pk)\n", "{t},{a},{b}", units=("mil", "g")
    ),
    "nested brackets": Layout("time,a (m/(s^2)),b (m/s/s)\n", "{t},{a},{b}", units=MS2),
    "axis titles that are units": Layout(
        "x-axis,1,2\nsecond,Volt,Volt\n", "{t},{a},{b}", ("1", "2"), VOLTS
    ),
    # Times, clocks and counters
    "time last": Layout("a,b,time\n", "{a},{b},{t}"),
    "counter and time": Layout("Sample,Time (s),a,b\n", "{n},{t},{a},{b}"),
    "counter that wraps": Layout("seq,a,b\n", "{wrap},{a},{b}", fs=None),
    "untitled counter and time": Layout("", "{n},{t},{a},{b}", UNNAMED),
    "a time for each channel": Layout("t1,a,t2,b\n", "{t},{a},{t},{b}"),
    "unix time": Layout("timestamp,a,b\n", "{epoch:.6f},{a},{b}"),
    "ISO timestamps over midnight": Layout("stamp,a,b\n", "{clock:%Y-%m-%dT%H:%M:%S.%f}Z,{a},{b}"),
    "timestamps with a zone": Layout("time,a,b\n", "{clock:%Y-%m-%d %H:%M:%S.%f}+01:00,{a},{b}"),
    "date and clock": Layout("Date;Time;a;b\n", "{clock:%d/%m/%Y};{clock:%H:%M:%S,%f};{a};{b}"),
    "dotted date": Layout("Datum\tZeit\ta\tb\n", "{clock:%d.%m.%Y}\t{clock:%H:%M:%S.%f}\t{a}\t{b}"),
    "twelve-hour clock": Layout("n,Date/Time,a,b\n", "{n},{clock:%m/%d/%Y %I:%M:%S.%f %p},{a},{b}"),
    "minutes and seconds": Layout("time,a,b\n", "{clock:%M:%S.%f},{a},{b}"),
    "clock in four columns": Layout("", "{clock:%H,%M,%S},{clock.microsecond},{a},{b}", UNNAMED),
    "titled clock columns": Layout(
        "h,m,s,us,a,b\n", "{clock:%H,%M,%S},{clock.microsecond},{a},{b}"
    ),
    "timestamp in spaces": Layout("date time a b\n", "{clock:%Y-%m-%d %H:%M:%S.%f} {a} {b}"),
    "coarse clock beside time": Layout("clock,t (ms),a,b\n", "{clock:%H:%M:%S},{ms},{a},{b}"),
    "label and speed columns": Layout("t,a,b,rpm,label\n", "{t},{a},{b},1480,2", rpm=1480),
    "text columns": Layout("sensor,t,a,b,state\n", "S1,{t},{a},{b},ok"),
    "empty titled columns": Layout("t,a,b,c,d\n", "{t},{a},{b},,"),
    "column of NaN": Layout("t,a,b,c\n", "{t},{a},{b},NaN"),
    # Preambles and footers
    "preamble": Layout(
        "Logger 3000\nDate: 2024-03-01 10:00:00\nSample rate: 2 kHz\n"
        "Speed: 1,480 rpm\nUnit: g\n\na,b\n",
        "{a},{b}",
        units=G,
        rpm=1480,
    ),
    "preamble of pairs": Layout(
        "Model,X1\nSerial,1234\nSampling Frequency (Hz),2000\nRange,16\nRPM,1480\na,b\n",
        "{a},{b}",
        rpm=1480,
    ),
    "padded preamble": Layout(
        "Pump 7;;\nAbtastrate;2000;Hz\n;;\nNr;a;b\n", "{n};{a};{b}", decimal=","
    ),
    "comments": Layout("# fs = 2000\n# shaft speed = 24.5 Hz\n# a, b\n", "{a},{b}", rpm=1470),
    "comments after semicolons": Layout(
        ";Title, logger\n;SampleRate, 2000,Hz\n;Deadband, 0, counts\n;Time, a, b\n", "{t},{a},{b}"
    ),
    "titles after a key": Layout(";Gain, low\n;Headers, time,a,b\n", "{t},{a},{b}"),
    "JSON preamble": Layout(
        '# {"sample_rate": 2000, "unit": "g", "rpm": 1480}\na,b\n', "{a},{b}", units=G, rpm=1480
    ),
    "sections": Layout("[Header]\nSampleRate=2000\nUnits=g\n[Data]\n", "{a};{b}", UNNAMED, G),
    "quoted statements": Layout(
        '"Device: USB-1608"\n"Sample Count: 600"\n"Scan Rate: 2000"\n"Sample","a (V)","b (V)"\n',
        '"{n}","{a}","{b}"',
        units=VOLTS,
    ),
    "step in the preamble": Layout("delta t\t0.5 ms\na\tb\n", "{a}\t{b}"),
    "metadata for each column": Layout(
        '"Model","DL"\n"TraceName","a","b"\n"BlockSize",600,600\n"VUnit","V","g"\n'
        '"SampleRate",2000.0,2000.0\n"HResolution",5.0e-04,5.0e-04\n"HUnit","s","s"\n',
        ",{a},{b}",
        units=("V", "g"),
    ),
    "legend and a data line": Layout(
        "Title:\trun\nFrequency Limit\t2000\nSpectral Lines\t1600\nChannels:\nLegend\ta\tb\n"
        "On/Off\tON\tON\nVolts/Unit\t0.1\t0.1\nData\n",
        "{a}\t{b}\t",
        fs=None,
    ),
    "values below their keys": Layout(
        "X,a,b,Start,Increment,\nSequence,Volt,Volt,-3.5e-03,5.0e-04,\n",
        "{i},{a},{b},",
        units=VOLTS,
    ),
    "numbers in the preamble": Layout(
        "SCOPE,21153,Waveform\nSegments,1,SegmentSize,600\nSegment,TrigTime,Since\n"
        "#1,16-Mar-2022 14:45:39,0\nTime,a,b\n",
        "{t},{a},{b}",
    ),
    "bare numbers above the titles": Layout("600\n2\n1.5,2.5,3.5\ntime,a,b\n", "{t},{a},{b}"),
    "rule below the titles": Layout("time a b\n---- - -\n", "{t} {a} {b}"),
    "long preamble": Layout(
        "".join(f"Setting {i},{i}.5\n" for i in range(900)) + "t,a,b\n", "{t},{a},{b}"
    ),
    "a file named in the preamble": Layout("File,run1.dat\nOperator,A\nt,a,b\n", "{t},{a},{b}"),
    "other speeds and rates": Layout(
        "Rated speed: 3000 rpm\nBaud rate: 9600\nMax sample rate: 51200\n"
        "Wind speed: 12 m/s\nt,a,b\n",
        "{t},{a},{b}",
    ),
    "rate on the first row": Layout("a,b,fs\n", "{a},{b},{first_fs}"),
    "velocity called speed": Layout("t,a,speed\n", "{t},{a},{b}", ("a", "speed")),
    "directions that look like units": Layout(
        "t,DE (H),DE (V)\n", "{t},{a},{b}", ("DE (H)", "DE (V)")
    ),
    "titles with colons": Layout("t,AI 1: a,AI 2: b\n", "{t},{a},{b}", ("AI 1: a", "AI 2: b")),
    "untitled whole unix seconds": Layout("fs: 2000\n", "{epoch:.1f},{a},{b}", UNNAMED),
    "Fortran exponents": Layout("", "{t} {a}D+00 {b}d-00", UNNAMED),
    "titles that are units": Layout("Time,Volt,g\n", "{t},{a},{b}", ("Volt", "g"), ("V", "g")),
    "time unit in words": Layout("elapsed_millis_x,a,b\n", "{ms},{a},{b}"),
    "fraction beside a clock": Layout(
        "Date&Time,us,a,b\n", "{clock:%Y/%m/%d %H:%M:%S},{clock.microsecond},{a},{b}"
    ),
    "shaft angle": Layout("Angle (deg),a,b\n", "{ms},{a},{b}", fs=None),
    "settings below the units": Layout(
        "t\ta\tb\ns\tg\tg\n" + "Serial A\tSerial B\tSerial C\n" * 5, "{t}\t{a}\t{b}", units=G
    ),
    "statements on one line": Layout(
        "Point: MOH   RPM= 1480.   Units=G-s   Load=80\nt a b\n", "{t} {a} {b}", units=G, rpm=1480
    ),
    "time in hours": Layout("Time (h),a,b\n", "{h:.13f},{a},{b}"),
    "time unit in camel case": Layout("timeMs,a,b\n", "{ms},{a},{b}"),
    "step in the axis's unit": Layout("X unit: ms\nDelta X: 0.5\na,b\n", "{a},{b}"),
    "rate and its unit in cells": Layout("Sample rate;2;kHz\na;b\n", "{a};{b}"),
    "bare rate and count": Layout("2000,600\n", "{a},{b}", UNNAMED, fs=None),
    "units in a list": Layout("Units: ms, g, mm/s\nt,a,b\n", "{ms},{a},{b}", units=("g", "mm/s")),
    "a unit in each section": Layout(
        "[1]\nUnit: g\n[2]\nUnit: um\na,b\n", "{a},{b}", units=("g", "um"), fs=None
    ),
    "units that fit no columns": Layout("Unit: g\nUnit: um\nt,a,b\n", "{t},{a},{b}"),
    "units within titles": Layout("t,a (g) X,a (g) Y\n", "{t},{a},{b}", ("a (g) X", "a (g) Y"), G),
    "thousands after a point": Layout("Drehzahl: 1.480 U/min\nt,a,b\n", "{t},{a},{b}", rpm=1480),
    "speeds of other things": Layout(
        "Synchronous speed: 1500 rpm\nPort speed: 115200\nBaseline speed: 1480 rpm\nt,a,b\n",
        "{t},{a},{b}",
        rpm=1480,
    ),
    "counter that wraps often": Layout("cnt,a,b\n", "{nibble},{a},{b}", fs=None),
    "footer": PLAIN._replace(footer="\nEnd of data\nMax,1.5,1.6\nRMS,0.7,0.7\n"),
    "rate in the footer": Layout("a,b\n", "{a},{b}", footer="# Sample rate: 2000 Hz\n"),
    # Other scripts, and units that resemble a shorter one
    "Chinese": Layout(
        "采样频率：2000Hz\n转速（r/min），1480\na（g）,b【mm/s】\n",  # noqa: RUF001
        "{a},{b}",
        units=("g", "mm/s"),
        rpm=1480,
    ),
    "Japanese": Layout("サンプリング周波数,2,kHz\n回転数,1480\na,b\n", "{a},{b}", rpm=1480),
    "Chinese time title": Layout("时间(ms),a,b\n", "{ms},{a},{b}"),
    "units after a space": Layout(
        "t,a mm/s,b m/s/s\n", "{t},{a},{b}", ("a mm/s", "b m/s/s"), ("mm/s", "m/s^2")
    ),
    "units after a bracket": Layout(
        "t,a(X)in/s,b_m_s_2\n", "{t},{a},{b}", ("a(X)in/s", "b_m_s_2"), ("in/s", "m/s^2")
    ),
    "unknown unit per second": Layout("t,a,b l/s\n", "{t},{a},{b}", ("a", "b l/s")),
    "equal settings below the legend": Layout(
        "Legend\ta\tb\nVolts/Unit\t1\t1\nData\n", "{a}\t{b}", fs=None
    ),
    "titles after a key, and gains": Layout("Channel,a,b\nGain,10,20\n", "{a},{b}", fs=None),
    "settings below the legend": Layout("Legend,a,b\nCoupling,AC,AC\n", "{a},{b}", fs=None),
    "sensitivities below the titles": Layout("a,b\n100 mV/g,10 mV/g\n", "{a},{b}", fs=None),
    "one unit and no titles": Layout("Unit,g\n", "{a},{b}", UNNAMED, G, fs=None),
    "labels with longer titles": Layout("t,a,b,fault_type,state\n", "{t},{a},{b},2,1"),
    # Loggers
    "labelled values and semicolons": Layout("", "a:{a};b:{b};", fs=None),
    "timestamps before a bracket": Layout("", "{clock:%H:%M:%S.%f} > {a},{b}", UNNAMED),
    "labelled values": Layout("", "a:{a},b:{b}", fs=None),
    "labelled values and spaces": Layout("Ready\n", "a = {a}  b = {b}", fs=None),
    "labelled time": Layout("", "time={t}\ta={a}\tb={b}"),
    "serial monitor": Layout("10:15:50.000 -> a,b\n", "{clock:%H:%M:%S.%f} -> {a},{b}"),
    "timestamps in brackets": Layout("", "[{clock:%H:%M:%S.%f}] {a},{b}", UNNAMED),
    "units after a word": Layout(
        "t,振动mm/s,b-in/s\n", "{t},{a},{b}", ("振动mm/s", "b-in/s"), ("mm/s", "in/s")
    ),
    "radial is not radians": Layout("t,a_rad,b_ax\n", "{t},{a},{b}", ("a_rad", "b_ax")),
    "serial monitor and labels": Layout("", "{clock:%H:%M:%S.%f} -> a: {a}, b: {b}"),
    "host clock and device clock": Layout(
        "time,a,chip time,b\n", "{clock:%H:%M:%S.%f},{a},0:00:{t:07.4f},{b}"
    ),
    "unix time and uptime": Layout("timestamp,a,millis,b\n", "{epoch:.6f},{a},{ms},{b}"),
    "time after each channel": Layout("a,t1,b,t2\n", "{a},{t},{b},{t}"),
    "Boolean column": Layout("t,a,b,valid\n", "{t},{a},{b},True"),
    "revolutions": Layout("Revolutions,a,b\n", "{t},{a},{b}", fs=None),
    "double spacing": Layout("a,b\n", "{a},{b}\n", fs=None),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_read_layout(name, signal, write_file, read, read_error):
    layout = LAYOUTS[name]
    path = write_file(format_table(signal, layout))
    fs = None if layout.fs else 123
    recording = read(path, fs=fs)
    assert (recording.channels, recording.units) == (layout.channels, layout.units)
    assert (recording.rpm, recording.starts_s) == (layout.rpm, (0, 0))
    assert_array_equal(recording.samples, signal)
    assert recording.fs == pytest.approx(layout.fs or 123, rel=1e-6)
    code = "axis_not_time" if name in ("shaft angle", "revolutions") else "no_sampling_rate"
    assert layout.fs or read_error(path).code == code
    # The options that detection reports give the same recording when they are set.
    repeated = read(path, fs=fs, **asdict(sw.describe_file(path, fs=fs).options))
    assert (repeated.channels, repeated.units) == (layout.channels, layout.units)
    assert repeated.fs == pytest.approx(recording.fs, rel=1e-6)
    assert_array_equal(repeated.samples, signal)


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "latin-1"]
)
def test_read_encodings_and_line_endings(encoding, line_ending, signal, write_file, read):
    layout = Layout("Zeit (s);Gehäuse (m/s²);Welle (µm)\n", "{t};{a};{b}", decimal=",")
    content = format_table(signal, layout).replace("\n", line_ending).encode(encoding)
    for path in (write_file(content), write_file(gzip.compress(content), "pump.dat.gz")):
        recording = read(path)
        assert (recording.channels, recording.units) == (("Gehäuse", "Welle"), ("m/s^2", "um"))
        assert_array_equal(recording.samples, signal)


@pytest.mark.parametrize(
    ("encoding", "time", "names", "is_detected"),
    [
        ("gbk", "时间", ("水平方向", "垂直方向"), True),
        ("shift_jis", "時間", ("水平振動", "垂直振動"), True),
        ("euc_kr", "시간", ("수평 진동", "수직 진동"), True),
        ("cp1251", "Время", ("Вибрация", "Ускорение"), True),
        ("big5", "時間", ("水平振動", "垂直振動"), False),
        ("cp1250", "t", ("ložisko", "hřídel"), False),
        ("utf-32", "t", ("a", "b"), False),
    ],
)
def test_read_other_scripts(encoding, time, names, is_detected, signal, write_file, read):
    layout = Layout(f"{time} (ms),{names[0]} (g),{names[1]} (g)\n", "{ms},{a},{b}")
    path = write_file(format_table(signal, layout).encode(encoding))
    recording = read(path, encoding=None if is_detected else encoding)
    assert (recording.channels, recording.units, recording.fs) == (names, G, FS)


@pytest.mark.parametrize("header", ["X (µm);Y (µm)", "X;Y\nµm;µm", "X [µm];Y [µm]"])
def test_read_micrometres_in_windows_1252(header, signal, write_file, read):
    path = write_file(format_table(signal, Layout(f"{header}\n", "{a};{b}")).encode("cp1252"))
    assert read(path, fs=FS).units == ("um", "um")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("row", ["{a},{b}", "{a:8.4f} {b:8.4f}"])
def test_read_byte_order_mark_before_number(row, encoding, signal, write_file, read):
    path = write_file(format_table(signal, Layout("", row)).encode(encoding))
    assert_array_equal(read(path, fs=FS).samples, signal)


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        (Layout("t:a:b\n", "{t}:{a}:{b}"), {"delimiter": ":"}),
        (Layout("t\ta\tb\n", "{t}\t{a}\t{b}"), {"delimiter": "tab", "format": "csv"}),
        (Layout("1,2,3\n" * 20 + "t,a,b\n", "{t},{a},{b}"), {"skip_rows": 20}),
        (Layout("fs: 50\nt,a,b\n", "{t},{a},{b}"), {"skip_rows": 1}),
        (Layout("x\n" * 6000 + "t,a,b\n", "{t},{a},{b}"), {"skip_rows": 6000}),
        (Layout("a,pos,b\n", "{a},{t},{b}"), {"time_column": "POS"}),
        (Layout("a,pos,b\n", "{a},{ms},{b}"), {"time_column": "pos (ms)"}),
        (Layout("id,t,a,b\n", "S1,{ms},{a},{b}"), {"time_column": "1 (ms)"}),
        (Layout("time,tick,a,b\n", "{nibble},{t},{a},{b}"), {"time_column": 1}),
        (Layout("fs=2000\ntime,a,b\n", "{nibble},{a},{b}"), {"time_column": "none"}),
        (Layout("RIFF1234WAVE\nt,a,b\n", "{t},{a},{b}"), {"format": "text"}),
    ],
)
def test_read_format_options(layout, options, signal, write_file, read):
    recording = read(write_file(format_table(signal, layout)), **options)
    assert (recording.channels, recording.fs) == (("a", "b"), pytest.approx(FS))
    assert_array_equal(recording.samples, signal)


def test_read_ambiguous_comma(write_file, read, read_error):
    path = write_file("".join(f"{i % 7 + 1},{250 + i}\n" for i in range(0, 400, 13)))
    assert read_error(path, fs=1).code == "comma_ambiguous"
    assert read(path, fs=1, decimal=",").samples[:, 1].tolist() == [7.263]
    assert read(path, fs=1, delimiter=",", time_column="none").samples[:, 1].tolist() == [7, 263]
    assert read_error(path, decimal=".", time_column="t").code == "time_column_not_found"


@pytest.mark.parametrize("delimiter", [" ", ",", ", ", ";", "\t"])
def test_read_channel_per_line(delimiter, signal, write_file, read):
    a, b = (delimiter.join(map(str, channel)) for channel in signal)
    assert_array_equal(read(write_file(a), fs=1).samples, signal[:1])
    recording = read(write_file(f"fs = 2000\na{delimiter}{a}\nb{delimiter}{b}{delimiter}\n"))
    assert (recording.channels, recording.fs) == (("a", "b"), FS)
    assert_array_equal(recording.samples, signal)


def test_read_printed_list(signal, write_file, read):
    assert_array_equal(read(write_file(str(signal[0].tolist())), fs=1).samples, signal[:1])


@pytest.mark.parametrize("header", ["", "acc\n", "fs=1\nacc (g)\n"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_read_single_column(header, decimal, signal, write_file, read):
    path = write_file(format_table(signal, Layout(header, "{a}", decimal=decimal)))
    assert_array_equal(read(path, fs=1).samples, signal[:1])


@pytest.mark.parametrize("header", ["", "x,y\n"])
def test_read_integers_are_not_decimal_commas(header, signal, write_file, read):
    counts = np.round(signal * 1000).astype(int)
    path = write_file(format_table(counts, Layout(header, "{a},{b}")))
    assert_array_equal(read(path, fs=1).samples, counts)


def test_read_slow_signal_is_not_time(signal, write_file, read, read_error):
    slow = np.round([np.sin(np.arange(9000) / 4000), 2 + np.cos(np.arange(9000) / 1500)], 6)
    assert_array_equal(
        read(write_file(format_table(slow, Layout("", "{a},{b}"))), fs=1).samples, slow
    )
    path = write_file(format_table(signal, Layout("a,temp\n", "{a},2{t}")))
    assert read_error(path).code == "no_sampling_rate"
    assert read(path, fs=100).channels == ("a", "temp")


def test_read_metadata_beside_samples(signal, write_file, read):
    margin = [
        "Record Length,600",
        "Sample Interval,5e-4",
        ",",
        "Source,CH1",
        "Vertical Units,V",
        ",",
    ]
    rows = (f"{margin[min(i, 5)]},,{i / FS - 0.1:.5f},{a},\n" for i, a in enumerate(signal[0]))
    recording = read(write_file("".join(rows)))
    assert (recording.channels, recording.units, recording.fs) == (("CH1",), ("V",), FS)
    assert_array_equal(recording.samples, signal[:1])


def test_read_extra_cells_in_first_row(signal, write_file, read):
    text = format_table(signal, Layout("", "{t};{a} ;{b} ")).replace("\n", ";0.89 ;0.9\n", 1)
    assert_array_equal(read(write_file(text)).samples, signal)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("length", [600, 598])
def test_read_wrapped_columns(order, length, signal, write_file, read):
    pairs = [f"{i / 2:9.2f} {a:9.4f}" if i < length else "" for i, a in enumerate(signal[0])]
    rows = [" ".join(row).rstrip() for row in np.reshape(pairs, (-1, 3), order=order)]
    recording = read(write_file("\n".join(["Time(ms)  Level  " * 3, *rows, ""])))
    assert recording.fs == FS
    assert_array_equal(recording.samples, signal[:1, :length])


def test_read_stated_rate_wins_over_rounded_times(signal, write_file, read):
    layout = Layout("Sample rate: 25600\ntime,a,b\n", "{t:.4f},{a},{b}")
    assert read(write_file(format_table(signal, layout, 25600))).fs == 25600


@pytest.mark.parametrize(
    ("layout", "edit", "code", "sample"),
    [
        (PLAIN, lambda lines: lines[:301] + lines[302:], "time_gap", 300),
        (PLAIN, lambda lines: lines[:3] + lines[90:], "time_gap", 2),
        (PLAIN, lambda lines: lines[:101] + [",,\n"] * 9 + lines[110:], "time_gap", 100),
        (PLAIN, lambda lines: lines + lines[1:], "time_reversed", 600),
        (PLAIN, lambda lines: lines[:1] + lines[:0:-1], "time_reversed", 1),
        (Layout("", "{t},{a}"), lambda lines: lines[:300] + lines[400:], "time_gap", 300),
        (
            Layout("fs=2000\nn,a\n", "{i},{a}"),
            lambda lines: lines[:99] + lines[102:],
            "counter_gap",
            None,
        ),
        (LAYOUTS["date and clock"], lambda lines: lines[:301] + lines[311:], "time_gap", 300),
        (LAYOUTS["unix time and uptime"], lambda lines: lines[:301] + lines[311:], "time_gap", 300),
    ],
)
def test_read_uneven_time(layout, edit, code, sample, signal, write_file, read, read_error):
    path = write_file("".join(edit(format_lines(signal, layout))))
    diagnostic = read_error(path)
    assert (diagnostic.code, diagnostic.values.get("sample")) == (code, sample)
    assert read(path, fs=FS, warns=code).fs == FS


SPECTRUM = "spectrum_not_waveform"


@pytest.mark.parametrize(
    ("layout", "code"),
    [
        (Layout("Frequency (Hz),Amplitude (g)\n", "{i},{a}"), SPECTRUM),
        (Layout("freq,mag,phase\n", "{ms},{a},{b}"), SPECTRUM),
        (Layout("X,Y\nHz,mm/s\n", "{ms},{a}"), SPECTRUM),
        (Layout("X Axis Unit: Hz\n", "{ms},{a}"), SPECTRUM),
        (Layout("Bin,FFT magnitude\n", "{i},{a}"), SPECTRUM),
        (Layout("Order,Amplitude\n", "{t},{a}"), SPECTRUM),
        (Layout("Fréquence,amplitude\n", "{ms},{a}"), SPECTRUM),
        (Layout("频率,幅值\n", "{ms},{a}"), SPECTRUM),
        (Layout("bin,magnitude\n", "{i},{a}"), SPECTRUM),
        (Layout("t,a,b\n", "{t},{a} g,{b}"), "numbers_in_text"),
        (Layout("", "acc:{a:.0f}{wrap},{i},{b}"), "numbers_in_text"),
        (Layout("", "{clock:%H:%M:%S.%f} {a},{b}"), "numbers_in_text"),
        (Layout("t,sensor,value\n", "{t},A,{a}\n{t},B,{b}"), "long_format"),
        (Layout("t,sensor,value\n", "{t},1,{a}\n{t},2,{b}"), "long_format"),
        (Layout("", "{a}\n{us}"), "interleaved_timestamps"),
        (Layout("n,wave\n", '{i},"[' + "{a}, " * 20 + '{b}]"'), "list_in_cell"),
        (Layout("", "{a},{b}," * 100), "waveform_per_row"),
        (Layout("time,a\n", "{ms},{a}"), "time_unit_unknown"),
        (Layout("X unit: rev\n", "{t},{a}"), "axis_not_time"),
        (Layout("fs: 1000\ntime (s),a\n", "{t},{a}"), "rate_contradicts_time"),
        (Layout("fs: 1000\nSample rate: 500\na\n", "{a}"), "rates_conflict"),
        (Layout("Abtastrate: 25.600 Hz\na\n", "{a}"), "rates_conflict"),
        (Layout("time,a\n", "{clock:%Y-%m-%d %H:%M:%S},{a}"), "time_too_coarse"),
        (Layout("time,a\n", "{clock:%d.%m.%Y %H:%M},{a}"), "time_too_coarse"),
        (Layout("time,a\n", "{nibble},{a}"), "time_reversed"),
        (Layout("", "{t:.4f},{a:.4f}", decimal=","), "comma_overloaded"),
        (PLAIN._replace(footer="0.3,0.5"), "file_truncated"),
        (PLAIN._replace(footer="0.3,0.5,-"), "file_truncated"),
        (Layout("t,a\n", "{t:.4f},{a:.4e}", footer="0.3000,1.23"), "file_truncated"),
        (Layout("time,a,b\n", ""), "no_numeric_columns"),
        (Layout("time\n", "{t}"), "no_samples"),
    ],
)
def test_read_rejected_layout(layout, code, signal, write_file, read_error):
    assert read_error(write_file(format_table(signal, layout))).code == code


@pytest.mark.parametrize("name", ["plain", "aligned", "signs and exponents"])
def test_read_no_final_line_ending(name, signal, write_file, read):
    assert_array_equal(
        read(write_file(format_table(signal, LAYOUTS[name]).rstrip())).samples, signal
    )


def test_read_wrong_declared_count(signal, write_file, read):
    path = write_file(
        format_table(signal, PLAIN._replace(header="Number of samples: 4096\nt,a,b\n"))
    )
    assert read(path, warns="sample_count_mismatch").sample_count == 600


@pytest.mark.parametrize("index", [0, 1, 299, 599])
@pytest.mark.parametrize(
    ("layout", "cell", "warning"),
    [
        (PLAIN, "", None),
        (PLAIN, "NaN", None),
        (PLAIN, "OVER", "text_cells"),
        (Layout("t,a\n", "{t},{a}"), "no reading", "text_cells"),
        (Layout("t,a\n", "{t},{a}"), "", None),
        (Layout("time,a\n", "{clock:%H:%M:%S.%f},{a}"), "-1.#INF", "text_cells"),
        (Layout("a,b\n", "{a},{b}"), "OVER", "text_cells"),
        (Layout("a\n", "{a}"), "#VALUE!", "text_cells"),
        (Layout("a\n", "{a}"), "overload", "text_cells"),
        (Layout("a\n", "{a}"), "nan", "missing_rows"),
    ],
)
def test_read_invalid_cell_becomes_nan(layout, cell, warning, index, signal, write_file, read):
    lines = format_lines(signal, layout)
    lines[index + 1] = lines[index + 1].replace(str(signal[0, index]), cell)
    recording = read(write_file("".join(lines)), fs=FS, warns=warning)
    assert recording.channels[0] == "a"
    assert_array_equal(recording.samples[0], np.where(np.arange(600) == index, np.nan, signal[0]))


@pytest.mark.parametrize(
    ("row", "missing"),
    [("{a}", '""'), ("{a}", ""), ("{a}", "#N/A"), ("{a},{b}", ","), ("{a};{b}", "NA;NA")],
)
def test_read_missing_rows_keep_later_times(row, missing, signal, write_file, read):
    lines = format_lines(signal, Layout("", row))
    lines[200:230] = [f"{missing}\n"] * 30
    samples = read(write_file("".join(lines)), fs=FS, warns="missing_rows").samples
    assert np.isnan(samples[:, 200:230]).all()
    assert_array_equal(samples[0, 230:], signal[0, 230:])


def test_read_isolated_blank_line(signal, write_file, read):
    lines = format_lines(signal, Layout("a\n", "{a}"))
    path = write_file("".join([*lines[:300], "\n", *lines[300:]]))
    assert_array_equal(read(path, fs=FS, warns="blank_lines").samples, signal[:1])
    path = write_file("\n".join(lines))
    assert_array_equal(read(path, fs=FS).samples, signal[:1])


def test_read_excel_dates_as_numbers(signal, write_file, read):
    rows = (f"{45000.5 + i / 200 / 86400:.12f},{a}\n" for i, a in enumerate(signal[0]))
    assert read(write_file("Time,a\n" + "".join(rows))).fs == pytest.approx(200, rel=1e-5)


def test_read_fractional_channel_offset(signal, write_file, read):
    rows = (f"{i / FS},{a},{(i + 0.4) / FS},{b}\n" for i, (a, b) in enumerate(signal.T))
    assert read(write_file("t1,a,t2,b\n" + "".join(rows))).starts_s == pytest.approx((0, 0.4 / FS))


@pytest.mark.parametrize("index", [3, 20, 300, 595])
@pytest.mark.parametrize("line", ["Buffer overrun", '0.1,"0.2,0.3'])
def test_read_malformed_line(index, line, signal, write_file, read_error):
    lines = format_lines(signal, PLAIN)
    diagnostic = read_error(write_file("".join([*lines[:index], f"{line}\n", *lines[index:]])))
    assert (diagnostic.code, diagnostic.values["line"]) == ("malformed_line", index + 1)


@pytest.mark.parametrize(
    ("header", "row", "line_number"),
    [
        ("a,b\nclip,0.5\n", "{a},{b}", 2),
        ("a,b\n0.5,clip\n", "{a},{b}", 2),
        ("clip,0.5\n", "{a},{b}", 1),
        ("t,a,b\nstart,0.1,0.5\n", "{t},{a},{b}", 2),
        ("a,b\n0.1,0.2\n0.3,0.4\nBuffer overrun\n", "{a},{b}", 2),
        ("a\n0.1\n0.3\nclip\n", "{a}", 2),
    ],
)
def test_read_warns_of_skipped_first_rows(header, row, line_number, signal, write_file):
    with collect_warnings() as diagnostics:
        recording = sw.read(write_file(format_table(signal, Layout(header, row))), fs=FS)
    assert [(d.code, d.values["line"]) for d in diagnostics] == [("line_not_read", line_number)]
    assert_array_equal(recording.samples[0], signal[0])


def test_read_row_with_extra_number(signal, write_file, read_error):
    lines = format_lines(signal, PLAIN)
    lines[300] = lines[300].replace("\n", ",0.5\n")
    assert read_error(write_file("".join(lines))).values["line"] == 301


def test_read_comments_and_repeated_headings(signal, write_file, read):
    lines = format_lines(signal, PLAIN)
    path = write_file("".join([*lines[:99], "# ok, 1, 2, 3, 4\n", lines[0], *lines[99:]]))
    assert_array_equal(read(path, warns="repeated_headings").samples, signal)


def test_read_spectrum_beside_waveform(signal, write_file, read):
    layout = Layout("Time,a,Freq (Hz),FFT\n", "{t},{a},{i},{b}")
    assert read(write_file(format_table(signal, layout))).channels == ("a",)


def test_read_column_that_ends_early(signal, write_file, read, read_error):
    rows = [f"{a},{b if i < 100 else ''}\n" for i, (a, b) in enumerate(signal.T)]
    path = write_file("a,b\n" + "".join(rows))
    assert read_error(path, fs=1).code == "channels_differ"
    assert_array_equal(read(path, fs=1, channels="b").samples, signal[1:, :100])
    samples = read(write_file("a,b\n" + "".join(rows).replace(",\n", ",NaN\n")), fs=1).samples
    assert samples.shape == (2, 600)


def test_read_sparse_column(signal, write_file, read):
    rows = (f"{a},{'' if i % 10 else b}\n" for i, (a, b) in enumerate(signal.T))
    recording = read(write_file("a,b\n" + "".join(rows)), fs=1, warns="sparse_column")
    assert_array_equal(recording.samples, signal[:1])


@pytest.mark.parametrize("prefix", ["2024-03-01 10:00:00;1480;", "P1,"])
def test_read_record_per_row(prefix, signal, write_file, read_error):
    text = "".join(f"{prefix}{';'.join(map(str, channel))}\n" for channel in signal)
    assert read_error(write_file(text), fs=1).code == "record_per_row"


def test_read_column_of_mostly_text(signal, write_file, read):
    text = "a,b\n" + "".join(f"{a},{b if b > 0.2 else 'low'}\n" for a, b in signal.T)
    recording = read(write_file(text), fs=1, warns="text_cells")
    assert_array_equal(recording.samples[1], np.where(signal[1] > 0.2, signal[1], np.nan))


def test_read_full_width_digits(signal, write_file, read):
    lines = format_lines(signal, PLAIN)
    lines[1] = lines[1].translate({ord(digit): ord(digit) + 0xFEE0 for digit in "0123456789.-"})
    assert_array_equal(read(write_file("".join(lines))).samples, signal)


def test_read_accounting_negatives(signal, write_file, read):
    rows = (f"{a if a >= 0 else f'({-a})'};{b if b >= 0 else f'{-b}-'}\n" for a, b in signal.T)
    assert_array_equal(read(write_file("".join(rows)), fs=1).samples, signal)


@pytest.mark.parametrize("name", ["date and clock", "aligned", "empty rows", "footer"])
def test_read_in_chunks_with_spill_file(name, signal, write_file, read, monkeypatch):
    monkeypatch.setattr("shaftwise.io.delimited.text_file.CHUNK_BYTES", 500)
    monkeypatch.setattr("shaftwise.io.formats.text.SPILL_THRESHOLD_BYTES", 0)
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 2)
    path = write_file(format_table(signal, LAYOUTS[name]).encode("utf-8-sig"))
    assert_array_equal(read(path).samples, signal)
    assert_array_equal(read(path, start_s=0.05).samples, signal[:, 100:])


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "unknown_format"),
        (b"Dear all,\nno data today.\n", "no_numeric_columns"),
        (b"\n\n", "no_numeric_columns"),
        (b"", "file_empty"),
    ],
)
def test_read_other_content(content, code, write_file, read_error):
    assert read_error(write_file(content)).code == code
