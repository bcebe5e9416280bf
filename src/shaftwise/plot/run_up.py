"""Bode and polar plots."""

from collections.abc import Iterator

import numpy as np
import plotly.graph_objects as go

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.diagnostics import Message
from shaftwise.errors import SignalError
from shaftwise.machine.probes import parse_rotation
from shaftwise.options.machine import Rotation
from shaftwise.plot import style
from shaftwise.plot.orbits import select_speed_labels
from shaftwise.plot.traces import create_line, format_axis_title
from shaftwise.recording import Channel, find_channel_index
from shaftwise.rotor.conventions import compute_lag_deg, format_order
from shaftwise.rotor.resonances import FixedTone
from shaftwise.rotor.run_up import RunUp
from shaftwise.rotor.summaries import INSTABILITY_NAMES
from shaftwise.units import get_amplitude_convention

# Below this fraction of the largest amplitude, the phase is mostly noise and is not drawn.
MIN_PHASE_AMPLITUDE_RATIO = 0.01
# Annotations closer than this fraction of the speed axis are stacked.
ANNOTATION_WIDTH_FRACTION, ANNOTATION_ROW_HEIGHT = 0.13, 0.2

POLAR_NEEDS_KEYPHASOR = Message(
    "polar_needs_keyphasor",
    "A polar plot needs phase lags. Set `tacho` to a channel with one pulse per revolution.",
)


def plot_bode(run_up: RunUp, channel: Channel = 0) -> go.Figure:
    """Plot the phase lag, increasing downward, above the amplitudes and the overall level."""
    index = find_channel_index(run_up.channels, channel, name="The run-up")
    unit, rpm = run_up.units[index], run_up.rpm
    convention, row_count = get_amplitude_convention(unit), 2 if run_up.has_phase_reference else 1
    figure = style.create_figure(
        rows=row_count,
        height=260 + 150 * row_count,
        shared_xaxes=True,
        vertical_spacing=0.04,
        row_heights=[2, 3][-row_count:],
    )
    vectors = dict(zip(run_up.orders, run_up.vectors[index].T, strict=True))
    phase_vectors = dict(zip(run_up.orders, run_up.mask_fixed_tones(index).T, strict=True))
    if any(peak.channel == run_up.channels[index] for peak in run_up.resonances_2x):
        vectors[2] = phase_vectors[2] = run_up.vectors_2x[index]
    max_amplitude = float(np.nanmax(np.abs(list(vectors.values()))))
    for number, (order, vector) in enumerate(vectors.items()):
        name, color = format_order(order), style.get_color(number)
        dash, legend = style.DASHES[number % len(style.DASHES)], {"legendgroup": name}
        line = create_line(rpm, abs(vector) * convention.peak_factor, color, name=name, dash=dash)
        figure.add_trace(line | legend | {"showlegend": True}, row=row_count, col=1)
        if run_up.has_phase_reference and order % 1 == 0:
            lags_deg = _compute_plotted_lags(phase_vectors[order], max_amplitude)
            line = create_line(rpm, lags_deg, color, name=name, dash=dash)
            figure.add_trace(line | legend, row=1, col=1)
    overall = create_line(rpm, run_up.overall[index], style.GREY, name="overall")
    figure.add_trace(overall | {"showlegend": True}, row=row_count, col=1)
    max_level = max(float(run_up.overall[index].max()), max_amplitude * convention.peak_factor)
    axis_limit = _annotate_peaks(figure, run_up, index, max_level, row_count)
    if run_up.has_phase_reference:
        figure.update_yaxes(
            title_text="Phase lag", autorange="reversed", dtick=90, ticksuffix="°", row=1
        )
    title = format_axis_title("Amplitude", unit, convention.name)
    figure.update_yaxes(title_text=title, range=[0, axis_limit], row=row_count)
    return figure.update_xaxes(title_text="Speed (rpm)", row=row_count)


def plot_polar(run_up: RunUp, channel: Channel = 0, *, rotation: str | None = None) -> go.Figure:
    """Plot the vector of the first requested order as the speed changes.

    The probe is at the top, and lag increases against `rotation`, or else clockwise.

    Raises:
        SignalError: There is no keyphasor.
    """
    if not run_up.has_phase_reference:
        raise SignalError(POLAR_NEEDS_KEYPHASOR())
    index = find_channel_index(run_up.channels, channel, name="The run-up")
    unit, rpm = run_up.units[index], run_up.rpm
    convention, direction = get_amplitude_convention(unit), parse_rotation(rotation or "ccw")
    vector = run_up.mask_fixed_tones(index)[:, 0] * convention.peak_factor
    valid = np.flatnonzero(np.isfinite(vector))
    labeled = valid[select_speed_labels(vector[valid], rpm[valid])]
    title = format_axis_title(format_order(run_up.orders[0]), unit, convention.name)
    figure = style.create_figure(f"{title} and phase lag, with speeds in rpm", height=520)
    figure.add_scatterpolar(
        r=abs(vector),
        theta=compute_lag_deg(vector),
        customdata=rpm,
        mode="lines",
        hovertemplate="%{r:.4g} at %{theta:.0f}, %{customdata:.0f} rpm<extra></extra>",
    )
    figure.add_scatterpolar(
        r=abs(vector[labeled]),
        theta=compute_lag_deg(vector[labeled]),
        text=[f" {speed:.0f} " for speed in rpm[labeled]],
        mode="markers+text",
        textposition=_get_outward_positions(vector[labeled] - vector[labeled].mean(), direction),
        hoverinfo="skip",
    )
    grid = {"gridcolor": style.GRID, "linecolor": style.GREY}
    lag_direction = "clockwise" if direction == "ccw" else "counterclockwise"
    # The radial scale is drawn along the axis that is furthest from the loop.
    scale_lag_deg = 90 * round(float(compute_lag_deg(-np.nanmean(vector))) / 90)
    scale_angle = (90 - scale_lag_deg if direction == "ccw" else 90 + scale_lag_deg) % 360
    radial_axis = {"range": [0, 1.3 * np.nanmax(abs(vector))], "nticks": 5}
    polar = {
        "angularaxis": grid | {"rotation": 90, "direction": lag_direction, "dtick": 30},
        "radialaxis": grid | radial_axis | {"angle": scale_angle, "tickangle": scale_angle},
    }
    return figure.update_layout(polar=polar, showlegend=False, margin_t=80)


def _annotate_peaks(
    figure: go.Figure, run_up: RunUp, channel_index: int, max_level: float, row: int
) -> float:
    """Label the peaks above all traces, and return the axis limit that contains the labels."""
    min_spacing_rpm = ANNOTATION_WIDTH_FRACTION * np.ptp(run_up.rpm)
    last_rpm_by_row: list[float] = []
    for rpm, amplitude, text in sorted(_list_annotations(run_up, channel_index)):
        free_rows = [i for i, last in enumerate(last_rpm_by_row) if rpm - last > min_spacing_rpm]
        label_row = free_rows[0] if free_rows else len(last_rpm_by_row)
        last_rpm_by_row[label_row : label_row + 1] = [rpm]
        suffix = "" if row == 1 else row
        figure.add_annotation(
            {"x": rpm, "y": amplitude, "xref": f"x{suffix}", "yref": f"y{suffix}"},
            ax=0,
            ay=max_level * (1.15 + ANNOTATION_ROW_HEIGHT * label_row),
            ayref=f"y{suffix}",
            text=f"{rpm:.0f} rpm<br>{text}",
            arrowwidth=1,
            arrowcolor=style.GREY,
            font_size=12,
        )
    return max_level * (1.08 + ANNOTATION_ROW_HEIGHT * len(last_rpm_by_row))


def _list_annotations(run_up: RunUp, channel_index: int) -> Iterator[tuple[float, float, str]]:
    """Yield the speed, plotted amplitude and text of each annotation of one channel."""
    channel = run_up.channels[channel_index]
    factor = get_amplitude_convention(run_up.units[channel_index]).peak_factor
    for peak in run_up.peaks:
        if peak.channel == channel:
            is_tone = isinstance(peak, FixedTone)
            text = "fixed tone" if is_tone else f"{peak.order}x, AF {peak.amplification:.1f}"  # type: ignore[union-attr]
            yield peak.rpm, peak.peak * factor, text
    for instability in run_up.instabilities:
        if instability.channel != channel:
            continue
        name = INSTABILITY_NAMES["oil_whirl" if instability.lock_rpm else instability.kind]
        events = (
            (instability.onset_rpm, f"onset of {name}"),
            (instability.approximate_lock_rpm, "oil whip"),
        )
        for rpm, text in events:
            if rpm is not None:
                level = run_up.overall[channel_index, abs(run_up.rpm - rpm).argmin()]
                yield rpm, float(level), text


def _compute_plotted_lags(vector: ComplexArray, max_amplitude: float) -> FloatArray:
    """Return lags within 180 degrees of their mean, with NaN at wraps and at small amplitudes."""
    mean_deg = compute_lag_deg(np.nansum(vector))
    lags_deg = (compute_lag_deg(vector) - mean_deg + 180) % 360 + mean_deg - 180
    is_wrap = abs(np.diff(lags_deg, append=lags_deg[-1])) > 180
    lags_deg[is_wrap | (abs(vector) < MIN_PHASE_AMPLITUDE_RATIO * max_amplitude)] = np.nan
    return lags_deg


def _get_outward_positions(vectors: ComplexArray, rotation: Rotation) -> list[str]:
    """Return the text position of each vector that faces away from the origin."""
    positions = (
        *("top center", "top right", "middle right", "bottom right"),
        *("bottom center", "bottom left", "middle left", "top left"),
    )
    octants = np.rint(compute_lag_deg(vectors) / 45).astype(int)
    return [positions[(octant if rotation == "ccw" else -octant) % 8] for octant in octants]
