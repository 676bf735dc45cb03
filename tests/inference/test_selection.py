import numpy as np
import pytest
from support import DATA, assert_level, linear, noise, regression

from pysdr import SDRError, sdr


def two(x, e):
    return x[:, 0] ** 2 + x[:, 1] + 0.3 * e


@pytest.mark.parametrize("rule", ["index", "test", "ladle", "bic", "cv"])
@pytest.mark.parametrize(("response", "d"), [(noise, 0), (linear, 1), (two, 2)])
def test_each_rule_finds_d(rule, response, d):
    fits = [sdr("y ~ .", regression(seed, 500, 6, response), d=0) for seed in range(5)]
    assert [fit.select_dimension(rule, n_resamples=40).d for fit in fits].count(d) >= 4


@pytest.mark.parametrize("rule", ["bootstrap", "influence"])
def test_the_talks_rules_find_where_stability_ends(rule):
    choice = sdr("y ~ .", regression(0, 500, 6, linear), "sir", d=1).select_dimension(rule)
    assert choice.d == 1
    assert np.allclose(choice.samples.median(), choice.table["median"])


def test_the_default_holds_on_real_predictors_where_the_tests_do_not():
    x = DATA["hitters"][["Hits", "AtBat", "Years", "CHits", "CHmRun", "Assists"]]
    mean, rng = np.tanh((x.Hits - 108) / 90 + (x.CHits - 722) / 1300), np.random.default_rng(0)
    fits = [sdr("y ~ .", x.assign(y=mean + 0.2 * rng.standard_normal(263))) for _ in range(10)]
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
    with pytest.raises(SDRError, match="Use 'cv', 'bootstrap'"):
        sdr("M ~ .", DATA["mussels"], "mave", d=1).select_dimension("ladle")
