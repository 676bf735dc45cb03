"""The normal priors on a model's parameters, and the learning of their precisions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..numerics.arrays import Array
from .families import WEAK_PRECISION
from .model import Model

# The prior precision of a slope that is seldom over 1: a log scale's, or one beyond the reach.
_SLOPE_PRECISION = 2.0
# Curvature for the directions where the rows give none: as if a step had an sd of half a radian.
_DAMPING = 4.0
# Added to a spline's degrees of freedom in its update. It is a prior toward a straight line,
# which a curve must clearly beat.
_EXTRA_DF = 2.0
# From nearly interpolating to a straight line; and the most that one update may multiply by.
_SMOOTHING_RANGE = (1e-5, 1e8)
_LARGEST_UPDATE = 30


@dataclass(frozen=True, eq=False)
class Penalty:
    """Half the sum of the squared parameters, each times its precision; and the same for the
    effects of each factor's levels on orthonormal indices."""

    model: Model

    @cached_property
    def _diagonal(self) -> Array:
        model = self.model
        found = np.zeros(model.tangent.stop)
        for (family, own), shapes in zip(model.responses(), model.shape_blocks, strict=True):
            found[shapes] = family.shape_precisions
            for is_scale, block in zip(family.is_scale, model.blocks[own], strict=True):
                found[block] = _SLOPE_PRECISION if is_scale else family.linear_precision
                found[block][0] = WEAK_PRECISION if is_scale else family.linear_precision
                found[block][1 + model.d : 1 + 2 * model.d] = _SLOPE_PRECISION
        for block, smoothing in zip(model.smoothed_blocks, model.smoothing, strict=True):
            found[block] = smoothing
        return found

    @cached_property
    def _mixture(self) -> Array:
        """(d, d): it turns the directions into orthonormal ones."""
        return np.linalg.inv(np.linalg.qr(self.model.directions).R)

    def _level_effects(self, directions: Array) -> Array:
        return self.model.levels.effects @ directions @ self._mixture

    @property
    def _pooling(self) -> Array:
        return self.model.pooling[self.model.levels.owners]

    @cached_property
    def _levels_on_others(self) -> Array:
        return self.model.levels.effects @ self.model.others

    @property
    def value(self) -> float:
        levels = self._pooling @ np.square(self._level_effects(self.model.directions)).sum(axis=1)
        return float(self._diagonal @ self.model.parameters**2 + levels) / 2

    @cached_property
    def gradient(self) -> Array:
        found = self._diagonal * self.model.parameters
        pulls = self._level_effects(self.model.directions).T * self._pooling
        found[self.model.tangent] = (self._mixture @ pulls @ self._levels_on_others).ravel()
        return found

    @cached_property
    def precision(self) -> Array:
        """(parameters, parameters): the curvature, with the damping of the directions.

        A shape such as a tail's can run off to where the likelihood is flat but for an
        exponential. Its curvature there equals its slope, which the prior's balances.
        """
        model = self.model
        diagonal = self._diagonal.copy()
        for family, block in zip(model.families, model.shape_blocks, strict=True):
            own = slice(block.start + family.n_smoothed, block.stop)
            diagonal[own] += np.abs(self.gradient[own])
        found = np.diag(diagonal)
        on_others = self._levels_on_others
        each = _DAMPING * np.eye(model.n_others) + (on_others.T * self._pooling) @ on_others
        found[model.tangent, model.tangent] = np.kron(self._mixture @ self._mixture.T, each)
        return found

    def learnt(self, inverse: Array, step: Array) -> Model:
        """With each learnt precision moved toward its greatest marginal likelihood (Wood and
        Fasiolo 2017). `step` leads to the optimum, and `inverse` is the posterior covariance."""
        model = self.model
        optimum = model.parameters + step
        df = 1 - self._diagonal * inverse.diagonal()
        blocks = model.smoothed_blocks
        dfs = np.maximum([df[block].sum() for block in blocks], 0) + _EXTRA_DF
        squares = np.array([optimum[block] @ optimum[block] for block in blocks])
        wanted = model.design_effects * dfs / (squares + 1e-12)
        wanted = wanted.clip(model.smoothing / _LARGEST_UPDATE, model.smoothing * _LARGEST_UPDATE)
        pooling = self._learnt_pooling(inverse, step)
        return replace(model, smoothing=wanted.clip(*_SMOOTHING_RANGE), pooling=pooling)

    def _learnt_pooling(self, inverse: Array, step: Array) -> Array:
        """Each factor counts one more effect, of one standard deviation of an index."""
        model = self.model
        owners = model.levels.owners
        if not len(owners) * model.d:
            return model.pooling
        effects = self._level_effects(model.directions + model.direction_change(step))
        squares = np.bincount(owners, np.square(effects).sum(axis=1))
        covariance = inverse[model.tangent, model.tangent].reshape((model.d, model.n_others) * 2)
        summed = np.einsum("ab,aibj->ij", self._mixture @ self._mixture.T, covariance)
        on_others = self._levels_on_others
        variances = np.bincount(owners, np.vecdot(on_others @ summed, on_others))
        df = model.d * (model.levels.counts - 1) - model.pooling * variances
        return (np.maximum(df, 0) + 1) / (squares + 1)
