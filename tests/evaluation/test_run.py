import numpy as np
import pytest
import soundfile
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, confusion_matrix

import shaftwise as sw
from shaftwise.evaluation import plan, trials
from shaftwise.io.manifest import read_manifest
from shaftwise.io.tables import write_table


@pytest.mark.filterwarnings("ignore:y_pred contains")
def test_evaluate_scores_match_scikit_learn(make_dataset, evaluate):
    pairs = make_dataset(amplitude=0.1, count=2)[1:]
    result = evaluate(pairs, {"svm": "svm", "ridge": RidgeClassifier()}, repeats=2)

    def collect_labels(method, source=None):
        rows = [row for row in result.predictions if row.method == method]
        return np.array([(r.label, r.predicted) for r in rows if source in (None, r.source)]).T

    for score in result.scores:
        expected = balanced_accuracy_score(*collect_labels(score.method, score.source))
        assert score.accuracy == pytest.approx(100 * expected)
    summary = result.summary("ridge", "none")
    accuracies = [score.accuracy for score in result.scores if score.method == "ridge"]
    assert 25 < summary.mean < 100
    assert (summary.mean, summary.worst) == pytest.approx((np.mean(accuracies), min(accuracies)))
    assert summary.over_svm == pytest.approx(summary.mean - result.summary("svm", "none").mean)
    labels, predicted = collect_labels("ridge")
    assert result.compute_confusion("ridge", "none") == confusion_matrix(labels, predicted).tolist()
    missed_fraction = np.mean(predicted[labels != "normal"] == "normal")
    assert summary.faults_called_healthy == pytest.approx(100 * missed_fraction)
    assert summary.seed_spread == 0


@pytest.mark.parametrize(("uses_unlabeled", "fit_count"), [(False, 3), (True, 3 + 6 + 6)])
def test_evaluate_shares_identical_fits(uses_unlabeled, fit_count, make_dataset, evaluate, spy):
    spy.uses_unlabeled = uses_unlabeled
    pairs = make_dataset((900, 1200, 1500))
    result = evaluate(pairs, [spy], settings=["none", "unlabelled", "partial"])
    assert (len(result.scores), len(spy.fits)) == (18, fit_count)


@pytest.mark.parametrize(
    ("rpms", "options", "expected_s", "decision_count"),
    [
        ((900, 1200), {}, [1], 16),
        ((300, 400), {}, [1.5, 2], 8),
        ((60, 120), {}, [2], 8),
        ((900, 1200), {"segment_s": 0.7}, [0.7], 16),
        ((900, 1200), {"single_windows": True}, [0.5], 32),
        ((900, 1200), {"single_windows": True, "max_segments": 3}, [0.5], 24),
        ((900, 1200), {"whole_recordings": True}, [4], 8),
    ],
)
def test_evaluate_segment_length(rpms, options, expected_s, decision_count, make_dataset, evaluate):
    result = evaluate(make_dataset(rpms), **options)
    assert (result.options["decision_s"], len(result.predictions)) == (expected_s, decision_count)


@pytest.mark.parametrize(
    ("options", "expected_pairs"),
    [
        ({"source": "900 RPM", "target": 1490}, [("900 rpm", "1500 rpm")]),
        ({"source": "1200"}, [("1200 rpm", "900 rpm"), ("1200 rpm", "1500 rpm")]),
        ({"source": np.int64(900), "target": np.array([900, 1200])}, [("900 rpm", "1200 rpm")]),
        ({"target": [900], "settings": "others"}, [("all others", "900 rpm")]),
        (
            {"source": [900, 1200], "target": 1500, "settings": "others"},
            [("900 rpm, 1200 rpm", "1500 rpm")],
        ),
        ({"source": "m0", "target": "m2", "settings": "machines"}, [("m0", "m2")]),
    ],
)
def test_evaluate_source_and_target(options, expected_pairs, make_dataset, evaluate):
    pairs = [
        (recording, row | {"machine": f"m{row['file'][-5]}"})
        for recording, row in make_dataset((900, 1200, 1500), count=3, duration_s=1)
    ]
    result = evaluate(pairs, **options)
    assert [(score.source, score.target) for score in result.scores] == expected_pairs
    if options.get("source") == "m0":
        roles = {(row["role"], row["file"][-5]) for row in result.splits}
        assert roles == {("labelled", "0"), ("test", "2")}


def test_evaluate_jobs_give_same_predictions(make_dataset, evaluate):
    pairs = make_dataset(amplitude=0.1)
    assert evaluate(pairs, jobs=2).predictions == evaluate(pairs).predictions


@pytest.mark.parametrize("form", ["path", "entries", "pairs"])
def test_evaluate_passes_machine_of_each_row(form, make_dataset, evaluate, tmp_path, monkeypatch):
    pairs = make_dataset(duration_s=1)
    for recording, row in pairs:
        row |= {"rpm": recording.rpm, "unit": "unknown"}
        row |= {"vanes": 7} if recording.rpm == 1200 else {}
        soundfile.write(tmp_path / row["file"], recording.samples[0], 4000, "FLOAT")
    write_table([row for _, row in pairs], path := tmp_path / "manifest.csv")
    received = set()

    def train_and_record(recordings, *, machine_options, **options):
        for recording, keywords in zip(recordings, machine_options, strict=True):
            received.add(("train", recording.rpm, keywords["machine"].passing_orders))
        return sw.train(recordings, machine_options=machine_options, **options)

    def predict_and_record(model, recording, *, machine, predict=sw.Model.predict):
        received.add(("test", recording.rpm, machine.passing_orders))
        return predict(model, recording, machine=machine)

    monkeypatch.setattr(trials, "train", train_and_record)
    monkeypatch.setattr(sw.Model, "predict", predict_and_record)
    if form == "entries":
        evaluate(read_manifest(path, vanes=5))
    else:
        evaluate(path if form == "path" else pairs, vanes=5)
    expected = {(900, (5,)), (1200, (7,))}
    assert received == {(side, *item) for side in ("train", "test") for item in expected}


def test_evaluate_missing_class_is_marked_and_not_scored(make_dataset, evaluate):
    rows = evaluate(make_dataset()[:-1]).format_pair_rows("none")
    assert [(row["svm"], row["note"]) for row in rows] == [
        ("100.0*", "not in the target: rub"),
        ("100.0*", "not in training, so not scored: rub"),
    ]


def test_evaluate_method_name_does_not_replace_column(make_dataset, evaluate):
    row = evaluate(make_dataset(), {"source": "svm"}).format_pair_rows("none")[0]
    assert (row["source"], row["source (method)"]) == ("900 rpm", "100.0")


def test_evaluate_single_class_source_has_no_score(make_dataset, evaluate):
    result = evaluate(make_dataset()[:5])
    assert [score.accuracy for score in result.scores] == [100, None]
    assert result.format_pair_rows("none")[1]["svm"] == "n/a*"
    assert result.summaries[0].mean == 100


def test_evaluate_target_without_healthy_class_is_marked(make_dataset, evaluate):
    pairs = make_dataset()
    del pairs[4]
    assert "nothing from the target" in evaluate(pairs, settings="healthy").scores[0].note


def test_evaluate_short_recording_fails_one_method_only(make_dataset, evaluate, spy):
    pairs = make_dataset()
    pairs[5] = pairs[5][0].crop(0, 0.8), pairs[5][1]
    result = evaluate(pairs, ["svm", spy], features=True)
    assert result.scores[0].failed
    assert "inner_1200_0.wav from 0.4 to 0.8 s" in result.scores[0].note
    assert [summary.mean for summary in result.summaries] == [None, 25]
    assert result.diagnostics[-1].code == "feature_study_skipped"


def test_evaluate_defaults_skip_what_cannot_run(make_dataset, evaluate, monkeypatch):
    monkeypatch.setattr(plan, "has_torch", lambda: False)
    pairs = [*make_dataset(labels=("inner", "rub")), (make_dataset(seed=1)[0][0], {})]
    result = evaluate(pairs, None, settings=None)
    assert result.methods == ("svm", "pca-svm", "msda-svm", "default")
    assert result.settings == ("none", "unlabelled", "partial", "others")
    assert [diagnostic.code for diagnostic in result.diagnostics] == [
        "unlabeled_rows_skipped",
        "torch_methods_skipped",
        "settings_skipped",
        "halves_of_one_recording",
    ]


@pytest.mark.parametrize(
    ("dataset_options", "options", "code"),
    [
        ({"rpms": [900]}, {"settings": None}, "single_condition"),
        ({"rpms": [900, 920]}, {}, "single_condition"),
        ({}, {"source": 900, "target": 900}, "single_condition"),
        ({}, {"settings": "machines"}, "too_few_machines"),
        ({}, {"settings": "unlabelled", "whole_recordings": True}, "target_not_held_out"),
        ({"labels": ["inner", "rub"]}, {"settings": "healthy"}, "no_healthy_class_to_evaluate"),
    ],
)
def test_evaluate_impossible_setting(dataset_options, options, code, make_dataset, evaluate):
    with pytest.raises(sw.ShaftwiseError) as raised:
        evaluate(make_dataset(**dataset_options), **options)
    assert raised.value.code == "setting_impossible"
    assert raised.value.diagnostic.values["obstacle"].code == code


@pytest.mark.parametrize(
    ("dataset_options", "options", "code"),
    [
        ({"labels": ["rub"]}, {}, "too_few_classes_to_evaluate"),
        ({}, {"settings": "all"}, "unknown_setting"),
        ({}, {"target": 2000}, "unknown_domain"),
        ({}, {"methods": ["knn"]}, "unknown_method"),
        ({}, {"methods": []}, "no_methods"),
        ({}, {"methods": [RidgeClassifier(1), RidgeClassifier(2)]}, "duplicate_method_name"),
        ({}, {"segment_s": 3}, "segment_exceeds_recording"),
        ({}, {"fs": 4000}, "option_needs_manifest"),
    ],
)
def test_evaluate_invalid_request(dataset_options, options, code, make_dataset, evaluate):
    with pytest.raises(sw.ShaftwiseError) as raised:
        evaluate(make_dataset(**dataset_options), **options)
    assert raised.value.code == code


@pytest.mark.parametrize(
    "options",
    [
        {"setting": "none"},
        {"repeat": 5},
        {"repeats": 0},
        {"seed": -1},
        {"max_segments": 0},
        {"segment_s": float("nan")},
        {"single_windows": True, "segment_s": 1},
    ],
)
def test_evaluate_invalid_keyword_is_named_before_reading(options):
    with pytest.raises(sw.ShaftwiseError, match=f"[`']{next(iter(options))}[`']"):
        sw.evaluate("missing.csv", **options)


def test_evaluate_feature_study_separates_classes_not_equal_conditions(make_dataset, evaluate):
    pytest.importorskip("torch")
    pairs = make_dataset(labels=("normal", "rub"), amplitude=3, duration_s=20)
    study = evaluate(pairs, ["amda-pl"], source=900, features=True).features
    assert [row["differ_in"] for row in study.rows()].count("condition") == 2
    assert len(study.rows()) == 6
    across_conditions, across_classes, _ = study.compute_mean_rows()
    for space in ("raw", "msda", "cnn", "amda", "amda-pl"):
        assert across_classes[space] > 3 * across_conditions[space]
        assert [group.points.shape for group in study.groups[space]] == [(20, 2)] * 4
