import re

from hypothesis import given
from hypothesis import strategies as st

from shaftwise.evaluation.latex import escape_latex, format_latex_table


def test_format_latex_table_worked_example():
    rows = [
        {"method": "a_b", "mean": "97.5*", "95% interval": "85 to 99", "note": ""},
        {"method": "[x]&y", "mean": "n/a", "95% interval": None, "note": ""},
    ]
    assert format_latex_table(rows, caption="5% #1").splitlines()[2:-1] == [
        r"\caption{5\% \#1}",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"method & mean & 95\% interval \\",
        r"\midrule",
        r"a\_b & 97.5{*} & 85 to 99 \\",
        r"{[}x{]}\&y & n/a &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@given(st.text("ab \\{}$&#^_~%<>|[]*"))
def test_escape_latex_leaves_no_active_character(text):
    remainder = re.sub(r"\\text[a-z]+\{\}|\\[#$%&_{}]|\{[][*]\}", "", escape_latex(text))
    assert remainder == re.sub(r"[^ab ]", "", text)


def test_escape_latex_symbols_and_ligatures():
    assert escape_latex("Δp≥5 μm") == r"$\Delta$p$\geq$5 $\mu$m"
    assert escape_latex("a---b !`") == r"a-{}-{}-b !\textasciigrave{}"


def test_format_latex_table_wraps_long_cells():
    latex = format_latex_table([{"source": "a", "note": "not in the target " * 3}], caption="")
    assert r"\begin{tabular}{lp{0.3\linewidth}}" in latex


def test_to_latex_has_summary_and_pairs(make_dataset, evaluate):
    latex = evaluate(make_dataset()).to_latex()
    assert r"svm & 100.0 & 63 to 100 & 100.0 & +0.0 \\" in latex
    assert r"900 rpm & 1200 rpm & 100.0 \\" in latex
