"""`diagnose` as a fleet task: from a manifest entry to its verdict and its table row."""

from functools import partial
from pathlib import Path

from shaftwise.classification.model import Model
from shaftwise.classification.verdict import Verdict
from shaftwise.io.entry import Entry
from shaftwise.monitoring.task import Outcome, Task
from shaftwise.options.machine import MachineOptions
from shaftwise.options.spec import select_options
from shaftwise.recording import Recording
from shaftwise.status import ALARM_STATUSES
from shaftwise.units import RMS

COLUMNS = ("label", "confident", "reason", "level_rms", "unit", "rpm", "notes", "zone", "findings")


def create_diagnosis_task(model: Model, *, model_path: Path | None = None) -> Task[Verdict]:
    """Create the task. With `model_path`, a change of that file invalidates resumed results."""
    score_columns = [f"score_{label}" for label in model.classes]
    return Task(
        "Diagnosis",
        compute=partial(diagnose_entry, model),
        summarize=summarize_verdict,
        settings={"model": model_path, "method": model.method, "classes": model.classes},
        empty_row=dict.fromkeys([*COLUMNS, *score_columns]) | {"confident": False},
    )


def diagnose_entry(model: Model, entry: Entry) -> Verdict:
    """Diagnose an entry's recording with its machine and baseline, a segment at a time.

    Raises:
        ShaftwiseError: The entry, its options or one of its files is invalid.
    """
    segments = entry.read_blocks(model.segment_s)
    baseline_entry = entry.get_baseline_entry()
    if not (baseline_entry or select_options(entry.options, MachineOptions)):
        return model.diagnose_segments(segments)
    point = entry.get_measuring_point()
    baseline = next(baseline_entry.read_blocks(model.segment_s)) if baseline_entry else None
    slow_roll = point.slow_roll
    if not isinstance(slow_roll, Recording | None):
        slow_roll = entry.create_reference_entry(Path(slow_roll)).read()
    segments = map(point.apply_nominal_rpm, segments)
    return model.diagnose_segments(segments, point.machine, baseline, slow_roll=slow_roll)


def summarize_verdict(verdict: Verdict) -> Outcome:
    """Convert a verdict to its table row and JSON object."""
    summary = [str(verdict)]
    if faults := list(dict.fromkeys(finding.name for finding in verdict.findings)):
        summary.append(f"rules: {', '.join(faults)}")
    if verdict.zone in ("C", "D"):
        summary.append(f"zone {verdict.zone}")
    severity = verdict.severity
    if verdict.status not in ALARM_STATUSES:
        # Among uncertain verdicts, the likeliest fault comes first.
        severity = verdict.scores[verdict.label] * (-1 if verdict.healthy else 1)
    rms_checks = [
        check
        for check in (verdict.analysis.level_checks if verdict.analysis else ())
        if (check.source, check.unit, check.convention) == ("user", verdict.unit, RMS)
    ]
    evidence = [finding.evidence for finding in verdict.findings[:1]]
    return Outcome(
        "; ".join(summary),
        [verdict.to_row()],
        status=verdict.status,
        severity=severity,
        note=" ".join(filter(None, (verdict.reason, *evidence, *verdict.notes))),
        level_rms=verdict.level_rms,
        unit=verdict.unit,
        alert_level=next((check.alert for check in rms_checks if check.alert), None),
        danger_level=next((check.danger for check in rms_checks if check.danger), None),
        document=verdict.to_dict(),
    )
