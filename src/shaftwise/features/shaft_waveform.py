"""Features of the low orders that need phase: harmonics, ellipses, direction and impacts."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, ComplexArray, FloatArray
from shaftwise.dsp.angular import choose_samples_per_rev, resample_angular
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.dsp.phasors import compute_order_phasors
from shaftwise.dsp.windows import taper_edges
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.shaft import MAX_HARMONIC, MAX_ORDER, MIN_ORDER, ShaftVibration
from shaftwise.machine.probes import ProbePair, compute_projection_matrix
from shaftwise.rotor.conventions import get_max_order

SAMPLES_PER_REV = choose_samples_per_rev(MAX_ORDER)
HARMONICS = np.arange(1.0, MAX_HARMONIC + 1)
# Short frames follow a drifting speed. In four revolutions the half-orders fall on a null.
FRAME_REVS = 4
MIN_HARMONIC_STANDARD_ERRORS = 2.0
# An order from 3x up that exceeds all but its own multiples by this factor is vane pass. A line
# beside it with less than this fraction of its amplitude is its sideband.
MIN_PASSING_CONTRAST, MAX_SIDEBAND_RATIO = 2.5, 0.5
TAPER_FRACTION = 0.1
# The power of noise exceeds this multiple of its median in one bin of 30,000.
NOISE_GATE = 15.0
# Double differentiation amplifies scratches and noise, so it tapers to zero at this order.
MAX_ACCELERATION_ORDER = 9.0
# The half-width, in orders, of the band that isolates one component.
COMPONENT_HALF_WIDTH = 0.08

# Outside its truncation, a waveform follows a sine to within this fraction of the depth.
MAX_TRUNCATION_MISFIT = 0.025
# A flat top explains the harmonics from 3x up, but for this fraction of their RMS. A lone 3x
# leaves 0.35.
MAX_PLATEAU_MISFIT, PLATEAU_ITERATIONS = 0.25, 3
REVOLUTION_ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)
# The columns are a constant, and the cosine and sine of 1x and of 2x.
LOW_ORDER_BASIS = np.cos(
    np.outer(REVOLUTION_ANGLES, [0, 1, 1, 2, 2]) - np.pi / 2 * np.array([0, 0, 1, 0, 1])
)


class Component(NamedTuple):
    """The motion within a narrow band around one order.

    Attributes:
        roundness: The minor axis of its ellipse divided by the major. None for one channel.
        is_forward: Whether it precesses with the rotation. None without probe angles.
        variation: The standard deviation of its envelope divided by the mean: 0 for a limit cycle,
            and 0.52 for narrow-band noise in one channel.
    """

    roundness: float | None
    is_forward: bool | None
    variation: float


class Distortion(NamedTuple):
    """The motion other than 1x, which a linear rotor with unbalance does not have.

    Attributes:
        skewness: Of its acceleration along the principal direction. Positive if the peaks point
            back towards the mean position, as a stator's push does.
        roundness: Its extent across its principal direction divided by that along it. None for
            one channel.
        tilt_deg: The angle of that direction from the vertical, 0 to 90. None without probe angles.
    """

    skewness: float
    roundness: float | None
    tilt_deg: float | None


@dataclass(frozen=True, eq=False)
class ShaftWaveform:
    """The channels of a `ShaftVibration` at equal steps of shaft angle.

    Attributes:
        vibration: The spectrum of the same channels.
        revolutions: The recorded samples, of shape (channels, revolution_count, samples_per_rev).
        motion: The shaft angle against time.
        max_order: The highest order that the sampling rate supports.
        probes: The geometry of a pair of probes, if it is known.
    """

    vibration: ShaftVibration
    revolutions: FloatArray
    motion: ShaftMotion
    max_order: float
    probes: ProbePair | None

    @cached_property
    def harmonics(self) -> ComplexArray:
        """The peak phasors of 1x to 12x along each axis, of shape (axes, 12).

        Stated vane and mesh orders, and harmonics that are not coherent with 1x, are zero.
        """
        phasors = compute_order_phasors(self.revolutions, HARMONICS, frame_revs=FRAME_REVS)
        phasors = self._convert_to_axes(phasors[:, :: FRAME_REVS // 2].swapaxes(0, 1), HARMONICS)
        if self.vibration.order_1x and not self.motion.has_phase_reference:
            reference = phasors[:, abs(phasors[..., 0]).sum(axis=0).argmax(), :1, np.newaxis]
            phasors *= np.exp(-1j * np.angle(reference) * HARMONICS)
        mean = phasors.mean(axis=0)
        errors = np.sqrt(phasors.var(axis=0).sum(axis=0) / max(len(phasors) - 1, 1))
        is_kept = np.linalg.norm(mean, axis=0) > MIN_HARMONIC_STANDARD_ERRORS * errors
        for order in self.vibration.passing_orders:
            is_kept[order - 1 :: order] = False
        return mean * (is_kept | (HARMONICS == 1))

    @cached_property
    def amplitudes(self) -> FloatArray:
        """The semi-major axis of each harmonic's ellipse, indexed by order."""
        power = np.square(abs(self.harmonics)).sum(axis=0)
        return np.r_[0, np.sqrt((power + abs(np.square(self.harmonics).sum(axis=0))) / 2)]

    @cached_property
    def ratios(self) -> FloatArray:
        """`amplitudes` divided by that of 1x."""
        return self.amplitudes / max(self.amplitudes[1], np.finfo(np.float32).tiny)

    @cached_property
    def is_passing(self) -> BoolArray:
        """Which orders are vane pass or gear mesh, stated or not, or sidebands of them."""
        amplitudes, orders = self.amplitudes, np.arange(MAX_HARMONIC + 1)
        largest = 3 + int(amplitudes[3:].argmax())
        next_largest = amplitudes[(orders > 2) & (orders % largest > 0)].max()
        counts = set(self.vibration.passing_orders)
        if amplitudes[largest] > MIN_PASSING_CONTRAST * next_largest:
            counts.add(largest)
        is_carrier = np.array([any(order % count == 0 for count in counts) for order in orders])
        carriers = [
            self.vibration.compute_line_rms(order) if flag else 0
            for order, flag in enumerate(is_carrier)
        ]
        neighbors = np.sqrt(2) * np.maximum(np.r_[0, carriers[:-1]], np.r_[carriers[1:], 0])
        return is_carrier | ((amplitudes < MAX_SIDEBAND_RATIO * neighbors) & (orders > 2))

    @cached_property
    def runout_fraction(self) -> float | None:
        """The fraction of the power from 3x up that is the same at both probes, but for a delay.

        A mark on the shaft's surface passes one probe after the other. None without probe angles.
        """
        if self.probes is None:
            return None
        angles_deg, rotation = self.probes
        first, second = (compute_projection_matrix(angles_deg) @ self.harmonics)[:, 2:]
        delay_rad = math.radians(angles_deg[1] - angles_deg[0]) * (1 if rotation == "ccw" else -1)
        common = (first + second * np.exp(1j * delay_rad * HARMONICS[2:])) / 2
        total_power = np.square(np.abs([first, second])).sum()
        return float(2 * np.square(abs(common)).sum() / total_power) if total_power else 0.0

    @cached_property
    def truncation(self) -> float:
        """The fraction of its peak that a sine lacks on one side only. 0 if it is no such sine."""
        waveform, basis = self._mean_revolution, LOW_ORDER_BASIS[:, :3]
        for side, max_cosine in itertools.product((1, -1), (0.2, -0.2)):
            is_intact = side * np.cos(REVOLUTION_ANGLES) < max_cosine
            coefficients = np.linalg.lstsq(basis[is_intact], waveform[is_intact])[0]
            deficit = side * (basis @ coefficients - waveform)
            if deficit[is_intact].std() < MAX_TRUNCATION_MISFIT * deficit.max():
                return float(deficit.max() / np.hypot(*coefficients[1:]))
        return self.plateau_depth

    @cached_property
    def plateau_depth(self) -> float:
        """The fraction of its peak that a sum of 1x and 2x lacks above a flat top, or else 0."""
        return max(_fit_plateau(side * self._mean_revolution) for side in (1, -1))

    @cached_property
    def distortion(self) -> Distortion:
        """The shape of the motion other than 1x."""
        from scipy import fft

        orders, bins = self._orders, self._bins
        power = np.square(abs(bins)).sum(axis=0)
        noise_power = np.median(power[orders > orders[-1] / 2])
        is_signal = (power > NOISE_GATE * noise_power) & (orders >= MIN_ORDER)
        residual = bins * (is_signal & (abs(orders - 1) > max(4 * orders[1], 0.1)))
        if not residual.any():
            return Distortion(0.0, None, None)
        taper = np.cos(np.pi / 2 * np.minimum(orders / MAX_ACCELERATION_ORDER, 1)) ** 2
        acceleration = -residual * orders**2 * taper
        direction = np.linalg.eigh((acceleration @ acceleration.conj().T).real)[1][:, -1]
        push, position = fft.irfft(direction @ np.array([acceleration, bins * is_signal]))
        push, position = (
            push[self._get_interior(len(push))],
            position[self._get_interior(len(push))],
        )
        skewness = abs(np.mean(push**3)) / max(np.mean(push**2), 1e-30) ** 1.5
        # The fifth power weights the instants of the peaks.
        is_inward = np.dot(push**5, position) < 0
        skewness = float(skewness if is_inward else -skewness)
        if len(bins) == 1:
            return Distortion(skewness, None, None)
        variances, directions = np.linalg.eigh((residual @ residual.conj().T).real)
        right, up = abs(directions[:, -1])
        tilt_deg = math.degrees(math.atan2(right, up)) if self.probes else None
        return Distortion(skewness, math.sqrt(max(variances[0], 0) / variances[1]), tilt_deg)

    def get_series_ratio(self, count: int) -> float:
        """Return the ratio to 1x that `count` of 3x to 10x reach, apart from vane pass."""
        return float(np.sort((self.ratios * ~self.is_passing)[3:11])[-count])

    def measure_component(self, order: float) -> Component:
        """Measure the ellipse and the steadiness of the motion around one order."""
        from scipy import fft

        half_width = max(min(COMPONENT_HALF_WIDTH, order / 2), 2 * self._orders[1])
        band = self._bins[:, abs(self._orders - order) <= half_width]
        envelope = np.linalg.norm(fft.ifft(band, 4 * band.shape[1] + 20), axis=0)
        envelope = envelope[self._get_interior(len(envelope))]
        variation = float(envelope.std() / max(envelope.mean(), 1e-30))
        if len(band) == 1:
            return Component(None, None, variation)
        anticlockwise, clockwise = (
            float(np.linalg.norm(band[0] + sign * 1j * band[1])) for sign in (1, -1)
        )
        roundness = abs(anticlockwise - clockwise) / max(anticlockwise + clockwise, 1e-30)
        if self.probes is None:
            return Component(roundness, None, variation)
        is_forward = (anticlockwise > clockwise) == (self.probes.rotation == "ccw")
        return Component(roundness, is_forward, variation)

    @cached_property
    def _mean_revolution(self) -> FloatArray:
        """The most distorted channel's harmonics at `REVOLUTION_ANGLES` from the peak of 1x."""
        harmonics = self.harmonics
        if self.probes:
            harmonics = compute_projection_matrix(self.probes.angles_deg) @ harmonics
        harmonics = harmonics[np.linalg.norm(harmonics[:, 1:], axis=1).argmax()]
        phases = np.outer(HARMONICS, REVOLUTION_ANGLES - np.angle(harmonics[0]))
        return (harmonics @ np.exp(1j * phases)).real

    @cached_property
    def _orders(self) -> FloatArray:
        revolution_count = self.revolutions.shape[1]
        return np.arange(int(min(MAX_ORDER, self.max_order) * revolution_count)) / revolution_count

    @cached_property
    def _bins(self) -> ComplexArray:
        """The Fourier coefficients of the whole tapered record, of shape (axes, orders)."""
        from scipy import fft

        channel_count, revolution_count, samples_per_rev = self.revolutions.shape
        # The mean and 1x are periodic, so they bypass the taper, which would make them leak.
        periodic = fft.rfft(self.revolutions.mean(axis=1, dtype=float), norm="forward")[:, :2]
        samples = self.revolutions - fft.irfft(periodic, samples_per_rev, norm="forward")[:, None]
        samples = samples.reshape(channel_count, -1)
        taper_edges(samples, round(TAPER_FRACTION * samples.shape[1]))
        bins = fft.rfft(samples, norm="forward")[:, : len(self._orders)]
        bins[:, revolution_count] += periodic[:, 1]
        return self._convert_to_axes(bins, self._orders)

    def _convert_to_axes(self, phasors: ComplexArray, orders: FloatArray) -> ComplexArray:
        """Convert (..., channels, orders) to the vibration's unit, and probes to right and up."""
        phasors = phasors * (self.vibration.compute_gains(orders) * (orders <= self.max_order))
        if self.probes is None:
            return phasors
        return np.linalg.inv(compute_projection_matrix(self.probes.angles_deg)) @ phasors

    @staticmethod
    def _get_interior(length: int) -> slice:
        """Return the part of a transformed signal that the taper does not attenuate."""
        margin = math.ceil(TAPER_FRACTION * length)
        return slice(margin, length - margin)


def _fit_plateau(waveform: FloatArray) -> float:
    """Fit min(1x + 2x, level) to one revolution, and return the depth over 1x if the fit holds."""
    is_flat = waveform > waveform.max() - 0.05 * np.ptp(waveform)
    for _ in range(PLATEAU_ITERATIONS):
        if not 0 < is_flat.mean() < 0.5:
            return 0.0
        level = waveform[is_flat].mean()
        coefficients = np.linalg.lstsq(LOW_ORDER_BASIS[~is_flat], waveform[~is_flat])[0]
        unlimited = LOW_ORDER_BASIS @ coefficients
        is_flat = unlimited > level
    high_orders = waveform - LOW_ORDER_BASIS @ np.linalg.lstsq(LOW_ORDER_BASIS, waveform)[0]
    if (waveform - np.minimum(unlimited, level)).std() >= MAX_PLATEAU_MISFIT * high_orders.std():
        return 0.0
    return float(max(unlimited.max() - level, 0) / np.hypot(*coefficients[1:3]))


@cached_feature
def compute_shaft_waveform(features: FeatureSet, vibration: ShaftVibration) -> ShaftWaveform:
    """Resample the channels of `vibration`. The recording needs at least four revolutions."""
    recording, motion = features.recording, features.speed.motion
    indices = [recording.channels.index(channel) for channel in vibration.channels]
    revolutions = resample_angular(
        recording.samples[indices], fs=recording.fs, motion=motion, samples_per_rev=SAMPLES_PER_REV
    )
    probes = features.machine.probes if len(indices) == 2 else None
    max_order = get_max_order(recording.fs, motion.rpm)
    return ShaftWaveform(vibration, revolutions, motion, max_order, probes)
