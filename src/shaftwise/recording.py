"""The recording: uniformly sampled channels and their metadata."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.errors import SignalError, UsageError, require_positive
from shaftwise.units import get_conversion_factor, normalize_unit

MAX_CHANNELS = 1024

type Channel = int | str


class Recording:
    """An immutable waveform of one or more channels.

    Args:
        samples: Shaped (n,) or (channels, n). float32 stays float32, and anything else becomes
            float64.
        fs: The sampling rate in hertz.
        rpm: The shaft speed, if known.
        channels: The channel names. The default is each index: "0", "1" and so on.
        units: One unit for all channels, or one per channel. None means unknown.
        tacho: A pulse signal on the same clock. It is stored separately from the channels.
        pulses_per_rev: The number of tacho pulses per revolution.
        name: The recording's name in messages, usually its file.
        starts_s: Each channel's start time, if they differ.
        copy: False avoids copying `samples`, which the caller must then not modify.

    Raises:
        UsageError: An argument is invalid, or inconsistent with the shape of `samples`.

    >>> recording = Recording([0.0, 1.0, 0.0, -1.0], fs=4, units="m/s²")
    >>> recording.samples.shape, recording.duration_s, recording.units
    ((1, 4), 1.0, ('m/s^2',))
    """

    samples: FloatArray
    fs: float
    rpm: float | None
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    tacho: FloatArray | None
    pulses_per_rev: int
    name: str
    starts_s: tuple[float, ...]
    _tacho_cache: dict[Callable[[Recording], Any], Any]

    def __init__(
        self,
        samples: ArrayLike,
        fs: float | None = None,
        *,
        rpm: float | None = None,
        channels: Sequence[str] | None = None,
        units: str | Sequence[str | None] | None = None,
        tacho: ArrayLike | None = None,
        pulses_per_rev: int = 1,
        name: str = "The recording",
        starts_s: Sequence[float] | None = None,
        copy: bool = True,
    ) -> None:
        array = _to_channel_array(samples, name, copy=copy)
        channel_count, sample_count = array.shape
        if fs is None:
            raise UsageError(f"{name} has no sampling rate. Set `fs`, in hertz.")
        if units is None or isinstance(units, str):
            units = [units] * channel_count
        if isinstance(channels, str):
            channels = [channels]
        pulses = (
            None if tacho is None else _to_channel_array(tacho, f"{name}: the tacho", copy=copy)
        )
        if pulses is not None and pulses.shape != (1, sample_count):
            raise UsageError(f"{name}: `tacho` must be one signal of {sample_count} samples.")
        if require_positive(pulses_per_rev, f"{name}: `pulses_per_rev`") % 1:
            raise UsageError(f"{name}: `pulses_per_rev` must be an integer, got {pulses_per_rev}.")
        self.__dict__.update(
            samples=array,
            fs=require_positive(fs, f"{name}: `fs`"),
            rpm=None if rpm is None else require_positive(rpm, f"{name}: `rpm`"),
            channels=tuple(map(str, range(channel_count) if channels is None else channels)),
            units=tuple(map(normalize_unit, units)),
            tacho=None if pulses is None else pulses[0],
            pulses_per_rev=int(pulses_per_rev),
            name=name,
            starts_s=(0.0,) * channel_count if starts_s is None else tuple(starts_s),
            _tacho_cache={},
        )
        for field in ("channels", "units", "starts_s"):
            if (length := len(getattr(self, field))) != channel_count:
                raise UsageError(
                    f"{name} has {channel_count} channels, but {field} has {length} items."
                )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Recording is immutable. Use .replace({name}=...).")

    def __repr__(self) -> str:
        speed = f", {self.rpm:g} rpm" if self.rpm else ""
        return (
            f"<Recording: channels {', '.join(self.channels)}; "
            f"{self.duration_s:.4g} s at {self.fs:g} Hz{speed}>"
        )

    @property
    def sample_count(self) -> int:
        """The number of samples in each channel."""
        return int(self.samples.shape[1])

    @property
    def duration_s(self) -> float:
        """The length in seconds."""
        return self.sample_count / self.fs

    def replace(self, **changes: Any) -> Recording:
        """Return a copy with some of the constructor's arguments changed.

        Raises:
            UsageError: A keyword is unknown, or a value is invalid.
        """
        arguments = {name: value for name, value in vars(self).items() if name != "_tacho_cache"}
        if unknown := changes.keys() - {*arguments, "copy"}:
            raise UsageError(
                f"replace has no keyword {min(unknown)!r}. Choose from {', '.join(arguments)}."
            )
        recording = Recording(**arguments | changes)
        if changes.keys().isdisjoint(("tacho", "fs", "pulses_per_rev")):
            return recording._copy_with(_tacho_cache=self._tacho_cache)
        return recording

    def memoize[Value](self, function: Callable[[Recording], Value]) -> Value:
        """Return `function(self)`, computed once for all recordings that share this tacho.

        `function` must depend only on `tacho`, `fs` and `pulses_per_rev`.
        """
        if function not in self._tacho_cache:
            self._tacho_cache[function] = function(self)
        return self._tacho_cache[function]

    def get_channel_index(self, channel: Channel) -> int:
        """Return the index of a channel that is given by name, in any letter case, or by index."""
        return find_channel_index(self.channels, channel, name=self.name)

    def pick(self, channels: Channel | Sequence[Channel]) -> Recording:
        """Return a recording of the given channels, in the given order.

        Raises:
            UsageError: `channels` is empty.
            SignalError: A name or index matches no channel, or several.
        """
        requested = [channels] if isinstance(channels, str | int | np.integer) else channels
        if not (rows := [self.get_channel_index(channel) for channel in requested]):
            raise UsageError(f"`channels` is empty. Choose from {', '.join(self.channels)}.")
        return self._copy_with(
            samples=make_read_only(self.samples[rows]),
            channels=tuple(self.channels[row] for row in rows),
            units=tuple(self.units[row] for row in rows),
            starts_s=tuple(self.starts_s[row] for row in rows),
        )

    def crop(self, start_s: float = 0.0, stop_s: float | None = None) -> Recording:
        """Return the segment between two times, without copying the samples.

        Raises:
            UsageError: A time is not finite.
            SignalError: The interval holds no samples.
        """
        if not math.isfinite(start_s + (stop_s or 0)):
            raise UsageError(f"`start_s` and `stop_s` must be finite, got {start_s} and {stop_s}.")
        span = slice(round(start_s * self.fs), None if stop_s is None else round(stop_s * self.fs))
        if start_s < 0 or (stop_s or 0) < 0 or not len(range(self.sample_count)[span]):
            raise SignalError(
                f"{self.name} lasts {self.duration_s:g} s and has no samples from {start_s:g} s to "
                f"{'its end' if stop_s is None else f'{stop_s:g} s'}. Choose an interval within it."
            )
        if len(range(self.sample_count)[span]) == self.sample_count:
            return self
        return self._copy_with(
            samples=self.samples[:, span],
            tacho=None if self.tacho is None else self.tacho[span],
            _tacho_cache={},
        )

    def in_units(self, units: str | Sequence[str | None]) -> Recording:
        """Convert the channels to `units`. A channel without a unit is relabelled, not scaled.

        Args:
            units: One unit for all channels, or one per channel. None keeps a channel's unit.

        Raises:
            UsageError: The numbers of units and of channels differ.
            SignalError: A unit measures another quantity than its channel.
        """
        if isinstance(units, str):
            units = [units] * len(self.channels)
        if len(units) != len(self.channels):
            raise UsageError(
                f"{self.name} has {len(self.channels)} channels, but units has {len(units)} items."
            )
        pairs = list(zip(self.units, map(normalize_unit, units), strict=True))
        factors = [get_conversion_factor(old, new) if old and new else 1.0 for old, new in pairs]
        return self._copy_with(
            samples=make_read_only(
                self.samples * np.array(factors, dtype=self.samples.dtype)[:, None]
            ),
            units=tuple(new or old for old, new in pairs),
        )

    def require_usable(self, *, min_samples: int = 2) -> None:
        """Raise `SignalError` if the recording is too short, or a channel is flat or not finite."""
        if self.sample_count < min_samples:
            raise SignalError(
                f"{self.name} is too short: {self.sample_count} samples "
                f"({self.duration_s:.3g} s), where {min_samples} ({min_samples / self.fs:.3g} s) "
                "are needed. Record for longer."
            )
        lows, highs = self.samples.min(axis=1).tolist(), self.samples.max(axis=1).tolist()
        for channel, low, high in zip(self.channels, lows, highs, strict=True):
            if not math.isfinite(high - low):
                raise SignalError(
                    f"{self.name} holds NaN or infinite values in channel {channel}. "
                    "Export it again, or select a valid interval with `start_s` and `stop_s`."
                )
            if low == high:
                raise SignalError(
                    f"{self.name} is flat in channel {channel}: every sample is {low:g}. "
                    "Check the sensor and its cable, or choose other channels with `channels`."
                )

    def _copy_with(self, **validated_fields: Any) -> Recording:
        recording = object.__new__(Recording)
        recording.__dict__.update(self.__dict__, **validated_fields)
        return recording


def require_recording(recording: object, parameter: str = "recording") -> None:
    """Raise `UsageError` unless the argument is a `Recording`."""
    if not isinstance(recording, Recording):
        raise UsageError(
            f"{parameter} must be a Recording, got {type(recording).__name__}. "
            "Create one with sw.read(path) or sw.Recording(samples, fs)."
        )


def find_channel_index(names: Sequence[str], channel: Channel, *, name: str) -> int:
    """Return a channel's index in `names`. A matching name takes precedence over an index.

    Raises:
        SignalError: No channel matches, or several do. The message calls the recording `name`.
    """
    if isinstance(channel, str):
        requested = channel.strip()
        matches = [i for i, known in enumerate(names) if known == requested] or [
            i for i, known in enumerate(names) if known.strip().casefold() == requested.casefold()
        ]
        if len(matches) > 1:
            raise SignalError(
                f"{name} has {len(matches)} channels called {requested}. "
                f"Choose one by its index: {', '.join(map(str, matches))}."
            )
        if matches:
            return matches[0]
    if str(channel).strip().isdecimal() and int(channel) < len(names):
        return int(channel)
    raise SignalError(
        f"{name} has no channel {channel}. Choose from {', '.join(names)}, "
        "by name or by index from 0."
    )


def _to_channel_array(samples: ArrayLike, name: str, *, copy: bool) -> FloatArray:
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise UsageError(
            f"{name} has channels of different lengths. Truncate them to one length."
        ) from error
    if array.dtype.kind not in "fiub":
        raise UsageError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.ndim not in (1, 2) or array.size == 0:
        raise UsageError(f"{name} has shape {array.shape}. Pass samples as (n,) or (channels, n).")
    if array.ndim == 2 and len(array) > min(array.shape[1], MAX_CHANNELS):
        raise UsageError(
            f"{name} has shape {array.shape}, which would be {len(array)} channels. "
            f"Pass samples as (channels, n), with at most {MAX_CHANNELS} channels."
        )
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    return make_read_only(np.array(array, dtype=dtype, order="C", ndmin=2, copy=copy or None))
