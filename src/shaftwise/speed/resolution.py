"""The one speed policy: from a tacho, a stated speed or the vibration to a `ShaftSpeed`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from shaftwise.arrays import FloatArray
from shaftwise.dsp.angular import resample_to_mean_speed
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.errors import SignalError, UsageError
from shaftwise.recording import Recording
from shaftwise.speed import messages
from shaftwise.speed.estimation import estimate_speed
from shaftwise.speed.parameters import DEFAULT_PARAMETERS, SpeedParameters
from shaftwise.speed.refinement import PowerSpectrum
from shaftwise.speed.result import ShaftSpeed
from shaftwise.speed.tacho import check_tacho_speed, decode_recording_tacho
from shaftwise.speed.verification import verify_stated_speed


def resolve_speed(
    recording: Recording,
    *,
    rpm_range: tuple[float, float] | None = None,
    trust_rpm: bool = False,
    line_hz: float | None = None,
    is_reciprocating: bool = False,
    other_orders: Sequence[float] = (),
    track: bool = True,
    estimate: bool = True,
    power_spectrum: tuple[FloatArray, float] | None = None,
    parameters: SpeedParameters = DEFAULT_PARAMETERS,
) -> ShaftSpeed:
    """Determine the shaft speed from the best evidence in a recording, without warning or failing.

    Args:
        recording: Finite samples. A tacho takes precedence over a stated speed, which is checked
            against the signal.
        rpm_range: The range in which to estimate a speed that is not stated.
        trust_rpm: Use the stated speed as exact and constant, unless there is a tacho.
        line_hz: The mains frequency. The default considers both 50 and 60 Hz.
        is_reciprocating: Half orders and a firing order without 1x are normal for this machine.
        other_orders: The orders of other shafts and belts, whose lines are no evidence.
        track: Track drift and sweeps without a tacho. False assumes a constant speed.
        estimate: Estimate the speed if none is stated. False returns the status "unknown".
        power_spectrum: The recording's `PowerSpectrum` up to order 14, if the caller has it.
        parameters: The thresholds.

    Returns:
        The speed. Its `status` and `diagnostics` say how far it is established.

    Raises:
        UsageError: `rpm_range` is invalid, or `trust_rpm` is set without a stated speed.
    """
    if rpm_range is not None:
        if len(rpm_range) != 2 or not 0 < rpm_range[0] < rpm_range[1] < math.inf:
            raise UsageError(
                f"`rpm_range` must be two increasing positive speeds, got {rpm_range}."
            )
        parameters = replace(parameters, rpm_range=rpm_range)
    if recording.tacho is not None:
        speed = _resolve_tacho_speed(recording, parameters)
    elif recording.rpm is not None and trust_rpm:
        motion = ShaftMotion.from_rpm(recording.rpm, duration_s=recording.duration_s)
        speed = ShaftSpeed("unconfirmed", motion, parameters.min_measured_tolerance)
    elif recording.rpm is not None:
        speed = verify_stated_speed(
            recording,
            recording.rpm,
            line_hz=line_hz,
            is_reciprocating=is_reciprocating,
            other_orders=other_orders,
            track=track,
            power_spectrum=PowerSpectrum(*power_spectrum) if power_spectrum else None,
            parameters=parameters,
        )
    elif trust_rpm:
        raise UsageError(f"`trust_rpm` requires `rpm`, and {recording.name} states no speed.")
    else:
        estimated = estimate_speed(recording, parameters, track=track) if estimate else None
        speed = estimated or ShaftSpeed(
            "unknown", None, math.inf, diagnostics=(messages.SPEED_UNKNOWN(),)
        )
    return replace(speed, stated_rpm=recording.rpm, parameters=parameters)


def resample_to_constant_speed(recording: Recording, speed: ShaftSpeed) -> Recording:
    """Resample a recording so that its shaft orders are those of the constant speed `speed.rpm`.

    Returns:
        The whole revolutions, without a tacho and at a slightly different rate; or `recording`
        itself unless `speed.is_variable`.
    """
    if not speed.is_variable:
        return recording
    samples, fs = resample_to_mean_speed(recording.samples, fs=recording.fs, motion=speed.motion)
    return recording.replace(samples=samples, fs=fs, rpm=speed.rpm, tacho=None, copy=False)


def _resolve_tacho_speed(recording: Recording, parameters: SpeedParameters) -> ShaftSpeed:
    try:
        motion = decode_recording_tacho(recording)
    except SignalError as error:
        return ShaftSpeed("unknown", None, math.inf, diagnostics=error.args)
    speed = ShaftSpeed("tacho", motion, parameters.tacho_tolerance)
    if mismatch := check_tacho_speed(motion, recording.rpm, parameters):
        return replace(speed, alternative_rpm=recording.rpm, diagnostics=(mismatch,))
    missed_count, spurious_count = motion.missed_pulse_count, motion.spurious_pulse_count
    if missed_count + spurious_count > parameters.max_repaired_pulse_fraction * len(motion.turns):
        repaired = messages.TACHO_PULSES_REPAIRED(
            missed_count=missed_count, spurious_count=spurious_count
        )
        return replace(speed, diagnostics=(repaired,))
    return speed
