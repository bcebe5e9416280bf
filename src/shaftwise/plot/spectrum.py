"""Spectrum panels with switchable axes, forcing-frequency overlays and data for the cursors."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
import plotly.graph_objects as go

from shaftwise.arrays import FloatArray
from shaftwise.dsp.peaks import find_local_maxima, interpolate_peaks
from shaftwise.dsp.spectrum import Spectrum
from shaftwise.errors import UsageError
from shaftwise.plot.style import (
    BLUE,
    GREY,
    INK,
    TEMPLATE,
    VERMILION,
    downsample_trace,
    escape_text,
)
from shaftwise.units import (
    IMPERIAL_UNITS,
    AmplitudeConvention,
    format_unit,
    get_conversion_factor,
)

type FrequencyUnit = Literal["hz", "cpm", "orders"]
type AmplitudeScale = Literal["linear", "log"]
type UnitSystem = Literal["metric", "imperial"]
type LabeledFrequency = tuple[float, str]

MAX_BIN_COUNT = 6400
MAX_CURSOR_PEAKS = 150
LOG_RANGE_DECADES = 4
# The fraction of a panel's height that the largest peak reaches, leaving room for its label.
PEAK_HEIGHT_FRACTION = 0.8
# The width of one character of a label, as a fraction of a panel's width.
CHARACTER_WIDTH = 0.0068
PANEL_HEIGHT_PX, PANEL_GAP_PX = 200, 104
TOP_MARGIN_PX, BOTTOM_MARGIN_PX, TITLE_OFFSET_PX = 96, 50, 28

_FREQUENCY_LABELS = {
    "hz": ("Hz", "Frequency (Hz)"),
    "cpm": ("CPM", "Frequency (CPM)"),
    "orders": ("Orders", "Order (× shaft speed)"),
}


@dataclass(frozen=True)
class SpectrumPanel:
    """One spectrum and its overlays.

    Attributes:
        title: Plain text.
        spectrum: One channel's peak amplitudes against hertz, in `unit`.
        unit: A canonical unit, or None.
        convention: How the axis quotes the amplitudes.
        max_hz: The end of the frequency axis.
        baseline: Another spectrum in the same unit, drawn behind.
        marks: The lines of a finding.
        overlays: Forcing frequencies, the most important first.
        band_hz: A band to shade.
        is_logarithmic: Whether the amplitude axis is logarithmic until the reader switches it.
    """

    title: str
    spectrum: Spectrum
    unit: str | None
    convention: AmplitudeConvention
    max_hz: float
    baseline: Spectrum | None = None
    marks: Sequence[LabeledFrequency] = ()
    overlays: Sequence[LabeledFrequency] = ()
    band_hz: tuple[float, float] | None = None
    is_logarithmic: bool = False


@dataclass(frozen=True)
class WaveformPanel:
    """One channel's samples against time."""

    title: str
    times_s: FloatArray
    samples: FloatArray
    unit: str | None


def plot_panels(
    panels: Sequence[SpectrumPanel | WaveformPanel],
    *,
    shaft_hz: float | None,
    frequency_unit: FrequencyUnit = "hz",
    amplitude_scale: AmplitudeScale | None = None,
    unit_system: UnitSystem = "metric",
) -> go.Figure:
    """Stack panels in one figure, with switches for the axes of its spectra.

    Args:
        panels: From top to bottom.
        shaft_hz: The shaft's frequency, without which there is no order axis.
        frequency_unit: The initial frequency axis.
        amplitude_scale: The initial amplitude axis. The default is each panel's own.
        unit_system: The initial unit of velocity and displacement.

    Raises:
        UsageError: A choice is invalid, or orders are requested without a speed.
    """
    scales = {"hz": 1.0, "cpm": 60.0} | ({"orders": 1 / shaft_hz} if shaft_hz else {})
    for name, value, choices in (
        ("frequency_unit", frequency_unit, tuple(scales)),
        ("amplitude_scale", amplitude_scale or "log", get_args(AmplitudeScale.__value__)),
        ("unit_system", unit_system, get_args(UnitSystem.__value__)),
    ):
        if value not in choices:
            raise UsageError(f"`{name}` must be one of {', '.join(choices)}, got {value!r}.")
    builder = _FigureBuilder(len(panels))
    for index, panel in enumerate(panels):
        if isinstance(panel, WaveformPanel):
            builder.add_waveform(index, panel)
        else:
            builder.add_spectrum(index, panel)
    return builder.build_figure(scales, shaft_hz, frequency_unit, amplitude_scale, unit_system)


def correct_scalloping(amplitudes: FloatArray) -> FloatArray:
    """Raise the top bin of each peak to the amplitude of its line, which may lie between bins."""
    corrected = amplitudes.astype(np.float32)
    bins = find_local_maxima(amplitudes, threshold=0.0)
    corrected[bins] = interpolate_peaks(amplitudes, bins)[1]
    return corrected


@dataclass
class _FigureBuilder:
    """Collects traces in hertz, and derives each switch's updates from them.

    A spectrum that has an imperial unit gets a second y axis with its own traces, so that the
    switches for unit, scale and frequency are independent of each other.
    """

    panel_count: int
    traces: list[dict[str, Any]] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=lambda: {"annotations": []})
    cursor_data: dict[str, dict[str, Any]] = field(default_factory=dict)
    max_hz_by_axis: dict[str, float] = field(default_factory=dict)
    peak_by_axis: dict[str, float] = field(default_factory=dict)
    systems_by_axis: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def plot_height_px(self) -> int:
        return self.panel_count * (PANEL_HEIGHT_PX + PANEL_GAP_PX) - PANEL_GAP_PX

    def add_waveform(self, index: int, panel: WaveformPanel) -> None:
        x_axis = self._add_x_axis(index, panel.title, title={"text": "Time (s)"})
        times_s, samples = downsample_trace(panel.times_s, panel.samples)
        for y_axis, unit, factor in self._add_y_axes(index, panel.unit, ""):
            self.traces.append(
                _create_line(x_axis, y_axis, BLUE, "waveform", unit)
                | {"x": times_s.astype(np.float32), "y": (factor * samples).astype(np.float32)}
            )

    def add_spectrum(self, index: int, panel: SpectrumPanel) -> None:
        x_axis = self._add_x_axis(index, panel.title)
        self.max_hz_by_axis[x_axis] = panel.max_hz
        amplitudes, step_hz, start_hz = _prepare_trace(panel.spectrum, panel.max_hz)
        baseline = panel.baseline and _prepare_trace(panel.baseline, panel.max_hz)
        peak = max(float(amplitudes.max()), float(baseline[0].max()) if baseline else 0.0) or 1.0
        marks = [(hz, label) for hz, label in panel.marks if hz <= panel.max_hz]
        mark_amplitudes = np.array([_read_amplitude(panel.spectrum, hz) for hz, _ in marks])
        for y_axis, unit, factor in self._add_y_axes(index, panel.unit, panel.convention.name):
            factor *= panel.convention.peak_factor
            self.peak_by_axis[y_axis] = factor * peak
            self._get_axis(y_axis).update(
                _get_amplitude_axis(factor * peak, "log" if panel.is_logarithmic else "linear")
            )
            if baseline:
                self.traces.append(
                    _create_line(x_axis, y_axis, GREY, "baseline", unit)
                    | {"y": factor * baseline[0], "dx": baseline[1], "x0": baseline[2]}
                    | {"showlegend": not any(trace.get("showlegend") for trace in self.traces)}
                )
            trace_index = len(self.traces)
            self.traces.append(
                _create_line(x_axis, y_axis, BLUE, "spectrum", unit)
                | {"y": factor * amplitudes, "dx": step_hz, "x0": start_hz}
            )
            if marks:
                marks_trace = _create_marks(marks, factor * mark_amplitudes, panel.max_hz)
                self.traces.append(marks_trace | {"xaxis": x_axis, "yaxis": y_axis})
        overlay_axis = self._add_overlays(index, x_axis, panel)
        peaks_hz = panel.spectrum.find_peaks().frequencies
        self.cursor_data[x_axis] = {
            "trace": trace_index,
            "stepHz": step_hz,
            "yAxis": overlay_axis,
            "peaksHz": peaks_hz[peaks_hz <= panel.max_hz][:MAX_CURSOR_PEAKS].round(4).tolist(),
        }

    def build_figure(
        self,
        scales: dict[str, float],
        shaft_hz: float | None,
        frequency_unit: str,
        amplitude_scale: str | None,
        unit_system: str,
    ) -> go.Figure:
        switches = [
            (frequency_unit, {unit: self._switch_frequency(unit, scales[unit]) for unit in scales}),
            (amplitude_scale, {scale: self._switch_scale(scale) for scale in ("linear", "log")}),
        ]
        if any(len(systems) == 1 for systems in self.systems_by_axis.values()):
            buttons = {system: self._switch_units(system) for system in ("metric", "imperial")}
            switches.append((unit_system, buttons))
        for initial, buttons in switches:
            if initial:
                self._apply_update(*buttons[initial]["args"])
        button_y = 1 + (TOP_MARGIN_PX - 8) / self.plot_height_px
        menus = [
            {"type": "buttons", "direction": "right", "buttons": list(buttons.values())}
            | {"active": list(buttons).index(initial) if initial else -1, "font": {"size": 11}}
            | {"x": 0, "xanchor": "left", "y": button_y, "yanchor": "top", "pad": {"l": offset_px}}
            for (initial, buttons), offset_px in zip(switches, (0, 190, 320), strict=False)
        ]
        layout = self.layout | {
            "template": TEMPLATE,
            "height": self.plot_height_px + TOP_MARGIN_PX + BOTTOM_MARGIN_PX,
            "margin": {"t": TOP_MARGIN_PX, "b": BOTTOM_MARGIN_PX},
            "updatemenus": menus,
            "hovermode": "x",
            "showlegend": any(trace.get("showlegend") for trace in self.traces),
            "legend": {"x": 1, "xanchor": "right", "y": button_y, "yanchor": "top"}
            | {"itemclick": False, "itemdoubleclick": False},
            "meta": {"spectra": self.cursor_data, "shaftHz": shaft_hz},
        }
        return go.Figure(self.traces, layout)

    def _get_axis(self, axis: str) -> dict[str, Any]:
        return self.layout.setdefault(_get_layout_key(axis), {})

    def _get_domain(self, index: int) -> list[float]:
        top = 1 - index * (PANEL_HEIGHT_PX + PANEL_GAP_PX) / self.plot_height_px
        return [max(top - PANEL_HEIGHT_PX / self.plot_height_px, 0.0), top]

    def _add_x_axis(self, index: int, panel_title: str, **settings: Any) -> str:
        axis = _get_axis_name("x", index)
        self._get_axis(axis).update(anchor=_get_axis_name("y", 3 * index), **settings)
        self.layout["annotations"].append(
            {"text": f"<b>{escape_text(panel_title)}</b>", "showarrow": False}
            | {"xref": "paper", "x": 0, "xanchor": "left", "yshift": TITLE_OFFSET_PX}
            | {"yref": "paper", "y": self._get_domain(index)[1], "yanchor": "bottom"}
        )
        return axis

    def _add_y_axes(
        self, index: int, unit: str | None, convention: str
    ) -> list[tuple[str, str, float]]:
        """Add a panel's y axes, and return the name, unit text and conversion factor of each."""
        variants = [(unit, 1.0, ("metric", "imperial"))]
        if unit and (imperial_unit := IMPERIAL_UNITS.get(unit)):
            factor = get_conversion_factor(unit, imperial_unit)
            variants = [(unit, 1.0, ("metric",)), (imperial_unit, factor, ("imperial",))]  # type: ignore[list-item]
        axes = []
        for offset, (axis_unit, factor, systems) in enumerate(variants):
            axis = _get_axis_name("y", 3 * index + offset)
            text = f"{escape_text(format_unit(axis_unit)) or 'As recorded'} {convention}".rstrip()
            self._get_axis(axis).update(anchor=_get_axis_name("x", index), title={"text": text})
            self._get_axis(axis).update(
                {"overlaying": _get_axis_name("y", 3 * index), "tickmode": "auto"}
                if offset
                else {"domain": self._get_domain(index)}
            )
            self.systems_by_axis[axis] = systems
            axes.append((axis, text, factor))
        return axes

    def _add_overlays(self, index: int, x_axis: str, panel: SpectrumPanel) -> str:
        """Draw the shaded band and the forcing frequencies on an axis from 0 to 1."""
        y_axis = _get_axis_name("y", 3 * index + 2)
        self._get_axis(y_axis).update(
            anchor=x_axis,
            overlaying=_get_axis_name("y", 3 * index),
            range=[0, 1],
            visible=False,
            fixedrange=True,
        )
        common = {"type": "scatter", "xaxis": x_axis, "yaxis": y_axis}
        common |= {"showlegend": False, "hoverinfo": "skip"}  # type: ignore[dict-item]
        if panel.band_hz:
            self.traces.append(
                common
                | {"name": "demodulated band", "x": list(panel.band_hz), "y": [1, 1]}
                | {"mode": "none", "fill": "tozeroy", "fillcolor": "rgba(135, 147, 160, 0.15)"}
            )
        overlays = [(hz, label) for hz, label in panel.overlays if 0 < hz <= panel.max_hz]
        # An empty trace still creates the axis, to which the cursors refer.
        self.traces.append(
            common
            | {"name": "forcing frequency lines", "mode": "lines"}
            | {"x": [x for hz, _ in overlays for x in (hz, hz, None)]}
            | {"y": [0, 1, None] * len(overlays)}
            | {"line": {"color": GREY, "width": 1, "dash": "dot"}}
        )
        self.traces.append(
            common
            | {"name": "forcing frequencies", "mode": "text", "cliponaxis": False}
            | {"x": [hz for hz, _ in overlays], "y": [1] * len(overlays)}
            | {"text": _hide_overlapping_labels(overlays, panel.max_hz, row_count=2)}
            | {"hovertext": [escape_text(label) for _, label in overlays], "hoverinfo": "text"}
            | {"textposition": "top center", "textfont": {"size": 10, "color": INK}}
        )
        return y_axis

    def _switch_frequency(self, unit: str, scale: float) -> dict[str, Any]:
        label, title = _FREQUENCY_LABELS[unit]
        indices = [
            i for i, trace in enumerate(self.traces) if trace["xaxis"] in self.max_hz_by_axis
        ]
        traces = [self.traces[index] for index in indices]
        data = {
            "dx": [scale * trace["dx"] if "dx" in trace else None for trace in traces],
            "x0": [scale * trace["x0"] if "x0" in trace else None for trace in traces],
            "x": [
                [hz and scale * hz for hz in trace["x"]] if "x" in trace else None
                for trace in traces
            ],
        }
        layout: dict[str, Any] = {}
        for axis, max_hz in self.max_hz_by_axis.items():
            layout[f"{_get_layout_key(axis)}.range"] = [0, scale * max_hz]
            layout[f"{_get_layout_key(axis)}.title"] = {"text": title}
        return {"label": label, "method": "update", "args": [data, layout, indices]}

    def _switch_scale(self, scale: str) -> dict[str, Any]:
        layout = {
            f"{_get_layout_key(axis)}.{key}": value
            for axis, peak in self.peak_by_axis.items()
            for key, value in _get_amplitude_axis(peak, scale).items()
        }
        return {"label": scale.capitalize(), "method": "update", "args": [{}, layout, []]}

    def _switch_units(self, system: str) -> dict[str, Any]:
        is_visible = {axis: system in systems for axis, systems in self.systems_by_axis.items()}
        data = {"visible": [is_visible.get(trace["yaxis"], True) for trace in self.traces]}
        layout = {f"{_get_layout_key(axis)}.visible": value for axis, value in is_visible.items()}
        indices = list(range(len(self.traces)))
        return {"label": system.capitalize(), "method": "update", "args": [data, layout, indices]}

    def _apply_update(
        self, data: dict[str, list[Any]], layout: dict[str, Any], indices: list[int]
    ) -> None:
        """Apply a button's update to the initial figure."""
        for key, values in data.items():
            for index, value in zip(indices, values, strict=True):
                if value is not None:
                    self.traces[index][key] = value
        for path, value in layout.items():
            axis_key, key = path.split(".")
            self.layout[axis_key][key] = value


def _get_axis_name(letter: str, index: int) -> str:
    return f"{letter}{index + 1}" if index else letter


def _get_layout_key(axis: str) -> str:
    return f"{axis[0]}axis{axis[1:]}"


def _get_amplitude_axis(peak: float, scale: str) -> dict[str, Any]:
    if scale == "linear":
        return {"type": "linear", "range": [0, peak / PEAK_HEIGHT_FRACTION], "dtick": None}
    bottom = math.log10(peak) - LOG_RANGE_DECADES
    top = bottom + LOG_RANGE_DECADES / PEAK_HEIGHT_FRACTION
    return {"type": "log", "range": [bottom, top], "dtick": 1}


def _prepare_trace(spectrum: Spectrum, max_hz: float) -> tuple[FloatArray, float, float]:
    """Return at most `MAX_BIN_COUNT` amplitudes, their spacing, and the first one's frequency."""
    amplitudes = correct_scalloping(spectrum.amplitudes[: math.ceil(max_hz / spectrum.step) + 2])
    pool_size = math.ceil(len(amplitudes) / MAX_BIN_COUNT)
    pooled = np.maximum.reduceat(amplitudes, np.arange(0, len(amplitudes), pool_size))
    return pooled, pool_size * spectrum.step, (pool_size - 1) / 2 * spectrum.step


def _read_amplitude(spectrum: Spectrum, frequency_hz: float) -> float:
    center = round(frequency_hz / spectrum.step)
    window = correct_scalloping(spectrum.amplitudes[max(center - 3, 0) : center + 4])
    return float(window[1:-1].max(initial=0))


def _create_line(x_axis: str, y_axis: str, color: str, name: str, unit: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "showlegend": False,
        "xaxis": x_axis,
        "yaxis": y_axis,
        "line": {"color": color, "width": 1},
        "hovertemplate": f"%{{x:.5g}}: %{{y:.3g}} {unit}<extra></extra>",
    }


def _create_marks(
    marks: Sequence[LabeledFrequency], amplitudes: FloatArray, max_hz: float
) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers+text",
        "name": "finding",
        "showlegend": False,
        "x": [float(hz) for hz, _ in marks],
        "y": amplitudes.tolist(),
        "text": _hide_overlapping_labels(marks, max_hz, row_count=1),
        "hovertext": [escape_text(label) for _, label in marks],
        "hoverinfo": "text",
        "textposition": "top center",
        "textfont": {"size": 11, "color": VERMILION},
        "marker": {"color": VERMILION, "symbol": "circle-open", "size": 9, "line": {"width": 1.6}},
    }


def _hide_overlapping_labels(
    labels: Iterable[LabeledFrequency], max_hz: float, *, row_count: int
) -> list[str]:
    """Put each label in the first row in which it overlaps no earlier one, or else omit it."""
    rows: list[list[tuple[float, float]]] = [[] for _ in range(row_count)]
    texts = []
    for hz, label in labels:
        half_width = CHARACTER_WIDTH * (len(label) + 1) / 2
        left, right = hz / max_hz - half_width, hz / max_hz + half_width
        for row_index, intervals in enumerate(rows):
            if left > -2 * CHARACTER_WIDTH and all(
                right <= start or left >= stop for start, stop in intervals
            ):
                intervals.append((left, right))
                texts.append(escape_text(label) + "<br> " * row_index)
                break
        else:
            texts.append("")
    return texts
