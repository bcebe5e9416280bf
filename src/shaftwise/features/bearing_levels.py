"""The absolute levels that follow a bearing's damage, from first impacts to a worn race."""

import math
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.envelope import compute_envelope
from shaftwise.dsp.framing import frame_signal
from shaftwise.dsp.peaks import estimate_noise_floor
from shaftwise.dsp.phasors import compute_phasors
from shaftwise.dsp.spectrum import Spectrum, compute_amplitude_spectrum
from shaftwise.dsp.windows import HANN_BANDWIDTH_BINS
from shaftwise.features.bearing_evidence import get_display_scale
from shaftwise.features.envelope_bank import MIN_EDGE_ORDERS, select_highest_rms_interval
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.integration import get_conversion_gain

LINE_HARMONICS = np.arange(1, 4)
# Over more revolutions, a rate that slips would wander out of its line.
LEVEL_REVOLUTIONS = 32
# Every defect passes through the load zone within three revolutions.
PEAK_FRAME_REVOLUTIONS = 3
ENVELOPE_POINTS_PER_REV = 256
FLOOR_BLOCK_BINS = 64
# A knock is as broadband as friction, but confined to a few blocks of a record. The next highest
# block stands for the record if the mean high-passed power exceeds its own by the ratio.
TRANSIENT_BLOCK_COUNT, MAX_TRANSIENT_BLOCK_COUNT, MAX_TRANSIENT_POWER_RATIO = 12, 3, 1.5
MIN_TRANSIENT_BLOCK_LENGTH = 8 * FLOOR_BLOCK_BINS
MIN_VELOCITY_LINE_CONTRAST = 3.0


class BandEnvelope(NamedTuple):
    """The envelope of everything above the rotor's orders, in the display unit.

    Attributes:
        impact_peak: The height of the recurring impacts over the envelope's median.
        points: The envelope, decimated to `fs`.
    """

    impact_peak: float
    points: FloatArray
    fs: float


@cached_feature
def compute_band_envelope(features: FeatureSet, channel: str) -> BandEnvelope:
    """Demodulate one channel above the rotor's orders. This needs an established speed."""
    from scipy import fft

    assert features.shaft_hz
    recording = features.steady_recording
    samples = recording.samples[recording.get_channel_index(channel)]
    samples = select_highest_rms_interval(
        samples, max_length=LEVEL_REVOLUTIONS * recording.fs / features.shaft_hz
    )
    samples = samples.astype(np.float32, copy=False)
    envelope = compute_envelope(
        samples,
        fs=recording.fs,
        band_hz=(min(MIN_EDGE_ORDERS * features.shaft_hz, recording.fs / 4), recording.fs / 2),
        point_count=fft.next_fast_len(samples.size // 2 + 1),
    )
    envelope *= get_display_scale(features, channel)[0]
    envelope_fs = envelope.size * recording.fs / samples.size
    frame_length = min(
        round(PEAK_FRAME_REVOLUTIONS * envelope_fs / features.shaft_hz), envelope.size
    )
    peak = np.median(frame_signal(envelope, frame_length).max(axis=1))
    decimation = max(int(envelope_fs / features.shaft_hz / ENVELOPE_POINTS_PER_REV), 1)
    points = frame_signal(envelope, decimation) @ np.full(decimation, 1 / decimation, np.float32)
    median = np.median(points[:: max(points.size // 4096, 1)])
    return BandEnvelope(float(peak - median), points, envelope_fs / decimation)


def measure_envelope_lines(features: FeatureSet, channel: str, order: float) -> float:
    """Return the RSS of the peak amplitudes of an order's first harmonics in the envelope."""
    assert features.shaft_hz
    envelope = compute_band_envelope(features, channel)
    frequencies_hz = order * features.shaft_hz * LINE_HARMONICS
    phasors = compute_phasors(envelope.points, fs=envelope.fs, frequencies=frequencies_hz)
    return float(np.linalg.norm(phasors))


@cached_feature
def measure_floor_rms(
    features: FeatureSet, channel: str, low_hz: float, high_hz: float | None = None
) -> float:
    """Return the RMS of the spectrum's floor within a band, in the display unit."""
    spectrum = _compute_stationary_spectrum(features, channel)
    stop = None if high_hz is None else int(high_hz / spectrum.step)
    amplitudes = spectrum.amplitudes[math.ceil(low_hz / spectrum.step) : stop]
    if amplitudes.size < FLOOR_BLOCK_BINS:
        return 0.0
    floor = estimate_noise_floor(amplitudes, block_bins=FLOOR_BLOCK_BINS)
    # Bins of noise stay below three times their median, and what exceeds that is a tone.
    power = np.square(np.minimum(amplitudes, 3 * floor)).sum() / (2 * HANN_BANDWIDTH_BINS)
    return math.sqrt(power) * get_display_scale(features, channel)[0]


@cached_feature
def _compute_stationary_spectrum(features: FeatureSet, channel: str) -> Spectrum:
    """Return a channel's spectrum, or that of one block if transients would raise its floor."""
    recording = features.recording
    samples = recording.samples[recording.get_channel_index(channel)]
    length = samples.size // TRANSIENT_BLOCK_COUNT
    if length >= MIN_TRANSIENT_BLOCK_LENGTH:
        blocks = frame_signal(samples, length)
        differences = np.diff(blocks)
        powers = np.vecdot(differences, differences)
        index = np.argsort(powers)[-1 - MAX_TRANSIENT_BLOCK_COUNT]
        if powers.mean() > MAX_TRANSIENT_POWER_RATIO * powers[index]:
            return compute_amplitude_spectrum(blocks[index], fs=recording.fs)
    return features.get_spectrum(channel)


def measure_velocity_lines(features: FeatureSet, channel: str, order: float) -> FloatArray | None:
    """Return the RMS velocity in mm/s of an order's first harmonics, or None without a unit.

    A harmonic that is no distinct line, or is not resolved from a shaft harmonic, counts as 0.
    """
    assert features.shaft_hz
    frequencies_hz = order * features.shaft_hz * LINE_HARMONICS
    gains = get_conversion_gain(features.units[channel], "mm/s", frequencies_hz)
    if gains is None:
        return None
    spectrum = features.get_steady_spectrum(channel)
    shaft_offsets_hz = (
        np.abs(order * LINE_HARMONICS - np.rint(order * LINE_HARMONICS)) * features.shaft_hz
    )
    amplitudes = [_measure_line_rms(spectrum, hz) for hz in frequencies_hz]
    return np.where(shaft_offsets_hz > 2.5 * spectrum.step, amplitudes * gains, 0)


def _measure_line_rms(spectrum: Spectrum, frequency_hz: float) -> float:
    center = round(frequency_hz / spectrum.step)
    line = spectrum.amplitudes[max(center - 1, 0) : center + 2]
    neighborhood = spectrum.amplitudes[max(center - 24, 0) : center + 25]
    if line.size < 3 or line.max() < MIN_VELOCITY_LINE_CONTRAST * np.median(neighborhood):
        return 0.0
    return math.sqrt(np.square(line).sum() / (2 * HANN_BANDWIDTH_BINS))
