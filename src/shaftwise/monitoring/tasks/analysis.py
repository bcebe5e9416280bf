"""`analyze` as a fleet task: from a manifest entry to its analysis and its table row."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from shaftwise.formatting import format_identifiers
from shaftwise.io.entry import Entry
from shaftwise.monitoring.task import Outcome, Task
from shaftwise.recording import Recording
from shaftwise.results import Row
from shaftwise.rules.analysis import analyze_segments, get_segment_duration
from shaftwise.rules.result import Analysis
from shaftwise.units import RMS

COLUMNS = (
    *("fault", "component", "severity", "strength", "channel", "evidence", "action"),
    *("other_faults", "rpm", "level_channel", "level_rms", "unit", "crest_factor", "kurtosis"),
    *("velocity_rms_mm_s", "zone", "cautions", "notes", "changes", "skipped"),
)


def create_analysis_task(*, verbose_file: str | None = None) -> Task[Analysis]:
    """Create the task. The terminal rows of the file named `verbose_file` include all details."""
    return Task(
        "Analysis",
        compute=analyze_entry,
        summarize=partial(summarize_analysis, verbose_file=verbose_file),
        empty_row=dict.fromkeys(COLUMNS),
    )


def analyze_entry(entry: Entry) -> Analysis:
    """Analyse an entry's recording with its machine, baseline and slow roll, a segment at a time.

    Raises:
        ShaftwiseError: The entry, its options or one of its files is invalid.
    """
    point = entry.get_measuring_point()
    baseline_entry, slow_roll = entry.get_baseline_entry(), point.slow_roll
    baseline = next(_read_segments(baseline_entry)) if baseline_entry else None
    if not isinstance(slow_roll, Recording | None):
        slow_roll = entry.create_reference_entry(Path(slow_roll)).read()
    segments = map(point.apply_nominal_rpm, _read_segments(entry))
    return analyze_segments(segments, point.machine, baseline, slow_roll=slow_roll)


def summarize_analysis(analysis: Analysis, *, verbose_file: str | None = None) -> Outcome:
    """Convert an analysis to its table row, JSON object and terminal rows."""
    levels = analysis.worst_levels
    first_finding, *other_findings = analysis.rows() or [{}]
    row = dict.fromkeys(COLUMNS) | first_finding
    row |= {
        "severity": round(analysis.severity, 3) or None,
        "other_faults": [finding["fault"] for finding in other_findings],
        "rpm": analysis.rpm,
        "level_channel": levels.channel,
        "level_rms": levels.rms,
        "unit": levels.unit,
        "crest_factor": levels.crest_factor,
        "kurtosis": levels.kurtosis,
        "velocity_rms_mm_s": levels.velocity_rms_mm_s,
        "zone": analysis.zone,
        "cautions": analysis.cautions,
        "notes": analysis.notes,
        "changes": [str(change) for change in analysis.changes or ()],
        "skipped": analysis.skipped,
    }
    summary = [analysis.summary]
    if analysis.rise and not analysis.findings:
        summary.append("above its baseline")
    if analysis.zone in ("C", "D"):
        summary.append(f"zone {analysis.zone}")
    rms_checks = [
        check
        for check in analysis.level_checks
        if (check.source, check.unit, check.convention) == ("user", levels.unit, RMS)
    ]
    return Outcome(
        ", ".join(summary),
        [row],
        status=analysis.status,
        severity=analysis.severity,
        note=analysis.reason,
        level_rms=levels.rms,
        unit=levels.unit,
        alert_level=next((check.alert for check in rms_checks if check.alert), None),
        danger_level=next((check.danger for check in rms_checks if check.danger), None),
        document=analysis.to_dict(),
        display_rows=_build_display_rows(
            analysis, verbose=Path(analysis.recording.name).name == verbose_file
        ),
    )


def _read_segments(entry: Entry) -> Iterator[Recording]:
    """Read in the segments that `analyze` uses. The speed may be known only after reading."""
    nominal_rpm = entry.get_measuring_point().nominal_rpm
    duration_s = get_segment_duration(entry.get_read_options().get("rpm"))
    segments = entry.read_blocks(duration_s)
    first_segment = next(segments)
    required_s = get_segment_duration(first_segment.rpm or nominal_rpm, first_segment.fs)
    return (
        chain([first_segment], segments)
        if required_s == duration_s
        else entry.read_blocks(required_s)
    )


def _build_display_rows(analysis: Analysis, *, verbose: bool) -> list[Row]:
    lines = [(finding.name, finding.evidence) for finding in analysis.findings]
    if not lines:
        lines.append((analysis.summary, analysis.reason))
    if verbose:
        lines += dict.fromkeys(("action", finding.action) for finding in analysis.findings)
    if analysis.zone:
        lines.append((f"zone {analysis.zone}", analysis.zone_description))
    messages = [("caution", text) for text in analysis.cautions]
    changes = [("changed", str(change)) for change in analysis.changes or ()]
    messages += changes if verbose else changes[:1]
    if verbose:
        messages += [("levels", str(levels)) for levels in analysis.levels if levels.rms]
        messages += [("speed", f"{analysis.speed.words}.")] if analysis.rpm else []
        if analysis.checked:
            messages.append(("checked", f"{format_identifiers(analysis.checked).capitalize()}."))
        messages += [("note", text) for text in analysis.notes]
        messages += [("skipped", text) for text in analysis.skipped]
    lines += [(label, text) for label, text in messages if text != lines[0][1]]
    return [
        {"status": None if index else analysis.status, "result": label, "note": text}
        for index, (label, text) in enumerate(lines)
    ]
