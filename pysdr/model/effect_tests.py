"""What the corrected effects say of a term: that its variable has one, or that it varies."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..design.formula import Term
from ..errors import SDRError
from ..numerics.arrays import Array
from ..numerics.linalg import residual
from ..numerics.simes import simes
from ..numerics.student import t_pvalue
from ..smooth.forecast import Points
from .effects import Change, MarginalEffects

# The part of a product that other columns leave must be this share of it, and not rounding error.
_LEAST_LEFT = 1e-4


def whole_variables(effects: MarginalEffects, tested: Sequence[Term]) -> list[str]:
    """Those that are in no other term, and so have no effect unless the `tested` terms matter."""
    formula = effects.model.design.formula
    others = [term for term in (*formula.terms, *formula.covariates) if term not in tested]
    factors = [*(one for term in others for one in term.factors), *formula.offsets]
    elsewhere = {name for factor in factors for name in factor.variables}
    return sorted({name for term in tested for name in term.variables} - elsewhere)


def _pvalues(effects: MarginalEffects, groups: Sequence[Sequence[Change]]) -> Array:
    """For each group, that none of its changes moves any output."""
    changes = [one for group in groups for one in group]
    if not changes:
        return np.full(len(groups), np.nan)
    by_output = np.array(
        [
            t_pvalue(estimates, np.linalg.norm(errors, axis=0), dfs)
            for estimates, errors, dfs in effects.estimated(changes)
        ]
    )
    ends = np.cumsum([len(group) for group in groups])[:-1]
    return np.array([simes(one.ravel()) for one in np.split(by_output, ends, axis=1)])


def _from_mean_level(effects: MarginalEffects, name: str) -> list[Change]:
    """A slope, or each level's change from the mean level, so that no baseline matters."""
    changes = [change for _, change in effects.changes(name)]
    if len(changes) < 2:
        return changes
    averages = effects.averages
    codes = pd.Index(averages.levels(name)).get_indexer(averages.values(name))
    shares = np.bincount(codes + 1, averages.rows.counts, len(changes) + 2)[2:]
    shares /= averages.rows.total_weight
    by_row = np.tensordot(shares, [one.by_row for one in changes], 1)
    mean = Change(by_row, np.tensordot(shares, [one.features for one in changes], 1), name)
    return [mean, *(one.minus(mean) for one in changes)]


def effect_pvalues(effects: MarginalEffects, names: Sequence[str]) -> dict[str, float]:
    """That each variable has no effect on any output."""
    groups = [_from_mean_level(effects, name) for name in names]
    return dict(zip(names, _pvalues(effects, groups).tolist(), strict=True))


def is_interaction(term: Term) -> bool:
    return len({factor.variables for factor in term.factors}) > 1


def _varying_changes(effects: MarginalEffects, term: Term) -> Iterator[Change]:
    """The regression of one variable's effect on how it moves the term's columns, which for a:b is
    by b (Semenova and Chernozhukov 2021). That is the variable with fewest values. The regression
    allows for how it moves the other columns, and for its own level."""
    averages = effects.averages
    model = effects.model
    terms = model.design.formula.terms
    names = [name for name in averages.names if name in term.variables]
    name = min(names, key=lambda one: len(pd.unique(averages.values(one))))
    owners = [terms[model.design.columns[j].term] for j in model.active]
    is_tested = np.array([owner == term for owner in owners])
    is_own = np.array([owner.variables == {name} for owner in owners])
    rows = averages.rows
    shares = rows.counts / rows.total_weight

    def moved(low: Points, high: Points, width: Array) -> list[Change]:
        slopes = (high.x - low.x).T / width
        others = slopes[~is_tested & slopes.any(axis=1)]
        controls = np.vstack([np.ones(len(rows)), others, averages.points.x.T[is_own]])
        left = residual(slopes[is_tested], controls, shares)
        is_left = left**2 @ shares > _LEAST_LEFT**2 * (slopes[is_tested] ** 2 @ shares)
        return effects.weighted_changes(low, high, width, left[is_left], controls)

    for change in averages.variables.changes(name):
        low, high = (averages.varied(name, one) for one in (change.low, change.high))
        yield from moved(low, high, averages.of_rows(change.width))


def heterogeneity_pvalue(effects: MarginalEffects, interactions: Sequence[Term]) -> float:
    """That in none of them does one variable's effect vary with the others. It is NaN where no
    effect can be had, as of a lag."""
    try:
        changes = [one for term in interactions for one in _varying_changes(effects, term)]
    except SDRError:
        return np.nan
    return float(_pvalues(effects, [changes])[0])
