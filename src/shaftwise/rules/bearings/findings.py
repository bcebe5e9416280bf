"""The finding that an impact family makes, with its evidence and marks."""

from collections.abc import Iterator

import numpy as np

from shaftwise.diagnostics import Diagnostic
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.impact_family import HARMONICS
from shaftwise.features.impact_sources import ImpactSource
from shaftwise.machine.bearing import DEFECT_LABELS
from shaftwise.machine.bearing_spec import InstalledBearing
from shaftwise.rules.bearings import messages
from shaftwise.rules.bearings.severity import Damage, assess_damage
from shaftwise.rules.finding import Finding, Mark
from shaftwise.status import DANGER_SEVERITY

MARKED_HARMONIC_COUNT, MARKED_SIDEBAND_HARMONIC_COUNT = 5, 2


def create_impact_finding(features: FeatureSet, channel: str, source: ImpactSource) -> Finding:
    """Grade and describe a family that is a defect."""
    assert features.shaft_hz
    family, is_named = source.family, source.kind != "bearing"
    low_hz, high_hz = family.bank.bands_hz[family.band_index].tolist()
    depths = np.nan_to_num(family.harmonic_depths[family.band_index])
    harmonics = [1] if source.is_scattered else HARMONICS[depths > 0].tolist()
    values = {"order": source.order, "hz": source.hz, "low_hz": low_hz, "high_hz": high_hz}
    if source.is_scattered:
        kurtosis = float(family.bank.kurtosis[family.band_index])
        details = [messages.SCATTERED_IMPACTS(kurtosis=kurtosis, **values)]
    else:
        details = [messages.IMPACTS(harmonics=harmonics, **values)]
    details += _describe_attribution(features, source)
    damage = assess_damage(features, channel, order=family.order, strength=source.strength)
    return Finding(
        fault=source.kind,
        component=format_component(
            source.expected.bearing if is_named and source.expected else None
        ),
        channels=(channel,),
        value=source.depth,
        threshold=source.threshold,
        severity=damage.severity,
        details=(*details, *damage.details),
        action=choose_action(damage),
        domain="envelope",
        marks=tuple(_iterate_marks(source, harmonics)),
        band_hz=(low_hz, high_hz),
    )


def format_component(bearing: InstalledBearing | None) -> str:
    """Return a bearing's name in a finding."""
    return f"bearing {bearing.name}" if bearing else "bearing"


def choose_action(damage: Damage) -> str:
    """Return the recommended action for a defect of this severity."""
    is_severe = damage.severity >= DANGER_SEVERITY
    return messages.SEVERE_DEFECT_ACTION if is_severe else messages.DEFECT_ACTION


def _describe_attribution(features: FeatureSet, source: ImpactSource) -> Iterator[Diagnostic]:
    expected = source.expected
    if source.is_scattered and not expected:
        yield messages.GEOMETRY_MISSING()
    elif expected and source.kind != "bearing":
        part, label = messages.PART_NAMES[expected.defect], DEFECT_LABELS[expected.defect]
        yield messages.RATE_MATCH(part=part, label=label, order=expected.order)
        if sideband := _get_sideband(source):
            yield messages.SIDEBANDS(label=sideband[0])
    elif expected:
        yield messages.ELEMENT_AMBIGUOUS(label=DEFECT_LABELS[expected.defect])
    else:
        assert source.likely_defect
        yield messages.LIKELY_ELEMENT(
            part=messages.PART_NAMES[source.likely_defect], element=source.likely_defect
        )
        has_geometry = any(bearing.geometry for bearing in features.machine.bearings)
        yield messages.GEOMETRY_MISMATCH() if has_geometry else messages.GEOMETRY_MISSING()
    if source.is_unresolved:
        yield messages.RATE_UNRESOLVED(order=source.order)
    if not features.speed.is_measured:
        yield messages.SPEED_ASSUMED()


def _get_sideband(source: ImpactSource) -> tuple[str, float] | None:
    """Return the label and the spacing in orders of the sidebands, if they fit the fault."""
    if source.kind not in ("bearing", source.likely_defect) or source.is_scattered:
        return None
    spacings = {"inner_race": ("1x", 1.0), "ball": ("FTF", source.family.cage_order)}
    return spacings.get(source.likely_defect or "")


def _iterate_marks(source: ImpactSource, harmonics: list[int]) -> Iterator[Mark]:
    shaft_hz, label = source.hz / source.order, f"{source.order:.3f}x"
    if source.expected and source.kind != "bearing":
        label = DEFECT_LABELS[source.expected.defect]
        if round(source.order / source.expected.order) == 2:
            label = f"2 × {label}"
    for harmonic in harmonics[:MARKED_HARMONIC_COUNT]:
        name = label if harmonic == 1 else f"{harmonic} × {label}"
        yield Mark(harmonic * source.order, harmonic * source.hz, name)
    if sideband := _get_sideband(source):
        name, spacing = sideband
        for harmonic in harmonics[:MARKED_SIDEBAND_HARMONIC_COUNT]:
            for sign, offset in (("−", -spacing), ("+", spacing)):
                order = harmonic * source.order + offset
                yield Mark(order, order * shaft_hz, f"{sign}{name}")
