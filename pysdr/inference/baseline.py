"""The linear model of each family, as a baseline for cross-validation."""

from dataclasses import replace

import numpy as np
lazy from scipy.optimize import minimize

from ..numerics.arrays import Array
from ..sample.sample import Sample
from ..smooth.errors import Errors
from ..smooth.families import Categorical, Continuous, Count, Family, Ordinal

# The prior precision of a standardised coefficient. It only keeps separable classes finite,
# unless there are under two rows to a column: then it gives the linear predictor unit variance.
_PRECISION = 0.01
_ROWS_PER_COLUMN = 2
# Errors, and counts, that are as good as normal and Poisson.
_NORMAL = Errors(df=1000)
_POISSON_SIZE = 1e5
# Rounds of fitting an ordinal model's slopes and then its thresholds.
_ORDINAL_ROUNDS = 4


def _columns(rows: Sample, groups: int) -> Array:
    parts = [rows.x] if rows.covariates is None else [rows.x, rows.covariates]
    return np.hstack(parts if rows.groups is None else [*parts, np.eye(groups)[rows.groups, 1:]])


def _inputs(train: Sample, test: Sample, groups: int) -> tuple[Array, Array, Array]:
    """A constant and principal components, in both samples, and the penalty on each. That and
    the variance sum to one, so least squares needs only the covariances with the response."""
    weights = train.counts / train.total_weight
    x = _columns(train, groups)
    centre = weights @ x
    sd = np.sqrt(weights @ (x - centre) ** 2)
    sd[np.ptp(x, axis=0) == 0] = np.inf
    standardised = (x - centre) / sd
    is_wide = x.shape[1] > len(x)
    axes = np.linalg.qr(standardised.T).Q if is_wide else np.eye(x.shape[1])
    scores = standardised @ axes
    variances, rotation = np.linalg.eigh((scores.T * weights) @ scores)
    is_scarce = train.n < _ROWS_PER_COLUMN * x.shape[1]
    precision = (x.shape[1] if is_scarce else _PRECISION) / train.n
    scale = (np.maximum(variances, 0) + precision) ** -0.5
    basis = axes @ (rotation * scale) / sd[:, None]
    both = [np.c_[np.ones(len(one)), (one - centre) @ basis] for one in (x, _columns(test, groups))]
    return both[0], both[1], np.r_[0, precision * scale**2]


def _eta(family: Family, coefficients: Array, inputs: Array, offset: Array | None) -> Array:
    eta = coefficients @ inputs.T
    if offset is not None:
        eta += np.outer(np.logical_not(family.is_scale), offset / family.unit)
    return eta


def _maximised(
    family: Family, target: Array, rows: Sample, inputs: Array, penalty: Array, start: Array
) -> Array:
    """The coefficients (functions, inputs), with any scale held constant."""
    weights = rows.counts / rows.total_weight
    free = np.ones(start.shape)
    free[np.array(family.is_scale), 1:] = 0

    def loss(flat: Array) -> tuple[float, Array]:
        coefficients = flat.reshape(start.shape)
        eta = _eta(family, coefficients, inputs, rows.offset)
        value = (penalty * coefficients**2).sum() / 2 - family.log_likelihood(target, eta) @ weights
        score = family.derivatives(target, eta).score * weights
        return value, ((penalty * coefficients - score @ inputs) * free).ravel()

    return minimize(loss, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(start.shape)


def _linear(
    family: Family, y: Array, train: Sample, inputs: Array, penalty: Array
) -> tuple[Family, Array]:
    if isinstance(family, Count):
        family = replace(family, size=_POISSON_SIZE)
    elif isinstance(family, Continuous):
        family = replace(family, errors=_NORMAL)
    target = family.encode(y, train.events)
    coefficients = np.zeros((len(family.is_scale), inputs.shape[1]))
    coefficients[:, 0] = family.start(target, train.counts)
    for _ in range(_ORDINAL_ROUNDS if isinstance(family, Ordinal) else 0):
        coefficients = _maximised(family, target, train, inputs, penalty, coefficients)
        family = family.tuned(target, coefficients @ inputs.T, train.counts)
    return family, _maximised(family, target, train, inputs, penalty, coefficients)


def linear_predictions(
    families: tuple[Family, ...], train: Sample, test: Sample, groups: int
) -> list[Array]:
    """For each response, (outputs, test rows): the chances of the classes, the mean, or the
    median time. They come from a logit, a Poisson or a log-normal model, or least squares."""
    inputs, new, penalty = _inputs(train, test, groups)
    found = []
    for family, y in zip(families, train.y.T, strict=True):
        if isinstance(family, Continuous) and train.events is None:
            known = [0 if one.offset is None else one.offset for one in (train, test)]
            slopes = (y - known[0]) * train.counts @ inputs / train.total_weight
            found.append((new @ slopes + known[1])[None])
            continue
        family, coefficients = _linear(family, y, train, inputs, penalty)
        eta = _eta(family, coefficients, new, test.offset)
        if isinstance(family, Categorical):
            found.append(family.probabilities(eta))
        elif isinstance(family, Count):
            found.append(family.mean(eta)[None])
        else:
            assert isinstance(family, Continuous)
            found.append(family.decode(eta[:1]))
    return found
