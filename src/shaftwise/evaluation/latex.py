"""Rows of results as LaTeX tables, for the booktabs package."""

import html
import re
from collections.abc import Sequence

from shaftwise.formatting import format_cell, get_columns
from shaftwise.results import Row

# A longer cell, such as a note, is wrapped in a column of WRAPPED_COLUMN_WIDTH.
MAX_CELL_LENGTH = 40
WRAPPED_COLUMN_WIDTH = r"0.3\linewidth"

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATH_COMMANDS = {
    **{html.unescape(f"&{name};"): f"\\{name}" for name in _GREEK_NAMES.split()},
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "≠": r"\neq",
    "−": "-",
}
_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # After a line break, LaTeX would read these as the arguments of \\.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # These are active under babel, or form ligatures.
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        # pdfLaTeX rejects these in text. They are common in the names of conditions and faults.
        **{character: f"${command}$" for character, command in _MATH_COMMANDS.items()},
    }
)
_NUMERIC_CELL = re.compile(r"([+-]?[\d.]+( to [\d.]+)?|n/a)?\*?")


def escape_latex(text: str) -> str:
    r"""Return LaTeX source that typesets the text as it is.

    >>> print(escape_latex(r"50% \input{a_b}"))
    50\% \textbackslash{}input\{a\_b\}
    """
    # Empty braces keep consecutive hyphens from forming a dash.
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def format_latex_table(rows: Sequence[Row], *, caption: str) -> str:
    """Return a floating table. Empty columns are left out, and numeric ones aligned right."""
    columns = {
        heading: cells
        for heading in get_columns(rows)
        if any(cells := [format_cell(row.get(heading)) for row in rows])
    }
    alignment = "".join(map(_select_column_type, columns.values()))
    header, *body = (
        " & ".join(map(escape_latex, cells)) + r" \\"
        for cells in (map(format_cell, columns), *zip(*columns.values(), strict=True))
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape_latex(format_cell(caption))}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _select_column_type(cells: Sequence[str]) -> str:
    if all(map(_NUMERIC_CELL.fullmatch, cells)):
        return "r"
    return "l" if max(map(len, cells)) <= MAX_CELL_LENGTH else f"p{{{WRAPPED_COLUMN_WIDTH}}}"
