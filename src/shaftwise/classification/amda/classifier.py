"""A fitted window method: it scores each window of a recording, and the windows vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.amda.centroids import ClassCentroids
from shaftwise.classification.amda.layers import (
    Layer,
    apply_layers,
    deserialize_layers,
    serialize_layers,
)
from shaftwise.classification.amda.spectra import (
    WINDOW_LENGTH,
    SpectrumScaling,
    compute_window_spectra,
    extract_windows,
)
from shaftwise.classification.method import Arrays, MethodPrediction
from shaftwise.diagnostics import Message
from shaftwise.errors import ModelError
from shaftwise.recording import Recording

VERSION = 2
# The factor between a mean score and a log-odds. An SVM's +1 against -1 becomes about 50 to 1.
MARGIN_GAIN, LOGIT_GAIN = 2.0, 1.0

_SCALING_KEYS = {
    "log_amplitude": "spectrum.log_amplitude",
    "fixed_scaling": "spectrum.fixed_scaling",
}
_VERSION_1_SCALING = SpectrumScaling(log_amplitude=True, fixed_scaling=True)

CUSTOM_MODEL_NOT_STORABLE = Message(
    "custom_model_not_storable",
    "A model with your own {name} cannot be saved, because model files hold no code. Use it in "
    "memory, or train a built-in method.",
)
NON_FINITE_SCORES = Message(
    "non_finite_scores",
    "{name} returned NaN or infinity as a class score. Its training may have diverged.",
)


@dataclass(frozen=True)
class WindowClassifier:
    """The voting and the confidence test that every window method shares."""

    version: ClassVar[int] = VERSION

    name: str
    scaling: SpectrumScaling
    centroids: ClassCentroids
    score_gain: float

    def get_min_sample_count(self, fs: float) -> int:
        """Return the length of one window, which is the same at every rate."""
        return WINDOW_LENGTH

    def score_windows(self, windows: FloatArray, spectra: FloatArray) -> FloatArray:
        """Return class scores, shaped (window_count, class_count), from either representation."""
        raise NotImplementedError

    def predict(self, recording: Recording) -> MethodPrediction:
        """Score the classes by the mean of the windows' scores.

        A majority vote would overrule a knock that occurs in one window of three.
        """
        windows = extract_windows(recording.samples)
        spectra = compute_window_spectra(windows, self.scaling)
        scores = self.score_windows(windows, spectra)
        mean_scores = scores.mean(axis=0, dtype=np.float64)
        odds = np.exp(self.score_gain * (mean_scores - mean_scores.max()))
        votes = scores.argmax(axis=1)
        rejection = self.centroids.check_prediction(spectra, votes, int(mean_scores.argmax()))
        return MethodPrediction(odds / odds.sum(), votes, rejection)

    def to_arrays(self) -> Arrays:
        """Return the arrays of the model file."""
        raise ModelError(CUSTOM_MODEL_NOT_STORABLE(name=self.name))


@dataclass(frozen=True)
class LayerClassifier(WindowClassifier):
    """A fitted built-in method."""

    layers: Sequence[Layer]

    @classmethod
    def from_arrays(cls, arrays: Arrays, *, name: str, score_gain: float, version: int) -> Self:
        """Invert `to_arrays`. Version 1 stored no scaling, because it had only one."""
        scaling = _VERSION_1_SCALING
        if version > 1:
            scaling = SpectrumScaling(
                **{field: bool(arrays[key]) for field, key in _SCALING_KEYS.items()}
            )
        centroids = ClassCentroids.from_arrays(arrays)
        return cls(name, scaling, centroids, score_gain, deserialize_layers(arrays))

    def score_windows(self, windows: FloatArray, spectra: FloatArray) -> FloatArray:
        return apply_layers(self.layers, spectra)

    def compute_learned_features(self, recording: Recording, depth: int = -1) -> FloatArray:
        """Return each window's input to the layer at index `depth`, by default the last."""
        spectra = compute_window_spectra(extract_windows(recording.samples), self.scaling)
        return apply_layers(self.layers[:depth], spectra)

    def to_arrays(self) -> Arrays:
        scaling = {
            key: np.array(getattr(self.scaling, name)) for name, key in _SCALING_KEYS.items()
        }
        return {**serialize_layers(self.layers), **self.centroids.to_arrays(), **scaling}


@dataclass(frozen=True)
class CustomClassifier(WindowClassifier):
    """A user's fitted estimator or module, which exists in memory only."""

    scorer: Callable[[FloatArray], FloatArray]
    takes_waveforms: bool = False

    def score_windows(self, windows: FloatArray, spectra: FloatArray) -> FloatArray:
        scores = self.scorer(windows if self.takes_waveforms else spectra)
        # A single -inf is a valid log-probability, and leaves the maximum finite.
        if not np.isfinite(scores.max(axis=1)).all():
            raise ModelError(NON_FINITE_SCORES(name=self.name))
        return scores
