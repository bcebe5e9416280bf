"""Detection of where a table lies in a text file or a sheet, and of its columns' types."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, takewhile

from shaftwise.io import limits, messages
from shaftwise.io.inference.dialect import CellType, Dialect
from shaftwise.io.inference.roles import reject_long_format
from shaftwise.io.source import InvalidFileError

LEADING_ROWS = 24
"""Metadata beside the samples, and so rows with extra cells, lie within this many rows."""
_MIN_RUN = 8
"""This many consecutive rows of numbers cannot belong to a preamble."""
_MAX_PREAMBLE_LINES, _MAX_FOOTER_LINES = 5000, 200
_BARE_VALUE_LINES, _BARE_VALUE_RATIO = 4, 50
"""A rate or a count may stand alone on these first lines, this many times larger than a sample."""
_INTEGER_IN_TEXT = re.compile(r"(?:\D*[:=(\[ ])?(-?\d{1,9})[\W ]\D*|\D*[:=(\[ ](-?\d{1,9})")

type ColumnTypes = dict[int, CellType]
type Lines = Iterator[tuple[int, str]]
"""Lines with their offsets, which are in bytes for a file and in rows for a sheet."""


@dataclass(frozen=True)
class Layout:
    """The table within a text file or a sheet.

    Attributes:
        column_types: The type of each column that is read, by its index.
        width: The number of cells in a typical row.
        start: The offset of the first row.
        stop: The offset after the last row.
        preamble: The lines above the first row.
        margin: The first rows' cells outside `column_types`, then each footer line as one cell.
        is_indexed: Whether a time or a counter would reveal a missing row.
        empty_columns: The columns that are not read because they are empty in a typical row.
    """

    dialect: Dialect
    column_types: ColumnTypes
    width: int
    start: int
    stop: int
    preamble: Sequence[str] = ()
    margin: Sequence[list[str]] = ()
    is_indexed: bool = False
    empty_columns: Sequence[int] = ()


def detect_layout(
    lines: Lines, reversed_lines: Lines, dialect: Dialect, sample: list[str], skip_rows: int | None
) -> Layout:
    """Find the table below the first `skip_rows` lines. Most of `sample` comes from within it."""
    types, typical = _detect_column_types(dialect, sample)
    limits.check_channel_count(len(types))
    head, first = _find_first_row(lines, dialect, types, sample, skip_rows)
    leading = islice(chain(head[first:], lines), LEADING_ROWS)
    rows = [dialect.split(line) for _, line in leading if line.strip(" \t,;|")]
    for index, cells in enumerate(zip(*rows, strict=False) if len(rows) >= _MIN_RUN else ()):
        if index not in types and all(dialect.classify(cell) == "number" for cell in cells):
            types[index] = "number"  # It ends early, so it is empty in the sample.
        elif index not in types:
            _reject_samples_in_text(cells)
    types = dict(sorted(types.items()))
    margin = [["" if i in types else cell for i, cell in enumerate(row)] for row in rows]
    start, preamble = head[first][0], [line for _, line in head[:first]]
    stop, footer = find_last_row(reversed_lines, dialect, types, start)
    is_sorted = all(a <= b for a, b in pairwise(_parse_column(dialect, rows, min(types))))
    is_indexed = "clock" in types.values() or (len(types) > 1 and is_sorted)
    empty = [i for i, kind in enumerate(typical) if kind == "empty" and i not in types]
    margin += ([line] for line in footer)
    return Layout(dialect, types, len(typical), start, stop, preamble, margin, is_indexed, empty)


def _reject_samples_in_text(cells: tuple[str, ...]) -> None:
    """Reject a column of text with names of sensors, fractions, or integers that rise and fall."""
    reject_long_format(cells)
    fractions = (re.search(r"(?<![\d.])\d+[.,]\d+(?![\d.]|[^\W\d]{4})", c[:200]) for c in cells)
    matches = (_INTEGER_IN_TEXT.fullmatch(cell[:80]) for cell in cells)
    integers = [int(match[1] or match[2]) for match in matches if match]
    has_signal = len(integers) == len(cells) and integers != sorted(integers)
    has_numbers = has_signal or sum(map(bool, fractions)) > 0.8 * len(cells)
    if has_numbers and len(set(cells)) > len(cells) / 2:
        raise InvalidFileError(messages.NUMBERS_IN_TEXT(cell=cells[0][:60]))


def _detect_column_types(
    dialect: Dialect, sample: list[str]
) -> tuple[ColumnTypes, tuple[CellType, ...]]:
    """Return the types of the columns to read, and those of a typical row."""
    rows = list(map(dialect.split, sample))
    for index, cell in enumerate(rows[-1] if rows else ()):
        if re.match(r"[\[({]? *(?:[-+]?[\d.]+(?:e[-+]?\d+)?[,; ] *){8}", cell):
            raise InvalidFileError(messages.LIST_IN_CELL(column=index))
    patterns = [tuple(map(dialect.classify, row)) for row in rows]
    votes = Counter(pattern for pattern in patterns if "number" in pattern)
    if not votes:
        raise InvalidFileError(messages.NO_NUMBERS())

    def score(pattern: tuple[CellType, ...]) -> tuple[int, int]:
        # In a short file, lines of "key, value" may outnumber the rows.
        begins_with_text = next(kind for kind in pattern if kind != "empty") == "text"
        return votes[pattern] * (1 if begins_with_text else _MIN_RUN), pattern.count("number")

    typical = max(votes, key=score)
    similar = [p for p in patterns if len(p) == len(typical) and p[0] == typical[0]]
    column_types: ColumnTypes = {}
    for index, types in enumerate(zip(*similar, strict=True)):
        if typical[index] in ("clock", "boolean"):
            column_types[index] = typical[index]
        elif typical[index] == "number" or types.count("number") > 0.2 * len(types):
            column_types[index] = "number"
    return column_types, typical


def _classify_row(dialect: Dialect, line: str, column_types: ColumnTypes) -> list[CellType] | None:
    """Return the types in the columns to read, or None if the line is no row of the table."""
    cells, first = dialect.split(line), min(column_types)
    types = [dialect.classify(cells[index]) for index in column_types if index < len(cells)]
    lacks_first = first == 0 and "number" in types and "text" not in types and types[0] == "empty"
    return types if lacks_first or types[:1] == [column_types[first]] else None


def _find_first_row(
    lines: Lines, dialect: Dialect, types: ColumnTypes, sample: list[str], skip_rows: int | None
) -> tuple[list[tuple[int, str]], int]:
    """Return the lines that were consumed, and the index of the table's first row among them."""
    head = list(islice(lines, skip_rows or 0))
    runs: list[list[int]] = [[]]  # The indices in `head` of consecutive rows.
    for offset, line in islice(lines, _MAX_PREAMBLE_LINES):
        is_comment = len(runs[-1]) > 1 and line.lstrip().startswith(("#", "%", "//"))
        if found := _classify_row(dialect, line, types):
            is_complete = len(found) == len(types) and found.count("text") < len(found) / 2
            runs[-1] += [len(head)] if runs[-1] or is_complete else []
        elif line.strip(' \t,;|"') and not is_comment:
            runs.append([])
        head.append((offset, line))
        if len(runs[-1]) == _MIN_RUN:
            break
    if not (run := max(reversed(runs), key=len)):
        raise InvalidFileError(messages.NO_TABLE(limit=_MAX_PREAMBLE_LINES))
    if len(run) < _MIN_RUN:
        return head, run[0]
    rows = [dialect.split(head[index][1]) for index in run]
    typical = [*rows, *map(dialect.split, sample[-_MIN_RUN:])]
    bare_count = max(_count_bare_values(_parse_column(dialect, typical, i)) for i in types)
    if count := _has_numbered_titles(rows, dialect) or (skip_rows is None and bare_count):
        return head, run[count]
    above = [dialect.split(line) for _, line in head[max(skip_rows or 0, run[0] - 99) : run[0]]]
    return head, run[0] - _count_damaged_rows(above[::-1], rows, dialect, min(types))


def _parse_column(dialect: Dialect, rows: list[list[str]], index: int) -> list[float]:
    values = (dialect.parse("".join(row[index : index + 1])) for row in rows)
    return [math.nan if value is None else value for value in values]


def _has_numbered_titles(rows: list[list[str]], dialect: Dialect) -> bool:
    """Recognise the titles 0, 1, 2 that pandas gives to unnamed columns."""
    titles = rows[0] if rows[0][0] else rows[0][1:]
    numberings = [[str(first + i) for i in range(len(titles))] for first in (0, 1)]
    if len(rows[0]) < 2 or titles not in numberings or not rows[1][0]:
        return False
    is_rising = all(a < b for a, b in pairwise(_parse_column(dialect, rows, 0)))
    are_integers = all(cell.lstrip("-").isdecimal() for row in rows for cell in row)
    return not rows[0][0] or not (is_rising or are_integers)


def _count_bare_values(values: list[float]) -> int:
    """Count a column's first values, up to an integer that is far larger than its fractions."""
    typical = [abs(value) for value in values[_BARE_VALUE_LINES:] if math.isfinite(value)]
    has_fractions = sum(value % 1 > 0 for value in typical) > len(typical) / 2
    limit = max(1, _BARE_VALUE_RATIO * max(typical)) if has_fractions else math.inf
    leading = enumerate(values[:_BARE_VALUE_LINES], 1)
    return max((count for count, value in leading if value > limit and not value % 1), default=0)


def _count_damaged_rows(
    above: list[list[str]], rows: list[list[str]], dialect: Dialect, index: int
) -> int:
    """Count the lines `above`, the nearest first, whose time or counter shows them to be rows."""
    axis = _parse_column(dialect, rows, index)
    step = (axis[-1] - axis[0]) / (len(axis) - 1)
    if not all(abs(b - a - step) < step / 2 for a, b in pairwise(axis)):
        return 0
    count, expected = 0, axis[0] - step
    for distance, cells in enumerate(above, 1):
        if len(cells) > 1 and abs(_parse_column(dialect, [cells], index)[0] - expected) < step / 2:
            count, expected = distance, expected - step
        elif distance > count + 1 or len(cells) >= len(rows[-1]):
            break  # One stray line may lie between them, but no row of titles.
    return count


def find_last_row(
    reversed_lines: Lines, dialect: Dialect, column_types: ColumnTypes, start: int
) -> tuple[int, list[str]]:
    """Return the offset after the table's last row, and the lines below. Reject a truncated row."""
    end, last_line = next(reversed_lines)
    tail = takewhile(lambda pair: pair[0] > start, chain([(end, last_line)], reversed_lines))
    footer: list[str] = []
    for stop, line in islice(tail, _MAX_FOOTER_LINES):
        is_fragment = not footer and re.fullmatch(r"[-+\d][-+\d:.,eET/ ]*", line.strip())
        if is_fragment or _classify_row(dialect, line.rstrip("\r\n"), column_types):
            last_lines = [line, *(row for _, row in islice(tail, LEADING_ROWS) if row.strip())]
            rows = [dialect.split(row.rstrip("\r\n")) for row in last_lines]
            if len(rows) > 1 and _is_truncated(rows, dialect, max(column_types), line):
                evidence = f"its last row, {line.strip()[:60]!r}, is incomplete"
                raise InvalidFileError(messages.TRUNCATED(evidence=evidence))
            return stop, footer
        footer.insert(0, line.rstrip("\r\n"))
    return end, []


def _is_truncated(rows: list[list[str]], dialect: Dialect, index: int, last_line: str) -> bool:
    """Compare the cell at `index` of the last row, `rows[0]`, with those of the rows above."""
    cells = ["".join(row[index : index + 1]) for row in rows]
    if len(rows[0]) <= index:
        # The last pair of wrapped columns may be shorter, but then the line is complete.
        return bool(cells[1]) and not (
            len(rows[0]) % 2 == 0 < index % 2 and last_line[-1].isspace()
        )
    if last_line[-1].isspace() or len(rows[0]) > index + 1 or not cells[1]:
        return False
    if dialect.classify(cells[0]) in ("empty", "text"):
        return True
    # In a fixed format, all numbers have the same digits after the decimal mark.
    tails = [re.sub(r"\d", "0", c.partition(dialect.decimal)[2]).replace("-", "+") for c in cells]
    is_fixed = len(set(tails[1:])) == 1 and any(re.search(r"0$|[eE]", cell) for cell in cells[1:])
    return len(rows) > _MIN_RUN and is_fixed and len(tails[0]) < len(tails[1])
