"""The trend of one point: its indicators against time, with their limits, alarms and events."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shaftwise.monitoring.history.alarms import Assessment
from shaftwise.monitoring.history.evidence import convert_from_db, select_exceeded
from shaftwise.monitoring.history.records import CompactSpectrum, Event, Indicator
from shaftwise.results import Result, Row

MAX_WATERFALL_COUNT = 24
MAX_RISEN_INDICATOR_COUNT = 2
OVERALL_INDICATORS = ("velocity_rms", "displacement_peak_to_peak", "rms", "envelope_rms")


class TrendSample(NamedTuple):
    """One indicator of one measurement. `baseline` and `limit` are those learned before it."""

    assessment: Assessment
    indicator: Indicator
    value: float
    baseline: float | None
    limit: float | None


@dataclass(frozen=True, repr=False)
class Trend(Result):
    """The history of one measuring point.

    Attributes:
        machine: The machine's name.
        point: The point's name, which may be "".
        assessments: Each measurement with the alarm at its time, oldest first.
        events: The point's events, and those of its whole machine.
        spectra: The compact spectra of a selection of the measurements, by their index.
    """

    machine: str
    point: str
    assessments: Sequence[Assessment]
    events: Sequence[Event]
    spectra: Mapping[int, Sequence[CompactSpectrum]]

    _plot_function = "history.plot_trend"

    def __repr__(self) -> str:
        return f"<Trend: {self.machine} {self.point}, {len(self.assessments)} measurements>"

    def rows(self) -> list[Row]:
        """Return a row for each indicator of each measurement, with its baseline and limits."""
        return [
            {
                "machine": self.machine,
                "point": self.point or None,
                "time": assessment.measurement.time.isoformat(),
                "rpm": assessment.measurement.rpm,
                "alarm": assessment.alarm,
                "channel": sample.indicator.channel or None,
                "indicator": sample.indicator.name,
                "value": sample.value,
                "unit": sample.indicator.unit,
                "baseline": sample.baseline,
                "limit": sample.limit,
                "alert": sample.indicator.alert,
                "danger": sample.indicator.danger,
            }
            for assessment in self.assessments
            for sample in _list_samples(assessment)
        ]

    def get_series(self) -> dict[str, list[TrendSample]]:
        """Return the samples of each indicator, by its key."""
        series: dict[str, list[TrendSample]] = {}
        for assessment in self.assessments:
            for sample in _list_samples(assessment):
                series.setdefault(sample.indicator.key, []).append(sample)
        return series

    def select_main_indicators(self) -> list[Indicator]:
        """Select the indicators that exceeded their limits most, then the overall levels."""
        excess_db: Counter[str] = Counter()
        indicators: dict[str, Indicator] = {}
        for assessment in self.assessments:
            indicators |= {item.key: item for item in assessment.measurement.indicators}
            for deviation in select_exceeded(assessment.deviations):
                if deviation.indicator.name not in ("envelope_line", *OVERALL_INDICATORS):
                    excess_db[deviation.indicator.key] += deviation.excess_db  # type: ignore[assignment]
        risen = [indicators[key] for key, _ in excess_db.most_common(MAX_RISEN_INDICATOR_COUNT)]
        valid_indices = list_valid_indices(self.assessments)
        latest = self.assessments[valid_indices[-1]].measurement.indicators if valid_indices else {}
        overall = []
        for name in OVERALL_INDICATORS:
            if candidates := [indicator for indicator in latest if indicator.name == name]:
                overall.append(max(candidates, key=latest.__getitem__))
        return risen + overall


def list_valid_indices(assessments: Sequence[Assessment]) -> list[int]:
    """List the indices of the measurements that show a running machine."""
    return [
        index for index, assessment in enumerate(assessments) if assessment.measurement.is_valid
    ]


def find_first_alarm_index(assessments: Sequence[Assessment]) -> int | None:
    """Return the index of the measurement that raised the latest alarm, if there was one."""
    alarms = ["none", *(assessment.alarm for assessment in assessments)]
    onsets = [
        index
        for index in range(len(assessments))
        if alarms[index] == "none" and alarms[index + 1] != "none"
    ]
    return onsets[-1] if onsets else None


def select_spectrum_indices(assessments: Sequence[Assessment]) -> list[int]:
    """Select valid measurements for a waterfall: evenly spread, with the first alarm's."""
    valid = list_valid_indices(assessments)
    count = min(len(valid), MAX_WATERFALL_COUNT)
    indices = {valid[step * (len(valid) - 1) // max(count - 1, 1)] for step in range(count)}
    first_alarm_index = find_first_alarm_index(assessments)
    return sorted(indices if first_alarm_index is None else {*indices, first_alarm_index})


def _list_samples(assessment: Assessment) -> list[TrendSample]:
    expectations = {item.indicator: item.expectation for item in assessment.deviations}
    samples = []
    for indicator, value in assessment.measurement.indicators.items():
        baseline = limit = None
        if expectation := expectations.get(indicator):
            baseline = convert_from_db(expectation.normal_db)
            limit = convert_from_db(expectation.limit_db)
        samples.append(TrendSample(assessment, indicator, value, baseline, limit))
    return samples
