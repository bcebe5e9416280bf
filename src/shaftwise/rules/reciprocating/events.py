"""Detection of knocks and leaks in a crank-angle pattern."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.features.crank_pattern import (
    HIGH_BAND,
    LOW_BAND,
    PARAMETERS,
    CrankPattern,
    dilate_levels,
    find_runs,
)
from shaftwise.features.cylinder_pressure import IndicatorDiagram
from shaftwise.results import Result, Row
from shaftwise.rules.reciprocating.parameters import THRESHOLDS

# An impact starts where its level first reaches this fraction of its peak.
ONSET_FRACTION = 0.6


class CrankEvent(NamedTuple):
    """An abnormal event in the cycle.

    Attributes:
        start_deg: The angle at which it starts.
        stop_deg: The angle at which a leak ends, or `start_deg` for a knock.
        level: Its RMS, in the channel's unit.
        value: `level` over its reference.
        threshold: The value from which it counts.
        is_confirmed: False if it merits only a caution.
    """

    kind: Literal["knock", "valve_leak"]
    start_deg: float
    stop_deg: float
    level: float
    value: float
    threshold: float
    is_confirmed: bool = True


@dataclass(frozen=True, eq=False)
class CrankDiagram(Result):
    """One channel's levels against crank angle, with its baseline, events and cylinder pressure.

    Attributes:
        baseline: The baseline's pattern, aligned with `pattern` and scaled to its speed.
    """

    pattern: CrankPattern
    baseline: CrankPattern | None
    events: tuple[CrankEvent, ...]
    indicator: IndicatorDiagram | None

    _plot_function: ClassVar[str] = "reciprocating.plot_crank_diagram"

    def rows(self) -> list[Row]:
        """Return the RMS in the low and the high band at each degree."""
        pattern = self.pattern
        return [
            {
                "channel": pattern.channel,
                "angle_deg": angle,
                "low_rms": low,
                "high_rms": high,
                "unit": pattern.unit,
            }
            for angle, (low, high) in enumerate(pattern.events.T.tolist())
        ]


def scale_to_speed(baseline: CrankPattern, rpm: float) -> CrankPattern:
    """Scale what rises above a baseline's floor in proportion to the speed, as impacts do."""
    floor, ratio = baseline.floor, rpm / baseline.rpm
    events, typical, sustained = (
        np.sqrt(np.minimum(levels, floor) ** 2 + ratio**2 * np.maximum(levels**2 - floor**2, 0))
        for levels in (baseline.events, baseline.typical, baseline.sustained)
    )
    return replace(baseline, events=events, typical=typical, sustained=sustained)


def find_knocks(pattern: CrankPattern, baseline: CrankPattern | None) -> list[CrankEvent]:
    """Find brief low-band impacts that the baseline lacks, or that outweigh the valve events."""
    low, high = pattern.events
    prominences = low / pattern.floor[LOW_BAND]
    if baseline is not None:
        reference = dilate_levels(baseline.events[LOW_BAND], THRESHOLDS.angle_tolerance_deg)
        values, threshold = (
            low / (reference * _get_gain(pattern, baseline)),
            THRESHOLDS.knock_growth,
        )
        is_suspect = (values >= threshold) & (prominences >= THRESHOLDS.min_knock_prominence)
        is_confirmed = is_suspect & (
            (values >= THRESHOLDS.clear_knock_growth) | (prominences >= THRESHOLDS.knock_prominence)
        )
    else:
        values, threshold = low / high.max(), THRESHOLDS.knock_valve_ratio
        is_confirmed = (values >= threshold) & (prominences >= THRESHOLDS.knock_prominence)
        is_suspect = is_confirmed | (
            (low >= THRESHOLDS.suspect_band_ratio * dilate_levels(high, round(pattern.window_deg)))
            & (
                prominences
                >= np.where(
                    values >= threshold,
                    THRESHOLDS.suspect_prominence,
                    THRESHOLDS.weak_knock_prominence,
                )
            )
        )
    max_width_deg = max(THRESHOLDS.max_knock_deg, 6 * pattern.rpm * THRESHOLDS.max_knock_s)
    knocks: dict[int, CrankEvent] = {}
    for run in find_runs(is_suspect):
        peak = int(run[low[run].argmax()])
        extent = _get_run_at(low >= ONSET_FRACTION * low[peak], peak)
        # The tail of a larger impact is no event of its own.
        if len(extent) > max_width_deg or low[extent].max() > low[peak] / ONSET_FRACTION:
            continue
        # Both the RMS window and the tolerance for jitter make the level rise before the impact.
        lead_deg = min(PARAMETERS.jitter_deg + pattern.window_deg / 2 - 1, len(extent) / 2)
        angle_deg = float((extent[0] + lead_deg) % len(low))
        knock = CrankEvent(
            "knock",
            angle_deg,
            angle_deg,
            float(low[peak]),
            float(values[run].max()),
            threshold,
            bool(is_confirmed[run].any()),
        )
        knocks.setdefault(int(extent[low[extent].argmax()]), knock)
    return sorted(knocks.values())


def find_leaks(
    pattern: CrankPattern, baseline: CrankPattern | None, knocks: Sequence[CrankEvent]
) -> Iterator[CrankEvent]:
    """Find sustained high-band noise that the baseline lacks, or that rises far above the floor."""
    if baseline is not None:
        reference = dilate_levels(baseline.sustained, THRESHOLDS.angle_tolerance_deg)
        reference = reference * _get_gain(pattern, baseline)
        threshold = suspect_ratio = THRESHOLDS.leak_growth
        min_confirmed_deg = THRESHOLDS.min_leak_deg
    else:
        reference, threshold = pattern.floor, THRESHOLDS.leak_prominence
        suspect_ratio = THRESHOLDS.suspect_leak_prominence
        min_confirmed_deg = THRESHOLDS.min_unreferenced_leak_deg
    ratios, high = pattern.sustained / reference, pattern.sustained[HIGH_BAND]
    is_raised = ratios[HIGH_BAND] >= suspect_ratio
    # Flow that the baseline has too hides the rise of a leak, but does not end it.
    for gap in find_runs(~is_raised) if is_raised.any() else ():
        edge_level = min(high[gap[0] - 1], high[(gap[-1] + 1) % len(high)])
        is_raised[gap] = high[gap].min() >= edge_level and len(gap) < len(high) / 2
    for run in find_runs(is_raised):
        low_ratio, high_ratio = np.median(ratios[:, run], axis=1).tolist()
        # A knock rings in the high band too, but raises the low band more.
        has_knock = any(round(knock.start_deg) in run for knock in knocks)
        is_high = high_ratio >= (1.0 if has_knock else THRESHOLDS.min_leak_band_ratio) * low_ratio
        if len(run) >= THRESHOLDS.min_leak_deg and high_ratio >= suspect_ratio and is_high:
            yield CrankEvent(
                "valve_leak",
                float(run[0]),
                float(run[-1]),
                level=float(np.median(high[run])),
                value=high_ratio,
                threshold=threshold,
                is_confirmed=high_ratio >= threshold and len(run) >= min_confirmed_deg,
            )


def measure_pattern_change(
    pattern: CrankPattern, baseline: CrankPattern, *, max_gain: float
) -> FloatArray:
    """Return the log ratio to the baseline that a shared gain and an angle error do not explain.

    Returns:
        An array shaped (2 bands, angles), positive where the level has risen.
    """
    tolerance = THRESHOLDS.angle_tolerance_deg
    gain = np.clip(np.median(pattern.typical / baseline.typical), 1 / max_gain, max_gain)
    levels, reference = pattern.typical, gain * baseline.typical
    rises = np.log(levels / dilate_levels(reference, tolerance)).clip(0)
    falls = np.log(reference / dilate_levels(levels, tolerance)).clip(0)
    return rises - falls


def _get_gain(pattern: CrankPattern, baseline: CrankPattern) -> float:
    """Return the rise that both bands' floors share, which no event at one angle causes."""
    return max(float((pattern.floor / baseline.floor).min()), 1.0)


def _get_run_at(is_set: BoolArray, angle: int) -> IntArray:
    return next(run for run in find_runs(is_set) if angle in run)
