"""`shaft_speed`: the speed for a computation that cannot proceed without one."""

from dataclasses import replace

from shaftwise.diagnostics import Diagnostic
from shaftwise.errors import SignalError, warn
from shaftwise.recording import Recording, require_recording
from shaftwise.speed.resolution import resolve_speed
from shaftwise.speed.result import ShaftSpeed, check_sampling

MIN_SAMPLES = 32
MIN_REVOLUTIONS = 2
MIN_SAMPLES_PER_REV = 2.5
"""With fewer, 1x lies outside the passband of angular resampling."""
TRUST_HINT = " If {stated_rpm:.5g} rpm is correct, set `trust_rpm`."


def shaft_speed(
    recording: Recording,
    *,
    rpm_range: tuple[float, float] | None = None,
    trust_rpm: bool = False,
) -> ShaftSpeed:
    """Determine the shaft's speed and angle during a recording.

    Args:
        recording: Its tacho takes precedence. Otherwise its `rpm`, up to 8% off, is refined from
            the signal. Without either, the speed is estimated from the vibration.
        rpm_range: The range in which to estimate the speed. The default is 60 to 30,000 rpm.
        trust_rpm: Use the stated speed as exact and constant, whatever the signal shows.

    Returns:
        The speed, whose `motion` has at least two revolutions. Its diagnostics are also warnings.

    Raises:
        SignalError: The signal contradicts the stated speed, shows no shaft, or is too short.
        UsageError: An argument is invalid.
    """
    require_recording(recording)
    recording.require_usable(min_samples=MIN_SAMPLES)
    speed = resolve_speed(recording, rpm_range=rpm_range, trust_rpm=trust_rpm)
    if speed.status in ("contradicted", "unknown"):
        suffix = TRUST_HINT if speed.status == "contradicted" else ""
        raise SignalError(_add_name(speed.diagnostics[0], recording, suffix))
    if diagnostic := check_sampling(
        recording,
        speed.motion,
        min_revolutions=MIN_REVOLUTIONS,
        min_samples_per_rev=MIN_SAMPLES_PER_REV,
    ):
        raise SignalError(_add_name(diagnostic, recording))
    for diagnostic in speed.diagnostics if speed.doubt else ():
        warn(_add_name(diagnostic, recording))
    return speed


def _add_name(diagnostic: Diagnostic, recording: Recording, suffix: str = "") -> Diagnostic:
    prefix = "" if "name" in diagnostic.values else "{name}: "
    return replace(
        diagnostic,
        template=prefix + diagnostic.template + suffix,
        values={**diagnostic.values, "name": recording.name},
    )
