"""A weekly route over three machines, of which one develops a bearing defect.

The outer race at the drive end of pump P-101 starts to fail halfway through the route, and the
other end receives a part of its impacts. Fan F-201 is sound and runs at a different speed each
week. Pump P-102 is sound, and the last visits miss it.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from shaftwise.errors import UsageError
from shaftwise.recording import Recording
from shaftwise.simulate.bearing import VANES, bearing

START_TIME = datetime(2025, 1, 6, 9, 0)
VISIT_INTERVAL = timedelta(weeks=1)
MISSED_VISIT_COUNT = 3
# The defect's severity grows exponentially between these, over the second half of the route.
ONSET_SEVERITY, FINAL_SEVERITY = 0.01, 0.6
# Standard deviations, as fractions: of the speed, and of the level from remounting the sensor.
SPEED_SCATTER, LEVEL_SCATTER = 0.003, 0.08


class _Point(NamedTuple):
    machine: str
    point: str
    rpms: tuple[float, ...]
    defect_fraction: float = 0.0
    missed_visit_count: int = 0


_POINTS = (
    _Point("P-101", "DE", (1780,), defect_fraction=1.0),
    _Point("P-101", "NDE", (1780,), defect_fraction=0.15),
    _Point("F-201", "DE", (900, 1200, 1500, 2100, 2700)),
    _Point("P-102", "DE", (1480,), missed_visit_count=MISSED_VISIT_COUNT),
)


def dataset(
    *, seed: int = 0, count: int = 24, duration_s: float = 1.0
) -> Iterator[tuple[Recording, dict[str, Any]]]:
    """Yield the recordings of `count` weekly visits, each with its manifest row.

    Raises:
        UsageError: `count` is below 2.
    """
    if count < 2:
        raise UsageError(f"`count` must be at least 2 visits, got {count}.")
    rng = np.random.default_rng(seed)
    healthy_count = count // 2
    growth = np.geomspace(ONSET_SEVERITY, FINAL_SEVERITY, count - healthy_count)
    for visit, defect_severity in enumerate([0.0] * healthy_count + growth.tolist()):
        for index, point in enumerate(_POINTS):
            if visit >= count - point.missed_visit_count:
                continue
            severity = point.defect_fraction * defect_severity
            rpm = round(rng.choice(point.rpms) * rng.normal(1, SPEED_SCATTER))
            recording = bearing(
                "outer_race" if severity else "normal",
                rpm=rpm,
                severity=severity,
                duration_s=duration_s,
                seed=int(rng.integers(2**32)),
                machine_seed=seed * len(_POINTS) + index,
            )
            samples = recording.samples * np.float32(rng.lognormal(0, LEVEL_SCATTER))
            row = {
                "label": "outer_race" if severity else "normal",
                "machine": point.machine,
                "point": point.point,
                "time": START_TIME + visit * VISIT_INTERVAL + timedelta(minutes=5 * index),
                "rpm": rpm,
                "bearing": "6205",
                "vanes": VANES,
                "true_severity": round(severity, 4),
            }
            yield recording.replace(samples=samples), row
