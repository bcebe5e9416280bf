"""One frequency component of an orbit: the ellipse x + jy = F exp(jwt) + B exp(-jwt)."""

import cmath
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.options.machine import Rotation
from shaftwise.rotor.conventions import compute_lag_deg, format_order

# A minor axis below either limit does not determine a direction of precession.
MIN_MINOR_STANDARD_ERRORS, MIN_AXIS_RATIO = 3.0, 0.005

type Precession = Literal["forward", "backward", "none"]


@dataclass(frozen=True)
class Ellipse:
    """One component of an orbit, seen from the driver. Lengths are peak values.

    Attributes:
        order: The frequency divided by the shaft's.
        frequency_hz: The frequency.
        anticlockwise: F, the phasor of the anticlockwise circle at the first keyphasor mark.
        clockwise: B, the phasor of the clockwise circle.
        rotation: The shaft's direction of rotation.
        standard_error: Of either semi-axis, estimated from the noise floor.

    >>> ellipse = Ellipse(1, 50, 3j, 1j, "cw")
    >>> ellipse.major, ellipse.minor, ellipse.tilt_deg, ellipse.precession
    (4.0, 2.0, 90.0, 'backward')
    """

    order: float
    frequency_hz: float
    anticlockwise: complex
    clockwise: complex
    rotation: Rotation
    standard_error: float = 0.0

    @property
    def forward(self) -> float:
        """The radius of the circle in the direction of rotation."""
        return abs(self.anticlockwise if self.rotation == "ccw" else self.clockwise)

    @property
    def backward(self) -> float:
        """The radius of the circle against the direction of rotation."""
        return abs(self.clockwise if self.rotation == "ccw" else self.anticlockwise)

    @property
    def major(self) -> float:
        """The semi-major axis."""
        return self.forward + self.backward

    @property
    def minor(self) -> float:
        """The semi-minor axis."""
        return abs(self.forward - self.backward)

    @property
    def tilt_deg(self) -> float:
        """The angle of the major axis, anticlockwise from the right, from 0 up to 180."""
        return round(math.degrees(cmath.phase(self.anticlockwise * self.clockwise)) / 2, 9) % 180

    @property
    def precession(self) -> Precession:
        """The direction relative to the rotation; "none" for a straight line or for noise."""
        min_minor = max(
            MIN_MINOR_STANDARD_ERRORS * self.standard_error, MIN_AXIS_RATIO * self.major
        )
        if self.minor <= min_minor:
            return "none"
        return "forward" if self.forward > self.backward else "backward"

    @property
    def initial_point(self) -> tuple[float, float]:
        """The initial phase point: (right, up) at the first keyphasor mark, or the first sample."""
        point = self.anticlockwise + self.clockwise
        return point.real, point.imag

    @property
    def name(self) -> str:
        """The formatted order, such as "2x" or "0.43x"."""
        return format_order(self.order)

    def compute_positions(self, cycles: FloatArray) -> FloatArray:
        """Return (right, up), of shape (2, n), at a number of cycles after the initial point."""
        # Without the whole cycles single precision is sufficient, and several times faster.
        angles = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
        in_phase = self.anticlockwise + self.clockwise
        quadrature = 1j * (self.anticlockwise - self.clockwise)
        axes = np.array(
            [[in_phase.real, quadrature.real], [in_phase.imag, quadrature.imag]], dtype=np.float32
        )
        return axes @ np.stack([np.cos(angles), np.sin(angles)])

    def project_onto_probe(self, angle_deg: float) -> tuple[float, float]:
        """Return the peak amplitude and the phase lag in degrees that a probe would measure."""
        rotation = cmath.rect(1, -math.radians(angle_deg))
        phasor = self.anticlockwise * rotation + (self.clockwise * rotation).conjugate()
        return abs(phasor), float(compute_lag_deg(phasor))
