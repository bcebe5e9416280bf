"""The paper's two networks, a CNN and a deep belief network: their initial layers and training.

torch is imported only when a network is trained.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

import numpy as np

from shaftwise.classification.amda.layers import (
    Layer,
    LayerKind,
    apply_layers,
    create_layer,
    fit_standardizer,
)
from shaftwise.classification.amda.parameters import Adaptation, FitSettings, Schedule
from shaftwise.classification.amda.training_windows import TrainingWindows
from shaftwise.errors import import_extra


def train_cnn(
    windows: TrainingWindows, settings: FitSettings, adaptation: Adaptation | None = None
) -> list[Layer]:
    """Train two convolution and pooling stages, a feature layer and a class layer.

    Args:
        windows: The training data.
        settings: The seed, device and hyperparameters.
        adaptation: A loss on the feature layer that aligns the unlabelled windows.
    """
    sizes, rng = settings.hyperparameters, np.random.default_rng(settings.seed)
    (first_steps, second_steps), filter_count = sizes.kernel_steps, sizes.filter_count
    channel_count = windows.channel_count
    first = _draw_layer("conv", (first_steps, sizes.stride_bins * channel_count, filter_count), rng)
    # The first filters start as band averages, because one bin of one window is mostly noise. They
    # come in pairs of opposite sign, or ReLU could discard every band that a new condition lowers.
    gains = rng.normal(size=(channel_count, filter_count))
    gains[:, 1::2] = -gains[:, : filter_count - 1 : 2]
    averages = np.tile(gains, (first_steps, sizes.stride_bins, 1))
    norm = first_steps * sizes.stride_bins * math.sqrt(channel_count)
    layers = [
        create_layer("conv", 0.3 * first.weights + 2 * averages / norm, first.bias),
        _draw_layer("conv", (second_steps, filter_count, filter_count), rng),
    ]
    map_size = apply_layers(layers, windows.rows[:1]).shape[1]
    layers.append(_draw_layer("relu", (map_size, sizes.feature_count), rng))
    layers.append(_draw_layer("linear", (sizes.feature_count, windows.class_count), rng))
    schedule = sizes.schedule if adaptation else _select_schedule(windows, settings)
    network = [fit_standardizer(windows.rows), *layers]
    return _train_layers(network, windows, schedule, settings, rng, adaptation)


def refine_network(
    network: Sequence[Layer], windows: TrainingWindows, settings: FitSettings
) -> list[Layer]:
    """Continue the training of a network on other windows."""
    schedule = settings.hyperparameters.refinement_schedule
    return _train_layers(network, windows, schedule, settings, np.random.default_rng(settings.seed))


def train_dbn(windows: TrainingWindows, settings: FitSettings) -> list[Layer]:
    """Pre-train two restricted Boltzmann machines, and fine-tune them under a class layer."""
    sizes, rng = settings.hyperparameters, np.random.default_rng(settings.seed)
    network = [fit_standardizer(windows.rows)]
    visible = windows.rows
    unit_counts = sizes.rbm_unit_count, sizes.feature_count
    for depth, unit_count in enumerate(unit_counts):
        settings.progress("Pre-training", depth, len(unit_counts))
        visible = apply_layers(network[-1:], visible)
        schedule = Schedule(sizes.rbm_step_count, learning_rate=sizes.rbm_learning_rates[depth])
        initial = _draw_layer("sigmoid", (visible.shape[1], unit_count), rng)
        network.append(train_rbm(initial, visible, schedule, rng, is_gaussian=depth == 0))
    network.append(_draw_layer("linear", (sizes.feature_count, windows.class_count), rng))
    return _train_layers(network, windows, _select_schedule(windows, settings), settings, rng)


def train_rbm(
    initial: Layer,
    rows: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
    *,
    is_gaussian: bool,
) -> Layer:
    """Train a restricted Boltzmann machine by one-step contrastive divergence (Hinton, 2002).

    Args:
        initial: A sigmoid layer with the initial weights.
        rows: The visible vectors.
        schedule: The number of steps, the batch size and a constant learning rate.
        rng: Draws the batches and the hidden states.
        is_gaussian: Whether the visible units are Gaussian with unit variance, or binary.
    """
    layer = initial._replace(weights=initial.weights.copy(), bias=initial.bias.copy())
    visible_bias = np.zeros(rows.shape[1], np.float32)
    shape = schedule.step_count, schedule.batch_size
    thresholds = rng.random((*shape, len(layer.bias)), np.float32)
    step_size = schedule.learning_rate / schedule.batch_size
    for batch, threshold in zip(rng.integers(len(rows), size=shape), thresholds, strict=True):
        visible = rows[batch]
        hidden = apply_layers([layer], visible)
        decoder = Layer("linear" if is_gaussian else "sigmoid", layer.weights.T, visible_bias)
        model_visible = apply_layers([decoder], (hidden > threshold).astype(np.float32))
        model_hidden = apply_layers([layer], model_visible)
        layer.weights[:] += np.r_[visible, -model_visible].T @ (
            step_size * np.r_[hidden, model_hidden]
        )
        layer.bias[:] += step_size * (hidden - model_hidden).sum(axis=0)
        visible_bias += step_size * (visible - model_visible).sum(axis=0)
    return layer


def import_torch_training() -> ModuleType:
    """Import the module that needs torch, or raise an error that names the extra."""
    import_extra("torch", extra="deep", needed_by="Training a neural network")
    from shaftwise.classification.amda import torch_training

    return torch_training


def _select_schedule(windows: TrainingWindows, settings: FitSettings) -> Schedule:
    sizes = settings.hyperparameters
    return sizes.augmented_schedule if windows.augmentation else sizes.schedule


def _train_layers(
    network: Sequence[Layer],
    windows: TrainingWindows,
    schedule: Schedule,
    settings: FitSettings,
    rng: np.random.Generator,
    adaptation: Adaptation | None = None,
) -> list[Layer]:
    """Train every layer but the first, which standardises the rows."""
    standardizer = network[:1]
    unlabeled = [[apply_layers(standardizer, windows.get_target_rows())]] if adaptation else []
    windows = replace(windows, rows=apply_layers(standardizer, windows.rows), unlabeled=unlabeled)
    trained = import_torch_training().train_layers(
        network[1:], windows, schedule, settings, rng, adaptation
    )
    return [*standardizer, *trained]


def _draw_layer(kind: LayerKind, shape: tuple[int, ...], rng: np.random.Generator) -> Layer:
    weights = rng.standard_normal(shape, np.float32) / math.sqrt(math.prod(shape[:-1]))
    return create_layer(kind, weights, np.zeros(shape[-1]))
