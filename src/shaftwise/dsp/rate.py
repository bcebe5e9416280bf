"""Sampling rate conversion."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only

MIN_PADDING_SAMPLES = 64
"""Samples of padding at the lower of the two rates."""

DECIMATION_TAPS_PER_PHASE, DECIMATION_KAISER_BETA = 12, 8.0
"""A filter whose transition from 0.29 to 0.71 of the output rate reaches 80 dB."""


def resample_signal(samples: FloatArray, fs: float, new_fs: float) -> FloatArray:
    """Resample a signal in the frequency domain, keeping the time of its first sample.

    The response is flat up to the lower Nyquist frequency and there is no aliasing, so the spectrum
    matches one recorded at `new_fs`. This is `scipy.signal.resample` with padding to fast lengths
    in the exact ratio of the rates. Importing `scipy.signal` would add 0.4 s to `diagnose`.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Its sampling rate in Hz.
        new_fs: The requested sampling rate in Hz.

    >>> resample_signal(np.ones(48_000), 48_000, 12_000).shape
    (12000,)
    """
    from scipy import fft

    length = samples.shape[-1]
    new_length = max(round(length * new_fs / fs), 1)
    if new_length == length:
        return samples
    padded_length, new_padded_length = _choose_padded_lengths(length, new_fs / fs)
    # The transform is periodic, so a ramp from the last sample to the first avoids a discontinuity.
    ramp = np.linspace(samples[..., -1], samples[..., 0], padded_length - length + 2, axis=-1)
    padded = np.concatenate([samples, ramp[..., 1:-1]], axis=-1)
    bins = fft.rfft(padded, norm="forward", overwrite_x=True)
    passband = bins[..., : (min(padded_length, new_padded_length) + 1) // 2]
    resampled = fft.irfft(passband, new_padded_length, norm="forward", overwrite_x=True)
    return resampled[..., :new_length]


def decimate_signal(samples: FloatArray, factor: int) -> FloatArray:
    """Low-pass filter a signal without phase shift, and keep one sample in `factor`.

    The response is flat and free of aliases up to 0.29 of the output rate. This is
    `scipy.signal.resample_poly(samples, 1, factor)` as one matrix product, which is much faster.

    Args:
        samples: Signal of shape (channel_count, sample_count).
        factor: The ratio of the input rate to the output rate.

    Returns:
        The signal less its mean, of shape (channel_count, ceil(sample_count / factor)).
    """
    channel_count, sample_count = samples.shape
    length, taps = -(-sample_count // factor), DECIMATION_TAPS_PER_PHASE
    start = taps // 2 * factor
    padded = np.zeros((channel_count, (length + taps) * factor), samples.dtype)
    mean = samples.mean(axis=1, keepdims=True)
    np.subtract(samples, mean, out=padded[:, start : start + sample_count])
    blocks = padded.reshape(channel_count, -1, factor).swapaxes(1, 2)
    products = _get_polyphase_filter(factor, samples.dtype) @ blocks
    decimated = products[:, 0, :length].copy()
    for tap in range(1, taps):
        decimated += products[:, tap, tap : tap + length]
    return decimated


@lru_cache(maxsize=16)
def _get_polyphase_filter(factor: int, dtype: np.dtype) -> FloatArray:
    length = DECIMATION_TAPS_PER_PHASE * factor
    window = np.kaiser(length + 1, DECIMATION_KAISER_BETA)[:-1]
    response = window * np.sinc((np.arange(length) - length // 2) / factor)
    return make_read_only((response / response.sum()).astype(dtype).reshape(-1, factor))


def _choose_padded_lengths(length: int, ratio: float) -> tuple[int, int]:
    """Return input and output transform lengths whose ratio best approximates `ratio`."""
    from scipy import fft

    fraction = Fraction(ratio).limit_denominator(max(length, math.ceil(1 / ratio)))
    padding = math.ceil(MIN_PADDING_SAMPLES / min(ratio, 1))
    multiplier = fft.next_fast_len(math.ceil((length + padding) / fraction.denominator), True)
    return multiplier * fraction.denominator, multiplier * fraction.numerator
