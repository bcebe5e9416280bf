"""Assignment of a table's time, frequency and counter columns to its signals."""

import math
import re

import numpy as np

from shaftwise.diagnostics import Diagnostic
from shaftwise.io import messages
from shaftwise.io.inference.roles import Column
from shaftwise.io.inference.timebase import (
    ANGLE_AXIS,
    AXIS_UNITS,
    CHUNK_LENGTH,
    TimeAxis,
    measure_time_axis,
)
from shaftwise.io.inference.titles import get_unit_key
from shaftwise.units import TIME_UNITS


def find_axis(axes: list[Column], column: Column, table: list[Column]) -> Column | None:
    """Return the axis before a column, or the one after it if the table ends with an axis."""
    is_trailing = table[0].role == "signal" and table[-1].role in ("time", "frequency")
    candidates = [axis for axis in axes if len(axis.values) == len(column.values)]
    before = [axis for axis in reversed(candidates) if axis.position < column.position]
    after = [axis for axis in candidates if axis.position > column.position]
    return next(iter(after + before if is_trailing else before + after), None)


def measure_axes(table: list[Column]) -> list[Column]:
    """Measure and return the time columns. Of two clocks for the same rows, the better is kept."""
    axes: list[Column] = []
    for index, column in enumerate(table):
        if column.role == "time":
            column.unit = column.unit or _find_time_unit(column.title)
            column.axis = measure_time_axis(column.values)
        if column.role in ("time", "counter") and (joined := _join_clock(table[:index], column)):
            column.axis, column.unit = joined, "s"
        if column.axis is None:
            continue
        if axes and _is_same_clock(axes[-1], column, is_adjacent=axes[-1] is table[index - 1]):
            axes[-1] = min(column, axes[-1], key=_rank_axis)
        else:
            axes.append(column)
    return axes


def _is_same_clock(first: Column, second: Column, *, is_adjacent: bool) -> bool:
    """Parallel columns such as t1 and t2 time their own channels, and so do overlapping ones."""
    is_parallel = len({re.sub(r"[\d\W]", "", column.name) for column in (first, second)}) == 1
    a, b, length = first.axis, second.axis, len(second.values)
    overlaps = a and b and abs(b.start - a.start) < (b.step or 0) * length
    is_second_clock = is_adjacent or second.is_clock or not (is_parallel or overlaps)
    return is_second_clock and len(first.values) == length


def _rank_axis(column: Column) -> tuple[bool, bool, bool, bool, float]:
    """Order a precise axis before an irregular one, and that before a coarse one."""
    _, step, uncertainty, error = column.axis  # type: ignore[misc]
    return not step or uncertainty > 0.01, not error, not step, not column.unit, uncertainty


def _find_time_unit(title: str) -> str | None:
    """Find the unit among a title's words, as in "timeMs" or "Time (h)"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", title).casefold()
    units = [word for word in re.findall(r"[^\W\d_]+", spaced) if word in TIME_UNITS]
    bracketed = [word for word in re.findall(r"[(\[](\w+)[)\]]", spaced) if word in AXIS_UNITS]
    return next(iter(units or bracketed), None)


def _join_clock(before: list[Column], column: Column) -> TimeAxis | None:
    """Measure a fraction of a second with the clock before it, in one column or in three."""
    aligned = [other for other in before[-3:] if len(other.values) == len(column.values)]
    has_fields = [other.role for other in aligned] == ["clock_field"] * 3
    if has_fields:
        seconds = np.dot([3600, 60, 1], [field.values[:] for field in aligned])
    elif aligned and aligned[-1].unit == "s" and column.axis and column.axis.sampling_error:
        seconds = aligned[-1].values[:]
    else:
        return None
    fraction, whole = column.values[:], np.unwrap(seconds, period=86400)
    is_wrap, largest = np.diff(fraction) < 0, fraction.max()
    # Its scale shows in its range only if it wraps, or if it must be microseconds.
    has_scale = 0 < largest < 1e9 if is_wrap.any() else has_fields and 1e4 < largest < 1e6
    if not has_scale or (whole % 1).any() or not np.diff(whole)[is_wrap].all():
        return None
    return measure_time_axis(whole + fraction / 1000.0 ** math.ceil(math.log(largest, 1000)))


def find_angle_axis(table: list[Column]) -> Diagnostic | None:
    """Return the error for a table that is sampled along the shaft's angle."""
    units = (get_unit_key(column.unit) or column.name for column in table if column.role == "other")
    return next((messages.AXIS_NOT_TIME(unit=u) for u in units if ANGLE_AXIS.fullmatch(u)), None)


def find_counter_gap(table: list[Column]) -> Diagnostic | None:
    """Return the first gap in a sample counter. A counter that wraps returns to 0 or 1."""
    first = next((column for column in table if column.role in ("counter", "clock_field")), None)
    values = first.values if first and first.role == "counter" else []
    for start in range(0, len(values), CHUNK_LENGTH):
        counts = np.asarray(values[start : start + CHUNK_LENGTH + 1], np.float64)
        for index in np.flatnonzero((counts[1:] != counts[:-1] + 1) & (counts[1:] > 1)):
            return messages.COUNTER_GAP(before=counts.item(index), after=counts.item(index + 1))
    return None
