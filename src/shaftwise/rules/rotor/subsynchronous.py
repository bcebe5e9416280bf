"""Classification of the vibration below 1x, which three rules share."""

import math
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.shaft import MIN_ORDER, ShaftVibration
from shaftwise.features.shaft_waveform import Component, ShaftWaveform, compute_shaft_waveform
from shaftwise.rotor.instability import Instability, detect_instability
from shaftwise.rules.rotor.patterns import format_amplitude
from shaftwise.rules.rotor.thresholds import THRESHOLDS

type Origin = Literal["film", "contact", "film_or_contact", "flow", "unknown"]

MAX_ORDER, MAX_BAND_ORDER = 0.9, 0.8
# With coarser bins, a line cannot be told from a band.
MAX_BIN_ORDERS = 1 / 15
MAX_DENOMINATOR = 4
# A single line has at least this fraction of the RMS below 1x.
MIN_LINE_FRACTION = 0.85
# Forward motion this round is an instability even if it is intermittent or has impacts.
MIN_CIRCULAR_ROUNDNESS = 0.6
# A belt or a slower shaft has a second harmonic with this fraction of its fundamental.
MIN_BELT_HARMONIC_RATIO = 0.3
# Integrated twice, white noise falls with this exponent of frequency in power.
MAX_FLOOR_SLOPE = 4.0

SUBSYNCHRONOUS_LINE = Message(
    "subsynchronous_line",
    "A line at {order:.3f}x ({hz:.4g} Hz) is {amplitude}, and has {fraction:.0%} of the power.",
)
SUBHARMONIC_LINE = Message(
    "subharmonic_line",
    "A line at exactly {ratio}x ({hz:.4g} Hz) is {amplitude}, and has {fraction:.0%} of the power.",
)
ELLIPSE_SHAPE = Message(
    "ellipse_shape", "Its orbit is {shape}, with a minor axis of {roundness:.0%} of the major."
)
BROAD_BAND = Message(
    "broad_band", "A broad band around {order:.2f}x has {ratio:.0%} of the RMS of 1x."
)


class Subsynchronous(NamedTuple):
    """The significant vibration below 1x.

    Attributes:
        origin: The mechanism that its frequency, shape and steadiness indicate: an unstable fluid
            "film", "contact" with a stator or a seat, either of those, unsteady "flow", or
            "unknown".
        order: The order of its largest line, or the centroid of its band.
        ratio: Its RMS divided by that of 1x.
        threshold: The ratio from which it is significant.
        component: Its ellipse and steadiness.
        details: The evidence.
        instability: Its history, if the speed changes.
    """

    origin: Origin
    order: float
    ratio: float
    threshold: float
    component: Component
    details: tuple[Diagnostic, ...]
    instability: Instability | None = None


@cached_feature
def classify_subsynchronous(
    features: FeatureSet, vibration: ShaftVibration
) -> Subsynchronous | None:
    """Classify the vibration below 1x, or return None if it is insignificant."""
    spectrum, min_rms = vibration.spectrum, THRESHOLDS.min_subsynchronous_ratio * vibration.rms_1x
    max_order = min(MAX_ORDER, 1 - vibration.lobe_width - spectrum.step / 2)
    rms = float(spectrum.compute_rms(vibration.min_order, max_order))
    if vibration.sensor == "probe":
        min_rms = max(min_rms, THRESHOLDS.max_high_runout_um)
    if rms < min_rms:
        return None
    waveform = compute_shaft_waveform(features, vibration)
    if features.speed.is_transient and (result := _classify_transient(features, waveform)):
        return result
    orders, amplitudes, _ = vibration.lines
    candidates = np.flatnonzero((orders >= vibration.min_order) & (orders <= max_order))
    if len(candidates):
        order, amplitude = float(orders[candidates[0]]), float(amplitudes[candidates[0]])
        is_isolated = amplitude / math.sqrt(2) >= MIN_LINE_FRACTION * rms
        component = waveform.measure_component(order)
        if _is_line(vibration, order, amplitude, component, is_isolated):
            if amplitude / math.sqrt(2) < min_rms:
                return None
            origin = _identify_origin(features, waveform, order, component)
            return _describe_line(vibration, origin, order, amplitude, component)
    return _classify_band(waveform)


def find_subharmonic(vibration: ShaftVibration, order: float) -> Fraction | None:
    """Return the simple fraction of the speed that a line is locked to, if there is one."""
    fraction = Fraction(order).limit_denominator(MAX_DENOMINATOR)
    return fraction if vibration.is_locked(order, float(fraction)) else None


def has_impacts(waveform: ShaftWaveform) -> bool:
    """Test whether the shaft's acceleration has one-sided peaks."""
    vibration = waveform.vibration
    if vibration.is_casing:
        return False
    # A scratch is one-sided too, and dominates the acceleration if there is little else above 1x.
    high_rms = vibration.spectrum.compute_rms(1 + vibration.lobe_width)
    if vibration.sensor == "probe" and math.sqrt(2) * high_rms < THRESHOLDS.max_high_runout_um:
        return False
    return abs(waveform.distortion.skewness) >= THRESHOLDS.min_impact_skewness


def is_vertical(waveform: ShaftWaveform) -> bool:
    """Test whether all motion other than 1x is vertical, as that of a lifting pedestal is."""
    _, roundness, tilt_deg = waveform.distortion
    if roundness is None or tilt_deg is None:
        return False
    return (
        roundness <= THRESHOLDS.max_flat_roundness and tilt_deg <= THRESHOLDS.max_vertical_tilt_deg
    )


def _is_line(
    vibration: ShaftVibration,
    order: float,
    amplitude: float,
    component: Component,
    is_isolated: bool,
) -> bool:
    """Test whether a peak is periodic motion, and not the highest point of a random band."""
    is_prominent = vibration.is_prominent(order, amplitude)
    if component.is_forward and (component.roundness or 0) >= MIN_CIRCULAR_ROUNDNESS:
        return True
    if vibration.spectrum.step > MAX_BIN_ORDERS:
        return is_prominent and find_subharmonic(vibration, order) is not None
    is_steady = component.variation <= THRESHOLDS.max_line_variation[len(vibration.channels) - 1]
    if vibration.is_casing:
        return is_prominent and is_steady
    if is_steady:
        return is_prominent or is_isolated
    # One probe cannot show that an intermittent whirl is round.
    return is_prominent and is_isolated and len(vibration.channels) == 1


def _identify_origin(
    features: FeatureSet, waveform: ShaftWaveform, order: float, component: Component
) -> Origin:
    vibration, roundness = waveform.vibration, component.roundness
    subharmonic = find_subharmonic(vibration, order)
    film_or_unknown: Origin = "film" if order <= THRESHOLDS.whirl_orders[1] else "unknown"
    if vibration.is_casing:
        if subharmonic in (Fraction(1, 2), Fraction(1, 3)):
            return "contact"
        is_film = _is_film_on_casing(features, vibration, order)
        return film_or_unknown if is_film else "unknown"
    if roundness is None:
        if has_impacts(waveform):
            return "contact"
        if subharmonic:
            return "film_or_contact" if film_or_unknown == "film" else "contact"
        return film_or_unknown
    if roundness < THRESHOLDS.min_whirl_roundness:
        is_contact = subharmonic or has_impacts(waveform) or is_vertical(waveform)
        return "contact" if is_contact else "unknown"
    if component.is_forward is False:
        return "contact"
    if roundness >= MIN_CIRCULAR_ROUNDNESS:
        return film_or_unknown
    if has_impacts(waveform):
        return "contact"
    return "film_or_contact" if subharmonic and film_or_unknown == "film" else film_or_unknown


def _is_film_on_casing(features: FeatureSet, vibration: ShaftVibration, order: float) -> bool:
    """Test whether a casing's line can be attributed to its bearings, and not to a drive."""
    machine = features.machine
    if machine.bearing_type == "fluid_film":
        return True
    min_harmonic = MIN_BELT_HARMONIC_RATIO * math.sqrt(2) * vibration.compute_line_rms(order)
    has_harmonic = vibration.get_locked_amplitude(2 * order) >= min_harmonic
    is_whirl_order = THRESHOLDS.whip_orders[0] <= order < 0.49
    return is_whirl_order and not has_harmonic and machine.machine_kind != "gearbox"


def _describe_line(
    vibration: ShaftVibration, origin: Origin, order: float, amplitude: float, component: Component
) -> Subsynchronous:
    rms = amplitude / math.sqrt(2)
    values = {
        "hz": order * vibration.shaft_hz,
        "amplitude": format_amplitude(vibration, amplitude),
        "fraction": min(rms / vibration.rms, 1) ** 2,
    }
    if subharmonic := find_subharmonic(vibration, order):
        details = [SUBHARMONIC_LINE(channel=None, ratio=str(subharmonic), **values)]
    else:
        details = [SUBSYNCHRONOUS_LINE(channel=None, order=order, **values)]
    if component.roundness is not None:
        shape = {True: "forward", False: "backward", None: "elliptical"}[component.is_forward]
        if component.roundness < THRESHOLDS.min_whirl_roundness:
            shape = "flat"
        details.append(ELLIPSE_SHAPE(shape=shape, roundness=component.roundness))
    ratio, threshold = rms / vibration.rms_1x, THRESHOLDS.min_subsynchronous_ratio
    return Subsynchronous(origin, order, ratio, threshold, component, tuple(details))


def _classify_transient(features: FeatureSet, waveform: ShaftWaveform) -> Subsynchronous | None:
    """Track a line through a change of speed, in which whip has no constant order."""
    vibration = waveform.vibration
    index = int(waveform.revolutions.var(axis=(1, 2)).argmax())
    instability = detect_instability(
        vibration.channels[index], waveform.revolutions[index], waveform.motion
    )
    if instability is None:
        return None
    order = instability.order
    amplitude = instability.peak * float(vibration.compute_gains(np.array([order]))[index, 0])
    component = waveform.measure_component(order)
    origin = _identify_origin(features, waveform, order, component)
    if origin == "film_or_contact" and instability.kind == "oil_whip":
        origin = "film"
    result = _describe_line(vibration, origin, order, amplitude, component)
    ratio = max(result.ratio, result.threshold)
    return result._replace(ratio=ratio, details=result.details[1:], instability=instability)


def _classify_band(waveform: ShaftWaveform) -> Subsynchronous | None:
    """Describe a broad band, unless it is drift, sensor noise or a casing's resonance."""
    vibration = waveform.vibration
    spectrum = vibration.spectrum
    orders, power = spectrum.frequencies, np.square(spectrum.amplitudes)
    in_band = (orders >= vibration.min_order) & (orders <= MAX_BAND_ORDER)
    ratio = float(spectrum.compute_rms(vibration.min_order, MAX_BAND_ORDER)) / vibration.rms_1x
    drift_power = power[1 : max(round(MIN_ORDER / spectrum.step), 2)].mean()
    if ratio < THRESHOLDS.min_band_ratio or not _exceeds_floor(vibration, power, in_band):
        return None
    if drift_power > THRESHOLDS.max_drift_ratio * power[in_band].max() / 3:
        return None
    if vibration.is_casing and not _is_casing_band(waveform, orders[in_band], power[in_band]):
        return None
    order = float(np.average(orders[in_band], weights=power[in_band]))
    origin: Origin = "contact" if has_impacts(waveform) else "flow"
    if spectrum.step > MAX_BIN_ORDERS and origin == "flow":
        origin = "unknown"
    component, details = waveform.measure_component(order), (BROAD_BAND(order=order, ratio=ratio),)
    return Subsynchronous(origin, order, ratio, THRESHOLDS.min_band_ratio, component, details)


def _exceeds_floor(vibration: ShaftVibration, power: FloatArray, in_band: BoolArray) -> bool:
    """Test whether a third of the band's bins exceed the floor between the harmonics."""
    orders = vibration.spectrum.frequencies
    if orders[-1] < 3.5:
        floor = np.full(np.count_nonzero(in_band), np.median(power[orders > 1]))
    else:
        near, far = (np.median(power[abs(orders / center - 1) < 0.3]) for center in (1.75, 3.5))
        if vibration.sensor == "probe":
            near = far
        # An integrated signal's floor rises towards low orders, and is extrapolated there.
        slope = np.clip(np.log2(near / far), 0, MAX_FLOOR_SLOPE) if near and far else 0
        floor = near * (1.75 / orders[in_band]) ** slope
    contrasts = power[in_band] / np.maximum(floor, np.finfo(float).tiny)
    return bool(np.quantile(contrasts, 0.67) >= THRESHOLDS.min_band_contrast**2)


def _is_casing_band(waveform: ShaftWaveform, orders: FloatArray, power: FloatArray) -> bool:
    low, center, high = np.interp([0.25, 0.5, 0.75], power.cumsum() / power.sum(), orders)
    is_wide = bool((high - low) / center >= THRESHOLDS.min_casing_band_width)
    return is_wide and waveform.measure_component(1).variation >= THRESHOLDS.min_casing_1x_variation
