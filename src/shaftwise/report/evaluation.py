"""The report of an evaluation: the paper's tables and figures, on the user's data."""

from itertools import batched
from typing import cast

from shaftwise.evaluation.feature_study import FeatureStudy
from shaftwise.evaluation.protocol import SETTINGS, Setting
from shaftwise.evaluation.result import Evaluation
from shaftwise.files import PathLike
from shaftwise.plot import evaluation as plots
from shaftwise.report.page import Block, Chart, Columns, Page, Section, Table, Text, write_page


def write_evaluation_report(result: Evaluation, path: PathLike) -> None:
    """Write the report of an evaluation as one HTML file that works offline.

    Raises:
        WriteError: The file cannot be written.
    """
    write_page(build_page(result), path)


def build_page(result: Evaluation) -> Page:
    """Return the page: the overview, then each setting, then the features."""
    overview = Chart(
        result.plot(),
        "Means over pairs of conditions. Bars are 95% intervals over recordings; a new specimen "
        "or machine can fall outside them.",
    )
    sections: list[Block] = [overview, *(Text(note, "muted") for note in result.notes)]
    sections += [_build_setting_section(result, setting) for setting in result.settings]
    if result.features:
        sections.append(_build_feature_section(result.features))
    return Page("Methods compared", _describe_best_method(result), sections, result.options)


def _describe_best_method(result: Evaluation) -> str:
    for setting in result.settings:
        summaries = [result.summary(method, setting) for method in result.methods]
        means = {row.method: round(row.mean, 1) for row in summaries if row.mean is not None}
        if means:
            best = [f"“{method}”" for method, mean in means.items() if mean == max(means.values())]
            noun = "methods" if len(best) > 1 else "method"
            return (
                f"When training gets {SETTINGS[cast('Setting', setting)]}, the highest balanced "
                f"accuracy is {max(means.values()):.1f}%, from the {noun} {', '.join(best)}."
            )
    return "No method could be scored."


def _build_setting_section(result: Evaluation, setting: str) -> Section:
    blocks: list[Block] = [
        result.describe_setting(setting),
        Table(result.format_summary_rows(setting), "Balanced accuracy and fractions, in percent."),
    ]
    if plots.can_plot_improvement(result):
        figure = plots.plot_improvement(result, setting)
        blocks.append(Chart(figure, "Each point is a pair, and the bar is their mean."))
    pairs = result.format_pair_rows(setting)
    matrices: list[Block] = [plots.plot_confusion(result, name, setting) for name in result.methods]
    if len(matrices) % 2:
        matrices.append("")  # The last matrix then keeps to half the width.
    blocks += [
        Section("Each pair", [Table(pairs)], folded=not any(row["note"] for row in pairs)),
        Section(
            "Confusion matrices",
            [
                "The percentage of each true class, over all pairs and seeds.",
                *map(Columns, batched(matrices, 2, strict=True)),
            ],
            folded=True,
        ),
    ]
    return Section(f"Setting: {setting}", blocks)


def _build_feature_section(study: FeatureStudy) -> Section:
    blocks: list[Block] = [
        f"Trained at {study.source}, with unlabelled recordings at {study.target}. Good features "
        "are close where only the condition differs, and far apart where the class does.",
        Table(study.compute_mean_rows(), "Mean KMMD between groups of windows."),
        Section("KMMD between every two groups", [Table(study.rows())], folded=True),
        f"Colour marks the class. Solid lines and filled points are {study.source}, which was "
        f"trained on; dotted lines and open points are {study.target}.",
        *(plots.plot_features(groups, space) for space, groups in study.groups.items()),
    ]
    return Section("Features by class and condition", blocks)
