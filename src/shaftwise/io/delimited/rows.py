"""Conversion of a table's cells to columns of numbers, and the treatment of irregular rows."""

import math
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.io import messages
from shaftwise.io.inference.dialect import BOOLEANS, ERROR_CELL
from shaftwise.io.inference.layout import LEADING_ROWS, Layout
from shaftwise.io.inference.metadata import parse_metadata
from shaftwise.io.inference.roles import sample_column
from shaftwise.io.source import InvalidFileError
from shaftwise.io.storage import GrowingColumn, convert_arrow_array, find_arrow_nulls

_CLOCK = r"(?:(?P<h>\d+):)?(?P<m>\d\d?):(?P<s>\d\d)(?:[.,:](?P<f>\d+))?"
_HALF_DAY_S, _HOUR_S = 43200, 3600
_MIN_BLANK_RUN = 3
"""In a single column, this many consecutive empty lines are missing values and not spacing."""
_MIN_FILLED_FRACTION = 0.98
"""A column that is empty below this fraction of the rows is shorter than the others."""
_CHECKED_PREAMBLE_LINES, _MAX_CHECKED_LENGTH = 9, 1000
"""These lines can hold fewer rows than begin a table, and the line that interrupted them."""


class RowChunk(NamedTuple):
    """Consecutive lines of a table, split into cells.

    Attributes:
        columns: For each column to read, an Arrow array, a NumPy array or a list of texts.
        extra_columns: Arrow arrays of the cells beyond the table's width.
        get_lines: Returns the lines as text. It is called only if some are irregular.
        codec: The encoding of the cells that are bytes.
        malformed_index: A line that prevents splitting, if there is one.
        sparse_cells: For each of the layout's empty columns, its last cell below the first rows.
    """

    columns: dict[int, Any]
    extra_columns: list[Any]
    get_lines: Callable[[], list[str]]
    codec: str = "utf-8"
    malformed_index: int | None = None
    sparse_cells: dict[int, str] | None = None


class RowParser:
    """Collects the chunks of a table in columns. A clock's readings become seconds.

    Attributes:
        columns: The values of each column in `layout.column_types`.
        warnings: The first occurrence of each kind of irregularity, by its code.
    """

    def __init__(self, layout: Layout, spill_file: BinaryIO | None = None) -> None:
        self.columns = [GrowingColumn(spill_file) for _ in layout.column_types]
        self.warnings: dict[str, Diagnostic] = {}
        self._layout, self._headings = layout, set(layout.preamble)
        self._line_count = 0
        self._filled_lengths = [0] * len(self.columns)
        self._last_clock_s: dict[int, float] = {}

    def parse(self, chunks: Iterable[RowChunk]) -> None:
        """Append all of a table's chunks to `columns`."""
        for chunk in chunks:
            if chunk.malformed_index is not None:
                raise self._reject(chunk.malformed_index, chunk.get_lines()[chunk.malformed_index])
            self._append(chunk)
            for index, cell in (chunk.sparse_cells or {}).items():
                if math.isfinite(self._layout.dialect.parse(cell) or math.nan):
                    self.warnings[messages.SPARSE_COLUMN.code] = messages.SPARSE_COLUMN(
                        column=index
                    )
        for column, length in zip(self.columns, self._filled_lengths, strict=True):
            if length < _MIN_FILLED_FRACTION * len(column):
                column.truncate(length)

    def check_preamble(self, skip_rows: int, title_index: int) -> None:
        """Warn if a line just above the first row was not read, although it resembles the rows."""
        layout, dialect = self._layout, self._layout.dialect
        for index in range(len(layout.preamble))[skip_rows:][-_CHECKED_PREAMBLE_LINES:]:
            line = layout.preamble[index][:_MAX_CHECKED_LENGTH]
            cells = dialect.split(line)
            if len(cells) != layout.width or len(cells) <= max(layout.column_types):
                continue
            values = [dialect.parse(cells[position]) for position in layout.column_types]
            # Above the titles, a word beside a number is a setting.
            is_last = index == len(layout.preamble) - 1
            is_candidate = is_last or index > title_index or None not in values
            if is_candidate and self._resemble_samples(values) and not any(parse_metadata(line)):
                warning = messages.LINE_NOT_READ(line=index + 1, text=line.strip()[:60])
                self.warnings.setdefault(warning.code, warning)

    def _resemble_samples(self, values: list[float | None]) -> bool:
        """Return whether each number is near its column's range, and a fraction if those are."""
        matches = [
            len(sample := sample_column(column))
            and abs(value - np.median(sample)) <= np.ptp(sample)
            and (value % 1 or not (sample % 1).any())
            for value, column in zip(values, self.columns, strict=True)
            if value and math.isfinite(value)
        ]
        return bool(matches) and all(matches)

    def _append(self, chunk: RowChunk) -> None:
        converted = [
            self._convert(index, cells, chunk.codec) for index, cells in chunk.columns.items()
        ]
        values, text_masks, empty_masks = zip(*converted, strict=True)
        is_irregular = np.isnan(values[0])
        for column in values[1:] if is_irregular.any() else ():
            is_irregular &= np.isnan(column)
        for mask in (mask for mask in text_masks if mask is not False):
            is_irregular |= mask
        for column in chunk.extra_columns:
            is_irregular |= ~find_arrow_nulls(column)
        kept: Any = slice(None)
        if is_irregular.any():
            lines, kept = chunk.get_lines(), ~is_irregular
            for index in np.flatnonzero(is_irregular[: len(lines)]).tolist():
                kept[index] = self._keep_irregular_line(lines, index)
        for position, (column, is_empty) in enumerate(zip(self.columns, empty_masks, strict=True)):
            column.append(new_values := values[position][kept])
            filled = (
                range(len(new_values)) if is_empty is False else np.flatnonzero(~is_empty[kept])
            )
            if len(filled):
                self._filled_lengths[position] = len(column) - len(new_values) + int(filled[-1]) + 1
        self._line_count += len(is_irregular)

    def _convert(self, index: int, cells: Any, codec: str) -> tuple[FloatArray, Any, Any]:
        """Return a column's values, and the masks of its text and its empty cells, or False."""
        if isinstance(cells, np.ndarray):
            return cells, False, False
        if self._layout.column_types[index] == "clock":
            seconds = self._convert_clock(
                index, pa.array(cells) if isinstance(cells, list) else cells
            )
            return seconds, np.isnan(seconds), False
        if not isinstance(cells, list):
            if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
                return (
                    convert_arrow_array(cells),
                    False,
                    bool(cells.null_count) and find_arrow_nulls(cells),
                )
            texts = (
                cells
                if pa.types.is_binary(cells.type)
                else cells.cast(pa.string()).cast(pa.binary())
            )
            cells = [
                (cell or b"").decode(codec, "replace").strip(' \t"') for cell in texts.to_pylist()
            ]
        parse: Callable[[str], float | None] = self._layout.dialect.parse
        if self._layout.column_types[index] == "boolean":
            cells, parse = [cell.lower() for cell in cells], (BOOLEANS | {"": math.nan}).get
        numbers = list(map(parse, cells))
        is_text = np.array([number is None for number in numbers])
        return np.array(numbers, np.float64), is_text, np.array([not cell for cell in cells])

    def _convert_clock(self, index: int, cells: Any) -> FloatArray:
        import pyarrow.compute as pc

        fields = pc.extract_regex(cells, _CLOCK)
        hours, minutes, seconds, fraction = (
            convert_arrow_array(
                pc.binary_replace_slice(pc.struct_field(fields, name), 0, 0, prefix).cast(
                    pa.float64()
                )
            )
            for name, prefix in (("h", "0"), ("m", "0"), ("s", "0"), ("f", "0."))
        )
        is_valid = ~np.isnan(seconds)
        if not is_valid.any():
            return seconds
        # A clock wraps at noon or midnight, or every hour if it shows only minutes and seconds.
        first, period_s = fields[int(is_valid.argmax())].as_py(), _HALF_DAY_S
        if not first["h"] and not first["f"]:
            hours, minutes, seconds = minutes, seconds, hours
        elif not first["h"]:
            period_s = _HOUR_S
        times = (_HOUR_S * hours + 60 * minutes) % _HALF_DAY_S + seconds + fraction
        valid = np.append(self._last_clock_s.get(index, times[is_valid][0]), times[is_valid])
        if np.diff(valid).min() < 0:
            times[is_valid] = np.unwrap(valid, period=period_s)[1:]
        self._last_clock_s[index] = times[is_valid][-1]
        return times

    def _keep_irregular_line(self, lines: list[str], index: int) -> bool:
        """Return whether a line is a row with missing values. Raise if it fits no row."""
        layout, line = self._layout, lines[index]
        if not line.strip():
            return len(layout.column_types) == layout.width == 1 and self._keep_blank_line(
                lines, index
            )
        if line.lstrip().startswith(("# ", "%", "//")):
            return False
        cells = layout.dialect.split(line)
        read_cells = ["".join(cells[i : i + 1]) for i in layout.column_types]
        pairs = list(zip(read_cells, layout.column_types.values(), strict=True))
        is_text = [
            layout.dialect.classify(cell) not in (kind, "empty") or bool(ERROR_CELL.fullmatch(cell))
            for cell, kind in pairs
        ]
        if any(is_text) and line in self._headings:
            self._warn(messages.REPEATED_HEADINGS, index)
            return False
        has_extra_number = self._line_count + index >= LEADING_ROWS and any(
            math.isfinite(layout.dialect.parse(cell) or math.nan)
            for cell in cells[max(layout.width, max(layout.column_types) + 1) :]
        )
        lacks_clock = any(
            text and kind == "clock" for text, (_, kind) in zip(is_text, pairs, strict=True)
        )
        is_prose = is_text[0] and not ERROR_CELL.fullmatch(read_cells[0])
        if (
            has_extra_number
            or lacks_clock
            or (is_prose and (len(pairs) > 1 or " " in line.strip()))
        ):
            raise self._reject(index, line)
        if any(is_text):
            self._warn(messages.TEXT_CELLS, index)
        elif all(math.isnan(layout.dialect.parse(cell) or 0) for cell in read_cells):
            if layout.is_indexed:
                return False  # The time column shows whether a sample is missing.
            self._warn(messages.MISSING_ROWS, index)
        return True

    def _keep_blank_line(self, lines: list[str], index: int) -> bool:
        nearby = lines[max(0, index - _MIN_BLANK_RUN + 1) : index + _MIN_BLANK_RUN]
        pattern = "".join("x" if line.strip() else "_" for line in nearby)
        if is_missing := "_" * _MIN_BLANK_RUN in pattern:
            self._warn(messages.MISSING_ROWS, index)
        elif "_x_" not in pattern:  # Not merely double spacing.
            self._warn(messages.BLANK_LINES, index)
        return is_missing

    def _get_line_number(self, index: int) -> int:
        return len(self._layout.preamble) + self._line_count + index + 1

    def _warn(self, message: Message, index: int) -> None:
        if message.code not in self.warnings:
            self.warnings[message.code] = message(line=self._get_line_number(index))

    def _reject(self, index: int, line: str) -> InvalidFileError:
        number = self._get_line_number(index)
        return InvalidFileError(messages.MALFORMED_LINE(line=number, text=line.strip()[:60]))
