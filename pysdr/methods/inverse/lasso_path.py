"""The columns that the lasso selects along a path of penalties, and the choice among those."""

import warnings
from typing import NamedTuple

import numpy as np
lazy from sklearn import config_context
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import lasso_path

from ...errors import SDRError
from ...numerics.arrays import Array
from ...progress import track
from ...sample.losses import behind_best
from ...sample.sample import Sample

# Our grid: fractions of the least penalty that selects nothing.
PENALTIES = np.geomspace(0.97, 0.02, 25)
# The path stops past this many columns, or one to every five rows: a refit would then overfit.
_MOST_SELECTED = 200
_ROWS_PER_SELECTED = 5
# Only which coefficients are zero is used, and that needs a finer tolerance than scikit-learn's.
_TOLERANCE = 1e-6
MOST_STEPS = 1_000
# A refit on aliased columns has this ridge, so that it can be solved.
_REFIT_RIDGE = 1e-8
# For speed alone. So many penalties are solved together. A column joins the working set once its
# gradient is this share of the least of them, and at most so many join at a time. With more than
# so many rows to a column, the rows are first compressed.
_TOGETHER = 5
_NEARLY_ACTIVE = 0.9
_MOST_JOINING = 100
_ROWS_PER_COLUMN = 4


class Path(NamedTuple):
    """The columns selected at each penalty."""

    supports: list[Array]
    converged: bool


def _lasso(x: Array, y: Array, penalties: Array, start: Array) -> tuple[Array, Array]:
    """scikit-learn's (p, penalties) coefficients, and whether each set converged."""
    try:
        unchecked = config_context(skip_parameter_validation=True)
    except ImportError as error:
        raise SDRError("method='lasso-sir' needs scikit-learn: pip install scikit-learn") from error

    options = {"precompute": False, "check_input": False, "random_state": 0, "return_n_iter": True}
    with warnings.catch_warnings(), unchecked:
        warnings.simplefilter("ignore", ConvergenceWarning)  # The result records it instead.
        _, coefficients, _, steps = lasso_path(
            x, y, alphas=penalties, coef_init=start, max_iter=MOST_STEPS, tol=_TOLERANCE, **options
        )
    return coefficients, np.less(steps, MOST_STEPS)


def _compressed(x: Array, y: Array) -> tuple[Array, Array]:
    """p + 1 rows with the same mean cross-products, which give the same lasso."""
    both = np.column_stack([x, y])
    values, vectors = np.linalg.eigh(both.T @ both / len(x))
    both = (vectors * np.sqrt(np.maximum(values, 0) * len(values))).T
    return both[:, :-1], both[:, -1].copy()


def path(x: Array, y: Array, fractions: Array) -> Path:
    """Along falling penalties, up to the first that selects too many columns.

    The solver sees only a working set of columns. With thousands of them that is several times
    as fast as one call of `lasso_path`.
    """
    most_columns = min(len(x) / _ROWS_PER_SELECTED, _MOST_SELECTED, x.shape[1] - 1)
    if len(x) > _ROWS_PER_COLUMN * x.shape[1]:
        x, y = _compressed(x, y)
    n, p = x.shape
    beta = np.zeros(p)
    gradient = np.abs(y @ x) / n
    waiting = gradient.max() * fractions
    supports = []
    converged = True
    working = np.zeros(p, bool)
    while len(waiting):
        penalties = waiting[:_TOGETHER]
        near = np.flatnonzero((gradient > _NEARLY_ACTIVE * penalties[-1]) & ~working)
        working[near[np.argsort(-gradient[near])[:_MOST_JOINING]]] = True
        some = np.asfortranarray(x[:, working])
        coefficients, has_converged = _lasso(some, y, penalties, beta[working])
        gradients = np.abs((y - (some @ coefficients).T) @ x) / n
        for i, penalty in enumerate(penalties):
            beta[working] = coefficients[:, i]
            gradient = gradients[i]
            if (gradient[~working] > penalty).any():
                break  # A column outside the working set should have entered.
            waiting = waiting[1:]
            supports.append(np.flatnonzero(beta))
            converged &= bool(has_converged[i])
            if len(supports[-1]) > most_columns:
                return Path(supports, converged)
        else:
            working = beta != 0
    return Path(supports, converged)


def choose(x: Array, y: Array, rows: Sample, folds: Array) -> tuple[float, bool]:
    """The largest penalty whose least-squares refit is within a standard error of the best, and
    whether every lasso converged."""
    errors = np.full((len(PENALTIES), len(y)), np.inf)
    converged = True
    for fold in track(np.unique(folds).tolist(), "Choosing the penalty"):
        out = folds == fold
        train = x[~out]
        test = x[out]
        level = y[~out].mean()
        centre = train.mean(axis=0)
        train -= centre
        found = path(train, y[~out] - level, PENALTIES)
        converged &= found.converged
        for i, chosen in enumerate(found.supports):
            if i and np.array_equal(chosen, found.supports[i - 1]):
                errors[i, out] = errors[i - 1, out]
                continue
            some = train[:, chosen]
            gram = some.T @ some + _REFIT_RIDGE * np.eye(len(chosen))
            slope = np.linalg.solve(gram, y[~out] @ some)
            errors[i, out] = (y[out] - level - (test[:, chosen] - centre[chosen]) @ slope) ** 2
    errors = errors[np.isfinite(errors).all(axis=1)]
    return float(PENALTIES[np.argmax(behind_best(errors, rows) <= 1)]), converged
