"""How many indices are kept, in what order, and the rules that each stand for a design."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import zscore
from sklearn.linear_model import LogisticRegression
from support import curved, linear, noise, regression

from pysdr import SDRError, SDRWarning, datasets, sdr, subspace_distance
from pysdr.smooth import optimiser

pytestmark = pytest.mark.filterwarnings("ignore:.*beyond the fitted range")


def test_an_index_must_be_material_as_well_as_significant():
    data = regression(0, 1_500, 3, lambda x, e: 5 * x[:, 0] + 0.12 * x[:, 1] ** 2 + e / 2)
    fit = sdr("y ~ .", data)
    assert fit.d == 1
    last = fit.select_dimension().table.iloc[-1]
    assert last["pvalue"] < 1e-6
    assert 0 < last["gain"] < 0.005
    assert sdr("y ~ .", data, min_gain=0).d == 2


@pytest.mark.parametrize("min_gain", [-0.1, 1, "small", np.nan])
def test_a_gain_that_is_no_share_is_refused(min_gain):
    with pytest.raises(SDRError, match="min_gain"):
        sdr("y ~ .", regression(0, 50, 2, linear), min_gain=min_gain)


def test_the_index_that_explains_most_comes_first():
    """The second has the steeper slopes."""
    data = regression(0, 600, 4, lambda x, e: x[:, 2] + np.cos(2 * x[:, 0]) + e / 5)
    fit = sdr("y ~ .", data, d=2)
    assert_allclose(fit.directions.abs(), np.eye(4)[:, [2, 0]], atol=0.1)


def with_factor(seed):
    """Two rows of a rare level lie far above the others."""
    rng = np.random.default_rng(seed)
    data = regression(seed, 400, 3, lambda x, e: np.tanh(x[:, 0]) + x[:, 1] / 2 + e / 3)
    data["g"] = np.where(data.index < 2, "a", rng.choice(list("bcdef"), 400))
    return data.assign(y=data.y + 0.4 * (data.g == "c") + 3 * (data.g == "a"))


def test_a_factors_baseline_changes_no_prediction_and_no_test():
    data = with_factor(0)
    rare, common = (sdr(f"y ~ x0 + x1 + x2 + relevel(g, '{one}')", data) for one in "ad")
    assert_allclose(rare.predict(), common.predict(), atol=1e-5)
    assert_allclose(*(one.coordinate_test().table["pvalue"] for one in (rare, common)), atol=1e-5)


def test_the_levels_of_a_useless_factor_are_shrunk_together():
    data = regression(0, 200, 2, linear).assign(g=np.arange(200) % 40)
    fit, line = sdr("y ~ x0 + x1 + factor(g)", data, d=1), smf.ols("y ~ x0 + x1 + C(g)", data).fit()
    loadings = fit.directions["Dir1"]
    assert (loadings.iloc[2:] / loadings["x0"]).std() < 0.7 * line.params.filter(like="C(g)").std()


def test_a_vast_step_leaves_the_signs_of_the_other_loadings():
    data = regression(2, 1_000, 3, lambda x, e: x[:, 0] + x[:, 1] / 2 + e)
    data["flag"] = data.index % 2
    fit = sdr("y ~ .", data.assign(y=data.y + 40 * data.flag))
    assert (fit.directions["Dir1"][["x0", "x1", "flag"]] > 0).all()
    assert fit.resid.std() < 1.05


def test_three_clusters_do_not_erase_a_strong_effect():
    fit = sdr("y ~ .", regression(0, 300, 3, linear), cluster=np.arange(300) % 3)
    assert subspace_distance(fit, [1, 0, 0]) < 0.1
    assert fit.select_dimension().table["pvalue"].iloc[0] > 0.05
    assert "from within them" in " ".join(str(fit.summary()).split())


def test_three_clusters_do_not_make_an_index_of_their_own_shifts():
    def d(seed):
        shifts = np.random.default_rng([seed, 1]).normal(0, 2, (3, 4))
        unit = np.arange(150) % 3
        return sdr("y ~ .", regression(seed, 150, 3, noise) + shifts[unit], cluster=unit).d

    assert sum(map(d, range(10))) <= 1


def test_classes_that_separate_keep_both_directions():
    def d(seed):
        k = np.arange(150) % 3
        data = regression(seed, 150, 4, noise).drop(columns="y") + 6 * np.eye(4)[k] * [1, 1, 0, 0]
        return sdr("y ~ .", data.assign(y=np.array(list("pqr"))[k])).d

    assert [d(seed) for seed in range(5)] == [2] * 5


def test_wide_classes_are_predicted_as_well_as_by_a_ridge_logit():
    rng = np.random.default_rng(0)
    k = np.arange(460) % 5
    x = rng.normal(0, 0.25, (5, 300))[k] + rng.standard_normal((460, 300))
    data = pd.DataFrame(x).add_prefix("x").assign(y=np.array(list("abcde"))[k])
    ridge = LogisticRegression(alpha=10).fit(x[:60], k[:60])
    found = np.mean(np.asarray(sdr("y ~ .", data[:60]).predict(data[60:])) == data.y[60:])
    assert found > ridge.score(x[60:], k[60:]) - 0.05


def test_a_fit_that_does_not_converge_warns(monkeypatch):
    monkeypatch.setattr(optimiser, "_MOST_STEPS", 1)
    with pytest.warns(SDRWarning, match="did not converge"):
        fit = sdr("y ~ .", regression(0, 500, 4, curved))
    assert "did not converge" in str(fit.summary())


def fast_sine_is_missed(seed):
    """Three periods of a sine, on a random index of the concrete data."""
    rng = np.random.default_rng(seed)
    x = zscore(datasets.load_concrete().to_numpy()[:, :8])
    rows = x[rng.choice(len(x), 300, replace=False)]
    loadings = rng.standard_normal(8) * (rng.random(8) < 0.6) + np.eye(8)[0]
    index = rows @ loadings / (x @ loadings).std()
    y = np.sin(3 * index) + 0.3 * rng.standard_normal(300)
    fit = sdr("y ~ .", pd.DataFrame(rows).add_prefix("x").assign(y=y), d=1)
    return subspace_distance(fit.reduce().values, index) > 0.5


@cache
def usual_misses():
    return sum(map(fast_sine_is_missed, range(5)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "without"),
    [
        ("gradient_directions", lambda at: np.zeros((8, 0))),
        ("Path._checked", lambda self, state, data: state),
    ],
)
def test_a_fast_sine_needs_each_part_of_the_search(rule, without, monkeypatch):
    usual = usual_misses()
    monkeypatch.setattr(f"pysdr.smooth.path.{rule}", without)
    assert usual < sum(map(fast_sine_is_missed, range(5)))
