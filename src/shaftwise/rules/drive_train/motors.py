"""Electrical faults of an induction motor: the stator and the rotor bars."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shaftwise.diagnostics import Message
from shaftwise.dsp.mains import MAINS_TOLERANCE
from shaftwise.dsp.peaks import MIN_PEAK_CONTRAST
from shaftwise.dsp.phasors import compute_phasors
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.forcing_lines import (
    PEAK_TOLERANCE_BINS,
    Line,
    compute_fine_spectrum,
    find_fine_peaks,
    get_harmonic_count,
    get_line_sources,
)
from shaftwise.features.level_checks import get_alert_amplitude
from shaftwise.machine.description import Machine
from shaftwise.machine.drive_train import Motor, MotorSpeeds
from shaftwise.machine.forcing import ForcingFrequency
from shaftwise.rules.drive_train.line_levels import (
    LINE_NEEDS_REFERENCE,
    create_marks,
    estimate_severity,
    evaluate_source,
    get_baseline,
    measure_line_level,
)
from shaftwise.rules.drive_train.parameters import THRESHOLDS
from shaftwise.rules.finding import Finding, Mark
from shaftwise.rules.rule import Outcome, Skip

CARRIER_COUNT = 4
# Sidebands pull the estimate of the speed, so their carrier is sought within this fraction of it.
CARRIER_TOLERANCE = 0.01

STATOR_FORCE = Message(
    "stator_force",
    "The line keeps to the supply and not to the shaft, so its cause is an uneven air gap, a "
    "winding fault or unbalanced phases.",
)
TWICE_LINE_UNRESOLVED = Message(
    "twice_line_unresolved",
    "The line at {hz:.4g} Hz may be twice the line frequency or a shaft's {order}x: they are "
    "only {separation_hz:.2g} Hz apart. Record for longer, or see whether it stops at once when "
    "the power is cut.",
    "uncertain",
)
POLE_PASS_SIDEBANDS = Message(
    "pole_pass_sidebands",
    "The motor's {orders}x carries sidebands at the pole-pass frequency, {hz:.3g} Hz, with up to "
    "{ratio:.0%} of its amplitude. An eccentric rotor looks the same.",
)
POLE_PASS_UNRESOLVED = Message(
    "pole_pass_unresolved",
    "The rotor bars were not checked: sidebands at the pole-pass frequency, {hz:.2g} Hz, are not "
    "resolved. Record for longer, with the motor under load.",
)
SLIP_IMPLAUSIBLE = Message(
    "slip_implausible",
    "The rotor bars were not checked: {rpm:.0f} rpm does not identify a synchronous speed. Set "
    "`poles` and `line_hz`; on an inverter, `line_hz` is its output frequency.",
)


class _Modulation(NamedTuple):
    """A harmonic of the motor's speed with its pair of pole-pass sidebands."""

    carrier: Line
    lower: Line
    upper: Line

    @property
    def ratio(self) -> float:
        """The geometric mean of the sidebands over the carrier."""
        return float(np.sqrt(self.lower.amplitude * self.upper.amplitude)) / self.carrier.amplitude


def has_motor(machine: Machine) -> bool:
    """Return whether the description includes an electric motor."""
    # A plant's supply frequency says nothing about a point on a compressor's cylinder.
    if machine.is_reciprocating:
        return machine.drive_train.motor is not None
    return bool(machine.drive_train.motor or machine.line_hz or machine.machine_kind == "motor")


def evaluate_stator(features: FeatureSet) -> Iterator[Outcome]:
    """Report a high line at twice the supply frequency that is no harmonic of the shaft."""
    for source in get_line_sources(features):
        if source.kind != "twice_line":
            continue
        separation_hz, order = _find_nearest_shaft_harmonic(features, source.hz)
        if separation_hz * features.recording.duration_s < THRESHOLDS.min_separation_bins:
            yield from _check_unresolved_line(features, source, separation_hz, order)
            continue
        yield from evaluate_source(
            features,
            source,
            alert_fraction=THRESHOLDS.abnormal_line_fraction,
            label="2×LF",
            explanation=STATOR_FORCE(),
            fault="stator",
            action="Check for soft foot, measure the three phase currents, and test the windings "
            "and the air gap. The line stops at once when the power is cut.",
        )


def evaluate_rotor_bars(features: FeatureSet) -> Iterator[Outcome]:
    """Report pole-pass sidebands on both sides of the motor's 1x."""
    motor_hz, speeds = _find_motor_speeds(features)
    if speeds is None:
        yield Skip(SLIP_IMPLAUSIBLE(rpm=60 * motor_hz))
        return
    is_resolved = (
        speeds.pole_pass_hz * features.recording.duration_s >= THRESHOLDS.min_sideband_bins
    )
    if not (
        is_resolved
        or any(_find_modulations(features, name) for name in features.vibration_channels)
    ):
        yield Skip(POLE_PASS_UNRESOLVED(hz=speeds.pole_pass_hz))
        return
    for channel in features.vibration_channels:
        baseline = get_baseline(features, channel)
        if baseline is None and get_alert_amplitude(features, channel, motor_hz) is None:
            yield Skip(LINE_NEEDS_REFERENCE(channel=channel))
            continue
        modulations = _find_modulations(features, channel)
        ratio = max((modulation.ratio for modulation in modulations), default=0.0)
        threshold = THRESHOLDS.pole_pass_ratio
        if ratio >= threshold and baseline:
            reference = max(
                (item.ratio for item in _find_modulations(baseline, channel)), default=0
            )
            threshold = max(threshold, THRESHOLDS.max_unchanged_growth * reference)
        if ratio < threshold:
            continue
        sidebands = [line for item in modulations for line in (item.lower, item.upper)]
        level = measure_line_level(features, channel, sidebands)
        if level.value < THRESHOLDS.pole_pass_fraction * level.scale:
            continue
        carriers = [modulation.carrier for modulation in modulations]
        level = measure_line_level(features, channel, [*carriers, *sidebands])
        spacing_hz = (modulations[0].upper.hz - modulations[0].lower.hz) / 2
        orders = [carrier.harmonic for carrier in carriers]
        yield Finding(
            fault="rotor_bar",
            component="motor rotor",
            channels=(channel,),
            value=ratio,
            threshold=threshold,
            severity=estimate_severity(level, level.value * threshold / ratio),
            details=(POLE_PASS_SIDEBANDS(orders=orders, hz=spacing_hz, ratio=ratio),),
            action="Confirm with a motor current spectrum under load, which shows the same "
            "sidebands around the line frequency. Limit the number of starts until then.",
            marks=(
                *create_marks(features, carriers, "motor"),
                *(
                    Mark(line.hz / (features.shaft_hz or motor_hz), line.hz, "")
                    for line in sidebands
                ),
            ),
        )


def _find_nearest_shaft_harmonic(features: FeatureSet, hz: float) -> tuple[float, int]:
    """Return the distance in Hz to the nearest low harmonic of any shaft, and its number."""
    return min(
        (abs(hz - harmonic * source.hz), harmonic)
        for source in get_line_sources(features)
        if source.kind == "shaft"
        for harmonic in range(1, get_harmonic_count(source) + 1)
    )


def _check_unresolved_line(
    features: FeatureSet, source: ForcingFrequency, separation_hz: float, order: int
) -> Iterator[Outcome]:
    """Yield a caution if the line that the supply shares with a shaft harmonic is high."""
    for channel in features.vibration_channels:
        spectrum = compute_fine_spectrum(features, channel, is_steady=False)
        index = round(source.hz / spectrum.step)
        amplitude = spectrum.amplitudes[max(index - 1, 0) : index + 2].max(initial=0)
        alert = get_alert_amplitude(features, channel, source.hz)
        if alert and amplitude >= THRESHOLDS.abnormal_line_fraction * alert:
            yield TWICE_LINE_UNRESOLVED(hz=source.hz, order=order, separation_hz=separation_hz)


def _find_motor_speeds(features: FeatureSet) -> tuple[float, MotorSpeeds | None]:
    """Return the motor's speed in Hz, and the supply and poles that fit it."""
    train = features.machine.drive_train
    # With only a supply frequency, the motor is taken to be on the measured shaft.
    motor = train.motor or Motor(train.shafts[0].name)
    motor_hz = train.get_shaft(motor.shaft).speed_ratio * (features.shaft_hz or 0.0)
    return motor_hz, motor.find_speeds(motor_hz, features.machine.line_hz)


def _measure_close_sidebands(
    features: FeatureSet, channel: str, carrier: Line, spacing_hz: float, *, is_steady: bool
) -> Iterator[_Modulation]:
    """Measure sidebands that are shoulders of their carrier, at their computed frequencies."""
    recording = features.steady_recording if is_steady else features.recording
    peaks = find_fine_peaks(features, channel, is_steady=is_steady)
    if spacing_hz * recording.duration_s < THRESHOLDS.min_sideband_bins:
        return
    frequencies = [carrier.hz - spacing_hz, carrier.hz + spacing_hz]
    samples = recording.samples[recording.channels.index(channel)]
    amplitudes = np.abs(compute_phasors(samples, fs=recording.fs, frequencies=frequencies))
    floor = carrier.amplitude / peaks.contrasts[np.abs(peaks.frequencies - carrier.hz).argmin()]
    if amplitudes.min() > MIN_PEAK_CONTRAST * floor:
        lower, upper = (
            Line(1, *pair) for pair in zip(frequencies, amplitudes.tolist(), strict=True)
        )
        yield _Modulation(carrier, lower, upper)


@cached_feature
def _find_modulations(features: FeatureSet, channel: str) -> list[_Modulation]:
    """Find the motor's harmonics that have a peak at the pole-pass frequency on each side."""
    modulations = _search_modulations(features, channel, is_steady=True)
    if modulations or features.steady_recording is features.recording:
        return modulations
    # Sidebands that modulate the phase pass for speed variation, which resampling removes.
    return _search_modulations(features, channel, is_steady=False)


def _search_modulations(
    features: FeatureSet, channel: str, *, is_steady: bool
) -> list[_Modulation]:
    motor_hz, speeds = _find_motor_speeds(features)
    if speeds is None:
        return []
    peaks = find_fine_peaks(features, channel, is_steady=is_steady)
    step_hz = compute_fine_spectrum(features, channel, is_steady=is_steady).step
    train = features.machine.drive_train
    tolerance = max(features.speed.tolerance, CARRIER_TOLERANCE) + (
        train.get_shaft(train.motor.shaft).tolerance if train.motor else 0
    )

    def find_line(harmonic: int, hz: float, tolerance_hz: float) -> Line | None:
        is_near = np.abs(peaks.frequencies - hz) <= tolerance_hz + PEAK_TOLERANCE_BINS * step_hz
        if not is_near.any():
            return None
        index = int(is_near.argmax())
        return Line(harmonic, float(peaks.frequencies[index]), float(peaks.amplitudes[index]))

    modulations: list[_Modulation] = []
    for harmonic in range(1, CARRIER_COUNT + 1):
        carrier = find_line(harmonic, harmonic * motor_hz, harmonic * motor_hz * tolerance)
        # The harmonic of the pole count has twice the line frequency as its upper sideband.
        if carrier is None or harmonic == speeds.poles:
            continue
        # The slip is a small difference, so it is taken from the carrier's own frequency.
        spacing_hz = speeds._replace(shaft_hz=carrier.hz / harmonic).pole_pass_hz
        if harmonic == 1 and spacing_hz < THRESHOLDS.min_sideband_peak_bins * step_hz:
            modulations += _measure_close_sidebands(
                features, channel, carrier, spacing_hz, is_steady=is_steady
            )
            continue
        tolerance_hz = 2 * speeds.line_hz * MAINS_TOLERANCE + 0.05 * spacing_hz
        lower, upper = (
            find_line(harmonic, carrier.hz + side * spacing_hz, tolerance_hz) for side in (-1, 1)
        )
        if lower and upper and carrier not in (lower, upper):
            asymmetry_hz = abs(lower.hz + upper.hz - 2 * carrier.hz)
            if asymmetry_hz <= step_hz:
                modulations.append(_Modulation(carrier, lower, upper))
    # A rotor fault modulates 1x first, so sidebands on higher harmonics alone have another cause.
    return modulations if modulations and modulations[0].carrier.harmonic == 1 else []
