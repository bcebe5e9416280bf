"""The manual's examples run, its links resolve, and its generated page is current."""

import os
import re
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import shaftwise as sw

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.M | re.S)
PAGES_WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))]


@pytest.mark.skipif(not find_spec("torch"), reason="some examples need torch")
@pytest.mark.skipif(os.name == "nt", reason="the examples are written for a POSIX shell")
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_page_examples_run_in_order(page, tmp_path):
    steps = [
        code if language == "python" else f"_run(['bash', '-ec', {code!r}], check=True)"
        for language, code in EXAMPLE.findall(page.read_text("utf-8"))
    ]
    program = "\n".join(["from subprocess import run as _run", *steps])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    process = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", text).replace(" ", "-") for text in headings]


def test_api_page_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in sw.__all__ if not re.search(rf"\bsw\.{name}\b", reference)] == []


def test_thresholds_page_is_current():
    script = runpy.run_path(ROOT / "scripts" / "generate_thresholds.py")
    assert script["PAGE_PATH"].read_text("utf-8") == script["generate_page"]()
