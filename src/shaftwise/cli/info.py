"""`shaftwise info`: what was read from each file, and a machine's forcing frequencies."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from shaftwise.cli import options
from shaftwise.cli.option_groups import Without, get_flag
from shaftwise.errors import UsageError
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions

if TYPE_CHECKING:
    from shaftwise.io.description import FileDescription
    from shaftwise.io.entry import Entry
    from shaftwise.machine.description import Machine
    from shaftwise.monitoring.result import FleetResult
    from shaftwise.monitoring.task import Outcome
    from shaftwise.results import Row

type _Info = tuple[FileDescription, list[Row]]


def info(
    inputs: Annotated[
        list[Path] | None,
        Argument(metavar="[INPUT...]", help="Recordings, directories, manifests or a plant file."),
    ] = None,
    *,
    read_options: ReadOptions,
    machine_options: MachineOptions,
    run_options: Annotated[RunOptions, Without("scheduler")],
    as_json: options.Json = False,
    out: options.Out = None,
) -> None:
    """Show what was read, and a machine's forcing frequencies.

    For a recording: its channels, rate, length, units, speed and data quality, and the
    options with which it was parsed. It needs no sampling rate. rms keeps the mean, ac_rms
    removes it, and peak is the largest distance from the mean. A machine that is described
    adds its forcing frequencies, which need no recording.

    \b
    Example:
      shaftwise info pump.tdms
      shaftwise info recordings/ --sensitivity "100 mV/g" --json
      shaftwise info --rpm 1482 --teeth 23,71 --bearing 6205
      shaftwise info plant.toml
    """
    all_options: dict[str, Any] = {**read_options, **machine_options}
    paths = list(inputs or [])
    if len(paths) == 1 and paths[0].suffix.lower() == ".toml":
        all_options["plant"] = paths.pop()
    if not paths:
        _list_machines(all_options, as_json=as_json, out=out)
        return

    from shaftwise.cli.runner import run_fleet_command
    from shaftwise.monitoring.task import Task

    task = Task("Reading", _describe_entry, _summarize)
    run_fleet_command(
        task,
        paths,
        all_options,
        run_options,
        as_json=as_json,
        out=out,
        print_details=_print_details,
    )


def _list_machines(all_options: dict[str, Any], *, as_json: bool, out: Path | None) -> None:
    """Print the forcing frequencies of the options' machine, or of each point in the plant."""
    from shaftwise.cli.terminal import print_json, print_table
    from shaftwise.io.tables import write_table
    from shaftwise.machine.plant import load_plant, resolve_point
    from shaftwise.monitoring.outputs import check_outputs

    names: list[dict[str, str]] = [{}]
    if plant_path := all_options.get("plant"):
        check_outputs([Path(plant_path)], out=out)
        machines = load_plant(plant_path).machines
        names = [{"machine": name, "point": point} for name in machines for point in machines[name]]
    rows = []
    for name in names:
        point = resolve_point(all_options, **name)
        rpm = point.read_options.get("rpm") or point.nominal_rpm
        rows += [name | row for row in _tabulate_frequencies(point.machine, rpm)]
    if not rows:
        raise UsageError("Name a recording or a plant file, or describe a machine and set `rpm`.")
    if out:
        write_table(rows, out)
    if as_json:
        print_json(rows)
    else:
        print_table(rows)


def _tabulate_frequencies(machine: Machine, rpm: float | None) -> list[Row]:
    """Return no rows without a speed, or if nothing but the measured shaft is known."""
    frequencies = machine.get_forcing_frequencies(rpm) if rpm else ()
    if len(frequencies) < 2:
        return []
    return [
        {
            "forcing": source.name,
            "component": source.component,
            "order": source.order,
            "hz": source.hz,
        }
        for source in frequencies
    ]


def _describe_entry(entry: Entry) -> _Info:
    from shaftwise.io.description import describe_reader
    from shaftwise.options.spec import select_options

    with entry.open() as reader:
        description = describe_reader(reader)
    if not select_options(entry.options, MachineOptions):
        return description, []
    return description, _tabulate_frequencies(entry.get_machine(), description.rpm)


def _summarize(result: _Info) -> Outcome:
    from shaftwise.monitoring.task import Outcome

    description, frequencies = result
    first, *others = rows = description.rows()
    file_columns = list(first)[: list(first).index("channel")]
    hidden = ["mean"] if any(row["start_s"] for row in rows) else ["mean", "start_s"]
    display_rows = [
        first | dict.fromkeys(hidden) | {"fs": f"{first['fs']:.6g}" if first["fs"] else "unknown"},
        *(row | dict.fromkeys(hidden + file_columns) for row in others),
    ]
    return Outcome(
        description.format,
        rows,
        document=description.to_dict() | {"forcing_frequencies": frequencies},
        display_rows=display_rows,
    )


def _print_details(fleet: FleetResult) -> None:
    """Print each distinct set of parsing options, and each distinct table of frequencies."""
    from shaftwise.cli.terminal import print_stdout, print_table

    files_by_flags: dict[str, list[str]] = {}
    files_by_table: dict[str, list[str]] = {}
    tables = {}
    for result in fleet.results:
        document = result.outcome.document or {}
        if flags := _format_flags(document.get("options", {})):
            files_by_flags.setdefault(flags, []).append(result.entry.file)
        if table := document.get("forcing_frequencies"):
            tables[str(table)] = table
            files_by_table.setdefault(str(table), []).append(result.entry.file)
    if files_by_flags:
        print_stdout()
    for flags, files in files_by_flags.items():
        print_stdout(f"{_format_files(files)}: read with {flags}")
    for key, files in files_by_table.items():
        print_table(tables[key], title=f"\nForcing frequencies of {_format_files(files)}")


def _format_files(files: list[str]) -> str:
    return files[0] if len(files) == 1 else f"{files[0]} and {len(files) - 1:,} more"


def _format_flags(format_options: dict[str, Any]) -> str:
    """Return the parsing options as flags, or "" for a format that has none."""
    from shaftwise.io.format_options import DELIMITER_NAMES

    values = {key: value for key, value in format_options.items() if value is not None}
    names = {character: name for name, character in DELIMITER_NAMES.items()}
    if "delimiter" in values:
        values["delimiter"] = names.get(values["delimiter"], values["delimiter"])
    flags = (f"{get_flag(key)} {shlex.quote(str(value))}" for key, value in values.items())
    return " ".join(flags) if len(values) > 1 else ""
