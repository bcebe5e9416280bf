"""Preparation of a channel for embedding: repaired, of unit variance and at constant speed."""

from dataclasses import dataclass, replace

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.dsp.angular import resample_to_mean_speed
from shaftwise.dsp.outliers import remove_outliers_and_steps
from shaftwise.dsp.rate import resample_signal
from shaftwise.errors import SignalError, warn
from shaftwise.recording import Recording
from shaftwise.speed.resolution import resolve_speed
from shaftwise.speed.result import ShaftSpeed, check_sampling
from shaftwise.speed.shaft_speed import MIN_SAMPLES_PER_REV

MAX_LISTED_TIMES = 5
MAX_EMBEDDED_VARIATION = 0.1
"""A smaller variation of speed stays within a pair's band, and denoises better against time."""

ONLY_ARTEFACTS = Message(
    "only_artefacts", "{name} is flat apart from outliers or steps. Check the sensor."
)
OUTLIERS_REMOVED = Message(
    "outliers_removed", "Isolated outliers at {times_s:.4g} s were moved to the residual."
)
OFFSET_STEPS_REMOVED = Message(
    "offset_steps_removed", "DC offset steps at {times_s:.4g} s were removed before embedding."
)
PORTRAIT_BY_ANGLE = Message(
    "portrait_by_angle",
    "The speed varies from {low_rpm:.0f} to {high_rpm:.0f} rpm, so the portrait follows the shaft "
    "angle. Its frequencies are those at the mean speed, {rpm:.0f} rpm.",
)


@dataclass(frozen=True, eq=False)
class PreparedSignal:
    """A signal of unit variance, and the transformation back to the recording.

    Attributes:
        samples: The signal.
        fs: Its sampling rate in Hz.
        rpm: The reference speed of its orders, if one is established.
        scale: The standard deviation by which it was divided.
        offset: The DC offset that was subtracted from each recorded sample.
        diagnostics: What was repaired or assumed.
        source_indices: If it was resampled by angle, the fractional index in it of each recorded
            sample, or NaN outside the whole revolutions.
    """

    samples: FloatArray
    fs: float
    rpm: float | None
    scale: float
    offset: FloatArray
    diagnostics: tuple[Diagnostic, ...]
    source_indices: FloatArray | None = None

    def restore_signal(
        self, decimated: FloatArray, decimation: int, recorded: FloatArray
    ) -> FloatArray:
        """Convert a decimated signal to the unit and the sample times of `recorded`."""
        padded = np.pad(decimated, (0, 2), mode="reflect", reflect_type="odd")
        restored = self.scale * resample_signal(padded, 1, decimation)[: len(self.samples)]
        if self.source_indices is None:
            return self.offset + restored
        from scipy.interpolate import CubicSpline

        interpolated = CubicSpline(np.arange(len(restored)), restored)(self.source_indices)
        return np.where(np.isnan(self.source_indices), recorded, self.offset + interpolated)


def preprocess_channel(recording: Recording) -> PreparedSignal:
    """Prepare a recording of one channel.

    Raises:
        SignalError: The channel holds only artefacts, its tacho has no pulses, or its rate is too
            low for its speed.
    """
    repaired = remove_outliers_and_steps(recording.samples[0])
    scale = float(repaired.samples.std())
    if not scale > 1e-12 * np.abs(repaired.offset).max():
        raise SignalError(ONLY_ARTEFACTS(name=recording.name))
    diagnostics = tuple(
        message(times_s=[int(index) / recording.fs for index in indices[:MAX_LISTED_TIMES]])
        for message, indices in (
            (OUTLIERS_REMOVED, repaired.outlier_indices),
            (OFFSET_STEPS_REMOVED, repaired.step_indices),
        )
        if len(indices)
    )
    samples = repaired.samples / scale
    prepared = PreparedSignal(samples, recording.fs, None, scale, repaired.offset, diagnostics)
    if recording.rpm is None and recording.tacho is None:
        return prepared
    speed = resolve_speed(recording.replace(samples=samples, copy=False))
    if diagnostic := check_sampling(
        recording, speed.motion, min_revolutions=0, min_samples_per_rev=MIN_SAMPLES_PER_REV
    ):
        raise SignalError(diagnostic)
    if not speed.is_usable:
        warn(speed.diagnostics[0])
        return prepared
    return (
        _resample_by_angle(prepared, speed)
        if speed.variation > MAX_EMBEDDED_VARIATION
        else replace(prepared, rpm=speed.rpm)
    )


def _resample_by_angle(prepared: PreparedSignal, speed: ShaftSpeed) -> PreparedSignal:
    motion, profile = speed.motion, speed.rpm_profile
    samples, fs = resample_to_mean_speed(prepared.samples, fs=prepared.fs, motion=motion)
    indices = np.arange(len(samples))
    resampled_times_s = motion.interpolate_times(indices * motion.rpm / 60 / fs)
    recorded_times_s = np.arange(len(prepared.samples)) / prepared.fs
    diagnostic = PORTRAIT_BY_ANGLE(
        low_rpm=float(profile.min()), high_rpm=float(profile.max()), rpm=motion.rpm
    )
    return replace(
        prepared,
        samples=samples,
        fs=fs,
        rpm=motion.rpm,
        diagnostics=(*prepared.diagnostics, diagnostic),
        source_indices=np.interp(recorded_times_s, resampled_times_s, indices, np.nan, np.nan),
    )
