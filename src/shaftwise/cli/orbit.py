"""`shaftwise orbit`: orbits, full spectrum and holospectrum from pairs of probes."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from shaftwise.cli import options, rotor_options
from shaftwise.cli.option_groups import Without
from shaftwise.errors import UsageError
from shaftwise.options.read import ReadOptions

if TYPE_CHECKING:
    from shaftwise.rotor.planes import Planes

XChannel = Annotated[str | None, Option("--x", metavar="CH", help="The first probe's channel.")]
YChannel = Annotated[str | None, Option("--y", metavar="CH", help="The second probe's channel.")]
ChannelPairs = Annotated[
    list[str] | None,
    Option("--plane", metavar="X,Y", help="A pair of probes. Repeat it along the shaft."),
]
AnglePairs = Annotated[
    list[str] | None,
    Option(
        "--probe-angles",
        metavar="A,B",
        help="Required. From the driver: 0,90 (anticlockwise from the right) or 45R,45L (from "
        "the top). Once for all planes, or once for each.",
    ),
]
ComponentOrders = Annotated[
    list[str] | None,
    Option("--order", metavar="N", help="A component to show; else all are found. Repeatable."),
]
Clearance = Annotated[
    float | None,
    Option("--clearance", metavar="SIZE", help="The bearing's diametral clearance, in --unit."),
]


def orbit(
    file: rotor_options.File,
    *,
    x: XChannel = None,
    y: YChannel = None,
    plane: ChannelPairs = None,
    probe_angles: AnglePairs = None,
    rotation: rotor_options.Rotation = None,
    order: ComponentOrders = None,
    band: rotor_options.Band = None,
    slow_roll: rotor_options.SlowRoll = None,
    clearance: Clearance = None,
    trust_rpm: rotor_options.TrustRpm = False,
    read_options: Annotated[ReadOptions, Without("channels")],
    as_json: options.Json = False,
    out: options.Out = None,
    report: options.Report = None,
) -> None:
    """Show orbits, the full spectrum and the holospectrum.

    The probe angles and the rotation are required, since the signals do not determine them. The
    table lists each component's ellipse, and the report contains all figures.

    \b
    Example:
      shaftwise orbit run.tdms --x X --y Y --probe-angles 45R,45L --rotation ccw --tacho KP
    """
    from shaftwise.cli.terminal import print_json
    from shaftwise.io.tables import write_table
    from shaftwise.monitoring.outputs import check_outputs
    from shaftwise.rotor.planes import orbit_planes

    channels = _parse_channels(x, y, plane)
    orders = rotor_options.parse_numbers(order, "--order")
    band_hz = rotor_options.parse_range(band, "--band")
    check_outputs(filter(None, (file, slow_roll)), out=out, report=report)
    with rotor_options.record_warnings() as warnings:
        recording, slow_roll_recording = rotor_options.read_with_slow_roll(
            file, slow_roll, read_options | {"channels": channels}
        )
        planes = orbit_planes(
            recording,
            [(index, index + 1) for index in range(0, len(channels), 2)],
            probe_angles=probe_angles or None,
            rotation=rotation,
            slow_roll=slow_roll_recording,
            clearance=clearance,
            trust_rpm=trust_rpm,
        )
    rows = planes.rows(orders)
    if report:
        from shaftwise.report.orbits import build_orbit_report
        from shaftwise.report.page import write_page

        settings = {"file": file, "probes": channels, "probe_angles": probe_angles}
        settings |= {"rotation": rotation, "slow_roll": slow_roll, **read_options}
        page = build_orbit_report(
            planes, orders=orders, band_hz=band_hz, warnings=warnings, settings=settings
        )
        write_page(page, report)
    if out:
        write_table(rows, out)
    if as_json:
        print_json({"file": file, **planes.to_dict(orders), "warnings": warnings})
    else:
        _print_planes(planes, orders)


def _parse_channels(x: str | None, y: str | None, planes: list[str] | None) -> list[str]:
    pairs = [plane.split(",") for plane in planes or ()]
    if x is not None or y is not None or not pairs:
        pairs.insert(0, [x or "", y or ""])
    if not all(len(pair) == 2 and all(map(str.strip, pair)) for pair in pairs):
        raise UsageError(
            "Name two probes with --x and --y, or each pair with --plane X,Y. "
            "shaftwise info lists a file's channels."
        )
    channels = [name.strip() for pair in pairs for name in pair]
    if len(set(channels)) < len(channels):
        from shaftwise.rotor.preprocessing import DUPLICATE_PROBE

        raise UsageError(DUPLICATE_PROBE(channels=channels))
    return channels


def _print_planes(planes: Planes, orders: list[float] | None) -> None:
    from shaftwise.cli.terminal import print_stdout, print_table
    from shaftwise.rotor.summaries import describe_viewpoint, summarize_centerline, summarize_orbit

    print_stdout(f"The speed is {planes.orbits[0].speed.words}.")
    for plane in planes.orbits:
        print_stdout(f"\n{describe_viewpoint(plane)}\n{summarize_orbit(plane)}")
        if plane.centerline.has_gap:
            print_stdout(summarize_centerline(plane))
        print_stdout()
        print_table({**row, "plane": None} for row in plane.rows(orders))
    print_stdout("\nAmplitudes marked _pp are peak-to-peak.")
