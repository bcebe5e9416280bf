"""The feature groups that need no shaft speed: those against frequency, and impulsiveness."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.classification.template import feature_groups as groups
from shaftwise.classification.template.feature_groups import BLOCK_SIZE, FeatureGroup, FeatureLayout
from shaftwise.classification.template.spectra import (
    ENVELOPE_BAND_COUNT,
    TAPER_FRACTION,
    BandEdges,
    WindowSpectra,
)

DETAIL_REFERENCE_BANDS = 13
"""A detail is a band's mean log power less that of this many bands around it."""
MIN_IMPULSIVENESS = 0.01
"""Added before the logarithm, since the envelope of a pure tone has no variance."""

# Every group's edges are a subset of one of these grids.
_GRIDS = (groups.LINEAR_DETAILS[0], groups.WARPED_DETAILS[0], groups.RATIO)
_EDGES = np.concatenate([grid.edges for grid in _GRIDS])
_GRID_STARTS = np.cumsum([0, *(len(grid.edges) for grid in _GRIDS)])
_PASSBAND_EDGE = _GRIDS[0].band_count
_RATIO_EDGES = slice(_GRID_STARTS[2], None)
_RATIO_WIDTHS = np.diff(groups.RATIO.edges)


class _BandContrasts(NamedTuple):
    """Features that are the mean of a band less the mean of a wider band around it.

    Attributes:
        edge_indices: The start and stop of both bands in `_EDGES`, shaped (4, features).
        scales: The inverse of both bands' widths, shaped (2, features).
    """

    edge_indices: IntArray
    scales: FloatArray

    @classmethod
    def from_groups(cls, *feature_groups: FeatureGroup) -> _BandContrasts:
        indices = np.hstack([_get_edge_indices(group) for group in feature_groups])
        return cls(indices, 1 / (_EDGES[indices[1::2]] - _EDGES[indices[::2]]))

    def evaluate(self, integrals: FloatArray) -> FloatArray:
        """Return the features, from the integral of the log power up to each of `_EDGES`."""
        at_edges = integrals.take(self.edge_indices, axis=-1)
        means = at_edges[..., 1::2, :] - at_edges[..., ::2, :]
        means *= self.scales
        return means[..., 0, :] - means[..., 1, :]


def _get_edge_indices(group: FeatureGroup) -> IntArray:
    bands = np.arange(group.band_count)
    if group.is_normalized:
        reference_starts = bands - DETAIL_REFERENCE_BANDS // 2
        reference_stops = reference_starts + DETAIL_REFERENCE_BANDS
    else:
        reference_starts = bands - bands % BLOCK_SIZE
        reference_stops = reference_starts + BLOCK_SIZE
    indices = np.clip([bands, bands + 1, reference_starts, reference_stops], 0, group.band_count)
    grid = int(group in groups.WARPED_DETAILS)
    return _GRID_STARTS[grid] + indices * (_GRIDS[grid].band_count // group.band_count)


_CONTRASTS = _BandContrasts.from_groups(
    groups.FINE, groups.COARSE, groups.SHAPE, *groups.DETAIL_GROUPS
)
_CHANNEL_CONTRASTS = _BandContrasts.from_groups(*groups.CHANNEL_DETAILS)


def write_frequency_features(
    spectra: WindowSpectra, rpm: float | None, layout: FeatureLayout, output: FloatArray
) -> None:
    """Write the groups that need no orders into `output`, shaped (windows, blocks, 16)."""
    channel_count = spectra.bins.shape[1]
    # Twice the log magnitude, integrated over fractions of the Nyquist band.
    integrals = _locate_edges(spectra.length).interpolate(spectra.log_sums)
    integrals *= 4 / spectra.length
    levels = (integrals[..., _PASSBAND_EDGE] - integrals[..., 0]) / groups.PASSBAND
    output[:, layout.slices[groups.LEVEL].start] = tile_block(levels - 2 * math.log(rpm or 1))
    output[:, layout.slices[groups.IMPACTS].start] = _measure_impulsiveness(spectra.envelopes)
    common = integrals[:, 0] if channel_count == 1 else integrals.sum(axis=1) / channel_count
    contrasts = split_blocks(_CONTRASTS.evaluate(common))
    spectrum_count = layout.slices[groups.SHAPE].stop
    output[:, :spectrum_count], details = (
        contrasts[:, :spectrum_count],
        contrasts[:, spectrum_count:],
    )
    if channel_count > 1:
        # The excitation cancels in a channel's deviation from the mean, and leaves its path.
        deviations = integrals - common[:, np.newaxis]
        ratios = split_blocks(np.diff(deviations[..., _RATIO_EDGES]) / _RATIO_WIDTHS)
        output[:, layout.slices[groups.RATIO]] = ratios
        output[:, layout.slices[groups.BALANCE]] = split_blocks(ratios.sum(axis=-1) / BLOCK_SIZE)
        channel_details = split_blocks(_CHANNEL_CONTRASTS.evaluate(deviations))
        details = np.concatenate([details, channel_details], axis=1)
        details = details[:, _get_detail_order(channel_count)]
    if layout.has_details:
        output[:, layout.first_normalized :] = details


def compare_impulsiveness(impacts: FloatArray, reference: FloatArray) -> float:
    """Return the largest ratio of a band's impulsiveness to that in `reference`, or of noise."""
    # The envelope of Gaussian noise has a mean square of 4 / pi times its squared mean.
    gaussian = math.log(math.log(4 / math.pi) + MIN_IMPULSIVENESS)
    return math.exp((impacts - np.maximum(reference, gaussian))[:ENVELOPE_BAND_COUNT].max())


def split_blocks(values: FloatArray) -> FloatArray:
    """Reshape values of shape (windows, ...) to (windows, blocks, 16)."""
    return values.reshape(len(values), -1, BLOCK_SIZE)


def tile_block(values: FloatArray) -> FloatArray:
    """Repeat values of shape (windows, channels) to fill one block."""
    return values.take(_BLOCK_INDICES, axis=1, mode="wrap")


_BLOCK_INDICES = np.arange(BLOCK_SIZE)


@lru_cache(maxsize=16)
def _locate_edges(length: int) -> BandEdges:
    # The first bin holds the residual of the mean, and is skipped.
    return BandEdges.from_bins(0.5 + _EDGES * length / 2, length // 2 + 1)


@lru_cache(maxsize=16)
def _get_detail_order(channel_count: int) -> IntArray:
    """Return the permutation that sorts the mean's blocks, and then each channel's, by group."""
    sequence = groups.DETAIL_GROUPS + channel_count * groups.CHANNEL_DETAILS
    indices = [groups.DETAIL_GROUPS.index(group) for group in sequence]
    counts = [group.band_count // BLOCK_SIZE for group in sequence]
    return np.repeat(indices, counts).argsort(kind="stable")


def _measure_impulsiveness(envelopes: FloatArray) -> FloatArray:
    """Return each band's ratios of mean square to squared mean, and of mean to geometric mean."""
    margin = round(TAPER_FRACTION * envelopes.shape[-1])
    untapered = envelopes[..., margin:-margin]
    count = untapered.shape[-1]
    log_means = np.log(untapered.sum(axis=-1) / count)
    upper = np.log(np.vecdot(untapered, untapered) / count) - 2 * log_means
    lower = log_means - np.log(untapered).sum(axis=-1) / count
    logs = np.log(np.concatenate([upper, lower], axis=-1) + MIN_IMPULSIVENESS)
    return logs.sum(axis=1) / logs.shape[1]
