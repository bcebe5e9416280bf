"""Oil whirl, oil whip, and subsynchronous lines of unknown origin.

An unstable oil film drives the shaft forward at the oil's mean speed, just under half the shaft's.
That is whirl. It becomes whip when it locks to a natural frequency, and then lies at any lower
order.
"""

import math

from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.shaft import ShaftVibration
from shaftwise.rotor.instability import Instability
from shaftwise.rules.rotor.patterns import Pattern, get_alert_limit, rank_faults
from shaftwise.rules.rotor.subsynchronous import Subsynchronous, classify_subsynchronous
from shaftwise.rules.rotor.thresholds import THRESHOLDS

INSTABILITY_ONSET = Message("instability_onset", "It is present from {rpm:.0f} rpm upward.")
INSTABILITY_TRACKED = Message(
    "instability_tracked",
    "A line below 1x {behavior} as the speed changes. It is largest at {rpm:.0f} rpm, at "
    "{order:.2f}x ({hz:.4g} Hz).",
)
ASSUMES_FLUID_FILM = Message("assumes_fluid_film", "Whirl and whip assume fluid-film bearings.")
BELT_INDISTINGUISHABLE = Message(
    "belt_indistinguishable", "On a casing, a belt or a slower shaft at that rate looks the same."
)
_BEHAVIORS = {
    "oil_whirl": "keeps its order",
    "oil_whip": "keeps its frequency",
    "subsynchronous": "persists",
}


@cached_feature
def detect_fluid_instability(
    features: FeatureSet, vibration: ShaftVibration
) -> tuple[Pattern, ...]:
    """Return the faults that an unstable film or an unidentified line indicates.

    A line that contact could also cause is returned with "rub" and "looseness" in its ranking.
    """
    line = classify_subsynchronous(features, vibration)
    if line is None or line.origin in ("contact", "flow"):
        return ()
    faults = _rank_film_faults(features, vibration, line) if line.origin != "unknown" else []
    details = [*_describe_history(line.instability), *line.details]
    if faults and features.machine.bearing_type is None:
        details.append(ASSUMES_FLUID_FILM())
    if vibration.is_casing:
        details.append(BELT_INDISTINGUISHABLE())
    if line.origin == "film_or_contact":
        contact = ["rub", "looseness"] if line.component.roundness is None else ["rub"]
        is_film_likelier = line.component.is_forward or line.ratio >= THRESHOLDS.min_dominant_ratio
        faults = [*faults, *contact] if is_film_likelier else [*contact, *faults]
    elif not faults and _is_reportable(features, vibration, line):
        faults = ["subsynchronous"]
    return rank_faults(faults, line.ratio, line.threshold, details, (line.order, 1))


def _rank_film_faults(
    features: FeatureSet, vibration: ShaftVibration, line: Subsynchronous
) -> list[str]:
    """Return whirl, whip or both. At one speed they differ only in the order."""
    if features.machine.bearing_type == "rolling":
        return []
    if line.instability and line.instability.kind != "subsynchronous":
        return [line.instability.kind]
    faults = ["oil_whirl"] if line.order >= THRESHOLDS.whirl_orders[0] else []
    if line.order < THRESHOLDS.whip_orders[0]:
        faults.insert(0, "oil_whip")
    elif line.order < THRESHOLDS.whip_orders[1]:
        faults.append("oil_whip")
    is_confirmed = line.component.is_forward and features.machine.bearing_type == "fluid_film"
    if faults[0] == "oil_whip" and not is_confirmed and line.origin == "film":
        # Stall, a belt or another machine can lie at any low order too, but rarely exceeds 1x.
        faults.insert(len(faults) if line.ratio >= 1 else 0, "subsynchronous")
    return faults


def _is_reportable(features: FeatureSet, vibration: ShaftVibration, line: Subsynchronous) -> bool:
    """Test whether an unidentified line is abnormal. On a casing, it must approach the limit."""
    if not vibration.is_casing:
        return True
    limit, amplitude = (
        get_alert_limit(features, vibration),
        math.sqrt(2) * line.ratio * vibration.rms_1x,
    )
    return limit is not None and amplitude >= THRESHOLDS.min_subsynchronous_alert_fraction * limit


def _describe_history(instability: Instability | None) -> tuple[Diagnostic, ...]:
    if instability is None:
        return ()
    tracked = INSTABILITY_TRACKED(
        behavior=_BEHAVIORS[instability.kind],
        rpm=instability.rpm,
        order=instability.order,
        hz=instability.frequency_hz,
    )
    return tracked, INSTABILITY_ONSET(rpm=instability.min_rpm)
