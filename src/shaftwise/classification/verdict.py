"""A model's result for one recording."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from shaftwise.diagnostics import Diagnostic, format_diagnostics
from shaftwise.results import Result, Row
from shaftwise.rules.finding import Finding
from shaftwise.status import INVALID_STATUSES, Status, decide_status

if TYPE_CHECKING:
    from shaftwise.rules.result import Analysis


class SegmentVerdict(NamedTuple):
    """The result for one segment. An interval without usable samples has no label or level."""

    start_s: float
    stop_s: float
    label: str | None
    confident: bool
    level_rms: float | None
    status: Status


@dataclass(frozen=True, kw_only=True)
class Verdict(Result):
    """The class of a recording and its status. For a long recording, the worst segment decides.

    Attributes:
        label: The best class, always. Check `confident` before acting on it.
        scores: One per class, summing to 1. They rank the classes, and are not probabilities.
        rejection: Why the verdict is not confident; None if it is.
        level_rms: The RMS of the strongest channel about its mean, in `unit`.
        unit: The recording's unit, or else the model's.
        rpm: The speed that was used.
        healthy_class: The model's healthy class, if it has one.
        severity: That of the worst finding or confident fault, where 1 is the danger level; or 0.
        findings: Those of the rules and the level limits, the most severe first.
        observations: What else was detected, assumed or skipped.
        votes: The best class in each window of the deciding segment.
        timeline: The result for each segment.
        evidence: The default method's `Evidence`, for the deciding segment.
        analysis: The rules' result for that segment, if they or the level check ran.
    """

    _plot_function = "verdict.plot_scores"

    label: str
    scores: Mapping[str, float]
    rejection: Diagnostic | None
    level_rms: float
    unit: str | None
    rpm: float | None
    healthy_class: str | None = field(repr=False)
    severity: float = 0.0
    findings: tuple[Finding, ...] = ()
    observations: tuple[Diagnostic, ...] = ()
    votes: tuple[str, ...] = field(default=(), repr=False)
    timeline: tuple[SegmentVerdict, ...] = field(default=(), repr=False)
    evidence: Any = field(default=None, repr=False, compare=False)
    # Quoted, or `inspect.signature` would need the rules, which take long to import.
    analysis: "Analysis | None" = field(default=None, repr=False, compare=False)  # noqa: UP037

    def __str__(self) -> str:
        if self.confident:
            return self.label
        prefix = self.status.replace("_", " ") if self.status in INVALID_STATUSES else "uncertain"
        return f"{prefix} (best guess: {self.label})"

    @property
    def status(self) -> Status:
        """The status, from the class, the findings, the levels and the data quality."""
        severities = [self.severity] if self.severity else []
        return decide_status(severities, self.diagnostics, passed=self.healthy)

    @property
    def confident(self) -> bool:
        """Whether to act on `label`."""
        return self.rejection is None

    @property
    def healthy(self) -> bool | None:
        """Whether `label` is the healthy class; None if the model has none."""
        return None if self.healthy_class is None else self.label == self.healthy_class

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`rejection`, if there is one, and `observations`."""
        return (self.rejection, *self.observations) if self.rejection else self.observations

    @property
    def reason(self) -> str:
        """The text of `rejection`, or ""."""
        return str(self.rejection or "")

    @property
    def notes(self) -> tuple[str, ...]:
        """The text of `observations`."""
        return format_diagnostics(self.observations)

    @property
    def zone(self) -> str | None:
        """The severity zone, A to D, where the levels were checked against a standard."""
        return self.analysis.zone if self.analysis else None

    def rows(self) -> list[Row]:
        """Return the classes and their scores, the best first."""
        ranking = sorted(self.scores.items(), key=lambda item: -item[1])
        return [{"class": label, "share": score} for label, score in ranking]

    def to_row(self) -> Row:
        """Return the verdict as one table row."""
        scores = {f"score_{label}": score for label, score in self.scores.items()}
        faults = [finding.fault for finding in self.findings]
        return self._get_scalars() | {"findings": faults} | scores

    def to_dict(self) -> Row:
        """Return everything but the evidence, as plain values."""
        return self._get_scalars() | {
            "status": self.status,
            "severity": self.severity,
            "findings": [finding.to_dict() for finding in self.findings],
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
            "scores": dict(self.scores),
            "timeline": [segment._asdict() for segment in self.timeline],
        }

    def _get_scalars(self) -> Row:
        return {
            "label": self.label,
            "confident": self.confident,
            "reason": self.reason,
            "level_rms": self.level_rms,
            "unit": self.unit,
            "rpm": self.rpm,
            "notes": self.notes,
            "zone": self.zone,
        }
