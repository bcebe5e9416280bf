"""The report of a portrait."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from shaftwise.phase.result import Portrait
from shaftwise.plot import portrait as plots
from shaftwise.plot.trajectories import format_duration
from shaftwise.report import analysis as analysis_report
from shaftwise.report.page import (
    STATUS_TONES,
    Block,
    Cell,
    Chart,
    Columns,
    Section,
    Table,
    Text,
    Tiles,
)
from shaftwise.results import Row
from shaftwise.units import format_unit

NO_STRUCTURE_TEXT = (
    "No component of this signal exceeds white noise, so there is no portrait. Check the sensor, "
    "or record for longer."
)
PAPER_CAPTION = (
    "First, the denoised signal against its delayed copy, with the recorded samples in grey and "
    "the mean revolution in orange. Then the unrotated LTSA coordinates: the 1x projection is a "
    "thin ellipse if 1x is steady, and an impact bends the projections against a high frequency."
)
MARKER_CAPTIONS = {
    "impact": " The markers are each revolution's largest acceleration above 1x: the contact.",
    "poincare": " The markers are at one shaft angle. They scatter in the denoised signal "
    "because the motion does not repeat from one revolution to the next.",
}
PAIRS_CAPTION = (
    "The coordinates, rotated so that each pair has one frequency. A steady sine is a circle whose "
    "radius is its peak amplitude. A modulated sine, or a weak one in noise, is a ring."
)
DIMENSION_SOURCES = {
    "cao": "Cao's E1",
    "components": "the components above the noise",
    "setting": "the setting",
}


def build_evidence(portraits: Sequence[Portrait]) -> list[Block]:
    """Return the portraits of one recording's channels as blocks of a page."""
    return [block for portrait in portraits for block in _build_sections(portrait)]


def _build_sections(portrait: Portrait) -> list[Block]:
    analysis = portrait.analysis
    status = Cell(portrait.status.replace("_", " "), STATUS_TONES[portrait.status])
    cautions = [portrait.reason]
    details: list[Block] = []
    if analysis:
        cautions = [str(item) for item in analysis.diagnostics if item.impact]
        details_title = f"Findings, levels and spectra of channel {portrait.channel}"
        details = [Section(details_title, analysis_report.build_evidence(analysis), folded=True)]
    # Alternative causes of one pattern share its measured value, and the first names the others.
    findings = [next(group) for _, group in groupby(portrait.findings, attrgetter("value"))]
    blocks: list[Block] = [
        Tiles(
            {"Status": status, "Findings": portrait.findings_summary, **portrait.format_measures()}
        ),
        *(Text(f"{item.name.capitalize()}: {item.evidence}", "bad") for item in findings),
        *(Text(caution, "warn") for caution in cautions),
        *(Text(note, "muted") for note in portrait.notes),
    ]
    title = f"Portrait of channel {portrait.channel}"
    method = Section("Embedding settings", _build_settings_blocks(portrait))
    if not portrait.dimension:
        blocks += [Text(NO_STRUCTURE_TEXT, "warn"), Chart(plots.plot_portrait(portrait))]
        return [Section(title, blocks), *details, method]
    markers = portrait.fault_markers
    caption = PAPER_CAPTION + (MARKER_CAPTIONS[markers.kind] if markers else "")
    pairs = Chart(plots.plot_portrait(portrait, "pairs"), PAIRS_CAPTION)
    residual = Chart(plots.plot_waveform(portrait), "A single impact appears in the residual.")
    return [
        Section(title, [*blocks, Chart(plots.plot_portrait(portrait, "paper"), caption)]),
        *details,
        Section(
            "LTSA coordinates and their spectra", [plots.plot_portrait(portrait, "coordinates")]
        ),
        Section("Pairs by frequency", [pairs, Table(_build_pair_rows(portrait))]),
        Section("Signal and residual", [residual]),
        Section("Nonlinear measures", _build_nonlinear_blocks(portrait)),
        method,
    ]


def _build_pair_rows(portrait: Portrait) -> list[Row]:
    return [
        {
            "Pair": row["pair"],
            "Coordinates": row["coordinates"],
            "Peak amplitude": f"{row['amplitude_peak']:.3g} {format_unit(portrait.unit)}",
            "Share of the power": f"{row['share']:.1%}",
            "Spectral purity": f"{row['purity']:.1%}",
        }
        for row in portrait.rows()
    ]


def _build_nonlinear_blocks(portrait: Portrait) -> list[Block]:
    names = ("Correlation dimension", "Largest Lyapunov exponent (1/s)", "Approximate entropy")
    values = ["undefined" if value is None else f"{value:.3g}" for value in portrait.nonlinear]
    return [
        Tiles(dict(zip(names, values, strict=True))),
        "These describe the signal with its noise. The first two need a scaling range, which only "
        "a nearly noise-free signal has.",
    ]


def _build_settings_blocks(portrait: Portrait) -> list[Block]:
    decimation = f"{portrait.decimation}, to {portrait.coordinate_fs:.5g} Hz"
    window_duration = format_duration(portrait.window / portrait.coordinate_fs)
    settings = {
        "Speed": f"{portrait.rpm:.5g} rpm" if portrait.rpm else "unknown",
        "Decimation": decimation if portrait.decimation > 1 else "none",
        "Window": f"{portrait.window} samples, {window_duration}",
        "Dimension": f"{portrait.dimension}, from {DIMENSION_SOURCES[portrait.dimension_source]}",
    }
    cao_caption = (
        "E1 saturates at the dimension of a noise-free signal, and higher with noise. E2 is 1 for "
        "pure noise."
    )
    charts = [Chart(plots.plot_cao_statistics(portrait), cao_caption)]
    if len(sizes := portrait.patch_sizes):
        settings[f"Neighbourhoods ({portrait.neighbourhood})"] = (
            f"{len(sizes)} patches of {sizes.min()} to {sizes.max()} points"
            if len(sizes) > 1
            else "one patch, which gives principal components; smaller ones gave no valid embedding"
        )
        caption = "LTSA fits a tangent space to each patch, and aligns them."
        charts.append(Chart(plots.plot_patch_sizes(portrait), caption))
    rows = [{"Setting": name, "Value": value} for name, value in settings.items()]
    return [Table(rows), Columns(charts)]
