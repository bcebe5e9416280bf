"""Figures of a verdict: the scores, the timeline and the evidence."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go

from shaftwise.classification.template.evidence import Evidence
from shaftwise.classification.verdict import Verdict
from shaftwise.dsp.envelope import compute_envelope_spectrum
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.plot.spectrum import SpectrumPanel, plot_panels
from shaftwise.plot.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    LEGEND_ABOVE,
    ORANGE,
    VERMILION,
    create_figure,
    escape_text,
)
from shaftwise.units import PEAK, format_unit, get_amplitude_convention

MAX_BAR_COUNT = 5
MAX_SPECTRUM_ORDER, MAX_OVERLAID_ORDER, BINS_PER_ORDER = 30, 5, 32


def plot_scores(verdict: Verdict) -> go.Figure:
    """Draw the best classes' scores, and the fraction of the windows in which each is the best."""
    labels = [row["class"] for row in verdict.rows()[:MAX_BAR_COUNT]]
    figure = create_figure(
        f"Verdict: {escape_text(verdict)}", x="Score", height=170 + 36 * len(labels)
    )
    names = [escape_text(label) for label in labels]
    scores = [verdict.scores[label] for label in labels]
    figure.add_bar(x=scores, y=names, name="score", marker_color=BLUE)
    if (window_count := len(verdict.votes)) > 1:
        figure.add_bar(
            x=[verdict.votes.count(label) / window_count for label in labels],
            y=names,
            name=f"votes of {window_count} windows",
            marker={"color": ORANGE, "pattern": {"shape": "/"}},
        )
    figure.update_traces(orientation="h").update_yaxes(autorange="reversed", type="category")
    figure.update_layout(legend=LEGEND_ABOVE)
    return figure.update_xaxes(range=[0, 1], tickformat=".0%")


def plot_timeline(verdict: Verdict) -> go.Figure:
    """Draw the class of each segment of a long recording, above its level."""
    figure = create_figure(
        "Class and level along the recording", rows=2, shared_xaxes=True, height=420
    )
    for confident, name, marker in (
        (True, "confident", {"color": BLUE, "symbol": "square"}),
        (False, "not confident", {"color": ORANGE, "symbol": "circle-open"}),
    ):
        segments = [segment for segment in verdict.timeline if segment.confident == confident]
        figure.add_scatter(
            x=[(segment.start_s + segment.stop_s) / 2 for segment in segments],
            y=[escape_text(segment.label or "no data") for segment in segments],
            mode="markers",
            name=name,
            marker=marker | {"size": 9},
        )
    figure.add_scatter(
        x=[(segment.start_s + segment.stop_s) / 2 for segment in verdict.timeline],
        y=[segment.level_rms for segment in verdict.timeline],
        line_color=INK,
        showlegend=False,
        row=2,
        col=1,
    )
    figure.update_layout(legend=LEGEND_ABOVE).update_xaxes(title_text="Time (s)", row=2)
    figure.update_yaxes(type="category", row=1)
    title = f"{_format_axis_unit(verdict.unit)} RMS"
    return figure.update_yaxes(title_text=title, rangemode="tozero", row=2)


def plot_contributions(verdict: Verdict) -> go.Figure:
    """Draw each kind of feature's part of the default method's decision."""
    evidence: Evidence = verdict.evidence
    totals: dict[str, float] = defaultdict(float)
    for contribution in evidence.reasons():
        totals[contribution.group.title] += contribution.margin
    axis_title = "Difference from healthy"
    if evidence.runner_up_index is not None:
        runner_up = list(verdict.scores)[evidence.runner_up_index]
        axis_title = f"← {runner_up}      {verdict.label} →"
    titles = sorted(totals, key=totals.__getitem__)
    figure = create_figure(
        "Evidence by feature", x=escape_text(axis_title), height=130 + 24 * len(titles)
    )
    fractions = np.array([totals[title] for title in titles])
    fractions /= abs(fractions).sum() or 1
    colors = [BLUE if fraction > 0 else VERMILION for fraction in fractions]
    figure.add_bar(x=fractions, y=titles, orientation="h", marker_color=colors)
    return figure.update_xaxes(tickformat=".0%")


def plot_noise_floor(verdict: Verdict) -> go.Figure:
    """Draw the recording's spectral density beside that expected of its class and of healthy."""
    evidence: Evidence = verdict.evidence
    floors, classes = evidence.get_noise_floors(), list(verdict.scores)
    curves = {0: ("healthy", GREEN, "dash")}
    if (other := evidence.runner_up_index) is not None:
        if verdict.healthy is False:
            other = classes.index(verdict.healthy_class or "")
        curves = {
            other: (classes[other], GREEN if verdict.healthy is False else GREY, "dash"),
            evidence.best_index: (verdict.label, GREEN if verdict.healthy else VERMILION, "dot"),
        }
    units = set(evidence.recording.units)
    unit = _format_axis_unit(units.pop() if len(units) == 1 else None)
    figure = create_figure(
        "Smoothed spectral density",
        x="Frequency (Hz)",
        y=f"{unit} RMS/√Hz",
        height=340,
    )
    frequencies_hz = floors.frequencies_hz.astype(np.float32)
    figure.add_scatter(x=frequencies_hz, y=floors.recording, name="this recording", line_color=INK)
    for index, (name, color, dash) in curves.items():
        figure.add_scatter(
            x=frequencies_hz,
            y=floors.classes[index],
            name=f"expected of {escape_text(name)}",
            line={"color": color, "dash": dash, "width": 1.8},
        )
    return figure.update_layout(legend=LEGEND_ABOVE).update_yaxes(type="log", dtick="D2")


def plot_spectra(verdict: Verdict) -> go.Figure:
    """Draw the spectrum and the envelope spectrum of one channel."""
    evidence: Evidence = verdict.evidence
    recording, excess = evidence.recording, evidence.describe_band_excess()
    index, band_hz = int(recording.samples.std(axis=1).argmax()), None
    if excess and excess.channel:
        index = recording.get_channel_index(excess.channel)
        band_hz = excess.values["low_hz"], excess.values["high_hz"]
    shaft_hz = evidence.rpm and evidence.rpm / 60
    max_hz, resolution_hz, overlays = recording.fs / 2, 1.0, []
    if shaft_hz:
        max_hz = min(max(MAX_SPECTRUM_ORDER * shaft_hz, 1.2 * band_hz[1] if band_hz else 0), max_hz)
        resolution_hz = shaft_hz / BINS_PER_ORDER
        overlays = [(order * shaft_hz, f"{order}x") for order in range(1, MAX_OVERLAID_ORDER + 1)]
    unit = recording.units[index]
    panel = SpectrumPanel(
        f"Spectrum of channel {recording.channels[index]}",
        compute_amplitude_spectrum(
            recording.samples[index], fs=recording.fs, resolution_hz=resolution_hz
        ),
        unit,
        get_amplitude_convention(unit),
        max_hz,
        overlays=overlays,
        band_hz=band_hz,
    )
    low_hz, high_hz = evidence.find_impulsive_band()
    envelope = compute_envelope_spectrum(
        recording.samples[index],
        fs=recording.fs,
        band_hz=(low_hz, high_hz),
        resolution_hz=resolution_hz,
    )
    envelope_panel = replace(
        panel,
        title=f"Envelope spectrum of {low_hz:.0f} to {high_hz:.0f} Hz",
        spectrum=envelope,
        convention=PEAK,
        max_hz=min(max_hz, (high_hz - low_hz) / 2),
        band_hz=None,
    )
    return plot_panels([panel, envelope_panel], shaft_hz=shaft_hz)


def _format_axis_unit(unit: str | None) -> str:
    return escape_text(format_unit(unit)) or "As recorded,"
