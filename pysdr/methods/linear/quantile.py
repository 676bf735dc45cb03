"""Exact linear quantile regression."""

from dataclasses import dataclass

import numpy as np

from ...errors import SDRError
from ...numerics.arrays import BLOCK_VALUES, Array, blocks
from ...numerics.robust import robust_spread
from . import simplex

# Past this many rows it is faster to solve on those near a pilot fit. The answer is the same.
DIRECT_ROWS = 6_000
# The most by which a row's quantile is moved: far above rounding error, and far below the gap
# in slope between a minimum and its neighbours.
_TIE_BREAK = 1e-8
# The rows that may change sign when one is deleted. Our choice: far more than usually do.
_DELETION_ROWS = 400
_DELETION_ROWS_PER_COLUMN = 40
# A loss is exact to within these shares of itself, and of the size of y.
_LOSS_ROUNDING = 1e-12
_RESPONSE_ROUNDING = 1e-14
# The perturbations are on the scale of so many of the rows, plus this share of a row's own value,
# so that they are not lost to rounding in a far one.
_SCALE_ROWS = 500
_JITTER_FLOOR = 1e-3
# The constants below affect only the speed. The perturbations of y, tried in turn:
_PERTURBATIONS = (1e-7, 1e-9, 1e-11, 1e-13)
# The rows kept near a pilot fit are this multiple of Portnoy and Koenker's rate, sqrt(p) n^(2/3).
_NEAR_MULTIPLE = 1.3
# If the others that changed sign are fewer than one to so many of those, the fit becomes the pilot
# and their number is shrunk by this factor before it is doubled.
_NEAR_PER_WRONG = 5
_NEAR_SHRINKAGE = 0.6
# The simplex is restarted after so many pivots, at most so often.
_PIVOTS = 100
_PIVOTS_PER_COLUMN = 10
_MOST_RESTARTS = 100


def _tie_breaker(x: Array) -> Array:
    """A tiny linear term in the loss, which leaves one minimum where many are tied.

    It moves each row's quantile by a fixed random amount. Rows come in their canonical order,
    so the choice ignores the user's order, the units of the predictors, and rounding.
    """
    return _TIE_BREAK * (x @ np.random.default_rng(1).uniform(-1, 1, x.shape[1]))


def jitter_for(y: Array) -> Array:
    """Fixed noise on the scale of y that leaves no more than p rows on any one plane."""
    noise = np.random.default_rng(0).uniform(-1, 1, len(y))
    return noise * (robust_spread(y[:: 1 + len(y) // _SCALE_ROWS]) + _JITTER_FLOOR * np.abs(y))


@dataclass(frozen=True, eq=False)
class QuantileFit:
    """`x` is (1 + p, n) with a row of ones, times any weights.

    The perturbed residuals `r` chose `basis`.
    """

    x: Array
    tau: float
    coefficients: Array
    residuals: Array
    r: Array
    basis: Array
    converged: bool
    """Whether the fit was proved optimal for the response as given."""

    def deletions(self) -> Array:
        """(n, 1 + p): the exact change in the coefficients on deleting each row."""
        x = self.x
        r = self.r
        count = _DELETION_ROWS + _DELETION_ROWS_PER_COLUMN * len(x)
        near, score, outer_score = _nearest(x, r, self.tau, count)
        outer_score += _tie_breaker(x)
        place = np.full(len(r), -1)
        place[near] = np.arange(len(near))
        basis = np.where(self.basis < 0, -1, place[self.basis])
        inverse = np.linalg.inv(_vertex(x, self.basis))
        lost = np.ascontiguousarray((x * score).T)
        return simplex.deletions(
            x.take(near, 1), r[near], self.tau, outer_score, basis, inverse, lost, place
        )


def quantile_fit(z: Array, y: Array, tau: float, weights: Array | None = None) -> QuantileFit:
    """Minimise the check loss of y on a constant and `z` (n, p), which should be whitened.

    Ties are broken by perturbing y. The result is accepted only if the perturbation changed
    the sign of no residual, which proves it optimal for y itself.
    """
    x = np.empty((1 + z.shape[1], len(y)))
    x[0] = 1.0
    for rows in blocks(len(y), BLOCK_VALUES // len(x)):  # A block is transposed in the cache.
        x[1:, rows] = z[rows].T
    level = y[len(y) // 2]
    y = y - level
    beta = x @ y / len(y)
    if weights is not None:
        # The check loss is homogeneous, so weighting a row is scaling it.
        x *= weights
        y = y * weights
    jitter = jitter_for(y)
    for size in _PERTURBATIONS:
        perturbed = y + size * jitter
        beta, basis = _solve(x, perturbed, tau, beta)
        r = perturbed - beta @ x
        r[basis[basis >= 0]] = 0
        exact = np.linalg.solve(_vertex(x, basis), np.where(basis < 0, beta, y[basis]))
        residuals = y - exact @ x
        rounding = _LOSS_ROUNDING * np.abs(residuals).sum() + _RESPONSE_ROUNDING * np.abs(y).sum()
        changed_sign = r * residuals < 0
        if converged := np.abs(residuals[changed_sign]).sum() <= rounding:
            break
    exact[0] += level
    return QuantileFit(x, tau, exact, residuals, r, basis, bool(converged))


def _vertex(x: Array, basis: Array) -> Array:
    return np.where(basis[:, None] < 0, np.eye(len(x)), x[:, basis].T)


def _nearest(x: Array, r: Array, tau: float, count: int) -> tuple[Array, Array, Array]:
    """The rows nearest to changing sign; the others' scores; and the sum of x times those."""
    distance = np.abs(r) / np.sqrt(np.einsum("ki,ki->i", x, x))
    near = np.argpartition(distance, count)[:count] if count < len(r) else np.arange(len(r))
    score = tau - (r < 0)
    score[near] = 0
    return near, score, x @ score


def _solve(x: Array, y: Array, tau: float, beta: Array) -> tuple[Array, Array]:
    """Many rows are reduced to those near a pilot fit (Portnoy and Koenker 1997)."""
    p, n = x.shape
    count = int(_NEAR_MULTIPLE * np.sqrt(p) * n ** (2 / 3))
    tie_breaker = _tie_breaker(x)
    if n > DIRECT_ROWS and 3 * count < n:
        pilot = np.random.default_rng(0).choice(n, count, replace=False)
        beta = _solve(x.take(pilot, 1), y[pilot], tau, beta)[0]
        while 2 * count < n:
            near, score, outer_score = _nearest(x, y - beta @ x, tau, count)
            found = _descend(x.take(near, 1), y[near], tau, outer_score + tie_breaker, beta)
            if found is not None:
                wrong = np.count_nonzero(score * (y - found[0] @ x) < 0)
                if not wrong:
                    return found[0], np.where(found[1] < 0, -1, near[found[1]])
                if wrong < count / _NEAR_PER_WRONG:
                    beta = found[0]
                    count = int(count * _NEAR_SHRINKAGE)
            count *= 2
    found = _descend(x, y, tau, tie_breaker, beta)
    if found is None:
        raise SDRError(
            "The quantile regression did not converge. Check for nearly aliased columns."
        )
    return found


def _descend(
    x: Array, y: Array, tau: float, outer_score: Array, beta: Array
) -> tuple[Array, Array] | None:
    """Run the simplex, recomputing its state every so often to shed rounding errors."""
    beta = beta.copy()
    basis = np.full(len(x), -1)
    inverse = np.eye(len(x))
    ones = np.ones(len(y))
    pivots = _PIVOTS + _PIVOTS_PER_COLUMN * len(x)
    for _ in range(_MOST_RESTARTS):
        r = y - beta @ x
        status = simplex.descend(x, r, ones, tau, outer_score, basis, inverse, beta, pivots)
        if status == simplex.UNBOUNDED:
            break
        inverse = np.linalg.inv(_vertex(x, basis))
        beta = inverse @ np.where(basis < 0, beta, y[basis])
        if status == simplex.OPTIMAL:
            return beta, basis
    return None
