"""The diagnostics on shaft speed."""

from shaftwise.diagnostics import Message

NO_TACHO_PULSES = Message(
    "no_tacho_pulses",
    "{name}: the tacho channel holds no regular train of {min_pulses} or more pulses. Check that "
    "`tacho` names the right channel, or omit it and set `rpm`.",
    "incomplete",
)
TACHO_SPEED_MISMATCH = Message(
    "tacho_speed_mismatch",
    "The tacho gives {rpm:.5g} rpm, which is used instead of the stated {stated_rpm:.5g} rpm. "
    "Check `pulses_per_rev`.",
)
TACHO_SPEED_MULTIPLE = Message(
    "tacho_speed_multiple",
    "The tacho gives {rpm:.5g} rpm, a whole multiple of the stated {stated_rpm:.5g} rpm. "
    "Check `pulses_per_rev`.",
    "uncertain",
)
TACHO_PULSES_REPAIRED = Message(
    "tacho_pulses_repaired",
    "{missed_count} missed and {spurious_count} spurious tacho pulses were repaired. "
    "Check the pickup.",
)
SPEED_UNKNOWN = Message(
    "speed_unknown", "The shaft speed is unknown. Set `rpm` or `tacho`.", "incomplete"
)
SPEED_ESTIMATED = Message(
    "speed_estimated",
    "No speed was stated, so {rpm:.0f} rpm was estimated from the vibration. Set `rpm` or `tacho` "
    "to confirm it.",
    "incomplete",
)
SPEED_ESTIMATE_UNCERTAIN = Message(
    "speed_estimate_uncertain",
    "The shaft speed is uncertain. The vibration suggests {candidates_rpm:.0f} rpm, the most "
    "probable first. Set `rpm` or `tacho`.",
    "incomplete",
)
SPEED_UNCONFIRMED = Message(
    "speed_unconfirmed",
    "The spectrum has no clear shaft line near the stated {stated_rpm:.5g} rpm, which is used "
    "unconfirmed.",
)
SPEED_CONTRADICTED = Message(
    "speed_contradicted",
    "The signal contradicts the stated {stated_rpm:.5g} rpm: its harmonics fit "
    "{alternative_rpm:.0f} rpm. Check `rpm`.",
    "uncertain",
)
SWEEP_EXCLUDES_SPEED = Message(
    "sweep_excludes_speed",
    "The signal contradicts the stated {stated_rpm:.5g} rpm: its harmonics sweep between "
    "{low_rpm:.0f} and {high_rpm:.0f} rpm. Check `rpm`.",
    "uncertain",
)
SPEED_HALF_ORDER = Message(
    "speed_half_order",
    "The harmonics fit {alternative_rpm:.0f} rpm as well as {rpm:.0f} rpm: either there is strong "
    "vibration at 0.5x, or the stated {stated_rpm:.5g} rpm is twice the true speed. Check `rpm`.",
    "uncertain",
)
SPEED_ON_MAINS = Message(
    "speed_on_mains",
    "The lines at {rpm:.5g} rpm are used as the shaft's instead of the stated {stated_rpm:.5g} "
    "rpm, but may be mains interference. Check the sensor's cable, or use a tacho.",
    "uncertain",
)
TOO_FEW_REVOLUTIONS = Message(
    "too_few_revolutions",
    "The recording holds {revolution_count:.2g} revolutions at {rpm:.5g} rpm, and "
    "{min_revolutions:g} are required. Check the speed, or record for longer.",
    "incomplete",
)
TOO_FEW_SAMPLES_PER_REV = Message(
    "too_few_samples_per_rev",
    "A rate of {fs:g} Hz gives {samples_per_rev:.2g} samples per revolution at {rpm:.5g} rpm, and "
    "{min_samples_per_rev:g} are required. Check `fs` and the speed.",
    "incomplete",
)
