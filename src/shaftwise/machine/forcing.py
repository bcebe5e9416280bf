"""The named frequencies at which a machine's parts excite vibration."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from shaftwise.machine.bearing_spec import InstalledBearing
from shaftwise.machine.drive_train import BELT_TOLERANCE, DriveTrain

type ForcingKind = Literal[
    "shaft",
    "gear_mesh",
    "hunting_tooth",
    "belt",
    "vane_pass",
    "line",
    "twice_line",
    "pole_pass",
    "rotor_bar_pass",
    "bpfo",
    "bpfi",
    "bsf",
    "ftf",
]

BEARING_KINDS: tuple[ForcingKind, ...] = ("bpfo", "bpfi", "bsf", "ftf")
# A slow source's high harmonics lie so close together that they would explain any line.
_HARMONIC_COUNTS: dict[ForcingKind, int] = {
    "shaft": 6,
    "belt": 6,
    "twice_line": 6,
    "vane_pass": 12,
    "gear_mesh": 12,
    "rotor_bar_pass": 3,
}
_SIDEBAND_COUNT = 3


@dataclass(frozen=True)
class ForcingFrequency:
    """One frequency that a part of the machine generates.

    Attributes:
        name: Its name in the trade's terms, such as "gear mesh 23/71".
        kind: The mechanism.
        component: The part that generates it.
        hz: The frequency.
        order: The frequency over the measured shaft's.
        tolerance: Its relative uncertainty, apart from the measured speed's.
        harmonic: Its multiple of the source's fundamental.
    """

    name: str
    kind: ForcingKind
    component: str
    hz: float
    order: float
    tolerance: float = 0.0
    harmonic: int = 1

    @property
    def is_synchronous(self) -> bool:
        """Whether it is an integer multiple of the measured shaft's speed, at any speed."""
        is_locked = self.kind in ("shaft", "gear_mesh", "vane_pass", "rotor_bar_pass")
        return is_locked and not self.tolerance and math.isclose(self.order, round(self.order))

    def to_dict(self) -> dict[str, Any]:
        """Return the fields."""
        return asdict(self)


def iterate_forcing_frequencies(
    train: DriveTrain,
    bearings: Iterable[InstalledBearing],
    *,
    shaft_hz: float,
    line_hz: float | None,
) -> Iterator[ForcingFrequency]:
    """Yield the fundamental of every source, at the measured shaft's speed `shaft_hz`."""

    def create(
        name: str, kind: ForcingKind, component: str, order: float, tolerance: float = 0.0
    ) -> ForcingFrequency:
        return ForcingFrequency(name, kind, component, order * shaft_hz, order, tolerance)

    for shaft in train.shafts:
        yield create(f"{shaft.label} 1x", "shaft", shaft.label, shaft.speed_ratio, shaft.tolerance)
        if shaft.vanes:
            component = f"{shaft.vanes} vanes on the {shaft.label}"
            order = shaft.vanes * shaft.speed_ratio
            yield create("vane pass", "vane_pass", component, order, shaft.tolerance)
    for mesh in train.meshes:
        order, tolerance = train.get_mesh_order(mesh), train.get_shaft(mesh.shafts[0]).tolerance
        yield create(mesh.label, "gear_mesh", mesh.label, order, tolerance)
        if len(mesh.teeth) == 2:
            order /= math.lcm(*mesh.teeth)
            yield create("hunting tooth", "hunting_tooth", mesh.label, order, tolerance)
    for belt in train.belts:
        if belt_order := train.get_belt_order(belt):
            yield create("belt", "belt", belt.label, belt_order, BELT_TOLERANCE)
    if motor := train.motor:
        shaft = train.get_shaft(motor.shaft)
        if speeds := motor.find_speeds(shaft.speed_ratio * shaft_hz, line_hz):
            line_hz = speeds.line_hz
            if speeds.pole_pass_hz:
                yield create(
                    "pole pass", "pole_pass", "motor rotor", speeds.pole_pass_hz / shaft_hz
                )
        if motor.rotor_bars:
            order = motor.rotor_bars * shaft.speed_ratio
            yield create("rotor bar pass", "rotor_bar_pass", "motor rotor", order, shaft.tolerance)
    if line_hz:
        yield create("line frequency", "line", "supply", line_hz / shaft_hz)
        yield create("2 × line frequency", "twice_line", "motor stator", 2 * line_hz / shaft_hz)
    for bearing in bearings:
        for kind in BEARING_KINDS:
            if bearing.geometry and (bearing_order := getattr(bearing.geometry, kind)):
                component = f"bearing {bearing.name}"
                yield create(kind.upper(), kind, component, bearing_order * bearing.shaft_ratio)


def iterate_explained_lines(
    train: DriveTrain, fundamentals: Iterable[ForcingFrequency], *, shaft_hz: float
) -> Iterator[ForcingFrequency]:
    """Yield the harmonics and mesh sidebands of the sources other than 1x and the bearings."""
    for source in fundamentals:
        if source.kind == "shaft" and math.isclose(source.order, 1):
            continue
        sideband_orders = [
            index * train.get_shaft(name).speed_ratio
            for mesh in train.meshes
            if source.kind == "gear_mesh" and mesh.label == source.component
            for name in mesh.shafts
            for index in range(-_SIDEBAND_COUNT, _SIDEBAND_COUNT + 1)
            if index
        ]
        for harmonic in range(1, _HARMONIC_COUNTS.get(source.kind, 0) + 1):
            name = source.name if harmonic == 1 else f"{harmonic} × {source.name}"
            for offset in (0.0, *sideband_orders):
                if (order := harmonic * source.order + offset) > 0:
                    yield replace(
                        source,
                        name=f"sideband of {name}" if offset else name,
                        hz=order * shaft_hz,
                        order=order,
                        harmonic=harmonic,
                    )
