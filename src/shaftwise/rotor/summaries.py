"""Text summaries of orbits and orders, for the terminal and for reports."""

import math

import numpy as np

from shaftwise.rotor.conventions import format_order
from shaftwise.rotor.cycles import AngleOrigin, CrankAngle
from shaftwise.rotor.ellipses import Ellipse
from shaftwise.rotor.instability import Instability
from shaftwise.rotor.orbits import Orbit
from shaftwise.rotor.orders import Orders
from shaftwise.rotor.paths import CenterlineReference
from shaftwise.rotor.resonances import Resonance
from shaftwise.rotor.run_up import RunUp
from shaftwise.units import format_unit, get_amplitude_convention

MIN_ROUND_AXIS_RATIO, MAX_FLAT_AXIS_RATIO = 0.8, 0.25
MIN_REPORTED_RESIDUAL = 0.15
# Noise alone gives a major axis of up to this many standard errors.
MIN_MAJOR_STANDARD_ERRORS = 5.0
REFERENCE_NAMES: dict[CenterlineReference, str] = {
    "slow roll": "its position at slow roll",
    "slowest": "its position at the lowest speed",
    "zero": "where the probes would read zero",
}
ORIGIN_NAMES: dict[AngleOrigin, str] = {
    "keyphasor": "the keyphasor mark",
    "tdc": "top dead centre",
    "arbitrary": "an arbitrary start",
}
INSTABILITY_NAMES = {
    "oil_whirl": "oil whirl",
    "oil_whip": "oil whip",
    "subsynchronous": "subsynchronous vibration",
}


def describe_viewpoint(orbit: Orbit) -> str:
    """Describe the probe angles and the direction of rotation."""
    probes = " and ".join(
        f"{name} is at {angle_deg:g}° ({_format_angle_from_top(angle_deg)})"
        for name, angle_deg in zip(orbit.probes, orbit.probe_angles, strict=True)
    )
    direction = "anticlockwise" if orbit.rotation == "ccw" else "clockwise"
    text = (
        f"Seen from the driver, with angles anticlockwise from the right: {probes}. "
        f"The shaft turns {direction}."
    )
    return f"{text} Slow-roll runout is subtracted." if orbit.is_compensated else text


def summarize_orbit(orbit: Orbit) -> str:
    """Describe an orbit's largest components, after its instability if it has one."""
    largest, *others = sorted(orbit.holospectrum(), key=lambda ellipse: -ellipse.major)
    if largest.major < MIN_MAJOR_STANDARD_ERRORS * largest.standard_error:
        return "No component is above the noise. Check the channels and the speed."
    amplitude = _format_quantity(2 * largest.major, orbit.unit, "peak-to-peak")
    secondary = [
        f"{ellipse.name} at {ellipse.major / largest.major:.0%} ({_describe_shape(ellipse)})"
        for ellipse in others[:3]
        if ellipse.major > 0.1 * largest.major
    ]
    sentences = [
        f"The largest component is {largest.name}, {amplitude} ({_describe_shape(largest)}).",
        f"Then: {'; '.join(secondary)}." if secondary else "No other line reaches a tenth of it.",
    ]
    if (residual := orbit.residual_fraction) > MIN_REPORTED_RESIDUAL:
        sentences.append(f"Noise or a broad band contains {residual:.0%} of the power.")
    if orbit.instability:
        sentences.insert(0, summarize_instability(orbit.instability, orbit.unit))
    return " ".join(sentences)


def summarize_centerline(orbit: Orbit) -> str:
    """Describe the shaft's mean position at the highest speed."""
    centerline = orbit.centerline
    # Either coordinate may be near zero, so the precision follows the size of the orbit.
    decimals = 2 - math.floor(math.log10(orbit.raw.max_radius))
    right, up = (round(value, decimals) for value in centerline.position)
    text = (
        f"At {centerline.rpm.max():.0f} rpm the shaft's centre is "
        f"{_format_quantity(abs(up), orbit.unit)} {'above' if up >= 0 else 'below'} and "
        f"{_format_quantity(abs(right), orbit.unit)} {'right' if right >= 0 else 'left'} of "
        f"{REFERENCE_NAMES[centerline.reference]}."
    )
    if centerline.eccentricity is None:
        return text
    return (
        f"{text} If that is the bottom of the bearing, the eccentricity ratio is "
        f"{centerline.eccentricity:.2f}, and the attitude angle is "
        f"{centerline.attitude_deg:.0f}°, from straight down in the direction of rotation."
    )


def summarize_orders(result: Orders, run_up: RunUp | None = None) -> str:
    """Describe the speed, and the first channel's largest line or, in a run-up, overall level."""
    speed, channel = f"The speed is {result.speed.words}.", result.recording.channels[0]
    if run_up and result.speed.is_transient:
        overall, unit = run_up.overall[0], run_up.units[0]
        level = _format_quantity(overall.max(), unit, get_amplitude_convention(unit).name)
        return (
            f"{speed} Channel {channel}'s overall level is highest at "
            f"{run_up.rpm[overall.argmax()]:.0f} rpm: {level}."
        )
    line = max(result.list_lines(0), key=lambda row: row["amplitude"], default=None)
    if line is None:
        return f"{speed} Channel {channel} has no line above the noise."
    amplitude = _format_quantity(line["amplitude"], line["unit"], line["measure"])
    if result.speed.is_transient:
        amplitude += ", averaged over the run"
    return (
        f"{speed} Channel {channel}'s largest line is {format_order(line['order'])}, {amplitude}."
    )


def summarize_run_up(run_up: RunUp, channel: str | None = None) -> list[str]:
    """Describe the instabilities, resonances and fixed tones of one channel or of all."""
    units = dict(zip(run_up.channels, run_up.units, strict=True))
    channels = run_up.channels if channel is None else (channel,)
    instabilities = [
        summarize_instability(instability, units[instability.channel])
        for instability in sorted(run_up.instabilities, key=lambda item: -item.peak)
        if instability.channel in channels
    ]
    resonances = [
        _summarize_resonance(resonance, units[resonance.channel], run_up.has_phase_reference)
        for resonance in (*run_up.criticals, *run_up.resonances_2x)
        if resonance.channel in channels
    ]
    tones = [
        f"Channel {tone.channel}'s peak at {tone.rpm:.0f} rpm is a fixed tone near "
        f"{tone.rpm / 60:.3g} Hz, not a resonance."
        for tone in run_up.tones
        if tone.channel in channels
    ]
    return instabilities + resonances + tones


def summarize_instability(instability: Instability, unit: str | None) -> str:
    """Describe an instability's onset, kind and largest amplitude."""
    name, channel = INSTABILITY_NAMES[instability.kind], instability.channel
    if instability.onset_rpm is None:
        history = f"Channel {channel} shows {name} throughout"
    elif instability.lock_rpm is None:
        history = f"Channel {channel} shows {name} from {instability.onset_rpm:.0f} rpm"
    else:
        history = (
            f"Channel {channel} shows oil whirl from {instability.onset_rpm:.0f} rpm, which locks "
            f"into {name} near {instability.approximate_lock_rpm:.0f} rpm"
        )
    return (
        f"{history}. It reaches {_format_amplitude(instability.peak, unit)} at "
        f"{instability.rpm:.0f} rpm, at {instability.frequency_hz:.3g} Hz "
        f"({format_order(instability.order)})."
    )


def summarize_crank_angle(crank: CrankAngle, channel_index: int) -> str:
    """Describe the angle of one channel's highest RMS."""
    (low_hz, high_hz), rms = crank.band_hz, crank.rms[channel_index]
    return (
        f"From {low_hz:.0f} to {high_hz:.0f} Hz, channel {crank.channels[channel_index]} peaks "
        f"{crank.peak_angles_deg[channel_index]:.0f}° after {ORIGIN_NAMES[crank.origin]}, at "
        f"{rms.max() / np.sqrt(np.square(rms).mean()):.1f} times its overall RMS."
    )


def _summarize_resonance(resonance: Resonance, unit: str | None, has_phase: bool) -> str:
    if resonance.order == 1:
        kind = "a critical speed" if has_phase else "a peak of 1x"
    else:
        kind = f"a 2x resonance ({2 * resonance.rpm / 60:.3g} Hz)"
    return (
        f"Channel {resonance.channel} has {kind} at {resonance.rpm:.0f} rpm: "
        f"{_format_amplitude(resonance.peak, unit)}, with an amplification factor (AF) of "
        f"{resonance.amplification:.1f}."
    )


def _describe_shape(ellipse: Ellipse) -> str:
    axis_ratio = ellipse.minor / ellipse.major
    is_flat = axis_ratio < MAX_FLAT_AXIS_RATIO
    if ellipse.precession == "none":
        return "a straight line" if is_flat else "too small to show a direction"
    if axis_ratio > MIN_ROUND_AXIS_RATIO:
        return f"round, {ellipse.precession}"
    return f"{'flat' if is_flat else 'elliptical'}, {ellipse.precession}"


def _format_angle_from_top(angle_deg: float) -> str:
    leftward_deg = round((angle_deg + 90) % 360 - 180, 6)
    side = "L" if leftward_deg > 0 else "R"
    return {0.0: "top", -180.0: "bottom"}.get(leftward_deg) or f"{abs(leftward_deg):g}{side}"


def _format_amplitude(peak: float, unit: str | None) -> str:
    convention = get_amplitude_convention(unit)
    return _format_quantity(peak * convention.peak_factor, unit, convention.name)


def _format_quantity(value: float, unit: str | None, convention: str = "") -> str:
    number = f"{value:.0f}" if value >= 100 else f"{value:.3g}"
    return " ".join(filter(None, (number, format_unit(unit), convention)))
