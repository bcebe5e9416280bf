import runpy
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def models(request):
    """The benchmarks' random machines, which share no code with the rules."""
    path = request.config.rootpath / "benchmarks" / "machine_models.py"
    return SimpleNamespace(**runpy.run_path(str(path)))
