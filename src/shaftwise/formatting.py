"""Conversion of result values to display text and to JSON-compatible types."""

import datetime
import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

# Characters that would move a terminal's cursor or reverse the direction of the text.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def get_columns(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return every key of the rows, in order of first appearance."""
    return list({column: None for row in rows for column in row})


def get_numeric_columns(rows: Iterable[Mapping[str, Any]]) -> set[str]:
    """Return the columns that hold only numbers and None."""
    is_numeric: dict[str, bool] = {}
    for row in rows:
        for column, value in row.items():
            if value is not None:
                is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
                is_numeric[column] = is_number and is_numeric.get(column, True)
    return {column for column in is_numeric if is_numeric[column]}


def format_cell(value: Any) -> str:
    """Format a value for display: four significant digits, and escaped control characters.

    >>> [format_cell(value) for value in (0.123456, 51200.0, True, None, ["a", "b"])]
    ['0.1235', '51200', 'yes', '', 'a, b']
    """
    match value := to_builtin(value):
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
        case list():
            return ", ".join(map(format_cell, value))
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(value))


def format_identifiers(identifiers: Iterable[str]) -> str:
    """Format identifiers such as "outer_race" as a comma-separated list of words."""
    return ", ".join(identifiers).replace("_", " ")


def to_builtin(value: Any) -> Any:
    """Convert a value to types that strict JSON can hold. NaN and infinity become None."""
    if isinstance(value, str):
        # A file name may hold surrogates, which UTF-8 cannot encode.
        return str(value) if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Mapping):
        return {to_builtin(str(key)): to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_builtin(item) for item in value]
    if isinstance(value, datetime.date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return to_builtin(value.tolist())
    return to_builtin(os.fspath(value) if isinstance(value, os.PathLike) else str(value))
