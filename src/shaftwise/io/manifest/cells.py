"""Conversion of a manifest's cells to labels, numbers and paths."""

import os
import re
import unicodedata
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError
from shaftwise.io.inference.metadata import MIN_UNITLESS_RPM
from shaftwise.io.inference.numbers import GROUPED_NUMBER, NUMBER, parse_quantity
from shaftwise.names import normalize_name
from shaftwise.units import RATE_UNITS, SPEED_UNITS, TIME_UNITS

CELL_INVALID = Message(
    "cell_invalid", "{column} {text} is not understood. Write a positive number, such as {example}."
)
SPEED_UNIT_AMBIGUOUS = Message(
    "speed_unit_ambiguous",
    "the speed {text} could be in rpm or in hertz. Call the column 'rpm', or add the unit.",
)
NUMBER_AMBIGUOUS = Message(
    "number_ambiguous",
    "{column} {text} could be {low:g} or {high:g}. Write it without a thousands separator, and "
    "not with three decimals.",
)

BLANK_CELLS = ("", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null")
_MISSING_LABELS = (*BLANK_CELLS, "unlabelled", "unlabeled", "unknown")
_SPREADSHEET_QUOTING = re.compile(r"""=?"(.*)"|“(.*)”|'([-=+@].*)""")


class _NumericColumn(NamedTuple):
    """The units of a column, an example, and the range that resolves a value such as "1,200"."""

    units: dict[str, float]
    example: str
    plausible_range: tuple[float, float] | None = None
    allows_zero: bool = False


NUMERIC_COLUMNS = {
    "fs": _NumericColumn(RATE_UNITS, "25600 or 25.6 kHz", (100, 1e6)),
    "rpm": _NumericColumn(SPEED_UNITS, "1200 or 20 Hz", (10, 60_000)),
    "start_s": _NumericColumn({"": 1.0} | TIME_UNITS, "2.5", allows_zero=True),
    "stop_s": _NumericColumn({"": 1.0} | TIME_UNITS, "2.5"),
    "pulses_per_rev": _NumericColumn({"": 1.0}, "1"),
    "skip_rows": _NumericColumn({"": 1.0}, "12", allows_zero=True),
}


def normalize_cell(cell: Any) -> str:
    """Return a cell as text, without surrounding spaces or a spreadsheet's quoting."""
    if isinstance(cell, float):
        # Three decimals could be mistaken for a thousands group, so a zero is appended.
        return str(int(cell)) if cell.is_integer() else re.sub(r"(\.\d{3})$", r"\g<1>0", str(cell))
    text = str(cell).replace("\u200b", "").strip()
    if quoted := _SPREADSHEET_QUOTING.fullmatch(text):
        return quoted[quoted.lastindex or 1].strip()
    return text


@lru_cache(maxsize=1024)
def parse_label(text: str) -> str | None:
    """Return a label with single spaces, or None for a word that means no label."""
    return None if normalize_name(text) in _MISSING_LABELS else " ".join(text.split())


@lru_cache(maxsize=4096)
def parse_numeric_cell(keyword: str, text: str, heading_unit: str, delimiter: str) -> float:
    """Return the value of a cell in one of `NUMERIC_COLUMNS`, in the unit of its option.

    >>> [parse_numeric_cell("rpm", text, "rpm", ";") for text in ("1.200", "945,700", "20 Hz")]
    [1200.0, 945.7, 1200.0]

    Raises:
        ReadError: The cell is not a positive number, or is ambiguous.
    """
    units, example, plausible_range, allows_zero = NUMERIC_COLUMNS[keyword]
    column, unit = keyword.removesuffix("_s"), heading_unit if len(units) > 1 else ""
    with_point, with_comma = (parse_quantity(text, units, unit=unit, decimal=mark) for mark in ".,")
    if (
        with_point is None
        or with_comma is None
        or with_point < 0
        or not (with_point or allows_zero)
    ):
        raise ReadError(CELL_INVALID(column=column, text=text, example=example))
    low, high = sorted((with_point, with_comma))
    if keyword == "rpm" and not unit and re.fullmatch(NUMBER, text) and high < MIN_UNITLESS_RPM:
        raise ReadError(SPEED_UNIT_AMBIGUOUS(text=text))
    plausible = [
        value
        for value in (low, high)
        if plausible_range and plausible_range[0] <= value <= plausible_range[1]
    ]
    if len(plausible) == 1:
        return plausible[0]
    if low == high or delimiter == ",":
        return with_point
    if not plausible_range and GROUPED_NUMBER.fullmatch(text):
        return low
    raise ReadError(NUMBER_AMBIGUOUS(column=column, text=text, low=low, high=high))


def resolve_path(text: str, directory: Path) -> Path:
    """Return the path that a cell names, relative to `directory`.

    A path that does not exist as written is resolved as on Windows: letter case is ignored, and
    one that begins with a drive is looked up below `directory`.
    """
    literal = directory / text.replace("\\", "/")
    if os.path.lexists(literal):
        return literal
    windows_path = PureWindowsPath(text)
    starts = range(1, len(windows_path.parts)) if windows_path.drive else [0]
    matches = (_find_ignoring_case(directory, windows_path.parts[start:]) for start in starts)
    return next(filter(None, matches), Path(text) if windows_path.drive else literal)


def _find_ignoring_case(directory: Path, components: tuple[str, ...]) -> Path | None:
    # Path.glob(case_sensitive=False) would list the directory again for every row.
    for name in components:
        if not os.path.lexists(directory / name):
            try:
                (name,) = _index_directory(directory, directory.stat().st_mtime_ns)[_fold(name)]
            except OSError, KeyError, ValueError:
                return None
        directory /= name
    return directory


@lru_cache(maxsize=16)
def _index_directory(directory: Path, _modification_time_ns: int) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for path in directory.iterdir():
        names.setdefault(_fold(path.name), []).append(path.name)
    return names


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
