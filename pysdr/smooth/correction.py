"""Correcting an average of predictions from the fit's own least-squares residuals.

The residuals are regressed on the predictors and on the ways in which the fitted mean could move,
and that regression is added to the mean. An average then errs only by the product of the model's
error and the regression's (Chernozhukov, Newey and Singh 2022), and each row's part in it gives
its standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Array
from ..numerics.linalg import MOST_LEVERAGE
from ..sample.sample import Sample
from .features import Features, Parts
from .fitted import Fitted
from .forecast import Points
from .rows import Rows
from .state import inverted

# The few rows behind an estimate may show none of the response's rare, large values. So a variance
# below that of equally variable rows is drawn toward it, with so many degrees of freedom: as many
# as the rows that Agresti and Coull (1998) add to a proportion.
_PRIOR_DF = 4.0

ByRow = Callable[[Sample], Array]
"""Gives (outputs, rows)."""


class Corrected(NamedTuple):
    """For some averages of one output: what to add to each, deviations (r, averages) whose
    cross-products sum to their covariance, and the degrees of freedom of each variance."""

    shifts: Array
    errors: Array
    dfs: Array


class _Regression(NamedTuple):
    """Of one output's residuals. For each resident row: what it has `explained`, and the share of
    the row's variance that it has `left`."""

    inverse: Array
    coefficients: Array
    explained: Array
    left: Array


@dataclass(frozen=True, eq=False)
class Correction:
    """Of the outputs that a `fit` has `fitted`, and that were `observed`."""

    fit: Fitted
    fitted: ByRow
    observed: ByRow
    _regressions: dict[int, _Regression] = field(default_factory=dict)

    @property
    def _rows(self) -> Rows:
        return self.fit.stages[-1].resident

    @cached_property
    def _fitted(self) -> Array:
        return self.fitted(self._rows.sample)

    @cached_property
    def features(self) -> Features:
        return Features.of(self.fit.model, self.fit.reader.coding, self._rows, self._fitted)

    @cached_property
    def _parts(self) -> Parts:
        return self.features.parts(Points.of(self._rows.sample))

    @cached_property
    def _ridge(self) -> Array:
        return self.features.ridge(self._parts, self._rows)

    @cached_property
    def _residuals(self) -> Array:
        return self.observed(self._rows.sample) - self._fitted

    @cached_property
    def _products(self) -> Array:
        """(outputs, features, units): with the residuals, over every row. Unless there are
        clusters, all the rows are one unit here."""
        summer = self.fit.stages[-1].summer
        if summer is None:
            return _products(self.features, self._parts, self._rows, self._residuals)
        return summer(partial(_block_products, self.features, self.fitted, self.observed))[0]

    def _regression(self, output: int, features: Array) -> _Regression:
        if output not in self._regressions:
            rows = self._rows
            ridge = self._ridge[output]
            weighted = features * np.sqrt(rows.weights)
            inverse = inverted(weighted @ weighted.T + np.diag(ridge))
            coefficients = inverse @ self._products[output].sum(axis=1)
            # One less the diagonal of 2 H - H², for the hat matrix H.
            steps = inverse @ features
            absorbed = np.einsum("kn,kn->n", steps, features) + ridge @ steps**2
            left = 1 - np.minimum(absorbed * rows.weights / rows.copies, MOST_LEVERAGE)
            found = _Regression(inverse, coefficients, coefficients @ features, left)
            self._regressions[output] = found
        return self._regressions[output]

    def corrected(self, output: int, totals: Array) -> Corrected:
        """`totals` (averages, features) are the same averages, of the features."""
        rows = self._rows
        features = self.features.by_row(self._parts, output)
        inverse, coefficients, explained, left = self._regression(output, features)
        loads = totals @ inverse
        representers = loads @ features
        own_weights = rows.weights / rows.copies
        restored = (self._residuals[output] - explained) / np.sqrt(left)
        if rows.units is None:
            parts = rows.by_unit(representers * restored)
        else:
            parts = loads @ self._products[output] - rows.by_unit(representers * explained)
            # As in the jackknife. With its root, 30 clusters give a size of .09.
            parts /= 1 - _cluster_leverages(rows, features, inverse, representers)
        errors = rows.deviations(parts)
        shares = rows.by_unit(representers**2 * own_weights)
        dfs = rows.degrees_of_freedom(shares)
        lacking = _lacking(rows, restored, shares, dfs, np.vecdot(errors, errors))
        return Corrected(totals @ coefficients, np.vstack([errors.T, np.diag(lacking)]), dfs)


def _cluster_leverages(rows: Rows, features: Array, inverse: Array, representers: Array) -> Array:
    """(averages, clusters): along each average's own weights on a cluster's rows."""
    sums = (rows.by_unit(features * one) for one in representers)
    fitted = np.array([np.einsum("ku,ku->u", inverse @ one, one) for one in sums])
    return np.minimum(fitted / (rows.by_unit(representers**2) + 1e-300), MOST_LEVERAGE)


def _lacking(rows: Rows, residuals: Array, shares: Array, dfs: Array, variances: Array) -> Array:
    """The root of what is added to each variance. Heavy tails leave it fewer degrees of freedom."""
    variance = rows.mean(residuals[None] ** 2).item() + 1e-300
    kurtosis = rows.mean((residuals[None] ** 2 / variance) ** 2).item()
    prior = _PRIOR_DF * max(kurtosis - 1, 1e-9) / 2
    pooled = variance * (shares @ rows.unit_copies)
    return np.sqrt(np.maximum(pooled - variances, 0) * prior / (prior + dfs))


def _products(features: Features, parts: Parts, rows: Rows, residuals: Array) -> Array:
    if rows.units is None:
        return features.total(parts, residuals * rows.weights)[..., None]
    return np.array(
        [rows.by_unit(features.by_row(parts, j) * one) for j, one in enumerate(residuals)]
    )


def _block_products(features: Features, fitted: ByRow, observed: ByRow, rows: Rows) -> list[Array]:
    sample = rows.sample
    parts = features.parts(Points.of(sample))
    return [_products(features, parts, rows, observed(sample) - fitted(sample))]
