"""The outputs that every command over many inputs offers: terminal, JSON, table and report."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from shaftwise.cli.terminal import (
    print_json,
    print_stderr,
    print_stdout,
    print_table,
    show_progress,
)
from shaftwise.monitoring.ranking import InputResult, format_status_counts
from shaftwise.monitoring.result import FleetResult
from shaftwise.monitoring.runner import collect_entries, may_replace_output, run_task
from shaftwise.monitoring.task import Task
from shaftwise.options.run import RunOptions
from shaftwise.results import Row

# The terminal lists this many errors and warnings, and inputs if a table has all of them.
MAX_PRINTED_COUNT = 40


def run_fleet_command(
    task: Task[Any],
    inputs: Sequence[Path],
    options: Mapping[str, Any],
    run_options: RunOptions,
    *,
    resume: bool = False,
    as_json: bool = False,
    out: Path | None = None,
    report: Path | None = None,
    print_details: Callable[[FleetResult], None] | None = None,
) -> None:
    """Run a task on each input, print and write the results, and exit with 1 if any failed.

    Args:
        task: The task.
        inputs: Recordings, directories and manifests.
        options: The keywords of `collect_inputs`, which apply where a manifest's row has no value.
        run_options: `jobs` or `scheduler`.
        resume: The value of --resume.
        as_json: The value of --json.
        out: The value of --out.
        report: The value of --report.
        print_details: Prints more after the table of results. It is not called for --json.
    """
    entries = collect_entries(task, inputs, options, out=out, report=report)
    create_attachment = None
    if report:
        from shaftwise.report.fleet_evidence import get_inline_evidence_renderer

        create_attachment = get_inline_evidence_renderer(task, len(entries))
    is_first_update = True

    def report_progress(stage: str, done_count: int, total_count: int) -> None:
        nonlocal is_first_update
        if is_first_update and done_count:
            remaining_count = total_count - done_count
            print_stderr(f"Resuming: {done_count:,} already done, {remaining_count:,} to do.")
        is_first_update = False
        update_progress(stage, done_count, total_count)

    existing_outputs = [path for path in (out, report) if path and path.exists()]
    try:
        with show_progress(task.title, len(entries)) as update_progress:
            fleet = run_task(
                task,
                entries,
                settings={"inputs": inputs, **options},
                out=out,
                resume=resume,
                keep_documents=as_json or print_details is not None,
                create_attachment=create_attachment,
                progress=report_progress,
                **run_options,
            )
        print_problems(fleet.results)
        if report and may_replace_output(fleet, report):
            from shaftwise.report.fleet import write_fleet_report

            with show_progress("Evidence") as update_progress:
                write_fleet_report(fleet, report, progress=update_progress, **run_options)
    except KeyboardInterrupt:
        remedy = " Run the same command with --resume to continue." if out else ""
        print_stderr(f"Interrupted.{remedy}")
        raise
    for path in existing_outputs:
        if not may_replace_output(fleet, path):
            print_stderr(f"Every input failed, so {path} is unchanged.")
    _print_results(fleet, as_json=as_json, has_table=out is not None)
    if print_details and not as_json:
        print_details(fleet)
    exit_on_failure(fleet.results)


def print_problems(results: Sequence[InputResult]) -> None:
    """Print the first distinct errors and warnings to stderr."""
    outcomes = [result.outcome for result in results]
    for kind, messages in (
        ("Error", dict.fromkeys(outcome.error for outcome in outcomes if outcome.error)),
        ("Warning", dict.fromkeys(text for outcome in outcomes for text in outcome.warnings)),
    ):
        for message in list(messages)[:MAX_PRINTED_COUNT]:
            print_stderr(f"{kind}: {message}")
        if len(messages) > MAX_PRINTED_COUNT:
            omitted_count = len(messages) - MAX_PRINTED_COUNT
            print_stderr(f"{omitted_count:,} more {kind.lower()}s are in --out and --json.")


def exit_on_failure(results: Sequence[InputResult]) -> None:
    """Exit with 2 if every input failed on an invalid option, and with 1 if any input failed."""
    if any(result.outcome.status == "failed" for result in results):
        sys.exit(2 if all(result.outcome.is_usage_error for result in results) else 1)


def _print_results(fleet: FleetResult, *, as_json: bool, has_table: bool) -> None:
    counts, input_count = fleet.count_statuses(), len(fleet.results)
    if as_json:
        print_json(fleet.iterate_documents())
    elif counts["failed"] < input_count:
        is_truncated = has_table and input_count > MAX_PRINTED_COUNT
        results = fleet.get_ranking()[:MAX_PRINTED_COUNT] if is_truncated else fleet.results
        print_table(_iterate_display_rows(results))
        if is_truncated:
            print_stdout(
                f"These are the worst {len(results)} of {input_count:,}; --out has them all."
            )
    if input_count > 1:
        print_stderr(f"{input_count:,} recordings: {format_status_counts(counts)}.")


def _iterate_display_rows(results: Iterable[InputResult]) -> Iterator[Row]:
    for result in results:
        outcome = result.outcome
        rows = outcome.display_rows or [{"result": outcome.summary, "note": outcome.note}]
        yield {"file": result.entry.file} | rows[0]
        yield from rows[1:]
