"""Shafts joined by gears, belts and couplings, and their speeds relative to the measured shaft."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shaftwise.diagnostics import Message
from shaftwise.dsp.mains import MAINS_FREQUENCIES_HZ
from shaftwise.errors import UsageError

MEASURED_SHAFT = "measured"
BELT_TOLERANCE = 0.03
"""The relative error of a speed across a belt, from slip and from nominal pitch diameters."""
MAX_SLIP = 0.08
"""Induction motors slip less than this fraction of the synchronous speed at full load."""
MAX_OVERSPEED = 0.002
"""How far a measured speed may exceed the synchronous speed, through its own error."""

SHAFT_NOT_CONNECTED = Message(
    "shaft_not_connected", "No gear, belt or coupling joins the shaft {shaft!r} to {other!r}."
)
INCONSISTENT_SHAFT_SPEED = Message(
    "inconsistent_shaft_speed", "Two paths through the train give the shaft {shaft!r} two speeds."
)


@dataclass(frozen=True)
class Shaft:
    """One shaft of a train.

    Attributes:
        name: Its name in the plant file, or "measured", "mating" or "driven".
        speed_ratio: Its speed over the measured shaft's.
        tolerance: The relative uncertainty of `speed_ratio`, which is 0 unless a belt intervenes.
        vanes: The number of vanes or blades on it.
    """

    name: str
    speed_ratio: float = 1.0
    tolerance: float = 0.0
    vanes: int | None = None

    @property
    def label(self) -> str:
        """The name for messages, such as "driven shaft"."""
        return self.name if "shaft" in self.name.casefold() else f"{self.name} shaft"


@dataclass(frozen=True)
class GearMesh:
    """A gear and its mate, as parallel tuples. They have one item if the mate is unknown."""

    shafts: tuple[str, ...]
    teeth: tuple[int, ...]

    @property
    def label(self) -> str:
        """The name for messages, such as "gear mesh 23/71"."""
        return f"gear mesh {'/'.join(map(str, self.teeth))}"


@dataclass(frozen=True)
class Belt:
    """A belt drive. The pitch diameters and the length share one unit.

    Attributes:
        shafts: The driving shaft, then the driven one.
        driver: The driving pulley's pitch diameter.
        driven: The driven pulley's pitch diameter.
        length: The belt's pitch length, if it is known.
    """

    shafts: tuple[str, ...]
    driver: float
    driven: float
    length: float | None = None

    @property
    def label(self) -> str:
        """The name for messages."""
        is_unnamed = self.shafts[0] == MEASURED_SHAFT
        return "belt" if is_unnamed else f"belt from {self.shafts[0]} to {self.shafts[1]}"


class MotorSpeeds(NamedTuple):
    """An induction motor's frequencies at one shaft speed."""

    poles: int
    line_hz: float
    shaft_hz: float

    @property
    def slip(self) -> float:
        """The speed's deficit as a fraction of the synchronous speed."""
        return 1 - self.shaft_hz * self.poles / (2 * self.line_hz)

    @property
    def pole_pass_hz(self) -> float:
        """The slip frequency times the number of poles."""
        return 2 * self.line_hz * max(self.slip, 0.0)


@dataclass(frozen=True)
class Motor:
    """An induction motor on a shaft of the train."""

    shaft: str = MEASURED_SHAFT
    poles: int | None = None
    rotor_bars: int | None = None

    def find_speeds(self, shaft_hz: float, line_hz: float | None) -> MotorSpeeds | None:
        """Find the poles and supply frequency that fit the motor's speed with a plausible slip.

        Args:
            shaft_hz: The motor's speed.
            line_hz: The supply frequency, or None for whichever mains frequency fits.

        Returns:
            None if nothing fits, as on an inverter, or if both mains frequencies do.

        >>> Motor().find_speeds(1482 / 60, None)[:2]
        (4, 50.0)
        """
        candidates = (
            MotorSpeeds(
                self.poles or 2 * max(int(hz * (1 + MAX_OVERSPEED) / shaft_hz), 1), hz, shaft_hz
            )
            for hz in ((line_hz,) if line_hz else MAINS_FREQUENCIES_HZ)
        )
        fitting = [speeds for speeds in candidates if -MAX_OVERSPEED <= speeds.slip <= MAX_SLIP]
        return fitting[0] if len(fitting) == 1 else None


@dataclass(frozen=True)
class DriveTrain:
    """The rotating parts of a machine. The first shaft is the measured one."""

    shafts: tuple[Shaft, ...] = (Shaft(MEASURED_SHAFT),)
    meshes: tuple[GearMesh, ...] = ()
    belts: tuple[Belt, ...] = ()
    motor: Motor | None = None

    def get_shaft(self, name: str) -> Shaft:
        """Return the shaft of that name."""
        return next(shaft for shaft in self.shafts if shaft.name == name)

    def is_on_measured_shaft(self, part: GearMesh | Belt) -> bool:
        """Return whether one of a mesh's gears or a belt's pulleys is on the measured shaft."""
        return self.shafts[0].name in part.shafts

    def get_mesh_order(self, mesh: GearMesh) -> float:
        """Return a mesh's frequency in orders of the measured shaft."""
        return mesh.teeth[0] * self.get_shaft(mesh.shafts[0]).speed_ratio

    def get_belt_order(self, belt: Belt) -> float | None:
        """Return the belt's revolutions per revolution of the measured shaft, given its length."""
        if belt.length is None:
            return None
        return math.pi * belt.driver / belt.length * self.get_shaft(belt.shafts[0]).speed_ratio

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> DriveTrain:
        """Restore a train from `dataclasses.asdict`, also after a round trip through JSON."""
        return cls(
            tuple(Shaft(**shaft) for shaft in data["shafts"]),
            tuple(GearMesh(tuple(mesh["shafts"]), tuple(mesh["teeth"])) for mesh in data["meshes"]),
            tuple(Belt(**belt | {"shafts": tuple(belt["shafts"])}) for belt in data["belts"]),
            data["motor"] and Motor(**data["motor"]),
        )


def connect_shafts(
    vanes_by_shaft: Mapping[str, int | None],
    *,
    measured: str,
    meshes: Sequence[GearMesh] = (),
    belts: Sequence[Belt] = (),
    couplings: Sequence[tuple[str, str]] = (),
    motor: Motor | None = None,
) -> DriveTrain:
    """Build a train by propagating the measured shaft's speed through its connections.

    Args:
        vanes_by_shaft: Every shaft's name, with its number of vanes or None.
        measured: The shaft whose speed the others are relative to.
        meshes: The gear pairs.
        belts: The belt drives.
        couplings: The pairs of shafts that turn together.
        motor: The induction motor, if there is one.

    Raises:
        UsageError: A shaft is not connected, or a loop gives it two speeds.
    """
    links = list(_iterate_links(meshes, belts, couplings))
    shafts = {measured: Shaft(measured, vanes=vanes_by_shaft[measured])}
    queue = [measured]
    for source in queue:
        for name, ratio, tolerance in (link[1:] for link in links if link[0] == source):
            shaft = Shaft(
                name,
                shafts[source].speed_ratio * ratio,
                shafts[source].tolerance + tolerance,
                vanes_by_shaft[name],
            )
            if name not in shafts:
                shafts[name] = shaft
                queue.append(name)
            elif not math.isclose(shafts[name].speed_ratio, shaft.speed_ratio):
                raise UsageError(INCONSISTENT_SHAFT_SPEED(shaft=name))
    for name in vanes_by_shaft:
        if name not in shafts:
            raise UsageError(SHAFT_NOT_CONNECTED(shaft=name, other=measured))
    return DriveTrain(tuple(shafts.values()), tuple(meshes), tuple(belts), motor)


def _iterate_links(
    meshes: Sequence[GearMesh], belts: Sequence[Belt], couplings: Sequence[tuple[str, str]]
) -> Iterator[tuple[str, str, float, float]]:
    """Yield (source, target, speed ratio, tolerance) for both directions of each connection."""
    for (first, second), ratio, tolerance in (
        *((mesh.shafts, mesh.teeth[0] / mesh.teeth[1], 0.0) for mesh in meshes if mesh.teeth[1:]),
        *((belt.shafts, belt.driver / belt.driven, BELT_TOLERANCE) for belt in belts),
        *((coupling, 1.0, 0.0) for coupling in couplings),
    ):
        yield first, second, ratio, tolerance
        yield second, first, 1 / ratio, tolerance
