"""The quantities that are trended for each channel of a measurement."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from shaftwise.dsp.envelope import compute_envelope
from shaftwise.dsp.peaks import estimate_noise_floor
from shaftwise.dsp.spectrum import Spectrum, compute_amplitude_spectrum
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.integration import get_conversion_gain
from shaftwise.features.level_checks import LevelCheck, compute_level_checks
from shaftwise.features.levels import compute_channel_levels
from shaftwise.machine.bearing import DEFECT_LABELS
from shaftwise.monitoring.history.records import Indicator, IndicatorKind
from shaftwise.units import RMS, get_amplitude_convention, get_conversion_factor, get_quantity

BAND_EDGES_HZ = (10, 250, 500, 1000, 2000, 4000, 8000, 16_000)
# Above the rotor's and most gears' lines, where impacts excite the housing's resonances.
ENVELOPE_LOW_HZ = 2000.0
MIN_ENVELOPE_RATE_HZ = 2560.0
# Rolling elements slip, so their lines lie up to this fraction from the computed frequency.
LINE_TOLERANCE = 0.025
# Below this many bins from 0 Hz, a line cannot be separated from its neighbours.
MIN_LINE_BIN = 4
# Noise exceeds this multiple of its median amplitude in 1% of the bins.
LINE_DETECTION_CONTRAST = 2.5
SUBSYNCHRONOUS_ORDERS = (0.3, 0.8)
BASE_UNITS = {"acceleration": "g", "velocity": "mm/s", "displacement": "um"}

_ORDER_FAULTS = {1: "unbalance", 2: "misalignment", 3: None}
_FORCING_FAULTS = {
    "shaft": "unbalance",
    "gear_mesh": "gear_wear",
    "belt": "belt",
    "vane_pass": "vane_pass",
    "twice_line": "stator",
    "rotor_bar_pass": "rotor_bar",
}
_DEFECT_NAMES = {"outer_race": "bpfo", "inner_race": "bpfi", "ball": "bsf", "cage": "ftf"}


def compute_indicators(features: FeatureSet) -> dict[Indicator, float]:
    """Compute the value of each indicator, for every trusted channel."""
    values: dict[Indicator, float] = {}
    for channel in features.recording.channels if features.is_trusted else ():
        checks = [check for check in compute_level_checks(features) if check.channel == channel]
        for indicator, value in _ChannelIndicators(features, channel).iterate_all():
            if 0 < value < math.inf:
                is_level = indicator.kind in ("overall", "peak")
                values[_add_limits(indicator, value, checks) if is_level else indicator] = value
    return values


def get_base_unit(unit: str | None) -> tuple[str | None, float]:
    """Return the unit in which a channel is trended, and the factor that converts to it."""
    base_unit = BASE_UNITS.get(get_quantity(unit) or "")
    return (
        (base_unit, get_conversion_factor(unit, base_unit)) if unit and base_unit else (unit, 1.0)
    )


def get_channel_key(features: FeatureSet, channel: str) -> str:
    """Return a channel's name in the history: "" for a point's only one, whatever its file says."""
    return channel if len(features.units) > 1 else ""


@cached_feature
def compute_trend_envelope(features: FeatureSet, channel: str) -> tuple[float, Spectrum] | None:
    """Compute the envelope's RMS about its mean, and its spectrum, in the channel's own unit.

    The band depends only on the sampling rate, so that measurements are comparable.

    Returns:
        None for a sensor that does not respond to impacts.
    """
    if get_quantity(features.units[channel]) in ("displacement", "pressure", "force"):
        return None
    recording = features.steady_recording
    max_order = max(
        (order for item in features.machine.bearings for order in item.defect_orders.values()),
        default=0.0,
    )
    rate_hz = max(MIN_ENVELOPE_RATE_HZ, 4 * max_order * (features.shaft_hz or 0.0))
    point_count = max(round(min(rate_hz, recording.fs) * recording.duration_s), 16)
    envelope = compute_envelope(
        recording.samples[recording.channels.index(channel)],
        fs=recording.fs,
        band_hz=(_get_envelope_low_hz(features), recording.fs / 2),
        point_count=point_count,
    )
    spectrum = compute_amplitude_spectrum(
        envelope, fs=point_count / recording.duration_s, resolution_hz=features.spectrum.step
    )
    return float(envelope.std()), spectrum


def _get_envelope_low_hz(features: FeatureSet) -> float:
    return min(ENVELOPE_LOW_HZ, features.recording.fs / 4)


class _ChannelIndicators:
    """Measures the indicators of one channel."""

    def __init__(self, features: FeatureSet, channel: str) -> None:
        self.features, self.channel = features, channel
        self.unit, self.factor = get_base_unit(features.units[channel])
        self.spectrum = features.get_steady_spectrum(channel)
        self.nyquist_hz = features.recording.fs / 2
        # Broadband levels depend on the bandwidth, so each sampling rate has its own baseline.
        self.bandwidth_hz = float(f"{self.nyquist_hz:.2g}")

    def iterate_all(self) -> Iterator[tuple[Indicator, float]]:
        yield from self._iterate_levels()
        yield from self._iterate_bands()
        if self.features.shaft_hz:
            yield from self._iterate_lines(self.features.shaft_hz)
        if envelope := compute_trend_envelope(self.features, self.channel):
            yield from self._iterate_envelope_indicators(*envelope)

    def _create_indicator(
        self, name: str, kind: IndicatorKind, label: str, **fields: object
    ) -> Indicator:
        channel = get_channel_key(self.features, self.channel)
        return Indicator(name, channel, kind, label, **{"unit": self.unit, **fields})  # type: ignore[arg-type]

    def _iterate_levels(self) -> Iterator[tuple[Indicator, float]]:
        levels = compute_channel_levels(self.features, self.channel)
        yield (
            self._create_indicator("rms", "overall", "overall RMS", bandwidth_hz=self.bandwidth_hz),
            (levels.rms or 0.0) * self.factor,
        )
        yield (
            self._create_indicator("peak", "peak", "peak", bandwidth_hz=self.bandwidth_hz),
            (levels.peak or 0.0) * self.factor,
        )
        if velocity := levels.velocity_rms_mm_s:
            yield (
                self._create_indicator("velocity_rms", "overall", "velocity RMS", unit="mm/s"),
                velocity,
            )
        if displacement := levels.shaft_peak_to_peak_um:
            label = "displacement peak-to-peak"
            yield (
                self._create_indicator("displacement_peak_to_peak", "overall", label),
                displacement,
            )

    def _iterate_bands(self) -> Iterator[tuple[Indicator, float]]:
        for low_hz, high_hz in pairwise(BAND_EDGES_HZ):
            if high_hz <= self.nyquist_hz and high_hz - low_hz >= MIN_LINE_BIN * self.spectrum.step:
                label = f"RMS of {low_hz}–{high_hz} Hz"
                yield (
                    self._create_indicator(f"band_{low_hz}_{high_hz}_hz", "band", label),
                    self._measure_band(low_hz, high_hz),
                )

    def _iterate_lines(self, shaft_hz: float) -> Iterator[tuple[Indicator, float]]:
        if shaft_hz >= MIN_LINE_BIN * self.spectrum.step:
            for order, fault in _ORDER_FAULTS.items():
                yield from self._measure_line(f"{order}x", f"{order}x", order * shaft_hz, fault)
        low_hz, high_hz = (order * shaft_hz for order in SUBSYNCHRONOUS_ORDERS)
        if low_hz >= MIN_LINE_BIN * self.spectrum.step:
            label = "RMS of {:g}x–{:g}x".format(*SUBSYNCHRONOUS_ORDERS)
            yield (
                self._create_indicator("subsynchronous", "band", label),
                self._measure_band(low_hz, high_hz),
            )
        for source in self.features.machine.get_forcing_frequencies(60 * shaft_hz):
            is_1x = source.kind == "shaft" and math.isclose(source.order, 1)
            if source.kind in _FORCING_FAULTS and not is_1x:
                name = source.name if source.kind != "vane_pass" else source.component
                yield from self._measure_line(
                    name.replace(" ", "_"),
                    source.name,
                    source.hz,
                    _FORCING_FAULTS[source.kind],
                    component=source.component,
                    tolerance=source.tolerance,
                    is_integrated=source.kind not in ("gear_mesh", "rotor_bar_pass"),
                )

    def _measure_line(
        self,
        name: str,
        label: str,
        frequency_hz: float,
        fault: str | None,
        *,
        component: str = "rotor",
        tolerance: float = 0.0,
        is_integrated: bool = True,
    ) -> Iterator[tuple[Indicator, float]]:
        """Yield a line's amplitude by its unit's convention, as velocity if `is_integrated`."""
        step = self.spectrum.step
        half_width_hz = max((LINE_TOLERANCE + tolerance) * frequency_hz, 2 * step)
        if not MIN_LINE_BIN * step <= frequency_hz <= self.nyquist_hz - half_width_hz:
            return
        unit = self.unit
        rms = self._measure_band(frequency_hz - half_width_hz, frequency_hz + half_width_hz)
        gain = get_conversion_gain(unit, "mm/s", frequency_hz) if is_integrated else None
        if gain is not None:
            unit, rms = "mm/s", rms * float(gain)
        convention = get_amplitude_convention(unit)
        label = f"{label} {convention.name}"
        yield (
            self._create_indicator(
                name, "line", label, unit=unit, fault=fault, component=component
            ),
            rms / RMS.peak_factor * convention.peak_factor,
        )

    def _measure_band(self, low_hz: float, high_hz: float) -> float:
        step = self.spectrum.step
        bins = slice(math.ceil(low_hz / step), math.floor(high_hz / step) + 1)
        return float(Spectrum(self.spectrum.amplitudes[bins], step).compute_rms()) * self.factor

    def _iterate_envelope_indicators(
        self, envelope_rms: float, spectrum: Spectrum
    ) -> Iterator[tuple[Indicator, float]]:
        common = {"bandwidth_hz": self.bandwidth_hz}
        low_hz = _get_envelope_low_hz(self.features)
        yield (
            self._create_indicator(
                "high_frequency_rms", "impacts", f"RMS above {low_hz:g} Hz", **common
            ),
            self._measure_band(low_hz, self.nyquist_hz),
        )
        yield (
            self._create_indicator("envelope_rms", "impacts", "envelope RMS", **common),
            envelope_rms * self.factor,
        )
        if len(spectrum.amplitudes) <= MIN_LINE_BIN:
            return
        # An absent line is trended at the detection limit, which scatters far less than noise.
        detection_limits = LINE_DETECTION_CONTRAST * estimate_noise_floor(spectrum.amplitudes)
        amplitudes = np.maximum(spectrum.amplitudes, detection_limits) * self.factor
        yield (
            self._create_indicator(
                "envelope_line", "envelope_line", "largest envelope line", **common
            ),
            float(amplitudes[MIN_LINE_BIN:].max()),
        )
        name_counts: Counter[str] = Counter()
        for bearing in self.features.machine.bearings if self.features.shaft_hz else ():
            for defect, order in bearing.defect_orders.items():
                name = _DEFECT_NAMES[defect]
                name_counts[name] += 1
                center = order * (self.features.shaft_hz or 0.0) / spectrum.step
                half_width = max(LINE_TOLERANCE * center, 1.0)
                bins = np.arange(math.ceil(center - half_width), int(center + half_width) + 1)
                if center < MIN_LINE_BIN or bins[-1] >= len(spectrum.amplitudes):
                    continue
                # A damaged rolling element also modulates the envelope at the cage's rate.
                is_specific = defect != "cage" and LINE_TOLERANCE * center >= 1
                indicator = self._create_indicator(
                    name if name_counts[name] == 1 else f"{name}_{name_counts[name]}",
                    "envelope_line",
                    f"envelope line at {DEFECT_LABELS[defect]}",
                    fault=defect if is_specific else "bearing",
                    component=f"bearing {bearing.name}",
                    **common,
                )
                yield indicator, float(amplitudes[bins].max())


def _add_limits(indicator: Indicator, value: float, checks: list[LevelCheck]) -> Indicator:
    """Add the lowest absolute limits on an indicator, converted to its unit and convention."""
    checks = [check for check in checks if _get_checked_name(check, indicator) == indicator.name]
    limits = {
        name: min(
            float(f"{limit * value / check.value:.3g}")
            for check in checks
            if (limit := getattr(check, name))
        )
        for name in ("alert", "danger")
        if any(getattr(check, name) for check in checks)
    }
    return indicator._replace(**limits) if limits else indicator  # type: ignore[arg-type]


def _get_checked_name(check: LevelCheck, indicator: Indicator) -> str | None:
    """Return the name of the indicator that is proportional to a check's value, if any."""
    if not check.value:
        return None
    match get_quantity(check.unit):
        case "velocity":
            return "velocity_rms"
        case "displacement" if indicator.unit != "um":
            return None
        case "displacement" if check.convention != RMS:
            return "displacement_peak_to_peak"
    return "rms" if check.convention == RMS else "peak"
