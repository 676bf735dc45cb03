"""From rough directions to a converged fit, with the knots and the shapes that suit it."""

from .newton import climb
from .placement import has_curved_predictors, more_knots, retuned
from .rows import Data
from .state import State

# A step that gains less than this, in twice the log-likelihood, moves no estimate by more than
# a fifth of its standard error.
TOLERANCE = 0.04
ROUGH_TOLERANCE = 1.0
_MOST_STEPS = 60
# Near the optimum, updates of the smoothing are cheaper than steps. Each may multiply it by 30.
_SMOOTHING_UPDATES = 10
# A fit takes these steps before its knots and shapes are chosen for the last time.
_STEPS_BEFORE_RETUNING = 6
# Tied indices may have no places for more knots. This multiple of them must be found.
_LEAST_GAIN_IN_KNOTS = 1.4
# A fit replaces another of the same d if it is better by this much log-likelihood.
CLEARLY_BETTER = 3.0


def merit(state: State) -> float:
    """Akaike's criterion, as a log-likelihood."""
    return round(state.log_likelihood - state.effective_df, 6)


def finished(state: State, data: Data) -> State:
    state = retuned(state, data)
    state = climb(state, data, _STEPS_BEFORE_RETUNING, ROUGH_TOLERANCE)
    # The best metric, knots and shapes depend on the directions, which have now moved.
    return _freed(converged(retuned(state, data), data), data)


def _freed(state: State, data: Data) -> State:
    """A better fit, if a few remote rows held this one at a local optimum.

    A small turn of the directions moves such a row across the whole link, and it fits wherever
    the link has its value. So the other rows are fitted alone, and then it comes back.
    """
    if data.summer or not state.model.d * state.model.n_others or not data.resident.without_remote:
        return state
    near = Data(data.resident.without_remote, data.columns)
    start = State.of(state.model, near)
    freed = climb(start, near, _MOST_STEPS, ROUGH_TOLERANCE)
    if freed.log_likelihood < start.log_likelihood + CLEARLY_BETTER:
        return state
    freed = converged(retuned(freed, data, _own_knots(state)), data)
    return max(state, freed, key=merit)


def _own_knots(state: State) -> int:
    return len(state.model.knots) - len(state.at.rows.contrasts)


def converged(state: State, data: Data) -> State:
    """Where each step is a pass over every row, its curvature is approximate, so aim less high."""
    tolerance = TOLERANCE if data.summer is None else ROUGH_TOLERANCE
    return climb(state, data, _MOST_STEPS, tolerance, _SMOOTHING_UPDATES)


def doubled(state: State, data: Data) -> State | None:
    """The fit with twice the knots, if they limit it and there are places for more."""
    count = more_knots(state)
    if count is None:
        return None
    richer = retuned(state, data, count)
    if len(richer.model.knots) < _LEAST_GAIN_IN_KNOTS * len(state.model.knots):
        return None
    return converged(richer, data)


def _with_enough_knots(state: State, data: Data) -> State:
    """On curved predictors the spline's own error biases the directions before a test sees it."""
    if not has_curved_predictors(state.at):
        return state
    while (richer := doubled(state, data)) and merit(richer) > merit(state) + CLEARLY_BETTER:
        state = richer
    return state


def carried(state: State, data: Data) -> State:
    """The same fit on more rows."""
    state = converged(retuned(state, data, _own_knots(state)), data)
    return state if data.summer else _with_enough_knots(_freed(state, data), data)
