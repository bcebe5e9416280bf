"""Vibration within a machine's cycle: the synchronous average, and RMS against crank angle."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.diagnostics import Message
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.errors import SignalError, UsageError
from shaftwise.recording import Recording
from shaftwise.results import Result, Row
from shaftwise.rotor.bands import filter_band

type AngleOrigin = Literal["keyphasor", "tdc", "arbitrary"]

MAX_CYCLE_REVS = 64
# The crank-angle step is the first of these that contains at least two samples.
ANGLE_STEPS_DEG = (2, 3, 5, 10, 15, 30, 45, 90)
# Knocks and valves excite resonances above the orders of the crank's inertia forces.
MIN_BAND_ORDER = 10
MAX_CYCLE_ROWS = 200

CYCLE_REVS_INVALID = Message(
    "cycle_revs_invalid", "`cycle_revs` must be an integer from 1 to {maximum}, got {cycle_revs}."
)
TOO_FEW_CYCLES = Message(
    "too_few_cycles",
    "{name} contains {revolution_count} revolutions, which is less than two cycles of "
    "{cycle_revs}. Record for longer.",
)
TDC_NEEDS_KEYPHASOR = Message(
    "tdc_needs_keyphasor",
    "{name}: `tdc={tdc_deg}` must be a finite angle after a once-per-revolution mark. Set `tacho` "
    "to a channel with one pulse per revolution.",
)


@dataclass(frozen=True, eq=False)
class CycleResult(Result):
    """Values of each channel against the angle within a cycle.

    Attributes:
        channels: The channel names.
        units: The unit of each channel.
        angles_deg: The angles after `origin`.
        cycle_count: The number of cycles that were averaged.
        origin: What angle 0 refers to.
    """

    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    angles_deg: FloatArray
    cycle_count: int
    origin: AngleOrigin

    def _build_rows(self, **columns: FloatArray) -> list[Row]:
        return [
            {"channel": channel, "angle_deg": angle_deg}
            | {name: float(values[channel_index, angle_index]) for name, values in columns.items()}
            | {"unit": self.units[channel_index]}
            for channel_index, channel in enumerate(self.channels)
            for angle_index, angle_deg in enumerate(self.angles_deg.tolist())
        ]


@dataclass(frozen=True, eq=False)
class SynchronousAverage(CycleResult):
    """The time-synchronous average.

    Attributes:
        mean: The zero-mean average waveform, of shape (channels, angles).
        std: The standard deviation of the cycles, of the same shape.
    """

    mean: FloatArray
    std: FloatArray

    _plot_function: ClassVar[str] = "cycles.plot_synchronous_average"

    @property
    def synchronous_fraction(self) -> FloatArray:
        """The fraction of each channel's power that repeats, corrected for noise in the mean."""
        periodic, residual = np.square(self.mean).mean(axis=1), np.square(self.std).mean(axis=1)
        noise = residual / max(self.cycle_count - 1, 1)
        return np.maximum(periodic - noise, 0) / (periodic + residual)

    def rows(self) -> list[Row]:
        """Return a row for each channel and angle."""
        return self._build_rows(mean=self.mean, spread=self.std)


@dataclass(frozen=True, eq=False)
class CrankAngle(CycleResult):
    """Band-limited RMS against crank angle.

    Impacts recur at one angle with a random phase, so a synchronous average would cancel them.

    Attributes:
        band_hz: The pass band.
        rms_by_cycle: Of shape (channels, cycles, angles). More than 200 cycles are pooled.
        rms: The RMS over all cycles, of shape (channels, angles).
    """

    band_hz: tuple[float, float]
    rms_by_cycle: FloatArray
    rms: FloatArray

    _plot_function: ClassVar[str] = "cycles.plot_crank_angle"

    @property
    def peak_angles_deg(self) -> FloatArray:
        """The angle of each channel's highest RMS."""
        return self.angles_deg[self.rms.argmax(axis=1)]

    def rows(self) -> list[Row]:
        """Return a row for each channel and angle."""
        return self._build_rows(rms=self.rms)


def compute_synchronous_average(
    recording: Recording, motion: ShaftMotion, revolutions: FloatArray, cycle_revs: int = 1
) -> SynchronousAverage:
    """Average the cycles of an angular-resampled recording.

    Args:
        recording: Supplies the channel names and units.
        motion: The shaft angle against time.
        revolutions: Of shape (channels, revolution_count, samples_per_rev).
        cycle_revs: Revolutions per cycle.

    Raises:
        UsageError: `cycle_revs` is out of range.
        SignalError: The recording is shorter than two cycles.
    """
    cycle_count = _count_cycles(recording, motion, cycle_revs)
    cycles = revolutions[:, : cycle_count * cycle_revs].reshape(len(revolutions), cycle_count, -1)
    mean = cycles.mean(axis=1, dtype=float)
    return SynchronousAverage(
        recording.channels,
        recording.units,
        make_read_only(np.linspace(0, 360 * cycle_revs, cycles.shape[2], endpoint=False)),
        cycle_count,
        _get_origin(motion),
        make_read_only(mean - mean.mean(axis=1, keepdims=True)),
        make_read_only(cycles.std(axis=1, dtype=float)),
    )


def compute_crank_angle_levels(
    recording: Recording,
    motion: ShaftMotion,
    *,
    cycle_revs: int = 1,
    tdc_deg: float | None = None,
    band_hz: tuple[float, float] | None = None,
) -> CrankAngle:
    """Compute the band-limited RMS in each step of crank angle.

    Args:
        recording: The vibration.
        motion: The shaft angle against time.
        cycle_revs: Revolutions per cycle.
        tdc_deg: The angle of top dead centre after the keyphasor mark.
        band_hz: The pass band. The default is everything above order 10.

    Raises:
        UsageError: `cycle_revs` or `band_hz` is out of range, or `tdc_deg` has no keyphasor.
        SignalError: The recording is shorter than two cycles.
    """
    cycle_count, fs = _count_cycles(recording, motion, cycle_revs), recording.fs
    if tdc_deg is not None and not (motion.has_phase_reference and math.isfinite(tdc_deg)):
        raise UsageError(TDC_NEEDS_KEYPHASOR(name=recording.name, tdc_deg=tdc_deg))
    low_hz, high_hz = band_hz or (min(MIN_BAND_ORDER * motion.rpm / 60, fs / 8), fs / 2)
    power = np.square(filter_band(recording.samples, fs=fs, band_hz=(low_hz, high_hz)))
    sample_deg = 6 * motion.rpm / fs
    step_deg = next((s for s in ANGLE_STEPS_DEG if s >= 2 * sample_deg), ANGLE_STEPS_DEG[-1])
    step_count = 360 * cycle_revs // step_deg
    tdc_steps, tdc_fraction = divmod((tdc_deg or 0) / step_deg, 1)
    # Each step is centred on its angle, so the first starts up to half a step from the mark.
    edge_turns = (np.arange(cycle_count * step_count + 1) + tdc_fraction - 0.5) * (step_deg / 360)
    edges = np.clip(motion.interpolate_times(edge_turns) * fs + 0.5, 0, recording.sample_count)
    cumulative_energy = np.cumsum(np.pad(power, ((0, 0), (1, 0))), axis=1, dtype=float)
    edge_energy = [np.interp(edges, np.arange(len(row)), row) for row in cumulative_energy]
    step_power = np.diff(edge_energy) / np.maximum(np.diff(edges), 1e-9)
    step_power = np.maximum(step_power.reshape(-1, cycle_count, step_count), 0)
    step_power = np.roll(step_power, -int(tdc_steps), axis=2)
    return CrankAngle(
        recording.channels,
        recording.units,
        make_read_only(np.arange(step_count, dtype=float) * step_deg),
        cycle_count,
        _get_origin(motion) if tdc_deg is None else "tdc",
        (low_hz, min(high_hz, fs / 2)),
        make_read_only(np.sqrt(average_groups(step_power, MAX_CYCLE_ROWS))),
        make_read_only(np.sqrt(step_power.mean(axis=1))),
    )


def average_groups(values: FloatArray, max_count: int) -> FloatArray:
    """Average a 3-D array along axis 1 in at most `max_count` groups of about equal length."""
    count = values.shape[1]
    group_count = min(count, max_count)
    starts = np.arange(group_count) * count // group_count
    return np.add.reduceat(values, starts, axis=1) / np.diff(starts, append=count)[:, np.newaxis]


def _count_cycles(recording: Recording, motion: ShaftMotion, cycle_revs: int) -> int:
    if cycle_revs not in range(1, MAX_CYCLE_REVS + 1):
        raise UsageError(CYCLE_REVS_INVALID(maximum=MAX_CYCLE_REVS, cycle_revs=cycle_revs))
    if motion.revolution_count < 2 * cycle_revs:
        raise SignalError(
            TOO_FEW_CYCLES(
                name=recording.name, revolution_count=motion.revolution_count, cycle_revs=cycle_revs
            )
        )
    return motion.revolution_count // cycle_revs


def _get_origin(motion: ShaftMotion) -> AngleOrigin:
    return "keyphasor" if motion.has_phase_reference else "arbitrary"
