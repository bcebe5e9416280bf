"""The status of a result, and the one function that decides it."""

from collections.abc import Iterable
from typing import Literal, get_args

from shaftwise.diagnostics import Diagnostic, Impact

type Status = Literal[
    "danger",
    "attention",
    "uncertain",
    "incomplete",
    "bad_data",
    "stopped",
    "failed",
    "healthy",
    "done",
]

STATUSES: tuple[Status, ...] = get_args(Status.__value__)
"""Every status, in order of decreasing urgency."""
ALARM_STATUSES: tuple[Status, ...] = ("danger", "attention")
INVALID_STATUSES: tuple[Status, ...] = ("bad_data", "stopped", "failed")
"""The statuses of a measurement that holds no information on the machine's condition."""

DANGER_SEVERITY = 1.0
"""A severity is a level divided by its danger limit, so the limit itself is 1."""

# An invalid measurement also causes ambiguous and skipped checks, so the root cause comes first.
_IMPACT_PRECEDENCE: tuple[Impact, ...] = ("bad_data", "stopped", "uncertain", "incomplete")


def decide_status(
    severities: Iterable[float], diagnostics: Iterable[Diagnostic], *, passed: bool | None
) -> Status:
    """Decide the status of an analysis or a verdict.

    Args:
        severities: The severity of each finding, exceeded limit and confidently predicted fault.
        diagnostics: Everything that was reported on data quality, speed and skipped checks.
        passed: Whether at least one check ran and passed. None for a result that cannot assess
            health, such as the verdict of a model without a healthy class.

    Returns:
        "healthy" only if a check passed, nothing was found and no diagnostic has an impact.

    >>> decide_status([0.4], [], passed=True), decide_status([], [], passed=False)
    ('attention', 'incomplete')
    """
    if (severity := max(severities, default=None)) is not None:
        return "danger" if severity >= DANGER_SEVERITY else "attention"
    impacts = {diagnostic.impact for diagnostic in diagnostics}
    for impact in _IMPACT_PRECEDENCE:
        if impact in impacts:
            return impact
    if passed is None:
        return "done"
    return "healthy" if passed else "incomplete"


def get_urgency(status: Status) -> int:
    """Return a sort key that is largest for the most urgent status."""
    return len(STATUSES) - STATUSES.index(status)
