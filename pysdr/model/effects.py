"""Average marginal effects, each corrected from the residuals of the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import checks
from ..errors import SDRError
from ..numerics.arrays import Array
from ..numerics.empirical import quantiles, two_digits
from ..progress import track
from ..sample.sample import Sample
from ..smooth.correction import Correction
from ..smooth.forecast import Forecast, Points
from ..smooth.restricted import RestrictedMean
from .averages import GRADIENT_ROWS, Averages
from .fit import Fit
from .goodness import Target

# Half a central difference, in standard deviations of an index or a covariate.
_STEP = 1e-4
# By default a horizon is the time to which this share of the rows are followed.
_FOLLOWED = 0.1


class Change(NamedTuple):
    """In each row's outputs (outputs, rows), and in the mean of the correction's features."""

    by_row: Array
    features: Array

    def minus(self, other: Change) -> Change:
        return Change(self.by_row - other.by_row, self.features - other.features)


class Estimated(NamedTuple):
    """Of one output: some effects, deviations (r, effects) whose cross-products sum to their
    covariance, and the degrees of freedom of each."""

    estimates: Array
    errors: Array
    dfs: Array

    @classmethod
    def joined(cls, each: Sequence[Estimated]) -> Estimated:
        """Side by side. Deviations of different kinds count as independent."""
        lengths = sorted({len(one.errors) for one in each})
        blocks = [
            [one.errors if len(one.errors) == r else np.zeros((r, len(one.dfs))) for one in each]
            for r in lengths
        ]
        estimates = np.concatenate([one.estimates for one in each])
        return cls(estimates, np.block(blocks), np.concatenate([one.dfs for one in each]))


@dataclass(frozen=True, eq=False)
class MarginalEffects:
    averages: Averages
    targets: Sequence[Target]
    horizon: float | None = None
    coarse: list[str] = field(default_factory=list)
    """Filled by `summaries`: the variables whose slope was taken over a wide step."""
    failures: dict[str, str] = field(default_factory=dict)
    """Filled by `summaries`: why a variable has no effect to show."""

    @classmethod
    def of(cls, fit: Fit, horizon: float | None = None) -> MarginalEffects:
        averages = Averages(fit)
        rows = fit.model.source.resident
        if rows.events is None:
            if horizon is not None:
                raise SDRError("horizon= needs Surv(time, event) on the left of the formula.")
            return cls(averages, averages.targets)
        horizon = _horizon(rows, horizon)
        target = averages.targets[0]._replace(restricted=RestrictedMean.of(rows, horizon))
        return cls(averages, [target], horizon)

    @property
    def fit(self) -> Fit:
        return self.averages.fit

    @property
    def _forecast(self) -> Forecast:
        return self.averages.fitted.forecast

    @cached_property
    def _correction(self) -> Correction | None:
        """None where the rows are too few for it, as they are for the index model's tests."""
        if not self.fit.model.has_analysis:
            return None
        fitted = self.averages.fitted
        given = (self.targets, self._forecast)
        by_row = partial(_fitted, *given), partial(_observed, *given)
        return Correction(fitted.model, fitted.reader, fitted.stages[-1], *by_row)

    def _predictions(self, points: Points) -> Array:
        """(outputs, rows)"""
        return np.vstack([target.fitted(self._forecast, points) for target in self.targets])

    def _features(self, points: Points, width: Any = 1.0) -> Array:
        """(outputs, k): the mean of the correction's features, each row's over its `width`."""
        if self._correction is None:
            return np.zeros((len(self.averages.outputs), 0))
        some = slice(GRADIENT_ROWS)
        counts = self.averages.rows.counts[some]
        weights = counts / counts.sum() / (width[some] if np.ndim(width) else width)
        return self._correction.features.total(points.part(some), weights)

    def _at(self, points: Points, width: Any = 1.0) -> Change:
        return Change(self._predictions(points) / width, self._features(points, width))

    def estimated(self, changes: Sequence[Change]) -> list[Estimated]:
        """For each output. The rows' own spread adds to the error of the correction."""
        averages = self.averages
        weights = averages.rows.counts / averages.rows.total_weight
        found = []
        for output in range(len(averages.outputs)):
            by_row = np.array([one.by_row[output] for one in changes])
            if self._correction is None:
                unknown = np.full(len(changes), np.nan)
                found.append(Estimated(by_row @ weights, unknown[None], unknown))
                continue
            totals = np.array([one.features[output] for one in changes])
            shifts, errors, dfs = self._correction.corrected(output, totals)
            errors = np.vstack([errors, averages.deviations(by_row).T])
            found.append(Estimated(by_row @ weights + shifts, errors, dfs))
        return found

    @cached_property
    def _basis(self) -> Array:
        return self._forecast.coding.root @ self._forecast.model.directions

    @cached_property
    def _index_slopes(self) -> Array:
        """(d, outputs, rows)"""
        points = self.averages.points
        sd = self.fit.scale.location[1][:, None]
        # A step along a vector of the dual basis moves one index alone.
        duals = sd * np.linalg.pinv(self._basis * sd).T
        steps = _STEP * np.linalg.norm(self._forecast.model.directions, axis=0)
        slopes = np.empty((len(steps), len(self.averages.outputs), len(points.x)))
        for k, step in enumerate(steps):
            high = self._predictions(points._replace(x=points.x + step * duals[:, k]))
            low = self._predictions(points._replace(x=points.x - step * duals[:, k]))
            slopes[k] = (high - low) / (2 * step)
        return slopes

    def _plain_slope(self, name: str) -> Change:
        """Of a column of its own. By the chain rule, its values need no pass over the rows."""
        averages = self.averages
        column = np.searchsorted(self.fit.model.active, averages.variables.plain[name])
        by_row = np.tensordot(self._basis[column], self._index_slopes, 1)
        if self._correction is None:
            return Change(by_row, by_row[:, :0])
        (change,) = averages.variables.changes(name)
        width = averages.of_rows(change.width)
        high = self._features(averages.varied(name, change.high, GRADIENT_ROWS), width)
        low = self._features(averages.varied(name, change.low, GRADIENT_ROWS), width)
        return Change(by_row, high - low)

    @cached_property
    def _moving(self) -> set[str]:
        """The variables that reach the prediction. A penalty may leave few of very many."""
        model = self.fit.model
        formula = model.design.formula
        loaded = model.active[self.fit.directions.any(axis=1)]
        terms = [formula.terms[model.design.columns[j].term] for j in loaded]
        return {name for one in (*terms, *formula.linear_factors) for name in one.variables}

    def _changes(self, name: str) -> Iterator[tuple[str, Change]]:
        averages = self.averages
        if name in averages.variables.plain:
            yield name, self._plain_slope(name)
            return
        changes = averages.variables.changes(name)
        if self._correction is None and name not in self._moving:
            zeros = np.zeros((len(averages.outputs), len(averages.rows)))
            yield from ((one.label, Change(zeros, zeros[:, :0])) for one in changes)
            return
        baseline = None
        for change in changes:
            width = averages.of_rows(change.width)
            baseline = baseline or self._at(averages.varied(name, change.low), width)
            yield change.label, self._at(averages.varied(name, change.high), width).minus(baseline)
        if any(change.wide for change in changes):
            self.coarse.append(name)

    def _group_changes(self) -> Iterator[tuple[str, Change]]:
        design = self.fit.model.design
        if design.group_levels is None:
            return
        points = self.averages.points
        codes = range(len(design.group_levels))
        baseline, *others = (
            self._at(points._replace(groups=np.full(len(points.x), k))) for k in codes
        )
        for level, other in zip(design.group_levels[1:], others, strict=True):
            yield f"{design.group_name or 'group'}[T.{level}]", other.minus(baseline)

    def covariate_changes(self) -> list[Change]:
        """For each covariate column: its slope, or its change between its two values. A level's
        is from the rows' having none of its factor's levels."""
        points = self.averages.points
        assert points.covariates is not None
        values = points.covariates
        roles = np.array([column.role for column in self.fit.model.design.covariate_columns])
        least, greatest = values.min(axis=0), values.max(axis=0)
        has_two_values = ((values == least) | (values == greatest)).all(axis=0) & (least < greatest)
        steps = _STEP * self._forecast.coding.covariate_scale
        baselines: dict[tuple[int, ...], Change] = {}
        found = []
        for j in track(range(len(roles)), "Finding effects"):
            low, high = values.copy(), values.copy()
            own = np.flatnonzero(roles == roles[j]) if roles[j] >= 0 else np.array([j])
            if has_two_values[j] and (own.size == 1 or np.isin(values[:, own], [0, 1]).all()):
                low[:, own] = high[:, own] = least[own]
                high[:, j] = greatest[j]
            else:
                own = np.array([j])
                low[:, j] -= steps[j]
                high[:, j] += steps[j]
            width = high[0, j] - low[0, j]
            if tuple(own) not in baselines:
                baselines = {tuple(own): self._at(points._replace(covariates=low), width)}
            changed = self._at(points._replace(covariates=high), width)
            found.append(changed.minus(baselines[tuple(own)]))
        return found

    @cached_property
    def _used(self) -> set[str]:
        """The variables that have a column in the fit."""
        design = self.fit.model.design
        terms = [design.formula.terms[design.columns[j].term] for j in self.fit.model.active]
        return {name for term in (*terms, *design.formula.covariates) for name in term.variables}

    def _labelled_changes(self, name: str) -> Sequence[tuple[str, Change | None]]:
        """None if it has no effect to show."""
        try:
            if name in self._used:
                return list(self._changes(name))
            self.failures[name] = "Its columns were set aside."
        except SDRError as error:
            self.failures[name] = str(error)
        return [(name, None)]

    def summaries(self) -> tuple[pd.MultiIndex, Array]:
        """The (outcome, predictor) of each effect; and (3, effects) its estimate, standard error
        and degrees of freedom."""
        averages = self.averages
        names = track(averages.names, "Finding effects")
        found = [pair for name in names for pair in self._labelled_changes(name)]
        found += self._group_changes()
        changes = {j: change for j, (_, change) in enumerate(found) if change}
        summaries = np.full((3, len(averages.outputs), len(found)), np.nan)
        for output, one in enumerate(self.estimated(list(changes.values())) if changes else ()):
            std_errors = np.linalg.norm(one.errors, axis=0)
            summaries[:, output, list(changes)] = one.estimates, std_errors, one.dfs
        levels = [averages.outputs, [label for label, _ in found]]
        index = pd.MultiIndex.from_product(levels, names=["outcome", "predictor"])
        return index, summaries.reshape(3, -1)


def _fitted(targets: Sequence[Target], forecast: Forecast, rows: Sample) -> Array:
    return np.vstack([target.fitted(forecast, Points.of(rows)) for target in targets])


def _observed(targets: Sequence[Target], forecast: Forecast, rows: Sample) -> Array:
    return np.vstack([target.observed(forecast, rows) for target in targets])


def _horizon(rows: Sample, given: float | None) -> float:
    """By default it is rounded down to two digits."""
    times = rows.y[:, 0]
    if given is None:
        return two_digits(quantiles(times, rows.counts, [1 - _FOLLOWED - 1e-9])[0] or times.max())
    if not checks.is_number(given) or not 0 < given <= times.max():
        raise SDRError(
            f"horizon={given!r} is not valid: give a time above 0 and within the follow-up, which "
            f"ends at {times.max():g}."
        )
    return float(given)
