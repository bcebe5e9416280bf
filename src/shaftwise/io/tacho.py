"""Conversion of a tacho channel to a pulse signal on the time base of the other channels."""

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.errors import SignalError
from shaftwise.io import messages
from shaftwise.io.inference.metadata import MIN_UNITLESS_RPM
from shaftwise.io.inference.roles import is_speed_channel, sample_column
from shaftwise.io.inference.titles import get_unit_key
from shaftwise.io.selection import has_same_sampling
from shaftwise.io.source import ChannelInfo, InvalidFileError, Source
from shaftwise.units import SPEED_UNITS

_UNKEYED_PULSES_PER_REV = 2
"""A synthesised signal with more than one pulse per revolution claims no phase reference."""
_PULSE_SEARCH_SAMPLES = 2**20
_MAX_SPEED_VARIATION = 0.05
"""Pulses depart from their base level by more than this fraction of it."""


class TachoLoader:
    """Loads a tacho for a range of the reference channel's samples.

    A channel that holds the speed, or pulses on another time base, is replaced with a sine whose
    rising zero crossings mark the shaft's angle. That keeps their times to a fraction of a sample.

    Attributes:
        pulses_per_rev: The pulses in each revolution of the loaded signal.
    """

    def __init__(
        self, source: Source, index: int, reference: ChannelInfo, pulses_per_rev: int
    ) -> None:
        self._source, self._index, self._reference = source, index, reference
        info = source.channels[index]
        self._lag_s = info.start_s - reference.start_s
        is_simultaneous = abs(self._lag_s) * (reference.fs or 1) <= 0.5
        # A digital line often states no rate. Of the same length, it shares the reference's.
        timed = info._replace(fs=info.fs or reference.fs)
        self._is_aligned = is_simultaneous and has_same_sampling(timed, reference)
        if not self._is_aligned and not self._covers_reference(info):
            raise InvalidFileError(messages.TACHO_NOT_CONCURRENT(channel=info.name))
        self._holds_speed = _holds_speed(info, self)
        self._stored_pulses_per_rev = self.pulses_per_rev = pulses_per_rev
        if self._holds_speed or (not self._is_aligned and pulses_per_rev > 1):
            self.pulses_per_rev = _UNKEYED_PULSES_PER_REV

    def __len__(self) -> int:
        return self._source.channels[self._index].sample_count

    def __getitem__(self, span: slice) -> FloatArray:
        """Return the stored values, by the tacho's own indices."""
        start, stop, _ = span.indices(len(self))
        return self._source.load([self._index], start, max(start, stop))[0]

    def load(self, span: range, fs: float) -> FloatArray:
        """Return the pulse signal for the reference channel's samples `span`, at rate `fs`."""
        if self._is_aligned and not self._holds_speed:
            return self[span.start : span.stop]
        info = self._source.channels[self._index]
        rate_ratio = (info.fs or 1) / (self._reference.fs or 1)
        positions = np.arange(span.start, span.stop) * rate_ratio - self._lag_s * (info.fs or 0)
        start = max(0, int(positions[0]))
        values = self[start : max(0, int(positions[-1]) + 2)]
        positions -= start
        if self._holds_speed and (is_finite := np.isfinite(values)).any():
            speeds = np.interp(positions, np.flatnonzero(is_finite), values[is_finite])
            turns: FloatArray = (
                np.cumsum(speeds) * SPEED_UNITS.get(get_unit_key(info.unit), 1.0) / 60 / fs
            )
        else:
            turns = self._decode_turns(values, positions)
        return np.sin(2 * np.pi * self.pulses_per_rev * turns)

    def _covers_reference(self, info: ChannelInfo) -> bool:
        if not (info.fs and self._reference.fs) or info.sampling_error:
            return False
        duration_s = self._reference.sample_count / self._reference.fs
        stop_s = min(duration_s, self._lag_s + info.sample_count / info.fs)
        return stop_s - max(0, self._lag_s) > duration_s / 2

    def _decode_turns(self, pulses: FloatArray, positions: FloatArray) -> FloatArray:
        """Return the angle at fractional indices of `pulses`. It is constant where none occur."""
        from shaftwise.speed.tacho import decode_tacho

        try:
            motion = decode_tacho(pulses, fs=1.0, pulses_per_rev=self._stored_pulses_per_rev)
        except SignalError:
            return np.zeros(len(positions))
        margin = 0.25 / self.pulses_per_rev
        return motion.interpolate_turns(positions).clip(-margin, motion.turns[-1] + margin)


def _holds_speed(info: ChannelInfo, values: TachoLoader) -> bool:
    """Without a unit, a steady level that is too high for volts and is not counts is in rpm."""
    sample = sample_column(values)
    if is_speed_channel(info.name, info.unit, sample):
        return True
    if info.unit or not (sample % 1).any() or sample.min() < MIN_UNITLESS_RPM:
        return False
    # Narrow pulses can lie between the parts of `sample`.
    return bool(np.ptp(values[:_PULSE_SEARCH_SAMPLES]) < _MAX_SPEED_VARIATION * sample.min())
