"""The delimiter and the decimal mark of a text file, and the types of its cells."""

import csv
import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from shaftwise.io import messages
from shaftwise.io.inference.numbers import GROUPED_NUMBER, NUMBER, parse_number
from shaftwise.io.inference.titles import FULL_WIDTH_TO_ASCII
from shaftwise.io.source import FormatOptions, InvalidFileError

type CellType = Literal["number", "clock", "boolean", "text", "empty"]

WHITE_SPACE = " "
"""The delimiter that stands for any run of spaces and tabs."""
BOOLEANS = {"true": 1.0, "false": 0.0}
ERROR_CELL = re.compile(
    r"#[A-Z/0]+[!?]|[-+]?1[.,]#\w+|[-+]?(?i:(?:over|under)(?:load|flow|range)?|ovf|ovld|ovr|err)"
    r"|[-+]?(?:OL|ERROR|BAD|INVALID|BURNOUT)"
)
"""What instruments and spreadsheets write instead of a failed reading."""
_MISSING_CELLS = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None")
_NUMBER = re.compile(NUMBER)
_ACCOUNTING_NEGATIVE = re.compile(r"\((\d+[.,]\d+)\)|(\d+[.,]\d+)-")
_CLOCK_CELL = re.compile(
    r"(?:[^:]{0,24}?\d:\d\d(?::\d\d|[.,]\d)|(?:\d+[-/.]\w+[-/.]\d+[ T])?\d\d?:\d\d(?!,))"
    r"(?!.* -?\d+\.\d+$)[\w +:.,/()\[\]-]{0,32}"
)
_SPACE_DELIMITED_CELL = re.compile(
    r"[-+−]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?|\d+[./-]\d+[./-]\d+|\S*\d:\d\S*"
)
_SPACED_NUMBERS = re.compile(r"(?i)(?=.*\S +[^ \t])(?:[-+\d.,e\s]|nan|inf)+")
_MAX_CELL_LENGTH = 80
_MIN_ROWS_WITHOUT_LEADING_ZERO = 60
"""One fraction in ten begins with a zero, so this many rows without one hold integers."""


class Dialect(NamedTuple):
    """A delimiter and a decimal mark."""

    delimiter: str
    decimal: str = "."

    def split(self, line: str) -> list[str]:
        """Return a line's cells, without surrounding spaces or quotes."""
        if self.delimiter == WHITE_SPACE:
            words = re.findall(r'"[^"]{0,200}"|\S+', line) if '"' in line else line.split()
            return [word.strip('"') for word in words]
        if '"' not in line:
            return [cell.strip() for cell in line.split(self.delimiter)]
        line = line[: csv.field_size_limit()].replace("\r", "")
        cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]

    def parse(self, cell: str) -> float | None:
        """Return a cell's number, NaN for a missing value, or None for text."""
        if "_" not in cell and (self.decimal == "." or "." not in cell):
            try:
                return float(cell.replace(self.decimal, "."))
            except ValueError:
                pass
        if (cell := cell.translate(FULL_WIDTH_TO_ASCII)) in _MISSING_CELLS:
            return math.nan
        if negative := _ACCOUNTING_NEGATIVE.fullmatch(cell):
            cell = f"-{negative[1] or negative[2]}"
        cell = re.sub(r"(?<=\d)[dD](?=[-+]\d+$)", "e", re.sub(r"(?<=^[-+]) +", "", cell))
        is_number = len(cell) < _MAX_CELL_LENGTH and _NUMBER.fullmatch(cell)
        return parse_number(cell, decimal=self.decimal) if is_number else None

    def classify(self, cell: str) -> CellType:
        """Return a cell's type. A missing value or a failed reading counts as a number."""
        if not cell:
            return "empty"
        if self.parse(cell) is not None or ERROR_CELL.fullmatch(cell):
            return "number"
        if cell.lower() in BOOLEANS:
            return "boolean"
        return "clock" if _CLOCK_CELL.fullmatch(cell[:_MAX_CELL_LENGTH]) else "text"


def detect_dialect(sample: Sequence[str], head: Sequence[str], options: FormatOptions) -> Dialect:
    """Complete `options`, given lines from within a table and the first lines of its file."""
    rows = list(filter(_begins_with_number, sample))
    rows = rows or [line for line in sample if re.search(r"\d", line)] or [""]
    unquoted = [re.sub(r'"[^"]*"', "0", row) for row in rows]
    delimiter = options.delimiter
    if delimiter is None:
        excludes_comma = options.decimal == "," and '"' not in rows[0]
        candidates = (";", "|", "\t") if excludes_comma else (";", "|", ",\t", "\t", ",")
        counts = {mark: sum(mark in row for row in unquoted) for mark in candidates}
        delimiter = next((mark[0] for mark in counts if counts[mark] > len(rows) / 2), WHITE_SPACE)
        is_mark = delimiter == "," and not options.decimal and _has_decimal_commas(unquoted, head)
        if is_mark or (delimiter == "\t" and all(map(_SPACED_NUMBERS.fullmatch, rows))):
            delimiter = WHITE_SPACE
    if options.decimal or not any(('"' if delimiter == "," else ",") in row for row in rows):
        return Dialect(delimiter, options.decimal or ".")
    cells = (cell for row in rows for cell in Dialect(delimiter).split(row))
    numbers = list(filter(_NUMBER.fullmatch, cells))
    with_comma = [cell for cell in numbers if cell.rfind(",") > cell.rfind(".")]
    # If all are like "1,234", they are thousands where others have a point or are in the hundreds.
    is_grouped = all(map(GROUPED_NUMBER.fullmatch, with_comma)) and (
        not with_comma or any(re.search(r"\.|^-?\d{3}$", cell) for cell in numbers)
    )
    return Dialect(delimiter, "." if is_grouped else ",")


def _begins_with_number(line: str) -> bool:
    return bool(re.match(r"""[\s,;|"]*[-+−]?[.,]?\d""", line))


def _has_decimal_commas(rows: list[str], head: Sequence[str]) -> bool:
    """Distinguish the fraction 0,25 from the integers 0 and 25."""
    if re.fullmatch(r"(?:-?\d+,\d+,)+-?\d+,\d+", rows[0].strip()):
        halves = [[cell for row in rows for cell in row.strip().split(",")[i::2]] for i in (0, 1)]
        is_padded = [any(re.match(r"0\d", cell) for cell in half) for half in halves]
        if is_padded == [False, True] and all(map(str.isdecimal, halves[1])):
            raise InvalidFileError(messages.COMMA_OVERLOADED(row=rows[0].strip()[:40]))
    words = [word[:_MAX_CELL_LENGTH] for row in rows for word in row.split()]
    if not all(map(_SPACE_DELIMITED_CELL.fullmatch, words)) or any(
        re.search(r":[\d:]+\.\d+,|:\d\d,-|,.*,", word) for word in words
    ):
        return False
    if len(words) > len(rows):
        return not all(":" in row.split()[-1] for row in rows)
    if any(re.search(r"^-0,|,0\d|[eE]", word) or "," not in word for word in words):
        return True
    title = next(
        (line for line in head[::-1] if line.strip() and not _begins_with_number(line)), ""
    )
    is_long = len(words) >= _MIN_ROWS_WITHOUT_LEADING_ZERO
    if re.fullmatch(r"[^,:=]*,[^,:=]+", title) or (
        is_long and all(re.search(r",\d\d", w) for w in words)
    ):
        return False
    if title and "," not in title:
        return True
    raise InvalidFileError(messages.COMMA_AMBIGUOUS(row=rows[0].strip()[:40]))
