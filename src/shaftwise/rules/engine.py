"""Evaluation of the rules and the level checks on one segment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.activity import check_activity
from shaftwise.features.changes import get_likeliest_rpm, has_baseline_speed
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.validation import DISTORTION_CODES
from shaftwise.results import Result
from shaftwise.rules.finding import Finding
from shaftwise.rules.levels import apply_level_checks, check_level_coverage
from shaftwise.rules.registry import RULES
from shaftwise.rules.result import Analysis
from shaftwise.rules.rule import Rule, Skip

BASELINE_SPEED_DIFFERS = Message(
    "baseline_speed_differs",
    "Levels were not compared with the baseline: it ran at {baseline_rpm:.0f} rpm and this "
    "recording at {rpm:.0f} rpm, which alone would change them.",
)
BASELINE_CHANNEL_INVALID = Message(
    "baseline_channel_invalid",
    "The baseline is not reliable. {reason} Record another baseline.",
    "incomplete",
)


@dataclass
class _RuleOutcomes:
    """What the rules yielded, by type."""

    findings: list[Finding] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    skip_reasons: list[Diagnostic] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    attachments: list[Result] = field(default_factory=list)


def analyze_features(features: FeatureSet, *, rules: Sequence[Rule] = RULES) -> Analysis:
    """Check the data quality, the levels and the fault rules of one segment.

    Args:
        features: The segment's features.
        rules: The rules to evaluate. Without any, only the data and the levels are checked.
    """
    diagnostics = [*features.validation.diagnostics, *check_activity(features)]
    outcomes = _RuleOutcomes()
    if features.is_trusted and not any(item.impact == "stopped" for item in diagnostics):
        applicable_rules = [rule for rule in rules if rule.applies_to(features.machine)]
        for rule in applicable_rules:
            _evaluate_rule(rule, features, outcomes)
        findings = _select_findings(features, outcomes.findings, applicable_rules)
        outcomes.diagnostics = _select_unexplained(outcomes.diagnostics, findings, applicable_rules)
        outcomes.findings = apply_level_checks(features, findings)
        outcomes.skip_reasons += [*check_level_coverage(features), *_check_baseline(features)]
        if rules:
            diagnostics += [*_get_speed_diagnostics(features), *features.machine.diagnostics]
    return Analysis(
        features=features,
        findings=sort_findings(outcomes.findings),
        checked=tuple(dict.fromkeys(outcomes.checked)),
        observations=_remove_duplicates([*diagnostics, *outcomes.diagnostics]),
        skip_reasons=_remove_duplicates(outcomes.skip_reasons),
        attachments=tuple(outcomes.attachments),
        span_s=(0.0, features.recording.duration_s),
        passed=bool(outcomes.checked) or not rules,
    )


def sort_findings(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Sort findings by severity and then by strength, with `high_vibration` last."""
    return tuple(
        sorted(
            findings,
            key=lambda item: (item.fault == "high_vibration", -item.severity, -item.strength),
        )
    )


def _evaluate_rule(rule: Rule, features: FeatureSet, outcomes: _RuleOutcomes) -> None:
    for requirement in rule.requires:
        if reason := requirement(features):
            outcomes.skip_reasons.append(reason)
            return
    skipped_channels: set[str | None] = set()
    for outcome in rule.evaluate(features):
        match outcome:
            case Finding():
                outcomes.findings.append(outcome)
            case Skip(reason):
                outcomes.skip_reasons.append(reason)
                skipped_channels.add(reason.channel)
            case Diagnostic():
                outcomes.diagnostics.append(outcome)
            case Result():
                outcomes.attachments.append(outcome)
    if None not in skipped_channels and not skipped_channels >= set(features.recording.channels):
        outcomes.checked += rule.faults


def _select_findings(
    features: FeatureSet, findings: Sequence[Finding], rules: Sequence[Rule]
) -> list[Finding]:
    """Return the best finding for each fault and component that is not superseded."""
    # A spectral pattern on a distorted channel may be the sensor's or the recorder's.
    distorted = features.validation.get_channels(*DISTORTION_CODES)
    findings = [
        finding
        for finding in findings
        if finding.domain != "spectrum" or distorted.isdisjoint(finding.channels)
    ]
    superseding_faults = {fault: rule.superseded_by for rule in rules for fault in rule.faults}
    best: dict[tuple[str, str], Finding] = {}
    for finding in sort_findings(findings):
        if not any(
            other.fault in superseding_faults.get(finding.fault, ())
            and not set(other.channels).isdisjoint(finding.channels)
            for other in findings
        ):
            best.setdefault((finding.fault, finding.component), finding)
    return list(best.values())


def _select_unexplained(
    diagnostics: Sequence[Diagnostic], findings: Sequence[Finding], rules: Sequence[Rule]
) -> list[Diagnostic]:
    explained = {
        (code, channel)
        for rule in rules
        for code in rule.explained_codes
        for finding in findings
        if finding.fault in rule.faults
        for channel in finding.channels
    }
    return [item for item in diagnostics if (item.code, item.channel) not in explained]


def _get_speed_diagnostics(features: FeatureSet) -> Sequence[Diagnostic]:
    """Return the speed's diagnostics. The reciprocating rules find the cycle by themselves."""
    if features.machine.is_reciprocating:
        return [replace(item, impact=None) for item in features.speed.diagnostics]
    return features.speed.diagnostics


def _check_baseline(features: FeatureSet) -> Iterator[Diagnostic]:
    if (baseline := features.baseline) is None:
        return
    for reason in baseline.validation.diagnostics:
        if reason.impact and reason.channel in features.recording.channels:
            yield BASELINE_CHANNEL_INVALID(channel=reason.channel, reason=reason)
    if not has_baseline_speed(features, baseline):
        yield BASELINE_SPEED_DIFFERS(
            baseline_rpm=get_likeliest_rpm(baseline), rpm=get_likeliest_rpm(features)
        )


def _remove_duplicates(diagnostics: Sequence[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(dict.fromkeys(diagnostics))
