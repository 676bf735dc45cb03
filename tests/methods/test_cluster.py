import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import DATA, highs, regression

from pysdr import SDRError, datasets, sdr, subspace_distance


@pytest.mark.slow
def test_example_4_of_the_thesis():
    clean, spoilt = DATA["mussels"], DATA["mussels"].copy()
    spoilt.loc[clean.M.nlargest(4).index, "M"] += 100
    ols, lad = (sdr("M ~ L + S", clean, method) for method in ("ols", "lad"))
    assert ols.directions["Dir1"].round(3).tolist() == [0.463, 0.886]
    assert lad.directions["Dir1"].round(3).tolist() == [0.415, 0.910]
    clustered = sdr("M ~ L + S", spoilt, "cluster-lad", k=2, variant="published")
    fits = lad, sdr("M ~ L + S", spoilt, "ols"), sdr("M ~ L + S", spoilt, "lad"), clustered
    r = np.corrcoef([fit.reduce()["Dir1"] for fit in fits]).round(3)
    assert (r[0, 1], r[0, 2], r[2, 3]) == (0.949, 0.999, 0.999)


@pytest.mark.parametrize("quantile", [0.5, 0.8])
def test_the_published_variant_is_section_3_3_1(quantile):
    data = datasets.simulate("example-3", 200).data
    fit = sdr("y ~ .", data, "cluster-lad", k=4, variant="published", quantile=quantile)
    x, labels, omega = data.iloc[:, 1:], fit.rows["cluster"], np.zeros((4, 4))
    centres = x.groupby(labels).mean().to_numpy()
    assert (((x.to_numpy()[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1) + 1 == labels).all()
    for _, own in data.groupby(labels):
        slope = highs(own.iloc[:, 1:].to_numpy(), own.y.to_numpy(), quantile)[0][1:]
        omega += len(own) / 200 * np.outer(slope, slope) / (slope @ slope)
    assert subspace_distance(fit.directions.to_numpy(), np.linalg.eigh(omega)[1][:, -1]) < 1e-7


def test_clusters_recover_an_index_that_lad_misses():
    draws = [datasets.simulate("example-2", 500, seed, p=5) for seed in range(5)]
    errors = {
        method: np.median(
            [subspace_distance(sdr("y ~ .", d, method), b, "angle") for d, b in draws]
        )
        for method in ("lad", "cluster-lad")
    }
    assert errors["cluster-lad"] < 6
    assert errors["lad"] > 30


def test_k_has_the_least_criterion():
    fit = sdr("y ~ .", datasets.simulate("example-1", 150).data, "cluster-lad")
    table, clusters = fit.details["criterion"], fit.details["clusters"]
    assert table["criterion"].idxmin() == table["chosen"].idxmax() == len(clusters)
    assert clusters["size"].tolist() == fit.rows["cluster"].value_counts().sort_index().tolist()


def test_a_binary_predictor_in_the_index_is_recovered():
    data = regression(0, 400, 3, lambda x, e: e / 10).assign(x2=lambda d: d.x2 > 0)
    data["y"] += np.exp((data.x0 + data.x2) / 2)
    assert subspace_distance(sdr("y ~ .", data, "cluster-lad"), [1, 0, 1], "angle") < 5


def test_small_clusters_are_left_out_and_reported():
    fit = sdr("y ~ .", datasets.simulate("example-3", 100).data, "cluster-lad", k=16)
    small = fit.details["clusters"].query("status != 'used' and status != 'used in part'")
    assert len(small)
    assert f"{small['size'].sum()} rows lie in clusters that give no slope" in str(fit.summary())


def test_a_quantile_sees_a_spread_that_the_median_does_not():
    data = regression(0, 3000, 3, lambda x, e: np.exp(x[:, 1] / 2) * e)
    assert_allclose(
        sdr("y ~ .", data, "lad", quantile=0.9).directions["Dir1"], [0, 1, 0], atol=0.15
    )


def test_a_slope_of_zero_is_refused():
    with pytest.raises(SDRError, match="exactly zero"):
        sdr("y ~ .", regression(0, 200, 2, lambda x, e: 1.0 * (e > 1.5)), "lad")
