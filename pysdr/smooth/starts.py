"""Where to start the search for one more direction."""

from functools import partial

import numpy as np

from ..numerics.arrays import Array
from .dimension import bounded_factors
from .evaluation import Evaluation
from .model import Model
from .rows import Data, Rows
from .spline import distances, softened, spread_points

# Of the kernel regression. Chosen on the tuning designs of benchmarks/index_designs.py.
_ANCHORS = 80
_ROUNDS = 5
_TOTAL_VARIANCE = 3.0
_RIDGE = 0.01
# A Pearson residual's variance is raised by this share of the mean one.
_VARIANCE_FLOOR = 1e-3


def _leading(matrix: Array) -> Array:
    """The leading left singular vector."""
    return np.linalg.eigh(matrix @ matrix.T)[1][:, -1]


def _residuals(at: Evaluation, floor: Array) -> Array:
    """(functions, rows): Pearson residuals, asinh-transformed."""
    return np.arcsinh(at.score / np.sqrt(at.own_information + floor))


def _residual_moments(model: Model, centre: Array, floor: Array, rows: Rows) -> list[Array]:
    at = Evaluation(model, rows)
    rest = softened(at.left_out, np.sqrt(2 * len(at.left_out)))
    residuals = _residuals(at, floor) * rows.weights
    factors = bounded_factors(at, centre)
    first = np.array([(factors * one) @ rest.T for one in residuals])
    second = np.array([(rest * one) @ rest.T for one in residuals])
    return [first, second]


def residual_directions(at: Evaluation, data: Data) -> list[Array]:
    """Directions outside the indices along which the residuals have a linear or a quadratic
    effect: from their first and second moments with the predictors, as in OLS and pHd."""
    floor = _VARIANCE_FLOOR * at.rows.mean(at.own_information)
    first, second = data.total(partial(_residual_moments, at.model, at.rows.mean(at.inputs), floor))
    identity = np.eye(second.shape[-1])
    traces = np.trace(second, axis1=1, axis2=2)[:, None, None]
    # Without all of its trace, a 2 x 2 matrix would have eigenvalues of equal size.
    second = second - identity * traces / max(len(identity), 3)
    is_scale = np.array([smooth.is_scale for smooth in at.model.smooths])
    moments = [np.vstack(first[~is_scale]), np.vstack(second[~is_scale])]
    if is_scale.any():
        moments.append(first[is_scale, 0])
    return [at.model.others @ _leading(one.T) for one in moments]


def gradient_directions(null: Evaluation) -> Array:
    """(p, p): the eigenvectors, in order, of the outer product of a regression's gradients.

    The regression is of the residuals from no index on all the predictors, with a multiquadric
    kernel whose metric is that outer product from the round before (Xia et al. 2002).
    """
    rows = null.rows
    z = softened(rows.z, 2 * np.sqrt(len(rows.z)))
    anchors = z[:, spread_points(z, rows.weights, _ANCHORS)].T
    responses = np.vstack(
        [one.monotone_residuals(target, null.eta[own]) for one, target, own in null.responses()]
    )
    linear = np.vstack([np.ones(len(rows)), z, rows.contrasts, rows.covariates])
    penalty = np.diag(np.full(len(linear) + len(anchors), _RIDGE))
    metric = np.eye(len(z))
    for _ in range(_ROUNDS):
        metric = metric * np.sqrt(_TOTAL_VARIANCE / np.square(metric).sum())
        points = metric.T @ z
        knots = anchors @ metric
        kernel = np.sqrt(1 + distances(knots, points) ** 2)
        basis = np.vstack([linear, kernel])
        weighted = basis * rows.weights
        fitted = np.linalg.solve(weighted @ basis.T + penalty, weighted @ responses.T)
        outer = np.zeros(metric.shape)
        for coefficients in fitted.T:
            weights = coefficients[len(linear) :, None] / kernel
            slopes = metric @ (weights.sum(axis=0) * points - knots.T @ weights)
            slopes += coefficients[1 : 1 + len(z), None]
            outer += (slopes * rows.weights) @ slopes.T
        values, vectors = np.linalg.eigh(outer)
        metric = vectors * np.sqrt(np.maximum(values / (values[-1] + 1e-300), 1e-12))
    return vectors[:, ::-1]
