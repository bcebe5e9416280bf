"""Vibration against crank angle in two bands, and its alignment with a baseline's."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.dsp.envelope import compute_envelope
from shaftwise.features.cycle_tracking import estimate_period, find_circular_shift, track_cycles
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.units import UNITS, get_quantity

type AngleOrigin = Literal["tdc", "keyphasor", "arbitrary"]

LOW_BAND, HIGH_BAND = 0, 1
# With no expected speed, a lag of half the recording would rest on a single pair of cycles.
MIN_SEARCH_CYCLE_COUNT = 3


@dataclass(frozen=True)
class CrankPatternParameters:
    """The bands and windows of the crank-angle analysis."""

    low_edge_hz: float = 200.0
    """Derived: above the low orders of the inertia and gas forces."""
    split_hz: float = 2000.0
    """Fitted: heavy running gear rings below this frequency, valve plates and gas above it."""
    top_hz: float = 20_000.0
    """Derived: the upper limit of an industrial accelerometer."""
    min_fs: float = 4000.0
    """Derived: the lowest sampling rate that leaves a high band of an octave above 1 kHz."""
    frame_s: float = 0.00025
    """Derived: the envelope's time step, which is a degree at 670 rpm."""
    window_s: float = 0.004
    """Derived: about the time for which an impact rings."""
    window_range_deg: tuple[float, float] = (3.0, 13.0)
    """Derived: the limits of that window in crank angle."""
    jitter_deg: int = 3
    """Fitted: how far an event moves from one cycle to the next."""
    sustained_s: float = 0.008
    """Derived: gas flows for longer than this, and an impact decays in less."""
    sustained_range_deg: tuple[float, float] = (25.0, 61.0)
    """Derived: the limits of that window in crank angle."""
    max_sound_pa: float = 200.0
    """Derived: a pressure that varies by more than 140 dB is a cylinder's, not a microphone's."""
    event_fraction: float = 0.25
    """Derived: an event counts if it occurs in this fraction of the cycles, and at least twice."""
    floor_percentile: float = 15.0
    """Derived: a leak lasts at most as long as its valve is shut, up to 80% of the cycle."""
    period_range_s: tuple[float, float] = (0.015, 2.0)
    """Derived: cycles from 30 to 4000 a minute."""
    min_cycle_count: int = 2
    """Derived: an event must recur to be told from a disturbance."""


PARAMETERS = CrankPatternParameters()


class CrankCycles(NamedTuple):
    """The time of every degree of crank angle in the complete cycles of a recording.

    Attributes:
        times_s: Shaped (cycle_count, 360 * cycle_revs).
        origin: What angle 0 is.
        rpm: The mean speed.
    """

    times_s: FloatArray
    origin: AngleOrigin
    rpm: float


@dataclass(frozen=True, eq=False)
class CrankPattern:
    """One channel's RMS levels in each degree of the cycle. Arrays are (2 bands, angles).

    Attributes:
        window_deg: The crank angle over which each RMS is taken.
        events: The level that a quarter of the cycles reach near each angle.
        typical: The median over the cycles.
        sustained: `typical` without its narrow peaks, which keeps gas flow and removes impacts.
    """

    channel: str
    unit: str | None
    bands_hz: tuple[tuple[float, float], ...]
    rpm: float
    cycle_count: int
    origin: AngleOrigin
    window_deg: float
    events: FloatArray
    typical: FloatArray
    sustained: FloatArray

    @property
    def floor(self) -> FloatArray:
        """Each band's level between the events, shaped (2, 1)."""
        return np.percentile(self.typical, PARAMETERS.floor_percentile, axis=1, keepdims=True)

    def roll(self, shift_deg: int) -> CrankPattern:
        """Return the pattern with every angle increased by `shift_deg`."""
        events, typical, sustained = np.roll(
            [self.events, self.typical, self.sustained], shift_deg, -1
        )
        return replace(self, events=events, typical=typical, sustained=sustained)


def select_impact_channels(features: FeatureSet) -> list[str]:
    """Return the channels that can show impacts: not displacement, force or cylinder pressure."""
    return [
        channel
        for channel, unit in zip(features.recording.channels, features.recording.units, strict=True)
        if get_quantity(unit) not in ("displacement", "force")
        and not is_cylinder_pressure(features, channel)
    ]


def is_cylinder_pressure(features: FeatureSet, channel: str) -> bool:
    """Return whether a channel is in a unit of pressure, and varies by more than sound does."""
    unit = features.units[channel]
    if unit is None or get_quantity(unit) != "pressure":
        return False
    return features.quality[channel].ac_rms * UNITS[unit].si_factor > PARAMETERS.max_sound_pa


def get_bands_hz(fs: float) -> tuple[tuple[float, float], ...]:
    """Return the low and the high band at a sampling rate."""
    split_hz = min(PARAMETERS.split_hz, fs / 4)
    return (PARAMETERS.low_edge_hz, split_hz), (split_hz, min(PARAMETERS.top_hz, fs / 2))


@cached_feature
def find_crank_cycles(features: FeatureSet, expected_rpm: float | None) -> CrankCycles | None:
    """Find the cycles from the tacho, or else from the envelopes of all the channels.

    Args:
        features: The recording and its machine.
        expected_rpm: The speed to prefer if there is no tacho.

    Returns:
        None if there are fewer than two cycles, or if no cycle is found.
    """
    recording, machine = features.recording, features.machine
    degree_count = 360 * (machine.cycle_revs or 1)
    origin: AngleOrigin = "arbitrary"
    if recording.tacho is not None and features.speed.status == "tacho":
        motion = features.speed.motion
        cycle_count = 360 * motion.revolution_count // degree_count
        turns = np.arange(cycle_count * degree_count) / 360
        times_s, rpm = motion.interpolate_times(turns).reshape(-1, degree_count), motion.rpm
        if motion.has_phase_reference:
            origin = "keyphasor" if machine.tdc_deg is None else "tdc"
            times_s = np.roll(times_s, -round(machine.tdc_deg or 0), axis=1)
    else:
        expected_s = expected_rpm and degree_count / 6 / expected_rpm
        if (boundaries_s := _track_envelopes(features, expected_s)) is None:
            return None
        cycle_count = len(boundaries_s) - 1
        cycles = np.arange(cycle_count * degree_count) / degree_count
        times_s = np.interp(cycles, np.arange(cycle_count + 1), boundaries_s).reshape(
            -1, degree_count
        )
        rpm = cycle_count * degree_count / 6 / max(boundaries_s[-1], 1e-9)
    return CrankCycles(times_s, origin, rpm) if cycle_count >= PARAMETERS.min_cycle_count else None


def get_crank_cycles(features: FeatureSet) -> CrankCycles | None:
    """Return the cycles, expecting the recording's own speed or else its baseline's."""
    expected_rpm = features.recording.rpm
    if not expected_rpm and features.baseline and (cycles := get_crank_cycles(features.baseline)):
        expected_rpm = cycles.rpm
    return find_crank_cycles(features, expected_rpm)


def compute_crank_pattern(
    features: FeatureSet,
    channel: str,
    cycles: CrankCycles,
    bands_hz: tuple[tuple[float, float], ...],
) -> CrankPattern:
    """Compute one channel's levels in each degree of the cycle."""
    from scipy import ndimage

    window_deg = np.clip(6 * cycles.rpm * PARAMETERS.window_s, *PARAMETERS.window_range_deg)
    half_window_s = window_deg / (12 * cycles.rpm)
    powers = _compute_band_powers(features, channel, bands_hz)
    levels = np.sqrt(
        _average_between(
            powers,
            features.recording.duration_s,
            cycles.times_s - half_window_s,
            cycles.times_s + half_window_s,
        )
    )
    cycle_count = levels.shape[1]
    rank = cycle_count - max(math.ceil(PARAMETERS.event_fraction * cycle_count), 2)
    peaks = dilate_levels(levels, PARAMETERS.jitter_deg)
    typical = np.median(levels, axis=1)
    sustained_deg = np.clip(
        6 * cycles.rpm * PARAMETERS.sustained_s, *PARAMETERS.sustained_range_deg
    )
    return CrankPattern(
        channel,
        features.units[channel],
        bands_hz,
        cycles.rpm,
        cycle_count,
        cycles.origin,
        float(window_deg),
        events=np.partition(peaks, rank, axis=1)[:, rank],
        typical=typical,
        sustained=ndimage.grey_opening(typical, (1, int(sustained_deg) | 1), mode="wrap"),
    )


def align_baseline(pattern: CrankPattern, baseline: CrankPattern) -> CrankPattern:
    """Rotate a baseline's pattern to the angles of `pattern`.

    With a crank marker in both, only the revolution of a four-stroke cycle is left to find.
    """
    is_keyed = "arbitrary" not in (pattern.origin, baseline.origin)
    levels, reference = (np.log(item.events / item.floor) for item in (pattern, baseline))
    return baseline.roll(-find_circular_shift(levels, reference, step=360 if is_keyed else 1))


def dilate_levels(levels: FloatArray, half_width_deg: int) -> FloatArray:
    """Return the highest level within `half_width_deg` of each angle, along the last axis."""
    from scipy import ndimage

    return ndimage.maximum_filter1d(levels, 2 * half_width_deg + 1, axis=-1, mode="wrap")


def find_runs(is_set: BoolArray) -> list[IntArray]:
    """Return the angles of each run of True, where the last angle is next to the first.

    >>> [run.tolist() for run in find_runs(np.array([True, False, True, False, True]))]
    [[2], [4, 0]]
    """
    angles = np.roll(np.arange(len(is_set)), -int(is_set.argmin()))
    runs = np.split(angles, np.flatnonzero(np.diff(is_set[angles])) + 1)
    return [run for run in runs if is_set[run[0]]]


@cached_feature
def _compute_band_powers(
    features: FeatureSet, channel: str, bands_hz: tuple[tuple[float, float], ...]
) -> FloatArray:
    """Return the mean square in each band and frame. The frames span the recording evenly."""
    from scipy import fft

    recording = features.recording
    samples = recording.samples[recording.channels.index(channel)]
    frame_count = fft.next_fast_len(math.ceil(recording.duration_s / PARAMETERS.frame_s))
    envelopes = [
        compute_envelope(samples, fs=recording.fs, band_hz=band_hz, point_count=frame_count)
        for band_hz in bands_hz
    ]
    powers = np.square(envelopes, dtype=float) / 2
    return np.maximum(powers, 1e-12 * powers.max() + np.finfo(float).tiny)


def _average_between(
    powers: FloatArray, duration_s: float, starts_s: FloatArray, stops_s: FloatArray
) -> FloatArray:
    """Return the mean of each row of `powers` between pairs of times."""
    frame_count = powers.shape[-1]
    starts = np.clip(np.floor(starts_s * (frame_count / duration_s)), 0, frame_count - 1).astype(
        int
    )
    stops = np.clip(np.ceil(stops_s * (frame_count / duration_s)), starts + 1, frame_count).astype(
        int
    )
    sums = np.cumsum(np.pad(powers, ((0, 0), (1, 0))), axis=1)
    return np.maximum((sums[:, stops] - sums[:, starts]) / (stops - starts), powers.min())


def _track_envelopes(features: FeatureSet, expected_s: float | None) -> FloatArray | None:
    """Return the boundaries of the cycles in seconds, or None if the envelopes do not repeat."""
    recording = features.recording
    channels = select_impact_channels(features)
    if not channels or recording.fs < PARAMETERS.min_fs:
        return None
    bands_hz = get_bands_hz(recording.fs)
    powers = np.concatenate([_compute_band_powers(features, name, bands_hz) for name in channels])

    def compute_envelopes(step_s: float) -> FloatArray:
        times_s = np.arange(0, recording.duration_s, step_s)
        half_width_s = max(1.5 * step_s, PARAMETERS.window_s / 4)
        # The fourth root keeps one large impact from outweighing the rest of the cycle.
        roots = (
            _average_between(
                powers, recording.duration_s, times_s - half_width_s, times_s + half_width_s
            )
            ** 0.25
        )
        roots -= roots.mean(axis=1, keepdims=True)
        return roots / np.maximum(roots.std(axis=1, keepdims=True), np.finfo(float).tiny)

    step_s = expected_s / 360 if expected_s else PARAMETERS.window_s / 4
    step_s = max(step_s, PARAMETERS.frame_s)
    shortest_s, longest_s = PARAMETERS.period_range_s
    longest_s = min(longest_s, recording.duration_s / MIN_SEARCH_CYCLE_COUNT)
    if expected_s:
        shortest_s, longest_s = expected_s / 3, 3 * expected_s
    envelopes = compute_envelopes(step_s)
    period = estimate_period(
        envelopes,
        lag_range=(shortest_s / step_s, longest_s / step_s),
        expected_lag=expected_s and expected_s / step_s,
    )
    return None if period is None else track_cycles(envelopes, period) * step_s
