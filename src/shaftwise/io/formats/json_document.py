"""JSON and JSON Lines: arrays of numbers, or a record for each sample."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from shaftwise.io import limits
from shaftwise.io.formats.variables import create_variables_source
from shaftwise.io.inference.roles import reject_long_format
from shaftwise.io.source import (
    MIN_WAVEFORM_SAMPLES,
    FormatOptions,
    Source,
    translate_parser_errors,
)

_MAX_DEPTH = 16
_MAX_RECORD_ARRAY_LENGTH = 16
"""Records with a longer array describe channels, and not samples."""


def open_json(path: Path, options: FormatOptions) -> Source:
    """Read every waveform in a JSON file."""
    limits.check_file_size(path)
    content = path.read_bytes()
    lines = content.strip().splitlines()
    is_json_lines = len(lines) > 1 and all(re.fullmatch(rb"[{\[].*[}\]]\s*|\s*", x) for x in lines)
    with translate_parser_errors():
        document = (
            [json.loads(x) for x in lines if x.strip()] if is_json_lines else json.loads(content)
        )
    tree = _convert(document, 0)
    return create_variables_source("JSON", tree if isinstance(tree, dict) else {"": tree}, options)


def _convert(value: Any, depth: int) -> Any:
    """Replace lists of numbers with arrays, and lists of records with an array for each key."""
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, dict):
        is_numbered = len(value) >= MIN_WAVEFORM_SAMPLES and all(
            re.fullmatch(r"\d{1,18}", key) for key in value
        )
        if not is_numbered:
            return {key: _convert(member, depth + 1) for key, member in value.items()}
        keys = sorted(value, key=int)
        members = _convert([value[key] for key in keys], depth + 1)
        index = np.array(list(map(int, keys)))
        if np.all(np.diff(index) == 1):
            return members
        # The keys are times, or a counter with gaps.
        axis = {"index" if np.diff(index).min() == 1 else "time": index}
        return axis | (members if isinstance(members, dict) else {"value": members})
    if not isinstance(value, list) or not value:
        return value
    if all(isinstance(item, dict) for item in value) and _are_sample_records(value):
        keys = list(dict.fromkeys(key for record in value for key in record))
        limits.check_channel_count(len(keys))
        return {key: _convert([record.get(key) for record in value], depth + 1) for key in keys}
    array = _convert_scalars(value)
    return [_convert(item, depth + 1) for item in value] if array is None else array


def _are_sample_records(records: list[dict[str, Any]]) -> bool:
    return len(records) > 1 and not any(
        isinstance(member, list) and len(member) > _MAX_RECORD_ARRAY_LENGTH
        for member in records[0].values()
    )


def _convert_scalars(items: list[Any]) -> Any:
    """Return numbers, rows of numbers, Booleans or ISO times as an array, or else None."""
    first = items[0]
    is_time = isinstance(first, str) and re.match(r"\d{4}-\d\d-\d\d[T ]\d", first)
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns that it converts to UTC.
            return np.array(
                items, "M8[ns]" if is_time else bool if isinstance(first, bool) else float
            )
    except ValueError, TypeError, OverflowError:
        numbers = [
            item if type(item) in (int, float) and abs(item) < 1e300 else None for item in items
        ]
        if numbers.count(None) < len(items) / 2:
            return np.array(numbers, float)  # The others stand for failed readings.
        if len(items) >= MIN_WAVEFORM_SAMPLES and all(isinstance(item, str) for item in items):
            reject_long_format(items[:64])
        return None
