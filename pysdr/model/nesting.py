"""Whether two fits are of the same rows, and the test of one within the other."""

from typing import Any

import numpy as np
import pandas as pd

from .. import checks
from ..design.formula import Term
from ..errors import SDRError
from ..inference.dimension import index_table
from ..numerics.arrays import Array
from ..sample.sample import Sample, Source
from .fit import Fit
from .loadings import Loadings
from .term_tests import CoordinateTest


def _outcomes(rows: Sample) -> list[Array]:
    """All that fits must share, whatever their terms."""
    events = np.ones(len(rows)) if rows.events is None else rows.events
    return [rows.y, events, rows.counts, rows.frequencies, rows.unit_codes]


def _sums(rows: Sample) -> list[Array]:
    return [np.append(rows.y.sum(axis=0), [one.sum() for one in _outcomes(rows)[1:4]])]


def same_rows(one: Source, other: Source) -> bool:
    """Whether they have the same responses, weights and clusters. Partitions are told by sums."""
    if (one.classes, one.n_rows, one.n_units) != (other.classes, other.n_rows, other.n_units):
        return False
    if isinstance(one, Sample) and isinstance(other, Sample):
        return all(map(np.array_equal, _outcomes(one), _outcomes(other), strict=True))
    return np.allclose(one.total(_sums), other.total(_sums), rtol=1e-9, atol=0)


def _extra(smaller: tuple[Term, ...], larger: tuple[Term, ...], part: str) -> list[int]:
    """The positions of the terms that only the `larger` has."""
    meanings = [term.meaning for term in larger]
    if lacking := [term.label for term in smaller if term.meaning not in meanings]:
        raise SDRError(
            f"The fits are not nested: the second lacks the {part} {checks.listing(lacking)}. Give "
            "the smaller fit first, or use compare()."
        )
    own = {term.meaning for term in smaller}
    return [i for i, meaning in enumerate(meanings) if meaning not in own]


def _check_alike(smaller: Fit, larger: Fit) -> None:
    one = smaller.model.design
    other = larger.model.design
    if not same_rows(one.sample, other.sample):
        raise SDRError(
            "The fits have different responses, rows, weights or clusters. Make the smaller from "
            "the larger with update(), which keeps the rows."
        )
    families = [
        [family.name for family in fit.model.analysis.families] for fit in (smaller, larger)
    ]
    groups: list[Any] = [getattr(design.sample, "groups", None) for design in (one, other)]
    for what, same in (
        ("offset", {x[1:] for x in one.formula.offsets} == {x[1:] for x in other.formula.offsets}),
        ("transform", one.recipe.transform == other.recipe.transform),
        ("group", np.array_equal(groups[0], groups[1])),
        ("family", families[0] == families[1]),
    ):
        if not same:
            raise SDRError(f"The fits are not nested: they differ in their {what}. Use compare().")


def nested_tests(smaller: Fit, larger: Fit) -> pd.DataFrame:
    """A row for each way in which `larger` is larger: its terms, its covariates, its d.

    A d that was chosen from the data is no hypothesis. If there are several rows, a last one
    joins them by Bonferroni's bound.
    """
    _check_alike(smaller, larger)
    model = larger.model
    small = smaller.model.design.formula
    large = model.design.formula
    terms = _extra(small.terms, large.terms, "term")
    covariates = _extra(small.covariates, large.covariates, "covariate")
    fewer = smaller.given_d is not None and smaller.d < larger.d
    if not (terms or covariates or fewer):
        raise SDRError(
            "The second fit has no term, covariate or direction beyond the first's. Give the "
            "smaller fit first, with d= if that is what differs."
        )
    model.require_analysis("test of nested fits", "Use compare().")
    pvalues = {}
    if terms:
        label = checks.listing(large.terms[i].label for i in terms)
        pvalues[label] = CoordinateTest.of("index").table(model, [terms], [label])["pvalue"].item()
    if covariates:
        label = checks.listing(large.covariates[i].label for i in covariates)
        pvalues[label] = Loadings(larger).covariate_test(covariates)["pvalue"]
    if fewer:
        pvalues[f"d > {smaller.d}"] = model.analysis.dimension_pvalues(smaller.d + 1)[-1]
    if len(pvalues) > 1:
        each = pd.Series(pvalues)
        pvalues["All of these"] = np.minimum(each.min() * each.count(), 1.0)
    return pd.DataFrame(index_table(list(pvalues.values())), pd.Index(pvalues, name="added"))
