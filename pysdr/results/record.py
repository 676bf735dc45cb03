"""All that is kept of a fit when it is saved, and what the results answer from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import pandas as pd

from ..design.saving import recipe_to_data
from ..display.text import Page
from ..errors import Unavailable
from ..model.loadings import DirectionErrors
from ..model.prediction import Predictor
from ..model.reduction import Reducer
from ..numerics.arrays import Array
from ..numerics.student import t_table
from ..smooth.forecast import Forecast
from .arguments import LEVEL, Rng
from .computed import Computed, require_directions
from .effects import Effects, at_level
from .summary import Summary

_NEEDS_ROWS = (
    "This needs the fitted rows, which a saved fit does not hold. It has its summary, its tables, "
    "and reduce() and predict() of the data that you give them. For the rest, fit the data again "
    "with sdr()."
)
_ONE_LEVEL = (
    "This file holds these intervals only at the 95% level, so another level needs the fitted "
    "rows. Fit the data again with sdr(), and save that."
)


@dataclass(frozen=True, eq=False)
class Record:
    """A part that the fit refused is None, and `refusals` gives its reason under its name.

    `table` is that of `tidy`. It, `standardised_bounds` and `marginal_effects` are at `LEVEL`.
    Other levels come from `direction_errors` and the effects' summaries, which a file may lack.
    """

    method: str
    family: str
    nobs: int
    reducer: Reducer
    predictor: Predictor
    reference_forecast: Forecast | None
    columns: list[str]
    standardised: Array
    eigenvalues: Array | None
    set_aside: dict[str, str]
    details: dict[str, pd.DataFrame]
    summary_page: Page
    table: pd.DataFrame
    standardised_bounds: Array | None
    direction_errors: DirectionErrors | None
    covariate_dfs: Array
    caveats: list[str]
    criteria: dict[str, float]
    r_squared: Array | None
    marginal_effects: Effects | None
    selection_notes: list[str]
    refusals: dict[str, str]

    @classmethod
    def of(cls, answers: Answers) -> Record:
        if isinstance(answers, Record):
            return answers
        model = answers.fit.model
        recipe_to_data(model.design.recipe)  # It may refuse, and the rest takes longer.
        has_errors = model.has_analysis and answers.fit.d
        refusals = {}

        def attempt[T](name: str, part: Callable[[], T]) -> T | None:
            try:
                return part()
            except Unavailable as reason:
                refusals[name] = str(reason)
                return None

        def bounds() -> Array:
            model.require_analysis("interval", "Use the first fit's bootstrap().")
            return answers.loadings.table(LEVEL, standardised=True)[["lower", "upper"]].to_numpy()

        return cls(
            method=answers.method,
            family=answers.family,
            nobs=answers.nobs,
            reducer=answers.reducer,
            predictor=answers.predictor,
            reference_forecast=attempt("reference", answers.reference),
            columns=answers.columns,
            standardised=answers.standardised,
            eigenvalues=answers.eigenvalues,
            set_aside=answers.set_aside,
            details=answers.details,
            summary_page=answers.summary("index", None, None).page,
            table=answers.tidy(LEVEL),
            standardised_bounds=attempt("errors", bounds),
            direction_errors=answers.loadings.direction_errors if has_errors else None,
            covariate_dfs=answers.loadings.covariate_dfs,
            caveats=answers.caveats,
            criteria=answers.criteria,
            r_squared=attempt("rsquared", lambda: np.atleast_1d(answers.rsquared())),
            marginal_effects=answers.effects(LEVEL) if model.has_analysis else None,
            selection_notes=answers.selection_notes,
            refusals=refusals,
        )

    def _kept[T](self, part: T | None, name: str) -> T:
        if part is None:
            raise Unavailable(self.refusals.get(name, _NEEDS_ROWS))
        return part

    def reference(self) -> Forecast | None:
        if "reference" in self.refusals:
            raise Unavailable(self.refusals["reference"])
        return self.reference_forecast

    def rsquared(self) -> float | pd.Series:
        values = self._kept(self.r_squared, "rsquared")
        if len(values) == 1:
            return float(values[0])
        return pd.Series(values, self.predictor.names, name="rsquared", copy=True)

    def params(self) -> pd.Series:
        return self.table["estimate"].copy()

    def require_errors(self, what: str) -> None:
        self._kept(self.standardised_bounds, "errors")

    def tidy(self, level: float) -> pd.DataFrame:
        table = self.table.copy()
        if self.standardised_bounds is not None:
            table[["lower", "upper"]] = self._bounds(level, standardised=False)
        return table

    def conf_int(
        self, level: float, standardised: bool, n_resamples: int | None, rng: Rng
    ) -> pd.DataFrame:
        if n_resamples is not None or rng is not None:
            raise Unavailable(_NEEDS_ROWS)
        if self.table.empty:
            require_directions(len(self.reducer.names))
        bounds = self._bounds(level, standardised)
        return pd.DataFrame(bounds, self.table.index, ["lower", "upper"], copy=True)

    def _bounds(self, level: float, standardised: bool) -> Array:
        """(parameters, 2): the loadings', and then the covariates', which are Wald's."""
        scaled = self._kept(self.standardised_bounds, "intervals")
        if _is_saved(level):
            return scaled if standardised else self.table[["lower", "upper"]].to_numpy()
        count = self.reducer.directions.size
        estimate, std_error = self.table[["estimate", "std_error"]].to_numpy()[count:].T
        bounds = np.empty((len(self.table), 2))
        bounds[count:] = t_table([estimate, std_error, self.covariate_dfs], level)[:, 2:4]
        if count:
            if self.direction_errors is None:
                raise Unavailable(_ONE_LEVEL)
            every = np.ones(len(self.columns), bool)
            loadings = self.direction_errors.columns(level, standardised, every)
            bounds[:count] = np.column_stack([loadings["lower"], loadings["upper"]])
        return bounds

    def effects(self, level: float, horizon: float | None = None) -> Effects:
        if horizon is not None:
            raise Unavailable(_NEEDS_ROWS)
        found = self._kept(self.marginal_effects, "effects")
        if _is_saved(level):
            return replace(found, table=found.table.copy(), facts=dict(found.facts))
        if found._summaries is None:
            raise Unavailable(_ONE_LEVEL)
        return at_level(found, self.predictor.n_units, level)

    def summary(self, test: str, n_resamples: int | None, rng: Rng) -> Summary:
        if test != "index":
            raise Unavailable(_NEEDS_ROWS)
        return Summary(self.summary_page)

    def with_rows(self) -> NoReturn:
        raise Unavailable(_NEEDS_ROWS)


Answers = Computed | Record


def _is_saved(level: float) -> bool:
    """1 - alpha need not be `LEVEL` to the last bit."""
    return bool(np.isclose(level, LEVEL, rtol=1e-12))
