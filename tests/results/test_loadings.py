"""The table of estimates, from the index model's covariance by numerical Jacobians."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from smooth.literal import DATA, N, fitted, moved, result, slopes

from pysdr import datasets, sdr
from pysdr.inference.loadings import loading_bounds
from pysdr.model.loadings import Loadings
from pysdr.smooth.penalty import DAMPING

each_design = pytest.mark.parametrize(("design", "units"), [("rows", N), ("clusters", 30)])


def errors_of(fit, value):
    gradient = slopes(lambda step: value(moved(fit.model, step)), fit.model.tangent.stop)
    return fit.sandwich.errors @ gradient


def dfs_of(fit, gradient, units):
    """With clusters, Carter, Schnepel and Steigerwald's count, from each one's information."""
    if units == N:
        return N - 1
    at = fit.state.at
    steps = fit.state.inverse @ gradient
    shares = []
    for step in steps.T:
        shifts = at.shift(np.tile(step[:, None], N))
        by_row = (shifts * at.times_information(shifts)).sum(axis=0) * at.rows.weights**2
        shares.append(np.bincount(at.rows.units, by_row))
    return np.sum(shares, axis=1) ** 2 / np.sum(np.square(shares), axis=1) - 1


@each_design
@pytest.mark.parametrize("left", ["y", "event"])
def test_a_loading_has_the_delta_methods_error_and_walds_test(left, design, units):
    fit, table = fitted(left, design), result(left, design).tidy().loc["Dir1"]

    def direction(model):
        return (fit.reader.coding.root @ model.directions)[:, 0]

    b = direction(fit.model)
    on_sphere = errors_of(fit, lambda model: direction(model) / np.linalg.norm(direction(model)))
    assert_allclose(table["std_error"], np.linalg.norm(on_sphere, axis=0), rtol=1e-5)
    turns = errors_of(fit, lambda model: model.directions[:, 0])
    stretch = np.linalg.norm(turns) / np.sqrt(len(b) - 1) / np.linalg.norm(fit.model.directions)
    stretch /= np.sqrt(1 - DAMPING * stretch**2)
    errors = np.vstack([errors_of(fit, direction), stretch * b])
    gradient = slopes(lambda step: direction(moved(fit.model, step)), fit.model.tangent.stop)
    dfs = dfs_of(fit, gradient, units)
    wald = 2 * stats.t.sf(np.abs(b) / np.linalg.norm(errors, axis=0), dfs)
    assert_allclose(table["pvalue"], wald, rtol=1e-4)
    critical = stats.t.ppf(0.975, dfs)
    bounds = loading_bounds(table["estimate"].values, errors / np.linalg.norm(b), critical)
    assert_allclose(table[["lower", "upper"]].T, bounds, atol=1e-4)


def test_a_faint_index_leaves_its_largest_loading_in_doubt():
    """Least squares gives .03. With a fixed length, the p-value would be below 1e-10."""
    rng = np.random.default_rng(0)
    x = np.linalg.qr(np.c_[np.ones(200), rng.standard_normal((200, 3))]).Q[:, 1:] * 200**0.5
    data = pd.DataFrame(x[:, :2], columns=["a", "b"]).assign(y=0.15 * x[:, 0] + x[:, 2])
    assert 0.001 < sdr("y ~ a + b", data, d=1).pvalues["Dir1", "a"] < 0.2


@each_design
@pytest.mark.parametrize("left", ["location", "event", "cases"])
def test_a_covariate_has_students_interval_and_test(left, design, units):
    fit = fitted(left, design)
    per_unit = getattr(fit.model.families[0], "spread", 1) / fit.reader.coding.covariate_scale[0]
    own = fit.model.covariate_blocks(1)[0].start
    estimate = fit.model.parameters[own] * per_unit
    error = np.sqrt(fit.sandwich.covariance[own, own]) * per_unit
    dfs = dfs_of(fit, np.eye(fit.model.tangent.stop)[:, [own]], units)
    sampling = stats.t(np.squeeze(dfs), estimate, error)
    row = result(left, design).tidy(0.8).loc["Covariates", "z"]
    expected = [estimate, error, *sampling.interval(0.8), 2 * sampling.cdf(0)]
    assert_allclose(row[["estimate", "std_error", "lower", "upper", "pvalue"]], expected)
    assert_allclose(Loadings(result(left, design)._fit).covariate_tests()["pvalue"], expected[-1])


def test_an_ordinal_coefficient_allows_for_the_error_of_the_scale():
    fit = fitted("band")
    at = fit.state.at

    def log_odds_ratio(model):
        scale = np.exp(np.mean(model.smooths[1].coefficients @ at.bases[1]))
        scale += model.families[0].least_scale
        return (
            model.parameters[model.covariate_blocks(1)[0]]
            / scale
            / fit.reader.coding.covariate_scale
        )

    row = result("band").tidy().loc["Covariates", "z"]
    assert_allclose(row["estimate"], log_odds_ratio(fit.model))
    assert_allclose(row["std_error"], np.linalg.norm(errors_of(fit, log_odds_ratio)), rtol=1e-5)


def test_another_method_has_the_index_models_row_beside_its_own_loading():
    other = sdr("y ~ x0 + x1 + x2", DATA, "save", d=1)
    own, reference = (one.tidy() for one in (other, sdr(other.formula, DATA)))
    assert list(own) == ["estimate", "refined", "std_error", "lower", "upper", "pvalue"]
    assert_allclose(own["estimate"], other.directions["Dir1"])
    assert_allclose(own.drop(columns="estimate"), reference, rtol=1e-6, atol=1e-12)


def test_standardised_intervals_are_those_of_standardised_predictors():
    data = DATA[["y", "x0", "x1", "x2"]] * [1, 1, 10, 0.1]
    expected = sdr("y ~ .", data / data.std(), d=1).conf_int()
    assert_allclose(sdr("y ~ .", data, d=1).conf_int(standardised=True), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["index", "sir"])
@pytest.mark.parametrize("level", [0.5, 0.8, 0.95, 0.999])
def test_an_interval_holds_zero_exactly_when_its_test_accepts(method, level):
    table = sdr("M ~ Ht + L + S + W", datasets.load_mussels(), method, d=1).tidy(level)
    assert ((table.lower < 0) & (table.upper > 0)).equals(table.pvalue > 1 - level)


def test_the_summary_gives_the_largest_variance_inflation_if_it_is_high():
    data = DATA[["y", "x0", "x1", "x2"]].assign(x2=DATA.x0 + DATA.x2 / 8)
    inflation = np.linalg.inv(data.drop(columns="y").corr()).diagonal().max()
    text = " ".join(str(sdr("y ~ .", data, d=1).summary()).split())
    assert f"inflation up to {inflation:.0f})" in text
    assert "inflation" not in str(result("y").summary())


def test_the_reduced_predictors_are_centred():
    x = DATA[["x0", "x1", "x2"]]
    assert_allclose(result("y").reduce(), (x - x.mean()) @ result("y").directions)


def test_the_standardised_loading_of_largest_size_is_positive():
    data = DATA.assign(x1=-DATA.x1 / 10, x2=-DATA.x2 - DATA.x1 / 2)
    for method in ("index", "sir"):
        loadings = sdr("y ~ x0 + x1 + x2", data, method, d=2).standardised_directions
        assert_allclose(loadings.max(), loadings.abs().max())


def test_a_loading_has_no_p_value_where_the_directions_fill_the_space():
    assert sdr("y ~ x0 + x1", DATA, d=2).tidy()["pvalue"].isna().all()
    assert sdr("y ~ x0", DATA, d=1).tidy()["pvalue"].isna().all()
