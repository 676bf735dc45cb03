"""Distance covariance against its definition, with whole matrices of distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize_scalar
from scipy.spatial.distance import cdist
from support import curved, regression, square, standardise

from pysdr import SDRError, sdr, subspace_distance
from pysdr.methods.dcov import method
from pysdr.methods.dcov.covariance import DistanceCovariance


def centred(distances):
    return distances - distances.mean(axis=0) - distances.mean(axis=1)[:, None] + distances.mean()


def literal(u, y):
    """Székely, Rizzo and Bakirov's (2007) squared distance covariance."""
    return np.mean(centred(cdist(u, u)) * centred(cdist(y, y)))


RNG = np.random.default_rng(0)
Z = RNG.standard_normal((60, 4))
Y = Z[:, :2] ** 2 + RNG.standard_normal((60, 2))
CODES = np.digitize(Y[:, :1], [0, 1, 2]).astype(float)
Q = np.linalg.qr(RNG.standard_normal((4, 2))).Q


@pytest.mark.parametrize(
    ("y", "classes", "points"),
    [
        (Y[:, :1], (0,), Y[:, :1]),
        (Y, (0, 0), Y),
        (CODES, (4,), np.eye(4)[CODES[:, 0].astype(int)] / np.sqrt(2)),
    ],
)
def test_the_value_and_the_gradient_are_those_of_the_definition(y, classes, points):
    value, gradient = DistanceCovariance.of(Z, y, classes, n_blocks=1)(Q, rounding=1e-9)
    assert_allclose(value, literal(Z @ Q, points), rtol=1e-6)
    slopes = approx_fprime(Q.ravel(), lambda q: literal(Z @ q.reshape(4, 2), points))
    assert_allclose(gradient.ravel(), slopes, atol=1e-6)


def test_blocks_average_the_covariances_of_interleaved_rows():
    value = DistanceCovariance.of(Z, Y, (0, 0), n_blocks=3)(Q, rounding=1e-9)[0]
    assert_allclose(value, np.mean([literal(Z[k::3] @ Q, Y[k::3]) for k in range(3)]), rtol=1e-6)


def test_the_published_fit_is_the_maximum_over_every_angle():
    data = regression(1, 80, 2, square)
    z, root = standardise(data[["x0", "x1"]].to_numpy())

    def loss(angle):
        return -literal(z @ [[np.cos(angle)], [np.sin(angle)]], data[["y"]].to_numpy())

    near = min(np.linspace(0, np.pi, 360), key=loss)
    best = minimize_scalar(loss, bounds=(near - 0.01, near + 0.01)).x
    fit = sdr("y ~ .", data, "dcov", d=1, variant="published")
    assert subspace_distance(fit, root @ [np.cos(best), np.sin(best)], "angle") < 0.1


@pytest.mark.slow
def test_pairing_within_blocks_costs_little_accuracy(monkeypatch):
    def error():
        sets = (regression(seed, 2_000, 6, curved) for seed in range(8))
        fits = (sdr("y ~ .", data, "dcov", d=2) for data in sets)
        return np.mean([subspace_distance(fit, np.eye(6)[:, :2]) for fit in fits])

    whole = error()
    monkeypatch.setattr(method, "_PAIRS", 1)
    blocked = error()
    assert blocked != whole
    assert blocked < 1.15 * whole < 0.1


def test_it_finds_a_symmetric_direction_among_discrete_predictors():
    rng = np.random.default_rng(3)
    data = regression(3, 300, 6, square)
    data.iloc[:, :6] = rng.binomial(8, 0.5, (300, 6)) - 4.0
    data["y"] = (data.x0 + data.x1) ** 2 + rng.standard_normal(300)
    truth = [1, 1, 0, 0, 0, 0]
    assert subspace_distance(sdr("y ~ .", data, "dcov", d=1), truth, "angle") < 5


def test_the_published_variant_refuses_more_rows_than_it_can_pair():
    with pytest.raises(SDRError, match=r"20,000 rows.*default variant"):
        sdr("y ~ .", regression(0, 20_001, 2, square), "dcov", d=1, variant="published")
