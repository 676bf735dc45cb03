"""A parametric model of the response on the reduced predictors, by statsmodels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..design.formula import variables_of
from ..design.frames import Frame
from ..display.text import Page, Report, Table
from ..errors import Unavailable
from ..model.fit import Fit
from ..model.parametric import Regression, exog, family_of, link_design, regress

_OVERALL_PVALUES = ("f_pvalue", "llr_pvalue")
_TESTS = ("t_test", "f_test", "wald_test", "wald_test_terms", "t_test_pairwise", "summary2")
_OTHER_TESTS = ("score_test", "el_test", "get_robustcov_results")
_OF_THE_LIKELIHOOD = ("llf", "llnull", "llr", "bic_llf")
_TESTS_OF_TWO = ("compare_f_test", "compare_lr_test", "compare_lm_test")
_WITHHELD = (
    "The directions were fitted to this response, so tests that take them as known call noise "
    "significant. P-values are withheld, and the standard errors leave out the error in the "
    "directions. To test, use the fit's coordinate_test() and dimension_test()."
)


def link(fit: Fit, formula: str | None, family: str | None, caller: Mapping[str, Any]) -> Link:
    design = link_design(fit, formula, caller)
    family = family_of(fit, design, family)
    regression = regress(design, family)
    sample = design.sample
    facts = {"Formula": design.formula.text + ("" if design.formula.intercept else " - 1")}
    facts["Model"] = regression.title
    if regression.classes is not None:
        facts["Classes"] = checks.listing(f"{x} = {k}" for k, x in enumerate(regression.classes))
    facts["Observations"] = f"{sample.n:,}"
    if sample.units is not None:
        unit = "cluster" if "cluster" in design.request.per_row else "block of time"
        facts["Standard errors"] = f"by {unit}, of which there are {sample.n_units:,}"
    elif sample.weight_kind == "sampling":
        facts["Standard errors"] = "sandwich, with sampling weights"
    used = variables_of(design.formula.every_factor)
    return Link(regression, family, facts, not set(fit.direction_names).isdisjoint(used))


@dataclass(frozen=True, eq=False, repr=False)
class Link(Report):
    """Has the attributes of a statsmodels fit, such as `rsquared`, `aic` and `resid`.

    If its formula uses a direction, its p-values are NaN and its tests refuse.
    """

    _regression: Regression
    family: str
    _facts: Mapping[str, str]
    _was_searched: bool

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._regression.results, name)
        if self._was_searched and name in (*_TESTS, *_TESTS_OF_TWO, *_OTHER_TESTS):
            return _withheld
        if self._was_searched and name == "get_margeff":
            return partial(_without_pvalues, found)
        if name in _OF_THE_LIKELIHOOD and not self._regression.has_likelihood:
            return np.nan
        return np.nan if self._was_searched and name in _OVERALL_PVALUES else found

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._regression.results)})

    def _labelled(self, values: Any) -> Any:
        if isinstance(values, pd.Series | pd.DataFrame):
            return values.copy()
        return pd.Series(values, self._regression.results.model.exog_names)

    @property
    def params(self) -> pd.Series | pd.DataFrame:
        """The coefficients; of a multinomial logit, a column for each class after the first."""
        return self._labelled(self._regression.results.params)

    @property
    def bse(self) -> pd.Series | pd.DataFrame:
        """The standard errors, which take the directions as known."""
        return self._labelled(self._regression.results.bse)

    @property
    def pvalues(self) -> pd.Series | pd.DataFrame:
        """NaN if the formula uses a direction."""
        found = self._labelled(self._regression.results.pvalues)
        return found * np.nan if self._was_searched else found

    @property
    def _n_parameters(self) -> int:
        return self.params.size + (self.family == "continuous")

    @property
    def aic(self) -> float:
        """As in R, the errors' variance is a parameter. NaN where there is no likelihood."""
        return -2 * self.llf + 2 * self._n_parameters

    @property
    def bic(self) -> float:
        """As `aic`. The sample size of Cox's model is its number of events."""
        model = self._regression.results.model
        n = model.status.sum() if self.family == "censored" else len(model.endog)
        return -2 * self.llf + np.log(n) * self._n_parameters

    def predict(self, data: Any = None) -> pd.Series | pd.DataFrame:
        """The mean, the probabilities of the classes, or the hazard ratio.

        Parameters
        ----------
        data : DataFrame or dict, optional
            The columns that the link's formula uses, such as those of ``fit.reduce(new)``.
            By default, the fitted rows.

        Returns
        -------
        Series or DataFrame
            NaN in a row that lacks a value.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> fit.link("ns(Dir1, 3)").predict({"Dir1": [-10, 0, 10]}).is_monotonic_increasing
        True
        """
        if data is None:
            model = self._regression.results.model
            return self._predicted(model.data.orig_exog, getattr(model, "offset", None))
        return self._predicted(*self._exog(data))

    def get_prediction(self, data: Any = None, **options: Any) -> Any:
        """statsmodels' predictions, with their intervals.

        Parameters
        ----------
        data : DataFrame or dict, optional
            As in `predict`.
        **options
            Those of statsmodels' `get_prediction`.

        Returns
        -------
        statsmodels' PredictionResults

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> fit.link().get_prediction().conf_int().shape
        (82, 2)
        """
        results = self._regression.results
        if self.family in ("ordinal", "censored") or self.params.ndim == 2:
            raise Unavailable(
                "statsmodels has no prediction intervals for an ordinal, multinomial or Cox "
                "model. Use predict() here, or predict_interval() of the fit."
            )
        # For its own rows statsmodels leaves the offset out, unless it is given again.
        own = None, getattr(results.model, "offset", None)
        x, offset = own if data is None else self._exog(data)
        if offset is not None:
            options["offset"] = offset
        return results.get_prediction(x, **options)

    def _exog(self, data: Any) -> tuple[pd.DataFrame, Any]:
        frame = Frame(data)
        recipe = self._regression.recipe
        complete, kept = recipe.replay(frame)
        columns = np.full((len(complete), len(frame)), np.nan)
        columns[:, kept] = complete
        x = exog(recipe, columns, self._regression.has_constant, frame.index)
        return x, recipe.replay_linear(frame)[1]

    def _predicted(self, x: pd.DataFrame, offset: Any) -> pd.Series | pd.DataFrame:
        results = self._regression.results
        if self.family == "censored":
            return np.exp(x @ np.asarray(results.params) + (0 if offset is None else offset))
        options = {} if offset is None else {"offset": offset}
        found = results.model.predict(np.asarray(results.params), x.to_numpy(), **options)
        if found.ndim == 1:
            return pd.Series(found, x.index)
        return pd.DataFrame(found, x.index, self._regression.classes)

    @property
    def table(self) -> pd.DataFrame:
        """The `estimate` and `std_error` of each coefficient, and any valid `pvalue`."""
        columns = {"estimate": self.params, "std_error": self.bse}
        if not self._was_searched:
            columns["pvalue"] = self.pvalues
        classes = self._regression.classes
        if self.params.ndim == 2 and classes is not None:
            names = list(map(str, classes[1:]))
            columns = {key: x.set_axis(names, axis=1).unstack() for key, x in columns.items()}
        return pd.DataFrame(columns)

    def summary(self) -> Link:
        """The link itself, which prints and has `as_text`, `as_html` and `as_latex`.

        Returns
        -------
        Link

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> fit.link().summary().as_text().splitlines()[0]
        'Parametric link'
        """
        return self

    def _page(self) -> Page:
        facts = dict(self._facts)
        for label, name in (("R²", "rsquared"), ("Adjusted R²", "rsquared_adj")):
            if hasattr(self._regression.results, name):
                facts[label] = f"{getattr(self, name):.4g}"
        if self._regression.has_likelihood:
            facts["AIC"] = f"{self.aic:.1f}"
        notes = [_WITHHELD] if self._was_searched else []
        return Page("Parametric link", facts, [Table.of("", self.table)], notes)


def _withheld(*arguments: Any, **options: Any) -> Any:
    raise Unavailable(_WITHHELD)


def _without_pvalues(get_margeff: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    effects = get_margeff(*arguments, **options)
    # Its summaries read the p-values from this cache too.
    effects._cache["pvalues"] = np.full(np.shape(effects.margeff), np.nan)
    return effects
