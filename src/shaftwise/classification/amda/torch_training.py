"""The training loop that the built-in networks and users' torch modules share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.utils.weak import WeakTensorKeyDictionary

from shaftwise.arrays import FloatArray
from shaftwise.classification.amda.adaptation_losses import AdaptationLoss
from shaftwise.classification.amda.layers import POOL_SIZE, Layer, create_layer
from shaftwise.classification.amda.parameters import Adaptation, FitSettings, Schedule
from shaftwise.classification.amda.training_windows import TrainingWindows
from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError

ADAM_OPTIONS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.99,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}
PREDICTION_BATCH_SIZE = 256

DEVICE_UNAVAILABLE = Message(
    "device_unavailable", "`device={device}` is not available to torch here. Use `device=cpu`."
)
NO_FEATURE_LAYER = Message(
    "no_feature_layer",
    "`adaptation` aligns the input of the module's last torch.nn.Linear, but it calls none.",
)
NO_TRAINABLE_PARAMETERS = Message(
    "no_trainable_parameters", "The module has no parameter with requires_grad=True to train."
)
MODULE_ALREADY_TRAINED = Message(
    "module_already_trained",
    "`factory` returned parameters that an earlier fit trained, possibly on the recordings that "
    "this fit is tested on. Create a new module in each call, or return a copy.deepcopy.",
)
WRONG_MODULE_OUTPUT = Message(
    "wrong_module_output",
    "The module must map windows of shape {input_shape} to logits of shape {expected_shape}, "
    "but returned {actual}.",
)

_trained_parameters = WeakTensorKeyDictionary()


def train_layers(
    layers: Sequence[Layer],
    windows: TrainingWindows,
    schedule: Schedule,
    settings: FitSettings,
    rng: np.random.Generator,
    adaptation: Adaptation | None = None,
) -> list[Layer]:
    """Train NumPy layers as a torch module, and return them as NumPy layers."""
    thread_count = torch.get_num_threads()
    # Batches this small gain nothing from more threads, and one thread makes runs repeatable.
    torch.set_num_threads(1)
    try:
        with configure_torch(settings.device, settings.seed):
            module = build_module(layers)
            train_module(module, windows, schedule, settings, rng, adaptation)
    finally:
        torch.set_num_threads(thread_count)
    return [_extract_layer(layer, trained) for layer, trained in zip(layers, module, strict=True)]


def build_module(layers: Sequence[Layer]) -> nn.Sequential:
    """Return the module that computes `apply_layers`, with one child for each layer."""
    activations = {"linear": nn.Identity, "relu": nn.ReLU, "sigmoid": nn.Sigmoid}
    module = nn.Sequential()
    for kind, weights, bias in layers:
        if kind == "conv":
            module.append(_ConvolutionStage(weights, bias))
        else:
            dense = nn.Linear(len(weights), len(bias), device="meta")
            dense.weight = nn.Parameter(torch.tensor(np.ascontiguousarray(weights.T)))
            dense.bias = nn.Parameter(torch.tensor(bias))
            module.append(nn.Sequential(dense, activations[kind]()))
    return module


def register_untrained_module(module: nn.Module) -> None:
    """Record the trainable parameters of a user's module, which one fit only may train.

    Raises:
        UsageError: There are none, or an earlier call recorded one of them.
    """
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if not parameters:
        raise UsageError(NO_TRAINABLE_PARAMETERS())
    if any(parameter in _trained_parameters for parameter in parameters):
        raise UsageError(MODULE_ALREADY_TRAINED())
    for parameter in parameters:
        _trained_parameters[parameter] = None


def train_module(
    module: nn.Module,
    windows: TrainingWindows,
    schedule: Schedule,
    settings: FitSettings,
    rng: np.random.Generator,
    adaptation: Adaptation | None = None,
) -> None:
    """Train a module in place by Adam, on class-balanced batches, and leave it on the CPU.

    Call it inside `configure_torch`. `adaptation` has no effect without unlabelled windows.
    """
    device, step_count, bag_size = settings.device, schedule.step_count, schedule.bag_size
    module.to(device)
    rows = torch.as_tensor(windows.rows, dtype=torch.float32, device=device)
    labels = torch.as_tensor(windows.labels, dtype=torch.long, device=device)
    target_rows = torch.as_tensor(windows.get_target_rows(), dtype=torch.float32, device=device)
    bags = windows.draw_bags(step_count * (schedule.batch_size // bag_size), bag_size, rng)
    batches = torch.as_tensor(bags.reshape(step_count, -1), device=device)
    batch_size = batches.shape[1]
    if augmentation := windows.augmentation:
        basis = rows.new_tensor(augmentation.compute_basis(rows.shape[1]))

    with _capture_features(module) as captured:
        _check_output(module, rows[:2], windows.class_count)
        adaptation_loss = None
        if adaptation and len(target_rows):
            if not captured:
                raise UsageError(NO_FEATURE_LAYER())
            adaptation_loss = AdaptationLoss(adaptation, captured[0].shape[1]).to(device)
        optimizer = _Adam([*module.parameters(), *(adaptation_loss or nn.Module()).parameters()])
        module.train()
        for step, batch in enumerate(batches):
            inputs = rows.index_select(0, batch)
            if augmentation:
                coefficients, contrasts = augmentation.draw_coefficients(batch_size, rng)
                inputs.addmm_(rows.new_tensor(coefficients), basis).mul_(rows.new_tensor(contrasts))
            if adaptation_loss:
                target_batch = torch.as_tensor(rng.integers(len(target_rows), size=batch_size))
                inputs = torch.cat([inputs, target_rows[target_batch]])
            logits = module(inputs)[:batch_size].unflatten(0, (-1, bag_size)).mean(dim=1)
            loss = nn.functional.cross_entropy(
                logits, labels[batch[::bag_size]], label_smoothing=schedule.label_smoothing
            )
            if adaptation_loss:
                loss = loss + adaptation_loss(*captured[0].split(batch_size), step / step_count)
            optimizer.step(loss, schedule.learning_rate * min(1, 2 - 2 * step / step_count))
            settings.progress("Training the network", step + 1, step_count)
    module.eval().cpu()


def compute_logits(module: nn.Module, windows: FloatArray) -> FloatArray:
    """Return a trained module's output for each window."""
    with torch.inference_mode():
        batches = torch.as_tensor(windows).split(PREDICTION_BATCH_SIZE)
        return torch.cat([module(batch) for batch in batches]).numpy()


@contextmanager
def configure_torch(device: str, seed: int) -> Iterator[None]:
    """Check the device, and make training repeatable without changing the caller's generators."""
    try:
        device_type = torch.zeros(1, device=device).device.type
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(DEVICE_UNAVAILABLE(device=device)) from error
    if device_type == "meta":
        raise UsageError(DEVICE_UNAVAILABLE(device=device))
    is_cpu = device_type == "cpu"
    with (
        torch.random.fork_rng([] if is_cpu else [device], device_type=device_type),
        # By default, GPU convolutions are less precise than the CPU's and vary between runs.
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        torch.enable_grad(),
    ):
        (torch.default_generator if is_cpu else torch).manual_seed(seed)
        yield


class _Adam:
    """Adam through torch's functional interface.

    Creating a `torch.optim.Adam` imports torch's compiler, which takes 40% as long again as
    importing torch, and several times as long as training a built-in network.
    """

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.first_moments = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.second_moments = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.step_counts = [parameter.new_zeros(()) for parameter in self.parameters]

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        # The fused kernel needs each gradient in the memory layout of its parameter.
        gradients = tuple(
            gradient
            if gradient.stride() == parameter.stride()
            else torch.empty_like(parameter).copy_(gradient)
            for gradient, parameter in zip(gradients, self.parameters, strict=True)
        )
        with torch.no_grad():
            adam(
                self.parameters,
                list(gradients),
                self.first_moments,
                self.second_moments,
                [],
                self.step_counts,
                lr=learning_rate,
                **ADAM_OPTIONS,
            )


class _ConvolutionStage(nn.Module):
    """A "conv" layer. Rows are channels-last images one pixel high: torch's fastest layout."""

    def __init__(self, weights: FloatArray, bias: FloatArray) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(weights))
        self.bias = nn.Parameter(torch.tensor(bias))

    def forward(self, rows: Tensor) -> Tensor:
        image = rows.reshape(len(rows), 1, -1, self.weight.shape[1]).permute(0, 3, 1, 2)
        maps = nn.functional.conv2d(image, self.weight.permute(2, 1, 0)[:, :, None], self.bias)
        return nn.functional.avg_pool2d(maps.relu_(), (1, POOL_SIZE)).permute(0, 2, 3, 1).flatten(1)


def _extract_layer(initial: Layer, trained: Any) -> Layer:
    if initial.kind == "conv":
        return create_layer("conv", trained.weight.detach().numpy(), trained.bias.detach().numpy())
    dense = trained[0]
    return create_layer(initial.kind, dense.weight.detach().numpy().T, dense.bias.detach().numpy())


@contextmanager
def _capture_features(module: nn.Module) -> Iterator[list[Tensor]]:
    """Yield a list that holds the input of the `nn.Linear` that the module called last."""
    captured: list[Tensor] = []

    def store_input(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        captured[:] = [inputs[0].flatten(1)]

    dense_layers = (child for child in module.modules() if isinstance(child, nn.Linear))
    hooks = [layer.register_forward_pre_hook(store_input) for layer in dense_layers]
    try:
        yield captured
    finally:
        for hook in hooks:
            hook.remove()


def _check_output(module: nn.Module, inputs: Tensor, class_count: int) -> None:
    """Run the module once, which also initialises its lazy layers, and check the logits' shape."""
    with torch.no_grad():
        output = module.eval()(inputs)
    actual = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
    if actual != (len(inputs), class_count):
        raise UsageError(
            WRONG_MODULE_OUTPUT(
                input_shape=str(tuple(inputs.shape)),
                expected_shape=str((len(inputs), class_count)),
                actual=str(actual),
            )
        )
