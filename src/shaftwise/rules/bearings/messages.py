"""The evidence, cautions and actions of the bearing rules."""

from shaftwise.diagnostics import Message

PART_NAMES = {
    "outer_race": "the outer race",
    "inner_race": "the inner race",
    "ball": "a rolling element",
    "cage": "the cage",
}

IMPACTS = Message(
    "bearing_impacts",
    "Impacts recur at {order:.3f}x ({hz:.4g} Hz), with harmonics {harmonics} in the envelope of "
    "{low_hz:.0f} to {high_hz:.0f} Hz.",
)
SCATTERED_IMPACTS = Message(
    "bearing_scattered_impacts",
    "Irregular impacts (kurtosis {kurtosis:.0f}) modulate the envelope of {low_hz:.0f} to "
    "{high_hz:.0f} Hz at {order:.3f}x ({hz:.4g} Hz), as those of a rolling element whose spin axis "
    "wanders do. Inspect the cage too.",
)
RATE_MATCH = Message("bearing_rate_match", "The rate of {part} ({label}) is {order:.4g}x.")
SIDEBANDS = Message("bearing_sidebands", "The harmonics have sidebands at {label}.")
LIKELY_ELEMENT = Message(
    "bearing_likely_element",
    "That is no multiple of the shaft speed or the mains. The sidebands suggest {part}.",
)
GEOMETRY_MISSING = Message("bearing_geometry_missing", "Set `bearing` to identify the element.")
GEOMETRY_MISMATCH = Message(
    "bearing_geometry_mismatch",
    "No stated bearing has this rate. Check `bearing` and `rpm`, and the other bearings nearby.",
)
ELEMENT_AMBIGUOUS = Message(
    "bearing_element_ambiguous",
    "At the stated speed this is {label}, but the signal confirms neither that speed nor the "
    "sidebands of that defect. Check `rpm`, or set `tacho`.",
)
RATE_UNRESOLVED = Message(
    "bearing_rate_unresolved",
    "This record cannot resolve that rate from {order:.0f}x, so exclude vanes and the coupling.",
)
SPEED_ASSUMED = Message("bearing_speed_assumed", "This assumes that the stated speed is right.")
VELOCITY_LINES = Message(
    "bearing_velocity_lines",
    "The velocity spectrum has {rms_mm_s:.2g} mm/s RMS at {order:.3f}x and its harmonics, as that "
    "of a worn bearing does.",
)
DAMAGE_LEVELS = Message(
    "bearing_damage_levels",
    "The impacts peak at {peak_g:.2g} g, their envelope lines have {envelope_g:.2g} g peak, and "
    "the floor has {floor_g:.2g} g RMS.",
)
FLOOR_GROWTH = Message("bearing_floor_growth", "The floor is {growth:.1f} times the baseline's.")
SEVERITY_UNSCALED = Message(
    "bearing_severity_unscaled",
    "Grading the damage needs an accelerometer's `unit` or a `baseline`.",
)
LUBRICATION_NOISE = Message(
    "lubrication_noise",
    "Broadband noise above {low_hz:.0f} Hz has {rms:.2g}{unit} RMS, and no defect rate.",
)

DEFECT_ACTION = (
    "Measure this point at shorter intervals, check the lubrication, and plan to replace the "
    "bearing."
)
SEVERE_DEFECT_ACTION = "Replace the bearing at the earliest opportunity."
LUBRICATION_ACTION = (
    "Check the lubricant's amount and condition, relubricate, and measure again. If the noise "
    "remains, look for contamination, a rubbing seal, flow noise or wear."
)

UNASSIGNED_IMPACTS = Message(
    "impacts_not_from_bearing",
    "Channel {channel} has impacts at {order:.3f}x ({hz:.4g} Hz), which is not a bearing's rate. "
    "Look for a loose part, a damaged tooth or coupling, or a rub.",
    "uncertain",
)
IRREGULAR_IMPACTS = Message(
    "impacts_irregular",
    "Channel {channel} has impacts at no steady rate: kurtosis is {kurtosis:.0f} from {low_hz:.0f} "
    "to {high_hz:.0f} Hz. Check the sensor's mounting, and measure again.",
    "uncertain",
)
RATE_AMBIGUOUS = Message(
    "bearing_rate_ambiguous",
    "Channel {channel} has impacts at {order:.3f}x ({hz:.4g} Hz), where {label} cannot be resolved "
    "from {other}. Record for longer, or at another speed.",
    "uncertain",
)
IMPACTS_IN_BASELINE = Message(
    "bearing_impacts_in_baseline",
    "Channel {channel} has impacts at {label} ({order:.3f}x), and the baseline has them too. "
    "Either they have another source, or the baseline is not healthy.",
    "uncertain",
)
FIXED_IMPACTS = Message(
    "impacts_in_baseline",
    "Channel {channel} has impacts at {hz:.4g} Hz, which are normal: the baseline has them too.",
)

_BAND_TOO_NARROW = (
    "The band is too narrow for enveloping: it ends at {nyquist_hz:.0f} Hz, and a bearing's "
    "impacts need {required_hz:.0f} Hz or more. Only an advanced defect would be found."
)
BAND_TOO_NARROW = Message("bearing_band_too_narrow", _BAND_TOO_NARROW, "incomplete")
BAND_NARROW = Message("bearing_band_narrow", _BAND_TOO_NARROW)
NO_CASING_CHANNEL = Message(
    "bearing_needs_casing_channel",
    "The bearing was not checked: displacement does not show its impacts. Use an accelerometer.",
    "incomplete",
)
PROBES_ONLY = Message(
    "bearing_probes_only", "Rolling bearings were not checked: that needs an accelerometer."
)
RECORD_TOO_SHORT = Message(
    "bearing_record_too_short",
    "The bearing was not checked: that needs {required:g} revolutions, and the recording has "
    "{count:.2g}.",
    "incomplete",
)
RECORD_SHORT = Message(
    "bearing_record_short",
    "With {count:.0f} revolutions, only a pronounced bearing defect can be found. Record "
    "{recommended:.0f} or more.",
)
