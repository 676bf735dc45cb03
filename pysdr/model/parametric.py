"""The regression of `link()`: our formula engine builds the arrays, and statsmodels fits them."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy import statsmodels.api as sm
lazy from statsmodels.miscmodels.ordinal_model import OrderedModel

from .. import checks
from ..design.formula import Factor, Formula, Term, update, variables_of
from ..design.in_memory import InMemory
from ..design.recipe import Recipe
from ..design.tokens import Span
from ..design.variables import Variable
from ..errors import SDRError, Unavailable
from ..methods.index.method import Index
from ..numerics import separation
from ..numerics.arrays import Array
from ..sample.sample import Sample
from ..smooth.ordered import Ordered
from ..smooth.response import FAMILIES
from .fit import Fit
from .reduction import in_memory, reduce
lazy from .link_models import Cox, ProportionalOdds

# Our limits. Numbers are taken as classes only if each class can have its own coefficients.
_MOST_NUMERIC_CLASSES = 30
_ROWS_PER_CLASS = 4
# A column is aliased if the others leave less than this share of its length, which is rounding.
_ALIASED_LENGTH = 1e-11
# Newton's method needs a few steps, and BFGS tens. A fit that uses all of them is refused.
_NEWTON_STEPS = 100
_BFGS_STEPS = 200


def family_of(fit: Fit, design: InMemory, given: str | None) -> str:
    """The `given` one, that of the fit, or the default for another left side, as far as
    statsmodels has it."""
    fitted = fit.model.design
    sample = design.sample
    if given == "numeric":
        return "continuous" if sample.events is None else "censored"
    if given is not None:
        return checks.choice("family", given, FAMILIES)
    (response,) = design.formula.responses
    if response in fitted.formula.responses and design.formula.event == fitted.formula.event:
        families = fit.model.index_method.families(fitted.sample)
        family = families[fitted.formula.responses.index(response)]
    else:
        (family,) = Index().suited(design.ordered, sample).families(sample)
    if not isinstance(family, Ordered):
        return family.name
    if family.survival:
        return "censored"
    if family.name == "ordinal" and (sample.classes[0] or not _has_many_values(sample.y[:, 0])):
        return "ordinal"
    return "count" if family.exposure and sample.has_offset else "continuous"


def _has_many_values(y: Array) -> bool:
    affordable = max(len(y) // _ROWS_PER_CLASS, 2)
    return len(np.unique(y)) > min(affordable, _MOST_NUMERIC_CLASSES)


def link_design(fit: Fit, text: str | None, caller: Mapping[str, Any]) -> InMemory:
    """On the rows of the fit. `.` stands for the directions, group, covariates and offsets."""
    in_memory(fit)
    design = fit.model.design
    assert isinstance(design, InMemory)
    added = {name: Variable("numbers", x.to_numpy()) for name, x in reduce(fit).items()}
    if (groups := design.evaluated.rows.labels("group")) is not None:
        added["group"] = Variable("categories", groups)
    if taken := added.keys() & variables_of(design.formula.outcomes):
        raise SDRError(
            f"The response is called {min(taken)}, which link() needs. Rename the column."
        )
    design = design.with_variables(added)
    terms = (*(Term((Factor.of_column(name),)) for name in added), *design.formula.covariates)
    default = replace(design.formula, terms=terms, covariates=())
    formula = update(default, _without_alias(text, design), design.names, caller, None)
    _check_left(formula, default)
    untransformed = replace(design.request, transform=None)
    return replace(design, request=untransformed).with_formula(formula)


def _without_alias(text: str | None, design: InMemory) -> str | None:
    """If no column is called y, a y on the left stands for the response."""
    if not isinstance(text, str) or "y" in design.names:
        return text
    left, *right = Span.of(text).split("~")
    return f"~ {right[0].text}" if left.text == "y" and len(right) == 1 else text


def _check_left(formula: Formula, fitted: Formula) -> None:
    responses = set(variables_of(fitted.responses))
    if len(formula.responses) > 1 or responses.isdisjoint(variables_of(formula.responses)):
        raise SDRError(
            "The left side of the link's formula must be one of, or a function of one of: "
            f"{checks.listing(factor.label for factor in fitted.responses)}."
        )


@dataclass(frozen=True, eq=False)
class Regression:
    """A statsmodels fit, with the recipe that gives its `exog` for new rows."""

    results: Any
    title: str
    recipe: Recipe
    has_constant: bool
    classes: pd.Index | None
    has_likelihood: bool
    """A quasi-Poisson fit has none, and nor has one with sampling weights."""


def exog(recipe: Recipe, columns: Array, has_constant: bool, index: pd.Index) -> pd.DataFrame:
    x = pd.DataFrame(columns.T, index, [column.name for column in recipe.layout.columns])
    if has_constant:
        x.insert(0, "Intercept", 1.0, allow_duplicates=True)
    return x


def regress(design: InMemory, family: str) -> Regression:
    # Thresholds, or a baseline hazard, take the place of the intercept.
    has_baseline = family in ("ordinal", "censored")
    recipe = replace(design.recipe, intercept=design.formula.intercept or has_baseline)
    has_constant = design.formula.intercept and not has_baseline
    sample = design.sample
    assert design.index is not None
    columns = recipe.predictors(design.evaluated.in_rows_used, len(sample))
    x = exog(recipe, columns, has_constant, design.index)
    y, classes = _response(design, family)
    _check_rank(exog(recipe, columns, has_constant or has_baseline, design.index))
    if not x.shape[1]:
        raise SDRError(f"A link of family={family!r} needs a term, and this one has none.")
    _check_separation(x.to_numpy(), y.to_numpy(), sample, family)
    if sample.weights is not None and sample.weight_kind == "frequency":
        # Only repeated rows give all of statsmodels' statistics their right values.
        checks.room(sample.n * (x.shape[1] + 1), "link(), which repeats rows,", "Use predict().")
        rows = np.repeat(np.arange(len(sample)), sample.weights.astype(np.intp))
        sample = replace(sample, weights=None).take(rows)
        x = x.iloc[rows].reset_index(drop=True)
        y = y.iloc[rows].reset_index(drop=True)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # Separation and convergence are checked here, and refused.
        warnings.simplefilter("ignore")
        try:
            title, results = _fit(x, y, sample, family)
        except np.linalg.LinAlgError as error:
            raise _diverged() from error
    by_newton = getattr(results, "mle_retvals", {}).get("converged", True)
    by_reweighting = getattr(results, "converged", True)
    if not (by_newton and by_reweighting and np.isfinite(np.asarray(results.params)).all()):
        raise _diverged()
    has_likelihood = family != "count" and sample.weights is None
    return Regression(results, title, recipe, has_constant, classes, has_likelihood)


def _diverged() -> SDRError:
    return SDRError("The link's fit did not converge. Use fewer terms, or scale() them.")


def _response(design: InMemory, family: str) -> tuple[pd.Series, pd.Index | None]:
    """Classes are coded 0, 1, ..., and returned with their names."""
    sample = design.sample
    (response,) = design.formula.responses
    y = sample.y[:, 0]
    classes = design.recipe.levels.get(response)
    needs = {
        "Surv(time, event) on the left": family == "censored" and sample.events is None,
        "an uncensored response": family != "censored" and sample.events is not None,
        "numbers": family in ("continuous", "count") and sample.classes[0] > 2,
        "numbers of 0 or more": family == "count" and y.min() < 0,
    }
    for need, is_unmet in needs.items():
        if is_unmet:
            raise SDRError(f"family={family!r} needs {need}, which {design.formula.left} is not.")
    if family not in ("classes", "ordinal"):
        return pd.Series(y, design.index, name=response.label), classes
    values, codes = np.unique(y, return_inverse=True)
    if classes is None and _has_many_values(y):
        raise SDRError(
            f"{response.label} has {len(values):,} values, too many for family={family!r}."
        )
    classes = pd.Index(values) if classes is None else classes
    return pd.Series(codes, design.index, name=response.label), classes


def _check_rank(x: pd.DataFrame) -> None:
    if not 0 < x.shape[1] < len(x):
        raise SDRError(
            f"The link has {x.shape[1]:,} columns for {len(x):,} rows. Change its terms."
        )
    values = x.to_numpy()
    unexplained = np.abs(np.diag(np.linalg.qr(values, mode="r")))
    is_independent = unexplained > _ALIASED_LENGTH * np.linalg.norm(values, axis=0)
    if not is_independent.all():
        name = x.columns[is_independent.argmin()]
        raise SDRError(
            f"In the link, {name} is a linear combination of the columns before it. Remove one. "
            "(A direction is a combination of the fit's predictors.)"
        )


def _check_separation(x: Array, y: Array, sample: Sample, family: str) -> None:
    if family == "continuous":
        return
    x = np.linalg.qr(x).Q
    if family == "classes":
        checks.room(x.size * y.max() ** 2, "A logit of so many classes", "Use predict_proba().")
        gains = separation.class_gains(x, y)
    elif family == "ordinal":
        gains = separation.ordinal_gains(x, y)
    elif family == "count":
        gains = separation.count_gains(x, y)
    else:
        assert sample.events is not None
        gains = separation.hazard_gains(x, y, sample.events)
    if separation.is_separated(gains):
        what = {"count": "some zeros from the rest", "censored": "the events from those at risk"}
        remedy = "predict_proba()" if family in ("classes", "ordinal") else "predict()"
        raise SDRError(
            f"The link's terms separate {what.get(family, 'the classes')}, completely or in part, "
            f"so it has no finite fit. Use fewer terms, or {remedy}, which is penalised."
        )


def _fit(x: pd.DataFrame, y: pd.Series, sample: Sample, family: str) -> tuple[str, Any]:
    weights = sample.weights
    offset = sample.offset
    errors: dict[str, Any] = {} if weights is None else {"cov_type": "HC1", "use_t": True}
    if sample.units is not None:
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": sample.units}, "use_t": True}
    newton = {"method": "newton", "disp": False, "maxiter": _NEWTON_STEPS, **errors}

    def glm(distribution: Any, **options: Any) -> Any:
        model = sm.GLM(y, x, distribution, offset=offset, var_weights=weights)
        if errors.get("cov_type") == "HC1":  # For a GLM, statsmodels takes it as HC0.
            options["cov_kwds"] = {"scaling_factor": len(x) / (len(x) - x.shape[1])}
        return model.fit(**(errors | options))

    if family == "continuous":
        if offset is not None:
            return "least squares", glm(sm.families.Gaussian(), use_t=True)
        linear = sm.OLS(y, x) if weights is None else sm.WLS(y, x, weights)
        return "least squares", linear.fit(**errors)
    if family == "count":
        scale = None if errors else "X2"
        return "quasi-Poisson, log link", glm(sm.families.Poisson(), scale=scale, use_t=True)
    if family == "classes" and y.max() == 1:
        if weights is not None:
            return "logit", glm(sm.families.Binomial())
        return "logit", sm.Logit(y, x, offset=offset).fit(**newton)
    if weights is not None or (family == "classes" and offset is not None):
        raise Unavailable(
            f"link() cannot fit this response, of family={family!r}, with "
            f"{'an offset' if weights is None else 'sampling_weights='}. Use predict()."
        )
    if family == "classes":
        return "multinomial logit", sm.MNLogit(y, x).fit(**newton)
    if family == "ordinal":
        # The search is safer in statsmodels' parameters, which keep the thresholds in order.
        searched = partial(OrderedModel, y, offset=offset, distr="logit")
        start = _start(searched, x)
        start[x.shape[1] :] = searched(x).transform_threshold_params(start)[1:-1]
        ordinal = ProportionalOdds(y, x, offset=offset, distr="logit")
        return "proportional odds", ordinal.fit(start, **newton)
    cox = partial(Cox, y, status=sample.events, offset=offset, ties="efron")
    return "Cox's proportional hazards", cox(x).fit(sample.units, start_params=_start(cox, x))


def _start(model: Callable[[pd.DataFrame], Any], x: pd.DataFrame) -> Array:
    """statsmodels' Newton steps can overshoot, so begin with a line search on unit scales."""
    sd = x.std().to_numpy()
    start = np.array(model(x / sd).fit(method="bfgs", disp=False, maxiter=_BFGS_STEPS).params)
    start[: len(sd)] /= sd
    return start
