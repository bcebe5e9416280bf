"""The overall level of one measuring point against time."""

import math
from collections.abc import Sequence
from typing import Any

from shaftwise.monitoring.level_trends import LevelSample, LevelTrend
from shaftwise.plot.style import BLUE, GREY, ORANGE, VERMILION, escape_text

TREND_HEIGHT_PX = 270
# The smallest distance between two labels, as a fraction of the time axis.
MIN_LABEL_SPACING = 0.22
LABEL_STYLE = {"ax": 0, "ay": -24, "arrowwidth": 1, "standoff": 6, "bgcolor": "white"}
STATUS_MARKERS = {
    "danger": {"color": "#7A2E00", "symbol": "star", "size": 13},
    "attention": {"color": VERMILION, "symbol": "triangle-up", "size": 11},
    "uncertain": {"color": ORANGE, "symbol": "diamond-open", "size": 9},
    "incomplete": {"color": BLUE, "symbol": "circle-open", "size": 8},
    "bad_data": {"color": GREY, "symbol": "x", "size": 8},
    "stopped": {"color": GREY, "symbol": "square-open", "size": 8},
    "healthy": {"color": BLUE, "symbol": "circle", "size": 7},
    "done": {"color": BLUE, "symbol": "circle", "size": 7},
}
LIMIT_LINES = {
    "alert": {"color": ORANGE, "dash": "dash", "shape": "hv"},
    "danger": {"color": VERMILION, "dash": "longdashdot", "shape": "hv"},
}


def plot_level_trend(trend: LevelTrend) -> dict[str, Any]:
    """Plot the level against time, with a marker for each status, and the limits.

    Returns:
        A figure as a plain dictionary: a fleet has thousands, and plotly validates each slowly.
    """
    samples = trend.samples
    line_style = {"mode": "lines", "line": {"color": GREY}, "hoverinfo": "skip"}
    traces = [_create_trace(samples, **line_style, showlegend=False)]
    for status, marker in STATUS_MARKERS.items():
        if selected := [sample for sample in samples if sample.status == status]:
            text = [escape_text(sample.summary) for sample in selected]
            name = status.replace("_", " ")
            traces.append(
                _create_trace(selected, mode="markers", marker=marker, name=name, text=text)
            )
    for name, line in LIMIT_LINES.items():
        if steps := _get_limit_steps(samples, f"{name}_level"):
            x, y = zip(*steps, strict=True)
            traces.append({"x": x, "y": y, "mode": "lines", "line": line, "name": f"{name} level"})
    layout = {
        "title": {"text": escape_text(trend.point and f"Point {trend.point}")},
        "annotations": _create_change_labels(samples),
        "height": TREND_HEIGHT_PX,
        "margin": {"t": 44, "b": 30, "r": 150},
        "showlegend": True,
        "xaxis": {"type": "date"},
        "yaxis": {
            "title": {"text": f"RMS ({escape_text(trend.unit or 'no unit')})"},
            "rangemode": "tozero",
        },
    }
    return {"data": traces, "layout": layout}


def _create_trace(samples: Sequence[LevelSample], **style: Any) -> dict[str, Any]:
    levels = [float(f"{sample.level_rms:.4g}") for sample in samples]
    return {"x": [str(sample.time) for sample in samples], "y": levels, **style}


def _create_change_labels(samples: Sequence[LevelSample]) -> list[dict[str, Any]]:
    """Label each change of the summary that has space, starting from the latest."""
    span_s = (samples[-1].time - samples[0].time).total_seconds() or 1.0
    labels, next_label_fraction = [], math.inf
    for index, sample in reversed(list(enumerate(samples))):
        fraction = (sample.time - samples[0].time).total_seconds() / span_s
        has_changed = index == 0 or sample.summary != samples[index - 1].summary
        if has_changed and next_label_fraction - fraction > MIN_LABEL_SPACING:
            next_label_fraction = fraction
            anchor = "left" if fraction < 0.1 else "right" if fraction > 0.9 else "center"
            position = {"x": str(sample.time), "y": sample.level_rms, "xanchor": anchor}
            labels.append(LABEL_STYLE | position | {"text": escape_text(sample.summary)})
    return labels


def _get_limit_steps(samples: Sequence[LevelSample], attribute: str) -> list[tuple[str, float]]:
    """Return the time and value at which a limit starts, changes and ends."""
    steps: list[tuple[str, float]] = []
    for sample in samples:
        limit = getattr(sample, attribute)
        if limit is not None and (not steps or limit != steps[-1][1]):
            steps.append((str(sample.time if steps else samples[0].time), limit))
    return steps and [*steps, (str(samples[-1].time), steps[-1][1])]
