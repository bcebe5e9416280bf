"""Conversion of probe channels to the shaft's path at each plane, with one shared speed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.diagnostics import Message
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.errors import SignalError, UsageError, collect_warnings, require_positive, warn
from shaftwise.machine.probes import (
    ProbeAngles,
    compute_shaft_position,
    parse_probe_angles,
    parse_rotation,
    require_simultaneous_sampling,
)
from shaftwise.options.machine import Rotation
from shaftwise.recording import Channel, Recording, require_recording
from shaftwise.rotor.components import FRAME_REVS
from shaftwise.rotor.paths import Centerline, ShaftPath
from shaftwise.rotor.runout import subtract_runout
from shaftwise.speed.result import ShaftSpeed
from shaftwise.speed.shaft_speed import shaft_speed
from shaftwise.units import get_quantity

# The signals have a DC gap if their mean reaches this multiple of the vibration's RMS.
MIN_GAP_RATIO = 3.0
# Wear and thermal growth can move the centreline somewhat beyond the clearance, but not this far.
MAX_ECCENTRICITY = 2.0
# The orbit of a run-up is taken from an interval with at most this ratio of speeds.
MAX_STEADY_SPEED_RATIO, MIN_STEADY_REVOLUTIONS = 1.05, 2
# Within it, a constant frequency near 1x moves by at most this many bins of the order spectrum.
MAX_SMEAR_BINS, MIN_TRIMMED_REVOLUTIONS = 1.5, 64

ORBIT_NEEDS_TWO_PROBES = Message(
    "orbit_needs_two_probes",
    "{name} has one channel, but an orbit needs two probes. For one probe, use portrait.",
)
DUPLICATE_PROBE = Message(
    "duplicate_probe", "A channel is named twice in {channels}. Name each probe once."
)
ORBIT_NOT_DISPLACEMENT = Message(
    "orbit_not_displacement",
    "{name} contains {quantity}, so the orbit shows {quantity} and not the shaft's path.",
)
ORBIT_SPEED_UNCERTAIN = Message("orbit_speed_uncertain", "{name}: {cause}")
ORBIT_SPEED_ESTIMATED = Message("orbit_speed_estimated", "{name}: the speed is taken as {speed}.")
NO_STEADY_INTERVAL = Message(
    "no_steady_interval",
    "{name} has no {revolution_count} consecutive revolutions at a steady speed, so it has no "
    "single orbit. Use orders for a run-up this fast.",
)
ORBIT_OF_STEADY_INTERVAL = Message(
    "orbit_of_steady_interval",
    "{name} runs from {min_rpm:.0f} to {max_rpm:.0f} rpm. The orbit is that of its steadiest "
    "interval, {start_s:.4g} to {stop_s:.4g} s at {rpm:.0f} rpm. Choose another with `start_s` and "
    "`stop_s`.",
)
CLEARANCE_TOO_SMALL = Message(
    "clearance_too_small",
    "{name}: the shaft's centre would lie far outside `clearance={clearance:g}`. Give it as a "
    "diameter, in {unit}.",
)
CLEARANCE_NEEDS_REFERENCE = Message(
    "clearance_needs_reference",
    "`clearance` needs the shaft's position at rest. Set `slow_roll`, or use a run-up.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Plane:
    """The measured motion at one bearing plane.

    Attributes:
        name: The name of the recording.
        probes: The names of the two channels.
        probe_angles: Their angles in degrees, anticlockwise from the right.
        rotation: The shaft's direction of rotation.
        unit: The unit of every length.
        speed: The speed over the whole recording.
        raw: The unfiltered orbit about its mean. If the speed changes by over 5%, it covers the
            longest interval in which it does not.
        full_path: The position over the whole recording, including the gap.
        centerline: The mean position in each revolution of the whole recording.
        is_compensated: Whether slow-roll runout has been subtracted.
    """

    name: str
    probes: tuple[str, ...]
    probe_angles: tuple[float, float]
    rotation: Rotation
    unit: str | None
    speed: ShaftSpeed
    raw: ShaftPath
    full_path: ShaftPath
    centerline: Centerline
    is_compensated: bool


def prepare_planes(
    recording: Recording,
    channel_pairs: Sequence[tuple[Channel, Channel]],
    probe_angles: Sequence[ProbeAngles | None],
    *,
    rotation: str | None,
    slow_roll: Recording | None,
    clearance: float | None,
    trust_rpm: bool,
) -> list[Plane]:
    """Validate the arguments of `orbit`, and compute the shaft's path at each pair of probes."""
    require_recording(recording)
    angle_pairs, direction = list(map(parse_probe_angles, probe_angles)), parse_rotation(rotation)
    if clearance is not None:
        clearance = require_positive(clearance, "`clearance`")
    probes = _select_probes(recording, channel_pairs)
    speed, is_compensated = _get_reliable_speed(probes, trust_rpm), slow_roll is not None
    if slow_roll is not None:
        probes = subtract_runout(probes, slow_roll, speed)
    motion, interval = _find_steady_interval(probes, speed)
    planes, unit, fs = [], probes.units[0], probes.fs
    for index, angles_deg in enumerate(angle_pairs):
        pair = probes.pick([2 * index, 2 * index + 1])
        xy = compute_shaft_position(pair, angles_deg, unit)
        center = _compute_revolution_means(xy, fs, motion).mean(axis=1, keepdims=True)
        raw = ShaftPath(make_read_only(xy[:, interval] - center), fs, interval.start / fs, motion)
        centerline = _compute_centerline(xy, raw, speed, direction, is_compensated, clearance)
        if (centerline.eccentricity or 0) > MAX_ECCENTRICITY:
            raise UsageError(
                CLEARANCE_TOO_SMALL(
                    name=probes.name, clearance=clearance, unit=unit or "the unit of the samples"
                )
            )
        planes.append(
            Plane(
                name=probes.name,
                probes=pair.channels,
                probe_angles=angles_deg,
                rotation=direction,
                unit=unit,
                speed=speed,
                raw=raw,
                full_path=ShaftPath(make_read_only(xy), fs, 0.0, speed.motion),
                centerline=centerline,
                is_compensated=is_compensated,
            )
        )
    return planes


def _select_probes(recording: Recording, pairs: Sequence[tuple[Channel, Channel]]) -> Recording:
    if len(recording.channels) < 2:
        raise SignalError(ORBIT_NEEDS_TWO_PROBES(name=recording.name))
    indices = [recording.get_channel_index(channel) for pair in pairs for channel in pair]
    if len(set(indices)) < len(indices):
        raise UsageError(DUPLICATE_PROBE(channels=[recording.channels[i] for i in indices]))
    probes = recording.pick(indices)
    require_simultaneous_sampling(probes)
    if (quantity := get_quantity(probes.units[0])) not in (None, "displacement", "voltage"):
        warn(ORBIT_NOT_DISPLACEMENT(name=probes.name, quantity=quantity))
    return probes


def _get_reliable_speed(probes: Recording, trust_rpm: bool) -> ShaftSpeed:
    """Resolve the speed, and reject an uncertain estimate, which would mislabel every order."""
    with collect_warnings() as diagnostics:
        speed = shaft_speed(probes, trust_rpm=trust_rpm)
    if speed.status == "estimated":
        if not speed.confident:
            raise SignalError(ORBIT_SPEED_UNCERTAIN(name=probes.name, cause=speed.doubt))
        diagnostics.append(ORBIT_SPEED_ESTIMATED(name=probes.name, speed=speed.words))
    for diagnostic in diagnostics:
        warn(diagnostic)
    return speed


def _find_steady_interval(probes: Recording, speed: ShaftSpeed) -> tuple[ShaftMotion, slice]:
    """Return the motion and the sample range of the longest interval at a steady speed.

    Ellipses change with speed, so their average over a run-up would match none of them.
    """
    if not speed.is_transient:
        return speed.motion, slice(0, probes.sample_count)
    rpm, start, stop = speed.rpm_profile, 0, 0
    for min_rpm in np.exp(np.arange(math.log(rpm.min()), math.log(rpm.max()), 0.005)):
        is_in_range = (rpm >= min_rpm) & (rpm <= MAX_STEADY_SPEED_RATIO * min_rpm)
        runs = np.flatnonzero(np.diff(is_in_range, prepend=False, append=False)).reshape(-1, 2)
        start, stop = max([(start, stop), *runs.tolist()], key=lambda run: run[1] - run[0])
    if stop - start < MIN_STEADY_REVOLUTIONS:
        raise SignalError(
            NO_STEADY_INTERVAL(name=probes.name, revolution_count=MIN_STEADY_REVOLUTIONS)
        )
    start, stop = _limit_smearing(rpm, start, stop)
    motion = speed.motion.slice_revolutions(start, stop)
    start_s, stop_s = motion.times_s[[0, -1]].tolist()
    warn(
        ORBIT_OF_STEADY_INTERVAL(
            name=probes.name,
            min_rpm=float(rpm.min()),
            max_rpm=float(rpm.max()),
            start_s=start_s,
            stop_s=stop_s,
            rpm=motion.rpm,
        )
    )
    return motion, slice(math.floor(start_s * probes.fs), math.ceil(stop_s * probes.fs) + 1)


def _limit_smearing(rpm: FloatArray, start: int, stop: int) -> tuple[int, int]:
    """Shorten a range of revolutions until a line of constant frequency keeps its order.

    Otherwise oil whip would spread over several bins, and its ellipse would be too small.
    """
    while (count := stop - start) > MIN_TRIMMED_REVOLUTIONS:
        speeds = rpm[start:stop]
        median_rpm = np.median(speeds)
        if min(count, 2 * FRAME_REVS) * np.ptp(speeds) / median_rpm <= MAX_SMEAR_BINS:
            break
        if abs(speeds[0] - median_rpm) >= abs(speeds[-1] - median_rpm):
            start += count // 16
        else:
            stop -= count // 16
    return start, stop


def _compute_revolution_means(xy: FloatArray, fs: float, motion: ShaftMotion) -> FloatArray:
    """Return the mean of each revolution, with fractional weights for its boundary samples."""
    boundaries = np.clip(motion.revolution_boundaries_s * fs + 0.5, 0, xy.shape[1] - 1e-6)
    indices = boundaries.astype(int)
    sums = np.add.reduceat(xy, indices, axis=1)[:, :-1]
    return (sums + np.diff(xy[:, indices] * (boundaries - indices))) / np.diff(boundaries)


def _compute_centerline(
    xy: FloatArray,
    raw: ShaftPath,
    speed: ShaftSpeed,
    rotation: Rotation,
    is_compensated: bool,
    clearance: float | None,
) -> Centerline:
    means, rpm = _compute_revolution_means(xy, raw.fs, speed.motion), speed.rpm_profile
    if is_compensated:
        return Centerline(make_read_only(means), rpm, "slow roll", True, rotation, clearance)
    if clearance is not None and not speed.is_transient:
        raise UsageError(CLEARANCE_NEEDS_REFERENCE())
    vibration_rms = math.sqrt(np.vdot(raw.xy, raw.xy) / raw.xy.size)
    has_gap = bool(abs(means).max() > MIN_GAP_RATIO * vibration_rms)
    if not speed.is_transient:
        return Centerline(make_read_only(means), rpm, "zero", has_gap, rotation)
    means -= means[:, [rpm.argmin()]]
    return Centerline(make_read_only(means), rpm, "slowest", has_gap, rotation, clearance)
