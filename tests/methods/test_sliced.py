import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import (
    DATA,
    assert_level,
    curved,
    linear,
    noise,
    r_fits,
    regression,
    square,
    standardise,
)

from pysdr import SDRError, sdr, subspace_distance


@pytest.mark.parametrize("r", r_fits("sir", "save"), ids=lambda r: f"{r['data']}-{r['method']}")
def test_sir_and_save_equal_r(r):
    fit = sdr(r["formula"], DATA[r["data"]], r["method"], d=2, slices=r["slices"])
    assert_allclose(fit.eigenvalues[: len(r["eigenvalues"])], r["eigenvalues"], atol=1e-8)
    assert subspace_distance(fit.directions.to_numpy(), r["directions"]) < 1e-8
    ours, rows = fit.dimension_test("asymptotic").table, r["dimension_test"][:3]
    assert_allclose(ours["statistic"][:3], [row["Stat"] for row in rows], rtol=1e-8)
    expected = [row.get("p.value", row.get("p.value(Gen)")) for row in rows]
    assert_allclose(ours["pvalue"][:3], expected, atol=1e-8)
    ours, rows = fit.coordinate_test(test="asymptotic").table, r["coordinate_test"]
    assert_allclose(ours["statistic"], [row["statistic"] for row in rows], rtol=1e-8)
    # R approximates the tail by two moments, and ours is exact.
    assert_allclose(ours["pvalue"], [row["pvalue"] for row in rows], atol=0.02)


def test_dr_equals_its_definition_by_pairs():
    data = regression(0, 90, 3, curved)
    fit = sdr("y ~ .", data, "dr", d=2, slices=4)
    (z, root), labels = standardise(data.to_numpy()[:, :3]), fit.rows["slice"].to_numpy()
    kernel = np.zeros((3, 3))
    for a in range(1, 5):
        for b in range(1, 5):
            gaps = (z[labels == a][:, None] - z[labels == b]).reshape(-1, 3)
            left = 2 * np.eye(3) - gaps.T @ gaps / len(gaps)
            kernel += len(gaps) / 90**2 * left @ left
    values, vectors = np.linalg.eigh(kernel)
    assert_allclose(fit.eigenvalues, values[::-1], rtol=1e-10)
    assert subspace_distance(fit.directions.to_numpy(), root @ vectors[:, 1:]) < 1e-10


def test_partial_sir_weighs_the_groups_by_their_shares():
    ais, names = DATA["ais"], ["Ht", "Wt", "RCC"]
    fit = sdr("LBM ~ Ht + Wt + RCC", ais.iloc[30:], "sir", d=1, group="Sex", slices=4)
    x = ais.iloc[30:][names]
    x -= x.groupby(ais["Sex"]).transform("mean")
    means = x.groupby(fit.rows["slice"]).transform("mean")
    values = np.linalg.eigvals(np.linalg.solve(x.T @ x, means.T @ means))
    assert fit.rows["slice"].nunique() == 8
    assert_allclose(fit.eigenvalues, np.sort(values.real)[::-1], atol=1e-10)


def test_partial_save_equals_its_definition():
    data = regression(0, 200, 3, square).assign(g=np.arange(200) < 70)
    data.loc[data.g, "x1"] *= 2
    fit, x = sdr("y ~ .", data, "save", d=1, group="g", slices=3), data.iloc[:, :3]
    z = standardise((x - x.groupby(data.g).transform("mean")).to_numpy())[0]
    kernel = np.zeros((3, 3))
    for _, rows in data.groupby(fit.rows["slice"]):
        whole = z[data.g == rows.g.iloc[0]]
        gap = np.cov(z[rows.index].T, bias=True) - np.cov(whole.T, bias=True)
        kernel += len(rows) / 200 * gap @ gap
    assert_allclose(fit.eigenvalues, np.linalg.eigvalsh(kernel)[::-1], rtol=1e-10)


@pytest.mark.parametrize("method", ["sir", "save", "dr", "ire"])
def test_several_responses_show_the_direction_of_each(method):
    data = regression(0, 2000, 5, linear).assign(w=lambda d: d.x1 + 0.1 * np.cos(d.index))
    assert subspace_distance(sdr("y + w ~ .", data, method, d=2), np.eye(5)[:, :2]) < 0.15


@pytest.mark.parametrize("p", [5, 80])
def test_ridge_is_added_to_the_correlation_matrix(p):
    data = regression(0, 60, p, linear) * np.arange(1, p + 2)
    fit, x = sdr("y ~ .", data, "sir", d=1, ridge=0.7), data.drop(columns="y")
    scaled = (x - x.mean()) / x.std(ddof=0)
    means = scaled.groupby(fit.rows["slice"]).transform("mean").to_numpy()
    values, vectors = np.linalg.eig(
        np.linalg.solve(x.corr() + 0.7 * np.eye(p), means.T @ means / 60)
    )
    best = values.real.argmax()
    assert_allclose(fit.eigenvalues.iloc[0], values[best].real)
    assert subspace_distance(fit.standardised_directions.to_numpy(), vectors[:, best].real) < 1e-8


@pytest.mark.parametrize("test", ["asymptotic", "permutation"])
def test_ridge_gives_no_p_value_that_ignores_it(test):
    fit = sdr("y ~ .", regression(0, 60, 5, linear), "sir", d=1, ridge=1)
    for call in (fit.coordinate_test, fit.dimension_test):
        with pytest.raises(SDRError, match="ridge"):
            call(test=test)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "response", "grouped"),
    [
        ("sir", linear, True),
        ("save", square, True),
        ("dr", linear, False),
        ("ire", linear, False),
    ],
)
def test_asymptotic_tests_hold_their_level_with_more_slices_than_predictors(
    method, response, grouped
):
    options = {"group": np.arange(400) < 120} if grouped else {}
    dimension, terms = [], []
    for seed in range(200):
        fit = sdr("y ~ .", regression(seed, 400, 3, response), method, d=1, slices=6, **options)
        dimension.append(fit.dimension_test("asymptotic", max_d=2).table["pvalue"])
        terms.append(fit.coordinate_test(test="asymptotic").table["pvalue"])
    for pvalues in map(np.array, (dimension, terms)):
        assert np.mean(pvalues[:, 0] < 0.05) > 0.95
        assert_level(pvalues[:, 1:])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["sir", "ire"])
def test_the_test_given_d_holds_its_level_and_has_more_power(method):
    found = []
    for seed in range(200):
        data = regression(seed, 300, 4, lambda x, e: x[:, 0] + 0.1 * x[:, 1] + 0.5 * e)
        fit = sdr("y ~ .", data, method, d=1, slices=8)
        found.append(
            [fit.coordinate_test(test="asymptotic", d=d).table["pvalue"] for d in (1, None)]
        )
    given, marginal = np.array(found).transpose(1, 2, 0)
    assert_level(given[2:])
    assert np.mean(given[1] < 0.05) > np.mean(marginal[1] < 0.05) + 0.1


def test_sirs_asymptotic_test_holds_its_level_with_few_rows_to_a_predictor():
    fits = (sdr("y ~ .", regression(seed, 60, 20, noise), "sir", d=1) for seed in range(40))
    assert_level([fit.coordinate_test(test="asymptotic").table["pvalue"] for fit in fits])
