"""Fitting a user's scikit-learn or skada classifier on the windows that built-in methods get."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.classification.amda.estimator import AMDA
from shaftwise.classification.amda.msda import MSDA
from shaftwise.classification.amda.parameters import FitSettings
from shaftwise.classification.amda.pseudo_labels import add_pseudo_labels
from shaftwise.classification.amda.training_windows import TrainingWindows
from shaftwise.diagnostics import Message
from shaftwise.errors import ModelError, UsageError, warn

# skada's conventions: a source domain is positive, a target is negative, and -1 masks a label.
MASKED_LABEL = -1
ROUTED_METHODS = ("fit", "transform", "decision_function", "predict_proba", "predict")

NOT_A_METHOD = Message(
    "not_a_method",
    "{value} is not a method. Pass a method's name, an instance of a scikit-learn or skada "
    "classifier, or a function that returns a torch.nn.Module.",
)
TARGET_ROWS_NOT_ROUTED = Message(
    "target_rows_not_routed",
    "{outer} cannot pass sample_domain on to {inner}, which therefore gets no unlabelled windows. "
    "Use {inner} alone or in a Pipeline.",
)
ADAPTER_NEEDS_SKADA_PIPELINE = Message(
    "adapter_needs_skada_pipeline",
    "{name} returns weights or labels beside the rows, which a scikit-learn Pipeline cannot pass "
    "on. Build the pipeline with skada.make_da_pipeline.",
)
WRONG_SCORE_SHAPE = Message(
    "wrong_score_shape",
    "{name} returned {column_count} scores for each window, but there are {class_count} classes.",
)


def require_classifier(estimator: Any) -> None:
    """Raise `UsageError` unless `estimator` is an instance of a classifier."""
    can_predict = isinstance(estimator, BaseEstimator) and hasattr(estimator, "predict")
    # A classifier without ClassifierMixin has no type.
    if not can_predict or get_tags(estimator).estimator_type not in ("classifier", None):
        raise UsageError(NOT_A_METHOD(value=repr(estimator)))


def accepts_domains(estimator: Any) -> bool:
    """Return whether the estimator, or a step of it, takes `sample_domain`."""
    return any(map(_accepts_domains, _get_steps(estimator)))


def fit_estimator(
    estimator: Any, windows: TrainingWindows, settings: FitSettings
) -> Callable[[FloatArray], FloatArray]:
    """Fit a clone of the estimator, and return the function that scores window spectra."""
    _warn_of_unrouted_steps(estimator)
    fitted = _fit_steps(estimator, windows, settings)
    if settings.pseudo_labels and (extended := add_pseudo_labels(windows, fitted)) is not windows:
        return _fit_steps(estimator, extended, settings)
    return fitted


@dataclass(frozen=True)
class _FittedSteps:
    """Transformers and a final classifier, with the mean spectrum of each target domain."""

    steps: list[Any]
    class_count: int
    target_means: FloatArray

    def __call__(self, spectra: FloatArray) -> FloatArray:
        # A recording does not name its condition, so it belongs to the nearest target domain.
        distances = np.linalg.norm(self.target_means - spectra.mean(axis=0), axis=1)
        domains = np.full(len(spectra), _get_target_domain(int(distances.argmin())))
        *transformers, classifier = self.steps
        rows = spectra
        for step in transformers:
            rows = _call_with_domains(step, "transform", rows, domains)
        if hasattr(classifier, "decision_function"):
            scores = np.asarray(_call_with_domains(classifier, "decision_function", rows, domains))
            scores = np.c_[-scores, scores] if scores.size == len(spectra) else scores
        elif hasattr(classifier, "predict_proba"):
            scores = np.asarray(_call_with_domains(classifier, "predict_proba", rows, domains))
            scores = 2 * scores - 1
        else:
            labels = np.asarray(_call_with_domains(classifier, "predict", rows, domains), int)
            scores = 2 * np.eye(self.class_count)[labels] - 1
        if scores.shape[1] != self.class_count:
            raise ModelError(
                WRONG_SCORE_SHAPE(
                    name=type(classifier).__name__,
                    column_count=scores.shape[1],
                    class_count=self.class_count,
                )
            )
        return scores


def _fit_steps(estimator: Any, windows: TrainingWindows, settings: FitSettings) -> _FittedSteps:
    """Fit step by step: those that take domains on all rows, the others on the labelled ones."""
    steps = [_clone_with_settings(step, settings) for step in _get_steps(estimator)]
    source = windows.augment_rows(settings.seed)
    domain_steps = list(filter(_accepts_domains, steps))
    targets = list(windows.unlabeled) if domain_steps else []
    if not targets and not all(isinstance(step, AMDA | MSDA) for step in domain_steps):
        # skada needs a target. Adapting the source to itself leaves the plain classifier.
        targets = [[source]]
    recordings = [rows for target in targets for rows in target]
    rows = np.concatenate([source, *recordings])
    target_sizes = [sum(map(len, target)) for target in targets]
    target_domains = np.repeat(_get_target_domain(np.arange(len(targets))), target_sizes)
    labels = np.r_[windows.labels, np.full(len(target_domains), MASKED_LABEL)]
    domains = np.r_[windows.conditions + 1, target_domains]
    optional = {
        "target_groups": np.repeat(np.arange(len(recordings)), list(map(len, recordings))),
        "channel_count": windows.channel_count,
    }
    for step in steps:
        is_final = step is steps[-1]
        if _accepts_domains(step):
            fit = step.fit if is_final else step.fit_transform
            rows = fit(rows, labels, sample_domain=domains, **_select_keywords(step.fit, optional))
            if isinstance(rows, tuple):
                raise UsageError(ADAPTER_NEEDS_SKADA_PIPELINE(name=type(step).__name__))
        else:
            step.fit(rows[: len(source)], windows.labels)
            rows = rows if is_final else step.transform(rows)
        if not is_final and rows.shape[1] != source.shape[1]:
            optional.pop("channel_count", None)
    means = [np.concatenate(target).mean(axis=0) for target in targets or [[source]]]
    return _FittedSteps(steps, windows.class_count, np.array(means))


def _get_target_domain[Index: (int, IntArray)](index: Index) -> Index:
    return -2 - index


def _get_steps(estimator: Any) -> list[Any]:
    """Flatten a Pipeline. One that skada built routes its own metadata, and stays one step."""
    if not isinstance(estimator, Pipeline):
        return [estimator]
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    if all(map(_is_from_skada, steps)):
        return [estimator]
    return [inner for step in steps for inner in _get_steps(step)]


def _get_nested_estimators(estimator: Any) -> list[Any]:
    parameters = estimator.get_params().values() if isinstance(estimator, BaseEstimator) else ()
    return [value for value in parameters if isinstance(value, BaseEstimator)]


def _is_from_skada(estimator: Any) -> bool:
    return type(estimator).__module__.startswith("skada")


def _has_parameter(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters


def _select_keywords(function: Callable[..., Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if _has_parameter(function, name)}


def _routes_domains(step: Any) -> bool:
    """Return whether a step takes `sample_domain` through skada's metadata routing."""
    return any(map(_is_from_skada, [step, *_get_nested_estimators(step)]))


def _accepts_domains(step: Any) -> bool:
    return _has_parameter(step.fit, "sample_domain") or _routes_domains(step)


def _call_with_domains(step: Any, method_name: str, rows: Any, domains: IntArray) -> Any:
    method = getattr(step, method_name)
    is_routed = isinstance(step, Pipeline) and _routes_domains(step)
    if is_routed or _has_parameter(method, "sample_domain"):
        return method(rows, sample_domain=domains)
    return method(rows)


def _clone_with_settings(step: Any, settings: FitSettings) -> Any:
    """Clone a step, and apply the run's seed and device where it has its default ones."""
    step = clone(step, safe=False)
    for estimator in [step, *_get_nested_estimators(step)]:
        parameters = inspect.signature(type(estimator)).parameters
        values: dict[str, Any] = {"random_state": settings.seed}
        if isinstance(estimator, AMDA):
            values["device"] = settings.device
        for name, value in values.items():
            if name in parameters and getattr(estimator, name) in (None, parameters[name].default):
                estimator.set_params(**{name: value})
        if "decision_function_shape" in parameters:
            # An SVC's one-against-one scores have a column for each pair of classes.
            estimator.set_params(decision_function_shape="ovr")
        if _routes_domains(step) and not _is_from_skada(estimator):
            _request_domains(estimator)
    return step


def _request_domains(estimator: Any) -> None:
    """Make skada route `sample_domain` to each method of the estimator that takes it.

    Without the request, skada would fit a transformer with the masked label as a class.
    """
    for name in ROUTED_METHODS:
        set_request = getattr(estimator, f"set_{name}_request", None)
        if set_request and _has_parameter(set_request, "sample_domain"):
            set_request(sample_domain=True)


def _warn_of_unrouted_steps(estimator: Any) -> None:
    for step in _get_steps(estimator):
        for inner in () if _accepts_domains(step) else _get_nested_estimators(step):
            if hasattr(inner, "fit") and _accepts_domains(inner):
                warn(TARGET_ROWS_NOT_ROUTED(outer=type(step).__name__, inner=type(inner).__name__))
