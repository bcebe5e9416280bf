"""From a manifest entry to the measurement and the spectra that a history stores."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

from shaftwise.features.changes import get_likeliest_rpm
from shaftwise.features.feature_set import FeatureSet
from shaftwise.formatting import to_builtin
from shaftwise.io.entry import Entry
from shaftwise.monitoring.history.indicators import (
    compute_indicators,
    compute_trend_envelope,
    get_base_unit,
    get_channel_key,
)
from shaftwise.monitoring.history.records import Alarm, CompactSpectrum, Measurement
from shaftwise.monitoring.history.spectra import encode_spectrum
from shaftwise.monitoring.task import Outcome, Task
from shaftwise.monitoring.tasks.analysis import analyze_entry
from shaftwise.rules.result import Analysis

type Measured = tuple[Measurement, tuple[CompactSpectrum, ...]]


def create_measuring_task() -> Task[Measured]:
    """Create the task that analyses an entry for a history. Its outcome holds only the status."""
    return Task(
        "Monitoring",
        compute=measure_entry,
        summarize=_create_outcome,
        empty_row={"added": False, "alarm": None, "fault": None},
    )


def measure_entry(entry: Entry) -> Measured:
    """Analyse an entry. The measurement lacks its `content_hash`."""
    analysis = analyze_entry(entry)
    features = analysis.features
    resolved_entry = entry.resolve_paths(Path.cwd())
    measurement = Measurement(
        time=entry.time or datetime.min,
        file=to_builtin(entry.file),
        rpm=get_likeliest_rpm(features) if analysis.status != "stopped" else None,
        duration_s=features.recording.duration_s,
        status=analysis.status,
        severity=float(analysis.severity),
        zone=analysis.zone,
        limit_reached=_get_limit_reached(analysis),
        findings=[
            to_builtin(finding.to_row() | {"domain": finding.domain, "marks": finding.marks})
            for finding in analysis.findings
        ],
        cautions={item.code: str(item) for item in analysis.diagnostics if item.impact},
        # Rounded as they are stored, so that a replay gives the same alarms.
        indicators={
            indicator: rounded_value
            for indicator, value in compute_indicators(features).items()
            if 0 < (rounded_value := float(np.float32(value))) < np.inf
        },
        interval_days=entry.get_measuring_point().interval_days,
        label=entry.label,
        options=to_builtin({"path": resolved_entry.path, **resolved_entry.options}),
    )
    return measurement, tuple(_iterate_spectra(features))


def _create_outcome(measured: Measured) -> Outcome:
    status = measured[0].status
    return Outcome(status, [], status)


def _get_limit_reached(analysis: Analysis) -> Alarm:
    exceeded = [check for check in analysis.level_checks if check.is_exceeded]
    if not exceeded or not analysis.findings:
        return "none"
    return "danger" if any(check.severity >= 1 for check in exceeded) else "attention"


def _iterate_spectra(features: FeatureSet) -> Iterator[CompactSpectrum]:
    for channel in features.recording.channels if features.is_trusted else ():
        key = get_channel_key(features, channel)
        unit, factor = get_base_unit(features.units[channel])
        levels = encode_spectrum(features.get_steady_spectrum(channel), factor)
        yield CompactSpectrum(key, "spectrum", unit, levels)
        if envelope := compute_trend_envelope(features, channel):
            yield CompactSpectrum(key, "envelope", unit, encode_spectrum(envelope[1], factor))
