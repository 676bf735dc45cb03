"""Adding indices one at a time, until a test finds no sign of another.

The rows come as a ladder of `Data`: subsamples of growing size, and last every row. Each rung
starts from the fit on the one below, so the costly search for starts is done on few rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Array
from ..numerics.linalg import orthonormal
from ..progress import track
from .dimension import dimension_pvalue
from .families import Family
from .finishing import CLEARLY_BETTER, ROUGH_TOLERANCE, carried, converged, doubled, finished, merit
from .model import Model
from .newton import climb
from .placement import (
    null_fit,
    principal_directions,
    restart,
)
from .rows import Data
from .sandwich import Sandwich
from .starts import gradient_directions, residual_directions
from .state import State

# Of the test that d indices are enough.
LEVEL = 0.05
# Below the last rung an index is added only on evidence that every row would confirm.
_SUBSAMPLE_LEVEL = 1e-4
# An index with a larger p-value than this is in some doubt.
_FIRM_LEVEL = 1e-3
# Every start gets a few steps with few knots, and the best two get a few more.
_TRIAL_KNOTS = 8
_TRIAL_STEPS = 2
_FINALISTS = 2
_FINALIST_STEPS = 4
# The cosine of 11 degrees. Chosen on the tuning designs.
_ALIKE = 0.98


class Evidence(NamedTuple):
    """The p-value that d indices are enough, and the rung on which it was found."""

    pvalue: float
    rung: int


def _alike(first: Array, second: Array) -> bool:
    """Whether two sets of directions are so close that they would climb to the same fit."""
    cosines = np.linalg.svdvals(orthonormal(first).T @ orthonormal(second))
    return bool(cosines.min() > _ALIKE)


def _trial(state: State, data: Data, directions: Array) -> State:
    model = restart(state.at, directions, _TRIAL_KNOTS * directions.shape[1])
    return climb(State.of(model, data), data, _TRIAL_STEPS, ROUGH_TOLERANCE)


@dataclass(eq=False)
class Search:
    """`starts` are further (p, k) directions to try, of which a fit takes the first d.

    `warm` is a model that nearly fits every row already, and so saves passes over them.
    `firm` becomes the first fit to every row that the tests do not reject beyond doubt.
    """

    families: tuple[Family, ...]
    rungs: Sequence[Data]
    starts: Sequence[Array] = ()
    warm: Model | None = None
    firm: State | None = None
    evidence: dict[int, Evidence] = field(default_factory=dict)

    @cached_property
    def _null(self) -> State:
        return null_fit(self.families, self.rungs[0])

    @cached_property
    def _global_starts(self) -> list[Array]:
        return [gradient_directions(self._null.at), *self.starts]

    def _carried(self, state: State, data: Data) -> State:
        """The same fit on the next rung."""
        if data.summer is not None and self.warm and self.warm.d == state.model.d:
            return converged(State.of(self.warm, data), data)
        return carried(state, data)

    def _grown(self, state: State, data: Data) -> State:
        """The best fit with one more index."""
        d = state.model.d + 1
        known = np.linalg.qr(state.model.directions).Q
        if d == len(known):
            return finished(_trial(state, data, np.eye(d)), data)
        starts = [np.column_stack([known, one]) for one in residual_directions(state.at, data)]
        starts += [one[:, :d] for one in self._global_starts if one.shape[1] >= d]
        trials = [_trial(state, data, start) for start in track(starts, f"Searching, d = {d}")]
        best, *others = sorted(trials, key=merit, reverse=True)[:_FINALISTS]
        rivals = [one for one in others if not _alike(one.model.directions, best.model.directions)]
        finalists = [climb(one, data, _FINALIST_STEPS, ROUGH_TOLERANCE) for one in (best, *rivals)]
        return finished(max(finalists, key=merit), data)

    def _rescued(self, smaller: State, larger: State, data: Data) -> State | None:
        """A better fit than `smaller`, if it was a local optimum that `larger` has got past."""
        if not smaller.model.d:
            return None
        leading = principal_directions(larger.at)[:, :-1]
        if _alike(leading, smaller.model.directions):
            return None
        trial = _trial(smaller, data, leading)
        if merit(trial) < merit(smaller) - CLEARLY_BETTER:
            return None
        trial = finished(trial, data)
        return trial if merit(trial) > merit(smaller) + CLEARLY_BETTER else None

    def _test(self, state: State, rung: int) -> float:
        pvalue = dimension_pvalue(Sandwich(state, self.rungs[rung]))
        self.evidence[state.model.d] = Evidence(pvalue, rung)
        if self.firm is None and pvalue > _FIRM_LEVEL and rung == len(self.rungs) - 1:
            self.firm = state
        return pvalue

    def _enriched(self, state: State, rung: int, level: float) -> tuple[State, float]:
        """The fit and its p-value, with more knots if the test rejects it for want of them.

        With many rows, a spline's own error could pass for another index. Knots are added while
        each doubling removes half of the evidence, on the scale of log p.
        """
        data = self.rungs[rung]
        before, pvalue = 0.0, self._test(state, rung)
        while before**0.5 < pvalue <= level and (richer := doubled(state, data)):
            state = richer
            before, pvalue = pvalue, self._test(state, rung)
        return state, pvalue

    def _enough(self, state: State, rung: int, most: int) -> State:
        data = self.rungs[rung]
        level = LEVEL if rung == len(self.rungs) - 1 else _SUBSAMPLE_LEVEL
        while True:
            enriched, pvalue = self._enriched(state, rung, level)
            if pvalue > level or state.model.d == most:
                return enriched
            larger = self._grown(state, data)
            rescued = self._rescued(state, larger, data)
            if rescued is not None and self._test(rescued, rung) > level:
                return rescued
            state = larger

    def choose(self, most: int) -> State:
        """The fit with the least d, up to `most`, that the test does not reject."""
        state = self._null
        for rung in track(range(len(self.rungs)), "Fitting"):
            if rung:
                state = self._carried(state, self.rungs[rung])
            state = self._enough(state, rung, most)
        return state

    def given(self, d: int) -> State:
        """The fit with d indices. Each is added on the first rung that shows a sign of it."""
        state = self._null
        last = len(self.rungs) - 1
        for rung in track(range(len(self.rungs)), "Fitting"):
            data = self.rungs[rung]
            if rung:
                state = self._carried(state, data)
            while state.model.d < d and (rung == last or self._test(state, rung) <= LEVEL):
                state = self._grown(state, data)
            if not rung and 0 < d == state.model.d < len(data.columns):
                state = self._checked(state, data)
        return state

    def _checked(self, state: State, data: Data) -> State:
        """A fit that the test rejects may be a local optimum, which a larger fit would pass."""
        enriched, pvalue = self._enriched(state, 0, LEVEL)
        if pvalue > LEVEL:
            return enriched
        return self._rescued(state, self._grown(state, data), data) or enriched

    def beyond(self, state: State, most: int) -> list[float]:
        """The p-values of the fits with more indices than `state`, up to `most`.

        No evidence calls for those indices, so they are sought only among the rows in memory.
        """
        data = [one for one in self.rungs if one.summer is None][-1]
        state = State.of(state.model, data)
        pvalues = []
        while state.model.d < most:
            state = self._grown(state, data)
            pvalues.append(dimension_pvalue(Sandwich(state, data)))
        return pvalues

    def resumed(self, directions: Array) -> State:
        """The fit nearest `directions`."""
        state = finished(_trial(self._null, self.rungs[0], directions), self.rungs[0])
        for data in self.rungs[1:]:
            state = self._carried(state, data)
        return state
