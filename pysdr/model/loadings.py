"""Standard errors, intervals and p-values for the loadings and the covariates of any fit.

They come from the index model. Another method's direction is judged by the nearest vector in
that model's subspace, and the difference between the two counts as the method's bias.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..inference.loadings import loading_bounds
from ..numerics.arrays import Array
from ..numerics.student import COLUMNS, critical_value, joint_pvalue, t_table, two_sided_pvalue
from ..smooth.families import Multinomial
from ..smooth.fitted import Fitted
from .effects import Estimated, MarginalEffects
from .fit import Fit, unit
from .term_tests import CoordinateTest

COVARIATES = "Covariates"
_NAMES = ["direction", "column"]


@dataclass(frozen=True, eq=False)
class DirectionErrors:
    """All that the loadings' intervals need, at any level, and none of the rows.

    `nearest` (p, d) are the index model's vectors nearest the `directions`, and the cross-products
    of their `errors` (r, p, d) sum to their covariance. `sd` (p,) is each column's.
    """

    directions: Array
    sd: Array
    nearest: Array
    errors: Array
    pvalues: Array
    units: int

    def columns(self, level: float, standardised: bool, shown: Array) -> dict[str, Array]:
        """Those of the table, by (direction, column). Only the columns `shown` get bounds."""
        p, d = self.directions.shape
        scale = self.sd[:, None] if standardised else 1.0
        estimate = unit(self.directions * scale)
        centre = self.nearest * scale
        errors = self.errors * scale / (np.linalg.norm(centre, axis=0) + 1e-300)
        centre = unit(centre)
        across = errors - centre * (errors * centre).sum(axis=1, keepdims=True)
        std_error = np.hypot(np.linalg.norm(across, axis=0), estimate - centre)

        critical = critical_value(self.units, level)
        each = [loading_bounds(centre[:, j], errors[..., j], critical, shown) for j in range(d)]
        lower, upper = np.stack(each, axis=-1)
        lower, upper = _agreeing(lower, upper, centre, errors * critical, self.pvalues <= 1 - level)
        columns = {
            "estimate": estimate,
            "std_error": std_error,
            "lower": np.minimum(lower, estimate),
            "upper": np.maximum(upper, estimate),
            # Directions that fill the whole space could be turned to give any loading zero.
            "pvalue": self.pvalues * (np.nan if 1 < d == p else 1),
        }
        return {name: values.T.ravel() for name, values in columns.items()}


@dataclass(frozen=True, eq=False)
class Loadings:
    fit: Fit

    def _require_errors(self) -> None:
        self.fit.model.require_analysis("interval", "Use bootstrap() to see how the fit varies.")

    @cached_property
    def _fitted(self) -> Fitted:
        self._require_errors()
        return self.fit.index_fit or self.fit.model.analysis.covering(self.fit.d)

    @property
    def _units(self) -> int:
        return self.fit.model.source.n_units

    @cached_property
    def _nearest(self) -> tuple[Array, Array]:
        return self._fitted.nearest(self.fit.directions)

    def _wald(self, estimate: Array, errors: Array) -> Array:
        return two_sided_pvalue(self._units, estimate, np.linalg.norm(errors, axis=0))

    @cached_property
    def _pvalues(self) -> Array:
        """(p, d). A loading is never more significant than its term (a closed test)."""
        model = self.fit.model
        terms = model.design.formula.terms
        test = CoordinateTest.of("index")
        table = test.table(model, test.sets(terms), [""] * len(terms))
        owners = [model.design.columns[j].term for j in model.active]
        of_term = table["pvalue"].fillna(1).to_numpy()[owners, None]
        nearest, errors = self._nearest
        # Evidence for a loading of the other sign is none for the one that is printed.
        is_opposed = nearest * self.fit.directions < 0
        return np.where(is_opposed, 1.0, np.maximum(self._wald(nearest, errors), of_term))

    @property
    def direction_errors(self) -> DirectionErrors:
        fit = self.fit
        sd = fit.scale.location[1]
        return DirectionErrors(fit.directions, sd, *self._nearest, self._pvalues, self._units)

    def _directions(self, level: float, standardised: bool, shown: Array) -> pd.DataFrame:
        columns = self.direction_errors.columns(level, standardised, shown)
        return pd.DataFrame(columns, self.fit.loading_index)[np.tile(shown, self.fit.d)]

    @property
    def _with_covariates(self) -> Fitted:
        """Where the index model has no tests, as in wide data, the fit's own smoother."""
        return self._fitted if self.fit.model.has_analysis else self.fit.smoother

    def _suffixes(self, response: int) -> list[str]:
        """What tells a covariate's coefficients apart: the response, and the class."""
        design = self.fit.model.design
        factor = design.formula.responses[response]
        family = self._with_covariates.model.families[response]
        named = [factor.label] if len(design.formula.responses) > 1 else []
        parts = [named]
        if isinstance(family, Multinomial):
            classes = design.recipe.levels.get(factor, family.values)
            parts = [[*named, f"{one} against {classes[0]}"] for one in classes[1:]]
        return [f" ({', '.join(one)})" if one else "" for one in parts]

    @cached_property
    def _covariates(self) -> tuple[list[str], Array, Estimated]:
        """The labels, the positions of their terms, and the estimates."""
        columns = self.fit.model.design.covariate_columns
        each = []
        suffixes = []
        fitted = self._with_covariates
        coefficients = zip(fitted.model.families, fitted.covariate_effects(), strict=True)
        for response, (family, (estimate, errors)) in enumerate(coefficients):
            suffixes += self._suffixes(response)
            dfs = np.full(estimate.size, max(self._units - 1, 1))
            own = Estimated(estimate.ravel(), errors.reshape(len(errors), -1), dfs)
            each.append(self._effects_on_means[response] if family.is_read_as_mean else own)
        labels = [column.name + suffix for suffix in suffixes for column in columns]
        owners = np.tile([column.term for column in columns], len(suffixes))
        return labels, owners, Estimated.joined(each)

    @cached_property
    def _effects_on_means(self) -> list[Estimated]:
        """For each response's first output."""
        effects = MarginalEffects.of(self.fit)
        each = effects.estimated(effects.covariate_changes())
        firsts = np.cumsum([0, *(len(target.labels) for target in effects.targets)])
        return [each[first] for first in firsts[:-1]]

    def _covariate_table(self, level: float) -> pd.DataFrame:
        self._require_errors()
        labels, _, (estimate, errors, dfs) = self._covariates
        table = t_table([estimate, np.linalg.norm(errors, axis=0), dfs], level)
        return pd.DataFrame(table, _covariate_index(labels), COLUMNS)

    @property
    def covariate_dfs(self) -> Array:
        return self._covariates[2].dfs if self.fit.model.design.covariate_columns else np.zeros(0)

    def covariate_test(self, terms: list[int]) -> dict[str, float]:
        """Wald's test of all the columns of these covariate terms."""
        self._require_errors()
        _, owners, (estimate, errors, dfs) = self._covariates
        tested = np.isin(owners, terms)
        pvalue = joint_pvalue(estimate[tested], errors[:, tested], dfs[tested], self._units)
        return {"df": int(tested.sum()), "pvalue": pvalue}

    def covariate_tests(self) -> pd.DataFrame:
        terms = self.fit.model.design.formula.covariates
        rows = {term.label: self.covariate_test([i]) for i, term in enumerate(terms)}
        return pd.DataFrame.from_dict(rows, "index").rename_axis("term")

    @property
    def estimates(self) -> pd.Series:
        """The first column of `table`, which needs no test."""
        parts = [pd.Series(self.fit.directions.T.flatten(), self.fit.loading_index)]
        if self.fit.model.design.covariate_columns:
            labels, _, estimated = self._covariates
            parts.append(pd.Series(estimated.estimates, _covariate_index(labels)))
        return pd.concat(parts).rename("estimate")

    def table(
        self, level: float = 0.95, standardised: bool = False, shown: Array | None = None
    ) -> pd.DataFrame:
        """By (direction, column), for the columns marked in `shown`; and then the covariates."""
        shown = np.ones(self.fit.model.source.p, bool) if shown is None else shown
        parts = [self._directions(level, standardised, shown)] if self.fit.d else []
        if self.fit.model.design.covariate_columns:
            parts.append(self._covariate_table(level))
        if parts:
            return pd.concat(parts)
        return pd.DataFrame(np.zeros((0, len(COLUMNS))), self.fit.loading_index, COLUMNS)


def _covariate_index(labels: list[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([[COVARIATES], labels], names=_NAMES)


def _agreeing(
    lower: Array, upper: Array, centre: Array, margins: Array, significant: Array
) -> tuple[Array, Array]:
    """Make an interval hold zero exactly when its p-value is not significant."""
    wald_end = np.abs(centre) - np.linalg.norm(margins, axis=0)
    lower = np.where(significant & (centre > 0) & (lower <= 0), wald_end, lower)
    upper = np.where(significant & (centre < 0) & (upper >= 0), -wald_end, upper)
    return (
        np.where(significant, lower, np.minimum(lower, 0)),
        np.where(significant, upper, np.maximum(upper, 0)),
    )
