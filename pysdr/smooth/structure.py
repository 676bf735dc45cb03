"""What the other predictors say about a term beyond a line: jumps, squares and products.

If the response shares such a feature with the term, and the smooth functions miss it, the term
would take the credit. So a test uses only what is left of the term after them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Array
from .rows import Rows

# The most features that explain one term, and the fewest rows for each.
_MOST_FEATURES = 6
_ROWS_PER_FEATURE = 20
# A column's jumps, which are highly correlated, count as about this many candidates.
_JUMPS_PER_COLUMN = 10
# Added to the log of the number of candidates. It makes the chance of taking a useless
# feature about 1 in 50.
_LOG_MARGIN = 1.5
# A term with less than this share of its variance left is a function of the others.
_DETERMINED = 1e-6
# A term's residual is shrunk to lie within this much beyond the root of its mean square.
_BOUND_MARGIN = 3
# Its square is adjusted for the size of the other predictors if their squared t is above this.
_SIZE_EVIDENCE = 9.0


class Feature(NamedTuple):
    """Of the standardised predictors: the jump of `first` past `cut`, or its product with
    `second`."""

    first: int
    second: int = 0
    cut: float | None = None

    def __call__(self, x: Array | Mapping[int, Array]) -> Array:
        if self.cut is not None:
            return 1.0 * (x[self.first] > self.cut)
        return x[self.first] * x[self.second]


@dataclass(frozen=True, eq=False)
class Residual:
    """What is left of a term: `linear`' z, less `slopes` times `features` of `columns`' z.

    With heavy tails all the predictors are large together, so its square loses `size_slope` times
    the size of the others. `own` spans the term.
    """

    linear: Array
    columns: Array
    features: tuple[Feature, ...]
    slopes: Array
    own: Array
    size_slope: float = 0.0

    def __call__(self, z: Array) -> Array:
        return self.less_features(self.linear.T @ z, z)

    def less_features(self, left: Array, z: Array) -> Array:
        if not self.features:
            return left
        x = {j: self.columns[:, j] @ z for one in self.features for j in one[:2]}
        return left - self.slopes @ np.array([np.ones(z.shape[1]), *(f(x) for f in self.features)])


def _bounded(left: Array) -> tuple[Array, Array]:
    """As `softened`, and the squared length (1, rows) of the result."""
    squared = np.einsum("kn,kn->n", left, left)[None]
    shrinkage = 1 / (1 + squared / (_BOUND_MARGIN + np.sqrt(len(left))) ** 2)
    return left * np.sqrt(shrinkage), squared * shrinkage


def _size_of_others(own: Array, z: Array) -> Array:
    """(1, rows): a bounded function of the mean square of z outside the span of `own`."""
    squares = np.einsum("pn,pn->n", z, z) - np.square(own.T @ z).sum(axis=0)
    mean_square = squares[None] / max(len(z) - own.shape[1], 1)
    return (mean_square - 1) / (mean_square + 1)


def evaluated(residuals: Sequence[Residual], z: Array) -> Iterator[tuple[Array, Array]]:
    """Each of them on some rows, and its square. One matrix product gives all the linear parts."""
    ends = np.cumsum([one.linear.shape[1] for one in residuals])[:-1]
    linear = np.split(np.hstack([one.linear for one in residuals]).T @ z, ends)
    for residual, linear_part in zip(residuals, linear, strict=True):
        left, squared = _bounded(residual.less_features(linear_part, z))
        if residual.size_slope:
            squared -= residual.size_slope * _size_of_others(residual.own, z)
        yield left, squared


class Dictionary:
    """The candidate features of some rows' standardised predictors and levels, `columns`' z."""

    def __init__(self, rows: Rows, columns: Array) -> None:
        self.rows = rows
        self.columns = columns
        self.x = columns.T @ rows.z
        self.order = np.argsort(self.x, axis=1)
        self.ordered = np.take_along_axis(self.x, self.order, axis=1)
        below = np.cumsum(rows.weights[self.order], axis=1)[:, :-1]
        distinct = np.diff(self.ordered, axis=1) > 1e-9
        self.jump_precisions = distinct / np.maximum(below * (1 - below / rows.size), 1e-9)
        squares = self.x * self.x
        means = (self.x * rows.weights) @ self.x.T
        variances = (squares * rows.weights) @ squares.T - means**2 / rows.size
        self.product_precisions = 1 / np.maximum(variances, 1e-6 * rows.size)

    def _best(self, left: Array, usable: Array) -> tuple[Feature, float]:
        """The feature of the `usable` columns that explains most of `left`, and how much."""
        x = self.x[usable]
        weighted = left * self.rows.weights
        sums = np.cumsum(weighted[:, self.order[usable]], axis=2)[..., :-1]
        jumps = (sums * sums).sum(axis=0) * self.jump_precisions[usable]
        products = sum(((x * one) @ x.T) ** 2 for one in weighted)
        products = products * self.product_precisions[np.ix_(usable, usable)]
        if jumps.max() > products.max() * (1 + 1e-9):
            column, rank = np.unravel_index(jumps.argmax(), jumps.shape)
            cut = self.ordered[usable[column], rank : rank + 2].mean()
            return Feature(int(usable[column]), cut=cut), jumps.max()
        first, second = np.unravel_index(products.argmax(), products.shape)
        return Feature(int(usable[first]), int(usable[second])), products.max()

    def residual(self, own: Array, usable: Array) -> Residual:
        """Of the term whose linear residual is `own`' z. Only `usable` columns give features."""
        rows = self.rows
        found = self._selected(own, usable)
        both = np.vstack([_size_of_others(own, rows.z), _bounded(found(rows.z))[1]])
        both -= rows.mean(both)
        (size_squares, products), (_, squares) = (both * rows.weights) @ both.T
        if rows.size * products**2 <= _SIZE_EVIDENCE * size_squares * squares + _DETERMINED:
            return found
        return replace(found, size_slope=products / size_squares)

    def _selected(self, own: Array, usable: Array) -> Residual:
        """By forward selection. A feature is taken if chance would seldom give one as good."""
        rows = self.rows
        k = own.shape[1]
        plain = Residual(own, self.columns[:, :0], (), np.zeros((k, 0)), own)
        found = plain
        left = plain(rows.z)
        left = left - rows.mean(left)
        # The chi-squared bound of Laurent and Massart (2000), for about this many candidates.
        log_candidates = np.log(len(usable) * (len(usable) + _JUMPS_PER_COLUMN) + 1)
        log_candidates += _LOG_MARGIN
        bound = k + 2 * log_candidates + np.sqrt((k - 1) * log_candidates)
        most = min(_MOST_FEATURES, int(rows.size / _ROWS_PER_FEATURE)) if len(usable) else 0
        for _ in range(most):
            variance = rows.mean(left * left).mean()
            feature, explained = self._best(left, usable)
            if explained < bound * variance:
                break
            found = self._regression(own, (*found.features, feature))
            left = found(rows.z)
            if rows.mean(left * left).min() < _DETERMINED:
                # Then it was made from them, and is tested as a column in its own right.
                return plain
        return found

    def _regression(self, own: Array, features: tuple[Feature, ...]) -> Residual:
        """Regress the term on the features, once the other predictors are taken out of them."""
        rows = self.rows
        values = np.array([np.ones(len(rows)), *(feature(self.x) for feature in features)])
        on_z = (rows.z * rows.weights) @ values.T / rows.size
        on_others = on_z - own @ (own.T @ on_z)
        root = np.sqrt(rows.weights)
        design = (values - on_others.T @ rows.z) * root
        slopes = np.linalg.lstsq(design.T, (own.T @ rows.z * root).T)[0].T
        return Residual(own + on_others @ slopes.T, self.columns, features, slopes, own)
