import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import DATA, assert_level, linear, noise, r_fits, regression

from pysdr import SDRError, sdr, subspace_distance


@pytest.mark.parametrize("r", r_fits("ire"), ids=lambda r: r["data"])
def test_ire_equals_r_as_far_as_its_optimiser_converged(r):
    fit = sdr(r["formula"], DATA[r["data"]], "ire", d=2, slices=r["slices"])
    rows, ours = (
        [row for row in r["dimension_test"] if row["df"]],
        fit.dimension_test("asymptotic").table,
    )
    assert_allclose(ours["statistic"], [row["Test"] for row in rows], rtol=1e-4)
    assert ours["df"].tolist() == [row["df"] for row in rows]
    assert subspace_distance(fit.directions.to_numpy(), r["directions_d2"]) < 1e-3


def test_more_slice_means_than_rows_are_refused():
    with pytest.raises(SDRError, match="fewer slices"):
        sdr("y ~ .", regression(0, 60, 10, linear), "ire", slices=10)


@pytest.mark.slow
def test_rare_and_skewed_columns_do_not_cause_rejections():
    terms, dimension = [], []
    for seed in range(150):
        data = regression(seed, 200, 3, noise)
        fit = sdr("y ~ .", data.assign(x0=data.x0 > 1.5, x1=np.exp(1.5 * data.x1)), "ire", d=1)
        terms.append(fit.coordinate_test(test="asymptotic").table["pvalue"])
        dimension.append(fit.dimension_test("asymptotic", max_d=1).table["pvalue"])
    for pvalues in (*np.transpose(terms), dimension):
        assert_level(pvalues, low=0)
