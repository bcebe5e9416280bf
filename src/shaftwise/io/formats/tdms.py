"""NI TDMS files, which are read a span at a time with their scales applied."""

import logging
import math
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nptdms import ChannelObject, RootObject, TdmsFile, TdmsWriter
from nptdms.base_segment import RawChannelDataChunk
from nptdms.scaling import get_scaling
from numpy.typing import NDArray

from shaftwise.diagnostics import Diagnostic
from shaftwise.files import PathLike, write_atomically
from shaftwise.io import limits, messages
from shaftwise.io.columns import create_table_source
from shaftwise.io.formats.tdms_segments import Run, SegmentIndex, index_segments
from shaftwise.io.inference.metadata import SPEED_KEY, Metadata, matches_key, parse_properties
from shaftwise.io.inference.roles import FREQUENCY_AXIS, Column, Role
from shaftwise.io.inference.timebase import ANGLE_AXIS, AXIS_UNITS
from shaftwise.io.inference.titles import get_unit_key, split_title, strip_unit
from shaftwise.io.source import (
    MIN_WAVEFORM_SAMPLES,
    ChannelInfo,
    FormatOptions,
    InvalidFileError,
    Source,
    translate_parser_errors,
)
from shaftwise.io.storage import ChunkedColumn, create_loader, read_frames
from shaftwise.recording import Recording
from shaftwise.units import normalize_unit

_UNSET_START_TIME = np.datetime64("1905-01-01")
"""LabVIEW counts from 1904, and writes that date for a waveform with no start time."""
_TIMESTAMP_RESOLUTION_S = 1.5e-6
_LOGGER_NAMES = ("reader", "scaling", "tdms_segment", "types")


@contextmanager
def _call_nptdms() -> Iterator[None]:
    """Translate errors, and drop this thread's log records, whose causes are reported instead."""
    thread = threading.get_ident()

    def is_other_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    with ExitStack() as filters, translate_parser_errors():
        for logger in (logging.getLogger(f"nptdms.{name}") for name in _LOGGER_NAMES):
            logger.addFilter(is_other_thread)
            filters.callback(logger.removeFilter, is_other_thread)
        yield


class _TdmsColumn(ChunkedColumn):
    """A channel's scaled values, or its timestamps as seconds from the first.

    Attributes:
        scale_error: Why the channel's scale cannot be applied.
    """

    def __init__(self, stream: BinaryIO, channel: Any, runs: list[Run], parents: list[Any]) -> None:
        self.channel, self._stream = channel, stream
        self.is_time = channel.data_type.__name__ == "TimeStamp"
        self.scale_error: Diagnostic | None = None
        self._scaling = None
        for properties in (channel.properties, *parents):
            scales = [
                str(value) for key, value in properties.items() if key.endswith("]_Scale_Type")
            ]
            is_scaled = properties.get("NI_Scaling_Status") == "scaled"
            if scales and not is_scaled and properties.get("NI_Number_Of_Scales") != 0:
                # npTDMS returns the raw counts for a scale that it does not know.
                with suppress(InvalidFileError), _call_nptdms():
                    self._scaling = get_scaling(properties, {}, {})
                if self._scaling is None:
                    self.scale_error = messages.UNSUPPORTED_SCALE(
                        channel=channel.name, scales=scales
                    )
                break
        is_raw = not (self._scaling or self.is_time or channel.scaler_data_types)
        self.dtype = np.dtype(channel.data_type.nptype if is_raw else np.float64)
        stops = list(accumulate(run.sample_count for run in runs))
        is_indexed = not self.is_time and stops[-1:] == [len(channel)]
        self._runs, self.chunk_stops = (runs, stops) if is_indexed else ([], [len(channel)])

    def copy_to(self, target: NDArray[Any], start: int) -> None:
        if self.scale_error:
            target[:] = 0  # Only the classification of the column gets this far.
        elif not self._runs:
            with _call_nptdms():
                values = self.channel.read_data(start, len(target))
                target[:] = (
                    (values - self.channel[0]) / np.timedelta64(1, "s") if self.is_time else values
                )
        else:
            raw = (
                np.empty(len(target), self._runs[0].dtype.newbyteorder("="))
                if self._scaling
                else target
            )
            for chunk, first, view in self.split_by_chunk(raw, start):
                _, offset, stride, dtype = self._runs[chunk]
                read_frames(
                    self._stream,
                    offset + first * stride,
                    view[np.newaxis],
                    dtype=dtype,
                    frame_bytes=stride,
                )
            if self._scaling:
                with _call_nptdms():
                    target[:] = self._scaling.scale(RawChannelDataChunk.channel_data(raw))


def open_tdms(path: Path, options: FormatOptions) -> Source:
    """Open the numeric channels of all of a file's groups."""
    with ExitStack() as resources:
        stream = resources.enter_context(path.open("rb"))
        index = index_segments(stream)
        stream.seek(0)
        with _call_nptdms():
            # Given a stream, npTDMS ignores an index file beside it, which may be stale.
            file = TdmsFile.open(stream)
        source = _create_source(stream, file, index, options)
        if index.is_unfinished:
            statuses = (file.file_status.channel_statuses or {}).values()
            if any(0 < status.read_length < status.expected_length for status in statuses):
                raise InvalidFileError(
                    messages.TRUNCATED(evidence="its last segment is incomplete")
                )
            source.warnings.append(messages.NOT_CLOSED())
        source.close = resources.pop_all().close
        return source


def _create_source(
    stream: BinaryIO, file: Any, index: SegmentIndex, options: FormatOptions
) -> Source:
    limits.check_channel_count(sum(map(len, file.groups())))
    readable = [
        c for group in file.groups() for c in group.channels() if len(c) and _is_readable(c)
    ]
    spectra = [
        channel for channel in readable if FREQUENCY_AXIS.search(_get_axis_unit(channel) or "")
    ]
    if spectra and len(spectra) == len(readable):
        raise InvalidFileError(
            messages.SPECTRUM(evidence=f"the axis of {spectra[0].name} is frequency")
        )
    waveforms = [channel for channel in readable if not any(channel is other for other in spectra)]
    min_length = min(max(map(len, waveforms), default=0), MIN_WAVEFORM_SAMPLES)
    # A speed is logged so slowly that it may have few values.
    waveforms = [c for c in waveforms if len(c) >= min_length or _has_rpm_unit(c)]
    name_counts = Counter(channel.name for channel in waveforms)
    file_metadata = parse_properties(file.properties.items())._replace(name=None)
    stored, infos, speeds, time_columns = [], [], [], []
    for group in file.groups():
        members = [
            _TdmsColumn(
                stream,
                channel,
                index.runs.get(channel.path, []),
                [group.properties, file.properties],
            )
            for channel in waveforms
            if channel.group_name == group.name
        ]
        metadata = parse_properties(group.properties.items()).inherit(file_metadata)
        has_column = any(str(options.time_column).startswith(m.channel.name) for m in members)
        own_options = options if has_column or len(file.groups()) == 1 else FormatOptions()
        table = create_table_source(
            "TDMS", list(map(_describe_column, members)), metadata, own_options
        )
        for info in table.channels:
            member = members[info.position]
            name = member.channel.name
            name = name if name_counts[name] == 1 else f"{group.name}/{name}"
            histories = (index.property_values[p] for p in (member.channel.path, group.path, "/"))
            changes = (_find_property_change(name, history) for history in histories)
            error = member.scale_error or next(filter(None, changes), None)
            stored.append(member)
            infos.append(info._replace(name=name, error=error))
        speeds.append(table.rpm)
        time_columns.append(table.options.time_column)
    infos = _add_start_times([member.channel for member in stored], infos)
    time_column = next((column for column in time_columns if column != "none"), "none")
    rpm = next(filter(None, speeds), None)
    return Source(
        "TDMS", infos, create_loader(stored), rpm, [], FormatOptions(time_column=time_column)
    )


def _is_readable(channel: Any) -> bool:
    data_type = channel.data_type
    if data_type is None or data_type.__name__ == "TimeStamp" or channel.scaler_data_types:
        return data_type is not None
    return data_type.nptype is not None and data_type.nptype.kind in "fiub"


def _has_rpm_unit(channel: Any) -> bool:
    return get_unit_key(str(channel.properties.get("unit_string"))) == "rpm"


def _get_axis_unit(channel: Any) -> str | None:
    """Return the unit of a waveform's horizontal axis, or its name if that implies no time."""
    name = str(channel.properties.get("wf_xname", ""))
    is_other_axis = FREQUENCY_AXIS.search(name) or ANGLE_AXIS.fullmatch(name)
    unit = strip_unit(str(channel.properties.get("wf_xunit_string", "")))
    return unit or split_title(name)[1] or (name if is_other_axis else None)


def _describe_column(column: _TdmsColumn) -> Column:
    """The format's own properties win over custom ones, which often hold requested settings."""
    channel, properties = column.channel, column.channel.properties
    if column.is_time:
        return Column(column, channel.name, Metadata(unit="s"), "time", is_clock=True)
    metadata = parse_properties(properties.items())._replace(
        axis_unit=_get_axis_unit(channel), name=None
    )
    metadata = metadata._replace(
        unit=strip_unit(str(properties.get("unit_string", ""))) or metadata.unit
    )
    step = properties.get("wf_increment")
    role: Role | None = None
    # LabVIEW writes a step of 1 where it knows none.
    if isinstance(step, int | float) and 1e-15 < step < 1e15 and step != 1:
        step_s = step * AXIS_UNITS.get(get_unit_key(metadata.axis_unit), 1)
        metadata = metadata._replace(rates_hz=(), step_s=step_s)
        is_speed = get_unit_key(metadata.unit) == "rpm" or matches_key(channel.name, SPEED_KEY)
        role = None if is_speed or re.match("(?i)time", channel.name) else "signal"
    role = "other" if column.dtype == bool else "signal" if column.scale_error else role
    return Column(column, channel.name, metadata, role)


def _find_property_change(name: str, history: dict[str, set[Any]]) -> Diagnostic | None:
    for key, values in history.items():
        if key == "unit_string":
            values = {normalize_unit(str(value)) for value in values} - {None}
        if len(values) < 2:
            continue
        is_numeric = all(isinstance(value, int | float) for value in values)
        # A value that passed through single precision differs by its rounding.
        if not (is_numeric and math.isclose(min(values), max(values), rel_tol=1e-6)):
            subject = {"wf_increment": "sampling rate", "unit_string": "unit"}.get(key, "scale")
            return messages.PROPERTY_CHANGES(channel=name, subject=subject)
    return None


def _add_start_times(channels: list[Any], infos: list[ChannelInfo]) -> list[ChannelInfo]:
    stamps = [channel.properties.get("wf_start_time") for channel in channels]
    stamps = [s if isinstance(s, np.datetime64) and s > _UNSET_START_TIME else None for s in stamps]
    earliest = min((stamp for stamp in stamps if stamp is not None), default=None)
    offsets = [channel.properties.get("wf_start_offset") for channel in channels]
    starts_s = [
        (offset if isinstance(offset, int | float) and math.isfinite(offset) else 0.0)
        + (0.0 if stamp is None else float((stamp - earliest) / np.timedelta64(1, "s")))
        for offset, stamp in zip(offsets, stamps, strict=True)
    ]
    lags_s = [start_s - min(starts_s) for start_s in starts_s]
    return [
        info._replace(start_s=info.start_s + lag_s) if lag_s > _TIMESTAMP_RESOLUTION_S else info
        for info, lag_s in zip(infos, lags_s, strict=True)
    ]


def write_tdms(
    recording: Recording, path: PathLike, *, group: str = "data", tacho_name: str = "tacho"
) -> None:
    """Write a recording as float32 waveforms, with its names, units, rate, speed and tacho.

    Raises:
        WriteError: The file cannot be written.
    """
    signals = list(zip(recording.channels, recording.samples, recording.units, strict=True))
    if recording.tacho is not None:
        signals.append((tacho_name, recording.tacho, "V"))
    speed = {} if recording.rpm is None else {"NI_CM_Speed": recording.rpm}
    channels = [
        ChannelObject(
            group,
            name,
            samples.astype(np.float32),
            {"wf_increment": 1 / recording.fs, "unit_string": unit or "", **speed},
        )
        for name, samples, unit in signals
    ]
    with write_atomically(path) as temporary, TdmsWriter(str(temporary)) as writer:
        writer.write_segment([RootObject(), *channels])
