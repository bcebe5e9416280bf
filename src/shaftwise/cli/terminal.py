"""Terminal output: results go to stdout, and everything else to stderr.

Users' text is printed literally, without markup and with control characters escaped.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from shaftwise.cli.flags import format_parameters_as_flags
from shaftwise.formatting import format_cell, get_columns, get_numeric_columns, to_builtin
from shaftwise.results import Row

COLUMN_SEPARATOR = "  "


def print_stderr(message: object) -> None:
    """Print progress, a warning or an error."""
    print(_format_message(message), file=sys.stderr)


def print_stdout(message: object = "") -> None:
    """Print a textual result."""
    _write_stdout(_format_message(message))


def print_table(rows: Iterable[Row], *, title: str | None = None) -> None:
    """Print rows under their keys, omitting empty columns. No value is truncated.

    A terminal gets wrapped cells. A pipe or a file gets one line per row, and a re-iterable `rows`
    is then streamed.
    """
    if isinstance(rows, Iterator):
        rows = list(rows)
    if title:
        print_stdout(title)
    widths = dict.fromkeys(get_columns(rows), 0)
    for row in rows:
        for column, value in row.items():
            widths[column] = max(widths[column], _measure_width(_format_value(value)))
    widths = {
        column: max(width, _measure_width(format_cell(column)))
        for column, width in widths.items()
        if width
    }
    if widths:
        print_rows = _print_wrapped_rows if sys.stdout.isatty() else _print_aligned_rows
        print_rows(rows, widths, get_numeric_columns(rows))


def print_json(document: Any) -> None:
    """Print one strict JSON document. An iterator is streamed as a list, one item per line."""
    if not isinstance(document, Iterator):
        print(json.dumps(to_builtin(document), indent=2))
        return
    print("[", end="")
    for index, item in enumerate(document):
        print("," if index else "", json.dumps(to_builtin(item)), sep="\n", end="")
    print("\n]")


@contextmanager
def show_progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show a progress bar if stderr is a terminal, and yield the function that updates it.

    `update()` advances by one step. `update(stage, completed, total)` sets label and counts.
    """
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task_id = display.add_task(description, total=total)

        def update(stage: str | None = None, completed: int = 0, total: int | None = None) -> None:
            if stage is None:
                display.advance(task_id)
            else:
                display.update(
                    task_id, description=format_cell(stage), completed=completed, total=total
                )

        yield update


def _print_aligned_rows(
    rows: Iterable[Row], widths: dict[str, int], numeric_columns: set[str]
) -> None:
    def print_row(row: Row) -> None:
        cells = []
        for column, width in widths.items():
            text = _format_value(row.get(column))
            padding = " " * (width - _measure_width(text))
            cells.append(padding + text if column in numeric_columns else text + padding)
        _write_stdout(COLUMN_SEPARATOR.join(cells).rstrip())

    print_row({column: column for column in widths})
    for row in rows:
        print_row(row)


def _print_wrapped_rows(
    rows: Iterable[Row], widths: dict[str, int], numeric_columns: set[str]
) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for column in widths:
        justify: Any = "right" if column in numeric_columns else "left"
        table.add_column(format_cell(column), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(_format_value(row.get(column)) for column in widths))
    console = Console(markup=False, emoji=False, highlight=False, color_system=None)
    with console.capture() as capture:
        console.print(table)
    _write_stdout("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _write_stdout(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _format_message(message: object) -> str:
    return "\n".join(map(_format_value, str(message).split("\n")))


def _format_value(value: Any) -> str:
    return format_parameters_as_flags(format_cell(value))


def _measure_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
