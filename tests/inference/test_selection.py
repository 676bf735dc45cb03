import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import DATA, assert_level, linear, noise, regression, standardise

from pysdr import SDRError, sdr


def two(x, e):
    return x[:, 0] ** 2 + x[:, 1] + 0.3 * e


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["index", "test", "ladle", "bic", "cv"])
@pytest.mark.parametrize(("response", "d"), [(noise, 0), (linear, 1), (two, 2)])
def test_each_rule_finds_d(rule, response, d):
    fits = [sdr("y ~ .", regression(seed, 500, 6, response), "dr", d=0) for seed in range(5)]
    assert [fit.select_dimension(rule, n_resamples=40).d for fit in fits].count(d) >= 4


@pytest.mark.parametrize("rule", ["bootstrap", "influence"])
@pytest.mark.parametrize(("method", "response", "d"), [("sir", linear, 1), ("dr", two, 2)])
def test_the_talks_rules_find_where_stability_ends(rule, method, response, d):
    fit = sdr("y ~ .", regression(0, 500, 6, response), method, d=d)
    choice = fit.select_dimension(rule)
    assert choice.d == d
    medians = choice.samples.median()
    assert_allclose(choice.table["median"], medians)
    assert_allclose(choice.table["ratio of the next"], medians.shift(-1) / medians)
    sizes = -fit.influence().sif if rule == "influence" else fit.bootstrap(n_resamples=50).distances
    assert_allclose(medians[d], sizes.median())


def test_bic_and_the_ladle_follow_their_definitions():
    data = regression(0, 200, 5, two)
    fit = sdr("y ~ .", data, "sir", d=4, slices=8)
    values, d = fit.eigenvalues.to_numpy(), np.arange(5)
    bic = [200 * values[k:].sum() + np.log(200) / 2 * k * (5 + 7 - k) for k in d]
    assert_allclose(fit.select_dimension("bic", max_d=4).table["bic"], bic)

    back = np.linalg.inv(standardise(data.to_numpy()[:, :5])[1])
    fitted = np.linalg.qr(back @ fit.directions.to_numpy()).Q
    drawn = np.linalg.qr(back @ fit.bootstrap(n_resamples=20)._bases).Q
    f = np.array([1 - abs(np.linalg.det(fitted[:, :k].T @ drawn[..., :k])).mean() for k in d])
    ladle = fit.select_dimension("ladle", max_d=4, n_resamples=20).table["ladle"]
    assert_allclose(ladle, f / (1 + f.sum()) + values / (1 + values.sum()))


def test_the_default_holds_on_real_predictors_where_the_tests_do_not():
    x = DATA["hitters"][["Hits", "AtBat", "Years", "CHits", "CHmRun", "Assists"]]
    mean, rng = np.tanh((x.Hits - 108) / 90 + (x.CHits - 722) / 1300), np.random.default_rng(0)
    fits = [
        sdr("y ~ .", x.assign(y=mean + 0.2 * rng.standard_normal(263)), "dr") for _ in range(10)
    ]
    assert [fit.d for fit in fits].count(1) >= 8
    assert [fit.select_dimension("test").d for fit in fits].count(1) <= 3


@pytest.mark.parametrize("method", ["sir", "dr"])
def test_the_permutation_test_of_d_holds_its_level(method):
    fits = [sdr("y ~ .", regression(seed, 150, 4, linear), method, d=1) for seed in range(150)]
    found = np.array(
        [f.dimension_test("permutation", max_d=2, n_resamples=19).table.pvalue for f in fits]
    )
    assert (found[:, 0] == 0.05).all()
    assert_level(found[:, 1])


def test_an_unsupported_rule_says_what_to_use():
    with pytest.raises(SDRError, match=r"Use 'index', 'cv'.*method='sir', 'save', 'dr'"):
        sdr("M ~ .", DATA["mussels"], "mave", d=1).select_dimension("ladle")


@pytest.mark.parametrize("rule", ["bootstrap", "influence"])
def test_the_talks_rules_can_answer_the_largest_d_or_else_refuse(rule):
    fit = sdr("y ~ .", regression(0, 800, 6, two), "dr", d=1)
    assert fit.select_dimension(rule, max_d=2).d == 2
    with pytest.raises(SDRError, match="could only answer 1"):
        sdr("y ~ .", regression(0, 800, 3, two), "dr", d=1).select_dimension(rule)


def test_too_few_permutations_to_reject_are_refused():
    fit = sdr("y ~ .", regression(0, 100, 3, linear), "renyi", d=1)
    with pytest.raises(SDRError, match="at least 19"):
        fit.select_dimension("test", n_resamples=18)
    assert fit.select_dimension("test", n_resamples=19).d == 1


def test_the_index_rule_shows_the_dimension_tests_up_to_the_first_that_accepts():
    fit = sdr("M ~ .", DATA["mussels"], "dr", d=1)
    shown = fit.select_dimension("index").table["pvalue"]
    assert shown.tolist() == fit.dimension_test().table["pvalue"][:2].tolist()
    assert shown[0] < 0.05 < shown[1]


def test_a_given_d_costs_no_choice(monkeypatch):
    monkeypatch.setattr("pysdr.model.fit.select", lambda *_: pytest.fail("d was chosen"))
    assert sdr("M ~ .", DATA["mussels"], "dr", d=2).d == 2


def test_a_fit_that_could_not_be_printed_is_refused_at_once():
    with pytest.raises(SDRError, match="exactly linear"):
        sdr("y ~ .", regression(0, 100, 3, lambda x, e: x[:, 0]), "phd")


def test_the_table_of_dimension_tests_goes_one_past_the_given_d():
    table = sdr("y ~ .", regression(0, 200, 7, linear), "sir", d=4, slices=8).dimension_test().table
    assert table.index.tolist() == [0, 1, 2, 3, 4]
    assert_allclose(table["statistic"], -2 * np.log(table["pvalue"]))


def test_sequential_tests_say_when_they_stop_only_at_the_limit():
    fit = sdr("y ~ .", regression(0, 500, 6, two), "dr", d=1)
    assert "limit of d = 1" in " ".join(str(fit.select_dimension("test", max_d=1)).split())
    assert "limit" not in str(fit.select_dimension("test"))


def test_the_cross_validated_error_is_the_share_of_variance_left():
    fit = sdr("y ~ .", regression(0, 600, 4, linear), "mave", d=1)
    table = fit.select_dimension("cv", max_d=2).table
    assert table.index.tolist() == [0, 1, 2]
    assert_allclose(table["error"], [1, 1 - fit.rsquared, 1 - fit.rsquared], atol=0.01)
