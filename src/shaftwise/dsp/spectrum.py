"""Amplitude spectra and spectrograms."""

import math
from dataclasses import dataclass

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.dsp.framing import frame_signal
from shaftwise.dsp.peaks import MIN_PEAK_CONTRAST, Peaks, find_peaks
from shaftwise.dsp.windows import HANN_BANDWIDTH_BINS, get_hann_window

BATCH_SAMPLES = 1 << 18
"""Samples transformed at once, which bounds the working memory for a long recording."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A Hann-windowed amplitude spectrum.

    Attributes:
        amplitudes: Peak amplitudes of shape (..., bin_count), starting at frequency 0.
        step: The bin width, in Hz or in orders.
    """

    amplitudes: FloatArray
    step: float

    @property
    def frequencies(self) -> FloatArray:
        """The centre of each bin."""
        return np.arange(self.amplitudes.shape[-1], dtype=float) * self.step

    def find_peaks(self, *, min_contrast: float = MIN_PEAK_CONTRAST) -> Peaks:
        """Find the peaks of a one-channel spectrum that exceed `min_contrast` times its floor."""
        return find_peaks(self.amplitudes, step=self.step, min_contrast=min_contrast)

    def compute_rms(self, low: float = 0.0, high: float = math.inf) -> FloatArray:
        """Compute each channel's RMS between the frequencies `low` and `high`, inclusive."""
        frequencies = self.frequencies
        band = self.amplitudes[..., (frequencies >= low) & (frequencies <= high)]
        return np.sqrt(np.square(band).sum(axis=-1) / (2 * HANN_BANDWIDTH_BINS))


def compute_amplitude_spectrum(
    samples: FloatArray, *, fs: float, resolution_hz: float | None = None
) -> Spectrum:
    """Compute the amplitude spectrum of a signal with its mean removed.

    Equals the root of twice `scipy.signal.welch(scaling="spectrum")`, but fits the hop to the
    signal's length. Importing `scipy.signal` would add 0.4 s to every command.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Sampling rate in Hz.
        resolution_hz: The approximate bin width. Power is averaged over frames that overlap by half
            or more. The default, and the limit, is one frame over the whole signal.

    Returns:
        Peak amplitudes in the unit of `samples`.

    >>> samples = 3 * np.sin(np.arange(1000) * 2 * np.pi * 0.0504)
    >>> peaks = compute_amplitude_spectrum(samples, fs=1000).find_peaks()
    >>> round(float(peaks.frequencies[0]), 2), round(float(peaks.amplitudes[0]), 2)
    (50.4, 3.0)
    """
    from scipy import fft

    sample_count = samples.shape[-1]
    frame_length = sample_count
    if resolution_hz is not None:
        frame_length = max(fft.next_fast_len(round(fs / resolution_hz), True), 2)
    if frame_length > 0.8 * sample_count:
        # Dropping a few samples avoids a transform length with a large prime factor.
        frame_length = fft.prev_fast_len(sample_count)
    hop_count = math.ceil(2 * (sample_count - frame_length) / frame_length - 0.05)
    hop = (sample_count - frame_length) // hop_count if hop_count > 0 else frame_length
    frames = frame_signal(samples, frame_length, hop=max(hop, 1))
    frame_count, batch_size = frames.shape[-2], max(BATCH_SAMPLES // frame_length, 1)
    power = sum(
        np.square(compute_frame_amplitudes(frames[..., start : start + batch_size, :])).sum(axis=-2)
        for start in range(0, frame_count, batch_size)
    )
    return Spectrum(make_read_only(np.sqrt(power / frame_count)), fs / frame_length)


def compute_spectrogram(
    samples: FloatArray, *, fs: float, frame_length: int, hop: int, max_hz: float | None = None
) -> Spectrum:
    """Compute the amplitude spectrum of each frame of a signal, with the frame's mean removed.

    Equals the magnitude of `scipy.signal.ShortTimeFFT.stft_detrend` for the complete frames, but
    never holds the bins above `max_hz` for all frames at once.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Sampling rate in Hz.
        frame_length: Samples in each frame.
        hop: Samples between the starts of two frames.
        max_hz: Only the bins below this frequency are kept.

    Returns:
        Peak amplitudes of shape (..., frame_count, bin_count).
    """
    frames = frame_signal(samples, frame_length, hop=hop)
    bin_count = None if max_hz is None else math.ceil(max_hz * frame_length / fs)
    batch_size = max(BATCH_SAMPLES // frame_length, 1)
    batches = [
        compute_frame_amplitudes(frames[..., start : start + batch_size, :], bin_count)
        for start in range(0, frames.shape[-2], batch_size)
    ]
    return Spectrum(make_read_only(np.concatenate(batches, axis=-2)), fs / frame_length)


def compute_frame_amplitudes(frames: FloatArray, bin_count: int | None = None) -> FloatArray:
    """Compute the first `bin_count` Hann peak amplitudes of each frame, with its mean removed."""
    from scipy import fft

    centered = frames - frames.mean(axis=-1, keepdims=True)
    centered *= get_hann_window(frames.shape[-1], centered.dtype)
    return np.abs(fft.rfft(centered, overwrite_x=True)[..., :bin_count]) * (4 / frames.shape[-1])
