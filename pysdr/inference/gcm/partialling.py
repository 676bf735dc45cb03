"""Residuals of the response and of each tested term, given the other terms.

One Gram matrix of W serves every hypothesis: a term's rows of W are taken out by a
downdate, and its own rows S are put in by a Schur complement. S holds polynomials of the
response's fitted index, and of the other terms' distance from their centre.
Arrays are (hypotheses, variables, rows), and the rows are visited in blocks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...numerics.arrays import Array, blocks, cross
from ...numerics.linalg import MOST_LEVERAGE, inverse_root
from ...progress import track
from .nuisance import Nuisance, polynomials

# It lets rows of W be dependent, as the indicators of all the groups are.
_RIDGE = 1e-8
# A variance below this is rounding, in double and in single precision.
_NEGLIGIBLE = {np.dtype(np.float64): 1e-7, np.dtype(np.float32): 1e-5}
# It keeps a fitted index that is constant from being scaled up.
_LEAST_INDEX_VARIANCE = 1e-9
# The next four are our choices, by simulated size and power; see benchmarks/coordinate_tests.py.
# A term's residual is Huberised at this much beyond the root of its mean square.
_HUBER_MARGIN = 1.5
# S has n^0.3 polynomials of the index, within these limits, and so many of the distance.
_INDEX_POLYNOMIAL_RATE = 0.3
_INDEX_POLYNOMIALS = (2, 7)
_DISTANCE_DEGREE = 2
# For speed: with more rows than this to each row of W, every leverage is taken as their mean.
EVEN_LEVERAGE_ROWS = 50
# For speed alone: so many rows make one block, and more make about 16, of lengths in this range.
_ONE_BLOCK = 1_200
_BLOCKS = 16
_BLOCK_LINES = (41, 199)
# The single-precision values in a cache line.
_LINE = 16


@dataclass(frozen=True, eq=False)
class Regression:
    """The response scores (k, rows) and W, with their moments. `weights` may be None."""

    nuisance: Nuisance
    scores: Array
    weights: Array | None
    n: int

    @cached_property
    def parts(self) -> list[slice]:
        rows = self.scores.shape[1]
        if rows <= _ONE_BLOCK:
            return [slice(0, rows)]
        lines = int(np.clip(rows // (_BLOCKS * _LINE), *_BLOCK_LINES))
        # An odd number of lines keeps the rows of W from evicting each other from the cache.
        return blocks(rows, _LINE * (lines | 1))

    def weigh(self, values: Array, rows: slice) -> Array:
        return values if self.weights is None else values * self.weights[rows]

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """W W' and W scores', over n."""
        gram = 0.0
        moment = 0.0
        for rows in track(self.parts, "Robust test, 1 of 4"):
            w = self.nuisance(rows).astype(float, copy=False)
            weighted = self.weigh(w, rows)
            gram = gram + weighted @ w.T
            moment = moment + weighted @ self.scores[:, rows].T
        return np.asarray(gram) / self.n, np.asarray(moment) / self.n

    @cached_property
    def whitener(self) -> Array:
        """R with R R' the inverse Gram matrix."""
        gram = self.moments[0]
        return np.linalg.inv(np.linalg.cholesky(gram + _RIDGE * np.eye(len(gram)))).T


class _Combination:
    """Linear combinations of W and S, from coefficients (hypotheses, size, k) on each."""

    def __init__(self, on_w: Array, on_s: Array | None, dtype: np.dtype) -> None:
        self.shape = (len(on_w), on_w.shape[2], -1)
        self.on_w = on_w.mT.reshape(-1, on_w.shape[1]).astype(dtype)
        self.on_s = None if on_s is None else on_s.mT.astype(dtype, order="C")

    def __call__(self, w: Array, s: Array | None = None) -> Array:
        values = (self.on_w @ w).reshape(self.shape)
        if self.on_s is not None:
            values += self.on_s @ s
        return values


class Partial:
    """For hypotheses of equal width: the fits on the other terms, and their residuals."""

    def __init__(
        self, regression: Regression, hypotheses: Sequence[Array], canonical: Array
    ) -> None:
        """`canonical` weights the response scores into the one whose fitted index makes S."""
        self.regression = regression
        self.tested = 1 + np.array(hypotheses)
        self.dtype = regression.nuisance.variables.dtype
        self.negligible = _NEGLIGIBLE[self.dtype]
        self._cache: list[tuple[slice, Array, Array]] = []
        removed, own = zip(*map(regression.nuisance.involves, hypotheses), strict=True)
        self.own_interacting = np.array(own)
        self.downdate = self._downdate(np.array(removed))
        self.index = self._fitted_index(canonical)
        is_other = (1 + regression.nuisance.smooth != self.tested[..., None]).all(axis=1)
        others = np.maximum(is_other.sum(axis=1, keepdims=True), 1)
        self.mean_of_others = (is_other / others).astype(self.dtype)

        w_s, s_s, s_scores = self._s_moments()
        self.s_on_w = self._on_others(w_s)
        schur_complement = s_s - (w_s + _RIDGE * self.s_on_w).mT @ self.s_on_w
        self.s_whitener = inverse_root(schur_complement, self.negligible)
        self.score_fit = self._fit(regression.moments[1], s_scores)
        self.term, self.testable = self._term_residual(w_s)

    def _fitted_index(self, canonical: Array) -> _Combination:
        """The canonical score's fit on the other terms, with mean 0 and variance 1."""
        gram, w_scores = self.regression.moments
        coefficients = self._on_others((w_scores @ canonical)[None, :, None])
        coefficients[:, 0] -= gram[0] @ coefficients
        variance = coefficients.mT @ gram @ coefficients
        sd = np.sqrt(variance + _LEAST_INDEX_VARIANCE)
        return _Combination(coefficients / sd, None, self.dtype)

    def _term_residual(self, w_s: Array) -> tuple[_Combination, Array]:
        """The tested columns' whitened residual on the others and S, and whether any is left."""
        count, width = self.tested.shape
        each = np.arange(count)[:, None]
        w_x = self.regression.moments[0][self.tested].mT
        s_x = w_s[each, self.tested].mT
        # The tested columns are rows of W, so this makes the coefficients those of fit - x.
        on_w, on_s = self._fit(w_x, s_x)
        on_w[each, self.tested, np.arange(width)] -= 1
        from_ridge = _RIDGE * (on_w.mT @ on_w - np.eye(width))
        covariance = -w_x.mT @ on_w - s_x.mT @ on_s - from_ridge
        whitener = inverse_root(covariance, self.negligible)
        residual = _Combination(-on_w @ whitener, -on_s @ whitener, self.dtype)
        return residual, np.count_nonzero(whitener, axis=(1, 2)) > 0

    def _downdate(self, removed: Array) -> Array:
        """Zero-padded orthonormal Q with R (I - Q Q') R' the inverse for the rows that stay."""
        most = removed.sum(axis=1).max()
        positions = np.argsort(~removed, axis=1, kind="stable")[:, :most]
        is_removed = np.take_along_axis(removed, positions, 1)[:, None]
        directions = self.regression.whitener[positions].mT * is_removed
        return np.linalg.qr(directions).Q * is_removed

    def _on_others(self, moments: Array) -> Array:
        """Least-squares coefficients on the rows of W that stay, from moments with all of W."""
        whitened = self.regression.whitener.T @ moments
        along_removed = self.downdate @ (self.downdate.mT @ whitened)
        return self.regression.whitener @ (whitened - along_removed)

    def _fit(self, with_w: Array, with_s: Array) -> tuple[Array, Array]:
        """Least-squares coefficients on W and on S, from moments with each."""
        on_s = self.s_whitener @ self.s_whitener @ (with_s - self.s_on_w.mT @ with_w)
        return self._on_others(with_w) - self.s_on_w @ on_s, on_s

    def _s(self, w: Array) -> Array:
        """S for these rows of W.

        Where the predictors share a scale, as multivariate t ones do, the spread of a term and
        the response both follow it. The mean square of the other numeric columns estimates it.
        """
        index = self.index(w)[:, 0]
        count = int(np.clip(self.regression.n**_INDEX_POLYNOMIAL_RATE, *_INDEX_POLYNOMIALS))
        s = np.empty((count + _DISTANCE_DEGREE, *index.shape), self.dtype)
        polynomials(index, s[:count])
        mean_square = self.mean_of_others @ w[1 + self.regression.nuisance.smooth] ** 2
        distance = (mean_square - 1) / (mean_square + 1)
        for degree in range(1, _DISTANCE_DEGREE + 1):
            s[count + degree - 1] = distance**degree
        return s.transpose(1, 0, 2)

    def _blocks(self, stage: int) -> Iterator[tuple[slice, Array, Array]]:
        """Each block of rows with its W and S. A lone block is kept for the next pass."""
        if self._cache:
            yield from self._cache
            return
        parts = self.regression.parts
        for rows in track(parts, f"Robust test, {stage} of 4"):
            w = self.regression.nuisance(rows)
            s = self._s(w)
            if len(parts) == 1:
                self._cache.append((rows, w, s))
            yield rows, w, s

    def _s_moments(self) -> tuple[Array, Array, Array]:
        """W S', S S' and S scores', over n."""
        regression = self.regression
        s_w: Array = np.zeros(())
        s_s: Array = np.zeros(())
        s_scores: Array = np.zeros(())
        for rows, w, s in self._blocks(2):
            weighted = regression.weigh(s, rows)
            # One matrix product serves every polynomial of every hypothesis.
            stacked = weighted.transpose(1, 0, 2).reshape(-1, s.shape[2])
            s_w = s_w + stacked @ w.T
            s_s = s_s + cross(weighted, s)
            s_scores = s_scores + stacked @ regression.scores[:, rows].T
        count, polynomial_count, _ = s_s.shape
        w_s = s_w.reshape(polynomial_count, count, -1).transpose(1, 2, 0)
        s_scores = s_scores.reshape(polynomial_count, count, -1).transpose(1, 0, 2)
        return w_s / regression.n, s_s / regression.n, s_scores / regression.n

    def _inflation(self, w: Array, s: Array) -> Array:
        """1 / (1 - leverage), as (hypotheses, 1, rows); its mean where W is small beside n."""
        n = self.regression.n
        size = len(w)
        if n > EVEN_LEVERAGE_ROWS * size:
            return np.full((len(s), 1, 1), n / (n - size), self.dtype)
        s_whitened = self.s_whitener @ (s - _Combination(self.s_on_w, None, self.dtype)(w))
        w_whitened = self.regression.whitener.T @ w
        leverage = (w_whitened**2).sum(axis=0) + (s_whitened**2).sum(axis=1)
        removed = _Combination(self.downdate, None, w_whitened.dtype)(w_whitened)
        leverage -= (removed**2).sum(axis=1)
        leverage = np.minimum(leverage[:, None] / n, MOST_LEVERAGE)
        return (1 / (1 - leverage)).astype(self.dtype)

    def _bounded(self, w: Array, s: Array) -> tuple[Array, Array]:
        """The test features, and the HC2 factors 1 / (1 - h).

        The features are the term's standardised residual r, Huberised to a norm of at most
        c = sqrt(k) + 1.5, and min(|r|² / (1 - h), c²).
        """
        r = self.term(w, s)
        inflation = self._inflation(w, s)
        square = (r * r).sum(axis=1, keepdims=True)
        radius = r.shape[1] ** 0.5 + _HUBER_MARGIN
        r *= radius / np.sqrt(np.maximum(square, radius**2))
        bounded_square = np.minimum(square * inflation, radius**2)
        return np.concatenate([r, bounded_square], axis=1), inflation

    def residuals(self) -> Iterator[tuple[slice, Array, Array, Array]]:
        """For each block: the residuals of `_bounded` and of the scores, and the inflation."""
        regression = self.regression
        with_w: Array = np.zeros(())
        with_s = np.zeros(())
        for rows, w, s in self._blocks(3):
            bounded, inflation = self._bounded(w, s)
            weighted = regression.weigh(bounded, rows)
            with_w = with_w + weighted.reshape(-1, w.shape[1]) @ w.T
            with_s = with_s + cross(s, weighted)
        k = bounded.shape[1]
        with_w = with_w.reshape(len(with_s), k, -1).mT
        features_on_w, features_on_s = self._fit(with_w / regression.n, with_s / regression.n)
        scores_on_w, scores_on_s = self.score_fit
        on_w = np.concatenate([features_on_w, scores_on_w], axis=2)
        on_s = np.concatenate([features_on_s, scores_on_s], axis=2)
        fitted = _Combination(on_w, on_s, self.dtype)
        for rows, w, s in self._blocks(4):
            if not self._cache:
                bounded, inflation = self._bounded(w, s)
            both = fitted(w, s)
            feature_residuals = bounded - both[:, :k]
            score_residuals = regression.scores[:, rows] - both[:, k:]
            yield rows, feature_residuals, score_residuals, inflation
