import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from support import DATA, curved, linear, noise, regression

from pysdr import SDRError, SDRWarning, compare, sdr


def test_predictions_follow_a_curved_mean():
    fit, new = (
        sdr("y ~ .", regression(0, 600, 4, curved), "mave", d=2),
        regression(1, 300, 4, curved),
    )
    assert np.median(np.abs(fit.predict(new) - new.x0 * (new.x1 + 2))) < 0.06


def test_noise_is_predicted_by_its_mean():
    data = regression(0, 200, 3, noise)
    assert_allclose(sdr("y ~ .", data, d=0).predict(data), data.y.mean(), atol=data.y.sem() / 10)
    assert sdr("y ~ .", data, d=1).predict().std() < 0.2


def test_far_rows_continue_the_trend_with_a_warning_and_incomplete_ones_get_none():
    new = pd.DataFrame({"x1": 0.0, "x0": [0, 10, -1e9, np.nan]}, list("abcd"))
    fit = sdr("y ~ .", regression(0, 300, 2, linear), d=1)
    with pytest.warns(SDRWarning, match="2 of 4 rows") as warned:
        found = fit.predict(new)
    assert warned[0].filename == __file__
    assert_allclose(found[["b", "c"]], [10, -1e9], rtol=0.15)
    assert np.isnan(found["d"])


def test_probabilities_are_near_the_true_ones():
    data, rng = regression(0, 2000, 3, noise), np.random.default_rng(1)
    truth = softmax(np.outer(data.x0, [-1.5, 0, 1.5]), axis=1)
    data["y"] = np.array(["low", "mid", "top"])[
        (rng.uniform(size=(2000, 1)) > truth.cumsum(1)).sum(1)
    ]
    fit = sdr("y ~ .", data, "sir", d=1)
    found = fit.predict_proba(data)
    assert np.abs(found[["low", "mid", "top"]] - truth).mean(axis=None) < 0.03
    assert (fit.predict(data) == found.idxmax(axis=1)).all()
    data["y"] = rng.uniform(size=2000) < expit(2 * data.x1)
    assert np.abs(sdr("y ~ .", data, d=1).predict_proba()[True] - expit(2 * data.x1)).mean() < 0.03


def test_a_partial_fit_predicts_with_the_group():
    data = regression(0, 300, 2, linear).assign(g=["a", "b"] * 150)
    data["y"] += 5 * (data.g == "b")
    fit = sdr("y ~ .", data, "sir", d=1, group="g")
    assert_allclose(fit.predict({"x0": [0, 0], "x1": [0, 0], "g": ["b", "a"]}), [5, 0], atol=0.2)
    assert_allclose(fit.predict(), fit.predict(data))
    with pytest.raises(SDRError, match="never saw"):
        fit.predict(data.assign(g="c"))


@pytest.mark.parametrize(
    "formula", ["Dir1 + I(Dir1^2)", "~ Dir1 + I(Dir1**2)", "log(M) ~ Dir1 + I(Dir1^2)"]
)
def test_link_is_least_squares_on_the_reduced_predictors(formula):
    fit = sdr("log(M) ~ L + S", DATA["mussels"], d=1)
    expected = np.polyfit(fit.reduce()["Dir1"], np.log(DATA["mussels"].M), 2)[::-1]
    assert_allclose(fit.link(formula).params, expected)


@pytest.mark.parametrize(
    ("formula", "cause"), [("Dir2", "Dir2"), ("Dir1^2", "not a power"), ("L ~ Dir1", "left side")]
)
def test_a_bad_link_is_refused(formula, cause):
    with pytest.raises(SDRError, match=cause):
        sdr("M ~ L + S", DATA["mussels"], d=1).link(formula)


@pytest.mark.parametrize("left", ["y", "I(y > 0)"])
def test_copies_of_rows_do_not_make_the_link_rougher(left):
    data, new = regression(0, 80, 2, linear), regression(0, 80, 2, linear) / 2
    fits = [sdr(f"{left} ~ .", data, "ols", weights=np.full(80, count)) for count in (1, 50)]
    once, copied = (f.predict(new) if left == "y" else f.predict_proba(new) for f in fits)
    # Each has a standard error of about 0.06.
    assert np.sqrt(np.mean(np.square(once - copied))) < 0.06 / 3


def test_link_takes_keywords_as_names_and_our_functions():
    fit = sdr("`yield` ~ L + S", DATA["mussels"].rename(columns={"M": "yield"}), d=1)
    assert fit.link("poly(Dir1, 2)").rsquared == pytest.approx(fit.link(". + I(Dir1^2)").rsquared)
    assert fit.link("log(Dir1 + 500)").rsquared > 0.8


@pytest.mark.parametrize("values", [[0, 1], [0.5, 2.5]])
def test_probabilities_are_labelled_with_the_responses_own_values(values):
    data = regression(0, 80, 2, lambda x, e: np.take(values, x[:, 0] > e))
    assert list(map(str, sdr("y ~ .", data, d=1).predict_proba())) == list(map(str, values))


@pytest.mark.filterwarnings("ignore:.*beyond the fitted range")
def test_an_offset_is_added_to_a_numeric_mean_and_to_the_baselines():
    data = regression(0, 300, 3, linear).assign(y=lambda d: d.y + 2 * d.x2)
    fit = sdr("y ~ x0 + x1 + offset(2 * x2)", data, d=1)
    line = smf.ols("I(y - 2 * x2) ~ x0 + x1", data).fit()
    # A prediction's standard error is about 0.05.
    assert np.abs(fit.predict() - line.predict() - 2 * data.x2).mean() < 0.02
    baseline = compare([fit], folds=3).baseline["error"].item()
    rows = fit._fit.model.source.rows
    fold = pd.Series(rows.folds(3, 0), rows.y[:, 0])[data.y].to_numpy()
    errors = [
        (data.y - 2 * data.x2)[test]
        - smf.ols(line.model.formula, data[~test]).fit().predict(data[test])
        for test in np.equal.outer(range(3), fold)
    ]
    assert baseline == pytest.approx(np.mean(pd.concat(errors) ** 2) / np.var(data.y), rel=1e-3)
