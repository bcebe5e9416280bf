"""Delimited text with any extension, gzipped or not."""

import re
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path

from shaftwise.diagnostics import Diagnostic
from shaftwise.io import messages
from shaftwise.io.columns import create_table_source
from shaftwise.io.delimited.rows import RowParser
from shaftwise.io.delimited.table import read_table
from shaftwise.io.delimited.text_file import TextFile, load_text_file
from shaftwise.io.inference.dialect import WHITE_SPACE, Dialect, detect_dialect
from shaftwise.io.inference.layout import Layout
from shaftwise.io.inference.metadata import parse_metadata
from shaftwise.io.inference.roles import Column
from shaftwise.io.source import FormatOptions, InvalidFileError, Source

SPILL_THRESHOLD_BYTES = 2**27
_SAMPLE_LINES, _SHORT_FILE_BYTES, _MAX_LINE_LENGTH = 20, 2**13, 2**12
_MAX_WAVEFORM_LINES, _MIN_WAVEFORM_CELLS = 16, 32
"""A file with few lines, and many cells in each, has a channel on each line."""
_HOST_TIMESTAMP = rb"(?m)^\[?((?:[\d-]{10}[ T])?\d\d:\d\d:\d\d[.:]\d+)(?:\] ?| -?> )"
_LABEL = rb"[ \t,;|>]{0,20}(?<![^\s,;|>])([A-Za-z][\w ()\[\]/^]{0,30}?) ?[:=][ \t]*(?=[-+]?\.?\d)"


def open_text(path: Path, options: FormatOptions, *, lazy: bool) -> Source:
    """Parse a text file. If `lazy`, a long file's values are kept in a temporary file."""
    with path.open("rb") as stream, ExitStack() as resources:
        text = load_text_file(path, stream, options.encoding)
        text, sample = _normalize_serial_log(text, _sample_lines(text, options.skip_rows))
        head = [line[:_MAX_LINE_LENGTH] for _, line in islice(text.iter_lines(), _SAMPLE_LINES)]
        dialect = detect_dialect([line[:_MAX_LINE_LENGTH] for line in sample], head, options)
        spills = lazy and text.size >= SPILL_THRESHOLD_BYTES
        spill_file = resources.enter_context(tempfile.TemporaryFile()) if spills else None
        source = _read_waveform_lines(text, dialect, sample, options) or read_table(
            "text", text, dialect, sample, options, spill_file
        )
        source.options = replace(source.options, encoding=text.encoding, **dialect._asdict())
        source.close = resources.pop_all().close
        return source


def _sample_lines(text: TextFile, skip_rows: int | None) -> list[str]:
    """Return lines from the quartiles of a long file, or the last lines of a short one."""
    start = next(islice(text.iter_lines(), skip_rows, None), (text.size,))[0]
    if text.size - start <= _SHORT_FILE_BYTES:
        return [line for _, line in text.iter_lines(start) if line.strip()][-5 * _SAMPLE_LINES :]
    lines: dict[int, str] = {}
    for quartile in (1, 2, 3):
        offset = text.find_line_start(start + (text.size - start) * quartile // 4)
        filled = (pair for pair in text.iter_lines(offset) if pair[1].strip(' \t,;"'))
        lines.update(islice(filled, _SAMPLE_LINES))
    return list(lines.values())


def _normalize_serial_log(text: TextFile, sample: list[str]) -> tuple[TextFile, list[str]]:
    """Rewrite lines such as "10:15:50.000 -> X:0.1 Y:0.2" as a table with a row of titles."""
    lines = [
        line[:_MAX_LINE_LENGTH].encode(text.codec.removesuffix("-sig"), "replace")
        for line in sample[-8:-1]
    ]
    if len(lines) < 7 or not all(re.search(rb"[A-Za-z)\]\d] ?[:=]", line) for line in lines):
        return text, sample
    has_timestamps = all(re.match(_HOST_TIMESTAMP, line) for line in lines)
    labels, *others = {tuple(re.findall(_LABEL, line)) for line in lines}
    bare = re.sub(_LABEL, b",", re.sub(_HOST_TIMESTAMP, b"", lines[0])).strip(b",; \t")
    is_labeled = (
        not others and re.fullmatch(rb"[-+\d.eE,]+", bare) and bare.count(b",") + 1 == len(labels)
    )
    if not (is_labeled or has_timestamps):
        return text, sample
    content = text.read_bytes()
    if is_labeled:
        # The log may begin in the middle of a line, so the table starts at the first label.
        first = next(match for match in re.finditer(_LABEL, content) if match[1] == labels[0])
        start = text.find_line_start(first.start(1))
        rows = re.sub(_HOST_TIMESTAMP, rb"\1 ", content[start:])
        rows = re.sub(rb";(?=\r?\n|\Z)", b"", rows)
        titles = b",".join([b"time" if has_timestamps else b"", *labels])
        content = content[:start] + titles + b"\n" + re.sub(_LABEL, b",", rows)
    else:
        delimiter = re.search(rb"[;\t,]| |$", bare)[0] or b" "  # type: ignore[index]
        content = re.sub(_HOST_TIMESTAMP + rb"(?=[-+ ]*\d)", rb"\1" + delimiter, content)
        content = re.sub(_HOST_TIMESTAMP, b"time" + delimiter, content)
    text = text.replace_content(content)
    return text, _sample_lines(text, None)


def _read_waveform_lines(
    text: TextFile, dialect: Dialect, sample: list[str], options: FormatOptions
) -> Source | None:
    """Read a file that has a channel on each line, or return None for any other."""

    def is_long(line: str) -> bool:
        return len(dialect.split(line[:_MAX_LINE_LENGTH])) >= _MIN_WAVEFORM_CELLS

    if not any(map(is_long, sample[-2:])):
        return None
    skip_rows = options.skip_rows or 0
    numbered = islice(text.iter_lines(), skip_rows, skip_rows + 10 * _MAX_WAVEFORM_LINES)
    lines = [line.strip("[] ") for _, line in numbered]
    waveforms = [
        (*dialect.split(line[:_MAX_LINE_LENGTH])[:2], line) for line in lines if is_long(line)
    ]
    if not 0 < len(waveforms) <= _MAX_WAVEFORM_LINES or any(
        dialect.classify(second) != "number" for _, second, _ in waveforms
    ):
        return None
    columns: list[Column] = []
    warnings: list[Diagnostic] = []
    for first, _, line in waveforms:
        title = "" if dialect.classify(first) == "number" else first
        if dialect.classify(first) == "clock" or re.search(r"[,;]\s*-?\d", title):
            raise InvalidFileError(messages.RECORD_PER_ROW())
        cells = line.split() if dialect.delimiter == WHITE_SPACE else line.split(dialect.delimiter)
        content = "\n".join(cells[bool(title) :]).strip().encode()
        layout = Layout(Dialect(";", dialect.decimal), {0: "number"}, 1, 0, len(content))
        parser = RowParser(layout)
        parser.parse(text.replace_content(content).iter_chunks(layout))
        columns.append(Column(parser.columns[0], title))
        warnings += parser.warnings.values()
    statements = "\n".join(line[:1000] for line in lines if not is_long(line))
    source = create_table_source(
        "text", columns, parse_metadata(statements, dialect.decimal), options
    )
    source.warnings += warnings[:1]
    source.options = replace(source.options, skip_rows=skip_rows)
    return source
