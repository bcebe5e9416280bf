"""Limits on the level and the clipping of a signal, learned in training, for every method."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.classification.conditions import name_conditions_by_speed
from shaftwise.diagnostics import Diagnostic, Message
from shaftwise.features.parameters import QUALITY_THRESHOLDS


@dataclass(frozen=True)
class LevelParameters:
    """Ratios of a recording's RMS level to the levels in training."""

    max_healthy_ratio: float = 2.5
    """Derived: severity zones are a factor of 1.6 to 2 apart, so this is well into the next."""
    min_healthy_ratio: float = 0.05
    """Derived: to the lowest healthy level. No speed that a model accepts lowers it this far."""
    usual_range: tuple[float, float] = (0.25, 2.0)
    """Derived: to the lowest and highest of any class. Beyond it, general limits apply."""
    max_outlier_ratio: float = 4.0
    """Derived: between healthy training recordings; g in place of m/s^2 gives 9.8."""
    max_speed_exponent: float = 3.0
    """Derived: the velocity of an unbalance rises with this power of the speed."""


LEVEL_PARAMETERS = LevelParameters()
MAX_REFERENCE_COUNT = 64

SIGNAL_CLIPPED = Message(
    "signal_clipped",
    "{fraction:.1%} of the samples are clipped. Repeat the measurement with a larger input range.",
    "bad_data",
)
LEVEL_ABOVE_HEALTHY = Message(
    "level_above_healthy",
    "The level is {ratio:.1f} times the highest healthy level in training.",
    "uncertain",
)
LEVEL_BELOW_HEALTHY = Message(
    "level_below_healthy",
    "The level is 1/{inverse_ratio:.0f} of the healthy level in training, as with a wrong unit or "
    "a stopped machine.",
    "uncertain",
)


class SignalStatistics(NamedTuple):
    """Each channel's RMS about its mean in the model's unit, and the largest clipped fraction."""

    levels_rms: tuple[float, ...]
    clipped_fraction: float


class HealthyLevel(NamedTuple):
    """Each channel's highest RMS when healthy, at one speed."""

    rpm: float | None
    levels_rms: tuple[float, ...]


@dataclass(frozen=True)
class SignalLimits:
    """The limits that the training recordings set.

    Attributes:
        healthy_levels: In order of speed; empty without a healthy class.
        clipped_fraction: The median over the labelled recordings.
        level_range: Each channel's lowest and highest RMS in any class, if it was stored.
    """

    healthy_levels: tuple[HealthyLevel, ...]
    clipped_fraction: float
    level_range: tuple[tuple[float, ...], ...] | None = None

    @classmethod
    def from_training(
        cls,
        labeled: Sequence[SignalStatistics],
        healthy: Sequence[tuple[SignalStatistics, float | None]],
    ) -> SignalLimits:
        """Derive the limits from all labelled recordings, and the healthy ones with their speed."""
        ordered = sorted(healthy, key=lambda pair: pair[1] or 0)
        by_speed = defaultdict(list)
        for pair, name in zip(
            ordered, name_conditions_by_speed([rpm for _, rpm in ordered]), strict=True
        ):
            by_speed[name].append(pair)
        healthy_levels = tuple(
            HealthyLevel(pairs[0][1], tuple(np.max([s.levels_rms for s, _ in pairs], 0).tolist()))
            for pairs in by_speed.values()
        )
        levels = np.array([statistics.levels_rms for statistics in labeled])
        return cls(
            healthy_levels,
            float(np.median([statistics.clipped_fraction for statistics in labeled])),
            (tuple(levels.min(axis=0).tolist()), tuple(levels.max(axis=0).tolist())),
        )

    def check(
        self, statistics: SignalStatistics, *, rpm: float | None, is_healthy: bool
    ) -> Diagnostic | None:
        """Return why a verdict cannot be confident, given whether its class is the healthy one."""
        max_clipped = max(QUALITY_THRESHOLDS.max_clipped_fraction, 2 * self.clipped_fraction)
        if statistics.clipped_fraction > max_clipped:
            return SIGNAL_CLIPPED(fraction=statistics.clipped_fraction)
        if not self.healthy_levels:
            return None
        ratio = min(_compute_ratios(statistics.levels_rms, self._lowest_healthy_levels))
        if ratio < LEVEL_PARAMETERS.min_healthy_ratio and (
            is_healthy or self.is_unusual(statistics)
        ):
            return LEVEL_BELOW_HEALTHY(inverse_ratio=1 / ratio)
        if is_healthy:
            ratio = self.get_healthy_ratio(statistics, rpm)
            if ratio > LEVEL_PARAMETERS.max_healthy_ratio:
                return LEVEL_ABOVE_HEALTHY(ratio=ratio)
        return None

    def is_unusual(self, statistics: SignalStatistics, speed_ratio: float = 1.0) -> bool:
        """Return whether a level lies outside the range that training covers.

        Args:
            statistics: Those of a recording.
            speed_ratio: Its speed over the nearest in training, by which the range is widened.
        """
        if self.level_range:
            lowest, highest = self.level_range
        elif self.healthy_levels:
            lowest, highest = self._lowest_healthy_levels, self._interpolate_levels(None)
        else:
            return True
        min_ratio, max_ratio = LEVEL_PARAMETERS.usual_range
        return min(_compute_ratios(statistics.levels_rms, lowest)) < min_ratio * min(
            speed_ratio, 1
        ) or max(_compute_ratios(statistics.levels_rms, highest)) > max_ratio * max(speed_ratio, 1)

    def get_healthy_ratio(self, statistics: SignalStatistics, rpm: float | None) -> float:
        """Return the largest ratio of a channel's level to its healthy level at this speed."""
        return max(_compute_ratios(statistics.levels_rms, self._interpolate_levels(rpm)))

    @cached_property
    def _lowest_healthy_levels(self) -> tuple[float, ...]:
        return tuple(map(min, zip(*(row.levels_rms for row in self.healthy_levels), strict=True)))

    def _interpolate_levels(self, rpm: float | None) -> tuple[float, ...]:
        """Return the healthy levels at a speed, or the highest if any speed is unknown."""
        if len(self.healthy_levels) == 1:
            return self.healthy_levels[0].levels_rms
        channels = list(zip(*(row.levels_rms for row in self.healthy_levels), strict=True))
        log_rpms = [math.log(row.rpm) for row in self.healthy_levels if row.rpm]
        if rpm is None or len(log_rpms) < len(self.healthy_levels):
            return tuple(map(max, channels))
        return tuple(math.exp(np.interp(math.log(rpm), log_rpms, np.log(row))) for row in channels)


def find_level_outliers(
    levels_rms: FloatArray,
    rpms: Sequence[float | None],
    machines: Sequence[Hashable],
    conditions: Sequence[Hashable],
) -> dict[int, float]:
    """Find the healthy recordings whose level no difference in speed reconciles with the majority.

    A recording is compared with those of its machine and condition if there are three or more, and
    otherwise with all of its machine. Of two that disagree, the higher is the outlier, so that no
    limit is widened.

    Args:
        levels_rms: Shaped (recordings, channels).
        rpms: The speed of each recording.
        machines: Its machine.
        conditions: Its operating condition.

    Returns:
        The index of each outlier, and its level over that of the others.
    """
    members: dict[tuple[Hashable, ...], list[int]] = defaultdict(list)
    for index, (machine, condition) in enumerate(zip(machines, conditions, strict=True)):
        members[machine,].append(index)
        members[machine, condition].append(index)
    log_levels, log_rpms = np.log(levels_rms), np.log([rpm or np.nan for rpm in rpms])
    outliers: dict[int, float] = {}
    for key, indices in members.items():
        references = indices if len(indices) >= 3 else members[key[:1]]
        if len(key) == 1 or len(references) < 2:
            continue
        references = references[:: math.ceil(len(references) / MAX_REFERENCE_COUNT)]
        differences = log_levels[indices, np.newaxis] - log_levels[references]
        growth = np.nan_to_num(log_rpms[indices, np.newaxis] - log_rpms[references])
        growth = LEVEL_PARAMETERS.max_speed_exponent * growth[..., np.newaxis]
        residuals = differences - differences.clip(growth.clip(max=0), growth.clip(min=0))
        is_discordant = (abs(residuals) > math.log(LEVEL_PARAMETERS.max_outlier_ratio)).any(axis=2)
        for index, flags, row in zip(indices, is_discordant, differences, strict=True):
            if not flags.any():
                continue
            log_ratio = float(max(np.median(row[flags], axis=0), key=abs))
            # A tie counts against the higher level.
            if 2 * flags.sum() + (log_ratio > 0) > len(references):
                outliers[index] = math.exp(log_ratio)
    return outliers


def _compute_ratios(numerators: Sequence[float], denominators: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(numerators, denominators, strict=True)]
