"""The synchronous average, and the RMS against crank angle."""

import numpy as np
import plotly.graph_objects as go

from shaftwise.plot import style
from shaftwise.plot.traces import create_line, format_axis_title
from shaftwise.recording import Channel, find_channel_index
from shaftwise.rotor.cycles import CrankAngle, CycleResult, SynchronousAverage
from shaftwise.rotor.summaries import ORIGIN_NAMES


def plot_synchronous_average(result: SynchronousAverage, channel: Channel = 0) -> go.Figure:
    """Plot the mean cycle, in a band of one standard deviation each way."""
    index = find_channel_index(result.channels, channel, name="The average")
    angles_deg, mean, std = result.angles_deg, result.mean[index], result.std[index]
    band = create_line(
        np.concatenate([angles_deg, angles_deg[::-1]]),
        np.concatenate([mean + std, (mean - std)[::-1]]),
        style.SKY,
        width=0,
    )
    figure = style.create_figure(y=format_axis_title("Mean", result.units[index]))
    figure.add_trace(band | {"fill": "toself", "opacity": 0.4})
    figure.add_trace(create_line(angles_deg, mean, style.BLUE, name="mean", width=2))
    return _set_angle_axis(figure, result, "Shaft angle")


def plot_crank_angle(result: CrankAngle, channel: Channel = 0) -> go.Figure:
    """Plot the RMS against crank angle, over all cycles and, below that, for each cycle."""
    index = find_channel_index(result.channels, channel, name="The crank diagram")
    title, rms = format_axis_title("Level", result.units[index], "RMS"), result.rms_by_cycle[index]
    figure = style.create_figure(rows=2, height=500, shared_xaxes=True, vertical_spacing=0.04)
    line = create_line(result.angles_deg, result.rms[index], style.BLUE, name="level", width=2)
    figure.add_trace(line, row=1, col=1)
    figure.add_heatmap(
        x=result.angles_deg,
        y=1 + np.arange(len(rms)) * result.cycle_count / len(rms),
        z=rms.astype(np.float32),
        zmin=0,
        zmax=float(np.quantile(rms, 0.998)),
        colorbar={
            "title": {"text": title, "side": "right"},
            "thickness": 12,
            "len": 0.5,
            "y": 0.24,
        },
        hovertemplate="%{x}° in cycle %{y:.0f}: %{z:.3g}<extra></extra>",
        row=2,
        col=1,
    )
    figure.update_yaxes(title_text=title, rangemode="tozero", row=1)
    figure.update_yaxes(title_text="Cycle", row=2)
    return _set_angle_axis(figure, result, "Crank angle", title_row=2)


def _set_angle_axis(
    figure: go.Figure, result: CycleResult, title: str, *, title_row: int | None = None
) -> go.Figure:
    span_deg = round(result.angles_deg[-1] + result.angles_deg[1])
    figure.update_xaxes(range=[0, span_deg], tick0=0, dtick=span_deg / 8, ticksuffix="°")
    title = f"{title} after {ORIGIN_NAMES[result.origin]}"
    return figure.update_xaxes(title_text=title, row=title_row)
