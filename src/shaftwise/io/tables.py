"""Writing of result rows to CSV or Parquet."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError
from shaftwise.files import PathLike, write_atomically
from shaftwise.formatting import get_columns, to_builtin
from shaftwise.results import Row

TABLE_SUFFIXES = (".csv", ".parquet")
UNKNOWN_TABLE_SUFFIX = Message(
    "unknown_table_suffix", "{path} must end in .csv or .parquet to be written as a table."
)
# Text that a spreadsheet would evaluate. A signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+\.?\d*\Z)(\s*[=+\-@]|[\t\r])")


def write_table(rows: Iterable[Row], path: PathLike, *, columns: Sequence[str] = ()) -> None:
    """Write rows atomically. In CSV, text that resembles a formula gets a leading apostrophe.

    Args:
        rows: A key that a row lacks is an empty cell.
        path: A name that ends in .csv or .parquet.
        columns: The columns in order. If given, rows are streamed to CSV in constant memory.

    Raises:
        UsageError: `path` has another suffix.
        WriteError: The file cannot be written.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise UsageError(UNKNOWN_TABLE_SUFFIX(path=str(path)))
    if not columns:
        rows = list(rows)
        columns = get_columns(rows)
    with write_atomically(path) as temporary:
        (_write_csv if suffix == ".csv" else _write_parquet)(rows, columns, temporary)


def _to_cell(value: Any) -> Any:
    value = to_builtin(value)
    return "; ".join(map(str, value)) if isinstance(value, list) else value


def _to_csv_cell(value: Any) -> Any:
    if value is None or (type(value) is float and math.isfinite(value)):
        return value
    value = _to_cell(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _write_csv(rows: Iterable[Row], columns: Sequence[str], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_to_csv_cell, columns))
        writer.writerows([_to_csv_cell(row.get(column)) for column in columns] for row in rows)


def _write_parquet(rows: Iterable[Row], names: Sequence[str], path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    columns: dict[str, Any] = {name: [] for name in names}
    for row in rows:
        for name, cells in columns.items():
            cells.append(_to_cell(row.get(name)))
    for name, cells in columns.items():
        types = {type(cell) for cell in cells if cell is not None}
        if not (types == {bool} or (types and types <= {int, float})):
            texts = [None if cell is None else str(cell) for cell in cells]
            columns[name] = pa.array(texts, pa.string())
    with path.open("wb") as file:
        parquet.write_table(pa.table(columns), file)
