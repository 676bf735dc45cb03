"""Principal fitted components (Cook and Forzani 2008), with an unstructured covariance.

The model is x | y ~ N(mu + Gamma beta f(y), Delta). Its likelihood depends on the data through
the canonical correlations of x with the r functions f(y), and so do both of its tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legder, legval, legvander
from scipy.special import chdtrc

from ... import checks
from ...errors import SDRError, Unavailable
from ...numerics.arrays import Array
from ...numerics.linalg import ALIASED, independent, inverse_gaps, leading, whitener
from ...sample.needs import Needs
from ...sample.sample import Sample, Source
from ...sample.scores import mid_ranks
from ..fitting import nested_path
from ..protocols import (
    QUICK_REFIT_ROWS,
    VARIANTS,
    Columns,
    Deleted,
    Estimate,
    Method,
    MethodInfo,
    Spectrum,
)
from .kernel import DEFAULT_MAX_D

# A cubic follows a slope, a curve and a skew. Past the limit, polynomials follow single rows.
_DEFAULT_DEGREE = 3
_MOST_DEGREE = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class PFCEstimate(Estimate):
    method: PFC
    source: Source

    def leave_one_out(self) -> Deleted:
        """To first order. The kernel is Var(z) less the variance of the residuals e of z on f."""
        rows = self.source.rows
        shares = rows.counts / rows.total_weight
        f = self.method.functions(rows)
        cross = rows.z.T @ (shares[:, None] * f)
        values, vectors = leading(cross @ cross.T)
        z = rows.z @ vectors
        residuals = z - f @ cross.T @ vectors
        ranked = self.method.rank_slopes(rows, z)
        axes = rows.standard.whitening @ vectors
        bases = np.empty((len(rows), rows.p, self.d), order="F")
        for j in range(self.d):
            # The influence of each row on (K - lambda_j I) v_j.
            change = (1 - values[j]) * z[:, j, None] * z - residuals[:, j, None] * residuals
            for y, slopes in ranked:
                # A row also raises the rank of every row above it, and so moves their fits.
                moved = slopes[:, j, None] * residuals + residuals[:, j, None] * slopes
                change += 2 * _sums_above(y, shares[:, None] * moved)
            turns = change[:, self.d :] * inverse_gaps(values, self.d)[j]
            bases[..., j] = axes[:, j] - shares[:, None] * turns @ axes[:, self.d :].T
        # Polynomials in y itself give its extreme rows too much leverage for a first order.
        return Deleted(bases, approximate=self.method.variant == "published")


def _sums_above(y: Array, values: Array) -> Array:
    """For each row, the sum of `values` over the rows of greater y, and half that over its ties."""
    order = np.argsort(y)
    below = np.vstack([np.zeros(values.shape[1]), np.cumsum(values[order], axis=0)])
    first, last = (np.searchsorted(y[order], y, side) for side in ("left", "right"))
    return below[-1] - (below[first] + below[last]) / 2


@dataclass(frozen=True)
class PFC(Method):
    """f holds polynomials of each numeric response, up to `degree`, and marks each class.

    By default the polynomials are in the rank of y, and the tests have Bartlett's correction.
    With variant="published" they are in y itself, and the tests have none.
    """

    degree: int | None = None
    variant: str = "default"

    info = MethodInfo(
        "pfc",
        "principal fitted components",
        Needs.RESPONSES | Needs.CLASSES | Needs.CLUSTERS | Needs.SAMPLING_WEIGHTS,
        DEFAULT_MAX_D,
        refitted_rows=QUICK_REFIT_ROWS,
    )

    def __post_init__(self) -> None:
        checks.choice("variant", self.variant, VARIANTS)
        if self.degree is not None:
            checks.integer("degree", self.degree, 1, _MOST_DEGREE)

    def prepare(self, source: Source) -> Source:
        if self.degree is not None and all(source.classes):
            raise SDRError(
                f"degree={self.degree} does not apply: a categorical response has one function "
                "for each class. Leave it out, or convert the response to numbers."
            )
        return source

    def _terms(self, sample: Sample) -> list[Array]:
        """For each response, its functions (rows, r) as they come."""
        checks.room(len(sample) * sum(sample.classes), "Coding the classes", "Merge the rare ones.")
        parts = []
        for y, classes in zip(sample.y.T, sample.classes, strict=True):
            if classes:
                parts.append(np.equal.outer(y, np.unique(y)[1:]))
                continue
            if self.variant == "published":
                position = 2 * (y - y.min()) / np.ptp(y) - 1
            else:
                position = mid_ranks(y, sample.counts)
            parts.append(legvander(position, self.degree or _DEFAULT_DEGREE)[:, 1:])
        return parts

    def functions(self, sample: Sample) -> Array:
        """(rows, r): f(y), centred and whitened, without those that ties make redundant."""
        return np.matmul(*_centred_and_whitener(self._terms(sample), sample))

    def rank_slopes(self, sample: Sample, z: Array) -> list[tuple[Array, Array]]:
        """Each response that is ranked, and the (rows, p) slopes of the fit of `z` in its rank."""
        terms = self._terms(sample)
        centred, whitening = _centred_and_whitener(terms, sample)
        coefficients = (
            whitening @ whitening.T @ (centred.T * sample.counts) @ z / sample.total_weight
        )
        each = np.split(coefficients, np.cumsum([one.shape[1] for one in terms])[:-1])
        return [
            (y, legval(own[:, 0], legder(np.pad(polynomial, [(1, 0), (0, 0)]))).T)
            for y, classes, own, polynomial in zip(
                sample.y.T, sample.classes, terms, each, strict=True
            )
            if not classes and self.variant != "published"
        ]

    def _cross_covariance(self, source: Source) -> Array:
        """(p, r): Cov(x, f)."""
        sample = source.resident
        weighted = self.functions(sample).T * (sample.counts / sample.total_weight)
        columns = zip(sample.columns, sample.moments.mean, strict=True)
        return np.array([weighted @ (column - mean) for column, mean in columns])

    def max_d(self, source: Source) -> int:
        return min(source.p, self.functions(source.resident).shape[1])

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        whitening = source.standard.whitening
        cross = self._cross_covariance(source)
        vectors, correlations, _ = np.linalg.svd(whitening.T @ cross, full_matrices=False)
        argument = "response" if self.variant == "published" else "response's rank"
        kind = "class contrasts" if all(source.classes) else f"polynomials in the {argument}"
        return PFCEstimate(
            basis=whitening @ vectors[:, :d],
            eigenvalues=np.pad(correlations**2, (0, source.p - len(correlations))),
            facts={"Fitted on": f"{kind} (r = {cross.shape[1]})"},
            method=self,
            source=source,
        )

    def path(self, source: Source, most: int, seed: int) -> list[Array]:
        return nested_path(self, source, most, seed)

    def spectrum(self, source: Source) -> Spectrum:
        cross = source.standard.whitening.T @ self._cross_covariance(source)
        values = np.maximum(np.linalg.eigvalsh(cross @ cross.T)[::-1], 0)
        return Spectrum(values, df=cross.shape[1], scale=1)

    @property
    def dimension_notes(self) -> tuple[str, ...]:
        return ("These likelihood-ratio tests assume that x given y is normal, with one spread.",)

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        """d = m against the largest d, on (p - m)(r - m) degrees of freedom."""
        cross = self._tested_covariance(source)
        p, r = cross.shape
        gains = _gains(source.standard.covariance, cross)
        n = self._multiplier(source.n, given=0, tested=p, r=r)
        statistic = np.array([n * gains[m:].sum() for m in nulls])
        df = np.array([(p - m) * (r - m) for m in nulls])
        return {"statistic": statistic, "df": df, "pvalue": chdtrc(df, statistic)}

    def coordinate_test(
        self, source: Source, hypotheses: Sequence[Array], d: int | None
    ) -> Columns:
        """Each tested column frees d parameters, or r if the rank is left open."""
        cross = self._tested_covariance(source)
        p, r = cross.shape
        covariance = source.standard.covariance
        full = _gains(covariance, cross)[:d].sum()
        statistic = []
        for tested in hypotheses:
            others = np.setdiff1d(np.arange(p), tested)
            reduced = _gains(covariance[np.ix_(others, others)], cross[others])[:d].sum()
            n = self._multiplier(source.n, len(others), len(tested), r)
            statistic.append(n * max(full - reduced, 0))
        df = np.array([len(tested) * (d or r) for tested in hypotheses])
        return {"statistic": statistic, "df": df, "pvalue": chdtrc(df, statistic)}

    def _tested_covariance(self, source: Source) -> Array:
        """Cov(x, f), unless the likelihood is unbounded."""
        cross = self._cross_covariance(source)
        largest = np.linalg.norm(source.standard.whitening.T @ cross, 2)
        if 1 - largest**2 < ALIASED:
            raise Unavailable(
                "The predictors fit a function of the response exactly, so there is no likelihood "
                "ratio. Use fewer predictors or a lower degree=, or the default test."
            )
        return cross

    def _multiplier(self, n: int, given: int, tested: int, r: int) -> float:
        """What stands for n in a likelihood ratio: Bartlett's factor, as for Wilks's lambda."""
        return n if self.variant == "published" else n - 1 - given - (tested + r + 1) / 2


def _centred_and_whitener(terms: list[Array], sample: Sample) -> tuple[Array, Array]:
    """The columns of `terms` less their means, and a whitener that leaves out redundant ones."""
    f = np.hstack(terms, dtype=float)
    f -= sample.counts @ f / sample.total_weight
    covariance = (f.T * sample.counts) @ f / sample.total_weight
    kept = np.flatnonzero(np.diag(covariance) > ALIASED**2)
    kept = kept[independent(covariance[np.ix_(kept, kept)])]
    whitening = np.zeros((len(covariance), len(kept)))
    whitening[kept] = whitener(covariance[np.ix_(kept, kept)])
    return f, whitening


def _gains(covariance: Array, cross: Array) -> Array:
    """What each direction adds to twice the mean log-likelihood: -log(1 - correlation²)."""
    correlations = np.linalg.svd(whitener(covariance).T @ cross, compute_uv=False)
    return -np.log1p(-(correlations**2))
