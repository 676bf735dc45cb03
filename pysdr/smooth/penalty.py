"""The normal priors on a model's parameters, and the learning of their precisions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..numerics.arrays import Array
from .families import WEAK_PRECISION
from .model import Model, Precisions

# The prior precision of a slope that is seldom over 1: a log scale's, or one beyond the reach.
_SLOPE_PRECISION = 2.0
# Curvature for the directions where the rows give none: as if a step had an sd of half a radian.
DAMPING = 4.0
# A spline's degrees of freedom count so many times in its update, as Kim and Gu (2004) count them
# in cross-validation.
_DF_COST = 1.4
# An update stalls as a spline's degrees of freedom fall below this, so that it can bend again.
_NEGLIGIBLE_DF = 0.01
# The most that one update may multiply or divide a precision by.
_LARGEST_UPDATE = 30


@dataclass(frozen=True, eq=False)
class Penalty:
    """Half the sum of the squared parameters, each times its precision; and the same for the
    effects of each factor's levels on orthonormal indices. The `learnt` precisions stand in for
    the model's own."""

    model: Model
    learnt: Precisions

    @cached_property
    def _diagonal(self) -> Array:
        found = self._priors.copy()
        for smooth, block in zip(self.model.smooths, self.model.smoothed_blocks, strict=False):
            found[block] += smooth.blur
        return found

    @cached_property
    def _priors(self) -> Array:
        model = self.model
        found = np.zeros(model.tangent.stop)
        for (family, own), shapes in zip(model.responses(), model.shape_blocks, strict=True):
            found[shapes] = family.shape_precisions(model.d * model.n_others)
            for is_scale, block in zip(family.is_scale, model.blocks[own], strict=True):
                found[block] = _SLOPE_PRECISION if is_scale else family.linear_precision
                found[block][0] = WEAK_PRECISION if is_scale else family.linear_precision
                found[block][1 + model.d : 1 + 2 * model.d] = _SLOPE_PRECISION
        for block, smoothing in zip(model.smoothed_blocks, self.learnt.smoothing, strict=True):
            found[block] = smoothing
        return found

    @property
    def _pooling(self) -> Array:
        return self.learnt.pooling[self.model.levels.owners]

    def _level_squares(self, directions: Array) -> Array:
        effects = self.model.levels.effects @ directions
        return np.vecdot(effects @ self.model.metric, effects)

    @cached_property
    def value(self) -> float:
        levels = self._pooling @ self._level_squares(self.model.directions)
        return float(self._diagonal @ self.model.parameters**2 + levels) / 2

    @cached_property
    def gradient(self) -> Array:
        model = self.model
        found = self._diagonal * model.parameters
        pulls = (model.levels.effects @ model.directions).T * self._pooling
        found[model.tangent] = (model.metric @ pulls @ model.levels_on_others).ravel()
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
        on_others = model.levels_on_others
        each = DAMPING * np.eye(model.n_others) + (on_others.T * self._pooling) @ on_others
        tangent = found[model.tangent, model.tangent]
        tangent[:] = (model.metric[:, None, :, None] * each[:, None]).reshape(tangent.shape)
        return found

    def updated(self, inverse: Array, step: Array) -> Penalty:
        """With each learnt precision moved toward its greatest marginal likelihood (Wood and
        Fasiolo 2017). `step` leads to the optimum, and `inverse` is the posterior covariance."""
        model = self.model
        by_parameter = [
            1 - self._priors * inverse.diagonal(),
            self._priors * (model.parameters + step) ** 2,
        ]
        both = np.array(by_parameter)
        dfs, squares = np.transpose([both[:, one].sum(axis=1) for one in model.smoothed_blocks])
        dfs = _DF_COST * model.design_effects * np.maximum(dfs, 0)
        factors = (dfs + _NEGLIGIBLE_DF) / (squares + _NEGLIGIBLE_DF)
        smoothing = self.learnt.smoothing * factors.clip(1 / _LARGEST_UPDATE, _LARGEST_UPDATE)
        return Penalty(model, Precisions(smoothing, self._updated_pooling(inverse, step)))

    def _updated_pooling(self, inverse: Array, step: Array) -> Array:
        """Each factor counts one more effect, of one standard deviation of an index."""
        model = self.model
        owners = model.levels.owners
        if not len(owners) * model.d:
            return self.learnt.pooling
        directions = model.directions + model.direction_change(step)
        squares = np.bincount(owners, self._level_squares(directions))
        covariance = inverse[model.tangent, model.tangent].reshape((model.d, model.n_others) * 2)
        summed = np.einsum("ab,aibj->ij", model.metric, covariance)
        on_others = model.levels_on_others
        variances = np.bincount(owners, np.vecdot(on_others @ summed, on_others))
        df = model.d * (model.levels.counts - 1) - self.learnt.pooling * variances
        return (np.maximum(df, 0) + 1) / (squares + 1)
