"""`analyze`: the status, levels and findings of a recording, without training."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.dsp.framing import split_recording
from shaftwise.errors import SignalError, UsageError, warn
from shaftwise.features.activity import check_activity
from shaftwise.features.changes import align_baseline
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.gaps import MIN_SAMPLE_COUNT, find_valid_intervals, iterate_intervals
from shaftwise.machine.description import Machine
from shaftwise.machine.plant import MeasuringPoint, resolve_recording
from shaftwise.options.machine import MachineOptions
from shaftwise.options.spec import reject_unknown_options
from shaftwise.recording import Recording
from shaftwise.rotor.runout import subtract_runout
from shaftwise.rules.engine import analyze_features
from shaftwise.rules.result import Analysis
from shaftwise.rules.segments import SegmentAggregator
from shaftwise.speed.resolution import resolve_speed

BASELINE_INVALID = Message(
    "baseline_invalid", "The baseline was not used. {reason} Record another.", "incomplete"
)

# Short segments keep memory bounded, and keep a passing fault from being averaged away.
SEGMENT_S = 10.0
MIN_SEGMENT_REVOLUTIONS = 64


class AnalysisInputs(NamedTuple):
    """A recording, its machine and its reference recordings."""

    recording: Recording
    machine: Machine
    baseline: Recording | None
    slow_roll: Recording | None


def analyze(
    recording: Recording,
    *,
    baseline: Recording | None = None,
    machine: str | None = None,
    point: str | None = None,
    **options: Unpack[MachineOptions],
) -> Analysis:
    """Assess a recording's data quality, levels and faults. No training is needed.

    Args:
        recording: The fault rules need its `rpm` or its tacho, and the level check its unit.
        baseline: A healthy recording of the same point. Without a speed it takes the recording's.
        machine: The machine's name in `plant`.
        point: The measuring point's name in `plant`.
        **options: The description of the machine; see `MachineOptions`. The usual ones are
            `bearing`, `machine_kind`, `group`, `support`, `alert`, `danger` and `plant`.

    Returns:
        The status, the findings with their evidence, the levels, and what could not be checked.

    Raises:
        UsageError: An option is unknown or invalid.
        SignalError: The recording is too short or holds no usable samples, or the baseline is
            from another kind of sensor.

    >>> from shaftwise.simulate.bearing import bearing
    >>> analyze(bearing("inner_race"), bearing="bpfo=3.585,bpfi=5.415,bsf=2.357")
    <Analysis: inner race>
    """
    reject_unknown_options(options, MachineOptions, function_name="analyze")
    inputs = resolve_inputs(recording, baseline, options, machine, point)
    segments = split_recording(inputs.recording, _choose_segment_duration(inputs.recording))
    return analyze_segments(
        (segment for _, segment in segments),
        inputs.machine,
        inputs.baseline,
        slow_roll=inputs.slow_roll,
    )


def resolve_inputs(
    recording: Recording,
    baseline: Recording | None,
    options: Mapping[str, Any],
    machine: str | Machine | None,
    point: str | None,
) -> AnalysisInputs:
    """Complete the arguments of `analyze` from the plant file, and read the files that it names.

    Raises:
        UsageError: An argument is invalid.
    """
    if not isinstance(recording, Recording) or not isinstance(baseline, Recording | None):
        raise UsageError(
            "The recording and `baseline` must be Recording objects. Use sw.read(path) or "
            "sw.Recording(samples, fs)."
        )
    recording, measuring_point = resolve_recording(recording, options, machine=machine, point=point)
    return AnalysisInputs(
        recording,
        measuring_point.machine,
        baseline or _read_reference(measuring_point.baseline, measuring_point),
        _read_reference(measuring_point.slow_roll, measuring_point),
    )


def analyze_segments(
    segments: Iterable[Recording],
    machine: Machine,
    baseline: Recording | None = None,
    *,
    slow_roll: Recording | None = None,
) -> Analysis:
    """Analyse the consecutive segments of one recording. The worst decides the result.

    Args:
        segments: Each of about `get_segment_duration`.
        machine: What is known of the machine.
        baseline: A healthy recording, of which the first valid segment is used.
        slow_roll: A slow-roll recording, whose runout is subtracted from the probes.

    Raises:
        SignalError: No segment holds usable samples.
    """
    aggregator = SegmentAggregator()
    baseline_features: FeatureSet | Diagnostic | None = None
    first_segment = None
    for segment in segments:
        first_segment = first_segment or segment
        offset_s = aggregator.duration_s
        for (start_s, stop_s), samples in iterate_intervals(segment):
            span_s = offset_s + start_s, offset_s + stop_s
            if samples is None:
                aggregator.add_gap(span_s)
                continue
            if baseline is not None and baseline_features is None:
                baseline_features = _prepare_baseline(baseline, samples, machine, slow_roll)
            analysis = _analyze_segment(
                _remove_runout(samples, slow_roll), machine, baseline_features
            )
            aggregator.add_analysis(replace(analysis, span_s=span_s))
    if (result := aggregator.combine_segments()) is None:
        if first_segment is not None:
            first_segment.require_usable(min_samples=MIN_SAMPLE_COUNT)
        raise SignalError("The recording holds no usable samples.")
    for diagnostic in result.speed.diagnostics:
        if diagnostic.impact == "uncertain" and diagnostic in result.observations:
            warn(diagnostic)
    return result


def get_segment_duration(rpm: float | None, fs: float | None = None) -> float:
    """Return the length, in seconds, of the segments in which a recording is analysed."""
    revolutions_s = MIN_SEGMENT_REVOLUTIONS * 60 / rpm if rpm and rpm > 0 else 0.0
    return max(SEGMENT_S, revolutions_s, 4 * MIN_SAMPLE_COUNT / fs if fs else 0.0)


def _read_reference(reference: Path | Recording | None, point: MeasuringPoint) -> Recording | None:
    if isinstance(reference, Recording | None):
        return reference
    from shaftwise.io.reading import read

    return read(reference, **point.read_options)


def _choose_segment_duration(recording: Recording) -> float:
    rpm = recording.rpm
    if rpm is None and recording.tacho is not None:
        rpm = resolve_speed(recording).rpm
    return get_segment_duration(rpm, recording.fs)


def _analyze_segment(
    recording: Recording, machine: Machine, baseline: FeatureSet | Diagnostic | None
) -> Analysis:
    if not isinstance(baseline, Diagnostic):
        return analyze_features(FeatureSet(recording, machine, baseline))
    analysis = analyze_features(FeatureSet(recording, machine))
    return replace(analysis, skip_reasons=(*analysis.skip_reasons, baseline))


def _prepare_baseline(
    baseline: Recording, recording: Recording, machine: Machine, slow_roll: Recording | None
) -> FeatureSet | Diagnostic:
    """Return the features of the baseline's first segment, or the reason not to use them."""
    baseline = align_baseline(baseline, recording)
    _, baseline = next(split_recording(baseline, _choose_segment_duration(baseline)))
    if intervals := find_valid_intervals(baseline):
        baseline = baseline.crop(*max(intervals, key=lambda interval: interval[1] - interval[0]))
    features = FeatureSet(_remove_runout(baseline, slow_roll), machine)
    reasons = check_activity(features) if features.is_trusted else features.validation.diagnostics
    reason = next((item for item in reasons if item.impact in ("stopped", "bad_data")), None)
    return BASELINE_INVALID(reason=reason) if reason else features


def _remove_runout(recording: Recording, slow_roll: Recording | None) -> Recording:
    if slow_roll is None:
        return recording
    return subtract_runout(recording, slow_roll, resolve_speed(recording))
