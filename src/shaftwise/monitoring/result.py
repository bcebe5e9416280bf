"""The result of a task over any number of inputs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from shaftwise.formatting import get_columns, to_builtin
from shaftwise.monitoring.level_trends import LevelTrend, compute_level_trends
from shaftwise.monitoring.ranking import InputResult, select_current_results
from shaftwise.monitoring.task import Task
from shaftwise.results import Row
from shaftwise.status import Status

_LOCATION_COLUMNS = ("machine", "point", "time")
_STATUS_COLUMNS = ("status", "warnings", "error")


@dataclass(frozen=True, repr=False)
class FleetResult:
    """The outcome of each input of a run.

    Attributes:
        task: What was computed.
        results: Each input's entry and outcome, in the order of the inputs.
        settings: The inputs and options of the run.
        working_directory: The directory that the entries' paths are relative to.
        attachments: What `run_task`'s `create_attachment` returned, by input index.
    """

    task: Task[Any]
    results: Sequence[InputResult]
    settings: Mapping[str, Any] = field(default_factory=dict)
    working_directory: Path = field(default_factory=Path.cwd)
    attachments: Mapping[int, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"FleetResult({self.task.title!r}, {dict(self.count_statuses())})"

    @cached_property
    def columns(self) -> list[str]:
        """The columns of `rows`, in order."""
        task_columns = get_columns(row for result in self.results for row in result.outcome.rows)
        names = ["file", *self._location_columns, *task_columns, *self.task.empty_row]
        return list(dict.fromkeys([*names, *_STATUS_COLUMNS]))

    def rows(self) -> list[Row]:
        """Return the table that the command writes: one or more rows for each input."""
        return list(self.iterate_rows())

    def iterate_rows(self) -> Iterator[Row]:
        """Yield the rows of `rows` one at a time."""
        for result in self.results:
            for row in result.outcome.rows or [self.task.empty_row]:
                yield dict.fromkeys(self.columns) | self._add_common_columns(row, result)

    def iterate_documents(self) -> Iterator[Row]:
        """Yield each input's JSON object, as the command prints it."""
        for result in self.results:
            outcome = result.outcome
            document = outcome.document or next(iter(outcome.rows), self.task.empty_row)
            yield self._add_common_columns(document, result)

    def count_statuses(self) -> Counter[Status]:
        """Count the inputs of each status."""
        return Counter(result.outcome.status for result in self.results)

    def get_ranking(self) -> list[InputResult]:
        """Return the current results of every point, most urgent first.

        A later result that is stopped, bad, incomplete or uncertain does not replace an alarm.
        """
        return select_current_results(self.results)

    def get_trends(self) -> list[LevelTrend]:
        """Return the overall level against time, for each point with two or more dated inputs."""
        return compute_level_trends(self.results)

    @cached_property
    def _location_columns(self) -> list[str]:
        return [
            name
            for name in _LOCATION_COLUMNS
            if any(getattr(result.entry, name) for result in self.results)
        ]

    def _add_common_columns(self, row: Row, result: InputResult) -> Row:
        names = ("file", *self._location_columns)
        location = {name: to_builtin(getattr(result.entry, name)) for name in names}
        return location | row | {name: getattr(result.outcome, name) for name in _STATUS_COLUMNS}
