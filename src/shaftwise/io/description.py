"""A description of what a file holds and of its data quality, which needs no sampling rate."""

import statistics
from dataclasses import asdict, dataclass, field
from typing import Any, Unpack

from shaftwise.diagnostics import Diagnostic, Message, format_diagnostics
from shaftwise.dsp.framing import split_segments
from shaftwise.dsp.quality import ChannelQuality, measure_quality, merge_quality
from shaftwise.errors import warn
from shaftwise.files import PathLike
from shaftwise.io.reading import RecordingReader
from shaftwise.io.source import FormatOptions
from shaftwise.options.read import ReadOptions
from shaftwise.results import Row

BLOCK_SAMPLES = 2**22
"""The number of samples, over all channels, that is in memory at one time."""
_MIN_PULSE_RAIL_FRACTION = 0.9
"""A channel with this fraction of its samples on the rails resembles a tacho."""

_NON_FINITE = Message("samples_non_finite", "NaN or infinite on {percent:g}% of samples")
_CLIPPED = Message("samples_clipped", "clipped on {percent:g}% of samples")
_PULSES = Message("samples_on_rails", "pulses, or clipped on {percent:g}% of samples")
_DROPOUTS = Message("samples_dropped", "dropouts on {percent:g}% of samples")
_CONSTANT = Message("samples_constant", "dead: every sample is {value:zg}")


@dataclass(frozen=True)
class ChannelDescription:
    """One channel's levels, in its `unit`.

    Attributes:
        start_s: When it began, from the earliest channel.
        rms: The RMS including the mean.
        ac_rms: The RMS with the mean removed.
        peak: The largest distance from the mean.
        diagnostics: Clipping, dropouts, NaN or a constant value.
    """

    name: str
    unit: str | None
    start_s: float
    mean: float
    rms: float
    ac_rms: float
    peak: float
    diagnostics: tuple[Diagnostic, ...] = field(repr=False)

    def to_dict(self) -> Row:
        """Return the fields, with the text of the diagnostics as 'problems'."""
        levels = {key: value for key, value in vars(self).items() if key != "diagnostics"}
        return levels | {"problems": list(format_diagnostics(self.diagnostics))}


@dataclass(frozen=True)
class FileDescription:
    """A file as `read` would return it, with each channel's levels instead of its samples.

    Attributes:
        format: The format's name.
        fs: The sampling rate in Hz, or None if it is not known.
        sample_count: The number of samples in each channel.
        rpm: The `rpm` option, or else the tacho's mean speed, or else the file's speed.
        options: The parsing options that were set or detected. Each is a keyword of `read`.
    """

    format: str
    fs: float | None
    sample_count: int
    rpm: float | None
    options: FormatOptions
    channels: tuple[ChannelDescription, ...]

    @property
    def duration_s(self) -> float | None:
        """The length in seconds, if the sampling rate is known."""
        return self.sample_count / self.fs if self.fs else None

    def rows(self) -> list[Row]:
        """Return a row for each channel, which repeats the values of the file."""
        rows = (channel.to_dict() for channel in self.channels)
        return [self._summarize() | {"channel": row.pop("name")} | row for row in rows]

    def to_dict(self) -> Row:
        """Return the description in JSON-compatible types."""
        channels = [channel.to_dict() for channel in self.channels]
        return self._summarize() | {"options": asdict(self.options), "channels": channels}

    def _summarize(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "fs": self.fs,
            "samples": self.sample_count,
            "duration_s": self.duration_s,
            "rpm": self.rpm,
        }


def describe_file(path: PathLike, **options: Unpack[ReadOptions]) -> FileDescription:
    """Describe a file, a block at a time. A missing sampling rate is only a warning.

    Args:
        path: The file.
        **options: The keywords of `read`.

    Returns:
        The format, the parsing options, the rate, the speed, and each channel's levels.

    Raises:
        ReadError: The file is missing, damaged, ambiguous or not a waveform.
        UsageError: An option is unknown or invalid.
    """
    with RecordingReader(path, **options) as reader:
        return describe_reader(reader)


def describe_reader(reader: RecordingReader) -> FileDescription:
    """Describe an open file. See `describe_file`."""
    if reader.rate_error:
        warn(reader.rate_error)
    qualities: list[list[ChannelQuality]] = []
    speeds = []
    for block in split_segments(reader.sample_count, BLOCK_SAMPLES // len(reader.channels)):
        if reader.fs and reader.has_tacho:
            recording = reader.read(block.start, block.stop)
            samples = recording.samples
            speeds += [recording.rpm] if recording.rpm else []
            if not qualities:
                reader.check_tacho(recording)
        else:
            samples = reader.read_samples(block.start, block.stop)
        qualities.append(list(map(measure_quality, samples)))
    merged = map(merge_quality, zip(*qualities, strict=True))
    channels = map(
        _describe_channel, reader.channels, reader.units, reader.starts_s, merged, strict=True
    )
    return FileDescription(
        reader.format_name,
        reader.fs,
        reader.sample_count,
        statistics.mean(speeds) if speeds else reader.stated_rpm,
        reader.format_options,
        tuple(channels),
    )


def _describe_channel(
    name: str, unit: str | None, start_s: float, quality: ChannelQuality
) -> ChannelDescription:
    has_pulses = quality.clipped_fraction > _MIN_PULSE_RAIL_FRACTION
    diagnostics = [
        message(channel=name, percent=float(f"{100 * fraction:.2g}"))
        for message, fraction in (
            (_NON_FINITE, quality.non_finite_fraction),
            (_PULSES if has_pulses else _CLIPPED, quality.clipped_fraction),
            (_DROPOUTS, quality.dropout_fraction),
        )
        if fraction
    ]
    if quality.is_flat:
        diagnostics.append(_CONSTANT(channel=name, value=quality.minimum))
    peak = max(quality.maximum - quality.mean, quality.mean - quality.minimum)
    return ChannelDescription(
        name, unit, start_s, quality.mean, quality.rms, quality.ac_rms, peak, tuple(diagnostics)
    )
