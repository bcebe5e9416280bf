import csv
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile

import shaftwise as sw
from shaftwise.errors import UsageError
from shaftwise.io.formats.tdms import write_tdms
from shaftwise.simulate import rotor

EXAMPLE = Path(__file__).parents[2] / "examples" / "som_ltsa_paper.py"
VIEWS = ("all", "paper", "pairs", "coordinates")


@pytest.fixture
def probe(tmp_path):
    """A 1x of 0.4 with a 2x of 0.2 in channel 0, and noise alone in channel 1."""
    angle = 2 * np.pi * 25 * np.arange(2000) / 700
    samples = np.random.default_rng(0).normal(0, 0.02, (2000, 2))
    samples[:, 0] += 0.4 * np.sin(angle) + 0.2 * np.sin(2 * angle)
    soundfile.write(tmp_path / "probe.wav", samples, 700, "FLOAT")
    return tmp_path / "probe.wav"


def test_portrait_json(cli, probe):
    (document,) = json.loads(cli("portrait", probe, "--rpm", 1480, "--unit", "mm", "--json").out)
    assert (document["window"], document["decimation"], document["dimension"]) == (30, 1, 4)
    assert [pair["pair"] for pair in document["pairs"]] == ["1x, 25 Hz", "2x, 50 Hz"]
    assert [pair["amplitude_peak"] for pair in document["pairs"]] == pytest.approx([0.4, 0.2], 0.02)
    assert document["harmonic_share"] == pytest.approx(0.2, abs=0.01)


def test_portrait_several_channels(cli, probe, tmp_path):
    run = cli("portrait", probe, "--channel", 0, "--channel", 1, "--out", tmp_path / "pairs.csv")
    assert run.code == 0
    assert "no structure" in run.out
    rows = list(csv.DictReader((tmp_path / "pairs.csv").read_text("utf-8-sig").splitlines()))
    assert [row["pair"] for row in rows] == ["25 Hz", "50 Hz", ""]


def test_portrait_long_file_warns(cli, probe, monkeypatch):
    monkeypatch.setattr("shaftwise.monitoring.tasks.portrait.MAX_EMBEDDED_SAMPLES", 1400)
    run = cli("portrait", probe)
    assert run.code == 0
    assert "covers 2 s of its 2.857 s" in run.err


def test_portrait_overridden_settings(cli, probe):
    options = "--window 16 --decimation 2 --dimension 3 --pair 0,2 --neighbourhood fixed --json"
    (document,) = json.loads(cli("portrait", probe, *options.split()).out)
    assert (document["window"], document["decimation"], document["dimension"]) == (16, 2, 3)
    assert (document["neighbourhood"], document["pairs"][0]["coordinates"]) == ("fixed", "0 and 2")


@pytest.mark.parametrize(
    "options", ["--window 1", "--pair 0", "--pair 0,9", "--neighbourhood x", "--neighbours 9999"]
)
def test_portrait_invalid_settings(cli, probe, options):
    run = cli("portrait", probe, *options.split())
    assert run.code == 2
    assert "unexpected" not in run.err


def test_portrait_report(cli, probe, tmp_path, open_report):
    path = tmp_path / "portrait.html"
    assert cli("portrait", probe, "--channel", 0, "--channel", 1, "--report", path).code == 0
    text = open_report(path).inner_text("body")
    for expected in ("Orbit stability", "Cao's E1 and E2", "Neighbourhood sizes", "No component"):
        assert expected in text


def test_plot_portrait_preserves_radius(probe):
    result = sw.portrait(sw.read(probe))
    trace = next(trace for trace in result.plot().data if trace.name == "50 Hz")
    assert np.nanmean(np.hypot(trace.x, trace.y)) == pytest.approx(0.2, rel=0.02)


def test_plot_portrait_views(probe):
    result = sw.portrait(sw.read(probe))
    names = {view: {trace.name for trace in result.plot(view=view).data} for view in VIEWS}
    assert names["all"] == names["paper"] | names["pairs"]
    assert names["coordinates"] == {f"LTSA coordinate {index}" for index in range(4)}
    with pytest.raises(UsageError, match="view"):
        result.plot(view="orbit")


def test_portrait_fault_matches_library(cli, tmp_path):
    recording = rotor.recording("oil_whirl", seed=3, severity=0.8)
    write_tdms(recording, tmp_path / "whirl.tdms")
    arguments = "--channel", "Y", "--tacho", "tacho", "--json"
    (document,) = json.loads(cli("portrait", tmp_path / "whirl.tdms", *arguments).out)
    expected = sw.portrait(recording, channel="Y")
    assert (document["fault"], document["status"]) == ("oil_whirl", expected.status)


def test_example_plots_every_study(tmp_path):
    example = runpy.run_path(str(EXAMPLE))
    example["main"](tmp_path / "studies.html", seed=0, length=700)
    text = (tmp_path / "studies.html").read_text("utf-8")
    for expected in (
        "Lorenz",
        "Rub, against 1x",
        "Fixed, k = 30",
        "Purified orbit",
        "Holospectra",
    ):
        assert expected in text
