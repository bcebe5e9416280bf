"""Fluid excitation: stall, surge and turbulence force a rotor at random, below its speed."""

from shaftwise.diagnostics import Message
from shaftwise.features.feature_set import FeatureSet
from shaftwise.features.shaft import ShaftVibration
from shaftwise.features.shaft_waveform import compute_shaft_waveform
from shaftwise.rules.rotor.patterns import Pattern, rank_faults
from shaftwise.rules.rotor.subsynchronous import classify_subsynchronous, is_vertical
from shaftwise.rules.rotor.thresholds import THRESHOLDS

ASSUMES_FLOW = Message("assumes_flow", "Fluid excitation assumes a machine that moves a fluid.")
VERTICAL_BAND = Message("vertical_band", "The band's motion is vertical only.")


def detect_fluid_excitation(features: FeatureSet, vibration: ShaftVibration) -> tuple[Pattern, ...]:
    """Return a broad band below 1x without impacts, with looseness if that could cause it.

    A pedestal that lifts chaotically makes a band too, but a vertical one, and distorts 1x.
    """
    band = classify_subsynchronous(features, vibration)
    if band is None or band.origin != "flow":
        return ()
    waveform = compute_shaft_waveform(features, vibration)
    faults, details = ["fluid_excitation"], list(band.details)
    is_single_probe = len(vibration.channels) == 1 and not vibration.is_casing
    if is_vertical(waveform):
        faults.insert(0, "looseness")
        details.append(VERTICAL_BAND())
    elif is_single_probe and waveform.ratios[2] >= THRESHOLDS.min_impact_ratio:
        faults.append("looseness")
    if features.machine.machine_kind in ("motor", "gearbox"):
        faults[faults.index("fluid_excitation")] = "subsynchronous"
    elif features.machine.machine_kind is None:
        details.append(ASSUMES_FLOW())
    return rank_faults(faults, band.ratio, band.threshold, details, (band.order, 1))
