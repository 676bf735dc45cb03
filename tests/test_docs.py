"""The examples in the README, the manual and the vignettes run, and the links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RENDER = runpy.run_path(str(ROOT / "vignettes" / "render.py"))


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_shows(page, capsys):
    text, scope = page.read_text("utf-8"), {}
    for code in blocks(text, "python"):
        exec(code, scope)
    printed = capsys.readouterr().out
    assert all(shown in printed for shown in blocks(text, "text"))
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("script", RENDER["SCRIPTS"], ids=lambda script: script.stem)
def test_a_vignette_runs_and_its_page_has_the_same_code(script, tmp_path):
    stored = script.with_suffix(".md").read_text("utf-8")
    assert blocks(RENDER["render"](script, tmp_path), "python") == blocks(stored, "python")
