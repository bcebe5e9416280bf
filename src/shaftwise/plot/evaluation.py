"""Figures of an evaluation: accuracy, improvement, confusion and learned features."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import plotly.graph_objects as go

from shaftwise.evaluation.feature_study import WindowGroup
from shaftwise.evaluation.result import Evaluation
from shaftwise.evaluation.run import BASELINE_METHOD
from shaftwise.files import PathLike
from shaftwise.plot.images import ImageFormat, write_images
from shaftwise.plot.style import GREY, create_figure, escape_text, get_color, get_symbol

SPACE_TITLES = {"raw": "Input", "msda": "mSDA", "cnn": "CNN", "amda": "AMDA", "amda-pl": "AMDA-PL"}
# Mean spectra are averaged down to this many points, because single bins are mostly noise.
MAX_PROFILE_POINTS = 250
MAX_FILE_NAME_PART = 60


def plot_accuracy(result: Evaluation) -> go.Figure:
    """Plot each method's mean and interval in each setting, with the level of chance."""
    figure = create_figure(
        "Accuracy by setting",
        x="Setting: what training gets from the target",
        y="Balanced accuracy (%)",
        height=420,
    )
    for index, method in enumerate(result.methods):
        rows = [result.summary(method, setting) for setting in result.settings]
        mean, low, high = np.array([(row.mean, row.low, row.high) for row in rows], float).T
        figure.add_scatter(
            x=result.settings,
            y=mean,
            name=escape_text(method),
            mode="markers",
            offsetgroup=index,
            marker={"color": get_color(index), "symbol": get_symbol(index), "size": 10},
            error_y={"array": high - mean, "arrayminus": mean - low, "width": 0, "thickness": 1.2},
        )
    chance = 100 / len(result.classes)
    figure.add_hline(chance, line={"color": GREY, "dash": "dot"}, annotation_text="chance")
    figure.update_layout(scattermode="group", scattergap=0.3, showlegend=True)
    return figure.update_yaxes(range=[0, 103]).update_xaxes(showgrid=False)


def can_plot_improvement(result: Evaluation) -> bool:
    """Return whether the result has the baseline and another method."""
    return BASELINE_METHOD in result.methods and len(result.methods) > 1


def plot_improvement(result: Evaluation, setting: str) -> go.Figure:
    """Plot each method's gain over the baseline: a point for each pair, and a bar for the mean."""
    figure = create_figure(f"Improvement over {BASELINE_METHOD}", y="Points of balanced accuracy")
    accuracies = {
        (score.method, score.source, score.target): score.accuracy
        for score in result.scores
        if score.setting == setting and score.accuracy is not None
    }
    methods = {index: name for index, name in enumerate(result.methods) if name != BASELINE_METHOD}
    for x, (index, method) in enumerate(methods.items()):
        gains = {
            escape_text(f"{source} to {target}"): accuracy - baseline
            for (name, source, target), accuracy in accuracies.items()
            if name == method
            and (baseline := accuracies.get((BASELINE_METHOD, source, target))) is not None
        }
        mean = result.summary(method, setting).over_svm
        figure.add_bar(x=[x], y=[mean], marker_color=get_color(index), opacity=0.35, name="mean")
        figure.add_scatter(
            x=x + np.linspace(-0.3, 0.3, len(gains) + 2)[1:-1],
            y=list(gains.values()),
            text=list(gains),
            mode="markers",
            marker={"color": get_color(index), "symbol": get_symbol(index), "size": 7},
            hovertemplate="%{text}: %{y:+.1f}<extra></extra>",
        )
    # Fewer than four bars keep the width that four would have.
    margin = 0.5 + max(4 - len(methods), 0) / 2
    figure.update_xaxes(
        tickvals=list(range(len(methods))),
        ticktext=list(map(escape_text, methods.values())),
        showgrid=False,
        range=[-margin, len(methods) - 1 + margin],
    )
    figure.update_yaxes(zeroline=True, zerolinecolor=GREY)
    return figure.update_layout(showlegend=False, barmode="overlay")


def plot_confusion(result: Evaluation, method: str, setting: str) -> go.Figure:
    """Plot the percentage of each true class that was predicted as each class."""
    counts = np.array(result.compute_confusion(method, setting))
    percentages = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
    names = list(map(escape_text, result.classes))
    figure = create_figure(
        escape_text(method), x="Predicted", y="True", height=max(320, 200 + 24 * len(names))
    )
    figure.add_heatmap(
        x=names,
        y=names,
        z=percentages,
        zmin=0,
        zmax=100,
        text=[[f"{value:.0f}" if value else "" for value in row] for row in percentages],
        texttemplate="%{text}",
        customdata=counts,
        hovertemplate="%{y} called %{x}: %{customdata} decisions<extra></extra>",
        showscale=False,
        xgap=1,
        ygap=1,
    )
    figure.update_xaxes(type="category", showgrid=False, dtick=1)
    return figure.update_yaxes(type="category", showgrid=False, dtick=1, autorange="reversed")


def plot_features(groups: Sequence[WindowGroup], space: str) -> go.Figure:
    """Plot one feature space: each group's mean features, and its windows on two components."""
    titles = [f"{SPACE_TITLES[space]}: {part}" for part in ("mean of each group", "each window")]
    figure = create_figure(cols=2, subplot_titles=titles, column_widths=[0.58, 0.42], height=440)
    first_groups = {group.label: group for group in reversed(groups)}
    labels = sorted(first_groups)
    for group in groups:
        index, is_target = labels.index(group.label), group.condition != groups[0].condition
        name = escape_text(f"{group.label}, {group.condition}")
        step = max(len(group.mean) // MAX_PROFILE_POINTS, 1)
        figure.add_scatter(
            y=group.mean.reshape(-1, step).mean(axis=1),
            dx=step,
            line={"color": get_color(index), "dash": "dot" if is_target else "solid"},
            mode="lines",
            name=name,
            legendgroup=index,
            showlegend=False,
            row=1,
            col=1,
        )
        symbol = f"{get_symbol(index)}-open" if is_target else get_symbol(index)
        figure.add_scatter(
            x=group.points[:, 0],
            y=group.points[:, 1],
            mode="markers",
            marker={"color": get_color(index), "symbol": symbol},
            name=escape_text(group.label),
            hovertemplate=f"{name}<extra></extra>",
            legendgroup=index,
            showlegend=group is first_groups[group.label],
            row=1,
            col=2,
        )
    source, target = escape_text(groups[0].condition), escape_text(groups[-1].condition)
    legend_title = f"Solid: {source}. Dotted or open: {target}."
    return figure.update_layout(
        legend={"orientation": "h", "y": -0.2, "yanchor": "top", "title": {"text": legend_title}},
        xaxis_title="Feature, in order of frequency" if space in ("raw", "msda") else "Feature",
        yaxis_title="Value (no unit)",
        xaxis2_title="First component",
        yaxis2_title="Second component",
    )


def write_figures(
    result: Evaluation, directory: PathLike, formats: ImageFormat | Iterable[ImageFormat] = "svg"
) -> list[Path]:
    """Write every figure of an evaluation's report as an image file.

    This needs the extra "images", and Chrome or Chromium.

    Args:
        result: What `evaluate` returned.
        directory: It gets accuracy, improvement-SETTING, confusion-SETTING-N-METHOD and
            features-SPACE, each in every format. Files of these names are replaced.
        formats: "svg", "pdf" or "png".

    Returns:
        The paths of the files.

    Raises:
        ShaftwiseError: A format is unknown, the extra or the browser is missing, or a file cannot
            be written.
    """
    figures = {"accuracy": plot_accuracy(result)}
    for setting in result.settings:
        if can_plot_improvement(result):
            figures[f"improvement-{setting}"] = plot_improvement(result, setting)
        for number, method in enumerate(result.methods, start=1):
            file_name = re.sub(r"[^\w+-]+", "_", method, flags=re.ASCII)[:MAX_FILE_NAME_PART]
            confusion = plot_confusion(result, method, setting)
            confusion.update_layout(width=confusion.layout.height + 160)
            figures[f"confusion-{setting}-{number}-{file_name}"] = confusion
    for space, groups in result.features.groups.items() if result.features else ():
        figures[f"features-{space}"] = plot_features(groups, space)
    return write_images(figures, directory, formats)
