import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from pysdr import SDRError, datasets, load, sdr, side_by_side
from pysdr.display.numbers import number, probability
from pysdr.display.page import Page, Table
from pysdr.results.summary import Summary
from pysdr.storage.pages import page_from_data, page_to_data

NAMES = [
    *["<b>x</b>", "<td>", "a & b", "&amp;", '"q"', "US$ to CA$", "a|b", r"a\|b", r"\input{x}"],
    *["*a*_b_", "[a](b)", "`a`", "50% #1", "x^2~y", "a--b", "année", "007", "1e5", "0.050", "nan"],
]
TAGS = {"div", "h3", "h4", "table", "thead", "tbody", "tr", "th", "td", "p", "small"}
# The title, a fact's label and value, a table's title, header, row label and cell, and a note.
PLACES = 8


def everywhere(name):
    table = Table(name, pd.DataFrame({name: [name]}, [name]))
    return Summary(Page(name, {name: name}, [table], [name]))


def mussels(name):
    data = datasets.load_mussels().rename(columns={"S": name})
    return sdr("M ~ .", data, d=2)


class Html(HTMLParser):
    """Collects tags and texts, and checks that each tag closes in its turn."""

    def __init__(self, text):
        super().__init__()
        self.open, self.tags, self.texts = [], set(), []
        self.feed(text)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        assert {name for name, _ in attributes} <= {"style", "class"}
        self.open.append(tag)
        self.tags.add(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.mark.parametrize("name", NAMES)
def test_text_shows_a_name_as_it_is(name):
    assert everywhere(name).as_text().count(name) == PLACES


@pytest.mark.parametrize("name", NAMES)
def test_html_is_well_formed_and_shows_a_name_as_it_is(name):
    page = Html(everywhere(name).as_html())
    assert page.tags == TAGS
    assert page.texts.count(name) == PLACES


def test_html_tells_a_notebook_not_to_read_dollars_as_mathematics():
    assert "mathjax_ignore" in everywhere("$a$")._repr_html_().splitlines()[0]


@pytest.mark.parametrize(
    ("name", "escaped"),
    [
        ("a_b & 5% #1 $", r"a\_b \& 5\% \#1 \$"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("x^2~y", r"x\textasciicircum{}2\textasciitilde{}y"),
        ("<a|b>", r"\textless{}a\textbar{}b\textgreater{}"),
        ("[1]*", "{[}1]{*}"),
        ("`a`", r"\textasciigrave{}a\textasciigrave{}"),
        ("a--b", "a-{}-b"),
        ("a\n\nb", "a b"),
        *[(name, name) for name in ("année", "007", "1e5", "0.050")],
    ],
)
def test_latex_escapes_a_name_everywhere(name, escaped):
    assert everywhere(name).as_latex().count(escaped) == PLACES


@pytest.mark.parametrize(
    ("name", "escaped"),
    [
        ("<b>&", "&lt;b&gt;&amp;"),
        ("a|b", r"a\|b"),
        (r"a\|b", r"a\\\|b"),
        ("$a$", r"\$a\$"),
        ("*a*_b_~c~", r"\*a\*\_b\_\~c\~"),
        ("[a](b)", r"\[a\](b)"),
        ("`a` #", r"\`a\` \#"),
        ("a\n\nb", "a b"),
        *[(name, name) for name in ("année", "007", "1e5")],
    ],
)
def test_markdown_escapes_a_name_everywhere(name, escaped):
    assert everywhere(name).as_markdown().count(escaped) == PLACES


@pytest.mark.parametrize(("note", "line"), [("- x", r"\- x"), ("+ x", r"\+ x"), ("1. x", r"1\. x")])
def test_a_markdown_note_never_starts_a_list(note, line):
    assert everywhere(note).as_markdown().splitlines()[-1] == line


def test_a_table_without_a_title_leaves_no_empty_heading():
    test = mussels("S").coordinate_test()
    assert "****" not in test.as_markdown()
    assert "h4" not in Html(test.as_html()).tags


@pytest.mark.parametrize("name", ["<b>a|b</b> & $1_%", "007", "é" * 200, "long name " * 30 + "end"])
def test_every_report_of_a_fit_holds_an_awkward_name(name):
    fit = mussels(name)
    for report in (fit.summary(), fit.coordinate_test(), fit.drop1(keep=name)):
        assert max(map(len, report.as_text().splitlines())) <= 80
        page = Html(report.as_html())
        assert name in page.texts
        assert page.tags <= TAGS
        for table in re.findall(r"(?m)(?:^\|.*\n?)+", report.as_markdown()):
            bars = {re.sub(r"\\.", "", line).count("|") for line in table.splitlines()}
            assert len(bars) == 1
        for table in re.findall(
            r"(?s)begin\{tabular\}\{@\{\}(\w+)@\{\}\}(.*?)\\end", report.as_latex()
        ):
            rows = [line for line in table[1].splitlines() if line.endswith(r"\\")]
            assert {len(re.split(r"(?<!\\)&", row)) for row in rows} == {len(table[0])}


@pytest.mark.parametrize("length", [1, 19, 20, 21, 34, 35, 200])
def test_a_wide_table_is_folded_within_80_columns_and_loses_nothing(length):
    values = np.arange(1000, 1024).reshape(2, 12)
    frame = pd.DataFrame(values, ["Q" * length, "short"], ["Z" * length] * 12)
    text = Summary(Page("Title", tables=[Table.of("", frame)])).as_text()
    assert max(map(len, text.splitlines())) <= 80
    assert sorted(map(int, re.findall(r"\d+", text))) == values.ravel().tolist()
    assert text.count("Z") == 12 * length
    assert text.count("Q") == text.count("short") * length


@pytest.mark.parametrize("form", ["as_text", "as_html", "as_latex", "as_markdown"])
def test_a_table_with_no_rows_still_shows_its_header(form):
    report = Summary(Page("Title", tables=[Table("", pd.DataFrame({"statistic": []}))]))
    assert "statistic" in getattr(report, form)()


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (number, -0.0, "0.0000"),
        (number, 0.05, "0.0500"),
        (number, 1234.567, "1235"),
        (number, 2.5e-9, "2.50e-09"),
        (number, np.int64(12), "12"),
        (number, np.nan, ""),
        (probability, 0.0, "<0.0001"),
        (probability, 0.00012, "0.0001"),
        (probability, np.nan, ""),
    ],
)
def test_a_small_or_missing_number_is_never_shown_as_zero(show, value, text):
    assert show(value) == text


@pytest.mark.parametrize("method", ["index", "dr", "lad"])
def test_a_page_prints_the_same_after_a_trip_through_json(method):
    fit = sdr("M ~ .", datasets.load_mussels(), method, d=1)
    odd = pd.DataFrame({"a": [np.inf, np.nan, 1.5], 2: [True, False, True], "c": ["x", 1, 0.5]})
    for report in (fit.summary(), Summary(Page("", tables=[Table("", odd, preview=[0, 2])]))):
        text = json.dumps(page_to_data(report.page), allow_nan=False)
        loaded = Summary(page_from_data(json.loads(text)))
        assert loaded.as_text() == report.as_text()
        assert loaded.as_latex(digits=9) == report.as_latex(digits=9)
        for found, wanted in zip(loaded.tables, report.tables, strict=True):
            pd.testing.assert_frame_equal(found, wanted, check_exact=True, check_index_type=False)


@pytest.mark.parametrize(
    ("column", "digits", "cells"),
    [
        ([0.5, 12.25, -0.004], None, ["0.500", "12.250", "-0.004"]),
        ([1234567.8, 25.0, np.nan], None, ["1234568", "25", ""]),
        ([0.9, 0.00002, -1e-17], None, ["0.90000", "0.00002", "0.00000"]),
        ([5e6, 2e-3, 0.0], None, ["5.00e+06", "2.00e-03", "0.00e+00"]),
        ([0.5, 12.256, -0.004], 2, ["0.50", "12.26", "0.00"]),
        ([3, 40, 500], 2, ["3", "40", "500"]),
    ],
)
def test_a_column_has_one_format(column, digits, cells):
    grid = Table("", pd.DataFrame({"x": column})).grid(digits)
    assert list(grid.columns[1][1:]) == cells


def test_a_long_name_stays_whole_in_text():
    name = "Neighborhood[T.South_and_West_of_Iowa_State_University]"
    text = mussels(name).summary().as_text()
    assert text.count(name) == 3  # In the two directions, and among the tests.
    assert text.count("standardised") == 2  # No table had to be cut.


def test_the_summarys_tables_are_the_fits_own_numbers_and_are_copies():
    fit = mussels("S")
    summary = fit.summary()
    first, _, tests, _ = summary.tables
    pd.testing.assert_series_equal(first["std_error"], fit.bse["Dir1"])
    pd.testing.assert_series_equal(tests["pvalue"], fit.coordinate_test().table["pvalue"])
    first.iloc[:] = 0.0
    assert summary.tables[0].any(axis=None)
    assert summary.only(2).tables[0].attrs["title"].startswith("Tests")


def test_a_screen_shows_some_of_many_rows_and_a_paper_all():
    fit = sdr("y ~ .", datasets.simulate("model-1", 400, p=70).data, "sir", d=1)
    loadings = fit.summary().only(0)
    assert len(re.findall(r"(?m)^x\d+ ", loadings.as_text())) == 60
    assert len(re.findall(r"(?m)^x\d+ &", loadings.as_latex())) == 70


def test_fits_side_by_side_keep_each_number_in_its_row_and_column():
    data = datasets.load_mussels()
    fits = {"a": sdr("M ~ S + L", data, d=1), "b": sdr("M ~ W + S", data, d=1, covariates="Ht")}
    found = side_by_side(fits)
    for name, fit in fits.items():
        assert found.table[name].dropna().to_dict() == pytest.approx(fit.params.to_dict())
        assert found.std_errors[name].dropna().to_dict() == fit.bse.to_dict()
        assert found.fits.loc["AIC", name] == fit.aic
    cell = f"{fits['b'].params['Dir1', 'W']:.2f} ({fits['b'].bse['Dir1', 'W']:.2f})"
    assert re.search(rf"(?m)^  W +{re.escape(cell)}$", found.as_text(digits=2))
    effects = side_by_side(fits, kind="effects").table.loc["M", "a"].dropna()
    assert effects.to_dict() == fits["a"].effects().table["estimate"].to_dict()


@pytest.mark.parametrize("options", [{"digits": -1}, {"digits": 2.5}, {"label": r"a}\input{x"}])
def test_a_bad_option_of_latex_is_refused_by_name(options):
    with pytest.raises(SDRError, match=next(iter(options))):
        everywhere("x").as_latex(**options)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_wide_long_and_awkward_tables_compile_and_stay_on_the_page(tmp_path):
    names = [*NAMES, "β₁ ≥ 2", "a_long_name_" * 9, "W" * 90]
    values = np.random.default_rng(0).normal(size=(3 * len(names), len(names)))
    frame = pd.DataFrame(values, names * 3, names)
    tables = [Table("Plain", frame), Table("With errors", frame, errors=frame.abs())]
    big = Summary(Page("50% & more", {"Names": " ".join(names)}, tables, names))
    parts = [big.as_latex(), big.as_latex(caption="$5 & up", label="tab:a_b")]
    parts += [mussels(name).summary().as_latex(caption=name) for name in names[-3:]]
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(
        "\n\\clearpage\n".join([preamble, *parts, r"\end{document}"]), "utf-8"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "-draftmode", "t.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert not re.findall(rb"Overfull.*|Float too large.*", log)


def test_a_loaded_fit_gives_the_same_side_by_side_table_and_its_caveat(tmp_path):
    fit = sdr("M ~ .", datasets.load_mussels()).step().fit
    fit.save(tmp_path / "fit.sdr")
    text = side_by_side([fit]).as_text()
    assert "step() chose these terms" in text
    assert side_by_side([load(tmp_path / "fit.sdr")]).as_text() == text
