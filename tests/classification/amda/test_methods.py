import importlib.util
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shaftwise as sw
from shaftwise.classification.amda.methods import (
    ADDITIONS,
    PAPER_METHODS,
    WindowMethod,
    parse_method_name,
)
from shaftwise.classification.amda.parameters import Hyperparameters, Schedule
from shaftwise.classification.method import DEFAULT_METHOD, METHODS
from shaftwise.simulate import compressor

requires_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
DEEP_BASELINES = ["dann", "dan", "deep-coral"]
LOG_INPUT = "+log_amplitude+fixed_scaling"


def mark_methods(*names):
    return [
        pytest.param(name, marks=requires_torch if parse_method_name(name).requires_torch else ())
        for name in names
    ]


@pytest.mark.parametrize("name", PAPER_METHODS)
def test_parse_method_name_paper_methods_have_no_addition(name):
    method = parse_method_name(name)
    assert not any(getattr(method, addition) for addition in ADDITIONS)


@given(st.sampled_from([*PAPER_METHODS, *DEEP_BASELINES]), st.sets(st.sampled_from(ADDITIONS)))
def test_parse_method_name_inverts_name(base, additions):
    method = WindowMethod(base, **dict.fromkeys(additions, True))
    assert parse_method_name(method.name) == method
    assert (method.name == base) == (not additions)


def test_parse_method_name_unknown_addition():
    with pytest.raises(sw.ShaftwiseError) as raised:
        parse_method_name("amda+dropout")
    assert raised.value.code == "unknown_addition"


@pytest.mark.parametrize(
    "name", mark_methods(*(name for name in METHODS if name != DEFAULT_METHOD), "svm+log_amplitude")
)
def test_window_method_round_trip_without_torch(name, rig, tmp_path, monkeypatch):
    sizes = Hyperparameters(schedule=Schedule(step_count=60))
    model = rig.train(replace(parse_method_name(name), hyperparameters=sizes))
    assert rig.predict_labels(model, rpm=1000) == rig.labels
    model.save(tmp_path / "a.model")
    monkeypatch.setitem(sys.modules, "torch", None)
    loaded, recording = sw.load_model(tmp_path / "a.model"), rig.simulate("outer", seed=2)
    verdict = loaded.predict(recording)
    assert loaded.method == name
    assert verdict.scores == model.predict(recording).scores
    assert verdict.confident
    assert verdict.votes == ("outer",) * 15


@pytest.mark.parametrize("name", mark_methods("msda-svm-pl", "amda-pl"))
def test_window_method_pseudo_labels_correct_misleading_speed(name, rig):
    verdicts = rig.predict_each_class(rig.train(name), rpm=2000)
    assert [verdict.label for verdict in verdicts] != rig.labels
    assert not any(verdict.confident for verdict in verdicts)
    adapted = rig.train(name, unlabeled=["outer", "ball", "normal", "inner"])
    assert rig.predict_labels(adapted, rpm=2000) == rig.labels
    assert rig.predict_labels(adapted, rpm=1000) == rig.labels


@requires_torch
def test_window_method_deep_baseline_without_target_equals_cnn(rig, short_training):
    recording = rig.simulate("ball", seed=1)
    dan, cnn = (
        rig.train(WindowMethod(base, hyperparameters=short_training)) for base in ("dan", "cnn")
    )
    assert dan.predict(recording).scores == cnn.predict(recording).scores


def test_window_method_healthy_target_does_not_make_speed_healthy(rig):
    recordings = [*map(rig.simulate, rig.labels), rig.simulate("normal", rpm=2000)]
    model = sw.train(recordings, [*rig.labels, "normal"], method="svm" + LOG_INPUT)
    assert rig.predict_labels(model, rpm=2000) == rig.labels


@pytest.mark.parametrize("name", ["svm", "svm" + LOG_INPUT])
def test_window_method_unknown_signal_is_not_confident(name, rig):
    noise = sw.Recording(np.random.default_rng(0).normal(size=30_000), 10_000)
    assert not rig.train(name).predict(noise).confident


@pytest.mark.parametrize("name", mark_methods("dbn", "amda"))
def test_window_method_is_seeded_and_reports_progress(name, rig, short_training):
    method = WindowMethod(name, hyperparameters=short_training)
    steps, recording = [], rig.simulate("ball", seed=1)
    first = rig.train(method, seed=1, progress=lambda *step: steps.append(step))
    repeated, other = (rig.train(method, seed=seed) for seed in (1, 2))
    scores = [model.predict(recording).scores for model in (first, repeated, other)]
    assert scores[0] == scores[1] != scores[2]
    assert len(steps) > 10
    assert steps[-1][1] == steps[-1][2]


@requires_torch
def test_window_method_unavailable_device(rig):
    with pytest.raises(sw.ShaftwiseError) as raised:
        rig.train("cnn", device="abacus")
    assert raised.value.code == "device_unavailable"


def test_window_method_msda_channel_limit():
    samples = np.random.default_rng(0).normal(size=(2, 9, 2000))
    with pytest.raises(sw.ShaftwiseError) as raised:
        sw.train([sw.Recording(rows, 1000) for rows in samples], "ab", method="msda-svm")
    assert raised.value.code == "too_many_channels_for_msda"


def test_window_method_missing_torch_names_extra(rig, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(sw.ShaftwiseError, match=r"\[deep\]"):
        rig.train("amda")


@requires_torch
def test_amda_pl_detects_knock_in_minority_of_windows():
    recordings, rows = zip(*compressor.dataset(rpms=[100], count=6, duration_s=8), strict=True)
    model = sw.train(recordings, [row["label"] for row in rows], method="amda-pl")
    tests = list(compressor.dataset(rpms=[120], count=4, duration_s=8, seed=1))
    assert sum(model.predict(recording).label == row["label"] for recording, row in tests) >= 7


@requires_torch
@pytest.mark.parametrize(
    ("rig_name", "source", "target", "min_accuracy"),
    [("hit", 600, 1200, 100), ("air-compressor", "original", "rerecorded", 85)],
)
def test_amda_pl_on_measured_rig(measured, rig_name, source, target, min_accuracy):
    result = sw.evaluate(
        measured / "rigs" / rig_name / "manifest.csv",
        ["svm", "amda-pl"],
        settings="unlabelled",
        source=source,
        target=target,
        features=False,
    )
    summary = result.summary("amda-pl", "unlabelled")
    assert summary.mean >= min_accuracy
    assert summary.over_svm >= 15


@pytest.mark.parametrize("name", ["dbn", "amda-pl", *DEEP_BASELINES])
def test_window_method_on_cuda(name, rig, torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    recording = rig.simulate("ball", seed=1)
    first, repeated = (rig.train(name, unlabeled=rig.labels, device="cuda") for _ in range(2))
    assert rig.predict_labels(first, rpm=1000) == rig.labels
    assert first.predict(recording).scores == repeated.predict(recording).scores
