"""Simulations of size and coverage that are too long for the suite. Give pytest this file.

The suite checks the same arithmetic against R or a literal transcription, and runs the other cases
of the simulations that are called here by name.
"""

import numpy as np
import pytest
from inference import test_coordinates
from methods import test_index, test_mave, test_resampling_tests, test_sliced
from methods.test_index_designs import panel
from sample import test_rare
from scipy.special import expit
from support import assert_level, linear, regression, square

from pysdr import datasets, sdr


def survey(seed):
    """A row is likelier to be drawn if its error has the sign of the useless x2."""
    data = regression(seed, 1_200, 3, linear)
    chance = 0.1 + 0.4 * expit(4 * (data.y - data.x0) * data.x2)
    return data.assign(weight=1 / chance)[np.random.default_rng([seed, 1]).random(1_200) < chance]


@pytest.mark.parametrize(
    ("draw", "design"), [(panel, {"cluster": "unit"}), (survey, {"sampling_weights": "weight"})]
)
def test_a_declared_design_keeps_the_level_that_ignoring_it_loses(draw, design):
    def pvalues(count, **options):
        fits = [sdr("y ~ x0 + x1 + x2", draw(seed), **options) for seed in range(count)]
        return np.array([[*fit.coordinate_test().table["pvalue"], fit.d <= 1] for fit in fits])

    declared = pvalues(80, **design)
    assert (declared[:, 0] < 0.01).all()
    for column in declared.T[1:]:
        assert_level(column, 0.01, 0.08)
    assert np.mean(pvalues(15)[:, 2] <= 0.05) > 0.3


def test_power_on_model_3():
    fits = [
        sdr("y ~ .", datasets.simulate("model-3", 100, seed).data, "dr", d=1) for seed in range(100)
    ]
    active = ["x1", "x2", "x3", "x9", "x10"]
    robust = [fit.coordinate_test(test="robust").table["pvalue"] for fit in fits]
    assert np.mean([one[active] <= 0.05 for one in robust]) > 0.58
    assert_level([one.drop(active) for one in robust], high=0.065)
    thesis = [
        fit.coordinate_test(test="permutation", n_resamples=99).table["pvalue"] for fit in fits
    ]
    assert np.mean([one[active] <= 0.05 for one in thesis]) == pytest.approx(0.29, abs=0.08)
    assert_level([one.drop(active) for one in thesis])


@pytest.mark.parametrize("method", ["sir", "lad"])
def test_the_bootstraps_intervals_cover(method):
    truth, covered = np.array([0.8, 0.6, 0, 0]), []
    for seed in range(50):
        fit = sdr("y ~ .", regression(seed, 300, 4, lambda x, e: x @ truth + e / 2), method, d=1)
        bounds = fit.bootstrap(n_resamples=49).conf_int(0.8)
        covered.append((bounds["lower"] <= truth) & (truth <= bounds["upper"]))
    # 200 intervals at 80% have a standard error of 0.03.
    assert np.mean(covered) == pytest.approx(0.8, abs=0.09)


def test_intervals_cover_beside_a_useless_predictor_in_small_units():
    covered = []
    for seed in range(100):
        data = regression(seed, 200, 3, lambda x, e: 0.8 * x[:, 0] + 0.6 * x[:, 1] + e) * [
            1,
            1,
            0.05,
            1,
        ]
        bounds = sdr("y ~ .", data, "ols").bootstrap(n_resamples=40).conf_int()
        covered.append((bounds["lower"] <= [0.8, 0.6, 0]) & (bounds["upper"] >= [0.8, 0.6, 0]))
    assert np.mean(covered, axis=0).min() > 0.87


def test_the_default_holds_its_level_with_an_index_of_spread():
    test_index.test_its_tests_and_intervals_hold_their_level_on_real_predictors(
        2, test_index.spread
    )


@pytest.mark.parametrize("coarsen", [lambda y: y, lambda y: y > 0], ids=["numbers", "binary"])
def test_the_robust_test_holds_its_level(coarsen):
    test_coordinates.test_the_robust_test_holds_its_level_on_real_predictors(coarsen)


@pytest.mark.parametrize(("method", "response"), [("sir", linear), ("save", square)])
def test_asymptotic_tests_hold_their_level(method, response):
    test_sliced.test_asymptotic_tests_hold_their_level_with_more_slices_than_predictors(
        method, response, grouped=False
    )


@pytest.mark.parametrize(("method", "options"), [("phdy", {}), ("cluster-ols", {"k": 4})])
def test_permutation_tests_hold_their_level(method, options):
    test_resampling_tests.test_the_permutation_test_has_power_and_holds_its_level(
        method, options, test_resampling_tests.product
    )


def test_opg_sees_a_direction_of_spread_only_in_the_distribution():
    test_mave.test_only_the_distribution_shows_a_direction_of_spread("opg")


def test_save_holds_its_level_on_tied_rows():
    test_rare.test_tied_rows_are_not_all_drawn_or_all_lost("save")


def test_a_factor_with_rare_levels_keeps_its_level_under_uneven_errors():
    chances = 1 / np.arange(1, 31)

    def pvalue(seed):
        data = regression(seed, 300, 2, lambda x, e: x.sum(1) + e * np.exp(x.sum(1) / 1.4) / 2)
        data["g"] = np.random.default_rng([seed, 1]).choice(30, 300, p=chances / chances.sum())
        fit = sdr("y ~ x0 + x1 + factor(g)", data)
        return fit.coordinate_test("factor(g)").table["pvalue"].item()

    # One Newton step alone puts 7 of them below .01.
    assert np.sum(np.less([pvalue(seed) for seed in range(60)], 0.01)) <= 2
