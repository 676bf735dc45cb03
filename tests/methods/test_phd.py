import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import DATA, assert_level, r_fits, regression, square

from pysdr import SDRError, sdr, subspace_distance


@pytest.mark.parametrize("r", r_fits("phdres", "phdy"), ids=lambda r: f"{r['data']}-{r['method']}")
def test_phd_equals_r(r):
    fit = sdr(r["formula"], DATA[r["data"]], r["method"].removesuffix("res"), d=2)
    assert_allclose(fit.eigenvalues, r["eigenvalues"], rtol=1e-8)
    assert subspace_distance(fit.directions.to_numpy(), r["directions"]) < 1e-8
    ours, rows = fit.dimension_test("asymptotic", max_d=3).table, r["dimension_test"]
    assert_allclose(ours["statistic"], [row["Stat"] for row in rows], rtol=1e-8)
    expected = [row.get("p.value", row.get("Normal theory")) for row in rows]
    assert_allclose(ours["pvalue_normal"], expected, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["phd", "phdy"])
@pytest.mark.parametrize("test", ["asymptotic", "permutation"])
def test_the_dimension_test_has_power_and_holds_its_level(method, test):
    fits = [sdr("y ~ .", regression(seed, 200, 4, square), method, d=1) for seed in range(200)]
    pvalues = np.array([f.dimension_test(test, max_d=2, n_resamples=19).table.pvalue for f in fits])
    assert np.mean(pvalues[:, 0] <= 0.05) > 0.9
    assert_level(pvalues[:, 1])


def test_an_exactly_linear_response_leaves_no_residuals():
    with pytest.raises(SDRError, match="exactly linear"):
        sdr("y ~ .", regression(0, 50, 3, lambda x, e: x[:, 0]), "phd", d=1)
