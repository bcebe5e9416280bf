"""Per-revolution measures of one displacement channel, from the phase of its 1x."""

import math
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.dsp.angular import choose_samples_per_rev, resample_angular
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.dsp.windows import taper_edges
from shaftwise.rotor.conventions import USABLE_RATE_FRACTION

MIN_REVOLUTIONS, MIN_SAMPLES_PER_REV = 6, 3
MAX_ORDER = 24
# A binomial filter over five revolutions follows a drifting speed and rejects a whirl near 0.5x.
SMOOTHING_KERNEL = np.array([1, 4, 6, 4, 1]) / 16
MIN_1X_POWER_FRACTION = 0.01
# The half-width of a harmonic in orders. Anything below this order is drift.
HARMONIC_HALF_WIDTH = 0.05
MAX_SUBSYNCHRONOUS_ORDER = 0.9
# The power of noise exceeds this multiple of its mean in one bin of 3,000.
NOISE_POWER_FACTOR = 8.0
# Unbalance and misalignment end at 4x. A short, large burst above this order is a corner.
MIN_BURST_ORDER, MIN_RESOLVED_ORDER = 4.5, 7.5
# A burst exceeds this multiple of the envelope's median (two steady tones reach 1.41), and this
# fraction of the velocity's amplitude.
MIN_BURST_CONTRAST, MIN_BURST_FRACTION = 2.0, 0.12
MIN_BURST_SPACING_REVS, BURST_HYSTERESIS = 0.08, 0.6
# With fewer distinct values, the steps are those of a square wave and not of quantisation.
MIN_QUANTIZATION_LEVELS, QUANTIZATION_SAMPLE_COUNT = 4, 1 << 17


class OrbitMeasures(NamedTuple):
    """How a shaft's vibration repeats. Each share is a fraction of the power above white noise.

    Attributes:
        orbit_stability: The share that is equal in every revolution: 1 for a steady orbit.
        size_wander: The standard deviation of the 1x amplitude divided by its mean.
        sudden_changes_per_rev: The number of corners, such as an impact makes. None with under
            16 samples per revolution.
        harmonic_share: The share at the integer orders from 2x to 24x.
        subsynchronous_share: The share below 0.9x.
    """

    orbit_stability: float
    size_wander: float
    sudden_changes_per_rev: float | None
    harmonic_share: float
    subsynchronous_share: float


class Revolutions(NamedTuple):
    """A signal at equal steps of shaft angle.

    Attributes:
        samples: Of shape (revolution_count, samples_per_rev).
        amplitudes_1x: Half the peak amplitude of 1x in each revolution.
        max_order: The highest order that `samples` represents.
        quantization_step: The step between the recorded values, or 0 if they are continuous.
    """

    samples: FloatArray
    amplitudes_1x: FloatArray
    max_order: float
    quantization_step: float

    def compute_mean(self) -> FloatArray:
        """Return the mean revolution."""
        return self.samples.mean(axis=0)

    def compute_measures(self) -> OrbitMeasures | None:
        """Return the measures, or None if 1x was too small to track."""
        from scipy import fft

        count = len(self.samples)
        bins = fft.rfft(self.samples.ravel(), norm="forward")[: int(self.max_order * count) + 1]
        orders, power = np.arange(len(bins)) / count, np.square(np.abs(bins))
        is_harmonic = np.abs(orders - orders.round()) <= HARMONIC_HALF_WIDTH
        noise_power = np.median(power[(orders > self.max_order / 2) & ~is_harmonic]) / math.log(2)
        signal_power = np.where(orders > HARMONIC_HALF_WIDTH, power - noise_power, 0)
        power_1x = power[count]
        total_power = max(signal_power.sum(), power_1x)
        if power_1x <= MIN_1X_POWER_FRACTION * total_power or power_1x < 2 * noise_power * count:
            return None

        def compute_share(selected_power: FloatArray) -> float:
            return float(np.clip(selected_power.sum() / total_power, 0, 1))

        noise_variance = noise_power * count * np.square(SMOOTHING_KERNEL).sum() / 2
        std_1x = math.sqrt(max(self.amplitudes_1x.var() - noise_variance, 0))
        is_resolved = self.max_order >= MIN_RESOLVED_ORDER
        return OrbitMeasures(
            orbit_stability=compute_share(signal_power[::count]),
            size_wander=float(std_1x / self.amplitudes_1x.mean()),
            sudden_changes_per_rev=self._count_bursts(orders, noise_power) if is_resolved else None,
            harmonic_share=compute_share(signal_power[(orders > 1.5) & is_harmonic]),
            subsynchronous_share=compute_share(signal_power[orders < MAX_SUBSYNCHRONOUS_ORDER]),
        )

    def _count_bursts(self, orders: FloatArray, noise_power: float) -> float:
        """Return the bursts per revolution in the envelope of the velocity's high orders."""
        from scipy import fft, ndimage

        (count, samples_per_rev), mean = self.samples.shape, self.compute_mean()
        # The aperiodic part is tapered, or its circular discontinuity would count as a corner.
        aperiodic = (self.samples - mean).ravel()
        taper_edges(aperiodic, samples_per_rev)
        bins = fft.rfft(aperiodic + np.tile(mean, count), norm="forward")[: len(orders)]
        # There are so many bins between the harmonics that they need a higher noise threshold.
        noise_factors = np.full(len(bins), max(math.log(10 * len(bins)), NOISE_POWER_FACTOR))
        noise_factors[::count] = NOISE_POWER_FACTOR
        bins[np.square(np.abs(bins)) <= noise_factors * noise_power] = 0
        high_bins = bins * np.clip(orders - MIN_BURST_ORDER, 0, 1)
        step = self.quantization_step
        if step and 2 * _compute_analytic_magnitude(high_bins).max() < step:
            return 0.0
        envelope = _compute_analytic_magnitude(high_bins * orders)
        threshold = max(
            MIN_BURST_CONTRAST * np.median(envelope),
            MIN_BURST_FRACTION * np.linalg.norm(bins * orders),
        )
        width = max(round(MIN_BURST_SPACING_REVS * len(envelope) / count), 1)
        envelope = ndimage.maximum_filter1d(envelope, width, mode="wrap")
        is_decided = (envelope > threshold) | (envelope < BURST_HYSTERESIS * threshold)
        is_burst = envelope[is_decided] > threshold
        return float(np.count_nonzero(is_burst & ~np.roll(is_burst, 1)) * orders[1])


def compute_orbit_measures(
    samples: FloatArray, *, fs: float, shaft_hz: float
) -> OrbitMeasures | None:
    """Measure one displacement channel.

    Args:
        samples: Signal of shape (sample_count,).
        fs: Sampling rate in Hz.
        shaft_hz: The shaft frequency, to within 3%.

    Returns:
        None if there are too few revolutions, or 1x is too small to track.

    >>> angle = np.arange(3000) / 10
    >>> samples = np.sin(angle) + 0.5 * np.sin(2 * angle)
    >>> measures = compute_orbit_measures(samples, fs=628.3, shaft_hz=10)
    >>> round(measures.orbit_stability, 2), round(measures.harmonic_share, 2)
    (1.0, 0.2)
    """
    revolutions = resample_revolutions(samples, fs=fs, shaft_hz=shaft_hz)
    return revolutions.compute_measures() if revolutions else None


def resample_revolutions(samples: FloatArray, *, fs: float, shaft_hz: float) -> Revolutions | None:
    """Resample a signal by the phase of its 1x. Returns None if there are too few revolutions."""
    period = fs / shaft_hz
    if period < MIN_SAMPLES_PER_REV or len(samples) < (MIN_REVOLUTIONS + 1) * period:
        return None
    if not np.ptp(samples):
        return None
    centered = samples - samples.mean(dtype=float)
    motion, amplitudes_1x = _track_1x(centered, fs, shaft_hz)
    max_order = min(USABLE_RATE_FRACTION * period, MAX_ORDER)
    revolutions = resample_angular(
        centered, fs=fs, motion=motion, samples_per_rev=choose_samples_per_rev(max_order)
    )
    # A linear trend would leak into every low order.
    ramp = np.linspace(-1, 1, revolutions.size).reshape(revolutions.shape)
    slope = np.polyfit(ramp.mean(axis=1), revolutions.mean(axis=1), 1)[0]
    step = _estimate_quantization_step(samples)
    return Revolutions(revolutions - slope * ramp, amplitudes_1x, max_order, step)


def _compute_analytic_magnitude(bins: ComplexArray) -> FloatArray:
    """Return half the envelope of the signal with a one-sided spectrum."""
    from scipy import fft

    return np.abs(fft.ifft(bins, fft.next_fast_len(2 * len(bins)), norm="forward"))


def _estimate_quantization_step(samples: FloatArray) -> float:
    gaps = np.diff(np.unique(samples[:QUANTIZATION_SAMPLE_COUNT]).astype(float))
    if len(gaps) < MIN_QUANTIZATION_LEVELS:
        return 0.0
    multiples = gaps / (step := float(np.median(gaps)))
    return step if np.mean(np.abs(multiples - multiples.round()) < 0.02) > 0.8 else 0.0


def _track_1x(centered: FloatArray, fs: float, shaft_hz: float) -> tuple[ShaftMotion, FloatArray]:
    """Return the shaft's motion from the phase of 1x, and half its amplitude by revolution."""
    # The first pass corrects the speed, so that the second averages over whole revolutions.
    phasors = _demodulate_1x(centered, fs / shaft_hz)
    shaft_hz *= 1 + np.angle(np.vdot(phasors[:-1], phasors[1:])) / (2 * math.pi)
    phasors = _demodulate_1x(centered, fs / shaft_hz)
    lead_turns = np.unwrap(np.angle(phasors)) / (2 * math.pi)
    nominal_turns = np.concatenate([[0], np.arange(len(phasors)) + 0.5, [len(phasors)]])
    turns = nominal_turns + np.pad(lead_turns, 1, mode="edge") - lead_turns[0]
    return ShaftMotion(nominal_turns / shaft_hz, turns), np.abs(phasors)


def _demodulate_1x(centered: FloatArray, period: float) -> ComplexArray:
    """Return the smoothed Fourier coefficient of 1x in each revolution of `period` samples."""
    indices = np.arange(len(centered))
    cumulative = np.cumsum(centered * np.exp(indices * (-2j * math.pi / period)))
    boundaries = np.arange(int((len(centered) - 1) / period) + 1) * period
    phasors = np.diff(np.interp(boundaries, indices, cumulative)) / period
    padded = np.pad(phasors, len(SMOOTHING_KERNEL) // 2, mode="reflect")
    return np.convolve(padded, SMOOTHING_KERNEL, "valid").astype(complex, copy=False)
