"""Combination of the analyses of a recording's segments into one result."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.gaps import Interval, append_interval
from shaftwise.features.parameters import QUALITY_THRESHOLDS
from shaftwise.rules.engine import sort_findings
from shaftwise.rules.finding import Finding
from shaftwise.rules.result import Analysis, SegmentSummary
from shaftwise.rules.rotor.instability import INSTABILITY_ONSET
from shaftwise.status import ALARM_STATUSES, Status, get_urgency

SEGMENTS_EXCLUDED = Message("segments_excluded", "Left out, as {reason}: {intervals}{remainder}.")
MOSTLY_INVALID = Message(
    "mostly_invalid",
    "{fraction:.0%} of the recording is missing or invalid. Repeat the measurement.",
    "bad_data",
)
WORST_SEGMENT = Message(
    "worst_segment",
    "This is the worst of {segment_count} segments, from {start_s:.4g} to {stop_s:.4g} s.",
)
FOUND_IN_SEGMENT = Message(
    "found_in_segment", "This was measured from {start_s:.4g} to {stop_s:.4g} s."
)

MAX_LISTED_INTERVALS = 8
# A fragment between gaps is often too short for the rules. Beside a segment this many times as
# long, that does not make the result incomplete.
FRAGMENT_LENGTH_RATIO = 2.0


@dataclass
class SegmentAggregator:
    """Keeps the few analyses that decide a recording's result, so that memory stays bounded."""

    _timeline: list[SegmentSummary] = field(default_factory=list)
    _excluded: dict[Status, list[Interval]] = field(default_factory=dict)
    _worst_excluded: Analysis | None = None
    _worst_by_status: dict[Status, Analysis] = field(default_factory=dict)
    _worst_by_fault: dict[tuple[str, str], tuple[Finding, Analysis]] = field(default_factory=dict)
    _worst_by_zone: Analysis | None = None
    _onset: Diagnostic | None = None
    _max_duration_by_status: dict[Status, float] = field(default_factory=dict)

    @property
    def duration_s(self) -> float:
        """The total length of the segments and gaps that were added."""
        return self._timeline[-1].stop_s if self._timeline else 0.0

    def add_gap(self, interval: Interval) -> None:
        """Record an interval without usable samples."""
        self._timeline.append(SegmentSummary(*interval, "unusable", None, None, "bad_data"))
        self._exclude_interval(interval, "bad_data")

    def add_analysis(self, analysis: Analysis) -> None:
        """Record the analysis of the segment at `analysis.span_s`."""
        status, (start_s, stop_s) = analysis.status, analysis.span_s
        rms = analysis.worst_levels.rms
        self._timeline.append(
            SegmentSummary(start_s, stop_s, analysis.summary, rms, analysis.rpm, status)
        )
        if status == "stopped" or not analysis.features.is_trusted:
            self._exclude_interval(analysis.span_s, status)
            self._worst_excluded = _select_worse(self._worst_excluded, analysis)
            return
        self._worst_by_status[status] = _select_worse(self._worst_by_status.get(status), analysis)
        self._max_duration_by_status[status] = max(
            self._max_duration_by_status.get(status, 0.0), stop_s - start_s
        )
        if (analysis.zone or "") > ((self._worst_by_zone and self._worst_by_zone.zone) or ""):
            self._worst_by_zone = analysis
        for finding in analysis.findings:
            for detail in finding.details:
                if detail.code == INSTABILITY_ONSET.code:
                    self._onset = min(self._onset or detail, detail, key=lambda d: d.values["rpm"])
            key = finding.fault, finding.component
            previous = self._worst_by_fault.get(key)
            if previous is None or finding.severity > previous[0].severity:
                self._worst_by_fault[key] = finding, analysis

    def combine_segments(self) -> Analysis | None:
        """Return the worst segment with the findings of all, or None if there were only gaps."""
        worst = self._select_worst()
        if worst is None or len(self._timeline) == 1:
            return worst and replace(worst, timeline=tuple(self._timeline))
        findings, other_segments = list(worst.findings), []
        own_faults = {(finding.fault, finding.component) for finding in findings}
        for key, (finding, segment) in self._worst_by_fault.items():
            if key not in own_faults:
                start_s, stop_s = segment.span_s
                details = (*finding.details, FOUND_IN_SEGMENT(start_s=start_s, stop_s=stop_s))
                findings.append(replace(finding, details=details))
                other_segments.append(replace(segment, findings=(findings[-1],)))
        if self._worst_by_zone and self._worst_by_zone.zone != worst.zone:
            other_segments.append(replace(self._worst_by_zone, findings=()))
        segment_diagnostics = describe_segments(
            worst.span_s, len(self._timeline), self._excluded, self.duration_s
        )
        return replace(
            worst,
            findings=sort_findings([self._apply_onset(finding) for finding in findings]),
            observations=(*worst.observations, *segment_diagnostics),
            timeline=tuple(self._timeline),
            other_segments=tuple(other_segments),
        )

    def _apply_onset(self, finding: Finding) -> Finding:
        """Replace an instability's onset within its own segment by that within the recording."""
        details = [
            self._onset if self._onset and detail.code == INSTABILITY_ONSET.code else detail
            for detail in finding.details
        ]
        return replace(finding, details=tuple(details))

    def _select_worst(self) -> Analysis | None:
        longest_s = max(self._max_duration_by_status.values(), default=0.0)
        statuses = [
            status
            for status, duration_s in self._max_duration_by_status.items()
            if status != "incomplete" or FRAGMENT_LENGTH_RATIO * duration_s > longest_s
        ]
        if not statuses:
            return self._worst_excluded
        return self._worst_by_status[max(statuses, key=get_urgency)]

    def _exclude_interval(self, interval: Interval, status: Status) -> None:
        append_interval(self._excluded.setdefault(status, []), interval)


def describe_segments(
    worst_span_s: Interval,
    segment_count: int,
    excluded: Mapping[Status, list[Interval]],
    duration_s: float,
) -> list[Diagnostic]:
    """Return the diagnostics that name the worst segment and the intervals that were left out."""
    start_s, stop_s = worst_span_s
    diagnostics = [WORST_SEGMENT(segment_count=segment_count, start_s=start_s, stop_s=stop_s)]
    diagnostics += [describe_excluded_intervals(excluded[status], status) for status in excluded]
    fraction = sum(stop - start for start, stop in excluded.get("bad_data", [])) / duration_s
    if fraction > QUALITY_THRESHOLDS.max_gap_fraction:
        diagnostics.append(MOSTLY_INVALID(fraction=fraction))
    return diagnostics


def describe_excluded_intervals(intervals: list[Interval], status: Status) -> Diagnostic:
    """Return the diagnostic that lists the intervals that were left out with one status."""
    unlisted_count = len(intervals) - MAX_LISTED_INTERVALS
    return SEGMENTS_EXCLUDED(
        reason="the machine was stopped" if status == "stopped" else "the samples are invalid",
        intervals_s=intervals[:MAX_LISTED_INTERVALS],
        intervals=[
            f"{start_s:.6g} to {stop_s:.6g} s"
            for start_s, stop_s in intervals[:MAX_LISTED_INTERVALS]
        ],
        remainder=f", and {unlisted_count} more" if unlisted_count > 0 else "",
    )


def _select_worse(previous: Analysis | None, analysis: Analysis) -> Analysis:
    def get_rank(item: Analysis) -> tuple[int, str, float, float, float]:
        is_alarm = item.status in ALARM_STATUSES
        level_severity = max((check.severity for check in item.level_checks), default=0.0)
        return (
            get_urgency(item.status),
            (item.zone or "") if is_alarm else "",
            item.severity,
            level_severity,
            item.worst_levels.rms or 0.0,
        )

    return analysis if previous is None else max(previous, analysis, key=get_rank)
