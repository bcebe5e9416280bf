"""How each built-in method is fitted: a function from training windows to a stack of layers."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.svm import LinearSVC

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.classification.amda import pseudo_labels
from shaftwise.classification.amda.layers import Layer, apply_layers, create_layer, fit_standardizer
from shaftwise.classification.amda.msda import MSDA
from shaftwise.classification.amda.networks import refine_network, train_cnn, train_dbn
from shaftwise.classification.amda.parameters import FitSettings
from shaftwise.classification.amda.pseudo_labels import WindowScorer, add_pseudo_labels
from shaftwise.classification.amda.spectra import average_bands
from shaftwise.classification.amda.training_windows import TrainingWindows

type Pipeline = Callable[[TrainingWindows, FitSettings], list[Layer]]


def fit_pipeline(name: str, windows: TrainingWindows, settings: FitSettings) -> list[Layer]:
    """Fit a built-in method, with pseudo-labels if `settings` asks for them."""
    fit_layers = _PIPELINES[name]
    if settings.pseudo_labels and windows.unlabeled and name != "amda":
        # mSDA changes the scores too little to repay its cost in the first pass.
        first_pass = (_fit_svm if name == "msda-svm" else fit_layers)(windows, settings)
        windows = add_pseudo_labels(windows, partial(apply_layers, first_pass))
    return fit_layers(windows, settings)


def fit_pca(rows: FloatArray, component_count: int, *, seed: int) -> Layer:
    """Return the projection on the leading principal components."""
    pca = PCA(min(component_count, *rows.shape), svd_solver="randomized", random_state=seed)
    # Constant rows have no variance to divide the explained variance by.
    with np.errstate(invalid="ignore"):
        pca.fit(rows)
    return create_layer("linear", pca.components_.T, -pca.components_ @ pca.mean_)


def _fit_svm_layer(rows: FloatArray, labels: IntArray, settings: FitSettings) -> Layer:
    """Return a one-against-the-rest linear SVM, as a layer with a score for each class."""
    standardizer = fit_standardizer(rows, std=rows.shape[1] ** -0.5)
    svm = LinearSVC(C=settings.hyperparameters.svm_penalty, tol=1e-2, random_state=0)
    # class_weight="balanced" would weight only the positive class of each binary problem.
    weights = len(labels) / (np.bincount(labels)[labels] * (labels.max() + 1))
    svm.fit(apply_layers([standardizer], rows), labels, sample_weight=weights)
    normals, offsets = svm.coef_.T, svm.intercept_
    if len(offsets) == 1:
        normals, offsets = np.c_[-normals, normals], np.r_[-offsets, offsets]
    return create_layer(
        "linear", standardizer.weights * normals, standardizer.bias @ normals + offsets
    )


def _fit_svm(
    windows: TrainingWindows, settings: FitSettings, encoder: Sequence[Layer] = ()
) -> list[Layer]:
    features = apply_layers(encoder, windows.augment_rows(settings.seed))
    return [*encoder, _fit_svm_layer(features, windows.labels, settings)]


def _fit_pca_svm(windows: TrainingWindows, settings: FitSettings) -> list[Layer]:
    pca = fit_pca(windows.rows, settings.hyperparameters.component_count, seed=settings.seed)
    return _fit_svm(windows, settings, [pca])


def _fit_dbn_svm(windows: TrainingWindows, settings: FitSettings) -> list[Layer]:
    return _fit_svm(windows, settings, train_dbn(windows, settings)[:-1])


def _fit_msda_svm(
    windows: TrainingWindows, settings: FitSettings, encoder: Sequence[Layer] = ()
) -> list[Layer]:
    """Return the encoder, then mSDA fitted on source and target together, then an SVM."""
    sizes = settings.hyperparameters
    features = apply_layers(
        encoder, np.r_[windows.augment_rows(settings.seed), windows.get_target_rows()]
    )
    standardizer = fit_standardizer(features, std=sizes.msda_input_std)
    features = apply_layers([standardizer], features)
    mappings = MSDA(sizes.corruption, sizes.msda_layer_count).fit(features).mappings_
    denoiser = [create_layer("tanh", mapping[:, :-1].T, mapping[:, -1]) for mapping in mappings]
    source_features = apply_layers(denoiser, features[: len(windows.labels)])
    svm = _fit_svm_layer(source_features, windows.labels, settings)
    return [*encoder, standardizer, *denoiser, svm]


def _fit_amda(windows: TrainingWindows, settings: FitSettings) -> list[Layer]:
    """Return the CNN without its class layer, then mSDA and an SVM."""
    network = train_cnn(windows, settings)
    if settings.pseudo_labels and windows.unlabeled:
        extended = add_pseudo_labels(windows, _fit_ensemble(network, windows, settings))
        if extended is not windows:
            network, windows = refine_network(network, extended, settings), extended
    return _fit_msda_svm(windows, settings, network[:-1])


def _fit_ensemble(
    network: Sequence[Layer], windows: TrainingWindows, settings: FitSettings
) -> WindowScorer:
    """Return the sum of the standardised scores of a network and of an SVM on band spectra.

    Centring removes a shift of the spectra only to first order. The linear SVM tolerates the
    remainder better than the network, so their sum assigns more recordings correctly.
    """
    compute_bands = partial(
        average_bands,
        channel_count=windows.channel_count,
        band_bins=pseudo_labels.PARAMETERS.band_bins,
    )
    bands = compute_bands(windows.augment_rows(settings.seed))
    svm = [_fit_svm_layer(bands, windows.labels, settings)]

    def score_members(rows: FloatArray) -> FloatArray:
        scores = np.array([apply_layers(network, rows), apply_layers(svm, compute_bands(rows))])
        return scores - scores.mean(axis=2, keepdims=True)

    stds = score_members(windows.rows).std(axis=(1, 2), keepdims=True).clip(1e-12)
    return lambda rows: (score_members(rows) / stds).sum(axis=0)


_PIPELINES: dict[str, Pipeline] = {
    "svm": _fit_svm,
    "pca-svm": _fit_pca_svm,
    "dbn": train_dbn,
    "dbn-svm": _fit_dbn_svm,
    "cnn": train_cnn,
    "msda-svm": _fit_msda_svm,
    "amda": _fit_amda,
    "dann": partial(train_cnn, adaptation="dann"),
    "dan": partial(train_cnn, adaptation="dan"),
    "deep-coral": partial(train_cnn, adaptation="deep-coral"),
}
