"""Combination of the verdicts on a recording's segments into one."""

from collections import Counter
from dataclasses import dataclass, field, replace

from shaftwise.classification.verdict import SegmentVerdict, Verdict
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.gaps import append_interval
from shaftwise.rules.finding import Finding
from shaftwise.status import ALARM_STATUSES, Status, get_urgency

SEGMENTS_DISAGREE = Message(
    "segments_disagree", "Other segments of the recording are confidently {labels}.", "uncertain"
)
FAULT_ONSET = Message("fault_onset", "The class {label} first shows at {start_s:.4g} s.")


@dataclass
class VerdictAggregator:
    """Keeps the few verdicts that can decide a recording's result, so that memory stays bounded."""

    _timeline: list[SegmentVerdict] = field(default_factory=list)
    _worst: dict[tuple[Status, str, bool], tuple[Verdict, SegmentVerdict]] = field(
        default_factory=dict
    )
    _findings: dict[tuple[str, str], Finding] = field(default_factory=dict)
    _excluded: dict[Status, list[tuple[float, float]]] = field(default_factory=dict)
    _worst_excluded: Verdict | None = None

    @property
    def duration_s(self) -> float:
        """The total length of the segments and gaps that were added."""
        return self._timeline[-1].stop_s if self._timeline else 0.0

    def add_gap(self, start_s: float, stop_s: float) -> None:
        """Record an interval without usable samples."""
        self._exclude_segment(SegmentVerdict(start_s, stop_s, None, False, None, "bad_data"))

    def add_verdict(self, verdict: Verdict, start_s: float, stop_s: float) -> None:
        """Record the verdict on one segment."""
        status = verdict.status
        segment = SegmentVerdict(
            start_s, stop_s, verdict.label, verdict.confident, verdict.level_rms, status
        )
        is_rejected = verdict.analysis is not None and not verdict.analysis.features.is_trusted
        if status == "stopped" or is_rejected:
            self._exclude_segment(segment)
            self._worst_excluded = max(self._worst_excluded or verdict, verdict, key=_get_rank)
            return
        self._timeline.append(segment)
        key = status, verdict.label, verdict.confident
        if key not in self._worst or _get_rank(verdict) > _get_rank(self._worst[key][0]):
            self._worst[key] = verdict, segment
        for finding in verdict.findings:
            previous = self._findings.setdefault((finding.fault, finding.component), finding)
            if finding.severity > previous.severity:
                self._findings[finding.fault, finding.component] = finding

    def combine_segments(self) -> Verdict | None:
        """Return the worst segment's verdict with the findings of all, or None for only gaps."""
        timeline = tuple(self._timeline)
        if not self._worst:
            return self._worst_excluded and replace(self._worst_excluded, timeline=timeline)
        if len(timeline) == 1:
            return replace(next(iter(self._worst.values()))[0], timeline=timeline)
        from shaftwise.rules.engine import sort_findings

        counts = Counter((row.status, row.label, row.confident) for row in timeline)

        def get_priority(key: tuple[Status, str, bool]) -> tuple[object, ...]:
            urgency, zone, *level = _get_rank(self._worst[key][0])
            is_fault = self._worst[key][0].healthy is False
            return urgency, zone, key[2] and is_fault, is_fault, counts[key], *level

        worst, segment = self._worst[max(self._worst, key=get_priority)]
        verdicts = [verdict for verdict, _ in self._worst.values()]
        other_labels = {row.label for row in verdicts if row.confident and not row.healthy}
        rejection = worst.rejection
        if not rejection and (other_labels := other_labels - {worst.label}):
            rejection = SEGMENTS_DISAGREE(labels=sorted(other_labels))
        observations = [*worst.observations, *self._describe_segments(segment)]
        if worst.confident and not worst.healthy and any(row.healthy for row in verdicts):
            start_s = next(row.start_s for row in timeline if row.label == worst.label)
            observations.append(FAULT_ONSET(label=worst.label, start_s=start_s))
        return replace(
            worst,
            rejection=rejection or next((row for row in observations if _is_invalid(row)), None),
            severity=max(verdict.severity for verdict in verdicts),
            findings=sort_findings(list(self._findings.values())),
            observations=tuple(row for row in observations if rejection or not _is_invalid(row)),
            timeline=timeline,
        )

    def _exclude_segment(self, segment: SegmentVerdict) -> None:
        self._timeline.append(segment)
        intervals = self._excluded.setdefault(segment.status, [])
        append_interval(intervals, (segment.start_s, segment.stop_s))

    def _describe_segments(self, worst: SegmentVerdict) -> list[Diagnostic]:
        from shaftwise.rules.segments import describe_segments

        span_s = worst.start_s, worst.stop_s
        return describe_segments(span_s, len(self._timeline), self._excluded, self.duration_s)


def _is_invalid(diagnostic: Diagnostic) -> bool:
    return diagnostic.impact == "bad_data"


def _get_rank(verdict: Verdict) -> tuple[int, str, float, float]:
    status = verdict.status
    zone = (verdict.zone or "") if status in ALARM_STATUSES else ""
    return get_urgency(status), zone, verdict.severity, verdict.level_rms
