"""The default method: its directions, d, tests, intervals and predictions."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from support import DATA, assert_level, curved, linear, noise, regression

from pysdr import SDRError, datasets, sdr, subspace_distance
from pysdr.smooth import stages

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the fitted range")

CONCRETE = datasets.load_concrete().drop(columns="compressive_strength")
CONCRETE = ((CONCRETE - CONCRETE.mean()) / CONCRETE.std()).rename(columns=lambda c: c[:4])
BASIS = pd.DataFrame(0.0, CONCRETE.columns, ["a", "b"])
BASIS.loc[["ceme", "wate", "fly_"], "a"] = [0.6, -0.6, 0.6]
BASIS.loc[["blas", "coar"], "b"] = [0.6, -0.6]


def on_concrete(seed, respond, n=400):
    rng = np.random.default_rng(seed)
    x = CONCRETE.sample(n, random_state=rng)
    a, b = (x @ BASIS).to_numpy().T
    return x.assign(y=respond(a, b, rng.standard_normal(n), rng))


def bend(a, b, e, rng):
    return np.cos(1.5 * a) + 0.3 * e


def spread(a, b, e, rng):
    return a + 0.4 * np.exp(0.8 * b) * e


def outliers(a, b, e, rng):
    return np.sin(a) + 0.2 * e + (rng.random(len(a)) < 0.1) * rng.uniform(0, 20, len(a))


def classes(a, b, e, rng):
    return np.array(list("uvw"))[
        np.argmax(np.array([3 * a, 3 * b, 0 * a]) + rng.gumbel(size=(3, len(a))), 0)
    ]


RESPONSES = [
    ("numeric", 1, bend),
    ("numeric", 2, spread),
    ("numeric", 1, outliers),
    ("numeric", 1, lambda a, b, e, rng: np.exp(a + 0.5 * e)),
    ("numeric", 1, lambda a, b, e, rng: np.maximum(a + 0.4 * e, 0)),
    ("numeric", 1, lambda a, b, e, rng: rng.poisson(np.exp(a + 0.5))),
    ("ordinal", 1, lambda a, b, e, rng: pd.cut(a + e / 2, [-99, -1, 0, 1, 99])),
    ("classes", 1, lambda a, b, e, rng: a > 0),
    ("classes", 2, classes),
]


@pytest.mark.slow
@pytest.mark.parametrize(("family", "d", "respond"), RESPONSES)
def test_each_family_finds_its_indices_among_real_predictors(family, d, respond):
    fits = [sdr("y ~ .", on_concrete(seed, respond)) for seed in range(5)]
    assert {fit.family for fit in fits} == {family}
    right = [fit for fit in fits if fit.d == d]
    assert len(right) >= 4
    truth = CONCRETE @ BASIS.iloc[:, :d]
    assert (
        np.mean([subspace_distance(fit.reduce(CONCRETE).values, truth.values) for fit in right])
        < 0.25
    )


@pytest.mark.slow
@pytest.mark.parametrize(("d", "respond"), [(1, outliers)])
def test_its_tests_and_intervals_hold_their_level_on_real_predictors(d, respond):
    basis = BASIS.iloc[:, :d].to_numpy()
    active = basis.any(axis=1)
    terms, dimensions, covered = [], [], []
    for seed in range(60):
        data = on_concrete(seed, respond)
        fit = sdr("y ~ .", data)
        terms.append(fit.coordinate_test().table["pvalue"])
        dimensions.append(fit.d)
        x = data.drop(columns="y").to_numpy()
        nearest = basis @ np.linalg.lstsq(x @ basis, x @ fit.directions.to_numpy())[0]
        truth = (nearest / np.linalg.norm(nearest, axis=0)).T.ravel()
        bounds = fit.conf_int()
        covered.append(np.mean((bounds["lower"] <= truth) & (truth <= bounds["upper"])))
    assert_level(np.array(terms)[:, ~active], 0.02, 0.065)
    assert np.mean(np.array(terms)[:, active] <= 0.05) > 0.9
    assert min(dimensions) == d
    assert_level(np.equal(dimensions, d), 0.01, 0.07)
    assert 0.91 < np.mean(covered) < 0.99


@pytest.mark.parametrize("family", ["continuous", "numeric"])
def test_on_a_line_with_normal_errors_it_is_least_squares(family):
    data = regression(0, 2_000, 4, lambda x, e: x[:, 0] + x[:, 1] / 2 + x[:, 3] + e)
    fit = sdr("y ~ x0 + x1 + x2", data, covariates="x3", family=family)
    line = smf.ols("y ~ x0 + x1 + x2 + x3", data).fit()
    length = np.linalg.norm(line.params[1:4])
    table = fit.tidy()
    assert_allclose(table["estimate"], [*line.params[1:4] / length, line.params["x3"]], atol=0.005)
    assert_allclose(table["std_error"][2:], [line.bse["x2"] / length, line.bse["x3"]], rtol=0.1)
    expected = line.get_prediction(data[:50]).summary_frame()
    observation = fit.predict_interval(data[:50])
    errors = np.abs(observation - expected[["obs_ci_lower", "obs_ci_upper"]].to_numpy())
    # A bound's standard error is 0.075: 0.06 from the residuals' quantile, the rest from the scale.
    assert np.sqrt(np.mean(errors.to_numpy() ** 2)) < 2 * 0.075
    widths = fit.predict_interval(data[:50], kind="mean").diff(axis=1)["upper"]
    assert_allclose(widths, 2 * 1.96 * expected["mean_se"], rtol=0.25)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "p"), [(20, 3), (39, 10), (300, 60), (300, 61)])
def test_a_strong_line_is_one_index_at_any_size(n, p):
    fits = [sdr("y ~ .", regression(s, n, p, lambda x, e: x[:, 0] + e / 10)) for s in range(6)]
    assert [fit.d for fit in fits].count(1) >= 5


def test_noise_has_no_index_and_no_significant_term():
    fits = [sdr("y ~ .", regression(seed, 60, 4, lambda x, e: np.exp(e))) for seed in range(100)]
    assert_level([fit.d == 0 for fit in fits], 0.01, 0.06)
    assert_level([fit.coordinate_test().table["pvalue"] for fit in fits], 0.01, 0.06)


def test_a_response_without_noise_is_fitted_exactly():
    fit = sdr("y ~ .", regression(0, 100, 3, lambda x, e: x[:, 0] - 2 * x[:, 1]))
    assert subspace_distance(fit, [1, -2, 0]) < 1e-6


def test_it_says_when_it_reaches_the_largest_d():
    fit = sdr("y ~ .", regression(0, 500, 4, curved))
    assert "largest d" in str(fit.select_dimension(max_d=1))
    assert "largest d" not in str(fit.summary())
    assert "converge" not in str(fit.summary())


@pytest.mark.slow
@pytest.mark.parametrize(
    "shared", [lambda x: x[0] > 0.3, lambda x: x[0] * x[1], lambda x: x[0] ** 2]
)
def test_a_feature_that_a_term_shares_with_the_response_is_not_its_effect(shared):
    pvalues = []
    for seed in range(60):
        *x, e, f = np.random.default_rng(seed).standard_normal((4, 600))
        data = {"a": x[0], "b": x[1], "proxy": 10 * shared(x) + e, "y": 5 * shared(x) + f}
        fit = sdr("y ~ .", data)
        of_term = fit.coordinate_test("proxy").table["pvalue"].item()
        pvalues.append([of_term, fit.effects().table["pvalue"]["proxy"]])
    for each in np.transpose(pvalues):
        assert_level(each, 0.01, 0.07)


@pytest.mark.slow
@pytest.mark.parametrize("term", ["x0:x1", "I(x1^2)"])
def test_a_derived_term_has_a_real_test(term):
    useless = []
    for seed in range(60):
        data = regression(seed, 300, 3, lambda x, e: x[:, 0] + x[:, 1] + e / 2)
        formula = f"y ~ x0 + x1 + x2 + {term}"
        useless.append(sdr(formula, data).coordinate_test(term).table["pvalue"].item())
        if seed < 10:
            data["y"] += data.x1 * (data.x0 if ":" in term else data.x1)
            assert term in sdr(formula, data, "sir", d=1).drop1().kept
    assert_level(useless, 0.01, 0.07)


@pytest.mark.parametrize("method", ["index", "dr", "lad"])
def test_intervals_and_p_values_agree(method):
    for seed in range(8):
        data = regression(seed, 100, 5, lambda x, e: x @ [1, 0.3, 0.2, 0.15, 0] + e)
        fit = sdr("y ~ .", data, method, d=1)
        table = fit.tidy().loc["Dir1"]
        significant = table["pvalue"] <= 0.05
        assert (table["lower"] * table["upper"] > 0).equals(significant)
        centres = table["estimate" if method == "index" else "refined"]
        assert centres.between(table["lower"], table["upper"]).all()


def test_a_biased_methods_intervals_cover_and_refine_removes_the_bias():
    truth = BASIS["a"] / np.linalg.norm(BASIS["a"])
    fits = [sdr("y ~ .", on_concrete(seed, bend), "dr", d=1) for seed in range(10)]
    covered = []
    for fit in fits:
        signed = truth.values * np.sign(fit.reduce(CONCRETE)["Dir1"].corr(CONCRETE @ truth))
        bounds = fit.conf_int()
        covered.append((bounds["lower"] <= signed) & (signed <= bounds["upper"]))
    assert np.mean(covered) > 0.9
    assert np.mean([subspace_distance(fit, truth) for fit in fits]) > 0.3
    assert np.mean([subspace_distance(fit.refine(), truth) for fit in fits]) < 0.15
    assert fits[0].coordinate_test().table.equals(fits[0].refine().coordinate_test().table)


def test_predictions_are_means_and_quantiles_under_skewed_errors():
    fit = sdr("y ~ .", regression(0, 3_000, 2, lambda x, e: x[:, 0] + np.exp(e)))
    new = pd.DataFrame({"x0": [-1.0, 0, 1], "x1": 0.0})
    levels = [0.1, 0.5, 0.9]
    assert_allclose(fit.predict(new), new.x0 + np.exp(0.5), atol=0.15)
    found = fit.predict_quantile(new, levels)
    assert_allclose(stats.lognorm.cdf(found - new[["x0"]].values, 1), [levels] * 3, atol=0.05)


def test_predictions_keep_within_a_floor_and_have_its_mean():
    fit = sdr("y ~ .", regression(0, 2_000, 2, lambda x, e: np.maximum(x[:, 0] + e, 0)))
    new = pd.DataFrame({"x0": [-50.0, -1, 0, 1], "x1": 0.0})
    expected = new.x0 * stats.norm.cdf(new.x0) + stats.norm.pdf(new.x0)
    assert_allclose(fit.predict(new), expected, atol=0.06)
    assert (fit.predict_interval(new)["lower"] == 0).all()


def test_counts_have_their_means_and_quantiles_with_an_offset():
    data = regression(0, 2_000, 2, noise).assign(exposure=np.resize([0.5, 2, 8], 2_000))
    data["y"] = np.random.default_rng(1).poisson(data.exposure * np.exp(data.x0 / 2))
    fit = sdr("y ~ x0 + x1 + offset(log(exposure))", data, family="count")
    new = {"x0": [0, 0], "x1": [0, 0], "exposure": [1, 20]}
    assert_allclose(fit.predict(new), [1, 20], rtol=0.05)
    assert_allclose(fit.predict_quantile(new, 0.9)[0.9], stats.poisson.ppf(0.9, [1, 20]), atol=1)


def test_a_response_of_zeros_and_ones_is_predicted_by_its_probability():
    data = regression(0, 2_000, 2, noise)
    data["y"] = np.random.default_rng(1).binomial(1, expit(2 * data.x0))
    fit = sdr("y ~ .", data)
    assert np.abs(fit.predict() - expit(2 * data.x0)).mean() < 0.02
    assert_allclose(fit.predict_proba()[1], fit.predict())
    bounds = fit.predict_interval(kind="mean")
    assert ((bounds["lower"] > 0) & (bounds["upper"] < 1)).all()
    assert expit(2 * data.x0).between(bounds["lower"], bounds["upper"]).mean() > 0.8


def test_prediction_intervals_cover_left_out_rows_of_real_data():
    data = DATA["hitters"].select_dtypes("number")
    covered = []
    for fold in np.equal.outer(range(5), np.arange(len(data)) % 5):
        bounds = sdr("log(Salary) ~ .", data[~fold]).predict_interval(data[fold], 0.9)
        covered += list(np.log(data.Salary[fold]).between(bounds["lower"], bounds["upper"]))
    # Its standard error is 0.02.
    assert np.mean(covered) == pytest.approx(0.9, abs=0.06)


def test_groups_share_the_index_and_not_its_function():
    data = regression(0, 400, 3, linear).assign(g=["up", "down"] * 200)
    data["y"] *= np.where(data.g == "up", 1, -1)
    fit = sdr("y ~ .", data, group="g")
    assert subspace_distance(fit, [1, 0, 0]) < 0.1
    new = {"x0": [1, 1], "x1": [0, 0], "x2": [0, 0], "g": ["up", "down"]}
    assert_allclose(fit.predict(new), [1, -1], atol=0.2)


def test_several_responses_share_the_indices():
    data = regression(0, 500, 4, linear).assign(w=lambda d: d.x1 + d.y - d.x0 > 0)
    fit = sdr("y + w ~ .", data)
    assert fit.family == "numeric, classes"
    assert subspace_distance(fit, np.eye(4, 2)) < 0.15


@pytest.mark.parametrize("design", [{}, {"cluster": "unit"}, {"sampling_weights": "weight"}])
@pytest.mark.parametrize("lazy", [False, True])
def test_sums_over_every_row_give_the_fit_that_memory_does(design, lazy, monkeypatch):
    data = regression(0, 6_000, 4, curved)
    data = data.assign(unit=data.index // 100, weight=1 + data.x3**2)
    whole = sdr("y ~ x0 + x1 + x2 + x3", data, **design)
    expected = whole.tidy()
    monkeypatch.setattr(stages, "PILOT_ROWS", 400)
    monkeypatch.setattr(stages, "RESIDENT_ROWS", 1_500)
    fit = sdr(whole.formula, dd.from_pandas(data, npartitions=3) if lazy else data, **design)
    assert fit.select_dimension().table["observations"].iloc[-1] == 6_000
    useless = expected.index.get_level_values("column").isin(["x2", "x3"])
    found, expected = fit.tidy()[useless], expected[useless]
    # A fit to the subsample alone would be off by nearly two standard errors.
    assert (np.abs(found["estimate"] - expected["estimate"]) < 0.5 * expected["std_error"]).all()
    assert_allclose(found["std_error"], expected["std_error"], rtol=0.25)
    assert np.abs(fit.predict(data) - whole.predict(data)).median() < 0.01


def test_an_index_too_weak_for_the_subsamples_is_found_in_all_the_rows(monkeypatch):
    monkeypatch.setattr(stages, "PILOT_ROWS", 200)
    monkeypatch.setattr(stages, "RESIDENT_ROWS", 1_000)
    fit = sdr("y ~ .", regression(0, 40_000, 3, lambda x, e: x[:, 0] / 25 + e))
    assert subspace_distance(fit, [1, 0, 0]) < 0.4
    assert fit.coordinate_test().table["pvalue"]["x0"] < 1e-6


def test_influence_follows_refitting():
    fit = sdr("y ~ .", regression(0, 150, 3, linear))
    updated, refitted = (fit.influence(exact).esif["Dir1", "x2"] for exact in (False, True))
    assert np.corrcoef(updated, refitted)[0, 1] > 0.98
    assert updated.std() == pytest.approx(refitted.std(), rel=0.15)


def test_the_bootstrap_agrees_with_the_standard_errors():
    fit = sdr("y ~ .", regression(0, 300, 3, linear))
    assert_allclose(fit.bootstrap().table["se"][1:], fit.bse[1:], rtol=0.2)


def test_a_given_d_that_the_tests_choose_gives_the_same_fit():
    data = regression(0, 300, 4, curved)
    assert_frame_equal(sdr("y ~ .", data, d=2).tidy(), sdr("y ~ .", data).tidy())


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("M ~ L + S", {"slices": 5}, "method='dr'"),
        ("M ~ L + S", {"family": "poisson"}, "'count'"),
        ("log(M) ~ L + S", {"family": "count"}, "whole numbers"),
        ("size ~ L + S", {"family": "continuous"}, "numeric response"),
        ("size ~ L + S", {"family": "ordinal"}, "needs an order"),
        ("size ~ L + offset(S)", {}, "offset"),
        ("Surv(M, M < 40) ~ L + S", {"family": "count"}, "Surv"),
    ],
)
def test_what_the_model_cannot_take_is_refused_by_name(formula, options, cause):
    data = DATA["mussels"].assign(size=lambda d: np.array(["low", "mid", "top"])[d.M // 18])
    with pytest.raises(SDRError, match=cause):
        sdr(formula, data, **options)


def test_a_small_level_is_taken_for_a_mistaken_alpha():
    fit = sdr("M ~ L + S", DATA["mussels"])
    with pytest.raises(SDRError, match=r"alpha=0\.05"):
        fit.conf_int(0.05)
    assert_frame_equal(fit.conf_int(alpha=0.2), fit.conf_int(0.8))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The fit did not converge")
@pytest.mark.parametrize("seed", range(3))
def test_predictions_stay_sane_where_the_scale_collapses_on_a_floor(seed):
    """Within the range of the fitted predictors. Far beyond it, one fit in eight is wild."""
    rng = np.random.default_rng(seed)
    people = rng.lognormal(10, 1.3, 1_000)
    cases = rng.poisson(people * rng.gamma(1, 5e-5, 1_000))
    data = pd.DataFrame({"people": people, "cases": cases, "rate": 1e4 * cases / people})
    fitted, new = data[:500], data[500:]
    new = new[(new.people <= fitted.people.max()) & (new.cases <= fitted.cases.max())]
    predicted = sdr("rate ~ .", fitted, d=1).predict(new)
    assert np.mean((predicted - new.rate) ** 2) < data.rate.var()


def test_few_rows_for_each_loading_limit_the_default_d():
    data = regression(0, 280, 20, lambda x, e: (x[:, :3] ** 2 * [2, -2, 0]).sum(1) + 3 * x[:, 2])
    fit = sdr("y ~ .", data)
    assert fit.d == 2
    assert "largest d" in " ".join(str(fit.summary()).split())
    assert fit.select_dimension(max_d=4).d >= 3
