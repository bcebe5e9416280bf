"""Every fitted built-in method as a stack of NumPy layers, so that diagnosis needs no torch."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray
from shaftwise.classification.method import Arrays

type LayerKind = Literal["scale", "conv", "linear", "relu", "sigmoid", "tanh"]
"""An affine scaling, a convolution, or a dense layer named by its activation."""

POOL_SIZE = 2


class Layer(NamedTuple):
    """One mapping from rows to rows."""

    kind: LayerKind
    weights: Any
    bias: Any


def create_layer(kind: LayerKind, weights: ArrayLike, bias: ArrayLike) -> Layer:
    """Create a layer of float32 arrays, as the model file stores them."""
    return Layer(
        kind, np.ascontiguousarray(weights, np.float32), np.ascontiguousarray(bias, np.float32)
    )


def fit_standardizer(rows: FloatArray, *, std: float = 1.0) -> Layer:
    """Return the layer that centres each column, and scales all to an overall deviation `std`."""
    gain = std / (np.sqrt(rows.var(axis=0).mean()) or 1)
    return create_layer("scale", gain, -gain * rows.mean(axis=0))


def apply_layers(layers: Sequence[Layer], rows: FloatArray) -> FloatArray:
    """Pass rows through the layers."""
    for kind, weights, bias in layers:
        if kind == "scale":
            rows = rows * weights + bias
        elif kind == "conv":
            rows = _convolve_and_pool(rows, weights, bias)
        else:
            rows = rows @ weights + bias
            if kind == "relu":
                rows = rows.clip(0)
            elif kind == "tanh":
                rows = np.tanh(rows)
            elif kind == "sigmoid":
                rows = (np.tanh(rows / 2) + 1) / 2
    return rows


def serialize_layers(layers: Sequence[Layer]) -> dict[str, FloatArray]:
    """Return the arrays under their keys in a model file: layer.INDEX.KIND.weights and .bias."""
    arrays: dict[str, FloatArray] = {}
    for index, layer in enumerate(layers):
        prefix = f"layer.{index:02}.{layer.kind}"
        arrays |= {f"{prefix}.weights": layer.weights, f"{prefix}.bias": layer.bias}
    return arrays


def deserialize_layers(arrays: Arrays) -> list[Layer]:
    """Invert `serialize_layers`."""
    prefixes = sorted({key.rpartition(".")[0] for key in arrays if key.startswith("layer.")})
    return [
        Layer(
            cast("LayerKind", prefix.rpartition(".")[2]),
            arrays[f"{prefix}.weights"],
            arrays[f"{prefix}.bias"],
        )
        for prefix in prefixes
    ]


def _convolve_and_pool(rows: FloatArray, weights: FloatArray, bias: FloatArray) -> FloatArray:
    """Convolve, rectify and average-pool: the paper's equations 8 to 12.

    `weights` has shape (kernel_steps, inputs per step, filter_count), and a row holds the inputs
    of one step after another.
    """
    kernel_steps, input_count, filter_count = weights.shape
    step_count = (rows.shape[1] // input_count - kernel_steps + 1) // POOL_SIZE * POOL_SIZE
    patch_size = kernel_steps * input_count
    patches = sliding_window_view(rows, patch_size, axis=1)
    patches = patches[:, : step_count * input_count : input_count]
    maps = patches.reshape(-1, patch_size) @ weights.reshape(-1, filter_count)
    maps += bias
    np.maximum(maps, 0, out=maps)
    pooling = np.tile(np.eye(filter_count, dtype=maps.dtype) / POOL_SIZE, (POOL_SIZE, 1))
    return (maps.reshape(-1, POOL_SIZE * filter_count) @ pooling).reshape(len(rows), -1)
