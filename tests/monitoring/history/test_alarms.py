"""The alarm logic, on sequences of indicator values."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaftwise.monitoring.history.alarms import AlarmTracker
from shaftwise.monitoring.history.records import Event, Indicator, Measurement
from shaftwise.monitoring.history.store import Point
from shaftwise.monitoring.history.work_list import build_work_list

RMS = Indicator("rms", "", "overall", "RMS", "g")
PEAK = Indicator("peak", "", "peak", "peak", "g")
ENVELOPE = Indicator("envelope_rms", "", "impacts", "envelope", "g")
BPFO = Indicator("bpfo", "", "envelope_line", "BPFO", "g", fault="outer_race")
FINDING = {"fault": "rub", "component": "rotor", "action": "Inspect.", "evidence": "Evidence."}
FINDING |= {"strength": 1.5, "severity": 0.5}
NORMAL = [1.0] * 20
SYMBOLS = {"none": ".", "attention": "a", "danger": "D"}


def get_time(day):
    return datetime(2025, 1, 1) + timedelta(days=day)


def create_measurements(values, indicators=(RMS,)):
    """Each value is a level, or a level with fields. The other indicators stay at 1."""
    measurements = []
    for day, value in enumerate(values):
        level, fields = value if isinstance(value, tuple) else (value, {})
        levels = dict.fromkeys((RMS, PEAK, ENVELOPE, BPFO), 1.0) | dict.fromkeys(indicators, level)
        measurements.append(
            Measurement(**{"time": get_time(day), "rpm": 1500.0, "indicators": levels} | fields)
        )
    return measurements


def get_alarms(values, indicators=(RMS,), events=()):
    assessments = AlarmTracker().replay(create_measurements(values, indicators), events)
    return "".join(SYMBOLS[assessment.alarm] for assessment in assessments)


@pytest.mark.parametrize(
    ("levels", "indicators", "expected"),
    [
        ([1.8] * 6, [RMS], "......"),
        ([3, 1, 1, 1, 3, 1], [RMS], "......"),
        ([2.5] * 4, [RMS], "..aa"),
        ([2.5, 1, 2.5, 2.5], [RMS], "...a"),
        ([4.5, 4.5], [RMS], ".a"),
        ([6], [RMS], "a"),
        ([100, 100, 1, 1], [PEAK], "...."),
        ([100, 100, 100], [ENVELOPE], ".aa"),
        ([3.5] * 3, [RMS, ENVELOPE], "..D"),
    ],
)
def test_apply_measurement_confirmation(levels, indicators, expected):
    assert get_alarms(NORMAL + levels, indicators) == "." * 20 + expected


def test_apply_measurement_gross_change_after_five_measurements():
    assert get_alarms([1] * 5 + [10]) == ".....a"


def test_apply_measurement_holds_until_clearly_recovered():
    alarms = get_alarms([*NORMAL, 6, *[1.7] * 10, *[1] * 8, 6, *[1] * 20])
    assert alarms[20:] == "a" * 18 + "." + "a" * 21


@pytest.mark.parametrize(
    "value",
    [(1, {"status": "stopped"}), (1, {"status": "bad_data"}), (1, {"status": "uncertain"}), 0.02],
    ids=["stopped", "bad_data", "uncertain", "far_below_baseline"],
)
def test_apply_measurement_inconclusive_reading_keeps_alarm(value):
    assert get_alarms([*NORMAL, 6, *[value] * 10]).endswith("." + "a" * 11)


@pytest.mark.parametrize("status", ["stopped", "bad_data"])
def test_apply_measurement_invalid_reading_is_neither_alarmed_nor_learned(status):
    invalid = [(level, {"status": status}) for level in (0.001, 0.001, 0.001, 50, 50, 50)]
    assert set(get_alarms(invalid + NORMAL + invalid)) == {"."}


def test_apply_measurement_contradicted_speed_is_not_learned():
    fields = {"rpm": 2300.0, "status": "uncertain", "cautions": {"speed_contradicted": ""}}
    tracker = AlarmTracker()
    list(tracker.replay(create_measurements([1, *[(5, fields)] * 3]), []))
    assert tracker.baselines[RMS.key].levels_db == [0]


@pytest.mark.parametrize("code", ["speed_contradicted", "featureless_noise"])
def test_apply_measurement_persistent_caution_has_provisional_baseline(code):
    fields = {"status": "uncertain", "cautions": {code: ""}}
    assert get_alarms([(1, fields)] * 20 + [(6, fields), 6]).endswith(".aa")
    assert set(get_alarms([(0.1, fields)] * 5 + NORMAL)) == {"."}


def test_apply_measurement_outlying_first_level_does_not_hide_fault():
    assert get_alarms([30, *NORMAL, 3, 3, 3]) == "." * 23 + "a"


def test_apply_measurement_recovery_from_initial_fault_starts_new_baseline():
    alert = (10, {"status": "attention", "limit_reached": "attention"})
    assert get_alarms([alert] * 25 + [1] * 20 + [3] * 3) == "a" * 32 + "." * 15 + "a"


def test_apply_measurement_irregular_impacts_need_confirmation():
    knock = (50, {"status": "uncertain", "cautions": {"impacts_irregular": ""}})
    levels = [*NORMAL, knock, 1, 1, 1, knock, knock, knock]
    assert get_alarms(levels, [RMS, PEAK, ENVELOPE])[20:] == "......D"


@pytest.mark.parametrize(
    ("strength", "severity", "expected"),
    [(1.5, 0.1, "." * 21 + "a"), (5, 0.1, ".." + "a" * 20), (1.5, 0.5, ".." + "a" * 20)],
)
def test_apply_measurement_faint_finding_needs_risen_level(strength, severity, expected):
    finding = FINDING | {"strength": strength, "severity": severity}
    fields = {"status": "attention", "findings": [finding]}
    assert get_alarms([(level, fields) for level in [*NORMAL, 2.5, 2.5]]) == expected


def test_build_work_list_held_alarm_keeps_dated_evidence():
    tracker = AlarmTracker()
    list(tracker.replay(create_measurements([*NORMAL, 6, 1]), []))
    (row,) = build_work_list([(Point(1, "M-1", "DE"), tracker.condition)], get_time(22))
    assert row["evidence"] == "On 2025-01-21: The RMS is 6 g, 6.0 times its baseline."


def test_apply_measurement_limits_apply_from_first_measurement():
    alert = (1, {"status": "attention", "limit_reached": "attention"})
    danger = (1, {"status": "danger", "limit_reached": "danger"})
    assert get_alarms([alert]) == "a"
    assert get_alarms([1, alert, 1, 1, 1, alert, alert]) == "......a"
    assert get_alarms([1, danger]) == ".D"


def test_apply_measurement_finding_present_from_the_start():
    finding = (1, {"status": "attention", "findings": [FINDING]})
    skipped = (1, {"status": "incomplete", "cautions": {"speed_unknown": ""}})
    assert get_alarms([finding] * 3 + [skipped] * 10 + [1] * 8) == ".." + "a" * 18 + "."


@pytest.mark.parametrize(
    ("indicators", "fault"), [([BPFO], "outer_race"), ([BPFO, ENVELOPE], "high_vibration")]
)
def test_apply_measurement_names_only_prominent_line(indicators, fault):
    *_, last = AlarmTracker().replay(create_measurements(NORMAL + [3] * 3, indicators), [])
    assert (last.alarm, last.fault) == ("attention", fault)


def test_apply_measurement_follows_run_in():
    run_in = np.geomspace(3, 1, 12).tolist()
    assert get_alarms(run_in + [1] * 8 + [2.2] * 3) == "." * 22 + "a"


def test_apply_measurement_does_not_learn_steady_growth():
    assert "a" in get_alarms((1.12 ** np.arange(20)).tolist())


@pytest.mark.parametrize("seed", range(20))
def test_apply_measurement_speed_change_through_resonance(seed):
    rng = np.random.default_rng(seed)

    def measure(rpm, unbalance=1.0):
        # The acceleration of a rotor with 10% damping and a critical speed of 2000 rpm.
        ratio = rpm / 2000
        level = unbalance * ratio**4 / np.hypot(1 - ratio**2, 0.2 * ratio)
        return level * rng.lognormal(0, 0.1), {"rpm": rpm}

    one_speed = [measure(rng.uniform(600, 3600))] * (seed % 2 * 25)
    healthy = one_speed + [measure(rpm) for rpm in rng.uniform(600, 3600, 100)]
    faulty = [measure(rpm, 6.0) for rpm in rng.uniform(1000, 3600, 3)]
    alarms = get_alarms(healthy + faulty)
    assert set(alarms[:-3]) == {"."}
    assert alarms[-1] == "a"


def test_apply_measurement_fault_is_not_cleared_at_unlearned_speed():
    assert get_alarms([*NORMAL, 6, *[(6, {"rpm": 2500.0})] * 10]).endswith("a" * 11)


def test_apply_event_repair_starts_new_baseline():
    repair = Event(kind="repair", time=get_time(20))
    assert get_alarms([*NORMAL, 6, *[3] * 10, 30], events=[repair])[20:] == "a" + "." * 10 + "a"


def test_apply_event_acknowledge_clears_only_once_normal():
    acknowledgement = Event(kind="acknowledge", time=get_time(20))
    assert get_alarms([*NORMAL, 6, 6, 6, 1, 1], events=[acknowledgement])[20:] == "aaaa."


@given(
    st.lists(
        st.tuples(
            st.sampled_from([1, 1, 1, 0.01, 2.5, 5, 20]),
            st.sampled_from([None, 1000.0, 1500.0]),
            st.sampled_from(["healthy", "healthy", "stopped", "incomplete", "attention"]),
        ),
        max_size=40,
    )
)
def test_tracker_restored_from_json_equals_replay(samples):
    values = [(level, {"rpm": rpm, "status": status}) for level, rpm, status in samples]
    measurements = [
        replace(measurement, findings=[FINDING] if measurement.status == "attention" else [])
        for measurement in create_measurements(values, [RMS, BPFO])
    ]
    expected, restored = AlarmTracker(), AlarmTracker()
    for measurement in measurements:
        assert restored.apply_measurement(measurement) == expected.apply_measurement(measurement)
        restored = AlarmTracker.from_dict(json.loads(json.dumps(restored.to_dict())))
    assert json.dumps(restored.to_dict()) == json.dumps(expected.to_dict())
