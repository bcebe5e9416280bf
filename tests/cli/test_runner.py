"""The behaviour that every fleet command shares, tested through `diagnose` and `analyze`."""

import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

import shaftwise as sw
from shaftwise.cli.runner import run_fleet_command
from shaftwise.monitoring.task import Outcome, Task

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# The command line, with a failure that is injected once four outcomes are stored.
FAILING_PROGRAM = """
import itertools, os, resource, signal
from shaftwise.cli.main import main
from shaftwise.monitoring.resume_cache import ResumeCache
store_outcome, counter = ResumeCache.store_outcome, itertools.count(1)
def store_then_fail(*arguments):
    store_outcome(*arguments)
    if next(counter) == 4:
        {}
ResumeCache.store_outcome = store_then_fail
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
CTRL_C = "os.killpg(0, signal.SIGINT)"
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"


@pytest.fixture
def read_files(monkeypatch):
    """The names of the recordings that this process has read."""
    names, read_blocks = [], sw.Entry.read_blocks

    def read_and_record(entry, *arguments, **options):
        names.append(entry.path.name)
        return read_blocks(entry, *arguments, **options)

    monkeypatch.setattr(sw.Entry, "read_blocks", read_and_record)
    return names


def run_with_failure(workspace, failure, *arguments):
    """Run `diagnose` in a new session, and return once its workers have exited too."""
    command = ["diagnose", workspace.model_path, "--rpm", str(workspace.rpm), "--unit", "g"]
    return subprocess.run(
        [sys.executable, "-c", FAILING_PROGRAM.format(failure), *command, *arguments],
        capture_output=True,
        text=True,
        start_new_session=True,
        timeout=120,
    )


@pytest.mark.parametrize("executor", ["processes", "cluster"])
def test_run_fleet_command_workers_match_local_run(workspace, diagnose, request, executor):
    workspace.create_route("route", 7)
    Path("route/003.wav").write_text("not a recording")
    flags = ["--jobs", 2]
    if executor == "cluster":
        flags = ["--scheduler", request.getfixturevalue("scheduler")]
    local_run = diagnose("route", "--fs", 13_000, "--out", "local.csv")
    assert diagnose("route", "--fs", 13_000, "--out", "remote.csv", *flags) == local_run
    assert local_run.code == 1
    assert "Warning: route/000.wav" in local_run.err
    tables = workspace.read_table("local.csv"), workspace.read_table("remote.csv")
    for local_row, remote_row in zip(*tables, strict=True):
        for column in [name for name in local_row if name.startswith(("score_", "level_rms"))]:
            expected = float(local_row.pop(column) or 0)
            assert float(remote_row.pop(column) or 0) == pytest.approx(expected, abs=1e-5)
        assert remote_row == local_row


@pytest.mark.parametrize("command", ["analyze", "diagnose"])
def test_run_fleet_command_matches_library(workspace, cli, command):
    workspace.create_route("route", 3)
    Path("route/001.wav").write_text("not a recording")
    options = {"rpm": workspace.rpm, "unit": "g", "bearing": "6205"}
    arguments = [workspace.model_path, "route"] if command == "diagnose" else ["route"]
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    run = cli(command, *arguments, *flags, "--json", "--out", "command.csv")
    fleet = getattr(sw, f"{command}_fleet")(*arguments, out="library.csv", **options)
    assert Path("library.csv").read_text() == Path("command.csv").read_text()
    assert list(fleet.iterate_documents()) == json.loads(run.out)
    assert [row["status"] for row in fleet.rows()][1:] == ["failed", "healthy"]
    assert [list(row) for row in fleet.rows()] == [list(workspace.read_table("command.csv")[0])] * 3
    sw.write_fleet_report(fleet, "report.html")
    page = Path("report.html").read_text()
    assert 'id="input-0"' in page
    assert "No figures" not in page


def test_resume_computes_missing_changed_and_failed_inputs(workspace, diagnose, read_files):
    workspace.create_route("route", 4)
    Path("route/003.wav").write_text("still being copied")
    assert diagnose("route", "--out", "route/v.csv").code == 1
    workspace.copy_recording("outer_race", "route/001.wav")
    workspace.copy_recording("normal", "route/003.wav")
    workspace.copy_recording("normal", "route/004.wav")
    Path("route/002.wav").unlink()
    read_files.clear()
    run = diagnose("route", "--out", "route/v.csv", "--resume")
    assert (run.code, read_files) == (0, ["001.wav", "003.wav", "004.wav"])
    assert "1 already done, 3 to do" in run.err
    diagnose("route", "--out", "fresh.csv")
    assert Path("route/v.csv").read_bytes() == Path("fresh.csv").read_bytes()


def test_resume_after_new_option_or_model(workspace, cli, read_files):
    Path("own.model").write_bytes(workspace.model_path.read_bytes())
    route = workspace.create_route("route", 2)
    counts = []
    for rpm, replaces_model in ((1800, False), (1800, False), (1790, False), (1790, True)):
        if replaces_model:
            Path("new.model").write_bytes(workspace.model_path.read_bytes())
            Path("new.model").replace("own.model")
        read_files.clear()
        cli("diagnose", "own.model", route, "--out", "v.csv", "--resume", "--rpm", rpm)
        counts.append(len(read_files))
    assert counts == [2, 0, 2, 2]


@pytest.mark.parametrize("corrupt", [lambda data: data[:5000], lambda _: b"another format\n"])
def test_resume_with_corrupt_cache(workspace, diagnose, read_files, corrupt):
    diagnose(workspace.create_route("route", 2), "--out", "v.csv")
    expected, cache_path = Path("v.csv").read_bytes(), Path(".v.csv.resume")
    cache_path.write_bytes(corrupt(cache_path.read_bytes()))
    read_files.clear()
    for _ in range(2):
        assert diagnose("route", "--out", "v.csv", "--resume").code == 0
    assert (read_files, Path("v.csv").read_bytes()) == (["000.wav", "001.wav"], expected)


@requires_posix
@pytest.mark.parametrize(
    ("failure", "jobs", "code", "message"),
    [
        (CTRL_C, "1", 130, "Run the same command with --resume"),
        (CTRL_C, "2", 130, "Run the same command with --resume"),
        (KILL, "2", -9, ""),
        (FULL_DISK, "1", 1, "Error: v.csv could not be written"),
    ],
    ids=["ctrl_c", "ctrl_c_with_jobs", "kill", "full_disk"],
)
def test_resume_after_interrupt_preserves_existing_output(
    workspace, diagnose, read_files, failure, jobs, code, message
):
    workspace.create_route("route", 6)
    Path("v.csv").write_text("earlier")
    process = run_with_failure(workspace, failure, "route", "--out", "v.csv", "--jobs", jobs)
    assert process.returncode == code
    assert message in process.stderr
    assert "Traceback" not in process.stderr
    assert Path("v.csv").read_text() == "earlier"
    assert diagnose("route", "--out", "v.csv", "--resume").code == 0
    assert read_files == ["004.wav", "005.wav"]
    labels = [row["label"] for row in workspace.read_table("v.csv")]
    assert labels == ["outer_race", "normal", "normal"] * 2


@requires_posix
def test_run_fleet_command_full_disk_leaves_no_partial_table(workspace):
    route = workspace.create_route("route", 4)
    process = run_with_failure(workspace, FULL_DISK, route, "--out", "v.csv")
    assert process.returncode == 1
    assert process.stderr.startswith("Error: v.csv could not be written")
    assert sorted(path.name for path in Path().iterdir()) == [".v.csv.resume", "route"]


def test_run_fleet_command_never_overwrites_input(workspace, diagnose, cli):
    workspace.create_route("site/route", 2)
    Path("site/route/wave.csv").write_text("0.1\n0.2\n")
    rows = [{"file": "000.wav", "baseline": "old.csv"}, {"file": "wave.csv"}]
    workspace.write_manifest("site/route/manifest.csv", rows)
    Path("site/route/old.csv").write_text("0.3\n0.4\n")
    Path("model.csv").write_bytes(workspace.model_path.read_bytes())
    os.link("site/route/wave.csv", "linked.csv")
    contents = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for input_path, out in [
        ("site/route/wave.csv", "site/route/../route/wave.csv"),
        ("site/route/manifest.csv", "site/route/manifest.csv"),
        ("site/route/manifest.csv", "site/route/wave.csv"),
        ("site/route/manifest.csv", "site/route/old.csv"),
        ("site/route/manifest.csv", "linked.csv"),
        ("site", "site/route/manifest.csv"),
        ("site", "model.csv"),
    ]:
        run = cli("diagnose", "model.csv", input_path, "--out", out)
        assert (run.code, "is one of the inputs" in run.err) == (2, True), (input_path, out)
    assert diagnose("site/route/000.wav", "--report", "site/route/000.wav").code == 2
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == contents


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--resume"], 2, "with --out"),
        (["--out", "v.xlsx"], 2, "--out v.xlsx must end in .csv or .parquet"),
        (["--report", "v.pdf"], 2, "--report v.pdf must end in .html"),
        (["--out", "directory.csv"], 2, "is a directory"),
        (["--out", "route/000.wav/v.csv"], 1, "not a writable directory"),
        (["--jobs", 2, "--scheduler", "unused"], 2, "--jobs 2 cannot be combined with --scheduler"),
    ],
)
def test_run_fleet_command_invalid_flags(workspace, diagnose, read_files, arguments, code, message):
    Path("directory.csv").mkdir()
    run = diagnose(workspace.create_route("route", 2), *arguments)
    assert (run.code, run.out, read_files) == (code, "", [])
    assert message in run.err


def test_run_fleet_command_reports_invalid_option_once(workspace, diagnose):
    run = diagnose(workspace.create_route("route", 3), "--fs", -1)
    assert (run.code, run.err.count("--fs must be a positive number")) == (2, 1)


def test_run_fleet_command_empty_directory(diagnose):
    Path("route").mkdir()
    run = diagnose("route")
    assert (run.code, run.err) == (1, "Error: There are no recordings in route.\n")


@pytest.mark.parametrize("out", ["route/v.csv", "route/v.parquet"])
def test_run_fleet_command_ignores_earlier_table_in_directory(workspace, diagnose, out):
    workspace.create_route("route", 2)
    assert diagnose("route", "--out", out) == diagnose("route", "--out", out)


def test_run_fleet_command_keeps_outputs_when_every_input_fails(diagnose):
    for name in ("v.csv", "v.html"):
        Path(name).write_text("earlier")
    assert diagnose("absent.wav", "--out", "v.csv", "--report", "v.html").code == 1
    assert Path("v.csv").read_text() == Path("v.html").read_text() == "earlier"


def test_run_fleet_command_holds_no_documents_without_json(workspace, capsys):
    def summarize(name):
        return Outcome("fine", [{"name": name}], document={"bulk": name * 5000})

    task = Task("Bulk", lambda entry: entry.file, summarize)
    peak_bytes = []
    for count in (100, 100, 600):
        rows = [{"file": f"{index}.wav"} for index in range(count)]
        manifest = workspace.write_manifest("m.csv", rows)
        tracemalloc.start()
        run_fleet_command(task, [manifest], {}, {}, out=Path("v.csv"))
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[2] - peak_bytes[1] < 2_000 * 500
    assert "These are the worst 40 of 600" in capsys.readouterr().out


@requires_posix
def test_run_fleet_command_shows_progress_on_terminal(workspace):
    screen, terminal = os.openpty()
    route = workspace.create_route("route", 3)
    command = ["diagnose", workspace.model_path, route, "--rpm", "1800", "--json"]
    with subprocess.Popen(
        [sys.executable, "-m", "shaftwise", *command],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        output = b""
        while b"3 recordings" not in output and b"Error" not in output:
            output += os.read(screen, 4096)
        assert len(json.load(process.stdout)) == 3
    os.close(screen)
    os.close(terminal)
    assert b"Diagnosis" in output
    assert b"3/3" in output
