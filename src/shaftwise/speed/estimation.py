"""The speed of a recording that states none, constant or sweeping."""

from dataclasses import replace

import numpy as np

from shaftwise.dsp.angular import resample_angular
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.dsp.rate import decimate_signal
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.recording import Recording
from shaftwise.speed import messages
from shaftwise.speed.parameters import SpeedParameters
from shaftwise.speed.phase_tracking import (
    MIN_REVOLUTIONS,
    interpolate_constant_rpm,
    refine_ridge,
    track_phase,
)
from shaftwise.speed.refinement import MIN_BINS_PER_ORDER
from shaftwise.speed.result import ShaftSpeed
from shaftwise.speed.search import PRIOR_HZ, estimate_rpm
from shaftwise.speed.sweep import find_sweep

RIDGE_RATIO_RANGE = (0.12, 4.2)
"""The shaft is searched between these multiples of the ridge that was tracked."""
SAMPLES_PER_REV = 64
MIN_BASEBAND_SAMPLES = 1024
RATIO_TOLERANCE = 0.005
MIN_ODD_HARMONIC_RATIO = 0.05
"""An odd harmonic below this fraction of 2x is no evidence for its fundamental."""
ESTIMATE_TOLERANCE = 0.005


def estimate_speed(
    recording: Recording, parameters: SpeedParameters, *, track: bool
) -> ShaftSpeed | None:
    """Estimate the speed within `parameters.rpm_range`, or return None if no shaft line exists."""
    low_rpm, high_rpm = parameters.rpm_range
    nominal_hz = min(max(PRIOR_HZ, low_rpm / 60), high_rpm / 60)
    speed = None
    if track:
        baseband = decimate_to_baseband(recording, nominal_hz)
        if ridge := track_sweep(recording, baseband, nominal_hz):
            speed = identify_shaft(recording, ridge, parameters, is_sweep=True)
    speed = speed or _estimate_constant_speed(recording, parameters, track=track)
    if speed is None or not speed.confident or 2 * speed.motion.rpm > high_rpm:
        return speed
    if _may_be_half_order(recording, speed.motion):
        return _make_speed(speed.motion, 0.5, 2 * speed.motion.rpm, parameters)
    return speed


def decimate_to_baseband(recording: Recording, shaft_hz: float) -> Recording:
    """Decimate a recording to 64 to 128 samples per revolution, unless that is too short."""
    max_factor = recording.sample_count // MIN_BASEBAND_SAMPLES
    if (factor := min(int(recording.fs / shaft_hz / SAMPLES_PER_REV), max_factor)) < 2:
        return recording
    return Recording(decimate_signal(recording.samples, factor), recording.fs / factor, copy=False)


def track_sweep(recording: Recording, baseband: Recording, nominal_hz: float) -> ShaftMotion | None:
    """Track the line of a run-up or coast-down, which is some multiple of the shaft frequency."""
    if (ridge := find_sweep(baseband.samples, fs=baseband.fs, nominal_hz=nominal_hz)) is None:
        return None
    decimated = _decimate_for_motion(recording, ridge)
    return refine_ridge(decimated.samples, fs=decimated.fs, motion=ridge)


def _decimate_for_motion(recording: Recording, motion: ShaftMotion) -> Recording:
    max_hz = float((np.diff(motion.turns) / np.diff(motion.times_s)).max())
    return decimate_to_baseband(recording, max_hz)


def track_drift(recording: Recording, constant: ShaftMotion) -> ShaftMotion | None:
    """Track the shaft's motion about a constant speed, or return None without a clear harmonic."""
    samples, fs = recording.samples, recording.fs
    if constant.revolution_count >= MIN_REVOLUTIONS:
        motion = track_phase(samples, fs=fs, motion=constant)
        return None if motion is constant else motion
    if constant.revolution_count < MIN_BINS_PER_ORDER:
        return None
    rpm = interpolate_constant_rpm(samples, fs=fs, rpm=constant.rpm)
    return ShaftMotion.from_rpm(rpm, duration_s=float(constant.times_s[-1]))


def _estimate_constant_speed(
    recording: Recording, parameters: SpeedParameters, *, track: bool
) -> ShaftSpeed | None:
    estimate = estimate_rpm(recording.samples, fs=recording.fs, rpm_range=parameters.rpm_range)
    if estimate is None:
        return None
    motion = ShaftMotion.from_rpm(estimate.rpm, duration_s=recording.duration_s)
    if track:
        motion = track_drift(decimate_to_baseband(recording, estimate.rpm / 60), motion) or motion
    speed = _make_speed(motion, estimate.confidence, estimate.alternative_rpm, parameters)
    if speed.confident or speed.variation < parameters.variable_variation / 2:
        return speed
    # The drift smeared the lines of the first estimate.
    tracked = identify_shaft(recording, motion, parameters, is_sweep=False)
    return tracked if tracked and tracked.confident else speed


def identify_shaft(
    recording: Recording, ridge: ShaftMotion, parameters: SpeedParameters, *, is_sweep: bool
) -> ShaftSpeed | None:
    """Determine which multiple or fraction of a tracked line is the shaft frequency."""
    recording = decimate_to_baseband(recording, 2 * ridge.rpm / 60)
    revolutions = resample_angular(
        recording.samples, fs=recording.fs, motion=ridge, samples_per_rev=SAMPLES_PER_REV
    )
    low_rpm, high_rpm = np.clip(np.multiply(RIDGE_RATIO_RANGE, ridge.rpm), *parameters.rpm_range)
    estimate = estimate_rpm(
        revolutions.reshape(len(revolutions), -1),
        fs=SAMPLES_PER_REV * ridge.rpm / 60,
        rpm_range=(low_rpm, high_rpm),
        is_sweep=is_sweep,
    )
    if estimate is None:
        return None
    ratio = estimate.rpm / ridge.rpm
    multiple = round(ratio) if ratio > 1 else 1 / round(1 / ratio)
    is_confident = estimate.confidence >= parameters.min_confidence
    if abs(ratio / multiple - 1) > RATIO_TOLERANCE or (multiple > 1 and not is_confident):
        confidence = min(1 - estimate.confidence, estimate.confidence)
        return _make_speed(ridge, confidence, estimate.rpm, parameters)
    motion = replace(ridge, turns=ridge.turns * multiple)
    return _make_speed(motion, estimate.confidence, estimate.alternative_rpm, parameters)


def _may_be_half_order(recording: Recording, motion: ShaftMotion) -> bool:
    """Return whether a small 1x, a large 2x and no odd harmonics could be a rub's 0.5x and 1x."""
    revolutions = resample_angular(
        recording.samples, fs=recording.fs, motion=motion, samples_per_rev=SAMPLES_PER_REV
    )
    spectrum = compute_amplitude_spectrum(
        revolutions.reshape(len(revolutions), -1), fs=SAMPLES_PER_REV, resolution_hz=1 / 8
    )
    harmonics = spectrum.amplitudes[:, np.rint(np.arange(1, 9) / spectrum.step).astype(int)]
    first, second, odd = harmonics[:, 0], harmonics[:, 1], harmonics[:, 2::2].max(axis=1)
    return bool(((first < second) & (odd < MIN_ODD_HARMONIC_RATIO * second)).all())


def _make_speed(
    motion: ShaftMotion,
    confidence: float,
    alternative_rpm: float | None,
    parameters: SpeedParameters,
) -> ShaftSpeed:
    if confidence >= parameters.min_confidence:
        alternative_rpm, diagnostic = None, messages.SPEED_ESTIMATED(rpm=motion.rpm)
    else:
        candidates_rpm = [motion.rpm, alternative_rpm] if alternative_rpm else [motion.rpm]
        diagnostic = messages.SPEED_ESTIMATE_UNCERTAIN(candidates_rpm=candidates_rpm)
    return ShaftSpeed(
        "estimated",
        motion,
        ESTIMATE_TOLERANCE,
        alternative_rpm=alternative_rpm,
        confidence=confidence,
        diagnostics=(diagnostic,),
        parameters=parameters,
    )
