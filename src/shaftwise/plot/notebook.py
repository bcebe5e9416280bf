"""The notebook display of a result: its table, then its figure."""

import html

from shaftwise.formatting import format_cell, get_columns
from shaftwise.plot.cursors import get_cursor_script
from shaftwise.plot.style import CONFIG
from shaftwise.results import Result, Row

MAX_ROWS = 60


def render_html(result: Result) -> str:
    """Return a result's table and figure as HTML that needs no network."""
    script = get_cursor_script() + 'attachSpectrumCursors(document.getElementById("{plot_id}"));'
    figure = result.plot().to_html(
        full_html=False, include_plotlyjs=True, config=CONFIG, post_script=script
    )
    return f"<div>{_render_table(result.rows())}{figure}</div>"


def _render_table(rows: list[Row]) -> str:
    columns = get_columns(rows)
    lines = [_render_row("th", columns)]
    lines += [_render_row("td", [row.get(column) for column in columns]) for row in rows[:MAX_ROWS]]
    footer = f"<p>{len(rows) - MAX_ROWS} more in .rows()</p>" if len(rows) > MAX_ROWS else ""
    # These classes stop MathJax from typesetting text between two dollar signs.
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>{footer}'


def _render_row(tag: str, values: list[str] | list[object]) -> str:
    cells = "".join(f"<{tag}>{html.escape(format_cell(value))}</{tag}>" for value in values)
    return f"<tr>{cells}</tr>"
