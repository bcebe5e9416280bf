"""Orbits, timebases and the shaft centreline, with equal axis scales and seen from the driver.

A position is a complex number, right + j up.
"""

import cmath
import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.machine.probes import ProbePair, compute_projection_matrix
from shaftwise.plot import style
from shaftwise.plot.traces import (
    Trace,
    create_line,
    create_markers,
    create_scatter,
    format_axis_title,
)
from shaftwise.rotor.orbits import Orbit
from shaftwise.rotor.paths import ShaftPath
from shaftwise.rotor.snapshots import OrbitSnapshot

PLOTTED_REVS = 8
POINTS_PER_REV = (128, 512)
# The trace is blank for this fraction of a revolution before each keyphasor mark.
BLANK_FRACTION = 0.04
# The axis limit divided by the orbit's radius. The margin contains the probes.
AXIS_MARGIN_FACTOR = 1.45
SPEED_LABELS_PER_AXIS = 4
MAX_PROBE_LABEL_LENGTH = 14


def plot_orbits(orbit: Orbit, *, band_hz: tuple[float, float] | None = None) -> go.Figure:
    """Plot the raw, the filtered and the purified orbit side by side, on one scale."""
    low_hz, high_hz = band_hz or orbit.band_hz
    paths = {
        "Raw": orbit.raw,
        f"Filtered, {low_hz:.4g} to {high_hz:.4g} Hz": orbit.filtered(band_hz),
        "Purified": orbit.purified(),
    }
    figure = style.create_figure(
        cols=3, subplot_titles=list(paths), height=420, horizontal_spacing=0.07
    )
    revolutions_by_path = [_select_revolutions(path) for path in paths.values()]
    limit = AXIS_MARGIN_FACTOR * float(np.abs(revolutions_by_path).max())
    for column, revolutions in enumerate(revolutions_by_path, 1):
        traces = [
            *_create_orbit_traces(revolutions, orbit.has_phase_reference),
            *_create_probe_traces(orbit.probes, orbit.geometry, limit),
        ]
        figure.add_traces(traces, rows=1, cols=column)
        axes = figure.get_subplot(1, column)
        _set_square_axes(axes.xaxis, axes.yaxis, orbit.unit, center=0j, limit=limit)
    return figure


def plot_orbit_snapshot(snapshot: OrbitSnapshot) -> go.Figure:
    """Plot a few revolutions of the unfiltered orbit."""
    revolutions, pair = _select_revolutions(snapshot.path), snapshot.pair
    limit = AXIS_MARGIN_FACTOR * float(abs(revolutions).max())
    title = f"Orbit at {snapshot.path.motion.rpm:.0f} rpm, seen from the driver"
    figure = style.create_figure(title, height=460)
    figure.add_traces(_create_orbit_traces(revolutions, snapshot.motion.has_phase_reference))
    figure.add_traces(_create_probe_traces(pair.channels, snapshot.geometry, limit))
    _set_square_axes(
        figure.layout.xaxis, figure.layout.yaxis, pair.units[0], center=0j, limit=limit
    )
    return figure


def plot_timebase(orbit: Orbit) -> go.Figure:
    """Plot each probe's reading during the revolutions that the orbit shows."""
    revolutions = _select_revolutions(orbit.raw)
    xy = np.stack([revolutions.real.ravel(), revolutions.imag.ravel()])
    readings = compute_projection_matrix(orbit.probe_angles) @ xy
    points_per_rev = revolutions.shape[1]
    turns, marks = np.arange(revolutions.size) / points_per_rev, slice(None, None, points_per_rev)
    names = [style.escape_text(name) for name in orbit.probes]
    figure = style.create_figure(
        y=format_axis_title("Reading", orbit.unit),
        rows=2,
        height=380,
        shared_xaxes=True,
        shared_yaxes="all",
        subplot_titles=names,
    )
    for row, (name, reading) in enumerate(zip(names, readings, strict=True), 1):
        traces = [create_line(turns, reading, style.BLUE, name=name, width=1.1)]
        if orbit.has_phase_reference:
            traces.append(create_markers(turns[marks], reading[marks], name="keyphasor mark"))
        figure.add_traces(traces, rows=row, cols=1)
    return figure.update_xaxes(title_text="Revolutions", row=2)


def plot_centerline(orbit: Orbit) -> go.Figure:
    """Plot the shaft's mean position, within the bearing clearance if that is known."""
    centerline = orbit.centerline
    indices = np.unique(np.linspace(0, len(centerline.rpm) - 1, style.MAX_POINTS // 4).astype(int))
    positions, rpm = (centerline.xy[0] + 1j * centerline.xy[1])[indices], centerline.rpm[indices]
    figure, extent = style.create_figure(height=480), positions
    if centerline.clearance:
        wall = centerline.clearance / 2 * (1j + np.exp(1j * np.linspace(0, 2 * np.pi, 121)))
        figure.add_trace(create_path_line(wall, style.GREY, name="clearance", dash="dash"))
        extent = np.append(extent, wall)
    low, high = (complex(bound(extent.real), bound(extent.imag)) for bound in (np.min, np.max))
    center, size = (low + high) / 2, high - low
    limit = AXIS_MARGIN_FACTOR * max(size.real, size.imag, orbit.raw.max_radius) / 2
    hover = {"customdata": rpm, "hovertemplate": "%{x:.4g}, %{y:.4g} at %{customdata:.0f} rpm"}
    figure.add_trace(create_path_line(positions, style.BLUE, name="centreline") | hover)
    labeled = select_speed_labels(positions, rpm) if orbit.speed.is_transient else [len(rpm) - 1]
    figure.add_trace(
        create_markers(positions[labeled].real, positions[labeled].imag, name="speed")
        | {"mode": "markers+text", "textposition": "middle right"}
        | {"text": [f" {speed:.0f} rpm" for speed in rpm[labeled]]}
    )
    figure.add_traces(_create_probe_traces(orbit.probes, orbit.geometry, limit, center))
    layout = figure.layout
    _set_square_axes(layout.xaxis, layout.yaxis, orbit.unit, center=center, limit=limit)
    return figure


def select_speed_labels(positions: ComplexArray, rpm: FloatArray) -> list[int]:
    """Return the indices at which to label a curve with its speed, so that no labels overlap."""
    min_distance = max(np.ptp(positions.real), np.ptp(positions.imag)) / SPEED_LABELS_PER_AXIS
    indices = [int(rpm.argmax())]
    for index in np.argsort(rpm).tolist():
        if abs(positions[indices] - positions[index]).min() > min_distance:
            indices.append(index)
    return indices


def create_path_line(positions: ComplexArray, color: str, *, name: str = "", **line: Any) -> Trace:
    """Return a line trace through complex positions."""
    return create_line(positions.real, positions.imag, color, name=name, **line)


def create_arrowhead(tail: complex, tip: complex, color: str) -> Trace:
    """Return an arrowhead at `tip` that points away from `tail`."""
    angle_deg = 90 - math.degrees(cmath.phase(tip - tail))
    marker = {"symbol": "arrow", "angle": angle_deg, "size": 14, "color": color}
    return create_scatter([tip.real], [tip.imag], "", mode="markers", marker=marker)


def _select_revolutions(path: ShaftPath) -> ComplexArray:
    """Return the middle revolutions, of shape (revolution_count, points_per_rev)."""
    count = path.motion.revolution_count
    start = max(count - PLOTTED_REVS, 0) // 2
    points_per_rev = int(np.clip(1.25 * path.fs * 60 / path.motion.rpm, *POINTS_PER_REV))
    right, up = path.resample_by_angle(points_per_rev, (start, min(start + PLOTTED_REVS, count)))
    return right + 1j * up


def _set_square_axes(
    x_axis: Any, y_axis: Any, unit: str | None, *, center: complex, limit: float
) -> None:
    shared = {"constrain": "domain", "zeroline": True, "zerolinecolor": style.GREY, "mirror": True}
    offsets = np.array([-limit, limit])
    x_axis.update(shared, title_text=format_axis_title("Right", unit), range=center.real + offsets)
    y_axis.update(shared, title_text=format_axis_title("Up", unit), range=center.imag + offsets)
    y_axis.scaleanchor = y_axis.anchor or "x"


def _create_orbit_traces(revolutions: ComplexArray, has_phase_reference: bool) -> list[Trace]:
    """Return the orbit's line and, with a keyphasor, a blank and a dot in each revolution."""
    positions, markers = revolutions.copy(), []
    if has_phase_reference:
        positions[:, -round(BLANK_FRACTION * positions.shape[1]) :] = complex(np.nan, np.nan)
        marks = revolutions[:, 0]
        markers.append(create_markers(marks.real, marks.imag, name="keyphasor mark"))
    return [create_path_line(positions.ravel(), style.BLUE, name="orbit", width=1.1), *markers]


def _create_probe_traces(
    names: tuple[str, ...], geometry: ProbePair, limit: float, center: complex = 0j
) -> list[Trace]:
    """Return the probe symbols, their names and the arrow of rotation."""
    directions = np.exp(1j * np.radians(geometry.angles_deg))
    symbols = center + limit * np.outer(directions, [0.84, 1, np.nan]).ravel()
    label_positions = center + limit * (0.88 * directions + 0.04j)
    labels = create_scatter(
        label_positions.real,
        label_positions.imag,
        "",
        mode="text",
        text=[f"  {style.escape_text(name[:MAX_PROBE_LABEL_LENGTH])}  " for name in names],
        textposition=[_get_label_position(direction) for direction in directions],
    )
    corners = np.exp(1j * np.radians([225, 315, 135, 45]))
    free_corner = max(corners, key=lambda corner: round(min(abs(corner - directions).min(), 1), 6))
    arc_angles = np.linspace(-0.2, 0.2, 12) * (1 if geometry.rotation == "ccw" else -1)
    arc = center + 1.08 * limit * free_corner * np.exp(1j * arc_angles)
    return [
        create_path_line(symbols, style.INK, width=6),
        labels,
        create_path_line(arc[:-1], style.INK),
        create_arrowhead(arc[-3], arc[-1], style.INK),
    ]


def _get_label_position(direction: complex) -> str:
    """Return the text position that keeps a probe's name inside the axes."""
    vertical = "top" if abs(direction.imag) < 0.5 else "middle"
    return f"{vertical} {'left' if direction.real > 0.1 else 'right'}"
