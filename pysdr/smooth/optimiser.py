"""Levenberg and Marquardt's method, on the functions, shapes and directions together."""

import numpy as np

from ..numerics.arrays import Array
from .model import Model
from .penalty import Penalty
from .rows import Data
from .state import State, solved

# A step that promises less than this, in twice the log-likelihood, moves no estimate by more than
# a fifth of its standard error. A rough fit is within one.
TOLERANCE = 0.04
ROUGH = 1.0
_MOST_STEPS = 100
# The damping after a first failed step, as a share of each block's own curvature.
_FIRST_DAMPING = 0.01
DEBUG = False


def _reml_gradient(state: State) -> Array:
    """What `reml_scores` adds to the gradient in the coefficients."""
    found = state.at.total(state.reml_scores)
    found[state.model.tangent] = 0
    return found


def _block_diagonal(curvature: Array, model: Model) -> Array:
    found = np.zeros(curvature.shape)
    for block in (*model.blocks, model.shapes, model.tangent):
        found[block, block] = curvature[block, block]
    return found


def maximised(
    state: State, data: Data, tolerance: float, steps: int = _MOST_STEPS, learn: bool = True
) -> State:
    """Step until Newton's step promises less than `tolerance`. With `learn`, each step first
    updates the prior precisions. The damping follows the rule of Nielsen (1999)."""
    damping = 0.0
    for _ in range(steps):
        adjustment = _reml_gradient(state)
        score = state.gradient + adjustment
        penalty = state.penalty
        if learn:
            penalty = Penalty(
                penalty.learnt(state.inverse, state.inverse @ (score - penalty.gradient))
            )
        model = penalty.model
        curvature = state.at.information + penalty.precision
        gradient = score - penalty.gradient
        step = solved(curvature, gradient)
        promised = step @ gradient
        if DEBUG: print(f"  d{model.d} k{len(model.knots)} ll {state.log_likelihood:.2f} pen {penalty.value:.1f} df {state.effective_df:.1f} prom {promised:.3f} damp {damping:.2g}", np.log10(model.smoothing).round(1), model.families[0].shapes[-2:].round(1))
        if promised < tolerance:
            state.converged = True
            return state
        growth = 2.0
        while True:
            if damping:
                step = solved(curvature + damping * _block_diagonal(curvature, model), gradient)
            predicted = step @ gradient - step @ curvature @ step / 2
            if not predicted > tolerance / 100:
                state.converged = bool(promised < ROUGH)
                return state
            trial = State.of(model.moved(step), data)
            gain = trial.log_likelihood - state.log_likelihood + step @ adjustment
            gain -= trial.penalty.value - penalty.value
            if gain > 0:
                break
            damping = max(growth * damping, _FIRST_DAMPING)
            growth *= 2
        ratio = gain / predicted
        damping = (damping or _FIRST_DAMPING * (ratio < 0.5)) * max(1 / 3, 1 - (2 * ratio - 1) ** 3)
        state = trial
    return state
