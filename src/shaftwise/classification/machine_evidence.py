"""The rules' evidence at a machine's forcing frequencies, as features of a classifier."""

from shaftwise.features.bearing_evidence import measure_defect_evidence
from shaftwise.machine.bearing import DEFECT_TYPES
from shaftwise.rules.result import Analysis

# These findings name no forcing frequency.
_UNSPECIFIC_FAULTS = ("high_vibration", "bearing")


def collect_machine_evidence(analysis: Analysis) -> dict[str, float] | None:
    """Return each fault's measured value over its threshold, which depends on no unit or size.

    Bearing defects are included below their threshold too, since a weak one still separates
    classes. A fault without any evidence has no key.

    Returns:
        None if the rules could not run, as without a speed.
    """
    features = analysis.features
    if not (features.shaft_hz and analysis.checked):
        return None
    evidence: dict[str, float] = {}
    for finding in analysis.findings:
        if finding.fault not in (*_UNSPECIFIC_FAULTS, *DEFECT_TYPES):
            evidence[finding.fault] = max(evidence.get(finding.fault, 0.0), finding.strength)
    defects = measure_defect_evidence(features)
    return evidence | {defect: defects[defect] for defect in DEFECT_TYPES if defects[defect]}
