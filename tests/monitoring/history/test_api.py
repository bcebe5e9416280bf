"""A history through the library and the command line, on the simulated plant."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import shaftwise as sw
from shaftwise.io.tables import write_table

RELEASED_DIRECTORY = Path(__file__).with_name("released")
LAST_VISIT = "2025-05-20"
# `monitor add`, with a failure that is injected inside the fourth measurement's transaction.
FAILING_PROGRAM = """
import itertools, os, resource, signal
from shaftwise.cli.main import main
from shaftwise.monitoring.history import adding
from shaftwise.monitoring.history.store import Store
adding.COMMIT_INTERVAL_S = 0
get_layout_id, counter = Store._get_layout_id, itertools.count(1)
def fail_on_fourth_call(*arguments):
    if next(counter) == 4:
        {}
    return get_layout_id(*arguments)
Store._get_layout_id = fail_on_fourth_call
main()
"""


def write_manifest(rows, name="route.csv"):
    write_table(rows, name)
    return name


def select_point(rows, machine="P-101", point="DE"):
    return [row for row in rows if (row["machine"], row["point"]) == (machine, point)]


def get_error_code(function, *arguments, **options):
    with pytest.raises(sw.ShaftwiseError) as exception_info:
        function(*arguments, **options)
    return exception_info.value.code


def test_get_work_list_simulated_plant(history):
    faulty, overdue, variable_speed = history.get_work_list(time=LAST_VISIT)
    assert (faulty["machine"], faulty["point"], faulty["fault"]) == ("P-101", "DE", "outer_race")
    assert (faulty["component"], faulty["other_points"]) == ("bearing 6205", ["NDE (outer race)"])
    assert (faulty["alarm"] != "none", faulty["overdue"], faulty["change"] > 1) == (
        True,
        False,
        True,
    )
    alarm_times = [row["time"] for row in history.get_measurements() if row["alarm"] != "none"]
    assert "2025-03-17" < faulty["first_alarm"] == min(alarm_times) < "2025-04-29"
    assert (overdue["machine"], overdue["alarm"], overdue["overdue"]) == ("P-102", "none", True)
    assert (variable_speed["status"], variable_speed["action"]) == ("healthy", "")
    assert {row["alarm"] for row in history.get_measurements("F-201")} == {"none"}


def test_get_work_list_reads_no_measurement(history):
    expected = history.get_work_list(time=LAST_VISIT)
    with closing(sqlite3.connect(history.path)) as connection:
        connection.executescript("DROP TABLE spectrum; DROP TABLE measurement; DROP TABLE tracker")
    assert history.get_work_list(time=LAST_VISIT) == expected


def test_add_recordings_twice_changes_nothing(history, simulated_route):
    content = history.path.read_bytes()
    copied_row = simulated_route[0] | {"file": shutil.copy(simulated_route[0]["file"], "copy.tdms")}
    fleet = history.add_recordings(write_manifest([*simulated_route, copied_row]))
    assert {row["added"] for row in fleet.rows()} == {False}
    assert history.path.read_bytes() == content


def test_add_recordings_manifest_lists_archived_file(history, simulated_route):
    row = simulated_route[0] | {"machine": "M-1", "file": "old.tdms"}
    shutil.copy(simulated_route[0]["file"], "old.tdms")
    history.add_recordings(write_manifest([row]))
    Path("old.tdms").unlink()
    rows = [row, row | {"danger": "1 g"}, row | {"time": LAST_VISIT}]
    results = history.add_recordings(write_manifest(rows)).rows()
    assert [result["status"] for result in results] == ["healthy", "healthy", "failed"]
    assert [bool(result["warnings"]) for result in results] == [False, True, False]


def test_add_recordings_in_any_order(history, simulated_route):
    rows = select_point(simulated_route)
    expected = history.get_measurements("P-101", "DE")
    other = sw.open_history("other.db")
    other.add_recordings(write_manifest(rows[:14]))
    assert other.get_measurements() == expected[:14]
    shuffled = sw.open_history("shuffled.db")
    for row in random.Random(0).sample(rows, len(rows)):
        shuffled.add_recordings(write_manifest([row, row]))
    assert shuffled.get_measurements() == expected
    assert shuffled.get_trend("P-101").rows() == history.get_trend("p-101", "de").rows()


def test_add_recordings_with_changed_options_replaces(history, simulated_route):
    row = select_point(simulated_route, "P-102")[-1]
    count = len(history.get_measurements())
    (result,) = history.add_recordings(write_manifest([row]), danger="0.01 mm/s").rows()
    assert (result["added"], result["status"], result["alarm"]) == (True, "danger", "danger")
    assert (len(history.get_measurements()), len(result["warnings"])) == (count, 1)


def test_add_recordings_plant_file(history, simulated_route):
    Path("plant.toml").write_text('[machines.M-1]\nalert = "0.01 mm/s"\ninterval_days = 30\n')
    options = {"machine": "M-1", "time": "2025-05-01T02:00+02:00", "plant": "plant.toml"}
    history.add_recordings(simulated_route[0]["file"], **options)
    (row,) = (row for row in history.get_work_list(time=LAST_VISIT) if row["machine"] == "M-1")
    assert (row["alarm"], row["due"], row["overdue"]) == ("attention", "2025-05-31T00:00:00", False)


def test_add_recordings_selected_channels_are_separate_points(history, simulated_route):
    samples = sw.read(simulated_route[0]["file"]).samples[0]
    np.save("two.npy", np.stack([samples, 10 * samples]))
    row = {"file": "two.npy", "machine": "M-1", "time": "2025-01-01", "fs": 25_600}
    history.add_recordings(write_manifest([row | {"channel": index} for index in range(2)]))
    assert history.list_points("M-1") == [("M-1", "0"), ("M-1", "1")]


def test_add_recordings_directory_without_manifest(history, simulated_route):
    paths = ["site/M-1/DE/20250301_1430.tdms", "site/M-1/NDE/a.tdms", "site/M-2/b.tdms"]
    for path, row in zip(paths, simulated_route, strict=False):
        Path(path).parent.mkdir(parents=True)
        os.utime(shutil.copy(row["file"], path), (86_400, 86_400))
    Path("site/M-2/broken.wav").write_text("not a recording")
    other = sw.open_history("site/history.bin")
    for expected_added in ([True, True, True, False], [False] * 4):
        with pytest.warns(sw.ShaftwiseWarning) as records:
            fleet = other.add_recordings("site")
        assert [record.message.code for record in records] == ["machine_from_directory"]
        assert [row["added"] for row in fleet.rows()] == expected_added
        assert fleet.count_statuses()["failed"] == 1
        os.utime(paths[1])
    assert [
        (row["machine"], row["point"], row["time"], row["label"])
        for row in other.get_measurements()
    ] == [
        ("M-1", "DE", "2025-03-01T14:30:00", None),
        ("M-1", "NDE", "1970-01-02T00:00:00", None),
        ("M-2", None, "1970-01-02T00:00:00", None),
    ]


@pytest.mark.parametrize("executor", ["processes", "cluster"])
def test_add_recordings_on_workers(history, simulated_route, request, executor):
    options = {"jobs": 2}
    if executor == "cluster":
        options = {"scheduler": request.getfixturevalue("scheduler")}
    other = sw.open_history("other.db")
    other.add_recordings(write_manifest(select_point(simulated_route)), **options)
    rows, expected_rows = (item.get_trend("P-101", "DE").rows() for item in (other, history))
    assert [row["alarm"] for row in rows] == [row["alarm"] for row in expected_rows]
    expected_values = [row["value"] for row in expected_rows]
    assert [row["value"] for row in rows] == pytest.approx(expected_values, rel=1e-3)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
@pytest.mark.parametrize(
    ("failure", "code"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", -9),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))", 1),
    ],
    ids=["kill", "full_disk"],
)
def test_add_interrupted_loses_only_file_in_progress(history, simulated_route, failure, code):
    manifest = write_manifest(select_point(simulated_route)[:6])
    command = [sys.executable, "-c", FAILING_PROGRAM.format(failure), "monitor", "add", "other.db"]
    process = subprocess.run([*command, manifest], capture_output=True, text=True)
    assert (process.returncode, "Traceback" in process.stderr) == (code, False)
    other, expected = sw.open_history("other.db"), history.get_measurements("P-101", "DE")
    assert other.get_measurements() == expected[:3]
    other.add_recordings(manifest)
    assert other.get_measurements() == expected[:6]


def test_add_two_writers(history, simulated_route):
    rows = select_point(simulated_route)
    manifests = [
        write_manifest(rows[:14], "a.csv"),
        write_manifest(rows[1::2] + rows[14:], "b.csv"),
    ]
    command = [sys.executable, "-m", "shaftwise", "monitor", "add", "other.db"]
    processes = [
        subprocess.Popen([*command, name], stdout=subprocess.DEVNULL) for name in manifests
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert sw.open_history("other.db").get_measurements() == history.get_measurements("P-101", "DE")


def test_record_event_acknowledge_then_repair(history, simulated_route):
    rows_before = history.get_measurements("P-101")
    history.record_event("P-101", "acknowledge")
    row = history.get_work_list()[0]
    assert (row["alarm"] != "none", row["acknowledged"]) == (True, True)
    history.record_event("P-101", "repair", point="DE")
    assert history.get_work_list()[0]["point"] == "NDE"
    history.record_event("P-101", "repair")
    assert {row["alarm"] for row in history.get_work_list()} == {"none"}
    rows_after = history.get_measurements("P-101")
    assert [row["alarm"] for row in rows_after] == [row["alarm"] for row in rows_before]
    later_row = select_point(simulated_route, "P-102")[0] | {"machine": "P-101", "time": LAST_VISIT}
    history.add_recordings(write_manifest([later_row]))
    assert history.get_trend("P-101", "DE").rows()[-1]["baseline"] is None


@pytest.mark.parametrize(
    ("arguments", "options", "code"),
    [
        (("P-11", "repair"), {}, "unknown_history_name"),
        (("P-101", "repair"), {"point": "axial"}, "unknown_history_name"),
        (("P-101", "fixed"), {}, "unknown_event_kind"),
        (("P-101", "repair"), {"time": "2525-05-01"}, "event_in_future"),
        (("P-101", "label"), {}, "event_label_mismatch"),
        (("P-101", "repair"), {"time": "03/04/2025"}, "invalid_time_argument"),
        (("P-101", "label"), {"label": "rub", "time": "2020-01-01"}, "no_measurement_in_range"),
    ],
)
def test_record_event_invalid_arguments(history, arguments, options, code):
    assert get_error_code(history.record_event, *arguments, **options) == code


def test_export_labels_trains_model(history, cli):
    assert cli("monitor", "export", "plant.db", "--out", "labels.csv").code == 2
    event = ("monitor", "event", "plant.db", "P-101", "label")
    cli(*event, "normal", "--point", "DE", "--since", "2025-01-01", "--time", "2025-01-21")
    cli(*event, "cage", "--point", "DE", "--since", "2025-05-01")
    cli(*event[:-1], "outer_race", "--point", "DE", "--since", "2025-05-10")
    assert cli("monitor", "export", "plant.db", "--out", "out/labels.csv").code == 0
    labels = [entry.label for entry in sw.read_manifest("out/labels.csv")]
    assert labels == ["normal"] * 3 + ["cage"] + ["outer_race"] * 2
    assert cli("train", "out/labels.csv", "-o", "pump.model").code == 0


def test_remove_measurements_updates_alarm(history):
    rows = history.get_measurements("P-101", "DE")
    for row in rows[10:]:
        assert history.remove_measurements("P-101", "DE", time=row["time"]) == 1
    assert history.remove_measurements("P-101", "NDE") == 20
    assert history.get_measurements("P-101") == rows[:10]
    assert {row["alarm"] for row in history.get_work_list()} == {"none"}


def test_monitor_commands_match_library(history, cli):
    status = cli("monitor", "status", "plant.db", "--time", LAST_VISIT, "--json", "--out", "s.csv")
    assert json.loads(status.out) == history.get_work_list(time=LAST_VISIT)
    assert len(Path("s.csv").read_text().splitlines()) == 4
    command = ("monitor", "history", "plant.db", "--machine", "P-101", "--point", "DE")
    assert json.loads(cli(*command, "--json").out) == history.get_measurements("P-101", "DE")
    trend_rows = history.get_trend("P-101", "DE").rows()
    assert json.loads(cli(*command, "--indicators", "--json").out) == trend_rows
    assert len(cli(*command).out.splitlines()) == 21
    assert "outer race" in cli("monitor", "status", "plant.db").out
    assert cli("monitor", "remove", "plant.db", "P-101").code == 2


def test_write_history_report(history, open_report):
    history.record_event("P-101", "acknowledge", time="2025-05-06", note="<b>order 12</b>")
    sw.write_history_report(history, "plant.html", time=LAST_VISIT)
    page = open_report("plant.html", unfold=0)
    assert "P-101: outer race" in page.inner_text(".summary")
    text = page.inner_text("main")
    for expected in ("learned limit", "Waterfall", "First alarm", "<b>order 12</b>", "BPFO"):
        assert expected in text
    assert page.locator(".chart.drawn").count() == 7


def test_open_history_invalid_file(history):
    content = history.path.read_bytes()
    Path("text.db").write_text("file,rpm\n" * 100)
    Path("truncated.db").write_bytes(content[: len(content) // 2])
    Path("overwritten.db").write_bytes(content[:4096] + b"\xff" * (len(content) - 4096))
    Path("newer.db").write_bytes(content)
    Path("garbled.db").write_bytes(content)
    Path("schema.db").write_bytes(content.replace(b"CREATE TABLE event", b"CREATE T\xc1BLE event"))
    Path("time.db").write_bytes(content.replace(b'"2025-05-19T', b'"2025-15-19T'))
    for name, statement in {
        "newer.db": "PRAGMA user_version = 2",
        "foreign.db": "CREATE TABLE other (id)",
        "garbled.db": "UPDATE point SET condition = '[1]'",
    }.items():
        with closing(sqlite3.connect(name, autocommit=True)) as connection:
            connection.execute(statement)
    for name, code in {
        "text.db": "not_a_history",
        "foreign.db": "not_a_history",
        "newer.db": "history_too_new",
        "truncated.db": "history_corrupt",
        "overwritten.db": "history_corrupt",
        "garbled.db": "history_corrupt",
        "schema.db": "history_corrupt",
        "time.db": "history_corrupt",
    }.items():
        original = Path(name).read_bytes()
        assert get_error_code(lambda path: sw.open_history(path).get_work_list(), name) == code
        assert Path(name).read_bytes() == original
    assert get_error_code(sw.open_history, "absent.db", create=False) == "history_missing"
    assert not Path("absent.db").exists()


def test_open_history_released_schema_1(simulated_route, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    history = sw.open_history(shutil.copy(RELEASED_DIRECTORY / "schema_1.db", "released.db"))
    (row,) = history.get_work_list()
    assert (row["machine"], row["fault"], row["acknowledged"]) == ("P-101", "outer_race", True)
    rows = history.get_measurements()
    assert [row["alarm"] != "none" for row in (rows[0], rows[-1])] == [False, True]
    assert (len(rows), rows[-1]["label"]) == (8, "outer_race")
    trend = history.get_trend("P-101")
    assert [spectrum.kind for spectrum in trend.spectra[0]] == ["spectrum", "envelope"]
    later_row = select_point(simulated_route)[-1] | {"time": datetime(2026, 1, 1)}
    assert history.add_recordings(write_manifest([later_row])).rows()[0]["alarm"] != "none"
