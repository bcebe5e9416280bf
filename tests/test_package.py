"""Properties of the package as a whole: exports, start-up imports, help and diagnostic codes."""

import ast
import inspect
import pkgutil
import re
import subprocess
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import soundfile

import shaftwise as sw
from shaftwise.cli.main import COMMANDS

SOURCE_PATHS = sorted(Path(sw.__file__).parent.rglob("*.py"))
LIST_IMPORTED_MODULES = """
import sys
from shaftwise.cli.main import main
try:
    main(sys.argv[1:])
except SystemExit as error:
    print(error.code, *sys.modules)
"""


@pytest.fixture(scope="module")
def source_nodes():
    return [node for path in SOURCE_PATHS for node in ast.walk(ast.parse(path.read_text("utf-8")))]


def get_imported_modules(*arguments):
    command = [sys.executable, "-c", LIST_IMPORTED_MODULES, *arguments]
    exit_code, *modules = subprocess.check_output(command, text=True).splitlines()[-1].split()
    assert exit_code == "0"
    return set(modules)


def normalize_distribution(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def test_package_is_typed():
    assert files("shaftwise").joinpath("py.typed").is_file()


@pytest.mark.parametrize("name", sw.__all__)
def test_public_signatures_can_be_inspected(name):
    owner = getattr(sw, name)
    for function in filter(inspect.isfunction, [owner, *dict(inspect.getmembers(owner)).values()]):
        assert isinstance(inspect.signature(function), inspect.Signature)


def test_help_imports_neither_numpy_nor_rich():
    assert not get_imported_modules("--help") & {"numpy", "rich.console"}


def test_diagnose_imports_nothing_heavy(tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.1, (2, 8000))
    sw.train([sw.Recording(row, fs=8000, rpm=900) for row in samples], "ab").save(tmp_path / "m")
    soundfile.write(tmp_path / "a.wav", samples[0], 8000)
    modules = get_imported_modules("diagnose", tmp_path / "m", tmp_path / "a.wav", "--rpm", "900")
    assert not modules & {"torch", "plotly", "pandas", "sklearn", "scipy.signal", "joblib"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_example(cli, command):
    assert re.search(rf"Examples?:\s+shaftwise {command}", cli(command, "--help").out)


def test_diagnostic_codes_are_unique(source_nodes):
    codes = Counter(
        node.args[0].value
        for node in source_nodes
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Message"
    )
    assert len(codes) > 100
    assert [code for code, count in codes.items() if count > 1] == []


def test_plot_functions_exist(source_nodes):
    names = [
        node.value.value
        for node in source_nodes
        if isinstance(node, ast.Assign | ast.AnnAssign)
        and node.value
        and ast.unparse(node).startswith("_plot_function")
    ]
    assert names
    assert all(callable(pkgutil.resolve_name(f"shaftwise.plot.{name}")) for name in names)


def test_imported_packages_are_declared(source_nodes):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in ("deep", "cluster", "images")]
    requirements = [item for group in (project["dependencies"], *extras) for item in group]
    declared = {normalize_distribution(re.match(r"[\w.-]+", item)[0]) for item in requirements}
    modules = [node.module for node in source_nodes if isinstance(node, ast.ImportFrom)]
    modules += [a.name for node in source_nodes if isinstance(node, ast.Import) for a in node.names]
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    distributions = packages_distributions()
    undeclared = [
        package
        for package in packages - {"shaftwise"}
        if declared.isdisjoint(map(normalize_distribution, distributions.get(package, [package])))
    ]
    assert undeclared == []
