"""One self-contained HTML page from text, tables and figures.

    page = Page("Orbit of pump.wav", "The orbit is round and runs forward.", [
        Section("Orbit", [Text("At 1200 rpm."), Columns([left, right]), Table(rows)]),
    ], settings={"rpm": 1200})
    write_page(page, "orbit.html")

Every string is shown as text, never as markup; only inside a figure must users' text go through
`plot.style.escape_text`. A block is any class here, a plotly figure, or a string for a paragraph.
"""

import datetime
import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import jinja2
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from shaftwise import __version__
from shaftwise.diagnostics import PARAMETER_REFERENCE
from shaftwise.files import PathLike, write_atomically
from shaftwise.formatting import format_cell, get_columns, get_numeric_columns
from shaftwise.plot.cursors import get_cursor_script
from shaftwise.plot.style import CONFIG, HEIGHT_PX, TEMPLATE
from shaftwise.results import Row
from shaftwise.status import Status

# Each tone has a colour and a symbol, so that it is legible in greyscale.
type Tone = Literal["danger", "bad", "warn", "good", "muted"]
STATUS_TONES: dict[Status, Tone] = {
    "danger": "danger",
    "attention": "bad",
    "uncertain": "warn",
    "incomplete": "warn",
    "bad_data": "warn",
    "stopped": "muted",
    "failed": "muted",
    "healthy": "good",
    "done": "muted",
}
# A longer table is shown a page at a time, with a search box.
MAX_UNPAGED_ROWS = 60
PAGE_ROWS = 25
MAX_UNWRAPPED_CHARACTERS = 20


@dataclass(frozen=True)
class Text:
    """A paragraph. With a tone, it stands out as a notice."""

    text: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Cell:
    """A table cell with a tone, or a link to the section that has this anchor."""

    value: Any
    tone: Tone | None = None
    link: str | None = None


@dataclass(frozen=True)
class Table:
    """Rows under their keys, omitting empty columns. Values are plain, or a `Cell`."""

    rows: Sequence[Row]
    caption: str | None = None


@dataclass(frozen=True)
class Tiles:
    """A strip of headline figures: each label with its value, which may be a `Cell`."""

    values: Mapping[str, Any]


@dataclass(frozen=True)
class Chart:
    """A figure, or its plain dictionary, with a caption that says how to read it."""

    figure: go.Figure | dict[str, Any]
    caption: str | None = None


@dataclass(frozen=True)
class Columns:
    """Blocks side by side, as far as the window's width allows."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Section:
    """A heading over blocks, which may be sections too.

    A folded section opens on a click or from a link, and its figures cost nothing until then.
    """

    title: str
    blocks: Sequence[Block]
    anchor: str | None = None
    folded: bool = False
    tone: Tone | None = None


@dataclass(frozen=True)
class Rendered:
    """The HTML of some blocks, which is cheap to send between processes, and of known size."""

    html: str


type Block = Text | Table | Tiles | Chart | Columns | Section | Rendered | go.Figure | str


@dataclass(frozen=True)
class Page:
    """A report: the summary, then the sections, then the settings that produced it."""

    title: str
    summary: str
    sections: Sequence[Block]
    settings: Mapping[str, Any] = field(default_factory=dict)


def write_page(page: Page, path: PathLike) -> None:
    """Write a page as one HTML file that works offline. Settings that are None are omitted."""
    settings = {name: format_cell(value) for name, value in page.settings.items()}
    text = _load_template("page.html").render(
        page=page,
        body=Markup(render_blocks(page.sections).html),
        settings={name: value for name, value in settings.items() if value},
        version=__version__,
        created=datetime.datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        plotly=Markup(get_plotlyjs()),
        cursors=Markup(get_cursor_script()),
        shared=_to_script_json({"template": TEMPLATE, "config": CONFIG, "pageRows": PAGE_ROWS}),
    )
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def render_blocks(blocks: Sequence[Block], *, depth: int = 0) -> Rendered:
    """Return blocks as HTML, nested `depth` sections deep."""
    return Rendered("".join(_render_block(block, depth) for block in blocks))


def _render_block(block: Block, depth: int) -> str:
    macros: Any = _load_template("blocks.html").module
    match block:
        case Rendered():
            return block.html
        case Section():
            inner = Markup(render_blocks(block.blocks, depth=depth + 1).html)
            return macros.section(block, inner, min(depth + 2, 6))
        case Columns():
            return macros.columns([Markup(_render_block(inner, depth)) for inner in block.blocks])
        case Table():
            return _render_table(block, macros)
        case Tiles():
            return macros.tiles(
                {label: _serialize_cell(value) for label, value in block.values.items()}
            )
        case Text():
            return macros.text(block)
        case str():
            return macros.text(Text(block))
        case Chart():
            return _render_chart(block, macros)
    return _render_chart(Chart(block), macros)


def _serialize_cell(value: Any) -> str | list[str | None]:
    """Return a cell as its text, or as its text, tone and link."""
    if isinstance(value, Cell):
        return [format_cell(value.value), value.tone, value.link]
    return format_cell(value)


def _render_table(table: Table, macros: Any) -> str:
    columns = [
        column
        for column in get_columns(table.rows)
        if any(_serialize_cell(row.get(column)) for row in table.rows)
    ]
    numeric = get_numeric_columns(
        {name: value.value if isinstance(value, Cell) else value for name, value in row.items()}
        for row in table.rows
    )
    cells = [[_serialize_cell(row.get(column)) for column in columns] for row in table.rows]
    # Only columns of sentences wrap, so that names and dates are not broken.
    classes = [
        "number"
        if column in numeric
        else "short"
        if _get_max_length(column_cells) <= MAX_UNWRAPPED_CHARACTERS
        else ""
        for column, column_cells in zip(columns, zip(*cells, strict=True), strict=True)
    ]
    if len(cells) <= MAX_UNPAGED_ROWS:
        return macros.table(table.caption, columns, classes, cells, None)
    return macros.table(table.caption, columns, classes, cells[:PAGE_ROWS], _to_script_json(cells))


def _get_max_length(cells: Sequence[Any]) -> int:
    return max(len(cell if isinstance(cell, str) else cell[0]) for cell in cells)


def _render_chart(chart: Chart, macros: Any) -> str:
    figure = chart.figure if isinstance(chart.figure, dict) else chart.figure.to_dict()
    layout = {key: value for key, value in figure["layout"].items() if key != "template"}
    height = layout.setdefault("height", HEIGHT_PX)
    text = to_json_plotly({"data": figure["data"], "layout": layout})
    return macros.chart(Markup(text.replace("<", "\\u003c")), height, chart.caption)


def _format_paragraph(text: str) -> Markup:
    """Escape a paragraph, and set the parameters that it names as code."""
    escaped = str(Markup.escape(format_cell(text)))
    return Markup(PARAMETER_REFERENCE.sub(lambda match: f"<code>{match[0][1:-1]}</code>", escaped))


def _to_script_json(value: Any) -> Markup:
    """Return JSON that cannot close the script element that holds it."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


@functools.cache
def _load_template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shaftwise.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"text": format_cell, "paragraph": _format_paragraph}
    return environment.get_template(name)
