"""The summaries of several recordings, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.classification.template.features import RecordingSummary


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """One row per recording. See `RecordingSummary` for the columns."""

    means: FloatArray
    noise_variances: FloatArray
    is_valid: BoolArray
    window_counts: IntArray

    @classmethod
    def from_summaries(cls, summaries: Sequence[RecordingSummary]) -> FeatureTable:
        """Stack the summaries."""
        return cls(
            np.array([summary.mean for summary in summaries]),
            np.array([summary.noise_variance for summary in summaries]),
            np.array([summary.is_valid for summary in summaries]),
            np.array([summary.window_count for summary in summaries]),
        )

    @classmethod
    def concatenate(cls, tables: Sequence[FeatureTable]) -> FeatureTable:
        """Return the rows of all the tables."""
        return cls(*map(np.concatenate, zip(*(table._columns for table in tables), strict=True)))

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, rows: BoolArray | IntArray) -> FeatureTable:
        return FeatureTable(*(column[rows] for column in self._columns))

    @property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.means, self.noise_variances, self.is_valid, self.window_counts

    @cached_property
    def mean(self) -> FloatArray:
        """The mean of each block over the recordings in which it is valid."""
        if self.is_valid.all():
            return self.means.sum(axis=0) / len(self)
        counts = self.is_valid.sum(axis=0, dtype=np.float32).clip(1)
        return (self.means * self.is_valid[..., np.newaxis]).sum(axis=0) / counts[:, np.newaxis]

    @property
    def noise_variance(self) -> FloatArray:
        """The mean variance between windows, or 0 in a block where none was measured."""
        is_known = np.isfinite(self.noise_variances)
        totals = np.where(is_known, self.noise_variances, 0).sum(axis=0)
        return totals / is_known.sum(axis=0, dtype=np.float32).clip(1)

    def impute(self, features: FloatArray) -> FeatureTable:
        """Return the table with its invalid blocks replaced by those of `features`."""
        if self.is_valid.all():
            return self
        means = np.where(self.is_valid[..., np.newaxis], self.means, features)
        return replace(self, means=means, is_valid=np.ones_like(self.is_valid))
