"""Local defects of a rolling bearing, from the families in the envelope and the velocity lines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shaftwise.diagnostics import Diagnostic
from shaftwise.features.bearing_evidence import (
    MIN_REVOLUTIONS,
    ChannelImpacts,
    find_channel_impacts,
    list_channel_impacts,
    select_envelope_channels,
)
from shaftwise.features.bearing_parameters import DEFAULT_PARAMETERS as PARAMETERS
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.impact_sources import SHORT_REVOLUTIONS, ImpactSource
from shaftwise.machine.bearing import DEFECT_LABELS
from shaftwise.rules.bearings import messages
from shaftwise.rules.bearings.findings import create_impact_finding
from shaftwise.rules.bearings.look_alikes import compare_with_baseline, is_inverter_beat
from shaftwise.rules.bearings.worn_races import find_worn_races
from shaftwise.rules.finding import Finding
from shaftwise.rules.rule import Outcome, Skip

ELEMENT_FAULTS = ("outer_race", "inner_race", "ball")
RECOMMENDED_REVOLUTIONS = 30
# The resonances that impacts excite begin near 2 kHz, and lower on the large, slow machines.
RESONANCE_HZ, RESONANCE_ORDER, MIN_NYQUIST_ORDER = 2000.0, 120.0, 40.0
_OTHER_CAUSES = {
    "synchronous": "a shaft harmonic",
    "supply": "a multiple of the mains frequency",
    "machine": "another forcing frequency",
}


def evaluate_element_defects(features: FeatureSet) -> Iterator[Outcome]:
    """Yield the defects of races and balls, cautions for other impacts, and the check's limits."""
    yield from _check_coverage(features)
    for outcome in _find_defects(features):
        if not isinstance(outcome, Finding) or outcome.fault in ELEMENT_FAULTS:
            yield outcome


def evaluate_other_defects(features: FeatureSet) -> Iterator[Outcome]:
    """Yield the defects of cages and of unknown bearings, which a gear's knock can imitate."""
    yield from _check_coverage(features)
    for outcome in _find_defects(features):
        if isinstance(outcome, Finding) and outcome.fault not in ELEMENT_FAULTS:
            yield outcome


@cached_feature
def _find_defects(features: FeatureSet) -> Sequence[Finding | Diagnostic]:
    """Return the findings, or in their absence one diagnostic of each code."""
    findings: list[Finding] = []
    diagnostics: dict[str, Diagnostic] = {}
    is_narrow = features.recording.fs / 2 < _get_required_bandwidth(features)
    for impacts in list_channel_impacts(features):
        # A slowly sampled signal of unknown kind is more likely a shaft's than a bearing's.
        if is_narrow and not (features.machine.bearings or features.units[impacts.channel]):
            continue
        for outcome in _evaluate_channel(features, impacts):
            if isinstance(outcome, Finding):
                findings.append(outcome)
            else:
                diagnostics.setdefault(outcome.code, outcome)
    # A named defect has many lines, and one that was left unclaimed is no second defect.
    findings = [finding for finding in findings if finding.fault != "bearing"] or findings
    findings += find_worn_races(features, known_faults={finding.fault for finding in findings})
    return findings or list(diagnostics.values())


def has_periodic_impacts(features: FeatureSet, channel: str) -> bool:
    """Return whether a channel has distinct impacts at a steady rate, from any source."""
    impacts = find_channel_impacts(features, channel)
    return impacts is not None and any(_is_distinct(source) for source in impacts.sources)


def _get_required_bandwidth(features: FeatureSet) -> float:
    shaft_hz = features.shaft_hz
    assert shaft_hz
    return max(min(RESONANCE_HZ, RESONANCE_ORDER * shaft_hz), MIN_NYQUIST_ORDER * shaft_hz)


def _check_coverage(features: FeatureSet) -> Iterator[Skip | Diagnostic]:
    machine, count = features.machine, features.revolution_count
    is_rolling = bool(machine.bearings) or machine.bearing_type == "rolling"
    if not select_envelope_channels(features):
        yield Skip(messages.NO_CASING_CHANNEL() if is_rolling else messages.PROBES_ONLY())
        return
    if count < MIN_REVOLUTIONS:
        yield Skip(messages.RECORD_TOO_SHORT(required=MIN_REVOLUTIONS, count=count))
        return
    if count < SHORT_REVOLUTIONS:
        yield messages.RECORD_SHORT(count=count, recommended=RECOMMENDED_REVOLUTIONS)
    nyquist_hz, required_hz = features.recording.fs / 2, _get_required_bandwidth(features)
    if nyquist_hz < required_hz or not list_channel_impacts(features):
        message = messages.BAND_TOO_NARROW if is_rolling else messages.BAND_NARROW
        yield Skip(message(nyquist_hz=nyquist_hz, required_hz=max(required_hz, nyquist_hz)))


def _evaluate_channel(
    features: FeatureSet, impacts: ChannelImpacts
) -> Iterator[Finding | Diagnostic]:
    sources = sorted(impacts.sources, key=lambda source: -source.strength)
    sources[:1] = [_scale_for_sparse_impacts(impacts, source) for source in sources[:1]]
    has_defect = False
    has_element_defect = any(
        source.kind in ELEMENT_FAULTS and source.strength >= 1 and not source.is_scattered
        for source in sources
    )
    for source in sources:
        if not source.is_bearing:
            yield from _describe_other_source(features, impacts.channel, source)
            continue
        # Unequal balls modulate any defect's impacts at FTF, so the cage comes last.
        if (source.kind == "cage" or source.is_scattered) and has_element_defect:
            continue
        if has_defect and source.strength < PARAMETERS.second_defect_strength:
            continue
        for outcome in _evaluate_bearing_source(features, impacts.channel, source):
            has_defect = has_defect or isinstance(outcome, Finding)
            yield outcome
    if not has_defect:
        yield from _describe_irregular_impacts(features, impacts)


def _scale_for_sparse_impacts(impacts: ChannelImpacts, source: ImpactSource) -> ImpactSource:
    """Lower the threshold of a channel's strongest family if it consists of sparse impacts.

    The envelope is noise for most of the time between them, so even high impacts have little depth.
    """
    bank = impacts.bank
    # The thresholds of cages and of scattered impacts were fitted at their own low rates.
    has_cage_rate = source.expected is not None and source.expected.defect == "cage"
    if has_cage_rate or source.is_scattered or not (source.is_bearing or source.expected):
        return source
    if impacts.has_interference or source.family.is_white:
        return source
    kurtosis = bank.recurring_kurtosis
    # Impacts show in the family's own band, and in a wide one since they excite every resonance.
    min_kurtosis = min(kurtosis[source.family.band_index], kurtosis[bank.is_wide].max())
    if min_kurtosis < PARAMETERS.min_impact_kurtosis:
        return source
    factor = max(source.hz / PARAMETERS.sparse_impact_hz, PARAMETERS.min_sparse_depth_factor)
    max_factor = 0.5 if min_kurtosis >= PARAMETERS.sparse_impact_kurtosis else 1.0
    return replace(source, threshold=source.threshold * min(factor, max_factor))


def _evaluate_bearing_source(
    features: FeatureSet, channel: str, source: ImpactSource
) -> Iterator[Finding | Diagnostic]:
    if source.strength < PARAMETERS.baseline_depth_factor:
        return
    if source.kind == "bearing" and features.machine.is_reciprocating:
        return
    comparison = compare_with_baseline(features, channel, source)
    if comparison == "grown":
        source = replace(source, threshold=source.threshold * PARAMETERS.baseline_depth_factor)
    if source.strength < 1 or is_inverter_beat(features, channel, source):
        return
    finding = create_impact_finding(features, channel, source)
    if comparison == "fixed" or (comparison == "unchanged" and source.kind == "bearing"):
        yield messages.FIXED_IMPACTS(channel=channel, hz=source.hz)
    elif comparison == "unchanged" and source.expected and finding.severity < 1:
        label = DEFECT_LABELS[source.expected.defect]
        yield messages.IMPACTS_IN_BASELINE(channel=channel, label=label, order=source.order)
    else:
        yield finding


def _describe_other_source(
    features: FeatureSet, channel: str, source: ImpactSource
) -> Iterator[Diagnostic]:
    """Yield a caution for distinct impacts whose cause is not a bearing."""
    machine = features.machine
    if source.strength < 0.8 or machine.is_reciprocating:
        return
    if compare_with_baseline(features, channel, source) in ("fixed", "unchanged"):
        return
    values = {"order": source.order, "hz": source.hz}
    defect = source.expected and source.expected.defect
    is_stated = source.kind == "synchronous" and round(source.order) in machine.passing_orders
    # Without sidebands, an inner race's or a ball's rate is matched only by coincidence.
    could_be_defect = defect in ("outer_race", source.likely_defect) and not is_stated
    if defect and could_be_defect and source.kind in _OTHER_CAUSES:
        if source.strength >= 1:
            label, other = DEFECT_LABELS[defect], _OTHER_CAUSES[source.kind]
            yield messages.RATE_AMBIGUOUS(channel=channel, label=label, other=other, **values)
    elif source.kind != "supply" and not is_stated and _is_distinct(source):
        yield messages.UNASSIGNED_IMPACTS(channel=channel, **values)


def _is_distinct(source: ImpactSource) -> bool:
    """Whether a family consists of impacts that stand well out of the noise."""
    kurtosis = source.family.bank.kurtosis[source.family.band_index]
    if kurtosis >= PARAMETERS.sparse_impact_kurtosis:
        return source.depth >= PARAMETERS.other_impact_depth / 3
    return (
        source.depth >= PARAMETERS.other_impact_depth and kurtosis >= PARAMETERS.min_impact_kurtosis
    )


def _describe_irregular_impacts(
    features: FeatureSet, impacts: ChannelImpacts
) -> Iterator[Diagnostic]:
    if features.machine.is_reciprocating or impacts.has_interference:
        return
    if any(source.kind == "supply" and source.strength >= 0.5 for source in impacts.sources):
        return
    if any(_is_distinct(source) and not source.is_bearing for source in impacts.sources):
        return
    bank = impacts.bank
    index = int((bank.kurtosis * bank.is_wide).argmax())
    if (kurtosis := float(bank.kurtosis[index])) >= PARAMETERS.irregular_impact_kurtosis:
        low_hz, high_hz = bank.bands_hz[index].tolist()
        yield messages.IRREGULAR_IMPACTS(
            channel=impacts.channel, kurtosis=kurtosis, low_hz=low_hz, high_hz=high_hz
        )
