"""A few revolutions of an orbit, as the evidence of a finding."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from shaftwise.dsp.motion import ShaftMotion
from shaftwise.machine.probes import ProbePair, compute_shaft_position
from shaftwise.recording import Recording
from shaftwise.results import Result, Row
from shaftwise.rotor.paths import ShaftPath

SNAPSHOT_REVS = 8


@dataclass(frozen=True, eq=False)
class OrbitSnapshot(Result):
    """The unfiltered orbit around one revolution. It is computed when it is first used.

    Attributes:
        pair: The two probes' channels.
        geometry: Their angles, and the direction of rotation.
        motion: The shaft angle against time.
        center_revolution: The index of the revolution to show, with its neighbours.
    """

    pair: Recording
    geometry: ProbePair
    motion: ShaftMotion
    center_revolution: int

    _plot_function: ClassVar[str] = "orbits.plot_orbit_snapshot"

    @cached_property
    def path(self) -> ShaftPath:
        """The shaft's position about its mean, in the unit of the first probe."""
        count, fs = self.motion.revolution_count, self.pair.fs
        start = max(min(self.center_revolution - SNAPSHOT_REVS // 2, count - SNAPSHOT_REVS), 0)
        motion = self.motion.slice_revolutions(start, min(start + SNAPSHOT_REVS, count))
        first, last = np.maximum(motion.times_s[[0, -1]] * fs, 0).astype(int).tolist()
        xy = compute_shaft_position(self.pair, self.geometry.angles_deg, self.pair.units[0])
        xy = xy[:, first : last + 2]
        return ShaftPath(xy - xy.mean(axis=1, keepdims=True), fs, first / fs, motion)

    def rows(self) -> list[Row]:
        """Return the position at each sample."""
        columns = np.transpose([self.path.times_s, *self.path.xy]).tolist()
        unit = self.pair.units[0]
        return [{"time_s": time_s, "x": x, "y": y, "unit": unit} for time_s, x, y in columns]
