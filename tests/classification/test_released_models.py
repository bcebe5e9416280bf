"""A model that any release saved opens in this one, and gives the results that it gave then."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import shaftwise as sw
from shaftwise.classification.method import METHODS
from shaftwise.classification.model_file import FORMAT_VERSION

RELEASED = Path(__file__).with_name("released")
METHOD_MODELS = sorted(RELEASED.glob("format-?/*.model.gz"))
DEFAULT_MODELS = sorted(RELEASED.glob("format-?-default/*.model.gz"))


def get_test_id(path):
    return f"{path.parent.name}/{path.stem}"


def load_compressed_model(path, directory):
    (directory / "model").write_bytes(gzip.decompress(path.read_bytes()))
    return sw.load_model(directory / "model")


@pytest.mark.parametrize("path", METHOD_MODELS, ids=get_test_id)
def test_load_model_released_method(path, tmp_path):
    model = load_compressed_model(path, tmp_path)
    assert model.classes == ("inner_race", "normal", "outer_race")
    assert (model.healthy, model.fs, model.units) == ("normal", 8000, ("g",))
    assert sum(row["recordings"] for row in model.rows()) == 9
    pinned = json.loads(path.with_name("scores.json").read_text())[path.name.partition(".")[0]]
    for samples, expected in zip(np.load(path.with_name("samples.npy")), pinned, strict=True):
        scores = model.diagnose(sw.Recording(samples, fs=8000, rpm=1700, units="g")).scores
        assert scores == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("path", DEFAULT_MODELS, ids=get_test_id)
def test_load_model_released_default_method(path, saved_again, tmp_path):
    model = load_compressed_model(path, tmp_path)
    if saved_again:
        model.save(tmp_path / "again")
        model = sw.load_model(tmp_path / "again")
    pinned = json.loads(path.with_name("verdicts.json").read_text())
    samples = np.load(path.with_name("samples.npy")).astype("float32")[:, : len(model.channels)]
    expected_verdicts = pinned["verdicts"][path.name.partition(".")[0]]
    for case, expected in zip(pinned["inputs"], expected_verdicts, strict=True):
        scaled = samples[case["index"]] * case["gain"]
        verdict = model.predict(sw.Recording(scaled, fs=pinned["fs"], rpm=case["rpm"], units="g"))
        assert (verdict.label, verdict.confident) == (expected["label"], expected["confident"])
        assert list(verdict.scores.values()) == pytest.approx(
            expected["scores"], rel=0.01, abs=1e-6
        )


def test_current_format_has_model_of_each_method():
    directory = RELEASED / f"format-{FORMAT_VERSION}"
    assert {path.name.partition(".")[0] for path in directory.glob("*.gz")} == set(METHODS)
