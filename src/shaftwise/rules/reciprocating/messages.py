"""The diagnostics of the rules for reciprocating machines."""

from shaftwise.diagnostics import Message

ORIGINS = {
    "tdc": "after top dead centre",
    "keyphasor": "after the tacho pulse",
    "arbitrary": "from an arbitrary start",
}

IMPACT_CHANNEL_REQUIRED = Message(
    "impact_channel_required",
    "Knocks and valve leaks were not checked: they need an accelerometer or a microphone.",
    "incomplete",
)
CRANK_BAND_TOO_NARROW = Message(
    "crank_band_too_narrow",
    "Knocks and valve leaks were not checked: they need a sampling rate of {fs:g} Hz or more.",
    "incomplete",
)
CYCLE_NOT_FOUND = Message(
    "cycle_not_found",
    "Knocks and valve leaks were not checked: the recording does not show two complete cycles. "
    "Record for longer, or set `tacho` or `rpm`.",
    "incomplete",
)
BASELINE_CYCLE_UNUSABLE = Message(
    "baseline_cycle_unusable",
    "The cycle was not compared with the baseline, which shows none near {rpm:.0f} rpm. Record "
    "another `baseline`.",
    "incomplete",
)
NO_CYCLE_EVENTS = Message(
    "no_cycle_events",
    "Channel {channel} is the same at every crank angle, with no valve event. Check that the "
    "sensor is mounted and the cylinder is loaded, and that `tacho` is the crankshaft's.",
    "uncertain",
)
CYCLE_FROM_ENVELOPE = Message(
    "cycle_from_envelope", "The envelope shows {count} cycles at {rpm:.4g} rpm."
)
INDICATOR_NEEDS_GEOMETRY = Message(
    "indicator_needs_geometry",
    "The pressure-volume diagram and the rod load need `cylinder`, `tdc`, and a `tacho` with one "
    "pulse per revolution.",
)
CYLINDER_END_UNMEASURED = Message(
    "cylinder_end_unmeasured",
    "Only the {end} end's pressure is measured. The rod load takes the other end to be at "
    "atmospheric pressure, which holds only for a single-acting cylinder.",
)
INERTIA_LOAD_OMITTED = Message(
    "inertia_load_omitted", "The rod load omits inertia: `cylinder` has no 'mass_kg'."
)
NO_ROD_REVERSAL = Message(
    "no_rod_reversal",
    "The rod load never reverses, so oil may not reach both sides of the crosshead pin. Check "
    "the valves, the unloaders and the pressure transducers' zero.",
    "uncertain",
)
KNOCK_OVER_BASELINE = Message(
    "knock_over_baseline",
    "Impacts recur at {angles_deg:.0f}° {origin}. Below {high_hz:.0f} Hz they reach {level:.3g} "
    "{unit}, {ratio:.1f} times the baseline's level at that angle.",
)
KNOCK_OVER_VALVES = Message(
    "knock_over_valves",
    "Impacts recur at {angles_deg:.0f}° {origin}. Below {high_hz:.0f} Hz they reach {level:.3g} "
    "{unit}, {ratio:.1f} times the strongest valve event above it. A `baseline` would confirm "
    "that they are new.",
)
KNOCK_AT_REVERSAL = Message(
    "knock_at_reversal",
    "The knock falls on the rod load's reversal at {reversals_deg:.0f}°, as a loose pin, bearing "
    "or piston does.",
)
KNOCK_OFF_REVERSAL = Message(
    "knock_off_reversal",
    "The rod load reverses elsewhere, at {reversals_deg:.0f}°, so suspect liquid, a slamming valve "
    "or a piston that touches.",
)
LEAK_NOISE = Message(
    "leak_noise",
    "From {start_deg:.0f}° to {stop_deg:.0f}° {origin}, noise above {low_hz:.0f} Hz holds at "
    "{level:.3g} {unit}, {ratio:.1f} times {reference}.",
)
LEAK_CANDIDATES = Message(
    "leak_candidates",
    "That is while the head end's {head_valve} valve and the crank end's {crank_valve} valve "
    "should be shut.",
)
LEAK_WITHOUT_BASELINE = Message(
    "leak_without_baseline", "Flow through an open valve can look alike; a `baseline` would tell."
)
CYCLE_CHANGED = Message(
    "cycle_changed",
    "The levels over the cycle differ from the baseline's by {percent:.0f}%, with no clear knock "
    "or leak. The {band} band differs most, at {ratio:.2g} times the baseline's, {angle_deg:.0f}° "
    "{origin}.",
)
SUSPECT_IMPACT = Message(
    "suspect_impact",
    "Channel {channel} has a low-frequency impact at {angle_deg:.0f}° {origin}, which may be a "
    "knock or a normal event. Compare it with a healthy `baseline`, and measure again soon.",
    "uncertain",
)
SUSPECT_NOISE = Message(
    "suspect_noise",
    "Channel {channel} has sustained noise from {angle_deg:.0f}° {origin}, which may be a leak or "
    "flow through an open valve. Set `baseline`.",
    "uncertain",
)
