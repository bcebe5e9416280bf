"""The classical nonlinear measures, each of which averages the phase space to one number.

Noise removes the scaling range of the first two long before it hides a portrait.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.errors import SignalError, UsageError
from shaftwise.phase.cao import (
    DUPLICATE_DISTANCE,
    find_nearest_distinct,
    iterate_max_distances,
    select_query_blocks,
)
from shaftwise.phase.embedding import estimate_decorrelation_delay, make_delay_vectors

MAX_SAMPLES = 20_000
"""Only the start of a longer signal is measured."""
MIN_VECTOR_COUNT = 200
QUERY_COUNT = 1500
DEFAULT_DIMENSION = 4
THEILER_DELAYS = 4
"""Points that are closer in time than this many delays are not neighbours."""
BIN_SHIFT, BINS_PER_OCTAVE = 21, 4
"""The bits of a float32, shifted right, count quarter octaves, so binning needs no logarithm."""
SCALING_OCTAVES = 2
MIN_PAIR_COUNT, MAX_PAIR_FRACTION = 300, 0.1
MAX_SLOPE_GROWTH = 0.09
"""The relative change that two more embedding dimensions may make to the correlation dimension."""
HORIZON_DELAYS = 60
MIN_LOG_DIVERGENCE = math.log(2)
SATURATION_MARGIN = 1.4
"""Divergence is fitted until its logarithm is within this of the attractor's size."""
ENTROPY_BLOCK_ROWS = 64


class NonlinearMeasures(NamedTuple):
    """The correlation dimension, the largest Lyapunov exponent and the approximate entropy."""

    correlation_dimension: float | None
    lyapunov_per_s: float | None
    approximate_entropy: float


def nonlinear_measures(samples: ArrayLike, *, fs: float) -> NonlinearMeasures:
    """Compute all three measures of a signal sampled at `fs` Hz, with their default settings."""
    return NonlinearMeasures(
        correlation_dimension(samples),
        lyapunov_exponent(samples, fs=fs),
        approximate_entropy(samples),
    )


def correlation_dimension(
    samples: ArrayLike, *, dimension: int = DEFAULT_DIMENSION, delay: int | None = None
) -> float | None:
    """Estimate Grassberger and Procaccia's slope of log C(r) against log r where it is most linear.

    Args:
        samples: Signal of shape (sample_count,).
        dimension: The embedding dimension.
        delay: In samples. The default follows the autocorrelation.

    Returns:
        The slope, or None if it grows with the embedding dimension, as that of noise does.

    Raises:
        SignalError: `samples` is not one channel of finite, varying values.
        UsageError: `dimension` or `delay` is below 1.

    >>> round(correlation_dimension(np.sin(np.arange(4000) * 0.37)), 1)
    1.0
    """
    signal = _standardize_signal(samples, dimension, delay)
    delay = delay or estimate_decorrelation_delay(signal)
    if len(signal) < (dimension + 1 + 4 * THEILER_DELAYS) * delay + MIN_VECTOR_COUNT:
        return None
    radii, sums = _compute_correlation_sums(signal, dimension, delay)
    is_usable = (sums[1] >= MIN_PAIR_COUNT) & (sums[0] <= MAX_PAIR_FRACTION * sums[0, -1])
    is_usable &= radii > 100 * DUPLICATE_DISTANCE
    width = SCALING_OCTAVES * BINS_PER_OCTAVE + 1
    if is_usable.sum() < width:
        return None
    x = make_delay_vectors(np.log(radii[is_usable], dtype=float), width)
    x = x - x.mean(axis=1, keepdims=True)
    y = np.stack([make_delay_vectors(np.log(row[is_usable]), width) for row in sums])
    y -= y.mean(axis=2, keepdims=True)
    slopes = (x * y).sum(axis=2) / np.square(x).sum(axis=1)
    residuals = np.square(y - slopes[..., None] * x).mean(axis=(0, 2))
    # The strict inequality also rejects the zero slope below a quantisation step.
    indices = np.flatnonzero(np.abs(slopes[1] - slopes[0]) < MAX_SLOPE_GROWTH * slopes[0])
    return float(slopes[:, indices[residuals[indices].argmin()]].mean()) if len(indices) else None


def lyapunov_exponent(
    samples: ArrayLike, *, fs: float, dimension: int = DEFAULT_DIMENSION, delay: int | None = None
) -> float | None:
    """Estimate the largest Lyapunov exponent by Rosenstein, Collins and De Luca's method.

    The arguments and exceptions are those of `correlation_dimension`, with `fs` in Hz.

    Returns:
        The exponent in 1/s; 0 if the distance between neighbours never doubles; or None if it is
        too large at the start for that to show.

    >>> logistic = [0.3]
    >>> for _ in range(3000):
    ...     logistic.append(4 * logistic[-1] * (1 - logistic[-1]))
    >>> round(lyapunov_exponent(logistic, fs=1), 1)
    0.7
    """
    signal = _standardize_signal(samples, dimension, delay).astype(np.float32)
    delay = delay or estimate_decorrelation_delay(signal)
    horizon = min(HORIZON_DELAYS * delay, len(signal) // 4)
    if len(signal) - horizon < (dimension + 4 * THEILER_DELAYS) * delay + MIN_VECTOR_COUNT:
        return None
    vectors = make_delay_vectors(signal, dimension, delay)
    queries, neighbors = _find_neighbor_pairs(vectors[:-horizon], THEILER_DELAYS * delay)

    def compute_log_distance(rows: IntArray, other_rows: IntArray) -> float:
        squared = np.square(vectors[rows] - vectors[other_rows]).sum(axis=1)
        return float(np.log(squared + DUPLICATE_DISTANCE**2).mean() / 2)

    # The neighbours were selected for their similarity within one vector, so the fit starts after.
    steps = np.arange((dimension - 1) * delay + 1, horizon, max(delay // 4, 1))
    divergence = np.array([compute_log_distance(queries + n, neighbors + n) for n in steps])
    saturation = compute_log_distance(queries, np.roll(queries, 1)) - SATURATION_MARGIN
    is_fitted = np.logical_and.accumulate(divergence < saturation)
    # A flow diverges faster than its exponent during the first delays, so they are insufficient.
    if is_fitted.sum() < 3 or np.ptp(steps[is_fitted]) < 4 * delay - 2:
        return None
    slope = float(np.polyfit(steps[is_fitted], divergence[is_fitted], 1)[0])
    if slope * np.ptp(steps[is_fitted]) >= MIN_LOG_DIVERGENCE:
        return slope * fs
    return 0.0 if is_fitted.all() else None


def approximate_entropy(
    samples: ArrayLike, *, dimension: int = 2, tolerance: float = 0.2, delay: int = 1
) -> float:
    """Compute Pincus's approximate entropy, in nats. It is 0 for a periodic signal.

    The arguments and exceptions are those of `correlation_dimension`. `tolerance` is the largest
    difference between matching samples, in standard deviations.

    >>> abs(round(approximate_entropy([0, 1, 2] * 300), 3))
    0.0
    """
    signal = _standardize_signal(samples, dimension, delay)
    if not tolerance > 0:
        raise UsageError(f"tolerance must be positive, got {tolerance}.")
    if len(signal) < dimension * delay + 2:
        raise UsageError(f"{len(signal)} samples are too few for {dimension=} and {delay=}.")
    # With NaN padding, a pattern that extends past the end matches none at the longer length.
    vectors = make_delay_vectors(np.append(signal, np.full(delay, np.nan)), dimension + 1, delay)
    columns = np.ascontiguousarray(vectors[np.argsort(vectors[:, 0])].T)
    match_counts = np.zeros((2, len(vectors)))
    for start in range(0, len(vectors), ENTROPY_BLOCK_ROWS):
        rows = slice(start, start + ENTROPY_BLOCK_ROWS)
        block = columns[:, rows, None]
        # Sorted by their first sample, the possible matches are contiguous.
        bounds = block[0, 0, 0] - 1.01 * tolerance, block[0, -1, 0] + 1.01 * tolerance
        candidates = columns[:, None, slice(*columns[0].searchsorted(bounds))]
        is_close = np.abs(block - candidates) <= tolerance
        is_match = is_close[:-1].all(axis=0)
        match_counts[:, rows] = is_match.sum(axis=1), (is_match & is_close[-1]).sum(axis=1)
    shorter, longer = (counts[counts > 0] for counts in match_counts)
    return float(np.log(shorter / len(shorter)).mean() - np.log(longer / len(longer)).mean())


def _compute_correlation_sums(
    signal: FloatArray, dimension: int, delay: int
) -> tuple[FloatArray, FloatArray]:
    """Return radii, and the pair counts within them for `dimension` and `dimension + 2`."""
    vectors = make_delay_vectors(signal.astype(np.float32), dimension + 2, delay)
    infinity_bin = int(np.float32(np.inf).view(np.int32)) >> BIN_SHIFT
    counts = np.zeros((2, infinity_bin + 1))
    for queries in select_query_blocks(len(vectors), QUERY_COUNT):
        matrices = iterate_max_distances(vectors, queries, theiler_window=THEILER_DELAYS * delay)
        for column_count, distances in enumerate(matrices, 1):
            if column_count in (dimension, dimension + 2):
                bins = distances.view(np.int32).ravel() >> BIN_SHIFT
                counts[int(column_count > dimension)] += np.bincount(bins, None, infinity_bin + 1)
    radii = (np.arange(1, infinity_bin + 1, dtype=np.int32) << BIN_SHIFT).view(np.float32)
    return radii, counts[:, :-1].cumsum(axis=1)


def _find_neighbor_pairs(vectors: FloatArray, theiler_window: int) -> tuple[IntArray, IntArray]:
    """Return the indices of some vectors and of their nearest neighbours."""
    blocks, neighbors = select_query_blocks(len(vectors), QUERY_COUNT), []
    for queries in blocks:
        (distances,) = deque(
            iterate_max_distances(vectors, queries, theiler_window=theiler_window), 1
        )
        neighbors.append(find_nearest_distinct(distances)[0])
    return np.concatenate(blocks), np.concatenate(neighbors)


def _standardize_signal(samples: ArrayLike, dimension: int, delay: int | None) -> FloatArray:
    if dimension < 1 or (delay is not None and delay < 1):
        raise UsageError(f"dimension and delay must be at least 1, got {dimension} and {delay}.")
    signal = np.asarray(samples, dtype=float)[:MAX_SAMPLES]
    if signal.ndim != 1 or len(signal) < 8 or not 0 < np.ptp(signal) < np.inf:
        raise SignalError("samples must be one channel of at least 8 finite values that vary.")
    return (signal - signal.mean()) / signal.std()
