"""The errors of any fit's loadings and covariates, which come from the index model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..numerics.arrays import Array
from ..numerics.student import joint_pvalue
from ..parts import Part
from ..smooth.families import Multinomial
from .effects import Estimated, MarginalEffects
from .fit import Fit
from .parameters import Covariates, LoadingErrors, Parameters


@dataclass(frozen=True, eq=False)
class Loadings:
    fit: Fit

    @cached_property
    def parameters(self) -> Parameters:
        fit = self.fit
        parts = Part(self._errors), Part(self._summaries)
        return Parameters(fit.model.names, fit.directions, bool(fit.index_fit), *parts)

    def _errors(self) -> LoadingErrors:
        """Another method's direction is judged by the nearest vector in the model's subspace."""
        fit = self.fit
        if fit.model.source.p:
            fit.model.require_analysis(
                "standard error", "Use bootstrap() to see how the fit varies."
            )
        if not fit.d:
            none = fit.directions
            return LoadingErrors(np.ones(len(none)), none, none[None], none)
        return LoadingErrors(fit.scale.location[1], *fit.for_inference.nearest(fit.directions))

    def _suffixes(self, response: int) -> list[str]:
        """What tells a covariate's coefficients apart: the response, and the class."""
        design = self.fit.model.design
        factor = design.formula.responses[response]
        family = self.fit.for_inference.model.families[response]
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
        fitted = self.fit.for_inference
        for response, family in enumerate(fitted.model.families):
            suffixes += self._suffixes(response)
            if family.is_read_as_mean:
                each.append(self._effects_on_means[response])
            else:
                each.append(Estimated(*fitted.covariate_coefficients(response)))
        labels = [column.name + suffix for suffix in suffixes for column in columns]
        owners = np.tile([column.term for column in columns], len(suffixes))
        return labels, owners, Estimated.joined(each)

    @cached_property
    def _effects_on_means(self) -> list[Estimated]:
        """For each response's first output."""
        effects = MarginalEffects.of(self.fit.model, self.fit.for_inference)
        each = effects.estimated(effects.covariate_changes())
        firsts = np.cumsum([0, *(len(target.labels) for target in effects.targets)])
        return [each[first] for first in firsts[:-1]]

    def _summaries(self) -> Covariates:
        if not self.fit.model.design.covariate_columns:
            return Covariates([], np.zeros((3, 0)))
        labels, _, (estimates, errors, dfs) = self._covariates
        return Covariates(labels, np.array([estimates, np.linalg.norm(errors, axis=0), dfs]))

    def covariate_test(self, terms: list[int]) -> dict[str, float]:
        """Wald's test of all the columns of these covariate terms."""
        _, owners, (estimate, errors, dfs) = self._covariates
        tested = np.isin(owners, terms)
        units = self.fit.model.source.free_units
        pvalue = joint_pvalue(estimate[tested], errors[:, tested], dfs[tested], units)
        return {"df": int(tested.sum()), "pvalue": pvalue}

    def covariate_tests(self) -> pd.DataFrame:
        terms = self.fit.model.design.formula.covariates
        rows = {term.label: self.covariate_test([i]) for i, term in enumerate(terms)}
        return pd.DataFrame.from_dict(rows, "index").rename_axis("term")
