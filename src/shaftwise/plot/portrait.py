"""The figures of a portrait: its trajectories, and the intermediate results."""

import math
from typing import Literal, get_args

import numpy as np
import plotly.graph_objects as go

from shaftwise.errors import UsageError
from shaftwise.phase.result import Portrait
from shaftwise.phase.settings import PAPER_WINDOW
from shaftwise.plot import style
from shaftwise.plot.spectrum import correct_scalloping
from shaftwise.plot.traces import create_line, format_axis_title
from shaftwise.plot.trajectories import (
    Panel,
    add_panel,
    build_delay_panel,
    build_pair_panel,
    build_projection_panel,
)

type PortraitView = Literal["all", "paper", "pairs", "coordinates"]

DETAIL_WINDOW_COUNT = 8
PANEL_HEIGHT_PX, COORDINATE_HEIGHT_PX = 330, 105
MAX_COLUMN_COUNT = 4
MIN_VISIBLE_AMPLITUDE = 0.02
"""A spectrum's axis ends after the last line above this fraction of its largest."""
MAX_SPECTRUM_POINTS = 1200


def plot_portrait(portrait: Portrait, view: PortraitView = "all") -> go.Figure:
    """Plot a portrait.

    Args:
        portrait: The portrait.
        view: "paper" for the denoised signal and the paper's projections, with the fault's feature
            marked; "pairs" for the pairs of one frequency each; "all" for both; or "coordinates"
            for the unrotated LTSA coordinates and their spectra.
    """
    if view not in (views := get_args(PortraitView.__value__)):
        raise UsageError(f"view must be one of {', '.join(views)}; got {view}.")
    if not portrait.dimension:
        return _plot_panels(portrait, [build_delay_panel(portrait)])
    if view == "coordinates":
        return _plot_ltsa_coordinates(portrait)
    panels = []
    if view != "pairs":
        panels.append(build_delay_panel(portrait))
        panels += [build_projection_panel(portrait, item) for item in portrait.projections]
    if view != "paper":
        panels += [build_pair_panel(portrait, pair) for pair in portrait.pairs]
    figure = _plot_panels(portrait, panels)
    if view != "pairs" and portrait.fault:
        title = style.escape_text(portrait.findings_summary.capitalize())
        figure.update_layout(title_text=title, margin_t=80, height=figure.layout.height + 30)
    return figure


def plot_waveform(portrait: Portrait) -> go.Figure:
    """Plot the first windows before and after denoising, and the whole residual."""
    figure = style.create_figure(
        x="Time (s)",
        y=format_axis_title("Signal", portrait.unit),
        rows=2,
        subplot_titles=["The start of the signal", "The whole residual"],
        vertical_spacing=0.2,
    )
    detail = slice(DETAIL_WINDOW_COUNT * max(portrait.window, PAPER_WINDOW) * portrait.decimation)
    for name, values, color, width, row in (
        ("Recorded", portrait.denoised[detail] + portrait.residual[detail], style.GREY, 0.8, 1),
        ("Denoised", portrait.denoised[detail], style.BLUE, 1.6, 1),
        ("Residual", portrait.residual, style.VERMILION, 0.8, 2),
    ):
        x, y = style.downsample_trace(np.arange(len(values)) / portrait.fs, values)
        trace = create_line(x, y, color, name=name, width=width) | {"showlegend": True}
        figure.add_trace(trace, row=row, col=1)
    return figure


def plot_cao_statistics(portrait: Portrait) -> go.Figure:
    """Plot E1 and E2 against the dimension, and mark the portrait's dimension."""
    figure = style.create_figure("Cao's E1 and E2", x="Dimension", y="Ratio")
    dimensions = np.arange(1, len(portrait.cao.e1) + 1)
    figure.add_scatter(x=dimensions, y=portrait.cao.e1, name="E1", marker_symbol="circle")
    figure.add_scatter(x=dimensions, y=portrait.cao.e2, name="E2", marker_symbol="square")
    if portrait.dimension:
        line = {"color": style.GREY, "dash": "dot"}
        position = "bottom right"
        figure.add_vline(
            portrait.dimension, line=line, annotation_text="used", annotation_position=position
        )
    return figure.update_xaxes(dtick=1).update_yaxes(rangemode="tozero")


def plot_patch_sizes(portrait: Portrait) -> go.Figure:
    """Plot the number of points in each neighbourhood."""
    figure = style.create_figure("Neighbourhood sizes", x="Patch", y="Points")
    x, y = style.downsample_trace(np.arange(len(portrait.patch_sizes)), portrait.patch_sizes, 400)
    figure.add_scatter(x=x, y=y, mode="lines+markers", marker_size=4, name="Points")
    return figure.update_yaxes(rangemode="tozero")


def _plot_panels(portrait: Portrait, panels: list[Panel]) -> go.Figure:
    row_count = math.ceil(len(panels) / MAX_COLUMN_COUNT)
    column_count = math.ceil(len(panels) / row_count)
    figure = style.create_figure(
        rows=row_count,
        cols=column_count,
        height=PANEL_HEIGHT_PX * row_count + 40,
        subplot_titles=[panel.title for panel in panels],
        horizontal_spacing=0.075,
        vertical_spacing=0.3 / row_count,
    )
    for index, panel in enumerate(panels):
        row, column = index // column_count + 1, index % column_count + 1
        add_panel(figure, panel, row=row, column=column)
        axes = figure.get_subplot(row, column)
        for axis, title in zip((axes.xaxis, axes.yaxis), panel.axis_titles, strict=True):
            axis.title.text = format_axis_title(title, portrait.unit)
    if markers := next(figure.select_traces({"legendgroup": "fault"}), None):
        markers.showlegend = True
        legend = {"orientation": "h", "x": 1, "xanchor": "right", "y": 0.99, "yref": "container"}
        figure.update_layout(showlegend=True, legend=legend | {"yanchor": "top"})
    return figure


def _plot_ltsa_coordinates(portrait: Portrait) -> go.Figure:
    """Plot each unrotated coordinate's first windows beside its spectrum."""
    spectra, row_count = portrait.ltsa_spectra, portrait.dimension
    assert spectra is not None
    figure = style.create_figure(
        rows=row_count,
        cols=2,
        height=110 + COORDINATE_HEIGHT_PX * row_count,
        shared_xaxes=True,
        column_titles=[
            format_axis_title("LTSA coordinate", portrait.unit),
            format_axis_title("Spectrum", portrait.unit, "peak"),
        ],
        vertical_spacing=0.2 / row_count,
        horizontal_spacing=0.07,
    )
    amplitudes = spectra.amplitudes
    is_visible = amplitudes > MIN_VISIBLE_AMPLITUDE * amplitudes.max(axis=1, keepdims=True)
    bin_count = round(1.3 * np.flatnonzero(is_visible.any(axis=0)).max(initial=8))
    values = portrait.ltsa_coordinates[: DETAIL_WINDOW_COUNT * max(portrait.window, PAPER_WINDOW)]
    times_s = np.arange(len(values)) / portrait.coordinate_fs
    for index in range(row_count):
        name, color = f"LTSA coordinate {index}", style.get_color(index // 2)
        points = spectra.frequencies[:bin_count], correct_scalloping(amplitudes[index, :bin_count])
        traces = [
            create_line(times_s, values[:, index], color, name=name, width=1),
            create_line(*style.downsample_trace(*points, MAX_SPECTRUM_POINTS), color, name=name),
        ]
        figure.add_traces(traces, rows=[index + 1] * 2, cols=[1, 2])
        figure.update_yaxes(title_text=str(index), row=index + 1, col=1)
    figure.update_xaxes(title_text="Time (s)", row=row_count, col=1)
    return figure.update_xaxes(title_text="Frequency (Hz)", row=row_count, col=2)
