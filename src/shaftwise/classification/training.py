"""`train`: a model from labelled and unlabelled recordings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from shaftwise.classification.holdout import score_held_out
from shaftwise.classification.labels import find_healthy_class, normalize_labels
from shaftwise.classification.method import (
    DEFAULT_METHOD,
    Progress,
    ignore_progress,
    resolve_method,
)
from shaftwise.classification.model import Model
from shaftwise.classification.preparation import Example, Mapper, PreparedTrainingData, Readable
from shaftwise.diagnostics import Message
from shaftwise.errors import ModelError, UsageError
from shaftwise.io.entry import Entry
from shaftwise.options.machine import MachineOptions
from shaftwise.options.spec import reject_unknown_options, select_options
from shaftwise.recording import Recording

if TYPE_CHECKING:
    from shaftwise.machine.plant import MeasuringPoint

COUNTS_DIFFER = Message(
    "training_counts_differ",
    "There are {recording_count} recordings and {count} `{parameter}`. Give one per recording, "
    "with None where there is none.",
)
NO_LABELS = Message("no_labels", "No recording has a label. Label some, in a column 'label'.")
SINGLE_CLASS = Message(
    "single_class",
    "Every labelled recording is of one class, {label}. Label a second class; or, if these are "
    "healthy, use the default method and set `healthy`, for a model that says changed or "
    "unchanged.",
)


def train(
    recordings: Iterable[Recording | Readable],
    labels: Iterable[Any] | None = None,
    *,
    method: Any = "default",
    conditions: Iterable[Any] | None = None,
    machines: Iterable[Any] | None = None,
    machine_options: Iterable[Mapping[str, Any]] | None = None,
    healthy: str | None = None,
    validate: bool = False,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress | None = None,
    mapper: Mapper = map,
    **options: Unpack[MachineOptions],
) -> Model:
    """Train a model that classifies recordings of a machine, or of machines that are alike.

    Args:
        recordings: Recordings at any speeds, or the entries of `read_manifest`. An entry supplies
            the default of its label, condition, machine and machine options.
        labels: One per recording; None is unlabelled.
        method: The name of a built-in method, or a scikit-learn or skada estimator.
        conditions: One name per recording. By default, similar speeds form one condition.
        machines: One name per recording, of its machine or specimen.
        machine_options: One mapping per recording, which overrides `options`.
        healthy: The healthy class, if it is not labelled normal or healthy. Healthy recordings
            alone give a model that says changed or unchanged.
        validate: Also measure the accuracy on each condition and machine when it is left out, and
            put the scores in `Model.held_out`. This fits the method once for each.
        seed: For everything random.
        device: Where torch methods train.
        progress: Called with a description, the completed steps and the total steps.
        mapper: Applies the feature extraction to the recordings in order, as `map` does.
        **options: The description of the machine; see `MachineOptions`. The default method then
            also learns from the rules' evidence at the forcing frequencies.

    Returns:
        The model.

    Raises:
        UsageError: An argument is invalid.
        ModelError: The labels give no two classes and no healthy class.
        SignalError: A recording is unusable, or the recordings have no channels in common.
    """
    reject_unknown_options(options, MachineOptions, function_name="train")
    sources = list(recordings)
    columns = {"labels": labels, "conditions": conditions, "machines": machines}
    names = [
        normalize_labels(_get_column(sources, values, parameter))
        for parameter, values in columns.items()
    ]
    row_options = _get_column(sources, machine_options, "machine_options")
    points = [
        _resolve_point(source, options, overrides, machine_name)
        for source, overrides, machine_name in zip(sources, row_options, names[2], strict=True)
    ]
    examples = list(map(Example, sources, *names, points, strict=True))
    resolved_method = resolve_method(method)
    classes = sorted({example.label for example in examples if example.label})
    if not classes:
        raise ModelError(NO_LABELS())
    healthy = find_healthy_class(classes, healthy)
    if len(classes) == 1 and (healthy is None or resolved_method.name != DEFAULT_METHOD):
        raise ModelError(SINGLE_CLASS(label=classes[0]))
    progress = progress or ignore_progress
    data = PreparedTrainingData.from_examples(
        examples, resolved_method, healthy, mapper=mapper, progress=progress
    )
    model = data.fit(seed=seed, device=device, progress=progress)
    if not validate:
        return model
    return replace(model, held_out=score_held_out(data, seed=seed, device=device, mapper=mapper))


def _get_column(sources: Sequence[Any], values: Iterable[Any] | None, parameter: str) -> list[Any]:
    """Return a parameter's value for each source, by default from the source's own attribute."""
    if values is None:
        attribute = parameter.removesuffix("s")
        return [getattr(s, attribute, None) if isinstance(s, Entry) else None for s in sources]
    if len(column := list(values)) != len(sources):
        raise UsageError(
            COUNTS_DIFFER(recording_count=len(sources), count=len(column), parameter=parameter)
        )
    return column


def _resolve_point(
    source: Any,
    common_options: Mapping[str, Any],
    recording_options: Mapping[str, Any] | None,
    machine_name: str | None,
) -> MeasuringPoint | None:
    """Return the description of a recording's machine, or None if no option describes it."""
    options, names = dict(common_options), {"machine": machine_name, "point": None}
    if isinstance(source, Entry):
        options |= select_options(source.options, MachineOptions)
        names["point"] = source.point
    options |= recording_options or {}
    if not options:
        return None
    from shaftwise.machine.plant import resolve_point

    names = {name: options.pop(name, value) for name, value in names.items()}
    reject_unknown_options(options, MachineOptions, function_name="machine_options")
    return resolve_point(options, **names)
