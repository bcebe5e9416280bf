"""A shaft's position against time, and its average centreline."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.angular import resample_angular
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.options.machine import Rotation
from shaftwise.results import Row

type CenterlineReference = Literal["slow roll", "slowest", "zero"]


@dataclass(frozen=True, eq=False)
class ShaftPath:
    """The shaft's position, seen from the driver.

    Attributes:
        xy: (right, up), of shape (2, sample_count), at the recording's sampling instants.
        fs: The sampling rate in Hz.
        start_s: The time of the first sample in the recording.
        motion: The shaft angle against time.
    """

    xy: FloatArray
    fs: float
    start_s: float
    motion: ShaftMotion

    @property
    def x(self) -> FloatArray:
        """The position to the right."""
        return self.xy[0]

    @property
    def y(self) -> FloatArray:
        """The position upward."""
        return self.xy[1]

    @property
    def times_s(self) -> FloatArray:
        """The time of each sample in the recording."""
        return self.start_s + np.arange(self.xy.shape[1], dtype=float) / self.fs

    @cached_property
    def turns(self) -> FloatArray:
        """The shaft angle of each sample in revolutions. Keyphasor marks are at integers."""
        return self.motion.interpolate_turns(self.times_s)

    @property
    def max_radius(self) -> float:
        """Smax, the largest distance from the origin."""
        return math.sqrt(np.einsum("ij,ij->j", self.xy, self.xy).max())

    def resample_by_angle(
        self, samples_per_rev: int, revolution_range: tuple[int, int] | None = None
    ) -> FloatArray:
        """Return whole revolutions, of shape (2, revolution_count, samples_per_rev)."""
        motion = self.motion
        if revolution_range:
            motion = motion.slice_revolutions(*revolution_range)
        motion = ShaftMotion(motion.times_s - self.start_s, motion.turns)
        return resample_angular(self.xy, fs=self.fs, motion=motion, samples_per_rev=samples_per_rev)


@dataclass(frozen=True, eq=False)
class Centerline:
    """The shaft's mean position in each revolution, from the DC component of the probes.

    Attributes:
        xy: (right, up) from the reference, of shape (2, revolution_count).
        rpm: The speed in each revolution.
        reference: The origin: the position at "slow roll", in the "slowest" revolution of a
            run-up, or where the probes read "zero".
        has_gap: False if the signals have no DC component, as with AC coupling.
        rotation: The shaft's direction of rotation.
        clearance: The bearing's diametral clearance. The reference is taken to be its bottom.
    """

    xy: FloatArray
    rpm: FloatArray
    reference: CenterlineReference
    has_gap: bool
    rotation: Rotation
    clearance: float | None = None

    @property
    def position(self) -> tuple[float, float]:
        """(right, up), averaged over the revolutions within 1% of the highest speed."""
        right, up = self.xy[:, self.rpm >= 0.99 * self.rpm.max()].mean(axis=1)
        return float(right), float(up)

    @property
    def eccentricity(self) -> float | None:
        """The eccentricity ratio of `position`: 0 at the bearing's centre, 1 at its wall."""
        if self.clearance is None:
            return None
        right, up = self.position
        return math.hypot(right, up - self.clearance / 2) / (self.clearance / 2)

    @property
    def attitude_deg(self) -> float | None:
        """The attitude angle of `position`, from straight down in the direction of rotation."""
        if self.clearance is None:
            return None
        right, up = self.position
        lateral = right if self.rotation == "ccw" else -right
        return math.degrees(math.atan2(lateral, self.clearance / 2 - up))

    def to_dict(self) -> Row:
        """Return the position at the highest speed."""
        return {
            "reference": self.reference,
            "position": self.position,
            "eccentricity": self.eccentricity,
            "attitude_deg": self.attitude_deg,
        }
