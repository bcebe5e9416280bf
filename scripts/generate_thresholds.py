"""Write docs/thresholds.md from the parameter classes.

A parameter class is one whose fields' docstrings begin with "Standard:", "Derived:" or "Fitted:".
"""

import ast
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE_PATH = ROOT / "docs" / "thresholds.md"
ORIGINS = ("Standard", "Derived", "Fitted")
INTRODUCTION = """# Thresholds

`python scripts/generate_thresholds.py` writes this page from the parameter classes. A value is
from a **standard**, is **derived** from physics or statistics, or was **fitted** to data.
"""


def iterate_rows(class_node: ast.ClassDef) -> Iterator[str]:
    """Yield a table row for each field that states its origin."""
    for field, docstring in pairwise(class_node.body):
        match field, docstring:
            case ast.AnnAssign(ast.Name(name), value=ast.expr() as value), ast.Expr(
                ast.Constant(str(text))
            ):
                origin, _, meaning = " ".join(text.split()).partition(": ")
                if origin in ORIGINS:
                    meaning = meaning.replace("|", r"\|")
                    yield f"| `{name}` | {ast.unparse(value)} | {origin.lower()} | {meaning} |"


def generate_page() -> str:
    """Return the page's Markdown."""
    sections = [INTRODUCTION]
    for path in sorted((ROOT / "src").rglob("*.py")):
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef) and (rows := list(iterate_rows(node))):
                summary = (ast.get_docstring(node) or "").partition("\n")[0]
                module = path.relative_to(ROOT / "src" / "shaftwise").as_posix()
                header = "| Name | Value | Origin | Meaning |\n|---|--:|---|---|"
                table = "\n".join([header, *rows])
                sections.append(f"## {node.name}\n\n{summary} In `{module}`.\n\n{table}\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE_PATH.write_text(generate_page(), "utf-8")
