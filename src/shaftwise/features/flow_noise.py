"""Broadband noise, as collapsing vapour bubbles make it, and how it fluctuates."""

import math
from typing import NamedTuple

import numpy as np

from shaftwise.dsp.envelope import compute_envelope
from shaftwise.dsp.peaks import estimate_noise_floor
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.dsp.windows import HANN_BANDWIDTH_BINS
from shaftwise.features.feature_set import FeatureSet, cached_feature

LOW_EDGE_HZ, SPLIT_HZ, MAX_HZ = 500.0, 2000.0, 20_000.0
PASSBAND_FRACTION = 0.42
# The median of a Rayleigh amplitude is this fraction of its RMS.
RAYLEIGH_MEDIAN = math.sqrt(math.log(2))
ENVELOPE_RATE_HZ = 2000.0


class FlowNoise(NamedTuple):
    """The noise floor of one channel, with its lines left out.

    Attributes:
        band_hz: The band that was measured.
        rms: The floor's RMS in that band, in the channel's unit.
        low_density_ratio: Its mean amplitude density below `SPLIT_HZ` over that of the band.
    """

    band_hz: tuple[float, float]
    rms: float
    low_density_ratio: float


class NoiseFluctuation(NamedTuple):
    """How the level of the noise varies in time.

    Attributes:
        variation: The standard deviation over the mean of the RMS of each revolution.
        periodic_fraction: The part of the envelope's variance that lies in discrete lines.
    """

    variation: float
    periodic_fraction: float


@cached_feature
def measure_flow_noise(features: FeatureSet, channel: str) -> FlowNoise | None:
    """Measure the noise floor above 500 Hz, or return None if the band ends below 2 kHz."""
    high_hz = min(PASSBAND_FRACTION * features.recording.fs, MAX_HZ)
    if high_hz < SPLIT_HZ:
        return None
    spectrum = features.get_spectrum(channel)
    start, split, stop = (round(hz / spectrum.step) for hz in (LOW_EDGE_HZ, SPLIT_HZ, high_hz))
    if split - start < 8:
        return None
    powers = np.square(estimate_noise_floor(spectrum.amplitudes[start:stop]))
    # Averaging frames moves the median from that of a Rayleigh amplitude toward the RMS.
    frame_count = max(2 * features.recording.duration_s * spectrum.step - 1, 1)
    median_factor = RAYLEIGH_MEDIAN ** (1 / frame_count)
    rms = math.sqrt(powers.sum() / (2 * HANN_BANDWIDTH_BINS)) / median_factor
    return FlowNoise(
        (LOW_EDGE_HZ, high_hz), rms, math.sqrt(powers[: split - start].mean() / powers.mean())
    )


def measure_noise_fluctuation(
    features: FeatureSet, channel: str, band_hz: tuple[float, float], *, shaft_hz: float
) -> NoiseFluctuation:
    """Measure the fluctuation of the envelope in `band_hz`, apart from shaft harmonics."""
    from scipy import fft

    recording = features.steady_recording
    point_count = fft.next_fast_len(math.ceil(ENVELOPE_RATE_HZ * recording.duration_s))
    samples = recording.samples[recording.channels.index(channel)]
    envelope = compute_envelope(samples, fs=recording.fs, band_hz=band_hz, point_count=point_count)
    rate_hz = point_count / recording.duration_s
    length = min(max(round(rate_hz / shaft_hz), 1), point_count // 2)
    levels = np.sqrt(
        np.square(envelope[: point_count // length * length]).reshape(-1, length).mean(axis=1)
    )
    spectrum = compute_amplitude_spectrum(envelope, fs=rate_hz)
    peaks = spectrum.find_peaks()
    # Vane pass modulates cavitation too, so only lines off the shaft's harmonics count.
    orders = peaks.frequencies / shaft_hz
    is_periodic = (orders > 1) & (np.abs(orders - np.rint(orders)) > 0.005 * orders)
    line_power = np.square(peaks.amplitudes[is_periodic]).sum() / 2
    total_power = spectrum.compute_rms() ** 2
    return NoiseFluctuation(float(levels.std() / levels.mean()), float(line_power / total_power))
