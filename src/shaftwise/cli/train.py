"""`shaftwise train`: a model from labelled and unlabelled recordings."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from shaftwise.cli import options
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions

if TYPE_CHECKING:
    from shaftwise.classification.model import HeldOutScore, Model
    from shaftwise.results import Row

Manifest = Annotated[
    Path,
    Argument(
        metavar="MANIFEST",
        help="A table with file, label and rpm; or a directory with a subdirectory for each class.",
    ),
]
Output = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
MethodName = Annotated[
    str, Option("--method", metavar="M", help="default, or a method of `shaftwise evaluate`.")
]

HELD_OUT_TITLES = {
    "machine": "Accuracy on a new machine: each was left out of training in turn",
    "condition": "Accuracy at a new condition of the same machines: each was left out in turn",
}


def train(
    manifest: Manifest,
    output: Output,
    method: MethodName = "default",
    healthy: options.Healthy = None,
    *,
    read_options: ReadOptions,
    machine_options: MachineOptions,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    run_options: RunOptions,
    as_json: options.Json = False,
) -> None:
    """Learn to diagnose a machine from labelled and unlabelled recordings.

    Rows with an empty label are unlabelled. Healthy recordings alone give a model that says
    changed or unchanged. With `machine` and `bearing` columns, the model carries over to other
    specimens and bearing sizes.

    \b
    Example:
      shaftwise train manifest.csv -o pump.model
    """
    from shaftwise import batch
    from shaftwise.classification import training
    from shaftwise.classification.method import DEFAULT_METHOD, get_method
    from shaftwise.cli.terminal import print_json, show_progress
    from shaftwise.io.manifest import collect_inputs
    from shaftwise.monitoring.outputs import check_outputs

    entries = collect_inputs(manifest, **read_options, **machine_options)
    input_paths = [path for entry in entries for path in entry.get_input_paths()]
    check_outputs([manifest, *input_paths], other=output)
    if run_options.get("scheduler"):
        entries = [entry.resolve_paths(Path.cwd()) for entry in entries]
    with show_progress("Reading") as update_progress:
        model = training.train(
            entries,
            method=method,
            healthy=healthy,
            # The other methods take too long to fit again for each condition.
            validate=get_method(method).name == DEFAULT_METHOD,
            seed=seed,
            device=device,
            progress=update_progress,
            mapper=partial(batch.run, **run_options),
        )
    model.save(output)
    if as_json:
        print_json({"model": output, **model.to_dict()})
    else:
        _print_model(model, output)


def _print_model(model: Model, output: Path) -> None:
    from shaftwise.cli.terminal import print_stdout, print_table

    channels = ", ".join(
        f"{channel} ({unit})" if unit else channel
        for channel, unit in zip(model.channels, model.units, strict=True)
    )
    print_stdout(f"Wrote {output}: method {model.method}, {model.fs:g} Hz, channels {channels}")
    print_stdout(f"Classes: {', '.join(model.classes)}")
    if model.healthy is None:
        print_stdout("No class is marked as healthy; --healthy names one.")
    print_stdout(_format_speeds(model.speeds_rpm))
    print_stdout()
    conditions = dict.fromkeys(summary.condition for summary in model.training_summaries)
    print_table([_build_condition_row(model, name) for name in conditions], title="Learned from")
    for kind, title in HELD_OUT_TITLES.items():
        if rows := [_build_score_row(score) for score in model.held_out if score.kind == kind]:
            print_stdout()
            print_table(rows, title=title)


def _build_condition_row(model: Model, condition: str) -> Row:
    summaries = [row for row in model.training_summaries if row.condition == condition]
    return {
        "condition": condition,
        "classes": sum(1 for row in summaries if row.label),
        "labelled": sum(row.recording_count for row in summaries if row.label),
        "unlabelled": sum(row.recording_count for row in summaries if not row.label),
        "seconds": round(sum(row.duration_s for row in summaries)),
    }


def _build_score_row(score: HeldOutScore) -> Row:
    return {
        score.kind: score.name,
        "when held out": f"{score.accuracy:.0%} right; {score.confident_count} of "
        f"{score.recording_count} confident, {score.confident_wrong_count} of them wrong",
    }


def _format_speeds(speeds_rpm: Sequence[float]) -> str:
    if not speeds_rpm:
        return "No speed is known. Add an rpm column to diagnose at other speeds."
    low, high = f"{min(speeds_rpm):.0f}", f"{max(speeds_rpm):.0f}"
    return f"Labelled speeds: {low if low == high else f'{low} to {high}'} rpm"
