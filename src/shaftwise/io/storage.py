"""Columns that are stored in chunks, in memory or on disk, and direct reading of binary samples."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shaftwise.arrays import FloatArray
from shaftwise.io import messages
from shaftwise.io.source import InvalidFileError, Loader

INT24 = np.dtype("V3")
"""Stands for little-endian 24-bit integers, which NumPy lacks."""
_TRANSPOSE_BYTES = 2**18
"""Interleaved frames are transposed in blocks of this size, which stay in the processor's cache."""


class ChunkedColumn:
    """A column that is sliced as an array is.

    Attributes:
        chunk_stops: The index at which each chunk ends.
    """

    dtype: np.dtype[Any]
    chunk_stops: list[int]

    def __len__(self) -> int:
        return self.chunk_stops[-1] if self.chunk_stops else 0

    def __getitem__(self, span: slice) -> NDArray[Any]:
        start, stop, _ = span.indices(len(self))
        values = np.empty(max(0, stop - start), self.dtype)
        self.copy_to(values, start)
        return values

    def copy_to(self, target: NDArray[Any], start: int) -> None:
        """Fill `target` with the values from index `start` on."""
        raise NotImplementedError

    def split_by_chunk(
        self, target: NDArray[Any], start: int
    ) -> Iterator[tuple[int, int, NDArray[Any]]]:
        """Yield each chunk's index, the offset within it, and the view of `target` it fills."""
        chunk, filled = bisect_right(self.chunk_stops, start), 0
        while filled < len(target):
            view = target[filled : self.chunk_stops[chunk] - start]
            yield chunk, start + filled - (self.chunk_stops[chunk - 1] if chunk else 0), view
            chunk, filled = chunk + 1, filled + len(view)


class GrowingColumn(ChunkedColumn):
    """A column to which chunks are appended. They are kept in `spill_file` if there is one."""

    def __init__(self, spill_file: BinaryIO | None = None) -> None:
        self.dtype, self.chunk_stops = np.dtype(np.float64), []
        self._spill_file = spill_file
        self._chunks: list[Any] = []

    def append(self, values: FloatArray) -> None:
        """Add a chunk at the end."""
        self.chunk_stops.append(len(self) + len(values))
        if self._spill_file is None:
            self._chunks.append(values)
        else:
            self._chunks.append(self._spill_file.seek(0, 2))
            self._spill_file.write(np.ascontiguousarray(values).data)

    def truncate(self, length: int) -> None:
        """Drop the values from index `length` on."""
        self.chunk_stops = [min(stop, length) for stop in self.chunk_stops]

    def copy_to(self, target: NDArray[Any], start: int) -> None:
        for chunk, offset, view in self.split_by_chunk(target, start):
            if self._spill_file is None:
                view[:] = self._chunks[chunk][offset : offset + len(view)]
            else:
                _read_exactly(self._spill_file, self._chunks[chunk] + offset * view.itemsize, view)


def create_loader(columns: Sequence[Any]) -> Loader:
    """Return the loader for channels that are each an array or a `ChunkedColumn`."""

    def load(indices: Sequence[int], start: int, stop: int) -> FloatArray:
        selected = [columns[index] for index in indices]
        dtype = select_float_type(*{column.dtype for column in selected})
        if len(selected) == 1:
            return np.ascontiguousarray(selected[0][start:stop], dtype)[np.newaxis]
        samples = np.empty((len(selected), stop - start), dtype)
        for target, column in zip(samples, selected, strict=True):
            if isinstance(column, ChunkedColumn):
                column.copy_to(target, start)
            else:
                target[:] = column[start:stop]
        return samples

    return load


def select_float_type(*dtypes: DTypeLike) -> np.dtype[Any]:
    """Return float32 if it represents all of `dtypes` exactly, and otherwise float64."""
    return np.dtype(np.float32 if np.result_type(np.float32, *dtypes).itemsize == 4 else np.float64)


def read_frames(
    stream: BinaryIO,
    offset: int,
    targets: NDArray[Any],
    *,
    dtype: np.dtype[Any],
    frame_bytes: int,
    field_offsets: Sequence[int] = (0,),
    scale: float = 1.0,
) -> None:
    """Read fields of consecutive frames straight into their channels.

    Args:
        stream: The file.
        offset: The position of the first frame.
        targets: Receives the values, with shape (len(field_offsets), frame_count).
        dtype: The stored type of every field.
        frame_bytes: The distance between frames.
        field_offsets: The position of each channel within a frame.
        scale: Multiplies the values, while they are in the cache.
    """
    if dtype == targets.dtype and frame_bytes == dtype.itemsize and scale == 1:
        _read_exactly(stream, offset, targets[0])
        return
    # A 24-bit value is read as 32 bits with the preceding byte, which is then shifted out.
    padding, block_length = int(dtype == INT24), max(1, _TRANSPOSE_BYTES // frame_bytes)
    for start in range(0, targets.shape[1], block_length):
        block = targets[:, start : start + block_length]
        size = (block.shape[1] - 1) * frame_bytes + max(field_offsets) + dtype.itemsize
        buffer = np.empty(padding + size, np.uint8)
        _read_exactly(stream, offset + start * frame_bytes, buffer[padding:])
        for target, field in zip(block, field_offsets, strict=True):
            values = np.ndarray(
                len(target), "<i4" if padding else dtype, buffer, field, frame_bytes
            )
            target[:] = values >> 8 if padding else values
            if scale != 1:
                target *= scale


def _read_exactly(stream: BinaryIO, offset: int, target: NDArray[Any]) -> None:
    stream.seek(offset)
    if stream.readinto(target.view(np.uint8)) < target.nbytes:  # type: ignore[attr-defined]
        raise InvalidFileError(messages.TRUNCATED(evidence="it ends before its last sample"))


def convert_arrow_array(array: Any) -> NDArray[Any]:
    """Return an Arrow array of numbers as floats, with NaN for nulls.

    This reads its buffers, since `to_numpy` would import pandas.
    """
    stored = np.dtype(
        {"double": "f8", "float": "f4", "halffloat": "f2"}.get(name := str(array.type), name)
    )
    values = np.frombuffer(
        array.buffers()[1] or b"", stored, len(array), array.offset * stored.itemsize
    )
    values = values.astype(select_float_type(stored), copy=False)
    return np.where(find_arrow_nulls(array), np.nan, values) if array.null_count else values


def find_arrow_nulls(array: Any) -> NDArray[np.bool_]:
    """Return the mask of an Arrow array's nulls."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), bool(array.null_count))
    is_valid = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return is_valid[array.offset : array.offset + len(array)] == 0
