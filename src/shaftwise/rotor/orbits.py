"""The orbit of a shaft at one bearing plane, from a pair of probes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.diagnostics import Message
from shaftwise.dsp.angular import PASSBAND_FRACTION, choose_samples_per_rev
from shaftwise.errors import SignalError
from shaftwise.machine.probes import ProbeAngles, ProbePair, compute_projection_matrix
from shaftwise.recording import Channel, Recording
from shaftwise.results import Result, Row
from shaftwise.rotor.bands import filter_band
from shaftwise.rotor.cascades import Cascade, compute_full_spectrum_cascade
from shaftwise.rotor.components import (
    SUBSYNCHRONOUS_LINE_COUNT,
    DetectedLines,
    FullSpectrum,
    compute_circle_spectra,
    detect_lines,
    fit_circles,
)
from shaftwise.rotor.conventions import get_max_order, validate_orders
from shaftwise.rotor.ellipses import Ellipse
from shaftwise.rotor.instability import TRACKING_SAMPLES_PER_REV, Instability, detect_instability
from shaftwise.rotor.paths import ShaftPath
from shaftwise.rotor.preprocessing import Plane, prepare_planes

SAMPLES_PER_REV = 64
# The purified orbit of Qu et al. has this many harmonics. The default filter band spans them.
PURIFIED_HARMONIC_COUNT = 8
DEFAULT_BAND_ORDERS = (0.1, 12.0)
MIN_LISTED_RATIO, MAX_LISTED_COUNT = 0.02, 12
# A requested order selects a line within the wider of these tolerances.
MATCH_TOLERANCE_BINS, MATCH_TOLERANCE_ORDERS = 1.0, 0.01
# The standard error of a semi-axis divided by the median noise amplitude of a single frame.
STANDARD_ERROR_PER_NOISE = 0.65

ORDERS_UNRESOLVED = Message(
    "orders_unresolved",
    "{name}: orders {low:g} and {high:g} cannot be resolved. Request orders at least "
    "{resolution:.2g} from each other and from integers.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Orbit(Plane, Result):
    """A shaft's motion at one plane, seen from the driver. See `Plane` for the attributes."""

    _plot_function: ClassVar[str] = "orbits.plot_orbits"

    def __repr__(self) -> str:
        components = ", ".join(ellipse.name for ellipse in self.holospectrum())
        return f"<Orbit of {' and '.join(self.probes)} at {self.rpm:.5g} rpm: {components}>"

    @property
    def rpm(self) -> float:
        """The mean speed during the orbit."""
        return self.raw.motion.rpm

    @property
    def geometry(self) -> ProbePair:
        """The probe angles and the direction of rotation."""
        return ProbePair(self.probe_angles, self.rotation)

    @property
    def has_phase_reference(self) -> bool:
        """Whether a keyphasor marks the revolutions."""
        return self.raw.motion.has_phase_reference

    @property
    def max_order(self) -> float:
        """The highest order that the sampling rate supports."""
        return get_max_order(self.raw.fs, self.rpm)

    @property
    def band_hz(self) -> tuple[float, float]:
        """The default band of the filtered orbit, which passes 0.2x to 8x."""
        low_hz, high_hz = (order * self.rpm / 60 for order in DEFAULT_BAND_ORDERS)
        return low_hz, min(high_hz, self.raw.fs / 2)

    @property
    def residual_fraction(self) -> float:
        """The fraction of the raw orbit's power that is in none of its components."""
        ellipses = self._ellipses.values()
        fitted_power = sum(ellipse.forward**2 + ellipse.backward**2 for ellipse in ellipses)
        return max(1 - fitted_power / float(np.square(self.raw.xy).sum(axis=0).mean()), 0.0)

    @cached_property
    def full_spectrum(self) -> FullSpectrum:
        """The peak radii of the forward and the backward components, against order."""
        anticlockwise, clockwise = compute_circle_spectra(self._revolutions)
        if self.rotation == "ccw":
            return FullSpectrum(anticlockwise, clockwise)
        return FullSpectrum(clockwise, anticlockwise)

    @cached_property
    def cascade(self) -> Cascade:
        """The full spectrum in Hz at a series of instants through the whole recording."""
        return compute_full_spectrum_cascade(self.full_path, self.probes, self.unit, self.rotation)

    @cached_property
    def instability(self) -> Instability | None:
        """The subsynchronous component that appears during a run-up or coast-down, if any."""
        if not self.speed.is_transient:
            return None
        revolutions = self.full_path.resample_by_angle(TRACKING_SAMPLES_PER_REV)
        readings = np.tensordot(compute_projection_matrix(self.probe_angles), revolutions, 1)
        candidates = (
            detect_instability(channel, reading, self.speed.motion)
            for channel, reading in zip(self.probes, readings, strict=True)
        )
        return max(filter(None, candidates), key=lambda result: result.peak, default=None)

    def filtered(self, band_hz: tuple[float, float] | None = None) -> ShaftPath:
        """Return the orbit after a zero-phase band-pass filter, by default of `self.band_hz`."""
        xy = filter_band(self.raw.xy, fs=self.raw.fs, band_hz=band_hz or self.band_hz)
        return self._create_path(xy)

    def purified(self, orders: Iterable[float] | None = None) -> ShaftPath:
        """Return the orbit reconstructed from some orders.

        The default is eight harmonics and the four largest subsynchronous lines.
        """
        ellipses = self.get_purified_ellipses() if orders is None else self.holospectrum(orders)
        xy = np.zeros(self.raw.xy.shape, dtype=np.float32)
        for ellipse in ellipses:
            xy += ellipse.compute_positions(self.raw.turns * (ellipse.frequency_hz * 60 / self.rpm))
        return self._create_path(xy.astype(float))

    def get_purified_ellipses(self) -> tuple[Ellipse, ...]:
        """Return the components of the default purified orbit."""
        subsynchronous = [order for order in self._lines.orders if order < 1]
        orders = [
            *sorted(subsynchronous[:SUBSYNCHRONOUS_LINE_COUNT]),
            *range(1, PURIFIED_HARMONIC_COUNT + 1),
        ]
        return tuple(self._ellipses[order] for order in orders if order in self._ellipses)

    def holospectrum(self, orders: Iterable[float] | None = None) -> tuple[Ellipse, ...]:
        """Return the ellipse of each component.

        Args:
            orders: The default is 1x and every line above the noise. A non-integer order, such as
                0.43, selects the nearest line.

        Raises:
            UsageError: `orders` is not a list of positive numbers.
            SignalError: An order is too high for the sampling rate, or cannot be resolved.
        """
        if orders is None:
            lines = [self._ellipses[o] for o in self._lines.orders if o in self._ellipses]
            min_major = MIN_LISTED_RATIO * max((line.major for line in lines), default=0)
            listed = [line.order for line in lines if line.major >= min_major][:MAX_LISTED_COUNT]
            return tuple(self._ellipses[order] for order in sorted({1, *listed}))
        requested = self._validate_orders(orders)
        matched = [self._match_line(order) for order in requested]
        is_fitted = set(matched) <= set(self._ellipses)
        ellipses = self._ellipses if is_fitted else self._fit_ellipses(matched)
        return tuple(
            _label_ellipse(ellipses[line], order)
            for order, line in zip(requested, matched, strict=True)
        )

    def rows(self, orders: Iterable[float] | None = None) -> list[Row]:
        """Return the holospectrum as a table. Lengths are peak-to-peak, and phases are lags."""
        return [self._build_row(ellipse) for ellipse in self.holospectrum(orders)]

    def to_dict(self, orders: Iterable[float] | None = None) -> Row:
        """Return the plane's settings, centreline and components as built-in types."""
        components = [
            self._build_row(ellipse)
            | {"major": ellipse.major, "minor": ellipse.minor}
            | {"initial_point": ellipse.initial_point}
            for ellipse in self.holospectrum(orders)
        ]
        return {
            "probes": self.probes,
            "probe_angles_deg": self.probe_angles,
            "unit": self.unit,
            "rpm": self.rpm,
            "compensated": self.is_compensated,
            "largest_radius": self.raw.max_radius,
            "centreline": self.centerline.to_dict() if self.centerline.has_gap else None,
            "components": components,
            "instability": self.instability.to_dict() if self.instability else None,
        }

    def _build_row(self, ellipse: Ellipse) -> Row:
        row: Row = {
            "plane": ",".join(self.probes),
            "order": round(ellipse.order, 3),
            "frequency_hz": ellipse.frequency_hz,
            "precession": ellipse.precession,
            "major_pp": 2 * ellipse.major,
            "minor_pp": 2 * ellipse.minor,
            "tilt_deg": round(ellipse.tilt_deg, 1) % 180,
        }
        has_phase = self.has_phase_reference and ellipse.order % 1 == 0
        for probe, angle_deg in zip("xy", self.probe_angles, strict=True):
            amplitude, lag_deg = ellipse.project_onto_probe(angle_deg)
            row[f"{probe}_pp"] = 2 * amplitude
            row[f"{probe}_lag_deg"] = round(lag_deg, 1) % 360 if has_phase else None
        return row | {"unit": self.unit}

    def _create_path(self, xy: FloatArray) -> ShaftPath:
        return ShaftPath(make_read_only(xy), self.raw.fs, self.raw.start_s, self.raw.motion)

    @cached_property
    def _revolutions(self) -> FloatArray:
        return self.raw.resample_by_angle(SAMPLES_PER_REV)

    @cached_property
    def _lines(self) -> DetectedLines:
        max_order = min(PASSBAND_FRACTION * SAMPLES_PER_REV, self.max_order)
        return detect_lines(self.full_spectrum, max_order=max_order)

    @cached_property
    def _ellipses(self) -> dict[float, Ellipse]:
        return self._fit_ellipses([])

    def _fit_ellipses(self, requested: list[float]) -> dict[float, Ellipse]:
        """Fit the requested orders, with the harmonics and lines that could leak into them."""
        floor = self._lines.noise_floor
        orders = list(dict.fromkeys(requested))
        harmonics = range(1, min(PURIFIED_HARMONIC_COUNT, math.floor(self.max_order)) + 1)
        for order in (*harmonics, *self._lines.orders.tolist()):
            if all(abs(order - other) >= 0.99 * floor.step for other in orders):
                orders.append(order)
        samples_per_rev, revolutions = choose_samples_per_rev(max(orders)), self._revolutions
        if samples_per_rev > SAMPLES_PER_REV:
            revolutions = self.raw.resample_by_angle(samples_per_rev)
        circles = fit_circles(revolutions, np.array(orders, dtype=float))
        frame_count = self.raw.motion.revolution_count * floor.step
        noise = np.interp(orders, floor.frequencies, floor.amplitudes)
        errors = noise * STANDARD_ERROR_PER_NOISE / frame_count**0.5
        return {
            order: Ellipse(order, order * self.rpm / 60, ccw, cw, self.rotation, error)
            for order, ccw, cw, error in zip(
                orders, *(column.tolist() for column in (*circles, errors)), strict=True
            )
        }

    def _match_line(self, order: float) -> float:
        """Return the order of the non-synchronous line near `order`, or else `order`."""
        candidates = self._lines.orders[self._lines.orders % 1 > 0]
        if order % 1 == 0 or not len(candidates):
            return order
        nearest = float(candidates[abs(candidates - order).argmin()])
        tolerance = max(MATCH_TOLERANCE_BINS * self._lines.noise_floor.step, MATCH_TOLERANCE_ORDERS)
        return nearest if abs(nearest - order) <= tolerance else order

    def _validate_orders(self, orders: Iterable[float]) -> list[float]:
        requested = validate_orders(orders, name=self.name, max_order=self.max_order)
        step = self._lines.noise_floor.step
        fitted = sorted({0.0, *map(self._match_line, requested), *map(round, requested)})
        if (spacing := np.diff(fitted)).min() < 0.99 * step:
            low, high = fitted[spacing.argmin() :][:2]
            raise SignalError(
                ORDERS_UNRESOLVED(name=self.name, low=low, high=high, resolution=step)
            )
        return requested


def _label_ellipse(ellipse: Ellipse, order: float) -> Ellipse:
    """Give an ellipse the requested order, if that equals its own to two decimals."""
    return replace(ellipse, order=order) if abs(ellipse.order - order) < 0.005 else ellipse


def orbit(
    recording: Recording,
    x: Channel = 0,
    y: Channel = 1,
    *,
    probe_angles: ProbeAngles | None = None,
    rotation: str | None = None,
    slow_roll: Recording | None = None,
    clearance: float | None = None,
    trust_rpm: bool = False,
) -> Orbit:
    """Compute the orbit from two probes at one bearing plane.

    Args:
        recording: Its tacho gives the speed and the keyphasor marks. Without one, its `rpm` is
            refined from the signal.
        x: The first probe's channel. The reading increases as the shaft approaches the probe.
        y: The second probe's channel.
        probe_angles: Required. Seen from the driver, in degrees anticlockwise from the right,
            such as (0, 90), or right and left of the top, such as "45R,45L".
        rotation: Required. "ccw" or "cw", seen from the driver.
        slow_roll: The same probes and keyphasor at a low speed. Its runout is subtracted.
        clearance: The bearing's diametral clearance in the probes' unit, for the centreline.
        trust_rpm: Take the stated speed as exact and constant.

    Returns:
        The orbit, in the unit of channel `x`.

    Raises:
        UsageError: An argument is missing or invalid.
        SignalError: The channels or the speed do not support an orbit.

    >>> angle = 2 * np.pi * 24.6 * np.arange(2000) / 1000
    >>> probes = Recording([3 * np.cos(angle), np.sin(angle)], fs=1000, rpm=1500)
    >>> (ellipse,) = orbit(probes, probe_angles=(0, 90), rotation="ccw").holospectrum()
    >>> ellipse.name, round(ellipse.major, 2), round(ellipse.minor, 2), ellipse.precession
    ('1x', 3.0, 1.0, 'forward')
    """
    (plane,) = prepare_planes(
        recording,
        [(x, y)],
        [probe_angles],
        rotation=rotation,
        slow_roll=slow_roll,
        clearance=clearance,
        trust_rpm=trust_rpm,
    )
    return Orbit(**vars(plane))
