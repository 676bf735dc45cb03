"""Predictions averaged over the fitted rows, as one variable changes.

The estimates are the fit's own. Their errors come from the index model, and where that is
another fit, the difference between the two counts as bias, as it does for the loadings.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..design.in_memory import InMemory
from ..design.partitioned import Partitioned
from ..errors import SDRError
from ..numerics.arrays import Array
from ..numerics.student import critical_value, two_sided_pvalue
from ..progress import track
from ..sample.sample import Sample
from ..smooth.forecast import Forecast, Points
from .changes import Change, Variables
from .fit import Fit
from .goodness import Target, targets
from .loadings import Loadings
from .term_tests import CoordinateTest

COLUMNS = ["estimate", "std_error", "lower", "upper", "pvalue"]
# Our limits, for speed alone. An average is over at least this many rows, if there are so many. It
# has more if all of a table's averages then take no more than this many passes over the data.
_LEAST_ROWS = 10_000
_PASSES = 3
# Of a Dask frame, this many values are brought into memory, counting at least so many to a row.
_DASK_VALUES = 2_000_000
_LEAST_WIDTH = 10
# The gradient behind a standard error needs only to be close, and a curve only to look right.
_GRADIENT_ROWS = 4_000
_CURVE_ROWS = 1_000
# Half a central difference, in standard deviations of an index.
_INDEX_STEP = 1e-4
# A curve leaves out this share of the values at each end, where the fit is least sure.
_CURVE_TAIL = 0.01


@dataclass(frozen=True, eq=False)
class Average:
    """Values to be averaged over the rows, or the difference of two such.

    Attributes
    ----------
    by_row : (forecasts, outputs, rows)
        From the fit's own forecast, and last from the one that gives the errors.
    errors : (outputs, r)
        The deviations of the last one's average that come from its parameters.
    """

    by_row: Array
    errors: Array

    def __sub__(self, other: Average) -> Average:
        return Average(self.by_row - other.by_row, self.errors - other.errors)


@dataclass(frozen=True, eq=False)
class Averages:
    fit: Fit
    most: int | None = None
    """A limit to the rows, in place of the usual one."""
    design: InMemory | None = None
    """The rows to draw from, if they are already in memory."""
    coarse: list[str] = field(default_factory=list)
    """Filled by `summaries`: the variables whose slope was taken over a wide step."""
    failures: dict[str, str] = field(default_factory=dict)
    """Filled by `summaries`: why a variable has no effect to show."""

    @cached_property
    def _design(self) -> InMemory:
        design = self.design or self.fit.model.design
        if isinstance(design, Partitioned):
            return design.in_memory(_DASK_VALUES // max(len(design.columns), _LEAST_WIDTH))
        assert isinstance(design, InMemory)
        return design

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self._design)

    @property
    def names(self) -> list[str]:
        return list(self._variables.users)

    @cached_property
    def _targets(self) -> list[Target]:
        return targets(self.fit)

    @property
    def outputs(self) -> list[str]:
        return [label for target in self._targets for label in target.labels]

    @cached_property
    def _positions(self) -> Array:
        """A simple random sample of the rows, in random order; or else all of them."""
        sample = self._design.sample
        others = sample.p + sample.n_covariates - len(self._variables.plain)
        passes = 2 * (self.fit.d + others) + 1
        most = self.most or max(_LEAST_ROWS, _PASSES * len(sample) // passes)
        if len(sample) <= min(most, _GRADIENT_ROWS):
            return np.arange(len(sample))
        drawn = np.random.default_rng(0).choice(len(sample), min(most, len(sample)), replace=False)
        return np.argsort(sample.y[:, 0])[drawn]

    @cached_property
    def rows(self) -> Sample:
        return self._design.sample.take(self._positions, compact=False)

    def levels(self, name: str) -> list[Any] | None:
        return self._variables.levels(name)

    def values(self, name: str) -> Any:
        return self._design.variable(name).values[self._positions]

    @cached_property
    def _forecasts(self) -> list[Forecast]:
        """The fit's own, and last the one that gives the errors."""
        fit = self.fit
        own = fit.smoother.forecast
        if not fit.model.has_analysis or (fit.index_fit and fit.d):
            return [own]
        return [own, fit.model.analysis.covering(max(fit.d, 1)).forecast]

    @cached_property
    def _points(self) -> Points:
        return Points.of(self.rows.select(self.fit.model.active))

    def _varied(self, name: str, values: Any, most: int | None = None) -> Points:
        """The first `most` rows, with the variable at these values."""
        columns, covariates, offset = self._design.varied(name, values, self._positions[:most])
        active = self.fit.model.active
        if len(columns) > len(active):
            columns = columns[active]
        groups = None if self.rows.groups is None else self.rows.groups[:most]
        return Points(columns.T, groups, covariates, offset)

    def _predictions(self, forecast: Forecast, points: Points) -> Array:
        """(outputs, rows)"""
        return np.vstack([target.fitted(forecast, points) for target in self._targets])

    def _errors(self, points: Points, width: Any = 1.0) -> Array:
        """(outputs, r): by the delta method, of the average of the predictions over `width`."""
        if not self.fit.model.has_analysis:
            return np.zeros((len(self.outputs), 0))
        forecast = self._forecasts[-1]
        some = slice(_GRADIENT_ROWS)
        counts = self.rows.counts[some]
        weights = counts / counts.sum() / (width[some] if np.ndim(width) else width)
        points = points.part(some)
        return np.vstack(
            [
                forecast.total_errors(target.functional(forecast), points, weights, target.response)
                for target in self._targets
            ]
        )

    def _at(self, points: Points, width: Any = 1.0) -> Average:
        """The predictions, each over its `width`."""
        by_row = np.array([self._predictions(forecast, points) for forecast in self._forecasts])
        return Average(by_row / width, self._errors(points, width))

    def _summary(self, average: Average) -> Array:
        """(3, outputs): the estimate, the index model's, and the latter's standard error."""
        rows = self.rows
        weights = rows.counts / rows.total_weight
        means = average.by_row @ weights
        deviations = (average.by_row[-1] - means[-1][:, None]) * weights
        if rows.units is not None:
            deviations = np.array([np.bincount(rows.units, one) for one in deviations])
        elif len(rows) == self.fit.model.source.n_rows:
            deviations /= np.sqrt(rows.frequencies)
        from_rows = (deviations**2).sum(axis=1)
        from_parameters = (average.errors**2).sum(axis=1)
        std_error = np.sqrt(from_rows + from_parameters)
        if not self.fit.model.has_analysis:
            std_error[:] = np.nan
        return np.array([means[0], means[-1], std_error])

    @cached_property
    def _index_slopes(self) -> list[tuple[Array, Array]]:
        """For each forecast: its basis (p, d), and the slopes (d, outputs, rows) in its indices."""
        found = []
        points = self._points
        sd = self.fit.scale.location[1][:, None]
        for forecast in self._forecasts:
            basis = forecast.coding.root @ forecast.model.directions
            # A step along a vector of the dual basis moves one index alone.
            duals = sd * np.linalg.pinv(basis * sd).T
            steps = _INDEX_STEP * np.linalg.norm(forecast.model.directions, axis=0)
            slopes = np.empty((len(steps), len(self.outputs), len(self.rows)))
            for k, step in enumerate(steps):
                shift = step * duals[:, k]
                high = self._predictions(forecast, points._replace(x=points.x + shift))
                low = self._predictions(forecast, points._replace(x=points.x - shift))
                slopes[k] = (high - low) / (2 * step)
            found.append((basis, slopes))
        return found

    def _width(self, change: Change) -> Any:
        return change.width[self._positions] if np.ndim(change.width) else change.width

    def _plain_slope(self, name: str) -> Average:
        """Of a column of its own. By the chain rule, its values need no pass over the rows."""
        column = np.searchsorted(self.fit.model.active, self._variables.plain[name])
        by_row = [np.tensordot(basis[column], slopes, 1) for basis, slopes in self._index_slopes]
        errors = np.zeros((len(self.outputs), 0))
        if self.fit.model.has_analysis:
            (change,) = self._variables.changes(name)
            width = self._width(change)
            high = self._errors(self._varied(name, change.high, _GRADIENT_ROWS), width)
            low = self._errors(self._varied(name, change.low, _GRADIENT_ROWS), width)
            errors = high - low
        return Average(np.array(by_row), errors)

    @cached_property
    def _moving(self) -> set[str]:
        """The variables that reach the prediction. A penalty may leave few of very many."""
        model = self.fit.model
        formula = model.design.formula
        loaded = model.active[self.fit.directions.any(axis=1)]
        terms = [formula.terms[model.design.columns[j].term] for j in loaded]
        return {name for one in (*terms, *formula.linear_factors) for name in one.variables}

    def _effects(self, name: str) -> Iterator[tuple[str, Average]]:
        if name in self._variables.plain:
            yield name, self._plain_slope(name)
            return
        changes = self._variables.changes(name)
        if not self.fit.model.has_analysis and name not in self._moving:
            zeros = np.zeros((1, len(self.outputs), len(self.rows)))
            for change in changes:
                yield change.label, Average(zeros, np.zeros((len(self.outputs), 0)))
            return
        baseline = None
        for change in changes:
            width = self._width(change)
            baseline = baseline or self._at(self._varied(name, change.low), width)
            yield change.label, self._at(self._varied(name, change.high), width) - baseline
        if any(change.wide for change in changes):
            self.coarse.append(name)

    def _in_group(self, code: int) -> Average:
        return self._at(self._points._replace(groups=np.full(len(self.rows), code)))

    def _group_effects(self) -> Iterator[tuple[str, Average]]:
        design = self.fit.model.design
        if design.group_levels is None:
            return
        baseline = self._in_group(0)
        for code, level in enumerate(design.group_levels[1:], 1):
            yield f"{design.group_name or 'group'}[T.{level}]", self._in_group(code) - baseline

    @cached_property
    def _terms(self) -> dict[str, list[int]]:
        """For each variable, the terms that use it and have a column in the fit."""
        model = self.fit.model
        found: dict[str, list[int]] = {}
        for term in sorted({model.design.columns[j].term for j in model.active}):
            for name in model.design.formula.terms[term].variables:
                found.setdefault(name, []).append(term)
        return found

    def _term_pvalues(self) -> dict[str, float]:
        """The p-value that each variable plays no part, which bounds that of its effect."""
        model = self.fit.model
        if not model.has_analysis:
            return {}
        test = CoordinateTest.of("index")
        table = test.table(model, list(self._terms.values()), list(self._terms))
        found = table["pvalue"].fillna(1).to_dict()
        if covariates := model.design.formula.covariates:
            pvalues = Loadings(self.fit).covariate_tests()["pvalue"].fillna(1)
            for term, pvalue in zip(covariates, pvalues, strict=True):
                found |= {name: min(pvalue, found.get(name, 1)) for name in term.variables}
        return found

    def _variable_summaries(self, name: str) -> list[tuple[str, Array]]:
        """The label and `_summary` of each effect of a variable; NaN if it has none to show."""
        covariates = self._design.formula.covariates
        if name in self._terms or any(name in term.variables for term in covariates):
            try:
                return [(label, self._summary(effect)) for label, effect in self._effects(name)]
            except SDRError as error:
                self.failures[name] = str(error)
        else:
            self.failures[name] = "Its columns were set aside."
        return [(name, np.full((3, len(self.outputs)), np.nan))]

    def summaries(self) -> tuple[pd.MultiIndex, Array]:
        """The (outcome, predictor) of each effect, and all that `effect_table` needs of it.

        That is (4, effects): the estimate, the index model's estimate, the latter's standard
        error, and the p-value of the variable's terms.
        """
        term_pvalues = self._term_pvalues()
        found = [
            (label, summary, term_pvalues.get(name, 0.0))
            for name in track(self.names, "Finding effects")
            for label, summary in self._variable_summaries(name)
        ]
        found += [(label, self._summary(effect), 0.0) for label, effect in self._group_effects()]
        labels = []
        stacked = np.empty((4, len(self.outputs), len(found)))
        for j, (label, summary, term_pvalue) in enumerate(found):
            labels.append(label)
            stacked[:3, :, j] = summary
            stacked[3, :, j] = term_pvalue
        index = pd.MultiIndex.from_product([self.outputs, labels], names=["outcome", "predictor"])
        return index, stacked.reshape(4, -1)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """By (outcome, predictor): each average marginal effect, in `COLUMNS`."""
        return effect_table(*self.summaries(), self.fit.model.source.n_units, level)

    @cached_property
    def _for_curves(self) -> Averages:
        return replace(self, most=_CURVE_ROWS, design=self._design)

    def curve(self, name: str, level: float = 0.95, count: int = 25) -> pd.DataFrame:
        """By (outcome, value): the average prediction, were `name` that value in every row."""
        grid = self._variables.levels(name)
        if grid is None:
            first, last = np.nanquantile(self.values(name), [_CURVE_TAIL, 1 - _CURVE_TAIL])
            grid = np.linspace(first, last, count).tolist()
        fewer = self._for_curves
        each = [fewer._summary(fewer._at(fewer._varied(name, value))) for value in grid]
        summaries = np.transpose(each, (1, 2, 0))
        bounds = _interval(summaries, self.fit.model.source.n_units, level)
        columns = np.array([summaries[0], *bounds])
        low, high = np.transpose([self._range(one) for one in self._targets for _ in one.labels])
        columns = np.clip(columns, low[:, None], high[:, None])
        values = pd.Index(grid, tupleize_cols=False)
        index = pd.MultiIndex.from_product([self.outputs, values], names=["outcome", "value"])
        return pd.DataFrame(columns.reshape(3, -1).T, index, ["estimate", "lower", "upper"])

    def _range(self, target: Target) -> tuple[float, float]:
        outcome = self._forecasts[0].outcomes[target.response]
        return outcome.bounds if target.classes is None else (0.0, 1.0)


def _interval(summaries: Array, units: int, level: float) -> tuple[Array, Array]:
    """The index model's interval, stretched to hold the fit's own estimate."""
    estimate, centre, std_error = summaries[:3]
    margin = critical_value(units, level) * std_error
    return np.minimum(centre - margin, estimate), np.maximum(centre + margin, estimate)


def effect_table(index: pd.Index, summaries: Array, units: int, level: float) -> pd.DataFrame:
    """`COLUMNS`, from `Averages.summaries` and the number of independent units.

    An interval holds zero exactly when its p-value is not significant.
    """
    estimate, centre, std_error, term_pvalue = summaries
    wald_pvalue = two_sided_pvalue(units, centre, std_error)
    signs_agree = estimate * centre > 0
    pvalue = np.maximum(wald_pvalue, np.where(signs_agree, term_pvalue, 1.0))
    lower, upper = _interval(summaries, units, level)
    not_significant = pvalue > 1 - level
    lower = np.where(not_significant, np.minimum(lower, 0), lower)
    upper = np.where(not_significant, np.maximum(upper, 0), upper)
    root_mean_square_error = np.hypot(std_error, estimate - centre)
    # Adding zero turns -0.0 into 0.0.
    columns = [estimate + 0.0, root_mean_square_error, lower, upper, pvalue]
    return pd.DataFrame(np.transpose(columns), index, COLUMNS)
