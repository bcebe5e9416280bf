"""The default method as a scikit-learn transformer and classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from shaftwise.arrays import FloatArray
from shaftwise.classification.inputs import InputSpecification, RecordingLayout
from shaftwise.classification.template.feature_groups import BLOCK_SIZE, get_layout
from shaftwise.classification.template.features import MIN_SAMPLE_COUNT, extract_window_features
from shaftwise.classification.template.parameters import GROUP_WEIGHTS
from shaftwise.classification.training import train
from shaftwise.recording import Recording

type Signals = Sequence[Recording] | ArrayLike
"""Recordings, or samples of shape (recordings, samples) or (recordings, channels, samples)."""


class _SignalEstimator(BaseEstimator):
    def __init__(self, *, fs: float | None = None, rpm: float | None = None) -> None:
        self.fs = fs
        self.rpm = rpm

    def _convert_signals(self, signals: Any) -> list[Recording]:
        return [
            row if isinstance(row, Recording) else Recording(row, self.fs, rpm=self.rpm)
            for row in signals
        ]


class VibrationFeatures(TransformerMixin, _SignalEstimator):
    """Transform signals into the default method's features, for any other classifier.

    Each block of details has unit RMS, and every block is scaled by the root of its prior weight.

    Args:
        fs: The sampling rate in Hz of signals that are given as arrays.
        rpm: Their shaft speed. Pass `Recording` objects where the speeds differ.

    Attributes:
        input_specification_: The rate, channels and units that signals are converted to.
    """

    def fit(self, X: Signals, y: object = None) -> Self:
        """Determine the common rate, channels and units."""
        layouts = list(map(RecordingLayout.from_recording, self._convert_signals(X)))
        self.input_specification_ = InputSpecification.from_layouts(layouts)
        return self

    def transform(self, X: Signals) -> FloatArray:
        """Return the mean over each signal's windows, shaped (recordings, features).

        Features that need a speed are 0 without one.
        """
        check_is_fitted(self)
        inputs = self.input_specification_
        layout = get_layout(len(inputs.channels))
        rows = []
        for recording in map(inputs.resample, map(inputs.match_channels, self._convert_signals(X))):
            recording.require_usable(min_samples=MIN_SAMPLE_COUNT)
            features = extract_window_features(recording, layout)
            rows.append(features.values.mean(axis=0) * features.is_valid[:, np.newaxis])
        blocks = np.array(rows)
        details = blocks[:, layout.first_normalized :]
        details /= np.sqrt(np.square(details).mean(axis=-1, keepdims=True)) + 1e-6
        group_weights = np.array([GROUP_WEIGHTS[group.name] for group in layout.groups])
        weights = layout.distribute_weights(group_weights, np.ones(layout.block_count))
        return (blocks * np.sqrt(weights)[:, np.newaxis]).reshape(len(blocks), -1)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return each feature's group and its index within the group, as in "harmonics_12"."""
        check_is_fitted(self)
        slices = get_layout(len(self.input_specification_.channels)).slices
        names = [
            f"{group.name}_{index}"
            for group, blocks in slices.items()
            for index in range(BLOCK_SIZE * (blocks.stop - blocks.start))
        ]
        return np.array(names, dtype=object)


class VibrationClassifier(ClassifierMixin, _SignalEstimator):
    """Classify signals with the default method. See `VibrationFeatures` for the arguments.

    Attributes:
        classes_: The labels, sorted.
        model_: The `Model`, whose classes are the indices into `classes_`.
    """

    def fit(self, X: Signals, y: ArrayLike, **options: Any) -> Self:
        """Train on two classes or more. `options` are those of `train`, such as `machines`."""
        self.classes_, indices = np.unique(y, return_inverse=True)
        self.model_ = train(self._convert_signals(X), indices.tolist(), **options)
        return self

    def predict_proba(self, X: Signals) -> FloatArray:
        """Return the scores, shaped (recordings, classes). Each row sums to 1."""
        check_is_fitted(self)
        verdicts = map(self.model_.predict, self._convert_signals(X))
        keys = list(map(str, range(len(self.classes_))))
        return np.array([[verdict.scores[key] for key in keys] for verdict in verdicts])

    def predict(self, X: Signals) -> NDArray[Any]:
        """Return the best class of each signal."""
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]
