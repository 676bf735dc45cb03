"""Correcting an average of predictions from the fit's own least-squares residuals.

The residuals are regressed on the predictors and on the ways in which the fitted mean could move,
and that regression is added to the mean. An average then errs only by the product of the model's
error and the regression's (Chernozhukov, Newey and Singh 2022), and each row's part in it gives
its standard error.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Array
from ..numerics.empirical import quantiles
from ..numerics.linalg import MOST_LEVERAGE
from ..sample.sample import Sample
from .evaluation import Surface
from .forecast import Points
from .model import Model, Smooth
from .predictors import Coding
from .rows import Data, Rows
from .spline import Compression, height_basis, spread_points
from .stages import Reader
from .state import inverted

# The mean's bends are followed with so many knots for each index.
_KNOTS = 6
# Each predictor gets a soft step at these quantiles, less a little for rounding in the weights.
# Without them the errors of slopes are a quarter too small on the benchmarks' real tables.
_STEPS = np.array([0.1, 0.5, 0.9]) - 1e-9
# Each feature but the predictors themselves is shrunk as if by so many rows.
_RIDGE = 10.0

ByRow = Callable[[Sample], Array]
"""Gives (outputs, rows)."""


class Steps(NamedTuple):
    """Soft steps in single `columns`, each a standard deviation wide."""

    columns: Array
    centres: Array
    widths: Array

    @classmethod
    def of(cls, rows: Rows) -> Steps:
        x = rows.clipped
        is_inner = (x > x.min(axis=1, keepdims=True)) & (x < x.max(axis=1, keepdims=True))
        columns = np.flatnonzero(is_inner.any(axis=1))
        centres = np.array([quantiles(x[j], rows.weights, _STEPS) for j in columns]).reshape(-1, 1)
        columns = np.repeat(columns, len(_STEPS))
        return cls(columns, centres, np.sqrt(rows.mean((x - rows.mean(x)) ** 2))[columns])

    def __call__(self, x: Array) -> Array:
        return np.tanh((x[self.columns] - self.centres) / self.widths)


@dataclass(frozen=True, eq=False)
class Features:
    """Of each output: a constant and the predictors; a spline in the indices, and `steps` in each
    predictor; and each predictor times each slope of a spline that follows the output. `model`
    holds those splines.

    A predictor that is `clipped` counts as two: its values within `limits`, and the rest.
    """

    coding: Coding
    model: Model
    limits: Array | None
    clipped: Array
    steps: Steps

    def parts(self, points: Points) -> tuple[Array, Array, Array]:
        """The linear features (k, rows), the spline's (m, rows), and slopes (outputs, d, rows)."""
        coding = self.coding
        count = len(points.x)
        x = (points.x - coding.centre).T
        within = x if self.limits is None else x.clip(*self.limits)
        beyond = (x - within)[self.clipped] * np.linalg.norm(coding.root[self.clipped], axis=1)[
            :, None
        ]
        contrasts = coding.contrasts(points.groups, count)
        covariates = coding.covariates(points.covariates, count)
        linear = np.vstack([np.ones(count), coding.root.T @ within, contrasts, covariates, beyond])
        surface = _surface(self.model, coding, points)
        spline = np.vstack([surface.bases[0][len(surface.linear) :], self.steps(x)])
        return linear, spline, surface.slopes

    def _turned(self, linear: Array) -> Array:
        return linear[: len(linear) - len(self.clipped)]

    def by_row(self, parts: tuple[Array, Array, Array], output: int) -> Array:
        """(features, rows)"""
        linear, spline, slopes = parts
        turns = slopes[output][:, None] * self._turned(linear)
        return np.vstack([linear, spline, turns.reshape(-1, linear.shape[1])])

    def total(self, points: Points, weights: Array) -> Array:
        """(outputs, features): sums with `weights`, (rows,) or (outputs, rows)."""
        linear, spline, slopes = self.parts(points)
        weights = np.broadcast_to(weights, (len(slopes), linear.shape[1]))
        turns = (slopes * weights[:, None]) @ self._turned(linear).T
        return np.hstack([weights @ linear.T, weights @ spline.T, turns.reshape(len(turns), -1)])

    def ridge(self, parts: tuple[Array, Array, Array], output: int, rows: Rows) -> Array:
        """The precision of each coefficient, in proportion to its feature's variance."""
        linear, spline, slopes = parts
        rest = np.linalg.lstsq(
            (linear * rows.weights) @ linear.T, (linear * rows.weights) @ spline.T
        )[0]
        variances = rows.mean(np.square(spline - rest.T @ linear))[:, 0]
        of_turns = np.repeat(rows.mean(slopes[output] ** 2), len(self._turned(linear)))
        return np.r_[np.zeros(len(linear)), _RIDGE * variances, _RIDGE * of_turns] + 1e-8


def _surface(model: Model, coding: Coding, points: Points) -> Surface:
    indices = (coding.root @ model.directions).T @ (points.x - coding.centre).T
    return Surface(model, indices, indices[:0], None)


def _features(model: Model, reader: Reader, rows: Rows, fitted: Array) -> Features:
    """With splines that follow the `fitted` outputs, each in units of its standard deviation."""
    indices = Compression(rows.indices(model.directions), model.reach).points
    knots = indices[:, spread_points(indices, rows.weights, _KNOTS * model.d)].T
    basis = height_basis(knots)
    zero = Smooth(False, basis, np.zeros(1 + 2 * model.d + basis.shape[1]))
    model = Model((), model.directions, knots, (zero,), model.excluded, model.reach)
    root = np.sqrt(rows.weights)
    design = _surface(model, reader.coding, Points.of(rows.sample)).bases[0]
    centred = fitted - rows.mean(fitted)
    standardised = centred / (np.sqrt(rows.mean(centred**2)) + 1e-300)
    coefficients = np.linalg.lstsq((design * root).T, (standardised * root).T)[0].T
    model = replace(model, smooths=tuple(replace(zero, coefficients=one) for one in coefficients))
    clipped = np.flatnonzero((rows.x != rows.clipped).any(axis=1))
    return Features(reader.coding, model, rows.limits, clipped, Steps.of(rows))


class Corrected(NamedTuple):
    """For some averages of one output: what to add to each, deviations (r, averages) whose
    cross-products sum to their covariance, and the degrees of freedom of each variance."""

    shifts: Array
    errors: Array
    dfs: Array


@dataclass(frozen=True, eq=False)
class Correction:
    """Of the outputs that a `model` has `fitted`, and that were `observed`."""

    model: Model
    reader: Reader
    data: Data
    fitted: ByRow
    observed: ByRow

    @cached_property
    def _fitted(self) -> Array:
        return self.fitted(self.data.resident.sample)

    @cached_property
    def features(self) -> Features:
        return _features(self.model, self.reader, self.data.resident, self._fitted)

    @cached_property
    def _parts(self) -> tuple[Array, Array, Array]:
        return self.features.parts(Points.of(self.data.resident.sample))

    @cached_property
    def _residuals(self) -> Array:
        return self.observed(self.data.resident.sample) - self._fitted

    @cached_property
    def _products(self) -> Array:
        """(outputs, features, units): with the residuals, over every row. Unless there are
        clusters, all the rows are one unit here."""
        if self.data.summer is None:
            return _products(self.features, self.data.resident, self._residuals)
        return self.data.summer(
            partial(_block_products, self.features, self.fitted, self.observed)
        )[0]

    def corrected(self, output: int, totals: Array) -> Corrected:
        """`totals` (averages, features) are the same averages, of the features."""
        rows = self.data.resident
        features = self.features.by_row(self._parts, output)
        ridge = self.features.ridge(self._parts, output, rows)
        inverse = inverted((features * rows.weights) @ features.T + np.diag(ridge))
        coefficients = inverse @ self._products[output].sum(axis=1)
        loads = totals @ inverse
        representers = loads @ features
        explained = coefficients @ features
        shares = rows.by_unit(representers**2) + 1e-300
        if rows.units is None:
            parts = rows.by_unit(representers * (self._residuals[output] - explained))
            leverages = rows.by_unit(np.einsum("kn,kn->n", inverse @ features, features))
        else:
            parts = loads @ self._products[output] - rows.by_unit(representers * explained)
            sums = (rows.by_unit(features * one) for one in representers)
            leverages = (
                np.array([np.einsum("ku,ku->u", inverse @ one, one) for one in sums]) / shares
            )
        copies = rows.unit_copies
        errors = parts * np.sqrt(copies / (1 - np.minimum(leverages, MOST_LEVERAGE)))
        return Corrected(totals @ coefficients, errors.T, effective_units(shares, copies) - 1)


def effective_units(shares: Array, copies: Array) -> Array:
    """How many equal units would inform each estimate as those do that have these `shares`
    (estimates, units) in its variance (Carter, Schnepel and Steigerwald 2017)."""
    shares = shares / shares.max(axis=1, keepdims=True)
    return (shares @ copies) ** 2 / (shares**2 @ copies)


def _products(features: Features, rows: Rows, residuals: Array) -> Array:
    points = Points.of(rows.sample)
    if rows.units is None:
        return features.total(points, residuals * rows.weights)[..., None]
    parts = features.parts(points)
    return np.array(
        [rows.by_unit(features.by_row(parts, j) * one) for j, one in enumerate(residuals)]
    )


def _block_products(features: Features, fitted: ByRow, observed: ByRow, rows: Rows) -> list[Array]:
    return [_products(features, rows, observed(rows.sample) - fitted(rows.sample))]
