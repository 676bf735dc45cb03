"""Predictions for the fitted rows or for new ones, through the index model's smoother."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..design.frames import Frame
from ..design.recipe import Recipe
from ..design.rows import read_argument
from ..errors import SDRError, SDRWarning, Unavailable
from ..numerics.arrays import Array
from ..numerics.student import critical_value
from ..smooth.families import Multinomial
from ..smooth.forecast import Forecast, Points
from ..smooth.outcomes import Survival
from .fit import Fit, Model
from .reduction import index

_PACKAGE = (str(Path(__file__).parents[1]) + os.sep,)


@dataclass(frozen=True, eq=False)
class Cases:
    """Rows to predict. `points` holds those that are `known`, which lack no value."""

    points: Points
    known: Array
    index: pd.Index | None

    def frame(self, values: Array, columns: Any) -> pd.DataFrame:
        """Label `values` (columns, known rows), with NaN in the other rows."""
        filled = np.full((len(self.known), len(values)), np.nan)
        filled[self.known] = values.T
        return pd.DataFrame(filled, self.index, columns, copy=False)


def fitted_cases(fit: Fit) -> Cases:
    rows = fit.model.source.resident
    return Cases(Points.of(rows), np.ones(len(rows), bool), index(fit))


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that prediction needs, and none of the fitted rows.

    `levels` holds each response's classes, or None for numbers. `reference` is the index model's
    forecast, from which another method takes the interval for a mean.
    """

    recipe: Recipe
    active: Array
    forecast: Forecast
    names: list[str]
    levels: list[pd.Index | None]
    groups: pd.Index | None
    group_name: str | None
    n_units: int
    reference: Forecast | None = None

    @classmethod
    def of(cls, model: Model, forecast: Forecast) -> Predictor:
        design = model.design
        responses = design.formula.responses
        return cls(
            design.recipe,
            model.active,
            forecast,
            [factor.label for factor in responses],
            [design.recipe.levels.get(factor) for factor in responses],
            design.group_levels,
            design.group_name,
            model.source.free_units,
        )

    def answer(self, question: Callable[[Cases], Any], group: Any, data: Any) -> Any:
        return question(self.cases(data, self.group_name if group is None else group))

    def cases(self, data: Any, group: Any) -> Cases:
        """Read new rows, with a warning if some lie beyond the fitted indices."""
        frame = Frame(data)
        columns, complete = self.recipe.replay(frame)
        groups = self._group_codes(frame, group)
        linear = self.recipe.replay_linear(frame)
        known = complete.copy()
        if groups is not None:
            known &= groups >= 0
        for part in linear:
            if part is not None:
                known &= ~np.isnan(part.reshape(len(part), -1 if len(part) else 0)).any(axis=1)
        x = (columns if len(columns) == len(self.active) else columns[self.active]).T
        if (known != complete).any():
            x = x[known[complete]]
        points = Points(x, *(None if one is None else one[known] for one in (groups, *linear)))
        if count := int(self.forecast.outside(points).sum()):
            message = (
                f"{count:,} of {len(frame):,} rows lie beyond the fitted range of an index. Their "
                "predictions continue the trend at its edge."
            )
            warnings.warn(message, SDRWarning, skip_file_prefixes=_PACKAGE)
        return Cases(points, known, frame.index)

    def _group_codes(self, frame: Frame, group: Any) -> Array | None:
        """-1 where the group is missing."""
        if (self.groups is None) != (group is None):
            raise SDRError(
                "Give group= if, and only if, the fit is a partial one: a column name, or the "
                "group of each new row."
            )
        if self.groups is None:
            return None
        found = read_argument(frame, frame.index, "group", group).as_factor()
        if len(found) != len(frame):
            raise SDRError(f"group has {len(found):,} values for {len(frame):,} rows.")
        codes = np.append(self.groups.get_indexer(found.categories), -1)[found.codes]
        if (unseen := (codes < 0) & (found.codes >= 0)).any():
            raise SDRError(
                f"group has the level {found[unseen][0]!r}, which the fit never saw. Its levels "
                f"are {self.groups.tolist()[:20]}."
            )
        return codes

    def classes(self, response: int) -> pd.Index | None:
        """The labels of a response that has few outcomes."""
        values = self.forecast.outcomes[response].values
        levels = self.levels[response]
        if levels is None and values is not None:
            return pd.Index(values.astype(np.int64) if (values % 1 == 0).all() else values)
        return levels

    def is_label(self, response: int) -> bool:
        """Whether the response is a label, which has no mean."""
        family = self.forecast.model.families[response]
        return self.levels[response] is not None or isinstance(family, Multinomial)

    def _chances(self, cases: Cases, response: int) -> Array:
        outcome = self.forecast.outcomes[response]
        return self.forecast.apply(outcome.probabilities, cases.points, response)

    def _by_response(self, each: Callable[[int], pd.DataFrame]) -> pd.DataFrame:
        if len(self.names) == 1:
            return each(0)
        return pd.concat({name: each(j) for j, name in enumerate(self.names)}, axis=1)

    def _require_numbers(self, what: str) -> None:
        for response, name in enumerate(self.names):
            if self.is_label(response):
                raise Unavailable(
                    f"{name} holds classes, which have no {what}. Use predict_proba()."
                )

    def predict(self, cases: Cases) -> pd.Series | pd.DataFrame:
        columns = {}
        for response, name in enumerate(self.names):
            if self.is_label(response):
                codes = np.full(len(cases.known), -1)
                codes[cases.known] = self._chances(cases, response).argmax(axis=0)
                columns[name] = pd.Categorical.from_codes(codes, self.classes(response))
            else:
                values = self.forecast.expected(cases.points, response)
                columns[name] = cases.frame(values[None], [name])[name].to_numpy()
        return pd.DataFrame(columns, cases.index).squeeze(axis="columns")

    def probabilities(self, cases: Cases) -> pd.DataFrame:
        if len(self.names) > 1 or (classes := self.classes(0)) is None:
            raise Unavailable(
                "predict_proba() needs one categorical response. Use predict(), or write "
                "factor(y) on the left of the formula."
            )
        return cases.frame(self._chances(cases, 0), classes)

    def quantiles(self, cases: Cases, levels: Array, labels: Any) -> pd.DataFrame:
        self._require_numbers("quantiles")

        def of(response: int) -> pd.DataFrame:
            functional = partial(self.forecast.outcomes[response].quantiles, levels=levels)
            return cases.frame(self.forecast.apply(functional, cases.points, response), labels)

        return self._by_response(of)

    def _critical(self, level: float) -> float:
        return critical_value(self.n_units, level)

    def observation_interval(self, cases: Cases, level: float) -> pd.DataFrame:
        self._require_numbers("quantiles")
        return self._intervals(cases, partial(self._observation_bounds, cases.points, level))

    def _observation_bounds(self, points: Points, level: float, response: int) -> Array:
        return self.forecast.for_new_rows(points, level, response)

    def _intervals(self, cases: Cases, bounds: Callable[[int], Array]) -> pd.DataFrame:
        def of(response: int) -> pd.DataFrame:
            known = self.forecast.outcomes[response].known(bounds(response))
            return cases.frame(known, ["lower", "upper"])

        return self._by_response(of)

    def mean_interval(self, cases: Cases, level: float) -> pd.DataFrame:
        """For two classes, it is for the probability of the second."""
        if any(self.is_label(j) and len(self.classes(j)) > 2 for j in range(len(self.names))):  # type: ignore[arg-type]
            self._require_numbers("mean")
        return self._intervals(cases, partial(self._mean_bounds, cases.points, level))

    def _mean_bounds(self, points: Points, level: float, response: int) -> Array:
        return (self.reference or self.forecast).band(points, self._critical(level), response)

    def survival(self, cases: Cases, times: Array, labels: Any) -> pd.DataFrame:
        outcome = self.forecast.outcomes[0]
        if not isinstance(outcome, Survival):
            raise Unavailable(
                "predict_survival() needs Surv(time, event) on the left of the formula. Use "
                "predict_quantile() for another response."
            )
        functional = partial(outcome.survival, values=times)
        return cases.frame(self.forecast.apply(functional, cases.points), labels)
