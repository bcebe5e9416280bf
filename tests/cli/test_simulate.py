import json

from shaftwise.simulate.export import write_dataset


def test_simulate_matches_library(cli, tmp_path):
    run = cli("simulate", "rotor", "--out-dir", tmp_path / "a", "--count", 1, "--seed", 3, "--json")
    manifest_path, rows = write_dataset("rotor", tmp_path / "b", count=1, seed=3)
    assert json.loads(run.out)["recordings"] == rows
    for path in manifest_path.parent.iterdir():
        assert (tmp_path / "a" / path.name).read_bytes() == path.read_bytes()


def test_simulate_foreign_manifest_names_the_flag(cli, tmp_path):
    (tmp_path / "manifest.csv").write_text("file,label\npump.wav,normal\n")
    run = cli("simulate", "lorenz", "--out-dir", tmp_path)
    assert run.code == 1
    assert "--out-dir" in run.err
