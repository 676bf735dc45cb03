"""The rows that a plot shows, and the fitted model at points among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import checks
from ..display.panels import Key
from ..model import reduction
from ..model.fit import Fit
from ..model.goodness import targets
from ..numerics import empirical
from ..numerics.arrays import Array, spaced
from ..numerics.student import critical_value
from ..sample.sample import Sample
from ..smooth.families import Multinomial
from ..smooth.forecast import Forecast, Functional, Points
from ..smooth.outcomes import Classes, Outcome, Survival

# More rows would not change a picture.
_MOST_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Response:
    """`levels` name the classes of a response that is drawn as their probabilities.

    A survival time is drawn as the chance of lasting beyond `horizon`, since a median may lie
    far past the end of follow-up.
    """

    position: int
    name: str
    outcome: Outcome
    levels: Sequence[Any] | None
    horizon: float | None

    @property
    def has_many_curves(self) -> bool:
        return self.levels is not None and len(self.levels) > 2

    @property
    def label(self) -> str:
        """What the fitted function gives."""
        if self.horizon is not None:
            return f"P({self.name} > {self.horizon:g})"
        if self.levels is None:
            return self.name
        return "Probability" if self.has_many_curves else f"P({self.name} = {self.levels[1]})"

    @property
    def key(self) -> Key:
        return Key(self.name, self.levels or ())

    @property
    def fitted(self) -> Functional:
        """One output; or, of three or more classes, one for each."""
        outcome = self.outcome
        if isinstance(outcome, Survival):
            return lambda eta: outcome.survival(eta, np.array([self.horizon]))
        if self.levels is None:
            return lambda eta: outcome.expected(eta)[None]
        assert isinstance(outcome, Classes)
        first = 0 if self.has_many_curves else 1
        return lambda eta: outcome.family.probabilities(eta)[first:]

    def codes(self, y: Array) -> Array:
        assert isinstance(self.outcome, Classes)
        return self.outcome.family.codes(y)


@dataclass(frozen=True, eq=False)
class Scene:
    """`level` is that of the bands, or None for none."""

    fit: Fit
    level: float | None
    most_rows: int = _MOST_ROWS

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.fit.seed)

    @property
    def forecast(self) -> Forecast:
        return self.fit.smoother.forecast

    @property
    def critical(self) -> float:
        assert self.level is not None
        return critical_value(self.fit.model.source.free_units, self.level)

    @cached_property
    def positions(self) -> Array:
        """Of the rows shown, among those in memory."""
        count = len(self.fit.model.source.resident)
        if count <= self.most_rows:
            return np.arange(count)
        return np.sort(self.rng().choice(count, self.most_rows, replace=False))

    @cached_property
    def rows(self) -> Sample:
        rows = self.fit.model.source.resident
        return rows if len(rows) <= self.most_rows else rows.take(self.positions)

    @property
    def sampling_note(self) -> str:
        total = self.fit.model.design.n_rows
        return f"A random {len(self.rows):,} of {total:,} rows. " if len(self.rows) < total else ""

    @cached_property
    def responses(self) -> list[Response]:
        found = []
        for position, name, classes, _ in targets(self.fit):
            outcome = self.forecast.outcomes[position]
            levels = None if classes is None else list(classes)
            if levels is None and isinstance(outcome, Classes) and len(outcome.family.values) == 2:
                levels = [f"{value:g}" for value in outcome.family.values]
            found.append(Response(position, name, outcome, levels, self._horizon))
        return found

    @property
    def _horizon(self) -> float | None:
        """The median time under observation, to two digits."""
        if not self.is_survival:
            return None
        (median,) = empirical.quantiles(self.rows.y[:, 0], self.rows.counts, [0.5])
        return float(f"{median:.2g}")

    @property
    def is_survival(self) -> bool:
        return isinstance(self.forecast.outcomes[0], Survival)

    @property
    def is_nominal(self) -> bool:
        """Whether the only response has three or more classes, in no order."""
        families = self.forecast.model.families
        return len(families) == 1 and isinstance(families[0], Multinomial)

    @cached_property
    def indices(self) -> Array:
        """(rows, d): as `reduce()` gives them."""
        centre = reduction.Reducer.of(self.fit).centre
        return reduction.project(self.rows.columns, centre, self.fit.directions, len(self.rows))

    @cached_property
    def _medians(self) -> Array:
        some = spaced(len(self.rows), _MOST_ROWS)
        weights = self.rows.counts[some]
        return np.array([empirical.quantiles(t, weights, [0.5])[0] for t in self.indices[some].T])

    @cached_property
    def _regression(self) -> tuple[Array, Array, Array]:
        """The means of the indices and of the predictors, and the latter's slopes on the former."""
        some = spaced(len(self.rows), _MOST_ROWS)
        t = self.indices[some]
        x = self.rows.take(some).x
        mean = t.mean(axis=0)
        centre = x.mean(axis=0)
        sd = t.std(axis=0) + 1e-300
        slopes = np.linalg.pinv((t - mean) / sd) @ (x - centre)
        return mean, centre, slopes / sd[:, None]

    @cached_property
    def usual_group(self) -> int:
        groups = self.rows.groups
        return 0 if groups is None else int(np.bincount(groups, self.rows.counts).argmax())

    def at(self, free: dict[int, Array], groups: Array | int) -> Points:
        """Typical predictors with the given values of some indices, and all else held fixed."""
        rows = self.rows
        count = len(next(iter(free.values())))
        t = np.tile(self._medians, (count, 1))
        for j, values in free.items():
            t[:, j] = values
        mean, centre, slopes = self._regression

        def held(part: Array | None) -> Array | None:
            if part is None:
                return None
            return np.repeat(np.average(part, 0, rows.counts, keepdims=True), count, axis=0)

        codes = None if rows.groups is None else np.broadcast_to(groups, count)
        return Points(centre + (t - mean) @ slopes, codes, held(rows.covariates), held(rows.offset))

    def held(self, free: int, holds_group: bool) -> str:
        """In words, what `at` holds fixed when `free` indices vary."""
        rows = self.rows
        design = self.fit.model.design
        parts = []
        if self.fit.d > free:
            several = self.fit.d > free + 1
            parts.append(
                "other indices at their medians" if several else "other index at its median"
            )
        if rows.covariates is not None:
            parts.append("covariates at their means")
        if rows.offset is not None:
            parts.append("offset at its mean")
        if holds_group and design.group_levels is not None:
            parts.append(f"group at {design.group_levels[self.usual_group]}")
        return f"Held fixed: the {checks.listing(parts)}. " if parts else ""

    def eta(self, points: Points, response: Response) -> Array:
        return self.forecast.apply(lambda eta: eta, points, response.position)

    @cached_property
    def own_eta(self) -> list[Array]:
        """Each response's, at the rows themselves."""
        return [self.eta(Points.of(self.rows), response) for response in self.responses]
