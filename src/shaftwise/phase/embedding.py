"""Delay vectors, and the time scale and dimension of a signal."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.dsp.framing import frame_signal
from shaftwise.dsp.spectrum import compute_amplitude_spectrum

MAX_ESTIMATION_SAMPLES = 1 << 17
"""Enough samples to estimate a time scale or a covariance."""
LINE_HALF_WIDTH, MIN_LINE_HALF_WIDTH_BINS = 0.06, 2
"""A line spans this fraction of its frequency, for a drifting speed, or a Hann main lobe."""
MIN_LINE_CONTRAST = 12.0
"""A line's power per bin over that of the adjacent bands."""
MIN_CYCLES = 4
MIN_LINE_POWER_FRACTION = 0.02
MIN_FUNDAMENTAL_POWER_RATIO = 0.1
"""A slower line with this fraction of the largest line's power defines the period."""
DECORRELATION_LEVEL = 1 - 1 / math.e
"""The autocorrelation that defines the delay, after Rosenstein, Collins and De Luca."""
MIN_COMPONENT_POWER_RATIO = 0.01
MAX_AUTOMATIC_DIMENSION = 8


class SpectralLine(NamedTuple):
    """A spectral line's period in samples, and its power."""

    period: float
    power: float


def make_delay_vectors(samples: FloatArray, dimension: int, delay: int = 1) -> FloatArray:
    """Return the delay vectors as the rows of a Hankel matrix, without copying.

    >>> make_delay_vectors(np.arange(5.0), 2, delay=3)
    array([[0., 3.],
           [1., 4.]])
    """
    return frame_signal(samples, (dimension - 1) * delay + 1, hop=1)[:, ::delay]


def find_fundamental_line(samples: FloatArray) -> SpectralLine | None:
    """Find the slowest of a signal's dominant lines, or return None for a broadband signal.

    The lines may be as wide as a drifting speed makes them, so they are found by band power.

    >>> round(find_fundamental_line(np.sin(np.arange(2000) * 2 * np.pi / 25)).period, 1)
    25.0
    """
    spectrum = compute_amplitude_spectrum(samples, fs=1, resolution_hz=1 / MAX_ESTIMATION_SAMPLES)
    power = np.square(spectrum.amplitudes, dtype=float) / 3
    cumulative_power = np.append(0, np.cumsum(power))
    bins = np.arange(MIN_CYCLES, len(power))
    half_widths = np.maximum((LINE_HALF_WIDTH * bins).astype(int), MIN_LINE_HALF_WIDTH_BINS)

    def sum_bands(widths: IntArray) -> tuple[FloatArray, IntArray]:
        starts, stops = np.maximum(bins - widths, 1), np.minimum(bins + widths + 1, len(power))
        return cumulative_power[stops] - cumulative_power[starts], stops - starts

    inner, inner_bins = sum_bands(half_widths)
    outer, outer_bins = sum_bands(3 * half_widths + 2)
    is_line = inner * (outer_bins - inner_bins) > MIN_LINE_CONTRAST * (outer - inner) * inner_bins
    is_line &= inner > MIN_LINE_POWER_FRACTION * power[MIN_CYCLES:].sum()
    if not is_line.any():
        return None
    line_power = np.where(is_line, inner, 0)
    first = np.argmax(line_power >= MIN_FUNDAMENTAL_POWER_RATIO * line_power.max())
    index = first + line_power[first : first + 2 * half_widths[first] + 1].argmax()
    center, half_width = bins[index], half_widths[index]
    band = np.arange(center - half_width, min(center + half_width + 1, len(power)))
    frequency = np.average(band, weights=power[band]) * spectrum.step
    return SpectralLine(1 / float(frequency), float(inner[index]))


def estimate_decorrelation_delay(samples: FloatArray, *, level: float = DECORRELATION_LEVEL) -> int:
    """Return the lag, in samples, at which the autocorrelation first falls below `level`."""
    centered = samples[:MAX_ESTIMATION_SAMPLES] - samples[:MAX_ESTIMATION_SAMPLES].mean()
    power = np.square(np.abs(fft.rfft(centered, fft.next_fast_len(2 * len(centered), True))))
    correlation = fft.irfft(power)[: len(centered) // 2]
    if correlation[1] < 0.1 * correlation[0]:
        return 1
    # White noise contributes only to lag 0, so lag 1 is the reference.
    return max(int(np.argmax(correlation < level * correlation[1])), 1)


def compute_component_powers(samples: FloatArray, window: int) -> FloatArray:
    """Return the eigenvalues of the delay vectors' covariance, in decreasing order."""
    vectors, max_count = make_delay_vectors(samples, window), MAX_ESTIMATION_SAMPLES // 4
    if len(vectors) > max_count:
        # A constant stride could synchronise with the signal.
        vectors = vectors[np.random.default_rng(0).integers(len(vectors), size=max_count)]
    centered = vectors - vectors.mean(axis=0)
    return np.maximum(np.linalg.eigvalsh(centered.T @ centered / len(vectors))[::-1], 0)


def count_components(
    powers: FloatArray, *, noise_power: float, vector_count: int, line: SpectralLine | None
) -> int:
    """Count the significant components above the noise. White noise has none."""
    # The eigenvalues of white noise spread more widely the fewer vectors there are.
    noise_spread = max(2.0, math.exp(6.5 * math.sqrt(len(powers) / vector_count)))
    # A drifting offset must not mask the vibration. A line's power is split over two components.
    reference = min(powers[0], line.power * len(powers) / 2) if line else powers[0]
    threshold = max(noise_spread * noise_power, MIN_COMPONENT_POWER_RATIO * reference)
    count = int(np.count_nonzero(powers > threshold))
    # Both components of a line are kept, and a weak unpaired one is dropped.
    if count % 2 and count < len(powers) and powers[count] > 0.7 * powers[count - 1]:
        count += 1
    elif count % 2 and count > 3 and powers[count - 1] < 0.5 * powers[count - 2]:
        count -= 1
    return min(max(count, 2), MAX_AUTOMATIC_DIMENSION) if count else 0
