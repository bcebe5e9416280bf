"""The angle of a shaft as a function of time."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray

KNOTS_PER_REV = 8
"""Between this many knots per revolution, the angle of a real shaft is linear in time."""


@dataclass(frozen=True, eq=False)
class ShaftMotion:
    """A shaft's cumulative angle at a sequence of times.

    Attributes:
        times_s: Increasing times of the knots.
        turns: The angle at each knot in revolutions, increasing from 0.
        has_phase_reference: Whether whole turns coincide with a once-per-revolution mark, so that
            phases are comparable between recordings.
        missed_pulse_count: Tacho pulses that were interpolated.
        spurious_pulse_count: Tacho pulses that were discarded.

    >>> motion = ShaftMotion.from_rpm(1500, duration_s=2.01)
    >>> round(motion.rpm), motion.revolution_count, motion.interpolate_times([1, 2]).round(3)
    (1500, 50, array([0.04, 0.08]))
    """

    times_s: FloatArray
    turns: FloatArray
    has_phase_reference: bool = False
    missed_pulse_count: int = 0
    spurious_pulse_count: int = 0

    @classmethod
    def from_rpm(cls, rpm: float, *, duration_s: float) -> ShaftMotion:
        """Create the motion at a constant speed from time 0 to `duration_s`."""
        return cls(np.array([0.0, duration_s]), np.array([0.0, duration_s * rpm / 60]))

    @property
    def rpm(self) -> float:
        """The mean speed."""
        return float(60 * self.turns[-1] / (self.times_s[-1] - self.times_s[0]))

    @property
    def revolution_count(self) -> int:
        """The number of whole revolutions."""
        return math.floor(self.turns[-1] + 1e-9)

    @property
    def revolution_boundaries_s(self) -> FloatArray:
        """The start time of each whole revolution, followed by the end time of the last."""
        return np.interp(np.arange(self.revolution_count + 1), self.turns, self.times_s)

    @property
    def rpm_by_revolution(self) -> FloatArray:
        """The mean speed during each whole revolution."""
        return 60 / np.diff(self.revolution_boundaries_s)

    def interpolate_times(self, turns: ArrayLike) -> FloatArray:
        """Return the times in seconds at which the shaft reaches the angles `turns`."""
        if len(self.turns) == 2:
            return self.times_s[0] + np.asarray(turns, dtype=float) * (60 / self.rpm)
        # Equals `scipy.interpolate.CubicHermiteSpline`, whose import adds 0.12 s to every command.
        turns = np.asarray(turns, dtype=float)
        knots = np.interp(turns, self.turns[:-1], np.arange(len(self.turns) - 1)).astype(np.intp)
        offsets = turns - self.turns[knots]
        linear, quadratic, cubic = (terms[knots] for terms in self._time_coefficients)
        return self.times_s[knots] + offsets * (linear + offsets * (quadratic + offsets * cubic))

    def interpolate_turns(self, times_s: FloatArray) -> FloatArray:
        """Return the angles in revolutions at `times_s`. The speed is constant beyond the knots."""
        turns = np.linspace(0, self.turns[-1], math.ceil(self.turns[-1] * KNOTS_PER_REV) + 1)
        return extrapolate_linear(times_s, self.interpolate_times(turns), turns)

    def slice_revolutions(self, start: int, stop: int) -> ShaftMotion:
        """Return the motion from turn `start` to turn `stop`, with its angle restarting at 0."""
        inner_turns = self.turns[(self.turns > start + 1e-6) & (self.turns < stop - 1e-6)]
        turns = np.concatenate([[start], inner_turns, [stop]])
        return replace(self, times_s=self.interpolate_times(turns), turns=turns - start)

    @cached_property
    def _time_coefficients(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Time against angle, as a monotone cubic with second-order accurate slopes."""
        widths = np.diff(self.turns)
        secants = np.diff(self.times_s) / widths
        # Fritsch and Carlson: a slope of at most 3 times each adjacent secant keeps it monotone.
        max_slopes = 3 * np.minimum(np.append(secants, np.inf), np.append(np.inf, secants))
        slopes = np.gradient(self.times_s, self.turns, edge_order=2).clip(0, max_slopes)
        cubic = (slopes[:-1] + slopes[1:] - 2 * secants) / widths**2
        return slopes[:-1], (secants - slopes[:-1]) / widths - cubic * widths, cubic


def extrapolate_linear(x: FloatArray, known_x: FloatArray, known_y: FloatArray) -> FloatArray:
    """Interpolate linearly at `x`, and extend the first and last line beyond `known_x`.

    Equals `scipy.interpolate.make_interp_spline(k=1)`, whose import adds 0.12 s to every command.
    """
    first_slope, last_slope = (
        (known_y[end] - known_y[end - 1]) / (known_x[end] - known_x[end - 1]) for end in (1, -1)
    )
    before, after = np.minimum(x - known_x[0], 0), np.maximum(x - known_x[-1], 0)
    return np.interp(x, known_x, known_y) + first_slope * before + last_slope * after
