"""Penalised Fisher scoring on the smooth functions and the directions together."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Array
from .evaluation import Evaluation
from .families import Continuous
from .rows import Data
from .secants import Secants
from .state import State, penalised_inverse, reml_scores

# From nearly interpolating to a straight line; and the most that one update may multiply by.
_SMOOTHING_RANGE = (1e-5, 1e8)
_LARGEST_SMOOTHING_STEP = 30
# Updates stop once none changes the logarithm of a smoothing parameter by this much.
_SETTLED_SMOOTHING = 0.2
# Beyond this `_curvature_ratio`, a full step loses likelihood.
_TRUSTED_CURVATURE = 2.0
# Added to a spline's degrees of freedom in its update, by whether it is a log scale. It is a
# prior toward a straight line, which a curve must clearly beat. Chosen on the tuning designs.
_EXTRA_DF = {False: 2.0, True: 3.0}
# Backtracking tries these shares of a step. If none gains, the fit has converged only where the
# step promised less than this multiple of the tolerance.
_STALLED = 100
_STEP_LENGTHS = (1.0, 0.4, 0.1, 0.02, 0.002, 1e-4)
# A log scale that is off by more than this is moved in closed form.
_FAR_SCALE = 0.15
# The least share of the rows that count there as residual degrees of freedom.
_LEAST_RESIDUAL_SHARE = 0.1


def _reml_adjustment(at: Evaluation, inverse: Array) -> Array:
    """What `reml_scores` adds to the gradient in the coefficients."""
    added = reml_scores(at, inverse) * at.rows.weights
    parts = [basis @ one for basis, one in zip(at.bases, added, strict=True)]
    return np.concatenate([*parts, np.zeros(len(inverse) - at.model.tangent.start)])


class _Penalty(NamedTuple):
    """Each spline's `smoothing`, the diagonal of the whole penalty, and the penalised inverse."""

    smoothing: list[float]
    precisions: Array
    inverse: Array


def _fellner_schall(state: State, penalty: _Penalty, gradient: Array) -> _Penalty:
    """Update each smoothing parameter toward its marginal likelihood (Wood and Fasiolo 2017)."""
    model = state.model
    step = penalty.inverse @ (gradient - penalty.precisions * model.parameters)
    optimum = model.parameters + step
    variances = penalty.inverse.diagonal()
    precisions = penalty.precisions.copy()
    updated = []
    each = zip(model.smooths, model.spline_blocks, penalty.smoothing, strict=True)
    for smooth, spline, old in each:
        coefficients = optimum[spline]
        df = len(coefficients) - old * variances[spline].sum()
        df = max(df, 0) + _EXTRA_DF[smooth.is_scale]
        dependence = state.at.rows.redundancy * smooth.design_effect
        wanted = dependence * df / (coefficients @ coefficients + 1e-12)
        low = max(old / _LARGEST_SMOOTHING_STEP, _SMOOTHING_RANGE[0])
        high = min(old * _LARGEST_SMOOTHING_STEP, _SMOOTHING_RANGE[1])
        updated.append(min(max(wanted, low), high))
        precisions[spline] = updated[-1]
    return _Penalty(updated, precisions, penalised_inverse(state.at.information, precisions))


def _penalty(state: State, gradient: Array, updates: int) -> _Penalty:
    """After at most so many updates of the smoothing."""
    penalty = _Penalty(state.model.smoothing, state.model.precisions, state.inverse)
    for _ in range(updates):
        before = penalty.smoothing
        penalty = _fellner_schall(state, penalty, gradient)
        pairs = zip(before, penalty.smoothing, strict=True)
        if all(abs(math.log(new / old)) < _SETTLED_SMOOTHING for old, new in pairs):
            break
    return penalty


def _rescaled(state: State, data: Data, adjustment: Array) -> State:
    """Scoring shrinks a scale by at most 40% a step, so a far one is moved in closed form."""
    step = np.zeros(len(adjustment))
    size = state.at.rows.size
    for family, own in state.model.responses():
        if isinstance(family, Continuous):
            constant = state.model.blocks[own.start + 1].start
            squares = max(1 + state.gradient[constant] / size, 1e-6)
            residual_share = max(1 - adjustment[constant] / size, _LEAST_RESIDUAL_SHARE)
            step[constant] = np.log(squares / residual_share) / 2
    return State.of(state.model.moved(step), data) if np.abs(step).max() > _FAR_SCALE else state


def _curvature_ratio(start: State, end: State, step: Array) -> float:
    """The curvature of the likelihood over a step, as a multiple of the information's.

    Both count one more, so that a step within a standard error is never far off.
    """
    lost = step @ start.gradient - (end.log_likelihood - start.log_likelihood)
    return (2 * lost + 1) / (step @ start.at.information @ step + 1)


def climb(state: State, data: Data, steps: int, tolerance: float, updates: int = 1) -> State:
    """Take steps until one would raise twice the log-likelihood by less than `tolerance`.

    The smoothing gets up to so many `updates` at each step. More than one trusts the likelihood
    to be quadratic, which far from the optimum, or with separable classes, it is not.
    """
    secants = Secants()
    for _ in range(steps):
        adjustment = _reml_adjustment(state.at, state.inverse)
        gradient = state.gradient + adjustment
        model = state.model
        smoothing, precisions, inverse = _penalty(state, gradient, updates)
        gradient = gradient - precisions * model.parameters
        step = secants.step(model, precisions, inverse, gradient)
        promised = step @ gradient
        if promised < tolerance:
            return replace(state, converged=True)
        trial = State.of(model.moved(step, smoothing), data)
        if updates > 1 and _curvature_ratio(state, trial, step) > _TRUSTED_CURVATURE:
            secants.record(state, trial, step)
            updates = 1
            continue
        before = state.log_likelihood - precisions @ model.parameters**2 / 2
        for length in _STEP_LENGTHS:
            if length < 1:
                step = length * secants.step(model, precisions, inverse, gradient)
                trial = State.of(model.moved(step, smoothing), data)
            secants.record(state, trial, step)
            gain = trial.log_likelihood - trial.model.penalty + step @ adjustment - before
            if gain > 0:
                break
        else:
            return replace(state, converged=bool(promised < _STALLED * tolerance))
        state = _rescaled(trial, data, adjustment)
        if state is not trial:
            secants = Secants()
        if length == 1 and 2 * gain < tolerance / 2:
            return replace(state, converged=True)
    return state
