"""The square panels of a portrait: the delay plot, the paper's projections and the pairs."""

import math
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
from scipy.ndimage import map_coordinates

from shaftwise.arrays import FloatArray
from shaftwise.dsp.rate import resample_signal
from shaftwise.phase.coordinates import MIN_TONE_PURITY
from shaftwise.phase.pairs import Pair, Projection
from shaftwise.phase.result import Portrait
from shaftwise.phase.settings import PAPER_WINDOW
from shaftwise.plot import style
from shaftwise.plot.traces import Trace, create_line, create_markers, create_scatter

SEGMENT_COUNT = 6
"""A long trajectory is drawn from this many segments, spread over its length."""
EDGE_SAMPLES = 5
"""The samples at each end of a segment that have interpolation artefacts."""
MAX_PLOTTED_WINDOWS, MAX_PLOTTED_POINTS = 60, 6000
"""More revolutions would fill the curve in."""
POINTS_PER_CYCLE = 32
MAX_MARKER_COUNT = 60
MIN_LIMIT_FRACTION = 0.2
"""A pair's axes span at least this fraction of the largest pair, so a small one looks small."""
AXIS_MARGIN = 1.08
MARKER_NAMES = {"impact": "Contact", "poincare": "Same shaft angle"}


class Panel(NamedTuple):
    """The content of one subplot. `limits` are the half-ranges of its axes."""

    title: str
    axis_titles: tuple[str, str]
    traces: list[Trace]
    limits: tuple[float, float]


def add_panel(figure: go.Figure, panel: Panel, *, row: int, column: int) -> None:
    """Add a panel's traces to a subplot, and make the subplot square."""
    figure.add_traces(panel.traces, rows=row, cols=column)
    axes, (x_limit, y_limit) = figure.get_subplot(row, column), panel.limits
    for axis, limit in ((axes.xaxis, x_limit), (axes.yaxis, y_limit)):
        axis.update(range=[-AXIS_MARGIN * limit, AXIS_MARGIN * limit], constrain="domain")
    axes.yaxis.update(scaleanchor=axes.yaxis.anchor, scaleratio=x_limit / y_limit)


def build_delay_panel(portrait: Portrait) -> Panel:
    """Plot the denoised signal against its delayed copy, over the noisy samples."""
    delay, lag = portrait.delay, format_duration(portrait.delay / portrait.coordinate_fs)
    x, y = _sample_trajectory(portrait, portrait.embedded[delay:], portrait.embedded[:-delay], 1)
    dots = {"size": 2, "color": style.GREY, "opacity": 0.4}
    traces = [create_scatter(x, y, "Samples", mode="markers", marker=dots)]
    limit = float(np.nanpercentile(np.abs(x), 99))
    current, delayed = portrait.trajectory[delay:], portrait.trajectory[:-delay]
    if portrait.dimension:
        factor = math.ceil(POINTS_PER_CYCLE / 2 / delay)
        traces.append(_create_curve(portrait, current, delayed, factor, style.INK, "Denoised"))
        limit = max(limit, float(np.nanmax(np.abs(traces[-1]["x"]))))
    if (revolution := portrait.mean_revolution) is not None and portrait.cycle_hz:
        # Three revolutions are interpolated, so that the middle one has no edge artefacts.
        smooth, length = resample_signal(np.tile(revolution, 3), 1, 4), 4 * len(revolution)
        indices = np.arange(length, 2 * length + 1)
        shift = round(length * delay * portrait.cycle_hz / portrait.coordinate_fs)
        x, y = smooth[indices], smooth[indices - shift]
        traces.append(create_line(x, y, style.ORANGE, name="Mean revolution", width=2))
    traces += _create_fault_markers(portrait, current, delayed, offset=delay)
    title = "Denoised signal" if portrait.dimension else "No structure"
    return Panel(title, ("Signal", f"{lag} earlier"), traces, (limit, limit))


def build_projection_panel(portrait: Portrait, projection: Projection) -> Panel:
    """Plot two unrotated LTSA coordinates, each on its own scale as in the paper."""
    x, y = projection.x, projection.y
    factor = _choose_interpolation(portrait, max(projection.frequencies_hz))
    curve = _create_curve(portrait, x, y, factor, style.BLUE, "LTSA")
    traces = [curve, *_create_fault_markers(portrait, x, y, offset=portrait.window // 2)]
    x_name, y_name = (
        f"{60 * hz / portrait.rpm:.2g}x" if portrait.rpm else f"{hz:.3g} Hz"
        for hz in projection.frequencies_hz
    )
    first, second = (f"LTSA coordinate {column}" for column in projection.columns)
    x_limit, y_limit = (float(np.nanmax(np.abs(curve[axis]))) or 1.0 for axis in "xy")
    return Panel(f"LTSA: {y_name} against {x_name}", (first, second), traces, (x_limit, y_limit))


def build_pair_panel(portrait: Portrait, pair: Pair) -> Panel:
    """Plot a pair of rotated coordinates on equal axes."""
    factor = _choose_interpolation(portrait, pair.frequency_hz)
    color = style.get_color(pair.columns[1] // 2)
    curve = _create_curve(portrait, pair.x, pair.y, factor, color, pair.label)
    min_limit = MIN_LIMIT_FRACTION * max(other.amplitude for other in portrait.pairs)
    limit = max(float(np.nanmax(np.abs([curve["x"], curve["y"]]))), min_limit)
    first, second = (f"Coordinate {column}" for column in pair.columns)
    return Panel(f"Pair: {pair.label}", (first, second), [curve], (limit, limit))


def format_duration(seconds: float) -> str:
    """Return a time in milliseconds, or from one second on in seconds."""
    return f"{1000 * seconds:.3g} ms" if seconds < 0.999 else f"{seconds:.4g} s"


def _choose_interpolation(portrait: Portrait, frequency_hz: float) -> int:
    return max(math.ceil(POINTS_PER_CYCLE * frequency_hz / portrait.coordinate_fs), 1)


def _create_curve(
    portrait: Portrait, x: FloatArray, y: FloatArray, factor: int, color: str, name: str
) -> Trace:
    """Return an interpolated line for a flow, and unconnected points for an iterated map."""
    is_flow = portrait.delay > 1 or any(pair.purity >= MIN_TONE_PURITY for pair in portrait.pairs)
    x, y = _sample_trajectory(portrait, x, y, factor if is_flow else 1)
    if is_flow:
        return create_line(x, y, color, name=name, width=0.7) | {"opacity": 0.8}
    return create_scatter(x, y, name, mode="markers", marker={"size": 2, "color": color})


def _create_fault_markers(
    portrait: Portrait, x: FloatArray, y: FloatArray, *, offset: int
) -> list[Trace]:
    """Return the fault's markers on a curve whose point 0 is sample `offset` of the trajectory."""
    if (markers := portrait.fault_markers) is None:
        return []
    indices = markers.indices - offset
    indices = indices[(indices >= 0) & (indices <= len(x) - 1)]
    # Consecutive revolutions, because a stride could hide a subharmonic.
    indices = indices[:MAX_MARKER_COUNT]
    x, y = (
        map_coordinates(
            values[: int(indices.max(initial=0)) + 16], [indices], order=5, mode="mirror"
        )
        for values in (x, y)
    )
    trace = create_markers(x, y, name=MARKER_NAMES[markers.kind], size=7)
    return [trace | {"legendgroup": "fault"}]


def _sample_trajectory(
    portrait: Portrait, x: FloatArray, y: FloatArray, factor: int
) -> tuple[FloatArray, FloatArray]:
    """Interpolate a curve, or segments of a long one, by `factor`. NaN separates the segments."""
    window_count = MAX_PLOTTED_WINDOWS * max(portrait.window, PAPER_WINDOW)
    max_count = min(window_count, MAX_PLOTTED_POINTS // factor)
    length, starts = len(x), np.zeros(1, dtype=int)
    if length > max_count:
        length = max_count // SEGMENT_COUNT + 2 * EDGE_SAMPLES
        starts = np.linspace(0, len(x) - length, SEGMENT_COUNT).astype(int)
    indices = starts[:, np.newaxis] + np.arange(length)
    segments = resample_signal(np.stack([x[indices], y[indices]]), 1, factor)
    segments = segments[..., EDGE_SAMPLES * factor : -EDGE_SAMPLES * factor]
    x, y = np.pad(segments, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan).reshape(2, -1)
    return x, y
