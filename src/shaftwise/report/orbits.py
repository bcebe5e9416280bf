"""The report on a shaft's orbits, at one plane or several."""

from collections.abc import Mapping, Sequence
from typing import Any

from shaftwise.plot.cascades import plot_cascade
from shaftwise.plot.holospectra import plot_full_spectrum, plot_holospectrum, plot_holospectrum_3d
from shaftwise.plot.orbits import plot_centerline, plot_orbits, plot_timebase
from shaftwise.report.page import Block, Chart, Page, Section, Table, Text, Tiles
from shaftwise.rotor.orbits import Orbit
from shaftwise.rotor.planes import Planes
from shaftwise.rotor.summaries import describe_viewpoint, summarize_centerline, summarize_orbit
from shaftwise.units import format_unit

MAX_3D_ORDERS = 3


def build_orbit_report(
    result: Orbit | Planes,
    *,
    orders: Sequence[float] | None = None,
    band_hz: tuple[float, float] | None = None,
    warnings: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
) -> Page:
    """Build the report.

    Args:
        result: The orbit at one plane or several.
        orders: The components of the holospectrum. By default they are detected.
        band_hz: The band of the filtered orbit.
        warnings: Shown at the top of the page.
        settings: Listed at the end of the page.
    """
    planes = result if isinstance(result, Planes) else Planes((result,))
    largest = max(planes.orbits, key=lambda orbit: orbit.raw.max_radius)
    summary = f"The speed is {largest.speed.words}. "
    blocks: list[Block] = [Text(warning, "warn") for warning in warnings]
    if len(planes.orbits) == 1:
        blocks += _build_plane_blocks(largest, orders, band_hz)
    else:
        summary += f"The shaft moves most at {','.join(largest.probes)}. "
        blocks.append(_build_3d_section(planes, largest, orders))
        blocks += [
            Section(f"Plane {','.join(orbit.probes)}", _build_plane_blocks(orbit, orders, band_hz))
            for orbit in planes.orbits
        ]
    summary += summarize_orbit(largest)
    return Page(f"Orbit of {largest.name}", summary, blocks, settings or {})


def _build_plane_blocks(
    orbit: Orbit, orders: Sequence[float] | None, band_hz: tuple[float, float] | None
) -> list[Block]:
    (ellipse_1x,) = orbit.holospectrum([1])
    unit = f" ({format_unit(orbit.unit)})" if orbit.unit else ""
    tiles = {
        "Speed (rpm)": orbit.rpm,
        f"Smax, raw{unit}": orbit.raw.max_radius,
        f"1x peak-to-peak{unit}": 2 * ellipse_1x.major,
        "1x precession": ellipse_1x.precession,
    }
    spectrum = Chart(
        plot_full_spectrum(orbit),
        "Each ellipse is a forward circle plus a backward one. The larger gives its precession, "
        "and equal amplitudes make a straight line.",
    )
    blocks: list[Block] = [
        Tiles(tiles),
        _build_orbit_section(orbit, band_hz),
        _build_holospectrum_section(orbit, orders, unit),
        Section("Full spectrum", [spectrum]),
    ]
    if orbit.speed.is_transient:
        caption = (
            "The whole run. Oil whirl follows the speed just inside the 0.5x line, and oil whip "
            "stays at one frequency; both are forward. A rub has backward components."
        )
        cascade = Chart(plot_cascade(orbit.cascade), caption)
        blocks.append(Section("Full-spectrum cascade", [cascade]))
    if orbit.centerline.has_gap:
        content: list[Block] = [summarize_centerline(orbit), plot_centerline(orbit)]
        blocks.append(Section("Shaft centreline", content))
    return blocks


def _build_orbit_section(orbit: Orbit, band_hz: tuple[float, float] | None) -> Section:
    marks = (
        "The shaft moves from each blank to its dot, which is a keyphasor mark."
        if orbit.has_phase_reference
        else "There is no keyphasor, so there are no marks and no phase lags."
    )
    components = ", ".join(ellipse.name for ellipse in orbit.get_purified_ellipses())
    chart = Chart(
        plot_orbits(orbit, band_hz=band_hz),
        f"Revolutions from the middle of the recording. {marks} Black bars are the probes, and the "
        f"arrow is the rotation. The purified orbit is reconstructed from {components}.",
    )
    return Section("Orbit", [describe_viewpoint(orbit), chart, plot_timebase(orbit)])


def _build_holospectrum_section(orbit: Orbit, orders: Sequence[float] | None, unit: str) -> Section:
    origin = "the keyphasor mark" if orbit.has_phase_reference else "the first sample"
    chart = Chart(
        plot_holospectrum(orbit, orders),
        f"Each component's ellipse, on one scale. The dot is its initial phase point, at {origin}.",
    )
    headings = {
        "order": "Order",
        "frequency_hz": "Hz",
        "precession": "Precession",
        "major_pp": f"Major axis{unit}",
        "minor_pp": f"Minor axis{unit}",
        "tilt_deg": "Tilt (°)",
        "x_pp": f"x probe{unit}",
        "x_lag_deg": "x lag (°)",
        "y_pp": f"y probe{unit}",
        "y_lag_deg": "y lag (°)",
    }
    rows = [{heading: row[key] for key, heading in headings.items()} for row in orbit.rows(orders)]
    caption = (
        "Axes and probe readings are peak-to-peak. Tilt is anticlockwise from the right. "
        f"The x probe is channel {orbit.probes[0]}, and the y probe is channel {orbit.probes[1]}."
    )
    return Section("Holospectrum", [chart, Table(rows, caption)])


def _build_3d_section(planes: Planes, largest: Orbit, orders: Sequence[float] | None) -> Section:
    ellipses = sorted(largest.holospectrum(orders), key=lambda ellipse: -ellipse.major)
    min_major = 0 if orders else 0.1 * ellipses[0].major
    plotted = [ellipse.order for ellipse in ellipses if ellipse.major >= min_major]
    return Section(
        "3-D holospectrum",
        [
            "Grey lines join the planes at equal times, and the orange one their initial phase "
            "points. Lines that cross mean planes in opposite phase. Drag a figure to rotate it.",
            *(plot_holospectrum_3d(planes, order) for order in plotted[:MAX_3D_ORDERS]),
        ],
    )
