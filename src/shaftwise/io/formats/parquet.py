"""Parquet tables with a column for each channel. The fields of a struct are columns too."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from shaftwise.io import limits, messages
from shaftwise.io.columns import create_table_source
from shaftwise.io.inference.metadata import Metadata, parse_properties
from shaftwise.io.inference.roles import Column, reject_long_format
from shaftwise.io.inference.titles import get_unit_key, split_title
from shaftwise.io.source import FormatOptions, InvalidFileError, Source, translate_parser_errors
from shaftwise.io.storage import ChunkedColumn, convert_arrow_array, find_arrow_nulls
from shaftwise.units import TIME_UNITS

_CACHED_CHUNKS = 3
"""The chunks at the start, middle and end are read first, to classify the column."""
_PANDAS_INDEX = "__index_level_0__"


class _ArrowColumn(ChunkedColumn):
    """A column of numbers, or of times that are counted from the first."""

    def __init__(
        self, arrow_type: Any, lengths: list[int], read_chunk: Callable[[int], Any]
    ) -> None:
        self.chunk_stops = list(accumulate(lengths))
        self.dtype = np.dtype(np.float32 if pa.types.is_float32(arrow_type) else np.float64)
        self._read_chunk, self._origin = read_chunk, None
        self._get_chunk = lru_cache(_CACHED_CHUNKS)(self._convert_chunk)

    def copy_to(self, target: NDArray[Any], start: int) -> None:
        for chunk, offset, view in self.split_by_chunk(target, start):
            values = self._get_chunk(chunk)[offset : offset + len(view)]
            if len(values) < len(view):
                raise InvalidFileError(messages.TRUNCATED(evidence="a row group is incomplete"))
            view[:] = values

    def _convert_chunk(self, index: int) -> NDArray[Any]:
        with translate_parser_errors():
            cells = self._read_chunk(index)
        if not _is_time(cells.type):
            is_float = pa.types.is_floating(cells.type)
            return convert_arrow_array(cells if is_float else cells.cast(pa.float64(), safe=False))
        # Nanoseconds since 1970 exceed a float's precision, so the origin is subtracted first.
        size = cells.type.bit_width // 8
        ticks = np.frombuffer(cells.buffers()[1], f"i{size}", len(cells), cells.offset * size)
        self._origin = ticks[0] if self._origin is None else self._origin
        return np.where(find_arrow_nulls(cells), np.nan, ticks - self._origin)


def open_parquet(path: Path, options: FormatOptions, *, lazy: bool) -> Source:
    """Read a table's numbers and times. If `lazy`, a row group is read when it is needed."""
    with ExitStack() as resources:
        with translate_parser_errors():
            file = resources.enter_context(pyarrow.parquet.ParquetFile(path))
            schema, row_count = file.schema_arrow, file.metadata.num_rows
            fields = _flatten_fields(schema)
        readable = [field for field in fields if _is_number(field.type) or _is_time(field.type)]
        limits.check_channel_count(len(readable))
        limits.check_expansion(path, 4 * len(readable) * row_count)
        _check_unread_columns(file, [field.name for field in fields if field not in readable])
        with translate_parser_errors():
            chunks = (_open_row_groups if lazy else _read_whole)(file, [f.name for f in readable])
        columns = [_create_column(field, *chunks[field.name]) for field in readable]
        metadata = _parse_metadata(schema.metadata).inherit(_parse_range_index(schema))
        source = create_table_source("Parquet", columns, metadata, options)
        source.close = resources.pop_all().close
        return source


def _flatten_fields(fields: Any) -> list[Any]:
    return [
        leaf
        for field in fields
        for leaf in (
            _flatten_fields(field.flatten()) if pa.types.is_struct(field.type) else [field]
        )
    ]


def _flatten_table(table: Any) -> Any:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _read_whole(file: Any, names: list[str]) -> dict[str, tuple[list[int], Callable[[int], Any]]]:
    table = _flatten_table(file.read(names))
    return {name: (list(map(len, table[name].chunks)), table[name].chunk) for name in names}


def _open_row_groups(
    file: Any, names: list[str]
) -> dict[str, tuple[list[int], Callable[[int], Any]]]:
    def read_chunk(name: str, index: int) -> Any:
        table = file.read_row_group(index, [name], use_threads=False)
        return _flatten_table(table)[name].combine_chunks()

    lengths = [max(0, file.metadata.row_group(i).num_rows) for i in range(file.num_row_groups)]
    return {name: (lengths, partial(read_chunk, name)) for name in names}


def _create_column(field: Any, lengths: list[int], read_chunk: Callable[[int], Any]) -> Column:
    values = _ArrowColumn(field.type, lengths, read_chunk)
    if _is_time(field.type):
        return Column(values, field.name, Metadata(unit=field.type.unit), "time", is_clock=True)
    # An unnamed index of pandas is a counter, or else the time.
    title = "" if field.name == _PANDAS_INDEX else field.name
    title = title or ("time" if pa.types.is_floating(field.type) else "index")
    is_boolean = pa.types.is_boolean(field.type)
    return Column(values, title, _parse_metadata(field.metadata), "other" if is_boolean else None)


def _check_unread_columns(file: Any, names: list[str]) -> None:
    """Reject a table whose other columns show that its numbers alone would mislead."""
    with translate_parser_errors():
        batch = next(file.iter_batches(64, columns=names), None) if names else None
        columns = _flatten_table(pa.Table.from_batches([batch])).to_pydict() if batch else {}
    for name, cells in columns.items():
        if isinstance(cells[0], list):
            raise InvalidFileError(messages.LIST_IN_CELL(column=name))
        if isinstance(cells[0], str):
            reject_long_format(cells)


def _is_number(arrow_type: Any) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return any(test(arrow_type) for test in tests)


def _is_time(arrow_type: Any) -> bool:
    tests = pa.types.is_timestamp, pa.types.is_duration, pa.types.is_time
    return any(test(arrow_type) for test in tests)


def _parse_range_index(schema: Any) -> Metadata:
    """Return the step of an index such as "time_us". pandas stores even integers as a range."""
    with translate_parser_errors():
        indices = (schema.pandas_metadata or {}).get("index_columns", [])
        ranges = [(str(i["name"]), float(i["step"])) for i in indices if isinstance(i, dict)]
    for name, step in ranges:
        if step > 0 and (unit_s := TIME_UNITS.get(get_unit_key(split_title(name)[1]))):
            return Metadata(step_s=step * unit_s)
    return Metadata()


def _parse_metadata(pairs: dict[bytes, bytes] | None) -> Metadata:
    """Parse key-value metadata, among which pandas keeps a frame's `attrs` as JSON."""
    texts = {
        key.decode(errors="replace"): value.decode(errors="replace")
        for key, value in (pairs or {}).items()
    }
    with translate_parser_errors():
        attributes = dict(json.loads(texts.get("PANDAS_ATTRS", "{}")))
    return parse_properties((texts | attributes).items())
