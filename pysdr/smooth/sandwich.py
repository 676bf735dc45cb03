"""Sampling variation from the units' own scores, which does not trust the likelihood."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..numerics.arrays import Array
from ..numerics.linalg import MOST_LEVERAGE
from .evaluation import Evaluation
from .model import Model
from .rows import Data, Rows
from .state import State

# The least share of the likelihood's own variance that any estimate is given.
_LEAST_VARIANCE = 0.7


def _gradients(at: Evaluation) -> Array:
    return at.chain(at.score)


def _block_gradients(model: Model, rows: Rows) -> list[Array]:
    return [rows.by_unit(_gradients(Evaluation(model, rows)))]


@dataclass(frozen=True, eq=False)
class Sandwich:
    state: State
    data: Data

    @cached_property
    def unit_gradients(self) -> Array:
        """(parameters, units). Independent rows are represented by the resident ones."""
        rows = self.data.resident
        if self.data.summer is None or rows.units is None:
            return rows.by_unit(_gradients(self.state.at))
        return self.data.summer(partial(_block_gradients, self.state.model))[0]

    @cached_property
    def _self_influence(self) -> tuple[Array, Array]:
        return _self_influence(self.state.at, self.state.inverse, self.unit_gradients)

    def restored_score(self, power: float) -> Array:
        """(coordinates, rows): what to add to the score to scale it by (1 - leverage)^-power.

        A power of 1/2 makes variances unbiased (HC2; CR2 of Bell and McCaffrey 2002), and 1
        gives the score with the unit left out (HC3; CR3).
        """
        return _restored(*self._self_influence, power)

    def unit_steps(self) -> Array:
        """(parameters, units): how far each unit moves the estimate."""
        restored = self.data.resident.by_unit(self.state.at.chain(self.restored_score(1)))
        return self.state.inverse @ (self.unit_gradients + restored)

    def steps_of(self, at: Evaluation) -> Array:
        """The same for the units of any rows that were among those fitted."""
        inverse = self.state.inverse
        gradients = at.rows.by_unit(_gradients(at))
        restored = _restored(*_self_influence(at, inverse, gradients), 1)
        return inverse @ (gradients + at.rows.by_unit(at.chain(restored)))

    @cached_property
    def covariance(self) -> Array:
        """Of the parameters, by the one-step jackknife, with two additions.

        The penalty's share of the posterior covariance allows for the bias of smoothing (Nychka
        1988). And that of the directions, or of the covariates, is nowhere far below the
        likelihood's own, since few units or a rare class can leave the jackknife nearly blind.
        """
        model = self.state.model
        inverse = self.state.inverse
        steps = self.data.resident.deviations(self.unit_steps())
        covariance = steps @ steps.T + inverse @ self.state.penalty.precision @ inverse
        every = np.arange(len(inverse))
        blocks = model.covariate_blocks(len(self.data.resident.covariates))
        pairs = zip(model.smooths, blocks, strict=True)
        covariates = np.concatenate(
            [every[block] for smooth, block in pairs if not smooth.is_scale]
        )
        for positions in (every[model.tangent], covariates):
            own = np.ix_(positions, positions)
            covariance[own] += _lacking(covariance[own], inverse[own])
        return covariance

    def degrees_of_freedom(self, combinations: Array) -> Array:
        """Of the variances of `combinations` (k, parameters). That of independent rows is held up
        by the likelihood's own, and so does not rest on the few rows that inform it most."""
        rows = self.data.resident
        if rows.units is None:
            return np.full(len(combinations), max(rows.free_units - 1, 1))
        by_row = self.state.at.information_along(combinations @ self.state.inverse)
        return rows.degrees_of_freedom(rows.by_unit(by_row / rows.copies))

    @cached_property
    def errors(self) -> Array:
        """(r, parameters): deviations whose cross-products sum to the covariance."""
        return covariance_root(self.covariance)

    @cached_property
    def errors_given_shapes(self) -> Array:
        """The same for what is read on the response's own scale, on which a change of the
        transformation and the change that it brings in the functions cancel."""
        return self.state.given_shapes(self.errors.T).T

    @cached_property
    def tangent_errors(self) -> Array:
        """The same for the tangent coordinates alone."""
        own = self.state.model.tangent
        return covariance_root(self.covariance[own, own])


def _lacking(covariance: Array, least: Array) -> Array:
    """What `covariance` needs in order to be nowhere below the `least`."""
    root = covariance_root(least).T
    standardised = np.linalg.solve(root, np.linalg.solve(root, covariance).T)
    values, vectors = np.linalg.eigh(standardised)
    lacking = root @ vectors * np.sqrt(np.maximum(_LEAST_VARIANCE - values, 0))
    return lacking @ lacking.T


def covariance_root(covariance: Array) -> Array:
    """R with R'R the covariance, taken on the scale of correlations."""
    sd = np.sqrt(np.abs(covariance.diagonal())) + 1e-150
    values, vectors = np.linalg.eigh(covariance / sd / sd[:, None])
    return (vectors * np.sqrt(np.maximum(values, 1e-14))).T * sd


def _self_influence(at: Evaluation, inverse: Array, gradients: Array) -> tuple[Array, Array]:
    """By row: the score that its own unit fitted away, and that unit's leverage.

    The leverage is taken along the unit's own score. For a lone row it is the usual one.
    """
    rows = at.rows
    steps = inverse @ gradients
    shifts = at.shift(rows.by_row(steps))
    absorbed = at.times_information(shifts)
    # The step's squared length in the unit's own information, and in that of all the units.
    own_length = rows.by_unit((shifts * absorbed).sum(axis=0, keepdims=True))
    whole_length = np.einsum("ku,ku->u", steps, gradients) + np.finfo(float).tiny
    leverage = np.clip(own_length / whole_length, 1e-6, MOST_LEVERAGE)
    return absorbed, rows.by_row(leverage)


def _restored(absorbed: Array, leverage: Array, power: float) -> Array:
    return absorbed * (((1 - leverage) ** -power - 1) / leverage)
