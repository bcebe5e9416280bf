"""NumPy arrays and archives. Nothing is ever unpickled."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from shaftwise.arrays import FloatArray
from shaftwise.io import limits, messages
from shaftwise.io.columns import create_table_source
from shaftwise.io.formats.variables import create_variables_source, orient_channels
from shaftwise.io.inference.metadata import Metadata
from shaftwise.io.inference.roles import Column
from shaftwise.io.source import (
    ChannelInfo,
    FormatOptions,
    InvalidFileError,
    Source,
    translate_parser_errors,
)
from shaftwise.io.storage import read_frames, select_float_type


@dataclass(frozen=True)
class _StoredMatrix:
    """A matrix on disk. With `np.load(mmap_mode=)`, every page that is read stays resident."""

    stream: BinaryIO
    offset: int
    dtype: np.dtype[Any]
    channel_count: int
    sample_count: int
    is_interleaved: bool

    def load(self, indices: Sequence[int], start: int, stop: int) -> FloatArray:
        size = self.dtype.itemsize
        samples = np.empty((len(indices), stop - start), select_float_type(self.dtype))
        if self.is_interleaved:
            stride, fields = self.channel_count * size, [index * size for index in indices]
            offset = self.offset + start * stride
            read_frames(
                self.stream,
                offset,
                samples,
                dtype=self.dtype,
                frame_bytes=stride,
                field_offsets=fields,
            )
            return samples
        for target, index in zip(samples[:, np.newaxis], indices, strict=True):
            offset = self.offset + (index * self.sample_count + start) * size
            read_frames(self.stream, offset, target, dtype=self.dtype, frame_bytes=size)
        return samples


@dataclass(frozen=True)
class _StoredColumn:
    matrix: _StoredMatrix
    index: int

    def __len__(self) -> int:
        return self.matrix.sample_count

    def __getitem__(self, span: slice) -> FloatArray:
        return self.matrix.load([self.index], *span.indices(len(self))[:2])[0]


def open_numpy(path: Path, options: FormatOptions) -> Source:
    """Open an npy file of shape (n,), (n, channels) or (channels, n), or read an npz file."""
    with ExitStack() as resources:
        stream = resources.enter_context(path.open("rb"))
        is_archive = stream.peek(2).startswith(b"PK")
        source = (_read_archive if is_archive else _open_array)(path, stream, options)
        source.close = resources.pop_all().close
        return source


def _read_archive(path: Path, stream: BinaryIO, options: FormatOptions) -> Source:
    limits.check_archive(path)
    with translate_parser_errors(), np.load(stream, allow_pickle=False) as archive:
        has_objects = any(
            _read_header(archive.zip.open(name))[2].hasobject for name in archive.zip.namelist()
        )
        variables = {} if has_objects else dict(archive)
    if has_objects:
        raise InvalidFileError(messages.PICKLED())
    return create_variables_source("NumPy", variables, options)


def _read_header(stream: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_version_1 = npy_format.read_magic(stream) == (1, 0)
    read = npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
    return read(stream)


def _open_array(path: Path, stream: BinaryIO, options: FormatOptions) -> Source:
    with translate_parser_errors():
        shape, is_fortran, dtype = _read_header(stream)
    if dtype.hasobject:
        raise InvalidFileError(messages.PICKLED())
    if min(shape, default=0) <= 0 or not dtype.itemsize:
        raise InvalidFileError(messages.NO_SAMPLES())
    offset, declared = stream.tell(), math.prod(shape)
    if (actual := (path.stat().st_size - offset) // dtype.itemsize) < declared:
        evidence = f"it holds {actual:,} of its {declared:,} values"
        raise InvalidFileError(messages.TRUNCATED(evidence=evidence))
    if dtype.names or dtype.kind in "Mm":
        return create_variables_source("NumPy", {"": np.fromfile(stream, dtype, declared)}, options)
    count, length = orient_channels(np.broadcast_to(np.zeros((), dtype), shape)).shape
    sides = [side for side in (shape[::-1] if is_fortran else shape) if side != 1]
    matrix = _StoredMatrix(stream, offset, dtype, count, length, count > 1 and sides[0] > sides[1])
    # Only the first column is tested for being a time or a counter, and only if it rises.
    has_axis = count > 1 and length > 1 and np.less(*matrix.load([0], 0, 2)[0])
    if not has_axis and options.time_column is None:
        return Source("NumPy", [ChannelInfo(str(i), length) for i in range(count)], matrix.load)
    columns = [Column(_StoredColumn(matrix, i), role="signal" if i else None) for i in range(count)]
    source = create_table_source("NumPy", columns, Metadata(), options)
    positions = [channel.position for channel in source.channels]
    source.load = lambda indices, start, stop: matrix.load(
        [positions[index] for index in indices], start, stop
    )
    return source
