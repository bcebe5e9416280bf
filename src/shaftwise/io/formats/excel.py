"""Workbooks. The table in a sheet is found as it is in a tab-delimited text file."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from shaftwise.diagnostics import Diagnostic
from shaftwise.io import limits, messages
from shaftwise.io.delimited.rows import RowChunk
from shaftwise.io.delimited.table import read_table
from shaftwise.io.inference.dialect import Dialect, detect_dialect
from shaftwise.io.inference.layout import LEADING_ROWS, Layout
from shaftwise.io.source import (
    MIN_WAVEFORM_SAMPLES,
    FormatOptions,
    InvalidFileError,
    Source,
    translate_parser_errors,
)

_SAMPLE_ROWS = 20
_HEAD_BYTES = 2**15
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^<>]{0,200}(?<!/)>')
_ROW_NUMBER, _FAR_COLUMN = re.compile(rb' r="[A-Z]*(\d{1,10})"'), re.compile(rb'r="[A-Z][A-Z]')
_MIN_STRAY_ROW_GAP, _MIN_STRAY_COLUMN_GAP, _MAX_STRAY_CELLS = 1000, 50, 20


class _Sheet:
    """The rows of a sheet, addressed by their index. See `delimited.table.Table`."""

    def __init__(self, rows: list[list[Any]]) -> None:
        self._rows = rows

    def iter_lines(self) -> Iterator[tuple[int, str]]:
        return ((index, self._format_row(index)) for index in range(len(self._rows)))

    def iter_lines_reversed(self) -> Iterator[tuple[int, str]]:
        return ((i + 1, self._format_row(i) + "\n") for i in reversed(range(len(self._rows))))

    def iter_chunks(self, layout: Layout) -> Iterator[RowChunk]:
        rows = self._rows[layout.start : layout.stop]
        columns: dict[int, Any] = {}
        for index, cell_type in layout.column_types.items():
            cells = list(map(itemgetter(index), rows))
            is_numeric = cell_type == "number" and set(map(type, cells)) <= {int, float}
            columns[index] = (
                np.array(cells, np.float64) if is_numeric else list(map(_format_cell, cells))
            )
        indices = range(layout.start, layout.stop)
        sparse_cells = {
            index: _format_cell(row[index])
            for index in layout.empty_columns
            for row in rows[LEADING_ROWS:]
            if row[index] != ""
        }
        yield RowChunk(
            columns,
            [],
            lambda: [self._format_row(i) or '""' for i in indices],
            sparse_cells=sparse_cells,
        )

    def sample_lines(self, skip_rows: int) -> list[str]:
        """Return rows from the quartiles, or all of a short sheet."""
        indices = range(skip_rows, len(self._rows))
        starts = [len(indices) * quartile // 4 for quartile in (1, 2, 3)]
        is_short = len(indices) <= 5 * _SAMPLE_ROWS
        selected = (
            indices if is_short else [i for s in starts for i in indices[s : s + _SAMPLE_ROWS]]
        )
        return [line for line in map(self._format_row, selected) if line.strip()]

    def _format_row(self, index: int) -> str:
        return "\t".join(map(_format_cell, self._rows[index]))


def _format_cell(cell: Any) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    return (
        f"{cell} 00:00:00" if type(cell) is date else " ".join(str(cell).replace('"', "").split())
    )


def open_workbook(path: Path, options: FormatOptions) -> Source:
    """Read the sheet that holds a waveform. With several, channels are named SHEET/CHANNEL."""
    sheets, warnings = read_sheets(path)
    sources: dict[str, Source] = {}
    errors = []
    for name, rows in sheets.items():
        sheet = _Sheet(rows)
        sample = sheet.sample_lines(options.skip_rows or 0)
        # Only numbers that are stored as text have a decimal mark to detect.
        decimal = detect_dialect(sample, [], replace(options, delimiter="\t")).decimal
        try:
            source = read_table("xlsx", sheet, Dialect("\t", decimal), sample, options)
        except InvalidFileError as error:
            errors.append((len(rows), error))
            continue
        source.options = replace(source.options, decimal=options.decimal)
        sources |= {name: source} if source.channels else {}
    lengths = {name: source.channels[0].sample_count for name, source in sources.items()}
    longest = max(lengths.values(), default=0)
    row_count, longest_error = max(
        errors, key=itemgetter(0), default=(0, InvalidFileError(messages.NO_SAMPLES()))
    )
    if not sources or longest < MIN_WAVEFORM_SAMPLES <= row_count:
        raise longest_error
    # A few numbers on a sheet of settings are no second waveform.
    sources = {
        name: sources[name]
        for name in sources
        if lengths[name] >= min(longest, MIN_WAVEFORM_SAMPLES)
    }
    source = next(iter(sources.values())) if len(sources) == 1 else _combine_sources(sources)
    source.warnings += warnings
    return source


def _combine_sources(sheets: dict[str, Source]) -> Source:
    origins = [
        (source, index) for source in sheets.values() for index in range(len(source.channels))
    ]
    channels = [
        channel._replace(name=f"{name}/{channel.name}")
        for name, source in sheets.items()
        for channel in source.channels
    ]
    return replace(
        next(iter(sheets.values())),
        channels=channels,
        load=lambda indices, start, stop: np.array(
            [origins[index][0].load([origins[index][1]], start, stop)[0] for index in indices]
        ),
        rpm=None,
        warnings=[warning for source in sheets.values() for warning in source.warnings],
        selection_error=messages.SEVERAL_SHEETS(names=[channel.name for channel in channels]),
    )


def read_sheets(path: Path) -> tuple[dict[str, list[list[Any]]], list[Diagnostic]]:
    """Return the rows of each sheet that is not empty, by its name, and any warnings."""
    limits.check_archive(path)
    content, warnings = _remove_stray_cells(path)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except CalamineError as error:
        raise InvalidFileError(messages.NOT_A_WORKBOOK()) from error
    with translate_parser_errors():
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in workbook.sheet_names
        }
    return {name: rows for name, rows in sheets.items() if rows}, warnings


def search_first_cells(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Return whether a workbook's first cells may match `pattern`, without parsing it."""
    heads = _read_members(path, r"xl/(sharedStrings|worksheets/)", _HEAD_BYTES).values()
    return not heads or any(pattern.search(re.sub(rb"<[^<>]*>", b" ", head)) for head in heads)


def _read_members(path: Path, name_pattern: str, size: int = -1) -> dict[str, bytes]:
    with translate_parser_errors():
        if not zipfile.is_zipfile(path):
            return {}
        with zipfile.ZipFile(path) as archive:
            members = [info for info in archive.infolist() if re.match(name_pattern, info.filename)]
            return {info.filename: archive.open(info).read(size) for info in members}


def _remove_stray_cells(path: Path) -> tuple[bytes, list[Diagnostic]]:
    """Return the workbook without cells far from a table, since calamine allocates the range.

    The range that a sheet declares may be absent or false, so every sheet is decompressed here.
    """
    if not (members := _read_members(path, "")):
        return path.read_bytes(), []
    output, warnings = io.BytesIO(), []
    with zipfile.ZipFile(output, "w") as archive:
        for name in list(members):
            content = members.pop(name)
            is_sparse = "worksheets/" in name and _may_be_sparse(content)
            if strays := _find_stray_cells(content) if is_sparse else []:
                warnings.append(messages.STRAY_CELLS(cell=strays[0].decode()))
                cell = rb'(?s)<((?:\w+:)?c)\b[^<>]* r="(?:%s)".*?(?:</\1>|\Z)' % b"|".join(strays)
                content = re.sub(cell, b"", content)
            archive.writestr(name, content)
    return output.getvalue(), warnings


def _may_be_sparse(sheet_xml: bytes) -> bool:
    """Return whether a sheet omits many rows or has cells beyond column Z. This is fast."""
    last_row = _ROW_NUMBER.match(sheet_xml, max(0, sheet_xml.rfind(b' r="')))
    omitted_row_count = int(last_row[1]) - sheet_xml.count(b"row>") if last_row else 0
    return omitted_row_count > _MIN_STRAY_ROW_GAP / 2 or bool(_FAR_COLUMN.search(sheet_xml))


def _find_stray_cells(sheet_xml: bytes) -> list[bytes]:
    """Return the references of a few cells beyond a wide gap, and check the size of the rest."""
    references = _FILLED_CELL.findall(sheet_xml)
    column_numbers = {letters: _parse_column(letters) for letters in {ref[0] for ref in references}}
    columns = np.array([column_numbers[letters] for letters, _ in references], np.int64)
    rows = np.array([int(digits) for _, digits in references], np.int64)
    is_stray = np.zeros(len(references), bool)
    for positions, min_gap in ((rows, _MIN_STRAY_ROW_GAP), (columns, _MIN_STRAY_COLUMN_GAP)):
        for before, after in pairwise(np.unique(np.sort(positions)[-_MAX_STRAY_CELLS - 1 :])):
            is_stray |= (after - before > min_gap) & (positions >= after)
    limits.check_cell_count(int(rows[~is_stray].max(initial=0) * columns[~is_stray].max(initial=0)))
    return [b"".join(references[index]) for index in np.flatnonzero(is_stray)]


def _parse_column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
