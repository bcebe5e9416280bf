"""The normal level of one indicator as a function of speed, learned from its first values."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import median
from typing import NamedTuple

from shaftwise.monitoring.history.parameters import BASELINE_PARAMETERS as PARAMETERS

DB_PER_NEPER = 20 / math.log(10)
# The standard deviation of a normal variable over the median of |difference of two samples|.
DEVIATION_PER_MEDIAN_DIFFERENCE = 1.4826 / math.sqrt(2)


class Expectation(NamedTuple):
    """What a baseline expects at one speed, in decibels.

    Attributes:
        normal_db: The median level at the nearest learned speed.
        margin_db: The rise that scatter and harmless changes explain.
        speed_allowance_db: The further rise that the difference in speed could explain.
        sample_count: The number of samples behind `normal_db`.
    """

    normal_db: float
    margin_db: float
    speed_allowance_db: float
    sample_count: int

    @property
    def limit_db(self) -> float:
        """The level from which the indicator is abnormal."""
        return self.normal_db + self.margin_db + self.speed_allowance_db


@dataclass
class Baseline:
    """The learned samples of one indicator, oldest first.

    Attributes:
        log_speeds: The natural logarithm of each sample's speed, or None if that is unknown.
        levels_db: Each sample's level.
        differences_db: The absolute differences between successive samples at one speed. Unlike
            deviations from a mean, they are not inflated by run-in, a step or a growing fault.
    """

    log_speeds: list[float | None] = field(default_factory=list)
    levels_db: list[float] = field(default_factory=list)
    differences_db: list[float] = field(default_factory=list)

    def get_expectation(self, log_speed: float | None) -> Expectation | None:
        """Return the normal level and the limit at a speed, or None before the first sample."""
        if not self.levels_db:
            return None
        nearest_offset, indices, _ = _find_neighbors(tuple(self.log_speeds), log_speed)
        levels_db = [self.levels_db[index] for index in indices]
        normal_db = median(levels_db)
        if len(levels_db) >= PARAMETERS.min_run_in_count:
            normal_db = min(normal_db, median(levels_db[len(levels_db) // 2 :]))
        margin_db = self._compute_margin(len(levels_db))
        return Expectation(normal_db, margin_db, _compute_allowance(nearest_offset), len(levels_db))

    def learn_sample(self, log_speed: float | None, level_db: float) -> None:
        """Add a sample, unless the baseline is already complete at its speed."""
        same_speed_indices = _find_neighbors(tuple(self.log_speeds), log_speed)[2]
        if (
            len(self.levels_db) >= PARAMETERS.sample_count
            and len(same_speed_indices) >= PARAMETERS.samples_per_speed
        ):
            return
        if same_speed_indices:
            self.differences_db.append(
                round(abs(level_db - self.levels_db[same_speed_indices[-1]]), 2)
            )
        self.log_speeds.append(log_speed and round(log_speed, 3))
        self.levels_db.append(round(level_db, 2))

    def _compute_margin(self, sample_count: int) -> float:
        count = len(self.differences_db)
        deviation_db = DEVIATION_PER_MEDIAN_DIFFERENCE * median(self.differences_db or [0.0])
        prior_sum = PARAMETERS.prior_weight * PARAMETERS.prior_deviation_db**2
        variance = (prior_sum + count * deviation_db**2) / (PARAMETERS.prior_weight + count)
        margin_db = PARAMETERS.deviation_count * math.sqrt(variance * (1 + 1 / sample_count))
        return min(max(margin_db, PARAMETERS.min_margin_db), PARAMETERS.max_margin_db)


# The indicators of a point have mostly been learned at the same speeds.
@lru_cache(maxsize=16)
def _find_neighbors(
    log_speeds: tuple[float | None, ...], log_speed: float | None
) -> tuple[float, tuple[int, ...], tuple[int, ...]]:
    """Find the samples near a speed. An unknown speed matches any other.

    Returns:
        `log_speed` minus the nearest sample's, the indices of the samples at that sample's speed,
        and the indices of those at `log_speed`.
    """
    offsets = [
        0.0 if log_speed is None or other is None else log_speed - other for other in log_speeds
    ]
    nearest_offset = min(offsets, key=abs, default=0.0)

    def select_indices(center: float) -> tuple[int, ...]:
        tolerance = PARAMETERS.same_speed_fraction
        return tuple(
            index for index, offset in enumerate(offsets) if abs(offset - center) <= tolerance
        )

    return nearest_offset, select_indices(nearest_offset), select_indices(0.0)


def _compute_allowance(log_speed_offset: float) -> float:
    """Return how much higher a healthy machine's level can be at a speed that was not learned."""
    growth_db = PARAMETERS.max_speed_exponent * DB_PER_NEPER * max(log_speed_offset, 0.0)
    resonance_fraction = min((log_speed_offset / PARAMETERS.resonance_width_fraction) ** 2, 1.0)
    return growth_db + PARAMETERS.resonance_gain_db * resonance_fraction
