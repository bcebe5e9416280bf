"""`shaftwise demo`: simulate machines, and run the other commands on them as a user would."""

import contextlib
import shlex
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from shaftwise.cli import options
from shaftwise.errors import WriteError


class Step(NamedTuple):
    """A title, and the commands that are run under it."""

    title: str
    commands: tuple[str, ...]
    requires_torch: bool = False


HISTORY_NAME = "plant.db"
STEPS = (
    Step(
        "A plant with a growing fault: its history and its work list",
        (
            f"monitor add {HISTORY_NAME} plant/manifest.csv",
            f"monitor status {HISTORY_NAME} --time 2025-06-18 --report plant.html",
        ),
    ),
    Step(
        "A pump's bearing at two speeds: findings without training",
        ("analyze bearings/manifest.csv --report findings.html",),
    ),
    Step(
        "A reciprocating compressor in crank angle, against a baseline",
        (
            "analyze compressor-80/compressor_004_knock.tdms --machine-kind reciprocating "
            "--baseline compressor-80/compressor_000_normal.tdms --report compressor.html",
        ),
    ),
    Step(
        "The same compressor: train at 80 rpm, and diagnose at 100 and 120 rpm",
        (
            "train compressor-80/manifest.csv -o compressor.model",
            "diagnose compressor.model compressor-new/manifest.csv --out verdicts.csv "
            "--report diagnosis.html",
        ),
    ),
    Step(
        "The same with the AMDA paper's method",
        (
            "train compressor-80/manifest.csv -o amda.model --method amda",
            "diagnose amda.model compressor-new/manifest.csv",
        ),
        requires_torch=True,
    ),
    Step(
        "The pump's recordings: two methods compared across the speeds",
        (
            "evaluate bearings/manifest.csv --setting none --method default --method svm "
            "--no-features --report methods.html",
        ),
    ),
    Step(
        "A rubbing rotor: its portrait from one probe, and its orbit from two",
        (
            "portrait rotor/rotor_000_rub.tdms --channel X --tacho tacho --report portrait.html",
            "orbit rotor/rotor_000_rub.tdms --x X --y Y --tacho tacho --probe-angles 0,90 "
            "--rotation ccw --report orbit.html",
        ),
    ),
)
OUTPUT_FLAGS = ("-o", "--out", "--report")


def demo(output_directory: options.OutDir = Path("shaftwise-demo"), seed: options.Seed = 0) -> None:
    """Simulate machines, run every command on them, and write the reports.

    \b
    Example:
      shaftwise demo --out-dir shaftwise-demo
    """
    from shaftwise.cli.main import app
    from shaftwise.cli.terminal import print_stdout

    output_paths = _check_output_paths(output_directory)
    print_stdout(f"Simulating machines in {output_directory}. No recording here is measured.")
    _simulate_machines(output_directory, seed)
    with contextlib.chdir(output_directory):
        for step in STEPS:
            print_stdout(f"\n== {step.title} ==")
            if step.requires_torch and not find_spec("torch"):
                print_stdout('Skipped: torch is not installed. To add it: pip install ".[deep]"')
                continue
            for command in step.commands:
                print_stdout(f"\n$ shaftwise {command}")
                app(shlex.split(command), prog_name="shaftwise", standalone_mode=False)
    print_stdout("\nOpen the reports in a browser:")
    for path in output_paths:
        if path.suffix == ".html":
            print_stdout(f"  {path}")


def _simulate_machines(directory: Path, seed: int) -> None:
    from shaftwise.simulate.export import write_dataset

    # A history is appended to, so an earlier demo's would mix with this one's.
    (directory / HISTORY_NAME).unlink(missing_ok=True)
    write_dataset("plant", directory / "plant", seed=seed)
    write_dataset("compressor", directory / "compressor-80", seed=seed, count=4, rpms=[80])
    write_dataset(
        "compressor", directory / "compressor-new", seed=seed + 1, count=2, rpms=[100, 120]
    )
    write_dataset("bearing", directory / "bearings", seed=seed, count=1, rpms=[1500, 2100])
    write_dataset("rotor", directory / "rotor", seed=seed, count=1, labels=["rub"], rpm=3000)


def _check_output_paths(directory: Path) -> list[Path]:
    """Return what the commands write, after checking that none of it is a user's file."""
    tokens = [token for step in STEPS for command in step.commands for token in command.split()]
    names = [name for flag, name in pairwise(tokens) if flag in OUTPUT_FLAGS]
    paths = [directory / name for name in (HISTORY_NAME, *names)]
    for path in paths:
        dataset = "plant" if path.stem == "plant" else "compressor-80"
        if path.exists() and not any((directory / dataset).glob("*_000_*.tdms")):
            raise WriteError(f"{path} exists, and is not from a demo. Choose another `out_dir`.")
    return paths
