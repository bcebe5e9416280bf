"""Times in arguments and in file names, as naive times in UTC."""

import re
from datetime import UTC, date, datetime

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError

type TimeLike = datetime | date | str

INVALID_TIME = Message(
    "invalid_time_argument",
    "`{parameter}={value}` is not a time. Write it as 2025-03-01, 2025-03-01T14:30 (UTC) or "
    "2025-03-01T14:30+01:00.",
)

# A date as year, month and day, and optionally a time, with any separators.
_TIME_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
    r"(?:[T_. -]?(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?)?(?!\d)"
)


def parse_time(value: TimeLike, parameter: str) -> datetime:
    """Convert an argument to a naive time in UTC. A time without a zone counts as UTC.

    Raises:
        UsageError: `value` is neither a date, a time, nor their text in ISO format.
    """
    try:
        time = datetime.fromisoformat(str(value).strip())
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError) as error:
        raise UsageError(INVALID_TIME(parameter=parameter, value=value)) from error


def find_time_in_name(name: str) -> datetime | None:
    """Return the time in a file's name, if it has one that starts with the year.

    >>> str(find_time_in_name("pump_20250301_1430.wav")), find_time_in_name("20251341.wav")
    ('2025-03-01 14:30:00', None)
    """
    if not (match := _TIME_IN_NAME.search(name)):
        return None
    year, month, day, hour, minute, second = (int(group or 0) for group in match.groups())
    try:
        return datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
