"""Envelope spectra of a bank of frequency bands, against shaft order.

Impacts excite resonances whose frequencies are not known beforehand, so every band is demodulated.
The signal is whitened first, so that one resonance or tone does not dominate its band.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shaftwise.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from shaftwise.dsp.framing import frame_signal
from shaftwise.dsp.peaks import estimate_noise_floor
from shaftwise.dsp.windows import taper_edges

# Each level's upper edge over its lower edge, and the ratio between consecutive upper edges.
BAND_LEVELS = ((16.0, 2.0), (4.0, 2.0), (2.0, 2**0.5))
# A band must hold several harmonics of the impact rate, and lie above the rotor's own orders.
MIN_BANDWIDTH_ORDERS, MIN_EDGE_ORDERS = 20.0, 8.0
MIN_BAND_BINS = 64
WHITENING_BLOCK_BINS = 128
# A band this far below the highest holds rounding error, not vibration.
EMPTY_BAND_RATIO = 1e-6
TAPER_FRACTION = 0.02
# Longer frames would resolve the rate's wander, and spread each line over several bins.
FRAME_REVOLUTIONS = 72
# More revolutions would not change a decision that rests on depth, and would dilute impacts that
# come and go.
MAX_REVOLUTIONS, INTERVAL_BLOCK_COUNT = 104, 16
# Points of the spectrum per resolution bin, and of the envelope per period of the highest order.
ZERO_PADDING, ENVELOPE_OVERSAMPLING = 2, 2.4
MIN_FLOOR_BLOCK_BINS, FLOOR_BLOCK_ORDERS = 40, 1.5
# The top octave is white if its floor varies by less than the first ratio. The structure resonates
# if the floor elsewhere exceeds it by the second.
MAX_WHITE_RIPPLE, MIN_RESONANCE_RATIO = 1.3, 1.6
KURTOSIS_BLOCK_COUNT, KURTOSIS_POINT_COUNT = 5, 16_384
TOP_OCTAVE_HALVES = ((0.5, 0.75), (0.75, 1.0))


@dataclass(frozen=True, eq=False)
class EnvelopeBank:
    """The envelope spectra of one channel. Arrays have the band as their first axis.

    Attributes:
        bands_hz: Lower and upper edges, of shape (band_count, 2).
        amplitudes: Peak amplitude over the envelope's mean, of shape (band_count, point_count).
        floor: The RMS of `amplitudes` where there is only noise.
        order_step: The spacing of the points.
        resolution: The width in orders of an independent bin.
        average_count: The number of independent frames whose power was averaged.
        kurtosis: That of each band's whitened waveform: 3 for noise, more for impacts.
        recurring_kurtosis: Its median over parts of the record, which one knock does not raise.
        levels: Each band's median spectral density, over that of the band where it is lowest.
        white_fractions: The part of each band's power that white noise at the level of the top
            octave explains, or None unless that octave is white. The last two bands are then its
            halves.
        has_resonance: Whether a part of the spectrum rises well above such a white top octave.
    """

    bands_hz: FloatArray
    amplitudes: FloatArray
    floor: FloatArray
    order_step: float
    resolution: float
    average_count: float
    kurtosis: FloatArray
    recurring_kurtosis: FloatArray
    levels: FloatArray
    white_fractions: FloatArray | None
    has_resonance: bool

    @property
    def max_order(self) -> float:
        """The highest order of the spectra."""
        return (self.amplitudes.shape[1] - 1) * self.order_step

    @property
    def noise_bandwidth(self) -> float:
        """The equivalent noise bandwidth of the sine window, in orders."""
        return math.pi**2 / 8 * self.resolution

    @cached_property
    def is_wide(self) -> BoolArray:
        """Whether each band belongs to the widest level that the sampling rate allows."""
        ratios = self.bands_hz[:, 1] / self.bands_hz[:, 0]
        return ratios > 0.9 * ratios.max()

    @cached_property
    def top_index(self) -> int:
        """The band that covers only the highest frequencies."""
        return int(self.bands_hz[:, 0].argmax())

    def get_indices(self, orders: FloatArray) -> IntArray:
        """Return the nearest point to each order. Past `max_order` it is the empty point 0."""
        indices = np.asarray(np.abs(orders) * (1 / self.order_step) + 0.5).astype(np.intp)
        indices *= indices < self.amplitudes.shape[1]
        return indices

    def get_depths(self, indices: IntArray, band: int | slice = slice(None)) -> FloatArray:
        """Return the amplitudes at some points without the noise, in one band or in each."""
        # One standard deviation of the noise power is subtracted too, so that noise gives mostly 0.
        noise_power = np.square(self.floor[band, indices]) * (1 + self.average_count**-0.5)
        return np.sqrt(np.maximum(np.square(self.amplitudes[band, indices]) - noise_power, 0))


def list_bands(*, fs: float, shaft_hz: float, duration_s: float) -> list[tuple[float, float]]:
    """Return the demodulation bands in Hz, which are none if `fs` is too low for the speed."""
    min_width_hz = max(MIN_BANDWIDTH_ORDERS * shaft_hz, MIN_BAND_BINS / duration_s)
    bands = []
    for edge_ratio, hop_ratio in BAND_LEVELS:
        high_hz = fs / 2
        while (low_hz := high_hz / edge_ratio) >= MIN_EDGE_ORDERS * shaft_hz and (
            high_hz - low_hz >= min_width_hz
        ):
            bands.append((low_hz, high_hz))
            high_hz /= hop_ratio
    return bands


def select_highest_rms_interval(samples: FloatArray, *, max_length: float) -> FloatArray:
    """Return the interval with the most high-frequency power, at a fast FFT length."""
    from scipy import fft

    length = fft.prev_fast_len(min(samples.size, round(max_length)), True)
    block_length = max(length // INTERVAL_BLOCK_COUNT, 1)
    if samples.size < length + block_length:
        return samples[:length]
    blocks = frame_signal(samples, block_length)
    # Sparse differences estimate the high-passed level. Their magnitude gives one knock no weight.
    levels = np.abs(blocks[:, 1::7] - blocks[:, :-1:7]).sum(axis=1)
    start = block_length * int(np.convolve(levels, np.ones(INTERVAL_BLOCK_COUNT), "valid").argmax())
    start = min(start, samples.size - length)
    return samples[start : start + length]


def compute_envelope_bank(
    samples: FloatArray, *, fs: float, shaft_hz: float, max_order: float
) -> EnvelopeBank | None:
    """Demodulate every band of one channel.

    Args:
        samples: Signal of shape (sample_count,), at constant speed.
        fs: Sampling rate in Hz.
        shaft_hz: The reference frequency of the orders.
        max_order: The highest order of the envelope spectra.

    Returns:
        The spectra, or None if no band is wide enough or holds any signal.
    """
    from scipy import fft

    samples = select_highest_rms_interval(samples, max_length=MAX_REVOLUTIONS * fs / shaft_hz)
    duration_s = samples.size / fs
    revolution_count = duration_s * shaft_hz
    bands_hz = np.array(list_bands(fs=fs, shaft_hz=shaft_hz, duration_s=duration_s))
    if not bands_hz.size or not (peak_to_peak := np.ptp(samples)):
        return None
    bins, levels = _whiten((samples - samples.mean()) / peak_to_peak, revolution_count)
    if white_level := _measure_white_level(levels):
        bands_hz = np.vstack([bands_hz, fs / 2 * np.array(TOP_OCTAVE_HALVES)])
    edges = np.rint(bands_hz * duration_s).astype(int)
    blocks = [levels[_get_blocks(start, stop, levels.size)] for start, stop in edges]
    has_signal = np.array([block.max() for block in blocks]) > EMPTY_BAND_RATIO * levels.max()
    if not has_signal.any():
        return None
    point_count = fft.next_fast_len(math.ceil(ENVELOPE_OVERSAMPLING * max_order * revolution_count))
    envelopes, moments = _demodulate_bands(bins, edges[has_signal], point_count)
    medians = np.array([np.sort(block)[block.size // 2] for block in blocks])[has_signal]
    white_fractions = None
    if white_level and has_signal[-1]:
        fractions = [np.mean(np.minimum(white_level / block, 1) ** 2) for block in blocks]
        white_fractions = np.array(fractions)[has_signal]
    return EnvelopeBank(
        bands_hz[has_signal],
        *_compute_order_spectra(envelopes, revolution_count, max_order),
        _compute_kurtosis(moments.mean(axis=-1)),
        np.sort(_compute_kurtosis(moments))[:, KURTOSIS_BLOCK_COUNT // 2],
        medians / medians.min(),
        white_fractions,
        # A resonance spans many blocks, whereas a strong tone raises only its own.
        bool(
            white_level
            and (levels > MIN_RESONANCE_RATIO * white_level).sum() > 2 + levels.size / 128
        ),
    )


def _whiten(samples: FloatArray, revolution_count: float) -> tuple[ComplexArray, FloatArray]:
    """Return the transform over its floor, in whole blocks, and the floor of each block."""
    from scipy import fft

    samples = samples.astype(np.float32, copy=False)
    taper_edges(samples, round(TAPER_FRACTION * samples.size))
    bins = fft.rfft(samples, overwrite_x=True)
    magnitudes = np.abs(bins)
    floor = estimate_noise_floor(magnitudes, block_bins=WHITENING_BLOCK_BINS).astype(np.float32)
    np.maximum(floor, EMPTY_BAND_RATIO * floor.max(), out=floor)
    # Regular impacts consist of tones, so tones are limited and not removed. A bin may hold the
    # noise power of one shaft order, which is `revolution_count` bins.
    tone_limit = math.sqrt(max(revolution_count, 8.0))
    bins *= 1 / np.maximum(floor, magnitudes / tone_limit)
    return bins, floor[::WHITENING_BLOCK_BINS]


def _get_blocks(start_bin: int, stop_bin: int, block_count: int) -> slice:
    start = min(start_bin // WHITENING_BLOCK_BINS, block_count - 1)
    return slice(start, max(stop_bin // WHITENING_BLOCK_BINS, start + 1))


def _measure_white_level(levels: FloatArray) -> float | None:
    """Return the floor of the top octave, if it is flat."""
    sixteenths = levels[: levels.size // 16 * 16].reshape(16, -1)
    if not sixteenths.size:
        return None
    profile = sixteenths.mean(axis=1)
    top_octave = profile[8:]
    is_white = top_octave.max() < MAX_WHITE_RIPPLE * top_octave.min()
    return float(top_octave.mean()) if is_white else None


def _demodulate_bands(
    bins: ComplexArray, edges: IntArray, point_count: int
) -> tuple[FloatArray, FloatArray]:
    """Demodulate the bands between pairs of bin indices.

    Returns:
        Each envelope over its mean, less 1, of shape (band_count, point_count); and its second and
        fourth moments, of shape (2, band_count, KURTOSIS_BLOCK_COUNT).
    """
    from scipy import fft

    # The envelope's harmonics extend to the band's width, and must not alias into the spectrum.
    decimations = np.ceil((edges[:, 1] - edges[:, 0]) / point_count + 0.4).astype(int)
    decimations += (decimations == 7) | (decimations == 11) | (decimations == 13)
    envelopes = np.empty((len(edges), point_count), np.float32)
    moments = np.empty((2, len(edges), KURTOSIS_BLOCK_COUNT))
    # Transforms of one length are faster together.
    for decimation in set(decimations.tolist()):
        indices = np.flatnonzero(decimations == decimation)
        padded = np.zeros((indices.size, point_count * decimation), bins.dtype)
        for row, (start, stop) in zip(padded, edges[indices].tolist(), strict=True):
            band = bins[start:stop]
            row[: band.size] = band
        magnitudes = np.abs(fft.ifft(padded, norm="forward", overwrite_x=True))
        moments[:, indices] = _compute_block_moments(magnitudes)
        envelopes[indices] = _decimate_envelopes(magnitudes, decimation)
    envelopes *= 1 / envelopes.mean(axis=1, keepdims=True)
    envelopes -= 1
    edge_count = math.ceil(TAPER_FRACTION * point_count)
    envelopes[:, :edge_count] = envelopes[:, -edge_count:] = 0
    return envelopes, moments


def _compute_block_moments(envelopes: FloatArray) -> FloatArray:
    """Return the second and fourth moments of each row's blocks, from a sample of its points."""
    power = np.square(envelopes[:, :: max(envelopes.shape[1] // KURTOSIS_POINT_COUNT, 1) | 1])
    length = power.shape[1] // KURTOSIS_BLOCK_COUNT
    blocks = power[:, : length * KURTOSIS_BLOCK_COUNT].reshape(len(power), -1, length)
    return np.array([blocks @ np.ones(length, np.float32), np.vecdot(blocks, blocks)]) / length


def _decimate_envelopes(envelopes: FloatArray, decimation: int) -> FloatArray:
    """Filter each row with a triangle, which attenuates aliases by the square of a block mean."""
    if decimation == 1:
        return envelopes
    ramp = (np.arange(decimation, dtype=np.float32) + 0.5) / decimation
    blocks = envelopes.reshape(len(envelopes), -1, decimation)
    decimated = blocks @ (1 - ramp)
    decimated[:, 1:] += blocks[:, :-1] @ ramp
    return decimated


def _compute_kurtosis(moments: FloatArray) -> FloatArray:
    """Return a band-pass waveform's kurtosis from its envelope's second and fourth moments."""
    # For a waveform x with envelope a, E[x^4] / E[x^2]^2 = 1.5 E[a^4] / E[a^2]^2.
    return 1.5 * moments[1] / (np.square(moments[0]) + np.finfo(float).tiny)


def _compute_order_spectra(
    envelopes: FloatArray, revolution_count: float, max_order: float
) -> tuple[FloatArray, FloatArray, float, float, float]:
    """Return the fields of `EnvelopeBank` from `amplitudes` to `average_count`."""
    from scipy import fft, special

    point_count = envelopes.shape[1]
    # Sine windows that overlap by a third are nearly independent, and lose little of the record.
    frame_count = max(round(1.5 * revolution_count / FRAME_REVOLUTIONS - 0.5), 1)
    frame_length = int(3 * point_count / (2 * frame_count + 1))
    window = np.sin(np.arange(0.5, frame_length, dtype=np.float32) * (np.pi / frame_length))
    frames = frame_signal(envelopes, frame_length, count=frame_count)
    frames -= frames.mean(axis=-1, keepdims=True)
    frames *= window * (np.pi / frame_length)
    fft_length = fft.next_fast_len(ZERO_PADDING * frame_length, real=True)
    points_per_rev = point_count / revolution_count
    order_step, resolution = points_per_rev / fft_length, points_per_rev / frame_length
    transforms = fft.rfft(frames, fft_length)[..., : math.ceil(max_order / order_step)]
    amplitudes = np.sqrt(np.square(np.abs(transforms)).mean(axis=1))
    block_bins = max(MIN_FLOOR_BLOCK_BINS, round(FLOOR_BLOCK_ORDERS / resolution))
    medians = estimate_noise_floor(amplitudes[:, ::ZERO_PADDING], block_bins=block_bins)
    # The mean of n noise powers has a gamma distribution, whose median lies below its mean.
    median_power = special.gammaincinv(frame_count, 0.5) / frame_count
    floor = (medians / math.sqrt(median_power)).astype(np.float32)
    floor = np.repeat(floor, ZERO_PADDING, axis=1)[:, : amplitudes.shape[1]]
    amplitudes[:, 0] = 0
    return amplitudes, floor, order_step, resolution, frame_count
