"""The verdict on one segment: the method's class, the signal limits and the rules' findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from shaftwise.classification.inputs import InputSpecification
from shaftwise.classification.level_screen import may_reach_danger_level
from shaftwise.classification.limits import HealthyLevel, SignalLimits, SignalStatistics
from shaftwise.classification.method import FittedMethod, MethodPrediction
from shaftwise.classification.segments import VerdictAggregator
from shaftwise.classification.template.classifier import TemplateClassifier
from shaftwise.classification.verdict import Verdict
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.dsp.framing import split_recording
from shaftwise.dsp.quality import ChannelQuality, measure_quality
from shaftwise.features.gaps import iterate_intervals
from shaftwise.machine.description import Machine
from shaftwise.recording import Recording
from shaftwise.speed.resolution import resolve_speed
from shaftwise.status import DANGER_SEVERITY, INVALID_STATUSES

if TYPE_CHECKING:
    from shaftwise.rules.result import Analysis

# A class has no danger level. A fault's severity rises with its level, and stays below 1.
FAULT_LEVEL_RATIO_AT_HALF_SEVERITY = 10.0
MIN_FRAGMENT_FRACTION = 0.5
"""Beside a longer part of its segment, a part between gaps is often too short for confidence."""

MODEL_UNIT_ASSUMED = Message(
    "model_unit_assumed", "The recording states no unit, so the model's was assumed."
)
RECORDING_UNIT_ASSUMED = Message(
    "recording_unit_assumed", "Training stated no unit, so the recording's was assumed for it."
)
FINDING_CONTRADICTS_HEALTHY = Message(
    "finding_contradicts_healthy",
    "The best class is the healthy one, but the rules report: {faults}.",
    "uncertain",
)
LEVEL_ABOVE_BASELINE = Message("level_above_baseline", "Against the baseline: {change}")
# The model stands in for the checks that the rules skip, except those that the user asked for.
_REQUESTED_CHECK_CODES = ("limit_not_applicable", "baseline_invalid", "baseline_channel_invalid")


@dataclass(frozen=True)
class SegmentClassifier:
    """A model, set up for the segments of one recording.

    Attributes:
        fitted: The method.
        classes: The class names.
        healthy_class: The healthy one, if there is one.
        inputs: What recordings are converted to.
        limits: The levels and the clipping of training, or of the baseline.
        speeds_rpm: The speeds of training, in ascending order.
        machine: The description for the rules. Without it, they do not run.
        is_new_machine: Whether the machine is known to differ from those in training.
        reports_findings: Whether findings are part of the verdict, and not only of its features.
        baseline: A healthy recording, for the rules.
        slow_roll: A slow-roll recording, for the rules.
    """

    fitted: FittedMethod
    classes: tuple[str, ...]
    healthy_class: str | None
    inputs: InputSpecification
    limits: SignalLimits
    speeds_rpm: tuple[float, ...]
    machine: Machine | None = None
    is_new_machine: bool = False
    reports_findings: bool = True
    baseline: Recording | None = None
    slow_roll: Recording | None = None

    def calibrate(self, rpm: float | None, segment_s: float) -> SegmentClassifier:
        """Take the first segment of a valid baseline as the healthy state.

        A baseline without a speed takes `rpm`. The rules report an invalid one.
        """
        if self.baseline is None or self.healthy_class is None:
            return self
        _, baseline = next(split_recording(self.inputs.select_channels(self.baseline), segment_s))
        baseline = baseline.replace(rpm=baseline.rpm or rpm, copy=False)
        qualities = list(map(measure_quality, baseline.samples))
        is_short = baseline.sample_count < self.get_min_sample_count(baseline.fs)
        if is_short or not all(map(is_usable, qualities)):
            return self
        if not is_valid_measurement(baseline, self.machine or Machine()):
            return self
        fitted, converted = self.fitted, self.inputs.convert_units(baseline)
        if isinstance(fitted, TemplateClassifier):
            fitted = fitted.calibrate(self.inputs.resample(converted))
        levels_rms = get_statistics(baseline, qualities, self.inputs).levels_rms
        limits = SignalLimits(
            (HealthyLevel(baseline.rpm, levels_rms),), self.limits.clipped_fraction
        )
        return replace(self, fitted=fitted, limits=limits)

    def add_segment(self, segment: Recording, aggregator: VerdictAggregator) -> None:
        """Classify the valid intervals of a segment that has the model's channels."""
        offset_s, min_sample_count = aggregator.duration_s, self.get_min_sample_count(segment.fs)
        qualities = list(map(measure_quality, segment.samples))
        if segment.sample_count >= min_sample_count and not any(map(_may_have_gaps, qualities)):
            stop_s = offset_s + segment.duration_s
            aggregator.add_verdict(self.classify(segment, qualities), offset_s, stop_s)
            return
        intervals = list(iterate_intervals(segment))
        longest_s = max((part.duration_s for _, part in intervals if part), default=0)
        for (start_s, stop_s), part in intervals:
            verdict = None
            if part and part.sample_count >= min_sample_count:
                qualities = list(map(measure_quality, part.samples))
                if all(map(is_usable, qualities)):
                    verdict = self.classify(part, qualities)
            is_fragment = stop_s - start_s < MIN_FRAGMENT_FRACTION * longest_s
            if not verdict or (
                is_fragment and verdict.status == "uncertain" and not verdict.analysis
            ):
                aggregator.add_gap(offset_s + start_s, offset_s + stop_s)
            else:
                aggregator.add_verdict(verdict, offset_s + start_s, offset_s + stop_s)

    def get_min_sample_count(self, fs: float) -> int:
        """Return the length of the shortest usable recording at a sampling rate."""
        return round(self.fitted.get_min_sample_count(self.inputs.fs) * fs / self.inputs.fs)

    def classify(self, recording: Recording, qualities: Sequence[ChannelQuality]) -> Verdict:
        """Return the verdict on valid samples, given the quality of each channel."""
        converted = self.inputs.convert_units(recording)
        statistics = get_statistics(recording, qualities, self.inputs)
        analysis = None
        if self.machine is not None and (self.reports_findings or self._uses_rules):
            analysis = self._run_rules(recording, self.machine)
        prediction = self._run_method(self.inputs.resample(converted), analysis)
        label = self.classes[int(prediction.scores.argmax())]
        rpm = prediction.rpm or recording.rpm
        is_healthy = label == self.healthy_class
        limit_rejection = self.limits.check(statistics, rpm=rpm, is_healthy=is_healthy)
        rejection = limit_rejection or prediction.rejection
        observations = (*prediction.diagnostics, *self._check_units(recording))
        if not self.reports_findings:
            analysis = None
        elif analysis is None and (
            limit_rejection
            or prediction.is_anomalous
            or self.limits.is_unusual(statistics, self._get_speed_ratio(rpm))
            or may_reach_danger_level(recording, [quality.ac_rms for quality in qualities])
        ):
            analysis = _check_levels(recording)
        severity = 0.0
        if analysis is not None:
            severity = analysis.severity
            rejection, observations = _merge_analysis(analysis, rejection, observations, is_healthy)
        if not (rejection or is_healthy) and self.healthy_class is not None:
            ratio = self.limits.get_healthy_ratio(statistics, rpm)
            fraction = ratio / (ratio + FAULT_LEVEL_RATIO_AT_HALF_SEVERITY)
            severity = max(severity, DANGER_SEVERITY * fraction)
        strongest = statistics.levels_rms.index(max(statistics.levels_rms))
        return Verdict(
            label=label,
            scores=dict(zip(self.classes, prediction.scores.tolist(), strict=True)),
            rejection=rejection,
            level_rms=qualities[strongest].ac_rms,
            unit=recording.units[strongest] or converted.units[strongest],
            rpm=rpm,
            healthy_class=self.healthy_class,
            severity=severity,
            findings=analysis.findings if analysis else (),
            observations=observations,
            votes=tuple(self.classes[vote] for vote in prediction.votes.tolist()),
            evidence=prediction.evidence,
            analysis=analysis,
        )

    def _get_speed_ratio(self, rpm: float | None) -> float:
        """Return a speed over the nearest one within the range of training."""
        if not (rpm and self.speeds_rpm):
            return 1.0
        return rpm / min(max(rpm, self.speeds_rpm[0]), self.speeds_rpm[-1])

    @property
    def _uses_rules(self) -> bool:
        return isinstance(self.fitted, TemplateClassifier) and self.fitted.physics is not None

    def _run_method(self, recording: Recording, analysis: Analysis | None) -> MethodPrediction:
        if not isinstance(self.fitted, TemplateClassifier):
            return self.fitted.predict(recording)
        evidence = None
        if analysis is not None and self._uses_rules:
            from shaftwise.classification.machine_evidence import collect_machine_evidence

            evidence = collect_machine_evidence(analysis)
        return self.fitted.predict(recording, evidence, is_new_machine=self.is_new_machine)

    def _run_rules(self, recording: Recording, machine: Machine) -> Analysis:
        # The rules take long to import, and a diagnosis without a machine rarely needs them.
        from shaftwise.rules.analysis import analyze_segments

        return analyze_segments([recording], machine, self.baseline, slow_roll=self.slow_roll)

    def _check_units(self, recording: Recording) -> Iterator[Diagnostic]:
        if any(self.inputs.units) and not any(recording.units):
            yield MODEL_UNIT_ASSUMED()
        elif any(recording.units) and not any(self.inputs.units):
            yield RECORDING_UNIT_ASSUMED()


def get_statistics(
    recording: Recording, qualities: Sequence[ChannelQuality], inputs: InputSpecification
) -> SignalStatistics:
    """Return the statistics of a recording that has a model's channels, in the model's units."""
    factors = inputs.get_unit_factors(recording)
    return SignalStatistics(
        tuple(factor * row.ac_rms for factor, row in zip(factors, qualities, strict=True)),
        max(quality.clipped_fraction for quality in qualities),
    )


def is_usable(quality: ChannelQuality) -> bool:
    """Return whether a channel is finite and not flat."""
    return not (quality.non_finite_count or quality.is_flat)


def is_valid_measurement(recording: Recording, machine: Machine) -> bool:
    """Return whether the rules find neither bad data nor a stopped machine in usable samples."""
    from shaftwise.features.activity import check_activity
    from shaftwise.features.feature_set import FeatureSet

    features = FeatureSet(recording, machine)
    diagnostics = *features.validation.diagnostics, *check_activity(features)
    return not any(diagnostic.impact in INVALID_STATUSES for diagnostic in diagnostics)


def _may_have_gaps(quality: ChannelQuality) -> bool:
    """A gap filled with zeros counts as clipping where zero is an extreme of the signal."""
    counts = quality.non_finite_count, quality.dropout_count, quality.clipped_count
    return quality.is_flat or any(counts)


def _check_levels(recording: Recording) -> Analysis:
    """Check the data quality, whether the machine runs, and the general level limits."""
    from shaftwise.features.feature_set import FeatureSet
    from shaftwise.rules.engine import analyze_features

    features = FeatureSet(recording, Machine())
    # Levels need no order tracking, which would take several times as long as all the rest.
    features.speed = resolve_speed(features.recording, track=False, estimate=False)
    return analyze_features(features, rules=())


def _merge_analysis(
    analysis: Analysis,
    rejection: Diagnostic | None,
    observations: tuple[Diagnostic, ...],
    is_healthy: bool,
) -> tuple[Diagnostic | None, tuple[Diagnostic, ...]]:
    """Return the rejection and the observations of a verdict, with those of the rules."""
    diagnostics = [
        diagnostic
        for diagnostic in analysis.diagnostics
        if diagnostic.impact not in (None, "incomplete")
        or diagnostic.code in _REQUESTED_CHECK_CODES
    ]
    if rise := analysis.rise:
        diagnostics.append(LEVEL_ABOVE_BASELINE(change=str(rise)))
    invalid = next((row for row in diagnostics if row.impact in INVALID_STATUSES), None)
    if invalid:
        rejection = invalid
    elif is_healthy and analysis.severity:
        faults = [finding.name for finding in analysis.findings] or ["a rise since the baseline"]
        diagnostics += [replace(rejection, impact=None)] if rejection else []
        rejection = FINDING_CONTRADICTS_HEALTHY(faults=faults)
    return rejection, (*observations, *(row for row in diagnostics if row != rejection))
