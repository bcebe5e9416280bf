"""Conversion of recordings to a model's channels, units and sampling rate."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shaftwise.diagnostics import Message
from shaftwise.dsp.rate import resample_signal
from shaftwise.errors import SignalError
from shaftwise.recording import Recording
from shaftwise.units import get_conversion_factor

RATE_TOLERANCE = 2e-3
"""The relative error of a sampling rate that was derived from a rounded time column."""
COMMON_RATE_FRACTION = 0.8
"""With mixed rates, all recordings are resampled to this fraction of the lowest. All then pass the
same filter, and the recorders' own roll-off, which would identify them, lies above the band."""

RATE_TOO_LOW = Message(
    "rate_below_model",
    "{name} is sampled at {fs:g} Hz, and the model needs at least {model_fs:g} Hz. Record at a "
    "higher rate, or add a recording at this rate to training.",
)
QUANTITY_MISMATCH = Message(
    "quantity_differs_from_model",
    "{name} measures another quantity than the model: {cause}. Check `unit`, set `sensitivity` "
    "for volts, or train a model on this quantity.",
)
CHANNEL_NAME_MISMATCH = Message(
    "channel_names_differ",
    "{name} has the channels {channels}, but {reference} has {expected}. Use the same measuring "
    "points under the same names.",
)
CHANNEL_COUNT_MISMATCH = Message(
    "channel_count_differs",
    "{name} has {count} channel(s), but {reference} has {expected}. Select the same ones with "
    "`channels`, and name a tacho with `tacho`.",
)


class RecordingLayout(NamedTuple):
    """A recording's name, sampling rate in Hz, channel names and units."""

    name: str
    fs: float
    channels: tuple[str, ...]
    units: tuple[str | None, ...]

    @classmethod
    def from_recording(cls, recording: Recording) -> RecordingLayout:
        """Return the layout of a recording."""
        return cls(recording.name, recording.fs, recording.channels, recording.units)


@dataclass(frozen=True)
class InputSpecification:
    """The sampling rate in Hz, channels and units that a model converts recordings to."""

    fs: float
    channels: tuple[str, ...]
    units: tuple[str | None, ...]

    @classmethod
    def from_layouts(cls, layouts: Sequence[RecordingLayout]) -> InputSpecification:
        """Return the specification that all of these layouts can be converted to.

        Raises:
            SignalError: A layout lacks a channel of the layout with the fewest channels.
        """
        layouts = list({layout[1:]: layout for layout in layouts}.values())
        rates = [layout.fs for layout in layouts]
        fs = min(rates)
        if max(rates) > fs * (1 + RATE_TOLERANCE):
            fs *= COMMON_RATE_FRACTION
        reference = min(
            layouts, key=lambda layout: (len(layout.channels), not _has_names(layout.channels))
        )
        channels = reference.channels
        first_names = {_remove_record_number(layout.channels[0]) for layout in layouts}
        if len(first_names) > 1 and all(len(layout.channels) == 1 for layout in layouts):
            channels = ("0",)  # A single channel is often named after its file.
        units: list[str | None] = [None] * len(channels)
        for layout in layouts:
            indices = _find_channel_indices(layout, channels, reference=reference.name)
            units = [unit or layout.units[i] for unit, i in zip(units, indices, strict=True)]
        return cls(fs, channels, tuple(units))

    def select_channels(self, recording: Recording) -> Recording:
        """Return the recording's channels that correspond to `channels`, in their own units.

        Raises:
            SignalError: A channel is missing, or the sampling rate is below `fs`.
        """
        if recording.channels != self.channels:
            layout = RecordingLayout.from_recording(recording)
            recording = recording.pick(
                _find_channel_indices(layout, self.channels, reference="the model")
            )
        if recording.fs < self.fs * (1 - RATE_TOLERANCE):
            raise SignalError(RATE_TOO_LOW(name=recording.name, fs=recording.fs, model_fs=self.fs))
        return recording

    def match_channels(self, recording: Recording) -> Recording:
        """Return the result of `select_channels`, converted to `units`.

        Raises:
            SignalError: As `select_channels`, or a channel measures another quantity.
        """
        return self.convert_units(self.select_channels(recording))

    def convert_units(self, recording: Recording) -> Recording:
        """Convert the result of `select_channels` to `units`."""
        try:
            return recording if recording.units == self.units else recording.in_units(self.units)
        except SignalError as error:
            cause = str(error).rstrip(".")
            raise SignalError(QUANTITY_MISMATCH(name=recording.name, cause=cause)) from error

    def get_unit_factors(self, recording: Recording) -> list[float]:
        """Return the factor by which `convert_units` multiplies each channel."""
        return [
            get_conversion_factor(source, unit) if source and unit and source != unit else 1.0
            for source, unit in zip(recording.units, self.units, strict=True)
        ]

    def resample(self, recording: Recording) -> Recording:
        """Return the result of `match_channels` at the sampling rate `fs`."""
        if recording.fs == self.fs:
            return recording
        if recording.fs <= self.fs * (1 + RATE_TOLERANCE):
            return recording.replace(fs=self.fs, copy=False)
        samples = resample_signal(recording.samples, recording.fs, self.fs)
        tacho = None
        if recording.tacho is not None:
            # A block mean preserves narrow pulses of either polarity, without a filter's ringing.
            starts = (np.arange(samples.shape[1]) * recording.fs / self.fs).astype(np.intp)
            starts = np.minimum(starts, recording.sample_count - 1)
            lengths = np.diff(starts, append=recording.sample_count).clip(1)
            tacho = np.add.reduceat(recording.tacho, starts) / lengths
        return recording.replace(samples=samples, fs=self.fs, tacho=tacho, copy=False)


def _has_names(channels: Sequence[str]) -> bool:
    return not all(channel.isdecimal() for channel in channels)


def _remove_record_number(channel: str) -> str:
    """Remove the record number that some loggers put in a name, as in X105_DE_time."""
    return re.sub(r"\d{3,}|\s", "", channel.casefold())


def _remove_digits(channel: str) -> str:
    return re.sub(r"[\d\s]", "", channel.casefold())


def _find_channel_indices(
    layout: RecordingLayout, expected: Sequence[str], *, reference: str
) -> list[int]:
    """Locate the expected channels by name if both sides have names, and otherwise by order."""
    if _has_names(layout.channels) and _has_names(expected):
        normalizers: list[Callable[[str], str]] = [str.casefold, _remove_record_number]
        if len(layout.channels) == 1:
            normalizers.append(_remove_digits)
        for normalize in normalizers:
            names = [normalize(channel) for channel in layout.channels]
            keys = [normalize(channel) for channel in expected]
            if len(set(keys)) == len(keys) and all(names.count(key) == 1 for key in keys):
                return [names.index(key) for key in keys]
        if layout.channels != tuple(expected):
            raise SignalError(
                CHANNEL_NAME_MISMATCH(
                    name=layout.name,
                    channels=layout.channels,
                    reference=reference,
                    expected=tuple(expected),
                )
            )
    if len(layout.channels) != len(expected):
        raise SignalError(
            CHANNEL_COUNT_MISMATCH(
                name=layout.name,
                count=len(layout.channels),
                reference=reference,
                expected=len(expected),
            )
        )
    return list(range(len(expected)))
