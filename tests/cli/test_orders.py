import json

import numpy as np
import pandas as pd
import pytest
import soundfile

FS = 2560
TIMES_S = np.arange(20 * FS) / FS
NOISE = np.random.default_rng(0).normal(size=len(TIMES_S))


def write_recording(path, samples, turns):
    soundfile.write(path, np.transpose([samples + 0.02 * NOISE, turns % 1 < 0.1]), FS, "FLOAT")
    return path


@pytest.fixture(scope="module")
def run_up(tmp_path_factory):
    ratio, turns = (8 + 2 * TIMES_S) / 30, 8 * TIMES_S + TIMES_S**2 + 0.4
    response = ratio**2 / (1 - ratio**2 + 0.1j * ratio) * np.exp(2j * np.pi * turns)
    return write_recording(tmp_path_factory.mktemp("orders") / "run-up.wav", response.real, turns)


@pytest.fixture(scope="module")
def engine(run_up):
    turns = 12.3 * TIMES_S + 0.4
    knock = 3 * NOISE * np.exp(-(((turns % 1 * 360 - 130) / 5) ** 2))
    forces = 2 * np.cos(2 * np.pi * turns) + 0.5 * np.cos(4 * np.pi * turns)
    return write_recording(run_up.with_name("engine.wav"), forces + knock, turns)


def test_orders_run_up_report(cli, run_up, tmp_path, open_report):
    outputs = ("--table", "bode", "--out", tmp_path / "a.csv", "--report", tmp_path / "a.html")
    result = cli("orders", run_up, "--tacho", 1, "--order", "1,2", "--rotation", "cw", *outputs)
    assert (result.code, result.err) == (0, "")
    assert "critical speed at 180" in result.out
    table = pd.read_csv(tmp_path / "a.csv")
    assert set(table["order"]) == {1, 2}
    assert table["amplitude"].max() == pytest.approx(10, rel=0.02)
    text = open_report(tmp_path / "a.html").inner_text("body")
    assert all(title in text for title in ("Bode plot", "Polar plot", "Cascade", "Order map"))


def test_orders_estimates_speed(cli, engine):
    document = json.loads(cli("orders", engine, "--channel", 0, "--json").out)
    assert document["speed"]["rpm"] == pytest.approx(738, rel=1e-4)
    assert (document["speed"]["source"], document["speed"]["confident"]) == ("vibration", True)
    assert document["lines"][0]["amplitude"] == pytest.approx(2, rel=0.01)


def test_orders_crank_angle_from_tdc(cli, engine, tmp_path, open_report):
    result = cli("orders", engine, "--tacho", 1, "--tdc", 30, "--report", tmp_path / "a.html")
    assert "peaks 100° after top dead centre" in result.out
    text = open_report(tmp_path / "a.html").inner_text("body")
    assert all(title in text for title in ("Synchronous average", "Against crank angle"))


def test_orders_warning_in_all_outputs(cli, engine, tmp_path):
    result = cli(
        "orders", engine, "--tacho", 1, "--rpm", 369, "--json", "--report", tmp_path / "a.html"
    )
    (warning,) = json.loads(result.out)["warnings"]
    assert result.err == f"Warning: {warning}\n"
    assert "--pulses-per-rev" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("--rpm-range", "900"), 2, "two increasing numbers"),
        (("--trust-rpm",), 2, "states no speed"),
        (("--tacho", 1, "--max-order", 500), 1, "orders up to"),
        (("--tacho", 1, "--band", "5000,6000"), 2, "--band 5000,6000"),
        (("--tacho", 1, "--rotation", "up"), 2, "--rotation"),
    ],
)
def test_orders_invalid_arguments(cli, engine, arguments, code, message):
    result = cli("orders", engine, *arguments)
    assert (result.code, result.out) == (code, "")
    assert message in result.err


def test_orders_run_up_into_whip(cli, tmp_path, open_report):
    shaft_hz, turns = 20 + 4 * TIMES_S, 20 * TIMES_S + 2 * TIMES_S**2 + 0.4
    whirl_cycles = np.cumsum(np.minimum(0.46 * shaft_hz, 30)) / FS
    samples = 10 * np.cos(2 * np.pi * turns) + 100 * (shaft_hz > 50) * np.cos(
        2 * np.pi * whirl_cycles
    )
    path, report = write_recording(tmp_path / "whip.wav", samples, turns), tmp_path / "a.html"
    result = cli("orders", path, "--tacho", 1, "--unit", "um", "--json", "--report", report)
    (instability,) = json.loads(result.out)["instabilities"]
    assert instability["kind"] == "oil_whip"
    assert instability["onset_rpm"] == pytest.approx(3000, rel=0.03)
    assert (instability["peak"], instability["frequency_hz"]) == pytest.approx((100, 30), rel=0.03)
    assert "locks into oil whip near 3900 rpm" in open_report(report).inner_text("body")
