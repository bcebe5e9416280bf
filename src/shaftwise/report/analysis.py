"""The report of one analysis: its status and findings first, then the levels and spectra."""

from shaftwise.features.changes import Change
from shaftwise.features.level_checks import LevelCheck
from shaftwise.features.levels import Levels
from shaftwise.formatting import format_identifiers
from shaftwise.plot.analysis import plot_evidence, plot_overview, plot_timeline
from shaftwise.report.page import (
    STATUS_TONES,
    Block,
    Cell,
    Chart,
    Section,
    Table,
    Text,
    Tiles,
    Tone,
)
from shaftwise.results import Row
from shaftwise.rules.finding import Finding
from shaftwise.rules.result import Analysis
from shaftwise.units import format_unit

ZONE_TONES: dict[str, Tone] = {"A": "good", "B": "good", "C": "bad", "D": "danger"}
MAX_PLOTTED_CHANNELS = 6


def build_evidence(analysis: Analysis) -> list[Block]:
    """Return an analysis as blocks of a page."""
    blocks: list[Block] = [_build_tiles(analysis)]
    blocks += [Text(str(item), "warn") for item in analysis.diagnostics if item.impact]
    blocks += [_build_finding_section(analysis, finding) for finding in analysis.findings]
    if analysis.changes is not None:
        rows = [_build_change_row(change) for change in analysis.changes]
        unchanged = Text("No level, line or band differs by more than repeated readings do.")
        blocks.append(Section("Changes since the baseline", [Table(rows) if rows else unchanged]))
    if len(analysis.timeline) > 1:
        caption = "Each marker is one segment. The spectra are those of {:g} to {:g} s."
        chart = Chart(plot_timeline(analysis), caption.format(*analysis.span_s))
        blocks.append(Section("Along the recording", [chart]))
    blocks += [attachment.plot() for attachment in analysis.attachments]
    tables = [
        Table(
            [_build_levels_row(levels) for levels in analysis.levels],
            "Levels are about the mean. Kurtosis is 3 for noise, and more for impacts.",
        ),
        Table([_build_limit_row(check) for check in analysis.level_checks], "Limits"),
    ]
    blocks.append(Section("Levels", [table for table in tables if table.rows]))
    return [*blocks, _build_coverage_section(analysis), *_build_spectrum_sections(analysis)]


def _build_tiles(analysis: Analysis) -> Tiles:
    tiles = {
        "Status": Cell(analysis.status.replace("_", " "), STATUS_TONES[analysis.status]),
        "Findings": Cell(analysis.summary),
    }
    if analysis.rpm:
        label = "Speed, measured" if analysis.speed.is_measured else "Speed, as stated"
        tiles[label] = Cell(f"{analysis.rpm:.0f} rpm")
    if zone := analysis.zone:
        is_reassuring = analysis.status != "healthy" and ZONE_TONES[zone] == "good"
        tone = None if is_reassuring else ZONE_TONES[zone]
        tiles[analysis.zone_description] = Cell(f"Zone {zone}", tone)
    return Tiles(tiles)


def _build_finding_section(analysis: Analysis, finding: Finding) -> Section:
    caption = (
        f"Channel {finding.channels[0]}. The evidence is {finding.strength:.1f} times its "
        f"threshold. The severity is {finding.severity:.2f}, where 1 is the danger level."
    )
    blocks: list[Block] = [finding.evidence, Text(f"Action: {finding.action}")]
    if figure := plot_evidence(analysis, finding):
        blocks.append(Chart(figure, caption))
    if finding.figure_data:
        blocks.append(Chart(finding.figure_data.plot(), None if figure else caption))
    return Section(f"{finding.name.capitalize()}: {finding.component}", blocks, tone="bad")


def _build_change_row(change: Change) -> Row:
    return {
        "channel": change.channel,
        "measure": change.measure,
        "baseline": change.baseline,
        "now": change.now,
        "unit": format_unit(change.unit),
        "factor": round(change.factor, 2),
        "note": "a small fraction of the RMS" if change.minor else None,
    }


def _build_levels_row(levels: Levels) -> Row:
    return {
        "channel": levels.channel,
        "unit": format_unit(levels.unit),
        "RMS": levels.rms,
        "peak": levels.peak,
        "peak-to-peak": levels.peak_to_peak,
        "crest factor": levels.crest_factor,
        "kurtosis": levels.kurtosis,
        "velocity, mm/s RMS": levels.velocity_rms_mm_s,
        "zone": levels.zone,
        "data quality": Cell(" ".join(levels.problems), "warn") if levels.problems else "good",
    }


def _build_limit_row(check: LevelCheck) -> Row:
    return {
        "channel": check.channel,
        "limit": "as set" if check.source == "user" else check.name,
        "level": Cell(check.value, "bad" if check.is_exceeded else None),
        "alert": check.alert,
        "danger": check.danger,
        "unit": f"{format_unit(check.unit)} {check.convention.name}",
    }


def _build_coverage_section(analysis: Analysis) -> Section:
    blocks: list[Block] = []
    if analysis.checked:
        faults = format_identifiers(analysis.checked)
        blocks.append(f"Checked for {faults}. Speed: {analysis.speed.words}.")
    blocks += [Text(str(item), "muted") for item in analysis.diagnostics if not item.impact]
    return Section("What was checked", blocks or ["No fault rule ran."])


def _build_spectrum_sections(analysis: Analysis) -> list[Section]:
    finding_channels = [channel for finding in analysis.findings for channel in finding.channels]
    channels = sorted(analysis.recording.channels, key=lambda name: name not in finding_channels)
    caption = "Dotted lines are forcing frequencies. Rings mark the lines of a finding."
    return [
        Section(
            f"Spectra of channel {channel}",
            [Chart(plot_overview(analysis, channel=channel), caption)],
            folded=index > 0,
        )
        for index, channel in enumerate(channels[:MAX_PLOTTED_CHANNELS])
    ]
