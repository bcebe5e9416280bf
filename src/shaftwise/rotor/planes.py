"""Orbits at several bearing planes of one shaft, for the 3-D holospectrum."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from shaftwise.errors import UsageError
from shaftwise.machine.probes import ProbeAngles
from shaftwise.recording import Channel, Recording
from shaftwise.results import Result, Row
from shaftwise.rotor.ellipses import Ellipse
from shaftwise.rotor.orbits import Orbit
from shaftwise.rotor.preprocessing import prepare_planes


@dataclass(frozen=True, eq=False)
class Planes(Result):
    """The orbit at each plane, in order along the shaft, with a common phase reference."""

    orbits: tuple[Orbit, ...]

    _plot_function: ClassVar[str] = "holospectra.plot_holospectrum_3d"

    def holospectrum(self, order: float = 1) -> tuple[Ellipse, ...]:
        """Return the 3-D holospectrum: the ellipse of one order at each plane."""
        return tuple(orbit.holospectrum([order])[0] for orbit in self.orbits)

    def rows(self, orders: Iterable[float] | None = None) -> list[Row]:
        """Return the holospectra of all planes as one table."""
        requested = None if orders is None else list(orders)
        return [row for orbit in self.orbits for row in orbit.rows(requested)]

    def to_dict(self, orders: Sequence[float] | None = None) -> Row:
        """Return the speed and every plane as built-in types."""
        return {
            "speed": self.orbits[0].speed.to_dict(),
            "seen_from": "the driver",
            "rotation": self.orbits[0].rotation,
            "planes": [orbit.to_dict(orders) for orbit in self.orbits],
        }


def orbit_planes(
    recording: Recording,
    planes: Sequence[tuple[Channel, Channel]],
    *,
    probe_angles: ProbeAngles | Sequence[ProbeAngles] | None = None,
    rotation: str | None = None,
    slow_roll: Recording | None = None,
    clearance: float | None = None,
    trust_rpm: bool = False,
) -> Planes:
    """Compute the orbits at several bearing planes.

    Args:
        recording: As for `orbit`.
        planes: The (x, y) channels of each plane, in order along the shaft.
        probe_angles: One pair for all planes, or a list with a pair for each.
        rotation: As for `orbit`.
        slow_roll: As for `orbit`.
        clearance: As for `orbit`.
        trust_rpm: As for `orbit`.

    Returns:
        The orbits, in the unit of the first channel.

    Raises:
        UsageError: An argument is missing or invalid.
        SignalError: The channels or the speed do not support an orbit.
    """
    if not planes or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in planes):
        raise UsageError(f"Each plane must be a pair of channels, such as X1,Y1; got {planes}.")
    prepared = prepare_planes(
        recording,
        planes,
        _broadcast_probe_angles(probe_angles, len(planes)),
        rotation=rotation,
        slow_roll=slow_roll,
        clearance=clearance,
        trust_rpm=trust_rpm,
    )
    return Planes(tuple(Orbit(**vars(plane)) for plane in prepared))


def _broadcast_probe_angles(angles: Any, plane_count: int) -> list[ProbeAngles | None]:
    is_list_of_pairs = isinstance(angles, tuple | list) and all(
        isinstance(pair, tuple | list) or "," in str(pair) for pair in angles
    )
    pairs = list(angles) if is_list_of_pairs else [angles]
    if len(pairs) not in (1, plane_count):
        raise UsageError(
            f"`probe_angles` has {len(pairs)} pairs of probe angles for {plane_count} planes. "
            "Give one pair for all, or one for each."
        )
    return pairs * (plane_count // len(pairs))
