"""The planner's work list: one row for each machine, from the conditions of its points."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from shaftwise.monitoring.history.alarms import PointCondition
from shaftwise.monitoring.history.evidence import GENERIC_FAULTS
from shaftwise.monitoring.history.records import ALARMS
from shaftwise.monitoring.history.store import Point
from shaftwise.names import get_natural_sort_key, normalize_name
from shaftwise.results import Row
from shaftwise.status import get_urgency

WORK_LIST_COLUMNS = (
    *("machine", "alarm", "status", "point", "component", "fault", "severity", "first_alarm"),
    *("acknowledged", "change", "change_of", "last_measured", "due", "overdue", "other_points"),
    *("evidence", "action"),
)
# Without a planned interval, a point is overdue after this multiple of its usual one.
USUAL_INTERVAL_FACTOR = 1.5
DATE_LENGTH = len("YYYY-MM-DD")

_DANGER_ACTION = "Act now: plan a stop, or reduce the load."
_CONFIRM_ACTION = "Measure again soon, to confirm the finding."
_FAINT_ACTION = "Keep measuring: the finding is faint, and no level has risen."
_VERIFY_ACTION = "Measure, to verify the repair and start the new baseline."
_OVERDUE_ACTION = "Measure: the machine is overdue."
_STATUS_ACTIONS = {
    "stopped": "Measure again while the machine is running.",
    "bad_data": "Repeat the measurement.",
    "uncertain": "Measure again, and look at the spectrum.",
    "incomplete": "Supply what the evidence names.",
}


class _PointState(NamedTuple):
    name: str
    condition: PointCondition


def build_work_list(conditions: Iterable[tuple[Point, PointCondition]], now: datetime) -> list[Row]:
    """Build a row for each machine, the most urgent first. `now` decides what is overdue."""
    names: dict[str, str] = {}
    states = defaultdict(list)
    for point, condition in conditions:
        machine = names.setdefault(normalize_name(point.machine), point.machine)
        states[machine].append(_PointState(point.point, condition))
    rows = [_build_row(machine, points, now) for machine, points in states.items()]
    return sorted(
        rows,
        key=lambda row: (
            -ALARMS.index(row["alarm"]),
            -(row["severity"] or 0.0),
            -get_urgency(row["status"] or "incomplete"),
            not row["overdue"],
            get_natural_sort_key(row["machine"]),
        ),
    )


def _build_row(machine: str, points: Sequence[_PointState], now: datetime) -> Row:
    points = sorted(points, key=lambda point: get_natural_sort_key(point.name))
    alarmed = [point for point in points if point.condition.alarm != "none"]
    source = _select_source(alarmed) if alarmed else max(points, key=_get_point_urgency)
    condition = source.condition
    alarm = max((point.condition.alarm for point in points), key=ALARMS.index)
    due = min(filter(None, (_get_due_time(point.condition) for point in points)), default=None)
    first_alarms = [
        point.condition.first_alarm or ""
        for point in alarmed
        if point.condition.fault == condition.fault
    ]
    is_overdue = due is not None and due < now
    return {
        "machine": machine,
        "alarm": alarm,
        "status": condition.status,
        "point": source.name or None,
        "component": condition.component,
        "fault": condition.fault,
        "severity": round(max(point.condition.severity for point in points), 3) or None,
        "first_alarm": min(first_alarms, default=None),
        "acknowledged": all(point.condition.acknowledged for point in alarmed) if alarmed else None,
        "change": condition.change and round(condition.change, 3),
        "change_of": condition.change_of,
        "last_measured": max(point.condition.time or "" for point in points) or None,
        "due": due and due.isoformat(timespec="seconds"),
        "overdue": is_overdue,
        "other_points": [
            f"{point.name} ({(point.condition.fault or '').replace('_', ' ')})"
            for point in alarmed
            if point is not source
        ],
        "evidence": _format_evidence(condition),
        "action": _suggest_action(alarm, condition, is_overdue=is_overdue),
    }


def _format_evidence(condition: PointCondition) -> str:
    evidence = condition.evidence
    if evidence and condition.evidence_time != condition.time:
        evidence = f"On {(condition.evidence_time or '')[:DATE_LENGTH]}: {evidence}"
    return f"{evidence} {condition.caution}".strip()


def _get_point_urgency(point: _PointState) -> tuple[float, int]:
    return point.condition.severity, get_urgency(point.condition.status or "incomplete")


def _select_source(alarmed: Sequence[_PointState]) -> _PointState:
    """Select the point that is likeliest to be at the source of the machine's worst fault.

    Vibration weakens with distance, so a fault is largest, and shows first, at its source.
    """
    worst = max(
        alarmed,
        key=lambda point: (
            ALARMS.index(point.condition.alarm),
            point.condition.fault not in GENERIC_FAULTS,
            point.condition.severity,
        ),
    )
    candidates = [point for point in alarmed if point.condition.fault == worst.condition.fault]
    levels = [point.condition.fault_level for point in candidates]
    if all(levels) and len({level[1] for level in levels if level}) == 1:
        return max(candidates, key=lambda point: (point.condition.fault_level or (0.0,))[0])
    return min(
        candidates,
        key=lambda point: (
            -ALARMS.index(point.condition.alarm),
            (point.condition.first_alarm or "")[:DATE_LENGTH],
            -point.condition.severity,
        ),
    )


def _get_due_time(condition: PointCondition) -> datetime | None:
    times = [datetime.fromisoformat(time) for time in dict.fromkeys(condition.valid_times)]
    try:
        if not times:
            # A point that has never had a valid measurement is due at once.
            return datetime.fromisoformat(condition.time) if condition.time else None
        if condition.interval_days:
            return times[-1] + timedelta(days=condition.interval_days)
        intervals_s = [(later - earlier).total_seconds() for earlier, later in pairwise(times)]
        if intervals_s:
            return times[-1] + timedelta(seconds=USUAL_INTERVAL_FACTOR * median(intervals_s))
    except OverflowError:
        pass
    return None


def _suggest_action(alarm: str, condition: PointCondition, *, is_overdue: bool) -> str:
    if alarm != "none":
        return f"{_DANGER_ACTION if alarm == 'danger' else ''} {condition.action or ''}".strip()
    if condition.is_repaired and condition.status is None:
        return _VERIFY_ACTION
    if condition.fault:
        return _FAINT_ACTION if condition.is_faint else _CONFIRM_ACTION
    if is_overdue and condition.status in ("healthy", "incomplete"):
        return _OVERDUE_ACTION
    return _STATUS_ACTIONS.get(condition.status or "", "")


def format_alarm_counts(rows: Sequence[Row]) -> str:
    """Summarise a work list in one sentence."""
    alarms = Counter(row["alarm"] for row in rows)
    return (
        f"{len(rows) - alarms['none']:,} of {len(rows):,} machines in alarm, {alarms['danger']:,} "
        f"at danger level; {sum(row['overdue'] for row in rows):,} overdue for measurement."
    )
