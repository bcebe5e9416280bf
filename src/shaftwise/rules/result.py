"""The result of `analyze`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from shaftwise.diagnostics import Diagnostic, format_diagnostics
from shaftwise.dsp.spectrum import Spectrum
from shaftwise.features.activity import check_activity
from shaftwise.features.changes import Change, compute_changes
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.level_checks import MAX_ALERT_SEVERITY, LevelCheck, compute_level_checks
from shaftwise.features.levels import Levels, compute_levels
from shaftwise.features.parameters import CHANGE_THRESHOLDS
from shaftwise.machine.zones import ZONE_MEANINGS
from shaftwise.recording import Recording
from shaftwise.results import Result, Row
from shaftwise.rules.finding import Finding
from shaftwise.speed.result import ShaftSpeed
from shaftwise.status import INVALID_STATUSES, Status, decide_status


class SegmentSummary(NamedTuple):
    """The result of one segment of a recording."""

    start_s: float
    stop_s: float
    summary: str
    rms: float | None
    rpm: float | None
    status: Status


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Analysis(Result):
    """What `analyze` measured and found. For a long recording, it describes the worst segment.

    Attributes:
        features: The segment's features.
        findings: The most severe first, including those of other segments. There may be none.
        checked: The faults that were checked for.
        observations: What was detected about the data, the speed and the signal.
        skip_reasons: Why a check did not run, or ran only in part.
        attachments: Further results of the rules, such as a pressure-volume diagram.
        span_s: The segment's start and stop within the recording.
        passed: Whether enough ran for the absence of findings to be evidence.
        timeline: The summary of every segment.
        other_segments: The segments that contribute a finding or a worse zone.
    """

    features: FeatureSet
    findings: tuple[Finding, ...]
    checked: tuple[str, ...]
    observations: tuple[Diagnostic, ...]
    skip_reasons: tuple[Diagnostic, ...]
    attachments: tuple[Result, ...]
    span_s: tuple[float, float]
    passed: bool
    timeline: tuple[SegmentSummary, ...] = ()
    other_segments: tuple[Analysis, ...] = ()

    _plot_function = "analysis.plot_overview"

    @cached_property
    def status(self) -> Status:
        """The status, from the findings, the levels, the data quality and the skipped checks."""
        return decide_status(self._severities, self.diagnostics, passed=self.passed)

    @property
    def severity(self) -> float:
        """The largest severity of any finding or rise since the baseline, or 0."""
        return max(self._severities, default=0.0)

    @property
    def _severities(self) -> list[float]:
        severities = [finding.severity for finding in self.findings]
        if rise := self.rise:
            # A baseline has no danger level. The threshold itself gives a severity of a quarter.
            offset = 3 * CHANGE_THRESHOLDS.min_level_factor
            severities.append(MAX_ALERT_SEVERITY * rise.factor / (rise.factor + offset))
        return severities

    @property
    def summary(self) -> str:
        """The faults in a few words; otherwise "no finding", or why there is none."""
        if self.findings:
            return ", ".join(dict.fromkeys(finding.name for finding in self.findings))
        if self.status in INVALID_STATUSES:
            return self.status.replace("_", " ")
        return "no finding" if self.checked else "not judged"

    @property
    def reason(self) -> str:
        """The main reason for the status, as text. It is empty for a healthy result."""
        if self.findings:
            return self.findings[0].evidence
        causes = (item for item in self.diagnostics if item.impact == self.status)
        return str(self.rise or next(causes, ""))

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`observations` and `skip_reasons`."""
        return self.observations + self.skip_reasons

    @property
    def cautions(self) -> tuple[str, ...]:
        """The text of the conditions under which a fault could have been missed."""
        return format_diagnostics(item for item in self.observations if item.impact)

    @property
    def notes(self) -> tuple[str, ...]:
        """The text of the observations that do not affect the status."""
        return format_diagnostics(item for item in self.observations if not item.impact)

    @property
    def skipped(self) -> tuple[str, ...]:
        """The text of `skip_reasons`, those that make the result incomplete first."""
        return format_diagnostics(sorted(self.skip_reasons, key=lambda item: not item.impact))

    @cached_property
    def level_checks(self) -> tuple[LevelCheck, ...]:
        """Each comparison of a level with a limit, in the segment with the worst zone."""
        return compute_level_checks(self._level_features)

    @cached_property
    def levels(self) -> tuple[Levels, ...]:
        """The levels and the zone of each channel, in the segment with the worst zone."""
        zones: dict[str, str] = {}
        # A zone rates a running machine, and not a sensor's noise or hum.
        inactive = {
            item.channel
            for item in check_activity(self._level_features)
            if item.impact != "uncertain"
        }
        for check in self.level_checks:
            if check.is_exceeded or inactive.isdisjoint((None, check.channel)):
                zones[check.channel] = max(zones.get(check.channel, ""), check.zone or "")
        return tuple(
            replace(levels, zone=zones.get(levels.channel) or None)
            for levels in compute_levels(self._level_features)
        )

    @property
    def _level_features(self) -> FeatureSet:
        def get_worst_zone(features: FeatureSet) -> str:
            return max((check.zone or "" for check in compute_level_checks(features)), default="")

        candidates = [self.features, *(segment.features for segment in self.other_segments)]
        return max(candidates, key=get_worst_zone)

    @cached_property
    def worst_levels(self) -> Levels:
        """The levels of the channel that is closest to a limit, or else has the largest RMS."""
        severities: dict[str, float] = {}
        for check in self.level_checks:
            severities[check.channel] = max(severities.get(check.channel, 0), check.severity)
        measured = [levels for levels in self.levels if levels.rms is not None]
        return max(
            measured,
            key=lambda levels: (
                levels.zone or "",
                severities.get(levels.channel, 0),
                levels.unit == measured[0].unit,
                levels.rms,
            ),
        )

    @property
    def zone(self) -> str | None:
        """The severity zone, A to D, of `worst_levels`, where a standard applies."""
        return self.worst_levels.zone

    @property
    def zone_description(self) -> str:
        """What the zone means. A low zone describes the machine only if it is healthy."""
        if self.zone is None:
            return ""
        channel = self.worst_levels.channel
        if self.zone in ("A", "B") and self.status != "healthy":
            return f"The overall level of channel {channel} alone, which not every fault raises."
        return f"The overall level of channel {channel} is {ZONE_MEANINGS[self.zone]}."

    @property
    def changes(self) -> tuple[Change, ...] | None:
        """The differences from the baseline; None without one, or if its speed differs."""
        return compute_changes(self.features)

    @property
    def rise(self) -> Change | None:
        """The largest increase since the baseline, not counting minor lines and bands."""
        if any(item.impact == "stopped" for item in self.observations):
            return None
        rises = [change for change in self.changes or () if change.factor > 1 and not change.minor]
        return max(rises, key=lambda change: change.factor, default=None)

    @property
    def speed(self) -> ShaftSpeed:
        """The shaft speed, and how it was established."""
        return self.features.speed

    @property
    def rpm(self) -> float | None:
        """The reference speed of the orders, or None if it is not established."""
        shaft_hz = self.features.shaft_hz
        return 60 * shaft_hz if shaft_hz and self.status != "stopped" else None

    @property
    def recording(self) -> Recording:
        """The segment's usable channels, in the order of the spectra's rows."""
        return self.features.recording

    @property
    def spectrum(self) -> Spectrum:
        """The peak amplitudes against hertz."""
        return self.features.spectrum

    @property
    def order_spectrum(self) -> Spectrum | None:
        """The peak amplitudes against order."""
        return self.features.order_spectrum

    def get_segment(self, finding: Finding) -> Analysis:
        """Return the analysis of the segment in which one of `findings` was measured."""
        return next((item for item in self.other_segments if finding in item.findings), self)

    def rows(self) -> list[Row]:
        """Return the findings."""
        return [finding.to_row() for finding in self.findings]

    def to_dict(self) -> Row:
        """Return everything but the spectra, as plain values."""
        return {
            "status": self.status,
            "severity": self.severity,
            "summary": self.summary,
            "findings": [finding.to_dict() for finding in self.findings],
            "rpm": self.rpm,
            "speed": self.speed.to_dict() if self.speed.rpm else None,
            "zone": self.zone,
            "level_channel": self.worst_levels.channel,
            "levels": [levels.to_dict() for levels in self.levels],
            "level_checks": [check.to_dict() for check in self.level_checks],
            "envelope_bands_hz": {
                finding.channel: finding.band_hz
                for finding in reversed(self.findings)
                if finding.domain == "envelope"
            },
            "changes": self.changes and [change.to_dict() for change in self.changes],
            "span_s": self.span_s,
            "timeline": [segment._asdict() for segment in self.timeline],
            "cautions": self.cautions,
            "notes": self.notes,
            "checked": self.checked,
            "skipped": self.skipped,
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
        }

    def __repr__(self) -> str:
        return f"<Analysis: {self.summary}>"
