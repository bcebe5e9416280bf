"""The result of an evaluation, and its tables."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from shaftwise.diagnostics import Diagnostic, format_diagnostics
from shaftwise.errors import UsageError
from shaftwise.evaluation.feature_study import FeatureStudy
from shaftwise.evaluation.latex import format_latex_table
from shaftwise.evaluation.protocol import SETTINGS, Setting
from shaftwise.evaluation.scores import Prediction, Score, Summary
from shaftwise.files import PathLike, write_atomically
from shaftwise.results import Result, Row

NOTE_MARK, NO_SCORE = "*", "n/a"
# The summary's columns that fit the width of a page.
LATEX_SUMMARY_COLUMNS = ("method", "mean", "95% interval", "worst pair", "seed sd", "over svm")


@dataclass(frozen=True)
class Evaluation(Result):
    """Methods compared across conditions. Accuracies are balanced, in percent.

    Attributes:
        summaries: One for each setting and method.
        scores: One for each setting, method and split.
        predictions: One for each decision.
        splits: The role of each file's samples in each split.
        features: Table 2 and the learned features, if they were computed.
        classes: The labels, sorted.
        diagnostics: What was skipped or converted, and what limits the scores' meaning.
        options: The manifest, seeds, segment lengths and healthy class.
    """

    _plot_function = "evaluation.plot_accuracy"

    summaries: tuple[Summary, ...]
    scores: tuple[Score, ...] = field(repr=False)
    predictions: tuple[Prediction, ...] = field(repr=False)
    splits: tuple[Row, ...] = field(repr=False)
    features: FeatureStudy | None = field(repr=False)
    classes: tuple[str, ...]
    diagnostics: tuple[Diagnostic, ...]
    options: Mapping[str, Any]

    @property
    def settings(self) -> tuple[str, ...]:
        """The settings that were run."""
        return tuple(dict.fromkeys(summary.setting for summary in self.summaries))

    @property
    def methods(self) -> tuple[str, ...]:
        """The names of the methods."""
        return tuple(dict.fromkeys(summary.method for summary in self.summaries))

    @property
    def notes(self) -> tuple[str, ...]:
        """The text of `diagnostics`."""
        return format_diagnostics(self.diagnostics)

    def summary(self, method: str, setting: str) -> Summary:
        """Return the figures of one method in one setting.

        Raises:
            UsageError: The method or the setting was not run.
        """
        for summary in self.summaries:
            if (summary.method, summary.setting) == (method, setting):
                return summary
        raise UsageError(
            f"There is no result for {method!r} in {setting!r}. The methods are "
            f"{', '.join(self.methods)}, and the settings {', '.join(self.settings)}."
        )

    def rows(self) -> list[Row]:
        """Return a row for each setting and method."""
        return [_round_floats(summary._asdict()) for summary in self.summaries]

    def describe_setting(self, setting: str) -> str:
        """Return what a setting gives to training, and which claim it supports."""
        claim = self.summary(self.methods[0], setting).claim
        return f"Training gets {SETTINGS[cast('Setting', setting)]}. Supports: {claim}."

    def format_summary_rows(self, setting: str) -> list[Row]:
        """Return one setting's summaries as text for display."""
        return [
            {
                "method": row.method,
                "mean": _format_number(row.mean) or NO_SCORE,
                "95% interval": None if row.low is None else f"{row.low:.0f} to {row.high:.0f}",
                "worst pair": _format_number(row.worst),
                "seed sd": _format_number(row.seed_spread),
                "over svm": _format_number(row.over_svm, "+.1f"),
                "faults called healthy": _format_number(row.faults_called_healthy),
                "confident": _format_number(row.confident),
                "right when confident": _format_number(row.confident_accuracy),
                "fit (s)": _format_number(row.fit_s, ".2f"),
            }
            for row in self.summaries
            if row.setting == setting
        ]

    def format_pair_rows(self, setting: str) -> list[Row]:
        """Return Table 1 as text for display: a row for each pair, a column for each method."""
        pairs = defaultdict(list)
        for score in self.scores:
            if score.setting == setting:
                pairs[score.source, score.target].append(score)
        return [
            {"source": source, "target": target}
            | {_get_method_heading(score.method): _format_score(score) for score in scores}
            | {"note": "; ".join(dict.fromkeys(score.note for score in scores if score.note))}
            for (source, target), scores in pairs.items()
        ]

    def compute_confusion(self, method: str, setting: str) -> list[list[int]]:
        """Count the decisions, with a row for each true class and a column for each predicted."""
        counts = Counter(
            (row.label, row.predicted)
            for row in self.predictions
            if row.method == method and row.setting == setting
        )
        return [[counts[label, predicted] for predicted in self.classes] for label in self.classes]

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the learned features, in types that JSON can hold."""
        return {
            "options": self.options,
            "classes": self.classes,
            "notes": self.notes,
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
            "summary": [
                row | {"confusion": self.compute_confusion(row["method"], row["setting"])}
                for row in self.rows()
            ],
            "scores": [_round_floats(score._asdict()) for score in self.scores],
            "kmmd": self.features.rows() if self.features else [],
            "splits": self.splits,
            "predictions": [prediction._asdict() for prediction in self.predictions],
        }

    def to_latex(self) -> str:
        """Return each setting's summary and Table 1, then the means of Table 2, for booktabs."""
        tables = []
        for setting in self.settings:
            description = self.describe_setting(setting)
            summaries = [
                {column: row[column] for column in LATEX_SUMMARY_COLUMNS}
                for row in self.format_summary_rows(setting)
            ]
            caption = f"Mean balanced accuracy in percent. {description}"
            tables.append(format_latex_table(summaries, caption=caption))
            caption = f"Balanced accuracy of each pair in percent. {description}"
            tables.append(format_latex_table(self.format_pair_rows(setting), caption=caption))
        if study := self.features:
            rows = [
                {
                    key: f"{value:.3f}" if key in study.groups else value
                    for key, value in row.items()
                }
                for row in study.compute_mean_rows()
            ]
            caption = f"Mean KMMD between groups of windows, {study.source} to {study.target}."
            tables.append(format_latex_table(rows, caption=caption))
        return "\n".join(["% Needs \\usepackage{booktabs}.\n", *tables])

    def write_latex(self, path: PathLike) -> None:
        """Write `to_latex` to a UTF-8 file, atomically."""
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(self.to_latex(), encoding="utf-8")


def _format_number(value: float | None, specification: str = ".1f") -> str | None:
    return None if value is None else format(value, specification)


def _get_method_heading(method: str) -> str:
    return f"{method} (method)" if method in ("source", "target", "note") else method


def _format_score(score: Score) -> str:
    text = _format_number(score.accuracy) or NO_SCORE
    return text + NOTE_MARK if score.note else text


def _round_floats(row: Row) -> Row:
    return {key: round(cell, 3) if isinstance(cell, float) else cell for key, cell in row.items()}
