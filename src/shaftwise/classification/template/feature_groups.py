"""The feature groups of the default method, and their positions in a feature array.

The features of a window are split into blocks of 16 values, and each block is compared on its own.
A band that a change of speed disturbs then affects a few blocks, and the others decide.

These definitions give the arrays of stored models their meaning. Append groups, and change none.
"""

from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise, starmap
from typing import Any, Literal

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray

BLOCK_SIZE = 16
PASSBAND = 0.9
"""The fraction of the Nyquist band that is used. Anti-aliasing filters act above it."""
ENVELOPE_HALF_COUNT = 2
"""The envelope spectrum is taken in the lower and in the upper half of the passband."""


@dataclass(frozen=True, eq=False)
class FeatureGroup:
    """One kind of feature.

    Attributes:
        name: The key of the group's weight.
        title: The name in reports.
        axis: The unit of `edges`: fractions of the Nyquist frequency, orders, or none.
        edges: The edges of the group's bands.
        is_normalized: Whether blocks are compared by correlation rather than by distance.
        variance_floor: A squared difference that is insignificant, for a block of one level.
    """

    name: str
    title: str
    axis: Literal["nyquist", "orders"] | None
    edges: FloatArray
    is_normalized: bool = False
    variance_floor: float = 0.0

    @property
    def band_count(self) -> int:
        """The number of bands."""
        return len(self.edges) - 1


def get_linear_edges(band_count: int) -> FloatArray:
    """Return the edges of equal bands, as fractions of the Nyquist frequency."""
    return np.linspace(0, PASSBAND, band_count + 1)


def get_warped_edges(band_count: int, width_ratio: float) -> FloatArray:
    """Return the edges of bands of which the last is `width_ratio` times as wide as the first."""
    return PASSBAND * (np.geomspace(1, width_ratio, band_count + 1) - 1) / (width_ratio - 1)


_ONE_BLOCK = np.arange(BLOCK_SIZE + 1.0)

FINE = FeatureGroup("fine", "fine structure of the spectrum", "nyquist", get_linear_edges(512))
COARSE = FeatureGroup("coarse", "resonances", "nyquist", get_linear_edges(64))
SHAPE = FeatureGroup("shape", "overall shape of the spectrum", "nyquist", get_linear_edges(16))
RATIO = FeatureGroup("ratio", "transmissibility", "nyquist", get_warped_edges(256, 21))
BALANCE = FeatureGroup("balance", "balance between channels", "nyquist", RATIO.edges[::BLOCK_SIZE])
IMPACTS = FeatureGroup("impacts", "impulsiveness", None, _ONE_BLOCK)
LEVEL = FeatureGroup("level", "broadband level", None, _ONE_BLOCK, variance_floor=0.25)
UNBALANCE = FeatureGroup("unbalance", "1x amplitude", None, _ONE_BLOCK, variance_floor=0.25)
HARMONICS = FeatureGroup("harmonics", "shaft harmonics", "orders", (np.arange(129) + 1.5) / 8)
LOW_ORDERS = FeatureGroup("low_orders", "low orders", "orders", np.geomspace(0.3, 30, 113))
HIGH_ORDERS = FeatureGroup("high_orders", "high orders", "orders", np.arange(7.5, 200))
LINES = FeatureGroup(
    "lines", "lines above the noise floor", "orders", np.r_[0.5:16, np.geomspace(16.5, 260, 33)]
)
ENVELOPE = FeatureGroup("envelope", "envelope spectrum", "orders", np.geomspace(0.3, 20, 97))
ORDER_GROUPS = (UNBALANCE, HARMONICS, LOW_ORDERS, HIGH_ORDERS, LINES, ENVELOPE)

LINEAR_DETAILS = tuple(
    FeatureGroup(f"detail_{count}", "resonance pattern", "nyquist", get_linear_edges(count), True)
    for count in (2048, 1024, 512, 256, 128, 32)
)
WARPED_DETAILS = tuple(
    FeatureGroup(
        f"warped_{count}", "resonance pattern", "nyquist", get_warped_edges(count, 200), True
    )
    for count in (512, 128, 32)
)
DETAIL_GROUPS = LINEAR_DETAILS + WARPED_DETAILS
"""Band-pass filtered copies of the log spectrum, from narrow to wide bands."""
CHANNEL_DETAILS = DETAIL_GROUPS[2:]
"""These cover the mean of several channels, and then each channel's deviation from that mean."""


@dataclass(frozen=True, eq=False)
class FeatureLayout:
    """The positions of the groups along the block axis, for one number of channels.

    Attributes:
        channel_count: The number of channels.
        groups: In the order of the blocks.
        slices: The blocks of each group.
        group_indices: The index in `groups` of each block.
        variance_floor: That of each block's group.
        first_normalized: The index from which all blocks are normalised.
    """

    channel_count: int
    groups: tuple[FeatureGroup, ...]
    slices: dict[FeatureGroup, slice]
    group_indices: IntArray
    variance_floor: FloatArray
    first_normalized: int

    def __reduce__(self) -> tuple[Any, ...]:
        # Groups are compared by identity, so a worker process must use its own.
        return partial(get_layout, has_details=self.has_details), (self.channel_count,)

    @property
    def has_details(self) -> bool:
        """Whether the layout includes `DETAIL_GROUPS`."""
        return self.first_normalized < self.block_count

    @property
    def block_count(self) -> int:
        """The total number of blocks."""
        return len(self.group_indices)

    def distribute_weights(
        self, group_weights: FloatArray, block_fractions: FloatArray
    ) -> FloatArray:
        """Divide each group's weight among its blocks in proportion to `block_fractions`.

        Returns:
            One weight per block. They sum to 1, and a group whose fractions are all 0 is left out.
        """
        totals = np.bincount(self.group_indices, block_fractions)
        weights = block_fractions * (group_weights / np.maximum(totals, 1e-30))[self.group_indices]
        return (weights / weights.sum()).astype(np.float32)

    def restrict_weights(self, weights: FloatArray, is_valid: BoolArray) -> FloatArray:
        """Move the weight of invalid blocks to the valid blocks of the same group."""
        return self.distribute_weights(np.bincount(self.group_indices, weights), weights * is_valid)


@cache
def get_layout(channel_count: int, *, has_details: bool = True) -> FeatureLayout:
    """Return the feature layout. Models of method version 1 have no detail groups."""
    repeats = dict.fromkeys((FINE, COARSE, SHAPE), 1)
    if channel_count > 1:
        repeats |= dict.fromkeys((RATIO, BALANCE), channel_count)
    repeats |= dict.fromkeys((IMPACTS, LEVEL, *ORDER_GROUPS), 1) | {ENVELOPE: ENVELOPE_HALF_COUNT}
    if has_details:
        repeats |= dict.fromkeys(DETAIL_GROUPS, 1)
        if channel_count > 1:
            repeats |= dict.fromkeys(CHANNEL_DETAILS, 1 + channel_count)
    groups = tuple(repeats)
    counts = [repeats[group] * group.band_count // BLOCK_SIZE for group in groups]
    starts = np.cumsum([0, *counts]).tolist()
    group_indices = np.repeat(np.arange(len(groups)), counts)
    slices = dict(zip(groups, starmap(slice, pairwise(starts)), strict=True))
    return FeatureLayout(
        channel_count,
        groups,
        slices,
        group_indices,
        np.array([group.variance_floor for group in groups], np.float32)[group_indices],
        first_normalized=slices[ENVELOPE].stop,
    )
