"""The library's entry points for analysing and diagnosing any number of inputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from shaftwise.diagnostics import Message
from shaftwise.errors import UsageError
from shaftwise.files import PathLike
from shaftwise.machine.description import validate_machine_options
from shaftwise.monitoring.result import FleetResult
from shaftwise.monitoring.runner import Inputs, collect_entries, list_input_paths, run_task
from shaftwise.monitoring.task import Task
from shaftwise.options.fleet import FleetOptions
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions
from shaftwise.options.spec import reject_unknown_options, select_options

if TYPE_CHECKING:
    from shaftwise.classification.model import Model


RESUME_NEEDS_MODEL_FILE = Message(
    "resume_needs_model_file",
    "`resume` needs the path of a model file, to detect that the model has changed.",
)


def analyze_fleet(
    inputs: Inputs,
    *,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    **options: Unpack[FleetOptions],
) -> FleetResult:
    """Analyse every recording that the inputs name, as `shaftwise analyze` does.

    Args:
        inputs: One or more recordings, directories and manifests.
        baseline: A healthy recording, for the inputs whose manifest row names none.
        out: A .csv or .parquet file to write the table to.
        resume: Whether to compute only the inputs that are new, changed or failed since the last
            run with the same `out`.
        options: The keywords of `read` and `analyze`, and `jobs` or `scheduler`.

    Returns:
        An outcome for each recording. One that cannot be analysed has the status "failed".

    Raises:
        UsageError: An option is unknown or invalid, or `out` is one of the inputs.
        ReadError: A manifest is invalid, or there is no recording.
        WriteError: `out` cannot be written.
    """
    from shaftwise.monitoring.tasks.analysis import create_analysis_task

    entry_options = select_entry_options(options, baseline, function_name="analyze_fleet")
    return _run_fleet(create_analysis_task(), inputs, entry_options, options, out, resume)


def diagnose_fleet(
    model: "Model | PathLike",  # noqa: UP037 - `inspect.signature` cannot resolve the name.
    inputs: Inputs,
    *,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    **options: Unpack[FleetOptions],
) -> FleetResult:
    """Diagnose every recording that the inputs name, as `shaftwise diagnose` does.

    Args:
        model: A trained model, or the path of a model file. `resume` needs the path.
        inputs: One or more recordings, directories and manifests.
        baseline: A healthy recording, for the inputs whose manifest row names none.
        out: A .csv or .parquet file to write the table to.
        resume: Whether to compute only the inputs that are new, changed or failed since the last
            run with the same `out` and model file.
        options: The keywords of `read` and `Model.diagnose`, and `jobs` or `scheduler`.

    Returns:
        An outcome for each recording. One that cannot be diagnosed has the status "failed".

    Raises:
        UsageError: An option is unknown or invalid, or `out` is one of the inputs.
        ModelError: The model file cannot be loaded.
        ReadError: A manifest is invalid, or there is no recording.
        WriteError: `out` cannot be written.
    """
    from shaftwise.classification.model import Model, load_model
    from shaftwise.monitoring.tasks.diagnosis import create_diagnosis_task

    entry_options = select_entry_options(options, baseline, function_name="diagnose_fleet")
    if not isinstance(model, Model):
        task = create_diagnosis_task(load_model(model), model_path=Path(model))
    elif resume:
        raise UsageError(RESUME_NEEDS_MODEL_FILE())
    else:
        task = create_diagnosis_task(model)
    return _run_fleet(task, inputs, entry_options, options, out, resume)


def select_entry_options(
    options: Mapping[str, Any], baseline: PathLike | None, *, function_name: str
) -> dict[str, Any]:
    """Validate `FleetOptions`, and return those that apply to each entry, with `baseline`."""
    reject_unknown_options(options, FleetOptions, function_name=function_name)
    machine_options = select_options(options, MachineOptions)
    validate_machine_options(machine_options)
    baseline_option = {} if baseline is None else {"baseline": Path(baseline)}
    return select_options(options, ReadOptions) | machine_options | baseline_option


def _run_fleet(
    task: Task[Any],
    inputs: Inputs,
    entry_options: Mapping[str, Any],
    options: Mapping[str, Any],
    out: PathLike | None,
    resume: bool,
) -> FleetResult:
    input_paths = list_input_paths(inputs)
    table_path = None if out is None else Path(out)
    return run_task(
        task,
        collect_entries(task, input_paths, entry_options, out=table_path),
        settings={"inputs": input_paths, **entry_options},
        out=table_path,
        resume=resume,
        **select_options(options, RunOptions),
    )
