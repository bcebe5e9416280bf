"""A trained model: diagnosis with it, and saving and loading it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Unpack

from shaftwise.classification import model_file
from shaftwise.classification.diagnosis import SegmentClassifier
from shaftwise.classification.inputs import InputSpecification
from shaftwise.classification.limits import HealthyLevel, SignalLimits
from shaftwise.classification.method import METHODS, Arrays, FittedMethod, get_method
from shaftwise.classification.segments import VerdictAggregator
from shaftwise.classification.verdict import Verdict
from shaftwise.diagnostics import Message
from shaftwise.dsp.framing import split_recording
from shaftwise.errors import ModelError, SignalError, UsageError
from shaftwise.files import PathLike
from shaftwise.machine.description import Machine
from shaftwise.options.machine import MachineOptions
from shaftwise.options.spec import reject_unknown_options
from shaftwise.recording import Recording
from shaftwise.results import Row

# A long recording is classified in segments of the longer of these.
SEGMENT_S, SEGMENT_REVOLUTIONS = 10.0, 20

NOT_A_RECORDING = Message(
    "not_a_recording",
    "{function} takes Recording objects, not {type}. Use sw.read(path) or "
    "sw.Recording(samples, fs).",
)
NO_USABLE_SAMPLES = Message(
    "no_usable_samples", "{name} has no interval of {min_sample_count} valid samples."
)


class TrainingSummary(NamedTuple):
    """The training recordings of one class, or the unlabelled ones, under one condition."""

    condition: str
    label: str | None
    recording_count: int
    duration_s: float

    def to_row(self) -> Row:
        """Return the values under the keys of the model file and of `train --json`."""
        return {
            "condition": self.condition,
            "label": self.label,
            "recordings": self.recording_count,
            "seconds": self.duration_s,
        }


class HeldOutScore(NamedTuple):
    """The result on one condition or machine, of a model that was trained without it.

    Attributes:
        kind: Whether the score is for a new condition or for a new machine.
        name: The condition or the machine.
        recording_count: The number of test recordings.
        accuracy: The mean recall of the classes, from 0 to 1.
        confident_count: The number of confident verdicts.
        confident_wrong_count: The number of those that were wrong.
    """

    kind: Literal["condition", "machine"]
    name: str
    recording_count: int
    accuracy: float
    confident_count: int
    confident_wrong_count: int

    def to_row(self) -> Row:
        """Return the values under the keys of `train --json`."""
        return {
            "kind": self.kind,
            self.kind: self.name,
            "recordings": self.recording_count,
            "accuracy": self.accuracy,
            "confident": self.confident_count,
            "confident_wrong": self.confident_wrong_count,
        }


@dataclass(frozen=True)
class Model:
    """A trained classifier, with what it was trained on. Create one with `train` or `load_model`.

    Attributes:
        fitted: The fitted method.
        classes: The class names, sorted.
        healthy: The healthy class, if there is one.
        speeds_rpm: The speeds of the labelled recordings.
        input_specification: What recordings are converted to.
        limits: The levels and the clipping of the training recordings.
        training_summaries: The amount of training data, by condition and class.
        machines: The distinct machine descriptions that training was given.
        held_out: The scores that `train` measured with `validate`. They are not saved.
    """

    fitted: FittedMethod = field(repr=False)
    classes: tuple[str, ...]
    healthy: str | None
    speeds_rpm: tuple[float, ...]
    input_specification: InputSpecification
    limits: SignalLimits = field(repr=False)
    training_summaries: tuple[TrainingSummary, ...] = field(repr=False)
    machines: tuple[Machine, ...] = field(default=(), repr=False)
    held_out: tuple[HeldOutScore, ...] = field(default=(), repr=False)

    @property
    def method(self) -> str:
        """The name of the concrete method."""
        return self.fitted.name

    @property
    def fs(self) -> float:
        """The sampling rate in Hz that recordings are resampled to, and must at least have."""
        return self.input_specification.fs

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels that recordings must have."""
        return self.input_specification.channels

    @property
    def units(self) -> tuple[str | None, ...]:
        """The unit that each channel is converted to; None where training stated none."""
        return self.input_specification.units

    @cached_property
    def segment_s(self) -> float:
        """The length of the segments in which a long recording is classified."""
        revolutions_s = SEGMENT_REVOLUTIONS * 60 / min(self.speeds_rpm, default=math.inf)
        return max(
            SEGMENT_S, revolutions_s, 2 * self.fitted.get_min_sample_count(self.fs) / self.fs
        )

    def rows(self) -> list[Row]:
        """Return the amount of training data, by condition and class."""
        return [summary.to_row() for summary in self.training_summaries]

    def to_dict(self) -> Row:
        """Return the description of the model, its training data and its held-out scores."""
        return {
            "method": self.method,
            "classes": self.classes,
            "healthy": self.healthy,
            "speeds_rpm": self.speeds_rpm,
            "fs": self.fs,
            "channels": self.channels,
            "units": self.units,
            "learned_from": self.rows(),
            "held_out": [score.to_row() for score in self.held_out],
        }

    def diagnose(
        self,
        recording: Recording,
        *,
        baseline: Recording | None = None,
        machine: str | Machine | None = None,
        point: str | None = None,
        **options: Unpack[MachineOptions],
    ) -> Verdict:
        """Classify a recording and decide its status.

        With a description of the machine or a baseline, the rules and limits of `analyze` run too.
        What the descriptions in training had in common is the default description.

        Args:
            recording: It needs the model's channels, and at least its sampling rate.
            baseline: A healthy recording of this machine. It calibrates the default method to a
                machine that training did not have.
            machine: The machine's name in `plant`, or a `Machine`.
            point: The measuring point's name in `plant`.
            **options: The description of the machine; see `MachineOptions`.

        Returns:
            The class, its confidence, the findings and the status. Levels are in the recording's
            unit.

        Raises:
            UsageError: An option is unknown or invalid.
            SignalError: The recording does not match the model, or holds no usable samples.
        """
        return self._classify(recording, "diagnose", baseline, machine, point, options)

    def predict(
        self,
        recording: Recording,
        *,
        baseline: Recording | None = None,
        machine: str | Machine | None = None,
        point: str | None = None,
        **options: Unpack[MachineOptions],
    ) -> Verdict:
        """Classify a recording as `diagnose` does, but report no findings and check no limits."""
        return self._classify(recording, "predict", baseline, machine, point, options)

    def diagnose_segments(
        self,
        segments: Iterable[Recording],
        machine: Machine | None = None,
        baseline: Recording | None = None,
        *,
        slow_roll: Recording | None = None,
    ) -> Verdict:
        """Diagnose one recording that is given in consecutive segments of about `segment_s`."""
        return self._classify_segments(segments, self._configure(machine, baseline, slow_roll))

    def save(self, path: PathLike) -> None:
        """Write the model to one file, atomically.

        Raises:
            ModelError: The method is the user's own.
            WriteError: The file cannot be written.
        """
        arrays = self.fitted.to_arrays()
        metadata = {
            "method": self.method,
            "method_version": self.fitted.version,
            "classes": self.classes,
            "healthy": self.healthy,
            "speeds_rpm": self.speeds_rpm,
            "intake": {"fs": self.fs, "channels": self.channels, "units": self.units},
            "guards": {
                "healthy_levels": self.limits.healthy_levels,
                "clipped": self.limits.clipped_fraction,
                "level_range": self.limits.level_range,
            },
            "sources": self.rows(),
            "machines": [machine.to_dict() for machine in self.machines],
        }
        model_file.write_model_file(path, metadata, arrays)

    def _classify(
        self,
        recording: Recording,
        function_name: Literal["diagnose", "predict"],
        baseline: Recording | None,
        machine: str | Machine | None,
        point: str | None,
        options: Mapping[str, Any],
    ) -> Verdict:
        for argument in (recording, recording if baseline is None else baseline):
            if not isinstance(argument, Recording):
                type_name = type(argument).__name__
                raise UsageError(NOT_A_RECORDING(function=function_name, type=type_name))
        description = slow_roll = None
        if options or machine is not None or baseline is not None:
            from shaftwise.rules.analysis import resolve_inputs

            reject_unknown_options(options, MachineOptions, function_name=function_name)
            recording, description, baseline, slow_roll = resolve_inputs(
                recording, baseline, options, machine, point
            )
        classifier = self._configure(description, baseline, slow_roll)
        if function_name == "predict":
            classifier = replace(classifier, reports_findings=False)
        segments = (segment for _, segment in split_recording(recording, self.segment_s))
        return self._classify_segments(segments, classifier)

    def _classify_segments(
        self, segments: Iterable[Recording], classifier: SegmentClassifier
    ) -> Verdict:
        aggregator, first_segment = VerdictAggregator(), None
        for segment in map(self.input_specification.select_channels, segments):
            if first_segment is None:
                first_segment = segment
                classifier = classifier.calibrate(segment.rpm, self.segment_s)
            classifier.add_segment(segment, aggregator)
        if verdict := aggregator.combine_segments():
            return verdict
        if first_segment is None:
            raise UsageError("`segments` is empty.")
        min_sample_count = classifier.get_min_sample_count(first_segment.fs)
        first_segment.require_usable(min_samples=min_sample_count)
        raise SignalError(
            NO_USABLE_SAMPLES(name=first_segment.name, min_sample_count=min_sample_count)
        )

    @cached_property
    def _default_classifier(self) -> SegmentClassifier:
        return SegmentClassifier(
            self.fitted,
            self.classes,
            self.healthy,
            self.input_specification,
            self.limits,
            self.speeds_rpm,
            _intersect_machines(self.machines) if self.machines else None,
        )

    def _configure(
        self, machine: Machine | None, baseline: Recording | None, slow_roll: Recording | None
    ) -> SegmentClassifier:
        classifier = self._default_classifier
        if machine is not None and machine != Machine():
            known_orders = [_get_bearing_orders(trained) for trained in self.machines]
            orders = _get_bearing_orders(machine)
            classifier = replace(
                classifier,
                machine=_complete_machine(machine, classifier.machine or Machine()),
                is_new_machine=any(known_orders) and any(orders) and orders not in known_orders,
            )
        if baseline is None and slow_roll is None:
            return classifier
        machine = classifier.machine or Machine()
        return replace(classifier, machine=machine, baseline=baseline, slow_roll=slow_roll)


def load_model(path: PathLike) -> Model:
    """Open a model that `Model.save` or `shaftwise train` wrote. No code in the file is run.

    Raises:
        ModelError: The file is missing, damaged, or from a newer release.
    """
    metadata, arrays = model_file.read_model_file(path)
    try:
        return _restore_model(path, metadata, arrays)
    except (KeyError, TypeError) as error:
        raise ModelError(model_file.MODEL_DAMAGED(path=str(path))) from error


def _restore_model(path: PathLike, metadata: Mapping[str, Any], arrays: Arrays) -> Model:
    name, version = metadata["method"], metadata["method_version"]
    if name.partition("+")[0] not in METHODS or version > get_method(name).version:
        raise model_file.create_version_error(path, metadata)
    inputs, limits = metadata["intake"], metadata["guards"]
    level_range = limits.get("level_range")
    return Model(
        fitted=get_method(name).from_arrays(arrays, version=version),
        classes=tuple(metadata["classes"]),
        healthy=metadata["healthy"],
        speeds_rpm=tuple(metadata["speeds_rpm"]),
        input_specification=InputSpecification(
            inputs["fs"], tuple(inputs["channels"]), tuple(inputs["units"])
        ),
        limits=SignalLimits(
            tuple(HealthyLevel(rpm, tuple(levels)) for rpm, levels in limits["healthy_levels"]),
            limits["clipped"],
            level_range and tuple(map(tuple, level_range)),
        ),
        training_summaries=tuple(
            TrainingSummary(row["condition"], row["label"], row["recordings"], row["seconds"])
            for row in metadata["sources"]
        ),
        machines=tuple(map(Machine.from_dict, metadata.get("machines", ()))),
    )


def _intersect_machines(machines: Sequence[Machine]) -> Machine:
    """Return a machine with only the attributes on which all the machines agree."""
    values = {item.name: {getattr(row, item.name) for row in machines} for item in fields(Machine)}
    return Machine(**{name: options.pop() for name, options in values.items() if len(options) == 1})


def _complete_machine(machine: Machine, trained: Machine) -> Machine:
    """Fill in what a description leaves out from that of training, so that `alert` alone works."""
    default, names = Machine(), [item.name for item in fields(Machine)]
    missing = [name for name in names if getattr(machine, name) == getattr(default, name)]
    return replace(machine, **{name: getattr(trained, name) for name in missing})


def _get_bearing_orders(machine: Machine) -> list[list[float]]:
    """Return the ball-pass orders, rounded so that two spellings of one bearing agree."""
    return sorted(
        [round(order, 1) for order in list(bearing.defect_orders.values())[:2]]
        for bearing in machine.bearings
    )
