"""Access to a text file's lines and cells, in an encoding that is a superset of ASCII."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from shaftwise.io import limits, messages
from shaftwise.io.delimited.rows import RowChunk
from shaftwise.io.detection import match_format
from shaftwise.io.encoding import detect_encoding
from shaftwise.io.inference.dialect import WHITE_SPACE
from shaftwise.io.inference.layout import LEADING_ROWS, Layout
from shaftwise.io.source import InvalidFileError, translate_parser_errors
from shaftwise.io.storage import find_arrow_nulls

CHUNK_BYTES = 2**21
_HEAD_BYTES, _BLOCK_BYTES = 2**13, 2**10
_MAX_EXTRA_CELLS = 256
_MAX_CELLS_PER_BYTE = 8
"""Bounds the memory that the padding of short rows can take."""


class TextFile:
    """A seekable stream of text whose lines end in a line feed.

    Attributes:
        codec: The encoding of `stream`.
        encoding: The encoding of the file, which differs from `codec` if it was converted.
    """

    def __init__(self, stream: BinaryIO, codec: str, encoding: str | None = None) -> None:
        self.stream, self.codec, self.encoding = stream, codec, encoding or codec
        self.size = stream.seek(0, io.SEEK_END)

    def read_bytes(self, start: int = 0, stop: int | None = None) -> bytes:
        """Return the bytes between two offsets."""
        self.stream.seek(start)
        return self.stream.read(-1 if stop is None else stop - start)

    def replace_content(self, content: bytes) -> TextFile:
        """Return a file in memory with other bytes in the same encoding."""
        return TextFile(io.BytesIO(content), self.codec, self.encoding)

    def iter_lines(self, start: int = 0) -> Iterator[tuple[int, str]]:
        """Yield each line from offset `start` on, with its offset."""
        while self.stream.seek(start) < self.size and (
            lines := self.stream.readlines(_BLOCK_BYTES)
        ):
            for line in lines:
                yield start, line.rstrip(b"\r\n").decode(self.codec, "replace")
                start += len(line)

    def iter_lines_reversed(self) -> Iterator[tuple[int, str]]:
        """Yield each line from the last on, with any line ending and the offset after it."""
        stop = self.size
        while stop:
            start = self.find_line_start(max(0, stop - _BLOCK_BYTES))
            for line in io.BytesIO(self.read_bytes(start, stop)).readlines()[::-1]:
                yield stop, line.decode(self.codec, "replace")
                stop -= len(line)
            stop = start

    def find_line_start(self, offset: int) -> int:
        """Return the offset of the line that contains `offset`."""
        while offset:
            start = max(0, offset - _BLOCK_BYTES)
            if (index := self.read_bytes(start, offset).rfind(b"\n")) >= 0:
                return start + index + 1
            offset = start
        return 0

    def iter_chunks(self, layout: Layout) -> Iterator[RowChunk]:
        """Split the table's rows into cells, a chunk at a time and in parallel."""
        split = partial(_split_chunk, layout=layout, codec=self.codec)
        if layout.stop - layout.start <= CHUNK_BYTES or pa.cpu_count() == 1:
            yield from map(split, self._read_chunks(layout))
            return
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            yield from pool.map(split, self._read_chunks(layout), buffersize=2 * pa.cpu_count())

    def _read_chunks(self, layout: Layout) -> Iterator[bytes]:
        start = layout.start
        while start < layout.stop:
            self.stream.seek(min(start + CHUNK_BYTES, layout.stop) - 1)
            stop = self.stream.tell() + max(1, len(self.stream.readline()))
            yield self.read_bytes(start, stop)
            start = stop


def load_text_file(path: Path, stream: BinaryIO, encoding: str | None) -> TextFile:
    """Prepare an open file. It stays on disk unless it must be expanded or converted."""
    limits.check_file_size(path)
    text = TextFile(stream, "utf-8")
    if text.read_bytes(0, 2) == b"\x1f\x8b":
        text = text.replace_content(_decompress(path))
    encoding = encoding or detect_encoding(text.read_bytes(0, _HEAD_BYTES))
    text = TextFile(text.stream, encoding)
    if "0,\n".encode(encoding) != b"0,\n" and encoding != "utf-8-sig":
        content = text.read_bytes().decode(encoding, "replace").encode(errors="replace")
        text = TextFile(io.BytesIO(content), "utf-8", encoding)
    head = text.read_bytes(0, _HEAD_BYTES)
    if re.search(rb"[\x00-\x08]", head.rstrip(b"\0")) or not head.strip(b"\0"):
        raise InvalidFileError(messages.UNKNOWN_FORMAT())
    if head.startswith(codecs.BOM_UTF8):
        text.codec = "utf-8-sig"
    if re.search(rb"\r[^\r\n]|\r\r\n", head):
        text = text.replace_content(
            re.sub(rb"\r{1,3}\n", b"\n", text.read_bytes()).replace(b"\r", b"\n")
        )
    if text.read_bytes(text.size - 1) in (b"\0", b"\x1a"):
        text = text.replace_content(text.read_bytes().rstrip(b"\0\x1a"))
    return text


def _decompress(path: Path) -> bytes:
    content = bytearray()
    with gzip.open(path) as stream:
        while True:
            with translate_parser_errors():
                block = stream.read(2**24)
            if not block:
                break
            content += block
            limits.check_expansion(path, len(content))
    if match_format(bytes(content[:_HEAD_BYTES])) not in ("text", "lvm"):
        raise InvalidFileError(messages.GZIPPED_BINARY())
    return bytes(content)


def _split_chunk(content: bytes, layout: Layout, codec: str) -> RowChunk:
    """Parse whole lines with Arrow, which types each column as numbers if it can, or as text."""

    def get_lines() -> list[str]:
        return [line.decode(codec, "replace") for line in content.splitlines()]

    body = content.removeprefix(codecs.BOM_UTF8)
    body = _collapse_white_space(body) if layout.dialect.delimiter == WHITE_SPACE else body
    table = _read_csv(body or b"\n", layout)
    # An unclosed quote makes one cell of the following lines.
    if table is None or (b'"' in body and table.num_rows != len(body.splitlines())):
        lines = get_lines()
        unclosed = (index for index, line in enumerate(lines) if line.count('"') % 2)
        widest = max(range(len(lines)), key=lambda i: lines[i].count(layout.dialect.delimiter))
        return RowChunk({}, [], get_lines, codec, malformed_index=next(unclosed, widest))
    columns = [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in table.columns
    ]
    extra = columns[max(layout.width, max(layout.column_types) + 1) :]
    sparse_cells = {
        index: columns[index][int(filled[-1])].as_py().decode(codec, "replace").strip()
        for index in layout.empty_columns
        if len(filled := np.flatnonzero(~find_arrow_nulls(columns[index])))
        and filled[-1] >= LEADING_ROWS
    }
    cells = {index: columns[index] for index in layout.column_types}
    return RowChunk(cells, extra, get_lines, codec, sparse_cells=sparse_cells)


def _read_csv(content: bytes, layout: Layout) -> Any:
    """Return a table that is as wide as the widest row, or None if that is beyond the limits."""
    width = max(layout.width, max(layout.column_types) + 1)
    while width <= layout.width + _MAX_EXTRA_CELLS:
        if (
            width > _MAX_CELLS_PER_BYTE
            and width * content.count(b"\n") > _MAX_CELLS_PER_BYTE * CHUNK_BYTES
        ):
            break
        types = {
            str(i): pa.binary() for i in range(width) if layout.column_types.get(i) != "number"
        }
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(width))),
                    use_threads=False,
                    block_size=min(len(content) + 1, 2**31 - 1),
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.dialect.delimiter,
                    ignore_empty_lines=False,
                    pad_short_rows=True,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    null_values=[""],
                    true_values=[],
                    false_values=[],
                    strings_can_be_null=True,
                    decimal_point=layout.dialect.decimal,
                ),
            )
        except pa.ArrowInvalid:
            delimiter = layout.dialect.delimiter.encode()
            widest = 1 + max(line.count(delimiter) for line in content.splitlines())
            if widest <= width:
                break
            width = widest
    return None


def _collapse_white_space(content: bytes) -> bytes:
    """Replace each run of spaces and tabs with one space, and remove those that begin a line."""
    content = content.replace(b"\t", b" ")
    codes = np.frombuffer(content, np.uint8)
    is_redundant = codes == ord(" ")
    is_redundant[1:] &= codes[:-1] <= ord(" ")
    return codes[~is_redundant].tobytes() if is_redundant.any() else content
