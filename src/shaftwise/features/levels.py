"""The overall levels of each channel, in its own unit and in the standards' quantities."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic, format_diagnostics
from shaftwise.dsp.framing import frame_signal
from shaftwise.dsp.peaks import MIN_PEAK_CONTRAST, estimate_noise_floor
from shaftwise.dsp.spectrum import Spectrum, compute_spectrogram
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.integration import count_integrations, get_conversion_gain
from shaftwise.features.parameters import CHANGE_THRESHOLDS
from shaftwise.features.validation import SKI_SLOPE, average_blocks
from shaftwise.machine.zones import PARAMETERS, get_casing_band_hz
from shaftwise.results import Row
from shaftwise.units import CASING_QUANTITIES, RMS, format_unit, get_conversion_factor, get_quantity

# A Hann window leaks the mean and any drift into the bins below this one.
FIRST_USABLE_BIN = 2.5
# A line on a band's edge spreads this many bins beyond it. At 600 rpm that line is 1x.
LINE_HALF_WIDTH_BINS = 1.5
# The shaft's peak-to-peak is measured over this many revolutions at a time, less the linear
# movement of the centreline, and without this fraction of outliers on each side.
SHAFT_FRAME_REVOLUTIONS = 32
SHAFT_OUTLIER_FRACTION = 0.001
# A transient is sought in frames of this length, or of four periods of the band's lower edge.
TRANSIENT_FRAME_S = 1.0
# The main lobe of a Hann window ends before this many bins from its line.
LINE_CLEARANCE_BINS = 3


class Transient(NamedTuple):
    """The frame with the highest velocity, where that far exceeds the rest of the recording."""

    velocity_rms_mm_s: float
    duration_s: float


class VelocityLine(NamedTuple):
    """A spectral line, as a velocity."""

    hz: float
    velocity_rms_mm_s: float


@dataclass(frozen=True)
class Levels:
    """One channel's overall levels. All are None for a channel that is not used.

    Attributes:
        channel: The channel's name.
        unit: The unit of `rms`, `peak` and `peak_to_peak`, which are taken about the mean.
        kurtosis: 3 for noise, 1.5 for a sine, and more for impacts.
        velocity_rms_mm_s: A casing's velocity within `band_hz`, or that of its transient.
        displacement_rms_um: A casing's displacement within `band_hz`.
        shaft_peak_to_peak_um: A proximity probe's displacement.
        band_hz: The standard's band, widened to include 1x and narrowed to what was measured.
        zone: The worst severity zone, A to D, where a standard applies.
        diagnostics: What is wrong with the channel's samples.
    """

    channel: str
    unit: str | None
    rms: float | None = None
    peak: float | None = None
    peak_to_peak: float | None = None
    crest_factor: float | None = None
    kurtosis: float | None = None
    velocity_rms_mm_s: float | None = None
    displacement_rms_um: float | None = None
    shaft_peak_to_peak_um: float | None = None
    band_hz: tuple[float, float] | None = None
    zone: str | None = None
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def problems(self) -> tuple[str, ...]:
        """The text of `diagnostics`."""
        return format_diagnostics(self.diagnostics)

    def to_dict(self) -> Row:
        """Return the levels as plain values."""
        values = {name: value for name, value in vars(self).items() if name != "diagnostics"}
        return values | {"problems": self.problems}

    def __str__(self) -> str:
        if self.rms is None:
            return " ".join(self.problems)
        unit = f" {format_unit(self.unit)}" if self.unit else ""
        velocity = self.velocity_rms_mm_s
        velocity_text = f", velocity {velocity:.3g} mm/s RMS" if velocity else ""
        return (
            f"Channel {self.channel}: {self.rms:.3g}{unit} RMS, {self.peak:.3g} peak, "
            f"{self.peak_to_peak:.3g} peak-to-peak, crest factor {self.crest_factor:.1f}, "
            f"kurtosis {self.kurtosis:.1f}{velocity_text}."
        )


@cached_feature
def compute_levels(features: FeatureSet) -> tuple[Levels, ...]:
    """Compute the levels of every channel, without zones."""
    return tuple(compute_channel_levels(features, channel) for channel in features.units)


@cached_feature
def compute_channel_levels(features: FeatureSet, channel: str) -> Levels:
    """Compute the levels of one channel, without its zone."""
    unit, quality, recording = (
        features.units[channel],
        features.quality[channel],
        features.recording,
    )
    diagnostics = tuple(item for item in features.validation.diagnostics if item.channel == channel)
    if channel not in recording.channels:
        return Levels(channel, unit, diagnostics=diagnostics)
    samples = recording.samples[recording.channels.index(channel)]
    peak = max(quality.maximum - quality.mean, quality.mean - quality.minimum)
    squares = np.square((samples - quality.mean) / quality.ac_rms)
    velocity = compute_band_rms(features, channel, "mm/s") if features.is_trusted else None
    return Levels(
        channel,
        unit,
        rms=quality.ac_rms,
        peak=peak,
        peak_to_peak=quality.maximum - quality.minimum,
        crest_factor=peak / quality.ac_rms,
        kurtosis=float(np.square(squares, out=squares).mean()),
        velocity_rms_mm_s=velocity,
        displacement_rms_um=velocity and compute_band_rms(features, channel, "um"),
        shaft_peak_to_peak_um=_compute_shaft_peak_to_peak(features, samples, unit),
        band_hz=None if velocity is None else get_measured_band_hz(features),
        diagnostics=diagnostics,
    )


def get_measured_band_hz(features: FeatureSet) -> tuple[float, float]:
    """Return the casing band, widened to include 1x and limited to what the spectrum resolves."""
    low_hz, high_hz = get_casing_band_hz(features.rpm)
    if features.rpm:
        low_hz, high_hz = min(low_hz, features.rpm / 60), max(high_hz, 1.05 * features.rpm / 60)
    first_usable_hz = (FIRST_USABLE_BIN + LINE_HALF_WIDTH_BINS) * features.spectrum.step
    return max(low_hz, first_usable_hz), min(high_hz, features.recording.fs / 2)


def compute_band_spectrum(features: FeatureSet, channel: str, unit: str) -> Spectrum | None:
    """Compute a channel's peak amplitudes in `unit`, set to zero outside the measured band.

    Returns:
        None if the channel's unit cannot be integrated to `unit`, or the band is empty.
    """
    low_hz, high_hz = get_measured_band_hz(features)
    spectrum = features.get_spectrum(channel)
    amplitudes = spectrum.amplitudes[: int(high_hz / spectrum.step) + 1]
    frequencies_hz = spectrum.step * np.arange(len(amplitudes))
    gain = get_conversion_gain(features.units[channel], unit, frequencies_hz)
    if gain is None or low_hz >= high_hz:
        return None
    is_included = frequencies_hz >= low_hz - LINE_HALF_WIDTH_BINS * spectrum.step
    if count_integrations(features.units[channel], unit) == 2:
        # Integrated twice, an accelerometer's own noise would exceed the displacement limits.
        is_included &= amplitudes > MIN_PEAK_CONTRAST * estimate_noise_floor(amplitudes)
    return Spectrum(amplitudes * gain * is_included, spectrum.step)


@cached_feature
def compute_band_rms(features: FeatureSet, channel: str, unit: str) -> float | None:
    """Compute the RMS of `compute_band_spectrum` in `unit`, for a valid casing channel.

    A velocity is that of the channel's transient, if it has one.
    """
    is_casing = get_quantity(features.units[channel]) in CASING_QUANTITIES
    if not is_casing or channel in features.validation.get_channels(SKI_SLOPE.code):
        return None
    if (spectrum := compute_band_spectrum(features, channel, unit)) is None:
        return None
    rms = float(spectrum.compute_rms())
    if get_quantity(unit) == "velocity" and (transient := find_transient(features, channel)):
        return max(rms, transient.velocity_rms_mm_s * get_conversion_factor("mm/s", unit))
    return rms


@cached_feature
def find_transient(features: FeatureSet, channel: str) -> Transient | None:
    """Find a short rise of a casing's velocity, which the whole recording's RMS averages away."""
    recording, (low_hz, high_hz) = features.recording, get_measured_band_hz(features)
    frame_s = max(TRANSIENT_FRAME_S, (FIRST_USABLE_BIN + LINE_HALF_WIDTH_BINS) / low_hz)
    if recording.duration_s < 2 * frame_s or low_hz >= high_hz:
        return None
    # Block means are differences of the integral, so what they alias keeps its own velocity.
    block_length = max(int(recording.fs / (4 * high_hz)), 1)
    samples = average_blocks(recording.samples[recording.channels.index(channel)], block_length)
    fs = recording.fs / block_length
    frame_length = next_fast_len(round(frame_s * fs), real=True)
    frames = compute_spectrogram(
        samples, fs=fs, frame_length=frame_length, hop=max(frame_length // 3, 1), max_hz=high_hz
    )
    if (gain := get_conversion_gain(features.units[channel], "mm/s", frames.frequencies)) is None:
        return None
    velocities = Spectrum(frames.amplitudes * gain, frames.step)
    edge_hz = low_hz - LINE_HALF_WIDTH_BINS * frames.step
    levels, levels_below = velocities.compute_rms(edge_hz), velocities.compute_rms(0, edge_hz)
    # A step in the sensor's bias has most of its velocity below the band.
    highest = float(levels[levels > levels_below].max(initial=0))
    # Two lines that beat reach at most 1.41 times their RMS.
    if highest <= CHANGE_THRESHOLDS.min_level_factor * math.sqrt(np.mean(levels**2)):
        return None
    return Transient(highest, frame_s)


def find_line_outside_band(
    features: FeatureSet, channel: str, *, min_velocity_mm_s: float
) -> VelocityLine | None:
    """Find a casing's highest line outside the measured band, from `min_velocity_mm_s` RMS."""
    spectrum, unit = features.get_spectrum(channel), features.units[channel]
    gain = get_conversion_gain(unit, "mm/s", spectrum.frequencies)
    # Between two bins, a line's highest bin still exceeds its RMS.
    if gain is None or (gain * spectrum.amplitudes).max() < min_velocity_mm_s:
        return None
    low_hz, high_hz = get_measured_band_hz(features)
    lowest_hz = max(PARAMETERS.slow_band_hz[0], (LINE_CLEARANCE_BINS + 1) * spectrum.step)
    peaks, lines = spectrum.find_peaks(), []
    for hz, amplitude in zip(peaks.frequencies.tolist(), peaks.amplitudes.tolist(), strict=True):
        if hz < lowest_hz or low_hz - spectrum.step <= hz <= high_hz:
            continue
        index = round(hz / spectrum.step)
        # A ripple on a sensor's drift exceeds the floor too, but not the slope below it.
        is_resolved = amplitude > 2 * spectrum.amplitudes[index - LINE_CLEARANCE_BINS]
        velocity = amplitude * RMS.peak_factor * float(np.interp(hz, spectrum.frequencies, gain))
        if is_resolved and velocity >= min_velocity_mm_s:
            lines.append(VelocityLine(hz, velocity))
    return max(lines, key=lambda line: line.velocity_rms_mm_s, default=None)


def _compute_shaft_peak_to_peak(
    features: FeatureSet, samples: FloatArray, unit: str | None
) -> float | None:
    if unit is None or get_quantity(unit) != "displacement":
        return None
    frame_length = len(samples)
    if features.rpm:
        frame_s = SHAFT_FRAME_REVOLUTIONS * 60 / features.rpm
        frame_length = min(math.ceil(frame_s * features.recording.fs), frame_length)
    frames = frame_signal(samples, frame_length, count=math.ceil(len(samples) / frame_length))
    ramp = np.linspace(-1, 1, frame_length, dtype=frames.dtype)
    detrended = frames - np.outer(frames @ ramp / (ramp @ ramp), ramp)
    low, high = np.quantile(
        [frames, detrended], [SHAFT_OUTLIER_FRACTION, 1 - SHAFT_OUTLIER_FRACTION], axis=-1
    )
    # A line fitted to a few periods of a sine would add to its range, so the smaller one counts.
    return float((high - low).min(axis=0).max()) * get_conversion_factor(unit, "um")
