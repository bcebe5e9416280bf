"""Conversion of a manifest's rows to entries. An invalid row fails only its own entry."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError, warn
from shaftwise.io.entry import Entry
from shaftwise.io.manifest.cells import (
    BLANK_CELLS,
    NUMERIC_COLUMNS,
    parse_label,
    parse_numeric_cell,
    resolve_path,
)
from shaftwise.io.manifest.dates import parse_dates
from shaftwise.io.manifest.headings import (
    LIMIT_KEYWORDS,
    NAME_COLUMNS,
    OPTION_KEYWORDS,
    PATH_KEYWORDS,
    ManifestColumn,
    identify_columns,
)
from shaftwise.io.manifest.table import ManifestTable
from shaftwise.names import normalize_name

MANIFEST_EMPTY = Message(
    "manifest_empty", "{path} lists no recordings. Add a row for each below its headings."
)
TIME_COLUMN_UNUSED = Message(
    "time_column_unused",
    "{path} has no dates, such as 2024-03-01, in its time column. The column was not used.",
)
FILE_CELL_EMPTY = Message(
    "file_cell_empty", "it names no file. Fill in the cell, or remove the row."
)
TOO_MANY_CELLS = Message(
    "too_many_cells",
    "it has more cells than there are headings. Put quotes around any cell that contains "
    "{delimiter!r}, and write numbers without a thousands separator.",
)
TIME_INVALID = Message(
    "time_invalid", "time {text} is not understood. Write it as 2024-03-01 14:30."
)
NUMBER_SPLIT = Message(
    "number_split",
    "{column} {thousands},{rest} is not in quotes, so its comma splits it into two cells. Write "
    '{thousands}{rest} or "{thousands},{rest}". If they are two values, write {thousands}.0.',
)
LABEL_CONFLICT = Message(
    "label_conflict", "{path} labels {file} both {first} and {second}. Keep one of those rows."
)

type _Columns = dict[str, ManifestColumn]


def create_entries(table: ManifestTable) -> list[Entry]:
    """Return an entry for each row that is not empty, a comment or a repeat of the headings."""
    rows = {
        number: cells
        for number, cells in table.rows
        if any(cells) and cells != table.headings and not _is_comment(cells)
    }
    columns = identify_columns(table.path, table.headings, list(rows.values()))
    if not rows:
        raise ReadError(MANIFEST_EMPTY(path=table.path))
    records = [
        {
            name: cells[position]
            for name, (position, _) in columns.items()
            if position < len(cells) and cells[position]
        }
        for cells in rows.values()
    ]
    times = _parse_times(table, records)
    entries = [
        _create_entry(table, columns, number, cells, record, time)
        for (number, cells), record, time in zip(rows.items(), records, times, strict=True)
    ]
    return _mark_label_conflicts(table, entries)


def _is_comment(cells: list[str]) -> bool:
    return bool(re.match(r"total$|#(?!\d)|```", cells[0], re.IGNORECASE))


def _parse_times(table: ManifestTable, records: list[dict[str, str]]) -> list[datetime | None]:
    """Join any date column to the time column in `records`, and parse the result."""
    for record in records:
        if "date" in record:
            date = record.pop("date").removesuffix(" 00:00:00")
            record["time"] = f"{date} {record.get('time', '')}".strip()
    texts = [record.get("time", "") for record in records]
    times = parse_dates(table.path, texts)
    if any(texts) and not any(times):
        warn(TIME_COLUMN_UNUSED(path=table.path))
        for record in records:
            record.pop("time", None)
    return times


def _create_entry(
    table: ManifestTable,
    columns: _Columns,
    number: int,
    cells: list[str],
    record: dict[str, str],
    time: datetime | None,
) -> Entry:
    file, label = record.pop("file", ""), parse_label(record.pop("label", ""))
    record = {name: text for name, text in record.items() if text.casefold() not in BLANK_CELLS}
    condition, machine, point = (
        " ".join(record.pop(name, "").split()) or None for name in NAME_COLUMNS
    )
    time_text, options, error = record.pop("time", None), {}, None
    try:
        _validate_row(table, columns, cells, file)
        if time_text and not time:
            raise ReadError(TIME_INVALID(text=time_text))
        options = {
            name: _parse_option(table, name, record.pop(name), columns[name].unit)
            for name in list(record)
            if name in OPTION_KEYWORDS
        }
    except ReadError as row_error:
        cause = row_error.args[0]
        error = replace(
            cause,
            template="{path}, row {row}: " + cause.template,
            values={**cause.values, "path": table.path, "row": number},
        )
    path = resolve_path(file, table.path.parent)
    file = file or f"row {number}"
    return Entry(path, file, label, condition, machine, point, time, options, record, error)


def _validate_row(table: ManifestTable, columns: _Columns, cells: list[str], file: str) -> None:
    if not file:
        raise ReadError(FILE_CELL_EMPTY())
    is_too_long = any(cells[len(table.headings) :])
    for keyword in ("rpm", "fs") if table.delimiter == "," else ():
        pair = cells[columns[keyword].position :][:2] if keyword in columns else []
        split = re.fullmatch(r"(?i)([1-9]\d?)\n(\d{3}(?:\.\d+)?)(?: ?(?:rpm|hz))?", "\n".join(pair))
        # If the row's last cells are omitted, the split does not make it too long.
        if split and (is_too_long or split[2] == "000" or len(split[1]) == 1):
            raise ReadError(NUMBER_SPLIT(column=keyword, thousands=split[1], rest=split[2]))
    if is_too_long:
        raise ReadError(TOO_MANY_CELLS(delimiter=table.delimiter))


def _parse_option(table: ManifestTable, keyword: str, text: str, heading_unit: str) -> Any:
    if keyword in NUMERIC_COLUMNS:
        return parse_numeric_cell(keyword, text, heading_unit, table.delimiter)
    if keyword in PATH_KEYWORDS:
        return resolve_path(text, table.path.parent)
    if keyword == "channels":
        return tuple(name.strip() for name in re.split(r"[;,|](?![^(\[]{0,200}[)\]])", text))
    if keyword in ("sensitivity", *LIMIT_KEYWORDS) and text[-1].isdigit() and "/" not in text:
        return f"{text} {heading_unit}".strip()
    return text


def _mark_label_conflicts(table: ManifestTable, entries: list[Entry]) -> list[Entry]:
    """Set the error of a row that gives the same samples another label than an earlier row."""
    labels: dict[tuple[Any, ...], str] = {}
    for index, entry in enumerate(entries):
        if entry.label and not entry.error:
            selection = map(entry.options.get, ("channels", "start_s", "stop_s"))
            first = labels.setdefault((entry.path, *selection), entry.label)
            if normalize_name(first) != normalize_name(entry.label):
                error = LABEL_CONFLICT(
                    path=table.path, file=entry.file, first=first, second=entry.label
                )
                entries[index] = replace(entry, error=error)
    return entries
