import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support import curved, highs, regression, standardise

from pysdr import SDRError, sdr, subspace_distance
from pysdr.methods.linear.pooling import subspace_by_precision

THREE = [0.1, 0.5, 0.9]
PLANE = np.eye(4)[:, :2]


def tails(stretch):
    """x0 moves all of y. x1 moves only what lies beyond its quartiles."""
    return lambda x, e: x[:, 0] + e + np.sign(e) * np.maximum(abs(e) - 0.675, 0) * stretch(x[:, 1])


def test_lad_pools_the_slopes_that_highs_finds():
    data = regression(0, 150, 4, curved).assign(x2=lambda d: 3 * d.x2 + d.x0)
    z, root = standardise(data.to_numpy()[:, :4])
    slopes = np.array([highs(z, data.y.to_numpy(), tau + 0.001)[0][1:] for tau in THREE])
    values, vectors = np.linalg.eigh(slopes.T @ slopes / 3)
    fit = sdr("y ~ .", data, "lad", d=2, quantile=np.add(THREE, 0.001))
    assert_allclose(fit.eigenvalues, values[:0:-1])
    assert subspace_distance(fit.directions.to_numpy(), root @ vectors[:, -2:]) < 1e-7


def test_the_published_variant_pools_unit_slopes_by_cluster_size():
    data = regression(0, 301, 4, curved)
    fit = sdr("y ~ .", data, "cluster-lad", d=2, k=3, quantile=[0.21, 0.79], variant="published")
    kernel = np.zeros((4, 4))
    for _, own in data.groupby(fit.rows["cluster"]):
        for tau in (0.21, 0.79):
            slope = highs(own.to_numpy()[:, :4], own.y.to_numpy(), tau)[0][1:]
            kernel += len(own) * np.outer(slope, slope) / (slope @ slope)
    assert subspace_distance(fit.directions.to_numpy(), np.linalg.eigh(kernel)[1][:, -2:]) < 1e-6


def test_pooling_by_precision_finds_the_minimum():
    rng = np.random.default_rng(0)
    slopes = rng.standard_normal((6, 2)) @ PLANE.T + 0.2 * rng.standard_normal((6, 4))
    roots = rng.standard_normal((6, 9, 4))

    def misfit(entries):
        pairs = zip(roots @ entries.reshape(4, 2), roots @ slopes[..., None], strict=True)
        return sum(np.linalg.lstsq(*pair)[1].item() for pair in pairs)

    found = subspace_by_precision(slopes, roots.mT @ roots, np.ones(6), np.full(6, 50), 2).basis
    assert subspace_distance(found, minimize(misfit, PLANE.ravel()).x.reshape(4, 2)) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("method", ["lad", "cluster-lad"])
def test_a_direction_that_moves_only_the_tails_is_found(method):
    data = regression(0, 2_000, 4, tails(lambda t: 2 + 2 * np.tanh(t)))
    fit = sdr("y ~ .", data, method, quantile=THREE)
    assert fit.d == 2
    assert subspace_distance(fit, PLANE, "angle") < 15
    assert subspace_distance(sdr("y ~ .", data, method), [1, 0, 0, 0], "angle") < 6


def test_clusters_find_tails_that_widen_both_ways():
    data = regression(0, 3_000, 4, tails(lambda t: 2 * t**2))
    angles = {
        method: subspace_distance(sdr("y ~ .", data, method, d=2, quantile=THREE), PLANE, "angle")
        for method in ("lad", "cluster-lad")
    }
    assert angles["cluster-lad"] < 12
    assert angles["lad"] > 2 * angles["cluster-lad"]


def test_clusters_give_several_directions_at_one_quantile():
    fit = sdr("y ~ .", regression(0, 500, 4, curved), "cluster-lad", d=2, quantile=0.75)
    assert subspace_distance(fit, PLANE, "angle") < 10


@pytest.mark.parametrize("options", [{"method": "lad"}, {"method": "cluster-lad", "k": 2}])
def test_updates_follow_refitting(options):
    data = regression(0, 501, 3, tails(lambda t: 2 + 2 * np.tanh(t)))
    fit = sdr("y ~ .", data, d=2, quantile=[0.1, 0.9], **options)
    updated, refitted = (fit.influence(exact).esif["Dir2", "x2"] for exact in (False, True))
    assert np.linalg.norm(updated - refitted) < 0.2 * np.linalg.norm(refitted)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quantile": []}, "0 values"),
        ({"quantile": [10, 50]}, "between 0 and 1"),
        ({"quantile": "0.1, 0.9"}, "between 0 and 1"),
        ({"quantile": [0.1, 0.1, 0.9], "d": 3}, "at most 2"),
        ({"quantile": [0.1, 0.9], "d": 2, "formula": "I(y * (y > 0)) ~ x2 + x3"}, "only 1 of 2"),
    ],
)
def test_bad_quantiles_are_refused(options, cause):
    with pytest.raises(SDRError, match=cause):
        sdr(**{"formula": "y ~ ."} | options, data=regression(0, 200, 4, curved), method="lad")
