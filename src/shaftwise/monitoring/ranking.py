"""Which results of a fleet run describe the present, and their order of urgency."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from shaftwise.io.entry import Entry
from shaftwise.monitoring.task import Outcome
from shaftwise.status import ALARM_STATUSES, STATUSES, Status, get_urgency

CONCLUSIVE_STATUSES: tuple[Status, ...] = (*ALARM_STATUSES, "healthy", "done")
"""The statuses of a result that can replace an earlier alarm."""

_STATUS_PHRASES: dict[Status, tuple[str, str]] = {
    "danger": ("at danger level", "at danger level"),
    "attention": ("needs attention", "need attention"),
    "bad_data": ("with bad data", "with bad data"),
}


@dataclass(frozen=True, slots=True)
class InputResult:
    """One input of a fleet run with its outcome. `index` is its position among the inputs."""

    index: int
    entry: Entry
    outcome: Outcome


def sort_by_urgency(results: Iterable[InputResult]) -> list[InputResult]:
    """Sort by status, then by severity, most urgent first."""
    return sorted(
        results,
        key=lambda result: (
            -get_urgency(result.outcome.status),
            -result.outcome.severity,
            result.index,
        ),
    )


def group_by_point(results: Iterable[InputResult]) -> dict[tuple[str, str], list[InputResult]]:
    """Group the results that have a machine and a time by machine and point, in time order."""
    groups = defaultdict(list)
    for result in sorted(results, key=lambda result: result.entry.time or datetime.min):
        if result.entry.machine and result.entry.time:
            groups[result.entry.machine, result.entry.point or ""].append(result)
    return groups


def select_current_results(results: Sequence[InputResult]) -> list[InputResult]:
    """Select the results that no later result of the same point supersedes, most urgent first.

    Only a conclusive result supersedes an alarm. A failed input neither supersedes nor is
    superseded. Nor does an input without a point, which may come from any sensor.
    """
    superseded: set[int] = set()
    for (_, point), history in group_by_point(results).items():
        if not point:
            continue
        valid_results = [result for result in history if result.outcome.status != "failed"]
        latest_time = _get_latest_time(valid_results)
        latest_conclusive_time = _get_latest_time(
            result for result in history if result.outcome.status in CONCLUSIVE_STATUSES
        )
        for result in valid_results:
            is_alarm = result.outcome.status in ALARM_STATUSES
            if _get_latest_time([result]) < (latest_conclusive_time if is_alarm else latest_time):
                superseded.add(result.index)
    return sort_by_urgency(result for result in results if result.index not in superseded)


def format_status_counts(counts: Mapping[Status, int]) -> str:
    """Format the number of results of each status.

    >>> format_status_counts({"healthy": 5, "attention": 1, "failed": 2})
    '1 needs attention, 2 failed, 5 healthy'
    """
    return ", ".join(
        f"{counts[status]:,} {describe_status(status, counts[status])}"
        for status in STATUSES
        if counts.get(status)
    )


def describe_status(status: Status, count: int) -> str:
    """Return the words that follow the number of results of a status."""
    singular, plural = _STATUS_PHRASES.get(status, (status, status))
    return singular if count == 1 else plural


def _get_latest_time(results: Iterable[InputResult]) -> datetime:
    return max((result.entry.time or datetime.min for result in results), default=datetime.min)
