"""The confidence test: whether a recording resembles the labelled ones of its predicted class."""

from typing import NamedTuple, Self

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.classification.amda.spectra import BIN_COUNT, compute_band_levels
from shaftwise.classification.amda.training_windows import WindowGroups
from shaftwise.classification.method import Arrays
from shaftwise.diagnostics import Diagnostic, Message

# Stored models depend on these three values.
BAND_BINS = 10
MIN_VOTE_FRACTION = 0.8
# Far from all training data every distance is about equal, so this also rejects unknown signals.
MAX_DISTANCE_RATIO = 0.4

_STORED_KEYS = {
    "band_levels": "landmarks.levels",
    "labels": "landmarks.labels",
    "is_recorded": "landmarks.recorded",
}

WINDOW_VOTES_DISAGREE = Message(
    "window_votes_disagree",
    "its windows disagree: only {vote_fraction:.0%} favour the best class",
    "uncertain",
)
FAR_FROM_CLASS_CENTROID = Message(
    "far_from_class_centroid",
    "its spectrum is unlike the labelled recordings of that class",
    "uncertain",
)


class ClassCentroids(NamedTuple):
    """The mean band spectrum of each class under each condition.

    Attributes:
        band_levels: Shape (centroid_count, band_count).
        labels: The class index of each centroid.
        is_recorded: False for an imputed group, which can reject a verdict but not confirm one.
    """

    band_levels: FloatArray
    labels: IntArray
    is_recorded: BoolArray

    @classmethod
    def from_groups(cls, recorded: WindowGroups, imputed: WindowGroups) -> Self:
        """Compute the centroids of groups of window spectra."""
        groups = recorded | imputed
        return cls(
            np.array([_compute_bands(spectra) for spectra in groups.values()]),
            np.array([label for _, label in groups]),
            np.array([key in recorded for key in groups]),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Read the centroids from a model file's arrays."""
        return cls(**{name: arrays[key] for name, key in _STORED_KEYS.items()})

    def to_arrays(self) -> Arrays:
        """Return the arrays under their keys in a model file."""
        return {key: getattr(self, name) for name, key in _STORED_KEYS.items()}

    def check_prediction(
        self, spectra: FloatArray, votes: IntArray, label: int
    ) -> Diagnostic | None:
        """Return why a recording's window spectra and votes do not support `label`, or None."""
        vote_fraction = float(np.mean(votes == label))
        if vote_fraction < MIN_VOTE_FRACTION:
            return WINDOW_VOTES_DISAGREE(vote_fraction=vote_fraction)
        distances = np.linalg.norm(self.band_levels - _compute_bands(spectra), axis=1)
        is_predicted = self.labels == label
        distance = float(distances[is_predicted & self.is_recorded].min())
        max_distance = MAX_DISTANCE_RATIO * float(distances[~is_predicted].min())
        if distance >= max_distance:
            return FAR_FROM_CLASS_CENTROID(distance=distance, max_distance=max_distance)
        return None


def _compute_bands(spectra: FloatArray) -> FloatArray:
    channel_count = spectra.shape[1] // BIN_COUNT
    return compute_band_levels(spectra, channel_count=channel_count, band_bins=BAND_BINS)
