"""Order tracking: analysis of a recording against shaft angle."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.dsp.angular import choose_samples_per_rev, resample_angular
from shaftwise.dsp.phasors import compute_phasors
from shaftwise.dsp.spectrum import Spectrum, compute_amplitude_spectrum, compute_spectrogram
from shaftwise.recording import Recording
from shaftwise.results import Result, Row
from shaftwise.rotor.cascades import Cascade, compute_cascade
from shaftwise.rotor.conventions import compute_lag_deg, get_max_order, validate_orders
from shaftwise.rotor.cycles import (
    CrankAngle,
    SynchronousAverage,
    average_groups,
    compute_crank_angle_levels,
    compute_synchronous_average,
)
from shaftwise.rotor.run_up import RunUp, track_orders
from shaftwise.rotor.runout import subtract_runout
from shaftwise.speed.result import ShaftSpeed
from shaftwise.speed.shaft_speed import shaft_speed
from shaftwise.units import get_amplitude_convention

DEFAULT_MAX_ORDER = 50.0
BINS_PER_ORDER = 64
# A frame of the order map is this fraction of the run, within this range of revolutions.
MAP_FRAME_FRACTION, MAP_FRAME_REVS, MAX_MAP_FRAMES = 0.05, (4, 16), 200
MIN_LISTED_RATIO, MAX_LISTED_COUNT = 0.02, 10
HARMONIC_TOLERANCE_BINS = 0.5


class OrderMap(NamedTuple):
    """Order spectra through a recording, as peak amplitudes of shape (channels, frames, bins)."""

    times_s: FloatArray
    rpm: FloatArray
    spectra: Spectrum


@dataclass(frozen=True, eq=False, repr=False)
class Orders(Result):
    """A recording resampled to equal steps of shaft angle.

    Attributes:
        recording: The input, without its slow-roll runout if `is_compensated`.
        speed: The shaft speed.
        max_order: The highest order that `revolutions` represents.
        revolutions: The samples, of shape (channels, revolution_count, samples_per_rev).
        is_compensated: Whether slow-roll runout has been subtracted.
    """

    recording: Recording
    speed: ShaftSpeed
    max_order: float
    revolutions: FloatArray
    is_compensated: bool

    _plot_function: ClassVar[str] = "orders.plot_order_spectrum"

    def __repr__(self) -> str:
        return f"<Orders of {', '.join(self.recording.channels)} at {self.speed.words}>"

    @cached_property
    def spectrum(self) -> Spectrum:
        """Each channel's peak amplitudes against order, power-averaged over the recording."""
        spectrum = compute_amplitude_spectrum(
            self._samples, fs=self.revolutions.shape[2], resolution_hz=1 / BINS_PER_ORDER
        )
        return Spectrum(spectrum.amplitudes[:, : self._count_bins(spectrum.step)], spectrum.step)

    @cached_property
    def map(self) -> OrderMap:
        """The order spectrum against time and speed."""
        _, revolution_count, samples_per_rev = self.revolutions.shape
        frame_revs = int(np.clip(MAP_FRAME_FRACTION * revolution_count, *MAP_FRAME_REVS))
        hop_revs = min(frame_revs, revolution_count) // 2
        hop = hop_revs * samples_per_rev
        spectra = compute_spectrogram(
            self._samples, fs=samples_per_rev, frame_length=2 * hop, hop=hop
        )
        power = np.square(spectra.amplitudes[..., : self._count_bins(spectra.step)])
        centers = hop_revs * np.arange(1, power.shape[1] + 1)
        boundaries_s = self.speed.motion.revolution_boundaries_s
        durations_s = boundaries_s[centers + hop_revs] - boundaries_s[centers - hop_revs]
        coordinates = np.stack([boundaries_s[centers], 120 * hop_revs / durations_s], axis=1)
        times_s, rpm = average_groups(coordinates[np.newaxis], MAX_MAP_FRAMES)[0].T
        amplitudes = np.sqrt(average_groups(power, MAX_MAP_FRAMES))
        return OrderMap(times_s, rpm, Spectrum(make_read_only(amplitudes), spectra.step))

    @cached_property
    def cascade(self) -> Cascade:
        """Each channel's spectrum in Hz at a series of instants through the recording."""
        return compute_cascade(self.recording, self.speed.motion)

    def average(self, cycle_revs: int = 1) -> SynchronousAverage:
        """Compute the synchronous average over `cycle_revs` revolutions: 2 for a four-stroke."""
        return compute_synchronous_average(
            self.recording, self.speed.motion, self.revolutions, cycle_revs
        )

    def crank(
        self,
        cycle_revs: int = 1,
        *,
        tdc_deg: float | None = None,
        band_hz: tuple[float, float] | None = None,
    ) -> CrankAngle:
        """Compute the band-limited RMS against crank angle, for a reciprocating machine.

        Args:
            cycle_revs: 1 for a compressor or a two-stroke engine, and 2 for a four-stroke.
            tdc_deg: The angle of top dead centre after the keyphasor mark.
            band_hz: The pass band. The default is everything above order 10.
        """
        return compute_crank_angle_levels(
            self.recording,
            self.speed.motion,
            cycle_revs=cycle_revs,
            tdc_deg=tdc_deg,
            band_hz=band_hz,
        )

    def run_up(self, orders: Iterable[float] = (1,)) -> RunUp:
        """Track the amplitude and phase of some orders against speed, for Bode and polar plots."""
        requested = validate_orders(orders, name=self.recording.name, max_order=self.max_order)
        return track_orders(self.recording, self.speed, self.revolutions, requested)

    def rows(self) -> list[Row]:
        """Return the largest lines of each channel, sorted by order."""
        return [row for index in range(len(self.revolutions)) for row in self.list_lines(index)]

    def list_lines(self, channel_index: int) -> list[Row]:
        """Return the largest lines of one channel, sorted by order."""
        step, unit = self.spectrum.step, self.recording.units[channel_index]
        peaks = Spectrum(self.spectrum.amplitudes[channel_index], step).find_peaks()
        # The first two bins contain the drift of a probe's gap.
        is_listed = peaks.frequencies >= 2 * step
        min_amplitude = MIN_LISTED_RATIO * peaks.amplitudes[is_listed].max(initial=0)
        is_listed &= peaks.amplitudes >= min_amplitude
        orders, amplitudes = (column[is_listed][:MAX_LISTED_COUNT] for column in peaks[:2])
        is_harmonic = abs(orders - np.rint(orders)) < HARMONIC_TOLERANCE_BINS * step
        orders = np.where(is_harmonic, np.rint(orders), orders)
        phasors = compute_phasors(
            self._samples[channel_index], fs=self.revolutions.shape[2], frequencies=orders
        )
        motion, convention = self.speed.motion, get_amplitude_convention(unit)
        is_steady = not self.speed.is_transient
        has_phase = is_steady and motion.has_phase_reference
        return [
            {
                "channel": self.recording.channels[channel_index],
                "order": round(order, 3),
                "frequency_hz": order * motion.rpm / 60 if is_steady else None,
                "amplitude": amplitude * convention.peak_factor,
                "unit": unit,
                "measure": convention.name,
                "lag_deg": round(lag_deg, 1) % 360 if has_phase and order % 1 == 0 else None,
            }
            for order, amplitude, lag_deg in sorted(
                np.transpose([orders, amplitudes, compute_lag_deg(phasors)]).tolist()
            )
        ]

    @property
    def _samples(self) -> FloatArray:
        return self.revolutions.reshape(len(self.revolutions), -1)

    def _count_bins(self, step: float) -> int:
        """Return the number of bins up to `max_order`, plus the margin that peak picking needs."""
        return math.floor(self.max_order / step) + 3


def orders(
    recording: Recording,
    *,
    max_order: float | None = None,
    rpm_range: tuple[float, float] | None = None,
    trust_rpm: bool = False,
    slow_roll: Recording | None = None,
) -> Orders:
    """Track the orders of a recording at a steady, drifting or sweeping speed.

    Args:
        recording: The speed comes from its tacho, its refined `rpm`, or the vibration alone.
        max_order: The highest order. The default is 50, or what the sampling rate supports.
        rpm_range: The search range for the speed, if the recording states none.
        trust_rpm: Take the stated speed as exact and constant.
        slow_roll: The same probes and keyphasor at a low speed. Its runout is subtracted.

    Returns:
        The resampled recording. Its arrays are peak values in the recording's units.

    Raises:
        UsageError: An argument is invalid.
        SignalError: The speed is unknown or contradicted, or `max_order` is too high.

    >>> angle = 2 * np.pi * 24.6 * np.arange(4000) / 1000
    >>> result = orders(Recording(np.cos(angle) + 0.5 * np.cos(3 * angle), fs=1000, rpm=1500))
    >>> round(result.speed.rpm), [(r["order"], round(r["amplitude"], 2)) for r in result.rows()]
    (1476, [(1.0, 1.0), (3.0, 0.5)])
    """
    speed = shaft_speed(recording, rpm_range=rpm_range, trust_rpm=trust_rpm)
    if slow_roll is not None:
        recording = subtract_runout(recording, slow_roll, speed)
    usable_order = get_max_order(recording.fs, speed.motion.rpm)
    requested = min(DEFAULT_MAX_ORDER, usable_order) if max_order is None else max_order
    (max_order,) = validate_orders([requested], name=recording.name, max_order=usable_order)
    revolutions = resample_angular(
        recording.samples,
        fs=recording.fs,
        motion=speed.motion,
        samples_per_rev=choose_samples_per_rev(max_order),
    )
    return Orders(recording, speed, max_order, make_read_only(revolutions), slow_roll is not None)
