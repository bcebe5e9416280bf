"""The windows that a method is fitted on, sampled from the training recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.classification.amda.augmentation import Augmentation
from shaftwise.classification.amda.spectra import select_evenly
from shaftwise.classification.method import TrainingSet

# More windows would cost time and memory without changing these small models.
MAX_WINDOWS = 8000
MAX_WINDOWS_PER_RECORDING = 512
MAX_UNLABELED_RECORDINGS = 500

type WindowGroups = dict[tuple[int, int], FloatArray]
"""The windows of each (condition, class)."""


@dataclass(frozen=True)
class TrainingWindows:
    """Labelled windows, and the unlabelled ones that a method may adapt to.

    Attributes:
        rows: One labelled window for each index of the first axis.
        labels: The class index of each row.
        conditions: The condition index of each row.
        recording_labels: The class index of each labelled recording, which gives the class priors.
        unlabeled: For each condition, the windows of each unlabelled recording.
        channel_count: The number of channels in a row.
        augmentation: How rows are randomly changed in training, if they are.
    """

    rows: FloatArray
    labels: IntArray
    conditions: IntArray
    recording_labels: IntArray
    unlabeled: Sequence[Sequence[FloatArray]] = ()
    channel_count: int = 1
    augmentation: Augmentation | None = None

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return int(self.labels.max()) + 1

    def get_target_rows(self) -> FloatArray:
        """Return the windows of every unlabelled recording."""
        recordings = (rows for condition in self.unlabeled for rows in condition)
        return np.concatenate([self.rows[:0], *recordings])

    def augment_rows(self, seed: int) -> FloatArray:
        """Return the labelled rows under the augmentation, or as they are if there is none."""
        if self.augmentation is None:
            return self.rows
        return self.augmentation.apply(self.rows, np.random.default_rng(seed))

    def draw_bags(self, bag_count: int, bag_size: int, rng: np.random.Generator) -> IntArray:
        """Return row indices shaped (bag_count, bag_size): one class a bag, all equally likely."""
        row_counts = np.bincount(self.labels)
        classes = rng.integers(self.class_count, size=(bag_count, 1))
        class_offsets = (row_counts.cumsum() - row_counts)[classes]
        indices = class_offsets + rng.integers(row_counts[classes], size=(bag_count, bag_size))
        return self.labels.argsort(kind="stable")[indices]


def group_labeled_windows(training_set: TrainingSet) -> WindowGroups:
    """Return the windows of each (condition, class) that has a recording."""
    recordings = defaultdict(list)
    for rows, label, condition in zip(
        training_set.features, training_set.labels, training_set.conditions, strict=True
    ):
        if label is not None:
            recordings[int(condition), label].append(rows)
    return {
        key: np.concatenate(_subsample(group, MAX_WINDOWS // len(recordings)))
        for key, group in sorted(recordings.items())
    }


def impute_missing_groups(groups: WindowGroups) -> WindowGroups:
    """Synthesise spectra for the classes that a condition lacks.

    With only healthy windows at a new speed, a classifier would learn that the speed means
    healthy. Each missing class is copied from the most complete condition that has it, and
    shifted by the mean difference of the classes that both conditions have.
    """
    means = {key: rows.mean(axis=0) for key, rows in groups.items()}
    classes: dict[int, set[int]] = defaultdict(set)
    for condition, label in groups:
        classes[condition].add(label)
    donors = sorted(classes, key=lambda condition: -len(classes[condition]))
    max_row_count = max(MAX_WINDOWS // (len(classes) * len({label for _, label in groups})), 1)
    imputed = {}
    for condition in classes:
        for donor in donors:
            shared = sorted(classes[condition] & classes[donor])
            for label in sorted(classes[donor] - classes[condition]) if shared else ():
                if (condition, label) not in imputed:
                    shifts = [means[condition, other] - means[donor, other] for other in shared]
                    rows = groups[donor, label]
                    rows = rows[select_evenly(len(rows), max_row_count)]
                    imputed[condition, label] = rows + np.mean(shifts, axis=0)
    return imputed


def collect_training_windows(
    training_set: TrainingSet,
    groups: WindowGroups,
    *,
    channel_count: int,
    augmentation: Augmentation | None = None,
) -> TrainingWindows:
    """Combine groups of labelled windows with the unlabelled recordings of the training set."""
    unlabeled = defaultdict(list)
    for rows, label, condition in zip(
        training_set.features, training_set.labels, training_set.conditions, strict=True
    ):
        if label is None:
            unlabeled[int(condition)].append(rows)
    conditions, labels = np.repeat(list(groups), list(map(len, groups.values())), axis=0).T
    return TrainingWindows(
        rows=np.concatenate(list(groups.values())),
        labels=labels,
        conditions=conditions,
        recording_labels=np.array([label for label in training_set.labels if label is not None]),
        unlabeled=[
            _subsample(recordings, MAX_WINDOWS // len(unlabeled), MAX_UNLABELED_RECORDINGS)
            for recordings in unlabeled.values()
        ],
        channel_count=channel_count,
        augmentation=augmentation,
    )


def _subsample(
    recordings: Sequence[FloatArray], window_count: int, max_recordings: int = MAX_WINDOWS
) -> list[FloatArray]:
    """Keep about `window_count` windows, divided equally among at most `max_recordings`."""
    indices = select_evenly(len(recordings), max(min(window_count, max_recordings), 1))
    quota = max(window_count // len(indices), 1)
    return [recordings[i][select_evenly(len(recordings[i]), quota)] for i in indices]
