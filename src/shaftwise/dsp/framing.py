"""Splitting a signal into overlapping frames or consecutive segments."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shaftwise.arrays import FloatArray
from shaftwise.recording import Recording


def frame_signal(
    samples: FloatArray, frame_length: int, *, hop: int | None = None, count: int | None = None
) -> FloatArray:
    """Split a signal into frames of equal length.

    Args:
        samples: Signal of shape (..., sample_count).
        frame_length: Samples in each frame, at most `sample_count`.
        hop: Samples between the starts of two frames. The default is `frame_length`.
        count: With `hop`, the largest number of frames. Alone, the number of frames, which are then
            spread evenly from the first sample to the last.

    Returns:
        Frames of shape (..., frame_count, frame_length): a read-only view, or a copy if only
        `count` is given.

    >>> frame_signal(np.arange(7), 3, hop=2).tolist()
    [[0, 1, 2], [2, 3, 4], [4, 5, 6]]
    >>> frame_signal(np.arange(7), 3, count=2).tolist()
    [[0, 1, 2], [4, 5, 6]]
    """
    frames = sliding_window_view(samples, frame_length, axis=-1)
    if hop is None and count is not None:
        return frames[..., np.linspace(0, frames.shape[-2] - 1, count).astype(int), :]
    return frames[..., :: hop or frame_length, :][..., :count, :]


def split_segments(sample_count: int, segment_length: int) -> list[range]:
    """Split `range(sample_count)` into consecutive segments of `segment_length` indices.

    A remainder of under half a segment is appended to the last one.

    >>> split_segments(24, 10), split_segments(25, 10)[-1]
    ([range(0, 10), range(10, 24)], range(20, 25))
    """
    segment_count = max((2 * sample_count + segment_length) // (2 * segment_length), 1)
    starts = range(0, segment_count * segment_length, segment_length)
    return list(map(range, starts, [*starts[1:], sample_count], strict=True))


def split_recording(recording: Recording, segment_s: float) -> Iterator[tuple[float, Recording]]:
    """Split a recording as `split_segments` does, without copying its samples.

    Yields:
        The start of each segment in seconds, and the segment. A recording that makes one segment is
        yielded itself, with its cached values.
    """
    fs = recording.fs
    segments = split_segments(recording.sample_count, max(round(segment_s * fs), 1))
    if len(segments) == 1:
        yield 0.0, recording
        return
    for segment in segments:
        yield segment.start / fs, recording.crop(segment.start / fs, segment.stop / fs)
