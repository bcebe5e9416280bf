"""The alarm of one point: a state machine that sees measurements and events in time order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from shaftwise.monitoring.history.baseline import Baseline
from shaftwise.monitoring.history.evidence import (
    FINDING_KEY,
    LIMIT_KEY,
    Deviation,
    compute_deviations,
    compute_severity,
    convert_to_db,
    get_log_speed,
    has_only_faint_findings,
    is_idle,
    iterate_diagnoses,
    score_evidence,
    select_exceeded,
)
from shaftwise.monitoring.history.parameters import ALARM_PARAMETERS as PARAMETERS
from shaftwise.monitoring.history.parameters import BASELINE_PARAMETERS
from shaftwise.monitoring.history.records import ALARMS, Alarm, Event, Measurement
from shaftwise.status import ALARM_STATUSES, Status

INTERVAL_SAMPLE_COUNT = 7
# A fault's lines can pass for another speed, and noise alone may be a stopped machine.
PROVISIONAL_CAUTIONS = ("speed_contradicted", "featureless_noise")
_IDLE_CAUTION = (
    "The level is far below the baseline. If the machine is running, record a repair to start a "
    "new baseline."
)


class Assessment(NamedTuple):
    """A measurement, and its point's state directly after it.

    Attributes:
        measurement: The measurement.
        alarm: The point's alarm.
        fault: The alarm's fault, or None without an alarm.
        deviations: Each indicator against its baseline. Empty if the measurement is invalid.
    """

    measurement: Measurement
    alarm: Alarm
    fault: str | None
    deviations: Sequence[Deviation]


@dataclass
class PointCondition:
    """What the work list needs of a point. Times are in ISO format, so it is stored as JSON.

    Attributes:
        alarm: The current alarm.
        first_alarm: When the current alarm was raised.
        acknowledged: Whether it has been acknowledged since it last rose.
        fault: The alarm's fault; without an alarm, the latest valid measurement's, if any.
        component: The part that has `fault`.
        action: What to do about `fault`.
        fault_level: The value and unit of the indicator of `fault`, at its highest in this alarm.
        severity: The latest valid measurement's severity, from its findings or its baseline.
        evidence: The latest valid measurement's evidence; during an alarm, the latest there was.
        evidence_time: The time of the measurement that `evidence` is from.
        is_faint: Whether that evidence is only faint findings, which score nothing for an alarm.
        change: Its ratio to the previous valid measurement, in the indicator `change_of`.
        change_of: The title of that indicator.
        status: The latest measurement's status; "stopped" if it is far below the baseline.
        caution: Why that status is inconclusive.
        time: The latest measurement's time.
        valid_times: The times of the latest few valid measurements.
        interval_days: The planned time between measurements.
        is_repaired: Whether there is no valid measurement since the latest repair.
    """

    alarm: Alarm = "none"
    first_alarm: str | None = None
    acknowledged: bool = False
    fault: str | None = None
    component: str | None = None
    action: str | None = None
    fault_level: tuple[float, str | None] | None = None
    severity: float = 0.0
    evidence: str = ""
    evidence_time: str | None = None
    is_faint: bool = False
    change: float | None = None
    change_of: str | None = None
    status: Status | None = None
    caution: str = ""
    time: str | None = None
    valid_times: list[str] = field(default_factory=list)
    interval_days: float | None = None
    is_repaired: bool = False


@dataclass
class AlarmTracker:
    """The state of one point. An alarm depends only on what the tracker has already seen.

    Attributes:
        condition: The summary for the work list.
        baselines: The baseline of each indicator, by key.
        is_provisional: Whether every learned measurement had one of `PROVISIONAL_CAUTIONS`. The
            first that has none starts new baselines.
        healthy_count: The number of measurements that were learned with no evidence of a fault.
        recent_scores: The scores of the latest valid measurements, oldest first.
        triggers: The keys of the evidence that has supported the current alarm.
        trigger_cautions: The caution codes of the latest measurement with a finding. One with no
            further caution has run the same checks, so it can show that the finding is gone.
        votes: The decayed weight, component and action of each suggested fault.
        previous_values: The indicators of the latest valid measurement, by key.
        normal_count: The number of consecutive normal measurements during this alarm.
        recovery_count: The number of them that clears the alarm.
    """

    condition: PointCondition = field(default_factory=PointCondition)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    is_provisional: bool = True
    healthy_count: int = 0
    recent_scores: list[dict[Alarm, dict[str, int]]] = field(default_factory=list)
    triggers: list[str] = field(default_factory=list)
    trigger_cautions: list[str] = field(default_factory=list)
    votes: dict[str, tuple[float, str, str]] = field(default_factory=dict)
    previous_values: dict[str, float] = field(default_factory=dict)
    normal_count: int = 0
    recovery_count: int = PARAMETERS.recovery_count

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON-compatible values."""
        baselines = {key: vars(baseline) for key, baseline in self.baselines.items()}
        return vars(self) | {"condition": vars(self.condition), "baselines": baselines}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """Restore the state that `to_dict` returned."""
        baselines = {key: Baseline(**values) for key, values in fields["baselines"].items()}
        condition = PointCondition(**fields["condition"])
        return replace(cls(**fields), condition=condition, baselines=baselines)

    def replay(
        self, measurements: Iterable[Measurement], events: Iterable[Event]
    ) -> Iterator[Assessment]:
        """Apply measurements, which are in time order, and events. Yield each assessment."""
        pending_events = sorted(events, key=lambda event: event.time)
        for measurement in measurements:
            while pending_events and pending_events[0].time < measurement.time:
                self.apply_event(pending_events.pop(0))
            yield self.apply_measurement(measurement)
        for event in pending_events:
            self.apply_event(event)

    def apply_event(self, event: Event) -> None:
        """Acknowledge the alarm, or after a repair clear it and discard the baselines."""
        previous = self.condition
        if event.kind == "acknowledge":
            previous.acknowledged = previous.alarm != "none"
        elif event.kind == "repair":
            vars(self).update(vars(AlarmTracker()))
            self.condition = PointCondition(
                time=previous.time,
                valid_times=previous.valid_times,
                interval_days=previous.interval_days,
                is_repaired=True,
            )

    def apply_measurement(self, measurement: Measurement) -> Assessment:
        """Update the alarm and the baselines. An invalid measurement changes neither."""
        condition = self.condition
        condition.time, condition.status = measurement.time.isoformat(), measurement.status
        condition.interval_days = measurement.interval_days
        condition.caution = next(iter(measurement.cautions.values()), "")
        deviations: Sequence[Deviation] = ()
        if measurement.is_valid:
            if self.is_provisional and measurement.cautions.keys().isdisjoint(PROVISIONAL_CAUTIONS):
                self._discard_provisional_baselines()
            deviations = compute_deviations(measurement, self.baselines)
            if self._has_healthy_baseline and is_idle(measurement, deviations):
                condition.status, condition.caution = "stopped", _IDLE_CAUTION
            else:
                self._apply_valid_measurement(measurement, deviations)
        fault = condition.fault if condition.alarm != "none" else None
        return Assessment(measurement, condition.alarm, fault, deviations)

    @property
    def _has_healthy_baseline(self) -> bool:
        return self.healthy_count >= BASELINE_PARAMETERS.samples_per_speed

    def _discard_provisional_baselines(self) -> None:
        # Once they have shown a rise, new baselines would learn the fault.
        if not self.triggers and not any(scores["attention"] for scores in self.recent_scores):
            self.baselines, self.healthy_count = {}, 0
        self.is_provisional = False

    def _apply_valid_measurement(
        self, measurement: Measurement, deviations: Sequence[Deviation]
    ) -> None:
        exceeded = select_exceeded(deviations)
        scores = score_evidence(measurement, deviations, is_first=not self.previous_values)
        self.recent_scores = [*self.recent_scores, scores][-PARAMETERS.window_length :]
        self._raise_alarm(measurement)
        if measurement.status in ALARM_STATUSES:
            self.trigger_cautions = list(measurement.cautions)
        if self.condition.alarm != "none":
            self._check_recovery(measurement, deviations)
        self._name_fault(measurement, deviations)
        self._update_condition(measurement, deviations, exceeded)
        # A fault that has raised an indicator must not become normal at a new speed.
        has_risen = exceeded or set(self.triggers) - {LIMIT_KEY, FINDING_KEY}
        is_trusted = measurement.cautions.keys().isdisjoint(PROVISIONAL_CAUTIONS)
        if not has_risen and (is_trusted or self.is_provisional):
            self._learn_measurement(measurement)
            self.healthy_count += not (self.triggers or scores["attention"])
        self.previous_values = {item.key: value for item, value in measurement.indicators.items()}

    def _learn_measurement(self, measurement: Measurement) -> None:
        log_speed = get_log_speed(measurement)
        for indicator, value in measurement.indicators.items():
            baseline = self.baselines.setdefault(indicator.key, Baseline())
            baseline.learn_sample(log_speed, convert_to_db(value))

    def _raise_alarm(self, measurement: Measurement) -> None:
        condition = self.condition
        for alarm in ALARMS[1:]:
            totals: Counter[str] = Counter()
            for scores in self.recent_scores:
                totals.update(scores[alarm])
            confirmed = [
                key
                for key in self.recent_scores[-1][alarm]
                if totals[key] >= PARAMETERS.confirmation_score
            ]
            self.triggers = sorted({*self.triggers, *confirmed})
            if confirmed and ALARMS.index(alarm) > ALARMS.index(condition.alarm):
                condition.alarm, condition.acknowledged = alarm, False
                condition.first_alarm = condition.first_alarm or measurement.time.isoformat()

    def _check_recovery(self, measurement: Measurement, deviations: Sequence[Deviation]) -> None:
        is_normal = self._is_normal(measurement, deviations)
        if is_normal is not None:
            self.normal_count = self.normal_count + 1 if is_normal else 0
        condition = self.condition
        required_count = self.recovery_count
        if condition.acknowledged:
            required_count = PARAMETERS.acknowledged_recovery_count
        if self.normal_count >= required_count:
            if not self._has_healthy_baseline and set(self.triggers) <= {LIMIT_KEY, FINDING_KEY}:
                # The fault was present from the start, so the baselines describe it.
                self.baselines = {}
            condition.alarm, condition.first_alarm, condition.acknowledged = "none", None, False
            self.triggers, self.recent_scores, self.votes, self.normal_count = [], [], {}, 0
            self.recovery_count *= PARAMETERS.relapse_factor

    def _is_normal(self, measurement: Measurement, deviations: Sequence[Deviation]) -> bool | None:
        """Return whether the alarm's evidence is gone, or None if this measurement cannot tell."""
        triggered = [item for item in deviations if item.indicator.key in self.triggers]
        fraction = PARAMETERS.recovery_margin_fraction
        is_raised = any(
            item.excess_db > -(1 - fraction) * item.expectation.margin_db for item in triggered
        )
        is_near_limit = LIMIT_KEY in self.triggers and any(
            value >= PARAMETERS.recovery_limit_fraction * limit
            for indicator, value in measurement.indicators.items()
            if (limit := indicator.alert or indicator.danger)
        )
        if is_raised or is_near_limit or measurement.status in ALARM_STATUSES:
            return False
        # At a speed that was not learned, the allowance could hide the fault.
        comparable_count = sum(
            item.expectation.speed_allowance_db < fraction * item.expectation.margin_db
            for item in triggered
        )
        if measurement.cautions.keys() <= set(self.trigger_cautions):
            comparable_count += len({LIMIT_KEY, FINDING_KEY}.intersection(self.triggers))
        is_conclusive = measurement.status != "uncertain" and comparable_count == len(self.triggers)
        return True if is_conclusive else None

    def _name_fault(self, measurement: Measurement, deviations: Sequence[Deviation]) -> None:
        condition = self.condition
        diagnoses = list(iterate_diagnoses(measurement, deviations))
        if condition.alarm == "none" and not any(
            scores["attention"] for scores in self.recent_scores
        ):
            self.votes = {}
        if diagnoses:
            self.votes = {
                fault: (PARAMETERS.vote_decay * weight, component, action)
                for fault, (weight, component, action) in self.votes.items()
            }
        # The rules' diagnosis comes last, so that its component and action are kept.
        for diagnosis in reversed(diagnoses):
            weight = diagnosis.weight + self.votes.get(diagnosis.fault, (0.0,))[0]
            self.votes[diagnosis.fault] = (weight, diagnosis.component, diagnosis.action)
        fault = diagnoses[0].fault if diagnoses else None
        if condition.alarm != "none":
            fault = max(self.votes, key=lambda name: self.votes[name][0], default="high_vibration")
        if fault != condition.fault or condition.alarm == "none":
            condition.fault_level = None
        condition.fault = fault
        _, condition.component, condition.action = self.votes.get(fault or "", (0.0, None, None))
        for indicator, value in measurement.indicators.items():
            if fault and indicator.fault == fault and value > (condition.fault_level or (0,))[0]:
                condition.fault_level = (value, indicator.unit)

    def _update_condition(
        self,
        measurement: Measurement,
        deviations: Sequence[Deviation],
        exceeded: Sequence[Deviation],
    ) -> None:
        condition = self.condition
        condition.is_repaired = False
        times = [*condition.valid_times, measurement.time.isoformat()]
        condition.valid_times = times[-INTERVAL_SAMPLE_COUNT - 1 :]
        condition.severity = compute_severity(measurement, exceeded)
        evidence = [
            *(finding["evidence"] for finding in measurement.findings[:1]),
            *map(str, exceeded[:1]),
        ]
        if evidence or condition.alarm == "none":
            condition.evidence, condition.evidence_time = " ".join(evidence), times[-1]
        condition.is_faint = not exceeded and has_only_faint_findings(measurement)
        preferred_names = ("velocity_rms", "displacement_peak_to_peak", "rms")
        candidates = [*exceeded] + [
            item for name in preferred_names for item in deviations if item.indicator.name == name
        ]
        condition.change = condition.change_of = None
        for item in candidates:
            if previous_value := self.previous_values.get(item.indicator.key):
                condition.change = item.value / previous_value
                condition.change_of = item.indicator.title
                break
