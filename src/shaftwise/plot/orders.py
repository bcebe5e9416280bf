"""The order spectrum and the order map."""

import math

import numpy as np
import plotly.graph_objects as go

from shaftwise.plot import style
from shaftwise.plot.traces import create_labels, create_line, format_axis_title, substitute_peaks
from shaftwise.recording import Channel
from shaftwise.rotor.conventions import format_order
from shaftwise.rotor.orders import Orders
from shaftwise.units import get_amplitude_convention

MAP_RANGE_DB = 60
MAX_MAP_BINS = 900
# Peak labels are at least this fraction of the order axis apart.
MIN_LABEL_SPACING = 1 / 30


def plot_order_spectrum(result: Orders, channel: Channel = 0) -> go.Figure:
    """Plot one channel's order spectrum, with its largest lines labelled."""
    index = result.recording.get_channel_index(channel)
    unit, spectrum = result.recording.units[index], result.spectrum
    convention, max_order = get_amplitude_convention(unit), _get_axis_limit(result, index)
    lines = [(row["order"], row["amplitude"]) for row in result.list_lines(index)]
    orders, amplitudes = style.downsample_trace(
        *substitute_peaks(
            spectrum.frequencies, spectrum.amplitudes[index] * convention.peak_factor, lines
        )
    )
    labeled: dict[float, float] = {}
    for order, amplitude in sorted(lines, key=lambda line: -line[1]):
        if all(abs(order - other) > MIN_LABEL_SPACING * max_order for other in labeled):
            labeled[order] = amplitude
    figure = style.create_figure(x="Order", y=format_axis_title("Amplitude", unit, convention.name))
    name = style.escape_text(result.recording.channels[index])
    figure.add_trace(create_line(orders, amplitudes, style.BLUE, name=name))
    figure.add_trace(create_labels(labeled, labeled.values(), map(format_order, labeled)))
    return figure.update_xaxes(range=[0, max_order]).update_yaxes(
        range=[0, 1.12 * amplitudes.max()]
    )


def plot_order_map(result: Orders, channel: Channel = 0) -> go.Figure:
    """Plot one channel's order map, against speed for a monotonic sweep and otherwise time."""
    index, (times_s, rpm, spectra) = result.recording.get_channel_index(channel), result.map
    amplitudes, orders = spectra.amplitudes[index], spectra.frequencies
    starts = np.arange(0, len(orders), math.ceil(len(orders) / MAX_MAP_BINS))
    ratios = np.maximum.reduceat(amplitudes, starts, axis=1) / amplitudes.max()
    levels_db = np.rint(20 * np.log10(np.maximum(ratios, 1e-6))).astype(np.int8)
    is_monotonic = result.speed.is_transient and abs(np.sign(np.diff(rpm)).sum()) == len(rpm) - 1
    figure = style.create_figure(
        x="Order", y="Speed (rpm)" if is_monotonic else "Time (s)", height=420
    )
    figure.add_heatmap(
        x=orders[starts] + (orders[starts[1]] - spectra.step) / 2,
        y=rpm if is_monotonic else times_s,
        z=levels_db,
        zmin=float(np.clip(np.median(levels_db), -MAP_RANGE_DB, -10)),
        zmax=0,
        colorbar={"title": {"text": "dB re maximum", "side": "right"}, "thickness": 12},
        hovertemplate="order %{x:.2f} at %{y:.4g}: %{z} dB<extra></extra>",
    )
    return figure.update_xaxes(range=[0, _get_axis_limit(result, index)])


def _get_axis_limit(result: Orders, channel_index: int) -> float:
    """Return an order beyond the last visible line, and at least 10.5."""
    amplitudes = result.spectrum.amplitudes[channel_index]
    last_order = result.spectrum.frequencies[amplitudes >= 0.02 * amplitudes.max()][-1]
    return min(max(1.15 * float(last_order), 10.5), result.max_order)
