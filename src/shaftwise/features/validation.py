"""Which channels of a recording can be trusted."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.dsp.quality import ChannelQuality, measure_quality
from shaftwise.dsp.spectrum import Spectrum, compute_frame_amplitudes
from shaftwise.features.integration import get_conversion_gain
from shaftwise.features.parameters import QUALITY_THRESHOLDS
from shaftwise.machine.zones import get_casing_band_hz
from shaftwise.recording import Recording
from shaftwise.units import CASING_QUANTITIES, get_quantity

FLAT_CHANNEL = Message(
    "flat_channel",
    "Channel {channel} is flat: every sample is {value:zg}. Check the sensor and its cable, or "
    "select the other channels with `channels`.",
    "bad_data",
)
NON_FINITE_CHANNEL = Message(
    "non_finite_channel",
    "Channel {channel} is NaN or infinite in {percent:.2g}% of its samples, and is not used.",
    "bad_data",
)
DROPOUTS = Message(
    "dropouts",
    "Channel {channel} has dropouts in {percent:.2g}% of its samples, and is not used.",
    "bad_data",
)
MINOR_DROPOUTS = Message(
    "minor_dropouts", "Channel {channel} has dropouts in {percent:.2g}% of its samples."
)
PULSE_CHANNEL = Message(
    "pulse_channel",
    "Channel {channel} holds pulses or is saturated, and is not used. If it is a tacho, set "
    "`tacho`.",
    "bad_data",
)
CLIPPING = Message(
    "clipping",
    "Channel {channel} is clipped in {percent:.2g}% of its samples, so its levels are lower "
    "bounds. Repeat the measurement with a larger input range.",
    "bad_data",
)
MINOR_CLIPPING = Message(
    "minor_clipping", "Channel {channel} is clipped in {percent:.2g}% of its samples."
)
SENSOR_SETTLING = Message(
    "sensor_settling",
    "Channel {channel} drifts as a sensor does that is settling or overloaded, and is not used. "
    "Wait for the sensor to settle, and repeat the measurement.",
    "bad_data",
)
SKI_SLOPE = Message(
    "ski_slope",
    "The spectrum of channel {channel} rises steeply towards 0 Hz, as that of a settling or "
    "overloaded sensor does, so its velocity was not assessed. Repeat the measurement.",
    "bad_data",
)
# These spoil the low-frequency spectrum, but leave the overall level and the impacts.
DISTORTION_CODES = (CLIPPING.code, SKI_SLOPE.code)

DRIFT_BLOCK_COUNT = 8
# Drift is averaged over whole revolutions. This speed is assumed where none is stated.
SLOWEST_RPM = 60.0


@dataclass(frozen=True)
class Validation:
    """The result of `validate_recording`.

    Attributes:
        recording: The channels that can be trusted, or None if there are none. A distorted channel
            is kept, because a severe fault may be what overloads the sensor.
        quality: The measurements of every channel, by name.
        diagnostics: What is wrong with each channel.
    """

    recording: Recording | None
    quality: Mapping[str, ChannelQuality]
    diagnostics: tuple[Diagnostic, ...]

    def get_channels(self, *codes: str) -> set[str | None]:
        """Return the channels that have a diagnostic with one of `codes`."""
        return {item.channel for item in self.diagnostics if item.code in codes}


def validate_recording(recording: Recording) -> Validation:
    """Check each channel for flat, missing, clipped and drifting samples.

    Duplicate channel names get their index appended.
    """
    if len(set(recording.channels)) < len(recording.channels):
        names = [f"{name} ({index})" for index, name in enumerate(recording.channels)]
        recording = recording.replace(channels=names, copy=False)
    quality = dict(zip(recording.channels, map(measure_quality, recording.samples), strict=True))
    diagnostics = tuple(
        diagnostic
        for index, channel in enumerate(recording.channels)
        for diagnostic in _check_channel(recording, index, quality[channel])
    )
    rejected = {
        item.channel for item in diagnostics if item.impact and item.code not in DISTORTION_CODES
    }
    if not rejected:
        return Validation(recording, quality, diagnostics)
    trusted = [channel for channel in recording.channels if channel not in rejected]
    return Validation(recording.pick(trusted) if trusted else None, quality, diagnostics)


def _check_channel(
    recording: Recording, index: int, quality: ChannelQuality
) -> Iterator[Diagnostic]:
    channel = recording.channels[index]
    if quality.non_finite_count:
        yield NON_FINITE_CHANNEL(channel=channel, percent=100 * quality.non_finite_fraction)
    elif quality.is_flat:
        yield FLAT_CHANNEL(channel=channel, value=quality.minimum)
    elif quality.clipped_fraction > QUALITY_THRESHOLDS.min_pulse_fraction:
        yield PULSE_CHANNEL(channel=channel)
    elif quality.dropout_fraction > QUALITY_THRESHOLDS.max_dropout_fraction:
        yield DROPOUTS(channel=channel, percent=100 * quality.dropout_fraction)
    elif _is_settling(recording, index, quality):
        yield SENSOR_SETTLING(channel=channel)
    else:
        if _measure_drift_velocity(recording, index) > QUALITY_THRESHOLDS.max_drift_velocity_mm_s:
            yield SKI_SLOPE(channel=channel)
        if quality.dropout_count:
            yield MINOR_DROPOUTS(channel=channel, percent=100 * quality.dropout_fraction)
        # A cylinder's pressure dwells at its suction and discharge values.
        if quality.clipped_count and get_quantity(recording.units[index]) != "pressure":
            is_heavy = quality.clipped_fraction > QUALITY_THRESHOLDS.max_clipped_fraction
            message = CLIPPING if is_heavy else MINOR_CLIPPING
            yield message(channel=channel, percent=100 * quality.clipped_fraction)


def _is_settling(recording: Recording, index: int, quality: ChannelQuality) -> bool:
    """Detect drift in a casing sensor. A probe's mean is the shaft's position, and may move."""
    unit, samples = recording.units[index], recording.samples[index]
    if get_quantity(unit) not in CASING_QUANTITIES:
        return False
    revolution_length = recording.fs * 60 / (recording.rpm or SLOWEST_RPM)
    block_revolutions = math.ceil(len(samples) / DRIFT_BLOCK_COUNT / revolution_length)
    block_means = average_blocks(samples, round(max(block_revolutions, 2) * revolution_length))
    drift_variance = float(block_means.var()) if len(block_means) > 1 else 0.0
    vibration_variance = quality.ac_rms**2 - drift_variance
    return drift_variance > QUALITY_THRESHOLDS.max_drift_ratio**2 * vibration_variance


def _measure_drift_velocity(recording: Recording, index: int) -> float:
    """Return the velocity, in mm/s RMS, that a "ski slope" adds to the casing band.

    A ski slope is a continuum that is highest near 0 Hz and falls through the band's lower edge.
    """
    samples, unit, fs = recording.samples[index], recording.units[index], recording.fs
    if get_quantity(unit) not in CASING_QUANTITIES:
        return 0.0
    low_hz = get_casing_band_hz(recording.rpm)[0]
    block_length = max(int(fs / (32 * low_hz)), 1)
    decimated = average_blocks(samples, block_length)
    step_hz = fs / block_length / max(len(decimated), 1)
    edge_bin = round(low_hz / step_hz)
    if not 4 <= edge_bin <= len(decimated) // 8:
        return 0.0
    amplitudes = compute_frame_amplitudes(decimated)
    below, first_octave, second_octave = (
        float(np.median(amplitudes[start:stop]))
        for start, stop in ((1, edge_bin), (edge_bin, 2 * edge_bin), (2 * edge_bin, 4 * edge_bin))
    )
    # A step's spectrum halves in each octave; a sensor's own 1/f noise falls by only 1.4.
    if not below > 1.5 * first_octave > 1.5**2 * second_octave:
        return 0.0
    frequencies_hz = step_hz * np.arange(4 * edge_bin)
    gain = get_conversion_gain(unit, "mm/s", frequencies_hz)
    assert gain is not None  # The quantity was checked above.
    # Lines of the machine rise above the slope, and are capped at its level.
    continuum = np.minimum(amplitudes[: 4 * edge_bin], 2 * first_octave)
    return float(Spectrum(continuum * gain, step_hz).compute_rms(low_hz))


def average_blocks(samples: FloatArray, block_length: int) -> FloatArray:
    """Return the mean of each complete block of `block_length` samples."""
    block_length = max(block_length, 1)
    block_count = len(samples) // block_length
    blocks = samples[: block_count * block_length].reshape(block_count, block_length)
    return blocks @ np.full(block_length, 1 / block_length, samples.dtype)
