"""The computation that a fleet run applies to one input. A failure affects that input only."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shaftwise.diagnostics import Message
from shaftwise.errors import ShaftwiseError, UsageError, collect_warnings
from shaftwise.formatting import to_builtin
from shaftwise.io.entry import Entry
from shaftwise.results import Row
from shaftwise.status import Status

INPUT_CRASHED_WORKER = Message(
    "input_crashed_worker",
    "{file} crashed the worker process, also when retried alone. The file may be corrupt or too "
    "large for memory. Export it again, or select a part with `start_s` and `stop_s`.",
)
INPUT_OUT_OF_MEMORY = Message(
    "input_out_of_memory",
    "{file} does not fit in memory. Select a part with `start_s` and `stop_s`.",
)
INTERNAL_ERROR = Message(
    "internal_error",
    "{file} caused an unexpected {type}: {message}. This is a bug in shaftwise; please report it.",
)


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result for one input, in JSON-compatible values.

    Attributes:
        summary: The result in a few words, such as "outer race" or "no finding".
        rows: One or more table rows, without the columns that `FleetResult.rows` adds.
        status: The result's own status.
        severity: Ranks the inputs of one status, largest first.
        note: One more sentence, such as the evidence or the reason for uncertainty.
        level_rms: The overall level that is trended.
        unit: The unit of `level_rms`.
        alert_level: The alert limit that the trend shows, in `unit`.
        danger_level: The danger limit that the trend shows, in `unit`.
        document: The input's JSON object, if it is not the first of `rows`.
        display_rows: The rows for the terminal, if they are not `summary` and `note`.
        warnings: What was assumed or repaired while the input was processed.
        error: Why the input failed, or "".
        error_code: The code of `error`, if it has one.
        is_usage_error: Whether an option, and not the file, caused `error`.
    """

    summary: str
    rows: Sequence[Row]
    status: Status = "done"
    severity: float = 0.0
    note: str = ""
    level_rms: float | None = None
    unit: str | None = None
    alert_level: float | None = None
    danger_level: float | None = None
    document: Row | None = field(default=None, repr=False)
    display_rows: Sequence[Row] | None = field(default=None, repr=False)
    warnings: Sequence[str] = ()
    error: str = ""
    error_code: str | None = None
    is_usage_error: bool = False

    def to_dict(self) -> Row:
        """Return the fields, as `Outcome(**fields)` takes them."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


@dataclass(frozen=True)
class Task[Computed]:
    """What a fleet run does with each input. Use module-level functions, or partials of them.

    Attributes:
        title: The kind of result, such as "Diagnosis".
        compute: Computes an entry's result. Raises `ShaftwiseError` on invalid input.
        summarize: Converts that result to an `Outcome`.
        settings: Every option that affects a result and is not in the entries, for the report and
            the resume cache. A `Path` among them counts as an input.
        empty_row: The columns of a failed input's row, so that every table has the same columns.
    """

    title: str
    compute: Callable[[Entry], Computed]
    summarize: Callable[[Computed], Outcome]
    settings: Mapping[str, Any] = field(default_factory=dict)
    empty_row: Row = field(default_factory=dict)

    def get_input_paths(self) -> list[Path]:
        """Return the files that `settings` names, such as a model."""
        return [value for value in self.settings.values() if isinstance(value, Path)]


def execute_task[Computed, Attachment](
    task: Task[Computed],
    working_directory: Path,
    create_attachment: Callable[[Computed], Attachment] | None,
    entry: Entry,
) -> tuple[Outcome, Attachment | None]:
    """Apply a task to one entry, in any process.

    Args:
        task: The task.
        working_directory: The directory that the entry's paths are relative to.
        create_attachment: Derives more from the computed result, such as a report's evidence.
        entry: The input.

    Returns:
        The outcome, whose status is "failed" after any exception, and the attachment.
    """
    is_local = Path.cwd() == working_directory
    resolved_entry = entry if is_local else entry.resolve_paths(working_directory)

    def restore_relative_paths(message: object) -> str:
        text = str(message)
        paths = zip(resolved_entry.get_input_paths(), entry.get_input_paths(), strict=True)
        for resolved_path, given_path in paths:
            text = text.replace(str(resolved_path), str(given_path))
        return text

    attachment = None
    with collect_warnings() as diagnostics:
        try:
            computed = task.compute(resolved_entry)
            outcome = task.summarize(computed)
            attachment = create_attachment(computed) if create_attachment else None
        except Exception as exception:
            outcome = create_failed_outcome(convert_exception(exception, entry.file))
    outcome = replace(
        outcome,
        warnings=list(dict.fromkeys(map(restore_relative_paths, diagnostics))),
        error=outcome.error and restore_relative_paths(outcome.error),
    )
    # The same conversion for computed and cached outcomes keeps a resumed run's output identical.
    fields = to_builtin(outcome.to_dict()) | {"severity": float(outcome.severity)}
    return Outcome(**fields), attachment


def handle_worker_crash(entry: Entry) -> tuple[Outcome, None]:
    """Return what `execute_task` would for an entry that crashes its worker process."""
    error = ShaftwiseError(INPUT_CRASHED_WORKER(file=to_builtin(entry.file)))
    return create_failed_outcome(error), None


def convert_exception(exception: Exception, file: str) -> ShaftwiseError:
    """Return the error to report for any exception that processing `file` raised."""
    if isinstance(exception, ShaftwiseError):
        return exception
    if isinstance(exception, MemoryError):
        return ShaftwiseError(INPUT_OUT_OF_MEMORY(file=file))
    return ShaftwiseError(
        INTERNAL_ERROR(file=file, type=type(exception).__name__, message=str(exception))
    )


def create_failed_outcome(error: ShaftwiseError) -> Outcome:
    """Create the outcome of an input that raised `error`."""
    return Outcome(
        "failed",
        [],
        "failed",
        error=str(error),
        error_code=error.code,
        is_usage_error=isinstance(error, UsageError),
    )
