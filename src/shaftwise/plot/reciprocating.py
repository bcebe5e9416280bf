"""The figures of a reciprocating machine: crank-angle plots and the pressure-volume diagram."""

import numpy as np
import plotly.graph_objects as go

from shaftwise.arrays import FloatArray
from shaftwise.features.crank_pattern import HIGH_BAND, LOW_BAND
from shaftwise.features.cylinder_pressure import IndicatorDiagram, PressureTrace
from shaftwise.plot import style
from shaftwise.plot.traces import Trace, create_line, create_markers, format_axis_title
from shaftwise.rules.reciprocating.events import CrankDiagram, CrankEvent
from shaftwise.rules.reciprocating.messages import ORIGINS
from shaftwise.units import get_conversion_factor

ROW_HEIGHT_PX = 150
LITRES_PER_M3 = 1000
PRESSURE_COLORS = (style.GREEN, style.PURPLE, style.ORANGE, style.SKY)


def plot_crank_diagram(diagram: CrankDiagram) -> go.Figure:
    """Plot both bands' levels against crank angle, above the pressures and the rod load."""
    pattern, indicator = diagram.pattern, diagram.indicator
    has_load = indicator is not None and indicator.rod_load_n is not None
    row_count = 2 + (indicator is not None) + has_load
    figure = style.create_figure(
        f"Crank angle, channel {style.escape_text(pattern.channel)}: {pattern.cycle_count} cycles "
        f"at {pattern.rpm:.4g} rpm",
        rows=row_count,
        height=160 + ROW_HEIGHT_PX * row_count,
        shared_xaxes=True,
        vertical_spacing=0.2 / row_count,
    )
    rows = {HIGH_BAND: 1, LOW_BAND: 2}
    for band, row in rows.items():
        series = [
            (pattern, "This recording", style.BLUE, "solid"),
            (diagram.baseline, "Baseline", style.GREY, "dot"),
        ]
        for item, name, color, dash in reversed(series):
            if item is not None:
                line = _create_cycle_line(item.events[band], color, name, dash=dash)
                figure.add_trace(line | {"showlegend": row == 1, "legendgroup": name}, row, 1)
        low_hz, high_hz = pattern.bands_hz[band]
        title = format_axis_title(
            f"{low_hz / 1000:g}–{high_hz / 1000:g} kHz<br>", pattern.unit, "RMS"
        )
        figure.update_yaxes(title_text=title, rangemode="tozero", row=row)
    if indicator is not None:
        _add_pressures(figure, indicator, row=3)
        _add_rod_load(figure, indicator, row=4, column=1)
    cycle_deg = pattern.events.shape[1]
    for event in diagram.events:
        _mark_event(
            figure, event, rows[LOW_BAND if event.kind == "knock" else HIGH_BAND], cycle_deg
        )
    figure.update_xaxes(range=[0, cycle_deg], dtick=cycle_deg / 12)
    figure.update_xaxes(title_text=f"Crank angle {ORIGINS[pattern.origin]} (°)", row=row_count)
    return figure.update_layout(legend={"traceorder": "normal"}, margin_t=50)


def plot_indicator_diagram(indicator: IndicatorDiagram) -> go.Figure:
    """Plot pressure against volume beside the rod load, or without geometry against angle."""
    if indicator.rod_load_n is None:
        figure = style.create_figure("Cylinder pressure", x="Crank angle (°)", shared_xaxes=True)
        _add_pressures(figure, indicator, row=1)
        return figure.update_layout(legend=style.LEGEND_ABOVE)
    figure = style.create_figure(
        "Pressure-volume diagram and rod load", cols=2, height=440, horizontal_spacing=0.12
    )
    unit = indicator.traces[0].unit
    for index, trace in enumerate(indicator.traces):
        if trace.volumes_m3 is not None:
            volumes, pressures = (
                np.append(values, values[0])
                for values in (LITRES_PER_M3 * trace.volumes_m3, _convert_pressures(trace, unit))
            )
            line = create_line(
                volumes,
                pressures,
                _get_pressure_color(index),
                name=_describe_trace(trace),
                dash=style.DASHES[index % 2],
            )
            figure.add_trace(line | {"showlegend": True}, 1, 1)
    figure.update_xaxes(title_text="Volume (litres)", rangemode="tozero", col=1)
    figure.update_yaxes(title_text=format_axis_title("Pressure", unit), col=1)
    _add_rod_load(figure, indicator, row=1, column=2)
    cycle_deg = len(indicator.rod_load_n)
    figure.update_xaxes(
        title_text=f"Crank angle {ORIGINS['tdc']} (°)",
        range=[0, cycle_deg],
        dtick=cycle_deg / 4,
        col=2,
    )
    return figure.update_layout(
        legend={
            "orientation": "h",
            "y": -0.25,
            "yanchor": "top",
            "entrywidth": 0.5,
            "entrywidthmode": "fraction",
        },
        margin_t=50,
    )


def _create_cycle_line(values: FloatArray, color: str, name: str, *, dash: str = "solid") -> Trace:
    """Return a line over every degree, closed at the cycle's end."""
    return create_line(
        np.arange(len(values) + 1), np.append(values, values[0]), color, name=name, dash=dash
    )


def _get_pressure_color(index: int) -> str:
    return PRESSURE_COLORS[index % len(PRESSURE_COLORS)]


def _convert_pressures(trace: PressureTrace, unit: str) -> FloatArray:
    return trace.pressures * get_conversion_factor(trace.unit, unit)


def _describe_trace(trace: PressureTrace) -> str:
    text = f"{(trace.end or '').capitalize()} end: {trace.indicated_power_kw:.3g} kW"
    if trace.compression_exponent and trace.expansion_exponent:
        text += f", n {trace.compression_exponent:.2f} compressing"
        text += f", {trace.expansion_exponent:.2f} expanding"
    return text


def _add_pressures(figure: go.Figure, indicator: IndicatorDiagram, *, row: int) -> None:
    unit = indicator.traces[0].unit
    for index, trace in enumerate(indicator.traces):
        name = f"{trace.end.capitalize()} end" if trace.end else style.escape_text(trace.channel)
        line = _create_cycle_line(
            _convert_pressures(trace, unit),
            _get_pressure_color(index),
            name,
            dash=style.DASHES[index % 2],
        )
        figure.add_trace(line | {"showlegend": True}, row, 1)
    figure.update_yaxes(title_text=format_axis_title("Pressure", unit), row=row)


def _add_rod_load(figure: go.Figure, indicator: IndicatorDiagram, *, row: int, column: int) -> None:
    if indicator.rod_load_n is None:
        return
    for load_n, name, color, dash in (
        (indicator.gas_load_n, "Gas load", style.ORANGE, "dash"),
        (indicator.inertia_load_n, "Inertia load", style.SKY, "dot"),
        (indicator.rod_load_n, "Rod load", style.INK, "solid"),
    ):
        if load_n is not None:
            line = _create_cycle_line(load_n / 1000, color, name, dash=dash)
            figure.add_trace(line | {"showlegend": True}, row, column)
    reversals = create_markers(
        indicator.reversals_deg, np.zeros(len(indicator.reversals_deg)), name="Reversal"
    )
    figure.add_trace(reversals | {"showlegend": True}, row, column)
    figure.update_yaxes(
        title_text="Rod load (kN)<br>+ compression",
        zeroline=True,
        zerolinecolor=style.GREY,
        row=row,
        col=column,
    )


def _mark_event(figure: go.Figure, event: CrankEvent, row: int, cycle_deg: int) -> None:
    label = event.kind.replace("_", " ") + ("" if event.is_confirmed else "?")
    if event.kind == "knock":
        figure.add_vline(
            event.start_deg, line={"color": style.VERMILION, "dash": "dash", "width": 1}
        )
        label, label_deg = f"{label} {event.start_deg:.0f}°", event.start_deg
    else:
        spans = [(event.start_deg, event.stop_deg)]
        if event.stop_deg < event.start_deg:
            spans = [(event.start_deg, cycle_deg), (0, event.stop_deg)]
        for start, stop in spans:
            figure.add_vrect(
                start, stop, fillcolor=style.VERMILION, opacity=0.12, line_width=0, row=row, col=1
            )
        label_deg = sum(max(spans, key=lambda span: span[1] - span[0])) / 2
    figure.add_annotation(
        x=label_deg,
        y=event.level,
        text=label,
        showarrow=False,
        yshift=12,
        bgcolor="white",
        font_color=style.VERMILION,
        row=row,
        col=1,
    )
