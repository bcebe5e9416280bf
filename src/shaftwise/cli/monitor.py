"""`shaftwise monitor`: the history of each machine, its alarms and the work list."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from shaftwise.cli import options
from shaftwise.cli.main import TYPER_SETTINGS
from shaftwise.cli.option_groups import expand_option_groups
from shaftwise.cli.terminal import (
    print_json,
    print_stderr,
    print_stdout,
    print_table,
    show_progress,
)
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions
from shaftwise.results import Row

if TYPE_CHECKING:
    from shaftwise.monitoring.history.api import History

HistoryPath = Annotated[Path, Argument(metavar="HISTORY", help="The history file, as plant.db.")]
MachineName = Annotated[str, Argument(metavar="MACHINE", help="The machine's name.")]
MachineFilter = Annotated[
    str | None, Option("--machine", metavar="NAME", help="Only this machine.")
]
PointFilter = Annotated[str | None, Option("--point", metavar="NAME", help="Only this point.")]

PRINTED_HISTORY_COLUMNS = (
    *("machine", "point", "time", "rpm", "level_rms", "unit", "velocity_rms_mm_s", "status"),
    *("alarm", "fault", "label", "events", "file"),
)

monitor = Typer(
    name="monitor",
    help="""Follow machines over time: a history, alarms and a work list.

    \b
    Example:
      shaftwise monitor add plant.db route.csv --plant plant.toml
      shaftwise monitor status plant.db --report plant.html
    """,
    no_args_is_help=True,
    **TYPER_SETTINGS,
)


def _register_command(name: str) -> Callable[[Callable[..., None]], Any]:
    return lambda function: monitor.command(name)(expand_option_groups(function))


def _create_text_option(flag: str, metavar: str, help_text: str) -> Any:
    return Option(flag, metavar=metavar, help=help_text)


@_register_command("add")
def add_recordings(
    history_path: HistoryPath,
    inputs: options.Inputs,
    *,
    machine: Annotated[
        str | None, _create_text_option("--machine", "NAME", "For inputs that name no machine.")
    ] = None,
    point: Annotated[
        str | None, _create_text_option("--point", "NAME", "For inputs that name no point.")
    ] = None,
    time: Annotated[
        str | None, _create_text_option("--time", "TIME", "For inputs that state no time; in UTC.")
    ] = None,
    read_options: ReadOptions,
    machine_options: MachineOptions,
    run_options: RunOptions,
    as_json: options.Json = False,
) -> None:
    """Analyse new recordings and store the results.

    The history is created if it does not exist. A recording that it already has is skipped.

    \b
    Example:
      shaftwise monitor add plant.db route.csv --plant plant.toml --jobs 4
      shaftwise monitor add plant.db de.wav --machine P-101 --point DE --rpm 1780 --unit g
    """
    from shaftwise.cli.runner import exit_on_failure, print_problems
    from shaftwise.monitoring.history.api import open_history
    from shaftwise.monitoring.ranking import format_status_counts

    all_options: Any = {**read_options, **machine_options, **run_options}
    with show_progress("Monitoring") as update_progress:
        fleet = open_history(history_path).add_recordings(
            inputs, machine=machine, point=point, time=time, progress=update_progress, **all_options
        )
    print_problems(fleet.results)
    counts = fleet.count_statuses()
    added_count = sum(row["added"] for row in fleet.iterate_rows())
    stored_count = len(fleet.results) - added_count - counts["failed"]
    if as_json:
        print_json(fleet.iterate_documents())
    else:
        print_stdout(
            f"{added_count:,} added, {stored_count:,} already in {history_path}. "
            f"Recordings: {format_status_counts(counts) or 'none'}."
        )
    exit_on_failure(fleet.results)


@_register_command("status")
def show_status(
    history_path: HistoryPath,
    *,
    time: Annotated[
        str | None, _create_text_option("--time", "TIME", "Decide what is overdue at this time.")
    ] = None,
    as_json: options.Json = False,
    out: options.Out = None,
    report: options.Report = None,
) -> None:
    """Show the work list: a row for each machine, the most urgent first.

    \b
    Example:
      shaftwise monitor status plant.db --out work-list.csv --report plant.html
    """
    from shaftwise.monitoring.history.work_list import WORK_LIST_COLUMNS, format_alarm_counts

    history = _open_existing_history(history_path, out=out, report=report)
    rows = history.get_work_list(time=time)
    _write_table(rows, out, WORK_LIST_COLUMNS)
    if report:
        from shaftwise.report.history import write_history_report

        write_history_report(history, report, time=time)
    if as_json:
        print_json(iter(rows))
    else:
        print_table(map(_format_work_list_row, rows))
    print_stderr(format_alarm_counts(rows))


@_register_command("history")
def show_history(
    history_path: HistoryPath,
    *,
    machine: MachineFilter = None,
    point: PointFilter = None,
    indicators: Annotated[
        bool, Option("--indicators", help="Give a row for each indicator, with its limits.")
    ] = False,
    as_json: options.Json = False,
    out: options.Out = None,
) -> None:
    """Show a row for each measurement, with its own status and its point's alarm at that time.

    \b
    Example:
      shaftwise monitor history plant.db --machine P-101 --out p101.csv
    """
    from shaftwise.monitoring.history.tables import MEASUREMENT_COLUMNS

    history = _open_existing_history(history_path, out=out)
    points = history.list_points(machine, point)

    def iterate_rows() -> Iterable[Row]:
        if indicators:
            return (row for names in points for row in history.get_trend(*names).rows())
        return history.iterate_measurements(machine, point)

    _write_table(iterate_rows(), out, () if indicators else MEASUREMENT_COLUMNS)
    if as_json:
        print_json(iter(iterate_rows()))
    elif out:
        print_stdout(f"Wrote the history of {len(points):,} points to {out}.")
    elif indicators:
        print_table(iterate_rows())
    else:
        print_table({name: row[name] for name in PRINTED_HISTORY_COLUMNS} for row in iterate_rows())


@_register_command("event")
def record_event(
    history_path: HistoryPath,
    machine: MachineName,
    kind: Annotated[
        str, Argument(metavar="KIND", help="acknowledge, repair, label, or a fault's name.")
    ],
    label: Annotated[
        str | None, Argument(metavar="[LABEL]", help="For label: the class, as outer_race.")
    ] = None,
    *,
    point: PointFilter = None,
    time: Annotated[
        str | None,
        _create_text_option("--time", "TIME", "In UTC. The default is the latest measurement's."),
    ] = None,
    since: Annotated[
        str | None,
        _create_text_option("--since", "TIME", "For label: every measurement from this time on."),
    ] = None,
    note: Annotated[str, _create_text_option("--note", "TEXT", "Shown in the report.")] = "",
) -> None:
    """Record an acknowledgement, a repair or a corrected label.

    A repair clears the alarm and starts a new baseline.

    \b
    Example:
      shaftwise monitor event plant.db P-101 acknowledge --note "Work order 4711"
      shaftwise monitor event plant.db P-101 label outer_race --point DE --since 2025-03-01
      shaftwise monitor event plant.db P-101 repair --time 2025-04-12
    """
    event = _open_existing_history(history_path).record_event(
        machine,
        kind,
        point=point,
        time=time,
        label=label,
        since=since,
        note=note,
    )
    subject = f"the label '{event.label}'" if event.label else f"'{event.kind}'"
    print_stdout(f"Recorded {subject} for {machine} at {event.time} UTC.")


@_register_command("export")
def export_labels(
    history_path: HistoryPath,
    *,
    out: Annotated[Path, Option("--out", metavar="FILE", help="The .csv manifest to write.")],
    machine: MachineFilter = None,
    point: PointFilter = None,
) -> None:
    """Write the labelled measurements as a manifest for train.

    \b
    Example:
      shaftwise monitor export plant.db --out labelled.csv
    """
    from shaftwise.errors import UsageError

    if out.suffix.lower() != ".csv":
        raise UsageError(f"`out={out}` must end in .csv.")
    rows = _open_existing_history(history_path, out=out).get_training_manifest(machine, point)
    if not rows:
        raise UsageError(f"{history_path} has no labelled measurement. Record a 'label' event.")
    _write_table(rows, out, ())
    print_stdout(f"Wrote {len(rows):,} labelled measurements to {out}.")


@_register_command("remove")
def remove_measurements(
    history_path: HistoryPath,
    machine: MachineName,
    *,
    point: PointFilter = None,
    time: Annotated[
        str | None, _create_text_option("--time", "TIME", "The measurement's exact time, in UTC.")
    ] = None,
    all_times: Annotated[bool, Option("--all", help="Every measurement, at any time.")] = False,
) -> None:
    """Delete measurements that were added under a wrong name or time.

    \b
    Example:
      shaftwise monitor remove plant.db P-101 --point DE --time 2052-03-01T09:30
    """
    from shaftwise.errors import UsageError

    if (time is not None) == all_times:
        raise UsageError("Give either --time or --all.")
    count = _open_existing_history(history_path).remove_measurements(machine, point, time=time)
    print_stdout(f"Measurements removed: {count:,}.")


def _open_existing_history(
    path: Path, *, out: Path | None = None, report: Path | None = None
) -> History:
    from shaftwise.monitoring.history.api import open_history

    history = open_history(path, create=False)
    if out or report:
        from shaftwise.monitoring.outputs import check_outputs

        check_outputs([path], out=out, report=report)
    return history


def _write_table(rows: Iterable[Row], path: Path | None, columns: Sequence[str]) -> None:
    if path:
        from shaftwise.io.tables import write_table

        write_table(rows, path, columns=columns)


def _format_work_list_row(row: Row) -> Row:
    return {
        "machine": row["machine"],
        "alarm": f"{row['alarm']} (acknowledged)" if row["acknowledged"] else row["alarm"],
        "status": row["status"],
        "point": row["point"] if row["status"] != "healthy" or row["fault"] else None,
        "fault": row["fault"] and row["fault"].replace("_", " "),
        "severity": row["severity"] and round(row["severity"], 2),
        "since": row["first_alarm"] and row["first_alarm"][: len("YYYY-MM-DD")],
        "change": row["change"] and f"{row['change'] - 1:+.0%}",
        "overdue": row["overdue"] or None,
        "action": row["action"],
    }
