"""An index of a TDMS file's segments, from the format's specification.

npTDMS keeps only the last value of a property, so it cannot show that a scale changed. It also
loads whole chunks, and one chunk can be the whole file, so reading in blocks through it takes
quadratic time.
"""

import struct
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from shaftwise.io import messages
from shaftwise.io.source import InvalidFileError

_LEAD_IN_BYTES = 28
_UNFINISHED = 2**64 - 1
_HAS_METADATA, _NEW_OBJECT_LIST, _HAS_DATA, _INTERLEAVED, _BIG_ENDIAN = 2, 4, 8, 32, 64
_NO_DATA, _SAME_INDEX = 0xFFFFFFFF, 0
_DAQMX_SCALER_BYTES = {0x1269: 20, 0x126A: 17, 0x1369: 17}
_STRING = 0x20
_DTYPES = dict(enumerate(("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"), 1))
_DTYPES |= {0x19: "f4", 0x1A: "f8", 0x21: "?", 0x44: "V16", 0x08000C: "c8", 0x10000D: "c16"}
_TRACKED_PROPERTIES = ("wf_increment", "unit_string", "NI_Scal")


class Run(NamedTuple):
    """`sample_count` samples that lie `stride` bytes apart, from `offset` on."""

    sample_count: int
    offset: int
    stride: int
    dtype: np.dtype[Any]


class _RawIndex(NamedTuple):
    """A channel's share of a chunk. `dtype` is None for strings and DAQmx buffers."""

    dtype: str | None
    value_count: int
    byte_count: int


@dataclass
class SegmentIndex:
    """What the segments of a file hold, by the path of each channel.

    Attributes:
        runs: Where the samples lie. It is empty if some of the file is in another layout.
        property_values: Every value of the properties that describe the samples.
        is_unfinished: Whether the last segment was never closed.
    """

    runs: dict[str, list[Run]] = field(default_factory=lambda: defaultdict(list))
    property_values: dict[str, dict[str, set[Any]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(set))
    )
    is_unfinished: bool = False


def index_segments(stream: BinaryIO) -> SegmentIndex:
    """Walk through a file's segments. npTDMS would read a truncated one without an error."""
    index, offset, end = SegmentIndex(), 0, stream.seek(0, 2)
    known: dict[str, _RawIndex] = {}
    active: dict[str, _RawIndex | None] = {}
    is_regular = True
    while offset + _LEAD_IN_BYTES <= end:
        stream.seek(offset)
        lead_in = stream.read(_LEAD_IN_BYTES)
        flags, order = lead_in[4], ">" if lead_in[4] & _BIG_ENDIAN else "<"
        length, metadata_bytes = struct.unpack(f"{order}QQ", lead_in[12:])
        index.is_unfinished, start = length == _UNFINISHED, offset + _LEAD_IN_BYTES
        offset = end if index.is_unfinished else start + length
        if offset > end or start + metadata_bytes > offset:
            offset = -1
            break
        if flags & _HAS_METADATA:
            active = {} if flags & _NEW_OBJECT_LIST else active
            for name, raw_index, properties in _parse_metadata(stream.read(metadata_bytes), order):
                if isinstance(raw_index, _RawIndex):
                    known[name] = raw_index
                active[name] = None if raw_index == _NO_DATA else known.get(name)
                for key, value in properties:
                    index.property_values[name][key].add(value)
        if is_regular and flags & _HAS_DATA:
            channels = {name: raw for name, raw in active.items() if raw and raw.value_count}
            data = range(start + metadata_bytes, offset)
            is_regular = _append_runs(index.runs, channels, data, order, bool(flags & _INTERLEAVED))
    if offset != end:
        raise InvalidFileError(messages.TRUNCATED(evidence="its last segment is incomplete"))
    if not is_regular:
        index.runs.clear()
    return index


def _append_runs(
    runs: dict[str, list[Run]],
    channels: dict[str, _RawIndex],
    data: range,
    order: str,
    is_interleaved: bool,
) -> bool:
    """Locate one segment's samples, and return False if its layout is left to npTDMS."""
    sizes = [raw.byte_count for raw in channels.values()]
    if not data or not sizes:
        return not data
    if not all(sizes) or len(data) % sum(sizes):
        return False
    chunk_bytes, preceding = sum(sizes), 0
    for name, raw in channels.items():
        if raw.dtype:
            dtype, count = np.dtype(order + raw.dtype), raw.value_count
            if is_interleaved or len(channels) == 1:
                total = count * (len(data) // chunk_bytes)
                runs[name].append(
                    Run(total, data.start + preceding // count, chunk_bytes // count, dtype)
                )
            else:
                offsets = data[preceding::chunk_bytes]
                runs[name] += [Run(count, offset, dtype.itemsize, dtype) for offset in offsets]
        preceding += raw.byte_count
    return True


@lru_cache(maxsize=8)
def _parse_metadata(
    content: bytes, order: str
) -> list[tuple[str, _RawIndex | int, list[tuple[str, Any]]]]:
    """Return each object's path, raw data index or its code, and tracked properties."""
    position = 0

    def read_bytes(count: int) -> bytes:
        nonlocal position
        if (position := position + count) > len(content):
            raise InvalidFileError(messages.DAMAGED(cause="a segment's metadata is incomplete"))
        return content[position - count : position]

    def read_integer(size: int = 4) -> int:
        return int.from_bytes(read_bytes(size), "little" if order == "<" else "big")

    def read_string() -> str:
        return read_bytes(read_integer()).decode(errors="replace")

    def get_size(data_type: int) -> int:
        if data_type not in _DTYPES:
            raise InvalidFileError(messages.DAMAGED(cause=f"it has the data type {data_type:#x}"))
        return np.dtype(_DTYPES[data_type]).itemsize

    objects = []
    for _ in range(read_integer()):
        name, header = read_string(), read_integer()
        raw_index: _RawIndex | int = header
        if header not in (_NO_DATA, _SAME_INDEX):
            data_type, _, count = read_integer(), read_integer(), read_integer(8)
            if header in _DAQMX_SCALER_BYTES:
                read_bytes(read_integer() * _DAQMX_SCALER_BYTES[header])
                read_bytes(read_integer() * 4)
                raw_index = _RawIndex(None, count, 0)
            elif data_type == _STRING:
                raw_index = _RawIndex(None, count, read_integer(8))
            else:
                size = get_size(data_type) if count else 0
                raw_index = _RawIndex(_DTYPES.get(data_type), count, count * size)
        properties = []
        for _ in range(read_integer()):
            key, data_type = read_string(), read_integer()
            value: Any = read_string() if data_type == _STRING else read_bytes(get_size(data_type))
            if key.startswith(_TRACKED_PROPERTIES):
                is_text = data_type == _STRING
                value = (
                    value if is_text else np.frombuffer(value, order + _DTYPES[data_type]).item()
                )
                properties.append((key, value))
        objects.append((name, raw_index, properties))
    return objects
