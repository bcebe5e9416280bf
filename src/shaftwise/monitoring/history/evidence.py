"""The evidence in one measurement: deviations from the baseline, their scores, and the fault."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from shaftwise.monitoring.history.baseline import Baseline, Expectation
from shaftwise.monitoring.history.parameters import ALARM_PARAMETERS as PARAMETERS
from shaftwise.monitoring.history.parameters import BASELINE_PARAMETERS
from shaftwise.monitoring.history.records import Alarm, Indicator, Measurement
from shaftwise.status import ALARM_STATUSES
from shaftwise.units import MOTION_QUANTITIES, format_unit, get_quantity

SMALL_SCORE, LARGE_SCORE, GROSS_SCORE = 1, 2, PARAMETERS.confirmation_score
LIMIT_KEY, FINDING_KEY = "limit", "finding"
GENERIC_FAULTS = ("bearing", "high_vibration")
# A knock on the sensor raises every level, but unlike a defect's impacts it has no steady rate.
TRANSIENT_CAUTION = "impacts_irregular"
_TREND_ACTION = (
    "The level has risen above this point's baseline. Check the load and the sensor's mounting, "
    "compare the spectra, and measure more often."
)
_BEARING_ACTION = "Check the lubrication, measure more often, and plan to inspect the bearing."


class Deviation(NamedTuple):
    """One indicator's value against its baseline.

    Attributes:
        rise_db: The level above the normal one.
        excess_db: The level above the learned limit.
    """

    indicator: Indicator
    value: float
    expectation: Expectation
    rise_db: float
    excess_db: float

    def __str__(self) -> str:
        value = f"{self.value:.3g} {format_unit(self.indicator.unit)}".rstrip()
        factor = convert_from_db(self.rise_db)
        return f"The {self.indicator.title} is {value}, {factor:.1f} times its baseline."


class Diagnosis(NamedTuple):
    """The fault that one measurement suggests, and the weight of that suggestion."""

    fault: str
    component: str
    action: str
    weight: float


def convert_to_db(value: float) -> float:
    """Convert an amplitude to decibels relative to 1."""
    return 20 * math.log10(value)


def convert_from_db(level_db: float) -> float:
    """Convert decibels to an amplitude or a ratio of amplitudes."""
    return float(10 ** (level_db / 20))


def get_log_speed(measurement: Measurement) -> float | None:
    """Return the speed as a `Baseline` takes it."""
    return math.log(measurement.rpm) if measurement.rpm else None


def compute_deviations(
    measurement: Measurement, baselines: Mapping[str, Baseline]
) -> list[Deviation]:
    """Compare each indicator that has a baseline with it. The largest excess comes first."""
    log_speed = get_log_speed(measurement)
    deviations = []
    for indicator, value in measurement.indicators.items():
        baseline = baselines.get(indicator.key)
        if baseline and (expected := baseline.get_expectation(log_speed)):
            if indicator.kind == "line" and indicator.name != "1x":
                margin_db = expected.margin_db + PARAMETERS.load_allowance_db
                expected = expected._replace(margin_db=margin_db)
            level_db = convert_to_db(value)
            rise_db, excess_db = level_db - expected.normal_db, level_db - expected.limit_db
            deviations.append(Deviation(indicator, value, expected, rise_db, excess_db))
    return sorted(deviations, key=lambda deviation: -deviation.excess_db)


def select_exceeded(deviations: Sequence[Deviation]) -> list[Deviation]:
    """Select the deviations that have reached their learned limits."""
    return [deviation for deviation in deviations if deviation.excess_db >= 0]


def compute_severity(measurement: Measurement, exceeded: Sequence[Deviation]) -> float:
    """Compute the largest severity of the analysis and the deviations. From 1 it is danger."""
    danger_ratios = [
        convert_from_db(item.excess_db - PARAMETERS.danger_excess_db)
        for item in _select_danger_indicators(exceeded)
    ]
    ratios = [convert_from_db(item.excess_db) for item in exceeded]
    alert_severities = [ratio / (ratio + 1) for ratio in ratios]
    return max([measurement.severity, *danger_ratios, *alert_severities])


def is_idle(measurement: Measurement, deviations: Sequence[Deviation]) -> bool:
    """Return whether the level is so far below the baseline that the machine cannot be working.

    A baseline of one or two samples may itself be an outlier, so it cannot show this.
    """
    overall = [deviation for deviation in deviations if deviation.indicator.name == "rms"]
    return (
        measurement.status not in ALARM_STATUSES
        and bool(overall)
        and all(
            item.rise_db + item.expectation.speed_allowance_db < -PARAMETERS.idle_drop_db
            and item.expectation.speed_allowance_db < PARAMETERS.large_excess_db
            and item.expectation.sample_count >= BASELINE_PARAMETERS.samples_per_speed
            for item in overall
        )
    )


def has_only_faint_findings(measurement: Measurement) -> bool:
    """Return whether there are findings, all near their thresholds and far from severe."""
    return bool(measurement.findings) and all(
        finding["strength"] < PARAMETERS.faint_finding_strength
        and finding["severity"] < PARAMETERS.faint_finding_severity
        for finding in measurement.findings
    )


def score_evidence(
    measurement: Measurement, deviations: Sequence[Deviation], *, is_first: bool
) -> dict[Alarm, dict[str, int]]:
    """Score each source of evidence for attention and for danger.

    Args:
        measurement: A valid measurement.
        deviations: Its indicators against their baselines.
        is_first: Whether the point has no earlier valid measurement that could contradict it.

    Returns:
        For each alarm level, the score of each indicator's key, `LIMIT_KEY` and `FINDING_KEY`.
    """
    exceeded = select_exceeded(deviations)
    attention = {item.indicator.key: _score_deviation(item, deviations) for item in exceeded}
    danger = {
        item.indicator.key: GROSS_SCORE
        if item.excess_db >= PARAMETERS.gross_danger_excess_db and item.indicator.kind == "overall"
        else SMALL_SCORE
        for item in _select_danger_indicators(exceeded)
        if item.excess_db >= PARAMETERS.danger_excess_db
    }
    if TRANSIENT_CAUTION in measurement.cautions:
        attention, danger = (dict.fromkeys(keys, SMALL_SCORE) for keys in (attention, danger))
    if measurement.limit_reached != "none":
        attention[LIMIT_KEY] = GROSS_SCORE if is_first else LARGE_SCORE
    if measurement.limit_reached == "danger":
        danger[LIMIT_KEY] = GROSS_SCORE
    if measurement.status in ALARM_STATUSES:
        is_severe = measurement.status == "danger"
        # A rule and a baseline are independent, so each corroborates the other.
        if exceeded or is_severe:
            attention[FINDING_KEY] = LARGE_SCORE if _is_long_enough(measurement) else SMALL_SCORE
        elif _is_long_enough(measurement) and not has_only_faint_findings(measurement):
            attention[FINDING_KEY] = SMALL_SCORE
        if is_severe:
            danger[FINDING_KEY] = attention[FINDING_KEY]
    return {"attention": attention, "danger": danger}


def iterate_diagnoses(
    measurement: Measurement, deviations: Sequence[Deviation]
) -> Iterator[Diagnosis]:
    """Yield the fault that the rules name, and the one that the risen indicators suggest."""
    for finding in measurement.findings[:1]:
        weight = 0.3 if finding["fault"] in GENERIC_FAULTS else 2.0
        yield Diagnosis(finding["fault"], finding["component"], finding["action"], weight)
    if not (exceeded := select_exceeded(deviations)):
        return
    for item in exceeded:
        indicator = item.indicator
        if indicator.fault and _is_prominent(item, deviations):
            action = _BEARING_ACTION if indicator.kind == "envelope_line" else _TREND_ACTION
            weight = 0.2 if indicator.fault in GENERIC_FAULTS else 1.0
            yield Diagnosis(indicator.fault, indicator.component or "machine", action, weight)
            return
    yield Diagnosis("high_vibration", "machine", _TREND_ACTION, 0.1)


def _select_danger_indicators(exceeded: Sequence[Deviation]) -> list[Deviation]:
    """Select the indicators of damage that no standard has a danger limit for.

    Impacts are severe only once they have also raised an overall level.
    """
    if not any(item.indicator.kind == "overall" for item in exceeded):
        return []
    return [
        item
        for item in exceeded
        if item.indicator.kind == "impacts"
        or (
            item.indicator.kind == "overall"
            and get_quantity(item.indicator.unit) not in MOTION_QUANTITIES
        )
    ]


def _is_long_enough(measurement: Measurement) -> bool:
    revolution_count = measurement.duration_s * (measurement.rpm or math.inf) / 60
    return revolution_count >= PARAMETERS.min_finding_revolutions


def _is_prominent(line: Deviation, deviations: Sequence[Deviation]) -> bool:
    """Return whether a line has outgrown its background. A broadband rise lifts every line."""
    name = "envelope_rms" if line.indicator.kind == "envelope_line" else "high_frequency_rms"
    background_rises_db = (
        item.rise_db
        for item in deviations
        if (item.indicator.name, item.indicator.channel) == (name, line.indicator.channel)
    )
    return line.rise_db - next(background_rises_db, 0.0) >= PARAMETERS.line_prominence_db


def _score_deviation(deviation: Deviation, deviations: Sequence[Deviation]) -> int:
    indicator = deviation.indicator
    is_sustained = indicator.kind == "overall" or indicator.name == "1x"
    if is_sustained and deviation.excess_db >= PARAMETERS.gross_excess_db:
        return GROSS_SCORE
    # One knock on the sensor raises the peak, and the whole envelope spectrum, by any amount.
    may_be_knock = indicator.kind == "peak" or (
        indicator.kind == "envelope_line" and not _is_prominent(deviation, deviations)
    )
    is_large = deviation.excess_db >= PARAMETERS.large_excess_db and not may_be_knock
    return LARGE_SCORE if is_large else SMALL_SCORE
