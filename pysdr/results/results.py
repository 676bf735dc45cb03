"""The object that `sdr()` and `load()` return: its members, each with its documentation.

The length of this file is that of the docstrings. The answers come from the `Estimates`, which
hold no row, and from a module for each report.
"""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from .. import checks
from ..errors import SDRWarning, Unavailable
from ..estimates import NEEDS_ROWS, Estimates
from ..model import building, goodness, reduction
from ..model.fit import Fit
from ..model.steps import Neighbours, read_scope, refitted, stepwise
from ..numerics.arrays import Array
from ..numerics.student import COLUMNS
from ..parts import Part
from . import hypotheses, predictions
from .arguments import LEVEL, Rng, caller, confidence
from .choice import DimensionChoice
from .computed import Computed, require_directions
from .effects import Effects, estimate_effects
from .elimination import Elimination, eliminate
from .hypotheses import HypothesisTest
from .influence import Influence, influence
from .intervals import Bootstrap, caveats
from .link import Link, link
from .steps import Steps, add1, steps_of
from .summary import Summary
lazy from ..storage import fits
lazy from . import figures


class SDRResults:
    """A fitted dimension reduction. It does not change, and each table it gives is a copy.

    Methods that resample take `n_resamples`, and `rng`, which defaults to the fit's seed.
    """

    def __init__(self, fit: Fit | Estimates) -> None:
        self._with_rows = Computed(fit) if isinstance(fit, Fit) else None
        self._part: Part[Any] = (
            Part(self._with_rows.estimates) if self._with_rows else Part.known(fit)
        )

    def __repr__(self) -> str:
        return f"<SDRResults: {self.formula}, method={self.method!r}, d={self.d}, nobs={self.nobs}>"

    @property
    def _estimates(self) -> Estimates:
        return self._part.value

    @property
    def _computed(self) -> Computed:
        """For what needs the fitted rows, which a saved fit refuses."""
        if self._with_rows is None:
            raise Unavailable(NEEDS_ROWS)
        return self._with_rows

    @property
    def _fit(self) -> Fit:
        return self._computed.fit

    def _unless(self, data: Any) -> Fit | None:
        """The fit, whose rows stand in where no `data` are given."""
        return self._fit if data is None else None

    def _predicted(self, data: Any, group: Any, question: predictions.Question) -> Any:
        return predictions.predicted(self._estimates, self._unless(data), data, group, question)

    def _by_direction(self, loadings: Array) -> pd.DataFrame:
        estimates = self._estimates
        return pd.DataFrame(loadings, estimates.columns, estimates.reducer.names, copy=True)

    @property
    def formula(self) -> str:
        """The formula, as fitted."""
        return self._estimates.reducer.recipe.formula.text

    @property
    def terms(self) -> list[str]:
        """The terms of the right side."""
        return [term.label for term in self._estimates.reducer.recipe.formula.terms]

    @property
    def method(self) -> str:
        """The name of the method."""
        return self._estimates.method

    @property
    def d(self) -> int:
        """The number of directions."""
        return len(self._estimates.reducer.names)

    @property
    def nobs(self) -> int:
        """The number of rows used, each counted as often as its weight."""
        return self._estimates.nobs

    @property
    def directions(self) -> pd.DataFrame:
        """Predictor columns by directions: unit length, largest standardised loading positive."""
        return self._by_direction(self._estimates.reducer.directions)

    @property
    def standardised_directions(self) -> pd.DataFrame:
        """The directions for predictors of unit variance, whose loadings can be compared."""
        return self._by_direction(self._estimates.standardised)

    @property
    def eigenvalues(self) -> pd.Series | None:
        """All eigenvalues of the kernel matrix, largest in size first; None if there is none."""
        values = self._estimates.eigenvalues
        if values is None:
            return None
        names = [f"Dir{j + 1}" for j in range(len(values))]
        return pd.Series(values, names, name="eigenvalue", copy=True)

    @property
    def set_aside(self) -> dict[str, str]:
        """The predictor columns that were not used, each "constant" or "aliased"."""
        return dict(self._estimates.set_aside)

    @property
    def details(self) -> dict[str, pd.DataFrame]:
        """The method's own tables, such as the clusters and their criterion."""
        return {name: frame.copy() for name, frame in self._estimates.details.value.items()}

    @property
    def rows(self) -> pd.DataFrame:
        """For each fitted row: the response, and its slice, cluster or whether it was set aside."""
        return reduction.row_table(self._fit)

    def reduce(self, data: Any = None) -> pd.DataFrame:
        """The reduced predictors: (x - the fitted mean of x) @ directions.

        Parameters
        ----------
        data : DataFrame or dict, optional
            New rows, with columns matched by name; by default the fitted rows. A row with a
            missing predictor gives NaN. A Dask frame gives a lazy Dask frame.

        Returns
        -------
        DataFrame
            A column for each direction: `Dir1`, `Dir2`, ...

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> mussels = datasets.load_mussels()
        >>> sdr("M ~ L + S", mussels, d=1).reduce(mussels.head(3)).shape
        (3, 1)
        """
        return predictions.reduced(self._estimates, self._unless(data), data)

    def predict(self, data: Any = None, *, group: Any = None) -> pd.Series | pd.DataFrame:
        """The mean of a numeric response, the likeliest class, or the median survival time.

        Beyond the fitted range of an index the prediction continues its trend, within the
        response's bounds, and a warning counts those rows.

        Parameters
        ----------
        data : DataFrame or dict, optional
            As in `reduce`.
        group : array (n,) or str, optional
            For a partial fit whose group was not given by name: that of each new row.

        Returns
        -------
        Series, or a DataFrame for several responses

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("Sex ~ Ht + Wt + Bfat", datasets.load_ais())
        >>> fit.predict({"Ht": [190], "Wt": [85], "Bfat": [8]}).tolist()
        ['m']
        """
        return self._predicted(data, group, self._estimates.predictor.value.predict)

    def predict_proba(self, data: Any = None, *, group: Any = None) -> pd.DataFrame:
        """The probability of each class of a categorical response.

        Parameters
        ----------
        data, group
            As in `predict`.

        Returns
        -------
        DataFrame
            A column for each class.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> list(sdr("Sex ~ Ht + Wt", datasets.load_ais()).predict_proba())
        ['f', 'm']
        """
        question = self._estimates.predictor.value.probabilities
        return self._predicted(data, group, question)

    def predict_quantile(
        self, data: Any = None, q: Any = 0.5, *, group: Any = None
    ) -> pd.DataFrame:
        """Quantiles of a new response, from the fitted location, scale and residuals.

        Parameters
        ----------
        data, group
            As in `predict`.
        q : float or list of float
            Each between 0 and 1.

        Returns
        -------
        DataFrame
            A column for each of `q`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> mussels = datasets.load_mussels()
        >>> sdr("M ~ L + S", mussels).predict_quantile(mussels.head(), [0.1, 0.9]).shape
        (5, 2)
        """
        question = predictions.quantiles(self._estimates, q)
        return self._predicted(data, group, question)

    def predict_interval(
        self, data: Any = None, level: float = 0.95, *, kind: str = "observation", group: Any = None
    ) -> pd.DataFrame:
        """An interval for a new response, or for what `predict` estimates.

        Parameters
        ----------
        data, group
            As in `predict`.
        level : float
            The coverage, at least 0.5.
        kind : {"observation", "mean"}
            With "mean", two classes get an interval for the probability of the second.

        Returns
        -------
        DataFrame
            `lower` and `upper`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> mussels = datasets.load_mussels()
        >>> list(sdr("M ~ L + S", mussels).predict_interval(mussels.head(), 0.9))
        ['lower', 'upper']
        """
        question = predictions.interval(self._estimates, level, kind)
        return self._predicted(data, group, question)

    def predict_survival(self, data: Any, times: Any, *, group: Any = None) -> pd.DataFrame:
        """The chance of lasting beyond each time, for a fit of `Surv(time, event)`.

        Parameters
        ----------
        data, group
            As in `predict`. None stands for the fitted rows.
        times : float or list of float
            In the units of the fitted times.

        Returns
        -------
        DataFrame
            A column for each time.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> mussels = datasets.load_mussels().assign(seen=lambda d: d.M < 40)
        >>> sdr("Surv(M, seen) ~ L + S", mussels).predict_survival(mussels.head(), [10, 20]).shape
        (5, 2)
        """
        question = predictions.survival(self._estimates, times)
        return self._predicted(data, group, question)

    @property
    def family(self) -> str:
        """The family of the index model, by which every method predicts."""
        return self._estimates.family.value

    def refine(self) -> SDRResults:
        """The index model of the same rows, with these directions among its starts.

        Returns
        -------
        SDRResults
            With the same d if that was given.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> sdr("M ~ Ht + L + S + W", datasets.load_mussels(), method="dr").refine().method
        'index'
        """
        return SDRResults(self._computed.with_terms().fit.refined())

    def link(self, formula: str | None = None, *, family: str | None = None) -> Link:
        """A statsmodels fit of the response on `Dir1`, `Dir2`, ..., with the same weights.

        The directions were fitted to this response, so its p-values are withheld, and its
        standard errors take the directions as known: test with `coordinate_test`.

        Parameters
        ----------
        formula : str, optional
            Such as ``"Dir1 + I(Dir1^2) + sex"``; it may name any column of the data. By default
            ``"."``: the directions, and the fit's group, covariates and offsets.
        family : {None, "continuous", "classes", "ordinal", "count", "censored", "numeric"}
            Least squares, a logit, proportional odds, a quasi-Poisson model or Cox's model;
            "numeric" is the first or the last of those. By default the fit's own.

        Returns
        -------
        Link
            With `params`, `predict`, `summary` and the other attributes of statsmodels' fit.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> fit.link("Dir1 + I(Dir1^2)").params.index.tolist()
        ['Intercept', 'Dir1', 'I(Dir1^2)']
        """
        return link(self._fit, formula, family, caller())

    def select_dimension(
        self,
        rule: str | None = None,
        *,
        max_d: int | None = None,
        n_resamples: int | None = None,
        measure: str | None = None,
        rng: Rng = None,
    ) -> DimensionChoice:
        """Choose the number of directions. The fit itself does not change.

        Parameters
        ----------
        rule : {None, "index", "test", "ladle", "bic", "bootstrap", "influence", "cv"}
            By default "index", or "cv" for a fit with a penalty.
        max_d : int, optional
            The largest d to consider: by default 5 for "index"; for the other rules, 6 for a kernel
            method, 3 for "lasso-sir", and otherwise 4.
        measure : {None, "projection", "hotelling"}
            For "bootstrap", how far a resampled subspace has moved: by default the sine of the
            largest angle; or 1 less Hotelling's vector correlation.
        n_resamples : int, optional
            By default 200 for "ladle", 50 for "bootstrap", and 19 for the "test" of "renyi".
        rng : int or Generator, optional
            Seeds any resampling. By default the fit's seed.

        Returns
        -------
        DimensionChoice
            A report, with `d`, `table` and `plot()`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("y ~ .", datasets.simulate("model-2", 500).data, "sir", d=1)
        >>> fit.select_dimension("ladle").d
        2
        """
        computed = self._computed.with_terms()
        seed = computed.seed(rng)
        return DimensionChoice.of(computed.fit.model, seed, rule, max_d, n_resamples, measure)

    def influence(self, exact: bool = False) -> Influence:
        """How far deleting each row moves the subspace.

        Slices, clusters and other tuning stay as they were fitted.

        Parameters
        ----------
        exact : bool
            Refit without each row. The default updates the fit instead.

        Returns
        -------
        Influence
            A report, with `sif`, `esif`, `auc`, `largest()` and `plot()`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels())
        >>> len(fit.influence().sif)
        82
        """
        require_directions(self.d)
        return influence(self._fit, exact)

    def bootstrap(self, *, n_resamples: int | None = None, rng: Rng = None) -> Bootstrap:
        """Refit on resampled rows, or clusters, with d held fixed.

        Parameters
        ----------
        n_resamples : int, optional
            By default 200.
        rng : int or Generator, optional
            Seeds any resampling. By default the fit's seed.

        Returns
        -------
        Bootstrap
            A report, with `table`, `directions`, `distances`, `conf_int()` and `plot()`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels(), "sir", d=1)
        >>> fit.bootstrap(n_resamples=50).directions.shape
        (50, 2)
        """
        return self._computed.bootstrap(n_resamples, rng)

    def conf_int(
        self,
        level: float = 0.95,
        *,
        alpha: float | None = None,
        standardised: bool = False,
        n_resamples: int | None = None,
        rng: Rng = None,
    ) -> pd.DataFrame:
        """Confidence intervals for the loadings, and for any covariates.

        They come from the index model: for another method they are those of `refined` in `tidy`.
        With d > 1 they are for the vector in the true subspace nearest each fitted direction.

        Parameters
        ----------
        level : float
            At least 0.5.
        alpha : float, optional
            1 - `level`, as statsmodels has it.
        standardised : bool
            For `standardised_directions`. Unit length ties the loadings together, so one poorly
            known loading on a predictor in small units widens them all; this avoids that.
        n_resamples, rng : optional
            With either, the loadings' intervals are those of `bootstrap`, as they are wherever
            the rows are too few for the index model.

        Returns
        -------
        DataFrame
            `lower` and `upper`, by (direction, column).

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> sdr("M ~ L + S", datasets.load_mussels(), method="lad").conf_int().shape
        (2, 2)
        """
        level = confidence(level, alpha)
        checks.flag("standardised", standardised)
        parameters = self._estimates.parameters
        if parameters.estimates().empty:
            require_directions(self.d)
        if (n_resamples, rng) == (None, None) and (parameters.has_errors or not self._with_rows):
            table = parameters.table(level, standardised)[["lower", "upper"]]
            cautions = tuple(self._estimates.caveats)
        else:
            table = self._computed.resampled_intervals(level, standardised, n_resamples, rng)
            cautions = caveats(self._fit, resampled=True)
        for caveat in cautions:
            warnings.warn(caveat, SDRWarning, stacklevel=2)
        return table

    @property
    def params(self) -> pd.Series:
        """The loadings and any covariates' coefficients, by (direction, column)."""
        return self._estimates.parameters.estimates()

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`; for another method, those of `refined` in `tidy`."""
        return self._estimates.parameters.table(LEVEL)["std_error"]

    @property
    def pvalues(self) -> pd.Series:
        """Wald's tests that each of `params` is zero, or for another method each of `refined`."""
        return self._estimates.parameters.table(LEVEL)["pvalue"]

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """`params`, `bse`, `conf_int()` and `pvalues` in one frame.

        Parameters
        ----------
        level : float
            The coverage of the intervals, at least 0.5.

        Returns
        -------
        DataFrame
            `estimate`, `std_error`, `lower`, `upper` and `pvalue`, by (direction, column). Another
            method also has `refined`, the index model's loading, to which the last four belong.
            With too few rows for that model, all but the first are NaN.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> sdr("M ~ L + S", datasets.load_mussels(), d=1).tidy().shape
        (2, 5)
        """
        level = confidence(level)
        parameters = self._estimates.parameters
        if not parameters.has_errors:
            return parameters.estimates().to_frame().reindex(columns=COLUMNS)
        return parameters.table(level)

    def effects(self, level: float = 0.95, *, horizon: float | None = None) -> Effects:
        """Each original predictor's average marginal effect, in the response's units.

        That is the slope of the mean in a number, through any transforms and interactions, or its
        change from a factor's first level, averaged over the fitted rows. Classes have effects on
        their probabilities, and survival times on their restricted mean. Each is corrected from
        the residuals, so it does not rest on the model's being right.

        Parameters
        ----------
        level : float
            The coverage of the intervals, at least 0.5.
        horizon : float, optional
            For `Surv()`, the time up to which survival is counted. By default, about the last at
            which a tenth of the rows are still followed.

        Returns
        -------
        Effects
            A report, whose `table` has the columns of `tidy`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> sdr("M ~ log(L) + S + I(S^2)", datasets.load_mussels()).effects().table.index.tolist()
        ['L', 'S']
        """
        level = confidence(level)
        if horizon is None:
            return Effects.of(self._estimates.effects.value, level)
        return Effects.of(estimate_effects(self._fit, horizon), level)

    @property
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """For each fitted row, the mean, the probabilities of the classes, or the median time."""
        return goodness.fitted_values(self._fit)

    @property
    def resid(self) -> pd.Series | pd.DataFrame:
        """The response, or its classes' indicators, less `fittedvalues`; for `Surv()`, the
        martingale residuals."""
        return goodness.residuals(self._fit)

    @property
    def rsquared(self) -> float | pd.Series:
        """One less the share of each response's variance that is left in `resid`."""
        values = self._estimates.r_squared.value
        if len(values) == 1:
            return float(values[0])
        return pd.Series(values, self._estimates.predictor.value.names, name="rsquared", copy=True)

    @property
    def llf(self) -> float:
        """The log-likelihood of the smooth functions of this fit's indices."""
        return self._estimates.criteria.value["llf"]

    @property
    def effective_df(self) -> float:
        """The parameters that `aic` and `bic` count: the smooth functions' and the directions'."""
        return self._estimates.criteria.value["effective_df"]

    @property
    def aic(self) -> float:
        """-2 `llf` + 2 `effective_df`."""
        return self._estimates.criteria.value["aic"]

    @property
    def bic(self) -> float:
        """-2 `llf` + `effective_df` times the log of the number of observations, or of clusters."""
        return self._estimates.criteria.value["bic"]

    def summary(
        self, *, test: str = "index", n_resamples: int | None = None, rng: Rng = None
    ) -> Summary:
        """The facts of the fit, its loadings, each term's p-value and the evidence for d.

        Parameters
        ----------
        test : str
            The test of each term, as in `coordinate_test`.
        n_resamples, rng : optional
            As in `coordinate_test`.

        Returns
        -------
        Summary
            A report: it prints as text, shows as HTML in a notebook, and has `tables`,
            `as_latex()` and `as_markdown()`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels())
        >>> fit.summary().tables[0].index.tolist()
        ['L', 'S']
        """
        if (test, n_resamples, rng) == ("index", None, None):
            return Summary(deepcopy(self._estimates.summary.value))
        return Summary(self._computed.summary(test, n_resamples, rng))

    def coordinate_test(
        self,
        terms: str | Iterable[str] | None = None,
        *,
        test: str = "index",
        joint: bool = False,
        adjust: str | None = None,
        d: int | None = None,
        n_resamples: int | None = None,
        rng: Rng = None,
    ) -> HypothesisTest:
        """Test that the response is independent of a term, given the other terms.

        Parameters
        ----------
        terms : str or list of str, optional
            By default all. A term is tested with any that contain it, as `a` with `a:b`.
        test : {"index", "robust", "permutation", "asymptotic"}
            The index model's test and the robust one (a generalised covariance measure) serve
            every method. The other two (Yang 2016; Cook 2004) assume that the predictors are
            linear in one another.
        joint : bool
            Test the terms together, in one row.
        adjust : {None, "holm", "bh"}
            Adjust `pvalue` for the number of rows, by Holm or Benjamini-Hochberg.
        d : int, optional
            Take the dimension as known, in the asymptotic test of "sir", "ire" or "pfc".
        n_resamples : int, optional
            The number of permutations, 2,000 by default.
        rng : int or Generator, optional
            Seeds any resampling. By default the fit's seed.

        Returns
        -------
        HypothesisTest
            A report, whose `table` has `statistic` and `pvalue` by term.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ Ht + L + S + W", datasets.load_mussels())
        >>> fit.coordinate_test(["S", "W"], joint=True).table.index.tolist()
        ['S + W']
        """
        chosen = self._computed.term_test(test, n_resamples, rng, d)
        return hypotheses.coordinate_test(self._fit.model, chosen, terms, joint, adjust)

    def drop1(
        self,
        level: float = 0.05,
        *,
        keep: str | Iterable[str] = (),
        steps: int | None = None,
        test: str = "index",
        n_resamples: int | None = None,
        rng: Rng = None,
    ) -> Elimination[SDRResults]:
        """Drop the least significant term, one at a time, until none is above `level`.

        The rows stay fixed, and a term is never dropped before one that contains it.

        Parameters
        ----------
        level : float
            The level of significance.
        keep : str or list of str
            Terms that are never dropped.
        steps : int, optional
            The most terms to drop.
        test : str
            As in `coordinate_test`.
        n_resamples, rng : optional
            As in `coordinate_test`.

        Returns
        -------
        Elimination
            A report, with `dropped`, `kept`, `table` and the final `fit`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> data, basis = datasets.simulate("model-1", 400, p=4)
        >>> sdr("y ~ .", data).drop1(0.01).kept
        ['x1', 'x4']
        """
        chosen = self._computed.term_test(test, n_resamples, rng)
        path: Elimination[Any] = eliminate(self._fit, chosen, level, keep, steps)
        return replace(path, fit=SDRResults(path.fit))

    def update(self, formula: str | None = None, **options: Any) -> SDRResults:
        """A new fit of the same data, with a changed formula or arguments.

        The rows stay the same, unless `subset`, `weights` or another argument with a value for
        each row is given.

        Parameters
        ----------
        formula : str, optional
            As in R, `.` stands for that side of this fit's formula.
        **options
            Any of those of `sdr`. None takes one away.

        Returns
        -------
        SDRResults

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> sdr("M ~ L + W", datasets.load_mussels()).update(". ~ . - W + log(S)").formula
        'M ~ L + log(S)'
        """
        fit = building.updated(self._fit, formula, caller(), options)
        building.warn(fit)
        return SDRResults(fit)

    def add1(
        self,
        terms: str | Iterable[str],
        *,
        test: str = "index",
        n_resamples: int | None = None,
        rng: Rng = None,
    ) -> HypothesisTest:
        """Test each of some new terms, as the one addition to this model, on its rows.

        Parameters
        ----------
        terms : str or list of str
            Such as ``"W + log(S)"``; ``".^2"`` has every interaction of two present terms.
        test : str
            As in `coordinate_test`.
        n_resamples, rng : optional
            As in `coordinate_test`.

        Returns
        -------
        HypothesisTest
            A report, whose `table` has `statistic` and `pvalue` by term.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> sdr("M ~ L", datasets.load_mussels()).add1("W + log(S)").table.index.tolist()
        ['W', 'log(S)']
        """
        model = self._fit.model
        chosen = self._computed.term_test(test, n_resamples, rng)
        return add1(Neighbours(model, read_scope(model, terms, "terms", caller()), chosen))

    def step(
        self,
        scope: str | Iterable[str] | None = None,
        *,
        direction: str = "both",
        level: float = 0.05,
        keep: str | Iterable[str] = (),
        steps: int | None = None,
        test: str = "index",
        n_resamples: int | None = None,
        rng: Rng = None,
    ) -> Steps[SDRResults]:
        """Drop terms whose p-value is above `level`, and add those below it, one at a time.

        The rows stay fixed, and an interaction is only ever present with its margins.

        Parameters
        ----------
        scope : str or list of str, optional
            The terms that may be added, as in `add1`, besides this fit's own.
        direction : {"both", "forward", "backward"}
            Whether to add and drop, only add, or only drop.
        level, keep, steps, test
            As in `drop1`.
        n_resamples, rng : optional
            As in `coordinate_test`.

        Returns
        -------
        Steps
            A report, with `added`, `dropped`, `kept`, `moves`, `table` and the final `fit`.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> data, basis = datasets.simulate("model-1", 400, p=4)
        >>> path = sdr("y ~ x1 + x2", data).step("x3 + x4", level=0.01)
        >>> path.added, path.dropped
        (['x4'], ['x2'])
        """
        model = self._fit.model
        chosen = self._computed.term_test(test, n_resamples, rng)
        neighbours = Neighbours(model, read_scope(model, scope, "scope", caller()), chosen)
        walk = stepwise(neighbours, direction, level, keep, steps)
        return steps_of(walk, SDRResults(refitted(self._fit, walk.model, "step()")))

    def dimension_test(
        self,
        test: str = "index",
        *,
        max_d: int | None = None,
        n_resamples: int | None = None,
        rng: Rng = None,
    ) -> HypothesisTest:
        """Test that d directions are enough, for d = 0, 1, ..., `max_d` - 1.

        Parameters
        ----------
        test : {"index", "asymptotic", "permutation", "bootstrap"}
            The last three are the method's own, and assume predictors that are linear in one
            another.
        max_d : int, optional
            By default 4, or one more than the fit's d.
        n_resamples : int, optional
            The number of resamples for each d: by default 500, or 19 for "renyi".
        rng : int or Generator, optional
            Seeds any resampling. By default the fit's seed.

        Returns
        -------
        HypothesisTest
            A report, whose `table` has `statistic` and `pvalue` by d.

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels())
        >>> bool(fit.dimension_test().table["pvalue"][0] < 0.001)
        True
        """
        computed = self._computed.with_terms()
        return hypotheses.dimension_test(computed.fit, test, max_d, n_resamples, computed.seed(rng))

    def plot(
        self,
        kind: str = "summary",
        *,
        ax: Any = None,
        color: Any = None,
        intervals: bool = True,
        level: float = 0.95,
        terms: str | Iterable[str] | None = None,
    ) -> Figure:
        """Draw the fit, without showing it. The manual's "Plots" says how to read each plot.

        Parameters
        ----------
        kind : str
            "summary": the response and the fitted function against each reduced predictor; for
            survival times, Kaplan-Meier curves. "residuals": quantile residuals. "effects": the
            average prediction as each variable changes. "surface": the fitted function of the
            first two reduced predictors. "pairs": their scatterplot matrix. "loadings": the
            standardised directions. "scree": the eigenvalues. A method may add "criterion",
            "clusters" or "auc".
        ax : Axes or array of Axes, optional
            Where to draw. Of a plot's panels, as many are drawn as there are axes.
        color : colour or list of colours, optional
            The main colour, or one for each class or group.
        intervals : bool
            Whether to draw bands and intervals, where there can be any.
        level : float
            Their coverage.
        terms : str or list of str, optional
            For "effects": the variables to draw. By default up to 12, those that load most.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from pysdr import datasets, sdr
        >>> fit = sdr("M ~ L + S", datasets.load_mussels())
        >>> [ax.get_xlabel() for ax in fit.plot("effects", color="black").axes]
        ['L', 'S']
        """
        loadings = self._computed.with_terms().loadings
        level = checks.fraction("level", level)
        coverage = level if checks.flag("intervals", intervals) else None
        return figures.draw(kind, figures.Request(loadings, coverage, terms), ax, color)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `pysdr.load` opens. It holds none of the fitted rows.

        Parameters
        ----------
        path : str or Path
            A file that is there is replaced, but only once the new one is whole.

        Returns
        -------
        None

        Examples
        --------
        >>> import tempfile
        >>> from pysdr import datasets, sdr
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sdr("M ~ L + S", datasets.load_mussels()).save(f"{folder}/mussels.sdr")
        """
        fits.write(self._estimates, path)
