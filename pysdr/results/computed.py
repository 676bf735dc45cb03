"""What the results answer from a fit that has its rows. Costly answers are kept."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .. import checks
from ..errors import Unavailable
from ..model import goodness
from ..model.fit import Fit
from ..model.loadings import Loadings
from ..model.prediction import Predictor
from ..model.reduction import Reducer
from ..model.term_tests import CoordinateTest
from ..numerics.arrays import Array
from ..numerics.student import COLUMNS
from ..smooth.forecast import Forecast
from .arguments import Rng
from .effects import Effects, effects
from .intervals import Bootstrap, caveats
from .summary import Summary, detail_frame, standardised, summarise


def require_directions(d: int) -> None:
    if not d:
        raise Unavailable("This fit has no direction, since d = 0. Fit it again with d=1.")


@dataclass(frozen=True, eq=False)
class Computed:
    """A `Record` has the same members, and answers from what was saved of these."""

    fit: Fit

    @property
    def method(self) -> str:
        return self.fit.model.method.name

    @property
    def family(self) -> str:
        return ", ".join(family.name for family in self.fit.model.analysis.families)

    @property
    def nobs(self) -> int:
        return self.fit.model.source.n

    @property
    def columns(self) -> list[str]:
        return self.fit.model.names

    @property
    def standardised(self) -> Array:
        return standardised(self.fit).to_numpy()

    @property
    def eigenvalues(self) -> Array | None:
        return self.fit.estimate.eigenvalues

    @property
    def set_aside(self) -> dict[str, str]:
        return self.fit.model.set_aside

    @property
    def details(self) -> dict[str, pd.DataFrame]:
        details = self.fit.estimate.details
        return {name: detail_frame(self.fit, detail) for name, detail in details.items()}

    @property
    def selection_notes(self) -> list[str]:
        return self.fit.selection_notes

    @property
    def caveats(self) -> list[str]:
        return list(caveats(self.fit))

    @cached_property
    def reducer(self) -> Reducer:
        return Reducer.of(self.fit)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor.of(self.fit)

    @cached_property
    def criteria(self) -> dict[str, float]:
        return goodness.criteria(self.fit)

    @cached_property
    def loadings(self) -> Loadings:
        return Loadings(self.fit)

    def reference(self) -> Forecast | None:
        return self.fit.reference_forecast

    def rsquared(self) -> float | pd.Series:
        return goodness.r_squared(self.fit)

    def params(self) -> pd.Series:
        return self.loadings.estimates

    def require_errors(self, what: str) -> None:
        self.fit.model.require_analysis(what, "Use bootstrap() to see how the fit varies.")

    def tidy(self, level: float) -> pd.DataFrame:
        if self.fit.model.has_analysis:
            return self.loadings.table(level)
        return self.params().to_frame().reindex(columns=COLUMNS)

    def conf_int(
        self, level: float, standardised: bool, n_resamples: int | None, rng: Rng
    ) -> pd.DataFrame:
        """The index model's intervals, the bootstrap's, or the span of the two."""
        model = self.fit.model
        if not model.design.covariate_columns:
            require_directions(self.fit.d)
        parts = []
        if model.has_analysis:
            parts.append(self.loadings.table(level, standardised)[["lower", "upper"]])
        if not parts or n_resamples is not None or rng is not None:
            resampled = self.bootstrap(n_resamples, rng)
            parts.append(resampled.conf_int(level, standardised=standardised))
        by_loading = pd.concat(parts).groupby(level=[0, 1], sort=False)
        return by_loading.agg({"lower": "min", "upper": "max"})

    def effects(self, level: float, horizon: float | None = None) -> Effects:
        return effects(self.fit, level, horizon)

    def summary(self, test: str, n_resamples: int | None, rng: Rng) -> Summary:
        return summarise(self.loadings, self.term_test(test, n_resamples, rng))

    def seed(self, rng: Rng) -> int:
        return self.fit.seed if rng is None else checks.seed(rng)

    def term_test(
        self, test: str, n_resamples: int | None, rng: Rng, d: int | None = None
    ) -> CoordinateTest:
        return CoordinateTest.of(test, n_resamples, self.seed(rng), d)

    def bootstrap(self, n_resamples: int | None, rng: Rng) -> Bootstrap:
        require_directions(self.fit.d)
        if n_resamples is None and rng is None:
            return self._default_bootstrap
        return Bootstrap.of(self.fit, n_resamples, self.seed(rng))

    @cached_property
    def _default_bootstrap(self) -> Bootstrap:
        return Bootstrap.of(self.fit, None, self.fit.seed)

    def with_rows(self) -> Computed:
        return self

    def with_terms(self) -> Computed:
        if not self.fit.model.design.formula.terms:
            raise Unavailable("Every term was dropped, so this model has no predictors.")
        return self
