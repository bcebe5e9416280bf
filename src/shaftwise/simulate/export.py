"""Writing a simulator's dataset as TDMS files with a manifest."""

import inspect
import pkgutil
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_args

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError, WriteError
from shaftwise.files import PathLike
from shaftwise.io.formats.tdms import write_tdms
from shaftwise.io.tables import write_table
from shaftwise.results import Row

type SimulatorKind = Literal["compressor", "rotor", "bearing", "gearbox", "lorenz", "plant"]
"""The modules of this package that have a `dataset` function."""

MANIFEST_NAME = "manifest.csv"
# The manifest column that tells our own output, which may be replaced, from a user's data.
MARKER_COLUMN = "simulated"
TACHO_CHANNEL = "tacho"

UNKNOWN_SIMULATOR = Message("unknown_simulator", "`kind` must be one of {choices}, got {kind!r}.")
NOT_A_SIMULATION = Message(
    "output_not_a_simulation",
    "{path} exists, and is not part of a finished simulation. Choose another `output_directory`.",
)


def write_dataset(
    kind: SimulatorKind, output_directory: PathLike, **parameters: Any
) -> tuple[Path, list[Row]]:
    """Write simulated recordings as TDMS files, and list them in manifest.csv.

    Args:
        kind: The simulator.
        output_directory: Where the files go. An earlier simulation there is replaced.
        parameters: The keywords of the simulator's `dataset`, such as `seed` and `count`.

    Returns:
        The path of the manifest, and its rows.

    Raises:
        UsageError: `kind` or a parameter is invalid.
        WriteError: A file cannot be written, or would replace one that was not simulated.
    """
    if kind not in (choices := get_args(SimulatorKind.__value__)):
        raise UsageError(UNKNOWN_SIMULATOR(kind=kind, choices=choices))
    # By name, because importing every simulator would import scipy.signal and scipy.integrate.
    generate_dataset = pkgutil.resolve_name(f"{__package__}.{kind}:dataset")
    try:
        inspect.signature(generate_dataset).bind(**parameters)
    except TypeError as error:
        raise UsageError(f"The {kind} simulator {error}.") from error
    for name, minimum in (("seed", 0), ("count", 1)):
        value = parameters.get(name, minimum)
        if not (isinstance(value, Integral) and int(value) >= minimum):
            raise UsageError(f"`{name}` must be an integer of {minimum} or more, got {value}.")
    manifest_path = Path(output_directory) / MANIFEST_NAME
    may_replace = _is_simulated_manifest(manifest_path)
    if manifest_path.exists() and not may_replace:
        raise WriteError(NOT_A_SIMULATION(path=str(manifest_path)))
    rows = []
    for index, (recording, truth) in enumerate(generate_dataset(**parameters)):
        path = manifest_path.with_name(f"{kind}_{index:03d}_{truth['label']}.tdms")
        if path.exists() and not may_replace:
            raise WriteError(NOT_A_SIMULATION(path=str(path)))
        write_tdms(recording, path, group=MARKER_COLUMN, tacho_name=TACHO_CHANNEL)
        row = {"file": path.name, **truth}
        if recording.tacho is not None:
            row |= {"tacho": TACHO_CHANNEL, "pulses_per_rev": recording.pulses_per_rev}
        rows.append(row | {MARKER_COLUMN: kind})
    write_table(rows, manifest_path)
    return manifest_path, rows


def _is_simulated_manifest(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARKER_COLUMN.encode() in file.readline().strip().split(b",")
