"""The level of a family of lines, relative to a channel's limits and to its baseline."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.changes import get_comparable_channels
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.forcing_lines import Line, attribute_lines, compute_fine_spectrum
from shaftwise.features.integration import get_conversion_gain
from shaftwise.features.level_checks import (
    MAX_ALERT_SEVERITY,
    compute_level_checks,
    get_alert_amplitude,
    get_danger_amplitude,
)
from shaftwise.machine.forcing import ForcingFrequency
from shaftwise.rules.drive_train.parameters import THRESHOLDS
from shaftwise.rules.finding import Finding, Mark
from shaftwise.rules.rule import Outcome, Skip
from shaftwise.units import RMS, format_unit, get_quantity

LINE_LEVEL = Message(
    "forcing_line_level",
    "{name} ({hz:.4g} Hz) is at {value:.3g} {unit} RMS, over a threshold of {threshold:.3g}.",
)
LINE_GROWTH = Message("forcing_line_growth", "That is {growth:.1f} times the baseline's level.")
LINE_NEEDS_REFERENCE = Message(
    "forcing_line_needs_reference",
    "Belts, vanes, other shafts and the motor were not checked on channel {channel}: they need a "
    "`unit`, an `alert` or a `baseline`.",
)
SOURCE_TOO_SLOW = Message(
    "forcing_frequency_too_low",
    "The {component} was not checked: its {hz:.3g} Hz needs {duration_s:.3g} s of signal. Record "
    "for longer.",
    "incomplete",
)
SOURCE_ABOVE_BAND = Message(
    "forcing_frequency_too_high",
    "The {name} at {hz:.0f} Hz was not checked: it lies above the recording's band. Record at "
    "{fs:.0f} Hz or more.",
    "incomplete",
)
# A recorder's sampling rate over the highest frequency of its passband.
SAMPLING_FACTOR = 2.56


@dataclass(frozen=True)
class LineLevel:
    """The combined level of some lines on one channel.

    Attributes:
        value: Their RMS, as a velocity for an accelerometer, in `unit`.
        alert: The value at which they alone would reach the alert limit, if one applies.
        danger: The same for the danger limit.
        overall: The value at which they would have the power of the whole channel.
    """

    channel: str
    value: float
    unit: str | None
    alert: float | None
    danger: float | None
    overall: float

    @property
    def scale(self) -> float:
        """What a significant level is a fraction of: `alert`, or without a limit `overall`."""
        return self.alert or self.overall

    @property
    def severity(self) -> float | None:
        """`value` over `danger`."""
        return self.value / self.danger if self.danger else None


def measure_line_level(features: FeatureSet, channel: str, lines: Sequence[Line]) -> LineLevel:
    """Combine the power of one or more lines."""
    unit = features.units[channel]
    amplitudes = [line.amplitude for line in lines]
    rms_fraction = RMS.peak_factor * math.hypot(*amplitudes) / features.quality[channel].ac_rms
    gains = get_conversion_gain(unit, "mm/s", [line.hz for line in lines])
    if gains is not None and get_quantity(unit) == "acceleration":
        amplitudes, unit = (gains * amplitudes).tolist(), "mm/s"
    value = RMS.peak_factor * math.hypot(*amplitudes)

    def scale_limit(get_limit: Callable[[FeatureSet, str, float], float | None]) -> float | None:
        limits = [get_limit(features, channel, line.hz) for line in lines]
        fractions = [
            line.amplitude / limit for line, limit in zip(lines, limits, strict=True) if limit
        ]
        return value / math.hypot(*fractions) if any(fractions) else None

    return LineLevel(
        channel,
        value,
        unit,
        scale_limit(get_alert_amplitude),
        scale_limit(get_danger_amplitude),
        overall=value / rms_fraction,
    )


def get_baseline(features: FeatureSet, channel: str) -> FeatureSet | None:
    """Return the baseline if it has this channel, and an established speed near this one."""
    is_comparable = channel in get_comparable_channels(features)
    return (
        features.baseline
        if is_comparable and features.baseline and features.baseline.shaft_hz
        else None
    )


def exceeds_limit(features: FeatureSet, channel: str) -> bool:
    """Return whether any overall level of a channel has reached its limit."""
    checks = compute_level_checks(features)
    return any(check.is_exceeded and check.channel == channel for check in checks)


def estimate_severity(level: LineLevel, threshold: float) -> float:
    """Return a level's severity. Without a limit it rises with the level, and stays below 1."""
    return level.severity or MAX_ALERT_SEVERITY * level.value / (level.value + 2 * threshold)


def create_marks(features: FeatureSet, lines: Sequence[Line], name: str) -> tuple[Mark, ...]:
    """Mark each harmonic of a source."""
    return tuple(
        Mark(
            line.hz / features.shaft_hz if features.shaft_hz else None,
            line.hz,
            name if line.harmonic == 1 else f"{line.harmonic} × {name}",
        )
        for line in lines
    )


def create_skip(reason: Diagnostic, *, is_required: bool) -> Skip:
    """Skip a part. Only a part on the measured shaft makes the result incomplete."""
    return Skip(reason if is_required else replace(reason, impact=None))


def evaluate_source(
    features: FeatureSet,
    source: ForcingFrequency,
    *,
    alert_fraction: float,
    label: str,
    explanation: Diagnostic,
    max_harmonic: int = 4,
    **finding_fields: Any,
) -> Iterator[Outcome]:
    """Evaluate the harmonics of one source on every channel, by their level and their growth.

    Args:
        features: The recording, its machine and its baseline.
        source: The source whose lines are checked.
        alert_fraction: The fraction of the alert limit from which they are a finding.
        label: The source's short name on a figure.
        explanation: What such lines indicate.
        max_harmonic: The highest harmonic that counts.
        **finding_fields: The finding's `fault` and `action`.
    """
    # The unbalance force of a shaft that is too slow to resolve is negligible.
    is_required = source.is_synchronous or (
        source.kind == "belt" and _is_own_belt(features, source)
    )
    if source.hz * features.recording.duration_s < THRESHOLDS.min_line_periods:
        duration_s = THRESHOLDS.min_line_periods / source.hz
        reason = SOURCE_TOO_SLOW(component=source.component, hz=source.hz, duration_s=duration_s)
        yield create_skip(reason, is_required=is_required)
        return
    if source.hz > features.recording.fs / 2:
        reason = SOURCE_ABOVE_BAND(name=source.name, hz=source.hz, fs=SAMPLING_FACTOR * source.hz)
        yield create_skip(reason, is_required=is_required)
        return
    is_steady = source.kind != "twice_line"
    for channel in features.vibration_channels:
        baseline = get_baseline(features, channel)
        if baseline is None and get_alert_amplitude(features, channel, source.hz) is None:
            yield Skip(LINE_NEEDS_REFERENCE(channel=channel))
            continue
        attributed = attribute_lines(features, channel, is_steady=is_steady).get(source, ())
        if not (lines := [line for line in attributed if line.harmonic <= max_harmonic]):
            continue
        level, growth = measure_line_level(features, channel, lines), None
        if baseline is not None:
            references = [
                _measure_in_baseline(features, baseline, channel, source, line) for line in lines
            ]
            growth = level.value / measure_line_level(features, channel, references).value
        threshold = _choose_threshold(features, level, alert_fraction, growth)
        if level.value < threshold:
            continue
        details = [
            LINE_LEVEL(
                name=source.name[0].upper() + source.name[1:],
                hz=lines[0].hz / lines[0].harmonic,
                value=level.value,
                unit=format_unit(level.unit),
                threshold=threshold,
            ),
            *([LINE_GROWTH(growth=growth)] if growth else []),
            explanation,
        ]
        yield Finding(
            component=source.component,
            channels=(channel,),
            value=level.value,
            threshold=threshold,
            unit=level.unit,
            severity=estimate_severity(level, threshold),
            details=tuple(details),
            marks=create_marks(features, lines, label),
            **finding_fields,
        )


def _is_own_belt(features: FeatureSet, source: ForcingFrequency) -> bool:
    train = features.machine.drive_train
    return any(
        belt.label == source.component and train.is_on_measured_shaft(belt) for belt in train.belts
    )


def _choose_threshold(
    features: FeatureSet,
    level: LineLevel,
    alert_fraction: float,
    growth: float | None,
) -> float:
    """Return the lowest level at which the lines are a finding, by the limit or by the baseline."""
    thresholds = [math.inf]
    if level.alert:
        if exceeds_limit(features, level.channel):
            thresholds.append(min(alert_fraction, THRESHOLDS.dominant_line_fraction) * level.alert)
        elif growth is None or growth >= THRESHOLDS.max_unchanged_growth:
            thresholds.append(alert_fraction * level.alert)
    if growth:
        significant = THRESHOLDS.significant_fraction * level.scale
        thresholds.append(max(THRESHOLDS.min_growth * level.value / growth, significant))
    return min(thresholds)


def _measure_in_baseline(
    features: FeatureSet, baseline: FeatureSet, channel: str, source: ForcingFrequency, line: Line
) -> Line:
    """Return `line` with the baseline's amplitude: its peak there, or else the noise."""
    is_steady = source.kind != "twice_line"
    for other, lines in attribute_lines(baseline, channel, is_steady=is_steady).items():
        is_same = (other.name, other.component) == (source.name, source.component)
        if is_same and (is_steady or other.hz == source.hz):
            for reference in lines:
                if reference.harmonic == line.harmonic:
                    return line._replace(amplitude=reference.amplitude)
    spectrum = compute_fine_spectrum(baseline, channel, is_steady=is_steady)
    speed_ratio = (baseline.shaft_hz or 1) / (features.shaft_hz or 1) if is_steady else 1
    index = round(line.hz * speed_ratio / spectrum.step)
    nearby = spectrum.amplitudes[max(index - 1, 0) : index + 2]
    return line._replace(
        amplitude=max(float(nearby.max()), 1e-30) if nearby.size else line.amplitude
    )
