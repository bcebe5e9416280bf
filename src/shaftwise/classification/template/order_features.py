"""The feature groups against shaft order."""

import math
from itertools import pairwise, starmap

import numpy as np
import scipy.fft

from shaftwise.arrays import BoolArray, FloatArray
from shaftwise.classification.template import feature_groups as groups
from shaftwise.classification.template.feature_groups import (
    BLOCK_SIZE,
    ENVELOPE_HALF_COUNT,
    FeatureLayout,
)
from shaftwise.classification.template.frequency_features import split_blocks, tile_block
from shaftwise.classification.template.spectra import (
    ENVELOPE_BAND_COUNT,
    TINY,
    BandEdges,
    WindowSpectra,
    accumulate,
)
from shaftwise.dsp.windows import get_hann_window

SPEED_MARGIN = 1.15
MAX_LINE_ORDER = SPEED_MARGIN * float(groups.LOW_ORDERS.edges[-1])
"""The range of the Hann power spectrum, which allows for the error of a stated speed."""
FLOOR_HALF_WIDTH_ORDERS = 3
"""A line's noise floor is measured this far to either side, or over its band's width if larger."""


def _get_floor_edges() -> FloatArray:
    """Return the start and the stop of each line's floor, alternately."""
    edges = groups.LINES.edges
    centers = (edges[1:] + edges[:-1]) / 2
    half_widths = np.maximum(np.diff(edges), FLOOR_HALF_WIDTH_ORDERS)
    starts = np.maximum(centers - half_widths, groups.LOW_ORDERS.edges[0])
    return np.c_[starts, centers + half_widths].ravel()


# The edges of all bands are located in one pass, and are then read from four spectra: the Hann
# power, the log magnitude, the power, and the envelope's power.
_EDGE_RUNS = (
    *(groups.HARMONICS.edges, groups.LOW_ORDERS.edges, np.array([0.75, 1.25])),
    *(groups.HIGH_ORDERS.edges, _get_floor_edges()),
    groups.LINES.edges,
    groups.ENVELOPE.edges,
)
_EDGES = np.concatenate(_EDGE_RUNS)
_INVERSE_WIDTHS = 1 / np.diff(_EDGES)
_STARTS = np.cumsum([0, *map(len, _EDGE_RUNS)]).tolist()
_HARMONICS, _LOW_ORDERS, _ONE_X, _HIGH_ORDERS, _FLOORS, _LINES, _ENVELOPE = (
    slice(start, stop - 1) for start, stop in pairwise(_STARTS)
)
_SOURCE_STARTS = [_STARTS[index] for index in (0, 3, 5, 6, 7)]
_SOURCE_EDGES = list(starmap(slice, pairwise(_SOURCE_STARTS)))
_SOURCE_INDICES = np.repeat(np.arange(4), np.diff(_SOURCE_STARTS))


def _get_block_stops(bands: slice, step: int = 1) -> FloatArray:
    return _EDGES[1:][bands][::step][BLOCK_SIZE - 1 :: BLOCK_SIZE]


_SPECTRUM_BLOCK_STOPS = np.concatenate(
    [
        _EDGES[1:][_ONE_X],
        *map(_get_block_stops, (_HARMONICS, _LOW_ORDERS, _HIGH_ORDERS)),
        _get_block_stops(_FLOORS, 2),
    ]
)
_ENVELOPE_BLOCK_STOPS = np.tile(_get_block_stops(_ENVELOPE), ENVELOPE_HALF_COUNT)


def write_order_features(
    spectra: WindowSpectra,
    hann_power: FloatArray,
    rpm: float,
    layout: FeatureLayout,
    output: FloatArray,
) -> BoolArray:
    """Write the groups against order into `output`, shaped (windows, blocks, 16).

    Returns:
        Whether each block of `ORDER_GROUPS` lies within the passband.
    """
    channel_count = hann_power.shape[1]
    bins_per_order = rpm / 60 / spectra.bin_hz
    low_bins = spectra.bins[..., : int(bins_per_order * groups.LINES.edges[-1]) + 2]
    envelope_power = _compute_envelope_power(spectra.envelopes)
    max_order = groups.PASSBAND * spectra.length / 2 / bins_per_order
    max_envelope_order = (envelope_power.shape[-1] - 1) / bins_per_order
    envelope_power = envelope_power[..., : int(bins_per_order * groups.ENVELOPE.edges[-1]) + 2]
    sources = (
        accumulate(hann_power),
        spectra.log_sums,
        accumulate(np.square(np.abs(low_bins))),
        accumulate(envelope_power),
    )
    bin_counts = np.array([source.shape[-1] - 1 for source in sources])[_SOURCE_INDICES]
    edges = BandEdges.from_bins(_EDGES * bins_per_order, bin_counts)
    *integrals, envelope_integrals = map(edges.interpolate, sources, _SOURCE_EDGES, strict=True)
    scales = _INVERSE_WIDTHS / bins_per_order
    means = np.concatenate(integrals, axis=-1)
    means = (means[..., 1:] - means[..., :-1]) * scales[: _LINES.stop]

    powers = means[..., : _ONE_X.stop]
    log_powers = np.log(np.abs(powers) + (1e-12 * powers.max(axis=-1, keepdims=True) + TINY))
    # The unbalance force rises with the square of the speed, so its power with the fourth power.
    unbalance = log_powers[..., -1] + math.log(1 / 60 / spectra.fs / rpm**3)
    log_powers = log_powers.sum(axis=1) / channel_count
    # The transfer path cancels in a line's height above its floor, at whatever frequency it lies.
    heights = np.log(np.abs(means[..., _LINES]) + TINY) - 2 * means[..., _FLOORS][..., ::2]
    envelope = (envelope_integrals[..., 1:] - envelope_integrals[..., :-1]) * scales[_ENVELOPE]
    envelope_count = _count_bands(groups.ENVELOPE.edges, max_envelope_order)
    envelope = _subtract_mean(np.sqrt(np.abs(envelope)), envelope_count)
    in_band = envelope[..., :envelope_count]
    envelope /= np.sqrt(np.vecdot(in_band, in_band) / envelope_count)[..., None] + TINY

    slices = layout.slices
    output[:, slices[groups.UNBALANCE].start] = tile_block(unbalance)
    output[:, slices[groups.HARMONICS]] = _center_blocks(log_powers[:, _HARMONICS])
    low_order_count = _count_bands(groups.LOW_ORDERS.edges, max_order)
    output[:, slices[groups.LOW_ORDERS]] = split_blocks(
        _subtract_mean(log_powers[:, _LOW_ORDERS], low_order_count)
    )
    output[:, slices[groups.HIGH_ORDERS]] = _center_blocks(
        means[..., _HIGH_ORDERS].sum(axis=1) * (2 / channel_count)
    )
    output[:, slices[groups.LINES]] = split_blocks(heights.sum(axis=1) / channel_count)
    output[:, slices[groups.ENVELOPE]] = split_blocks(envelope)
    return np.concatenate(
        [max_order >= _SPECTRUM_BLOCK_STOPS, max_envelope_order >= _ENVELOPE_BLOCK_STOPS]
    )


def _compute_envelope_power(envelopes: FloatArray) -> FloatArray:
    """Return the power spectrum of the summed envelopes of each half of the passband."""
    window_count, channel_count, _, width = envelopes.shape
    shape = window_count, channel_count, ENVELOPE_HALF_COUNT, -1, width
    halves = envelopes.reshape(shape).sum(axis=(1, 3))
    halves -= channel_count * ENVELOPE_BAND_COUNT / ENVELOPE_HALF_COUNT
    halves *= get_hann_window(width, np.float32)
    return np.square(np.abs(scipy.fft.rfft(halves, overwrite_x=True)))


def _count_bands(edges: FloatArray, max_order: float) -> int:
    """Return the number of bands that end at or below `max_order`, and at least 1."""
    return max(int(edges.searchsorted(max_order, side="right")) - 1, 1)


def _subtract_mean(values: FloatArray, band_count: int) -> FloatArray:
    return values - values[..., :band_count].sum(axis=-1, keepdims=True) / band_count


def _center_blocks(values: FloatArray) -> FloatArray:
    return _subtract_mean(split_blocks(values), BLOCK_SIZE)
