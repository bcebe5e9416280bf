"""Estimation of the sampling rate from a time column, which may be rounded or have gaps."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic
from shaftwise.io import messages
from shaftwise.io.inference.metadata import Metadata
from shaftwise.io.inference.titles import get_unit_key
from shaftwise.units import TIME_UNITS

UNIX_TIME_RANGE_S = (9e8, 4e9)
EXCEL_DATE_RANGE = (30_000, 70_000)
"""The years 1982 to 2091 in days. A MATLAB datenum is larger by `_DATENUM_OFFSET`."""
_DATENUM_OFFSET = 693_960
# Only a time column has these units. Elsewhere, H means horizontal.
AXIS_UNITS = TIME_UNITS | dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0)
AXIS_UNITS |= dict.fromkeys(("d", "day", "days"), 86400.0) | {"秒": 1.0, "毫秒": 1e-3}
ANGLE_AXIS = re.compile(r"(?i)(?:rev(?:olution)?|deg(?:ree)?|rad(?:ian)?|turn|cycle|.*angle|°)s?")

CHUNK_LENGTH = 2**16
_WINDOW = 100
"""Steps are compared with this many neighbours, since the rounding of %g grows with the time."""
_GAP_RATIO, _MAX_GAPS_PER_WINDOW, _FREQUENT_GAP_RATIO = 1.45, 4, 3.5
"""A gap is this much longer than all but a few steps of its window, or than their median."""
_CATCH_UP_SAMPLES = 32
_MIN_UNITLESS_RATE_HZ = 99.0
"""Times without a unit that give a lower rate as seconds could be milliseconds."""
_RATE_TOLERANCE, _STEP_TOLERANCE = 0.01, 0.06
"""The relative disagreement with the times. A stated step can be rounded to two digits."""


class TimeAxis(NamedTuple):
    """A time column's first value, mean step, relative step error, and first irregularity."""

    start: float
    step: float | None
    uncertainty: float = 0.0
    sampling_error: Diagnostic | None = None


@np.errstate(all="ignore")
def measure_time_axis(times: Any) -> TimeAxis:
    """Measure a column that has a length and can be sliced, a chunk at a time.

    >>> round(1 / measure_time_axis(np.round(np.arange(2048) / 6400, 5)).step)
    6400
    """
    ticks: list[tuple[int, float]] = []  # Indices at which the time advances, and those times.
    start, min_step, max_step = math.nan, math.inf, 0.0
    for offset in range(0, len(times) - 1, CHUNK_LENGTH):
        chunk = np.asarray(times[offset : offset + CHUNK_LENGTH + _CATCH_UP_SAMPLES], np.float64)
        start, steps = start if offset else float(chunk[0]), np.diff(chunk)
        low, high = float(steps.min()), float(steps.max())
        if not 0 < high < _GAP_RATIO * low and (error := _find_sampling_error(chunk, offset)):
            return TimeAxis(start, None, sampling_error=error)
        advances: Any = range(len(steps)) if low > 0 else np.flatnonzero(steps)
        selected = [advances[i] for i in (0, len(advances) // 2, -1)] if len(advances) else []
        ticks += [(offset + int(index) + 1, float(chunk[index + 1])) for index in selected]
        min_step, max_step = min(min_step, low), max(max_step, high)
    has_repeats = not min_step
    if not ticks or (has_repeats and (ticks[0] == ticks[-1] or max_step == 60)):
        return TimeAxis(start, None)
    (first, first_time), (last, last_time) = ticks[0] if has_repeats else (0, start), ticks[-1]
    span = last_time - first_time
    step = span / (last - first)
    deviation = max(abs(time - first_time - (index - first) * step) for index, time in ticks)
    if not 1e-15 < step < 1e15 or deviation > 0.01 * span + 3 * max_step:
        return TimeAxis(start, None, sampling_error=messages.TIME_NONLINEAR())
    return TimeAxis(start, step, (max_step - min_step) / span)


def _find_sampling_error(times: FloatArray, offset: int) -> Diagnostic | None:
    steps = np.diff(times)
    if not np.isfinite(steps).all():
        return messages.TIME_MISSING(sample=offset + int(np.isfinite(times).argmin()) + 1)
    message, indices = messages.TIME_REVERSED, np.flatnonzero(steps < 0)
    if not len(indices) and np.count_nonzero(steps) > 1:
        message, indices = messages.TIME_GAP, _find_gaps(times, steps)
    for index in map(int, indices[indices < CHUNK_LENGTH]):
        if steps[index] < 0 or not _is_precision_change(times, index):
            before, after = times[index : index + 2].tolist()
            return message(sample=offset + index + 1, before=before, after=after)
    return None


def _find_gaps(times: FloatArray, steps: FloatArray) -> Any:
    """Return the indices of the steps that span lost samples."""
    advances = np.flatnonzero(steps)
    width = min(_WINDOW, len(advances))
    starts = np.minimum(np.arange(0, len(advances), width), len(advances) - width)
    ranked = np.sort(np.lib.stride_tricks.sliding_window_view(steps[advances], width)[starts])
    high, median = ranked[:, max(width // 2, width - _MAX_GAPS_PER_WINDOW)], ranked[:, width // 2]
    limits = np.pad(np.minimum(_GAP_RATIO * high, _FREQUENT_GAP_RATIO * median), 1, mode="edge")
    limits = np.maximum.reduce([limits[:-2], limits[1:-1], limits[2:]])
    is_long = steps[advances] > np.repeat(limits, width)[: len(advances)]
    if len(advances) < len(steps):
        return advances[is_long]
    base_step = float(steps[steps <= 1.55 * np.quantile(steps, 0.2)].mean())
    if _is_sample_loss(times, steps / base_step, base_step):
        is_long |= steps > 1.55 * base_step
    # A late timestamp is followed by short steps that return to the schedule. A gap is not.
    gaps, step = np.flatnonzero(is_long), steps[~is_long].mean()
    later = np.minimum(gaps[:, np.newaxis] + np.arange(1, _CATCH_UP_SAMPLES), len(steps))
    delays = times[later] - times[gaps, np.newaxis] - (later - gaps[:, np.newaxis]) * step
    return gaps[delays.min(axis=1) > step / 2]


def _is_sample_loss(times: FloatArray, multiples: FloatArray, base_step: float) -> bool:
    """Return whether the steps are whole multiples of one step for a reason other than rounding."""
    if np.mean(np.abs(multiples - np.maximum(1, np.round(multiples))) < 0.25) < 0.9:
        return False
    # Rounding to a decimal or binary digit leaves the times within one step of a straight line.
    is_exact = base_step > 1 and times[-1] < 2**24  # Even float32 holds such integers.
    exponents = [math.log(base_step, radix) for radix in ((10,) if is_exact else (10, 2))]
    is_digit = any(abs(exponent - round(exponent)) < 0.005 for exponent in exponents)
    residuals = times - np.linspace(times[0], times[-1], len(times))
    return not is_digit or bool(np.ptp(residuals) > 2.5 * base_step)


def _is_precision_change(times: FloatArray, index: int) -> bool:
    """Return whether a long step only reflects the loss of a digit, as from 9.99996 to 10.0001."""
    step = times[index + 1] - times[index]
    digit = 10.0 ** np.floor(np.log10(1.001 * step))
    sides = times[max(0, index - _WINDOW**2) : index + 1], times[index + 1 : index + _WINDOW]
    is_rounded = [np.abs(side / digit - np.round(side / digit)).max() < 1e-4 for side in sides]
    return is_rounded == [False, True] and step < 2.1 * digit


def resolve_rate(
    metadata: Metadata, axis: TimeAxis | None = None, unit: str | None = None
) -> tuple[float | None, Diagnostic | None]:
    """Return the rate on which `metadata` and `axis`, in `unit`, agree, or else why none does."""
    rates_hz = metadata.rates_hz
    if unit and ANGLE_AXIS.fullmatch(get_unit_key(unit)) and not rates_hz:
        return None, messages.AXIS_NOT_TIME(unit=unit)
    if len(rates_hz) > 1:
        fs, _ = resolve_rate(Metadata(), axis, unit)
        return fs, None if fs else messages.RATES_CONFLICT(rates_hz=rates_hz)
    stated_hz = rates_hz[0] if rates_hz else metadata.step_s and _round_rate(1 / metadata.step_s)
    if axis is None or axis.step is None:
        return stated_hz, messages.TIME_TOO_COARSE() if axis else None
    unit_s = AXIS_UNITS.get(get_unit_key(unit)) or infer_epoch_unit(axis.start, axis.step)
    if not stated_hz:
        if unit_s or 1 / axis.step >= _MIN_UNITLESS_RATE_HZ:
            return _round_rate(1 / (axis.step * (unit_s or 1))), None
        return None, messages.TIME_UNIT_UNKNOWN(step=axis.step)
    measured = [
        1 / (axis.step * scale) for scale in ([unit_s] if unit_s else [1, 1e-3, 1e-6, 1e-9])
    ]
    for measured_hz in measured:
        mismatch = abs(measured_hz / stated_hz - 1)
        if mismatch <= axis.uncertainty + (_RATE_TOLERANCE if rates_hz else 1e-9):
            return stated_hz, None
        if not rates_hz and mismatch <= _STEP_TOLERANCE:
            return _round_rate(measured_hz), None
    return None, messages.RATE_CONTRADICTS_TIME(stated_hz=stated_hz, measured_hz=measured[0])


def infer_epoch_unit(start: float, step: float = 1.0) -> float | None:
    """Return the unit, in seconds, of times that are Unix times, Excel dates or datenums."""
    # As seconds, these steps would be implausibly short for so large a time.
    for offset, max_step in ((0, 5e-7), (_DATENUM_OFFSET, 2e-5)):
        if EXCEL_DATE_RANGE[0] < start - offset < EXCEL_DATE_RANGE[1] and step < max_step:
            return AXIS_UNITS["d"]
    low, high = UNIX_TIME_RANGE_S
    return next((scale for scale in (1.0, 1e-3, 1e-6, 1e-9) if low < start * scale < high), None)


def _round_rate(fs: float) -> float:
    return float(f"{fs:.11g}")  # The further digits are the error of the division.
