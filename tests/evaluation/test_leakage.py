import importlib.util

import numpy as np
import pytest

import shaftwise as sw

TORCH_METHODS = ["amda-pl"] if importlib.util.find_spec("torch") else []
ADAPTING_METHODS = ["default", "msda-svm-pl", *TORCH_METHODS]


def test_evaluate_shares_no_sample_and_no_file_name(make_dataset, evaluate, spy):
    pairs = [
        (recording.replace(channels=[f"X{100 + index}_DE"]), row | {"machine": f"m{index % 2}"})
        for index, (recording, row) in enumerate(make_dataset((900, 1200, 1500)))
    ]
    assert len(evaluate(pairs, [spy], settings=None).settings) == 6
    for fit in spy.fits:
        trained, tested = (
            np.hstack([recording.samples for recording in recordings])
            for recordings in (fit.training_set.features, fit.tests)
        )
        assert not np.isin(tested, trained).any()
        received = [*fit.training_set.features, *fit.tests]
        assert len({(recording.name, recording.channels) for recording in received}) == 1
        assert all(recording.samples.base.size == recording.samples.size for recording in received)


@pytest.mark.parametrize(
    ("setting", "labeled_count", "unlabeled_count"),
    [("none", 0, 0), ("unlabelled", 0, 4), ("partial", 0, 2), ("healthy", 1, 0)],
)
def test_evaluate_trains_on_first_halves_of_target_only(
    setting, labeled_count, unlabeled_count, make_dataset, evaluate, spy
):
    pairs = make_dataset()
    evaluate(pairs, [spy], settings=setting)
    training_set, tests = spy.fits[0].training_set, spy.fits[0].tests
    received = list(zip(training_set.features, training_set.labels, strict=True))
    target = [(recording, label) for recording, label in received if recording.rpm == 1200]
    assert [recording.duration_s for recording, _ in received if recording.rpm == 900] == [4] * 4
    expected_labels = [training_set.healthy_index] * labeled_count + [None] * unlabeled_count
    assert [label for _, label in target] == expected_labels
    first_halves = {recording.crop(0, 2).samples.tobytes() for recording, _ in pairs[4:]}
    assert all(recording.samples.tobytes() in first_halves for recording, _ in target)
    assert [(recording.duration_s, recording.rpm) for recording in tests] == [(1, 1200)] * 8


def test_evaluate_hides_specimen_of_unlabeled_recordings(make_dataset, evaluate, spy):
    pairs = [(recording, row | {"specimen": row["label"]}) for recording, row in make_dataset()]
    evaluate(pairs, [spy], settings="unlabelled")
    training_set = spy.fits[0].training_set
    is_unlabeled = np.array([label is None for label in training_set.labels])
    assert len(set(training_set.machines[~is_unlabeled])) == 4
    assert len(set(training_set.machines[is_unlabeled])) == 1


def test_evaluate_row_order_does_not_reach_method(make_dataset, evaluate, spy):
    for pairs in (make_dataset(), make_dataset()[::-1]):
        evaluate(pairs, [spy], settings="unlabelled")
    forward, _, backward, _ = (
        [recording.samples[0, 0] for recording in (*fit.training_set.features, *fit.tests)]
        for fit in spy.fits
    )
    assert forward == backward


def test_evaluate_permuted_target_labels_change_no_prediction(make_dataset, evaluate):
    pairs = make_dataset(amplitude=0.3)
    permuted = pairs[:4] + [
        (recording, row | {"label": pairs[(index + 1) % 4][1]["label"]})
        for index, (recording, row) in enumerate(pairs[4:])
    ]

    def collect_decisions(pairs):
        result = evaluate(pairs, ADAPTING_METHODS, settings=["none", "unlabelled"], target=1200)
        return {
            (row.setting, row.method, row.file, row.start_s): (row.predicted, row.confident)
            for row in result.predictions
        }

    expected = collect_decisions(pairs)
    assert len({label for label, _ in expected.values()}) == 4
    assert collect_decisions(permuted) == expected


def test_evaluate_arbitrary_labels_score_at_chance(make_dataset, evaluate):
    # Each recording has its own spectrum, which a leak would let a method recognise.
    rng = np.random.default_rng(0)
    noise = make_dataset((600, 900, 1200), labels=("normal", "rub"), count=20, amplitude=0)
    pairs = [
        (recording.replace(samples=np.convolve(recording.samples[0], rng.normal(size=8))), row)
        for recording, row in noise
    ]
    for summary in evaluate(pairs, ["svm", "default"]).summaries:
        assert summary.low < 50 < summary.high
        assert summary.mean == pytest.approx(50, abs=12)


@pytest.mark.parametrize("span_s", [(0, 4), (1.3, 3.1)])
def test_evaluate_rejects_copy_or_overlapping_cut(span_s, make_dataset, evaluate):
    pairs = make_dataset()
    copy = pairs[0][0].crop(*span_s).replace(rpm=1200, name="copy.wav")
    with pytest.raises(sw.ShaftwiseError) as raised:
        evaluate([*pairs, (copy, {"label": "normal"})])
    assert raised.value.code == "shared_samples"
    assert raised.value.diagnostic.values == {"first": "normal_900_0.wav", "second": "copy.wav"}


@pytest.mark.parametrize("column", ["machine", "specimen"])
def test_evaluate_held_out_machine_is_absent_from_training(column, make_dataset, evaluate):
    pairs = [
        (recording, row | {column: row["file"][-5]}) for recording, row in make_dataset(count=3)
    ]
    result = evaluate(pairs, settings=["none", "machines"], whole_recordings=True)
    claims = [summary.claim for summary in result.summaries]
    assert claims == ["same machine, new condition", "new machine"]
    rows = [row for row in result.splits if row["setting"] == "machines"]
    assert {row["target"] for row in rows} == {"0", "1", "2"}
    assert all((row["file"][-5] == row["target"]) == (row["role"] == "test") for row in rows)
    assert {(row["start_s"], row["stop_s"]) for row in rows} == {(0, 4)}
