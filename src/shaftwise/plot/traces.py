"""Builders of the plotly traces and axis titles that several figures share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray
from shaftwise.plot import style
from shaftwise.units import format_unit

type Trace = dict[str, Any]


def create_line(x: ArrayLike, y: ArrayLike, color: str, *, name: str = "", **line: Any) -> Trace:
    """Return a line trace. Only a named trace has a hover label."""
    return create_scatter(x, y, name, mode="lines", line={"color": color, **line})


def create_markers(x: ArrayLike, y: ArrayLike, *, name: str, size: int = 8) -> Trace:
    """Return round markers in the accent colour."""
    marker = {"color": style.VERMILION, "size": size, "line": {"color": "white", "width": 1}}
    return create_scatter(x, y, name, mode="markers", marker=marker)


def create_labels(x: Iterable[float], y: Iterable[float], texts: Iterable[str]) -> Trace:
    """Return text labels above some points."""
    options = {"mode": "text", "textposition": "top center", "cliponaxis": False}
    return create_scatter(list(x), list(y), "", text=list(texts), **options)


def create_scatter(x: ArrayLike, y: ArrayLike, name: str, **options: Any) -> Trace:
    """Return a scatter trace without a legend entry, in single precision to keep pages small."""
    hover = {"hovertemplate": "%{x:.4g}, %{y:.4g}"} if name else {"hoverinfo": "skip"}
    coordinates = {"x": np.asarray(x, dtype=np.float32), "y": np.asarray(y, dtype=np.float32)}
    return {"type": "scatter", "name": name, "showlegend": False} | coordinates | hover | options


def format_axis_title(title: str, unit: str | None, convention: str = "") -> str:
    """Return an axis title with its unit and amplitude convention.

    >>> format_axis_title("Amplitude", "um", "peak-to-peak"), format_axis_title("Up", None)
    ('Amplitude (µm peak-to-peak)', 'Up')
    """
    suffix = " ".join(filter(None, (style.escape_text(format_unit(unit)), convention)))
    return f"{title} ({suffix})" if suffix else title


def substitute_peaks(
    frequencies: FloatArray, amplitudes: FloatArray, peaks: Iterable[tuple[float, float]]
) -> tuple[FloatArray, FloatArray]:
    """Move the bin nearest to each (frequency, amplitude) of `peaks` onto that point.

    A line between two bins is up to 15% higher than either, so the bins alone would contradict
    the amplitude in a table.
    """
    frequencies, amplitudes = frequencies.copy(), amplitudes.copy()
    for frequency, amplitude in peaks:
        index = abs(frequencies - frequency).argmin()
        frequencies[index], amplitudes[index] = frequency, amplitude
    return frequencies, amplitudes
