"""The tables of the rules for d, at their edges and against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import curved, linear, regression

from pysdr import SDRError, sdr
from pysdr.inference import criteria
from pysdr.smooth import stages


def test_with_every_direction_bic_has_no_misfit():
    fit = sdr("y ~ .", regression(0, 60, 2, curved), "dr", d=1)
    assert fit.select_dimension("bic").table.loc[2, "misfit"] == 0


@pytest.mark.parametrize("p", [1, 2])
def test_the_ladle_stops_short_of_the_whole_space_unless_that_is_a_line(p):
    fit = sdr("y ~ .", regression(0, 40, p, linear), "sir", d=1)
    values = np.r_[fit.eigenvalues, 0][:2]
    table = fit.select_dimension("ladle", n_resamples=3).table
    assert_allclose(table["eigenvalue"], values / (1 + values.sum()))


@pytest.mark.parametrize(("p", "max_d", "tried"), [(5, 2, [1, 2, 3]), (2, 1, [1])])
def test_a_stability_rule_fits_one_direction_more_than_it_can_answer(p, max_d, tried):
    fit = sdr("y ~ .", regression(0, 40, p, linear), "dr", d=1)
    table = fit.select_dimension("bootstrap", max_d=max_d, n_resamples=3).table
    assert table.index.tolist() == tried


@pytest.mark.parametrize(("method", "options"), [("dr", {}), ("sir", {"ridge": 1})])
@pytest.mark.parametrize("seed", range(3))
def test_cross_validation_takes_the_least_d_within_its_standard_errors(
    method, options, seed, monkeypatch
):
    def record(t, targets, weights, train, test):
        """Least squares stands in for the spline."""
        t = np.c_[np.ones(len(t)), t]
        predicted = t[test] @ np.linalg.lstsq(t[train], targets[train])[0]
        squares = ((targets[test] - predicted) ** 2).sum(axis=1) / targets.var(axis=0).sum()
        by_d[t.shape[1] - 1].append(squares)
        return predicted

    by_d = [[], [], []]
    monkeypatch.setattr(criteria, "held_out_fit", record)
    data = regression(seed, 100, 3, lambda x, e: x[:, 0] / 2 + e)
    choice = sdr("y ~ .", data, method, d=1, **options).select_dimension("cv", max_d=2)
    assert np.shape(by_d) == (3, 5, 20)
    errors = np.reshape(by_d, (3, 100))
    assert_allclose(choice.table["error"], errors.mean(axis=1))
    losses = np.sqrt(errors + errors.mean(axis=1).min())
    excess = losses - losses[losses.mean(axis=1).argmin()]
    behind = excess.mean(axis=1) / (stats.sem(excess, axis=1, ddof=0) + 1e-5)
    assert_allclose(choice.table["se behind best"], behind)
    assert choice.d == np.flatnonzero(behind <= 1.5)[0]


@pytest.mark.parametrize(("behind", "d"), [(1.49, 0), (1.51, 1)])
def test_a_smaller_d_loses_past_one_and_a_half_standard_errors(behind, d, monkeypatch):
    monkeypatch.setattr(criteria, "behind_best", lambda *_: np.array([behind, 0]))
    fit = sdr("y ~ x0", regression(0, 30, 1, linear), "sir", d=1)
    assert fit.select_dimension("cv").d == d


def test_permutation_tests_of_d_end_at_the_first_that_accepts():
    fit = sdr("y ~ .", regression(0, 50, 3, linear), "renyi", d=1)
    rejected = fit.select_dimension("test", n_resamples=19).table["pvalue"] <= 0.05
    assert rejected.tolist() == [True, False]


def test_the_index_rule_stops_at_max_d_and_says_so():
    fit = sdr("y ~ .", regression(0, 120, 3, curved), "dr", d=1)
    choice = fit.select_dimension("index", max_d=1)
    assert choice.d == 1
    assert "stopped at the largest d" in str(choice)
    assert "observations" not in choice.table


def test_the_index_rule_shows_which_tests_ended_on_a_subsample(monkeypatch):
    monkeypatch.setattr(stages, "PILOT_ROWS", 100)
    table = sdr("y ~ .", regression(0, 600, 2, linear)).select_dimension().table
    assert table["observations"][0] < table["observations"][1] == 600


def test_two_quantiles_leave_d_to_be_chosen():
    fit = sdr("y ~ .", regression(0, 120, 3, curved), "lad", quantile=[0.2, 0.8])
    assert fit.d == 2


def test_a_penalised_fit_has_no_test_of_columns_that_are_aliased():
    data = regression(0, 60, 2, linear).assign(x2=lambda d: d.x0 + d.x1)
    with pytest.raises(SDRError, match="aliased"):
        sdr("y ~ .", data, "sir", d=1, ridge=1).coordinate_test()
