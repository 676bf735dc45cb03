"""The README, the manual and the vignettes show what their code prints, and the API is documented.

After a change that moves a number, run vignettes/render.py and read the prose again.
"""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import pysdr
from pysdr.display.text import Report

ROOT = Path(__file__).parent.parent
RENDER = runpy.run_path(str(ROOT / "vignettes" / "render.py"))
DECIMAL = re.compile(r"-?\d+\.(\d+)")


def differences(fresh, stored):
    """The pairs of lines that differ by more than another BLAS would explain.

    That is one in the last digit shown, and half a percent. Words and whole numbers must be equal.
    """

    def words(line):
        return re.sub(r"-{3,}", "-", DECIMAL.sub("#", line)).split()

    def close(a, b):
        allowed = 1.01 * 10.0 ** -len(b[1]) + 0.005 * abs(float(b[0]))
        return abs(float(a[0]) - float(b[0])) <= allowed

    def same(a, b):
        return words(a) == words(b) and all(
            map(close, DECIMAL.finditer(a), DECIMAL.finditer(b), strict=True)
        )

    pairs = zip([*fresh.splitlines(), "(end)"], [*stored.splitlines(), "(end)"], strict=False)
    return [pair for pair in pairs if not same(*pair)]


def test_the_comparison_allows_rounding_and_nothing_else():
    stored = "d = 1\nS   0.608  -0.000"
    assert not differences("d = 1\nS  0.609   0.000", stored)
    assert differences("d = 2\nS   0.608  -0.000", stored)
    assert differences("d = 1\nS   0.618  -0.000", stored)
    assert differences("d = 1\nS  -0.608  -0.000", stored)
    assert differences("d = 1\nW   0.608  -0.000", stored)
    assert differences("d = 1", stored)


@pytest.mark.parametrize("page", RENDER["MANUAL"], ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_shows(page):
    assert differences(RENDER["renewed"](page), page.read_text("utf-8")) == []


@pytest.mark.slow
@pytest.mark.parametrize("script", RENDER["SCRIPTS"], ids=lambda script: script.stem)
def test_a_vignette_prints_what_its_page_shows(script, tmp_path):
    stored = script.with_suffix(".md").read_text("utf-8")
    assert differences(RENDER["render"](script, tmp_path), stored) == []


def test_links_lead_to_files_of_the_repository():
    folders = (".", "benchmarks", "docs", "docs/reference", "vignettes")
    pages = [page for folder in folders for page in (ROOT / folder).glob("*.md")]
    broken = [
        (page.name, target)
        for page in pages
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []


def public_functions():
    exported = [getattr(pysdr, name) for name in pysdr.__all__]
    for owner in (pysdr.datasets, pysdr.SDRResults, pysdr.FoldResults, Report):
        exported += [member for name, member in vars(owner).items() if not name.startswith("_")]
    return filter(inspect.isfunction, exported)


def test_public_functions_describe_their_parameters_and_result_and_have_an_example():
    for function in public_functions():
        described, _, rest = inspect.getdoc(function).partition("Returns\n-------")
        parameters = described.partition("Parameters\n----------")[2]
        missing = set(inspect.signature(function).parameters) - set(re.findall(r"\w+", parameters))
        assert missing <= {"self"}, function.__qualname__
        assert ">>> " in rest, function.__qualname__
