"""The full spectrum, and the holospectrum in two and three dimensions."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.plot import style
from shaftwise.plot.orbits import create_arrowhead, create_path_line
from shaftwise.plot.traces import (
    Trace,
    create_labels,
    create_line,
    create_markers,
    format_axis_title,
    substitute_peaks,
)
from shaftwise.rotor.ellipses import Ellipse
from shaftwise.rotor.orbits import Orbit
from shaftwise.rotor.planes import Planes

OUTLINE_CYCLES = np.linspace(0, 1, 97)
PRECESSION_COLORS = {"forward": style.BLUE, "backward": style.GREEN, "none": style.GREY}
# Each ellipse gets at least this fraction of the largest one's width, for its label.
MIN_SLOT_FRACTION = 0.6
MIN_LABELED_RATIO = 0.06
EQUAL_TIME_LINE_STEP = 4


def plot_full_spectrum(orbit: Orbit) -> go.Figure:
    """Plot the forward components at positive orders, and the backward ones at negative orders."""
    ellipses = orbit.holospectrum()
    max_order = min(max(5.5, 1.15 * ellipses[-1].order), orbit.max_order)
    max_diameter = 2 * max(max(ellipse.forward, ellipse.backward) for ellipse in ellipses)
    figure = style.create_figure(
        x="Order: backward precession to the left, forward to the right",
        y=format_axis_title("Amplitude", orbit.unit, "peak-to-peak"),
    )
    labels: list[tuple[float, float, str]] = []
    for sign, prefix, direction in ((1, "", "forward"), (-1, "−", "backward")):
        spectrum = getattr(orbit.full_spectrum, direction)
        peaks = {ellipse: 2 * getattr(ellipse, direction) for ellipse in ellipses}
        orders, diameters = substitute_peaks(
            spectrum.frequencies,
            2 * spectrum.amplitudes,
            [(ellipse.order, diameter) for ellipse, diameter in peaks.items()],
        )
        in_range = orders <= max_order
        orders, diameters = style.downsample_trace(orders[in_range], diameters[in_range])
        color = PRECESSION_COLORS[direction]
        figure.add_trace(create_line(sign * orders, diameters, color, name=direction))
        for ellipse in sorted(peaks, key=peaks.__getitem__, reverse=True):
            is_clear = all(abs(sign * ellipse.order - x) > max_order / 12 for x, *_ in labels)
            if is_clear and peaks[ellipse] >= MIN_LABELED_RATIO * max_diameter:
                labels.append((sign * ellipse.order, peaks[ellipse], prefix + ellipse.name))
    figure.add_trace(create_labels(*zip(*labels, strict=True)))
    figure.update_xaxes(range=[-max_order, max_order], zeroline=True, zerolinecolor=style.GREY)
    return figure.update_xaxes(dtick=1 if max_order < 14 else 2).update_yaxes(rangemode="tozero")


def plot_holospectrum(orbit: Orbit, orders: Iterable[float] | None = None) -> go.Figure:
    """Plot each component's ellipse by frequency, with its initial phase point and direction."""
    ellipses = sorted(orbit.holospectrum(orders), key=lambda ellipse: ellipse.order)
    outlines = [_compute_outline(ellipse) for ellipse in ellipses]
    max_major = max(ellipse.major for ellipse in ellipses)
    widths = [np.ptp(outline.real) for outline in outlines]
    slot_widths = np.maximum(widths, MIN_SLOT_FRACTION * 2 * max_major) + 0.3 * max_major
    centers = np.cumsum(slot_widths) - slot_widths / 2
    figure = style.create_figure(y=format_axis_title("Up", orbit.unit), height=400)
    for ellipse, outline, center in zip(ellipses, outlines, centers, strict=True):
        color, positions = PRECESSION_COLORS[ellipse.precession], outline + center
        hover = {"hovertemplate": f"{_describe_ellipse(ellipse)}<extra></extra>"}
        is_large, start = ellipse.major > 0.1 * max_major, positions[:1]
        figure.add_trace(create_path_line(positions, color, name=ellipse.name, width=2) | hover)
        figure.add_trace(create_path_line(np.append(center, start), style.GREY, width=1))
        if ellipse.precession != "none" and is_large:
            index = _find_arrow_index(outline)
            figure.add_trace(create_arrowhead(positions[index - 1], positions[index], style.INK))
        marker = create_markers(
            start.real, start.imag, name=ellipse.name, size=8 if is_large else 4
        )
        figure.add_trace(marker | hover)
    tick_labels = [
        f"<b>{ellipse.name}</b><br>{ellipse.frequency_hz:.4g} Hz<br>{_format_precession(ellipse)}"
        for ellipse in ellipses
    ]
    figure.update_xaxes(
        range=[0, slot_widths.sum()], tickvals=centers, ticktext=tick_labels, tickangle=0
    )
    return figure.update_yaxes(
        range=[-1.15 * max_major, 1.15 * max_major],
        scaleanchor="x",
        zeroline=True,
        zerolinecolor=style.GREY,
    )


def plot_holospectrum_3d(planes: Planes, order: float = 1) -> go.Figure:
    """Plot one order's ellipse at each plane, joined by lines of equal time."""
    ellipses, unit = planes.holospectrum(order), planes.orbits[0].unit
    outlines = np.array([_compute_outline(ellipse) for ellipse in ellipses])
    axial_positions = np.arange(len(ellipses), dtype=float)
    line_break = np.full((1, outlines.shape[1]), complex(np.nan, np.nan))
    equal_time_lines = np.vstack([outlines, line_break])[:, ::EQUAL_TIME_LINE_STEP].T
    equal_time_axial = np.tile(np.append(axial_positions, np.nan), len(equal_time_lines))
    traces = [
        _create_line_3d(equal_time_axial, equal_time_lines.ravel(), style.GREY, 2),
        _create_line_3d(axial_positions, 0 * outlines[:, 0], style.INK, 3, dash="dash"),
    ]
    for axial, ellipse, outline in zip(axial_positions, ellipses, outlines, strict=True):
        color = PRECESSION_COLORS[ellipse.precession]
        trace = _create_line_3d(np.full(len(outline), axial), outline, color, 6)
        traces.append(trace | {"hoverinfo": "text", "text": _describe_ellipse(ellipse)})
    initial_points = _create_line_3d(axial_positions, outlines[:, 0], style.VERMILION, 5)
    traces.append(initial_points | {"mode": "lines+markers", "marker": {"size": 4}})
    limit = 1.1 * max(ellipse.major for ellipse in ellipses)
    radial_axis = {"range": [-limit, limit], "nticks": 5}
    plane_labels = [
        f"{style.escape_text(','.join(orbit.probes))}<br>{_format_precession(ellipse)}"
        for orbit, ellipse in zip(planes.orbits, ellipses, strict=True)
    ]
    # The camera is at the driver's end, so that right and up match the 2-D figures.
    scene = {
        "xaxis": {"title": {"text": format_axis_title("Right", unit)}, **radial_axis},
        "yaxis": {"title": {"text": ""}, "tickvals": axial_positions, "ticktext": plane_labels},
        "zaxis": {"title": {"text": format_axis_title("Up", unit)}, **radial_axis},
        "aspectratio": {"x": 0.9, "y": 1.8, "z": 0.9},
        "camera": {"eye": {"x": 1.75, "y": -1.75, "z": 0.55}, "center": {"z": -0.2}},
    }
    figure = style.create_figure(ellipses[0].name, height=440).add_traces(traces)
    return figure.update_layout(scene=scene, margin={"l": 0, "r": 0, "b": 0, "t": 30})


def _compute_outline(ellipse: Ellipse) -> ComplexArray:
    return np.array([1, 1j]) @ ellipse.compute_positions(OUTLINE_CYCLES)


def _find_arrow_index(outline: ComplexArray) -> int:
    """Return the index of the least curved point in the half opposite the initial point."""
    half = slice(len(outline) // 4, 3 * len(outline) // 4)
    return half.start + int(abs(outline[half]).argmin())


def _format_precession(ellipse: Ellipse) -> str:
    return "" if ellipse.precession == "none" else ellipse.precession


def _describe_ellipse(ellipse: Ellipse) -> str:
    return (
        f"{ellipse.name}: {2 * ellipse.major:.4g} by {2 * ellipse.minor:.4g} peak-to-peak, "
        f"tilted {ellipse.tilt_deg:.0f}°"
    )


def _create_line_3d(
    axial_positions: FloatArray, positions: ComplexArray, color: str, width: int, **line: Any
) -> Trace:
    return {
        "type": "scatter3d",
        "x": positions.real,
        "y": axial_positions,
        "z": positions.imag,
        "mode": "lines",
        "line": {"color": color, "width": width, **line},
        "hoverinfo": "skip",
        "showlegend": False,
    }
