import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pyarrow import parquet

import shaftwise as sw


def test_diagnose_matches_library(workspace, cli):
    path = workspace.copy_recording("outer_race", "pump.wav")
    workspace.write_wav(path, 9.80665 * sw.read(path).samples[0])
    recording = sw.read(path, rpm=workspace.rpm, unit="m/s^2")
    verdict = sw.load_model(workspace.model_path).diagnose(recording)
    options = "--rpm", workspace.rpm, "--unit", "m/s^2", "--json", "--out", "verdicts.csv"
    run = cli("diagnose", workspace.model_path, path, *options)
    assert (run.code, run.err) == (0, "")
    (document,) = json.loads(run.out)
    assert (document["label"], document["confident"]) == ("outer_race", True)
    assert document["scores"] == pytest.approx(verdict.scores)
    assert (document["status"], document["unit"]) == (verdict.status, verdict.unit)
    assert document["level_rms"] == verdict.level_rms == pytest.approx(recording.samples.std())
    (row,) = workspace.read_table("verdicts.csv")
    assert list(row)[:3] == ["file", "label", "confident"]
    expected = {"file": "pump.wav", "label": "outer_race", "confident": "True", "error": ""}
    assert expected.items() <= row.items()


def test_diagnose_prints_line_per_file(workspace, diagnose):
    run = diagnose(workspace.create_route("route", 2))
    assert [line.split()[:2] for line in run.out.splitlines()] == [
        ["file", "result"],
        ["route/000.wav", "outer_race"],
        ["route/001.wav", "normal"],
    ]
    assert run.err == "2 recordings: 1 needs attention, 1 healthy.\n"


def test_diagnose_parquet_types(workspace, diagnose):
    workspace.create_route("route", 2)
    assert diagnose("route", "absent.wav", "--out", "verdicts.parquet").code == 1
    table = parquet.read_table("verdicts.parquet").to_pydict()
    assert table["confident"] == [True, True, False]
    assert table["label"] == ["outer_race", "normal", None]
    assert table["score_normal"][0] < 0.5 < table["score_normal"][1]


def test_diagnose_other_unit(workspace, diagnose, cli):
    workspace.write_wav("si.wav", sw.read(workspace.recording_paths["normal"]).samples[0] * 9.80665)
    (in_g,) = json.loads(diagnose(workspace.recording_paths["normal"], "--json").out)
    run = cli(
        "diagnose",
        workspace.model_path,
        "si.wav",
        "--rpm",
        workspace.rpm,
        "--unit",
        "m/s^2",
        "--json",
    )
    (in_si,) = json.loads(run.out)
    assert (in_si["label"], in_si["confident"]) == (in_g["label"], in_g["confident"])
    assert in_si["scores"] == pytest.approx(in_g["scores"], abs=1e-3)
    assert in_si["unit"] == "m/s^2"
    assert in_si["level_rms"] == pytest.approx(in_g["level_rms"] * 9.80665, rel=1e-4)


def test_diagnose_limit_applies_to_worst_segment(workspace, diagnose):
    healthy = workspace.simulate_recording("normal", 10, seed=7).samples[0] * 9.80665
    workspace.write_wav("si.wav", np.concatenate([healthy] * 3 + [1.5 * healthy]))
    rows = [
        {"file": "si.wav", "unit": "m/s^2", "danger": healthy.std() * factor}
        for factor in (1.4, 1.6)
    ]
    reached, below = json.loads(diagnose(workspace.write_manifest("route.csv", rows), "--json").out)
    assert reached["status"] == "danger" != below["status"]


def test_diagnose_ranks_faults_by_level(workspace, diagnose):
    samples = sw.read(workspace.copy_recording("outer_race", "a.wav")).samples[0]
    workspace.write_wav("b.wav", 1.2 * samples)
    diagnose("a.wav", "b.wav", "--report", "both.html")
    assert "The worst is b.wav: outer_race." in Path("both.html").read_text("utf-8")


def test_diagnose_invalid_files_fail_individually(workspace, diagnose):
    valid = sw.read(workspace.copy_recording("normal", "valid.wav")).samples[0]
    workspace.write_wav("flat.wav", np.zeros(workspace.fs))
    workspace.write_wav("short.wav", valid[:50])
    workspace.write_wav("nan.wav", np.full(len(valid), np.nan))
    workspace.write_wav("stereo.wav", np.c_[valid, valid])

    soundfile.write("narrow.wav", valid, workspace.fs // 4, subtype="FLOAT")
    np.savetxt("no_rate.csv", valid)
    Path("empty.wav").touch()
    Path("cut.wav").write_bytes(Path("valid.wav").read_bytes()[:20])
    causes = {
        "flat.wav": "flat",
        "short.wav": "short",
        "nan.wav": "NaN",
        "stereo.wav": "channel",
        "narrow.wav": "higher rate",
        "no_rate.csv": "sampling rate",
        "empty.wav": "empty",
        "cut.wav": "cut off",
        "absent.wav": "does not exist",
    }
    run = diagnose(*causes, "valid.wav", "--out", "verdicts.csv")
    assert run.code == 1
    *failed_rows, last_row = workspace.read_table("verdicts.csv")
    assert (last_row["label"], last_row["error"]) == ("normal", "")
    for row, (name, cause) in zip(failed_rows, causes.items(), strict=True):
        assert (row["file"], row["label"], row["confident"]) == (name, "", "False")
        assert row["error"].startswith(name)
        assert cause in row["error"].removeprefix(name)
        assert "unexpected" not in row["error"]
        assert f"Error: {name}" in run.err


@pytest.mark.parametrize("damage", ["absent", "cut", "text"])
def test_diagnose_invalid_model_preserves_output(workspace, cli, damage):
    content = {"cut": workspace.model_path.read_bytes()[:-9], "text": b"no model"}
    if damage in content:
        Path("bad.model").write_bytes(content[damage])
    Path("verdicts.csv").write_text("earlier")
    run = cli("diagnose", "bad.model", workspace.recording_paths["normal"], "--out", "verdicts.csv")
    assert run.code == 1
    assert run.err.startswith("Error: bad.model")
    assert Path("verdicts.csv").read_text() == "earlier"


def test_diagnose_without_healthy_class(workspace, cli):
    recordings = [
        workspace.simulate_recording(fault, 3, seed=1) for fault in ("normal", "outer_race")
    ]
    sw.train(recordings, ["first", "second"]).save("plain.model")
    run = cli(
        "diagnose",
        "plain.model",
        workspace.recording_paths["normal"],
        "--rpm",
        workspace.rpm,
        "--json",
    )
    (document,) = json.loads(run.out)
    assert (document["label"], document["status"]) == ("first", "done")


def test_diagnose_long_file_in_bounded_memory(workspace, diagnose):
    healthy = workspace.simulate_recording("normal", 10, seed=7).samples[0].astype("float32")
    faulty = workspace.simulate_recording("outer_race", 10, seed=8).samples[0].astype("float32")
    peaks = []
    for segment_count in (2, 2, 29):
        workspace.write_wav("long.wav", np.concatenate([healthy] * segment_count + [faulty]))
        tracemalloc.start()
        run = diagnose("long.wav", "--json")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    (document,) = json.loads(run.out)
    assert (document["label"], document["confident"]) == ("outer_race", True)
    assert [segment["label"] for segment in document["timeline"]] == ["normal"] * 29 + [
        "outer_race"
    ]
    assert document["timeline"][-1]["start_s"] == pytest.approx(290)
    assert peaks[2] - peaks[1] < 27 * healthy.nbytes / 4


def test_diagnose_avoids_slow_imports(workspace):
    script = """
import atexit, sys
from shaftwise.cli.main import main
slow_imports = "scipy.signal", "sklearn", "pandas", "plotly", "torch", "joblib", "distributed"
atexit.register(lambda: print([name for name in slow_imports if name in sys.modules]))
main()
"""
    arguments = [
        "diagnose",
        workspace.model_path,
        workspace.recording_paths["normal"],
        "--rpm",
        str(workspace.rpm),
    ]
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert output.splitlines()[-1] == "[]"


def test_diagnose_shows_findings_beside_class(workspace, diagnose, open_report):
    healthy = workspace.simulate_recording("normal", 10, seed=7).samples[0]
    faulty = workspace.simulate_recording("outer_race", 10, seed=8).samples[0]
    workspace.write_wav("late.wav", np.r_[healthy, faulty])
    rows = [
        {"file": "late.wav", "bearing": "6205"},
        {"file": workspace.recording_paths["outer_race"]},
    ]
    run = diagnose(workspace.write_manifest("route.csv", rows), "--json", "--report", "route.html")
    described, plain = json.loads(run.out)
    assert [finding["fault"] for finding in described["findings"]] == [described["label"]]
    assert (plain["label"], plain["findings"]) == ("outer_race", [])
    text = open_report("route.html").inner_text("body")
    assert "rules: outer race" in text
    assert "g RMS/√Hz" in text
