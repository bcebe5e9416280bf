"""The lazily computed features of one recording, which the rules read."""

import functools
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, Concatenate

import numpy as np

from shaftwise.dsp.quality import ChannelQuality
from shaftwise.dsp.spectrum import Spectrum, compute_amplitude_spectrum
from shaftwise.features.gaps import MIN_SAMPLE_COUNT
from shaftwise.features.validation import validate_recording
from shaftwise.machine.description import Machine
from shaftwise.recording import Recording
from shaftwise.speed.resolution import resample_to_constant_speed, resolve_speed
from shaftwise.speed.result import ShaftSpeed
from shaftwise.units import get_quantity

# This resolves a bearing's 3.05x from the shaft's 3x, and tolerates slight speed variation.
BINS_PER_ORDER = 64
MAX_BIN_WIDTH_HZ = 1.0


class FeatureSet:
    """One recording, its machine and its baseline. Each feature is computed on first use.

    Further features are functions that are decorated with `cached_feature`.

    Attributes:
        recording: The trusted channels. If there are none, those that are finite and not flat.
        validation: The data quality of every channel, including the rejected ones.
        units: The unit of every channel, by name, including the rejected ones.
        machine: What is known of the machine.
        baseline: The features of a healthy recording with the same channels and units.

    Raises:
        SignalError: The recording is too short, or every channel is flat or not finite.
    """

    def __init__(
        self, recording: Recording, machine: Machine, baseline: FeatureSet | None = None
    ) -> None:
        self.validation = validate_recording(recording)
        self.units = dict(zip(self.quality, recording.units, strict=True))
        self.recording = self.validation.recording or self._select_measurable_channels(recording)
        if self.recording.sample_count < MIN_SAMPLE_COUNT:
            self.recording.require_usable(min_samples=MIN_SAMPLE_COUNT)
        self.machine = machine
        self.baseline = baseline
        self._cache: dict[Hashable, Any] = {}

    @property
    def is_trusted(self) -> bool:
        """Whether any channel passed validation."""
        return self.validation.recording is not None

    @property
    def quality(self) -> Mapping[str, ChannelQuality]:
        """The data quality of every channel, by name."""
        return self.validation.quality

    @cached_property
    def vibration_channels(self) -> list[str]:
        """The channels of `recording`, without pressure or force beside a vibration sensor."""
        quantities = {name: get_quantity(self.units[name]) for name in self.recording.channels}
        channels = [name for name in quantities if quantities[name] not in ("pressure", "force")]
        return channels or list(quantities)

    @cached_property
    def speed(self) -> ShaftSpeed:
        """The shaft speed, from the tacho or from the stated value and the signal."""
        other_orders = [
            source.order
            for source in self.machine.get_forcing_frequencies(60)
            if source.kind in ("shaft", "belt") and source.order != 1
        ]
        return resolve_speed(
            self.recording,
            line_hz=self.machine.line_hz,
            is_reciprocating=self.machine.is_reciprocating,
            other_orders=other_orders,
        )

    @cached_property
    def shaft_hz(self) -> float | None:
        """The reference frequency of the orders, or None if the speed is not established."""
        return self.speed.shaft_hz

    @cached_property
    def rpm(self) -> float | None:
        """The established speed, or else the stated one."""
        return 60 * self.shaft_hz if self.shaft_hz else self.recording.rpm

    @property
    def revolution_count(self) -> float:
        """The recording's length in revolutions, or 0 without an established speed."""
        return self.recording.duration_s * (self.shaft_hz or 0.0)

    @cached_property
    def steady_recording(self) -> Recording:
        """`recording`, resampled to its mean speed if the speed varies."""
        if not self.shaft_hz:
            return self.recording
        return resample_to_constant_speed(self.recording, self.speed)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The peak amplitudes of `recording` against hertz, shaped (channels, bins)."""
        return self._compute_spectrum(self.recording)

    @cached_property
    def steady_spectrum(self) -> Spectrum:
        """The peak amplitudes of `steady_recording` against hertz."""
        if self.steady_recording is self.recording:
            return self.spectrum
        return self._compute_spectrum(self.steady_recording)

    @cached_property
    def order_spectrum(self) -> Spectrum | None:
        """`steady_spectrum` against order, or None without an established speed."""
        if not self.shaft_hz:
            return None
        return Spectrum(self.steady_spectrum.amplitudes, self.steady_spectrum.step / self.shaft_hz)

    def get_spectrum(self, channel: str) -> Spectrum:
        """Return one channel of `spectrum`."""
        return self._select_channel(self.spectrum, channel)

    def get_steady_spectrum(self, channel: str) -> Spectrum:
        """Return one channel of `steady_spectrum`."""
        return self._select_channel(self.steady_spectrum, channel)

    def _select_channel(self, spectrum: Spectrum, channel: str) -> Spectrum:
        return Spectrum(spectrum.amplitudes[self.recording.channels.index(channel)], spectrum.step)

    def _compute_spectrum(self, recording: Recording) -> Spectrum:
        resolution_hz = MAX_BIN_WIDTH_HZ
        if self.rpm:
            resolution_hz = min(self.rpm / 60 / BINS_PER_ORDER, MAX_BIN_WIDTH_HZ)
        samples = recording.samples
        if samples.dtype != np.float32:
            # Single precision halves the time. Without the mean, it still spans 140 dB.
            samples = (samples - samples.mean(axis=1, keepdims=True)).astype(np.float32)
        return compute_amplitude_spectrum(samples, fs=recording.fs, resolution_hz=resolution_hz)

    def _select_measurable_channels(self, recording: Recording) -> Recording:
        indices = [
            index
            for index, quality in enumerate(self.quality.values())
            if not (quality.non_finite_count or quality.is_flat)
        ]
        if not indices:
            recording.require_usable(min_samples=MIN_SAMPLE_COUNT)
        return recording.replace(channels=list(self.quality), copy=False).pick(indices)


def cached_feature[**Arguments, Value](
    function: Callable[Concatenate[FeatureSet, Arguments], Value],
) -> Callable[Concatenate[FeatureSet, Arguments], Value]:
    """Memoise a function of a feature set and hashable arguments, on that feature set."""
    name = f"{function.__module__}.{function.__qualname__}"

    @functools.wraps(function)
    def get_feature(
        features: FeatureSet, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        key = (name, args, *kwargs.items())
        if key not in features._cache:
            features._cache[key] = function(features, *args, **kwargs)
        return features._cache[key]

    return get_feature
