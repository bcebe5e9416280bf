"""The plant file, and the effective options of a measuring point."""

import difflib
import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from shaftwise.diagnostics import Message
from shaftwise.errors import ReadError, UsageError
from shaftwise.machine.description import Machine, build_machine
from shaftwise.machine.drive_train import DriveTrain
from shaftwise.names import normalize_name
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.spec import select_options
from shaftwise.recording import Recording

MAX_PLANT_BYTES = 32 * 2**20
MAX_LISTED_NAMES = 8

PLANT_NOT_READABLE = Message(
    "plant_not_readable", "The plant file {path} cannot be read: {reason}."
)
UNKNOWN_PLANT_NAME = Message(
    "unknown_plant_name", "{owner} has no {option} {name!r}. Choose from {choices}."
)
PLANT_NAME_REQUIRED = Message(
    "plant_name_required", "{owner} has several {option}s. Set `{option}` to one of {choices}."
)
SENSITIVITY_NOT_APPLIED = Message(
    "sensitivity_not_applied",
    "{name} is in volts, and its point has a 'sensitivity'. Read it with the point's options: "
    "sw.read(path, **plant.get_point(machine, point).read_options).",
)


@dataclass(frozen=True)
class MeasuringPoint:
    """Everything that is known about a measurement before its file is read.

    Attributes:
        machine: The machine as seen from the point.
        read_options: The keywords of `read`.
        nominal_rpm: The plant file's speed of the point's shaft. It is used only for a recording
            that has no speed of its own.
        baseline: A healthy recording of the point.
        slow_roll: A slow-roll recording of the point's probes.
        interval_days: The planned time between measurements.
    """

    machine: Machine
    read_options: ReadOptions = field(default_factory=ReadOptions)
    nominal_rpm: float | None = None
    baseline: Path | Recording | None = None
    slow_roll: Path | Recording | None = None
    interval_days: float | None = None

    def apply_nominal_rpm(self, recording: Recording) -> Recording:
        """Return the recording with `nominal_rpm`, unless it has a speed or a tacho."""
        if recording.rpm or recording.tacho is not None or not self.nominal_rpm:
            return recording
        return recording.replace(rpm=self.nominal_rpm, copy=False)


@dataclass(frozen=True)
class PointDefinition:
    """A point's options, merged from the plant's defaults, the type, the machine and the point."""

    options: Mapping[str, Any] = field(default_factory=dict)
    drive_train: DriveTrain | None = None
    nominal_rpm: float | None = None

    def resolve(self, overrides: Mapping[str, Any]) -> MeasuringPoint:
        """Build the point. Each value in `overrides` that is not None replaces the plant's."""
        options = {**self.options, **{k: v for k, v in overrides.items() if v is not None}}
        return MeasuringPoint(
            build_machine(options, drive_train=self.drive_train),
            cast(ReadOptions, select_options(options, ReadOptions)),
            self.nominal_rpm,
            options.get("baseline"),
            options.get("slow_roll"),
            options.get("interval_days"),
        )


@dataclass(frozen=True, eq=False)
class Plant:
    """A validated plant file.

    Attributes:
        path: The file.
        machines: The points of each machine, by name. A machine that lists no points has one
            definition, under the key "", which serves any point.
    """

    path: Path
    machines: Mapping[str, Mapping[str, PointDefinition]] = field(repr=False)

    def get_point(
        self, machine: str | None = None, point: str | None = None, **overrides: Any
    ) -> MeasuringPoint:
        """Return a point's read options and machine.

        Args:
            machine: The machine's name, in any letter case. It may be omitted if there is one.
            point: The point's name, likewise.
            **overrides: Read and machine options that replace the file's.

        Raises:
            UsageError: A name is unknown, or is needed to choose among several.
        """
        machine = _find_name(self._machine_names, machine, "machine", str(self.path))
        points = self.machines[machine]
        if "" in points:
            return points[""].resolve(overrides)
        names = {normalize_name(name): name for name in points}
        owner = f"{self.path}: the machine {machine!r}"
        return points[_find_name(names, point, "point", owner)].resolve(overrides)

    @functools.cached_property
    def _machine_names(self) -> dict[str, str]:
        return {normalize_name(name): name for name in self.machines}


def load_plant(path: str | os.PathLike[str] | Plant) -> Plant:
    """Read and validate a plant file. The result is cached until the file changes.

    Args:
        path: A TOML file, in UTF-8.

    Raises:
        ReadError: The file is missing or is not TOML.
        UsageError: A key or a value is invalid. The message names the machine, key and value.
    """
    if isinstance(path, Plant):
        return path
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"`plant` must be a path or a Plant, got {type(path).__name__}.")
    path = Path(path)
    try:
        status = path.stat()
        if status.st_size > MAX_PLANT_BYTES:
            reason = f"it exceeds {MAX_PLANT_BYTES // 2**20} MiB"
            raise ReadError(PLANT_NOT_READABLE(path=str(path), reason=reason))
        plant = _parse_plant(path, path.absolute(), (status.st_mtime_ns, status.st_size))
    except OSError as error:
        raise ReadError(PLANT_NOT_READABLE(path=str(path), reason=error.strerror)) from error
    if isinstance(plant, Plant):
        return plant
    raise type(plant)(*plant.args)


def resolve_point(
    options: Mapping[str, Any], *, machine: str | Machine | None = None, point: str | None = None
) -> MeasuringPoint:
    """Resolve the effective read options and machine of a manifest's row or a library call.

    Args:
        options: Read and machine keywords, and `baseline`. With `plant`, they override its values.
        machine: The machine's name in the plant file, or a `Machine` to use as it is.
        point: The point's name in the plant file. Without `plant`, the names are ignored.

    Raises:
        ReadError: The plant file cannot be read.
        UsageError: An option or a name is invalid.
    """
    if isinstance(machine, Machine):
        for option in select_options(options, MachineOptions).keys() - {"slow_roll"}:
            raise UsageError(f"`{option}` cannot be combined with a Machine object.")
        return replace(PointDefinition().resolve(options), machine=machine)
    if options.get("plant") is None:
        return PointDefinition().resolve(options)
    return load_plant(options["plant"]).get_point(machine, point, **options)


def resolve_recording(
    recording: Recording,
    options: Mapping[str, Any],
    *,
    machine: str | Machine | None = None,
    point: str | None = None,
) -> tuple[Recording, MeasuringPoint]:
    """Resolve the point of a recording that has been read, and supply what the recording lacks.

    The arguments are those of `resolve_point`.

    Returns:
        The recording with the point's tacho, channels, unit and speed, and the point.

    Raises:
        UsageError: The point has a sensitivity that has not been applied to the recording.
    """
    resolved = resolve_point(options, machine=machine, point=point)
    stated = resolved.read_options
    if stated.get("sensitivity") and set(recording.units) <= {None, "V", "mV"}:
        raise UsageError(SENSITIVITY_NOT_APPLIED(name=recording.name))
    selection = stated.get("channels")
    channels = [selection] if isinstance(selection, str | int) else selection
    if (tacho := stated.get("tacho")) is not None and recording.tacho is None:
        index = recording.get_channel_index(tacho)
        others = [other for other in range(len(recording.channels)) if other != index]
        recording = recording.pick(channels or others).replace(
            tacho=recording.samples[index], pulses_per_rev=stated.get("pulses_per_rev") or 1
        )
    elif channels and len(channels) < len(recording.channels):
        recording = recording.pick(channels)
    if stated.get("unit") and not any(recording.units):
        recording = recording.replace(units=stated["unit"], copy=False)
    return resolved.apply_nominal_rpm(recording), resolved


@functools.lru_cache(maxsize=4)
def _parse_plant(
    path: Path, absolute_path: Path, version: tuple[int, int]
) -> Plant | ReadError | UsageError:
    """Return the error too, so that an invalid file is not parsed again for every row."""
    import tomllib

    from shaftwise.machine.plant_schema import validate_plant

    try:
        document = tomllib.loads(absolute_path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        return ReadError(PLANT_NOT_READABLE(path=str(path), reason="it is not UTF-8 text"))
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        return ReadError(PLANT_NOT_READABLE(path=str(path), reason=f"invalid TOML: {error}"))
    try:
        machines = validate_plant(document, path=path, directory=absolute_path.parent)
    except UsageError as error:
        return error
    return Plant(
        path,
        {
            machine: {name: PointDefinition(*point) for name, point in points.items()}
            for machine, points in machines.items()
        },
    )


def _find_name(names: Mapping[str, str], requested: str | None, option: str, owner: str) -> str:
    """Look `requested` up in `names`, whose keys are normalized."""
    if requested is None:
        if len(names) == 1:
            return next(iter(names.values()))
        choices = list(names.values())[:MAX_LISTED_NAMES]
        raise UsageError(PLANT_NAME_REQUIRED(owner=owner, option=option, choices=choices))
    if (key := normalize_name(str(requested))) in names:
        return names[key]
    nearest = difflib.get_close_matches(key, names, n=MAX_LISTED_NAMES, cutoff=0)
    choices = [names[name] for name in nearest]
    raise UsageError(
        UNKNOWN_PLANT_NAME(owner=owner, option=option, name=requested, choices=choices)
    )
