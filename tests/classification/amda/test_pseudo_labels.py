from functools import partial

import numpy as np
import pytest

from shaftwise.classification.amda.augmentation import Augmentation
from shaftwise.classification.amda.layers import apply_layers
from shaftwise.classification.amda.parameters import FitSettings
from shaftwise.classification.amda.pipelines import fit_pipeline
from shaftwise.classification.amda.pseudo_labels import add_pseudo_labels
from shaftwise.classification.amda.training_windows import TrainingWindows

CLASS_COUNT, WINDOW_COUNT, BIN_COUNT = 5, 20, 100


def assign_labels(target_labels, source_labels=range(CLASS_COUNT)):
    """Return the pseudo-labels of recordings under a large common shift, or None if rejected."""
    rng = np.random.default_rng(0)
    centers, shift = rng.normal(size=(CLASS_COUNT, BIN_COUNT)), 3 * rng.normal(size=BIN_COUNT)

    def draw_windows(label):
        return (centers[label] + rng.normal(size=(WINDOW_COUNT, BIN_COUNT))).astype(np.float32)

    labels = np.repeat(source_labels, WINDOW_COUNT)
    windows = TrainingWindows(
        rows=np.concatenate([draw_windows(label) for label in source_labels]),
        labels=labels,
        conditions=np.zeros_like(labels),
        recording_labels=np.array(source_labels),
        unlabeled=[[draw_windows(label) + shift for label in target_labels]],
        augmentation=Augmentation(channel_count=1),
    )
    svm = fit_pipeline("svm", windows, FitSettings(0, "cpu", print))
    extended = add_pseudo_labels(windows, partial(apply_layers, svm))
    return None if extended.unlabeled else extended.labels[len(labels) :: WINDOW_COUNT].tolist()


@pytest.mark.parametrize("labels", [[3, 0, 4, 1, 2], [4, 4, 0, 1, 3, 2, 2, 1, 0, 3]])
def test_add_pseudo_labels_uniform_proportions(labels):
    assert assign_labels(labels) == labels


def test_add_pseudo_labels_uneven_proportions_equal_to_source():
    labels = [1, 0, 0, 4, 2, 0, 3, 0]
    assert assign_labels(labels, sorted(labels)) == labels


@pytest.mark.parametrize(
    "labels",
    [[0, 2, 4], [0] * 10, [0, 2, 4] * 3, [0, 1, 2, 3] * 3, [0] * 6 + [1, 2, 3, 4], [0, 1, 2, 3, 3]],
)
def test_add_pseudo_labels_rejects_other_proportions(labels):
    assert assign_labels(labels) is None
