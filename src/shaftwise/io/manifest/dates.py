"""Parsing of a manifest's time column. The whole column decides the order of day and month."""

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError
from shaftwise.io.inference.timebase import EXCEL_DATE_RANGE, UNIX_TIME_RANGE_S

DATE_ORDER_AMBIGUOUS = Message(
    "date_order_ambiguous",
    "{path} has dates, such as {example}, that do not show whether the day or the month comes "
    "first. Write them as year-month-day, such as 2024-03-01 14:30.",
)

_EXCEL_EPOCH = datetime(1899, 12, 30)
_DAY_AND_MONTH = re.compile(r"(?<![\d/:-])(\d\d?)([/-])(\d\d?)\2\d\d")
_MAX_DATE_LENGTH = 100


def parse_dates(path: Path, texts: Sequence[str]) -> list[datetime | None]:
    """Return each cell's naive time, or None. A time with a zone is converted to UTC.

    Raises:
        ReadError: No date shows whether the day or the month comes first.
    """
    matches = [match for text in texts if (match := _DAY_AND_MONTH.search(text))]
    day_first = any(int(match[1]) > 12 for match in matches)
    month_first = any(int(match[3]) > 12 for match in matches)
    ambiguous = [match.string for match in matches if int(match[1]) != int(match[3])]
    if ambiguous and day_first == month_first:
        raise ReadError(DATE_ORDER_AMBIGUOUS(path=path, example=ambiguous[0]))
    times = {text: _parse_date(text[:_MAX_DATE_LENGTH], day_first) for text in set(texts)}
    return [times[text] for text in texts]


def _parse_date(text: str, day_first: bool) -> datetime | None:
    try:
        number = float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else 0
        if EXCEL_DATE_RANGE[0] < number < EXCEL_DATE_RANGE[1]:
            return _EXCEL_EPOCH + timedelta(seconds=round(number * 86400))
        seconds = next(
            (s for s in (number, number / 1e3) if UNIX_TIME_RANGE_S[0] < s < UNIX_TIME_RANGE_S[1]),
            None,
        )
        if seconds:
            time = datetime.fromtimestamp(seconds, UTC)
        elif re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.+Z-]+)?|", text):
            time = datetime.fromisoformat(text)
        else:
            time = _parse_free_form(text, day_first)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except ValueError, ArithmeticError:
        return None


def _parse_free_form(text: str, day_first: bool) -> datetime:
    from dateutil import parser

    day_first = not re.match(r"\d{4}", text) and (day_first or not _DAY_AND_MONTH.search(text))
    # dateutil reads "UTC+2" by the POSIX convention, as two hours west.
    text = re.sub(r"(?:UTC|GMT) ?(?=[-+]\d)", "", text)
    with warnings.catch_warnings(action="ignore"):  # An unknown zone name is dropped.
        time = parser.parse(text, default=datetime.min, dayfirst=day_first)
    if time.year == datetime.min.year:
        raise ValueError(f"{text!r} has no year.")
    return time
