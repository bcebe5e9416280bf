"""Long recordings: the worst segment decides, and invalid intervals are left out."""

import numpy as np
import pytest

import shaftwise as sw
from shaftwise.simulate.bearing import ORDERS_6205, bearing

GROUP_2 = {"group": 2, "support": "rigid"}
FS = 8192


def concatenate(*recordings):
    return recordings[0].replace(samples=np.hstack([item.samples for item in recordings]))


def get_excluded_intervals(analysis):
    return [
        interval
        for diagnostic in analysis.diagnostics
        if diagnostic.code == "segments_excluded"
        for interval in diagnostic.values["intervals_s"]
    ]


def test_worst_segment_decides_status_level_and_zone(synthesize_casing):
    healthy, rough = (synthesize_casing({24.7: level}, duration_s=10) for level in (0.8, 5.0))
    analysis = sw.analyze(concatenate(healthy, rough, healthy, healthy), **GROUP_2)
    assert (analysis.status, analysis.zone, analysis.span_s) == ("danger", "D", (10, 20))
    assert analysis.worst_levels.velocity_rms_mm_s == pytest.approx(5.0, rel=0.01)
    statuses = [segment.status for segment in analysis.timeline]
    assert statuses == ["healthy", "danger", "healthy", "healthy"]


def test_findings_of_every_segment_are_kept(synthesize_casing):
    defective = bearing("outer_race", rpm=1482, fs=FS, duration_s=10)
    rough = synthesize_casing({24.7: 12.0}, duration_s=10)
    analysis = sw.analyze(concatenate(defective, rough), bearing=ORDERS_6205, **GROUP_2)
    assert (analysis.status, analysis.zone) == ("danger", "D")
    spans = {item.fault: analysis.get_segment(item).span_s for item in analysis.findings}
    assert spans == {"unbalance": (10, 20), "outer_race": (0, 10)}


@pytest.mark.parametrize(("velocity", "status"), [(1.0, "healthy"), (12.0, "danger")])
@pytest.mark.parametrize("index", [0, 300, 100_000, 30 * FS - 1])
def test_one_nan_is_left_out(synthesize_casing, velocity, status, index):
    recording = synthesize_casing({24.7: velocity}, duration_s=30)
    samples = recording.samples.copy()
    samples[0, index] = np.nan
    analysis = sw.analyze(recording.replace(samples=samples))
    assert analysis.status == status
    assert get_excluded_intervals(analysis) == [pytest.approx((index / FS, (index + 1) / FS))]


@pytest.mark.parametrize(
    ("velocity", "padding_s", "status"),
    [(12, 21, "danger"), (1, 3, "healthy"), (1, 21, "bad_data")],
)
def test_zero_padding_is_left_out(synthesize_casing, velocity, padding_s, status):
    recording = synthesize_casing({24.7: velocity}, duration_s=4)
    padding = recording.replace(samples=np.zeros(padding_s * FS))
    analysis = sw.analyze(concatenate(recording, padding))
    assert analysis.status == status
    assert analysis.worst_levels.velocity_rms_mm_s == pytest.approx(velocity, rel=0.01)
    assert get_excluded_intervals(analysis) == [pytest.approx((4, 4 + padding_s))]


def test_standstill_does_not_hide_running_segments(synthesize_casing):
    running, stopped = (synthesize_casing(lines, duration_s=10) for lines in ({24.7: 1.0}, {}))
    analysis = sw.analyze(concatenate(running, stopped, stopped))
    assert analysis.status == "healthy"
    assert get_excluded_intervals(analysis) == [(10, 30)]
