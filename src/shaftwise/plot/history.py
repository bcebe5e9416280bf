"""The figures of a point's history: trends with limits and events, and a waterfall across dates."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go

from shaftwise.errors import UsageError
from shaftwise.monitoring.history.records import CompactSpectrum
from shaftwise.monitoring.history.spectra import decode_spectrum
from shaftwise.monitoring.history.trend import Trend, TrendSample
from shaftwise.plot.fleet import LIMIT_LINES, STATUS_MARKERS
from shaftwise.plot.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    LEGEND_ABOVE,
    PURPLE,
    VERMILION,
    create_figure,
    downsample_trace,
    escape_text,
)
from shaftwise.units import format_unit

type SpectrumKind = Literal["spectrum", "envelope"]

PANEL_HEIGHT_PX = 150
MAX_TREND_POINTS = 600
MAX_EVENT_COUNT = 30
ALARM_FILLS = {"attention": "rgba(230, 159, 0, 0.13)", "danger": "rgba(213, 94, 0, 0.2)"}
ALARM_COLORS = {"none": BLUE, "attention": VERMILION, "danger": STATUS_MARKERS["danger"]["color"]}
EVENT_COLORS = {"acknowledge": GREY, "repair": GREEN, "label": PURPLE}
# The height of a waterfall's largest peak, in distances between two traces.
WATERFALL_PEAK_HEIGHT = 5.0
MIN_FREQUENCY_HZ = 5.0
_KIND_TITLES = {"spectrum": "Spectrum", "envelope": "Envelope spectrum"}


def plot_trend(trend: Trend, indicators: Sequence[str] | None = None) -> go.Figure:
    """Plot indicators against time, with their limits, the alarm periods and the events.

    Args:
        trend: The point's history.
        indicators: Names, such as "velocity_rms" or "bpfo". The default is those that rose most,
            and the overall levels.

    Raises:
        UsageError: The point has no indicator of one of the names.
    """
    series = trend.get_series()
    panels = [series[indicator.key] for indicator in trend.select_main_indicators()]
    if indicators is not None:
        names = dict.fromkeys(samples[0].indicator.name for samples in series.values())
        if unknown := [name for name in indicators if name not in names]:
            raise UsageError(f"No indicator is named {unknown[0]}. Choose from {', '.join(names)}.")
        panels = [samples for samples in series.values() if samples[0].indicator.name in indicators]
    measurements = [item.measurement for item in trend.assessments if item.measurement.rpm]
    rpms = [measurement.rpm or 0.0 for measurement in measurements]
    has_speed_panel = bool(rpms) and max(rpms) > 1.1 * min(rpms)
    titles = [escape_text(samples[0].indicator.title) for samples in panels]
    titles += ["speed"] if has_speed_panel else []
    row_count = max(len(titles), 1)
    figure = create_figure(
        rows=row_count,
        height=PANEL_HEIGHT_PX * row_count + 110,
        shared_xaxes=True,
        subplot_titles=titles,
        vertical_spacing=0.26 / row_count,
    )
    figure.update_annotations(x=0, xanchor="left")
    legend_names: set[str] = set()
    for row, samples in enumerate(panels, 1):
        for trace in _create_trend_traces(samples):
            is_new = trace["name"] not in legend_names
            legend_names.add(trace["name"])
            figure.add_scatter(
                **trace, legendgroup=trace["name"], showlegend=is_new, row=row, col=1
            )
        unit = escape_text(format_unit(samples[0].indicator.unit))
        figure.update_yaxes(title_text=unit, range=_get_value_range(samples), row=row)
    if has_speed_panel:
        times = [str(measurement.time) for measurement in measurements]
        x, y = downsample_trace(times, rpms, MAX_TREND_POINTS)
        marker = {"color": INK, "size": 4}
        figure.add_scatter(
            x=x,
            y=y,
            mode="markers",
            marker=marker,
            name="speed",
            showlegend=False,
            row=row_count,
            col=1,
        )
        figure.update_yaxes(title_text="rpm", row=row_count)
    figure.update_xaxes(type="date").update_xaxes(title_text="Time (UTC)", row=row_count)
    return figure.update_layout(
        shapes=[*_create_alarm_shapes(trend), *_create_event_shapes(trend)],
        legend=LEGEND_ABOVE,
        showlegend=True,
    )


def plot_waterfall(trend: Trend, channel: str, kind: SpectrumKind) -> go.Figure:
    """Plot one channel's spectra across dates, oldest at the bottom, on one linear scale."""
    spectra = {
        index: spectrum
        for index in trend.spectra
        if (spectrum := _find_spectrum(trend, index, channel, kind))
    }
    unit = next((spectrum.unit for spectrum in reversed(spectra.values())), None)
    curves = {
        index: _decode_visible_range(spectrum)
        for index, spectrum in spectra.items()
        if spectrum.unit == unit
    }
    peak = max((float(amplitudes.max(initial=0)) for _, amplitudes in curves.values()), default=0)
    title = f"{_KIND_TITLES[kind]}: largest peak {peak:.3g} {escape_text(format_unit(unit))}"
    figure = create_figure(title, x="Frequency (Hz)", height=460)
    times = [trend.assessments[index].measurement.time for index in curves]
    has_repeated_dates = len({time.date() for time in times}) < len(times)
    labels = [
        f"{time:%Y-%m-%d %H:%M}" if has_repeated_dates else str(time.date()) for time in times
    ]
    for offset, (index, (frequencies_hz, amplitudes)) in enumerate(curves.items()):
        figure.add_scatter(
            x=frequencies_hz.astype(np.float32),
            y=(offset + WATERFALL_PEAK_HEIGHT * amplitudes / (peak or 1)).astype(np.float32),
            mode="lines",
            line={"color": ALARM_COLORS[trend.assessments[index].alarm], "width": 1},
            name=labels[offset],
            hovertemplate="%{x:.4g} Hz",
        )
    tick_step = math.ceil(len(labels) / 12) or 1
    offsets = list(range(len(labels)))[::-tick_step]
    figure.update_yaxes(tickvals=offsets, ticktext=labels[::-tick_step], showgrid=False)
    return figure.update_xaxes(
        type="log", dtick=1, minor={"dtick": "D1", "ticks": "outside"}
    ).update_layout(showlegend=False)


def plot_spectrum_change(
    trend: Trend, index: int, reference_index: int, channel: str, kind: SpectrumKind
) -> go.Figure:
    """Plot a measurement's compact spectrum over an earlier one's, with its finding's lines."""
    figure = create_figure(_KIND_TITLES[kind], x="Frequency (Hz)", height=300)
    spectrum = _find_spectrum(trend, index, channel, kind)
    reference = _find_spectrum(trend, reference_index, channel, kind)
    if spectrum is None:
        return figure
    for curve, curve_index, color in ((reference, reference_index, GREY), (spectrum, index, BLUE)):
        if curve and curve.unit == spectrum.unit and (color == BLUE or reference_index != index):
            frequencies_hz, amplitudes = _decode_visible_range(curve)
            figure.add_scatter(
                x=frequencies_hz.astype(np.float32),
                y=amplitudes.astype(np.float32),
                mode="lines",
                line={"color": color, "width": 1},
                name=f"{trend.assessments[curve_index].measurement.time:%Y-%m-%d %H:%M}",
            )
    marks = [
        (hz, label)
        for finding in trend.assessments[index].measurement.findings[:1]
        for _, hz, label in finding["marks"]
        if finding["domain"] == kind and hz >= MIN_FREQUENCY_HZ
    ]
    if marks:
        frequencies_hz, amplitudes = decode_spectrum(spectrum.levels)
        x, labels = zip(*marks, strict=True)
        indices = [np.argsort(abs(frequencies_hz - hz))[:3] for hz in x]
        figure.add_scatter(
            x=x,
            y=[float(amplitudes[nearest].max()) for nearest in indices],
            mode="markers+text",
            text=[escape_text(labels[0])],
            hovertext=[escape_text(label) for label in labels],
            textposition="top center",
            cliponaxis=False,
            marker={"color": VERMILION, "symbol": "circle-open", "size": 9},
            showlegend=False,
        )
    unit = escape_text(format_unit(spectrum.unit))
    figure.update_yaxes(title_text=f"Peak ({unit})" if unit else "Peak", rangemode="tozero")
    figure.update_xaxes(type="log", dtick=1, minor={"dtick": "D1", "ticks": "outside"})
    return figure.update_layout(legend=LEGEND_ABOVE, showlegend=True)


def _find_spectrum(
    trend: Trend, index: int, channel: str, kind: SpectrumKind
) -> CompactSpectrum | None:
    spectra = trend.spectra.get(index, ())
    return next((item for item in spectra if (item.channel, item.kind) == (channel, kind)), None)


def _decode_visible_range(spectrum: CompactSpectrum) -> tuple[Any, Any]:
    frequencies_hz, amplitudes = decode_spectrum(spectrum.levels)
    is_visible = frequencies_hz >= min(
        MIN_FREQUENCY_HZ, float(frequencies_hz.max(initial=0)) / 1000
    )
    return frequencies_hz[is_visible], amplitudes[is_visible]


def _create_trend_traces(samples: Sequence[TrendSample]) -> list[dict[str, Any]]:
    valid = [sample for sample in samples if sample.assessment.measurement.is_valid]
    invalid = [sample for sample in samples if not sample.assessment.measurement.is_valid]
    styles: dict[str, dict[str, Any]] = {
        "measured": {"mode": "lines+markers", "line": {"color": BLUE}, "marker": {"size": 4}},
        "stopped or bad": {"mode": "markers", "marker": STATUS_MARKERS["bad_data"]},
        "learned limit": {"mode": "lines", "line": {"color": INK, "dash": "dot", "shape": "hvh"}},
        **{f"{name} level": {"mode": "lines", "line": line} for name, line in LIMIT_LINES.items()},
    }
    points: dict[str, list[tuple[TrendSample, float | None]]] = {
        "measured": [(sample, sample.value) for sample in valid],
        "stopped or bad": [(sample, sample.value) for sample in invalid],
        "learned limit": [(sample, sample.limit) for sample in valid],
        "alert level": [(sample, sample.indicator.alert) for sample in valid],
        "danger level": [(sample, sample.indicator.danger) for sample in valid],
    }
    traces = []
    for name, style in styles.items():
        pairs = [
            (str(item.assessment.measurement.time), value) for item, value in points[name] if value
        ]
        if pairs:
            times, values = zip(*pairs, strict=True)
            x, y = downsample_trace(times, values, MAX_TREND_POINTS)
            traces.append({"name": name, "x": x.tolist(), "y": y.astype(np.float32), **style})
    return traces


def _get_value_range(samples: Sequence[TrendSample]) -> list[float]:
    """Return a range that shows the usual learned limit, but not the wide ones of the start."""
    limits = [sample.limit for sample in samples if sample.limit]
    latest = samples[-1].indicator
    top = max(
        *(sample.value for sample in samples),
        float(np.quantile(limits, 0.7)) if limits else 0.0,
        latest.alert or latest.danger or 0.0,
    )
    return [0.0, 1.15 * top]


def _create_alarm_shapes(trend: Trend) -> list[dict[str, Any]]:
    shapes: list[dict[str, Any]] = []
    periods = [next(group) for _, group in groupby(trend.assessments, key=lambda item: item.alarm)]
    first_time, last_time = (trend.assessments[index].measurement.time for index in (0, -1))
    # The last period extends a little, so that an alarm from the latest measurement is visible.
    stop_times = [
        *(item.measurement.time for item in periods[1:]),
        last_time + (last_time - first_time) / 50,
    ]
    for start, stop_time in zip(periods, stop_times, strict=True):
        if start.alarm != "none":
            shapes.append(
                {
                    "type": "rect",
                    "x0": str(start.measurement.time),
                    "x1": str(stop_time),
                }
                | {"yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
                | {"fillcolor": ALARM_FILLS[start.alarm], "name": f"alarm: {start.alarm}"}
                | {
                    "showlegend": all(
                        shape["fillcolor"] != ALARM_FILLS[start.alarm] for shape in shapes
                    )
                }
            )
    return shapes


def _create_event_shapes(trend: Trend) -> list[dict[str, Any]]:
    return [
        {"type": "line", "x0": str(event.time), "x1": str(event.time), "yref": "paper"}
        | {"y0": 0, "y1": 1, "line": {"color": EVENT_COLORS[event.kind], "width": 1.5}}
        | {
            "label": {
                "text": event.kind,
                "textposition": "end",
                "xanchor": "right",
                "yanchor": "top",
            }
        }
        for event in trend.events[-MAX_EVENT_COUNT:]
    ]
