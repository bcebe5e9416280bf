"""The style that all figures share, text escaping and trace downsampling."""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from plotly.subplots import make_subplots

from shaftwise.arrays import FloatArray
from shaftwise.formatting import format_cell

# Okabe and Ito's colours, which remain distinct under colour blindness. Their yellow is omitted,
# because it has no contrast on white.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, INK, GREY = "#E69F00", "#56B4E9", "#1F2933", "#8793A0"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK, GREY)
# Colour is lost in print, so pair it with one of these.
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down", "cross")
SEQUENTIAL = [[0, "#F7FBFF"], [0.5, SKY], [1, "#08306B"]]
GRID = "#E4E8EC"
HEIGHT_PX = 360
# About two points for each pixel of a wide figure.
MAX_POINTS = 4000

_AXIS = {
    "gridcolor": GRID,
    "linecolor": GREY,
    "showline": True,
    "zeroline": False,
    "ticks": "outside",
    "tickcolor": GREY,
    "automargin": True,
    "exponentformat": "power",
    "minexponent": 5,
    "title": {"standoff": 8, "font": {"size": 13}},
}
TEMPLATE: dict[str, Any] = {
    "layout": {
        "font": {"family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", "color": INK},
        "title": {"font": {"size": 15}, "x": 0, "xref": "paper", "xanchor": "left"},
        "colorway": PALETTE,
        "colorscale": {"sequential": SEQUENTIAL},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 60, "r": 40, "t": 50, "b": 50},
        # A vertical toolbar fits in the right margin, where it covers no title or point.
        "modebar": {"orientation": "v", "remove": ["select2d", "lasso2d", "zoomIn2d", "zoomOut2d"]},
        "hoverlabel": {"namelength": -1},
        "annotationdefaults": {"font": {"size": 13}},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    },
    "data": {"scatter": [{"line": {"width": 1.4}}], "heatmap": [{"colorscale": SEQUENTIAL}]},
}
LEGEND_ABOVE = {"orientation": "h", "y": 1, "yanchor": "bottom", "x": 1, "xanchor": "right"}
# The toolbar has no button that sends data anywhere.
CONFIG = {"displaylogo": False, "responsive": True, "showSendToCloud": False}


def create_figure(
    title: str | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    height: int | None = None,
    rows: int = 1,
    cols: int = 1,
    **subplots: Any,
) -> go.Figure:
    """Return an empty figure in the shared style.

    Args:
        title: Markup, like all text in a figure, so pass users' text through `escape_text`.
        x: The title of every x axis, with its unit.
        y: The title of every y axis, with its unit.
        height: In pixels. The width follows the page.
        rows: Rows of subplots.
        cols: Columns of subplots.
        subplots: Passed on to plotly's `make_subplots`.
    """
    layout = {"template": TEMPLATE, "height": height or HEIGHT_PX + 200 * (rows - 1)}
    if rows == cols == 1 and not subplots:
        axes = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}
        return go.Figure(layout={**layout, **axes, "title": {"text": title}})
    figure = make_subplots(rows, cols, figure=go.Figure(layout=layout), **subplots)
    figure.update_layout(title_text=title, margin_t=80 if title else 50)
    figure.update_annotations(font_size=13)
    return figure.update_xaxes(title_text=x).update_yaxes(title_text=y)


def get_color(index: int) -> str:
    """Return the colour of the nth series."""
    return PALETTE[index % len(PALETTE)]


def get_symbol(index: int) -> str:
    """Return the marker of the nth series. With `get_color`, 56 series are distinct."""
    return SYMBOLS[index % len(SYMBOLS)]


def escape_text(text: object) -> str:
    """Escape users' text so that plotly does not interpret it as markup or a template.

    >>> escape_text("<b>50%{x}</b>")
    '&lt;b&gt;50&#37;{x}&lt;/b&gt;'
    """
    return html.escape(format_cell(text), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def downsample_trace(
    x: ArrayLike, y: ArrayLike, limit: int = MAX_POINTS
) -> tuple[FloatArray, FloatArray]:
    """Return at most `limit` points of a trace: its ends, and each block's minimum and maximum.

    Every returned point is an original one, so peaks keep their amplitude and position.
    """
    x, y = np.asarray(x), np.asarray(y)
    if len(y) <= limit:
        return x, y
    block_size = -(-len(y) // max(limit // 2 - 1, 1))
    aligned_size = len(y) // block_size * block_size
    index_groups = [np.array([0, len(y) - 1])]
    for start, blocks in (
        (0, y[:aligned_size].reshape(-1, block_size)),
        (aligned_size, y[None, aligned_size:]),
    ):
        if blocks.size:
            starts = start + block_size * np.arange(len(blocks))
            index_groups += [starts + blocks.argmin(axis=1), starts + blocks.argmax(axis=1)]
    indices = np.unique(np.concatenate(index_groups))
    return x[indices], y[indices]
