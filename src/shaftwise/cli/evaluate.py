"""`shaftwise evaluate`: compare methods across conditions and machines."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from shaftwise.cli import options
from shaftwise.errors import ShaftwiseError, UsageError
from shaftwise.options.machine import MachineOptions
from shaftwise.options.read import ReadOptions
from shaftwise.options.run import RunOptions

if TYPE_CHECKING:
    from shaftwise.evaluation.result import Evaluation

Manifest = Annotated[
    Path, Argument(metavar="MANIFEST", help="A table with file, label, and rpm or condition.")
]
Methods = Annotated[
    list[str] | None,
    Option(
        "--method",
        metavar="M",
        help="default; the AMDA paper's svm, pca-svm, dbn, dbn-svm, cnn, msda-svm and amda (these "
        "eight run if none is given); msda-svm-pl, amda-pl, dann, dan or deep-coral. A suffix such "
        "as +log_amplitude turns on one of our additions. Repeatable.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--setting",
        metavar="S",
        help="none, unlabelled, partial, healthy, others or machines. Repeatable; all if none.",
    ),
]
Sources = Annotated[
    list[str] | None,
    Option("--source", metavar="NAME", help="A condition, rpm or machine to train on. Repeatable."),
]
Targets = Annotated[
    list[str] | None,
    Option("--target", metavar="NAME", help="A condition, rpm or machine to test on. Repeatable."),
]
Repeats = Annotated[int, Option("--repeats", metavar="N", min=1, help="The number of seeds.")]
Segment = Annotated[
    float | None,
    Option("--segment", metavar="SECONDS", help="Length per decision; else 1 s or 10 revolutions."),
]
SingleWindows = Annotated[
    bool, Option("--single-windows", help="Decide on each 2000-sample window, as the paper does.")
]
WholeRecordings = Annotated[
    bool, Option("--whole-recordings", help="Decide on each whole recording.")
]
MaxSegments = Annotated[
    int | None, Option("--max-segments", metavar="N", min=1, help="Most decisions per recording.")
]
NoFeatures = Annotated[bool, Option("--no-features", help="Skip KMMD and the feature figures.")]
Predictions = Annotated[
    Path | None, Option("--predictions", metavar="FILE", help="Write every decision to a table.")
]
Splits = Annotated[
    Path | None, Option("--splits", metavar="FILE", help="Write each sample's role to a table.")
]
Latex = Annotated[
    Path | None,
    Option("--latex", metavar="FILE", help="Write the tables as LaTeX, to a .tex file."),
]
Figures = Annotated[
    Path | None,
    Option("--figures", metavar="DIR", help="Write the figures as images. Needs the extra images."),
]
FigureFormats = Annotated[
    list[str] | None,
    Option("--figure-format", metavar="F", help="svg (the default), pdf or png. Repeatable."),
]


def evaluate(
    manifest: Manifest,
    *,
    methods: Methods = None,
    settings: Settings = None,
    sources: Sources = None,
    targets: Targets = None,
    repeats: Repeats = 1,
    segment_s: Segment = None,
    single_windows: SingleWindows = False,
    whole_recordings: WholeRecordings = False,
    max_segments: MaxSegments = None,
    no_features: NoFeatures = False,
    healthy: options.Healthy = None,
    read_options: ReadOptions,
    machine_options: MachineOptions,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    run_options: RunOptions,
    as_json: options.Json = False,
    out: options.Out = None,
    predictions: Predictions = None,
    splits: Splits = None,
    latex: Latex = None,
    figures: Figures = None,
    figure_formats: FigureFormats = None,
    report: options.Report = None,
) -> None:
    """Compare methods across conditions, without leakage.

    Each method is trained at one condition and tested at every other. --out holds a row for each
    setting, method and pair.

    \b
    Example:
      shaftwise evaluate manifest.csv --method amda --method default --report methods.html
    """
    from shaftwise.cli.terminal import print_json, print_stderr, show_progress
    from shaftwise.evaluation import run
    from shaftwise.io.tables import write_table

    _check_output_paths(
        manifest, {"out": out, "predictions": predictions, "splits": splits, "latex": latex}, report
    )
    image_formats: Any = _check_figure_options(figures, figure_formats)
    library_options: dict[str, Any] = {**read_options, **machine_options, **run_options}
    with show_progress("Reading") as update_progress:
        result = run.evaluate(
            manifest,
            methods,
            settings=settings,  # type: ignore[arg-type]
            source=sources,
            target=targets,
            seed=seed,
            repeats=repeats,
            segment_s=segment_s,
            single_windows=single_windows,
            whole_recordings=whole_recordings,
            max_segments=max_segments,
            features=not no_features,
            healthy=healthy,
            device=device,
            progress=update_progress,
            **library_options,
        )
    document = result.to_dict()
    if as_json:
        print_json(document)
    else:
        _print_tables(result)
    failures = dict.fromkeys(score.note for score in result.scores if score.failed)
    for failure in failures:
        print_stderr(f"Error: {failure}")
    if all(score.accuracy is None for score in result.scores):
        raise ShaftwiseError(f"Nothing in {manifest} could be scored, so no file was written.")
    for path, key in ((out, "scores"), (predictions, "predictions"), (splits, "splits")):
        if path:
            write_table(document[key], path)
    if latex:
        result.write_latex(latex)
    if report:
        from shaftwise.report.evaluation import write_evaluation_report

        write_evaluation_report(result, report)
    if figures:
        from shaftwise.plot.evaluation import write_figures

        write_figures(result, figures, image_formats)
    if failures:
        sys.exit(1)


def _check_output_paths(
    manifest: Path, tables: Mapping[str, Path | None], report: Path | None
) -> None:
    from shaftwise.io.manifest import collect_inputs
    from shaftwise.io.tables import TABLE_SUFFIXES
    from shaftwise.monitoring.outputs import OUTPUT_SUFFIX_INVALID, check_outputs

    paths = {parameter: path for parameter, path in tables.items() if path}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise UsageError(f"Each of `{'`, `'.join(paths)}` needs a file of its own.")
    if not paths and not report:
        return
    entries = collect_inputs([manifest])
    inputs = [manifest, *(path for entry in entries for path in entry.get_input_paths())]
    check_outputs(inputs, report=report)
    for parameter, path in paths.items():
        check_outputs(inputs, other=path)
        suffixes = (".tex",) if parameter == "latex" else TABLE_SUFFIXES
        if path.suffix.lower() not in suffixes:
            raise UsageError(
                OUTPUT_SUFFIX_INVALID(
                    parameter=parameter, path=str(path), suffixes=" or ".join(suffixes)
                )
            )


def _check_figure_options(directory: Path | None, formats: list[str] | None) -> list[str]:
    if directory is None:
        if formats:
            raise UsageError("`figure_format` needs `figures`, the directory to write to.")
        return []
    from shaftwise.monitoring.outputs import check_outputs
    from shaftwise.plot.images import check_image_export

    formats = check_image_export(formats or "svg")
    check_outputs([], other=directory / f"accuracy.{formats[0]}")
    return formats


def _print_tables(result: Evaluation) -> None:
    from shaftwise.cli.terminal import print_stdout, print_table

    print_stdout("Balanced accuracy and fractions, in percent.")
    for setting in result.settings:
        print_stdout()
        title = f"[{setting}] {result.describe_setting(setting)}"
        print_table(result.format_summary_rows(setting), title=title)
        print_stdout()
        print_table(result.format_pair_rows(setting))
    if study := result.features:
        print_stdout()
        title = f"Mean KMMD between groups, {study.source} to {study.target}"
        print_table(study.compute_mean_rows(), title=title)
    for note in result.notes:
        print_stdout()
        print_stdout(note)
