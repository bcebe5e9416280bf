"""The default method on simulated machines, with recordings that training did not have."""

import numpy as np
import pytest
from scipy import signal

import shaftwise as sw
from shaftwise.errors import collect_warnings
from shaftwise.simulate import gearbox, rotor

CLASSES = ("inner_race", "normal", "outer_race")


def predict_labels(model, pump, rpm):
    return tuple(model.diagnose(pump(fault, rpm=rpm, seed=1)).label for fault in CLASSES)


def train_with_warning(code, *arguments):
    with collect_warnings() as diagnostics:
        model = sw.train(*arguments)
    assert code in [diagnostic.code for diagnostic in diagnostics]
    return model


@pytest.fixture(scope="module")
def healthy_model(pump):
    return sw.train([pump(seed=seed) for seed in range(3)], ["healthy"] * 3)


@pytest.mark.parametrize("rpm", [1000, 1500, 2300])
def test_predict_other_speeds(pump_model, pump, rpm):
    assert predict_labels(pump_model, pump, rpm) == CLASSES


@pytest.mark.parametrize(
    "extra",
    [
        [("normal", None)] * 6 + [("outer_race", None)],
        [("inner_race", None)],
        [(fault, None) for fault in (*CLASSES, "ball")],
        [("normal", "normal")] * 2,
        [("normal", "normal"), ("normal", None), ("inner_race", None)],
    ],
    ids=["mostly healthy", "one fault", "unknown fault", "healthy only", "healthy and unlabelled"],
)
def test_fit_uneven_data_at_new_speed(training_data, pump, extra):
    recordings = [pump(fault, rpm=2400, seed=10 + i) for i, (fault, _) in enumerate(extra)]
    labels = [label for _, label in extra]
    model = sw.train(training_data[0] + recordings, training_data[1] + labels)
    assert predict_labels(model, pump, 2400) == predict_labels(model, pump, 1500) == CLASSES


def test_fit_independent_of_recording_order(training_data, pump):
    unlabeled = [pump(fault, rpm=rpm, seed=5) for fault in CLASSES for rpm in (900, 2400)]
    recordings, labels = training_data[0] + unlabeled, training_data[1] + [None] * 6
    forward, backward = sw.train(recordings, labels), sw.train(recordings[::-1], labels[::-1])
    recording = pump("inner_race", rpm=2000)
    expected = forward.diagnose(recording).scores
    assert backward.diagnose(recording).scores == pytest.approx(expected, rel=1e-3)


def test_fit_unlabeled_unknown_fault_not_confident(training_data, pump):
    unknown = pump("cage", rpm=2400, duration_s=6.0)
    model = sw.train([*training_data[0], unknown.crop(0, 3)], [*training_data[1], None])
    assert not model.diagnose(unknown.crop(3, 6)).confident


def test_fit_ignores_unlabeled_when_classes_vary():
    dataset = list(rotor.dataset(seed=1, count=3, labels=["normal", "rub", "unbalance"], rpm=2400))
    recordings, labels = [pair[0] for pair in dataset], [pair[1]["label"] for pair in dataset]
    unlabeled = rotor.recording("rub", rpm=3000, fs=recordings[0].fs)
    model = train_with_warning("unlabeled_too_variable", [*recordings, unlabeled], [*labels, None])
    assert model.predict(unlabeled).scores == sw.train(recordings, labels).predict(unlabeled).scores


@pytest.mark.parametrize("class_step", [1, 2])
def test_fit_unlabeled_from_new_sensor(measured, tmp_path, class_step):
    entries = list(sw.read_manifest(measured / "rigs" / "air-compressor" / "manifest.csv"))
    sources = [entry for entry in entries if entry.condition == "original"]
    targets = [entry for entry in entries if entry.condition != "original"]
    classes = sorted({entry.label for entry in sources})[::class_step]
    unlabeled = [entry for entry in targets[1::2] if entry.label in classes]
    sw.train(
        [entry.read() for entry in sources + unlabeled],
        [entry.label for entry in sources] + [None] * len(unlabeled),
        conditions=[entry.condition for entry in sources + unlabeled],
    ).save(tmp_path / "model")
    model = sw.load_model(tmp_path / "model")
    assert np.mean([model.predict(row.read()).label == row.label for row in targets[::2]]) >= 0.8


def test_fit_uneven_unlabeled_of_several_machines_does_no_harm(measured):
    entries = list(sw.read_manifest(measured / "rigs" / "hust" / "manifest.csv"))
    source, target, *_ = sorted({entry.condition for entry in entries})
    sources = [entry for entry in entries if entry.condition == source]
    targets = [entry for entry in entries if entry.condition == target]
    unlabeled = [entry for entry in targets if entry.label == "normal"]
    with collect_warnings():
        model = sw.train(
            [entry.read() for entry in sources + unlabeled],
            [entry.label for entry in sources] + [None] * len(unlabeled),
            conditions=[entry.condition for entry in sources + unlabeled],
            machines=[entry.machine for entry in sources + unlabeled],
        )
    assert [model.predict(row.read()).label for row in targets] == [row.label for row in targets]


def test_fit_ignores_unlabeled_with_only_healthy_class(pump):
    fault = pump("outer_race", rpm=2200, severity=1.0)
    model = train_with_warning("unlabeled_without_fault_class", [pump(), fault], ["normal", None])
    assert not model.diagnose(fault).healthy


def test_fit_ignores_unlabeled_without_speed(training_data, pump):
    recordings = training_data[0] + [pump(rpm=rpm).replace(rpm=None) for rpm in (900, 2400)]
    model = train_with_warning("unlabeled_without_speed", recordings, training_data[1] + [None] * 2)
    assert predict_labels(model, pump, 2400) == CLASSES


def test_fit_label_with_several_faults(pump):
    faults, labels = ("normal", "inner_race", "outer_race", "ball"), ["normal", "bad", "bad", "bad"]
    model = sw.train([pump(fault) for fault in faults], labels)
    assert [model.diagnose(pump(fault, rpm=1900)).label for fault in faults] == labels


def test_fit_faults_of_few_lines_among_remountings():
    dataset = gearbox.dataset(seed=7, rpms=(1000, 1400), duration_s=3.0)
    recordings = [(recording, {"label": row["label"]}) for recording, row in dataset]
    result = sw.evaluate(recordings, ["default"], settings=["none", "healthy"], features=False)
    alone, with_healthy = result.summaries
    assert alone.mean > 75
    assert with_healthy.mean > max(alone.mean, 90)
    assert with_healthy.faults_called_healthy < 5
    assert all(row.predicted == row.label for row in result.predictions if row.confident)


@pytest.mark.filterwarnings("ignore::shaftwise.ShaftwiseWarning")
def test_fit_remounted_healthy_recordings_do_no_harm():
    seeds = iter(range(1000))

    def simulate(faults, rpm):
        return [gearbox.gearbox(f, rpm=rpm, seed=next(seeds), duration_s=2.0) for f in faults]

    labeled, expected = simulate(gearbox.FAULTS, 1500), gearbox.FAULTS * 5
    tests, unlabeled = simulate(expected, 2000), simulate(["normal"] * 15, 2000)

    def count_right(unlabeled_count):
        labels = gearbox.FAULTS + (None,) * unlabeled_count
        model = sw.train(labeled + unlabeled[:unlabeled_count], labels)
        return np.equal([model.predict(recording).label for recording in tests], expected).sum()

    assert min(map(count_right, (2, 5, 8, 15))) >= count_right(0)


def loosen_sensor(recording):
    return recording.replace(samples=signal.lfilter(*signal.butter(2, 0.1), recording.samples))


@pytest.mark.parametrize(
    ("create_recording", "codes"),
    [
        (
            lambda pump: pump().replace(samples=np.random.default_rng(0).normal(0, 0.05, 50_000)),
            {"spectrum_differs", "no_class_fits"},
        ),
        (lambda pump: pump("outer_race", machine_seed=5), {"spectrum_differs"}),
        (lambda pump: pump("cage"), {"new_impacts", "no_class_fits"}),
        (lambda pump: loosen_sensor(pump("outer_race", seed=1)), {"spectrum_differs"}),
        (lambda pump: pump("outer_race", rpm=5400), {"speed_out_of_range"}),
        (lambda pump: pump(seed=1).replace(rpm=3000), {"speed_contradicted", "speed_half_order"}),
    ],
    ids=["noise", "other machine", "unknown fault", "loose sensor", "far speed", "doubled rpm"],
)
def test_predict_rejects_foreign_signal(pump_model, pump, create_recording, codes):
    verdict = pump_model.predict(create_recording(pump))
    assert verdict.status == "uncertain"
    assert verdict.rejection.code in codes


@pytest.mark.parametrize("factor", [0.92, 1.08])
def test_predict_refines_nameplate_speed(pump_model, pump, factor):
    verdict = pump_model.diagnose(pump("inner_race", rpm=1800).replace(rpm=1800 * factor))
    assert verdict.label == "inner_race"
    assert verdict.rpm == pytest.approx(1800, rel=0.005)


def test_predict_without_speed(training_data, pump_model, pump):
    recordings = [recording.replace(rpm=None) for recording in training_data[0]]
    for model in (pump_model, sw.train(recordings, training_data[1])):
        verdict = model.diagnose(pump("outer_race", seed=1).replace(rpm=None))
        assert verdict.label == "outer_race"
        assert verdict.observations[0].code == "orders_need_speed"


def test_predict_change(healthy_model, pump):
    recordings = pump(seed=9), pump("outer_race", severity=1.0), pump(rpm=2200)
    same, changed, faster = map(healthy_model.diagnose, recordings)
    assert (same.label, same.status) == ("unchanged", "healthy")
    assert (changed.label, changed.confident, changed.status) == ("changed", True, "attention")
    assert faster.rejection.code == "no_healthy_reference_speed"


@pytest.mark.parametrize("order", [0.45, 7.3, 23, 41])
def test_predict_new_line_never_healthy(pump_model, healthy_model, pump, add_line, order):
    for model in (pump_model, healthy_model):
        assert model.predict(pump(seed=9)).status == "healthy"
        verdict = model.predict(add_line(pump(seed=9), order, 2.0))
        assert verdict.status != "healthy"
    assert verdict.label == "changed"


def test_predict_change_names_frequency_and_amplitude(healthy_model, pump, add_line):
    healthy = pump(seed=9)
    verdict = healthy_model.diagnose(add_line(healthy, 23, 1.0))
    (excess,) = [row for row in verdict.diagnostics if row.code == "band_over_limit"]
    assert excess.values["low_hz"] < 23 * 25 < excess.values["high_hz"]
    assert excess.values["peak_hz"] == pytest.approx(23 * 25, rel=0.01)
    assert excess.values["peak"] == pytest.approx(np.sqrt(2) * healthy.samples.std(), rel=0.05)
    assert excess.values["rms"] == pytest.approx(healthy.samples.std(), rel=0.1)
    assert excess.values["unit"] == " g"


def test_get_noise_floors_in_absolute_units(pump_model, pump):
    recording = pump("outer_race", seed=1)
    floors = pump_model.diagnose(recording).evidence.get_noise_floors()
    for actual, source in ((floors.recording, recording), (floors.classes[1], pump())):
        frequencies_hz, density = signal.welch(source.samples[0], source.fs, nperseg=1024)
        expected = np.sqrt(np.interp(floors.frequencies_hz, frequencies_hz, density))
        assert np.median(actual / expected) == pytest.approx(1, abs=0.1)


def test_reasons_support_best_class(pump_model, pump):
    reasons = pump_model.diagnose(pump("outer_race", rpm=2000)).evidence.reasons()
    assert sum(reason.margin for reason in reasons) > 0
    envelope = next(reason for reason in reasons if reason.group.name == "envelope")
    assert any(envelope.low < order * 3.585 < envelope.high for order in (1, 2, 3))
