"""The machine as seen from one measuring point, built from the machine options."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, get_args

import numpy as np

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.errors import UsageError, require_positive
from shaftwise.machine.bearing import Bearing
from shaftwise.machine.bearing_spec import InstalledBearing, parse_bearings
from shaftwise.machine.cylinder import Cylinder
from shaftwise.machine.drive_train import (
    MEASURED_SHAFT,
    Belt,
    DriveTrain,
    GearMesh,
    Motor,
    connect_shafts,
)
from shaftwise.machine.forcing import (
    ForcingFrequency,
    iterate_explained_lines,
    iterate_forcing_frequencies,
)
from shaftwise.machine.limits import Limit, parse_limits
from shaftwise.machine.parsing import (
    create_option_error,
    get_positive_field,
    parse_choice,
    parse_count,
    parse_fields,
    parse_number,
    parse_positive,
)
from shaftwise.machine.probes import ProbePair, parse_probe_angles, parse_rotation
from shaftwise.options.machine import BearingType, MachineKind, Support
from shaftwise.units import AmplitudeConvention

GROUP_1_MIN_KW = 300.0
DRIVE_TRAIN_OPTIONS = ("teeth", "belt", "vanes", "poles", "rotor_bars")

OPTION_NEEDS_OTHER = Message("option_needs_other", "`{option}` also needs `{other}`.")
BEARING_TYPE_CONFLICT = Message(
    "bearing_type_conflict",
    "`bearing` cannot be combined with `bearing_type=fluid_film`: a fluid-film bearing has no "
    "ball-pass orders.",
)
DANGER_BELOW_ALERT = Message(
    "danger_below_alert", "`danger` ({danger}) must not be below `alert` ({alert})."
)
UNKNOWN_BEARING_DESIGNATION = Message(
    "unknown_bearing_designation",
    "The bearing {designation} is not in the table, and was checked without its geometry. Add it "
    "to a `bearing_table`, or give its orders in `bearing`.",
)
DRIVE_TRAIN_CONFLICT = Message(
    "drive_train_conflict",
    "`{option}` cannot be combined with a plant file's 'shafts'. Describe that part there.",
)


@dataclass(frozen=True, kw_only=True)
class Machine:
    """What is known about a machine at one measuring point. None means "not stated".

    `build_machine` creates it from the options, whose names its attributes follow.

    Attributes:
        bearings: The rolling bearings near the point, on any shaft.
        drive_train: The rotating parts. Its first shaft is the measured one, to which a
            recording's `rpm` and tacho refer.
        alert_limits: The user's alert limits, at most one for each quantity and convention.
        danger_limits: The user's danger limits, likewise.
        tdc_deg: The angle of top dead centre after the tacho pulse.
    """

    machine_kind: MachineKind | None = None
    bearing_type: BearingType | None = None
    bearings: tuple[InstalledBearing, ...] = ()
    drive_train: DriveTrain = DriveTrain()  # noqa: RUF009 (it is immutable)
    line_hz: float | None = None
    group: int | None = None
    support: Support | None = None
    pump_category: int | None = None
    power_kw: float | None = None
    alert_limits: tuple[Limit, ...] = ()
    danger_limits: tuple[Limit, ...] = ()
    probes: ProbePair | None = None
    tdc_deg: float | None = None
    cycle_revs: int | None = None
    cylinder: Cylinder | None = None

    @property
    def is_reciprocating(self) -> bool:
        """Whether the machine has pistons."""
        return self.machine_kind == "reciprocating"

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The parts of the description that could not be used."""
        return tuple(
            UNKNOWN_BEARING_DESIGNATION(designation=bearing.name)
            for bearing in self.bearings
            if bearing.geometry is None
        )

    @property
    def passing_orders(self) -> tuple[int, ...]:
        """The vane-pass and gear-mesh frequencies that are integer orders of the measured shaft."""
        return tuple(
            round(source.order)
            for source in self.get_forcing_frequencies(60)
            if source.kind in ("vane_pass", "gear_mesh") and source.is_synchronous
        )

    def get_forcing_frequencies(self, rpm: float) -> tuple[ForcingFrequency, ...]:
        """Return the fundamental frequency of each part, by name.

        Args:
            rpm: The speed of the measured shaft.

        >>> for source in build_machine({"teeth": "23,71"}).get_forcing_frequencies(1482)[:3]:
        ...     print(f"{source.name}: {source.hz:.1f} Hz")
        measured shaft 1x: 24.7 Hz
        mating shaft 1x: 8.0 Hz
        gear mesh 23/71: 568.1 Hz
        """
        shaft_hz = require_positive(rpm, "`rpm`") / 60
        return tuple(
            iterate_forcing_frequencies(
                self.drive_train, self.bearings, shaft_hz=shaft_hz, line_hz=self.line_hz
            )
        )

    def get_explained_lines(
        self, rpm: float, *, max_hz: float = math.inf
    ) -> tuple[ForcingFrequency, ...]:
        """Return the lines that a rule must not attribute to whirl, rub or a bearing.

        Args:
            rpm: The speed of the measured shaft.
            max_hz: The highest frequency to return.

        Returns:
            The low harmonics of the other shafts, belts, vane pass, gear meshes with their
            sidebands, and twice the line frequency.
        """
        fundamentals = self.get_forcing_frequencies(rpm)
        lines = iterate_explained_lines(self.drive_train, fundamentals, shaft_hz=rpm / 60)
        return tuple(line for line in lines if line.hz <= max_hz)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as values that `json.dumps` accepts."""
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Machine:
        """Restore a machine from `to_dict`, also after a round trip through JSON."""
        probes = data["probes"]
        restored = {
            "bearings": tuple(
                InstalledBearing(
                    **row | {"geometry": row["geometry"] and Bearing(**row["geometry"])}
                )
                for row in data["bearings"]
            ),
            "drive_train": DriveTrain.from_dict(data["drive_train"]),
            "probes": probes and ProbePair(tuple(probes[0]), probes[1]),
            "cylinder": data["cylinder"] and Cylinder(**data["cylinder"]),
            **{
                key: tuple(
                    Limit(row["value"], row["unit"], AmplitudeConvention(*row["convention"]))
                    for row in data[key]
                )
                for key in ("alert_limits", "danger_limits")
            },
        }
        return cls(**{**data, **restored})


def build_machine(options: Mapping[str, Any], *, drive_train: DriveTrain | None = None) -> Machine:
    """Build a machine from options. Values of None and keys of other groups are ignored.

    Args:
        options: The machine options, as objects or text. `plant` is not read: see
            `shaftwise.machine.plant.resolve_point`.
        drive_train: A plant file's train, in place of the one that the options describe.

    Raises:
        UsageError: A value is invalid, or two options contradict each other.
    """
    values = validate_machine_options(options)
    if "support" in values and "group" not in values and "power_kw" in values:
        values["group"] = 1 if values["power_kw"] > GROUP_1_MIN_KW else 2
    _check_combinations(values)
    if drive_train is not None:
        for option in values.keys() & DRIVE_TRAIN_OPTIONS:
            raise UsageError(DRIVE_TRAIN_CONFLICT(option=option))
    has_probes = "probe_angles" in values
    return Machine(
        machine_kind=values.get("machine_kind", "reciprocating" if "cylinder" in values else None),
        bearing_type="rolling" if values.get("bearing") else values.get("bearing_type"),
        bearings=values.get("bearing", ()),
        drive_train=drive_train or _build_drive_train(values),
        line_hz=values.get("line_hz"),
        group=values.get("group"),
        support=values.get("support"),
        pump_category=values.get("pump_category"),
        power_kw=values.get("power_kw"),
        alert_limits=values.get("alert", ()),
        danger_limits=values.get("danger", ()),
        probes=ProbePair(values["probe_angles"], values["rotation"]) if has_probes else None,
        tdc_deg=values.get("tdc"),
        cycle_revs=values.get("cycle_revs"),
        cylinder=values.get("cylinder"),
    )


def validate_machine_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Parse each option on its own, since a manifest's row may supply the one it depends on.

    Returns:
        The parsed value of each option that is given, apart from those that name a file.

    Raises:
        UsageError: A value is invalid.
    """
    values = {
        option: parse(option, options[option])
        for option, parse in _PARSERS.items()
        if options.get(option) is not None
    }
    if (bearing := options.get("bearing")) is not None:
        values["bearing"] = parse_bearings(bearing, bearing_table=options.get("bearing_table"))
    return values


def parse_belt(value: Any, shafts: tuple[str, str] = (MEASURED_SHAFT, "driven")) -> Belt:
    """Parse the `belt` option.

    Raises:
        UsageError: A diameter is missing, or the belt is too short for its pulleys.
    """
    fields = parse_fields("belt", value, ("driver", "driven", "length"))
    driver, driven = (
        get_positive_field("belt", value, fields, key) for key in ("driver", "driven")
    )
    length = get_positive_field("belt", value, fields, "length") if "length" in fields else None
    if length is not None and length <= math.pi * max(driver, driven):
        reason = "the belt is shorter than a pulley's circumference. Use one unit for all three"
        raise create_option_error("belt", value, reason)
    return Belt(shafts, driver, driven, length)


def _parse_teeth(option: str, value: Any) -> tuple[int, ...]:
    is_sequence = isinstance(value, list | tuple | np.ndarray)
    parts = value if is_sequence else re.split(r"[,;:/|\s]+", str(value).strip())
    if not 1 <= len(parts) <= 2:
        reason = "expected one count or two, such as 23,71. Describe further stages in a plant file"
        raise create_option_error(option, value, reason)
    return tuple(parse_count(option, part) for part in parts)


def _parse_poles(option: str, value: Any) -> int:
    if (poles := parse_count(option, value)) % 2:
        raise create_option_error(option, value, "expected an even number: poles, not pole pairs")
    return poles


def _parse_one_or_two(option: str, value: Any) -> int:
    choice = parse_choice(option, value, ("1", "2", "i", "ii"))
    return int(choice) if choice.isdecimal() else len(choice)


_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "machine_kind": partial(parse_choice, choices=get_args(MachineKind.__value__)),
    "bearing_type": partial(parse_choice, choices=get_args(BearingType.__value__)),
    "support": partial(parse_choice, choices=get_args(Support.__value__)),
    "teeth": _parse_teeth,
    "belt": lambda _, value: parse_belt(value),
    "vanes": parse_count,
    "poles": _parse_poles,
    "rotor_bars": parse_count,
    "line_hz": parse_positive,
    "group": _parse_one_or_two,
    "pump_category": _parse_one_or_two,
    "power_kw": parse_positive,
    "alert": parse_limits,
    "danger": parse_limits,
    "probe_angles": lambda _, value: parse_probe_angles(value),
    "rotation": lambda _, value: parse_rotation(value),
    "tdc": parse_number,
    "cycle_revs": partial(parse_count, minimum=1, maximum=2),
    "cylinder": lambda _, value: Cylinder.parse(value),
}


def _check_combinations(values: Mapping[str, Any]) -> None:
    if values.get("bearing") and values.get("bearing_type") == "fluid_film":
        raise UsageError(BEARING_TYPE_CONFLICT())
    for pair in (("group", "support"), ("probe_angles", "rotation")):
        for option, other in (pair, pair[::-1]):
            if option in values and other not in values:
                raise UsageError(OPTION_NEEDS_OTHER(option=option, other=other))
    for alert in values.get("alert", ()):
        for danger in values.get("danger", ()):
            is_comparable = (alert.quantity, alert.convention) == (
                danger.quantity,
                danger.convention,
            )
            if is_comparable and danger.convert_to(alert.unit) < alert.value:
                raise UsageError(DANGER_BELOW_ALERT(danger=str(danger), alert=str(alert)))


def _build_drive_train(values: Mapping[str, Any]) -> DriveTrain:
    teeth, belt = values.get("teeth", ()), values.get("belt")
    meshes = [GearMesh((MEASURED_SHAFT, "mating")[: len(teeth)], teeth)] if teeth else []
    belts = [belt] if belt else []
    vanes_by_shaft: dict[str, int | None] = dict.fromkeys(
        name for part in (*meshes, *belts) for name in part.shafts
    )
    vanes_by_shaft[MEASURED_SHAFT] = None
    vanes_by_shaft[belt.shafts[1] if belt else MEASURED_SHAFT] = values.get("vanes")
    has_motor = "poles" in values or "rotor_bars" in values
    motor = Motor(MEASURED_SHAFT, values.get("poles"), values.get("rotor_bars"))
    return connect_shafts(
        vanes_by_shaft,
        measured=MEASURED_SHAFT,
        meshes=meshes,
        belts=belts,
        motor=motor if has_motor else None,
    )
