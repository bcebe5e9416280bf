import csv
import shutil
from pathlib import Path

import pytest
import soundfile

import shaftwise as sw
from shaftwise.simulate.bearing import bearing


class Workspace:
    """A trained model, and helpers that write recordings and manifests for it."""

    fs = 12_800
    rpm = 1800

    def __init__(self, directory):
        self.model_path = directory / "pump.model"
        labels = ["normal", "outer_race"] * 3
        recordings = [self.simulate_recording(label, 3, seed) for seed, label in enumerate(labels)]
        sw.train(recordings, labels).save(self.model_path)
        self.recording_paths = {label: directory / f"{label}.wav" for label in labels}
        for label, path in self.recording_paths.items():
            self.write_wav(path, self.simulate_recording(label, 1, seed=99).samples[0])

    def simulate_recording(self, fault, duration_s, seed):
        return bearing(
            fault, rpm=self.rpm, fs=self.fs, duration_s=duration_s, severity=1, seed=seed
        )

    def write_wav(self, path, samples):
        soundfile.write(path, samples, self.fs, subtype="FLOAT")

    def copy_recording(self, fault, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(self.recording_paths[fault], path))

    def create_route(self, directory, count):
        """Fill a directory with recordings, of which every third has a fault."""
        for index in range(count):
            fault = "normal" if index % 3 else "outer_race"
            self.copy_recording(fault, f"{directory}/{index:03d}.wav")
        return Path(directory)

    @staticmethod
    def write_manifest(path, rows):
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)
        return Path(path)

    @staticmethod
    def read_table(path):
        with Path(path).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


@pytest.fixture(scope="session")
def _shared_workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def workspace(_shared_workspace, tmp_path, monkeypatch):
    """A `Workspace`, with an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return _shared_workspace


@pytest.fixture
def diagnose(cli, workspace):
    """Run `shaftwise diagnose` with the workspace's model, speed and unit."""
    options = ("--rpm", workspace.rpm, "--unit", "g")
    return lambda *arguments: cli("diagnose", workspace.model_path, *options, *arguments)
