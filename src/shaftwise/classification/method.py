"""The interface of a classification method, and the registry of the built-in methods."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol, cast

from numpy.typing import NDArray

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.errors import UsageError
from shaftwise.recording import Recording

DEFAULT_METHOD = "views"
METHODS = (
    DEFAULT_METHOD,
    *("svm", "pca-svm", "dbn", "dbn-svm", "cnn", "msda-svm", "amda"),
    *("msda-svm-pl", "amda-pl", "dann", "dan", "deep-coral"),
)
"""The built-in methods. All but the default take `+addition` suffixes."""

UNKNOWN_METHOD = Message("unknown_method", "There is no method {name!r}. Choose from {choices}.")

type Arrays = Mapping[str, NDArray[Any]]
type Progress = Callable[[str, int, int], None]
"""Called with a description, the number of completed steps and the total number of steps."""


@dataclass(frozen=True)
class TrainingSet:
    """The features and metadata of the training recordings, one entry per recording."""

    features: Sequence[Any]
    """The results of the method's `extract_features`."""
    labels: Sequence[int | None]
    """Indices into `classes`; None for an unlabelled recording."""
    conditions: IntArray
    """The index of each recording's operating condition."""
    classes: tuple[str, ...]
    healthy_index: int | None
    unknown_condition: int | None = None
    """The index of the condition of recordings with neither a speed nor a condition name."""
    machines: IntArray | None = None
    """The index of each recording's machine; None if no machine is named."""
    machine_evidence: Sequence[Mapping[str, float] | None] = ()
    """The rules' evidence by fault, for the recordings of a described machine."""


@dataclass(frozen=True)
class MethodPrediction:
    """A method's output for one recording."""

    scores: FloatArray
    """One per class, summing to 1."""
    votes: IntArray
    """The index of the best class in each window, in time order."""
    rejection: Diagnostic | None = None
    """Why the prediction is not confident; None if it is."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """What was assumed or skipped."""
    rpm: float | None = None
    """The speed that the method used, if it refined the recording's."""
    evidence: Any = None
    is_anomalous: bool = False
    """Whether the signal is unlike every training recording, so that its validity needs a check."""


class FittedMethod(Protocol):
    """A fitted method. Its recordings are valid, and have one rate and one set of channels."""

    @property
    def name(self) -> str:
        """The name that `get_method` accepts."""

    @property
    def version(self) -> int:
        """The version of the arrays that `to_arrays` returns."""

    def get_min_sample_count(self, fs: float) -> int:
        """Return the length of the shortest recording that the method accepts."""

    def predict(self, recording: Recording) -> MethodPrediction:
        """Score the classes for one recording."""

    def to_arrays(self) -> Arrays:
        """Return everything that `predict` needs, by model-file key.

        Raises:
            ModelError: The method holds code, which a model file cannot store.
        """


class Method(Protocol):
    """An unfitted method: an instance, or a class whose members are class methods."""

    @property
    def name(self) -> str:
        """The name that `get_method` accepts."""

    @property
    def version(self) -> int:
        """The latest version of the arrays that `from_arrays` accepts."""

    @property
    def uses_unlabeled(self) -> bool:
        """Whether unlabelled recordings affect the fit."""

    def get_min_sample_count(self, fs: float) -> int:
        """Return the length of the shortest recording that the method accepts."""

    def extract_features(self, recording: Recording) -> Any:
        """Return what `fit` needs from one recording. This may run in a worker process."""

    def fit(
        self, training_set: TrainingSet, *, seed: int, device: str, progress: Progress
    ) -> FittedMethod:
        """Fit the method to a training set."""

    def from_arrays(self, arrays: Arrays, *, version: int) -> FittedMethod:
        """Rebuild the fitted method from the arrays that its stored `version` wrote."""


def ignore_progress(description: str, completed_count: int, total_count: int) -> None:
    """Discard a progress report."""


def get_method(name: str) -> Method:
    """Import a built-in method.

    Args:
        name: One of `METHODS` in any letter case, or "default".

    Raises:
        UsageError: No method has this name.
    """
    key = name.strip().lower()
    if key in ("default", DEFAULT_METHOD):
        return cast("Method", _import_submodule("template.method").TemplateMethod())
    if key.partition("+")[0] not in METHODS[1:]:
        raise UsageError(UNKNOWN_METHOD(name=name, choices=["default", *METHODS]))
    return cast("Method", _import_submodule("amda.methods").parse_method_name(key))


def resolve_method(method: Any) -> Method:
    """Return the method for a name, a `Method`, an estimator or a factory of torch modules."""
    if isinstance(method, str):
        return get_method(method)
    if hasattr(method, "extract_features"):
        return cast("Method", method)
    return cast("Method", _import_submodule("amda.custom").adapt_method(method))


def _import_submodule(name: str) -> ModuleType:
    """Import an implementation on demand, since each of them imports this module."""
    return importlib.import_module(f"{__package__}.{name}")
