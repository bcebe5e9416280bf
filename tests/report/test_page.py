import plotly.graph_objects as go
import pytest

from shaftwise import __version__
from shaftwise.plot.style import create_figure, escape_text
from shaftwise.report.page import (
    Cell,
    Chart,
    Columns,
    Page,
    Section,
    Table,
    Text,
    Tiles,
    render_blocks,
    write_page,
)

MARKUP_SAMPLES = ["<b>bold</b>", "</script><i>", "<!-- &amp; {{7*7}}", "$x$ %{y} '\"", "=1+1"]


def create_line_figure(name="a line"):
    figure = create_figure(escape_text(name), x=escape_text(name), y="g").update_layout(
        showlegend=True
    )
    return figure.add_trace(go.Scatter(x=[0, 1, 2, 3], y=[0, 1, 0, 1], name=escape_text(name)))


@pytest.fixture
def open_page(tmp_path, open_report):
    def write_and_open(page, **options):
        write_page(page, tmp_path / "page.html")
        return open_report(tmp_path / "page.html", **options)

    return write_and_open


def test_write_page_escapes_user_text(open_page):
    markup = " ".join(MARKUP_SAMPLES)
    blocks = [
        Text(markup, "bad"),
        Tiles({markup: Cell(markup, "warn")}),
        Table([{markup: markup}], caption=markup),
        Table([{"long": Cell(markup, link="here")}] * 100),
        Columns([Chart(create_line_figure(markup), caption=markup)]),
    ]
    page = open_page(
        Page(markup, markup, [Section(markup, blocks, anchor="here")], {markup: markup})
    )
    assert page.title() == markup
    selectors = "h1 .summary h2 .notice .tiles>div caption th td td>a figcaption dt dd"
    for selector in [*selectors.split(), ".gtitle", ".xtitle", ".legendtext"]:
        assert markup in page.locator(selector).first.text_content(), selector
    assert page.locator("b, i, tspan[style]").count() == 0


def test_write_page_lists_settings_and_version(open_page):
    page = open_page(Page("Title", "Fine.", [], {"rpm": 1200.0, "unit": None}))
    assert page.locator("dt, dd").all_inner_texts() == ["rpm", "1200"]
    assert f"shaftwise {__version__}" in page.inner_text("footer")


def test_chart_zooms_on_drag(open_page):
    page = open_page(Page("Title", "Fine.", [create_line_figure()]))
    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 120, steps=4)
    page.mouse.up()
    page.wait_for_function("() => document.querySelector('.chart').layout.xaxis.range[0] > 1")
    assert page.evaluate("document.querySelector('.chart').layout.xaxis.range[1]") < 2


def test_folded_chart_drawn_when_link_opens_it(open_page):
    folded = Section(
        "Outer", [Section("Inner", [create_line_figure()], "inner", folded=True)], folded=True
    )
    page = open_page(
        Page("Title", "", [Table([{"go": Cell("in", link="inner")}]), folded]), unfold=0
    )
    assert page.locator(".chart.drawn").count() == 0
    page.click("td a")
    page.wait_for_selector(".chart.drawn")
    assert page.locator(".scatterlayer .trace").first.is_visible()


def test_long_table_pagination_search_and_print(open_page):
    page = open_page(
        Page("Title", "", [Table([{"name": f"pump {n}", "n": n} for n in range(200)])])
    )
    page.get_by_text("Next").click()
    assert page.inner_text("output") == "26 to 50 of 200"
    assert page.locator("td").first.inner_text() == "pump 25"
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("tbody tr").count() == 200
    page.fill("input", "PUMP 199")
    assert page.locator("td").all_inner_texts() == ["pump 199", "199"]


def test_render_blocks_sets_parameters_as_code():
    html = render_blocks([Text("Set `rpm`, not `unit=<b>`, for a`b`.wav.")]).html
    assert "Set <code>rpm</code>, not <code>unit=&lt;b&gt;</code>, for a`b`.wav." in html
