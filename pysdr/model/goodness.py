"""Fitted values, residuals, and how well a fit describes its rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..design.partitioned import Partitioned
from ..errors import Unavailable
from ..numerics.arrays import Array
from ..sample.needs import Needs
from ..sample.sample import Sample
from ..smooth.families import Categorical
from ..smooth.forecast import Forecast, Functional, Points
from ..smooth.outcomes import Outcome, Survival
from ..smooth.restricted import RestrictedMean
from .fit import Fit
from .prediction import Predictor
from .reduction import index

# The residuals' distribution resolves no smaller chance of surviving than this.
_LEAST_SURVIVAL = 1e-5


class Target(NamedTuple):
    """What is predicted of one response: its mean or median, the chances of some classes, or a
    `restricted` mean time."""

    response: int
    name: str
    classes: pd.Index | None
    restricted: RestrictedMean | None = None

    @property
    def shown(self) -> slice:
        """Of two classes, the second tells all."""
        return slice(1 if self.classes is not None and len(self.classes) == 2 else 0, None)

    @property
    def labels(self) -> list[str]:
        if self.classes is None:
            return [self.name]
        return [f"P({self.name} = {one})" for one in self.classes[self.shown]]

    def functional(self, forecast: Forecast) -> Functional:
        return partial(self._value, forecast.outcomes[self.response])

    def _value(self, outcome: Outcome, eta: Array) -> Array:
        if self.restricted and isinstance(outcome, Survival):
            return self.restricted.expected(outcome, eta)[None]
        if self.classes is None:
            return outcome.expected(eta)[None]
        return outcome.probabilities(eta)[self.shown]

    def fitted(self, forecast: Forecast, points: Points) -> Array:
        """(outputs, rows)"""
        return forecast.apply(self.functional(forecast), points, self.response)

    def observed(self, forecast: Forecast, rows: Sample) -> Array:
        """(outputs, rows): the response, or the indicators of its classes."""
        outcome = forecast.outcomes[self.response]
        if self.restricted and isinstance(outcome, Survival):
            eta = forecast.apply(lambda eta: eta, Points.of(rows))
            return self.restricted.observed(outcome, eta, rows)[None]
        y = rows.y[:, self.response]
        if self.classes is None:
            return y[None]
        family = forecast.model.families[self.response]
        assert isinstance(family, Categorical)
        codes = family.codes(y)
        return (np.arange(len(self.classes))[self.shown, None] == codes).astype(float)


def targets(fit: Fit) -> list[Target]:
    return targets_of(Predictor.of(fit.model, fit.smoother.forecast))


def targets_of(predictor: Predictor) -> list[Target]:
    return [
        Target(j, name, predictor.classes(j) if predictor.is_label(j) else None)
        for j, name in enumerate(predictor.names)
    ]


def _fitted(target: Target, forecast: Forecast, rows: Sample) -> Array:
    return target.fitted(forecast, Points.of(rows))


def _residuals(target: Target, forecast: Forecast, rows: Sample) -> Array:
    outcome: Outcome = forecast.outcomes[target.response]
    if not isinstance(outcome, Survival):
        return target.observed(forecast, rows) - _fitted(target, forecast, rows)
    # Martingale residuals: the events that were seen, less the cumulative hazard.
    eta = forecast.apply(lambda eta: eta, Points.of(rows))
    cells = outcome.family.cells
    times = rows.y[:, 0]
    before, beyond = 1 - outcome.residuals.cdf(
        outcome.errors_at(eta, np.array([cells.below(times), cells.above(times)]))
    )
    # An event that is tied with others comes, on average, midway through their cell.
    survival = beyond + rows.events * (before - beyond) / 2
    return (np.log(np.maximum(survival, _LEAST_SURVIVAL)) + rows.events)[None]


def _labelled(
    each: Callable[[Target, Forecast, Sample], Array],
    wanted: list[Target],
    forecast: Forecast,
    rows: Sample | None,
    labels: pd.Index | None,
) -> pd.Series | pd.DataFrame:
    """`rows` is None for a partition of which none were fitted."""
    columns = [label for target in wanted for label in target.labels]
    values = np.zeros((len(columns), 0))
    if rows is not None:
        values = np.vstack([each(target, forecast, rows) for target in wanted])
    if len(columns) == 1:
        return pd.Series(values[0], labels, name=columns[0])
    return pd.DataFrame(values.T, labels, columns, copy=False)


def _by_row(fit: Fit, each: Callable[[Target, Forecast, Sample], Array]) -> Any:
    function = partial(_labelled, each, targets(fit), fit.smoother.forecast)
    if isinstance(fit.model.design, Partitioned):
        return fit.model.design.map_rows(function, fit.model.active)
    return function(fit.model.source.resident, index(fit))


def fitted_values(fit: Fit) -> pd.Series | pd.DataFrame:
    return _by_row(fit, _fitted)


def residuals(fit: Fit) -> pd.Series | pd.DataFrame:
    return _by_row(fit, _residuals)


def _squares(target: Target, forecast: Forecast, origin: Array, rows: Sample) -> list[Array]:
    observed = target.observed(forecast, rows)
    errors = observed - _fitted(target, forecast, rows)
    weights = rows.counts
    shifted = observed - origin
    return [weights.sum(), errors**2 @ weights, shifted @ weights, shifted**2 @ weights]


def r_squared(fit: Fit) -> Array:
    """For each response: one less the share of its variance left in the residuals (Efron 1978)."""
    source = fit.model.source
    if Needs.CENSORING in source.needs:
        raise Unavailable(
            "Censored times have no R², since their variance is not seen. Use compare([fit]) for "
            "the concordance."
        )
    forecast = fit.smoother.forecast
    found = []
    for target in targets(fit):
        origin = target.observed(forecast, source.resident)[:, :1]
        of_rows = partial(_squares, target, forecast, origin)
        size, left, sums, squares = source.total(of_rows)
        found.append(1 - left.sum() / (squares - sums**2 / size).sum())
    return np.array(found)


def effective_df(fit: Fit) -> float:
    """The parameters that the likelihood has fitted, the directions among them.

    With clusters or sampling weights each counts as its design effect (Lumley and Scott 2015).
    """
    smoother = fit.smoother
    smooth = smoother.state.effective_df
    # A smoother of given indices has none of the directions among its own parameters.
    columns = int(fit.directions.any(axis=1).sum())
    others = fit.d * max(columns - len(smoother.model.directions), 0)
    if not fit.model.source.needs & (Needs.CLUSTERS | Needs.SAMPLING_WEIGHTS):
        return smooth + others
    sandwich = smoother.sandwich
    by_unit = (sandwich.unit_steps() * sandwich.unit_gradients).sum(axis=0)
    design_effect = by_unit @ sandwich.data.resident.unit_copies / smooth
    return float((smooth + others) * design_effect)


def criteria(fit: Fit) -> dict[str, float]:
    llf = fit.smoother.log_likelihood
    df = effective_df(fit)
    return {
        "llf": llf,
        "effective_df": df,
        "aic": -2 * llf + 2 * df,
        "bic": -2 * llf + float(np.log(fit.model.source.n_units)) * df,
    }
