"""The table of estimates, from the index model's covariance by numerical Jacobians."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from smooth.literal import DATA, N, fitted, moved, result, slopes

from pysdr import sdr
from pysdr.inference.loadings import loading_bounds
from pysdr.model.loadings import Loadings, _agreeing

each_design = pytest.mark.parametrize(("design", "units"), [("rows", N), ("clusters", 30)])


def errors_of(fit, value):
    gradient = slopes(lambda step: value(moved(fit.model, step)), fit.model.tangent.stop)
    return fit.sandwich.errors @ gradient


@each_design
@pytest.mark.parametrize("left", ["y", "event"])
def test_a_loading_has_the_delta_methods_error_and_a_closed_test(left, design, units):
    fit, table = fitted(left, design), result(left, design).tidy().loc["Dir1"]

    def direction(model):
        return (fit.reader.coding.root @ model.directions)[:, 0]

    b = direction(fit.model)
    on_sphere = errors_of(fit, lambda model: direction(model) / np.linalg.norm(direction(model)))
    assert_allclose(table["std_error"], np.linalg.norm(on_sphere, axis=0), rtol=1e-5)
    wald = 2 * stats.t.sf(np.abs(b) / np.linalg.norm(errors_of(fit, direction), axis=0), units - 1)
    of_terms = result(left, design).coordinate_test(["x0", "x1", "x2"]).table["pvalue"]
    assert_allclose(table["pvalue"], np.maximum(wald, of_terms), rtol=1e-4)
    errors = errors_of(fit, direction) / np.linalg.norm(b)
    bounds = loading_bounds(table["estimate"].values, errors, stats.t.ppf(0.975, units - 1))
    accepted = table["pvalue"] > 0.05
    bounds[:, accepted] = np.minimum(bounds[0, accepted], 0), np.maximum(bounds[1, accepted], 0)
    assert_allclose(table[["lower", "upper"]].T, bounds, atol=1e-4)


@each_design
@pytest.mark.parametrize("left", ["location", "event", "cases"])
def test_a_covariate_has_students_interval_and_test(left, design, units):
    fit = fitted(left, design)
    per_unit = getattr(fit.model.families[0], "spread", 1) / fit.reader.coding.covariate_scale[0]
    own = fit.model.covariate_blocks(1)[0].start
    estimate = fit.model.parameters[own] * per_unit
    error = np.sqrt(fit.sandwich.covariance[own, own]) * per_unit
    sampling = stats.t(units - 1, estimate, error)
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


def test_another_methods_error_holds_its_distance_from_the_index_model():
    other = sdr("y ~ x0 + x1 + x2", DATA, "save", d=1)
    own, reference = (one.tidy() for one in (other, sdr(other.formula, DATA)))
    bias = own["estimate"] - reference["estimate"]
    assert_allclose(own["std_error"], np.hypot(reference["std_error"], bias), rtol=1e-6)
    assert_allclose(own["lower"], np.minimum(reference["lower"], own["estimate"]), atol=1e-6)
    assert_allclose(own["upper"], np.maximum(reference["upper"], own["estimate"]), atol=1e-6)


def test_standardised_intervals_are_those_of_standardised_predictors():
    data = DATA[["y", "x0", "x1", "x2"]] * [1, 1, 10, 0.1]
    expected = sdr("y ~ .", data / data.std(), d=1).conf_int()
    assert_allclose(sdr("y ~ .", data, d=1).conf_int(standardised=True), expected, atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_interval_holds_zero_exactly_when_its_test_accepts(sign):
    lower, upper = np.array([[-0.1, 0.1, -0.1, 0.1], [0.7] * 4])
    bounds = np.sort(sign * np.array([lower, upper]), axis=0)
    significant = np.array([True, True, False, False])
    found = _agreeing(*bounds, np.full(4, sign * 0.3), np.full((1, 4), 0.25), significant)
    assert_allclose(np.sort(sign * np.array(found), axis=0), [[0.05, 0.1, -0.1, 0], upper])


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
    assert sdr("y ~ x0", DATA, d=1).tidy()["pvalue"].item() < 0.001
