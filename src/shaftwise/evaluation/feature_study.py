"""The paper's Table 2 and feature figures: the distances between classes and conditions."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.classification.amda.layers import apply_layers
from shaftwise.classification.amda.methods import WindowMethod, parse_method_name
from shaftwise.classification.amda.spectra import WINDOW_LENGTH, select_evenly
from shaftwise.classification.kmmd import compute_median_distance, kmmd
from shaftwise.evaluation.protocol import Segment, Split
from shaftwise.evaluation.trials import Trial
from shaftwise.recording import Recording
from shaftwise.results import Row

type Difference = Literal["condition", "class", "both"]

SPACE_METHODS = {"msda": "msda-svm", "amda": "amda", "amda-pl": "amda-pl"}
"""The method whose last hidden layer is each feature space.

The input is the space "raw", and the output of the CNN within amda is the space "cnn".
"""
WINDOWS_PER_GROUP = 100  # As in the paper.


class WindowGroup(NamedTuple):
    """The windows of one class under one condition, in one feature space."""

    condition: str
    label: str
    mean: FloatArray
    """The mean of each feature."""
    points: FloatArray
    """The windows on the first two principal components of the space, shaped (window_count, 2)."""


class GroupDistance(NamedTuple):
    """The KMMD between two groups, by feature space."""

    first: str
    second: str
    differ_in: Difference
    kmmd: Mapping[str, float]


class FeatureStudy(NamedTuple):
    """The input and the learned features, for one pair of conditions."""

    source: str
    target: str
    groups: Mapping[str, Sequence[WindowGroup]]
    """By feature space."""
    distances: Sequence[GroupDistance]

    def rows(self) -> list[Row]:
        """Return Table 2, with a row for every two groups."""
        return [
            {"first": first, "second": second, "differ_in": difference, **values}
            for first, second, difference, values in self.distances
        ]

    def compute_mean_rows(self) -> list[Row]:
        """Return the means of Table 2 over groups that differ in condition, in class or in both."""
        return [
            {"groups differ in": difference}
            | {space: fmean(distance.kmmd[space] for distance in selected) for space in self.groups}
            for difference in ("condition", "class", "both")
            if (selected := [row for row in self.distances if row.differ_in == difference])
        ]


def study_features(split: Split, spaces: Sequence[str], *, seed: int, device: str) -> FeatureStudy:
    """Fit on the first halves of an "unlabelled" split, and measure on the second halves.

    The source is halved too, or what a network memorised would count as a change of condition.

    Raises:
        SignalError: A second half is shorter than one window.
        ModelError: A method cannot be fitted.
    """
    # This imports scikit-learn, which an evaluation of the default method does not need.
    from shaftwise.classification.amda.pipelines import fit_pca

    training, held_out = [], defaultdict(list)
    for segment in split.training:
        item, sample_count = segment.parent, segment.parent.recording.sample_count
        training.append(segment._replace(stop=sample_count // 2))
        second_half = Segment(item, sample_count // 2, sample_count)
        second_half.require_usable(WINDOW_LENGTH)
        held_out[item.condition, item.label].append(second_half.copy_anonymously())
    extractors: dict[str, Callable[[Recording], FloatArray]] = {
        "raw": WindowMethod("svm").extract_features
    }
    for space in spaces:
        method = parse_method_name(SPACE_METHODS[space])
        trial = Trial.from_segments(method, training, [], healthy=None, seed=seed, device=device)
        classifier: Any = trial.train_model().fitted
        if space == "amda":
            depth = [layer.kind for layer in classifier.layers].index("relu") + 1
            extractors["cnn"] = partial(classifier.compute_learned_features, depth=depth)
        extractors[space] = classifier.compute_learned_features

    keys = sorted(held_out, key=lambda key: (key[0] != split.source, key[1]))
    groups, values = {}, {}
    for space, extract_features in extractors.items():
        samples = [_sample_features(held_out[key], extract_features) for key in keys]
        pooled = np.concatenate(samples)
        # One bandwidth for the space, so that its distances are comparable with each other.
        bandwidth = compute_median_distance(pooled)
        values[space] = [
            kmmd(x, y, bandwidth=bandwidth, unbiased=min(len(x), len(y)) > 1).value
            for x, y in combinations(samples, 2)
        ]
        projection = [fit_pca(pooled, 2, seed=seed)]
        groups[space] = [
            WindowGroup(
                *key,
                mean=make_read_only(rows.mean(axis=0)),
                points=make_read_only(apply_layers(projection, rows)),
            )
            for key, rows in zip(keys, samples, strict=True)
        ]
    distances = [
        GroupDistance(
            ", ".join(first),
            ", ".join(second),
            _get_difference(first, second),
            {space: values[space][index] for space in values},
        )
        for index, (first, second) in enumerate(combinations(keys, 2))
    ]
    return FeatureStudy(split.source, split.target, groups, distances)


def _sample_features(
    recordings: Sequence[Recording], extract_features: Callable[[Recording], FloatArray]
) -> FloatArray:
    indices = select_evenly(len(recordings), WINDOWS_PER_GROUP)
    rows = np.concatenate([extract_features(recordings[index]) for index in indices])
    return rows[select_evenly(len(rows), WINDOWS_PER_GROUP)]


def _get_difference(first: tuple[str, str], second: tuple[str, str]) -> Difference:
    if first[1] == second[1]:
        return "condition"
    return "class" if first[0] == second[0] else "both"
