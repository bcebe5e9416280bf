import csv

import pytest

from shaftwise.cli import demo


def test_demo_without_torch_writes_every_report(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    result = cli("demo", "--out-dir", tmp_path)
    assert result.code == 0
    assert "Skipped: torch is not installed" in result.out
    reports = {path.stem for path in tmp_path.glob("*.html")}
    assert reports == {
        "compressor",
        "diagnosis",
        "findings",
        "methods",
        "orbit",
        "plant",
        "portrait",
    }
    verdicts = list(csv.DictReader((tmp_path / "verdicts.csv").read_text("utf-8-sig").splitlines()))
    assert len(verdicts) == 8
    assert all(row["label"] in row["file"] for row in verdicts)


@pytest.mark.parametrize("name", ["verdicts.csv", "plant.db"])
def test_demo_keeps_users_file(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = cli("demo", "--out-dir", tmp_path)
    assert (result.code, (tmp_path / name).read_text()) == (1, "mine")
    assert "Choose another --out-dir" in result.err
