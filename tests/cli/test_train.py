import csv
import json
import shutil

import pytest
from threadpoolctl import threadpool_limits

import shaftwise as sw
from shaftwise.simulate.export import write_dataset


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bearings")
    return write_dataset("bearing", directory, count=1, rpms=[1200, 1800], duration_s=2.0)[0]


def test_train_prints_held_out_accuracy(cli, manifest, tmp_path):
    run = cli("train", manifest, "-o", tmp_path / "pump.model")
    assert (run.code, run.err) == (0, "")
    assert "Classes: ball, cage, inner_race, normal, outer_race" in run.out
    assert "new condition" in run.out
    document = json.loads(cli("train", manifest, "-o", tmp_path / "pump.model", "--json").out)
    assert [row["condition"] for row in document["held_out"]] == ["1200 rpm", "1800 rpm"]
    assert all(
        row["accuracy"] >= 0.8 and not row["confident_wrong"] for row in document["held_out"]
    )


def test_train_held_out_condition_not_trained_on(cli, manifest, tmp_path):
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    labels = [row["label"] for row in rows]
    shifted = [*labels[:5], *labels[6:], labels[5]]
    lines = [
        f"{manifest.parent / r['file']},{s},{r['rpm']}" for r, s in zip(rows, shifted, strict=True)
    ]
    (tmp_path / "wrong.csv").write_text("\n".join(["file,label,rpm", *lines]))
    document = json.loads(cli("train", tmp_path / "wrong.csv", "-o", tmp_path / "m", "--json").out)
    assert all(row["accuracy"] <= 0.2 for row in document["held_out"])


def test_train_from_class_directories(cli, manifest, tmp_path):
    for label in ("normal", "ball"):
        (tmp_path / "data" / label).mkdir(parents=True)
        for path in manifest.parent.glob(f"*_{label}.tdms"):
            shutil.copy(path, tmp_path / "data" / label)
    assert cli("train", tmp_path / "data", "-o", tmp_path / "m").code == 0
    assert sw.load_model(tmp_path / "m").classes == ("ball", "normal")


def test_train_on_cluster(cli, manifest, scheduler, tmp_path):
    # A worker has one BLAS thread, and the thread count changes the rounding of a product.
    with threadpool_limits(1):
        local_run = cli("train", manifest, "-o", tmp_path / "m", "--json")
    recording = sw.read(next(manifest.parent.glob("*.tdms")))
    expected = sw.load_model(tmp_path / "m").diagnose(recording)
    assert (
        cli("train", manifest, "-o", tmp_path / "m", "--json", "--scheduler", scheduler)
        == local_run
    )
    assert sw.load_model(tmp_path / "m").diagnose(recording) == expected


def test_train_invalid_input_preserves_model(cli, manifest, tmp_path):
    (tmp_path / "m").write_bytes(b"previous")
    first = next(manifest.parent.glob("*.tdms"))
    (tmp_path / "list.csv").write_text(f"file,label\n{first},normal\ngone.wav,ball\n")
    run = cli("train", tmp_path / "list.csv", "-o", tmp_path / "m")
    assert run.code == 1
    assert "gone.wav does not exist" in run.err
    assert (tmp_path / "m").read_bytes() == b"previous"


def test_train_refuses_to_overwrite_input(cli, manifest):
    before = manifest.read_bytes()
    assert cli("train", manifest, "-o", manifest).code == 2
    assert manifest.read_bytes() == before


def test_train_measured_bearings_at_other_speeds(cli, measured, tmp_path):
    directory = measured / "rigs" / "hit"
    rows = list(csv.DictReader((directory / "manifest.csv").read_text().splitlines()))
    for name, slow in (("slow.csv", True), ("fast.csv", False)):
        selected = [row for row in rows if (row["rpm"] == "600") == slow]
        lines = [f"{directory / r['file']},{r['label']},{r['rpm']},{r['fs']}" for r in selected]
        (tmp_path / name).write_text("\n".join(["file,label,rpm,fs", *lines]))
    assert cli("train", tmp_path / "slow.csv", "-o", tmp_path / "m").code == 0
    verdicts = json.loads(cli("diagnose", tmp_path / "m", tmp_path / "fast.csv", "--json").out)
    is_right = [
        verdict["label"] == row["label"] for verdict, row in zip(verdicts, selected, strict=True)
    ]
    assert sum(is_right) >= 11


def test_train_on_time_span(cli, manifest, tmp_path):
    run = cli("train", manifest, "-o", tmp_path / "m", "--json", "--start", 0.5, "--stop", 1.5)
    assert {row["seconds"] for row in json.loads(run.out)["learned_from"]} == {1.0}


def test_train_matches_library(cli, manifest, tmp_path):
    run = cli("train", manifest, "-o", tmp_path / "m", "--json", "--danger", "9 mm/s")
    model = sw.train(sw.read_manifest(manifest), validate=True, danger="9 mm/s")
    assert json.loads(run.out)["held_out"] == [score.to_row() for score in model.held_out]
    assert sw.load_model(tmp_path / "m").machines == model.machines != ()
