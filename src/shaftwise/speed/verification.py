"""Verification of a stated speed against the signal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shaftwise.diagnostics import Diagnostic
from shaftwise.dsp.angular import resample_to_mean_speed
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.dsp.phasors import compute_phasors
from shaftwise.recording import Recording
from shaftwise.speed import messages
from shaftwise.speed.alternatives import find_alternative_rpm
from shaftwise.speed.estimation import (
    RATIO_TOLERANCE,
    decimate_to_baseband,
    identify_shaft,
    track_drift,
    track_sweep,
)
from shaftwise.speed.harmonic_series import CLEAR_LINE, MATCH_STANDARD_ERRORS, NO_MAINS, STRONG_LINE
from shaftwise.speed.parameters import SpeedParameters
from shaftwise.speed.phase_tracking import MIN_REVOLUTIONS
from shaftwise.speed.refinement import (
    PowerSpectrum,
    Refinement,
    compute_power_spectrum,
    is_dominant_mains_series,
    refine_rpm_from_power,
)
from shaftwise.speed.result import ShaftSpeed

RIDGE_MULTIPLES = (1, 2, 3, 4, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6)


def verify_stated_speed(
    recording: Recording,
    stated_rpm: float,
    *,
    line_hz: float | None,
    is_reciprocating: bool,
    other_orders: Sequence[float],
    track: bool,
    power_spectrum: PowerSpectrum | None,
    parameters: SpeedParameters,
) -> ShaftSpeed:
    """Confirm, refine or contradict `stated_rpm`. See `resolve_speed` for the arguments."""
    stated_hz, duration_s = stated_rpm / 60, recording.duration_s
    baseband = recording
    if track or power_spectrum is None:
        baseband = decimate_to_baseband(recording, stated_hz)
    if power_spectrum is None:
        power_spectrum = compute_power_spectrum(
            baseband.samples, fs=baseband.fs, shaft_hz=stated_hz
        )
    refinement = refine_rpm_from_power(
        *power_spectrum, rpm=stated_rpm, line_hz=line_hz, other_orders=other_orders
    )
    refinement = _reject_weak_correction(refinement, parameters)
    rpm = _get_series_rpm(refinement)
    motion = ShaftMotion.from_rpm(rpm or stated_rpm, duration_s=duration_s)
    if track and refinement.lines is not None:
        if tracked := _track_stated_speed(baseband, refinement, motion, other_orders, parameters):
            refinement, motion = tracked
        elif ridge := track_sweep(recording, baseband, stated_hz):
            if tracked := _scale_ridge(baseband, ridge, stated_rpm, parameters):
                refinement, motion = tracked
            elif speed := _report_sweep(recording, ridge, stated_rpm, rpm is not None, parameters):
                return speed
    stated_motion = ShaftMotion.from_rpm(stated_rpm, duration_s=duration_s)
    alternative_rpm = find_alternative_rpm(
        refinement, parameters, is_reciprocating=is_reciprocating
    )
    if alternative_rpm:
        diagnostic = messages.SPEED_CONTRADICTED(
            stated_rpm=stated_rpm, alternative_rpm=alternative_rpm
        )
        return _make_contradicted_speed(stated_motion, alternative_rpm, diagnostic, parameters)
    if refinement.series is None or _get_series_rpm(refinement) is None:
        diagnostics = (messages.SPEED_UNCONFIRMED(stated_rpm=stated_rpm),)
        tolerance = parameters.unconfirmed_tolerance
        return ShaftSpeed("unconfirmed", stated_motion, tolerance, diagnostics=diagnostics)
    error = MATCH_STANDARD_ERRORS * refinement.series.error_hz / refinement.series.hz
    speed = ShaftSpeed("confirmed", motion, max(error, parameters.min_measured_tolerance))
    rpm = motion.rpm
    if refinement.status == "ambiguous" and not is_reciprocating:
        diagnostic = messages.SPEED_HALF_ORDER(
            rpm=rpm, alternative_rpm=rpm / 2, stated_rpm=stated_rpm
        )
        return replace(speed, alternative_rpm=rpm / 2, diagnostics=(diagnostic,))
    if not refinement.is_measured and abs(rpm / stated_rpm - 1) > parameters.max_synchronous_error:
        diagnostic = messages.SPEED_ON_MAINS(rpm=rpm, stated_rpm=stated_rpm)
        return replace(speed, alternative_rpm=stated_rpm, diagnostics=(diagnostic,))
    return speed


def _reject_weak_correction(refinement: Refinement, parameters: SpeedParameters) -> Refinement:
    """Keep the stated speed if only weak lines would move it by more than a motor's slip."""
    series, stated_rpm = refinement.series, refinement.stated_rpm
    if series is None or not refinement.is_measured:
        return refinement
    is_small = abs(refinement.rpm / stated_rpm - 1) < parameters.unconfirmed_tolerance
    is_strong = max(series.strength[1:3]) >= STRONG_LINE
    if is_small or is_strong or series.score >= parameters.min_alternative_score:
        return refinement
    return refinement._replace(rpm=stated_rpm, status="unconfirmed", alternative_rpm=None)


def _get_series_rpm(refinement: Refinement) -> float | None:
    """Return the speed of the shaft's lines, which may be dominant lines on the mains frequency."""
    series, lines = refinement.series, refinement.lines
    if series and lines and (refinement.is_measured or is_dominant_mains_series(series, lines)):
        return 60 * series.hz
    return None


def _track_stated_speed(
    baseband: Recording,
    refinement: Refinement,
    constant: ShaftMotion,
    other_orders: Sequence[float],
    parameters: SpeedParameters,
) -> tuple[Refinement, ShaftMotion] | None:
    """Track a harmonic's phase, and refine the speed again if it varies.

    Returns:
        The better refinement and its motion, or None if no harmonic lasts through the recording.
    """
    untracked = (refinement, constant) if _get_series_rpm(refinement) else None
    if not untracked and constant.revolution_count < MIN_REVOLUTIONS:
        return None
    if (motion := track_drift(baseband, constant)) is None:
        return None
    speed = ShaftSpeed("confirmed", motion, 0.0, parameters=parameters)
    if not speed.is_variable:
        # Any other line is a constant tone, such as twice the mains frequency beside 2x.
        tolerance = parameters.min_measured_tolerance + speed.variation / 2
        is_shaft = untracked and _is_same_speed(motion.rpm, constant.rpm, tolerance, baseband)
        return (refinement, motion) if is_shaft else untracked
    stated_rpm, profile = refinement.stated_rpm, speed.rpm_profile
    is_near = abs(motion.rpm / stated_rpm - 1) < parameters.max_stated_error
    if not (is_near or profile.min() < stated_rpm < profile.max()):
        return untracked
    samples, fs = resample_to_mean_speed(baseband.samples, fs=baseband.fs, motion=motion)
    spectrum = compute_power_spectrum(samples, fs=fs, shaft_hz=motion.rpm / 60)
    tracked = refine_rpm_from_power(
        *spectrum, rpm=motion.rpm, line_hz=NO_MAINS, other_orders=other_orders
    )
    if not (tracked.series and tracked.is_measured):
        return untracked
    if not _is_same_speed(tracked.rpm, motion.rpm, parameters.variable_variation, baseband):
        return untracked
    # A change of speed is common to all harmonics, so its removal raises each of them. Sidebands
    # around one harmonic also modulate its phase, and their removal lowers the others.
    orders = set(tracked.series.select_orders(CLEAR_LINE))
    if untracked and refinement.series:
        orders.update(refinement.series.select_orders(CLEAR_LINE))
    frequencies = np.array([*orders] or [1]) * motion.rpm / 60
    before = compute_phasors(baseband.samples, fs=baseband.fs, frequencies=frequencies)
    after = compute_phasors(samples, fs=fs, frequencies=frequencies)
    gain = np.median(np.linalg.norm(after, axis=0) / np.linalg.norm(before, axis=0))
    min_gain = 1 if untracked else parameters.min_tracking_gain
    return (tracked, motion) if gain > min_gain else untracked


def _is_same_speed(rpm: float, other_rpm: float, tolerance: float, recording: Recording) -> bool:
    """Return whether two speeds agree to within the fraction `tolerance`, or half a bin."""
    return abs(rpm - other_rpm) < max(tolerance * rpm, 30 / recording.duration_s)


def _scale_ridge(
    baseband: Recording, ridge: ShaftMotion, stated_rpm: float, parameters: SpeedParameters
) -> tuple[Refinement, ShaftMotion] | None:
    """Find the multiple of a ridge that has a shaft's harmonics and passes through `stated_rpm`."""
    samples, fs = resample_to_mean_speed(baseband.samples, fs=baseband.fs, motion=ridge)

    def refine_multiple(multiple: float) -> tuple[bool, float, Refinement]:
        """Return whether the series is unambiguous, its score if it has a 1x, and its result."""
        spectrum = compute_power_spectrum(samples, fs=fs, shaft_hz=multiple * ridge.rpm / 60)
        result = refine_rpm_from_power(*spectrum, rpm=multiple * ridge.rpm, line_hz=NO_MAINS)
        series = result.series
        if series and result.is_measured and series.strength[1] >= 2 * CLEAR_LINE:
            return result.status == "confirmed", series.score, result
        return False, 0.0, result

    # The stated speed itself is a candidate in case the ridge is a bearing's or a gear's tone.
    matches = [
        refine_multiple(multiple)
        for multiple in (*RIDGE_MULTIPLES, stated_rpm / ridge.rpm)
        if parameters.includes_speed(multiple * ridge.rpm_by_revolution, stated_rpm)
    ]
    _, score, refinement = max(matches, key=lambda match: match[:2])
    if not score:
        return None
    ratio = refinement.rpm / ridge.rpm
    multiple = next((m for m in RIDGE_MULTIPLES if abs(ratio / m - 1) < RATIO_TOLERANCE), None)
    if multiple and multiple > 1 and refine_multiple(1)[1] > score:
        return None  # The stated speed is only a harmonic of the ridge.
    return refinement, replace(ridge, turns=ridge.turns * (multiple or ratio))


def _report_sweep(
    recording: Recording,
    ridge: ShaftMotion,
    stated_rpm: float,
    is_confirmed: bool,
    parameters: SpeedParameters,
) -> ShaftSpeed | None:
    """Describe a sweep without a shaft at the stated speed. None prefers the constant speed."""
    sweep = identify_shaft(recording, ridge, parameters, is_sweep=True)
    if sweep is None or (is_confirmed and not sweep.confident):
        return None
    if parameters.includes_speed(sweep.rpm_profile, stated_rpm):
        return sweep
    diagnostic = messages.SWEEP_EXCLUDES_SPEED(
        stated_rpm=stated_rpm,
        low_rpm=float(sweep.rpm_profile.min()),
        high_rpm=float(sweep.rpm_profile.max()),
    )
    stated_motion = ShaftMotion.from_rpm(stated_rpm, duration_s=recording.duration_s)
    return _make_contradicted_speed(stated_motion, sweep.motion.rpm, diagnostic, parameters)


def _make_contradicted_speed(
    motion: ShaftMotion, alternative_rpm: float, diagnostic: Diagnostic, parameters: SpeedParameters
) -> ShaftSpeed:
    return ShaftSpeed(
        "contradicted",
        motion,
        parameters.unconfirmed_tolerance,
        alternative_rpm=alternative_rpm,
        diagnostics=(diagnostic,),
    )
