"""Grouping of recordings into operating conditions by speed."""

import statistics
from collections.abc import Sequence

SAME_SPEED_RATIO = 1.06
"""The largest ratio of speeds within one condition. Slip and load change a speed by less."""
UNKNOWN_SPEED = "unknown speed"


def name_conditions_by_speed(rpms: Sequence[float | None]) -> list[str]:
    """Name each recording's condition after the median of the speeds that are close to its own.

    >>> name_conditions_by_speed([1797, 1772, 900, None, 1750])
    ['1772 rpm', '1772 rpm', '900 rpm', 'unknown speed', '1772 rpm']
    """
    names: dict[float | None, str] = {None: UNKNOWN_SPEED}
    for cluster in _cluster_speeds(sorted({rpm for rpm in rpms if rpm is not None})):
        median_rpm = statistics.median(cluster)
        names |= dict.fromkeys(cluster, f"{round(median_rpm, 0 if median_rpm >= 20 else 1):g} rpm")
    return [names[rpm] for rpm in rpms]


def _cluster_speeds(rpms: list[float]) -> list[list[float]]:
    """Split sorted speeds at their largest ratio until no cluster exceeds `SAME_SPEED_RATIO`."""
    if not rpms or rpms[-1] <= rpms[0] * SAME_SPEED_RATIO:
        return [rpms] if rpms else []
    split_index = max(
        range(1, len(rpms)),
        key=lambda index: (round(rpms[index] / rpms[index - 1], 3), -abs(index - len(rpms) / 2)),
    )
    return _cluster_speeds(rpms[:split_index]) + _cluster_speeds(rpms[split_index:])
