"""From the lines of a text file or a sheet to a source, given its dialect."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, Protocol

import numpy as np

from shaftwise.io import messages
from shaftwise.io.columns import create_table_source
from shaftwise.io.delimited.rows import RowChunk, RowParser
from shaftwise.io.inference.dialect import Dialect
from shaftwise.io.inference.headings import parse_headings
from shaftwise.io.inference.layout import Layout, Lines, detect_layout
from shaftwise.io.inference.metadata import Metadata
from shaftwise.io.inference.roles import Column
from shaftwise.io.inference.timebase import measure_time_axis
from shaftwise.io.source import FormatOptions, Source

_MAX_IMPLICIT_CHANNELS = 96
"""A table with more columns than this more likely has a waveform in each row."""


class Table(Protocol):
    """The lines of a text file or a sheet."""

    def iter_lines(self) -> Lines:
        """Yield each line with its offset."""

    def iter_lines_reversed(self) -> Lines:
        """Yield each line from the last on, with any line ending and the offset after it."""

    def iter_chunks(self, layout: Layout) -> Iterator[RowChunk]:
        """Yield the rows between `layout.start` and `layout.stop`."""


def read_table(
    format_name: str,
    table: Table,
    dialect: Dialect,
    sample: list[str],
    options: FormatOptions,
    spill_file: BinaryIO | None = None,
) -> Source:
    """Detect the layout and the headings, and parse the rows.

    Args:
        format_name: The format's name for display.
        table: The lines.
        dialect: Their delimiter and decimal mark.
        sample: Some of them, mostly from within the table.
        options: The options that the user set.
        spill_file: Where to keep the parsed values, if not in memory.
    """
    lines, reversed_lines = table.iter_lines(), table.iter_lines_reversed()
    layout = detect_layout(lines, reversed_lines, dialect, sample, options.skip_rows)
    column_metadata, metadata, title_index = parse_headings(layout, options.skip_rows or 0)
    parser = RowParser(layout, spill_file)
    parser.parse(table.iter_chunks(layout))
    parser.check_preamble(options.skip_rows or 0, title_index)
    columns = [
        Column(values, own.name or "", Metadata(unit="s"), "time", index, is_clock=True)
        if kind == "clock"
        else Column(values, own.name or "", own, "other" if kind == "boolean" else None, index)
        for values, own, (index, kind) in zip(
            parser.columns, column_metadata, layout.column_types.items(), strict=True
        )
    ]
    source = create_table_source(format_name, _unwrap_columns(columns), metadata, options)
    source.warnings += parser.warnings.values()
    source.options = replace(source.options, skip_rows=options.skip_rows or title_index)
    if len(source.channels) > _MAX_IMPLICIT_CHANNELS:
        source.selection_error = messages.WAVEFORM_PER_ROW(
            channel_count=len(source.channels), sample_count=source.channels[0].sample_count
        )
    return source


def _unwrap_columns(columns: list[Column]) -> list[Column]:
    """Join one waveform that is printed as several pairs of time and amplitude, side by side."""
    axes, signals = columns[::2], columns[1::2]
    if len(columns) < 4 or len(columns) % 2 or len({column.title for column in signals}) > 1:
        return columns
    if any(not 1 < len(a.values) == len(s.values) for a, s in zip(axes, signals, strict=True)):
        return columns
    first, second = axes[0].values[:2], axes[1].values[:2]
    # Without titles, pairs whose times interleave are the channels of a multiplexed converter.
    if not first[0] < first[1] or not second[0] > (
        first[0] if signals[0].title else axes[0].values[-1:][0]
    ):
        return columns
    times = np.concatenate([axis.values[:] for axis in axes])
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    if measure_time_axis(times[order]).step is None or not np.diff(times[order]).all():
        return columns
    samples = np.concatenate([signal.values[:] for signal in signals])
    return [replace(axes[0], values=times[order]), replace(signals[0], values=samples[order])]
