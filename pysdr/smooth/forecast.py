"""A fitted model as all that prediction needs, and none of the rows that it was fitted to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..numerics.arrays import Array, blocks
from ..sample.sample import Sample
from .envelope import Envelope
from .evaluation import Surface
from .model import Model
from .ordered import Ordered
from .outcomes import Outcome, Transformed
from .predictors import Coding
from .rows import BLOCK_ROWS

# Of central differences in eta.
_STEP = 1e-5

Functional = Callable[[Array], Array]
"""Maps one response's eta (functions, rows) to values (outputs, rows)."""


class Points(NamedTuple):
    """Rows to predict: `x` (rows, p), and whichever of the rest the model has."""

    x: Array
    groups: Array | None = None
    covariates: Array | None = None
    offset: Array | None = None

    @classmethod
    def of(cls, sample: Sample) -> Points:
        return cls(sample.x, sample.groups, sample.covariates, sample.offset)

    def part(self, rows: slice) -> Points:
        return Points(self.x[rows], *(None if one is None else one[rows] for one in self[1:]))


@dataclass(frozen=True, eq=False)
class Forecast:
    """
    Attributes
    ----------
    model
        After the likelihood's functions it has the least-squares mean of any `Blended` outcome.
    functions
        For each response, the positions of its functions in `model`.
    low, high : (d, 1)
        The range of the fitted indices, rounded outward. Beyond it a location follows its tangent.
    scale_range : (2, functions, 1)
        A log scale is held within its fitted range.
    coefficient_errors : (r, coefficients), direction_errors : (r, p, d)
        Deviations whose cross-products sum to the covariance of the parameters.
    envelope
        Bounds the locations. A saved forecast may have none.
    """

    coding: Coding
    model: Model
    outcomes: tuple[Outcome, ...]
    functions: tuple[Array, ...]
    low: Array
    high: Array
    scale_range: Array
    coefficient_errors: Array
    direction_errors: Array
    envelope: Envelope | None

    def _indices(self, points: Points) -> Array:
        basis = self.coding.root @ self.model.directions
        parts = blocks(len(points.x), BLOCK_ROWS) or [slice(0)]
        return np.hstack([basis.T @ (points.x[rows] - self.coding.centre).T for rows in parts])

    def outside(self, points: Points) -> Array:
        """Mark the rows with an index beyond its fitted range."""
        t = self._indices(points)
        slack = 1e-6 * (self.high - self.low)
        return ((t < self.low - slack) | (t > self.high + slack)).any(axis=0)

    def _surface(self, points: Points) -> tuple[Surface, Array]:
        """The functions at the nearest points within the range, and eta at the points."""
        rows = len(points.x)
        t = self._indices(points)
        nearest = np.clip(t, self.low, self.high)
        inputs = np.vstack([nearest, self.coding.contrasts(points.groups, rows)])
        covariates = self.coding.covariates(points.covariates, rows)
        surface = Surface(self.model, inputs, covariates, None)
        eta = surface.eta
        is_scale = np.array([[smooth.is_scale] for smooth in self.model.smooths])
        if (t != nearest).any():
            eta = eta + ~is_scale * (surface.slopes * (t - nearest)).sum(axis=1)
        if self.envelope:
            values = surface.smooth_values + (eta - surface.eta)
            excess = self.envelope.excess(values, np.vstack([t, inputs[len(t) :]]))
            eta = eta - ~is_scale * excess
        eta = np.where(is_scale, np.clip(eta, *self.scale_range), eta)
        if points.offset is not None:
            for family, own in zip(self.model.families, self.functions, strict=True):
                eta[own] += ~is_scale[own] * points.offset * family.offset_weight
        return surface, eta

    def _own(self, eta: Array, points: Points, response: int) -> Array:
        """What that response's outcome takes."""
        family = self.model.families[response]
        own = eta[self.functions[response]]
        if not (isinstance(family, Ordered) and family.exposure):
            return own
        return np.vstack([own, family.log_exposure(points.offset) + np.zeros(len(points.x))])

    def apply(self, functional: Functional, points: Points, response: int = 0) -> Array:
        """(outputs, rows): the `functional` of that response's eta."""
        parts = map(points.part, blocks(len(points.x), BLOCK_ROWS) or [slice(0)])
        etas = (self._own(self._surface(part)[1], part, response) for part in parts)
        return np.hstack([functional(eta) for eta in etas])

    def expected(self, points: Points, response: int = 0) -> Array:
        """(rows,): the mean, or the median of a survival time."""
        outcome = self.outcomes[response]
        return self.apply(lambda eta: outcome.expected(eta)[None], points, response)[0]

    def band(self, points: Points, critical: float, response: int = 0) -> Array:
        """(2, rows): bounds for `expected`, `critical` standard errors away on its link's scale."""
        outcome = self.outcomes[response]

        def linked(eta: Array) -> Array:
            return outcome.link(eta)[None]

        margin = critical * self.standard_errors(linked, points, response)
        centre = self.apply(linked, points, response)
        return outcome.inverse_link(np.vstack([centre - margin, centre + margin]))

    def leverages(self, points: Points, response: int) -> Array:
        """(rows,): the variance of each location, in units of its squared scale."""
        outcome = self.outcomes[response]
        assert isinstance(outcome, Transformed)
        errors = self.standard_errors(lambda eta: outcome.located(eta)[0][None], points, response)
        scales = self.apply(lambda eta: outcome.located(eta)[1][None], points, response)
        return (errors / scales)[0] ** 2

    def for_new_rows(self, points: Points, level: float, response: int) -> Array:
        """(2, rows): bounds that hold a new response with this chance.

        The residuals are those of rows left out, so they hold a typical error of the location. Each
        point has its own in place of that.
        """
        outcome = self.outcomes[response]
        ends = 0.5 + np.array([-level, level]) / 2
        if not isinstance(outcome, Transformed):
            return self.apply(partial(outcome.quantiles, levels=ends), points, response)
        errors = outcome.residuals.quantile(ends)[:, None]
        median = outcome.residuals.quantile(np.array(0.5))
        variance = (np.ptp(errors) / np.ptp(ndtri(ends))) ** 2 + 1e-300
        ratios = (variance + self.leverages(points, response)) / (
            variance + outcome.typical_leverage
        )
        eta = self.apply(lambda eta: eta, points, response)
        return outcome.with_errors(eta, median + (errors - median) * np.sqrt(ratios))

    def _in_eta(
        self, functional: Functional, points: Points, response: int
    ) -> tuple[Surface, Array]:
        """The surface, and the derivatives (functions, outputs, rows) in eta."""
        surface, eta = self._surface(points)
        own = self._own(eta, points, response)
        size = self.coefficient_errors.shape[1]
        count = sum(self.model.blocks[j].stop <= size for j in self.functions[response])
        # In a file of format version 1, a least-squares mean has the errors of the location.
        nudges = np.eye(count, len(own))[..., None] * _STEP
        nudges[0, count : len(self.functions[response])] = _STEP
        changes = [functional(own + one) - functional(own - one) for one in nudges]
        return surface, np.array(changes) / (2 * _STEP)

    def _gradients(
        self, functional: Functional, points: Points, response: int, weights: Array | None = None
    ) -> Array:
        """(outputs, parameters, rows): derivatives in the coefficients, and then the directions.
        With `weights`, the last axis holds only their weighted sum."""
        surface, in_eta = self._in_eta(functional, points, response)
        own = self.functions[response][: len(in_eta)]

        def products(left: Array, right: Array) -> Array:
            if weights is None:
                return left[..., None, :] * right
            return ((left * weights) @ right.T)[..., None]

        t = self._indices(points)
        size = self.coefficient_errors.shape[1]
        width = len(points.x) if weights is None else 1
        found = np.zeros((in_eta.shape[1], size + self.model.directions.size, width))
        for function, change in zip(own, in_eta, strict=True):
            basis = surface.bases[function].copy()
            basis[1 : 1 + len(t)] += t - surface.inputs[: len(t)]
            found[:, self.model.blocks[function]] = products(change, basis)
        slopes = np.einsum("fon,fan->oan", in_eta, surface.slopes[own])
        if weights is None:
            in_directions = products(slopes, self.coding.z(points.x))
        else:
            in_directions = self.coding.root.T @ products(slopes, (points.x - self.coding.centre).T)
        found[:, size:] = in_directions.swapaxes(1, 2).reshape(found[:, size:].shape)
        return found * np.sqrt(self.outcomes[response].inflation)

    @property
    def _errors(self) -> Array:
        draws, p, d = self.direction_errors.shape
        return np.hstack([self.coefficient_errors, self.direction_errors.reshape(draws, p * d)])

    def standard_errors(self, functional: Functional, points: Points, response: int = 0) -> Array:
        """(outputs, rows): of `apply`, by the delta method."""
        errors = self._errors
        parts = blocks(len(points.x), BLOCK_ROWS) or [slice(0)]
        gradients = (self._gradients(functional, points.part(rows), response) for rows in parts)
        return np.hstack([np.linalg.norm(errors @ one, axis=1) for one in gradients])

    def total_errors(
        self, functional: Functional, points: Points, weights: Array, response: int = 0
    ) -> Array:
        """(outputs, r): deviations of `apply(...) @ weights`, whose length is its standard
        error. They are linear in the total, so those of a contrast are their difference."""
        gradient = sum(
            self._gradients(functional, points.part(rows), response, weights[rows])[..., 0]
            for rows in blocks(len(points.x), BLOCK_ROWS)
        )
        return gradient @ self._errors.T
