"""The titles, units and metadata above, beside and below a table."""

import re
from itertools import pairwise

from shaftwise.io.inference.dialect import WHITE_SPACE, Dialect
from shaftwise.io.inference.layout import Layout
from shaftwise.io.inference.metadata import (
    AXIS_UNIT_KEY,
    NAME_KEY,
    RATE_KEY,
    STEP_KEY,
    UNIT_KEY,
    Metadata,
    find_units,
    matches_key,
    parse_metadata,
)
from shaftwise.io.inference.titles import get_unit_key, is_known_unit, strip_unit
from shaftwise.units import TIME_UNITS

_TITLE_LINES, _METADATA_LINES = 4, 40
"""Titles, and rows with a value for each column, lie within this many lines above the table."""
_MAX_LINE_LENGTH, _MAX_STATEMENT_LENGTH = 2**16, 1000
_TITLES_KEY = "channels?|names?"
_LINE_PREFIX = re.compile(
    r"^(?:\s*(?:#(?![,;\t])|%|//)+ *)?"
    r"(?:\W{0,4}(?:headers?|columns?(?: names)?|fields?)(?: *[:=] *|[,;\t]+ *))?",
    re.IGNORECASE,
)


def parse_headings(layout: Layout, skip_rows: int) -> tuple[list[Metadata], Metadata, int]:
    """Match the lines around a table to its columns. The first `skip_rows` hold no titles.

    Returns:
        The metadata of each column, with its title as the name, that of the file, and the index
        of the first line of titles or units.
    """
    filled = [pair for pair in enumerate(layout.preamble) if pair[1].strip(' \t,;|"')]
    rows = {index: _split_heading(line, layout) for index, line in filled[-_METADATA_LINES:]}
    titles, units, line_index = _find_titles([r for r in rows.items() if r[0] >= skip_rows], layout)
    statements = [line[:_MAX_STATEMENT_LENGTH] for _, line in filled]
    if not any(units) and len(listed := find_units("\n".join(statements))) == len(titles) > 1:
        units = list(listed)
    stated = zip(titles, units, _parse_column_rows(list(rows.values()), layout), strict=True)
    columns = [Metadata(name=title, unit=unit).inherit(own) for title, unit, own in stated]
    statements += [  # Keys whose values stand below them.
        f"{key}\t{value}"[:_MAX_STATEMENT_LENGTH]
        for upper, lower in pairwise([*rows.values(), *layout.margin[:1]])
        if len(upper) > 1 and not any(cell[:1].isdigit() for cell in upper)
        for key, value in zip(upper, lower, strict=False)
        if value[:1].isdigit()
    ]
    statements += ["\t".join(filter(None, row))[:_MAX_STATEMENT_LENGTH] for row in layout.margin]
    metadata = parse_metadata("\n".join(statements), layout.dialect.decimal)
    has_own_units = any(column.unit for column in columns)
    return columns, metadata._replace(unit=None) if has_own_units else metadata, line_index


def _split_heading(line: str, layout: Layout) -> list[str]:
    """Split a line of the preamble, which need not be delimited as the rows are."""
    line = line[:_MAX_LINE_LENGTH]
    line = _LINE_PREFIX.sub("", line if layout.dialect.delimiter == ";" else line.removeprefix(";"))
    count, splits = max(layout.column_types) + 1, [layout.dialect.split(line)]
    if layout.dialect.delimiter != WHITE_SPACE and len(cells := splits[0]) >= count:
        has_key = len(list(filter(None, cells))) == count + 1 and matches_key(cells[0], _TITLES_KEY)
        return cells[1:] if has_key else cells
    if layout.dialect.delimiter == WHITE_SPACE:
        words = re.findall(r'"[^"]{0,200}"|\S+(?: [(\[][^)\]]{0,40}[)\]])?', line)
        splits[:0] = [[line.strip().strip('"')], re.split(r"\s{2,}|\t", line.strip())]
        splits.insert(2, [word.strip('",') for word in words])
    splits += [Dialect(delimiter).split(line) for delimiter in ",;\t"]
    # R writes no title above its row names.
    splits += [["", *cells] for cells in splits if line.startswith('"') and len(cells) > 1]
    return next((cells for cells in splits if len(cells) == count), splits[0])


def _parse_column_rows(rows: list[list[str]], layout: Layout) -> list[Metadata]:
    """Parse the rows that hold a key, and then a value for each column."""
    statements: dict[int, list[str]] = {index: [] for index in layout.column_types}
    for key, *values in (row for row in rows if len(row) > 2):
        is_timing = matches_key(key, RATE_KEY, STEP_KEY)
        # A word among the values of a rate is the unit of a single value.
        is_numeric = all(layout.dialect.parse(value) is not None for value in values)
        if (is_timing and is_numeric) or matches_key(key, UNIT_KEY, NAME_KEY):
            # The key stands above the first column if that is an axis, and otherwise before it.
            is_before = 0 in statements and len(list(filter(None, values))) > max(statements)
            for index, value in enumerate(values, 0 if is_before else 1):
                statements.get(index, []).append(f"{key}\t{value[:100]}")
    return [parse_metadata("\n".join(own), layout.dialect.decimal) for own in statements.values()]


def _find_titles(
    rows: list[tuple[int, list[str]]], layout: Layout
) -> tuple[list[str], list[str | None], int]:
    """Return the titles, the units and the index of the first line that holds either."""
    units: list[str | None] = [None] * len(layout.column_types)
    line_index, last_column = len(layout.preamble), max(layout.column_types)
    # A unit of time below titles is recognisable, however many rows of settings follow it.
    time_unit_indices = [
        index
        for (_, upper), (index, lower) in pairwise(rows)
        if len(upper) == len(lower) > last_column and get_unit_key(lower[0]) in TIME_UNITS
        if all(upper[: last_column + 1]) and _are_titles(upper, layout)
    ]
    rows = [pair for pair in rows if pair[0] <= max(time_unit_indices, default=line_index)]
    for index, row in reversed(rows[-_TITLE_LINES:]):
        cells = [row[i] for i in layout.column_types] if len(row) > last_column else []
        filled = [cell for cell in cells if cell]
        if not filled or _is_setting(row, last_column):
            continue
        if not any(units) and (index in time_unit_indices or _are_units(row[0], filled)):
            units = [strip_unit(c) if c != row[0] or _is_unit(c) else None for c in cells]
            line_index = index
        elif _are_titles([row[0], *filled], layout):
            return ["" if matches_key(cell, NAME_KEY) else cell for cell in cells], units, index
    return [""] * len(units), units, line_index


def _is_setting(row: list[str], last_column: int) -> bool:
    """Recognise a key with a value for each column. "x-axis, 1, 2" numbers channels instead."""
    key, *values = (cell for cell in row if cell)
    if len(values) < 2:
        return bool(values) and matches_key(key, UNIT_KEY)
    is_extra = len(values) == last_column + 1
    is_repeated = len(set(values)) == 1 and (is_extra or values[0].isdecimal())
    pattern = r"(?i)on|off|yes|no|true|false" + r"|[\d.]+" * is_extra
    is_keyed = matches_key(row[0], UNIT_KEY, AXIS_UNIT_KEY, NAME_KEY)
    return is_keyed or is_repeated or all(re.fullmatch(pattern, value) for value in values)


def _is_unit(cell: str) -> bool:
    return is_known_unit(cell) or bool(re.fullmatch(r"[(\[].{0,12}[)\]]", cell))


def _are_units(key: str, cells: list[str]) -> bool:
    units = [cell for cell in cells if _is_unit(cell) or cell == "-"]
    # "t,V" and "time,rpm" are titles, although half of each is a unit.
    has_axis_title = re.match(r"(?i)t$|time|zeit|x$|index|n$", key) and key not in units
    return len(units) > len(cells) / 2 and not has_axis_title and not key.endswith(":")


def _are_titles(cells: list[str], layout: Layout) -> bool:
    is_statement = re.search(r"(?i):$|=|:\s|\*\*\*|^\[?data\]?$|^[\d.]+ ?m?V/", cells[0])
    numbers = [cell for cell in cells if layout.dialect.classify(cell) in ("number", "clock")]
    are_numbered = all(cell.isdecimal() and len(cell) < 3 for cell in numbers)
    text = "\t".join(cells)[:_MAX_STATEMENT_LENGTH]
    has_values = re.search(r"\d", text) and any(parse_metadata(text)[:4])
    return are_numbered and not (is_statement or has_values) and bool("".join(cells).strip("-_=:"))
