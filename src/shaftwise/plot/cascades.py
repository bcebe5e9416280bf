"""The cascade plot: spectra in hertz, stacked by speed."""

import numpy as np
import plotly.graph_objects as go

from shaftwise.plot import style
from shaftwise.plot.traces import Trace, create_line
from shaftwise.recording import Channel, find_channel_index
from shaftwise.rotor.cascades import Cascade
from shaftwise.units import format_unit, get_amplitude_convention

# The largest peak is drawn this fraction of the speed range high.
PEAK_HEIGHT_FRACTION = 0.15
MAX_POINTS_PER_SPECTRUM = 700
# The frequency axis ends after the last component with this fraction of the largest, or after 1x.
MIN_VISIBLE_RATIO, MIN_AXIS_ORDER = 0.02, 1.2
ORDER_LINES = (0.5, 1, 2, 3, 4)


def plot_cascade(cascade: Cascade, channel: Channel = 0) -> go.Figure:
    """Plot one channel's spectra, each with its baseline at the speed of its frame."""
    index = find_channel_index(cascade.channels, channel, name="The cascade")
    convention, rpm = get_amplitude_convention(cascade.units[index]), cascade.rpm
    amplitudes = cascade.amplitudes[index] * convention.peak_factor
    unit = f"{style.escape_text(format_unit(cascade.units[index]))} {convention.name}".strip()
    is_visible = amplitudes.max(axis=0) >= MIN_VISIBLE_RATIO * amplitudes.max()
    max_hz = 1.1 * max(
        abs(cascade.frequencies_hz[is_visible]).max(), MIN_AXIS_ORDER * rpm.max() / 60
    )
    max_hz = float(min(max_hz, cascade.frequencies_hz[-1]))
    in_range = abs(cascade.frequencies_hz) <= max_hz
    peak_height_rpm = PEAK_HEIGHT_FRACTION * max(np.ptp(rpm), 0.01 * rpm.max())
    rpm_per_amplitude = peak_height_rpm / amplitudes.max()
    title = "Frequency (Hz)"
    if cascade.is_full_spectrum:
        title += ": backward precession to the left, forward to the right"
    figure = style.create_figure(x=title, y="Speed (rpm)", height=560)
    top_rpm = rpm.max() + 1.1 * peak_height_rpm
    traces = _create_order_lines(cascade, max_hz, top_rpm)
    for frame_rpm, spectrum in zip(rpm, amplitudes, strict=True):
        frequencies_hz, values = style.downsample_trace(
            cascade.frequencies_hz[in_range], spectrum[in_range], MAX_POINTS_PER_SPECTRUM
        )
        heights = frame_rpm + values * rpm_per_amplitude
        hover = f"{frame_rpm:.0f} rpm, %{{x:.4g}} Hz: %{{customdata:.3g}} {unit}<extra></extra>"
        line = create_line(frequencies_hz, heights, style.BLUE, name="spectrum", width=0.9)
        traces.append(line | {"customdata": values.astype(np.float32), "hovertemplate": hover})
    # The scale bar is as high as the largest peak, and lies in the margin beside the spectra.
    scale_hz, scale_rpm = [1.025 * max_hz] * 2, [rpm.min(), rpm.min() + peak_height_rpm]
    traces.append(create_line(scale_hz, scale_rpm, style.INK, width=3))
    figure.add_traces(traces).add_annotation(
        x=1,
        xref="paper",
        xanchor="left",
        y=rpm.min(),
        yanchor="bottom",
        text=f"{amplitudes.max():.3g} {unit}",
        textangle=-90,
        showarrow=False,
    )
    figure.update_xaxes(range=[-max_hz if cascade.is_full_spectrum else 0, 1.035 * max_hz])
    figure.update_yaxes(range=[rpm.min() - 0.1 * peak_height_rpm, top_rpm], showgrid=False)
    return figure.update_layout(showlegend=False, margin_r=40)


def _create_order_lines(cascade: Cascade, max_hz: float, top_rpm: float) -> list[Trace]:
    """Return a dotted line for each order, labelled if it ends above the spectra."""
    traces = []
    for order in (*ORDER_LINES, *(-order for order in ORDER_LINES if cascade.is_full_spectrum)):
        rpm = np.array([cascade.rpm.min(), min(top_rpm, 60 * max_hz / abs(order))])
        label = f"{order:g}x".replace("-", "−") if rpm[1] > cascade.rpm.max() else ""
        options = {"mode": "lines+text", "text": ["", label], "textposition": "top center"}
        line = create_line(order * rpm / 60, rpm, style.VERMILION, width=1, dash="dot")
        if rpm[1] > rpm[0]:
            traces.append(line | options | {"cliponaxis": False})
    return traces
