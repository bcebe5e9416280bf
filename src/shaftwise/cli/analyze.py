"""`shaftwise analyze`: the status, levels and findings of each recording, without training."""

from shaftwise.cli import options
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions


def analyze(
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
    """Give a status, levels and ranked findings with their evidence. No training is needed.

    A manifest may give each row its own options, in columns of the same names.

    \b
    Example:
      shaftwise analyze pump.wav --rpm 1780 --unit g --bearing 6205
      shaftwise analyze route.csv --plant plant.toml --out findings.csv --report route.html
    """
    from shaftwise.cli.runner import run_fleet_command
    from shaftwise.machine.description import validate_machine_options
    from shaftwise.monitoring.tasks.analysis import create_analysis_task

    # An invalid flag is reported once, and not for every file.
    validate_machine_options(machine_options)
    entry_options = {**read_options, **machine_options, "baseline": baseline}
    run_fleet_command(
        create_analysis_task(verbose_file=inputs[0].name if len(inputs) == 1 else None),
        inputs,
        entry_options,
        run_options,
        resume=resume,
        as_json=as_json,
        out=out,
        report=report,
    )
