"""Look-up of a bearing's geometry by its designation."""

import csv
import io
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError
from shaftwise.machine.bearing import GEOMETRY_KEYS, ORDER_KEYS, Bearing

BUILT_IN_TABLE = Path(__file__).with_suffix(".csv")
# A maker's name may precede an ISO 15 number. Suffixes for seals, shields, snap rings and
# clearance may follow it; they do not change the rolling elements, unlike those for design (E).
_BASIC_DESIGNATION = re.compile(
    r"(?:skf|fag|nsk|ntn|koyo|nachi|timken|snr)?\W*(\d{3,5}?)"
    r"(?:\W*(?:2?(?:rs[1hlr]?|rz|zr?|hrs)|ddu?|ll[bu]|vv|nr?|c[2-5nm]|jem))*"
)

UNREADABLE_TABLE = Message(
    "bearing_table_unreadable", "`bearing_table` {path} cannot be read: {reason}."
)
MISSING_COLUMN = Message(
    "bearing_table_columns",
    "`bearing_table` {path} needs the column 'designation', and either 'bpfo' and 'bpfi' or "
    "'balls', 'ball_diameter' and 'pitch_diameter'.",
)
INVALID_ROW = Message("bearing_table_row", "`bearing_table` {path}, line {line}: {reason}")


def look_up_bearing(
    designation: str, *, bearing_table: str | os.PathLike[str] | None = None
) -> Bearing | None:
    """Find a designation in the user's table, and then in the built-in one.

    Args:
        designation: Such as "6205" or "SKF 6205-2RS/C3". Case and punctuation are ignored.
        bearing_table: A CSV file with a column `designation`, and those of the orders or of the
            geometry.

    Returns:
        The bearing, or None if neither table lists it.

    Raises:
        UsageError: `bearing_table` cannot be read or has an invalid row.

    >>> look_up_bearing("SKF 6205-2RS/C3").bpfo
    3.5848
    """
    keys = [_normalize_designation(designation)]
    if match := _BASIC_DESIGNATION.fullmatch(designation.strip().casefold()):
        keys.append(match[1])
    paths = [BUILT_IN_TABLE] if bearing_table is None else [Path(bearing_table), BUILT_IN_TABLE]
    tables = [_read_table(path) for path in paths]
    return next((table[key] for table in tables for key in keys if key in table), None)


def _normalize_designation(designation: str) -> str:
    return re.sub(r"[\W_]", "", designation.casefold())


def _read_table(path: Path) -> Mapping[str, Bearing]:
    try:
        # Only ASCII columns are used, so the encoding of any other column is irrelevant.
        return _parse_table(path.expanduser().read_text("utf-8-sig", errors="replace"), str(path))
    except (OSError, csv.Error) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise UsageError(UNREADABLE_TABLE(path=str(path), reason=reason)) from error


@lru_cache(maxsize=8)
def _parse_table(text: str, path: str) -> Mapping[str, Bearing]:
    text = text.lstrip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.DictReader(io.StringIO(text), delimiter=delimiter, restval="")
    reader.fieldnames = ["_".join(name.lower().split()) for name in reader.fieldnames or ()]
    if "designation" not in reader.fieldnames:
        raise UsageError(MISSING_COLUMN(path=path))
    table: dict[str, Bearing] = {}
    for row in reader:
        if not (key := _normalize_designation(row["designation"])):
            continue
        columns = ORDER_KEYS if row.get("bpfo", "").strip() else GEOMETRY_KEYS
        cells = {name: row[name].replace(",", ".") for name in columns if row.get(name, "").strip()}
        if not cells and not {"bpfo", "balls"} & row.keys():
            raise UsageError(MISSING_COLUMN(path=path))
        try:
            bearing = Bearing.from_mapping(cells)
        except UsageError as error:
            raise UsageError(INVALID_ROW(path=path, line=reader.line_num, reason=error)) from error
        if table.setdefault(key, bearing) != bearing:
            reason = f"{row['designation']} is already listed with other values."
            raise UsageError(INVALID_ROW(path=path, line=reader.line_num, reason=reason))
    return table
