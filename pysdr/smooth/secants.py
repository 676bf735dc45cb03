"""Corrections to Fisher's information, from how the gradient changed over the last steps.

The information misses the curvature that residuals add, and on long data it comes from a
subsample. Either can be far off along a few directions, which would hold back every step.
This is limited-memory BFGS (Nocedal 1980), with that information as its first guess.
"""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ..numerics.arrays import Array
from .model import Model
from .state import State

# The steps that are kept. From 3 to 20 is usual, and most fits here end within 8.
_MEMORY = 8
# Powell's (1978) damping: the curvature along a step is at least this share of the information.
_LEAST_CURVATURE = 0.2
# A step tells nothing of the curvature if it left the region where the likelihood is quadratic:
# if the trapezoid rule errs by this share of the curvature along it, or that is this many times
# the information. Chosen on 50,000 rows of diamonds, whose outliers make some steps wild.
_MOST_TRAPEZOID_ERROR = 0.05
_MOST_CURVATURE = 10.0


@dataclass(eq=False)
class Secants:
    """Each step and the fall in the gradient over it, both as `Model.embedded` gives them."""

    pairs: deque[Array] = field(default_factory=lambda: deque(maxlen=_MEMORY))

    def record(self, start: State, end: State, step: Array) -> None:
        model = start.model
        slope = step @ start.gradient
        vectors = np.array([step, start.gradient, start.at.information @ step])
        step, gradient, expected_fall = model.embedded(vectors)
        fall = gradient - end.model.embedded(end.gradient)
        expected = step @ expected_fall
        observed = step @ fall
        trapezoid_error = abs(slope - observed / 2 - (end.log_likelihood - start.log_likelihood))
        is_quadratic = trapezoid_error < _MOST_TRAPEZOID_ERROR * abs(observed)
        if not is_quadratic or observed >= _MOST_CURVATURE * expected:
            return
        if observed < _LEAST_CURVATURE * expected:
            share = (1 - _LEAST_CURVATURE) * expected / (expected - observed)
            fall = share * fall + (1 - share) * expected_fall
        self.pairs.append(np.array([step, fall]))

    def step(self, model: Model, precisions: Array, inverse: Array, gradient: Array) -> Array:
        """Newton's step from `model`, by the two-loop recursion. `inverse` is of the information
        plus the penalty, whose diagonal is `precisions`."""
        updates = []
        for pair in reversed(self.pairs):
            step, fall = model.projected(pair)
            fall = fall + precisions * step
            curvature = step @ fall
            if curvature <= 0:
                continue
            weight = step @ gradient / curvature
            gradient = gradient - weight * fall
            updates.append((step, fall / curvature, weight))
        found = inverse @ gradient
        for step, scaled_fall, weight in reversed(updates):
            found += (weight - scaled_fall @ found) * step
        return found
