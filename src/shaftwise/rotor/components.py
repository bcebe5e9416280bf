"""Detection of an orbit's components, and their joint least-squares fit.

`revolutions` is the shaft's position at equal steps of shaft angle, of shape
(2, revolution_count, samples_per_rev).
"""

import math
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, ComplexArray, FloatArray
from shaftwise.dsp.peaks import (
    MIN_PEAK_CONTRAST,
    estimate_noise_floor,
    find_local_maxima,
    interpolate_peaks,
)
from shaftwise.dsp.phasors import compute_dtft
from shaftwise.dsp.spectrum import Spectrum
from shaftwise.dsp.windows import get_hann_window

# Only harmonics stay phase-coherent for longer than this, so longer orbits are framed.
FRAME_REVS = 128
MIN_RELATIVE_AMPLITUDE = 0.002
HARMONIC_TOLERANCE_BINS = 1.0
MAX_NONSYNCHRONOUS_LINES = 16
SUBSYNCHRONOUS_LINE_COUNT, MAX_SUBSYNCHRONOUS_ORDER = 4, 0.8
# The fit uses a trapezoidal window: 3% more noise than a rectangular one, and less leakage.
TAPER_FRACTION = 0.1


class FullSpectrum(NamedTuple):
    """The radii of the forward and the backward circular components, against order."""

    forward: Spectrum
    backward: Spectrum


class DetectedLines(NamedTuple):
    """The orders of an orbit's lines, largest first, and the noise floor of its spectrum."""

    orders: FloatArray
    noise_floor: Spectrum


def compute_circle_spectra(revolutions: FloatArray) -> tuple[Spectrum, Spectrum]:
    """Return the radii of the anticlockwise and of the clockwise components, against order."""
    from scipy import fft

    right, up = _frame_revolutions(revolutions)
    length = right.shape[-1]
    bins = fft.fft((right + 1j * up) * get_hann_window(length), norm="forward", overwrite_x=True)
    radii = 2 * np.sqrt((np.square(bins.real) + np.square(bins.imag)).mean(axis=0))
    step, indices = revolutions.shape[-1] / length, np.arange(length // 2)
    return Spectrum(radii[indices], step), Spectrum(radii[-indices], step)


def detect_lines(spectrum: FullSpectrum, *, max_order: float) -> DetectedLines:
    """Find the lines above the noise floor. A line at a harmonic gets that exact order."""
    step = spectrum.forward.step
    amplitudes = np.hypot(spectrum.forward.amplitudes, spectrum.backward.amplitudes)
    amplitudes = amplitudes[: math.floor(max_order / step) + 2]
    floor = estimate_noise_floor(amplitudes)
    # Blocks of a quarter order follow band-limited noise, which is common below 0.5x.
    block_bins = max(round(0.25 / step), 16)
    local_floor = np.maximum(floor, estimate_noise_floor(amplitudes, block_bins=block_bins))
    broadband_floor = np.median(amplitudes[round(1 / step) : round(4 / step)])
    threshold = np.maximum(
        MIN_PEAK_CONTRAST * np.minimum(local_floor, broadband_floor),
        MIN_RELATIVE_AMPLITUDE * amplitudes[2:].max(),
    )
    bins = find_local_maxima(amplitudes, threshold=threshold)
    bins = bins[bins >= 2]
    fractional_bins, heights = interpolate_peaks(amplitudes, bins)
    ranking = np.argsort(-heights)
    orders = fractional_bins[ranking] * step
    is_line = (amplitudes > MIN_PEAK_CONTRAST * local_floor)[bins][ranking]
    # Unsteady flow excites a band without a line. Its highest peaks represent it.
    is_subsynchronous = orders < MAX_SUBSYNCHRONOUS_ORDER
    is_band_peak = is_subsynchronous & (np.cumsum(is_subsynchronous) <= SUBSYNCHRONOUS_LINE_COUNT)
    orders = orders[is_line | is_band_peak]
    harmonics = np.rint(orders)
    is_harmonic = (abs(orders - harmonics) < HARMONIC_TOLERANCE_BINS * step) & (harmonics > 0)
    orders = np.array(list(dict.fromkeys(np.where(is_harmonic, harmonics, orders))))
    is_kept = (orders % 1 == 0) | (np.cumsum(orders % 1 > 0) <= MAX_NONSYNCHRONOUS_LINES)
    return DetectedLines(orders[is_kept], Spectrum(floor, step))


def fit_circles(revolutions: FloatArray, orders: FloatArray) -> tuple[ComplexArray, ComplexArray]:
    """Fit all orders jointly, so that a large component does not leak into a small neighbour.

    Returns:
        The anticlockwise and the clockwise phasor of each order, at the first revolution's start.
    """
    frames = _frame_revolutions(revolutions)
    length, samples_per_rev = frames.shape[-1], revolutions.shape[-1]
    taper_length = max(round(TAPER_FRACTION * length), 1)
    indices = np.arange(length)
    window = np.minimum(np.minimum(indices + 1, length - indices) / taper_length, 1)
    right, up = compute_dtft(frames * window, np.append(orders, 0) / samples_per_rev)
    projections = np.concatenate([right + 1j * up, (right.conj() + 1j * up.conj())[:, :-1]], axis=1)
    frequencies = np.concatenate([orders, [0], -orders]) / samples_per_rev
    offsets = frequencies - frequencies[:, np.newaxis]
    # The window is the convolution of two rectangles, so its transform has a closed form.
    box_length = length - taper_length + 1
    kernel = np.sinc(offsets * taper_length) * np.sinc(offsets * box_length) / np.sinc(offsets) ** 2
    gram_matrix = box_length * kernel * np.exp(1j * np.pi * offsets * (length - 1))
    circles = np.linalg.solve(gram_matrix, projections.T)
    return _average_frames(circles[: len(orders)], circles[len(orders) + 1 :], orders % 1 == 0)


def _average_frames(
    anticlockwise: ComplexArray, clockwise: ComplexArray, is_harmonic: BoolArray
) -> tuple[ComplexArray, ComplexArray]:
    """Average phasors of shape (orders, frames), after aligning non-harmonics with frame 0."""
    correlation = anticlockwise * anticlockwise[:, :1].conj() + clockwise.conj() * clockwise[:, :1]
    rotation = np.where(is_harmonic[:, np.newaxis], 1, np.exp(-1j * np.angle(correlation)))
    return (anticlockwise * rotation).mean(axis=1), (clockwise / rotation).mean(axis=1)


def _frame_revolutions(revolutions: FloatArray) -> FloatArray:
    """Return zero-mean frames of whole revolutions, of shape (2, frame_count, frame_length)."""
    count = revolutions.shape[1]
    frame_revs = math.ceil(count / max(count // FRAME_REVS, 1))
    starts = np.linspace(0, count - frame_revs, math.ceil(count / frame_revs)).round().astype(int)
    frames = revolutions[:, starts[:, np.newaxis] + np.arange(frame_revs)]
    frames = frames.reshape(2, len(starts), -1)
    return frames - frames.mean(axis=-1, keepdims=True)
