import shutil

import pytest

import shaftwise as sw
from shaftwise.io.tables import write_table


@pytest.fixture(scope="session")
def simulated_route(tmp_path_factory):
    """The manifest rows of the simulated plant, with absolute paths and no labels."""
    manifest, rows = sw.write_dataset("plant", tmp_path_factory.mktemp("plant"), count=20)
    return [row | {"file": manifest.parent / row["file"], "label": None} for row in rows]


@pytest.fixture(scope="session")
def _complete_history_path(simulated_route, tmp_path_factory):
    directory = tmp_path_factory.mktemp("history")
    write_table(simulated_route, directory / "route.csv")
    sw.open_history(directory / "plant.db").add_recordings(directory / "route.csv")
    return directory / "plant.db"


@pytest.fixture
def history(_complete_history_path, tmp_path, monkeypatch):
    """A history of the whole simulated route, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return sw.open_history(shutil.copy(_complete_history_path, "plant.db"))
