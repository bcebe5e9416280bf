"""LabVIEW measurement files: delimited text whose header may be repeated before each segment."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from shaftwise.io import limits, messages
from shaftwise.io.columns import create_table_source
from shaftwise.io.delimited.rows import RowParser
from shaftwise.io.delimited.text_file import TextFile, load_text_file
from shaftwise.io.inference.dialect import Dialect
from shaftwise.io.inference.layout import ColumnTypes, Layout, find_last_row
from shaftwise.io.inference.metadata import Metadata, parse_metadata
from shaftwise.io.inference.roles import Column
from shaftwise.io.inference.titles import strip_unit
from shaftwise.io.source import MIN_WAVEFORM_SAMPLES, FormatOptions, InvalidFileError, Source

_AXIS_TITLE = "X_Value"
_SEGMENT_HEADER = re.compile(
    rb"\n(?:[A-Z]\w*[\t,][^\n]*\n){1,40}\*\*\*End_of_Header\*\*\*[^\n]*\nX_Value[^\n]*"
)
_SPECIAL_BLOCK = re.compile(
    rb"\*\*\*Start_Special\*\*\*.*?(?:\*\*\*End_Special\*\*\*[^\n]*\n|\Z)", re.DOTALL
)
_CHANNEL_SETTINGS = re.compile(rb"\n(?:Delta_X|Y_Unit_Label|X_Value)[^\r\n]*")
_MAX_HEADER_LINES = 1000


def open_lvm(path: Path, options: FormatOptions) -> Source:
    """Read all segments of an LVM file as one recording."""
    with path.open("rb") as stream:
        text = load_text_file(path, stream, options.encoding)
        content, is_joined = _join_segments(_SPECIAL_BLOCK.sub(b"", text.read_bytes()))
    text = text.replace_content(content)
    layout, titles, header = _parse_header(text, options)
    parser = RowParser(layout)
    parser.parse(text.iter_chunks(layout))

    def get_number(key: str, index: int) -> float:
        value = layout.dialect.parse("".join(header.get(key, [])[index : index + 1]))
        return value if value is not None and np.isfinite(value) else 0.0

    first = titles.index(next((title for title in titles if title != _AXIS_TITLE), _AXIS_TITLE))
    columns, offsets_s = [], {}
    values: Any
    for index, values in zip(layout.column_types, parser.columns, strict=True):
        if titles[index] == _AXIS_TITLE:
            if len(values):
                columns.append(Column(values, _AXIS_TITLE, Metadata(), "time", index))
            continue
        unit, dimension = (
            "".join(header.get(key, [])[index : index + 1])
            for key in ("Y_Unit_Label", "X_Dimension")
        )
        step, is_time = get_number("Delta_X", index), dimension in ("", "Time")
        if get_number("Samples", index) != get_number("Samples", first):
            values = values[:][~np.isnan(values[:])]  # A slower channel fills only some rows.
        # LabVIEW writes a step of 1 where it knows none.
        metadata = Metadata(step_s=step if 1e-15 < step != 1 else None, unit=strip_unit(unit))
        columns.append(
            Column(
                values,
                titles[index],
                metadata._replace(axis_unit="s" if is_time else dimension),
                None,
                index,
            )
        )
        offsets_s[titles[index]] = get_number("X0", index)
    longest = max((len(column.values) for column in columns), default=0)
    columns = [c for c in columns if len(c.values) >= min(longest, MIN_WAVEFORM_SAMPLES)]
    rpm = parse_metadata(
        "\n".join(line[:1000] for line in layout.preamble[:-1]), layout.dialect.decimal
    ).rpm
    source = create_table_source("LVM", columns, Metadata(rpm=rpm), options)
    source.channels = [
        channel._replace(start_s=channel.start_s or offsets_s.get(channel.name, 0.0))
        if titles.count(_AXIS_TITLE) == 1
        else channel
        for channel in source.channels
    ]
    source.warnings += parser.warnings.values()
    # The header counts the samples of one segment, and any number of segments may follow.
    if (declared := int(get_number("Samples", first))) and longest % declared:
        source.warnings.append(messages.SAMPLE_COUNT_MISMATCH(declared=declared, actual=longest))
    if is_joined and not any(column.role for column in columns):
        source.warnings.append(messages.SEGMENTS_JOINED())
    source.options = replace(source.options, encoding=text.encoding, **layout.dialect._asdict())
    return source


def _join_segments(content: bytes) -> tuple[bytes, bool]:
    """Remove the headers of all segments but the first, and return whether there were any."""
    first_row = content.find(b"\n", content.find(b"\nX_Value") + 1)
    if b"\nX_Value" not in content or content.find(b"***End_of_Header***", first_row) < 0:
        return content, False
    settings = _CHANNEL_SETTINGS.findall(content, 0, first_row)
    for header in _SEGMENT_HEADER.finditer(content, first_row):
        if _CHANNEL_SETTINGS.findall(header[0]) != settings:
            raise InvalidFileError(messages.SEGMENTS_DIFFER())
    return content[:first_row] + _SEGMENT_HEADER.sub(b"", content[first_row:]), True


def _parse_header(
    text: TextFile, options: FormatOptions
) -> tuple[Layout, list[str], dict[str, list[str]]]:
    """Return the layout, the column titles, and the cells of each header line by its key."""
    lines: list[str] = []
    start = None
    for offset, line in islice(text.iter_lines(), _MAX_HEADER_LINES):
        if lines and lines[-1].startswith(_AXIS_TITLE):
            start = offset
            break
        lines.append(line)
    if start is None:
        raise InvalidFileError(messages.NO_SAMPLES())
    delimiter = options.delimiter or ("," if lines[-1].startswith(f"{_AXIS_TITLE},") else "\t")
    header = {cells[0]: cells for cells in map(Dialect(delimiter).split, lines) if cells}
    has_commas = (
        delimiter != "," and b"," in text.read_bytes(start, start + 200).split(b"\n")[0][:24]
    )
    is_comma = has_commas or "," in "".join(
        header.get("Delta_X", []) + header.get("Decimal_Separator", [])
    )
    dialect = Dialect(delimiter, options.decimal or ("," if is_comma else "."))
    titles = dialect.split(lines[-1])
    limits.check_channel_count(len(titles))
    has_axis = (
        not text.read_bytes(start, start + 200).lstrip(b"\r\n").startswith(delimiter.encode())
    )
    column_types: ColumnTypes = {
        index: "number"
        for index, title in enumerate(titles)
        if title not in ("", "Comment") and (has_axis or title != _AXIS_TITLE)
    }
    if not column_types:
        raise InvalidFileError(messages.NO_SAMPLES())
    stop, _ = find_last_row(text.iter_lines_reversed(), dialect, column_types, start)
    width = max(column_types) + 1
    return (
        Layout(dialect, column_types, width, start, stop, lines, is_indexed=has_axis),
        titles,
        header,
    )
