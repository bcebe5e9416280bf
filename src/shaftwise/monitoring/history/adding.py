"""Analysing the inputs that a history lacks, and storing the results as they arrive."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Unpack

from shaftwise.batch import validate_run_options
from shaftwise.diagnostics import format_diagnostics
from shaftwise.errors import ShaftwiseError, collect_warnings, warn
from shaftwise.formatting import to_builtin
from shaftwise.io.entry import Entry
from shaftwise.monitoring.fleet import select_entry_options
from shaftwise.monitoring.history.identity import assign_location, identify_measurement
from shaftwise.monitoring.history.measuring import Measured, create_measuring_task
from shaftwise.monitoring.history.store import Addition, MeasurementKey, Store
from shaftwise.monitoring.ranking import InputResult
from shaftwise.monitoring.result import FleetResult
from shaftwise.monitoring.runner import (
    Inputs,
    Progress,
    collect_entries,
    execute_entries,
    is_same_path,
    list_input_paths,
)
from shaftwise.monitoring.task import Outcome, create_failed_outcome
from shaftwise.options.run import RunOptions
from shaftwise.options.spec import select_options

# A commit waits for the disk for about as long as a short recording takes to analyse.
COMMIT_INTERVAL_S = 0.25


def collect_history_entries(
    history_path: Path,
    inputs: Inputs,
    machine: str | None,
    point: str | None,
    options: Mapping[str, Any],
) -> tuple[list[Entry], dict[str, Any]]:
    """Validate `FleetOptions`. Return the entries, each with a machine, and the run options."""
    entry_options = select_entry_options(options, None, function_name="add_recordings")
    run_options = select_options(options, RunOptions)
    validate_run_options(**run_options)
    input_paths = list_input_paths(inputs)
    entries = collect_entries(create_measuring_task(), input_paths, entry_options)
    directories = [path for path in input_paths if os.path.isdir(path)]  # noqa: PTH112
    with collect_warnings() as diagnostics:
        entries = [
            assign_location(entry, directories, machine, point)
            for entry in entries
            if not is_same_path(entry.path, history_path)
        ]
    for diagnostic in diagnostics[:1]:
        warn(diagnostic)
    return entries, run_options


def add_entries(
    store: Store,
    entries: Sequence[Entry],
    *,
    default_time: datetime | None = None,
    progress: Progress | None = None,
    **run_options: Unpack[RunOptions],
) -> FleetResult:
    """Add the entries, each of which has a machine. Return an outcome for each."""
    task = create_measuring_task()
    inputs = []
    for entry in entries:
        inputs.append(_identify_input(entry, default_time, store))
        if progress:
            progress("Checking", len(inputs), len(entries))
    # Of identical inputs only the first is analysed.
    pending: dict[tuple[object, ...], _Input] = {}
    for item in inputs:
        if item.is_new:
            pending.setdefault(item.identity, item)
    # In time order, each measurement advances its point's alarm without a replay.
    queue = sorted(pending.values(), key=lambda item: item.key or ())
    executions = execute_entries(task, [item.entry for item in queue], _keep_result, **run_options)
    with _open_writer(store) as write_addition:
        for count, (item, (outcome, measured)) in enumerate(zip(queue, executions, strict=True), 1):
            item.outcome = replace(outcome, warnings=[*item.outcome.warnings, *outcome.warnings])
            if measured and item.key:
                measurement = replace(measured[0], content_hash=item.key.content_hash)
                write_addition(Addition(*item.location, item.key, measurement, measured[1]))
            if progress:
                progress(task.title, count, len(queue))
    store.update_alarms()
    results = [
        InputResult(index, item.entry, _get_outcome(item, pending.get(item.identity), store))
        for index, item in enumerate(inputs)
    ]
    return FleetResult(task, results)


@dataclass
class _Input:
    """An entry on its way into the history. Without a key, it could not be identified."""

    entry: Entry
    outcome: Outcome
    key: MeasurementKey | None = None
    is_new: bool = False

    @property
    def location(self) -> tuple[str, str]:
        return self.entry.machine or "", self.entry.point or ""

    @property
    def identity(self) -> tuple[object, ...]:
        return (*self.location, self.key)


def _identify_input(entry: Entry, default_time: datetime | None, store: Store) -> _Input:
    with collect_warnings() as diagnostics:
        try:
            key, is_stored = identify_measurement(entry, default_time, store)
        except ShaftwiseError as error:
            return _Input(entry, create_failed_outcome(error))
    outcome = Outcome("", [], warnings=to_builtin(format_diagnostics(diagnostics)))
    return _Input(replace(entry, time=key.time), outcome, key, is_new=not is_stored)


@contextmanager
def _open_writer(store: Store) -> Iterator[Callable[[Addition], None]]:
    """Yield a function that stores measurements, committing fast ones in groups."""
    group: list[Addition] = []
    commit_time = -math.inf

    def commit_group() -> None:
        nonlocal group, commit_time
        additions, group = group, []
        if additions:
            store.add_measurements(additions)
        commit_time = time.monotonic()

    def write_addition(addition: Addition) -> None:
        group.append(addition)
        if time.monotonic() - commit_time >= COMMIT_INTERVAL_S:
            commit_group()

    try:
        yield write_addition
    finally:
        commit_group()


def _get_outcome(item: _Input, analyzed: _Input | None, store: Store) -> Outcome:
    """Return an input's outcome. `analyzed` is the input that was analysed for it, if any."""
    outcome = (analyzed or item).outcome
    if outcome.status == "failed" or not item.key:
        return outcome
    if not (stored := store.get_measurement(*item.location, item.key)):
        return outcome
    measurement = stored.measurement
    fault = stored.alarm_fault or measurement.fault
    return replace(
        outcome,
        summary=measurement.status,
        rows=[{"added": item is analyzed, "alarm": stored.alarm, "fault": fault}],
        status=measurement.status,
        severity=measurement.severity,
    )


def _keep_result(measured: Measured) -> Measured:
    return measured
