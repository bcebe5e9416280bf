"""`shaftwise orders`: the speed, and vibration against shaft angle."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from shaftwise.cli import options, rotor_options
from shaftwise.options.read import ReadOptions

if TYPE_CHECKING:
    from shaftwise.results import Row
    from shaftwise.rotor.cycles import CrankAngle
    from shaftwise.rotor.orders import Orders
    from shaftwise.rotor.run_up import RunUp

RpmRange = Annotated[
    str | None,
    Option("--rpm-range", metavar="LOW,HIGH", help="The search range for an unknown speed."),
]
MaxOrder = Annotated[
    float | None, Option("--max-order", metavar="N", help="The highest order kept; else 50.")
]
TrackedOrders = Annotated[
    list[str] | None,
    Option("--order", metavar="N", help="An order for the Bode plot; else 1. Repeatable."),
]
Crank = Annotated[bool, Option("--crank", help="Add the level against crank angle.")]
CycleRevs = Annotated[
    int,
    Option("--cycle-revs", metavar="N", min=1, help="Revolutions per cycle: 2 for a four-stroke."),
]
Tdc = Annotated[
    float | None,
    Option("--tdc", metavar="DEGREES", help="The angle of top dead centre after the tacho pulse."),
]
TableName = Annotated[
    Literal["lines", "average", "crank", "bode"],
    Option("--table", metavar="NAME", help="What to print and write: lines, average, crank, bode."),
]


def orders(
    file: rotor_options.File,
    *,
    read_options: ReadOptions,
    trust_rpm: rotor_options.TrustRpm = False,
    rpm_range: RpmRange = None,
    max_order: MaxOrder = None,
    order: TrackedOrders = None,
    slow_roll: rotor_options.SlowRoll = None,
    rotation: rotor_options.Rotation = None,
    crank: Crank = False,
    cycle_revs: CycleRevs = 1,
    tdc: Tdc = None,
    band: rotor_options.Band = None,
    table: TableName = "lines",
    as_json: options.Json = False,
    out: options.Out = None,
    report: options.Report = None,
) -> None:
    """Find the speed and track orders: spectrum, map, average, crank angle, Bode and cascade.

    The speed comes from the tacho, from --rpm refined by the signal, or from the vibration alone
    with a confidence. A changing speed gets Bode, polar and cascade plots, and a steady one the
    synchronous average.

    \b
    Example:
      shaftwise orders run-up.tdms --tacho KP --report run-up.html
      shaftwise orders engine.wav --rpm 1500 --crank --cycle-revs 2 --report engine.html
    """
    from shaftwise.cli.terminal import print_json
    from shaftwise.io.tables import write_table
    from shaftwise.machine.probes import parse_rotation
    from shaftwise.monitoring.outputs import check_outputs
    from shaftwise.rotor.orders import orders as track_recording

    tracked_orders = rotor_options.parse_numbers(order, "--order")
    band_hz = rotor_options.parse_range(band, "--band")
    search_rpm = rotor_options.parse_range(rpm_range, "--rpm-range")
    direction = parse_rotation(rotation) if rotation else None
    check_outputs(filter(None, (file, slow_roll)), out=out, report=report)
    with rotor_options.record_warnings() as warnings:
        recording, slow_roll_recording = rotor_options.read_with_slow_roll(
            file, slow_roll, read_options
        )
        result = track_recording(
            recording,
            max_order=max_order,
            rpm_range=search_rpm,
            trust_rpm=trust_rpm,
            slow_roll=slow_roll_recording,
        )
    is_transient = result.speed.is_transient
    needs_crank = crank or band_hz or tdc is not None or table == "crank"
    needs_run_up = is_transient or tracked_orders or table == "bode"
    crank_angle = result.crank(cycle_revs, tdc_deg=tdc, band_hz=band_hz) if needs_crank else None
    run_up = result.run_up(tracked_orders or [1]) if needs_run_up else None
    average = result.average(cycle_revs) if not is_transient or table == "average" else None
    rows = ({"average": average, "crank": crank_angle, "bode": run_up}.get(table) or result).rows()
    if report:
        from shaftwise.report.orders import build_orders_report
        from shaftwise.report.page import write_page

        settings = {"file": file, "slow_roll": slow_roll, "max_order": result.max_order}
        page = build_orders_report(
            result,
            average=average,
            crank=crank_angle,
            run_up=run_up,
            rotation=direction,
            warnings=warnings,
            settings={**settings, **read_options},
        )
        write_page(page, report)
    if out:
        write_table(rows, out)
    if as_json:
        document = {"file": file, "speed": result.speed.to_dict()}
        for key in ("criticals", "resonances_2x", "instabilities"):
            document[key] = [item.to_dict() for item in getattr(run_up, key, ())]
        print_json({**document, table: rows, "warnings": warnings})
    else:
        _print_result(result, run_up, crank_angle, [] if out and table != "lines" else rows)


def _print_result(
    result: Orders, run_up: RunUp | None, crank: CrankAngle | None, rows: list[Row]
) -> None:
    from shaftwise.cli.terminal import print_stdout, print_table
    from shaftwise.rotor.summaries import summarize_crank_angle, summarize_orders, summarize_run_up

    print_stdout(summarize_orders(result, run_up))
    for sentence in summarize_run_up(run_up) if run_up else ():
        print_stdout(sentence)
    if crank:
        for index in range(len(crank.channels)):
            print_stdout(summarize_crank_angle(crank, index))
    if rows:
        print_stdout()
        print_table(rows)
