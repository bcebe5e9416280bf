"""Overall levels against the user's limits and the standards' zones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from shaftwise.diagnostics import Diagnostic
from shaftwise.features.changes import get_comparable_channels
from shaftwise.features.feature_set import FeatureSet, cached_feature
from shaftwise.features.integration import count_integrations, get_conversion_gain
from shaftwise.features.levels import (
    Levels,
    compute_band_rms,
    compute_channel_levels,
    find_line_outside_band,
)
from shaftwise.features.parameters import CHANGE_THRESHOLDS
from shaftwise.machine.description import Machine
from shaftwise.machine.limits import Limit
from shaftwise.machine.zones import Measure, ZoneTable, get_casing_band_hz, select_zone_table
from shaftwise.results import Row
from shaftwise.status import DANGER_SEVERITY
from shaftwise.units import (
    PEAK,
    RMS,
    AmplitudeConvention,
    get_conversion_factor,
    get_quantity,
)

# The C/D boundary over the B/C boundary in ISO 20816-3. It scales the severity of an alert limit.
DANGER_TO_ALERT_RATIO = 1.6
MAX_ALERT_SEVERITY = 0.99 * DANGER_SEVERITY


@dataclass(frozen=True)
class LevelCheck:
    """One level of one channel, and the limits that it is compared with.

    Attributes:
        channel: The channel's name.
        source: "user" for `alert` and `danger`, "standard" for a table that gives zones, and
            "general" for a limit that stands in for one.
        name: The name of the limit or its table.
        value: The measured level, in `unit` and by `convention`.
        alert: The level from which the machine needs attention.
        danger: The level from which it is in danger.
        zone: The severity zone, A to D.
        diagnostic: What the table assumes, or why it gives no zone.
        frequency_hz: The frequency, if the level is that of one line outside the band.
    """

    channel: str
    source: Literal["user", "standard", "general"]
    name: str
    value: float
    unit: str | None
    convention: AmplitudeConvention
    alert: float | None = None
    danger: float | None = None
    zone: str | None = None
    diagnostic: Diagnostic | None = None
    frequency_hz: float | None = None

    @property
    def threshold(self) -> float:
        """The lower of `alert` and `danger`."""
        return min(limit for limit in (self.alert, self.danger) if limit)

    @property
    def danger_level(self) -> float:
        """`danger`, or the level that corresponds to it if only `alert` is set."""
        return self.danger or DANGER_TO_ALERT_RATIO * self.threshold

    @property
    def is_exceeded(self) -> bool:
        """Whether the level has reached a limit."""
        return self.value >= self.threshold

    @property
    def severity(self) -> float:
        """The level over `danger_level`. An alert limit alone never gives 1 or more."""
        if self.danger is None:
            return MAX_ALERT_SEVERITY * self.value / (self.value + self.threshold)
        return self.value / self.danger

    def to_dict(self) -> Row:
        """Return the check as plain values."""
        values = {name: value for name, value in vars(self).items() if name != "diagnostic"}
        return values | {"convention": self.convention.name, "severity": self.severity}


@cached_feature
def compute_level_checks(features: FeatureSet) -> tuple[LevelCheck, ...]:
    """Compare every trusted channel with every limit that applies to it."""
    if not features.is_trusted:
        return ()
    checks: list[LevelCheck] = []
    for channel in features.recording.channels:
        levels = compute_channel_levels(features, channel)
        checks += [*_check_zone_tables(features, levels), *_check_user_limits(features, levels)]
        checks += _check_lines_outside_band(features, levels)
    return tuple(checks)


def get_alert_amplitude(features: FeatureSet, channel: str, frequency_hz: float) -> float | None:
    """Return the amplitude at which a sine reaches the lowest alert limit of a channel.

    Returns:
        A peak amplitude in the channel's own unit, or None if no limit applies.
    """
    return min(
        (
            check.threshold / _get_sine_level(features, check, frequency_hz)
            for check in compute_level_checks(features)
            if check.channel == channel
        ),
        default=None,
    )


def get_danger_amplitude(features: FeatureSet, channel: str, frequency_hz: float) -> float | None:
    """Return the same for the lowest danger limit. An alert limit never lowers it."""
    checks = [check for check in compute_level_checks(features) if check.channel == channel]
    return min(
        (
            check.danger_level / _get_sine_level(features, check, frequency_hz)
            for check in [check for check in checks if check.danger] or checks
        ),
        default=None,
    )


def select_limit_channels(features: FeatureSet, limit: Limit) -> list[str]:
    """Return the trusted channels that measure a limit's quantity, or can be integrated to it."""
    units = dict(zip(features.recording.channels, features.recording.units, strict=True))
    if limit.unit is None:
        recording_unit = units[features.vibration_channels[0]]
        return [channel for channel, unit in units.items() if unit == recording_unit]
    quantity = get_quantity(limit.unit)
    direct = [
        channel
        for channel, unit in units.items()
        if unit == limit.unit or (quantity and get_quantity(unit) == quantity)
    ]
    integrated = [
        channel for channel, unit in units.items() if count_integrations(unit, limit.unit) in (1, 2)
    ]
    # Beside proximity probes, a displacement limit is for the shaft and not for the casing.
    return direct if direct and quantity == "displacement" else direct + integrated


def covers_standard_band(features: FeatureSet, levels: Levels) -> bool:
    """Return whether the measured band is the standard's, and includes 1x."""
    return levels.band_hz == get_casing_band_hz(features.rpm) or (
        levels.band_hz is not None
        and features.rpm is not None
        and _is_within(get_casing_band_hz(features.rpm), levels.band_hz)
        and _is_within((features.rpm / 60, features.rpm / 60), get_casing_band_hz(features.rpm))
    )


def _is_within(inner: tuple[float, float], outer: tuple[float, float]) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _check_zone_tables(features: FeatureSet, levels: Levels) -> Iterator[LevelCheck]:
    values: dict[Measure, float | None] = {
        "casing_velocity": levels.velocity_rms_mm_s,
        "casing_displacement": levels.displacement_rms_um,
        "shaft_displacement": levels.shaft_peak_to_peak_um,
    }
    for measure, value in values.items():
        if value is None or not (
            table := select_zone_table(features.machine, measure, features.rpm)
        ):
            continue
        if _is_replaced_by_baseline(features, levels.channel, table):
            continue
        is_comparable = measure == "shaft_displacement" or covers_standard_band(features, levels)
        yield LevelCheck(
            levels.channel,
            "standard" if table.gives_zone else "general",
            table.name,
            value,
            table.unit,
            table.convention,
            table.alert,
            table.danger,
            table.get_zone(value) if is_comparable else None,
            table.diagnostic,
        )


def _is_replaced_by_baseline(features: FeatureSet, channel: str, table: ZoneTable) -> bool:
    """Return whether a reciprocating machine's own inertia forces come near the general limit."""
    baseline = features.baseline if features.machine.is_reciprocating else None
    if baseline is None or channel not in get_comparable_channels(features):
        return False
    velocity = compute_channel_levels(baseline, channel).velocity_rms_mm_s or 0.0
    return CHANGE_THRESHOLDS.min_level_factor * velocity >= table.alert


def _check_lines_outside_band(features: FeatureSet, levels: Levels) -> Iterator[LevelCheck]:
    """Yield a check if one line outside the band reaches the highest limit of any machine."""
    table = select_zone_table(Machine(), "casing_velocity", None)
    if table is None or levels.velocity_rms_mm_s is None or features.machine.is_reciprocating:
        return
    if line := find_line_outside_band(features, levels.channel, min_velocity_mm_s=table.alert):
        yield LevelCheck(
            levels.channel,
            "general",
            "general limit, for a line outside the standard's band",
            line.velocity_rms_mm_s,
            table.unit,
            table.convention,
            table.alert,
            table.danger,
            frequency_hz=line.hz,
        )


def _check_user_limits(features: FeatureSet, levels: Levels) -> Iterator[LevelCheck]:
    machine = features.machine
    for name, limits in (("alert", machine.alert_limits), ("danger", machine.danger_limits)):
        for limit in limits:
            if levels.channel not in select_limit_channels(features, limit):
                continue
            if (value := _measure_for_limit(features, levels, limit)) is not None:
                yield LevelCheck(
                    levels.channel,
                    "user",
                    name,
                    value,
                    limit.unit or levels.unit,
                    limit.convention,
                    alert=limit.value if name == "alert" else None,
                    danger=limit.value if name == "danger" else None,
                )


def _measure_for_limit(features: FeatureSet, levels: Levels, limit: Limit) -> float | None:
    """Return a channel's level in the unit and by the convention of a limit."""
    is_integrated = bool(count_integrations(levels.unit, limit.unit))
    if limit.unit and (is_integrated or get_quantity(limit.unit) == "velocity"):
        # The trade's "derived peak": that of a sine with the band's RMS.
        rms = compute_band_rms(features, levels.channel, limit.unit)
        return rms and rms / RMS.peak_factor * limit.convention.peak_factor
    if limit.convention == RMS:
        value = levels.rms
    elif limit.convention == PEAK:
        value = levels.peak
    elif limit.unit and levels.shaft_peak_to_peak_um is not None:
        return levels.shaft_peak_to_peak_um * get_conversion_factor("um", limit.unit)
    else:
        value = levels.peak_to_peak
    if value is None or limit.unit is None or levels.unit is None:
        return value
    return value * get_conversion_factor(levels.unit, limit.unit)


def _get_sine_level(features: FeatureSet, check: LevelCheck, frequency_hz: float) -> float:
    """Return a check's value for a sine of unit peak amplitude in its channel's own unit."""
    unit, gain = features.units[check.channel], 1.0
    if unit and check.unit:
        gains = get_conversion_gain(unit, check.unit, frequency_hz)
        gain = get_conversion_factor(unit, check.unit) if gains is None else float(gains)
    return gain * check.convention.peak_factor
