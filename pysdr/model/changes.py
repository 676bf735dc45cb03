"""How each original variable is changed to find its effect."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..design.formula import Factor, variables_of
from ..design.in_memory import InMemory
from ..numerics.arrays import Array, spaced

# Half a central difference, in standard deviations: where the terms are smooth, and where not.
_SMALL_STEP = 1e-6
_WIDE_STEP = 0.25
# Terms are probed on this many rows. A smooth one has the same slopes, to this share, over
# a step ten times as long.
_PROBED_ROWS = 500
_STEADY = 0.05
# A number that the formula makes into a factor has its values compared if it has this few.
_FEW_VALUES = 15


class Change(NamedTuple):
    """From `low` to `high`, each a level or a number for every row. The effect is per `width`."""

    label: str
    low: Any
    high: Any
    width: Any = 1.0
    wide: bool = False


@dataclass(frozen=True, eq=False)
class Variables:
    design: InMemory

    @cached_property
    def users(self) -> dict[str, list[Factor]]:
        """For each variable of the terms and the covariates, its factor in each that uses it."""
        formula = self.design.formula
        factors = [one for term in (*formula.terms, *formula.covariates) for one in term.factors]
        users: dict[str, list[Factor]] = {name: [] for name in variables_of(factors)}
        for factor in (*factors, *formula.offsets):
            for name in users.keys() & factor.variables:
                users[name].append(factor)
        return users

    @cached_property
    def plain(self) -> dict[str, int]:
        """The numbers that enter only as a predictor column of their own, and its position."""
        recipe = self.design.recipe
        found = {}
        for j, column in enumerate(self.design.columns):
            factor, *others = recipe.formula.terms[column.term].factors
            if others or factor.code or factor in recipe.levels or factor in recipe.transforms:
                continue
            if len(self.users[factor.label]) == 1 and not _two_valued(
                self.design.sample.columns[j]
            ):
                found[factor.label] = j
        return found

    def levels(self, name: str) -> list[Any] | None:
        """The values between which effects are contrasts, baseline first; None for a slope."""
        variable = self.design.variable(name)
        coded = self.design.recipe.levels
        orders = [coded[factor].tolist() for factor in self.users[name] if factor in coded]
        if not (variable.is_factor or orders or _two_valued(variable.values)):
            return None
        levels = variable.as_factor().remove_unused_categories().categories.tolist()
        for order in orders:
            if set(order) == set(levels):
                return order
        return levels if variable.is_factor or len(levels) <= _FEW_VALUES else None

    def changes(self, name: str) -> list[Change]:
        levels = self.levels(name)
        if levels is None:
            return [self._slope(name)]
        baseline, *others = levels
        variable = self.design.variable(name)
        is_coded = any(factor in self.design.recipe.levels for factor in self.users[name])
        if variable.is_factor or is_coded:
            return [Change(f"{name}[T.{level}]", baseline, level) for level in others]
        return [Change(name, baseline, level, float(level) - float(baseline)) for level in others]

    def _slope(self, name: str) -> Change:
        values = self.design.variable(name).values.astype(float)
        step = _SMALL_STEP * np.nanstd(values)
        small = self._around(name, values, step)
        recipe = self.design.recipe
        factors = self.users[name]
        ranked = recipe.transform == "normal-scores" and recipe.transforms.keys() & set(factors)
        if not ranked and not any(factor.code for factor in factors):
            return small
        spacing = np.median(np.diff(np.unique(values[~np.isnan(values)])))
        wide = self._around(name, values, max(_WIDE_STEP * np.nanstd(values), spacing))._replace(
            wide=True
        )
        if ranked:
            return wide
        probes = (small, self._around(name, values, 10 * step), wide)
        near, further, far = (self._term_slopes(name, one) for one in probes)
        steady = np.abs(near - further).sum(axis=1) <= _STEADY * near.sum(axis=1)
        jumps = (near == 0) & (far > 0)
        return small if steady.all() and not jumps.any() else wide

    def _around(self, name: str, values: Array, step: float) -> Change:
        """Within the observed range, beyond which a term may be undefined.

        A term may fill the variable's gaps. The average is then over the rows that have a value.
        """
        low = np.maximum(values - step, np.nanmin(values))
        high = np.minimum(values + step, np.nanmax(values))
        share = np.average(~np.isnan(values), weights=self.design.sample.weights)
        return Change(name, low, high, np.nan_to_num(high - low, nan=1.0) * share)

    def _term_slopes(self, name: str, change: Change) -> Array:
        """(terms, rows): how fast the columns of each term and covariate move."""
        design = self.design
        rows = spaced(len(design.sample), _PROBED_ROWS)
        low, high = (design.varied(name, one, rows) for one in (change.low, change.high))
        moved = np.abs(high.columns - low.columns)
        owners = [column.term for column in design.columns]
        if high.covariates is not None:
            moved = np.vstack([moved, np.abs(high.covariates - low.covariates).T])
            owners += [-1 - column.term for column in design.covariate_columns]
        return pd.DataFrame(moved / change.width[rows]).groupby(np.array(owners)).sum().to_numpy()


def _two_valued(values: Array) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())
