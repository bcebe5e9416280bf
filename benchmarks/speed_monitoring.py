"""A history's cost at scale. All recordings are simulated bearings of 1 s at 25.6 kHz.

The peer of `monitor add` is `analyze` on the same files. The peer of `monitor status` is itself,
on a history with as many points and a tenth of the measurements.
"""

import datetime
import itertools
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import soundfile
from timing import Case, Process, create_command

import shaftwise as sw
from shaftwise.io.tables import write_table
from shaftwise.simulate.bearing import bearing

FS, RPM = 25_600, 1800
POINT_COUNT, VISIT_COUNT, NEW_FILE_COUNT = 1000, 200, 100
POINTS_PER_MACHINE = 4
START_TIME = datetime.datetime(2020, 1, 6)


class AddNextVisit(Process):
    """`monitor add`, with the manifest moved a week on before each run, so its rows are new."""

    visits = itertools.count(VISIT_COUNT)

    def __call__(self) -> None:
        self._prepare()
        super().__call__()

    def measure_peak_mb(self) -> float:
        self._prepare()
        return super().measure_peak_mb()

    def _prepare(self) -> None:
        write_visit_manifest(Path(self.arguments[-1]), next(self.visits))


def generate_cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for seed in range(VISIT_COUNT):
            samples = bearing(duration_s=1, seed=seed).samples[0]
            soundfile.write(directory / f"{seed}.wav", samples, FS, subtype="FLOAT")
        small, large = (build_history(directory, count) for count in (20, VISIT_COUNT))
        size = f"{POINT_COUNT:,} points, {POINT_COUNT * VISIT_COUNT:,} measurements"
        manifest = directory / "visit.csv"
        add = AddNextVisit(create_command("monitor", "add", large, manifest).arguments)
        yield Case(
            f"monitor add, {NEW_FILE_COUNT} files",
            size,
            add,
            "analyze",
            create_command("analyze", manifest),
        )
        status, small_status = (
            create_command("monitor", "status", path) for path in (large, small)
        )
        yield Case("monitor status", size, status, "a tenth of the measurements", small_status)
        report = create_command("monitor", "status", large, "--report", directory / "plant.html")
        yield Case("monitor status --report", size, report, rounds=1)


def create_row(point_index: int, visit: int, file: str) -> dict[str, object]:
    return {
        "file": file,
        "machine": f"p-{point_index // POINTS_PER_MACHINE}",
        "point": str(point_index % POINTS_PER_MACHINE),
        "time": START_TIME + datetime.timedelta(weeks=visit),
        "rpm": RPM,
        "unit": "g",
        "bearing": "6205",
    }


def write_visit_manifest(path: Path, visit: int) -> None:
    indices = range(0, POINT_COUNT, POINT_COUNT // NEW_FILE_COUNT)
    rows = [
        create_row(point_index, visit, f"{(count + visit) % VISIT_COUNT}.wav")
        for count, point_index in enumerate(indices)
    ]
    write_table(rows, path)


def build_history(directory: Path, visit_count: int) -> Path:
    """Add one point's measurements, then copy its rows to every other point in SQL."""
    path, manifest = directory / f"{visit_count}.db", directory / "first.csv"
    write_table([create_row(0, visit, f"{visit}.wav") for visit in range(visit_count)], manifest)
    sw.open_history(path).add_recordings(manifest)
    with closing(sqlite3.connect(path)) as connection, connection:

        def copy_rows(table: str, condition: str, **expressions: object) -> None:
            columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(str(expressions.get(column, column)) for column in columns)
            connection.execute(
                f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {condition}"
            )

        for index in range(1, POINT_COUNT):
            row, offset = create_row(index, 0, ""), index * visit_count
            machine, point = repr(row["machine"]), repr(row["point"])
            names = {"machine": machine, "machine_key": machine, "point": point, "point_key": point}
            copy_rows("point", "id = 1", id=index + 1, **names)
            copy_rows("tracker", "point_id = 1", point_id=index + 1)
            copy_rows("measurement", "point_id = 1", id=f"id + {offset}", point_id=index + 1)
            copy_rows(
                "spectrum",
                f"measurement_id <= {visit_count}",
                measurement_id=f"measurement_id + {offset}",
            )
    # The benchmark must not pay for writing its own setup to disk.
    os.sync()
    return path
