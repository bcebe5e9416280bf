import json
import shlex

import numpy as np
import pytest
import soundfile

import shaftwise as sw
from shaftwise.io import description

SINE = np.sin(2 * np.pi * np.arange(6000) / 40.3)


def test_info_levels_and_quality(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(description, "BLOCK_SAMPLES", 4000)
    path = tmp_path / "a.wav"
    soundfile.write(path, np.c_[0.25 + SINE / 2, SINE.clip(-0.8, 0.8), 0 * SINE], 2000, "FLOAT")
    result = cli("info", path, "--sensitivity", "100 mV/g", "--rpm", 1480, "--json")
    (document,) = json.loads(result.out)
    assert result.code == 0
    assert [document[key] for key in ("fs", "samples", "duration_s", "rpm")] == [
        2000,
        6000,
        3,
        1480,
    ]
    valid, clipped, constant = document["channels"]
    assert (valid["unit"], valid["problems"]) == ("g", [])
    levels = [valid[key] for key in ("mean", "ac_rms", "rms", "peak")]
    assert levels == pytest.approx([2.5, 5 / 2**0.5, (2.5**2 + 12.5) ** 0.5, 5], rel=2e-3)
    assert clipped["problems"] == ["clipped on 41% of samples"]
    assert constant["problems"] == ["dead: every sample is 0"]
    assert (
        sw.describe_file(path, sensitivity="100 mV/g").to_dict()["channels"] == document["channels"]
    )


def test_info_without_rate(cli, tmp_path):
    np.savetxt(tmp_path / "a.txt", SINE, header="casing (mm/s)")
    result = cli("info", tmp_path / "a.txt")
    assert result.code == 0
    assert {"unknown", "6000", "casing", "mm/s"} <= set(result.out.split())
    assert "--fs" in result.err
    assert json.loads(cli("info", tmp_path / "a.txt", "--json").out)[0]["fs"] is None


def test_info_shows_reusable_options(cli, tmp_path):
    rows = "".join(f"{i / 2};{x:.4f}\n".replace(".", ",") for i, x in enumerate(SINE))
    path = tmp_path / "a.txt"
    path.write_bytes(f"Prüfstand 3\n\nZeit ab Start (ms);Gehäuse (m/s²)\n{rows}".encode("cp1252"))
    assert json.loads(cli("info", path, "--json").out)[0]["options"] == {
        "format": "text",
        "encoding": "cp1252",
        "delimiter": ";",
        "decimal": ",",
        "skip_rows": 2,
        "time_column": "Zeit ab Start",
    }
    output = cli("info", path).out
    assert cli("info", path, *shlex.split(output[output.index("--format") :])).out == output


def test_info_invalid_file_among_others(cli, tmp_path):
    np.save(tmp_path / "a.npy", SINE)
    result = cli("info", tmp_path / "absent.wav", tmp_path / "a.npy", "--out", tmp_path / "o.csv")
    assert result.code == 1
    assert "absent.wav" in result.err
    assert "6000" in result.out
    assert len((tmp_path / "o.csv").read_text().splitlines()) == 3


def test_info_forcing_frequencies(cli, tmp_path):
    np.save(tmp_path / "a.npy", SINE)
    (tmp_path / "plant.toml").write_text("[machines.G1]\nrpm = 1200\nteeth = [23, 71]\n")
    flags = ("--rpm", 1200, "--teeth", "23,71")
    for rows in (
        json.loads(cli("info", *flags, "--json").out),
        json.loads(cli("info", tmp_path / "plant.toml", "--json").out),
        json.loads(cli("info", tmp_path / "a.npy", *flags, "--json").out)[0]["forcing_frequencies"],
    ):
        assert [row["hz"] for row in rows[:3]] == pytest.approx([20, 20 * 23 / 71, 460])
    assert "460" in cli("info", tmp_path / "a.npy", *flags).out.split()
    assert cli("info").code == 2
