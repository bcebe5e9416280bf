"""Many files, long files and their reports. All recordings are simulated bearings at 25.6 kHz.

In the rows for --jobs and --scheduler the peer is shaftwise itself, so "times as fast" is the
ratio of throughputs. They need two idle cores. The 10,000 files are hard links to 30 recordings.
"""

import datetime
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from timing import Case, create_command

import shaftwise as sw
from shaftwise.io.tables import write_table
from shaftwise.simulate.bearing import bearing

FS, RPM = 25_600, 1800
FAULTS = ("normal", "outer_race", "inner_race")
FILE_COUNT = 10_000
POINT_COUNT, VISIT_COUNT = 4, 10


def generate_cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        model_path = directory / "pump.model"
        labels = FAULTS * 3
        recordings = [bearing(fault, seed=seed) for seed, fault in enumerate(labels)]
        sw.train(recordings, labels).save(model_path)
        yield from iterate_fleet_cases(directory, model_path)
        yield from iterate_long_recording_cases(directory, model_path)
        yield from iterate_page_cases(directory)


def iterate_fleet_cases(directory: Path, model_path: Path) -> Iterator[Case]:
    from distributed import LocalCluster

    diagnose = ["diagnose", model_path, write_route(directory), "--out", directory / "verdicts.csv"]
    size, two_jobs = f"{FILE_COUNT:,} files of 1 s", create_command(*diagnose, "--jobs", 2)
    yield Case("diagnose --jobs 2", size, two_jobs, "one job", create_command(*diagnose), rounds=2)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        on_dask = create_command(*diagnose, "--scheduler", cluster.scheduler_address)
        yield Case("diagnose on two Dask workers", size, on_dask, "two jobs", two_jobs, rounds=2)
    resume_command = create_command(*diagnose, "--resume", "--report", directory / "route.html")
    yield Case("diagnose --resume --report, nothing changed", size, resume_command, rounds=2)


def write_route(directory: Path) -> Path:
    """Write a manifest in which each of a machine's points has been visited several times."""
    pool = [directory / f"pool-{index}.wav" for index in range(30)]
    for seed, path in enumerate(pool):
        recording = bearing(FAULTS[seed % 3], duration_s=1, seed=100 + seed)
        soundfile.write(path, recording.samples[0], FS, subtype="FLOAT")
    rows = []
    for index in range(FILE_COUNT):
        os.link(pool[index % 29], directory / f"{index}.wav")
        rows.append(
            {
                "file": f"{index}.wav",
                "machine": f"P-{index // (POINT_COUNT * VISIT_COUNT)}",
                "point": f"bearing {index // VISIT_COUNT % POINT_COUNT}",
                "time": datetime.date(2025, 1, 6) + datetime.timedelta(weeks=index % VISIT_COUNT),
                "rpm": RPM,
                "unit": "g",
            }
        )
    write_table(rows, directory / "route.csv")
    return directory / "route.csv"


def iterate_long_recording_cases(directory: Path, model_path: Path) -> Iterator[Case]:
    path, segment = directory / "long.wav", bearing(duration_s=10, seed=200).samples[0]
    for minutes in (6, 60):
        with soundfile.SoundFile(path, "w", FS, 1, "FLOAT") as file:
            for _ in range(6 * minutes):
                file.write(segment)
        run = create_command(
            "diagnose", model_path, path, "--rpm", RPM, "--report", directory / "long.html"
        )
        yield Case("diagnose --report", f"one file of {minutes} min", run, rounds=1)


def iterate_page_cases(directory: Path) -> Iterator[Case]:
    from shaftwise.plot.style import create_figure, downsample_trace
    from shaftwise.report.page import Page, write_page

    for seconds in (60, 600):
        time_s = np.arange(seconds * FS) / FS
        trace = np.random.default_rng(0).standard_normal(len(time_s), "float32")

        def write_waveform_page(time_s: np.ndarray = time_s, trace: np.ndarray = trace) -> None:
            x, y = downsample_trace(time_s, trace)
            write_page(
                Page("Waveform", "", [create_figure().add_scatter(x=x, y=y)]),
                directory / "waveform.html",
            )

        yield Case("a waveform's page", f"{seconds} s", write_waveform_page)
