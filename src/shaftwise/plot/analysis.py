"""The figures of an analysis: its spectra, each finding's evidence, and its segments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from shaftwise.dsp.envelope import compute_envelope_spectrum
from shaftwise.dsp.spectrum import Spectrum
from shaftwise.features.bearing_evidence import find_channel_impacts
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.integration import count_integrations, get_conversion_gain
from shaftwise.features.levels import LINE_HALF_WIDTH_BINS, get_measured_band_hz
from shaftwise.machine.forcing import BEARING_KINDS
from shaftwise.plot.spectrum import LabeledFrequency, SpectrumPanel, WaveformPanel, plot_panels
from shaftwise.plot.style import create_figure, escape_text, get_symbol
from shaftwise.recording import Channel
from shaftwise.rules.finding import Finding
from shaftwise.rules.result import Analysis
from shaftwise.units import (
    PEAK,
    format_unit,
    get_amplitude_convention,
    get_conversion_factor,
    get_quantity,
)

DISPLAY_UNITS: dict[str | None, str] = {
    "acceleration": "g",
    "velocity": "mm/s",
    "displacement": "um",
}
# Analysts set the range to this many orders, and to 3.25 times the highest forcing frequency.
MIN_ORDER_RANGE, MIN_PROBE_ORDER_RANGE, FORCING_RANGE_FACTOR = 40, 12.5, 3.25
MIN_ENVELOPE_ORDER_RANGE = 12.5
DEFAULT_RANGE_HZ = 1000.0


def plot_overview(analysis: Analysis, *, channel: Channel | None = None, **axes: Any) -> go.Figure:
    """Plot a channel's waveform and spectra, with its findings and the forcing frequencies.

    Args:
        analysis: The analysis.
        channel: The default is the channel of the first finding, or else the worst channel.
        **axes: `frequency_unit` ("hz", "cpm" or "orders"), `amplitude_scale` ("linear" or "log")
            and `unit_system` ("metric" or "imperial"). The figure has a switch for each.
    """
    features, recording = analysis.features, analysis.recording
    findings = [item for item in analysis.findings if analysis.get_segment(item) is analysis]
    if channel is None:
        channel = findings[0].channels[0] if findings else analysis.worst_levels.channel
        channel = channel if channel in recording.channels else 0
    index = recording.get_channel_index(channel)
    name, unit = recording.channels[index], recording.units[index]
    findings = [finding for finding in findings if name in finding.channels]
    display_unit, factor = _get_display_unit(unit)
    times_s = analysis.span_s[0] + np.arange(recording.sample_count) / recording.fs
    panels: list[SpectrumPanel | WaveformPanel] = [
        WaveformPanel(
            f"Waveform of channel {name}", times_s, factor * recording.samples[index], display_unit
        ),
        _build_machine_panel(features, name, findings),
    ]
    if get_quantity(unit) != "displacement":
        envelope_findings = [finding for finding in findings if finding.domain == "envelope"]
        band_hz = _select_envelope_band(features, name, envelope_findings)
        panels.append(_build_wideband_panel(features, name, band_hz))
        panels.append(_build_envelope_panel(features, name, band_hz, envelope_findings))
    return plot_panels(panels, shaft_hz=features.shaft_hz, **axes)


def plot_evidence(analysis: Analysis, finding: Finding) -> go.Figure | None:
    """Plot the spectrum that a finding rests on, or return None if its evidence is not spectral."""
    features, channel = analysis.get_segment(finding).features, finding.channels[0]
    if finding.domain == "envelope" and finding.band_hz and finding.marks:
        panel = _build_envelope_panel(features, channel, finding.band_hz, [finding])
    elif finding.domain != "spectrum" and not finding.marks and finding.figure_data:
        return None
    elif finding.band_hz and not finding.marks:
        panel = _build_wideband_panel(features, channel, finding.band_hz)
    else:
        panel = _build_machine_panel(features, channel, [finding], is_zoomed=True)
    return plot_panels([panel], shaft_hz=features.shaft_hz)


def plot_timeline(analysis: Analysis) -> go.Figure:
    """Plot the level of each segment of a long recording, by its result."""
    unit = escape_text(format_unit(analysis.worst_levels.unit) or "as recorded")
    figure = create_figure(x="Time (s)", y=f"RMS ({unit})", height=300)
    figure.update_xaxes(range=[0, analysis.timeline[-1].stop_s])
    for index, summary in enumerate(dict.fromkeys(item.summary for item in analysis.timeline)):
        segments = [segment for segment in analysis.timeline if segment.summary == summary]
        figure.add_scatter(
            x=[(segment.start_s + segment.stop_s) / 2 for segment in segments],
            y=[segment.rms or 0 for segment in segments],
            mode="markers",
            marker={"symbol": get_symbol(index), "size": 8},
            name=summary,
            cliponaxis=False,
        )
    legend = {"orientation": "h", "y": 1.03, "yanchor": "bottom"}
    return figure.update_layout(showlegend=True, legend=legend).update_yaxes(rangemode="tozero")


def _get_display_unit(unit: str | None) -> tuple[str | None, float]:
    """Return the trade's metric unit for a channel, and the factor that converts to it."""
    if unit is None or (display_unit := DISPLAY_UNITS.get(get_quantity(unit))) is None:
        return unit, 1.0
    return display_unit, get_conversion_factor(unit, display_unit)


def _build_machine_panel(
    features: FeatureSet, channel: str, findings: Sequence[Finding], *, is_zoomed: bool = False
) -> SpectrumPanel:
    """Build the velocity spectrum, or the spectrum of a channel that cannot be integrated."""
    unit = features.units[channel]
    display_unit = "mm/s" if count_integrations(unit, "mm/s") == 1 else _get_display_unit(unit)[0]
    marks = _get_marks([finding for finding in findings if finding.domain != "envelope"])
    overlays = _get_overlays(features, in_envelope=False)
    max_hz = DEFAULT_RANGE_HZ
    if features.shaft_hz:
        order_range = MIN_PROBE_ORDER_RANGE if display_unit == "um" else MIN_ORDER_RANGE
        highest_hz = max(hz for hz, _ in overlays)
        max_hz = max(order_range * features.shaft_hz, FORCING_RANGE_FACTOR * highest_hz)
    lowest_hz = 0.7 * min((hz for hz, _ in marks), default=np.inf)
    if marks:
        marked_hz = 1.15 * max(hz for hz, _ in marks) + 3 * (features.shaft_hz or 0)
        max_hz = marked_hz if is_zoomed and features.shaft_hz else max(max_hz, marked_hz)
    baseline = _get_baseline(features, channel)
    return SpectrumPanel(
        f"{get_quantity(display_unit) or 'amplitude'} spectrum".capitalize(),
        _convert_spectrum(features, channel, display_unit, lowest_hz=lowest_hz),
        display_unit,
        get_amplitude_convention(display_unit),
        min(max_hz, features.steady_recording.fs / 2),
        baseline=_convert_spectrum(baseline, channel, display_unit, lowest_hz=lowest_hz)
        if baseline
        else None,
        marks=marks,
        overlays=overlays,
    )


def _build_wideband_panel(
    features: FeatureSet, channel: str, band_hz: tuple[float, float]
) -> SpectrumPanel:
    display_unit = _get_display_unit(features.units[channel])[0]
    baseline = _get_baseline(features, channel)
    return SpectrumPanel(
        f"Wideband {get_quantity(display_unit) or 'amplitude'} spectrum",
        _convert_spectrum(features, channel, display_unit),
        display_unit,
        get_amplitude_convention(display_unit),
        features.steady_recording.fs / 2,
        baseline=_convert_spectrum(baseline, channel, display_unit) if baseline else None,
        band_hz=band_hz,
        is_logarithmic=True,
    )


def _build_envelope_panel(
    features: FeatureSet, channel: str, band_hz: tuple[float, float], findings: Sequence[Finding]
) -> SpectrumPanel:
    display_unit, factor = _get_display_unit(features.units[channel])
    marks, overlays = _get_marks(findings), _get_overlays(features, in_envelope=True)
    max_hz = max(
        MIN_ENVELOPE_ORDER_RANGE * features.shaft_hz if features.shaft_hz else DEFAULT_RANGE_HZ,
        FORCING_RANGE_FACTOR * max((hz for hz, _ in overlays), default=0),
        1.1 * max((hz for hz, _ in marks), default=0),
    )

    def compute_spectrum(source: FeatureSet) -> Spectrum:
        recording = source.steady_recording
        spectrum = compute_envelope_spectrum(
            recording.samples[recording.get_channel_index(channel)],
            fs=recording.fs,
            band_hz=(band_hz[0], min(band_hz[1], recording.fs / 2)),
            max_hz=max_hz,
            resolution_hz=features.spectrum.step,
        )
        return Spectrum(factor * spectrum.amplitudes, spectrum.step)

    spectrum, baseline = compute_spectrum(features), _get_baseline(features, channel)
    has_band = baseline is not None and baseline.recording.fs >= 0.99 * 2 * band_hz[1]
    return SpectrumPanel(
        "Envelope spectrum of {:.0f} to {:.0f} Hz".format(*band_hz),
        spectrum,
        display_unit,
        PEAK,
        min(max_hz, float(spectrum.frequencies[-1])),
        baseline=compute_spectrum(baseline) if baseline and has_band else None,
        marks=marks,
        overlays=overlays,
    )


def _select_envelope_band(
    features: FeatureSet, channel: str, findings: Sequence[Finding]
) -> tuple[float, float]:
    """Return a finding's band, or else the most impulsive one, or else the top two octaves."""
    if band_hz := next((finding.band_hz for finding in findings if finding.band_hz), None):
        return band_hz
    if impacts := find_channel_impacts(features, channel):
        low_hz, high_hz = impacts.bank.bands_hz[impacts.bank.kurtosis.argmax()].tolist()
        return low_hz, high_hz
    nyquist_hz = features.steady_recording.fs / 2
    return nyquist_hz / 4, nyquist_hz


def _convert_spectrum(
    features: FeatureSet, channel: str, unit: str | None, *, lowest_hz: float = np.inf
) -> Spectrum:
    spectrum, channel_unit = features.get_steady_spectrum(channel), features.units[channel]
    gain = get_conversion_gain(channel_unit, unit, spectrum.frequencies) if unit else None
    if gain is None:
        return spectrum
    if count_integrations(channel_unit, unit):
        # Integration amplifies the sensor's noise, so it starts just below what is assessed.
        low_hz = min(
            get_measured_band_hz(features)[0], 0.3 * (features.shaft_hz or np.inf), lowest_hz
        )
        gain[spectrum.frequencies < max(low_hz, LINE_HALF_WIDTH_BINS * spectrum.step)] = 0
    return Spectrum(spectrum.amplitudes * gain, spectrum.step)


def _get_baseline(features: FeatureSet, channel: str) -> FeatureSet | None:
    baseline = features.baseline
    return baseline if baseline and channel in baseline.recording.channels else None


def _get_marks(findings: Sequence[Finding]) -> list[LabeledFrequency]:
    return [(mark.hz, mark.label) for finding in findings for mark in finding.marks]


def _get_overlays(features: FeatureSet, *, in_envelope: bool) -> list[LabeledFrequency]:
    """Return the forcing frequencies. An envelope shows only those that impacts can have."""
    if not features.shaft_hz:
        return []
    measured_shaft, *sources = features.machine.get_forcing_frequencies(60 * features.shaft_hz)
    overlays = [(measured_shaft.hz, "1x")]
    for source in sources:
        if source.kind == "bsf":
            overlays.append((2 * source.hz, "2×BSF"))
        elif source.kind in (*BEARING_KINDS, "shaft", "belt") or not in_envelope:
            overlays.append((source.hz, source.name))
    return overlays
