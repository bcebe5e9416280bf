"""Classification of a table's columns by their titles and a sample of their values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.io import messages
from shaftwise.io.inference.metadata import RATE_KEY, SPEED_KEY, Metadata, matches_key
from shaftwise.io.inference.timebase import ANGLE_AXIS, TimeAxis, infer_epoch_unit
from shaftwise.io.inference.titles import get_unit_key, is_known_unit, split_title
from shaftwise.io.source import InvalidFileError
from shaftwise.units import TIME_UNITS

type Role = Literal["signal", "time", "counter", "frequency", "clock_field", "metadata", "other"]

_SAMPLE_LENGTH = 512
_MIN_RAMP_LENGTH = 8
"""A shorter signal can rise steadily by chance."""
_MAX_PULSE_VOLTS = 5.5

_TIME = re.compile(
    r"(?i)(?:(?:rel|relative|abs|absolute|elapsed|sample|date|unix)[ _.]?)?"
    r"(?:time(?:[ _]?stamps?)?|zeit|temps|tiempo|tempo|время|[时時][间間刻]|시간)(?:[ _.]?\w{1,4})?"
    r"|x_value"
)
_POSSIBLY_TIME = re.compile(r"(?i)time|zeit|elapsed|^(?:t|ts|x|x[ _-]?(?:axis|values?)|sec\w*)$")
_SLOW_SIGNAL = re.compile(r"(?i)temp(?:erat|\b|[_\d])|^(?:dist|pos|disp|press|load|gap|strain)")
_COUNTER = re.compile(
    r"(?i)#|i|n|no\.?|nr\.?|id|idx|index|count(?:er)?|cnt|row|seq(?:uence)?|unnamed: 0|序号"
    r"|(?:sample|scan|point|record)s?[ _]?(?:#|no\.?|nr\.?|num(?:ber)?|index|id|count)?"
)
_CLOCK_FIELD = re.compile(
    r"(?i)date|year|month|day|h|hh|hours?|m|mm|min|minutes?|s|ss|sec|seconds?|[muµ]s"
    r"|(?:milli|micro|[muµ])[ _-]?sec(?:ond)?s?"
)
FREQUENCY_AXIS = re.compile(
    r"(?i)\bfr[eé][qc]|^(?:f|orders?|bins?|k?hz|cpm|[频頻]率|周波数|частота)$"
)
_LABEL = re.compile(
    r"(?i)(?<![a-z])(?:labels?|class|target|fault|condition|flags?|events?|marker|stat(?:us|e)|id)"
    r"(?![a-z])"
)
_SENSOR_ID = re.compile(r"(?i)(?:sensor|channel|axis|node|device)(?:[ _]?(?:id|no\.?))?|id")


@dataclass(eq=False)
class Column:
    """A column of a file. The fields from `name` on are set by inference.

    Attributes:
        values: Has a length and can be sliced. It may be on disk.
        position: Its index in the file, if some of the file's columns are not listed.
        is_clock: Whether its cells are timestamps, which `values` holds as seconds.
    """

    values: Any
    title: str = ""
    metadata: Metadata = field(default_factory=Metadata)
    role: Role | None = None
    position: int = 0
    is_clock: bool = False
    name: str = ""
    unit: str | None = None
    sample: FloatArray = field(default_factory=lambda: np.empty(0))
    axis: TimeAxis | None = None


def sample_column(values: Any) -> FloatArray:
    """Return the finite values at a column's start, middle and end."""
    last = len(values) - _SAMPLE_LENGTH
    starts = (0, last // 2, last) if last > 2 * _SAMPLE_LENGTH else (0,)
    length = _SAMPLE_LENGTH * 3 // len(starts)
    with np.errstate(invalid="ignore"):
        sample = np.concatenate([values[i : i + length] for i in starts], dtype=np.float64)
    return sample[np.isfinite(sample)]


@np.errstate(all="ignore")
def classify_columns(table: list[Column]) -> None:
    """Set each column's name, unit and sample, and its role unless the format has set that."""
    name_counts = Counter(split_title(column.title)[0] for column in table)
    has_horizontal = any(re.search(r"[\W_]H\W?$", column.title) for column in table)
    for column in table:
        name, unit = split_title(column.title)
        is_vertical = has_horizontal and unit == "V"
        column.name = (
            column.title.strip() if is_vertical or (name and name_counts[name] > 1) else name
        )
        column.unit = column.metadata.unit or (None if is_vertical else unit)
        if column.role is None:
            column.sample = sample_column(column.values)
            field_name = re.sub(r"^.*\.(?=[^\W\d])", "", column.name)
            column.role = _classify_column(field_name, column.unit, column.sample)
    roles, last = [column.role for column in table], table[-1]
    is_titled_axis = _POSSIBLY_TIME.search(last.name) or _TIME.search(last.name) or last.is_clock
    if "signal" not in roles and last.role in ("time", "counter") and not is_titled_axis:
        last.role = "signal"
    # Constant integers before a running one are its hours, minutes and seconds.
    prefix_length = next((i for i, column in enumerate(table) if not _is_clock_field(column)), 0)
    has_prefix = (
        prefix_length > 1
        and roles[prefix_length] in ("time", "counter")
        and "signal" in roles[prefix_length:]
    )
    for index, column in enumerate(table):
        if _SENSOR_ID.fullmatch(column.name) and not (column.sample % 1).any():
            reject_long_format([f"{column.name} {value:g}" for value in column.sample[:64]])
        is_titled_field = column.name and "time" in roles and _is_clock_field(column)
        if is_titled_field or (has_prefix and index < prefix_length):
            column.role = "clock_field"
    if roles == ["signal"]:
        _reject_interleaved(last.sample[:_SAMPLE_LENGTH])
    elif roles[0] == "time" and not any(column.name for column in table) and _has_only_peaks(table):
        table[0].role = "frequency"


def _classify_column(name: str, unit: str | None, sample: FloatArray) -> Role:
    if not len(sample):
        return "other"
    steps, unit_key = np.diff(sample), get_unit_key(unit)
    rise_count, fall_count = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    is_rising, is_long = 0 < rise_count >= 20 * fall_count, len(sample) >= _MIN_RAMP_LENGTH
    unit_step_fraction = np.count_nonzero(steps == 1) / max(1, len(steps))
    # A title is trusted for a column that jitters or wraps, but not for a waveform.
    if _TIME.fullmatch(name) and (rise_count > 2 * fall_count or not rise_count):
        return "time"
    if unit_key in TIME_UNITS and _POSSIBLY_TIME.fullmatch(name):
        return "time"
    if _COUNTER.fullmatch(name) and unit_step_fraction > 0.7 and not unit:
        return "counter"
    if is_rising and (unit_key in ("hz", "khz", "cpm") or FREQUENCY_AXIS.search(name)):
        return "metadata" if matches_key(name, SPEED_KEY) else "frequency"
    if is_speed_channel(name, unit, sample) or (matches_key(name, RATE_KEY) and _is_level(sample)):
        return "metadata"
    if _LABEL.search(name) and _is_stepwise(sample):
        return "other"
    if not is_rising:
        return "signal"
    if ANGLE_AXIS.fullmatch(unit_key or name) and is_long and _is_ramp(steps):
        return "other"
    if unit_key in TIME_UNITS or name.casefold() in ("millis", "micros"):
        return "time"
    if (unit and is_known_unit(unit)) or (_SLOW_SIGNAL.search(name) and "time" not in name.lower()):
        return "signal"
    if not fall_count and infer_epoch_unit(sample[0]) and sample[-1] < 1.01 * sample[0]:
        return "time"
    if is_long and _is_ramp(steps):
        is_counter = unit_step_fraction >= 0.9 or (_COUNTER.fullmatch(name) and 1 in steps)
        return "counter" if is_counter else "other" if _COUNTER.fullmatch(name) else "time"
    return "time" if not fall_count and len(name) > 1 and _POSSIBLY_TIME.search(name) else "signal"


def is_speed_channel(name: str, unit: str | None, sample: FloatArray) -> bool:
    """Return whether a column holds the shaft speed, and not a velocity or tacho pulses."""
    return (get_unit_key(unit) == "rpm" or matches_key(name, SPEED_KEY)) and _is_level(sample)


def _is_level(sample: FloatArray) -> bool:
    if not len(sample) or sample.min() < 0 or 0 < sample.max() < _MAX_PULSE_VOLTS:
        return False
    return bool(np.count_nonzero(np.abs(np.diff(sample)) > sample.max() / 2) <= 2)


def _is_ramp(steps: FloatArray) -> bool:
    """Return whether steps are as even as a clock's, allowing for rounding, gaps and wrapping."""
    clipped = np.clip(steps, 0, 3 * np.median(steps[steps > 0]))
    means = [quarter.mean() for quarter in np.array_split(clipped, 4)]
    return bool(max(means) < 1.3 * min(means))


def _is_stepwise(sample: FloatArray) -> bool:
    return bool(not (sample % 1).any() and np.count_nonzero(np.diff(sample)) <= len(sample) / 20)


def _is_clock_field(column: Column) -> bool:
    is_candidate = column.role == "signal" and (
        not column.name or _CLOCK_FIELD.fullmatch(column.name)
    )
    return bool(is_candidate and len(column.sample) and _is_stepwise(column.sample))


def _has_only_peaks(table: list[Column]) -> bool:
    """Detect sparse positive peaks along an axis from zero whose step is too long for seconds."""
    axis, *signals = (column.sample for column in table)
    has_peaks = all(len(s) and s.min() > 0 and np.median(s) < s.max() / 20 for s in signals)
    return has_peaks and len(axis) > 1 and 0 <= axis[0] <= axis[1] / 2 and axis[1] > 0.01


def reject_long_format(cells: Sequence[str]) -> None:
    """Reject a table in which a column's first cells cycle through the names of sensors."""
    period = len(set(cells))
    if all(cells) and 1 < period <= len(cells) / 2 and cells[period:] == cells[:-period]:
        raise InvalidFileError(messages.LONG_FORMAT(names=list(cells[:period])))


def _reject_interleaved(values: FloatArray) -> None:
    """Reject a column in which one value in every few is a timestamp and the others oscillate."""
    for period in range(2, min(8, len(values) // 32)):
        steps = np.diff(values[: len(values) // period * period].reshape(-1, period), axis=0)
        rise_fractions = np.mean(steps > 0, axis=0)
        # An exactly periodic signal drifts in every phase, and none of them oscillates.
        if rise_fractions.max() == 1 and np.any(np.abs(rise_fractions - 0.5) < 0.2):
            ramp = steps[:, rise_fractions.argmax()]
            if ramp.max() < 1.5 * ramp.min():
                raise InvalidFileError(messages.INTERLEAVED(period=period))
