"""Where to start a fit, and the search for one more direction."""

from functools import partial

import numpy as np

from ..numerics.arrays import Array
from .basis import blank, nearest
from .dimension import bounded_factors
from .evaluation import Evaluation
from .families import Family
from .model import Model
from .ordered import LEAST_SCALE, Ordered
from .rows import Data, Rows
from .spline import distances, softened, spread_points

# Of the kernel regression. Chosen on the tuning designs of benchmarks/index_designs.py.
_ANCHORS = 80
_ROUNDS = 5
_TOTAL_VARIANCE = 5.0
_RIDGE = 0.01


def _constant_eta(zero: Evaluation) -> Array:
    """Each family's own start, with any offset about its mean."""
    weights = zero.rows.weights
    levels = np.concatenate([family.start(y, weights) for family, y, _ in zero.responses()])
    return levels[:, None] + zero.eta - zero.rows.mean(zero.eta)


def constant_start(families: tuple[Family, ...], data: Data) -> Model:
    rows = data.resident
    zero = Evaluation(blank(families, data, np.zeros((rows.root.shape[1], 0))), rows)
    return nearest(zero, _constant_eta(zero), np.ones(zero.eta.shape))


def linear_start(families: tuple[Family, ...], data: Data, d: int) -> list[Model]:
    """The least-squares fit with no index or one, if a response is ordered.

    From slopes of zero, heavy-tailed errors would take the rows of a vast effect for outliers.
    """
    rows = data.resident
    p = rows.root.shape[1]
    none = Evaluation(blank(families, data, np.zeros((p, 0))), rows)
    ordered = [(one, y, own) for one, y, own in none.responses() if isinstance(one, Ordered)]
    if not ordered:
        return []
    own = np.array([functions.start for *_, functions in ordered])
    values = np.array([family.midpoints(y) for family, y, _ in ordered]) - none.eta[own]
    design = np.vstack([none.linear, rows.indices(np.eye(p)[:, : p * d])])
    root = np.sqrt(rows.weights)
    slopes = np.linalg.lstsq((design * root).T, (values * root).T)[0]
    fitted = slopes.T @ design
    eta = _constant_eta(none)
    eta[own] = none.eta[own] + fitted
    eta[own + 1] = np.log(rows.mean((values - fitted) ** 2) + LEAST_SCALE**2) / 2
    directions = _leading(slopes[-p:])[:, None] if d else none.model.directions
    return [nearest(Evaluation(blank(families, data, directions), rows), eta, np.ones(eta.shape))]


def _leading(matrix: Array) -> Array:
    """The leading left singular vector."""
    return np.linalg.eigh(matrix @ matrix.T)[1][:, -1]


def _residual_moments(model: Model, centre: Array, floor: Array, rows: Rows) -> list[Array]:
    at = Evaluation(model, rows)
    rest = softened(at.clipped_left_out, np.sqrt(2 * model.n_others))
    pearson = at.score[: len(at.eta)] / np.sqrt(at.own_information + floor)
    residuals = np.arcsinh(pearson) * (rows.weights * rows.trust)
    factors = bounded_factors(at, centre)
    first = np.array([(factors * one) @ rest.T for one in residuals])
    second = np.array([(rest * one) @ rest.T for one in residuals])
    return [first, second]


def residual_directions(at: Evaluation, data: Data) -> list[Array]:
    """Directions outside the indices along which the residuals have a linear or a quadratic
    effect: from their first and second moments with the predictors, as in OLS and pHd."""
    floor = at.rows.mean(at.own_information) / 1_000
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
    trusted = rows.weights * rows.trust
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
        weighted = basis * trusted
        fitted = np.linalg.solve(weighted @ basis.T + penalty, weighted @ responses.T)
        outer = np.zeros(metric.shape)
        for coefficients in fitted.T:
            weights = coefficients[len(linear) :, None] / kernel
            slopes = metric @ (weights.sum(axis=0) * points - knots.T @ weights)
            slopes += coefficients[1 : 1 + len(z), None]
            outer += (slopes * trusted) @ slopes.T
        values, vectors = np.linalg.eigh(outer)
        metric = vectors * np.sqrt(np.maximum(values / (values[-1] + 1e-300), 1e-12))
    return vectors[:, ::-1]
