"""WAV, Wave64 and FLAC. Integer samples are scaled so that full scale is 1, at every bit depth."""

import re
import struct
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic
from shaftwise.io import messages
from shaftwise.io.source import ChannelInfo, InvalidFileError, Source, translate_parser_errors
from shaftwise.io.storage import INT24, read_frames

# These are read directly, which is four times as fast as soundfile followed by a transposition
# to (channels, samples), and recovers the samples that a wrong size in the header hides.
_PCM_TYPES = {
    "PCM_16": (np.dtype("<i2"), 2.0**-15),
    "PCM_24": (INT24, 2.0**-23),
    "PCM_32": (np.dtype("<i4"), 2.0**-31),
    "FLOAT": (np.dtype("<f4"), 1.0),
    "DOUBLE": (np.dtype("<f8"), 1.0),
}
_DECODE_BLOCK_SAMPLES = 2**20
"""soundfile seeks after every read, which is slow in FLAC, so its blocks are large."""
_PLACEHOLDER_SIZES = (
    range(2**31 - 2**16, 2**31 + 2**16),
    range(2**32 - 2**16, 2**32 + 8),
    range(2**62, 2**64),
)
"""A streaming recorder writes a size near the largest possible, and may never correct it."""
_MAX_TRAILER_BYTES, _MAX_CHUNKS = 4096, 1000
_DIGIDUCER_CALIBRATION = re.compile(rb" 1\d{6}(\d{5})(\d{5})\d{6}(?!\d)")
"""Version 1, a serial number, each channel's 24-bit counts per m/s^2, and a date."""


class _WaveData(NamedTuple):
    """The data chunk of a RIFF file, and its CAL1 chunk if it has one."""

    offset: int
    frame_bytes: int
    frame_count: int
    calibration: bytes | None
    warnings: list[Diagnostic]


def open_audio(path: Path) -> Source:
    """Open an audio file without reading its samples."""
    with ExitStack() as resources:
        stream = resources.enter_context(path.open("rb"))
        data = _locate_data(stream)
        with translate_parser_errors():
            sound = resources.enter_context(soundfile.SoundFile(path))
        dtype = _PCM_TYPES[sound.subtype][0] if sound.subtype in _PCM_TYPES else None
        gains, unit, warnings = np.ones(sound.channels), None, data.warnings if data else []
        if data and data.calibration is not None:
            match = _DIGIDUCER_CALIBRATION.search(data.calibration)
            counts = [int(digits) for digits in match.groups()][: sound.channels] if match else []
            if len(counts) == sound.channels and all(counts):
                gains, unit = 2**23 / np.array(counts), "m/s^2"
            else:
                warnings.append(messages.CALIBRATION_UNKNOWN())
        if data and dtype is not None and data.frame_bytes == sound.channels * dtype.itemsize:
            length, read = data.frame_count, partial(_read_pcm, stream, data, sound.subtype)
        else:
            length, read = sound.frames, partial(_decode, sound)
        float_type = np.float64 if sound.subtype in ("PCM_32", "DOUBLE") else np.float32

        def load(indices: Sequence[int], start: int, stop: int) -> FloatArray:
            samples = np.empty((len(indices), stop - start), float_type)
            read(samples, indices, start)
            if (gains != 1).any():
                samples *= gains[list(indices), np.newaxis].astype(float_type)
            return samples

        fs = float(sound.samplerate)
        channels = [ChannelInfo(str(index), length, fs, unit) for index in range(sound.channels)]
        name = "FLAC" if sound.format == "FLAC" else "WAV"
        return Source(name, channels, load, warnings=warnings, close=resources.pop_all().close)


def _read_pcm(
    stream: BinaryIO,
    data: _WaveData,
    subtype: str,
    samples: FloatArray,
    indices: Sequence[int],
    start: int,
) -> None:
    dtype, scale = _PCM_TYPES[subtype]
    offset, fields = data.offset + start * data.frame_bytes, [i * dtype.itemsize for i in indices]
    read_frames(
        stream,
        offset,
        samples,
        dtype=dtype,
        frame_bytes=data.frame_bytes,
        field_offsets=fields,
        scale=scale,
    )


def _decode(
    sound: soundfile.SoundFile, samples: FloatArray, indices: Sequence[int], start: int
) -> None:
    block_length = min(_DECODE_BLOCK_SAMPLES // sound.channels, samples.shape[1])
    buffer = np.empty((block_length, sound.channels), samples.dtype)
    for offset in range(0, samples.shape[1], block_length):
        block = samples[:, offset : offset + block_length]
        with translate_parser_errors():
            if sound.tell() != start + offset:
                sound.seek(start + offset)
            frames = sound.read(out=buffer[: block.shape[1]])
        if len(frames) < block.shape[1]:
            evidence = f"it ends after {start + offset + len(frames):,} of {sound.frames:,} samples"
            raise InvalidFileError(messages.TRUNCATED(evidence=evidence))
        for target, index in zip(block, indices, strict=True):
            target[:] = frames[:, index]


def _locate_data(stream: BinaryIO) -> _WaveData | None:
    """Distinguish a truncated file from one with a wrong size. libsndfile ignores both faults."""
    header, end = stream.read(24).ljust(24, b"\0"), stream.seek(0, 2)
    if header[:4] == b"RIFX" and end < (declared := int.from_bytes(header[4:8])):
        evidence = f"it holds {end:,} of its {declared:,} bytes"
        raise InvalidFileError(messages.TRUNCATED(evidence=evidence))
    if header[:4] not in (b"RIFF", b"RF64", b"riff"):
        return None
    is_wave64 = header[:4] == b"riff"
    chunks, long_sizes = _list_chunks(stream, end, is_wave64)
    if b"data" not in chunks:
        raise InvalidFileError(messages.TRUNCATED(evidence="it ends before its first sample"))
    offset, declared_bytes = chunks[b"data"]
    riff_end = 8 + (long_sizes[0] if long_sizes else int.from_bytes(header[4:8], "little"))
    riff_end = int.from_bytes(header[16:], "little") if is_wave64 else riff_end
    frame_bytes = int.from_bytes(_read_chunk(stream, chunks, b"fmt ")[12:14], "little") or 1
    actual_bytes, data_end, warnings = end - offset, offset + declared_bytes, []
    is_placeholder = any(declared_bytes in sizes for sizes in _PLACEHOLDER_SIZES)
    if data_end > end and riff_end > end and not is_placeholder:
        evidence = f"it holds {actual_bytes:,} of its {declared_bytes:,} bytes of samples"
        raise InvalidFileError(messages.TRUNCATED(evidence=evidence))
    if data_end < end and declared_bytes:
        stream.seek(data_end)
        trailer = stream.read(512)
        has_signature = re.match(
            rb"(?s)\0?(?:[ -~]{4}...[\0-\3]|ID3|TAG|[\t-~]{16})|\0*\Z", trailer
        )
        is_metadata = has_signature or any(0 <= end - sum(chunk) < 8 for chunk in chunks.values())
        # More samples follow only if the RIFF size covers them as whole frames. A few such bytes
        # are ignored too, since as samples they could be a false impact.
        is_covered = riff_end == end and not actual_bytes % frame_bytes
        is_short = end - data_end < min(_MAX_TRAILER_BYTES, declared_bytes / 10)
        if is_metadata or is_short or not is_covered:
            actual_bytes = declared_bytes
            if not is_metadata and (is_covered or end - data_end > _MAX_TRAILER_BYTES):
                warnings.append(messages.BYTES_AFTER_DATA(count=end - data_end))
    declared_count, frame_count = declared_bytes // frame_bytes, actual_bytes // frame_bytes
    if declared_count != frame_count:
        warnings.append(messages.SAMPLE_COUNT_MISMATCH(declared=declared_count, actual=frame_count))
    calibration = _read_chunk(stream, chunks, b"CAL1") if b"CAL1" in chunks else None
    return _WaveData(offset, frame_bytes, frame_count, calibration, warnings)


def _list_chunks(
    stream: BinaryIO, end: int, is_wave64: bool
) -> tuple[dict[bytes, tuple[int, int]], tuple[int, ...]]:
    """Return the offset and size of each chunk's body, and an RF64 file's RIFF and data sizes."""
    chunks: dict[bytes, tuple[int, int]] = {}
    # Wave64 extends each name to a GUID, and counts a chunk's header in its size.
    offset, header_format, alignment = (40, "<4s12xQ", 8) if is_wave64 else (12, "<4sI", 2)
    header, long_sizes = struct.Struct(header_format), ()
    for _ in range(_MAX_CHUNKS):
        if offset + header.size > end:
            break
        stream.seek(offset)
        name, size = header.unpack(stream.read(header.size))
        if name == b"ds64":
            long_sizes = struct.unpack("<QQ", stream.read(16).ljust(16, b"\0"))
        size = long_sizes[1] if name == b"data" and long_sizes else size
        size = max(0, size - header.size) if is_wave64 else size
        chunks.setdefault(name, (offset + header.size, size))
        offset += header.size + size + -size % alignment
    return chunks, long_sizes


def _read_chunk(stream: BinaryIO, chunks: dict[bytes, tuple[int, int]], name: bytes) -> bytes:
    offset, size = chunks.get(name, (0, 0))
    stream.seek(offset)
    return stream.read(min(size, 256))
