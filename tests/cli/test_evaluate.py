import csv
import json
import sys
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from pyarrow import parquet

import shaftwise as sw
from shaftwise.io.tables import write_table

MARKUP = "<img src=x onerror=alert(1)>"
TONES_HZ = {"normal": 300, "=1+1": 700, MARKUP: 1100}


@pytest.fixture
def manifest(tmp_path):
    rng, time_s = np.random.default_rng(0), np.arange(16_000) / 4000
    with (path := tmp_path / "manifest.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "label", "rpm"])
        for rpm in (900, 1200):
            for label, hz in TONES_HZ.items():
                samples = rng.normal(size=len(time_s)) + np.sin(2 * np.pi * hz * time_s)
                soundfile.write(tmp_path / f"{hz}_{rpm}.wav", samples, 4000, "FLOAT")
                writer.writerow([f"{hz}_{rpm}.wav", label, rpm])
    return path


@pytest.fixture
def run_svm(cli, manifest):
    return lambda *flags: cli("evaluate", manifest, "--method", "svm", "--no-features", *flags)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_evaluate_prints_each_setting_with_claim(run_svm):
    run = run_svm()
    assert (run.code, run.err) == (0, "")
    assert run.out.count("Supports: same machine, new condition.") == 5
    assert ["900", "rpm", "1200", "rpm", "100.0"] in [line.split() for line in run.out.splitlines()]


def test_evaluate_json_matches_tables(run_svm, tmp_path):
    out, predictions, splits = (tmp_path / name for name in ("a.csv", "b.csv", "c.parquet"))
    outputs = "--out", out, "--predictions", predictions, "--splits", splits
    document = json.loads(run_svm("--setting=unlabelled", "--json", *outputs).out)
    assert document["summary"][0]["confusion"] == (4 * np.eye(3)).tolist()
    expected = [row["accuracy"] for row in document["scores"]]
    assert [float(row["accuracy"]) for row in read_csv(out)] == expected
    assert Counter(row["predicted"] for row in read_csv(predictions))["'=1+1"] == 4
    rows = parquet.read_table(splits).to_pylist()
    spans = {(row["role"], row["start_s"], row["stop_s"]) for row in rows}
    assert spans == {("labelled", 0, 4), ("unlabelled", 0, 2), ("test", 2, 4)}


def test_evaluate_matches_library(run_svm, manifest, tmp_path):
    flags = "--setting=none", "--source=900", "--target=1200 rpm", "--max-segments=1", "--vanes=5"
    document = json.loads(run_svm(*flags, "--json", "--latex", tmp_path / "a.tex").out)
    options = {"source": 900, "target": 1200, "max_segments": 1, "vanes": 5, "features": False}
    expected = sw.evaluate(manifest, "svm", settings="none", **options)
    assert len(document["predictions"]) == 3
    assert document["predictions"] == expected.to_dict()["predictions"]
    assert (tmp_path / "a.tex").read_text() == expected.to_latex()


def test_evaluate_report_draws_figures_and_escapes_labels(cli, manifest, open_report):
    report = manifest.with_name("report.html")
    flags = "--method=svm", "--method=pca-svm", "--setting=none", "--report", report
    assert cli("evaluate", manifest, *flags).code == 0
    page = open_report(report)
    text = page.inner_text("body")
    for expected in ("Improvement over svm", "Input: each window", "mSDA: mean", MARKUP):
        assert expected in text
    assert page.locator("img").count() == 0


@pytest.mark.usefixtures("browser")
def test_evaluate_figures_in_each_format(run_svm, tmp_path):
    pytest.importorskip("kaleido")
    directory = tmp_path / "figures"
    formats = [f"--figure-format={name}" for name in ("svg", "pdf", "PNG")]
    run = run_svm("--setting=none", "--figures", directory, *formats)
    assert (run.code, run.err) == (0, "")
    assert len(list(directory.iterdir())) == 6
    assert (directory / "accuracy.pdf").read_bytes().startswith(b"%PDF")
    assert (directory / "accuracy.png").read_bytes().startswith(b"\x89PNG")
    assert MARKUP in ElementTree.parse(directory / "confusion-none-1-svm.svg").getroot().itertext()


def test_evaluate_figures_without_extra_fails_before_work(run_svm, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "kaleido", None)
    run = run_svm("--figures", tmp_path / "figures")
    assert (run.code, run.out) == (1, "")
    assert "[images]" in run.err


def test_evaluate_failed_method_exits_1_and_keeps_others(run_svm, tmp_path):
    out = tmp_path / "out.csv"
    run = run_svm("--method=default", "--setting=none", "--segment=0.4", "--out", out)
    assert run.code == 1
    assert "_900.wav from 2 to 2.4 s" in run.err
    assert [row["method"] for row in read_csv(out) if row["accuracy"]] == ["default"] * 2


def test_evaluate_missing_file_keeps_existing_output(run_svm, tmp_path):
    (tmp_path / "700_900.wav").unlink()
    write_table([{"old": 1}], out := tmp_path / "out.csv")
    run = run_svm("--out", out)
    assert (run.code, read_csv(out)) == (1, [{"old": "1"}])
    assert "700_900.wav" in run.err


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        (["--splits", "manifest.csv"], "manifest.csv"),
        (["--predictions", "a.txt"], "--predictions a.txt"),
        (["--latex", "a.csv"], "--latex a.csv"),
        (["--out", "a.csv", "--splits", "a.csv"], "--out, --splits"),
        (["--figures", "a", "--figure-format", "gif"], "'gif'"),
        (["--figure-format", "svg"], "--figures"),
        (["--source", "450"], "--source 450"),
    ],
)
def test_evaluate_invalid_flag_fails_before_work(
    flags, expected_text, run_svm, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    run = run_svm(*flags)
    assert (run.code, run.out) == (2, "")
    assert expected_text in run.err
