"""Validation of a plant file's structure, and the merging of its tables into points.

This is the only module that imports pydantic, and it is imported only when a plant file is read.
"""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from shaftwise.diagnostics import Message
from shaftwise.errors import ShaftwiseError, UsageError
from shaftwise.machine.bearing_spec import parse_bearings
from shaftwise.machine.description import build_machine, parse_belt, validate_machine_options
from shaftwise.machine.drive_train import DriveTrain, GearMesh, Motor, connect_shafts
from shaftwise.machine.parsing import MAX_COUNT
from shaftwise.names import normalize_name
from shaftwise.options.machine import PATH_OPTIONS, MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import get_option_specs

type KeyPath = tuple[str | int, ...]

MAX_SHAFTS = 64
MAX_SHOWN_CHARACTERS = 120

INVALID_PLANT_VALUE = Message(
    "invalid_plant_value", "{path}: {owner}, key '{key}' = {value}: {reason}"
)
INVALID_PLANT_TABLE = Message("invalid_plant_table", "{path}: {owner}: {reason}")

_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Count = Annotated[int, Field(ge=2, le=MAX_COUNT)]
_ShaftPair = Annotated[list[str], Field(min_length=2, max_length=2)]
_PATH_KEYS = (*(key for key in PATH_OPTIONS if key != "plant"), "baseline")

# The machine options' own parsers check their values, so that they accept what a flag accepts.
_OPTION_TYPES: dict[str, Any] = {
    **get_type_hints(ReadOptions),
    **dict.fromkeys(get_option_specs(MachineOptions).keys() - {"plant"}, Any),
    **dict.fromkeys(_PATH_KEYS, Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]),
    **dict.fromkeys(("fs", "rpm", "interval_days"), _Positive),
    "pulses_per_rev": Annotated[int, Field(ge=1)],
    "description": str,
}
_Options: Any = TypedDict("_Options", _OPTION_TYPES, total=False)  # type: ignore[misc]


class _Point(_Options, total=False):
    shaft: str


class _Shaft(TypedDict, total=False):
    bearing: Any
    vanes: _Count
    poles: Annotated[_Count, Field(multiple_of=2)]
    rotor_bars: _Count


class _Gear(TypedDict):
    shafts: _ShaftPair
    teeth: Annotated[list[_Count], Field(min_length=2, max_length=2)]


class _Belt(TypedDict):
    shafts: _ShaftPair
    driver: _Positive
    driven: _Positive
    length: NotRequired[_Positive]


class _Type(_Options, total=False):
    shafts: Annotated[dict[str, _Shaft], Field(max_length=MAX_SHAFTS)]
    gears: Annotated[list[_Gear], Field(max_length=MAX_SHAFTS)]
    belts: Annotated[list[_Belt], Field(max_length=MAX_SHAFTS)]
    couplings: Annotated[list[_ShaftPair], Field(max_length=MAX_SHAFTS)]
    points: dict[str, _Point]


class _Machine(_Type, total=False):
    type: str


@with_config(ConfigDict(extra="forbid", strict=True))
class _Document(TypedDict):
    defaults: NotRequired[_Options]
    types: NotRequired[dict[str, _Type]]
    machines: Annotated[dict[str, _Machine], Field(min_length=1)]


_ADAPTER = TypeAdapter(_Document)
_KEYS_BY_SECTION = {
    "defaults": _Options,
    "types": _Type,
    "machines": _Machine,
    "points": _Point,
    "shafts": _Shaft,
    "gears": _Gear,
    "belts": _Belt,
}


class MergedPoint(NamedTuple):
    """The arguments of a `PointDefinition`."""

    options: dict[str, Any]
    drive_train: DriveTrain | None
    nominal_rpm: float | None


def validate_plant(
    document: Mapping[str, Any], *, path: Path, directory: Path
) -> dict[str, dict[str, MergedPoint]]:
    """Validate a parsed plant file, and merge the tables that apply to each point.

    Args:
        document: The parsed TOML.
        path: How messages name the file.
        directory: What the paths in the file are relative to.

    Returns:
        Each machine's points. A machine without points has one, named "".

    Raises:
        UsageError: A key or a value is invalid.
    """
    validator = _PlantValidator(path, directory)
    try:
        plant: Any = _ADAPTER.validate_python(document)
    except ValidationError as error:
        raise validator.translate_error(error, document) from None
    defaults = validator.check_options(("defaults",), plant.get("defaults", {}), {})
    validator.check_unique(("machines",), plant["machines"])
    types = {
        name: validator.check_options(("types", name), table, defaults)
        for name, table in plant.get("types", {}).items()
    }
    machines = {}
    for name, table in plant["machines"].items():
        location, inherited = ("machines", name), defaults
        if "type" in table:
            validator.check_reference((*location, "type"), table["type"], types, "type")
            inherited = types[table["type"]]
        machine = validator.check_options(location, table, inherited)
        machines[name] = dict(validator.iterate_points(location, machine))
    return machines


class _PlantValidator:
    """The checks that pydantic cannot make, with errors that name the machine, key and value."""

    def __init__(self, path: Path, directory: Path) -> None:
        self.path, self.directory = path, directory

    def check_options(
        self, location: KeyPath, table: Mapping[str, Any], inherited: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Check each option that a table states, and return it merged over `inherited`."""
        paths = {key: self.directory / table[key] for key in _PATH_KEYS if key in table}
        merged = _merge_tables(inherited, {**table, **paths})
        for key, value in table.items():
            with self._locate_errors((*location, key), value):
                validate_machine_options({"bearing_table": merged.get("bearing_table"), key: value})
        return merged

    def check_unique(self, location: KeyPath, names: Iterable[str]) -> None:
        """Reject blank names, and names that a manifest could not tell apart."""
        known: dict[str, str] = {}
        for name in names:
            if not (key := normalize_name(name)):
                raise self._create_error((*location, name), None, "The name is blank.")
            if known.setdefault(key, name) != name:
                reason = f"The name differs from {known[key]!r} only in case or spaces."
                raise self._create_error((*location, name), None, reason)

    def check_reference(
        self, location: KeyPath, name: str, names: Iterable[str], noun: str
    ) -> None:
        """Reject the name of a type or shaft that is not defined."""
        if name not in names:
            choices = f" Choose from {', '.join(names)}." if names else ""
            raise self._create_error(location, name, f"No {noun} has that name.{choices}")

    def iterate_points(
        self, location: KeyPath, machine: Mapping[str, Any]
    ) -> Iterator[tuple[str, MergedPoint]]:
        """Yield the name and the merged options of each point of a machine."""
        shafts, points = machine.get("shafts", {}), machine.get("points", {})
        self.check_unique((*location, "points"), points)
        connections = self._parse_connections(location, machine)
        inherited = {key: value for key, value in machine.items() if key in _OPTION_TYPES}
        first_rpm = inherited.pop("rpm", None)
        if len(shafts) > 1 and not points:
            reason = "A machine with several shafts needs 'points', each with its 'shaft'."
            raise self._create_error(location, None, reason)
        for name, table in (points or {"": {}}).items():
            point_location = (*location, "points", name) if name else location
            options = self.check_options(point_location, table, inherited)
            rpm, train = options.pop("rpm", None), None
            if "shaft" in table:
                self.check_reference((*point_location, "shaft"), table["shaft"], shafts, "shaft")
            elif len(shafts) > 1:
                reason = f"The key 'shaft' is missing. Choose from {', '.join(shafts)}."
                raise self._create_error(point_location, None, reason)
            if shafts:
                vanes = {shaft: values.get("vanes") for shaft, values in shafts.items()}
                measured = table.get("shaft", next(iter(shafts)))
                with self._locate_errors(location, None):
                    train = connect_shafts(vanes, measured=measured, **connections)
                if "bearing" not in options:
                    options["bearing"] = self._collect_bearings(location, shafts, train, options)
            if rpm is None and first_rpm:
                rpm = first_rpm / (train.get_shaft(next(iter(shafts))).speed_ratio if train else 1)
            with self._locate_errors(point_location, None):
                build_machine(options, drive_train=train)
            yield name, MergedPoint(options, train, rpm)

    def translate_error(self, error: ValidationError, document: Mapping[str, Any]) -> UsageError:
        """Convert the most informative of pydantic's errors."""
        # A misspelt key also makes the intended one missing, so unknown keys come first.
        detail = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
        location = _truncate_to_document(detail["loc"], document)
        key = str(detail["loc"][-1])
        if detail["type"] == "missing":
            return self._create_error(location, None, f"The key {key!r} is missing.")
        reason = f"{detail['msg'].replace('Input', 'The value').replace('dictionary', 'table')}."
        if detail["type"] == "extra_forbidden":
            section = location[-3] if len(location) > 2 else location[0] if location[1:] else ""
            keys = sorted(_KEYS_BY_SECTION.get(str(section), _Document).__annotations__)
            choices = difflib.get_close_matches(key.lower(), keys) or keys
            reason = f"The key is unknown. Choose from {', '.join(choices)}."
        return self._create_error(location, detail["input"], reason)

    def _parse_connections(self, location: KeyPath, machine: Mapping[str, Any]) -> dict[str, Any]:
        """Return the keywords of `connect_shafts` that all points of a machine share."""
        shafts = machine.get("shafts", {})
        for section in ("gears", "belts", "couplings"):
            for index, item in enumerate(machine.get(section, ())):
                pair = item if section == "couplings" else item["shafts"]
                for name in pair:
                    self.check_reference((*location, section, index), name, shafts, "shaft")
                if pair[0] == pair[1]:
                    reason = "Expected two different shafts."
                    raise self._create_error((*location, section, index), pair, reason)
        belts = []
        for index, belt in enumerate(machine.get("belts", ())):
            sizes = {key: value for key, value in belt.items() if key != "shafts"}
            with self._locate_errors((*location, "belts", index), sizes):
                belts.append(parse_belt(sizes, tuple(belt["shafts"])))
        motors = [
            Motor(name, shaft.get("poles"), shaft.get("rotor_bars"))
            for name, shaft in shafts.items()
            if "poles" in shaft or "rotor_bars" in shaft
        ]
        if len(motors) > 1:
            names = [motor.shaft for motor in motors]
            raise self._create_error((*location, "shafts"), names, "Only one may be a motor.")
        gears = machine.get("gears", ())
        return {
            "meshes": [GearMesh(tuple(gear["shafts"]), tuple(gear["teeth"])) for gear in gears],
            "belts": belts,
            "couplings": machine.get("couplings", ()),
            "motor": motors[0] if motors else None,
        }

    def _collect_bearings(
        self,
        location: KeyPath,
        shafts: Mapping[str, Any],
        train: DriveTrain,
        options: Mapping[str, Any],
    ) -> list[Any]:
        """Return the bearings of the measured shaft and of the shafts that mesh with it."""
        measured = train.shafts[0].name
        mates = {name for mesh in train.meshes if measured in mesh.shafts for name in mesh.shafts}
        bearings: list[Any] = []
        for shaft in train.shafts:
            value = shafts[shaft.name].get("bearing")
            with self._locate_errors((*location, "shafts", shaft.name, "bearing"), value):
                parsed = parse_bearings(
                    value, bearing_table=options.get("bearing_table"), shaft_ratio=shaft.speed_ratio
                )
            if shaft.name == measured or shaft.name in mates:
                bearings += parsed
        return bearings

    @contextmanager
    def _locate_errors(self, location: KeyPath, value: Any) -> Iterator[None]:
        try:
            yield
        except ShaftwiseError as error:
            cause = error.diagnostic.values.get("reason") if error.diagnostic else None
            reason = (
                f"{cause[0].upper()}{cause[1:]}."
                if error.code == "invalid_machine_option" and cause
                else str(error)
            )
            # In the file, a parameter is a key and not a flag.
            raise self._create_error(location, value, reason.replace("`", "'")) from error

    def _create_error(self, location: KeyPath, value: Any, reason: str) -> UsageError:
        """Create the error for a key's value, or for a whole table if `value` is None."""
        owner, keys = "top level", location
        if len(location) > 1 and location[0] in ("machines", "types"):
            owner, keys = f"{str(location[0]).removesuffix('s')} {location[1]!r}", location[2:]
        key = _format_key_path(keys)
        if value is None or not key:
            owner = f"{owner}, {key}" if key else owner
            return UsageError(INVALID_PLANT_TABLE(path=str(self.path), owner=owner, reason=reason))
        text = json.dumps(value, default=str, ensure_ascii=False)[:MAX_SHOWN_CHARACTERS]
        return UsageError(
            INVALID_PLANT_VALUE(
                path=str(self.path), owner=owner, key=key, value=text, reason=reason
            )
        )


def _merge_tables(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge options by replacement, and shafts and points by name and then by key."""
    merged = {**base, **overrides}
    for section in ("shafts", "points"):
        if section in base and section in overrides:
            merged[section] = base[section] | {
                name: base[section].get(name, {}) | table
                for name, table in overrides[section].items()
            }
    return merged


def _truncate_to_document(location: Sequence[str | int], document: Any) -> KeyPath:
    """Drop the items that pydantic appends to a location: missing keys and a union's members."""
    for depth, key in enumerate(location):
        is_index = isinstance(document, list) and isinstance(key, int)
        if not (is_index or (isinstance(document, dict) and key in document)):
            return tuple(location[:depth])
        document = document[key]
    return tuple(location)


def _format_key_path(keys: KeyPath) -> str:
    parts = (
        f"[{key}]"
        if isinstance(key, int)
        else f".{key}"
        if re.fullmatch(r"[\w-]+", key)
        else f'."{key}"'
        for key in keys
    )
    return "".join(parts).removeprefix(".")
