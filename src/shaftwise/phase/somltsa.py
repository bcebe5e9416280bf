"""SOM-LTSA as a scikit-learn transformer, for any point cloud."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from shaftwise.arrays import FloatArray
from shaftwise.errors import SignalError, UsageError
from shaftwise.phase.ltsa import fit_alignment
from shaftwise.phase.neighborhoods import Neighborhood


class SOMLTSA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Local tangent space alignment over patches from a self-organising map.

    Args:
        n_components: The number of coordinates.
        neighbourhood: The rule that defines the patches. "som-cells" follows folded sheets, "som"
            is better in heavy noise, and "som-auto" chooses between them. "som-radius" is the
            paper's rule; "fixed" and "contraction" are its comparisons.
        n_neighbors: Nodes per point for "som" and "som-radius", and neighbouring points for the
            others. Patches are widened while they are disconnected or the embedding is degenerate.
        random_state: The seed.

    Attributes:
        embedding_: The fitted points' coordinates, uncorrelated and of unit variance.
        patch_sizes_: The number of points in each patch.

    >>> angle, height = np.random.default_rng(0).random((2, 1000))
    >>> sheet = np.column_stack([np.cos(5 * angle), np.sin(5 * angle), height])
    >>> SOMLTSA().fit(sheet).transform(sheet[:10]).shape
    (10, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        neighbourhood: Neighborhood = "som-auto",
        n_neighbors: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.neighbourhood = neighbourhood
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> SOMLTSA:
        """Fit the embedding to `X`, of shape (n_samples, n_features).

        Raises:
            UsageError: A parameter is invalid.
            SignalError: `X` is invalid or has no valid embedding.
        """
        if not all(isinstance(n, Integral) for n in (self.n_components, self.n_neighbors or 0)):
            raise UsageError(
                f"n_components and n_neighbors must be integers, got {self.n_components} and "
                f"{self.n_neighbors}."
            )
        try:
            rng = np.random.default_rng(self.random_state)
        except (TypeError, ValueError) as error:
            raise UsageError(
                f"random_state must be a non-negative integer or None, got {self.random_state}."
            ) from error
        self._alignment, self.embedding_ = fit_alignment(
            self._validate_points(X, ensure_min_samples=3),
            dimension=self.n_components,
            neighborhood=self.neighbourhood,
            neighbor_count=self.n_neighbors,
            rng=rng,
        )
        self.patch_sizes_ = self._alignment.patch_sizes
        self._n_features_out = self.n_components
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> FloatArray:
        """Fit the embedding, and return the coordinates of `X`, (n_samples, n_components)."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: ArrayLike) -> FloatArray:
        """Return the coordinates of fitted or new points, (n_samples, n_components)."""
        check_is_fitted(self)
        return self._alignment.transform(self._validate_points(X, reset=False))

    def _validate_points(self, X: ArrayLike, **checks: object) -> FloatArray:
        try:
            return validate_data(self, X, dtype=[np.float64, np.float32], **checks)
        except ValueError as error:
            raise SignalError(str(error)) from error
