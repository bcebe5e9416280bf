"""Recognition of a manifest, and extraction of its headings and rows."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError
from shaftwise.io import limits
from shaftwise.io.detection import detect_format
from shaftwise.io.encoding import detect_encoding
from shaftwise.io.inference.numbers import NUMBER
from shaftwise.io.manifest.cells import normalize_cell
from shaftwise.io.manifest.headings import parse_heading
from shaftwise.io.source import InvalidFileError, translate_file_errors, translate_parser_errors

NO_FILE_COLUMN = Message(
    "no_file_column",
    "{path} has no column called 'file'. Give it a row of headings, such as file,label,rpm.",
)

_HEAD_BYTES = 2**13
_MAX_TITLE_ROWS = 30
_MANIFEST_WORD = re.compile(rb"(?<![a-z])(?:file|path|recording|label|class)", re.IGNORECASE)
# A file may be named 2004.02.12.10.32.39, so a cell with several points is no number.
_ROWS_OF_NUMBERS = re.compile(rb"\n(?:(?![^\n]*\.\d+\.\d+\.)(?=[^\n]*\d)[-+\d.,;:| \teE]+\r?\n){8}")
_FILE_NAME = re.compile(r"\.[a-z]\w{0,7}$|\d\.\d+\.\d+\.\d+$", re.IGNORECASE)

type _Rows = Iterable[list[Any]]


class ManifestTable(NamedTuple):
    """A manifest's headings, and its rows with their numbers as a spreadsheet shows them."""

    path: Path
    headings: list[str]
    rows: list[tuple[int, list[str]]]
    delimiter: str


def read_table(path: Path) -> ManifestTable:
    """Read a file that must be a manifest, and raise `ReadError` if it is not."""
    with translate_file_errors(path):
        if table := _find_table(path, is_expected=True):
            return table
        raise InvalidFileError(NO_FILE_COLUMN())


def find_table(path: Path, *, strict: bool = True) -> ManifestTable | None:
    """Return the manifest in a file, or None if the file is something else or is unreadable.

    Raises:
        ReadError: `strict` is set, and the file is evidently a manifest but cannot be read.
    """
    is_named = path.stem.lower() == "manifest"
    try:
        with translate_file_errors(path):
            return read_table(path) if is_named else _find_table(path, is_expected=False)
    except ReadError as error:
        if strict and (is_named or error.code in (NO_FILE_COLUMN.code, "manifest_too_large")):
            raise
        return None  # Reading it as a recording will report the cause.


def _find_table(path: Path, *, is_expected: bool) -> ManifestTable | None:
    lists_files = False
    for first_rows, all_rows, delimiter in _iter_candidates(path, is_expected):
        head = [list(map(normalize_cell, row)) for row in islice(first_rows, 2 * _MAX_TITLE_ROWS)]
        if (index := _find_heading_row(path.parent, head, is_expected)) is not None:
            limits.check_manifest_size(path)
            rows = [list(map(normalize_cell, row)) for row in all_rows]
            if index < len(rows):
                return ManifestTable(
                    path, rows[index], list(enumerate(rows, 1))[index + 1 :], delimiter
                )
        has_labels = any(parse_heading(cell)[0] == "label" for row in head[:3] for cell in row)
        file_count = sum(any(_FILE_NAME.search(cell[-50:]) for cell in row) for row in head)
        lists_files = lists_files or (has_labels and file_count >= len(head) / 2)
    if lists_files:
        raise InvalidFileError(NO_FILE_COLUMN())
    return None


def _iter_candidates(path: Path, is_expected: bool) -> Iterator[tuple[_Rows, _Rows, str]]:
    """Yield the first rows, all rows and the delimiter, for each sheet or possible delimiter."""
    format_name = detect_format(path)
    if format_name == "xlsx":
        from shaftwise.io.formats.excel import read_sheets, search_first_cells

        if is_expected or search_first_cells(path, _MANIFEST_WORD):
            yield from ((rows, rows, ",") for rows in read_sheets(path)[0].values())
    elif format_name == "text":
        with path.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
        narrow = head.replace(b"\0", b"")
        if is_expected or (_MANIFEST_WORD.search(narrow) and not _ROWS_OF_NUMBERS.search(narrow)):
            text = _decode(head)
            lines = text.splitlines()[:_MAX_TITLE_ROWS]
            headings = "".join(line for line in lines if _MANIFEST_WORD.search(line.encode()))
            for delimiter in sorted(",;\t|", key=headings.count, reverse=True):
                yield _split_rows(text, delimiter), _read_rows(path, delimiter), delimiter


def _decode(content: bytes) -> str:
    return content.decode(detect_encoding(content), "replace").removeprefix("\ufeff")


def _read_rows(path: Path, delimiter: str) -> _Rows:
    """Defer reading the whole file until its rows are iterated."""
    yield from _split_rows(_decode(path.read_bytes()), delimiter)


def _split_rows(text: str, delimiter: str) -> _Rows:
    with translate_parser_errors():
        return list(
            csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        )


def _find_heading_row(directory: Path, head: list[list[str]], is_expected: bool) -> int | None:
    """Find a heading 'file' above file names. A recording's preamble may have that word too."""
    for index, row in enumerate(head[:_MAX_TITLE_ROWS]):
        names = [parse_heading(cell)[0] for cell in row]
        for position in (i for i, name in enumerate(names) if name == "file"):
            cells = [below[position] for below in head[index + 1 :] if any(below[position:][:1])]
            file_count = sum(
                bool(_FILE_NAME.search(cell[-50:])) or os.path.lexists(directory / cell)
                for cell in cells
            )
            has_numbers = any(re.fullmatch(NUMBER, cell) for cell in cells)
            if is_expected or file_count > len(cells) / 2 or ("label" in names and not has_numbers):
                return index
    return None
