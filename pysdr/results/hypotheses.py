"""Coordinate and dimension tests as labelled tables that state their null hypothesis."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from statsmodels.stats.multitest import multipletests

from .. import checks
from ..display.text import Page, Report, Table
from ..errors import Unavailable
from ..inference import dimension
from ..inference.selection import check_dimension_test
from ..methods.protocols import BootstrapsDimension, PermutesDimension, TestsDimension
from ..model.fit import Fit, Model
from ..model.term_tests import CoordinateTest
from ..model.terms import find

# These give a p-value near 0.05 a standard error of 0.01.
_BOOTSTRAP_RESAMPLES = 500
# A table tests at least d = 0 to 3, as R's dr does.
_LEAST_NULLS = 4
UNTESTED = "A term with no p-value is constant, or is determined by the other terms."
# By our name: statsmodels' name, and the title.
_ADJUSTMENTS = {
    "holm": ("holm", "Holm"),
    "bh": ("fdr_bh", "Benjamini-Hochberg"),
    "fdr_bh": ("fdr_bh", "Benjamini-Hochberg"),
}


@dataclass(frozen=True, eq=False, repr=False)
class HypothesisTest(Report):
    """The result of a test.

    Attributes
    ----------
    table : DataFrame
        `statistic` and `pvalue`, by term or by null dimension.
    null, test : str
        The null hypothesis and the test, in words.
    """

    title: str
    null: str
    test: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    def _page(self) -> Page:
        facts = {"Null hypothesis": self.null, "Test": self.test}
        return Page(self.title, facts, [Table.of("", shown(self.table, self.test))], self.notes)


def shown(table: pd.DataFrame, test: str) -> pd.DataFrame:
    """The index model's statistic is only its p-value on another scale."""
    return table.drop(columns="statistic", errors="ignore") if "index model" in test else table


def coordinate_test(
    model: Model,
    test: CoordinateTest,
    terms: str | Iterable[str] | None = None,
    joint: bool = False,
    adjust: str | None = None,
) -> HypothesisTest:
    every = model.design.formula.terms
    chosen = list(range(len(every))) if terms is None else find(every, terms, "terms")
    if not chosen:
        raise Unavailable("There is no term to test. Name at least one.")
    adjust = adjustment(adjust)
    above = test.sets(every)
    sets = [above[i] for i in chosen]
    labels = [every[i].label for i in chosen]
    notes = [
        f"{every[i].label} is tested together with "
        f"{checks.listing(every[j].label for j in above[i] if j != i)}."
        for i in chosen
        if len(above[i]) > 1
    ]
    if checks.flag("joint", joint):
        sets = [sorted({j for one in sets for j in one})]
        labels = [" + ".join(labels)]
    table = test.table(model, sets, labels)
    if table["pvalue"].isna().any():
        notes.append(UNTESTED)
    if aliased := [name for name, cause in model.set_aside.items() if cause == "aliased"]:
        notes.append(
            f"The other terms do not include what was set aside ({checks.listing(aliased)}), so a "
            "term that it duplicates takes the credit for both."
        )
    if adjust is not None:
        table, note = adjusted(table, adjust)
        notes.append(note)
    null = _term_null(model, joint)
    return HypothesisTest(
        "Coordinate test", null, test.describe(model), table, (*notes, *test.notes)
    )


def _term_null(model: Model, joint: bool) -> str:
    formula = model.design.formula
    responses = ", ".join(factor.label for factor in formula.responses)
    tested = "these terms" if joint else "the term"
    given = "the other terms"
    if model.source.n_groups > 1:
        given += " and the group"
    if formula.covariates:
        given += " and the covariates"
    return f"{responses} is independent of {tested}, given {given}"


def adjustment(adjust: str | None) -> str | None:
    """R writes "BH", so case is ignored."""
    return None if adjust is None else checks.choice("adjust", str(adjust).lower(), _ADJUSTMENTS)


def adjusted(table: pd.DataFrame, adjust: str) -> tuple[pd.DataFrame, str]:
    method, title = _ADJUSTMENTS[adjust]
    raw = table["pvalue"].to_numpy()
    corrected = raw.copy()
    tested = ~np.isnan(raw)
    if tested.any():
        corrected[tested] = multipletests(raw[tested], method=method, is_sorted=False)[1]
    note = f"pvalue is adjusted for {tested.sum()} tests by the {title} method."
    return table.assign(pvalue=corrected, pvalue_unadjusted=raw), note


def _index_dimension_test(fit: Fit, max_d: int | None) -> HypothesisTest:
    model = fit.model
    default = max(_LEAST_NULLS, model.analysis.chosen.model.d + 1, fit.d + 1)
    count = dimension.largest(model.index_method, model.source, max_d, default)
    found = dimension.index_table(model.analysis.dimension_pvalues(count))
    table = pd.DataFrame(found, pd.RangeIndex(count, name="d"))
    return HypothesisTest("Dimension test", "d directions are enough", "index model", table)


def dimension_test(
    fit: Fit, test: str, max_d: int | None, n_resamples: int | None, seed: int
) -> HypothesisTest:
    method = fit.model.method
    source = fit.model.source
    check_dimension_test(test, method, source)
    if test == "index":
        return _index_dimension_test(fit, max_d)
    nulls = range(dimension.largest(method, source, max_d, max(_LEAST_NULLS, fit.d + 1)))
    if test == "asymptotic":
        assert isinstance(method, TestsDimension)
        found = method.dimension_test(source, nulls)
        name = f"asymptotic ({method.name})"
        notes = method.dimension_notes
    elif test == "bootstrap":
        assert isinstance(method, BootstrapsDimension)
        count = checks.resamples(n_resamples, _BOOTSTRAP_RESAMPLES)
        found = dimension.resampling_test(method.bootstrapped_dimension, source, nulls, count, seed)
        name = f"bootstrap ({method.name}, {count:,} resamples)"
        notes = ()
    else:
        assert isinstance(method, PermutesDimension)
        count = checks.resamples(n_resamples, method.default_permutations)
        found = dimension.resampling_test(method.permuted_dimension, source, nulls, count, seed)
        name = f"permutation ({method.name}, {count:,} permutations)"
        notes = method.permutation_notes
    table = pd.DataFrame(found, pd.Index(nulls, name="d"))
    note = (
        "The dimension tests count the directions that the method sees. Where predictors are "
        "curved in one another, those can be more than the response needs."
    )
    return HypothesisTest("Dimension test", "d directions are enough", name, table, (note, *notes))
