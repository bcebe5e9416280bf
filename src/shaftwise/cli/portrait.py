"""`shaftwise portrait`: SOM-LTSA portraits and the fault, from one channel."""

import re
from typing import Annotated, Any, Literal

from typer import Option

from shaftwise.cli import options
from shaftwise.cli.option_groups import Without
from shaftwise.errors import UsageError
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions


def _declare_integer(flag: str, help_text: str) -> Any:
    return Option(flag, metavar="N", help=help_text)


def portrait(
    inputs: options.Inputs,
    *,
    read_options: ReadOptions,
    window: Annotated[
        int | None, _declare_integer("--window", "Samples in a delay vector.")
    ] = None,
    decimation: Annotated[
        int | None, _declare_integer("--decimation", "Divide the sampling rate by N.")
    ] = None,
    dimension: Annotated[
        int | None, _declare_integer("--dimension", "The number of coordinates.")
    ] = None,
    pair: Annotated[
        list[str] | None,
        Option("--pair", metavar="I,J", help="Two coordinates to plot, from 0. Repeatable."),
    ] = None,
    neighbourhood: Annotated[
        Literal["som", "som-radius", "fixed", "contraction"],
        Option("--neighbourhood", metavar="RULE", help="som, som-radius, fixed or contraction."),
    ] = "som",
    neighbours: Annotated[
        int | None,
        _declare_integer("--neighbours", "Nodes per point (SOM rules), or points per patch."),
    ] = None,
    seed: options.Seed = 0,
    machine_options: Annotated[MachineOptions, Without("probe_angles", "rotation")],
    baseline: options.Baseline = None,
    run_options: RunOptions,
    resume: options.Resume = False,
    as_json: options.Json = False,
    out: options.Out = None,
    report: options.Report = None,
) -> None:
    """Plot one channel's phase portraits, and name its fault with the rules of analyze.

    It takes the first channel, or each that --channel names. The window, decimation, dimension
    and pairs are selected from the signal unless they are given.

    \b
    Example:
      shaftwise portrait turbine.tdms --rpm 446 --unit um --report portrait.html
      shaftwise portrait turbine.tdms --neighbourhood fixed --neighbours 20 --pair 0,2
    """
    from shaftwise.cli.runner import run_fleet_command
    from shaftwise.machine.description import validate_machine_options
    from shaftwise.monitoring.tasks.portrait import create_portrait_task
    from shaftwise.phase.settings import PortraitSettings

    # An invalid flag is reported once, and not for every file.
    settings = PortraitSettings(window, decimation, dimension, neighbourhood, neighbours, seed)
    settings.validate()
    validate_machine_options(machine_options)
    pairs = [_parse_pair(text) for text in pair] if pair else None
    run_fleet_command(
        create_portrait_task(settings, pairs, include_nonlinear=as_json or out is not None),
        inputs,
        {**read_options, **machine_options, "baseline": baseline},
        run_options,
        resume=resume,
        as_json=as_json,
        out=out,
        report=report,
    )


def _parse_pair(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,3})\s*,\s*(\d{1,3})\s*", text)):
        raise UsageError(f"--pair takes two coordinates, such as 0,2; got {text}.")
    return int(match[1]), int(match[2])
