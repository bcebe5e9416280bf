"""The overall level of each point of a fleet run against time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from shaftwise.monitoring.ranking import InputResult, group_by_point
from shaftwise.status import Status
from shaftwise.units import get_conversion_factor, get_quantity


class LevelSample(NamedTuple):
    """One recording's level and limits, in the unit of its trend."""

    time: datetime
    level_rms: float
    status: Status
    summary: str
    alert_level: float | None
    danger_level: float | None


@dataclass(frozen=True)
class LevelTrend:
    """The samples of one point and one quantity, in time order and in the latest one's unit."""

    machine: str
    point: str
    unit: str | None
    samples: tuple[LevelSample, ...]


def compute_level_trends(results: Iterable[InputResult]) -> list[LevelTrend]:
    """Compute a trend for each quantity of each point that has at least two dated levels."""
    trends = []
    for (machine, point), history in sorted(group_by_point(results).items()):
        with_level = [result for result in history if result.outcome.level_rms is not None]
        by_quantity = defaultdict(list)
        for result in with_level if len(with_level) > 1 else ():
            by_quantity[get_quantity(result.outcome.unit) or result.outcome.unit].append(result)
        trends += [_create_trend(machine, point, group) for group in by_quantity.values()]
    return trends


def _create_trend(machine: str, point: str, results: Sequence[InputResult]) -> LevelTrend:
    unit = results[-1].outcome.unit
    samples = []
    for result in results:
        outcome = result.outcome
        factor = get_conversion_factor(outcome.unit, unit) if outcome.unit and unit else 1.0
        samples.append(
            LevelSample(
                result.entry.time or datetime.min,
                (outcome.level_rms or 0.0) * factor,
                outcome.status,
                outcome.summary,
                outcome.alert_level and outcome.alert_level * factor,
                outcome.danger_level and outcome.danger_level * factor,
            )
        )
    return LevelTrend(machine, point, unit, tuple(samples))
