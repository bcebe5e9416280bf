import numpy as np
import pytest
from scipy import signal

import shaftwise as sw
from shaftwise.classification.conditions import name_conditions_by_speed
from shaftwise.errors import collect_warnings

CLASSES = ("inner_race", "normal", "outer_race")


def test_train_attributes(pump_model):
    assert (pump_model.method, pump_model.classes) == ("views", CLASSES)
    assert pump_model.healthy == "normal"
    assert pump_model.speeds_rpm == pytest.approx([1500] * len(pump_model.speeds_rpm), rel=0.01)
    assert (pump_model.fs, pump_model.channels, pump_model.units) == (25600, ("housing",), ("g",))


def test_train_merges_label_spellings(pump):
    recordings = [pump(), pump(seed=1), pump("ball"), pump("ball", seed=1)]
    model = sw.train(recordings, ["Normal", " normal", "Ball fault", "ball  FAULT "])
    assert model.classes == ("Ball fault", "Normal")


def test_train_mixed_rates_do_not_identify_class(pump):
    def upsample(recording):
        samples = signal.resample_poly(recording.samples, 2, 1, axis=1)
        return recording.replace(samples=samples, fs=2 * recording.fs)

    model = sw.train([upsample(pump()), pump("outer_race")], ["normal", "outer_race"])
    assert model.fs < 25600
    assert model.diagnose(pump(seed=1)).label == "normal"
    assert model.diagnose(upsample(pump("outer_race", seed=1))).label == "outer_race"


def test_train_matches_channels_by_name(pump):
    def simulate_pair(fault, seed):
        samples = np.vstack([pump(fault, seed=seed).samples, pump(seed=seed + 7).samples])
        return sw.Recording(samples, fs=25600, rpm=1500, channels=["drive", "fan"])

    model = sw.train([simulate_pair("normal", 0), simulate_pair("ball", 0)], ["normal", "ball"])
    recording = simulate_pair("ball", 1)
    swapped = recording.pick(["fan", "drive"])
    assert model.diagnose(swapped).scores == model.diagnose(recording).scores


def test_train_omits_flat_channel_that_others_lack(pump):
    samples = np.vstack([pump().samples, np.zeros(pump().sample_count)])
    wide = sw.Recording(samples, fs=25600, rpm=1500, channels=["housing", "spare"])
    assert sw.train([wide, pump("ball")], ["normal", "ball"]).channels == ("housing",)


def test_train_reads_each_later_file_once(training_data):
    class File:
        def __init__(self, recording):
            self.recording, self.read_count = recording, 0

        def read(self):
            self.read_count += 1
            return self.recording

    files = list(map(File, training_data[0]))
    sw.train(files, training_data[1])
    assert [file.read_count for file in files[1:]] == [1, 1]


@pytest.mark.parametrize(("gain", "valid_count"), [(9.81, 3), (0.01, 3), (9.81, 1), (0.01, 2)])
def test_train_names_and_omits_healthy_outlier(pump, scale, gain, valid_count):
    valid = [pump(seed=seed) for seed in range(valid_count)]
    outlier = scale(pump(seed=5), gain).replace(name="outlier.wav")
    with collect_warnings() as diagnostics:
        model = sw.train([outlier, *valid], ["normal"] * (valid_count + 1))
    (warning,) = diagnostics
    assert warning.code == "healthy_level_outlier"
    assert warning.values["name"].startswith("outlier.wav")
    assert warning.values["ratio"] == pytest.approx(gain, rel=0.1)
    expected = sw.train(valid, ["normal"] * valid_count)
    assert model.limits == expected.limits
    assert model.diagnose(pump(seed=9)) == expected.diagnose(pump(seed=9))


def test_train_omits_stopped_recording_of_two_healthy(pump):
    noise = np.random.default_rng(0).normal(scale=1e-3, size=pump().samples.shape)
    stopped = pump().replace(samples=noise, name="stopped.wav")
    with collect_warnings() as diagnostics:
        model = sw.train([pump(), stopped], ["normal"] * 2)
    (warning,) = (row for row in diagnostics if row.code == "healthy_level_outlier")
    assert warning.values["name"].startswith("stopped.wav")
    assert model.diagnose(pump(seed=9)).status == "healthy"
    assert model.diagnose(stopped).status == "stopped"


def test_train_keeps_levels_that_speed_or_machine_explain(pump, scale):
    recordings = [pump(rpm=900), scale(pump(rpm=2700), 9), scale(pump(rpm=900, seed=1), 9)]
    with collect_warnings() as diagnostics:
        sw.train(recordings, ["normal"] * 3, machines=["a", "a", "b"])
    assert not diagnostics


def test_train_validate_tells_machines_from_conditions(pump):
    cases = [(fault, rpm, seed) for fault in CLASSES for rpm in (1200, 1800) for seed in (0, 5)]
    recordings = [pump(f, rpm=rpm, machine_seed=seed, duration_s=1.0) for f, rpm, seed in cases]
    labels, _, machines = zip(*cases, strict=True)
    model = sw.train(recordings, labels, machines=machines, validate=True)
    assert [(score.kind, score.name, score.recording_count) for score in model.held_out] == [
        ("machine", "0", 6),
        ("machine", "5", 6),
        ("condition", "1200 rpm", 6),
        ("condition", "1800 rpm", 6),
    ]
    assert all(score.accuracy >= 0.8 for score in model.held_out)
    assert not any(score.confident_wrong_count for score in model.held_out)


@pytest.mark.parametrize(
    ("labels", "options", "code"),
    [
        ([None, None, ""], {}, "no_labels"),
        (None, {}, "no_labels"),
        (["ball"] * 3, {}, "single_class"),
        (["a", "b"], {}, "training_counts_differ"),
        (["a", "b", "c"], {"machines": ["a"]}, "training_counts_differ"),
        (["a", "b", "c"], {"method": "magic"}, "unknown_method"),
        (["a", "b", "c"], {"healthy": "d"}, "unknown_healthy_class"),
        (["normal", "healthy", "c"], {}, "ambiguous_healthy_class"),
    ],
)
def test_train_rejects_invalid_arguments(training_data, labels, options, code):
    with pytest.raises(sw.ShaftwiseError) as error:
        sw.train(training_data[0], labels, **options)
    assert error.value.code == code


def test_name_conditions_by_speed_bounds_spread():
    rpms = np.random.default_rng(0).uniform(600, 3000, 500)
    names = np.array(name_conditions_by_speed(rpms.tolist()))
    assert all(np.ptp(np.log(rpms[names == name])) < 0.06 for name in set(names))
    assert len(set(names)) < 60
