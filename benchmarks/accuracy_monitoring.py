"""When the history's alarms are raised on measured runs to failure, and across speeds.

    python benchmarks/accuracy_monitoring.py DATA_DIRECTORY

It also scores a forecast of the time to danger, which the product does not offer, against a
constant guess.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import shaftwise as sw
from shaftwise.cli.terminal import print_table
from shaftwise.monitoring.history.alarms import AlarmTracker
from shaftwise.monitoring.history.evidence import convert_to_db
from shaftwise.monitoring.history.measuring import measure_entry
from shaftwise.monitoring.history.parameters import ALARM_PARAMETERS
from shaftwise.monitoring.history.records import Measurement
from shaftwise.results import Row

HISTORIES = ("ims-2", "ims-1", "femto")
RIG_FAULTS = (
    ("mafaulda", "unbalance"),
    ("mafaulda", "misalignment"),
    ("adi", "imbalance_light"),
    ("adi", "inner_light"),
    ("gearbox", "broken_tooth"),
    ("motor-audio", "unbalance"),
)
MAX_SECONDS_PER_RECORDING = 4
SHUFFLE_COUNT = 100
FORECAST_WINDOW = 12
FORECAST_CONFIDENCE = 0.9


class Forecast(NamedTuple):
    """Times to danger, in units of the point's usual interval between measurements."""

    point: str
    actual: float
    estimate: float
    low: float
    high: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    data_directory = parser.parse_args().data_directory
    rows: list[Row] = []
    forecasts: list[Forecast] = []
    with tempfile.TemporaryDirectory() as directory:
        for name in HISTORIES:
            manifest = data_directory / "histories" / name / "manifest.csv"
            history = sw.open_history(Path(directory, f"{name}.db"))
            history.add_recordings(manifest)
            records = {
                entry.file: int(entry.extra_columns["record"])
                for entry in sw.read_manifest(manifest)
            }
            for names in history.list_points():
                rows.append(summarize_alarms(history.get_measurements(*names), records))
                forecasts += forecast_danger(history.get_trend(*names))
    print_table(rows, title="Runs to failure, by the source's record number")
    print_table(
        (
            score_changing_conditions(data_directory / "rigs" / rig, fault)
            for rig, fault in RIG_FAULTS
        ),
        title=f"\nChanging speed or load, of {SHUFFLE_COUNT} shuffles",
    )
    print_table(score_forecasts(forecasts), title="\nTime to danger")


def summarize_alarms(rows: Sequence[Row], records: dict[str, int]) -> Row:
    alarms = [row for row in rows if row["alarm"] != "none"]
    dangers = [row for row in rows if row["alarm"] == "danger"]
    states = ["none", *(row["alarm"] for row in rows)]
    return {
        "machine": rows[0]["machine"],
        "point": rows[0]["point"],
        "first alarm": records[alarms[0]["file"]] if alarms else None,
        "danger": records[dangers[0]["file"]] if dangers else None,
        "last record": records[rows[-1]["file"]],
        "changes": sum(earlier != later for earlier, later in pairwise(states)),
        "first fault": alarms[0]["fault"] if alarms else None,
        "last fault": rows[-1]["fault"],
    }


def score_changing_conditions(manifest: Path, fault: str) -> Row:
    """Shuffle a rig's normal seconds, append faulty ones, and count the records to the alarm."""
    measurements: dict[str, list[Measurement]] = {"normal": [], fault: []}
    for entry in sw.read_manifest(manifest):
        if entry.label in measurements:
            for start_s in range(min(int(entry.read().duration_s), MAX_SECONDS_PER_RECORDING)):
                options = {**entry.options, "start_s": start_s, "stop_s": start_s + 1}
                measurements[entry.label].append(measure_entry(replace(entry, options=options))[0])
    delays = []
    for seed in range(SHUFFLE_COUNT):
        rng = random.Random(seed)
        normal, faulty = (rng.sample(items, len(items)) for items in measurements.values())
        alarms = [item.alarm != "none" for item in AlarmTracker().replay(normal + faulty, [])]
        delays.append([*alarms, True].index(True) + 1 - len(normal))
    return {
        "rig": manifest.name,
        "fault": fault,
        "normal records": len(measurements["normal"]),
        "false alarms": sum(delay <= 0 for delay in delays),
        "alarms within 3 records": sum(1 <= delay <= 3 for delay in delays),
    }


def forecast_danger(trend: sw.Trend) -> Iterator[Forecast]:
    """Extrapolate the impacts' growth to their danger limit, wherever it is significant."""
    assessments = [item for item in trend.assessments if item.deviations]
    alarms = [item.alarm for item in assessments]
    if "danger" not in alarms:
        return
    times = np.array([item.measurement.time for item in assessments], "datetime64[s]").astype(float)
    times /= np.median(np.diff(times))
    distances_db = np.array(
        [
            max(
                convert_to_db(deviation.value) - deviation.expectation.limit_db
                for deviation in item.deviations
                if deviation.indicator.kind == "impacts"
            )
            - ALARM_PARAMETERS.danger_excess_db
            for item in assessments
        ]
    )
    danger_index = alarms.index("danger")
    for index in range(FORECAST_WINDOW, danger_index):
        window = slice(index + 1 - FORECAST_WINDOW, index + 1)
        slope, level_db, low_slope, high_slope = stats.theilslopes(
            distances_db[window], times[window] - times[index], FORECAST_CONFIDENCE
        )
        if alarms[index] == "attention" and low_slope > 0:
            estimates = (max(-level_db / rate, 1.0) for rate in (slope, high_slope, low_slope))
            actual = times[danger_index] - times[index]
            yield Forecast(f"{trend.machine} {trend.point}", actual, *estimates)


def score_forecasts(forecasts: Sequence[Forecast]) -> list[Row]:
    """Compare the forecasts with a guess. Whatever is calibrated is so on the other points."""
    tail = (1 - FORECAST_CONFIDENCE) / 2
    quantiles = [0.5, tail, 1 - tail]
    guesses, calibrated = [], []
    for forecast in forecasts:
        others = [other for other in forecasts if other.point != forecast.point]
        times = np.quantile([other.actual for other in others], quantiles)
        factors = np.quantile([other.actual / other.estimate for other in others], quantiles)
        guesses.append(Forecast(forecast.point, forecast.actual, *times))
        calibrated.append(Forecast(forecast.point, forecast.actual, *forecast.estimate * factors))
    guess_errors = compute_errors(guesses)
    rows = []
    for method, items in (
        ("exponential trend", forecasts),
        ("the same, calibrated", calibrated),
        ("constant guess", guesses),
    ):
        errors = compute_errors(items)
        coverage = np.mean([item.low <= item.actual <= item.high for item in items])
        rows.append(
            {
                "method": method,
                "points": len(errors),
                "forecasts": len(items),
                "error factor": np.exp(np.mean(np.log(list(errors.values())))),
                "points better than the guess": sum(
                    errors[point] < guess_errors[point] for point in errors
                ),
                "coverage of the 90% interval": coverage,
                "median high over low": np.median([item.high / item.low for item in items]),
            }
        )
    return rows


def compute_errors(forecasts: Sequence[Forecast]) -> dict[str, float]:
    """Return each point's median factor between the estimate and the actual time."""
    factors: dict[str, list[float]] = {}
    for item in forecasts:
        ratio = item.estimate / item.actual
        factors.setdefault(item.point, []).append(max(ratio, 1 / ratio))
    return {point: float(np.median(values)) for point, values in factors.items()}


if __name__ == "__main__":
    main()
