"""One `read` for every format: selects channels and a span, and applies the read options."""

import math
import numbers
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic
from shaftwise.dsp.framing import split_segments
from shaftwise.errors import ReadError, SignalError, UsageError, warn
from shaftwise.files import PathLike
from shaftwise.io import limits, messages
from shaftwise.io.calibration import calibrate_channels
from shaftwise.io.format_options import parse_format_options
from shaftwise.io.opening import open_source
from shaftwise.io.selection import select_channels
from shaftwise.io.source import InvalidFileError, attach_path, translate_file_errors
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import reject_unknown_options, select_options
from shaftwise.recording import Recording

_RATE_TOLERANCE = 0.01
"""Files round their time step, so `fs` may differ from a file's by this ratio without a warning."""


def read(path: PathLike, **options: Unpack[ReadOptions]) -> Recording:
    """Read a recording in any supported format. Its content decides the format.

    The formats are WAV, FLAC, MAT, HDF5, JSON, TDMS, UFF, LVM, NumPy, Parquet, xlsx and delimited
    text. Missing values are returned as NaN.

    Args:
        path: The file.
        fs: Sampling rate in Hz. It supplies or overrides the file's.
        rpm: Shaft speed. The default is the tacho's, or else the file's.
        channels: Names, or indices from 0. The default is all but the tacho.
        unit: The unit of the samples, or one for each channel. A channel that the file states in
            another unit of the same quantity is converted.
        sensitivity: For samples in volts, such as "100 mV/g", or one for each channel.
        tacho: The channel that holds tacho pulses, or the speed in rpm.
        pulses_per_rev: Tacho pulses in each revolution, if more than one.
        start_s: Time from the first sample at which to begin.
        stop_s: Time from the first sample at which to end.
        format: The format, such as "text" or "hdf5", if detection fails.
        encoding: The encoding of a text file.
        delimiter: The character between the cells of a text file, or "tab" or "space".
        decimal: The decimal mark of a text file, "." or ",".
        skip_rows: The number of lines above a table and its column titles.
        time_column: The title of the time column, perhaps with a unit as in "t (ms)", its index
            from 0, or "none".

    Returns:
        The selected channels, in the file's unit or in `unit`.

    Raises:
        ReadError: The file is missing, damaged, ambiguous or not a waveform.
        SignalError: The file lacks a named channel, or the span.
        UsageError: An option is unknown or invalid.
    """
    lazy = options.get("start_s") is not None or options.get("stop_s") is not None
    with RecordingReader(path, lazy=lazy, **options) as reader:
        recording = reader.read()
        reader.check_tacho(recording)
        return recording


def read_blocks(
    path: PathLike, duration_s: float, **options: Unpack[ReadOptions]
) -> Iterator[Recording]:
    """Open a file once, and yield its blocks. See `RecordingReader.read_blocks`."""
    with RecordingReader(path, **options) as reader:
        yield from reader.read_blocks(duration_s)


class RecordingReader:
    """The selected channels and span of an open file. Use it as a context manager.

    Args:
        path: The file.
        lazy: Whether to keep the samples of a long text or Parquet file out of memory.
        **options: The keywords of `read`.

    Attributes:
        format_name: The format's name for display.
        format_options: The parsing options, whether set or detected.
        fs: The sampling rate in Hz, or None if it is not known.
        rate_error: Why `fs` is not known.
        stated_rpm: The `rpm` option, or else the file's speed.
        sample_count: The length of the selected span.
        channels: The names of the selected channels.
        units: Their units, after calibration.
        starts_s: When each began, from the earliest.
        has_tacho: Whether a tacho is selected.
    """

    def __init__(
        self, path: PathLike, *, lazy: bool = True, **options: Unpack[ReadOptions]
    ) -> None:
        reject_unknown_options(options, ReadOptions, function_name="read")
        self._options = select_options(options, ReadOptions)
        _validate_numbers(self._options)
        format_options = parse_format_options(self._options)
        try:
            self.path = Path(path)
        except TypeError as error:
            raise UsageError(f"path must be a path, got {type(path).__name__}.") from error
        with translate_file_errors(self.path):
            self._source = open_source(self.path, format_options, lazy=lazy)
            try:
                self._apply_options()
            except BaseException:
                self._source.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()

    def read(self, start: int = 0, stop: int | None = None) -> Recording:
        """Read the samples from index `start` to `stop`, which count within the selected span."""
        fs, span = self._require_rate(), self._span[start:stop]
        with translate_file_errors(self.path):
            if len(span) < len(self.channels):
                raise InvalidFileError(
                    messages.WAVEFORM_PER_ROW(
                        channel_count=len(self.channels), sample_count=len(span)
                    )
                )
            samples = self.read_samples(start, stop)
            tacho = None if self._tacho is None else self._tacho.load(span, fs)
        recording = Recording(
            samples,
            fs,
            rpm=self.stated_rpm,
            channels=self.channels,
            units=self.units,
            tacho=tacho,
            pulses_per_rev=(
                self._options.get("pulses_per_rev", 1)
                if self._tacho is None
                else self._tacho.pulses_per_rev
            ),
            name=str(self.path),
            starts_s=self.starts_s,
            copy=False,
        )
        return recording if tacho is None or "rpm" in self._options else _with_tacho_rpm(recording)

    def read_blocks(self, duration_s: float) -> Iterator[Recording]:
        """Yield consecutive blocks of `duration_s`. The last is 0.5 to 1.5 times as long.

        Memory stays constant for WAV, FLAC, TDMS, npy, Parquet and uncompressed text.
        """
        block_length = max(1, round(duration_s * self._require_rate()))
        for block in split_segments(self.sample_count, block_length):
            yield self.read(block.start, block.stop)

    def read_samples(self, start: int = 0, stop: int | None = None) -> FloatArray:
        """Return calibrated samples of shape (channels, samples). This needs no sampling rate."""
        span = self._span[start:stop]
        # A signalling NaN, or a value beyond float32, is data and no reason for a warning.
        with translate_file_errors(self.path), np.errstate(invalid="ignore", over="ignore"):
            limits.check_sample_count(len(self._indices) * len(span))
            samples = self._source.load(self._indices, span.start, span.stop)
            if any(factor != 1 for factor in self._factors):
                return samples * np.array(self._factors, samples.dtype)[:, np.newaxis]
        return samples

    def check_tacho(self, recording: Recording) -> None:
        """Warn if a block's tacho has no pulses, or contradicts `stated_rpm`."""
        if recording.tacho is None:
            return
        from shaftwise.speed.tacho import check_tacho_speed, decode_recording_tacho

        try:
            mismatch = check_tacho_speed(decode_recording_tacho(recording), self.stated_rpm)
        except SignalError as error:
            warn(error.args[0])
            return
        if mismatch:
            warn(attach_path(replace(mismatch, template="{path}: " + mismatch.template), self.path))

    def _apply_options(self) -> None:
        source, options = self._source, self._options
        self._indices, tacho_index = select_channels(
            self.path, source, options.get("channels"), options.get("tacho")
        )
        infos = [source.channels[index] for index in self._indices]
        self.format_name, self.format_options = source.format_name, source.options
        self.channels = tuple(info.name for info in infos)
        self.stated_rpm: float | None = options.get("rpm", source.rpm)
        sampling_error = next(filter(None, (info.sampling_error for info in infos)), None)
        self.fs: float | None = options.get("fs", None if sampling_error else infos[0].fs)
        cause = sampling_error or infos[0].rate_error or messages.NO_RATE()
        self.rate_error = None if self.fs else attach_path(cause, self.path)
        units, self._factors = calibrate_channels(
            infos, unit=options.get("unit"), sensitivity=options.get("sensitivity")
        )
        self.units = tuple(units)
        earliest_s = min(info.start_s for info in infos)
        self.starts_s = tuple(info.start_s - earliest_s for info in infos)
        self._span = self._select_span(infos[0].sample_count)
        self.sample_count = len(self._span)
        self._tacho, self.has_tacho = None, tacho_index is not None
        if tacho_index is not None:
            from shaftwise.io.tacho import TachoLoader

            pulses_per_rev = int(options.get("pulses_per_rev", 1))
            self._tacho = TachoLoader(source, tacho_index, infos[0], pulses_per_rev)
        for diagnostic in (*source.warnings, *self._check_timing(infos[0].fs, sampling_error)):
            warn(attach_path(diagnostic, self.path))

    def _require_rate(self) -> float:
        if self.fs is None:
            raise ReadError(self.rate_error)
        return self.fs

    def _select_span(self, sample_count: int) -> range:
        start_s, stop_s = self._options.get("start_s", 0.0), self._options.get("stop_s")
        if not start_s and stop_s is None:
            return range(sample_count)
        fs = self._require_rate()
        duration_s = sample_count / fs
        bounds_s = start_s, duration_s if stop_s is None else stop_s
        if not (span := range(*(round(min(time_s, duration_s) * fs) for time_s in bounds_s))):
            empty = messages.SPAN_EMPTY(duration_s=duration_s, start_s=start_s)
            raise SignalError(attach_path(empty, self.path))
        return span

    def _check_timing(
        self, stated_fs: float | None, sampling_error: Diagnostic | None
    ) -> Iterator[Diagnostic]:
        if self.fs and sampling_error:
            template = messages.get_uneven_template(sampling_error.template)
            yield replace(sampling_error, template=template)
        elif (
            self.fs and stated_fs and not math.isclose(self.fs, stated_fs, rel_tol=_RATE_TOLERANCE)
        ):
            yield messages.RATE_OVERRIDDEN(stated_hz=stated_fs, fs=self.fs)
        if (lag_s := max(self.starts_s)) * (self.fs or 1) > 0.5:
            first, last = (self.channels[self.starts_s.index(time_s)] for time_s in (0, lag_s))
            yield messages.NOT_SIMULTANEOUS(first=first, last=last, lag_s=lag_s)


def _validate_numbers(options: dict[str, Any]) -> None:
    for keyword in ("fs", "rpm", "pulses_per_rev", "stop_s", "start_s"):
        if (value := options.get(keyword)) is None:
            continue
        is_number = isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
        if keyword == "start_s":
            is_valid = is_number and value < options.get("stop_s", math.inf)
            expected = "0 or more, and less than the stop time"
        elif keyword == "pulses_per_rev":
            is_valid, expected = is_number and value > 0 and not value % 1, "a positive integer"
        else:
            is_valid, expected = is_number and value > 0, "a positive number"
        if not is_valid:
            invalid = messages.INVALID_OPTION(keyword=keyword, expected=expected, value=value)
            raise UsageError(invalid)


def _with_tacho_rpm(recording: Recording) -> Recording:
    """Set `rpm` from the tacho. Without pulses, as when the shaft is at rest, it is unchanged."""
    from shaftwise.speed.tacho import decode_recording_tacho

    try:
        return recording.replace(rpm=decode_recording_tacho(recording).rpm, copy=False)
    except SignalError:
        return recording
