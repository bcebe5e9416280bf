import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings
from scipy import constants, signal

from shaftwise.cli.main import main
from shaftwise.recording import Recording

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

MEASURED_DATA_DIRECTORY = Path(
    os.environ.get("SHAFTWISE_DATA", Path(__file__).parents[2] / "shared" / "data")
)
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
SCRIPTS_MARKER, SCRIPTS_LINE_NUMBER = b'<script type="application/json" id="shared">', 50_000
ALL_DRAWN = """() => [...document.querySelectorAll('.chart:not(.drawn)')]
    .every(chart => chart.closest('details:not([open])'))"""
EMPTY_CHARTS = """() => [...document.querySelectorAll('.chart.drawn')]
    .filter(chart => !chart.querySelector('.main-svg') || !chart.data.length).length"""


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def measured():
    """The directory of measured recordings, which may not be redistributed."""
    if not MEASURED_DATA_DIRECTORY.is_dir():
        pytest.skip("the measured recordings are absent; set SHAFTWISE_DATA to their directory")
    return MEASURED_DATA_DIRECTORY


@pytest.fixture(scope="session")
def cli():
    """Run the command line in this process."""

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as exit_info,
        ):
            main([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def wait_until():
    """Return a function that polls a condition until it holds or times out."""

    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "the condition timed out"
            time.sleep(0.05)

    return wait


@pytest.fixture(scope="session")
def start_dask(tmp_path_factory, wait_until):
    """Return a context that runs a Dask scheduler and workers on loopback, in their own directory.

    It yields the scheduler's address and its process.
    """
    distributed = pytest.importorskip("distributed")

    @contextlib.contextmanager
    def start(workers):
        directory = tmp_path_factory.mktemp("dask")
        scheduler_file = directory / "scheduler.json"
        common_options = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes = []

        def launch(*arguments):
            command = [sys.executable, "-m", "dask", *map(str, arguments), *common_options]
            with (directory / "log").open("a") as log:
                processes.append(subprocess.Popen(command, cwd=directory, stdout=log, stderr=log))

        try:
            launch("scheduler", "--port", 0, "--scheduler-file", scheduler_file)
            wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
            address = json.loads(scheduler_file.read_text())["address"]
            if workers:
                launch("worker", address, "--nworkers", workers, "--nthreads", 1)
                with distributed.Client(address, set_as_default=False) as client:
                    client.wait_for_workers(workers, timeout=120)
            yield address, processes[0]
        finally:
            for process in reversed(processes):
                process.terminate()
                process.wait(60)

    return start


@pytest.fixture(scope="session")
def scheduler(start_dask):
    """The address of a cluster with two workers, which are restarted when they die."""
    with start_dask(workers=2) as (address, _):
        yield address


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, with software WebGL for figures in three dimensions."""
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    if executable is None:
        pytest.skip("no chromium is on PATH, so reports cannot be opened")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=executable, args=["--enable-unsafe-swiftshader"]
        )
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def _report_page(browser):
    """One page for every report, since a new renderer takes 3 s to start and to compile plotly."""
    return browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)


@pytest.fixture
def open_report(_report_page, request, tmp_path_factory):
    """Open a report and return its playwright page, once it has passed the checks for all reports.

    They are: no console error or dialog, no request, and every figure drawn. `unfold` is how many
    folded sections to open first. Set SHAFTWISE_SCREENSHOTS to a directory to get screenshots.
    Each call replaces the report of the previous one.
    """
    page, errors = _report_page, []
    copy_path = tmp_path_factory.getbasetemp() / "opened_report.html"
    local = (copy_path.as_uri(), "data:", "blob:")
    listeners = {
        "console": lambda line: line.type == "error" and errors.append(line.text),
        "pageerror": lambda error: errors.append(str(error)),
        "dialog": lambda dialog: (errors.append(dialog.message), dialog.dismiss()),
        "request": lambda call: call.url.startswith(local) or errors.append(call.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_page(path, *, unfold=12):
        # V8 reuses the compiled plotly only at the same URL and line number.
        body, marker, scripts = Path(path).read_bytes().partition(SCRIPTS_MARKER)
        padding = b"\n" * (SCRIPTS_LINE_NUMBER - body.count(b"\n"))
        copy_path.write_bytes(body + padding + marker + scripts)
        page.goto(copy_path.as_uri(), timeout=120_000)
        page.eval_on_selector_all(
            "details",
            "(sections, count) => sections.slice(0, count).forEach(section => section.open = true)",
            unfold,
        )
        try:
            page.wait_for_function(ALL_DRAWN, timeout=120_000)
        finally:
            assert errors == []
        assert page.evaluate(EMPTY_CHARTS) == 0
        if directory := os.environ.get("SHAFTWISE_SCREENSHOTS"):
            page.screenshot(path=Path(directory, f"{request.node.name}.png"), full_page=True)
        return page

    yield open_page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert errors == []


@pytest.fixture(scope="session")
def synthesize_casing():
    """Return a function that synthesises an accelerometer's recording, in g, from velocity lines.

    The lines map hertz to mm/s RMS. They lie on noise that has one structural resonance.
    """

    def synthesize(lines, *, rpm=1482, duration_s=2, fs=8192, noise_g=0.002, seed=0):
        rng = np.random.default_rng(seed)
        times = np.arange(round(duration_s * fs)) / fs
        white = rng.standard_normal(len(times))
        samples = noise_g * (white + 2 * signal.lfilter(*signal.iirpeak(0.6, 5), white))
        for hz, velocity in lines.items():
            peak_g = velocity * 1e-3 * np.sqrt(2) * 2 * np.pi * hz / constants.g
            samples += peak_g * np.sin(2 * np.pi * hz * times + rng.uniform(0, 2 * np.pi))
        return Recording(samples, fs, rpm=rpm, units="g")

    return synthesize
