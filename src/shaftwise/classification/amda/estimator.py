"""AMDA from its CNN onwards, as a scikit-learn classifier and transformer on plain arrays."""

import math
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from shaftwise.arrays import FloatArray
from shaftwise.classification.amda.augmentation import Augmentation
from shaftwise.classification.amda.layers import Layer, apply_layers
from shaftwise.classification.amda.msda import FLOAT_DTYPES
from shaftwise.classification.amda.parameters import FitSettings, Hyperparameters
from shaftwise.classification.amda.pipelines import fit_pipeline
from shaftwise.classification.amda.spectra import SpectrumScaling, select_evenly
from shaftwise.classification.amda.training_windows import (
    MAX_UNLABELED_RECORDINGS,
    TrainingWindows,
)
from shaftwise.errors import ModelError, UsageError

# Shorter rows are stretched, to leave the CNN something to subsample.
MIN_BIN_COUNT = 100


class AMDA(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """Auxiliary-model-based domain adaptation: a supervised CNN, then mSDA, then an SVM.

    Each row is one spectrum. With the defaults the method is as published, and takes the rows as
    they are. Fitting needs torch.

    Args:
        corruption: mSDA's probability that a feature is set to zero.
        layers: The number of stacked mSDA layers.
        device: Where the CNN is trained.
        random_state: Seeds the CNN and the augmentation.
        log_amplitude: Take the logarithm of the rows, which must be linear amplitudes.
        fixed_scaling: Scale every row of linear amplitudes between the same limits about its mean.
        augmentation: Train on rows under a random smooth gain curve and contrast, and train the
            CNN on random bags of four rows of one class.
        pseudo_labels: Assign the target's recordings to classes, and train on them too, if they
            appear to have the class proportions of the source.

    Attributes:
        classes_: The labels, shaped (class_count,).
        layers_: The CNN without its class layer, mSDA and the SVM, as NumPy layers.
        channel_count_: The number of channels in a row.
    """

    # Pipelines with metadata routing, as skada's are, pass on only what a step requests.
    __metadata_request__fit: ClassVar = {"sample_domain": True}

    classes_: NDArray[Any]
    layers_: list[Layer]
    channel_count_: int

    def __init__(
        self,
        corruption: float = Hyperparameters.corruption,
        layers: int = Hyperparameters.msda_layer_count,
        device: str = "cpu",
        random_state: Any = 0,
        *,
        log_amplitude: bool = False,
        fixed_scaling: bool = False,
        augmentation: bool = False,
        pseudo_labels: bool = False,
    ) -> None:
        self.corruption = corruption
        self.layers = layers
        self.device = device
        self.random_state = random_state
        self.log_amplitude = log_amplitude
        self.fixed_scaling = fixed_scaling
        self.augmentation = augmentation
        self.pseudo_labels = pseudo_labels

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_target: ArrayLike | None = None,
        target_groups: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        channel_count: int = 1,
    ) -> Self:
        """Learn from labelled source rows, and adapt to unlabelled target rows.

        Args:
            X: Spectra, shaped (row_count, bin_count * channel_count).
            y: The label of each row.
            X_target: The unlabelled rows of one target condition.
            target_groups: The recording of each target row. Rows of one recording share a
                pseudo-label, which is far more reliable than one for each row.
            sample_domain: Instead of `X_target`, the domain of each row of `X`, as in skada: a
                negative number marks a target condition, whose labels are ignored.
            channel_count: How many channels are adjacent in each bin.

        Raises:
            UsageError: The shapes of the arguments do not agree.
            ModelError: The source has fewer than two classes.
        """
        rows, labels = validate_data(self, X, y, dtype=FLOAT_DTYPES)
        if not (isinstance(channel_count, Integral) and channel_count > 0) or (
            rows.shape[1] % channel_count
        ):
            raise UsageError(
                f"`channel_count={channel_count}` does not divide the {rows.shape[1]} columns of X."
            )
        self.channel_count_ = channel_count
        domains = np.zeros(len(rows), int) if sample_domain is None else np.asarray(sample_domain)
        if domains.shape != labels.shape:
            raise UsageError(f"`sample_domain` needs one value for each of {len(rows)} rows.")
        is_source = domains >= 0
        target_rows, target_domains = rows[~is_source], domains[~is_source]
        if X_target is not None:
            if len(target_rows):
                raise UsageError(
                    "Pass the target rows in `X_target` or by `sample_domain`, not both."
                )
            target_rows = validate_data(self, X_target, dtype=FLOAT_DTYPES, reset=False)
            target_domains = np.zeros(len(target_rows), int)
        check_classification_targets(labels[is_source])
        self.classes_, indices = np.unique(labels[is_source], return_inverse=True)
        if len(self.classes_) < 2:
            raise ModelError("y has one class only, and AMDA needs two or more.")
        windows = TrainingWindows(
            rows=self._prepare_rows(rows[is_source].astype(np.float32)),
            labels=indices,
            conditions=np.zeros_like(indices),
            recording_labels=indices,
            unlabeled=self._group_target_rows(target_rows, target_domains, target_groups),
            channel_count=channel_count,
            augmentation=Augmentation(channel_count) if self.augmentation else None,
        )
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        sizes = Hyperparameters(corruption=self.corruption, msda_layer_count=self.layers)
        settings = FitSettings(int(seed), self.device, lambda *_: None, self.pseudo_labels, sizes)
        self.layers_ = fit_pipeline("amda", windows, settings)
        self._n_features_out = sizes.feature_count
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        """Return the output of the last mSDA layer, shaped (row_count, 64)."""
        rows = self._validate_rows(X)
        return apply_layers(self.layers_[:-1], rows)

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Return the SVM's score for each class; with two classes, only that of the second."""
        scores = self._compute_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class of each row."""
        indices = self._compute_scores(X).argmax(axis=1)
        return self.classes_[indices]

    def _compute_scores(self, X: ArrayLike) -> FloatArray:
        rows = self._validate_rows(X)
        return apply_layers(self.layers_, rows.astype(np.float64))

    def _validate_rows(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return self._prepare_rows(validate_data(self, X, dtype=FLOAT_DTYPES, reset=False))

    def _prepare_rows(self, rows: FloatArray) -> FloatArray:
        """Scale the rows, and repeat bins evenly up to a whole number of the CNN's strides."""
        if self.log_amplitude or self.fixed_scaling:
            rows = SpectrumScaling(self.log_amplitude, self.fixed_scaling).apply(rows.clip(0))
        bins = rows.reshape(len(rows), -1, self.channel_count_)
        stride = Hyperparameters.stride_bins
        bin_count = max(math.ceil(bins.shape[1] / stride) * stride, MIN_BIN_COUNT)
        indices = np.arange(bin_count) * bins.shape[1] // bin_count
        return bins.take(indices, axis=1).reshape(len(rows), -1)

    def _group_target_rows(
        self, rows: FloatArray, domains: NDArray[Any], groups: ArrayLike | None
    ) -> list[list[FloatArray]]:
        """Return the rows of each recording in each target domain."""
        if not len(rows):
            return []
        names = np.arange(len(rows)) if groups is None else np.asarray(groups)
        if names.shape != (len(rows),):
            raise UsageError(f"`target_groups` needs one name for each of {len(rows)} target rows.")
        rows = self._prepare_rows(rows.astype(np.float32))
        conditions = []
        for domain in np.unique(domains)[::-1]:
            distinct = np.unique(names[domains == domain])
            selected = distinct[select_evenly(len(distinct), MAX_UNLABELED_RECORDINGS)]
            conditions.append([rows[(domains == domain) & (names == name)] for name in selected])
        return conditions
