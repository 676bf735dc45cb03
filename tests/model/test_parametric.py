"""Which model `link` takes for a response, and what it refuses."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from smooth import literal

from pysdr import SDRError, sdr

DATA = literal.DATA


@pytest.mark.parametrize(
    ("n", "values", "family"),
    [
        (180, 30, "ordinal"),
        (180, 31, "continuous"),
        (24, 6, "ordinal"),
        (23, 6, "continuous"),
        (11, 3, "continuous"),
    ],
)
def test_numbers_are_ordered_classes_only_if_they_are_few(n, values, family):
    data = DATA[:n].assign(y=np.arange(n) % values)
    assert sdr("y ~ x0", data, d=0, family="ordinal").link("x0").family == family


def test_a_response_piled_at_a_limit_gets_least_squares():
    fit = sdr("y ~ x0", DATA.assign(y=DATA.y.clip(0)), d=0, family="censored")
    assert fit.link("x0").family == "continuous"


def test_y_stands_for_the_response_and_a_link_without_directions_has_p_values():
    data = DATA[["bent", "x0"]]
    table = sdr("bent ~ x0", data, d=0).link("y ~ x0").table
    line = sm.OLS(data.bent, sm.add_constant(data.x0)).fit()
    assert_allclose(table, np.c_[line.params, line.bse, line.pvalues])


@pytest.mark.parametrize(("right", "offset"), [("x0", 0), ("x0 + offset(x1)", DATA.x1)])
def test_coxs_prediction_is_the_hazard_ratio(right, offset):
    link = sdr("Surv(time, event) ~ x0", DATA, d=0).link(right)
    assert_allclose(link.predict(DATA), np.exp(link.params["x0"] * DATA.x0 + offset))


@pytest.mark.parametrize(
    ("left", "formula", "family", "message"),
    [
        ("I(band - 2)", "x0", "count", "0 or more"),
        ("factor(site %% 3)", "x0", "continuous", "needs numbers"),
        ("y + bent", "y + bent ~ x0", None, "must be one of"),
        ("y", "x0 + I(2 * x0)", None, r"I\(2 \* x0\) is a linear combination"),
        ("factor(band)", "x0 + offset(x1)", None, "an offset"),
    ],
)
def test_a_link_that_cannot_be_fitted_says_why(left, formula, family, message):
    with pytest.raises(SDRError, match=message):
        sdr(f"{left} ~ x0", DATA, d=0).link(formula, family=family)


def test_a_link_may_be_a_constant_alone():
    assert_allclose(sdr("y ~ x0", DATA, d=0).link().params, DATA.y.mean())


def test_a_link_that_does_not_converge_is_refused(monkeypatch):
    monkeypatch.setattr("pysdr.model.parametric._NEWTON_STEPS", 1)
    with pytest.raises(SDRError, match="did not converge"):
        sdr("event ~ x0", DATA, d=0).link("x0")


@pytest.mark.parametrize(("right", "offset"), [("x0", 0), ("x0 + offset(x1)", DATA.x1)])
def test_least_squares_predicts_with_its_offset_and_its_error(right, offset):
    link = sdr("y ~ x0", DATA, d=0).link(right)
    expected = sm.OLS(DATA.y - offset, sm.add_constant(DATA.x0)).fit().get_prediction()
    for found in (link.get_prediction(), link.get_prediction(DATA)):
        assert_allclose(found.predicted_mean, expected.predicted_mean + offset)
        assert_allclose(found.se_mean, expected.se_mean)


@pytest.mark.filterwarnings("ignore::pysdr.SDRWarning")
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x0", "continuous"),
        ("Surv(time, event) ~ x0", "censored"),
        ("time ~ x0 + offset(log(weight))", "count"),
    ],
)
def test_the_numeric_family_has_a_link_for_each_kind_of_response(formula, family):
    fit = sdr(formula, DATA, d=1)
    assert (fit.family, fit.link().family) == ("numeric", family)
    assert fit.link(family="numeric").family == family.replace("count", "continuous")
