import plotly.graph_objects as go

from shaftwise.plot import notebook
from shaftwise.plot.style import create_figure, escape_text
from shaftwise.results import Result

MARKUP_TEXT = "</script><b>$x$"


class Counts(Result):
    def rows(self):
        return [
            {MARKUP_TEXT: MARKUP_TEXT, "count": index} for index in range(notebook.MAX_ROWS + 5)
        ]

    def plot(self):
        return create_figure(escape_text(MARKUP_TEXT)).add_trace(go.Scatter(y=[1, 3, 2]))


def test_render_html_shows_table_and_figure_offline(tmp_path, open_report):
    path = tmp_path / "notebook.html"
    outputs = [Counts()._repr_html_() for _ in range(2)]
    path.write_text("".join(["<meta charset=utf-8>", *outputs]), "utf-8")
    page = open_report(path)
    page.wait_for_function("() => document.querySelectorAll('.scatterlayer .trace').length == 2")
    assert page.locator(".gtitle").all_text_contents() == [MARKUP_TEXT, MARKUP_TEXT]
    assert (
        page.locator("th").first.inner_text()
        == page.locator("td").first.inner_text()
        == MARKUP_TEXT
    )
    assert page.get_by_text("5 more in .rows()").count() == 2
