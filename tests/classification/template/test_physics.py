import numpy as np
import pytest
from scipy import signal
from sklearn.linear_model import LogisticRegression

import shaftwise as sw
from shaftwise.classification.template.physics import PhysicsClassifier, encode_evidence
from shaftwise.simulate.bearing import bearing

CLASSES = ("inner_race", "normal", "outer_race")
SMALL = {"bpfo": 3.585, "bpfi": 5.415, "bsf": 2.357, "ftf": 0.398}
LARGE = {"bpfo": 5.42, "bpfi": 7.58, "bsf": 2.93, "ftf": 0.417}


def format_bearing(orders):
    return ",".join(f"{name}={order}" for name, order in orders.items())


def simulate_other_machine(fault, *, rpm=1500, seed=0, orders=LARGE):
    return bearing(fault, rpm=rpm, orders=orders, duration_s=2, seed=seed, machine_seed=5)


def simulate_sister_machine(fault, *, seed=0):
    """Simulate the same bearing in another housing, which has a further resonance and gain."""
    recording = simulate_other_machine(fault, seed=seed, orders=SMALL)
    return recording.replace(samples=signal.lfilter([3], [1, -1.2, 0.8], recording.samples))


def test_fit_equals_scikit_learn():
    rng = np.random.default_rng(0)
    labels = np.array([0] * 10 + [1] * 5 + [2] * 15)
    evidence = [{"ball": rng.exponential(1 + k), "rub": rng.exponential(3 - k)} for k in labels]
    features = encode_evidence(evidence)
    reference = LogisticRegression(class_weight="balanced", tol=1e-8)
    expected = reference.fit(features[:, 1:], labels).coef_.T
    actual = PhysicsClassifier.fit(features, labels, regularization=0.1).coefficients[1:]
    assert actual == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("rpm", [1500, 2100])
def test_diagnose_other_bearing_size(training_data, tmp_path, rpm):
    sw.train(*training_data, bearing=format_bearing(SMALL)).save(tmp_path / "model")
    model = sw.load_model(tmp_path / "model")
    # The large bearing's BPFO is the small one's BPFI, so its orders alone would mislead.
    verdicts = [
        model.diagnose(simulate_other_machine(fault, rpm=rpm), bearing=format_bearing(LARGE))
        for fault in CLASSES
    ]
    assert tuple(verdict.label for verdict in verdicts) == CLASSES
    assert [verdict.status for verdict in verdicts] == ["attention", "uncertain", "attention"]
    assert [verdict.confident for verdict in verdicts] == [True, False, True]
    assert verdicts[2].findings[0].fault == "outer_race"


def test_diagnose_unknown_defect_on_other_machine_not_confident(training_data):
    model = sw.train(*training_data, bearing=format_bearing(SMALL))
    verdict = model.diagnose(simulate_other_machine("ball"), bearing=format_bearing(LARGE))
    assert not verdict.confident


def test_find_unexplained_defect():
    # Weak evidence below the threshold must not tie a defect to a class.
    physics = PhysicsClassifier.fit(
        encode_evidence([{}, {"outer_race": 0.9}, {"inner_race": 3.0}]),
        np.arange(3),
        regularization=0.1,
    )
    assert physics.find_unexplained_defect({"outer_race": 3.0}, 1) == "outer_race"
    assert physics.find_unexplained_defect({"outer_race": 0.9}, 0) is None
    assert physics.find_unexplained_defect({"outer_race": 1.1, "inner_race": 2.0}, 2) is None


def test_diagnose_baseline_calibrates_sister_machine(pump_model):
    baseline = simulate_sister_machine("normal", seed=1)
    recordings = [simulate_sister_machine(fault) for fault in CLASSES]
    assert not pump_model.diagnose(recordings[1]).confident
    verdicts = [pump_model.diagnose(recording, baseline=baseline) for recording in recordings]
    assert tuple(verdict.label for verdict in verdicts) == CLASSES
    assert verdicts[1].status == "healthy"


def test_train_healthy_recording_calibrates_sister_machine(training_data, pump):
    recordings = [*training_data[0], simulate_sister_machine("normal", seed=1)]
    model = sw.train(recordings, [*CLASSES, "normal"], machines=["a", "a", "a", "b"])
    verdicts = [model.diagnose(simulate_sister_machine(fault)) for fault in CLASSES]
    assert tuple(verdict.label for verdict in verdicts) == CLASSES
    assert verdicts[1].status == model.diagnose(pump(seed=1)).status == "healthy"


def test_evaluate_new_measured_specimens(measured):
    manifest = measured / "rigs" / "hust" / "manifest.csv"
    result = sw.evaluate(
        manifest, ["default"], settings=["machines"], whole_recordings=True, features=False
    )
    assert result.summaries[0].mean >= 80
