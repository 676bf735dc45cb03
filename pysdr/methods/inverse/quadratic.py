"""Principal Hessian directions from a quadratic fit (Li 1992)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import SDRError
from ...numerics.arrays import BLOCK_VALUES, Array, blocks
from ...numerics.chisquare import two_moment_tail
from ...numerics.linalg import ALIASED, LEAST_RESIDUAL_SHARE, leading, whitener
from ...sample.moments import outer
from ...sample.needs import Needs
from ...sample.sample import Sample, Source
from ...sample.scores import mean_scores
from ..protocols import Columns, Deleted, Estimate, MethodInfo, Spectrum, limit
from ..residual_permutation import Statistic
from .kernel import DEFAULT_MAX_D, KernelMethod
from .phd import EXACT_FIT, hessian_statistic, require_residuals, whitened

# So many columns make 1,830 squares and products, whose Gram matrix takes a second to invert.
_MOST_COLUMNS = 60
# For speed alone: adding up the Gram matrices of smaller blocks would cost more than forming them.
_LEAST_BLOCK_ROWS = 2_000


def _pairs(p: int) -> tuple[Array, Array, Array]:
    """The upper triangle, and the factors that make its length a symmetric matrix's norm."""
    a, b = np.triu_indices(p)
    return a, b, np.where(a == b, 1, np.sqrt(2))


def _symmetric(coefficients: Array, p: int) -> Array:
    """H (..., p, p), where z'Hz has these coefficients on the scaled products."""
    a, b, factors = _pairs(p)
    matrix = np.empty((*coefficients.shape[:-1], p, p))
    matrix[..., a, b] = matrix[..., b, a] = coefficients / factors
    return matrix


@dataclass(frozen=True, eq=False)
class Quadratic:
    """y = a + b'z + z'Hz by least squares, where `z` is whitened with `weights` of mean 1.

    Where products are aliased, as a dummy's square is, H is the least in norm that fits.
    """

    z: Array
    y: Array
    weights: Array

    def _blocks(self) -> list[slice]:
        n, p = self.z.shape
        return blocks(n, max(BLOCK_VALUES // (1 + p) ** 2, _LEAST_BLOCK_ROWS))

    def _terms(self, some: slice) -> Array:
        """(terms, rows): 1, z and the scaled products."""
        z = np.ascontiguousarray(self.z[some].T)
        a, b, factors = _pairs(len(z))
        return np.vstack([np.ones(z.shape[1]), z, z[a] * z[b] * factors[:, None]])

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        """The mean products of the terms with one another, and with y."""
        gram: Array = np.zeros(())
        with_y: Array = np.zeros(())
        for some in self._blocks():
            root_weights = np.sqrt(self.weights[some])
            terms = self._terms(some) * root_weights
            gram = gram + terms @ terms.T
            with_y = with_y + terms @ (root_weights * self.y[some])
        return gram / len(self.y), with_y / len(self.y)

    @cached_property
    def _whitening(self) -> Array:
        """(terms, rank): it makes the terms orthonormal, the linear ones first."""
        gram = self._sums[0]
        k = 1 + self.z.shape[1]
        on_linear = gram[:k, k:]
        values, vectors = np.linalg.eigh(gram[k:, k:] - on_linear.T @ on_linear)
        kept = values > ALIASED * np.diag(gram).max()
        whitening = vectors[:, kept] / np.sqrt(values[kept])
        return np.block(
            [[np.eye(k), -on_linear @ whitening], [np.zeros((len(whitening), k)), whitening]]
        )

    @cached_property
    def coefficients(self) -> Array:
        return self._whitening @ (self._sums[1] @ self._whitening)

    @property
    def slope(self) -> Array:
        return self.coefficients[1 : 1 + self.z.shape[1]]

    @property
    def kernel(self) -> Array:
        p = self.z.shape[1]
        return _symmetric(self.coefficients[1 + p :], p)

    @cached_property
    def residuals(self) -> Array:
        second_order = np.vecdot(self.z @ self.kernel, self.z)
        return self.y - self.coefficients[0] - self.z @ self.slope - second_order

    @property
    def variance(self) -> float:
        """Of the residuals; no less than rounding leaves of an exactly quadratic response."""
        squares = self.weights @ (self.residuals**2 + EXACT_FIT * self.y**2)
        return float(squares / max(len(self.y) - self._whitening.shape[1], 1))

    def deletions(self, some: slice) -> tuple[Array, Array]:
        """The exact change in H's coefficients on deleting each row, and 1 - its leverage."""
        orthonormal = self._terms(some).T @ self._whitening
        shares = self.weights[some] / len(self.y)
        left = np.maximum(1 - shares * np.vecdot(orthonormal, orthonormal), LEAST_RESIDUAL_SHARE)
        scores = shares * self.residuals[some] / left
        return -scores[:, None] * orthonormal @ self._whitening[1 + self.z.shape[1] :].T, left

    def covariance(self) -> Array:
        """Of H's coefficients: the sandwich HC2 (MacKinnon and White 1985)."""
        total: Array = np.zeros(())
        for some in self._blocks():
            changes, left = self.deletions(some)
            changes *= np.sqrt(left)[:, None]
            total = total + changes.T @ changes
        return total

    def deleted_bases(self, d: int) -> Array:
        """(n, p, d) for z. Each deletion also whitens the other rows afresh."""
        n, p = self.z.shape
        bases = np.empty((n, p, d))
        for some in self._blocks():
            kernels = self.kernel + _symmetric(self.deletions(some)[0], p)
            lost = self.weights[some] / (n - self.weights[some]) * (1 - LEAST_RESIDUAL_SHARE)
            whitening = whitener(np.eye(p) - lost[:, None, None] * outer(self.z[some]))
            inverse = np.linalg.inv(whitening)
            bases[some] = whitening @ leading(inverse @ kernels @ inverse.mT)[1][..., :d]
        return bases


def _quadratic(rows: Sample, z: Array) -> Quadratic:
    centred = rows.y[:, 0] - np.average(rows.y[:, 0], weights=rows.weights)
    return Quadratic(z, centred, rows.relative_weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class QuadraticEstimate(Estimate):
    quadratic: Quadratic
    whitening: Array

    def leave_one_out(self) -> Deleted:
        return Deleted(self.whitening @ self.quadratic.deleted_bases(self.d))


@dataclass(frozen=True)
class PHDQ(KernelMethod):
    """The kernel is H, half the Hessian of the fitted quadratic."""

    info = MethodInfo(
        "phdq",
        "principal Hessian directions, from a quadratic fit",
        Needs.CLUSTERS | Needs.SAMPLING_WEIGHTS,
        DEFAULT_MAX_D,
    )

    def targets(self, rows: Sample, z: Array) -> Array:
        return mean_scores(rows, z)

    def prepare(self, source: Source) -> Source:
        limit(self, source.p, _MOST_COLUMNS, "predictor columns", "Use method='phd'.")
        return source

    def fit(self, source: Source, d: int, seed: int) -> QuadraticEstimate:
        terms = (source.p + 1) * (source.p + 2) // 2
        if source.n <= terms:
            raise SDRError(
                f"method='phdq' fits {terms:,} coefficients here, so {source.n:,} rows are too "
                "few. Use fewer predictors, or method='phd'."
            )
        rows = source.rows
        quadratic = _quadratic(rows, rows.z)
        values, vectors = leading(quadratic.kernel)
        curvature = values @ values + quadratic.weights @ quadratic.residuals**2 / len(rows)
        require_residuals(self, curvature, float(quadratic.slope @ quadratic.slope))
        whitening = rows.standard.whitening
        return QuadraticEstimate(
            basis=whitening @ vectors[:, :d],
            eigenvalues=values,
            quadratic=quadratic,
            whitening=whitening,
        )

    def scaled(self, source: Source, eigenvalues: Array) -> Array:
        """H estimates half of E(r z z'), the kernel of `phd`, if the predictors are normal."""
        return (2 * eigenvalues) ** 2 / self.fit(source, 0, 0).quadratic.variance

    def spectrum(self, source: Source) -> Spectrum:
        values = leading(self.fit(source, 0, 0).quadratic.kernel)[0]
        return Spectrum(self.scaled(source, values), df=(source.p + 1) / 2, scale=2)

    def kernels(self, rows: Sample, x: Array, drawn: Array) -> Array:
        """The linear term is taken out first, or moving its direction would turn it to noise."""
        r = _without_linear_term(rows)
        responses = np.broadcast_to(r[drawn], x.shape[:2])
        return np.array(
            [
                Quadratic(z, y, rows.counts).kernel
                for z, y in zip(whitened(x), responses, strict=True)
            ]
        )

    def term_statistic(self, rows: Sample, others: Array) -> Statistic:
        """The score form of the kernel's statistic, which needs no refit: that of `phd`, on the
        residuals from a quadratic in the `others`."""
        r = _quadratic(rows, others).residuals
        return hessian_statistic(r - rows.z @ (r @ rows.z) / len(r), others)

    @property
    def dimension_notes(self) -> tuple[str, ...]:
        return ("pvalue uses the sandwich covariance of the quadratic's coefficients.",)

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        """The squared norm of H along its trailing eigenvectors is a weighted chi-squared."""
        rows = source.rows
        values, vectors = leading(self.fit(source, 0, 0).quadratic.kernel)
        rotated = _quadratic(rows, rows.z @ vectors)
        covariance = rotated.covariance()
        first_of_pair = _pairs(source.p)[0]
        sums = np.array([values[m:] @ values[m:] for m in nulls])
        pvalues = []
        for m, total in zip(nulls, sums, strict=True):
            block = covariance[np.ix_(first_of_pair >= m, first_of_pair >= m)]
            pvalues.append(two_moment_tail(total, np.trace(block), (block**2).sum()))
        return {"statistic": 2 * source.n * sums / rotated.variance, "pvalue": pvalues}


def _without_linear_term(rows: Sample) -> Array:
    quadratic = _quadratic(rows, rows.z)
    return quadratic.y - rows.z @ quadratic.slope
