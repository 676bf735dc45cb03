"""What was fitted to which rows, in words: the head of a summary."""

import numpy as np

from .. import checks
from ..model.fit import Fit, Model
from ..sample.needs import Needs

# About ten lines of a summary.
_LONGEST_FORMULA = 600


def facts(fit: Fit) -> dict[str, str]:
    model = fit.model
    formula = model.design.formula
    text = formula.text
    if len(text) > _LONGEST_FORMULA:
        text = text[:_LONGEST_FORMULA].rpartition(" ")[0] + " ..."
    found = {"Formula": text}
    if formula.covariates:
        found["Covariates"] = checks.listing(term.label for term in formula.covariates)
    found |= {"Method": model.method.name, "Observations": _observations(model)}
    found |= _columns(model) | _far_rows(fit)
    if not fit.estimate.converged:
        found["Search"] = "did not converge"
    return found | fit.estimate.facts | {"Dimension": _d(fit)}


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _observations(model: Model) -> str:
    design = model.design
    source = model.source

    def named(argument: str) -> str:
        name = design.request.name_of(argument)
        return f" ({name})" if name else ""

    used = f"{source.n:,}"
    if source.n != design.n_rows:
        used = f"{design.n_rows:,} rows, whose weights total {source.n:,}"
    given = design.request.per_row
    if Needs.CLUSTERS in source.needs:
        kind, argument = (
            ("clusters", "cluster") if "cluster" in given else ("blocks of time", "time")
        )
        used += f", in {source.n_units:,} {kind}{named(argument)}"
    if "strata" in given:
        strata = source.stored.strata
        assert strata is not None
        used += f", from {len(np.unique(strata)):,} strata{named('strata')}"
    if Needs.SAMPLING_WEIGHTS in source.needs:
        used += f", with sampling weights{named('sampling_weights')}"
    parts = [used]
    if Needs.CENSORING in source.needs:
        (events,) = source.total(lambda part: [part.frequencies @ part.events])
        parts.append(_counted(round(float(events)), "event"))
    for count, cause in (
        (design.losses.outside, "outside the subset"),
        (design.incomplete, "dropped for missing values"),
        (design.weightless, "dropped for zero weight"),
    ):
        if count:
            parts.append(f"{_counted(count, 'row')} {cause}")
    return "; ".join(parts)


def _columns(model: Model) -> dict[str, str]:
    design = model.design
    recipe = design.recipe
    terms = len(design.formula.terms)
    found = {"Predictors": _counted(model.source.p, "column")}
    if terms != model.source.p:
        found["Predictors"] += f", from {_counted(terms, 'term')}"
    if recipe.transform:
        changed = [one.label for one in design.formula.factors if one in recipe.transforms]
        found["Transform"] = f"{recipe.transform}, of {checks.listing(changed) or 'none'}"
    if aside := model.set_aside:
        found["Set aside"] = checks.listing(f"{name} ({why})" for name, why in aside.items())
    if coded := [one for one in design.formula.responses if one in recipe.levels]:
        found["Classes"] = "; ".join(checks.listing(recipe.levels[one]) for one in coded)
    if design.group_levels is not None:
        found["Groups"] = f"{checks.listing(design.group_levels)} (a partial fit)"
    return found


def _far_rows(fit: Fit) -> dict[str, str]:
    aside = fit.estimate.by_row.get("set aside")
    if aside is None or not aside.any():
        return {}
    return {"Rows set aside": f"{aside.sum():,}, far out in the predictors (see the fit's rows)"}


def _d(fit: Fit) -> str:
    model = fit.model
    how = "" if fit.given_d is None else ", as given"
    if fit.selection:
        is_capped = fit.d == model.method.max_d(model.source) < fit.selection.d
        how = ", the most that it can find" if is_capped else f", chosen by {fit.selection.rule}"
    if model.has_analysis and (needed := model.analysis.chosen.model.d) != fit.d:
        how += f"; the index model's tests would choose {needed}"
    return f"d = {fit.d}{how}"
