"""Lasso-SIR (Lin, Zhao and Liu 2019): select predictors by regressing a pseudo-response on them."""

from dataclasses import dataclass, replace

import numpy as np

from ... import checks
from ...numerics.arrays import TIE_DECIMALS, Array
from ...numerics.linalg import inverse_root
from ...sample.sample import Sample, Source
from ..fitting import nested_path
from ..protocols import Deleted, Detail, Estimate, MethodInfo
from ..sparse import spanning
from . import lasso_path
from .sliced import SIR
from .slices import SLICEABLE, SlicingMethod, slice_facts

# Our choice: the usual least number, since each fold costs a whole path.
_FOLDS = 5
# The selected columns are aliased along directions of less variance than this.
_NEGLIGIBLE = 1e-11


@dataclass(frozen=True, eq=False, kw_only=True)
class LassoEstimate(Estimate):
    source: Source

    def leave_one_out(self) -> Deleted:
        """With the selection held fixed, the directions are SIR's."""
        chosen = np.flatnonzero(self.basis.any(axis=1))
        sir = SIR().fit(self.source.rows.select(chosen), self.d, 0)
        bases = np.zeros((self.source.n, *self.basis.shape))
        bases[:, chosen] = sir.leave_one_out().bases
        return Deleted(bases, approximate=True)


@dataclass(frozen=True)
class LassoSIR(SlicingMethod):
    """`penalty` is a fraction of the least one that selects nothing, or one for each direction.

    The directions are SIR's on the selected columns, free of the lasso's shrinkage.
    """

    penalty: float | tuple[float, ...] | None = None

    info = MethodInfo("lasso-sir", "sliced inverse regression with the lasso", SLICEABLE, 3)

    def __post_init__(self) -> None:
        super().__post_init__()
        for one in () if self.penalty is None else np.atleast_1d(self.penalty).tolist():
            checks.fraction("penalty", one)

    @property
    def penalised(self) -> bool:
        return True

    def max_d(self, source: Source) -> int:
        return min(source.p, len(source.slice_groups) - 1)

    def path(self, source: Source, most: int, seed: int) -> list[Array]:
        return nested_path(self, source, most, seed)

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        rows = source.rows
        facts = slice_facts(source, np.bincount(rows.labels))
        basis = np.zeros((source.p, d))
        if not d:
            return Estimate(basis=basis, facts=facts)
        mean, sd = source.location
        x = (rows.x - mean) / np.where(sd, sd, np.inf)
        member = np.eye(len(rows.slice_groups))[rows.labels]
        member /= np.sqrt(member.sum(axis=0))
        means = member.T @ x
        # With p above n, the noise of all the columns would swamp the first pseudo-response.
        ranking = np.argsort(-np.vecdot(means.T, means.T).round(TIE_DECIMALS), kind="stable")
        screened = ranking[: max(d, int(len(x) ** 0.5))]
        slice_scores = np.linalg.svd(means[:, screened], full_matrices=False).U
        converged = True
        # The second pass takes its pseudo-responses from the columns that the first selected.
        for _ in range(2):
            responses = slice_scores[:, :d].T @ member.T * np.sqrt(len(x))
            penalties, tuning_converged = self._penalties(x, responses, rows, seed)
            paths = [
                lasso_path.path(x, y, np.array([one]))
                for y, one in zip(responses, penalties, strict=True)
            ]
            converged &= tuning_converged and all(one.converged for one in paths)
            supports = [one.supports[-1] for one in paths]
            chosen = spanning(x, np.unique(np.concatenate(supports)), ranking, d)
            whitening = inverse_root(x[:, chosen].T @ x[:, chosen] / len(x), _NEGLIGIBLE)
            slice_scores, _, axes = np.linalg.svd(means[:, chosen] @ whitening, full_matrices=False)
        basis[chosen] = whitening @ axes[:d].T / sd[chosen, None]
        return LassoEstimate(
            basis=basis,
            converged=converged,
            tuned=replace(self, penalty=tuple(penalties)),
            facts=facts | {"Selected": f"{len(chosen):,} of {source.p:,} columns"},
            details={"penalty": self._table(penalties, supports)},
            source=source,
        )

    def _penalties(
        self, x: Array, responses: Array, rows: Sample, seed: int
    ) -> tuple[list[float], bool]:
        """One for each pseudo-response, and whether the fits that chose them converged."""
        if self.penalty is not None:
            return np.resize(self.penalty, len(responses)).tolist(), True
        folds = rows.folds(_FOLDS, seed)
        choices = [lasso_path.choose(x, y, rows, folds) for y in responses]
        return [penalty for penalty, _ in choices], all(converged for _, converged in choices)

    def _table(self, penalties: list[float], supports: list[Array]) -> Detail:
        how = "chosen by cross-validation" if self.penalty is None else "as given"
        columns = {
            "direction": range(1, len(penalties) + 1),
            "penalty": penalties,
            "selected": list(map(len, supports)),
        }
        return Detail(f"Penalties, {how}; 1 would select nothing", columns)
