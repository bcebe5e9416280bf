"""Properties of every command, tested on names that look like markup and formulas."""

import csv
import json
import os
from pathlib import Path

import plotly.graph_objects as go
import pytest
from nptdms import ChannelObject, TdmsWriter

import shaftwise as sw
from shaftwise.simulate import rotor
from shaftwise.simulate.bearing import bearing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows forbids these file names")

UNSAFE_NAME = "=1+1<b>odd"
CHANNEL, LABEL = f"{UNSAFE_NAME}</script>", f"{UNSAFE_NAME}</b>"
FAULTY_FILE, SHAFT_FILE = f"{UNSAFE_NAME} outer_race 1800.tdms", f"{UNSAFE_NAME} shaft.tdms"
BEARING_FLAGS = ("--bearing", "bpfo=3.585,bpfi=5.415,bsf=2.357")
PROBE_FLAGS = ("--probe-angles", "0,90", "--rotation", "ccw", "--tacho", "KP")
EVALUATE = ("evaluate", "route.csv", "--method", "svm", "--setting", "none", "--no-features")
COMMANDS = {
    "diagnose": ("diagnose", "pump.model", FAULTY_FILE, "--rpm", 1800),
    "diagnose_route": ("diagnose", "pump.model", "route.csv"),
    "analyze": ("analyze", FAULTY_FILE, "--rpm", 1800, *BEARING_FLAGS),
    "analyze_route": ("analyze", "route.csv", *BEARING_FLAGS),
    "portrait": ("portrait", SHAFT_FILE, "--rpm", 3000),
    "portrait_route": ("portrait", "shafts.csv"),
    "orbit": ("orbit", SHAFT_FILE, "--x", CHANNEL, "--y", "Y", *PROBE_FLAGS),
    "orders": ("orders", SHAFT_FILE, "--tacho", "KP", "--crank"),
    "evaluate": EVALUATE,
    "monitor": ("monitor", "status", "plant.db"),
}
# The text of the page and of its figures as drawn, and the figures' source data.
GET_TEXTS_SCRIPT = """() => {
    document.querySelectorAll('script').forEach(script => script.remove());
    const charts = [...document.querySelectorAll('.chart.drawn')];
    const figures = charts.map(chart => [chart.data, chart.layout]);
    return [document.body.textContent, JSON.stringify(figures)];
}"""


def write_tdms(path, fs, unit, signals):
    with TdmsWriter(str(path)) as writer:
        properties = {"wf_increment": 1 / fs, "unit_string": unit}
        writer.write_segment([ChannelObject("run", *pair, properties) for pair in signals.items()])


def write_manifest(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory, rows = tmp_path_factory.mktemp("site"), []
    for day, rpm in enumerate((1500, 1800), 1):
        for fault, label in (("normal", "normal"), ("outer_race", LABEL)):
            recording = bearing(fault, rpm=rpm, fs=12_800, duration_s=4, severity=1, seed=len(rows))
            name = f"{UNSAFE_NAME} {fault} {rpm}.tdms"
            write_tdms(directory / name, recording.fs, "g", {CHANNEL: recording.samples[0]})
            location = {
                "machine": UNSAFE_NAME,
                "point": f"{UNSAFE_NAME} {fault}",
                "time": f"2025-01-0{day}",
            }
            rows.append(
                {"file": name, "label": label, "rpm": rpm, "condition": f"{UNSAFE_NAME} {rpm}"}
            )
            rows[-1] |= location
    write_manifest(directory / "route.csv", rows)
    sw.open_history(directory / "plant.db").add_recordings(directory / "route.csv")
    recordings = [sw.read(directory / row["file"], rpm=row["rpm"]) for row in rows]
    sw.train(recordings, [row["label"] for row in rows]).save(directory / "pump.model")

    (recording,) = rotor.recordings([rotor.Run("misalignment", rpm=3000, duration_s=0.5)])
    signals = {CHANNEL: recording.samples[0], "Y": recording.samples[1], "KP": recording.tacho}
    write_tdms(directory / SHAFT_FILE, recording.fs, "um", signals)
    rows = [{"file": SHAFT_FILE, "channel": channel, "rpm": 3000} for channel in (CHANNEL, "Y")]
    write_manifest(directory / "shafts.csv", rows)
    return directory


@pytest.fixture(autouse=True)
def _enter_site_directory(site_directory, monkeypatch):
    monkeypatch.chdir(site_directory)


@pytest.mark.parametrize("name", COMMANDS)
def test_report_renders_offline_and_escapes_names(cli, open_report, tmp_path, name):
    report, table = tmp_path / "report.html", tmp_path / "table.csv"
    run = cli(*COMMANDS[name], "--report", report, "--out", table)
    assert run.code == 0, run.err
    assert run.out.count("odd") == run.out.count(UNSAFE_NAME)
    with table.open(newline="", encoding="utf-8") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]

    page = open_report(report, unfold=2)
    assert page.locator(".chart.drawn").count() > 0
    assert page.inner_text(".summary").strip()
    assert f"shaftwise {sw.__version__}" in page.inner_text("footer")
    assert page.locator("footer dt").count() > 0
    page_text, figure_data = page.evaluate(GET_TEXTS_SCRIPT)
    assert page_text.count("odd") == page_text.count(UNSAFE_NAME) > 0
    assert "No figures" not in page_text
    assert UNSAFE_NAME not in figure_data


@pytest.mark.parametrize("name", ["analyze_route", "portrait_route", "evaluate"])
def test_jobs_and_scheduler_match_local_result(cli, scheduler, name):
    def get_result(*run_flags):
        def parse_approximately(number):
            return pytest.approx(float(number), rel=1e-3, abs=1e-3)

        run = cli(*COMMANDS[name], "--json", *run_flags)
        assert run.code == 0, run.err
        document = json.loads(run.out, parse_float=float if run_flags else parse_approximately)
        return document["predictions"] if name == "evaluate" else document

    local = get_result()
    assert get_result("--jobs", 2) == local
    assert get_result("--scheduler", scheduler) == local


def test_train_jobs_and_scheduler_match_local_model(cli, scheduler, tmp_path):
    recording, scores = sw.read(FAULTY_FILE, rpm=1800), []
    for run_flags in ((), ("--jobs", 2), ("--scheduler", scheduler)):
        run = cli("train", "route.csv", "-o", tmp_path / "new.model", *run_flags)
        assert run.code == 0, run.err
        scores.append(sw.load_model(tmp_path / "new.model").diagnose(recording).scores)
    assert scores[1:] == [pytest.approx(scores[0], abs=1e-4)] * 2


@pytest.mark.parametrize("command", [("train", "route.csv", "-o"), (*EVALUATE, "--out")])
def test_output_never_overwrites_manifest(cli, command):
    content = Path("route.csv").read_bytes()
    assert cli(*command, "route.csv").code == 2
    assert Path("route.csv").read_bytes() == content


def test_results_have_table_and_figure_for_notebooks():
    faulty, shaft = sw.read(FAULTY_FILE, rpm=1800), sw.read(SHAFT_FILE, tacho="KP")
    orders = sw.orders(shaft)
    results = [
        sw.load_model("pump.model").diagnose(faulty),
        sw.analyze(faulty, bearing=sw.Bearing(bpfo=3.585, bpfi=5.415, bsf=2.357)),
        sw.portrait(shaft),
        sw.orbit(shaft, x=0, y=1, probe_angles=(0, 90), rotation="ccw"),
        sw.evaluate("route.csv", methods=["svm"], settings=["none"], features=False),
        sw.open_history("plant.db").get_trend(UNSAFE_NAME, f"{UNSAFE_NAME} normal"),
        orders,
        orders.average(),
        orders.crank(),
    ]
    for result in results:
        figure = result.plot()
        assert isinstance(figure, go.Figure)
        assert figure.data
        assert UNSAFE_NAME not in json.dumps(json.loads(figure.to_json()))
        figure.update_layout(title_text="mine")
        html = result._repr_html_()
        assert "<td>" in html
        assert UNSAFE_NAME not in html
        assert '"mine"' not in html
