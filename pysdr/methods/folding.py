"""Dimension folding (Li, Kim and Altman 2010): bases a and b such that y depends on a'Xb alone.

With its free coefficients profiled out, their least-squares criterion leaves the trace of the
flattened method's kernel within the span of the entries of a'Xb. We maximise that trace.
Entries are flattened row by row, so those of a'Xb have the coefficients kron(a, b).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.optimize import minimize

from ..numerics.arrays import Array
from ..numerics.linalg import ALIASED, inverse_root, leading, orthonormal, with_orthonormal
from ..progress import track
from ..sample.moments import Moments, Standard

# Our choices. Every start climbs to a loose tolerance, and only the best is finished.
_RANDOM_STARTS = 10
_TRIAL_TOLERANCE = 3e-3
_TOLERANCE = 1e-8
_MOST_STEPS = 1_000
# Whitening the rows and the columns in turn only conditions the search, so a few rounds do.
_WHITENING_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Folding:
    """`left` is (rows, d1) and `right` is (columns, d2). `trace` is the criterion's value."""

    left: Array
    right: Array
    trace: float = 0.0
    converged: bool = True

    @property
    def basis(self) -> Array:
        """(rows * columns, d1 * d2): the coefficients of the entries of a'Xb."""
        return (self.left[:, None, :, None] * self.right[:, None]).reshape(
            len(self.left) * len(self.right), -1
        )


@dataclass(frozen=True, eq=False)
class Criterion:
    """tr((G' covariance G)^-1 G' kernel G), for G = kron(a, b).

    Both arrays are (rows, columns, rows, columns), and in coordinates that `whiteners` undoes.
    """

    covariance: Array
    kernel: Array
    whiteners: Folding

    @classmethod
    def of(
        cls,
        moments: Moments,
        kernel: Callable[[Standard], Array],
        varying: Array,
        spanning: Array,
        ridge: float = 0.0,
    ) -> Criterion:
        """From the slice moments of every entry, and two masks (rows, columns) of the entries.

        Only the `varying` ones enter a'Xb. The `spanning` ones determine them, and can be whitened.
        """
        used = varying.ravel()
        covariance = moments.standardise().covariance * np.outer(used, used)
        penalty = ridge * np.diag(covariance)
        covariance += np.diag(penalty)
        kept = np.flatnonzero(spanning)
        standard = moments.select(kept).standardise(penalty=penalty[kept])
        to_z = standard.whitening.T @ covariance[kept]
        on_entries = to_z.T @ kernel(standard) @ to_z
        whiteners = _side_whiteners(covariance.reshape(varying.shape * 2))
        both = whiteners.basis
        whitened = [
            (both.T @ one @ both).reshape(varying.shape * 2) for one in (covariance, on_entries)
        ]
        return cls(whitened[0], whitened[1], whiteners)

    def maximum(self, d: tuple[int, int], seed: int) -> Folding:
        """The best of several starts, with the leading direction first on each side."""
        rng = np.random.default_rng(seed)
        lefts, rights = (
            orthonormal(rng.standard_normal((_RANDOM_STARTS, size, count)))
            for size, count in zip(self.kernel.shape[:2], d, strict=True)
        )
        starts = [self._start(d), *map(Folding, lefts, rights, strict=True)]
        maxima = [self._climb(start, _TRIAL_TOLERANCE) for start in track(starts, "Folding")]
        best = max(maxima, key=lambda maximum: maximum.trace)
        return self._unwhitened(self._ordered(self._climb(best, _TOLERANCE)))

    def rough_maximum(self, d: tuple[int, int]) -> Folding:
        return self._unwhitened(self._ordered(self._climb(self._start(d), _TRIAL_TOLERANCE)))

    def _start(self, d: tuple[int, int]) -> Folding:
        """The leading singular vectors of the flattened method's leading directions."""
        rows, columns = self.kernel.shape[:2]
        values, vectors = leading(self.kernel.reshape(rows * columns, -1))
        count = d[0] * d[1]
        matrices = (vectors[:, :count] * values[:count]).T.reshape(count, rows, columns)
        left = leading((matrices @ matrices.mT).sum(axis=0))[1]
        right = leading((matrices.mT @ matrices).sum(axis=0))[1]
        return Folding(left[:, : d[0]], right[:, : d[1]])

    def _ordered(self, found: Folding) -> Folding:
        basis = found.basis
        reduced = basis.T @ self.kernel.reshape(len(basis), -1) @ basis
        reduced = reduced.reshape((found.left.shape[1], found.right.shape[1]) * 2)
        left = found.left @ leading(np.einsum("ijkj->ik", reduced))[1]
        right = found.right @ leading(np.einsum("ijil->jl", reduced))[1]
        return replace(found, left=left, right=right)

    def _unwhitened(self, found: Folding) -> Folding:
        left = self.whiteners.left @ found.left
        right = self.whiteners.right @ found.right
        return replace(found, left=left, right=right)

    def _trace(self, at: Folding) -> tuple[float, Array, Array]:
        """The criterion, and its gradients in a and in b."""
        basis = at.basis
        by_covariance = self.covariance.reshape(len(basis), -1) @ basis
        by_kernel = self.kernel.reshape(len(basis), -1) @ basis
        # The slight ridge is for a reduced predictor that does not vary.
        inverse = np.linalg.inv(basis.T @ (by_covariance + ALIASED * basis))
        ratio = inverse @ basis.T @ by_kernel
        slope = 2 * (by_kernel - by_covariance @ ratio) @ inverse
        slope = slope.reshape(len(at.left), len(at.right), at.left.shape[1], -1)
        in_left = np.einsum("ijkl,jl->ik", slope, at.right)
        in_right = np.einsum("ijkl,ik->jl", slope, at.left)
        return ratio.trace(), in_left, in_right

    def _climb(self, start: Folding, tolerance: float) -> Folding:
        """L-BFGS on the logarithm, so that one tolerance suits strong and weak signals."""

        def unpack(parameters: Array) -> Folding:
            left = parameters[: start.left.size].reshape(start.left.shape)
            right = parameters[start.left.size :].reshape(start.right.shape)
            return Folding(left, right)

        def loss(parameters: Array) -> tuple[float, Array]:
            # Columns that drift together would leave the slight ridge no effect.
            at = unpack(parameters)
            left, through_left = with_orthonormal(at.left)
            right, through_right = with_orthonormal(at.right)
            trace, in_left, in_right = self._trace(Folding(left, right))
            gradient = np.append(through_left(in_left), through_right(in_right))
            return -np.log(trace + ALIASED), -gradient / (trace + ALIASED)

        options = {"gtol": tolerance, "ftol": 0, "maxiter": _MOST_STEPS}
        parameters = np.append(start.left, start.right)
        found = minimize(loss, parameters, jac=True, method="L-BFGS-B", options=options)
        last = unpack(found.x)
        maximum = Folding(orthonormal(last.left), orthonormal(last.right))
        return replace(maximum, trace=self._trace(maximum)[0], converged=found.nit < _MOST_STEPS)


def _side_whiteners(covariance: Array) -> Folding:
    """Square matrices such that left' X right has uncorrelated rows, and uncorrelated columns."""
    # Starting from each column's geometric mean variance makes the result free of units.
    variances = np.ma.masked_less_equal(np.einsum("ijij->ij", covariance), 0)
    right = np.diag(np.exp(-np.ma.log(variances).mean(axis=0) / 2).filled(0))
    for _ in range(_WHITENING_ROUNDS):
        left = _whitener(np.einsum("ijkl,jl->ik", covariance, right @ right.T) / len(right))
        right = _whitener(np.einsum("ijkl,ik->jl", covariance, left @ left.T) / len(left))
    return Folding(left, right)


def _whitener(covariance: Array) -> Array:
    """A whitener that does not depend on units, and is zero for what does not vary."""
    variances = np.diag(covariance)
    sd = np.sqrt(np.where(variances > 0, variances, np.inf))
    return inverse_root(covariance / np.outer(sd, sd), ALIASED) / sd[:, None]
