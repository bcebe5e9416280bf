"""Orders and the overall level against speed, with the resonances and instabilities among them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shaftwise.arrays import ComplexArray, FloatArray, make_read_only
from shaftwise.diagnostics import Message
from shaftwise.dsp.phasors import compute_order_phasors
from shaftwise.errors import SignalError
from shaftwise.recording import Recording
from shaftwise.results import Result, Row
from shaftwise.rotor.conventions import compute_lag_deg, get_max_order
from shaftwise.rotor.instability import Instability, detect_instability
from shaftwise.rotor.resonances import FixedTone, Resonance, find_response_peaks
from shaftwise.speed.result import ShaftSpeed
from shaftwise.units import PEAK_TO_PEAK, RMS, get_amplitude_convention

# A frame is this fraction of the run, within this range. Longer frames flatten a resonance.
FRAME_FRACTION, FRAME_REVS = 0.01, (4, 16)
MAX_POINTS = 1000
# A resonance of 2x is reported from this fraction of the channel's largest 1x.
MIN_2X_RESONANCE_RATIO = 0.05

TOO_SHORT_TO_TRACK = Message(
    "too_short_to_track",
    "{name} contains {revolution_count} revolutions, but tracking an order needs {minimum}. "
    "Record for longer.",
)


@dataclass(frozen=True, eq=False)
class RunUp(Result):
    """The amplitude and phase of some orders while the speed changes.

    Attributes:
        channels: The channel names.
        units: The unit of each channel.
        orders: The requested orders.
        times_s: The time of each point.
        rpm: The speed at each point.
        vectors: Peak phasors, of shape (channels, points, orders). NaN where an order exceeds
            the Nyquist frequency.
        vectors_2x: Those of 2x, of shape (channels, points), whether or not it was requested.
        overall: The unfiltered level, of shape (channels, points): peak-to-peak for displacement,
            RMS for velocity, and otherwise peak.
        has_phase_reference: Whether a keyphasor gives the phase lags an origin.
        peaks: The resonances of 1x and 2x and the fixed tones that 1x crosses, by channel and
            order, largest first. Empty if the speed is steady or uncertain.
        instabilities: For each channel, a subsynchronous component that appears with speed.
    """

    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    orders: tuple[float, ...]
    times_s: FloatArray
    rpm: FloatArray
    vectors: ComplexArray
    vectors_2x: ComplexArray
    overall: FloatArray
    has_phase_reference: bool
    peaks: tuple[Resonance | FixedTone, ...]
    instabilities: tuple[Instability, ...]

    _plot_function: ClassVar[str] = "run_up.plot_bode"

    @property
    def criticals(self) -> list[Resonance]:
        """The resonances that 1x passes completely through."""
        return [peak for peak in self.peaks if isinstance(peak, Resonance) and peak.order == 1]

    @property
    def resonances_2x(self) -> list[Resonance]:
        """The resonances that 2x passes completely through, at half their critical speed."""
        return [peak for peak in self.peaks if isinstance(peak, Resonance) and peak.order == 2]

    @property
    def tones(self) -> list[FixedTone]:
        """The peaks of 1x that are fixed tones."""
        return [peak for peak in self.peaks if isinstance(peak, FixedTone)]

    def mask_fixed_tones(self, channel_index: int) -> ComplexArray:
        """Return a channel's vectors, (points, orders), with NaN where a tone leaks into 1x."""
        vectors = self.vectors[channel_index].copy()
        for tone in self.tones:
            if tone.channel == self.channels[channel_index] and 1 in self.orders:
                is_masked = abs(self.rpm - tone.rpm) < tone.half_width_rpm
                vectors[is_masked, self.orders.index(1)] = np.nan
        return vectors

    def rows(self) -> list[Row]:
        """Return a row for each channel, order and point."""
        return [
            {
                "channel": channel,
                "order": order,
                "time_s": time_s,
                "rpm": rpm,
                "amplitude": amplitude * convention.peak_factor,
                "unit": unit,
                "measure": convention.name,
                "lag_deg": lag_deg if self.has_phase_reference and order % 1 == 0 else None,
                "overall": level,
            }
            for channel, unit, vectors, overall in zip(
                self.channels, self.units, self.vectors, self.overall, strict=True
            )
            for convention in [get_amplitude_convention(unit)]
            for order, vector in zip(self.orders, vectors.T, strict=True)
            for time_s, rpm, amplitude, lag_deg, level in np.transpose(
                [self.times_s, self.rpm, abs(vector), compute_lag_deg(vector), overall]
            ).tolist()
            if not math.isnan(amplitude)
        ]


def track_orders(
    recording: Recording, speed: ShaftSpeed, revolutions: FloatArray, orders: list[float]
) -> RunUp:
    """Track orders through samples of shape (channels, revolution_count, samples_per_rev).

    Raises:
        SignalError: The recording is shorter than one frame.
    """
    motion = speed.motion
    if motion.revolution_count < FRAME_REVS[0]:
        raise SignalError(
            TOO_SHORT_TO_TRACK(
                name=recording.name, revolution_count=motion.revolution_count, minimum=FRAME_REVS[0]
            )
        )
    frame_revs = int(np.clip(2 * round(FRAME_FRACTION * motion.revolution_count / 2), *FRAME_REVS))
    tracked_orders = np.array([*orders, 1, 2], dtype=float)
    vectors = compute_order_phasors(revolutions, tracked_orders, frame_revs=frame_revs)
    boundaries_s = motion.revolution_boundaries_s
    rpm = 60 * frame_revs / (boundaries_s[frame_revs:] - boundaries_s[: vectors.shape[1]])
    peaks: list[Resonance | FixedTone] = []
    instabilities: list[Instability] = []
    if speed.is_transient and speed.is_measured:
        for index, channel in enumerate(recording.channels):
            peaks += _find_peaks(channel, vectors[index, :, -2:], rpm, frame_revs, speed)
            if instability := detect_instability(channel, revolutions[index], motion):
                instabilities.append(instability)
    points = slice(None, None, math.ceil(len(rpm) / MAX_POINTS))
    is_usable = tracked_orders <= get_max_order(recording.fs, 1) / rpm[points, np.newaxis]
    vectors = make_read_only(np.where(is_usable, vectors[:, points], np.nan))
    overall = [
        _compute_overall_level(samples, unit, frame_revs)[points]
        for samples, unit in zip(revolutions, recording.units, strict=True)
    ]
    return RunUp(
        channels=recording.channels,
        units=recording.units,
        orders=tuple(orders),
        times_s=make_read_only(boundaries_s[frame_revs // 2 :][: len(rpm)][points]),
        rpm=make_read_only(rpm[points]),
        vectors=vectors[..., :-2],
        vectors_2x=vectors[..., -1],
        overall=make_read_only(np.array(overall)),
        has_phase_reference=motion.has_phase_reference,
        peaks=tuple(peaks),
        instabilities=tuple(instabilities),
    )


def _find_peaks(
    channel: str, vectors: ComplexArray, rpm: FloatArray, frame_revs: int, speed: ShaftSpeed
) -> Iterator[Resonance | FixedTone]:
    """Yield the peaks of one channel's 1x and 2x vectors, of shape (frames, 2)."""
    peaks_1x, peaks_2x = (
        list(
            find_response_peaks(
                channel,
                vectors[:, order - 1],
                rpm,
                order=order,
                frame_revs=frame_revs,
                has_phase=speed.status == "tacho",
            )
        )
        for order in (1, 2)
    )
    criticals = [peak for peak in peaks_1x if isinstance(peak, Resonance)]
    min_peak = MIN_2X_RESONANCE_RATIO * abs(vectors[:, 0]).max()
    # A peak of 2x at a critical speed is harmonic distortion of the large 1x, not a second mode.
    resonances_2x = [
        peak
        for peak in peaks_2x
        if isinstance(peak, Resonance)
        and peak.peak >= min_peak
        and all(abs(peak.rpm / c.rpm - 1) > 0.5 / c.amplification for c in criticals)
    ]
    for peak in (*peaks_1x, *resonances_2x):
        keeps_lag = isinstance(peak, FixedTone) or speed.motion.has_phase_reference
        yield peak if keeps_lag else peak._replace(lag_deg=None)  # type: ignore[call-arg]


def _compute_overall_level(
    revolutions: FloatArray, unit: str | None, frame_revs: int
) -> FloatArray:
    """Return the unfiltered level of each frame, in the amplitude convention of `unit`."""

    def frame(values: FloatArray) -> FloatArray:
        return sliding_window_view(values, frame_revs)

    convention, means = get_amplitude_convention(unit), frame(revolutions.mean(axis=1, dtype=float))
    if convention == RMS:
        return np.sqrt(frame(revolutions.var(axis=1, dtype=float)).mean(axis=1) + means.var(axis=1))
    maxima, minima = frame(revolutions.max(axis=1)).max(1), frame(revolutions.min(axis=1)).min(1)
    if convention == PEAK_TO_PEAK:
        return maxima - minima
    return np.maximum(maxima - means.mean(axis=1), means.mean(axis=1) - minima)
