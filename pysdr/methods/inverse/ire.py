"""The inverse regression estimator (Cook and Ni 2005); with groups, Wen and Cook (2007)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ...numerics.arrays import BLOCK_VALUES, Array
from ...numerics.linalg import complement
from ...sample.needs import Needs
from ...sample.sample import Source
from ..protocols import Columns, Deleted, Estimate, MethodInfo, limit
from .coordinate_tests import residual_basis
from .discrepancy import Discrepancy, Groups
from .slices import SLICEABLE, SlicingMethod, contrasts, slice_facts

# The covariance of this many slice means takes 32 MB, and seconds to invert.
_MOST_MOMENTS = 2_000
# Our default number of slices: 5p rows in each, but from 3 to 8 slices, and never under 2p rows.
_WANTED_ROWS_PER_COLUMN = 5
_LEAST_ROWS_PER_COLUMN = 2
_DEFAULT_SLICES = (3, 8)
# Our choice: up to this many rows, influence is found by refitting, in about a second.
_REFITTED_ROWS = 400


@dataclass(frozen=True, eq=False, kw_only=True)
class IREEstimate(Estimate):
    source: Source

    def leave_one_out(self) -> Deleted:
        """One Gauss-Newton step, with the changes in zeta and gamma."""
        source = self.source
        p, d = self.basis.shape
        groups = Groups.of(source)
        discrepancy = groups.weighted_for(d)
        _, b, c, _ = discrepancy.minimise(d)
        k = c.shape[1]
        others = complement(b)
        jacobian = np.hstack([np.kron(others, c.T), np.kron(b, np.eye(k))])
        weight = discrepancy.weight.reshape(p * k, -1)
        solver = np.linalg.solve(jacobian.T @ weight @ jacobian, jacobian.T @ weight)[: (p - d) * d]
        misfit = weight @ (discrepancy.zeta - b @ c).ravel()
        bases = np.tile(b, (source.n, 1, 1))
        for group in groups.groups:
            moves = []
            for part in group.source.rows.chunks(BLOCK_VALUES // k):
                own = group.contributions(part, b, k)
                from_gamma = (own @ misfit)[:, None] * own
                from_zeta = group.contributions(part, None, k)
                shares = part.counts / (source.total_weight - part.counts)
                steps = shares[:, None] * (from_gamma - from_zeta) @ solver.T
                moves.append(others @ steps.reshape(len(own), p - d, d))
            bases[group.members] += np.concatenate(moves)
        return Deleted(source.standard.whitening @ bases, approximate=True)


@dataclass(frozen=True)
class IRE(SlicingMethod):
    info = MethodInfo(
        "ire",
        "inverse regression estimator",
        SLICEABLE | Needs.SAMPLING_WEIGHTS | Needs.GROUPS,
        refitted_rows=_REFITTED_ROWS,
    )

    def default_slices(self, n: float, p: int) -> float:
        """The covariance of all the slice means has to be estimated."""
        wanted = np.clip(n / (_WANTED_ROWS_PER_COLUMN * p), *_DEFAULT_SLICES)
        return min(wanted, n / (_LEAST_ROWS_PER_COLUMN * p), 1 + _MOST_MOMENTS / p)

    def rows_to_slice(self, source: Source) -> float:
        """Every group needs a covariance of its own, so the smallest sets the slices."""
        return np.bincount(source.slice_groups, source.slice_sizes).min()

    def prepare(self, source: Source) -> Source:
        source = super().prepare(source)
        most = min(_MOST_MOMENTS, source.n - 2)
        remedy = "Use fewer slices or predictors, or method='sir'."
        limit(self, source.p * contrasts(source), most, "slice means here", remedy)
        return source

    def max_d(self, source: Source) -> int:
        return min(source.p, contrasts(source))

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        least = Groups.of(source).weighted_for(d).minimise(d)
        ordered = least.b @ np.linalg.svd(least.c).U if d else least.b
        facts = slice_facts(source, source.moments.counts)
        facts["Discrepancy"] = f"{source.n * least.value:.6g}"
        return IREEstimate(
            basis=source.standard.whitening @ ordered,
            converged=least.converged,
            facts=facts,
            source=source,
        )

    @property
    def dimension_notes(self) -> tuple[str, ...]:
        return (
            "pvalue allows for the error in the estimated weights. pvalue_uncorrected, the "
            "published one, rejects too often.",
        )

    def dimension_test(self, source: Source, nulls: Sequence[int]) -> Columns:
        groups = Groups.of(source)
        first = groups.discrepancy()
        published = np.empty(len(nulls))
        shrunk = np.empty(len(nulls))
        for i, m in enumerate(nulls):
            basis = first.minimise(m).b
            published[i] = groups.discrepancy(basis).minimise(m).value
            shrunk[i] = groups.discrepancy(basis, shrink=True).minimise(m).value
        p, k = first.zeta.shape
        df = [(p - m) * (k - m) for m in nulls]
        return {
            "statistic": source.n * published,
            "df": df,
            "pvalue": chdtrc(df, source.n * shrunk / (1 + shrunk)),
            "pvalue_uncorrected": chdtrc(df, source.n * published),
        }

    def coordinate_test(
        self, source: Source, hypotheses: Sequence[Array], d: int | None
    ) -> Columns:
        """The marginal test, or the conditional one given d."""
        discrepancy = Groups.of(source).discrepancy(shrink=True)
        k = discrepancy.zeta.shape[1]
        least = 0.0 if d is None else discrepancy.minimise(d).value
        statistic = []
        for columns in hypotheses:
            tested = residual_basis(source.standard, columns)[0]
            if d is None:
                pick = np.kron(tested, np.eye(k))
                own = Discrepancy(tested.T @ discrepancy.zeta, pick.T @ discrepancy.gamma @ pick)
                statistic.append(own.minimise(0).value)
            else:
                restricted = discrepancy.minimise(d, complement(tested)).value
                statistic.append(max(restricted - least, 0))
        df = [len(columns) * (d or k) for columns in hypotheses]
        # Estimated weights make the covariance too small. Given d they also make the fit noisier.
        shrink = (1 - discrepancy.zeta.size / source.n) ** (1 if d is None else 2)
        scaled = source.n * shrink * np.array(statistic)
        return {"statistic": scaled, "df": df, "pvalue": chdtrc(df, scaled)}
