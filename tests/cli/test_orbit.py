import json

import numpy as np
import pandas as pd
import pytest
import soundfile

FS = 2560
TIMES_S = np.arange(4 * FS) / FS
PROBES = ("--probe-angles", "45R,45L", "--rotation", "ccw", "--tacho", 4)
PAIR = ("--x", 0, "--y", 1)


def write_probes(path, hz, vibration, gap):
    """Two planes in opposite phase, whose probes both read some runout at 2x."""
    rotation = np.exp(2j * np.pi * (hz * TIMES_S + 0.4))
    ellipse = vibration * (3 * rotation + rotation.conj())
    channels = [
        ((sign * ellipse + gap) * np.exp(-1j * np.radians(angle))).real + (rotation**2).real
        for sign in (1, -1)
        for angle in (45, 135)
    ]
    pulses = np.clip(0.5 + 5 * rotation.imag, 0, 1)
    soundfile.write(path, np.transpose([*channels, pulses]), FS, "FLOAT")
    return path


@pytest.fixture(scope="module")
def recording_path(tmp_path_factory):
    return write_probes(tmp_path_factory.mktemp("orbit") / "run.wav", 24.63, 10, 20 - 850j)


@pytest.fixture(scope="module")
def slow_roll_path(recording_path):
    return write_probes(recording_path.with_name("slow.wav"), 3.1, 0, -900j)


def test_orbit_prints_and_writes_table(cli, recording_path, tmp_path):
    result = cli(
        "orbit", recording_path, *PAIR, *PROBES, "--unit", "um", "--out", tmp_path / "a.csv"
    )
    assert (result.code, result.err) == (0, "")
    assert "Seen from the driver" in result.out
    assert "0 is at 45° (45R) and 1 is at 135° (45L)" in result.out
    assert "1x, 80 µm peak-to-peak (elliptical, forward)" in result.out
    table = pd.read_csv(tmp_path / "a.csv")
    assert table["order"].tolist() == [1, 2]
    assert table.loc[0, ["major_pp", "minor_pp"]].tolist() == pytest.approx([80, 40], rel=1e-3)


def test_orbit_planes_slow_roll_and_orders(
    cli, recording_path, slow_roll_path, tmp_path, open_report
):
    result = cli(
        "orbit", recording_path, "--plane", "0,1", "--plane", "2, 3", *PROBES, "--order", "1x,2",
        "--slow-roll", slow_roll_path, "--clearance", 200, "--band", "5,100",
        "--json", "--report", tmp_path / "a.html",
    )  # fmt: skip
    near, far = json.loads(result.out)["planes"]
    assert near["centreline"]["position"] == pytest.approx([20, 50], abs=0.05)
    assert near["components"][0]["initial_point"] == pytest.approx([40, 0], abs=0.05)
    assert far["components"][0]["initial_point"] == pytest.approx([-40, 0], abs=0.05)
    assert near["components"][1]["major"] < 0.01
    text = open_report(tmp_path / "a.html").inner_text("body")
    for expected in ("3-D holospectrum", "Filtered, 5 to 100 Hz", "Shaft centreline", "subtracted"):
        assert expected in text


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ((*PAIR, "--rotation", "ccw"), 2, "--probe-angles"),
        ((*PAIR, "--probe-angles", "0,90"), 2, "--rotation"),
        ((*PAIR, "--probe-angles", "45R,45R", "--rotation", "cw"), 2, "collinear"),
        (("--x", 0, *PROBES), 2, "Name two probes"),
        (("--plane", "0", *PROBES), 2, "Name two probes"),
        (("--x", 0, "--y", 0, *PROBES), 2, "named twice"),
        (("--x", 0, "--y", 9, *PROBES), 1, "no channel 9"),
        ((*PAIR, *PROBES, "--probe-angles", "0,90"), 2, "2 pairs of probe angles for 1"),
        ((*PAIR, *PROBES, "--order", "one"), 2, "--order takes numbers"),
        ((*PAIR, *PROBES, "--band", "9,1"), 2, "two increasing numbers"),
        ((*PAIR, *PROBES, "--slow-roll", "absent.wav"), 1, "absent.wav"),
    ],
)
def test_orbit_invalid_arguments(cli, recording_path, arguments, code, message):
    result = cli("orbit", recording_path, *arguments)
    assert (result.code, result.out) == (code, "")
    assert message in result.err
