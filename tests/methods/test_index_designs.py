"""The default method with clusters, sampling weights, censoring, covariates and wide data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support import assert_level, linear, noise, regression

from pysdr import SDRError, datasets, sdr, subspace_distance

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the fitted range")


def panel(seed, clusters=30):
    """Clusters of unequal size. x2 is useless, and constant within them."""
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(clusters), rng.integers(2, 25, clusters))
    data = regression(seed, len(unit), 3, linear).assign(x2=rng.standard_normal(clusters)[unit])
    return data.assign(y=data.y + rng.normal(0, 0.5, clusters)[unit], unit=unit)


def test_standard_errors_are_those_of_weighted_least_squares_by_cluster():
    data = panel(0, 200).assign(weight=lambda d: np.exp(d.x1 / 2))
    fit = sdr("y ~ x0 + x1", data, covariates="x2", sampling_weights="weight", cluster="unit")
    by_cluster = {"cov_type": "cluster", "cov_kwds": {"groups": data.unit}}
    line = smf.wls("y ~ x0 + x1 + x2", data, weights=data.weight).fit(**by_cluster)
    assert_allclose(fit.params["Covariates", "x2"], line.params["x2"], atol=line.bse["x2"] / 4)
    expected = [line.bse["x1"] / line.params["x0"], line.bse["x2"]]
    assert_allclose(fit.bse[1:], expected, rtol=0.12)


def test_the_scale_of_sampling_weights_and_the_names_of_clusters_change_nothing():
    data = panel(1).assign(weight=lambda d: np.exp(d.x1 / 2))
    other = data.assign(weight=1e6 * data.weight, unit=(99 - data.unit).astype(str) + "u")[::-1]
    design = {"sampling_weights": "weight", "cluster": "unit"}
    assert_frame_equal(*(sdr("y ~ .", one, **design).tidy() for one in (data, other)), atol=1e-6)


def lifetimes(seed, n):
    """Lognormal times that depend on x0, censored by limits that depend on the useless x1."""
    data = regression(seed, n, 3, linear)
    limit = 0.7 + data.x1 + np.random.default_rng([seed, 1]).normal(0, 0.5, n)
    return data.assign(y=np.exp(np.minimum(data.y, limit)), event=data.y <= limit)


@pytest.mark.slow
def test_censoring_that_depends_on_a_predictor_does_not_make_it_matter():
    fits = [sdr("Surv(y, event) ~ .", lifetimes(seed, 200)) for seed in range(60)]
    assert_level([fit.coordinate_test("x1").table["pvalue"] for fit in fits], 0.01, 0.07)
    assert_level([fit.d == 1 for fit in fits], 0.01, 0.08)


def test_survival_curves_and_medians_are_the_true_ones():
    data = lifetimes(0, 3_000)
    data.loc[data.y.idxmin(), "y"] = 0
    fit = sdr("Surv(y, event) ~ .", data)
    new = pd.DataFrame({"x0": [-1.0, 0, 1], "x1": 0.0, "x2": 0.0})
    times = np.array([0, 0.5, 1, 3])
    truth = stats.lognorm.sf(times, 0.5, scale=np.exp(new[["x0"]].to_numpy()))
    assert_allclose(fit.predict_survival(new, times), truth, atol=0.04)
    assert_allclose(fit.predict(new), np.exp(new.x0), rtol=0.06)
    with pytest.raises(SDRError, match="Surv"):
        sdr("y ~ x0", data).predict_survival(new, 1)


@pytest.mark.parametrize("family", ["classes", "count", "ordinal", "multinomial"])
def test_a_covariate_has_the_coefficient_and_error_of_the_parametric_model(family):
    data, rng = regression(0, 3_000, 3, noise), np.random.default_rng(1)
    data["z"] = 10 * data.x2
    eta = data.x0 + 0.05 * data.z
    if family == "ordinal":
        data["y"] = np.digitize(eta + rng.logistic(size=3_000), [-1, 0, 1.5])
        model = OrderedModel(data.y, data[["x0", "x1", "z"]], distr="logit")
    elif family == "multinomial":
        data["y"] = (np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(3_000, 3))).argmax(axis=1)
        model = smf.mnlogit("y ~ x0 + x1 + z", data)
    else:
        data["y"] = rng.poisson(np.exp(eta)) if family == "count" else rng.binomial(1, expit(eta))
        model = (smf.poisson if family == "count" else smf.logit)("y ~ x0 + x1 + z", data)
    expected = model.fit(method="newton", disp=False)
    name = "classes" if family == "multinomial" else family
    table = sdr("y ~ x0 + x1", data, d=1, covariates="z", family=name).tidy().loc["Covariates"]
    assert_allclose(table["estimate"], expected.params.loc["z"], rtol=0.03)
    assert_allclose(table["std_error"], expected.bse.loc["z"], rtol=0.1)


def test_every_part_of_a_design_works_together():
    data = datasets.load_gbsg().assign(site=lambda d: d.index % 40, weight=lambda d: 1 + d.meno)
    options = {"covariates": "hormon", "cluster": "site", "sampling_weights": "weight"}
    fit = sdr("Surv(rfstime, status) ~ age + size + nodes + pgr", data, **options)
    assert "40 clusters" in " ".join(str(fit.summary()).split())
    assert "nodes" in fit.drop1().kept
    assert fit.params["Covariates", "hormon"] > 0
    assert fit.predict(data).gt(0).all()
    assert fit.influence().sif.lt(0).all()
    assert fit.plot().axes[0].has_data()


@pytest.mark.parametrize(
    "link", [lambda t, e: t + e, lambda t, e: t**3 + e, lambda t, e: t > e / 2]
)
def test_five_active_columns_are_found_among_1500(link):
    data = regression(0, 300, 1_500, lambda x, e: link(x[:, :5].sum(axis=1), e))
    fit = sdr("y ~ .", data)
    assert subspace_distance(fit, np.arange(1_500) < 5) < 0.15
    assert "sparse" in str(fit.summary())
    assert "No p-values" in str(fit.summary())
    with pytest.raises(SDRError, match="more rows"):
        fit.coordinate_test()


def test_a_signal_spread_over_many_correlated_columns_is_fitted_densely():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((400, 3))
    x = factors @ rng.standard_normal((3, 200)) + 2 * rng.standard_normal((400, 200))
    data = (
        pd.DataFrame(x).add_prefix("x").assign(y=np.tanh(factors[:, 0]) + rng.normal(0, 0.1, 400))
    )
    fit = sdr("y ~ .", data[:80])
    assert "dense," in str(fit.summary()).split("Penalty:")[1].split()[0]
    assert np.mean((fit.predict(data[80:]) - data.y[80:]) ** 2) < 0.1 * data.y.var()
    bounds = fit.predict_interval(data[80:], 0.9)
    assert data.y[80:].between(bounds["lower"], bounds["upper"]).mean() > 0.8
    shuffled = sdr("y ~ .", data[:80][::-1] * 3)
    assert_frame_equal(shuffled.directions, fit.directions, atol=1e-5)


def test_wide_noise_has_no_index():
    assert [sdr("y ~ .", regression(seed, 60, 200, noise)).d for seed in range(20)].count(0) >= 17


@pytest.mark.slow
def test_between_one_and_two_rows_to_a_column_the_tests_keep_their_level():
    fits = [sdr("y ~ .", regression(seed, 50, 30, linear)) for seed in range(10)]
    pvalues = np.array([fit.coordinate_test().table["pvalue"] for fit in fits])
    assert_level(pvalues[:, 1:], 0, 0.065)
    assert np.mean([subspace_distance(fit, np.eye(30, 1)) for fit in fits]) < 0.1


def test_wide_data_show_their_covariates_estimates_and_no_errors():
    data = regression(0, 60, 100, lambda x, e: 2 * x[:, 0] + 0.3 * e)
    data["treated"] = np.arange(60) % 2
    data["y"] += data["treated"]
    fit = sdr("y ~ .", data, covariates="treated")
    # Four standard errors of a difference between two means of 30.
    assert fit.params["Covariates", "treated"] == pytest.approx(1, abs=0.3)
    assert "Covariates, as changes" in str(fit.summary())
    with pytest.raises(SDRError, match="needs more rows"):
        _ = fit.bse


def test_a_covariate_that_the_groups_determine_is_refused():
    data = regression(0, 90, 2, lambda x, e: x[:, 0] + e)
    data["site"] = np.tile(["a", "b", "c"], 30)
    data["altitude"] = data["site"].map({"a": 10.0, "b": 10.0, "c": 250.0})
    with pytest.raises(SDRError, match=r"altitude is aliased.* of group c,"):
        sdr("y ~ .", data, group="site", covariates="altitude")


@pytest.mark.parametrize("effect", [30, 1000])
def test_a_rare_level_with_a_vast_effect_is_not_taken_for_outliers_above_a_floor(effect):
    data = regression(0, 400, 2, lambda x, e: x[:, 0] + e)
    data["treated"] = 1.0 * (np.arange(400) < 12)
    data["y"] = (data["y"] + effect * data["treated"]).clip(lower=0)
    fit = sdr("y ~ .", data, covariates="treated", family="censored")
    # Three standard errors of a mean of 12.
    assert fit.params["Covariates", "treated"] == pytest.approx(effect, abs=0.9)
    means = data.groupby("treated").y.mean()
    found = sdr("y ~ .", data, covariates="treated").params["Covariates", "treated"]
    assert found == pytest.approx(means[1] - means[0], abs=0.9)


def test_a_baseline_score_is_no_log_exposure_even_where_scores_are_small():
    data = regression(0, 400, 2, lambda x, e: x[:, 0] + e)
    rng = np.random.default_rng(1)
    data["before"] = rng.normal(6, 2, 400).round().clip(0)
    data["after"] = (data["before"] + data["y"]).round().clip(lower=0)
    fit = sdr("after ~ x0 + x1 + offset(before)", data)
    assert np.diff(fit.predict({"x0": [0, 0], "x1": [0, 0], "before": [5, 9]})) == pytest.approx(
        4, abs=0.1
    )
    exposure = np.where(np.arange(400) < 20, 1e-6, 1.0)
    data = data.assign(size=np.log(exposure), events=rng.poisson(3 * exposure))
    fit = sdr("events ~ x0 + x1 + offset(size)", data)
    assert_allclose(fit.predict(), 3 * exposure, rtol=0.1)


def test_a_sparse_fits_influence_is_that_of_the_fit_to_its_columns():
    data = regression(0, 80, 200, lambda x, e: x[:, 0] + x[:, 1] + x[:, 2] + 0.3 * e)
    fit = sdr("y ~ .", data, d=1)
    chosen = fit.directions.index[fit.directions["Dir1"] != 0]
    narrow = sdr("y ~ .", data[[*chosen, "y"]], d=1)
    found, expected = (one.influence(exact=one is narrow).sif for one in (fit, narrow))
    assert found.corr(expected) > 0.9
    assert found.sum() == pytest.approx(expected.sum(), rel=0.25)
