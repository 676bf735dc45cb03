"""Estimates, errors and p-values that come from one statistic, where the model is wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_level

from pysdr import sdr
from pysdr.model.effects import MarginalEffects


def normal(seed, n, columns="abc"):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((n, len(columns))), columns=list(columns))
    return rng, data.assign(treated=rng.integers(0, 2, n))


def test_a_clear_effect_makes_its_term_significant():
    """The score tests alone do not see a treatment that acts through rare, costly events."""
    rng, data = normal(0, 3000, "ab")
    is_costly = rng.random(3000) < 0.01 + 0.02 * data.treated
    data["y"] = data.a + rng.standard_normal(3000) + 100 * is_costly
    fit = sdr("y ~ .", data)
    of_effects = fit.effects().table["pvalue"]
    assert of_effects["treated"] < 0.01
    assert (fit.coordinate_test().table["pvalue"] <= 5 * of_effects * (1 + 1e-6)).all()


def test_a_term_test_does_not_depend_on_a_factors_baseline():
    rng, data = normal(1, 300)
    data["g"] = rng.choice(list("pqrs"), 300)
    data["y"] = data.a + 0.4 * (data.g == "p") + rng.standard_normal(300)
    each = [f"y ~ a + relevel(g, ref={level!r})" for level in "pr"]
    first, second = (sdr(one, data).coordinate_test().table["pvalue"] for one in each)
    assert_allclose(first, second, rtol=1e-3)


def test_the_features_slopes_are_their_central_differences():
    rng, data = normal(2, 300)
    data["c"] = np.exp(2 * data.c)
    data["y"] = data.a * (data.b + 1) + 0.3 * rng.standard_normal(300)
    fit = sdr("y ~ a + b + c", data, d=2, covariates="treated")._fit
    effects = MarginalEffects.of(fit.model, fit.for_inference)
    features, points = effects._correction.features, effects.averages.points
    weights = rng.random(300)

    def total(step):
        return features.total(features.parts(points._replace(x=points.x + step)), weights)

    expected = [(total(step) - total(-step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert len(features.clipped)
    assert_allclose(features.total_slopes(points, weights), expected, rtol=1e-4, atol=1e-3)


def test_a_small_level_that_shows_no_event_is_not_significant():
    """One in five such levels has none."""
    rng, data = normal(3, 1000)
    data["flag"] = np.arange(1000) < 30
    data["y"] = (rng.random(1000) < 0.05) & ~data.flag
    assert sdr("y ~ a + flag", data).effects().table["pvalue"].iloc[1] > 0.05


def interaction_pvalue(seed, n, varying):
    """A constant, added to a response that is lognormal: no index can say that."""
    rng, data = normal(seed, n, "ab")
    untreated = np.exp(data.a / 2 + rng.standard_normal(n) / 3)
    data["y"] = untreated + data.treated * (1 + varying * data.b)
    term = "treated:b" if varying else "treated:a"
    return sdr("y ~ a + b + treated", data).add1(term).table["pvalue"].item()


def test_an_interaction_is_significant_only_if_the_effect_varies():
    assert interaction_pvalue(0, 600, 0) > 0.01
    assert interaction_pvalue(0, 600, 0.6) < 0.001


@pytest.mark.slow
def test_a_constant_effect_is_seldom_said_to_interact():
    assert_level([interaction_pvalue(seed, 300, 0) for seed in range(80)], low=0)


@pytest.mark.slow
def test_many_loadings_on_few_rows_do_not_bend_a_straight_link():
    """If the link does not pay for the indices' error, an eighth of these terms are significant."""
    pvalues = []
    for seed in range(8):
        rng, data = normal(seed, 150, [f"x{j}" for j in range(39)])
        fit = sdr("y ~ .", data.assign(y=0.66 * (data.x0 + data.x1) + rng.standard_normal(150)))
        pvalues.append(
            [fit.coordinate_test().table["pvalue"][2:], fit.effects().table["pvalue"][2:]]
        )
    for each in np.swapaxes(pvalues, 0, 1):
        assert_level(each, high=0.06)


def test_a_prediction_interval_widens_with_leverage_as_in_least_squares():
    rng, data = normal(4, 60, "ab")
    data["y"] = 3 * data.a + rng.standard_normal(60)
    new = pd.DataFrame({"a": [0.0, 0.0], "b": [0.0, 12.0]})
    bounds = sdr("y ~ a + b", data, d=1, family="continuous").predict_interval(new)
    design = np.c_[np.ones(60), data[["a", "b"]]]
    points = np.c_[np.ones(2), new]
    expected = np.sqrt(1 + np.vecdot(points @ np.linalg.inv(design.T @ design), points))
    near, far = bounds.upper - bounds.lower
    assert far / near == pytest.approx(expected[1] / expected[0], rel=0.25)
    assert near == pytest.approx(2 * stats.norm.ppf(0.975), rel=0.25)
