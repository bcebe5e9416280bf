"""Compact spectra: the largest amplitude in each 1/32 octave from 1 Hz, as float16 decibels."""

import math

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.spectrum import Spectrum

BINS_PER_OCTAVE = 32
LEVEL_DTYPE = "<f2"


def encode_spectrum(spectrum: Spectrum, factor: float = 1.0) -> bytes:
    """Compress one channel's spectrum, with its amplitudes multiplied by `factor`."""
    max_hz = (len(spectrum.amplitudes) - 1) * spectrum.step
    bin_count = math.floor(BINS_PER_OCTAVE * math.log2(max(max_hz, 1)))
    edges_hz = 2 ** ((np.arange(bin_count) - 0.5) / BINS_PER_OCTAVE)
    # Where the compact bins are the narrower ones, `reduceat` repeats the nearest amplitude.
    starts = np.round(edges_hz / spectrum.step).astype(int)
    amplitudes = np.maximum.reduceat(spectrum.amplitudes, starts).astype(float) * factor
    return (20 * np.log10(np.maximum(amplitudes, 1e-30))).astype(LEVEL_DTYPE).tobytes()


def decode_spectrum(levels: bytes) -> tuple[FloatArray, FloatArray]:
    """Return the frequencies in Hz and the peak amplitudes of a compact spectrum."""
    levels_db = np.frombuffer(levels, LEVEL_DTYPE).astype(float)
    return 2 ** (np.arange(len(levels_db)) / BINS_PER_OCTAVE), 10 ** (levels_db / 20)
