"""The sliced methods with a ridge, given or chosen by cross-validation."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import checks
from ...errors import SDRError
from ...numerics.arrays import Array
from ...numerics.linalg import ALIASED
from ...progress import track
from ...sample.moments import Moments, Standard
from ...sample.sample import Sample, Source
from ...sample.scores import weighted_scores
from ...smooth.regression import held_out_fit
from ..fitting import nested_path
from ..protocols import Detail, Estimate, Method, MethodInfo
from .slices import SlicingMethod

_MOST_WIDE_ROWS = 2 * checks.MAX_PREDICTORS
# Our choices. The ridges run from nearly none, which smooth spectra need, to so much that the
# predictors' correlations count for nothing.
_RIDGES = 10.0 ** np.arange(-8, 4)
_FOLDS = 5
# A ridge is judged by the best of its first so many directions: later ones are mostly noise.
_JUDGED_DIRECTIONS = 3


@dataclass(frozen=True)
class FitsStandard(SlicingMethod):
    """A method that sees only the standardised slice moments, and so can take a ridge."""

    @abstractmethod
    def fit_standard(
        self, source: Source, standard: Standard, d: int, ridge: float = 0.0
    ) -> Estimate: ...


def standardised(moments: Moments, groups: Array, ridge: float) -> Standard:
    """Whitened as if `ridge` were added to the diagonal of the predictors' correlation matrix."""
    plain = moments.standardise(groups)
    if not ridge:
        return plain
    variances = np.diagonal(plain.covariance, axis1=-2, axis2=-1)[..., None]
    return moments.standardise(groups, ridge * np.where(variances > 0, variances, 1))


def with_ridge(plain: FitsStandard, ridge: Any) -> Method:
    if isinstance(ridge, str) and ridge == "cv":
        return Ridge(plain, ridge)
    if ridge is not None and not (checks.is_number(ridge) and 0 <= ridge < np.inf):
        raise SDRError(f"ridge={ridge!r} is not valid: give 'cv', or a number of 0 or more.")
    return Ridge(plain, ridge) if ridge else plain


@dataclass(frozen=True)
class Ridge(Method):
    """A sliced method with `ridge` added to the diagonal of the predictors' correlation matrix.

    It has none of the `plain` method's tests, whose null distributions the ridge changes.
    """

    plain: FitsStandard
    ridge: float | str

    @property
    def info(self) -> MethodInfo:
        return self.plain.info

    @property
    def label(self) -> str:
        return f"{self.plain.label} with ridge="

    @property
    def penalised(self) -> bool:
        return True

    def prepare(self, source: Source) -> Source:
        return self.plain.prepare(source)

    def max_d(self, source: Source) -> int:
        return self.plain.max_d(source)

    def path(self, source: Source, most: int, seed: int) -> list[Array]:
        return nested_path(self, source, most, seed)

    def fit(self, source: Source, d: int, seed: int) -> Estimate:
        if not isinstance(self.ridge, str):
            return self._fitter(source, d)(self.ridge)
        rows = source.case_control(self.info.rule_rows)
        errors = self._errors(rows, min(max(d, 1), _JUDGED_DIRECTIONS), seed)
        # Single precision keeps rounding from choosing, and a tie goes to the larger ridge.
        chosen = np.flatnonzero(np.float32(errors) == np.float32(errors.min()))[-1]
        # A ridge weighs as much as so many rows, so one chosen on a subsample is scaled down.
        ridges = np.array([float(f"{one * rows.n / source.n:.3g}") for one in _RIDGES])
        ridge = float(ridges[chosen])
        found = self._fitter(source, d)(ridge)
        table = {"ridge": ridges, "error": errors, "chosen": ridges == ridge}
        title = "Share of the variance of the response's scores that held-out rows leave"
        return replace(
            found,
            tuned=replace(self, ridge=ridge),
            facts=found.facts | {"Ridge": f"{ridge:g}, by {_FOLDS}-fold cross-validation"},
            details={"ridge": Detail(title, table)},
        )

    def _fitter(self, source: Source, d: int) -> Callable[[float], Estimate]:
        """The fit for any ridge, with the work that they share done once."""
        wide = source.p > min(source.n, checks.MAX_PREDICTORS)
        components, loadings = _row_space(source.rows) if wide else (source, None)

        def fit(ridge: float) -> Estimate:
            moments = components.moments
            groups = components.slice_groups
            standard = (
                moments.standardise(groups, ridge) if wide else standardised(moments, groups, ridge)
            )
            found = self.plain.fit_standard(components, standard, d, ridge)
            facts = found.facts | {"Ridge": f"{ridge:g}"}
            if loadings is None:
                return replace(found, facts=facts)
            return Estimate(
                basis=loadings @ found.basis,
                eigenvalues=found.eigenvalues,
                facts=facts,
                notes=found.notes,
            )

        return fit

    def _errors(self, rows: Sample, d: int, seed: int) -> Array:
        """For each ridge, how badly a smooth function of its indices predicts held-out units."""
        mean, sd = rows.location
        x = rows.x - mean
        targets = weighted_scores(rows, x / np.where(sd, sd, 1))
        if rows.events is not None and not rows.events.all():
            targets = np.column_stack([targets, rows.events / rows.events.std()])
        weights = rows.relative_weights
        fold = rows.folds(_FOLDS, seed)
        errors = np.zeros((len(_RIDGES), d))
        for k in track(np.unique(fold).tolist(), "Choosing the ridge"):
            train = np.flatnonzero(fold != k)
            test = np.flatnonzero(fold == k)
            fit = self._fitter(rows.pick(train), d)
            for i, ridge in enumerate(_RIDGES):
                indices = x @ fit(ridge).basis
                for j in range(d):
                    inputs = np.hstack([indices[:, : j + 1], rows.indicators])
                    predicted = held_out_fit(inputs, targets, weights, train, test)
                    errors[i, j] += weights[test] @ ((targets[test] - predicted) ** 2).sum(axis=1)
        centred = targets - np.average(targets, axis=0, weights=weights)
        return errors.min(axis=1) / (weights @ centred**2).sum()


def _row_space(rows: Sample) -> tuple[Sample, Array]:
    """All the principal components of wide, standardised predictors, and their loadings.

    A ridge is the same in any rotation, so a fit to these is the fit to the predictors.
    """
    if len(rows) > _MOST_WIDE_ROWS:
        raise SDRError(
            f"ridge= takes up to {checks.MAX_PREDICTORS:,} predictors or up to "
            f"{_MOST_WIDE_ROWS:,} rows. Use method='lasso-sir'."
        )
    mean, sd = rows.location
    sd = np.where(sd, sd, 1)
    x = (rows.x - mean) / sd
    values, vectors = np.linalg.eigh(x @ x.T)
    kept = values > ALIASED * values[-1]
    singular_values = np.sqrt(values[kept])
    left = vectors[:, kept]
    return rows.with_x(left * singular_values), x.T @ (left / singular_values) / sd[:, None]
