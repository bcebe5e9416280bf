import os
import signal
from pathlib import Path

import pytest

import shaftwise as sw
from shaftwise.monitoring.runner import run_task
from shaftwise.monitoring.task import Outcome, Task

ENTRIES = [sw.Entry(Path(name), name) for name in ("0.wav", "1.wav", "2.wav")]


def create_failing_task(fail):
    return Task(
        "Test",
        lambda entry: fail() if entry.file == "1.wav" else entry.file,
        lambda name: Outcome(name, [{"name": name}], "healthy"),
        empty_row={"name": None},
    )


@pytest.mark.parametrize(
    ("fail", "jobs", "code"),
    [
        (lambda: 1 / 0, 1, "internal_error"),
        (lambda: bytes(2**62), 1, "input_out_of_memory"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), 2, "input_crashed_worker"),
    ],
    ids=["bug", "memory", "crash"],
)
def test_run_task_failure_costs_one_row(fail, jobs, code):
    fleet = run_task(create_failing_task(fail), ENTRIES, jobs=jobs)
    assert [result.outcome.error_code for result in fleet.results] == [None, code, None]
    rows = [(row["name"], row["status"]) for row in fleet.rows()]
    assert rows == [("0.wav", "healthy"), (None, "failed"), ("2.wav", "healthy")]
    assert fleet.rows()[1]["error"].startswith("1.wav")


def test_run_task_applies_no_limits():
    task = Task("Test", str, lambda _: Outcome("", [{}], "healthy", level_rms=9, alert_level=1))
    entry = sw.Entry(Path("a.wav"), "a.wav", options={"alert": "1", "danger": "2"})
    assert run_task(task, [entry]).count_statuses() == {"healthy": 1}


def test_analyze_fleet_unknown_keyword():
    with pytest.raises(sw.UsageError, match="'job'"):
        sw.analyze_fleet("route", job=2)
