"""Running a task over any number of inputs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from shaftwise import batch
from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError, UsageError
from shaftwise.files import PathLike
from shaftwise.io.entry import Entry
from shaftwise.io.manifest import collect_inputs
from shaftwise.io.tables import write_table
from shaftwise.monitoring.outputs import check_outputs, is_result_table
from shaftwise.monitoring.ranking import InputResult
from shaftwise.monitoring.result import FleetResult
from shaftwise.monitoring.resume_cache import open_resume_cache
from shaftwise.monitoring.task import Outcome, Task, execute_task, handle_worker_crash
from shaftwise.options.run import RunOptions

type Inputs = PathLike | Iterable[PathLike]
type Progress = Callable[[str, int, int], None]
"""Receives the name of a stage, the number of inputs that are done, and their total."""

NO_RECORDINGS = Message("no_recordings", "There are no recordings in {inputs}.")
RESUME_WITHOUT_TABLE = Message(
    "resume_without_table", "`resume` continues a table. Name that table with `out`."
)


def list_input_paths(inputs: Inputs) -> list[Path]:
    """Return one path or several as a list."""
    return [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))


def collect_entries(
    task: Task[Any],
    inputs: Sequence[Path],
    options: Mapping[str, Any],
    *,
    out: Path | None = None,
    report: Path | None = None,
) -> list[Entry]:
    """Expand the inputs to entries, and check that no output would overwrite one of their files.

    Args:
        task: The task, whose settings may name more input files.
        inputs: Recordings, directories and manifests.
        options: Read and machine options for the entries whose manifest row lacks them.
        out: The path of the table that will be written.
        report: The path of the report that will be written.

    Raises:
        ReadError: A manifest is invalid, or there is no recording.
        UsageError: An option or an output path is invalid.
    """
    entries = collect_inputs(inputs, **options)
    if out and is_result_table(out):
        # In a directory of recordings, the previous run's Parquet table looks like one of them.
        entries = [entry for entry in entries if not is_same_path(entry.path, out)]
    entry_paths = (path for entry in entries for path in entry.get_input_paths())
    check_outputs([*inputs, *task.get_input_paths(), *entry_paths], out=out, report=report)
    if not entries:
        raise ReadError(NO_RECORDINGS(inputs=[str(path) for path in inputs]))
    return entries


def run_task[Computed](
    task: Task[Computed],
    entries: Sequence[Entry],
    *,
    settings: Mapping[str, Any] | None = None,
    out: Path | None = None,
    resume: bool = False,
    keep_documents: bool = True,
    create_attachment: Callable[[Computed], Any] | None = None,
    progress: Progress | None = None,
    **run_options: Unpack[RunOptions],
) -> FleetResult:
    """Apply a task to each entry. An entry that fails becomes a row with the status "failed".

    Args:
        task: The task.
        entries: The inputs, from `collect_entries`.
        settings: The inputs and options, for the report.
        out: A .csv or .parquet table to write. An existing one is kept if every entry fails.
        resume: Whether to reuse the outcomes of an earlier run with the same `out`.
        keep_documents: Whether to keep each outcome's JSON document, which is most of its memory.
        create_attachment: Runs beside the task on each result that is computed.
        progress: Called before the first entry, and after each entry that is computed.
        run_options: `jobs` or `scheduler`.

    Raises:
        UsageError: `resume` is set without `out`, or a run option is invalid.
        WriteError: The table or its resume cache cannot be written.
    """
    batch.validate_run_options(**run_options)
    if resume and out is None:
        raise UsageError(RESUME_WITHOUT_TABLE())
    results: dict[int, InputResult] = {}
    attachments: dict[int, Any] = {}

    def add_result(index: int, outcome: Outcome) -> None:
        outcome = outcome if keep_documents else replace(outcome, document=None)
        results[index] = InputResult(index, entries[index], outcome)

    with open_resume_cache(out, task, resume=resume) if out else nullcontext() as cache:
        keys = [cache.compute_key(entry) for entry in entries] if cache else []
        for index, key in enumerate(keys if resume else ()):
            if cache and (cached_outcome := cache.get_outcome(key)):
                add_result(index, cached_outcome)
        pending = [index for index in range(len(entries)) if index not in results]
        if progress:
            progress(task.title, len(results), len(entries))
        pending_entries = [entries[index] for index in pending]
        executions = execute_entries(task, pending_entries, create_attachment, **run_options)
        for index, (outcome, attachment) in zip(pending, executions, strict=True):
            if cache:
                cache.store_outcome(keys[index], outcome)
            add_result(index, outcome)
            if attachment is not None:
                attachments[index] = attachment
            if progress:
                progress(task.title, len(results), len(entries))
    fleet = FleetResult(
        task,
        [results[index] for index in range(len(entries))],
        {**task.settings, **(settings or {})},
        attachments=attachments,
    )
    if out and may_replace_output(fleet, out):
        write_table(fleet.iterate_rows(), out, columns=fleet.columns)
    return fleet


def execute_entries[Computed, Attachment](
    task: Task[Computed],
    entries: Sequence[Entry],
    create_attachment: Callable[[Computed], Attachment] | None,
    *,
    working_directory: Path | None = None,
    **run_options: Unpack[RunOptions],
) -> Iterator[tuple[Outcome, Attachment | None]]:
    """Yield the value of `execute_task` for each entry, computed wherever `run_options` say."""
    if not entries:
        return iter(())
    return batch.run(
        partial(execute_task, task, working_directory or Path.cwd(), create_attachment),
        entries,
        jobs=min(run_options.get("jobs", 1), len(entries)),
        scheduler=run_options.get("scheduler"),
        on_worker_crash=handle_worker_crash,
    )


def may_replace_output(fleet: FleetResult, path: Path) -> bool:
    """Return False if `path` exists and every input failed, so the earlier output is kept."""
    return not path.exists() or any(result.outcome.status != "failed" for result in fleet.results)


def is_same_path(path: Path, other_path: Path) -> bool:
    """Return whether two paths with the same final name are one file."""
    return path.name == other_path.name and path.resolve() == other_path.resolve()
