"""Reading of the training recordings, and their reduction to one method's features."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from shaftwise.classification.conditions import UNKNOWN_SPEED, name_conditions_by_speed
from shaftwise.classification.diagnosis import get_statistics, is_usable, is_valid_measurement
from shaftwise.classification.inputs import InputSpecification, RecordingLayout
from shaftwise.classification.limits import SignalLimits, SignalStatistics, find_level_outliers
from shaftwise.classification.method import Method, Progress, TrainingSet
from shaftwise.classification.model import NOT_A_RECORDING, Model, TrainingSummary
from shaftwise.classification.template.features import summarize_recording
from shaftwise.classification.template.method import TemplateMethod
from shaftwise.diagnostics import Message
from shaftwise.dsp.framing import split_recording
from shaftwise.dsp.quality import measure_quality
from shaftwise.errors import SignalError, UsageError, warn
from shaftwise.machine.description import Machine
from shaftwise.recording import Recording

if TYPE_CHECKING:
    from shaftwise.machine.plant import MeasuringPoint

UNCHANGED, CHANGED = "unchanged", "changed"
NOISE_RECORDINGS_PER_CLASS = 2
"""Of recordings that hold a single window, this many per class also have their noise measured."""

SOME_SPEEDS_MISSING = Message(
    "some_speeds_missing",
    "{missing_count} of {count} labelled recordings have no rpm, and are treated as a separate "
    "operating condition. Set `rpm` for each.",
)
HEALTHY_LEVEL_OUTLIER = Message(
    "healthy_level_outlier",
    "{name} was left out of training: its level is {ratio:.2g} times that of the other healthy "
    "recordings. Check its unit and its label, and that the machine was running.",
)

type Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Readable(Protocol):
    """A source that returns a recording on demand, such as a manifest's `Entry`."""

    def read(self) -> Recording: ...


class Example(NamedTuple):
    """A training recording and what is known of it. `point` is None without machine options."""

    source: Recording | Readable
    label: str | None
    condition: str | None
    machine_name: str | None
    point: MeasuringPoint | None

    def read(self) -> Recording:
        """Return the recording, with the plant's nominal speed if it has none."""
        if isinstance(self.source, Recording):
            recording = self.source
        elif hasattr(self.source, "read"):
            recording = self.source.read()
        else:
            raise UsageError(NOT_A_RECORDING(function="train", type=type(self.source).__name__))
        return self.point.apply_nominal_rpm(recording) if self.point else recording


class Measurement(NamedTuple):
    """All that training keeps of a recording's samples."""

    name: str
    features: Any
    statistics: SignalStatistics
    rpm: float | None
    duration_s: float
    machine_evidence: dict[str, float] | None


@dataclass(frozen=True)
class PreparedTrainingData:
    """Training recordings that have been checked and measured. Every example has a condition."""

    method: Method
    inputs: InputSpecification
    examples: Sequence[Example]
    measurements: Sequence[Measurement]
    healthy: str | None

    @classmethod
    def from_examples(
        cls,
        examples: Sequence[Example],
        method: Method,
        healthy: str | None,
        *,
        mapper: Mapper,
        progress: Progress,
    ) -> PreparedTrainingData:
        """Measure the examples, and leave out healthy ones whose level is an outlier."""
        inputs, measurements = _measure_all(examples, method, mapper, progress)
        rpms = [measurement.rpm for measurement in measurements]
        labeled_rpms = [rpm for rpm, example in zip(rpms, examples, strict=True) if example.label]
        if 0 < (missing_count := labeled_rpms.count(None)) < len(labeled_rpms):
            warn(SOME_SPEEDS_MISSING(missing_count=missing_count, count=len(labeled_rpms)))
        examples = [
            example._replace(condition=example.condition or speed)
            for example, speed in zip(examples, name_conditions_by_speed(rpms), strict=True)
        ]
        return cls(method, inputs, examples, measurements, healthy)._remove_level_outliers()

    def select(self, indices: Sequence[int]) -> PreparedTrainingData:
        """Return the data of some examples."""
        return replace(
            self,
            examples=[self.examples[index] for index in indices],
            measurements=[self.measurements[index] for index in indices],
        )

    def fit(self, *, seed: int, device: str, progress: Progress) -> Model:
        """Fit the method to the features."""
        classes = tuple(sorted({example.label for example in self.examples if example.label}))
        class_indices = {label: index for index, label in enumerate(classes)}
        conditions, condition_indices = np.unique(
            [str(example.condition) for example in self.examples], return_inverse=True
        )
        machine_names = [example.machine_name or "" for example in self.examples]
        training_set = TrainingSet(
            features=[measurement.features for measurement in self.measurements],
            labels=[class_indices.get(example.label or "") for example in self.examples],
            conditions=condition_indices,
            classes=classes,
            healthy_index=class_indices.get(self.healthy or ""),
            unknown_condition=next(
                iter(np.flatnonzero(conditions == UNKNOWN_SPEED).tolist()), None
            ),
            machines=np.unique(machine_names, return_inverse=True)[1]
            if any(machine_names)
            else None,
            machine_evidence=[measurement.machine_evidence for measurement in self.measurements],
        )
        pairs = list(zip(self.examples, self.measurements, strict=True))
        labeled = [measurement for example, measurement in pairs if example.label]
        healthy = [row for example, row in pairs if example.label and example.label == self.healthy]
        durations_s = defaultdict(list)
        for example, measurement in pairs:
            durations_s[str(example.condition), example.label].append(measurement.duration_s)
        machines = (example.point.machine for example in self.examples if example.point)
        return Model(
            fitted=self.method.fit(training_set, seed=seed, device=device, progress=progress),
            classes=classes if len(classes) > 1 else (UNCHANGED, CHANGED),
            healthy=(self.healthy if healthy else None) if len(classes) > 1 else UNCHANGED,
            speeds_rpm=tuple(sorted({round(row.rpm, 1) for row in labeled if row.rpm})),
            input_specification=self.inputs,
            limits=SignalLimits.from_training(
                [row.statistics for row in labeled], [(row.statistics, row.rpm) for row in healthy]
            ),
            training_summaries=tuple(
                TrainingSummary(*key, len(values), sum(values))
                for key, values in durations_s.items()
            ),
            machines=tuple(dict.fromkeys(m for m in machines if m != Machine())),
        )

    def _remove_level_outliers(self) -> PreparedTrainingData:
        indices = [
            i for i, row in enumerate(self.examples) if row.label and row.label == self.healthy
        ]
        if len(indices) < 2:
            return self
        healthy = self.select(indices)
        levels = np.array([row.statistics.levels_rms for row in healthy.measurements])
        outliers = find_level_outliers(
            levels,
            [row.rpm for row in healthy.measurements],
            [example.machine_name for example in healthy.examples],
            [example.condition for example in healthy.examples],
        )
        if len(outliers) == len(indices):
            # No majority exists, and the lowest level gives the safest limits.
            del outliers[min(outliers, key=outliers.__getitem__)]
        lowest = int(levels.max(axis=1).argmin())
        # Ties and majorities favour a low level, which must not be that of a stopped machine.
        has_invalid_reference = (
            bool(outliers) and lowest not in outliers and not healthy._is_valid(lowest)
        )
        if has_invalid_reference:
            outliers = {lowest: levels[lowest].max() / levels[list(outliers)].max()}
        for index, ratio in outliers.items():
            name = healthy.measurements[index].name
            warn(HEALTHY_LEVEL_OUTLIER(name=f"{name} (number {indices[index] + 1})", ratio=ratio))
        removed = {indices[index] for index in outliers}
        rest = self.select([index for index in range(len(self.examples)) if index not in removed])
        return rest._remove_level_outliers() if has_invalid_reference else rest

    def _is_valid(self, index: int) -> bool:
        example = self.examples[index]
        recording = self.inputs.select_channels(example.read())
        return is_valid_measurement(
            recording, example.point.machine if example.point else Machine()
        )


class _Job(NamedTuple):
    example: Example
    measures_noise: bool
    measures_evidence: bool


def _measure_all(
    examples: Sequence[Example], method: Method, mapper: Mapper, progress: Progress
) -> tuple[InputSpecification, list[Measurement]]:
    """Return the recordings' common specification, and their measurements under it.

    It is nearly always that of the first recording, and then each file is read only once.
    """
    counts: Counter[str | None] = Counter()
    jobs = []
    has_classes = len({example.label for example in examples} - {None}) > 1
    has_physics = any(e.point and _describes_mechanism(e.point.machine) for e in examples)
    for example in examples:
        counts[example.label] += 1
        measures_noise = counts[example.label] <= NOISE_RECORDINGS_PER_CLASS
        jobs.append(
            _Job(example, measures_noise, has_classes and has_physics and bool(example.label))
        )
    first_layout = RecordingLayout.from_recording(examples[0].read())
    expected = InputSpecification.from_layouts([first_layout])
    layouts, measurements = [], []
    for layout, measurement in mapper(
        partial(_measure_if_like, first_layout, method, expected), jobs
    ):
        layouts.append(layout)
        measurements.append(measurement)
        progress("Reading", len(measurements), len(jobs))
    inputs = InputSpecification.from_layouts(layouts)
    if pending := [i for i, row in enumerate(measurements) if row is None or inputs != expected]:
        results = mapper(partial(_read_and_measure, method, inputs), [jobs[i] for i in pending])
        for index, measurement in zip(pending, results, strict=True):
            measurements[index] = measurement
    return inputs, measurements


def _describes_mechanism(machine: Machine) -> bool:
    """Return whether a description holds more than level limits."""
    return replace(machine, alert_limits=(), danger_limits=()) != Machine()


def _measure_if_like(
    first_layout: RecordingLayout, method: Method, inputs: InputSpecification, job: _Job
) -> tuple[RecordingLayout, Measurement | None]:
    recording = job.example.read()
    layout = RecordingLayout.from_recording(recording)
    if layout[1:] != first_layout[1:]:
        return layout, None
    try:
        return layout, _measure_recording(recording, method, inputs, job)
    except SignalError:
        return layout, None  # The invalid channel may be one that the common specification omits.


def _read_and_measure(method: Method, inputs: InputSpecification, job: _Job) -> Measurement:
    return _measure_recording(job.example.read(), method, inputs, job)


def _measure_recording(
    recording: Recording, method: Method, inputs: InputSpecification, job: _Job
) -> Measurement:
    recording = inputs.select_channels(recording)
    qualities = list(map(measure_quality, recording.samples))
    min_sample_count = round(method.get_min_sample_count(inputs.fs) * recording.fs / inputs.fs)
    if recording.sample_count < min_sample_count or not all(map(is_usable, qualities)):
        recording.require_usable(min_samples=min_sample_count)
    converted, evidence = inputs.resample(inputs.convert_units(recording)), None
    if isinstance(method, TemplateMethod):
        features = summarize_recording(converted, measure_noise=job.measures_noise)
        if job.measures_evidence:
            evidence = _measure_machine_evidence(recording, job.example.point)
    else:
        features = method.extract_features(converted)
    statistics = get_statistics(recording, qualities, inputs)
    return Measurement(
        recording.name, features, statistics, recording.rpm, recording.duration_s, evidence
    )


def _measure_machine_evidence(
    recording: Recording, point: MeasuringPoint | None
) -> dict[str, float] | None:
    # The rules take long to import, and training without machine options does not need them.
    from shaftwise.classification.machine_evidence import collect_machine_evidence
    from shaftwise.features.feature_set import FeatureSet
    from shaftwise.rules.analysis import get_segment_duration
    from shaftwise.rules.engine import analyze_features

    _, segment = next(split_recording(recording, get_segment_duration(recording.rpm)))
    features = FeatureSet(segment, point.machine if point else Machine())
    return collect_machine_evidence(analyze_features(features))
