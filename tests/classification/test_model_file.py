import json
import pickle

import numpy as np
import pytest
import safetensors

import shaftwise as sw
from shaftwise.classification.model_file import read_model_file, write_model_file
from shaftwise.errors import ModelError


@pytest.fixture
def model_path(pump_model, tmp_path):
    pump_model.save(tmp_path / "pump.model")
    return tmp_path / "pump.model"


def test_load_model_round_trip(pump_model, pump, model_path):
    loaded, recording = sw.load_model(model_path), pump("outer_race", rpm=2000)
    expected = pump_model.diagnose(recording)
    assert loaded.diagnose(recording) == expected
    assert loaded.rows() == pump_model.rows()
    assert pickle.loads(pickle.dumps(loaded)).diagnose(recording) == expected


def test_save_writes_plain_safetensors(model_path):
    with safetensors.safe_open(model_path, framework="numpy") as file:
        metadata = json.loads(file.metadata()["shaftwise"])
    assert (metadata["format"], metadata["method"]) == (2, "views")


def test_save_size_linear_in_class_count(tmp_path):
    def measure_size(class_count):
        samples = np.random.default_rng(0).normal(size=(2 * class_count, 1024))
        recordings = [sw.Recording(row, fs=1000) for row in samples]
        sw.train(recordings, [*range(class_count)] * 2).save(tmp_path / "model")
        return (tmp_path / "model").stat().st_size

    assert measure_size(120) < 3.1 * measure_size(40)


def test_load_model_detects_any_damage(model_path):
    content, rng = model_path.read_bytes(), np.random.default_rng(0)
    for offset in [0, 9, *rng.integers(0, 1500, 40), *rng.integers(0, len(content), 20)]:
        flipped = bytearray(content)
        flipped[offset] ^= 0x14
        for damaged in (flipped, content[:offset]):
            model_path.write_bytes(damaged)
            with pytest.raises(ModelError) as error:
                sw.load_model(model_path)
            assert error.value.code in ("model_damaged", "model_too_new")


@pytest.mark.parametrize("change", [{"format": 99}, {"method_version": 99}, {"method": "later"}])
def test_load_model_rejects_newer_release(model_path, change):
    metadata, arrays = read_model_file(model_path)
    write_model_file(model_path, metadata | change, arrays)
    with pytest.raises(ModelError) as error:
        sw.load_model(model_path)
    assert error.value.code == "model_too_new"
