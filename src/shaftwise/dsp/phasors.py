"""Amplitude and phase of a signal at given frequencies or orders."""

import math

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.dsp.windows import get_hann_window


def compute_phasors(samples: FloatArray, *, fs: float, frequencies: ArrayLike) -> ComplexArray:
    """Compute the A of Re(A exp(2 pi j f t)) at each frequency f, with t = 0 at the first sample.

    A Hann window rejects components that are more than 2 bins away.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Sampling rate in Hz.
        frequencies: In Hz. They need not be multiples of the bin width.

    Returns:
        Peak phasors in the unit of `samples`, of shape (..., frequency_count).

    >>> t = np.arange(1000) / 1000
    >>> compute_phasors(np.sin(2 * np.pi * 50.4 * t), fs=1000, frequencies=[50.4]).imag.round(3)
    array([-1.])
    """
    length = samples.shape[-1]
    windowed = (samples - samples.mean(axis=-1, keepdims=True)) * get_hann_window(length)
    return compute_dtft(windowed, np.asarray(frequencies, dtype=float) / fs) * (4 / length)


def compute_dtft(samples: FloatArray, cycles_per_sample: FloatArray) -> ComplexArray:
    """Evaluate the discrete-time Fourier transform of the last axis at a few frequencies."""
    length = samples.shape[-1]
    # exp(r (width i + k)) = exp(r width i) exp(r k): two small tables and one matrix product.
    width = math.isqrt(length) + 1
    padded = np.zeros((*samples.shape[:-1], width * width))
    padded[..., :length] = samples
    exponents = np.outer(np.arange(width), -2j * math.pi * cycles_per_sample)
    rows = padded.reshape(*samples.shape[:-1], width, width) @ np.exp(exponents).view(float)
    return (rows.view(complex) * np.exp(exponents * width)).sum(axis=-2)


def compute_order_phasors(
    revolutions: FloatArray, orders: FloatArray, *, frame_revs: int
) -> ComplexArray:
    """Compute the phasors of shaft orders in Hann frames that advance by one revolution.

    Args:
        revolutions: Angle-domain signal of shape (..., revolution_count, samples_per_rev).
        orders: Multiples of the shaft frequency, whole or fractional.
        frame_revs: Revolutions in each frame.

    Returns:
        Peak phasors relative to angle 0, of shape (..., frame_count, order_count).
    """
    revolution_count, samples_per_rev = revolutions.shape[-2:]
    frame_length, frame_count = frame_revs * samples_per_rev, revolution_count - frame_revs + 1
    kernel = np.exp(-2j * np.pi * np.outer(np.arange(frame_length) / samples_per_rev, orders))
    kernel *= get_hann_window(frame_length)[:, np.newaxis] * (4 / frame_length)
    centered = revolutions - revolutions.mean(axis=(-2, -1), keepdims=True, dtype=float)
    phasors = np.zeros((*revolutions.shape[:-2], frame_count, len(orders)), dtype=complex)
    for start, block in enumerate(kernel.view(float).reshape(frame_revs, samples_per_rev, -1)):
        phasors += (centered[..., start : start + frame_count, :] @ block).view(complex)
    if (orders % 1).any():
        phasors *= np.exp(-2j * np.pi * np.outer(np.arange(frame_count), orders))
    return phasors
