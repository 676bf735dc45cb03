import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import norm
from support import DATA, curved, linear, noise, regression, standardise

from pysdr import SDRError, datasets, sdr, subspace_distance
from pysdr.methods.renyi.divergence import Divergence


def talk_index(t, y, alpha):
    """The sample index, as the talk writes it."""
    n, k = t.shape
    h_y = (4 / 3) ** 0.2 * y.std(ddof=1) * n**-0.2
    h = (4 / (k + 2)) ** (1 / (k + 4)) * t.std(axis=0, ddof=1) * n ** (-1 / (k + 4))
    on_y, on_t = norm.pdf(y[:, None], y, h_y), norm.pdf(t[:, None], t, h).prod(axis=2)
    ratio = (on_y * on_t).mean(axis=1) / on_y.mean(axis=1) / on_t.mean(axis=1)
    return (
        np.log(ratio).mean() if alpha == 1 else np.log(np.mean(ratio ** (alpha - 1))) / (alpha - 1)
    )


@pytest.mark.parametrize(("alpha", "d"), [(0.1, 1), (0.5, 2), (1, 2)])
def test_the_published_variant_maximises_the_talks_index(alpha, d):
    data = regression(0, 70, 3, curved)
    fit = sdr("y ~ .", data, "renyi", d=d, alpha=alpha, variant="published")
    (z, root), y = standardise(data.to_numpy()[:, :3]), data.y.to_numpy()
    best = minimize(
        lambda b: -talk_index(z @ np.linalg.qr(b.reshape(3, d)).Q, y, alpha), np.eye(3, d).ravel()
    )
    assert_allclose(fit.details["index"]["index"].iloc[-1], -best.fun, rtol=1e-7)
    assert subspace_distance(fit.directions.to_numpy(), root @ best.x.reshape(3, d)) < 1e-3


@pytest.mark.parametrize(("alpha", "parts"), [(0.3, 1), (1, 1), (0.5, 3)])
def test_the_gradient_equals_finite_differences(alpha, parts):
    rng = np.random.default_rng(0)
    z, basis, move = rng.standard_normal((90, 4)), *rng.standard_normal((2, 4, 2))
    index = Divergence.of(z, z[:, 0] * z[:, 1], alpha, parts)
    change = (index(basis + 1e-6 * move)[0] - index(basis - 1e-6 * move)[0]) / 2e-6
    assert_allclose((index(basis)[1] * move).sum(), change, rtol=1e-6)


def mean_error(spoil, **options):
    draws = [datasets.simulate("study-1", 300, seed, contamination=0) for seed in range(6)]
    fits = [sdr("y ~ .", spoil(data), "renyi", d=2, **options) for data, _ in draws]
    return np.mean([subspace_distance(fit, draws[0].basis) for fit in fits])


def outliers(data):
    return data.assign(y=data.y + 1000 * (data.index < 30))


def leverage(data):
    data.iloc[:15, 1:] = np.random.default_rng(1).normal(0, 10, (15, 10))
    return data


@pytest.mark.slow
@pytest.mark.parametrize("spoil", [outliers, leverage])
def test_the_default_survives_what_breaks_the_published_variant(spoil):
    assert mean_error(spoil, variant="published") > 0.2
    assert mean_error(spoil) < 0.12
    assert mean_error(spoil, refine=True) < 0.07


def test_leverage_rows_are_reported():
    fit = sdr("y ~ .", leverage(datasets.simulate("study-1", 300).data), "renyi", d=2)
    assert fit.rows.index[fit.rows["set aside"]].tolist() == list(range(15))
    assert "15, far out in the predictors" in str(fit.summary())


@pytest.mark.parametrize(("name", "formula"), [("hitters", "log(Salary) ~ ."), ("ais", "LBM ~ .")])
def test_skewed_and_binary_predictors_keep_their_tails(name, formula):
    assert not sdr(formula, DATA[name], "renyi", d=0).rows["set aside"].any()


def test_refining_keeps_a_direction_that_moves_only_the_spread():
    data = regression(0, 500, 4, lambda x, e: x[:, 0] + 0.5 * np.exp(x[:, 1]) * e)
    assert subspace_distance(sdr("y ~ .", data, "renyi", d=2, refine=True), np.eye(4, 2)) < 0.25


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("left", ["factor(floor(y))", "I(y > 0.5)", "pmax(y, 0.5)"])
def test_a_categorical_or_tied_response_works(left, refine):
    fit = sdr(f"{left} ~ .", regression(0, 400, 4, linear), "renyi", d=1, refine=refine)
    assert subspace_distance(fit, [1, 0, 0, 0]) < 0.2


def test_directions_are_ordered_by_their_contribution():
    data = regression(0, 400, 4, lambda x, e: 3 * x[:, 2] + x[:, 0] ** 2 + 0.2 * e)
    fit = sdr("y ~ .", data, "renyi", d=2)
    assert fit.directions.abs().idxmax().tolist() == ["x2", "x0"]


@pytest.mark.slow
@pytest.mark.parametrize(("response", "d"), [(noise, 0), (linear, 1), (curved, 2)])
def test_the_permutation_rule_finds_d(response, d):
    found = [sdr("y ~ .", regression(seed, 200, 4, response), "renyi").d for seed in range(10)]
    assert found.count(d) >= 8


def test_auto_takes_the_alpha_of_least_auc():
    data = regression(0, 120, 4, curved)
    fit = sdr("y ~ .", data, "renyi", d=2, alpha="auto")
    areas = fit.details["auc"]["auc"]
    fixed = sdr("y ~ .", data, "renyi", d=2, alpha=areas.idxmin())
    assert subspace_distance(fit, fixed) < 1e-6
    assert_allclose(fixed.influence().auc, areas.min(), rtol=0.05)


def test_long_data_are_fitted_in_blocks_and_gain_from_every_row():
    data, basis = datasets.simulate("study-1", 12_000)
    assert subspace_distance(sdr("y ~ .", data, "renyi", d=2), basis) < 0.03


@pytest.mark.parametrize("alpha", [0, 1.5, "best", None, True])
def test_a_bad_alpha_is_refused(alpha):
    with pytest.raises(SDRError, match="alpha"):
        sdr("M ~ .", DATA["mussels"], "renyi", alpha=alpha)


def test_a_row_set_aside_sets_no_scale():
    data = regression(0, 150, 3, curved)
    data.loc[3, "x2"] = 9999
    with_it, without = (sdr("y ~ .", rows, "renyi", d=1) for rows in (data, data.drop(3)))
    assert_allclose(with_it.standardised_directions, without.standardised_directions, atol=1e-4)
    assert with_it.influence().auc == pytest.approx(without.influence().auc, rel=0.01)


def test_refining_long_data_gains_from_every_row():
    data = regression(0, 8_000, 3, lambda x, e: np.sin(x[:, 0]) + e / 2)
    fit = sdr("y ~ .", data, "renyi", d=1, refine=True)
    # The index model's standard error is 0.007; that of 2,000 rows would be twice as much.
    assert subspace_distance(fit, sdr("y ~ .", data, d=1)) < 0.003
