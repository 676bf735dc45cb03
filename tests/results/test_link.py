import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from design.cases import refusal
from numpy.testing import assert_allclose

from pysdr import sdr

D = pd.read_csv(Path(__file__).parents[1] / "design" / "terms.csv")
D = D.assign(w=1 + D.k % 4, site=D.k % 9, e=D.k % 3 > 0, o=pd.cut(D.y, [0, 1.2, 2.2, np.inf]))
D = D.assign(rank=D.k.rank())
R = json.loads(Path(__file__).with_name("link.json").read_text())
SURVEY = {"sampling_weights": "w"}
SITES = {"cluster": "site"}
OFFSET = "a + g + offset(log(x))"


def fit(left="y", data=D, **options):
    return sdr(f"{left} ~ a + b + x", data, "sir", d=1, **options)


@pytest.mark.parametrize(
    ("name", "left", "right", "options"),
    [
        ("line", "y", "a + g", {}),
        ("offset", "y", OFFSET, {}),
        ("weighted", "y", "a + g", SURVEY),
        ("clustered", "y", "a + g", SITES),
        ("weighted and clustered", "y", "a + g", SURVEY | SITES),
        ("logit", "I(y > 1.5)", "a + g", {}),
        ("weighted logit", "I(y > 1.5)", "a + g", SURVEY),
        ("clustered logit", "I(y > 1.5)", "a + g", SITES),
        ("weighted and clustered logit", "I(y > 1.5)", "a + g", SURVEY | SITES),
        ("count", "round(y)", OFFSET, {}),
        ("weighted count", "round(y)", OFFSET, SURVEY),
        ("clustered count", "round(y)", OFFSET, SITES),
        ("ordinal", "o", "a + g", {}),
        ("clustered ordinal", "o", "a + g", SITES),
        ("classes", "factor(o, ordered=FALSE)", "a + g", {}),
        ("censored", "Surv(y, e)", "a + g", {}),
        ("clustered censored", "Surv(y, e)", "a + g", SITES),
        ("clustered ties", "Surv(ceiling(2 * y), e & y > 1)", OFFSET, SITES),
    ],
)
def test_every_printed_number_agrees_with_r(name, left, right, options):
    link = fit(left, **options).link(right, family="count" if "count" in name else None)
    expected = R[name]
    for column, values in link.table.items():
        assert_allclose(values, expected[column], rtol=1e-3, err_msg=column)
    if expected["aic"] is None:
        assert np.isnan([link.aic, link.bic, link.llf]).all()
        assert "AIC" not in link.as_text()
    else:
        assert f"{expected['aic']:.1f}" in link.as_text()
    if "rsquared" in expected:
        assert_allclose([link.rsquared, link.rsquared_adj], expected["rsquared"])


def test_ordinal_errors_do_not_depend_on_units():
    small, large = (fit("o").link(f"I({unit} * a) + g").pvalues for unit in (1, 1e6))
    assert_allclose(small, large, rtol=1e-6)


@pytest.mark.parametrize("left", ["I(y > 1.5)", "g"])
def test_marginal_effects_withhold_their_p_values_too(left):
    effects = fit(left).link().get_margeff()
    assert np.isfinite(effects.margeff).all()
    assert effects.summary_frame()["Pr(>|z|)"].isna().all()
    assert np.isfinite(fit(left).link("a").get_margeff().pvalues).all()


@pytest.mark.parametrize("left", ["y", "I(y > 1.5)", "g", "o", "Surv(y, e)"])
@pytest.mark.parametrize("options", [{}, {"cluster": "site"}], ids=["rows", "clusters"])
def test_frequencies_are_repeated_rows_and_no_p_value_ignores_the_search(left, options):
    result = fit(left, weights="w", **options)
    found = result.link("poly(Dir1, 2) + h")
    expected = fit(left, D.loc[D.index.repeat(D.w)], **options).link("poly(Dir1, 2) + h")
    assert_allclose(found.table, expected.table, rtol=1e-4)
    assert found.pvalues.isna().all(axis=None)
    assert "P-values are withheld" in " ".join(str(found.summary()).split())
    new = result.reduce().assign(h=D.h)
    assert_allclose(found.predict(new[:1]), found.predict()[:1])


def test_the_overall_tests_are_withheld_too():
    link = pickle.loads(pickle.dumps(fit().link()))
    assert np.isnan(link.f_pvalue)
    assert "coordinate_test" in refusal(link.f_test, "Dir1 = 0")


def test_the_formula_means_what_it_does_in_sdr():
    def cube(v):
        return v**3

    data = D.assign(b=D.gap)
    result = fit("log(y)", data, transform="yeo-johnson")
    t, rows = result.reduce().Dir1, data.dropna(subset="b")
    link = result.link("y ~ cube(Dir1) + I((a > 0) + (x > 3)) + h + k - 1")
    x = np.c_[t**3, (rows.a > 0) * 1 + (rows.x > 3), rows.h == "f", rows.h == "m", rows.k]
    assert_allclose(link.params, np.linalg.lstsq(x, rows.y)[0])
    assert link.resid.index.equals(rows.index)


@pytest.mark.parametrize("family", ["continuous", "ordinal", "count"])
def test_it_follows_the_family_of_the_fit(family):
    assert sdr("round(y) ~ a + x", D, d=1, family=family).link().family == family


def test_by_default_it_has_the_covariates_and_the_offset():
    link = sdr("round(y) ~ a + b + offset(log(x))", D, d=1, covariates="h").link()
    assert link.params.index.tolist() == ["Intercept", "Dir1", "h[T.m]"]
    means = link.predict({"Dir1": [0, 0], "h": ["f", "f"], "x": [1, 3]})
    assert_allclose(means, np.exp(link.params["Intercept"]) * np.array([1, 3]))


def test_a_family_can_be_chosen():
    link = fit("round(y)").link(family="count")
    assert link.predict().sum() == pytest.approx(D.y.round().sum())
    assert_allclose(np.log(link.predict({"Dir1": [0]})), link.params["Intercept"])


@pytest.mark.parametrize(
    ("left", "formula", "family", "words"),
    [
        ("I(k > 50)", "rank", None, "separate the classes"),
        ("I(k > 50 & g != 'u')", "b + g", None, "separate the classes"),
        ("factor(ifelse(k > 80, 'top', h))", "rank", None, "separate the classes"),
        ("ordered(k %/% 40)", "rank", None, "separate the classes"),
        ("I(k * (g != 'u'))", "g", "count", "separate some zeros"),
        ("Surv(y, k > 50)", "I(rank > 20)", None, "separate the events"),
        ("y", "Dir1 + a + b + x", None, "x is a linear combination"),
        ("y", "Dir1 + gap", None, "gap is missing in 3"),
        ("I(-y)", None, "count", "0 or more"),
        ("y", None, "censored", "Surv"),
        ("y", None, "classes", "too many"),
        ("g", None, "continuous", "numbers"),
        ("y", None, "poisson", "'count'"),
    ],
)
def test_a_link_that_has_no_fit_is_refused(left, formula, family, words):
    assert words in refusal(fit(left).link, formula, family=family)


def test_users_text_stays_text():
    data = D.rename(columns={"y": "<b>&$"}).assign(h=D.h.map({"f": "a", "m": "x_1<i>%"}))
    summary = fit("`<b>&$`", data).link("Dir1 + h").summary()
    assert "<b>" not in summary.as_html()
    assert "x_1&lt;i&gt;%" in summary.as_html()
    assert r"x\_1\textless{}i\textgreater{}\%" in summary.as_latex()


@pytest.mark.parametrize("left", ["o", "g", "Surv(y, e)"])
def test_intervals_that_statsmodels_lacks_are_refused(left):
    assert "predict_interval()" in refusal(fit(left).link("a").get_prediction)
