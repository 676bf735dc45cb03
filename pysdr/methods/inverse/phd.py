"""Principal Hessian directions (Li 1992; Cook 1998)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import chdtrc

from ...errors import SDRError
from ...numerics.arrays import BLOCK_VALUES, Array, blocks
from ...numerics.chisquare import two_moment_tail
from ...numerics.linalg import LEAST_RESIDUAL_SHARE, inverse_gaps, inverse_root, leading
from ...sample.needs import Needs
from ...sample.sample import Sample, Source
from ...sample.scores import mean_scores
from ..least_squares import least_squares
from ..protocols import QUICK_REFIT_ROWS, Columns, Deleted, Estimate, Method, MethodInfo, Spectrum
from ..residual_permutation import Statistic
from .kernel import DEFAULT_MAX_D, KernelMethod

# Means over pairs of rows take a subsample of this many, which has half a million pairs.
PAIRED_ROWS = 1_000
# Rounding leaves at most this share of the variance in the residuals of an exact fit.
EXACT_FIT = 1e-20


@dataclass(frozen=True, eq=False)
class Residuals:
    """r: the response less its `mean`, and less its linear fit if `detrended`.

    `slope` is that of least squares on x - `centre`.
    """

    mean: float
    centre: Array
    slope: Array
    detrended: bool

    def of(self, rows: Sample) -> tuple[Array, Array]:
        """r, and the centred predictors."""
        x = rows.x - self.centre
        r = rows.y[:, 0] - self.mean
        return r - x @ self.slope if self.detrended else r, x


@dataclass(frozen=True, eq=False, kw_only=True)
class HessianEstimate(Estimate):
    """`values` and `axes` (p, p) are the kernel's eigenvalues and all its directions."""

    source: Source
    residuals: Residuals
    variance: float
    values: Array
    axes: Array

    def leave_one_out(self) -> Deleted:
        """To first order, with the row's own residual as it is once left out."""
        rows = self.source.rows
        n = len(rows)
        weights = rows.relative_weights
        r, x = self.residuals.of(rows)
        z = x @ self.axes
        slope = (weights * r) @ z / n
        if self.residuals.detrended:
            leverage = weights * (1 + np.vecdot(z, z)) / n
            r = r / np.maximum(1 - leverage, LEAST_RESIDUAL_SHARE)
        per_gap = inverse_gaps(self.values, self.d)
        bases = np.empty((n, rows.p, self.d))
        for j, eigenvalue in enumerate(self.values[: self.d]):
            third_moments = (z.T * (weights * z[:, j])) @ z / n
            for some in blocks(n, BLOCK_VALUES // rows.p):
                # The influence of each row on (M - lambda_j I) v_j, where M = E(r z z').
                z_j = z[some, j, None]
                from_kernel = r[some, None] * z_j * z[some]
                from_whitening = eigenvalue * z_j * z[some]
                from_centring = slope[j] * z[some] + z_j * slope
                change = from_kernel - from_whitening - from_centring
                if self.residuals.detrended:
                    change -= r[some, None] * z[some] @ third_moments
                step = weights[some, None] * change[:, self.d :] * per_gap[j] / (n - 1)
                bases[some, :, j] = self.axes[:, j] - step @ self.axes[:, self.d :].T
        return Deleted(bases)


@dataclass(frozen=True)
class Hessian(KernelMethod):
    """The kernel is E(r z z'), where r is the centred response or its linear residual."""

    on_residuals: ClassVar[bool]

    def targets(self, rows: Sample, z: Array) -> Array:
        return mean_scores(rows, z)

    def _residuals(self, source: Source) -> Residuals:
        mean, slope = least_squares(source)
        return Residuals(mean, source.moments.mean, slope, self.on_residuals)

    def fit(self, source: Source, d: int, seed: int) -> HessianEstimate:
        residuals = self._residuals(source)

        def sums(part: Sample) -> list[Array]:
            r, x = residuals.of(part)
            return [(x.T * (part.counts * r)) @ x, part.counts @ r**2]

        product, variance = (total / source.total_weight for total in source.total(sums))
        explained = residuals.slope @ source.standard.covariance @ residuals.slope
        require_residuals(self, float(variance), explained)
        whitening = source.standard.whitening
        values, vectors = leading(whitening.T @ product @ whitening)
        axes = whitening @ vectors
        return HessianEstimate(
            basis=axes[:, :d],
            eigenvalues=values,
            source=source,
            residuals=residuals,
            variance=float(variance),
            values=values,
            axes=axes,
        )

    def scaled(self, source: Source, eigenvalues: Array) -> Array:
        return eigenvalues**2 / self.fit(source, 0, 0).variance

    def spectrum(self, source: Source) -> Spectrum:
        fit = self.fit(source, 0, 0)
        return Spectrum(fit.values**2 / fit.variance, df=(source.p + 1) / 2, scale=2)

    def kernels(self, rows: Sample, x: Array, drawn: Array) -> Array:
        n = len(rows)
        z = whitened(x)
        r = self._residuals(rows).of(rows)[0][drawn, None]
        r = r - r.mean(axis=1, keepdims=True)
        if self.on_residuals:
            r = r - z @ (z.mT @ r / n)
        return z.mT @ (r * z) / n

    def term_statistic(self, rows: Sample, others: Array) -> Statistic:
        return hessian_statistic(self._residuals(rows).of(rows)[0], others)

    @property
    def dimension_notes(self) -> tuple[str, ...]:
        return (
            "pvalue is Cook's (1998) general test. pvalue_normal is Li's (1992), which also "
            "assumes normal predictors.",
        )

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        n = source.n
        fit = self.fit(source, 0, 0)
        sums = np.array([n * (fit.values[m:] ** 2).sum() for m in nulls])
        weight_sums = _weight_sums(fit, nulls)
        statistic = sums / (2 * fit.variance * n / (n - 1))
        df = np.array([(source.p - m) * (source.p - m + 1) // 2 for m in nulls])
        return {
            "statistic": statistic,
            "df": df,
            "pvalue": [two_moment_tail(x, *two) for x, two in zip(sums, weight_sums, strict=True)],
            "pvalue_normal": chdtrc(df, statistic),
        }


def require_residuals(method: Method, variance: float, explained: float) -> None:
    """Refuse a response whose `variance` about a line is only rounding error."""
    if variance <= EXACT_FIT * explained:
        raise SDRError(
            f"The response is exactly linear in the predictors, so {method.label} has no "
            "residuals to work on. Use method='ols'."
        )


def whitened(x: Array) -> Array:
    """Each (n, p) matrix of a stack, centred and whitened."""
    n = x.shape[1]
    centred = x - np.full((1, n), 1 / n) @ x
    return centred @ inverse_root(centred.mT @ centred / n)


def hessian_statistic(r: Array, others: Array) -> Statistic:
    """`KernelMethod.term_statistic` for M = E(r z z'), from only the rows of M that it needs."""
    n = len(r)
    r = r / (r.std() or 1)
    weighted_others = r[:, None] * others

    def statistic(u: Array) -> Array:
        with_others = (u.reshape(-1, n) @ weighted_others).reshape(len(u), -1)
        with_itself = np.vecdot((u * r)[:, :, None], u[:, None]).reshape(len(u), -1)
        return (np.vecdot(with_others, with_others) + np.vecdot(with_itself, with_itself)) / n

    return statistic


def _weight_sums(fit: HessianEstimate, nulls: Sequence[int]) -> list[tuple[float, float]]:
    """For each null: the sum of the chi-squared weights of Cook's test, and of their squares."""
    source = fit.source
    residuals = fit.residuals
    axes = fit.axes
    slope = np.zeros(source.p) if residuals.detrended else np.linalg.solve(axes, residuals.slope)

    def own_products(part: Sample) -> list[Array]:
        r, x = residuals.of(part)
        z = x @ axes
        return [part.counts @ _products(r, z[:, m:], slope[m:], pairs=False) for m in nulls]

    rows = source.subsample(PAIRED_ROWS)
    weights = rows.counts
    r, x = residuals.of(rows)
    z = x @ axes
    found = []
    for m, total in zip(nulls, source.total(own_products), strict=True):
        pairs = _products(r, z[:, m:], slope[m:], pairs=True)
        own = weights * np.diag(pairs)
        # tr C² / (tr C)², from the pairs of different rows. It is at least 1 / the rank of C.
        ratio = (weights @ pairs**2 @ weights - own @ own) / (own.sum() ** 2 - own @ own)
        k = source.p - m
        trace = float(total / source.n)
        found.append((trace, trace**2 * max(ratio, 2 / (k * k + k))))
    return found


def _products(r: Array, z: Array, c: Array, pairs: bool) -> Array:
    """Inner products of the rows' contributions r (z z' - I) - c z' - z c': all, or their own."""
    own = np.array([r, np.vecdot(z, z), z @ c])
    r1, square1, c1 = own[..., None] if pairs else own
    r2, square2, c2 = own
    inner = z @ z.T if pairs else square1
    quadratic = r1 * r2 * (inner**2 - square1 - square2 + z.shape[1])
    if not c.any():
        return quadratic
    mixed = r1 * (c1 * inner - c2) + r2 * (c2 * inner - c1)
    return quadratic + 2 * (c @ c * inner + c1 * c2 - mixed)


def _info(name: str, title: str) -> MethodInfo:
    accepts = Needs.CLUSTERS | Needs.SAMPLING_WEIGHTS
    return MethodInfo(name, title, accepts, DEFAULT_MAX_D, refitted_rows=QUICK_REFIT_ROWS)


@dataclass(frozen=True)
class PHD(Hessian):
    info = _info("phd", "principal Hessian directions, on residuals")
    on_residuals = True


@dataclass(frozen=True)
class PHDY(Hessian):
    info = _info("phdy", "principal Hessian directions, on the response")
    on_residuals = False
