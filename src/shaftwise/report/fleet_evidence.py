"""The evidence for the most urgent inputs of a fleet report, rendered where they are computed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

from shaftwise.monitoring.result import FleetResult
from shaftwise.monitoring.runner import Progress, execute_entries
from shaftwise.monitoring.task import Task, convert_exception
from shaftwise.options.run import RunOptions
from shaftwise.report.page import Block, Text, render_blocks

MAX_EVIDENCE_COUNT = 40


def get_inline_evidence_renderer(task: Task[Any], input_count: int) -> Callable[[Any], str] | None:
    """Return the `create_attachment` of `run_task`, if the report has evidence for every input."""
    return _get_renderer(task, input_count) if input_count <= MAX_EVIDENCE_COUNT else None


def collect_evidence(
    fleet: FleetResult, progress: Progress | None, **run_options: Unpack[RunOptions]
) -> dict[int, str]:
    """Return the evidence as HTML by input index, recomputing the inputs that have none yet."""
    evidence = dict(fleet.attachments)
    ranking = [result for result in fleet.get_ranking() if result.outcome.status != "failed"]
    missing = [result for result in ranking[:MAX_EVIDENCE_COUNT] if result.index not in evidence]
    executions = execute_entries(
        fleet.task,
        [result.entry for result in missing],
        _get_renderer(fleet.task, len(fleet.results)),
        working_directory=fleet.working_directory,
        **run_options,
    )
    for done_count, (result, (_, html)) in enumerate(zip(missing, executions, strict=True), 1):
        if html is not None:
            evidence[result.index] = html
        if progress:
            progress("Evidence", done_count, len(missing))
    return evidence


def _get_renderer(task: Task[Any], input_count: int) -> Callable[[Any], str]:
    # With several inputs, the evidence is nested in the input's section and in "Evidence".
    return partial(_render_evidence, task.title, 0 if input_count == 1 else 2)


def _render_evidence(task_title: str, depth: int, computed: Any) -> str:
    try:
        return render_blocks(_build_evidence(task_title, computed), depth=depth).html
    except Exception as exception:
        error = convert_exception(exception, "Drawing the evidence")
        return render_blocks([Text(f"No figures: {error}", "muted")]).html


def _build_evidence(task_title: str, computed: Any) -> Sequence[Block]:
    # Each module is imported on demand, because it imports its computation.
    match task_title:
        case "Analysis":
            from shaftwise.report import analysis

            return analysis.build_evidence(computed)
        case "Diagnosis":
            from shaftwise.report import verdict

            return verdict.build_evidence(computed)
        case "Portrait":
            from shaftwise.report import portrait

            return portrait.build_evidence(computed)
    return []
