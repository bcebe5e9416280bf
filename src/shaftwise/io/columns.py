"""Conversion of a table's columns to channels, and the `time_column` option."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shaftwise.io import limits, messages
from shaftwise.io.inference.axes import find_angle_axis, find_axis, find_counter_gap, measure_axes
from shaftwise.io.inference.metadata import Metadata, parse_properties
from shaftwise.io.inference.roles import FREQUENCY_AXIS, Column, classify_columns
from shaftwise.io.inference.timebase import resolve_rate
from shaftwise.io.inference.titles import get_unit_key, split_title
from shaftwise.io.source import ChannelInfo, FormatOptions, InvalidFileError, Source
from shaftwise.io.storage import create_loader
from shaftwise.units import TIME_UNITS

_SPECTRUM = re.compile(r"(?i)(?<![a-z])(?:fft|psd|spectrum|spektrum)(?![a-z])|/hz")


def create_table_source(
    format_name: str, columns: Sequence[Column], metadata: Metadata, options: FormatOptions
) -> Source:
    """Decide which columns are channels. The nearest time column of its length times each."""
    if not columns:
        return Source(format_name, [], create_loader([]), options=FormatOptions(time_column="none"))
    limits.check_channel_count(len(columns))
    table = [replace(c, position=c.position or index) for index, c in enumerate(columns)]
    classify_columns(table)
    if options.time_column is not None:
        _apply_time_column(table, str(options.time_column))
    table = _remove_spectra(table, metadata)
    constants = [(c.title, float(np.median(c.sample))) for c in table if c.role == "metadata"]
    metadata = metadata.inherit(parse_properties(constants))
    axes = measure_axes(table)
    gap, angle_error = (None, None) if axes else (find_counter_gap(table), find_angle_axis(table))
    signals = [column for column in table if column.role == "signal"]
    selected = signals + [c for c in table if c.role in ("metadata", "other") and c.name]
    # A statement in lines that the user skips, or against a column that they name, is overruled.
    trusts_axis = options.time_column is not None or bool(options.skip_rows)
    channels = []
    for index, column in enumerate(selected):
        own = column.metadata.inherit(metadata)
        channel = _describe_channel(column, own, find_axis(axes, column, table), axes, trusts_axis)
        name = column.name or (len(signals) == 1 and metadata.name) or str(index)
        errors = channel.rate_error or angle_error, channel.sampling_error or gap
        channels.append(channel._replace(name=name, rate_error=errors[0], sampling_error=errors[1]))
    rpm = next(filter(None, [*(column.metadata.rpm for column in signals), metadata.rpm]), None)
    used = FormatOptions(time_column=next((axis.name or axis.position for axis in axes), "none"))
    loader = create_loader([column.values for column in selected])
    source = Source(format_name, channels, loader, rpm, options=used)
    declared, actual = metadata.sample_count, channels[0].sample_count if channels else 0
    if declared and actual and declared != actual:
        source.warnings.append(messages.SAMPLE_COUNT_MISMATCH(declared=declared, actual=actual))
    return source


def _remove_spectra(table: list[Column], metadata: Metadata) -> list[Column]:
    """Omit the signals whose axis or title shows a spectrum. Raise if no signal remains."""
    axes = [column for column in table if column.role in ("time", "frequency")]
    signals, evidence = [column for column in table if column.role == "signal"], {}
    for column in signals:
        axis, unit = find_axis(axes, column, table), column.metadata.inherit(metadata).axis_unit
        if (axis and axis.role == "frequency") or FREQUENCY_AXIS.search(unit or ""):
            evidence[column] = f"its axis is {unit or (axis and axis.title) or 'in hertz'}"
        elif not axis and _SPECTRUM.search(column.name):
            evidence[column] = f"it has the column {column.title}"
    if signals and len(evidence) == len(signals):
        raise InvalidFileError(messages.SPECTRUM(evidence=evidence[signals[0]]))
    return [column for column in table if column not in evidence]


def _describe_channel(
    column: Column, metadata: Metadata, time: Column | None, axes: list[Column], trusts_axis: bool
) -> ChannelInfo:
    axis, stated_unit = time.axis if time else None, metadata.axis_unit
    axis_unit = (time.unit if time else None) or split_title(stated_unit or "")[1] or stated_unit
    fs, rate_error = resolve_rate(metadata, axis, axis_unit)
    if not fs and axis and trusts_axis:
        fs, rate_error = resolve_rate(Metadata(), axis, axis_unit)
    start_s = 0.0
    if axis and axis.step and fs:
        first = next(c.axis for c in axes if c.axis and len(c.values) == len(column.values))
        start_s = round((axis.start - first.start) / axis.step, 2) / fs
    is_signal = column.role == "signal"
    unit = column.unit or (metadata.unit if is_signal else None)
    return ChannelInfo(
        name=column.name,
        sample_count=len(column.values),
        fs=fs,
        unit=None if get_unit_key(unit) in TIME_UNITS else unit,
        start_s=start_s if np.isfinite(start_s) else 0.0,
        rate_error=rate_error,
        sampling_error=axis.sampling_error if axis else None,
        is_auxiliary=not is_signal,
        position=column.position,
    )


def _apply_time_column(table: list[Column], option: str) -> None:
    """Make the column that `option` names, by title or position, the only time column."""
    name, unit = split_title(option)
    matches = [column for column in table if column.name.casefold() == name.casefold()]
    chosen = next(iter(matches or (c for c in table if str(c.position) == name)), None)
    if chosen is None and option.casefold() != "none":
        names = [column.name or str(column.position) for column in table[:20]]
        raise InvalidFileError(messages.NO_TIME_COLUMN(column=option, names=names))
    for column in table:
        if column is chosen:
            column.role, column.unit = "time", unit or column.unit
        elif column.role in ("time", "frequency"):
            column.role = "other" if chosen or column.name or column.is_clock else "signal"
