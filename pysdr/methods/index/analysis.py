"""The index model of some rows, and the tests that it gives. Each part is fitted on first use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...numerics.arrays import Array
from ...sample.sample import Source
from ...smooth.families import Family
from ...smooth.fitted import Fitted, free_reader
from ...smooth.ladder import Reader
from ...smooth.rows import Data
from ...smooth.search import Search
from ...smooth.state import State
from ...smooth.strays import Fences
from ...smooth.terms import Hypothesis, TermTests

# More indices than this are seldom a useful reduction, and their splines grow costly.
DEFAULT_MAX_D = 5
# Past the second, an index is tried only with this many observations for each loading.
_ROWS_PER_LOADING = 5
MOST_DIRECTIONS = 10
MOST_CLASSES = 100
# The tests need this many more observations than columns, or else twice as many, and
# never fewer than so many more. Our choice.
_SPARE_ROWS = 15
_FEWEST_SPARE_ROWS = 5


def obstacle(source: Source) -> str | None:
    """Why the index model's tests cannot be had for these rows, if they cannot."""
    columns = source.p + source.n_groups - 1 + source.n_covariates
    least = columns + min(max(columns, _FEWEST_SPARE_ROWS), _SPARE_ROWS)
    if source.n < least:
        return f"needs more rows: {least:,} for {columns:,} columns, where there are {source.n:,}"
    if max(source.classes) > MOST_CLASSES:
        return f"takes up to {MOST_CLASSES} classes, and there are {max(source.classes):,}"
    return None


@dataclass(frozen=True, eq=False)
class Choice:
    """The fit that the tests chose, and for each d up to its own the p-value that d is enough.

    A p-value was found on the number of `observations` beside it. `firm` is the fit without
    any last index for which the evidence was only moderate.
    """

    fitted: Fitted
    firm: Fitted
    pvalues: list[float]
    observations: list[int]


@dataclass(frozen=True, eq=False)
class Analysis:
    """`starts` are further bases (p, k) to search from. `parent` is a fit to these rows with more
    columns, and `columns` are the positions among its of those that are here.
    """

    source: Source
    families: tuple[Family, ...]
    starts: Sequence[Array] = ()
    parent: Fitted | None = None
    columns: Array | None = None
    _choices: dict[int, Choice] = field(default_factory=dict)
    _given: dict[int, Fitted] = field(default_factory=dict)
    _pvalues: dict[tuple[int, ...], float] = field(default_factory=dict)

    @cached_property
    def _reader(self) -> Reader:
        return free_reader(self.source, self.families)

    @property
    def fences(self) -> Fences | None:
        """What marks the rows that the model leaves out, if it leaves out any."""
        return self._reader.fences

    @cached_property
    def _rungs(self) -> list[Data]:
        return self._reader.ladder(self.source)

    def _search(self) -> Search:
        root = self._reader.coding.root
        starts = [np.linalg.qr(np.linalg.solve(root, one)).Q for one in self.starts]
        warm = None
        if self.parent and self.columns is not None:
            warm = self.parent.carried_to(self._reader, self.columns)
        return Search(self.families, self._rungs, starts, warm)

    def _fitted(self, state: State) -> Fitted:
        return Fitted(self.source, self._reader, self._rungs, state)

    @property
    def default_max_d(self) -> int:
        affordable = self.source.n // (_ROWS_PER_LOADING * max(self.source.p, 1))
        return min(max(affordable, 2), DEFAULT_MAX_D, self.source.p)

    def choice(self, most: int | None = None) -> Choice:
        most = self.default_max_d if most is None else min(most, self.source.p)
        if most not in self._choices:
            search = self._search()
            state = search.choose(most)
            evidence = [search.evidence[d] for d in range(state.model.d + 1)]
            sizes = [round(rung.resident.copies.sum()) for rung in self._rungs]
            # A subspace that is enough lies within larger ones, so the p-values may only rise.
            pvalues = np.maximum.accumulate([one.pvalue for one in evidence]).tolist()
            observations = [sizes[one.rung] for one in evidence]
            fitted = self._fitted(state)
            firm = fitted if search.firm in (None, state) else self._fitted(search.firm or state)
            self._choices[most] = Choice(fitted, firm, pvalues, observations)
        return self._choices[most]

    @property
    def chosen_so_far(self) -> Fitted | None:
        """The default choice's fit, if it has been made."""
        choice = self._choices.get(self.default_max_d)
        return None if choice is None else choice.fitted

    def given(self, d: int) -> Fitted:
        if d not in self._given:
            self._given[d] = self._fitted(self._search().given(d))
        return self._given[d]

    def covering(self, d: int) -> Fitted:
        """The chosen fit, or one of d indices if that has fewer."""
        chosen = self.choice().fitted
        return chosen if chosen.model.d >= d else self.given(d)

    def dimension_pvalues(self, count: int) -> list[float]:
        """That d = 0, 1, ..., `count` - 1 indices are enough."""
        choice = self.choice()
        further = self._search().beyond(choice.fitted.state, count - 1)
        return np.maximum.accumulate([*choice.pvalues, *further])[:count].tolist()

    def term_pvalues(self, hypotheses: Sequence[Hypothesis]) -> Array:
        """A further index can stand in for any derived term, so one that is in doubt is left out
        of the model in which those are tested."""
        choice = self.choice()
        for derived, fitted in ((False, choice.fitted), (True, choice.firm)):
            new = [one for one in hypotheses if one.derived == derived]
            new = [one for one in new if tuple(one.columns) not in self._pvalues]
            if new:
                found = TermTests(fitted.sandwich, self._rungs).pvalues(new)
                self._pvalues.update(zip((tuple(one.columns) for one in new), found, strict=True))
        return np.array([self._pvalues[tuple(one.columns)] for one in hypotheses])
