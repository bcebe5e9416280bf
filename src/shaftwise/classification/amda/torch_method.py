"""A user's torch module as a method, on raw waveform windows."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, get_args

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.amda.centroids import ClassCentroids
from shaftwise.classification.amda.classifier import LOGIT_GAIN, VERSION, CustomClassifier
from shaftwise.classification.amda.networks import import_torch_training
from shaftwise.classification.amda.parameters import Adaptation, FitSettings, Schedule
from shaftwise.classification.amda.spectra import (
    WINDOW_LENGTH,
    SpectrumScaling,
    compute_window_spectra,
    extract_windows,
)
from shaftwise.classification.amda.training_windows import (
    MAX_WINDOWS_PER_RECORDING,
    collect_training_windows,
    group_labeled_windows,
    impute_missing_groups,
)
from shaftwise.classification.method import Progress, TrainingSet
from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError, require_positive
from shaftwise.recording import Recording

# The spectra serve only the confidence test.
_SCALING = SpectrumScaling(log_amplitude=True, fixed_scaling=True)

INVALID_MODULE_FACTORY = Message(
    "invalid_module_factory",
    "{name} must take (channel_count, class_count) and return a new torch.nn.Module. Pass a "
    "function or a class, not a module instance: each fit needs untrained weights.",
)


@dataclass(frozen=True)
class TorchMethod:
    """Your own network, for the `method` of `train` and `evaluate`.

    The network gets the windows of the built-in methods as waveforms, with zero mean and unit RMS,
    and the same training loop and voting. A bare factory stands for `TorchMethod(factory)`.

    Args:
        factory: Called as `factory(channel_count, class_count)` for each fit, under the fit's seed.
            Its module maps float32 of shape (batch, channel_count, 2000) to logits of shape
            (batch, class_count).
        step_count: The number of Adam steps.
        batch_size: Labelled windows in each step.
        learning_rate: The initial rate, which decays linearly in the second half of training.
        adaptation: "dann", "dan" or "deep-coral", to align the unlabelled windows with that loss
            at the input of the last `torch.nn.Linear` that the module calls.

    Raises:
        UsageError: An argument is invalid.
    """

    version: ClassVar[int] = VERSION

    factory: Callable[[int, int], Any]
    _: KW_ONLY
    step_count: int = 300
    batch_size: int = 64
    learning_rate: float = 3e-3
    adaptation: Adaptation | None = None

    def __post_init__(self) -> None:
        for name, minimum in (("step_count", 1), ("batch_size", 2)):
            if not (isinstance(value := getattr(self, name), Integral) and int(value) >= minimum):
                raise UsageError(f"`{name}` must be an integer of {minimum} or more, got {value}.")
        require_positive(self.learning_rate, "`learning_rate`")
        if self.adaptation not in (None, *(choices := get_args(Adaptation.__value__))):
            raise UsageError(
                f"`adaptation` must be one of {', '.join(choices)}, got {self.adaptation!r}."
            )
        try:
            inspect.signature(self.factory).bind(1, 2)
        except TypeError as error:
            raise UsageError(INVALID_MODULE_FACTORY(name=self.name)) from error
        if not isinstance(self.factory, type) and hasattr(self.factory, "state_dict"):
            raise UsageError(INVALID_MODULE_FACTORY(name=self.name))

    @property
    def name(self) -> str:
        """The factory's name, with the adaptation as a suffix."""
        name = getattr(self.factory, "__name__", type(self.factory).__name__)
        return f"{name}+{self.adaptation}" if self.adaptation else name

    @property
    def uses_unlabeled(self) -> bool:
        """Whether unlabelled recordings affect the fit."""
        return self.adaptation is not None

    def get_min_sample_count(self, fs: float) -> int:
        """Return the length of one window, which is the same at every rate."""
        return WINDOW_LENGTH

    def extract_features(self, recording: Recording) -> FloatArray:
        """Return windows of unit RMS, shaped (window_count, channel_count, 2000)."""
        return _normalize(extract_windows(recording.samples, max_count=MAX_WINDOWS_PER_RECORDING))

    def fit(
        self, training_set: TrainingSet, *, seed: int, device: str, progress: Progress
    ) -> CustomClassifier:
        """Create a module and train it on the windows from `extract_features`."""
        training = import_torch_training()
        groups = group_labeled_windows(training_set)
        channel_count = training_set.features[0].shape[1]
        windows = collect_training_windows(training_set, groups, channel_count=channel_count)
        schedule = Schedule(self.step_count, self.batch_size, self.learning_rate)
        with training.configure_torch(device, seed):
            module = self.factory(channel_count, windows.class_count)
            if not isinstance(module, training.nn.Module):
                raise UsageError(INVALID_MODULE_FACTORY(name=self.name))
            training.register_untrained_module(module)
            settings, rng = FitSettings(seed, device, progress), np.random.default_rng(seed)
            training.train_module(module, windows, schedule, settings, rng, self.adaptation)
        spectra = {key: compute_window_spectra(rows, _SCALING) for key, rows in groups.items()}
        centroids = ClassCentroids.from_groups(spectra, impute_missing_groups(spectra))
        scorer = partial(_score_windows, module)
        return CustomClassifier(
            self.name, _SCALING, centroids, LOGIT_GAIN, scorer, takes_waveforms=True
        )


def _normalize(windows: FloatArray) -> FloatArray:
    return windows / (windows.std(axis=(1, 2), keepdims=True) + np.finfo(np.float32).tiny)


def _score_windows(module: Any, windows: FloatArray) -> FloatArray:
    return np.asarray(import_torch_training().compute_logits(module, _normalize(windows)))
