"""Functions are nested so that they are pickled by value: workers cannot import a test module."""

import itertools
import os
import signal
import socket
import sys
import time
from pathlib import Path

import pytest

from shaftwise import batch
from shaftwise.batch import cluster
from shaftwise.diagnostics import Message
from shaftwise.errors import ShaftwiseError, ShaftwiseWarning, SignalError, UsageError, warn


@pytest.fixture(params=["processes", "cluster"])
def run_options(request):
    if request.param == "processes":
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("scheduler")}


def get_run_error(function, items, **options):
    with pytest.raises(ShaftwiseError) as exception_info:
        list(batch.run(function, items, **options))
    return exception_info.value


def test_run_one_job_stays_in_process():
    assert list(batch.run(lambda _: os.getpid(), range(3))) == [os.getpid()] * 3


def test_run_preserves_order(run_options):
    def compute_square(number):
        time.sleep(0.05 if number % 50 == 0 else 0)
        return number**2, os.getpid()

    squares, pids = zip(*batch.run(compute_square, range(500), **run_options), strict=True)
    assert squares == tuple(number**2 for number in range(500))
    assert os.getpid() not in pids
    assert list(batch.run(compute_square, [], **run_options)) == []


def test_run_consumes_items_lazily(run_options):
    def return_after_delay(number):
        time.sleep(0.01)
        return number

    values = batch.run(return_after_delay, itertools.count(), **run_options)
    assert list(itertools.islice(values, 20)) == list(range(20))
    values.close()


def test_run_propagates_warnings_and_errors(run_options):
    message = Message("number_checked", "Checked {number}.")

    def check_number(number):
        warn(message(number=number))
        if number < 0:
            raise SignalError(message(number=number))
        return number

    with pytest.warns(ShaftwiseWarning) as records:
        assert list(batch.run(check_number, [1, 2], **run_options)) == [1, 2]
    assert [record.message.diagnostic for record in records] == [
        message(number=1),
        message(number=2),
    ]
    error = get_run_error(check_number, [-1], **run_options)
    assert (type(error), error.code) == (SignalError, "number_checked")


def test_run_retries_items_of_killed_worker(run_options, tmp_path):
    marker_path = tmp_path / "killed"

    def double_number(number):
        if number == 40 and not marker_path.exists():
            marker_path.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * number

    assert list(batch.run(double_number, range(100), **run_options)) == list(range(0, 200, 2))
    assert marker_path.exists()


def test_run_crashing_item_costs_one_value_and_two_restarts(run_options, tmp_path):
    log_path = tmp_path / "crashes"

    def double_number(number):
        if number == 20:
            with log_path.open("a") as file:
                file.write("crash\n")
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * number

    values = batch.run(double_number, range(40), on_worker_crash=str, **run_options)
    assert list(values) == [*range(0, 40, 2), "20", *range(42, 80, 2)]
    assert len(log_path.read_text().splitlines()) == 2


def test_run_crashing_item_without_handler():
    error = get_run_error(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1], jobs=2)
    assert error.code == "worker_crashed"


def test_run_workers_follow_working_directory(tmp_path, monkeypatch):
    assert set(batch.run(lambda _: Path.cwd(), range(2), jobs=2)) == {Path.cwd()}
    monkeypatch.chdir(tmp_path)
    assert set(batch.run(lambda _: Path.cwd(), range(2), jobs=2)) == {tmp_path.resolve()}


def test_run_sends_function_once_per_cluster_worker(scheduler, tmp_path):
    from distributed import Client

    log_path = tmp_path / "events"

    def log_event(event):
        with log_path.open("a") as file:
            file.write(f"{event} {os.getpid()}\n")

    class Model:
        def __getstate__(self):
            log_event("pickled")
            return "weights"

        def __setstate__(self, _):
            log_event("unpickled")

        def __call__(self, _):
            time.sleep(0.01)
            return os.getpid()

    with Client(scheduler, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        pids = set(batch.run(Model(), range(200), scheduler=scheduler))
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert len(pids) == 2
    expected = [f"pickled {os.getpid()}", *(f"unpickled {pid}" for pid in pids)]
    assert sorted(log_path.read_text().splitlines()) == sorted(expected)
    assert not [name for names in plugins.values() for name in names if "shaftwise" in name]


def test_run_rejects_cluster_with_other_version(scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99.0")
    error = get_run_error(abs, [1], scheduler=scheduler)
    assert error.code == "cluster_version_mismatch"
    assert error.diagnostic.values["expected"] == "shaftwise 99.0"


def test_run_scheduler_without_workers_then_killed(start_dask, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_TIMEOUT_S", 0.1)
    with start_dask(workers=0) as (address, process):
        assert get_run_error(abs, [1], scheduler=address).code == "no_workers"

        def yield_after_kill():
            process.kill()
            yield 1

        monkeypatch.setattr(cluster.ClusterExecutor, "_wait_for_worker", lambda _: None)
        monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 3.0)
        assert get_run_error(abs, yield_after_kill(), scheduler=address).code == "scheduler_lost"


def test_run_unreachable_scheduler(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved_socket.getsockname()[1]}"
        assert get_run_error(abs, [1], scheduler=address).code == "scheduler_unreachable"


def test_run_without_dask_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in str(get_run_error(abs, [1], scheduler="unused"))


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"jobs": 0}, "invalid_jobs"),
        ({"jobs": "2"}, "invalid_jobs"),
        ({"jobs": 2, "scheduler": "unused"}, "jobs_with_scheduler"),
    ],
)
def test_run_invalid_options(options, code):
    with pytest.raises(UsageError) as exception_info:
        batch.run(abs, [1], **options)
    assert exception_info.value.code == code
