"""Tracking of a run-up or coast-down from vibration alone, as a ridge in the spectrogram."""

import math

import numpy as np

from shaftwise.arrays import FloatArray, IntArray, make_read_only
from shaftwise.dsp.framing import frame_signal
from shaftwise.dsp.motion import ShaftMotion, extrapolate_linear
from shaftwise.dsp.peaks import estimate_noise_floor, find_local_maxima, interpolate_peaks
from shaftwise.dsp.spectrum import compute_spectrogram

ORDERS = np.arange(1, 7)
ORDER_WEIGHTS = 1 / np.sqrt(ORDERS)
GRID_STEP = 0.01
"""The relative spacing of the candidate speeds."""
ORDER_SHIFTS = np.rint(np.log(ORDERS) / GRID_STEP).astype(int)
LINE_WIDTH_BINS, LINE_WIDTH_FRACTION = 0.4, 0.02
"""A line supports the candidates within so many bins plus this fraction of its frequency."""
MAX_JUMP_STEPS, MAX_JUMP_COST = 30, 6.0
"""The largest change of speed between two frames, in grid steps, and its cost."""
MIN_SHAFT_BINS = 3
"""The harmonics of a slower candidate would overlap."""
MIN_FRAME_COUNT = 12
MIN_CONTRAST, MIN_FRAME_FRACTION = 4.0, 0.5
"""A ridge has a line of this contrast in this fraction of the frames."""
MIN_SPEED_RATIO = 1.12
"""A smaller change of speed is tracked more precisely from the phase."""
MAX_ORDER = 32
BACKGROUND_QUANTILE = 0.2
MAX_GAP_FRAMES = 3
"""The ridge is interpolated across this many frames without a line, or a tenth of all frames."""


def find_sweep(samples: FloatArray, *, fs: float, nominal_hz: float) -> ShaftMotion | None:
    """Find a harmonic series whose frequency changes.

    Args:
        samples: Signal of shape (channel_count, sample_count).
        fs: Sampling rate in Hz.
        nominal_hz: The shaft frequency, to within a factor of about 3.

    Returns:
        The motion of the series to about 1% in speed, or None. It may be a multiple of the shaft's.
        It excludes an end of the signal without lines, such as a standstill.
    """
    from scipy import fft

    duration_s = samples.shape[-1] / fs
    # In a frame of this length, a line that sweeps from 0 to `nominal_hz` crosses one bin.
    frame_length = fft.next_fast_len(max(round(math.sqrt(duration_s / nominal_hz) * fs), 4), True)
    hop = frame_length // 2
    if samples.shape[-1] < frame_length + (MIN_FRAME_COUNT - 1) * hop:
        return None
    spectrogram = compute_spectrogram(
        samples, fs=fs, frame_length=frame_length, hop=hop, max_hz=MAX_ORDER * nominal_hz
    )
    contrast = _compute_contrast(spectrogram.amplitudes)
    if contrast.shape[1] < 4 * MIN_SHAFT_BINS:
        return None
    grid = np.exp(np.arange(math.log(MIN_SHAFT_BINS), math.log(contrast.shape[1] / 3), GRID_STEP))
    evidence = _compute_order_evidence(contrast, grid)
    if (evidence.max(axis=(1, 2)) > math.log(MIN_CONTRAST)).mean() < MIN_FRAME_FRACTION:
        return None
    path = _find_best_path(ORDER_WEIGHTS @ evidence)
    path_evidence = evidence[np.arange(len(path)), :, path]
    frame_indices = _select_tracked_frames(path_evidence)
    if len(frame_indices) < MIN_FRAME_FRACTION * len(path):
        return None
    frequencies_hz = grid[path[frame_indices]] * spectrogram.step
    low_hz, high_hz = np.quantile(frequencies_hz, [0.05, 0.95])
    if high_hz <= MIN_SPEED_RATIO * low_hz:
        return None
    times_s = (frame_indices * hop + frame_length / 2) / fs
    # The motion extends to an end of the signal only if the ridge is tracked close to it.
    margin_s = MAX_GAP_FRAMES * hop / fs
    start_s = 0.0 if times_s[0] <= margin_s else times_s[0]
    stop_s = duration_s if duration_s - times_s[-1] <= margin_s else times_s[-1]
    return _integrate_frequency(times_s, frequencies_hz, start_s, stop_s)


def _compute_contrast(amplitudes: FloatArray) -> FloatArray:
    """Divide (channel, frame, bin) amplitudes by their background, and average the channels."""
    # Fixed tones and resonances are present in nearly all frames. The lines of a constant speed
    # before or after the sweep are not.
    rank = int(BACKGROUND_QUANTILE * amplitudes.shape[1])
    fixed = np.sort(amplitudes, axis=1)[:, rank : rank + 1]
    fixed += 1e-4 * amplitudes.max(axis=(1, 2), keepdims=True)
    background = np.maximum(estimate_noise_floor(amplitudes), fixed)
    return np.sqrt(np.square(amplitudes / background).mean(axis=0)) + 1e-9


def _compute_order_evidence(contrast: FloatArray, grid: FloatArray) -> FloatArray:
    """Return the log contrast of the line at each order of each candidate, (frame, order, grid).

    Each line is replaced by a narrow lobe, so that a nearby bearing tone cannot bias the ridge.
    """
    # With their first and last bins cleared, the frames can be searched as one spectrum.
    bin_count, is_inner = contrast.shape[1], np.ones(contrast.shape, dtype=bool)
    is_inner[:, [0, -1]] = False
    threshold = np.where(is_inner, MIN_CONTRAST / 2, np.inf).ravel()
    indices = find_local_maxima(contrast.ravel(), threshold=threshold)
    fractional_indices, heights = interpolate_peaks(contrast.ravel(), indices)
    frames = indices // bin_count
    centers = fractional_indices - frames * bin_count
    extended_grid = grid[0] * np.exp(GRID_STEP * np.arange(len(grid) + ORDER_SHIFTS[-1]))
    widths = LINE_WIDTH_BINS + LINE_WIDTH_FRACTION * centers
    starts, stops = extended_grid.searchsorted([centers - widths, centers + widths])
    lines = np.repeat(np.arange(len(centers)), stops - starts)
    columns = np.arange(len(lines)) + (stops - np.cumsum(stops - starts))[lines]
    lobes = 1 - np.square((extended_grid[columns] - centers[lines]) / widths[lines])
    evidence = np.zeros((len(contrast), len(extended_grid)), dtype=np.float32)
    values = (lobes * np.log(heights)[lines]).astype(np.float32)
    np.maximum.at(evidence.ravel(), frames[lines] * len(extended_grid) + columns, values)
    return evidence[:, ORDER_SHIFTS[:, np.newaxis] + np.arange(len(grid))]


def _select_tracked_frames(path_evidence: FloatArray) -> IntArray:
    """Return the frames with a line on the ridge, in the longest run without a large gap."""
    indices = np.flatnonzero(path_evidence.max(axis=1) > math.log(MIN_CONTRAST))
    max_gap = max(MAX_GAP_FRAMES, len(path_evidence) // 10)
    return max(np.split(indices, np.flatnonzero(np.diff(indices) > max_gap) + 1), key=len)


def _find_best_path(scores: FloatArray) -> IntArray:
    """Return the column in each row that maximises the total score less jump costs (Viterbi)."""
    jumps = np.arange(-MAX_JUMP_STEPS, MAX_JUMP_STEPS + 1)
    costs = MAX_JUMP_COST * (abs(jumps) / MAX_JUMP_STEPS) ** 1.5
    columns = np.arange(scores.shape[1])
    padded_totals = np.full(len(columns) + 2 * MAX_JUMP_STEPS, -np.inf)
    predecessors = frame_signal(padded_totals, len(jumps), hop=1)
    totals = padded_totals[MAX_JUMP_STEPS:-MAX_JUMP_STEPS]
    totals[:], backpointers = scores[0], []
    for row in scores[1:]:
        candidates = predecessors - costs
        best = candidates.argmax(axis=1)
        backpointers.append(columns + jumps[best])
        totals[:] = candidates[columns, best] + row
    path = [totals.argmax()]
    for pointers in reversed(backpointers):
        path.append(pointers[path[-1]])
    return np.array(path[::-1])


def _integrate_frequency(
    times_s: FloatArray, hz: FloatArray, start_s: float, stop_s: float
) -> ShaftMotion:
    knots_s, step_s = np.linspace(start_s, stop_s, 4 * len(times_s), retstep=True)
    knot_hz = np.clip(extrapolate_linear(knots_s, times_s, hz), 0.7 * hz.min(), 1.1 * hz.max())
    turns = np.cumsum((knot_hz[1:] + knot_hz[:-1]) / 2) * step_s
    return ShaftMotion(make_read_only(knots_s), make_read_only(np.append(0, turns)))
