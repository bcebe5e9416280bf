import numpy as np
import pytest

import shaftwise as sw
from shaftwise.errors import UsageError, WriteError
from shaftwise.simulate import rotor
from shaftwise.simulate.export import write_dataset


def test_write_dataset_round_trip(tmp_path):
    _, rows = write_dataset("rotor", tmp_path, seed=3, count=1, labels=["rub"])
    expected, _ = next(rotor.dataset(seed=3, count=1, labels=["rub"]))
    actual = sw.read(tmp_path / rows[0]["file"], tacho=rows[0]["tacho"])
    assert (actual.channels, actual.units) == (expected.channels, expected.units)
    assert actual.rpm == pytest.approx(expected.rpm, rel=1e-3)
    assert actual.fs == pytest.approx(expected.fs)
    np.testing.assert_allclose(actual.samples, expected.samples, atol=1e-4)


def test_write_dataset_replaces_earlier_simulation(tmp_path):
    contents = []
    for seed in (0, 1):
        _, rows = write_dataset("lorenz", tmp_path, seed=seed, duration_s=1)
        contents.append((tmp_path / rows[0]["file"]).read_bytes())
    assert contents[0] != contents[1]


@pytest.mark.parametrize("name", ["manifest.csv", "lorenz_000_lorenz.tdms"])
def test_write_dataset_keeps_foreign_file(name, tmp_path):
    (tmp_path / name).write_text("file,label\npump.wav,normal\n")
    with pytest.raises(WriteError) as raised:
        write_dataset("lorenz", tmp_path, duration_s=1)
    assert raised.value.code == "output_not_a_simulation"
    assert "pump.wav" in (tmp_path / name).read_text()


def test_write_dataset_unknown_kind(tmp_path):
    with pytest.raises(UsageError) as raised:
        write_dataset("noise", tmp_path)
    assert raised.value.code == "unknown_simulator"


@pytest.mark.parametrize(("name", "value"), [("cuont", 1), ("count", 0), ("seed", -1)])
def test_write_dataset_invalid_parameter_is_named(name, value, tmp_path):
    with pytest.raises(UsageError, match=name):
        write_dataset("bearing", tmp_path, **{name: value})
    assert not list(tmp_path.iterdir())
