"""The order spectrum up to 12x in the quantity that the rotor rules evaluate.

That is displacement at the shaft and velocity on the casing, so acceleration is integrated. A
signal of unknown unit is taken for acceleration if high frequencies dominate it or the bearing is
a rolling one, and otherwise used as recorded.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray
from shaftwise.dsp.peaks import Peaks, estimate_noise_floor
from shaftwise.dsp.spectrum import Spectrum
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.integration import get_conversion_gain
from shaftwise.machine.zones import get_casing_band_hz
from shaftwise.units import get_conversion_factor, get_quantity

type Sensor = Literal["probe", "casing", "as_recorded", "unscaled"]
"""How a channel is read. "unscaled" is acceleration of unknown unit."""

MIN_ORDER, MAX_HARMONIC = 0.1, 12
MAX_ORDER = MAX_HARMONIC + 0.5
# Integration amplifies an accelerometer's noise below the casing band, or below this order.
MAX_HIGH_PASS_ORDER = 0.3
# Displacement and velocity have at least this fraction of their RMS below `MAX_ORDER`.
MIN_LOW_ORDER_FRACTION = 0.9
# The half-width of a Hann main lobe, and the least half-width that 1x is given in orders.
LOBE_BINS, MIN_LOBE_ORDERS = 2, 0.03
# A line that is locked to the shaft keeps its order to within the sum of these.
LOCK_TOLERANCE_BINS, LOCK_TOLERANCE_FRACTION = 0.12, 0.002
# A line exceeds the spectrum just outside its main lobe by this factor, unlike a noise peak.
MIN_PROMINENCE, FLANK_OFFSET_BINS, MIN_LINE_BIN = 3.5, 3.5, 4.5

SENSORS: dict[str | None, Sensor] = {
    "displacement": "probe",
    "velocity": "casing",
    "acceleration": "casing",
}
SENSOR_UNITS: dict[Sensor, str] = {"probe": "um", "casing": "mm/s"}


@dataclass(frozen=True, eq=False)
class ShaftVibration:
    """The low orders of one channel, or of two probes at one bearing.

    Attributes:
        channels: One channel's name, or two.
        sensor: How the channels are read.
        recorded_units: The unit of each channel's samples.
        shaft_hz: The frequency of order 1.
        spectrum: The root of the channels' mean power against order, as peak amplitudes in
            `unit`. Non-synchronous lines that the machine explains are replaced by the noise floor.
        passing_orders: The integer orders of vane pass and gear mesh.
    """

    channels: tuple[str, ...]
    sensor: Sensor
    recorded_units: tuple[str | None, ...]
    shaft_hz: float
    spectrum: Spectrum
    passing_orders: tuple[int, ...]

    @property
    def unit(self) -> str | None:
        """The unit of `spectrum`, if it is known."""
        return SENSOR_UNITS.get(self.sensor)

    @property
    def is_casing(self) -> bool:
        """Whether this is a casing's velocity, and not the shaft's displacement."""
        return self.sensor in ("casing", "unscaled")

    @property
    def min_order(self) -> float:
        """The lowest order that the mean and its drift do not leak into."""
        return max(MIN_ORDER, LOBE_BINS * self.spectrum.step)

    @property
    def lobe_width(self) -> float:
        """The half-width of a line, in orders."""
        return max(LOBE_BINS * self.spectrum.step, MIN_LOBE_ORDERS)

    @cached_property
    def rms(self) -> float:
        """The RMS from `min_order` to `MAX_ORDER`."""
        return float(self.spectrum.compute_rms(self.min_order, MAX_ORDER))

    @cached_property
    def rotor_rms(self) -> float:
        """The RMS of everything up to 1x, and of the harmonics other than `passing_orders`."""
        orders = self.spectrum.frequencies
        harmonics = np.rint(orders)
        is_included = (orders < 1) | (abs(orders - harmonics) <= self.lobe_width)
        for order in self.passing_orders:
            is_included &= (harmonics % order > 0) | (orders < 1)
        included = Spectrum(self.spectrum.amplitudes * is_included, self.spectrum.step)
        return float(included.compute_rms(self.min_order, MAX_ORDER))

    @cached_property
    def rms_1x(self) -> float:
        """The RMS of 1x."""
        return self.compute_line_rms(1)

    @cached_property
    def lines(self) -> Peaks:
        """The peaks of `spectrum`, largest first."""
        return self.spectrum.find_peaks()

    @cached_property
    def order_1x(self) -> float | None:
        """The order of the 1x line, which is 1 but for the speed's error. None without a line."""
        is_near = abs(self.lines.frequencies - 1) <= max(0.3 * self.spectrum.step, 0.008)
        return float(self.lines.frequencies[is_near][0]) if is_near.any() else None

    def compute_gains(self, orders: FloatArray) -> FloatArray:
        """Return the factors from recorded amplitudes to `unit`, of shape (channels, orders)."""
        return _compute_gains(self.sensor, self.recorded_units, orders, self.shaft_hz)

    def compute_line_rms(self, order: float) -> float:
        """Return the RMS within the main lobe of a line."""
        return float(self.spectrum.compute_rms(order - self.lobe_width, order + self.lobe_width))

    def is_locked(self, measured_orders: FloatArray | float, order: float) -> BoolArray:
        """Test whether lines lie at exactly `order` times the shaft frequency."""
        tolerance = LOCK_TOLERANCE_BINS * self.spectrum.step + LOCK_TOLERANCE_FRACTION * order
        return np.abs(np.asarray(measured_orders) - order * (self.order_1x or 1)) <= tolerance

    def get_locked_amplitude(self, order: float) -> float:
        """Return the peak amplitude of a line at exactly `order`, or 0 if there is none."""
        is_match = self.is_locked(self.lines.frequencies, order)
        amplitude = float(self.lines.amplitudes[is_match].max(initial=0))
        return amplitude if amplitude and self.is_prominent(order, amplitude) else 0.0

    def is_prominent(self, order: float, amplitude: float) -> bool:
        """Test whether a peak exceeds both its flanks, unlike one on a slope or a hump."""
        if (center := order / self.spectrum.step) < MIN_LINE_BIN:
            return False
        starts = (math.ceil(center + side * FLANK_OFFSET_BINS - 1.5) for side in (-1, 1))
        flanks = (sorted(self.spectrum.amplitudes[start : start + 3].tolist()) for start in starts)
        return all(
            amplitude >= MIN_PROMINENCE * flank[len(flank) // 2] for flank in flanks if flank
        )


@cached_feature
def compute_shaft_vibrations(features: FeatureSet) -> tuple[ShaftVibration, ...]:
    """Compute the low orders of a pair of displacement probes, and of each other channel.

    Returns:
        Nothing if the speed is not established. Pressure and force channels are left out.
    """
    sensors = _identify_sensors(features)
    return tuple(
        compute_shaft_vibration(features, channels, sensors[channels[0]])
        for channels in _group_channels(features, sensors)
    )


@cached_feature
def compute_shaft_vibration(
    features: FeatureSet, channels: tuple[str, ...], sensor: Sensor
) -> ShaftVibration:
    """Compute the low orders of one channel or two. `features` must have a shaft speed."""
    spectra, shaft_hz = features.order_spectrum, features.shaft_hz
    assert spectra is not None
    assert shaft_hz is not None
    indices = [features.recording.channels.index(channel) for channel in channels]
    units = tuple(features.units[channel] for channel in channels)
    amplitudes = spectra.amplitudes[indices, : math.ceil(MAX_ORDER / spectra.step) + 1]
    orders = spectra.step * np.arange(amplitudes.shape[1])
    power = np.square(amplitudes * _compute_gains(sensor, units, orders, shaft_hz))
    spectrum = Spectrum(np.sqrt(power.mean(axis=0)), spectra.step)
    _mask_explained_lines(features, spectrum, shaft_hz)
    passing_orders = features.machine.passing_orders
    return ShaftVibration(channels, sensor, units, shaft_hz, spectrum, passing_orders)


def _identify_sensors(features: FeatureSet) -> dict[str, Sensor]:
    """Return how each channel is read. All channels of unknown unit are taken to be alike."""
    if (spectra := features.order_spectrum) is None:
        return {}
    machine, units = features.machine, features.recording.units
    quantities = [get_quantity(unit) for unit in units]
    is_unknown = [quantity in (None, "voltage") for quantity in quantities]
    unknown_sensor: Sensor = "as_recorded"
    if any(is_unknown) and not machine.probes:
        is_smooth = (
            spectra.compute_rms(0, MAX_ORDER) >= MIN_LOW_ORDER_FRACTION * spectra.compute_rms()
        )
        if machine.bearing_type == "rolling" or not is_smooth[is_unknown].all():
            unknown_sensor = "unscaled"
    return {
        channel: SENSORS.get(quantity, unknown_sensor)
        for channel, quantity in zip(features.recording.channels, quantities, strict=True)
        if quantity not in ("pressure", "force")
    }


def _group_channels(features: FeatureSet, sensors: dict[str, Sensor]) -> list[tuple[str, ...]]:
    """Return exactly two simultaneously sampled probes as a pair, and other channels singly."""
    recording = features.recording
    probes = [channel for channel, sensor in sensors.items() if sensor == "probe"]
    if not probes and features.machine.probes:
        probes = [channel for channel, sensor in sensors.items() if sensor == "as_recorded"]
    starts_s = {recording.starts_s[recording.channels.index(channel)] for channel in probes}
    kinds = {get_quantity(features.units[channel]) for channel in probes}
    pairs = [tuple(probes)] if len(probes) == 2 and len(starts_s) == len(kinds) == 1 else []
    return pairs + [(channel,) for channel in sensors if not (pairs and channel in probes)]


def _compute_gains(
    sensor: Sensor, units: tuple[str | None, ...], orders: FloatArray, shaft_hz: float
) -> FloatArray:
    if sensor != "unscaled" and get_quantity(units[0]) != "acceleration":
        target = SENSOR_UNITS.get(sensor, units[0])
        factors = [
            get_conversion_factor(unit, target) if target and unit and get_quantity(unit) else 1.0
            for unit in units
        ]
        return np.outer(factors, np.ones(len(orders)))
    gains = get_conversion_gain(units[0], "mm/s", orders * shaft_hz)
    if gains is None:
        gains = 1 / np.maximum(orders, MIN_ORDER)
    min_order = min(get_casing_band_hz(60 * shaft_hz)[0] / shaft_hz, MAX_HIGH_PASS_ORDER)
    return (gains * (orders >= min_order))[np.newaxis]


def _mask_explained_lines(features: FeatureSet, spectrum: Spectrum, shaft_hz: float) -> None:
    """Lower the bins of other shafts, belts and the supply to the noise floor, in place."""
    lines = features.machine.get_explained_lines(60 * shaft_hz, max_hz=MAX_ORDER * shaft_hz)
    if not (lines := tuple(line for line in lines if not line.is_synchronous)):
        return
    orders, lobe = spectrum.frequencies, (LOBE_BINS + 0.5) * spectrum.step
    centers, tolerances = np.transpose([(line.order, line.tolerance) for line in lines])
    half_widths = lobe + centers * (tolerances + min(features.speed.tolerance, 0.005))
    is_masked = (abs(orders[:, np.newaxis] - centers) <= half_widths).any(axis=1)
    # Harmonics are measured coherently with 1x, which separates them from their neighbours.
    is_masked &= abs(orders - np.maximum(np.rint(orders), 1)) > lobe
    floor = estimate_noise_floor(spectrum.amplitudes)
    np.minimum(spectrum.amplitudes, floor, out=spectrum.amplitudes, where=is_masked)
