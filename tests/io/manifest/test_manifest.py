from datetime import UTC, datetime

import numpy as np
import openpyxl
import pytest
import soundfile

import shaftwise as sw
from shaftwise.errors import ReadError, UsageError, collect_warnings
from shaftwise.io.manifest import collect_inputs

EXPECTED = [
    ("runs/a.wav", "normal", 1200),
    ("runs/b.wav", "inner race", 945.7),
    ("c.wav", None, None),
]


@pytest.fixture(autouse=True)
def write_recordings(tmp_path, signal):
    for name, *_ in EXPECTED:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / name, signal.T, 2000, "DOUBLE")


@pytest.fixture
def collect(write_file):
    """Write a manifest and return its entries. It must issue exactly the warning `warns`."""

    def collect_entries(text, encoding="utf-8", *, warns=None, **options):
        with collect_warnings() as diagnostics:
            entries = collect_inputs(write_file(text.encode(encoding), "route.csv"), **options)
        assert [diagnostic.code for diagnostic in diagnostics] == ([warns] if warns else [])
        return entries

    return collect_entries


def summarize(entries, directory):
    assert not any(entry.error for entry in entries)
    return [
        (entry.path.relative_to(directory).as_posix(), entry.label, entry.options.get("rpm"))
        for entry in entries
    ]


@pytest.mark.parametrize(
    "text",
    [
        "file,label,rpm\nruns/a.wav,normal,1200\nruns/b.wav,inner race,945.7\nc.wav,,",
        " File , LABEL ,Rpm \r\n runs/a.wav , normal ,1200 rpm\r\nruns/b.wav,inner  race,945.7"
        "\r\nc.wav",
        "sep=;\nfile;label;rpm;;\nruns\\a.wav;normal;1.200;;\n"
        ".\\runs\\b.wav;inner race;945,7\nc.wav;-;-\n;;",
        'Route 7,,\n,,\nRPM,Class,File name\n"1,200",normal,runs/a.wav\n'
        "945.700,inner race,runs/b.wav\n"
        "n/a,unlabelled,c.wav\n",
        "file\tlabel\trpm\nC:\\data\\runs\\a.wav\tnormal\t1 200\n"
        "RUNS\\B.WAV\tinner race\t945,700\nc.wav\t\t",
        "# my list\nfile,label,rpm\nruns/a.wav,normal,1200\n#old.wav,normal,1\n\nfile,label,rpm\n"
        "runs/b.wav,inner race,945.7\nc.wav,?,\n",
        ',path,label,Speed (rpm),remark\n0,runs/a.wav,normal,1200.0,"one, two\nthree"\n'
        "1,runs/b.wav,inner\u00a0race,945.7,\n2,c.wav,NaN,,\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_collect_inputs_manifest_variants(text, encoding, collect, tmp_path):
    assert summarize(collect(text, encoding), tmp_path) == EXPECTED


@pytest.mark.parametrize(("label", "encoding"), [("Außenring", "cp1252"), ("外圈故障", "gbk")])
def test_collect_inputs_late_non_ascii_label(label, encoding, collect):
    rows = "".join(f"{i}.wav,normal\n" for i in range(2000))
    assert collect(f"file,label\n{rows}c.wav,{label}\n", encoding)[-1].label == label


def test_read_manifest_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("route")
    for row in [["Route 7"], [], ["File", "Label", "RPM", "Time"], *EXPECTED]:
        sheet.append(list(row))
    sheet.append(["c.wav", 7, "1,200", datetime(2024, 3, 1, 14, 30)])
    workbook.save(tmp_path / "route.xlsx")
    entries = sw.read_manifest(tmp_path / "route.xlsx")
    assert summarize(entries, tmp_path) == [*EXPECTED, ("c.wav", "7", 1200)]
    assert entries[3].time == datetime(2024, 3, 1, 14, 30)


def test_read_manifest_invalid_arguments(tmp_path):
    with pytest.raises(ReadError) as error_info:
        sw.read_manifest(tmp_path / "c.wav")
    assert error_info.value.code == "no_file_column"
    with pytest.raises(UsageError, match="rmp"):
        sw.read_manifest(tmp_path, rmp=1200)


def test_collect_inputs_unifies_label_spelling(collect):
    labels = ["Inner Race", "inner race", " inner  race ", "INNERRACE", "Gehäuse", "None"]
    entries = collect("file,label\n" + "".join(f"{i}.wav,{x}\n" for i, x in enumerate(labels)))
    assert [entry.label for entry in entries] == ["inner race"] * 4 + ["Gehäuse", "None"]


def test_entry_read_applies_row(collect, tmp_path, signal):
    (entry,) = collect(
        "file,fs (kHz),Speed,channel,Sensitivity (mV/g),start,stop,specimen,Pulses per rev,"
        "baseline,Alert (mm/s),Line (Hz),teeth,operator\n"
        'c.wav,2,20 Hz,"1, 0",100,50 ms,0.25,P-101,2,runs\\a.wav,4.5,50,"23,71",Shift A\n'
    )
    recording = entry.read()
    assert (recording.fs, recording.rpm, recording.pulses_per_rev) == (2000, 1200, 2)
    np.testing.assert_allclose(recording.samples, 10 * signal[::-1, 100:500])
    assert (entry.machine, entry.extra_columns) == ("P-101", {"operator": "Shift A"})
    machine = entry.get_machine()
    assert (machine.line_hz, machine.passing_orders) == (50, (23,))
    assert [(limit.value, limit.unit) for limit in machine.alert_limits] == [(4.5, "mm/s")]
    assert entry.get_input_paths() == [tmp_path / "c.wav", tmp_path / "runs" / "a.wav"]
    baseline = entry.get_baseline_entry().read()
    assert (baseline.sample_count, baseline.rpm, baseline.units) == (600, None, ("g", "g"))


def test_entry_read_applies_format_options(collect, write_file, signal):
    rows = "".join(f"{i / 2}:{x}\n".replace(".", ",") for i, x in enumerate(signal[0]))
    write_file(("1:2\n" * 20 + "pos:ložisko\n" + rows).encode("cp1250"), "a.dat")
    (entry,) = collect(
        "file,format,encoding,delimiter,decimal,skip_rows,time column\n"
        'a.dat,CSV,cp1250,:,",",20,pos (ms)\n'
    )
    assert (entry.read().channels, entry.read().fs) == (("ložisko",), 2000)


def test_entry_read_applies_plant(collect, write_file):
    write_file(
        '[machines.P-101]\nrpm = 1480\nvanes = 5\n[machines.P-101.points.DE]\nunit = "g"\n',
        "plant.toml",
    )
    default, overridden, unknown = collect(
        "file,machine,point,plant,unit,rpm\nc.wav,P-101,DE,plant.toml\n"
        "c.wav,P-101,DE,plant.toml,um,900\nc.wav,P-102,DE,plant.toml\n"
    )
    for recording in (default.read(), next(default.read_blocks(1))):
        assert (recording.units[0], recording.rpm) == ("g", 1480)
    assert default.get_machine().passing_orders == (5,)
    assert (overridden.read().units[0], overridden.read().rpm) == ("um", 900)
    with pytest.raises(UsageError, match=r"c\.wav.*P-102"):
        unknown.read()


def test_collect_inputs_options_fill_empty_cells(collect):
    entries = collect("file,rpm\na.wav,600\nb.wav,\n", rpm=900, channels=["x"], fs=None)
    assert [entry.options for entry in entries] == [
        {"rpm": rpm, "channels": ["x"]} for rpm in (600, 900)
    ]
    collect("file,rpm\na.wav,600\n", rpm=900, warns="option_unused")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("file,rpm\nc.wav,600\nc.wav,fast", "cell_invalid"),
        ("file,rpm\nc.wav,600\nc.wav,-600", "cell_invalid"),
        ("file;rpm\nc.wav;600\nc.wav;12,000", "number_ambiguous"),
        ("file,speed\nc.wav,600\nc.wav,25", "speed_unit_ambiguous"),
        ("file,rpm,label\nc.wav,5.0,200\nc.wav,1,200", "number_split"),
        ("file,rpm\nc.wav,600\nc.wav,12,500", "number_split"),
        ("file,fs,note\nc.wav,2000\nc.wav,48,000", "number_split"),
        ("file,label\nc.wav,a\n,b", "file_cell_empty"),
        ("file,label\nc.wav,a\nruns/a.wav,inner, light", "too_many_cells"),
        ("file,time\nc.wav,2024-03-01\nc.wav,soon", "time_invalid"),
        ("file,label\nc.wav,normal\nc.wav,rub", "label_conflict"),
        ("file,label\nc.wav,normal\nd.wav,rub", "file_not_found"),
    ],
)
def test_entry_read_invalid_row(text, code, collect):
    valid, invalid = collect(text)
    assert valid.read().sample_count == 600
    with pytest.raises(ReadError) as error_info:
        invalid.read()
    assert error_info.value.code == code
    assert code in ("label_conflict", "file_not_found") or "row 3: " in str(error_info.value)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("wav,label\nc.wav,normal\nd.wav,rub\n", "no_file_column"),
        ("file,label\n", "manifest_empty"),
        ("file,label,Label\nc.wav,a,b\n", "duplicate_column"),
        ("file,time\nc.wav,01/02/2024\n", "date_order_ambiguous"),
    ],
)
def test_collect_inputs_invalid_manifest(text, code, collect):
    with pytest.raises(ReadError, match=r"route\.csv") as error_info:
        collect(text)
    assert error_info.value.code == code


@pytest.mark.parametrize(
    ("heading", "warning", "options"),
    [
        ("danger level", "column_interpreted", {"danger": "7.1"}),
        ("Alert_RMS (mm/s)", "column_interpreted", {"alert": "7.1 mm/s"}),
        ("alert mm/s", None, {"alert": "7.1 mm/s"}),
        *(
            (name, "column_unused", {})
            for name in ("alarm", "Trip limit", "danger_velocity", "dnager")
        ),
        *((name, "column_unused", {}) for name in ("lable", "teeht", "machine id", "bearings")),
        *((name, None, {}) for name in ("severity", "final_rpm", "load")),
    ],
)
def test_collect_inputs_similar_heading(heading, warning, options, collect):
    assert collect(f"file,{heading}\nc.wav,7.1\n", warns=warning)[0].options == options


@pytest.mark.parametrize(
    "times",
    [
        ("2024-03-01T15:30:00+01:00", "2024-03-13"),
        ("01/03/2024 14:30", "13/03/2024"),
        ("3/1/2024 2:30 PM", "3/13/24"),
        ("1 March 2024 16:30 UTC+2", "1710288000000"),
        ("01.03.2024 14:30", "13 March 2024"),
        ("45352.6041666667", "1710288000"),
    ],
)
def test_collect_inputs_time_formats(times, collect):
    first, second = collect("file,time\n" + "".join(f"c.wav,{time}\n" for time in times))
    assert (first.time, second.time) == (datetime(2024, 3, 1, 14, 30), datetime(2024, 3, 13))
    assert first.time_utc == datetime(2024, 3, 1, 14, 30, tzinfo=UTC)


def test_collect_inputs_date_and_time_columns(collect):
    (entry,) = collect("file,date,time\nc.wav,2024-03-01,14:30\n")
    assert entry.time == datetime(2024, 3, 1, 14, 30)


@pytest.mark.parametrize(
    "header",
    ["File,run1.dat\nt,a\n", "File name:,a.wav\n" + "Note,x\n" * 70, "t,label\n", "file,a\n"],
)
def test_collect_inputs_recording_is_not_manifest(header, collect):
    (entry,) = collect(header + "".join(f"{i / 100},{i % 7}\n" for i in range(100)))
    assert entry.path.name == "route.csv"


def test_collect_inputs_class_directories(tmp_path):
    directory = tmp_path / "data"
    names = ["Normal/10.wav", "Normal/9.wav", "loose.csv", "rub/day 1/a.39", "unlabelled/x.json"]
    ignored = [".DS_Store", "rub/Thumbs.db", "rub/a.tdms_index", "README.txt", "~$a.xlsx"]
    for name in [*names, *ignored, "a.model", "Normal/9.json", "plant.db-wal"]:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("1\n2\n")
    (directory / "verdicts.csv").write_text("file,label\nloose.csv,rub\n")
    assert summarize(collect_inputs(directory), directory) == [
        ("Normal/9.wav", "Normal", None),
        ("Normal/10.wav", "Normal", None),
        ("loose.csv", None, None),
        ("rub/day 1/a.39", "rub", None),
        ("unlabelled/x.json", None, None),
    ]


def test_collect_inputs_directory_with_manifest(tmp_path, write_file):
    write_file("file,label\nruns/a.wav,normal\n", "Manifest.csv")
    with collect_warnings() as diagnostics:
        assert summarize(collect_inputs(tmp_path), tmp_path) == [("runs/a.wav", "normal", None)]
    assert [(d.code, d.values["example"]) for d in diagnostics] == [("files_not_listed", "c.wav")]
