"""The methods that classify window spectra, each with our additions as parameters."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple

from shaftwise.arrays import FloatArray
from shaftwise.classification.amda.augmentation import Augmentation
from shaftwise.classification.amda.centroids import ClassCentroids
from shaftwise.classification.amda.classifier import (
    LOGIT_GAIN,
    MARGIN_GAIN,
    VERSION,
    CustomClassifier,
    LayerClassifier,
    WindowClassifier,
)
from shaftwise.classification.amda.parameters import FitSettings, Hyperparameters
from shaftwise.classification.amda.spectra import (
    BIN_COUNT,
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
from shaftwise.classification.method import Arrays, Progress, TrainingSet
from shaftwise.diagnostics import Message
from shaftwise.errors import ModelError, UsageError
from shaftwise.recording import Recording


class _Traits(NamedTuple):
    uses_unlabeled: bool
    requires_torch: bool
    score_gain: float


_BASE_METHODS = {
    "svm": _Traits(uses_unlabeled=False, requires_torch=False, score_gain=MARGIN_GAIN),
    "pca-svm": _Traits(uses_unlabeled=False, requires_torch=False, score_gain=MARGIN_GAIN),
    "dbn": _Traits(uses_unlabeled=False, requires_torch=True, score_gain=LOGIT_GAIN),
    "dbn-svm": _Traits(uses_unlabeled=False, requires_torch=True, score_gain=MARGIN_GAIN),
    "cnn": _Traits(uses_unlabeled=False, requires_torch=True, score_gain=LOGIT_GAIN),
    "msda-svm": _Traits(uses_unlabeled=True, requires_torch=False, score_gain=MARGIN_GAIN),
    "amda": _Traits(uses_unlabeled=True, requires_torch=True, score_gain=MARGIN_GAIN),
    "dann": _Traits(uses_unlabeled=True, requires_torch=True, score_gain=LOGIT_GAIN),
    "dan": _Traits(uses_unlabeled=True, requires_torch=True, score_gain=LOGIT_GAIN),
    "deep-coral": _Traits(uses_unlabeled=True, requires_torch=True, score_gain=LOGIT_GAIN),
}
PAPER_METHODS = ("svm", "pca-svm", "dbn", "dbn-svm", "cnn", "msda-svm", "amda")
ADDITIONS = ("log_amplitude", "fixed_scaling", "augmentation", "pseudo_labels")
# The names of two methods with every addition. Version 1 stored these under their base names.
_EXTENDED_NAMES = {"msda-svm": "msda-svm-pl", "amda": "amda-pl"}
# mSDA on spectra maps every bin to every other: at this many channels, a model of 256 MB.
MAX_MSDA_CHANNELS = 8

UNKNOWN_BASE_METHOD = Message(
    "unknown_base_method", "`base` must be an estimator or one of {choices}, got {name!r}."
)
UNKNOWN_ADDITION = Message(
    "unknown_addition",
    "Method {name!r} has the unknown addition {addition!r}. Choose from {choices}.",
)
TOO_MANY_CHANNELS_FOR_MSDA = Message(
    "too_many_channels_for_msda",
    "{name} has {channel_count} channels, and msda-svm takes at most {max_channel_count}. "
    "Select some with `channels`, or use another method.",
)


@dataclass(frozen=True)
class WindowMethod:
    """A classifier of window spectra, for the `method` of `train` and `evaluate`.

    With the defaults, a method of the AMDA paper is as published. Each flag turns on one of our
    additions, and shows in the method's name.

    Args:
        base: svm, pca-svm, dbn, dbn-svm, cnn, msda-svm, amda, dann, dan or deep-coral; or an
            unfitted scikit-learn or skada classifier.
        log_amplitude: Take the logarithm of the spectra.
        fixed_scaling: Scale every window between the same limits, instead of its own extremes.
        augmentation: Train on spectra under a random smooth gain curve and contrast, and train
            networks on random bags of four windows of one class.
        pseudo_labels: Assign the unlabelled recordings of a condition to classes, and train on
            them too, if they appear to have the class proportions of the labelled ones.
        hyperparameters: The sizes and rates of a built-in `base`.

    Raises:
        UsageError: `base` is neither a known name nor a classifier.

    >>> WindowMethod("amda", log_amplitude=True, pseudo_labels=True).name
    'amda+log_amplitude+pseudo_labels'
    """

    version: ClassVar[int] = VERSION

    base: Any
    _: KW_ONLY
    log_amplitude: bool = False
    fixed_scaling: bool = False
    augmentation: bool = False
    pseudo_labels: bool = False
    hyperparameters: Hyperparameters = field(default=Hyperparameters(), repr=False)

    def __post_init__(self) -> None:
        self._get_traits()

    @property
    def name(self) -> str:
        """The base method's name with a suffix for each addition, or one of the "-pl" names."""
        base = self.base if isinstance(self.base, str) else type(self.base).__name__
        additions = [addition for addition in ADDITIONS if getattr(self, addition)]
        if len(additions) == len(ADDITIONS) and base in _EXTENDED_NAMES:
            return _EXTENDED_NAMES[base]
        return "+".join([base, *additions])

    @property
    def uses_unlabeled(self) -> bool:
        """Whether unlabelled recordings affect the fit."""
        return self.pseudo_labels or self._get_traits().uses_unlabeled

    @property
    def requires_torch(self) -> bool:
        """Whether a built-in method needs torch to train."""
        return self._get_traits().requires_torch

    @property
    def scaling(self) -> SpectrumScaling:
        """How the spectra are scaled."""
        return SpectrumScaling(self.log_amplitude, self.fixed_scaling)

    def get_min_sample_count(self, fs: float) -> int:
        """Return the length of one window, which is the same at every rate."""
        return WINDOW_LENGTH

    def extract_features(self, recording: Recording) -> FloatArray:
        """Return the scaled spectra of a recording's windows, one to a row."""
        if self.base == "msda-svm" and len(recording.channels) > MAX_MSDA_CHANNELS:
            raise ModelError(
                TOO_MANY_CHANNELS_FOR_MSDA(
                    name=recording.name,
                    channel_count=len(recording.channels),
                    max_channel_count=MAX_MSDA_CHANNELS,
                )
            )
        windows = extract_windows(recording.samples, max_count=MAX_WINDOWS_PER_RECORDING)
        return compute_window_spectra(windows, self.scaling)

    def fit(
        self, training_set: TrainingSet, *, seed: int, device: str, progress: Progress
    ) -> WindowClassifier:
        """Fit the method to the spectra from `extract_features`."""
        recorded = group_labeled_windows(training_set)
        imputed = impute_missing_groups(recorded)
        channel_count = training_set.features[0].shape[1] // BIN_COUNT
        windows = collect_training_windows(
            training_set,
            recorded | imputed,
            channel_count=channel_count,
            augmentation=Augmentation(channel_count) if self.augmentation else None,
        )
        settings = FitSettings(seed, device, progress, self.pseudo_labels, self.hyperparameters)
        centroids = ClassCentroids.from_groups(recorded, imputed)
        common = self.name, self.scaling, centroids, self._get_traits().score_gain
        # These modules import scikit-learn, which diagnosis with a saved model does not need.
        if isinstance(self.base, str):
            from shaftwise.classification.amda.pipelines import fit_pipeline

            return LayerClassifier(*common, fit_pipeline(self.base, windows, settings))
        from shaftwise.classification.amda.estimator_adapter import fit_estimator

        return CustomClassifier(*common, fit_estimator(self.base, windows, settings))

    def from_arrays(self, arrays: Arrays, *, version: int) -> LayerClassifier:
        """Rebuild the fitted method from a model file's arrays."""
        name = _EXTENDED_NAMES.get(self.name, self.name) if version == 1 else self.name
        score_gain = self._get_traits().score_gain
        return LayerClassifier.from_arrays(
            arrays, name=name, score_gain=score_gain, version=version
        )

    def _get_traits(self) -> _Traits:
        if not isinstance(self.base, str):
            from shaftwise.classification.amda import estimator_adapter

            estimator_adapter.require_classifier(self.base)
            uses_unlabeled = estimator_adapter.accepts_domains(self.base)
            return _Traits(uses_unlabeled, requires_torch=False, score_gain=MARGIN_GAIN)
        if self.base not in _BASE_METHODS:
            raise UsageError(UNKNOWN_BASE_METHOD(name=self.base, choices=list(_BASE_METHODS)))
        return _BASE_METHODS[self.base]


def parse_method_name(name: str) -> WindowMethod:
    """Return the method whose `name` this is.

    Raises:
        UsageError: The base method or an addition is unknown.

    >>> parse_method_name("amda-pl").pseudo_labels, parse_method_name("svm+log-amplitude").name
    (True, 'svm+log_amplitude')
    """
    base, *suffixes = name.split("+")
    additions = [suffix.replace("-", "_") for suffix in suffixes]
    if unknown := [addition for addition in additions if addition not in ADDITIONS]:
        raise UsageError(UNKNOWN_ADDITION(name=name, addition=unknown[0], choices=ADDITIONS))
    if base in _EXTENDED_NAMES.values():
        base, additions = base.removesuffix("-pl"), list(ADDITIONS)
    flags: dict[str, Any] = dict.fromkeys(additions, True)
    return WindowMethod(base, **flags)
