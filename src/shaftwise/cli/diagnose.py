"""`shaftwise diagnose`: a model's verdict on each recording."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from shaftwise.cli import options
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions


def diagnose(
    model_path: Annotated[Path, Argument(metavar="MODEL", help="A model from `shaftwise train`.")],
    inputs: options.Inputs,
    *,
    read_options: ReadOptions,
    machine_options: MachineOptions,
    baseline: options.Baseline = None,
    run_options: RunOptions,
    resume: options.Resume = False,
    as_json: options.Json = False,
    out: options.Out = None,
    report: options.Report = None,
) -> None:
    """Give a verdict on each recording, or say that it is uncertain.

    With any machine option or a baseline, the findings of `analyze` are shown beside the class.

    \b
    Example:
      shaftwise diagnose pump.model new-recordings/ --rpm 1200 --out verdicts.csv
      shaftwise diagnose pump.model route.csv --bearing 6206 --report route.html
    """
    from shaftwise.classification.model import load_model
    from shaftwise.cli.runner import run_fleet_command
    from shaftwise.machine.description import validate_machine_options
    from shaftwise.monitoring.tasks.diagnosis import create_diagnosis_task

    # An invalid flag is reported once, and not for every file.
    validate_machine_options(machine_options)
    run_fleet_command(
        create_diagnosis_task(load_model(model_path), model_path=model_path),
        inputs,
        {**read_options, **machine_options, "baseline": baseline},
        run_options,
        resume=resume,
        as_json=as_json,
        out=out,
        report=report,
    )
