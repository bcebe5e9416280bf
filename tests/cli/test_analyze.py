import csv
import json

import pytest
import soundfile

import shaftwise as sw
from shaftwise.report.analysis import build_evidence
from shaftwise.report.page import Page, write_page
from shaftwise.simulate import rotor
from shaftwise.simulate.export import write_dataset

ORDERS_6205 = "bpfo=3.585,bpfi=5.415,bsf=2.357"


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bearings")
    write_dataset("bearing", directory, count=1, rpms=(1700.0,), duration_s=2.0)
    return directory


def read_rows(path):
    with path.open(encoding="utf-8-sig") as table:
        return list(csv.DictReader(table))


def test_analyze_directory_with_manifest(cli, dataset_directory, tmp_path):
    result = cli("analyze", dataset_directory, "--out", tmp_path / "findings.csv")
    rows = read_rows(tmp_path / "findings.csv")
    assert result.code == 0
    assert [row["fault"] for row in rows] == ["", "outer_race", "inner_race", "ball", "cage"]
    assert [row["status"] for row in rows] == ["healthy"] + ["attention"] * 4


def test_analyze_single_file_prints_details(cli, dataset_directory):
    result = cli("analyze", dataset_directory / "bearing_001_outer_race.tdms")
    for text in ("attention", "action", "crest factor", "--group"):
        assert text in result.out


def test_analyze_agrees_with_library(cli, synthesize_casing, tmp_path):
    recording = synthesize_casing({5.0: 3.0, 10.0: 0.4}, rpm=300, duration_s=40, fs=4096)
    soundfile.write(tmp_path / "fan.wav", recording.samples[0], 4096, subtype="DOUBLE")
    flags = ["--rpm", 300, "--unit", "g", "--alert", "2 mm/s", "--json"]
    (document,) = json.loads(cli("analyze", tmp_path / "fan.wav", *flags).out)
    expected = json.loads(json.dumps(sw.analyze(recording, alert="2 mm/s").to_dict()))
    assert {key: document[key] for key in expected} == expected


def test_analyze_invalid_row_fails_only_that_row(cli, dataset_directory, tmp_path):
    faulty = dataset_directory / "bearing_001_outer_race.tdms"
    healthy = dataset_directory / "bearing_000_normal.tdms"
    manifest = tmp_path / "route.csv"
    manifest.write_text(
        "file,bearing,baseline,group,support\n"
        f'{faulty},"{ORDERS_6205}",{healthy},2,rigid\n{faulty},,,,\n{healthy},"101.6,153.4",,,\n'
    )
    result = cli("analyze", manifest, "--json")
    described, undescribed, invalid = json.loads(result.out)
    assert result.code == 1
    assert (described["findings"][0]["fault"], described["zone"]) == ("outer_race", "A")
    assert described["changes"][0]["now"] > described["changes"][0]["baseline"]
    assert (undescribed["findings"][0]["fault"], undescribed["status"]) == ("bearing", "attention")
    assert "hertz" in invalid["error"]


def test_analyze_invalid_flag_is_reported_once(cli, dataset_directory):
    result = cli("analyze", dataset_directory, "--bearing", "107.4,162.2")
    assert (result.code, result.err.count("Error")) == (2, 1)


def test_analyze_report_marks_evidence(cli, dataset_directory, tmp_path, open_report):
    report, recording = tmp_path / "report.html", dataset_directory / "bearing_002_inner_race.tdms"
    flags = ["--bearing", ORDERS_6205, "--baseline", dataset_directory / "bearing_000_normal.tdms"]
    assert cli("analyze", recording, *flags, "--report", report).code == 0
    text = open_report(report).inner_text("body")
    for expected in ("BPFI", "g peak", "Velocity spectrum", "Changes since the baseline"):
        assert expected in text
    assert "commissioned" not in text


def test_build_evidence_shows_orbit(tmp_path, open_report):
    analysis = sw.analyze(rotor.recording("misalignment"), probe_angles="0,90", rotation="ccw")
    figure = analysis.plot(frequency_unit="orders")
    marks = next(trace for trace in figure.data if trace.name == "finding")
    assert marks.x[:2] == pytest.approx((1, 2), abs=0.01)
    write_page(Page("Rotor", "", build_evidence(analysis)), tmp_path / "rotor.html")
    assert "seen from the driver" in open_report(tmp_path / "rotor.html").inner_text("body")
