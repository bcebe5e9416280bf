"""Slow-roll compensation: subtraction of the runout that a probe reads without vibration."""

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Message
from shaftwise.dsp.angular import resample_angular
from shaftwise.errors import SignalError, UsageError, warn
from shaftwise.machine.probes import require_simultaneous_sampling
from shaftwise.recording import Recording, require_recording
from shaftwise.speed.result import ShaftSpeed
from shaftwise.speed.shaft_speed import shaft_speed
from shaftwise.units import get_conversion_factor

SAMPLES_PER_REV = 256
# Linear interpolation between this many points reproduces order 30 to 0.1%.
TABLE_LENGTH = 2048
# The unbalance force grows with the square of the speed, and is not negligible above this ratio.
MAX_SPEED_RATIO = 0.3

SLOW_ROLL_NEEDS_KEYPHASOR = Message(
    "slow_roll_needs_keyphasor",
    "{name} has no once-per-revolution mark to align the runout with. `slow_roll` needs `tacho`, "
    "with one pulse per revolution.",
)
SLOW_ROLL_TOO_FAST = Message(
    "slow_roll_too_fast",
    "{name} runs at {slow_roll_rpm:.0f} rpm, which is fast for a slow roll of a machine at "
    "{rpm:.0f} rpm. Any vibration in it is subtracted too.",
)


def subtract_runout(probes: Recording, slow_roll: Recording, speed: ShaftSpeed) -> Recording:
    """Subtract the mean revolution at slow roll, including its gap, from each probe.

    Args:
        probes: The displacement channels and their keyphasor.
        slow_roll: Channels of the same names, and the same keyphasor, at a low speed.
        speed: The speed of `probes`.

    Raises:
        UsageError: Either recording lacks a once-per-revolution tacho.
        SignalError: `slow_roll` lacks a channel, or measures another quantity.
    """
    require_recording(slow_roll, "slow_roll")
    runout = _compute_runout(slow_roll.pick(probes.channels), probes, speed)
    times_s = np.arange(probes.sample_count, dtype=float) / probes.fs
    turns = speed.motion.interpolate_turns(times_s) % 1
    table_turns = np.linspace(0, 1, TABLE_LENGTH + 1)
    readings = [np.interp(turns, table_turns, np.append(row, row[0])) for row in runout]
    return probes.replace(samples=probes.samples - readings, copy=False)


def _compute_runout(slow_roll: Recording, probes: Recording, speed: ShaftSpeed) -> FloatArray:
    """Return the mean revolution in the units of `probes`, of shape (channels, TABLE_LENGTH)."""
    require_simultaneous_sampling(slow_roll)
    for recording in (probes, slow_roll):
        if recording.tacho is None or recording.pulses_per_rev != 1:
            raise UsageError(SLOW_ROLL_NEEDS_KEYPHASOR(name=recording.name))
    motion, max_rpm = shaft_speed(slow_roll).motion, float(speed.rpm_profile.max())
    if motion.rpm > MAX_SPEED_RATIO * max_rpm:
        warn(SLOW_ROLL_TOO_FAST(name=slow_roll.name, slow_roll_rpm=motion.rpm, rpm=max_rpm))
    try:
        factors = [
            get_conversion_factor(source or "no unit", target or "no unit")
            for source, target in zip(slow_roll.units, probes.units, strict=True)
        ]
    except SignalError as error:
        raise SignalError(
            f"{slow_roll.name} must be convertible to the units of {probes.name}, but {error}."
        ) from error
    revolutions = resample_angular(
        slow_roll.samples, fs=slow_roll.fs, motion=motion, samples_per_rev=SAMPLES_PER_REV
    )
    harmonics = np.fft.rfft(revolutions.mean(axis=1, dtype=float), norm="forward")
    return np.fft.irfft(harmonics, TABLE_LENGTH, norm="forward") * np.array(factors)[:, np.newaxis]
