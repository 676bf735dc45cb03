"""A fit that has its rows: its estimates, and the costly answers that need those rows."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .. import checks
from ..display.page import Page
from ..errors import Unavailable
from ..estimates import Estimates
from ..model import goodness
from ..model.fit import Fit
from ..model.loadings import Loadings
from ..model.prediction import Predictor
from ..model.reduction import Reducer
from ..model.term_tests import CoordinateTest
from ..parts import Part
from .arguments import Rng
from .effects import estimate_effects
from .intervals import Bootstrap, caveats
from .summary import detail_frame, standardised, summarise


def require_directions(d: int) -> None:
    if not d:
        raise Unavailable("This fit has no direction, since d = 0. Fit it again with d=1.")


@dataclass(frozen=True, eq=False)
class Computed:
    fit: Fit

    @cached_property
    def loadings(self) -> Loadings:
        return Loadings(self.fit)

    def estimates(self) -> Estimates:
        fit = self.fit
        model = fit.model
        return Estimates(
            method=model.method.name,
            nobs=model.source.n,
            reducer=Reducer.of(fit),
            columns=model.names,
            standardised=standardised(fit).to_numpy(),
            eigenvalues=fit.estimate.eigenvalues,
            set_aside=model.set_aside,
            selection_notes=fit.selection_notes,
            caveats=list(caveats(fit)),
            parameters=self.loadings.parameters,
            family=Part(self._family),
            details=Part(self._details),
            predictor=Part(self._predictor),
            reference=Part(fit.reference_forecast),
            criteria=Part(goodness.criteria, fit),
            r_squared=Part(goodness.r_squared, fit),
            effects=Part(estimate_effects, fit, None),
            summary=Part(self.summary, "index", None, None),
        )

    def _family(self) -> str:
        return ", ".join(family.name for family in self.fit.model.analysis.families)

    def _details(self) -> dict[str, pd.DataFrame]:
        details = self.fit.estimate.details
        return {name: detail_frame(self.fit, detail) for name, detail in details.items()}

    def _predictor(self) -> Predictor:
        return Predictor.of(self.fit.model, self.fit.smoother.forecast)

    def summary(self, test: str, n_resamples: int | None, rng: Rng) -> Page:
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

    def resampled_intervals(
        self, level: float, standardised: bool, n_resamples: int | None, rng: Rng
    ) -> pd.DataFrame:
        """The bootstrap's for the loadings. Any covariates keep their own."""
        table = self.bootstrap(n_resamples, rng).conf_int(level, standardised=standardised)
        if not (self.fit.model.design.covariate_columns and self.fit.model.has_analysis):
            return table
        return pd.concat([table, self.loadings.parameters.table(level)[list(table)][len(table) :]])

    @cached_property
    def _default_bootstrap(self) -> Bootstrap:
        return Bootstrap.of(self.fit, None, self.fit.seed)

    def with_terms(self) -> Computed:
        if not self.fit.model.design.formula.terms:
            raise Unavailable("Every term was dropped, so this model has no predictors.")
        return self
